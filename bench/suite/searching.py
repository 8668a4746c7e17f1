"""Search and retrieval"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import retrieval
import search

import bench

from . import fixtures
from .desk import RUNS
from .rows import Figure, Row, clocked, median_ms, middle, require

SEED = 1
# A one-shot search may take this share of ripgrep's speed, for noise.
NOISE = 0.9


def rows(scale: int) -> Iterator[Row]:
    size, tree = fixtures.linux(scale)
    # The targets are those of the whole tree.
    target = (lambda gain: gain) if scale > 1 else (lambda _: None)
    with tempfile.TemporaryDirectory(dir=bench.ROOT) as scratch:
        trial = search.Bench(str(bench.CAPSTAN), tree, Path(scratch), RUNS)
        for name, unit, ours, theirs, gain in search.index_costs(trial):
            yield Row(f"The regex index: {name}", size, Figure(ours, unit), "Peer: `cindex`", Figure(theirs, unit), target(gain))
        patterns = search.drawn_patterns(trial, SEED) + (search.SELECTIVE if scale > 1 else [])
        with search.Server(trial) as server:
            times = [search.served(trial, server, pattern) for pattern in patterns]
        for peer, gain in (("csearch", 2), ("ripgrep", 100)):
            pairs = sorted(((it.ours, getattr(it, peer)) for it in times), key=lambda pair: pair[1] / pair[0])
            for which, (ours, theirs) in (("median", pairs[(len(pairs) - 1) // 2]), ("worst", pairs[0])):
                yield Row(f"A selective regex in a running server: the {which} beside {peer}", size, ms(ours), f"Peer: {peer}", ms(theirs), target(gain))
        worst = min(times, key=lambda it: it.ripgrep / it.ours)
        floor = reading(tree, worst.bytes_read)
        yield Row("The same, beside its floor", size, ms(worst.ours), "Python reading as many bytes of the tree", floor)
        for pattern in [patterns[0], *search.BROAD]:
            _, ripgrep, *ways = search.shot(trial, pattern)
            name = f"`{pattern}`" if pattern in search.BROAD else "a name"
            yield Row(f"`search` for {name}: the worse of with and without an index", size, ms(max(ways)), "Peer: ripgrep", ms(ripgrep), NOISE)
        require(not trial.wrong, "the same lines as ripgrep")
        yield from retrieving(trial, size)


def reading(tree: Path, amount: int) -> Figure:
    """An index only narrows the files down, and what is left must be read."""
    files, total = [], 0
    for name in fixtures.tracked(tree):
        if name.endswith(".c") and total < amount:
            files.append(str(tree / name))
            total += (tree / name).stat().st_size

    def read(file: str) -> bytes:
        with open(file, "rb", buffering=0) as opened:
            return opened.read()

    return middle(clocked(lambda: sum(len(read(file)) for file in files) == total, "reading") for _ in range(3 * RUNS))


def retrieving(trial: search.Bench, size: str) -> Iterator[Row]:
    """The request has a name that one file holds, and that file must come back."""
    report = {}
    for name in search.names_in(trial, SEED):
        trial.measure(["rg", "--files-with-matches", "--word-regexp", name])
        if trial.printed_lines() == 1:
            report = {"text": f"{name} fails when it is called twice", "file": (trial.scratch / "out").read_text().strip()}
            break
    home = str(trial.scratch / "indexed")
    building = trial.measure([trial.capstan, "index"]).seconds
    warm = [retrieval.trial(bench.CAPSTAN, trial.tree, home, report) for _ in range(RUNS)]
    require(all(it.place is not None for it in warm), f"retrieve {report}")
    scan = "One ripgrep scan", median_ms(it.ripgrep_ms for it in warm)
    yield Row("`index` for retrieval", size, ms(building), *scan)
    yield Row("`retrieve`", size, median_ms(it.retrieve_ms for it in warm), *scan)


def ms(seconds: float) -> Figure:
    return Figure(seconds * 1e3)
