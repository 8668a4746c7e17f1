"""Benchmarks every feature through every interface, at the usual size and at ten times it, beside a peer or a floor.

Prints Markdown tables, and each row on standard error as it comes. Exits 1 if a timed action did not do its job.
Needs root, `bench/peers/install` and `cargo build --release`. See docs/performance.md.
"""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

import bench

from . import history, interfaces, large_file, long_task, loop, searching, team, tree
from .rows import Row, table

# A module's docstring is its table's title, and `rows(scale)` measures it.
GROUPS = {"loop": loop, "tree": tree, "large-file": large_file, "long-task": long_task, "history": history,
          "interfaces": interfaces, "team": team, "search": searching}
SCALES = {"usual": 1, "tenfold": 10}
PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"
FIGURES = re.compile(r"(?<=<!-- bench/all -->\n).*(?=<!-- /bench/all -->)", re.DOTALL)
PROGRAMS = ["git", "ip", "mkfs.ext4", "sqlite3", "chromium", "csearch"]


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"only the rows of these: {', '.join(GROUPS)}")
    parser.add_argument("--size", choices=SCALES, help="only the rows of this size")
    parser.add_argument("--capstan", type=Path, default=bench.CAPSTAN, help="default: CAPSTAN_BIN, or target/release/capstan")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows there, a line each")
    parser.add_argument("--publish", action="store_true", help="also put the tables in docs/performance.md, for those of the same titles")
    given = parser.parse_args()
    if unknown := set(given.groups) - set(GROUPS):
        parser.error(f"there is no group {min(unknown)}; choose from {', '.join(GROUPS)}")
    if given.publish and given.size:
        parser.error("a published table has both sizes; leave --size out")
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=bench.PATH)]:
        parser.error(f"cannot find {', '.join(missing)}; apt-get install git iproute2 e2fsprogs sqlite3 chromium codesearch")
    if not given.capstan.is_file():
        parser.error(f"there is no {given.capstan}; run `cargo build --release`")
    if not (bench.ROOT / "browser").is_dir():
        parser.error("the peers are not installed; run bench/peers/install")
    if os.geteuid() != 0:
        parser.error("a network namespace needs root; use `sudo -E`")
    return given


def conditions() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = [subprocess.check_output([name, "--version"], text=True).splitlines()[0] for name in (bench.CAPSTAN, "git", "rg")]
    return f"{os.cpu_count()} cores of {processor[0]}, {memory:.0f} GiB, load {os.getloadavg()[0]:.1f}; {', '.join(versions)}"


def measure(name: str, scales: list[int]) -> list[Row]:
    rows, began = [], time.monotonic()
    for scale in scales:
        for row in GROUPS[name].rows(scale):
            processor = (f"{side.cpu_ms:,.0f} ms" if side.cpu_ms else "?" for side in (row.ours, row.theirs))
            print(row, "processor:", " beside ".join(processor), file=sys.stderr, flush=True)
            rows.append(row)
    print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr, flush=True)
    return rows


def publish(section: str, machine: str) -> None:
    """Replaces the table of the same title, so that one group can be measured again."""
    page = PAGE.read_text()
    found = re.findall(r"^### .*\n\n(?:\|.*\n)+", FIGURES.findall(page)[0] + section, re.MULTILINE)
    by_title = {text.splitlines()[0]: text for text in found}
    tables = [by_title.get(f"### {group.__doc__}") for group in GROUPS.values()]
    PAGE.write_text(FIGURES.sub(lambda _: "\n".join([f"Measured on {machine}.\n", *filter(None, tables)]), page))


def main() -> None:
    given = options()
    bench.CAPSTAN = given.capstan.resolve()
    bench.isolate()
    machine, lines, failed = conditions(), [], []
    print(f"Measured on {machine}.\n", flush=True)
    for name in given.groups or GROUPS:
        try:
            rows = measure(name, [SCALES[given.size]] if given.size else list(SCALES.values()))
        # The other groups are still worth their minutes.
        except SystemExit as stop:
            print(f"{name}: {stop}", file=sys.stderr)
            failed.append(name)
            continue
        section = f"### {GROUPS[name].__doc__}\n\n{table(rows)}\n"
        print(section, flush=True)
        lines += [json.dumps({"group": name} | asdict(row)) + "\n" for row in rows]
        if given.json:
            given.json.write_text("".join(lines))
        if given.publish:
            publish(section, machine)
    if failed:
        sys.exit(f"these groups failed: {' '.join(failed)}")
