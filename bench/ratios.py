#!/usr/bin/env python3
"""Runs Capstan beside its peers and prints each figure as a ratio to the best peer in the same run.

Needs root, `bench/peers/install` and `cargo build --release`.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
BENCH = Path(__file__).resolve().parent / "peers/bench.py"
RESULTS = Path(os.environ.get("PEERS_DIR") or Path.home() / ".cache/capstan-peers") / "results/perf.jsonl"
PEERS = ["codex", "goose", "pi", "langgraph", "mini", "opencode"]
OURS = ["capstan", "capstan-worktree"]
# The figure, the case that it comes from (any, if empty), and how to read it from one run.
FIGURES: list[tuple[str, str, Callable[[Json], float]]] = [
    ("Start to first request, ms", "", lambda run: run["first_ms"]),
    ("Read step, ms", "read:200", lambda run: run["p50_ms"]),
    ("Shell step, ms", "shell:200", lambda run: run["p50_ms"]),
    ("Peak memory, MiB", "shell:200", lambda run: run["rss_mib"]),
    ("Disk for 200 reads, MB", "read:200", lambda run: run["disk_added"] / 1e6),
]


def measure(peers: list[str], cases: list[str], repeat: int) -> list[Json]:
    earlier = len(RESULTS.read_text().splitlines()) if RESULTS.exists() else 0
    argv = [sys.executable, str(BENCH), "perf", "--cases", *cases, "--repeat", str(repeat), "--peers", *OURS, *peers]
    subprocess.run(argv, check=True, stdout=sys.stderr)
    runs = [json.loads(line) for line in RESULTS.read_text().splitlines()[earlier:]]
    for run in runs:
        if run["peer"] in OURS and (run["exit"], run["good_results"]) != (0, 200):
            sys.exit(f"{run['peer']} did not do all the steps of {run['case']}")
    return runs


def median(runs: list[Json], peer: str, case: str, read: Callable[[Json], float]) -> float:
    return statistics.median(read(run) for run in runs if run["peer"] == peer and case in ("", run["case"]))


def growth(run: Json) -> float:
    return float(statistics.median(run["gaps_ms"][-20:]) / statistics.median(run["gaps_ms"][:20]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--repeat", type=int, default=3)
    args = parser.parse_args()
    runs = measure(args.peers, ["read:200", "shell:200"], args.repeat)
    large = measure([], ["shell:200:50000"], 1)
    print("| Figure | In place | Worktree | Best peer | Ratio, in place / worktree |\n|---|---|---|---|---|")
    for name, case, read in FIGURES:
        in_place, worktree = (median(runs, ours, case, read) for ours in OURS)
        best, peer = min((median(runs, peer, case, read), peer) for peer in args.peers)
        print(f"| {name} | {in_place:.3g} | {worktree:.3g} | {best:.3g} ({peer}) | {best / in_place:.1f}x / {best / worktree:.1f}x |")
    in_place, worktree = (median(runs, ours, "read:200", growth) for ours in OURS)
    print(f"| Last 20 read steps over the first 20 | {in_place:.2f} | {worktree:.2f} | | |")
    for name, field in [("Shell step", "p50_ms"), ("Start to first request", "first_ms")]:
        print(f"| {name} with 50,000 files, ms | {large[0][field]:.3g} | {large[1][field]:.3g} | | |")
    in_place, worktree = (run["gaps_ms"][0] for run in large)
    print(f"| First shell step with 50,000 files, ms | {in_place:.0f} | {worktree:.0f} | | |")


if __name__ == "__main__":
    main()
