"""Many tasks"""

import json
import shutil
from collections.abc import Iterator

import server

import bench

from . import acp, fixtures, page
from .desk import RUNS, Desk, capstan, has_lines
from .rows import Figure, Row, median_ms, middle, require

TASKS = 1_000
MOST_CHARTED = 5_000
EVENTS = "SELECT task, seq, time, body FROM events"


def rows(scale: int) -> Iterator[Row]:
    tasks, size = TASKS * scale, f"{TASKS * scale:,} tasks"
    with bench.Trial("capstan", "no-history") as trial:
        fresh = start(Desk(trial))
    with fixtures.history(tasks) as trial:
        desk = Desk(trial)
        desk.script([])
        listed = "`sqlite3` printing the tasks", desk.sql("SELECT * FROM tasks")
        events = "`sqlite3` printing the events", desk.sql(EVENTS)
        yield Row("`list`", size, desk.median(capstan("list"), has_lines(tasks, "answered")), *listed)
        yield Row("`list --json`", size, desk.median(capstan("list", "--json"), has_lines(tasks)), *listed)
        yield Row("ACP: list the sessions", size, acp.sessions(desk), *listed)
        yield from audits(desk, tasks * fixtures.READS_IN_A_TASK, size, events)
        yield backup(desk, size)
        with server.serving(trial, trial.url) as running:
            yield from served(desk, running, tasks, size, listed, events)
        yield Row("Start to first request", size, start(desk), "The same with no history", fresh)


def start(desk: Desk) -> Figure:
    return median_ms(desk.reads(0).first_ms for _ in range(2 * RUNS + 1))


def audits(desk: Desk, calls: int, size: str, floor: tuple[str, Figure]) -> Iterator[Row]:
    for arguments, holds in [
        ("", has_lines(calls)),
        ("--json", has_lines(calls)),
        ("--failure", has_lines(0)),
        ("report", has_lines(1, f"{calls} calls")),
        ("verify", has_lines(1, "intact")),
    ]:
        yield Row(f"`{f'audit {arguments}'.strip()}`", size, desk.median(capstan("audit", *arguments.split()), holds), *floor)


def backup(desk: Desk, size: str) -> Row:
    copy, journal = desk.trial.dir / "backup", desk.trial.home / bench.STATE / "journal.db"

    def once(command: str) -> Figure:
        figure = desk.run(command)
        require(any(file.stat().st_size > 100_000 for file in copy.rglob("*")), command)
        shutil.rmtree(copy)
        return figure

    ours = middle(once(f"'{bench.CAPSTAN}' backup '{copy}'") for _ in range(RUNS))
    floor = middle(once(f"mkdir '{copy}'; sqlite3 '{journal}' \"VACUUM INTO '{copy}/db'\"; sync '{copy}/db'") for _ in range(RUNS))
    return Row("`backup`", size, ours, "`sqlite3` copying the journal", floor)


def served(
    desk: Desk, running: server.Server, tasks: int, size: str, listed: tuple[str, Figure], events: tuple[str, Figure]
) -> Iterator[Row]:
    def items(count: int) -> page.Judge:
        return lambda answer: len(json.loads(answer)["items"]) == count

    def charted(answer: str) -> bool:
        return json.loads(answer)["report"]["calls"] == min(tasks, MOST_CHARTED) * fixtures.READS_IN_A_TASK

    for job, route, holds, floor in [
        ("a page of tasks", "tasks", items(50), listed),
        ("a page whose search finds no task", "tasks?q=absent", items(0), listed),
        ("a page of the audit", "audit", items(50), listed),
        ("a page whose filter finds no call", "audit?tool=absent", items(0), events),
        ("the charts' figures", "stats", charted, events),
        ("export the audit", "audit/export", has_lines(tasks * fixtures.READS_IN_A_TASK), events),
    ]:
        yield Row(f"HTTP: {job}", size, page.get(running, route, holds), *floor)
    views = [
        page.View("tasks", "tasks", "[data-row]", bench.PROMPT, "tasks"),
        page.View("audit", "audit", "[data-row]", "read_file", "audit"),
        page.View("insights", "insights", "[data-row]", "read_file", "stats"),
    ]
    yield from page.rows(desk, running, size, views)
