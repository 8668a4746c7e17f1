"""Runs commands and whole tasks in a trial's repository, as a user at a shell would."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import timing

import bench

from .rows import Figure, clocked, median_ms, middle, require

RUNS = 3
PATIENCE = 600
# One task's steps must not run into the budget.
BUDGET = ["--budget", "1000000000"]


@dataclass
class Task:
    id: str
    workspace: Path
    first_ms: float
    steps_ms: list[float]
    results: list[str]


class Desk:
    def __init__(self, trial: bench.Trial) -> None:
        self.trial, self.out = trial, trial.dir / "out"
        bench.write(trial.home / ".gitconfig", "[user]\nname = b\nemail = b@example.invalid\n[gc]\nauto = 0\n")

    def run(self, command: timing.Command | str, folder: Path | None = None) -> Figure:
        """A text is for the shell."""
        argv = ["sh", "-ec", command] if isinstance(command, str) else command
        cost = timing.run(argv, folder or self.trial.repo, self.trial.environment(), self.out)
        return Figure(cost.seconds * 1e3, cpu_ms=cost.cpu_seconds * 1e3)

    def said(self) -> str:
        return self.out.read_text()

    def ask(self, command: timing.Command | str, folder: Path | None = None) -> str:
        self.run(command, folder)
        return self.said()

    def median(self, command: timing.Command | str, holds: Callable[[str], object] = bool, folder: Path | None = None) -> Figure:
        """For a command that changes nothing. `holds` judges its output."""
        figure = middle(self.run(command, folder) for _ in range(RUNS))
        require(holds(self.said()), str(command))
        return figure

    def sql(self, query: str) -> Figure:
        return self.median(["sqlite3", self.trial.home / bench.STATE / "journal.db", query])

    def bash(self) -> Figure:
        """In the locale that a task's commands get, since bash loads it at each start."""
        environment = self.trial.environment() | {"LANG": "C.UTF-8"}
        return median_ms(timing.run(["bash", "-c", "echo step"], self.trial.repo, environment, self.out).seconds * 1e3 for _ in range(50))

    def synced_write(self) -> Figure:
        """What it costs at least to have a record on disk."""
        with (self.trial.home / "synced").open("wb", buffering=0) as file:

            def write() -> bool:
                written = os.pwrite(file.fileno(), bytes(4096), 0)
                os.fsync(file.fileno())
                return written == 4096

            return middle(clocked(write, "a synced write") for _ in range(50))

    def script(self, calls: list[bench.Json]) -> None:
        self.trial.serve([*calls, self.trial.peer.final("Done.")], keep=0)

    def model(self) -> list[str]:
        return ["--model", "compatible/scripted", "--base-url", self.trial.url, "--context-window", "1000000", *BUDGET]

    def task(self, calls: list[bench.Json], *flags: str) -> Task:
        self.trial.peer = bench.Capstan(*BUDGET, *flags)
        self.script(calls)
        ran = self.trial.run(PATIENCE)
        require((ran["exit"], ran["requests"]) == (0, len(calls) + 1), f"a task of {len(calls)} calls: {self.trial.output_tail()}")
        result = json.loads(self.trial.peer.last_output.splitlines()[-1])
        return Task(result["task"], Path(result["workspace"]), ran["first_ms"], self.trial.gaps_ms(), self.trial.tool_results())

    def reads(self, steps: int, *flags: str) -> Task:
        task = self.task(bench.distinct_reads(steps), "--in-place", *flags)
        require(sum(map(is_read, task.results)) == steps, "read steps")
        return task

    def echoes(self, steps: int, *flags: str) -> Task:
        task = self.task([self.trial.peer.shell(f"echo step$(({step} + 1))") for step in range(steps)], *flags)
        require(all(f"step{step + 1}\n" in task.results[step] for step in range(steps)), "shell steps")
        return task


def capstan(*arguments: str | Path) -> timing.Command:
    return [bench.CAPSTAN, *arguments]


def is_read(text: str) -> bool:
    return "line 19 of" in text


def has_lines(count: int, mark: str = "\n") -> Callable[[str], bool]:
    return lambda output: output.count(mark) == count
