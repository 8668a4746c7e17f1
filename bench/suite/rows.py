"""A figure beside its peer or its floor, and the Markdown that shows it."""

import statistics
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass
class Figure:
    """A cost, so less is better. Processor time is known only for a command, and moves less on a busy machine."""

    value: float
    unit: str = "ms"
    cpu_ms: float | None = None

    def __str__(self) -> str:
        value, unit = (self.value / 1e3, "s") if self.unit == "ms" and self.value >= 1e3 else (self.value, self.unit)
        return f"{digits(value)} {unit}"


@dataclass
class Row:
    job: str
    size: str
    ours: Figure
    against: str
    theirs: Figure
    gain: float | None = None  # The target, as how many times less than `theirs`.
    most: Figure | None = None  # The target, as a limit.

    def target(self) -> str:
        if self.gain:
            wanted, is_met = in_words(self.gain), self.theirs.value / self.ours.value >= self.gain
        elif self.most:
            wanted, is_met = f"at most {self.most}", self.ours.value <= self.most.value
        else:
            return ""
        return f"{wanted}: {'met' if is_met else '**missed**'}"

    def __str__(self) -> str:
        ratio = in_words(self.theirs.value / self.ours.value)
        return line([self.job, self.size, str(self.ours), self.against, str(self.theirs), ratio, self.target()])


def digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def in_words(gain: float) -> str:
    times = max(gain, 1 / gain)
    return f"{times:,.{0 if times >= 10 else 1}f}x {'less' if gain >= 1 else 'more'}"


def line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def table(rows: list[Row]) -> str:
    """A job's sizes stand together."""
    jobs = [row.job for row in rows]
    heads = ["Job", "Size", "Capstan", "Peer or floor", "Its figure", "Capstan takes", "Target"]
    return "\n".join([line(heads), "|---" * len(heads) + "|", *map(str, sorted(rows, key=lambda row: jobs.index(row.job)))])


def middle(figures: Iterable[Figure]) -> Figure:
    ordered = sorted(figures, key=lambda figure: figure.value)
    return ordered[(len(ordered) - 1) // 2]


def median_ms(times: Iterable[float]) -> Figure:
    return Figure(statistics.median(times))


def clocked(work: Callable[[], object], job: str) -> Figure:
    """`work` returns whether it did its job."""
    began = time.perf_counter()
    done = work()
    took = time.perf_counter() - began
    require(done, job)
    return Figure(took * 1e3)


def require(done: object, job: str) -> None:
    if not done:
        sys.exit(f"a timed action did not do its job: {job}")
