"""One long task"""

from collections.abc import Iterator
from pathlib import Path

import server
import terminal

import bench

from . import acp, page
from .desk import BUDGET, PATIENCE, RUNS, Desk, capstan, has_lines, is_read
from .loop import STEPS
from .rows import Figure, Row, clocked, middle, require

# Codex resumes more slowly than either.
PEERS = ["goose", "pi"]


class Resuming(bench.Capstan):
    """Gives the task a new instruction, as the peers' commands do."""

    def command(self, home: Path, url: str, resume: bool) -> list[str]:
        return [*super().command(home, url, resume), bench.PROMPT]


def resume(trial: bench.Trial, reads: int) -> Figure:
    """The request must carry at least this many of the earlier reads."""
    trial.serve([trial.peer.final("Done.")])
    ran = trial.run(PATIENCE, resume=True)
    require(ran["exit"] == 0 and sum(map(is_read, trial.tool_results())) >= reads, f"resume: {trial.output_tail()}")
    return Figure(ran["first_ms"], cpu_ms=ran["cpu_s"] * 1e3)


def peer_resumes(name: str) -> Figure:
    with bench.Trial(name, "resume") as trial:
        trial.serve([*(trial.peer.read(trial.repo / f"f{step:03}.txt") for step in range(STEPS)), trial.peer.final("Done.")])
        trial.run(PATIENCE)
        # A peer may drop old results.
        return middle(resume(trial, 1) for _ in range(RUNS))


def rows(scale: int) -> Iterator[Row]:
    steps, size = STEPS * scale, f"{STEPS * scale:,} steps"
    peers = {name: peer_resumes(name) for name in PEERS if scale == 1}
    with bench.Trial("capstan", "long-task") as trial:
        desk = Desk(trial)
        task = desk.reads(steps).id
        floor = "`sqlite3` printing its events", desk.sql("SELECT body FROM events")
        yield Row("`show`", size, desk.median(capstan("show", task), lambda text: "Done." in text), *floor)
        yield Row("`audit TASK`", size, desk.median(capstan("audit", task, "--json"), has_lines(steps)), *floor)
        yield Row("ACP: load the session", size, acp.load(desk, task, steps), *floor)
        output, trial.peer = trial.peer.last_output, Resuming()
        trial.peer.last_output = output
        resumed = middle(resume(trial, steps) for _ in range(RUNS))
        yield Row("`resume`, to its request", size, resumed, *floor)
        if peers:
            best = min(peers, key=lambda name: peers[name].value)
            yield Row("`resume`, beside the peers", size, resumed, f"Peer: {best}", peers[best], 2)
        yield Row("Terminal: `/resume`, to the last answer", size, middle(reopen(trial, task) for _ in range(RUNS)), *floor)
        yield from served(desk, steps, size, floor)


def reopen(trial: bench.Trial, task: str) -> Figure:
    session = terminal.Session(trial, terminal.interactive("capstan", trial))
    session.wait_for("ready")
    session.type(f"/resume {task}")
    session.wait_for(task)

    def enter() -> float:
        session.type("\r")
        return session.wait_for(r"Done\.")

    took = clocked(enter, "/resume")
    session.close()
    return took


def served(desk: Desk, steps: int, size: str, floor: tuple[str, Figure]) -> Iterator[Row]:
    desk.script(bench.distinct_reads(steps))
    with server.serving(desk.trial, desk.trial.url, *BUDGET) as running:
        (task,) = running.start(range(1))
        running.finish([task])
        yield Row("HTTP: the task", size, page.get(running, f"tasks/{task}", has_lines(1, '"answered"')), *floor)
        yield Row("HTTP: its events", size, page.get(running, f"tasks/{task}/events", has_lines(steps, '"call_finished"')), *floor)
        yield from page.rows(desk, running, size, [page.View("its activity", f"tasks/{task}", ".entries", "Done.", f"tasks/{task}")])
