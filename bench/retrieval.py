#!/usr/bin/env python3
"""Scores `capstan retrieve` on bug reports, and times it beside one ripgrep scan of the same tree.

REPORTS is JSON Lines with `release`, `text` and `file`, the file that was fixed. A release is a PyPI
requirement such as `django==2.2` (which needs `pip install unearth`), or a folder under --sources.
Acc@k is the share of reports whose file is among the first k returned. A report whose file is not
in its release is left out. Prints a line of JSON for each release, and one for all.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import timing


@dataclass
class Trial:
    place: int | None
    retrieve_ms: float
    ripgrep_ms: float


def unpacked(release: str, sources: Path) -> Path:
    root = sources / release.replace("==", "-")
    if root.is_dir():
        return root
    sources.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=sources) as name:
        fetch = [sys.executable, "-m", "unearth", "--no-binary", "--download", name, release]
        subprocess.run(fetch, check=True, stdout=subprocess.DEVNULL)
        (archive,) = Path(name).iterdir()
        shutil.unpack_archive(archive, Path(name, "out"), filter="data")
        (top,) = Path(name, "out").iterdir()
        return top.rename(root)


def timed(argv: list[str], root: Path, home: str, status: int) -> tuple[bytes, float]:
    env = {"PATH": os.environ["PATH"], "HOME": home, "CAPSTAN_HOME": home}
    out = Path(home, "out")
    seconds = timing.run(argv, root, env, out, [status]).seconds
    return out.read_bytes(), seconds * 1e3


def trial(capstan: Path, root: Path, home: str, report: dict[str, str]) -> Trial:
    output, retrieve_ms = timed([str(capstan), "retrieve", "--json", "--", report["text"]], root, home, 0)
    # A literal that no file holds is ripgrep's fastest scan.
    _, ripgrep_ms = timed(["rg", "--fixed-strings", "qzx-held-by-no-file", "."], root, home, 1)
    paths = [snippet["path"] for snippet in json.loads(output)["snippets"]]
    return Trial(paths.index(report["file"]) if report["file"] in paths else None, retrieve_ms, ripgrep_ms)


def summary(trials: list[Trial]) -> dict[str, float]:
    places = [it.place for it in trials if it.place is not None]
    return {
        "reports": len(trials),
        **{f"acc@{k}": round(100 * sum(place < k for place in places) / len(trials), 1) for k in (1, 3, 5)},
        "warm_ms": round(median(it.retrieve_ms for it in trials), 1),
        "ripgrep_ms": round(median(it.ripgrep_ms for it in trials), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reports", type=Path, metavar="REPORTS")
    parser.add_argument("--capstan", type=Path, default=Path("target/release/capstan"))
    parser.add_argument("--sources", type=Path, default=Path.home() / ".cache/capstan-sources")
    args = parser.parse_args()
    capstan = args.capstan.resolve()
    by_release: defaultdict[str, list[dict[str, str]]] = defaultdict(list)
    for line in args.reports.read_bytes().splitlines():
        report = json.loads(line)
        by_release[report["release"]].append(report)

    everything: list[Trial] = []
    for release, reports in by_release.items():
        root = unpacked(release, args.sources)
        present = [report for report in reports if (root / report["file"]).exists()]
        if not present:
            continue
        with tempfile.TemporaryDirectory() as home:
            cold = trial(capstan, root, home, present[0])
            trials = [trial(capstan, root, home, report) for report in present]
        print(json.dumps({"release": release, **summary(trials), "cold_ms": round(cold.retrieve_ms, 1)}), flush=True)
        everything += trials
    if not everything:
        sys.exit("no report names a file that its release has")
    print(json.dumps({"release": "all", **summary(everything)}))


if __name__ == "__main__":
    main()
