"""The agent loop"""

import contextlib
import functools
import http.client
import statistics
from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

import bench

from .desk import RUNS, Desk
from .rows import Figure, Row, median_ms, middle, require

STEPS = 200
# opencode, LangGraph and mini-swe-agent are best at none of these, and would add minutes.
PEERS = ["codex", "goose", "pi"]
OURS = {"capstan": "in place", "capstan-worktree": "in a worktree"}
# The job, the kinds of run that it comes from, how to read it from one, and the targets of `OURS`.
FIGURES: list[tuple[str, list[str], Callable[[bench.Json], Figure], list[float | None]]] = [
    ("Start to first request", ["read", "shell"], lambda run: Figure(run["first_ms"]), [4, 2]),
    ("Read step", ["read"], lambda run: Figure(run["p50_ms"]), [5, 5]),
    ("Shell step", ["shell"], lambda run: Figure(run["p50_ms"]), [3, 3]),
    ("Peak memory", ["shell"], lambda run: Figure(run["rss_mib"], "MiB"), [3, 3]),
    ("Disk for the reads", ["read"], lambda run: Figure(run["disk_added"] / 1e6, "MB"), [None, None]),
]


def rows(scale: int) -> Iterator[Row]:
    if scale == 1:
        yield from beside_peers()
    steps, size = STEPS * scale, f"{STEPS * scale:,} steps"
    with bench.Trial("capstan", "loop") as trial:
        desk = Desk(trial)
        reads = desk.reads(steps).steps_ms
        last, first = median_ms(reads[-20:]), median_ms(reads[:20])
        yield Row("The last 20 read steps", size, last, "The first 20", first, 0.5 if scale == 1 else None)
        sync = desk.synced_write().value
        floor = Figure(bare_request(desk) + sync)
        yield Row("Read step, beside its floor", size, median_ms(reads), "Python sending as long a request, one synced write", floor)
        shell = median_ms(desk.echoes(steps, "--in-place").steps_ms)
        floor = Figure(bare_request(desk) + desk.bash().value + 2 * sync)
        yield Row("Shell step, beside its floor", size, shell, "The same with two synced writes, and `bash -c echo`", floor)


def bare_request(desk: Desk) -> float:
    """A step that only sends the conversation, at the median length of the last task's."""
    length = statistics.median_low(request["bytes"] for request in desk.trial.requests())
    body = b'{"tools":[{}]}'.ljust(length)
    desk.script([])
    with contextlib.closing(http.client.HTTPConnection(urlsplit(desk.trial.url).netloc)) as connection:
        for _ in range(50):
            connection.request("POST", "/v1/chat/completions", body)
            require(b"Done." in connection.getresponse().read(), "a bare request")
    return statistics.median(desk.trial.gaps_ms())


def beside_peers() -> Iterator[Row]:
    runs: dict[tuple[str, str], list[bench.Json]] = {}
    for _ in range(RUNS):
        for kind in ("read", "shell"):
            for name in [*OURS, *PEERS]:
                run = bench.perf(name, f"{kind}:{STEPS}")
                require((run["exit"], run["good_results"]) == (0, STEPS), f"{name}'s {kind} steps")
                runs.setdefault((name, kind), []).append(run)

    def figure(kinds: list[str], read: Callable[[bench.Json], Figure], name: str) -> Figure:
        return middle(read(run) for kind in kinds for run in runs[name, kind])

    for job, kinds, read, gains in FIGURES:
        of = functools.partial(figure, kinds, read)
        best = min(PEERS, key=lambda peer: of(peer).value)
        for (name, where), gain in zip(OURS.items(), gains):
            yield Row(f"{job}, {where}", f"{STEPS} steps", of(name), f"Peer: {best}", of(best), gain, None if gain else Figure(1, "MB"))
