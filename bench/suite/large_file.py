"""One large file"""

import os
from collections.abc import Iterator

import bench

from .desk import RUNS, Desk
from .rows import Row, median_ms, middle, require
from .verdicts import MARK, Verdicts

MEGABYTES = 5
NAME = "large.txt"


def text(number: int) -> str:
    return f"value_{number:08} = {number * 2_654_435_761 % 2**64:020} # a comment"


def rows(scale: int) -> Iterator[Row]:
    lines, size = MEGABYTES * scale * 1_000_000 // len(text(0) + "\n"), f"{MEGABYTES * scale} MB"
    with bench.Trial("capstan", "large-file") as trial:
        desk, file, theirs = Desk(trial), trial.repo / NAME, trial.dir / "theirs"
        file.write_text("".join(f"{text(number)}\n" for number in range(lines)))
        desk.run("git add .; git commit -qm large; git worktree add --detach ../theirs")
        late = range(lines - RUNS, lines)
        reads = [bench.call("read_file", path=NAME, start_line=number + 1) for number in late]
        edits = [bench.call("edit_file", path=NAME, old_text=text(number), new_text=f"exact {number}") for number in late]
        loose = [bench.call("edit_file", path=NAME, old_text=f"exact  {number}", new_text=f"loose {number}") for number in late]
        os.sync()
        task = desk.task([trial.peer.shell("true"), *reads, *edits, *loose], "--check", "true")
        require(all(text(lines - 1) in result for result in task.results[1 : 1 + RUNS]), "reads of a large file")
        require((task.workspace / NAME).read_text().count("loose") == RUNS, "edits of a large file")
        read, edit, loose_edit = (median_ms(task.steps_ms[first : first + RUNS]) for first in range(1, 3 * RUNS, RUNS))
        yield Row("Read step, the last lines", size, read, "`tail -n +N`", desk.median(["tail", "-n", f"+{lines}", NAME]))
        floor = middle(desk.run(f"sed -i 's/{text(number)}/exact/' {NAME}; sync {NAME}", theirs) for number in late)
        require((theirs / NAME).read_text().count("exact") == RUNS, "sed")
        desk.run("git reset --hard", theirs)
        yield Row("Edit step, with its snapshot", size, edit, "`sed -i`, `sync`", floor)
        yield Row("The same, with whitespace that differs", size, loose_edit, "`sed -i`, `sync`", floor)
        task = desk.task([bench.call("edit_file", path=NAME, old_text=text(lines // 2), new_text=MARK)], "--check", "true")
        yield from Verdicts(desk, task, [NAME], theirs, size).rows()
