"""Times `diff`, `undo`, `push`, `merge` and `discard` of a task, beside git doing the same in a worktree of its own."""

import os
from collections.abc import Iterator
from pathlib import Path

from .desk import RUNS, Desk, Task, capstan, has_lines
from .rows import Figure, Row, middle, require

MARK = "changed by the task"
# Capstan's writes are on disk when it returns, so its floors sync the same files.
SYNC = "xargs -d '\\n' sync < ../changed"
APPLY = "git apply --whitespace=nowarn"


class Verdicts:
    """The task has put `MARK` once in each of `files`. `theirs` is a clean git worktree beside the checkout."""

    def __init__(self, desk: Desk, task: Task, files: list[str], theirs: Path, size: str) -> None:
        self.desk, self.task, self.files, self.theirs, self.size = desk, task, files, theirs, size
        self.checkout = desk.trial.repo
        self.base = desk.ask("git rev-parse HEAD").strip()
        (self.checkout.parent / "changed").write_text("\n".join(files))
        desk.run("git clone -q --bare --shared . ../remote && git remote add origin ../remote && git fetch -q origin")

    def rows(self) -> Iterator[Row]:
        for measure in (self.diff, self.undo, self.push, self.merge, self.discard):
            os.sync()
            yield from measure()

    def marked(self, folder: Path) -> int:
        return sum(MARK.encode() in (folder / file).read_bytes() for file in self.files)

    def committed(self, revision: str, folder: Path) -> int:
        return self.desk.ask(["git", "diff", self.base, revision], folder).count(MARK)

    def diff(self) -> Iterator[Row]:
        whole = has_lines(len(self.files), MARK)
        ours = self.desk.median(capstan("diff", self.task.id), whole)
        # Git's change differs by a word, so that neither side finds its objects already stored by the other.
        (self.checkout.parent / "patch").write_bytes(self.desk.out.read_bytes().replace(MARK.encode(), f"{MARK} too".encode()))
        self.desk.run(f"{APPLY} ../patch", self.theirs)
        yield Row("`diff`", self.size, ours, "`git diff`", self.desk.median("git diff", whole, self.theirs))

    def undo(self) -> Iterator[Row]:
        ours, floor = [], []
        for _ in range(RUNS):
            for snapshot, direction, marked in (("0", "--reverse", 0), ("1", "", len(self.files))):
                ours.append(self.desk.run(capstan("undo", self.task.id, "--to", snapshot)))
                floor.append(self.desk.run(f"git status -s; {APPLY} {direction} ../patch; {SYNC}", self.theirs))
                require(self.marked(self.task.workspace) == self.marked(self.theirs) == marked, "undo")
        yield Row("`undo`", self.size, middle(ours), "`git status`, `git apply`, `sync`", middle(floor))

    def push(self) -> Iterator[Row]:
        ours = self.desk.run(capstan("push", self.task.id, "--unverified", "--branch", "ours"))
        floor = self.desk.run("git commit -qam change; git push -q ../remote HEAD:refs/heads/theirs", self.theirs)
        require(all(self.committed(branch, self.checkout.parent / "remote") == len(self.files) for branch in ("ours", "theirs")), "push")
        yield Row("`push`", self.size, ours, "`git commit`, `git push`", floor)

    def merge(self) -> Iterator[Row]:
        def once(command: str | list[str | Path], commits: bool) -> Figure:
            figure = self.desk.run(command)
            require((self.committed("HEAD", self.checkout) if commits else self.marked(self.checkout)) == len(self.files), str(command))
            self.desk.run(["git", "reset", "--hard", self.base])
            return figure

        for job, flags, against, floor in [
            ("`merge`", [], "`git status`, `git apply`, `sync`", f"git status -s; {APPLY} ../patch; {SYNC}"),
            ("`merge --commit`", ["--commit"], "The same, and `git commit`", f"git status -s; {APPLY} ../patch; {SYNC}; git commit -qam m"),
        ]:
            pairs = [(once([*capstan("merge", self.task.id), *flags], bool(flags)), once(floor, bool(flags))) for _ in range(RUNS)]
            yield Row(job, self.size, middle(pair[0] for pair in pairs), against, middle(pair[1] for pair in pairs))

    def discard(self) -> Iterator[Row]:
        ours = self.desk.run(capstan("discard", self.task.id))
        floor = self.desk.run(["git", "worktree", "remove", "--force", self.theirs])
        require(not self.task.workspace.exists() and not self.theirs.exists(), "discard")
        yield Row("`discard`", self.size, ours, "`git worktree remove`", floor)
