"""In the Linux tree"""

import os
import shlex
from collections.abc import Iterator

from . import fixtures
from .desk import Desk, Task, capstan
from .rows import Figure, Row, median_ms
from .verdicts import MARK, Verdicts

CHANGED = 100
ECHOES = 20


def rows(scale: int) -> Iterator[Row]:
    size, tree = fixtures.linux(scale)
    with fixtures.clone(tree) as trial:
        desk, theirs = Desk(trial), trial.repo.parent / "theirs"
        os.sync()
        adding = desk.run(["git", "worktree", "add", "--detach", theirs])
        os.sync()
        first = desk.echoes(ECHOES)
        yield Row("A checkout's first worktree and command, with no index yet", size, to_first_result(first), "`git worktree add`", adding)
        desk.run(capstan("index"))
        yield from in_place(desk, size)

        sources = [name for name in fixtures.tracked(tree) if name.endswith(".c") and not (tree / name).is_symlink()]
        files = sources[:: len(sources) // (CHANGED * scale)][: CHANGED * scale]
        change = trial.peer.shell(f"sed -i '1i // {MARK}' {shlex.join(files)}")
        os.sync()
        task = desk.task([trial.peer.shell("true"), change], "--check", "true")
        yield Row("A later worktree and command", size, to_first_result(task), "`git worktree add`", adding)
        size = f"{len(files):,} of {size}"
        floor = desk.run(f"{change['args']['command']}; git add -u", theirs)
        desk.run("git reset --hard", theirs)
        yield Row("A command that changes files, with its snapshot", size, Figure(task.steps_ms[1]), "The command, `git add`", floor)
        yield from Verdicts(desk, task, files, theirs, size).rows()


def in_place(desk: Desk, size: str) -> Iterator[Row]:
    task = desk.echoes(ECHOES, "--in-place")
    status = desk.median(["git", "status"])
    yield Row("Start to first request, with retrieval", size, Figure(task.first_ms), "`git status`", status)
    yield Row("Start to the first command's end, in place", size, to_first_result(task), "`git status`", status)
    yield Row("Later shell steps", size, median_ms(task.steps_ms[1:]), "`bash -c echo`", desk.bash())


def to_first_result(task: Task) -> Figure:
    """The workspace is made while the first request is out, so the wait is that for both."""
    return Figure(task.first_ms + task.steps_ms[0])
