#!/usr/bin/env python3
"""Measures regex search against ripgrep and codesearch on one tree, and prints Markdown tables.

    apt-get install ripgrep codesearch linux-source-6.1 && tar xf /usr/src/linux-source-6.1.tar.xz
    cargo build --release && bench/search.py linux-source-6.1

Any other tree will do with --no-presets: half of the patterns are drawn from the tree by --seed. The tree is only read,
but for one file that is added and removed. Exits 1 if an answer differs from ripgrep's.
"""

import argparse
import os
import random
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import rpc
import timing

SELECTIVE = [
    "kvm_vcpu_ioctl_set_cpuid",
    "(?i)hello world",
    r"copy_process\(",
    r"static int \w+_fasync\(",
    "ext4_(get|put)_inode_loc",
    r"EXPORT_SYMBOL(_GPL)?\(vfs_\w+\)",
]
BROAD = ["return", r"[A-Z]{12}_\d\d\b", r"^\s*\}\s*$"]
SHAPES: list[Callable[[str], str]] = [
    lambda name: name,
    lambda name: f"(?i){name.upper()}",
    lambda name: rf"\b{name}\s*\(",
    lambda name: rf"{name[:-3]}\w+",
    lambda name: f"{name}|{name[::-1]}",
    lambda name: f"{name[: len(name) // 2]}.?{name[len(name) // 2 :]}",
]
MOST_SELECTIVE_LINES = 100
RG = ["rg", "--no-config", "--line-number", "-e"]


@dataclass
class Served:
    """One pattern's seconds in a running server, and those of the peers."""

    pattern: str
    lines: str
    first: float
    ours: float
    ripgrep: float
    csearch: float
    bytes_read: int


@dataclass
class Bench:
    capstan: str
    tree: Path
    scratch: Path
    runs: int
    wrong: int = 0

    def environment(self, home: str = "indexed") -> dict[str, str]:
        places = {"HOME": self.scratch, "CAPSTAN_HOME": self.scratch / home, "CSEARCHINDEX": self.scratch / "csearch"}
        return {"PATH": os.environ["PATH"]} | {name: str(path) for name, path in places.items()}

    def measure(self, command: list[str], home: str = "indexed") -> timing.Cost:
        statuses = (0,) if command[0] == self.capstan else (0, 1)
        return timing.run(command, self.tree, self.environment(home), self.scratch / "out", statuses)

    def median(self, command: list[str]) -> float:
        return statistics.median(self.measure(command).seconds for _ in range(self.runs))

    def printed_lines(self) -> int:
        with (self.scratch / "out").open("rb") as out:
            return sum(chunk.count(b"\n") for chunk in iter(lambda: out.read(1 << 20), b""))

    def compare(self, pattern: str, found: int, expected: int) -> str:
        if found == expected:
            return f"{found:,}"
        self.wrong += 1
        print(f"{pattern}: {found} lines, but ripgrep finds {expected}. Is one in a denied file?", file=sys.stderr)
        return f"**{found:,}, not {expected:,}**"


class Server(rpc.Mcp):
    def __init__(self, bench: Bench) -> None:
        super().__init__([bench.capstan, "mcp", "serve", "search"], bench.tree, bench.environment())
        # Until it has compared the index with the tree, it scans.
        time.sleep(3)

    def bytes_read(self) -> int:
        return int(Path(f"/proc/{self.child.pid}/io").read_text().split()[1])

    def search(self, pattern: str) -> tuple[float, int]:
        """The seconds taken, and the number of matching lines. No result is kept between calls."""
        seconds, text = self.tool("search_code", query=pattern)
        capped = re.search(r"^\[\d+ of (\d+) matches", text, re.MULTILINE)
        return seconds, int(capped[1]) if capped else 0 if text.startswith("[no matches") else text.count("\n")


def table(title: str, heads: list[str], rows: list[list[str]]) -> None:
    print(f"\n### {title}\n")
    for row in [heads, ["---"] * len(heads), *rows]:
        print("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |", flush=True)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.1f}"


def names_in(bench: Bench, seed: int) -> Iterator[str]:
    bench.measure(["rg", "--no-config", "--files", "--null"])
    files = sorted((bench.scratch / "out").read_bytes().split(b"\0")[:-1])
    draw = random.Random(seed)
    for path in draw.sample(files, min(len(files), 500)):
        text = (bench.tree / os.fsdecode(path)).read_bytes()
        if b"\0" not in text and (names := re.findall(rb"\b([A-Za-z]\w{9,39})\(", text)):
            yield draw.choice(names).decode()


def drawn_patterns(bench: Bench, seed: int) -> list[str]:
    """One selective pattern of each shape, around a name from a random file."""
    patterns, names = [], names_in(bench, seed)
    for shape in SHAPES:
        for pattern in map(shape, names):
            bench.measure([*RG, pattern])
            if bench.printed_lines() <= MOST_SELECTIVE_LINES:
                patterns.append(pattern)
                break
    return patterns


def index_costs(bench: Bench) -> list[tuple[str, str, float, float, float | None]]:
    """Each figure's name and unit, ours, that of cindex, and how many times less ours should be."""
    bench.measure([*RG, "warms the page cache"])
    ours, theirs = bench.measure([bench.capstan, "index", "--mode", "regex"]), bench.measure(["cindex", str(bench.tree)])
    size = sum(path.stat().st_size for path in (bench.scratch / "indexed").rglob("*") if path.is_file())
    return [
        ("time", "ms", ours.seconds * 1e3, theirs.seconds * 1e3, 2),
        ("processor time", "ms", ours.cpu_seconds * 1e3, theirs.cpu_seconds * 1e3, None),
        ("peak memory", "MB", ours.peak_mb, theirs.peak_mb, 2),
        ("size", "MB", size / 1e6, (bench.scratch / "csearch").stat().st_size / 1e6, 1),
    ]


def building(bench: Bench) -> None:
    rows = [[f"{name}, {unit}", f"{one:,.1f}", f"{other:,.1f}", f"{other / one:.1f}x", f"{gain}x" if gain else ""]
            for name, unit, one, other, gain in index_costs(bench)]
    table("Building the index", ["", "Capstan", "cindex", "Times less", "Target"], rows)


def served(bench: Bench, server: Server, pattern: str) -> Served:
    csearch, ripgrep = bench.median(["csearch", "-n", pattern]), bench.median([*RG, pattern])
    before = server.bytes_read()
    answers = [server.search(pattern) for _ in range(3 * bench.runs)]
    read = (server.bytes_read() - before) // len(answers)
    lines = bench.compare(pattern, answers[0][1], bench.printed_lines())
    return Served(pattern, lines, answers[0][0], statistics.median(seconds for seconds, _ in answers), ripgrep, csearch, read)


def serving(bench: Bench, patterns: list[str]) -> None:
    with Server(bench) as server:
        times = [served(bench, server, pattern) for pattern in patterns]
        gains = [[it.ripgrep / it.ours for it in times], [it.csearch / it.ours for it in times]]
        rows = [[f"`{it.pattern}`", it.lines, *map(ms, (it.first, it.ours, it.ripgrep, it.csearch)), f"{one:.0f}x", f"{other:.1f}x"]
                for it, one, other in zip(times, *gains)]
        for name, pick in (("Median", statistics.median), ("Worst", min)):
            rows.append([name, *[""] * 5, f"{pick(gains[0]):.0f}x", f"{pick(gains[1]):.1f}x"])
        with tempfile.NamedTemporaryFile("w", dir=bench.tree, prefix="bench", buffering=1) as new:
            for number, name in enumerate(("A file just created", "A file just changed")):
                new.write(f"written_a_moment_ago_{number}\n")
                seconds, found = server.search(f"written_a_moment_ago_{number}")
                rows.append([name, bench.compare(name, found, 1), ms(seconds), *[""] * 5])
    heads = ["Pattern", "Lines", "First call", "Capstan", "ripgrep", "csearch", "On ripgrep (target 100x)", "On csearch (target 2x)"]
    table("A selective regex in a running server, ms", heads, rows)


def shot(bench: Bench, pattern: str) -> tuple[str, float, float, float]:
    """The lines found, and the seconds of ripgrep, of `capstan search` with no index, and of it with one."""
    search = [bench.capstan, "search", "--", pattern]
    times: list[list[float]] = [[], [], []]
    counts = [0, 0, 0]
    for _ in range(bench.runs):
        for side, (command, home) in enumerate([([*RG, pattern], "none"), (search, "none"), (search, "indexed")]):
            times[side].append(bench.measure(command, home).seconds)
            counts[side] = bench.printed_lines()
    ripgrep, cold, indexed = map(statistics.median, times)
    return max((bench.compare(pattern, count, counts[0]) for count in counts[1:]), key=len), ripgrep, cold, indexed


def one_shot(bench: Bench, patterns: list[str]) -> None:
    rows = []
    for pattern in patterns:
        lines, ripgrep, cold, indexed = shot(bench, pattern)
        rows.append([f"`{pattern}`", lines, ms(ripgrep), ms(cold), ms(indexed), f"{max(cold, indexed) / ripgrep:.2f}"])
    table("One-shot, ms", ["Pattern", "Lines", "ripgrep", "No index", "With the index", "Worse ratio (target 1)"], rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tree", type=Path, help="the top of a repository, or a folder in none")
    parser.add_argument("--capstan", type=Path, default=Path(__file__).parent.parent / "target/release/capstan")
    parser.add_argument("--runs", type=int, default=5, help="each figure is the median of this many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-presets", action="store_true", help="leave out the patterns that are written for Linux")
    options = parser.parse_args()
    if missing := [name for name in ("rg", "cindex", "csearch", str(options.capstan)) if not shutil.which(name)]:
        parser.error(f"cannot find {', '.join(missing)}; see --help")
    if not options.tree.is_dir():
        parser.error(f"{options.tree} is not a folder")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(str(options.capstan.resolve()), options.tree.resolve(), Path(scratch), options.runs)
        print(f"## {bench.tree.name}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
        building(bench)
        patterns = drawn_patterns(bench, options.seed) + ([] if options.no_presets else SELECTIVE)
        if not patterns:
            parser.error("the tree has no names to search for")
        serving(bench, patterns)
        one_shot(bench, patterns[:2] + BROAD)
    return 1 if bench.wrong else 0


if __name__ == "__main__":
    sys.exit(main())
