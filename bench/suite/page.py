"""Times requests to a running server, and views of its page in Chromium."""

import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import server
import timing

import bench

from .desk import RUNS, Desk
from .rows import Figure, Row, clocked, median_ms, middle

Judge = Callable[[str], object]


@dataclass
class View:
    name: str
    address: str
    selector: str  # The view is there once such an element holds `text`.
    text: str
    route: str  # The request whose bare answer is the floor.


def get(running: server.Server, route: str, holds: Judge) -> Figure:
    return middle(clocked(lambda: holds(running.ask(f"/api/v1/{route}").decode()), route) for _ in range(RUNS))


def rows(desk: Desk, running: server.Server, size: str, views: list[View]) -> Iterator[Row]:
    given: bench.Json = {"url": f"http://{running.address}", "tokens": {"admin": running.token}, "chromium": shutil.which("chromium")}
    given |= {"views": list(map(asdict, views)), "runs": RUNS}
    environment = desk.trial.environment() | {"SCENARIO": json.dumps(given), "NODE_PATH": str(bench.ROOT / "browser/node_modules")}
    timing.run(["node", Path(__file__).with_suffix(".mjs")], desk.trial.dir, environment, desk.out)
    for view, (ours, floor) in zip(views, json.loads(desk.said()), strict=True):
        yield Row(f"Page: {view.name}", size, median_ms(ours), "Chromium showing the API's bare answer", median_ms(floor))
