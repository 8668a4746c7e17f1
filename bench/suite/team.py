"""The team server"""

from collections.abc import Iterator

import server

from .rows import Figure, Row, require

TASKS = 100


def rows(scale: int) -> Iterator[Row]:
    tasks, size = TASKS * scale, f"{TASKS * scale:,} tasks"
    server.allow_many_files()
    # LangGraph would take minutes over a thousand, so the floor of those is a hundred.
    results = list(server.concurrent(tasks, alone=scale > 1))
    ours, other = results[0], results[1] if scale == 1 else next(server.concurrent(TASKS, alone=True))
    require(ours["good_results"] == server.STEPS and ours["requests"] == tasks * (server.STEPS + 1), "tasks at once")
    against, gains = ("Peer: LangGraph", (20, 1)) if scale == 1 else (f"The same with {TASKS} tasks", (None, None))
    step, their_step = (Figure(1e3 / side["steps_per_s"]) for side in (ours, other))
    yield Row(f"Each step, with tasks of {server.STEPS} reads at once", size, step, against, their_step, gains[0])
    peak, their_peak = (Figure(side.get("peak_mib") or side["rss_mib"], "MiB") for side in (ours, other))
    yield Row("Their memory", size, peak, against, their_peak, gains[1])

    queued, flying = server.waiting(tasks)
    require(flying["in_flight"] == tasks, "tasks that wait for a model")
    against = "The same under the default limits"
    memory, floor = (Figure(side["rss_mib"], "MiB") for side in (flying, queued))
    yield Row("Memory, with every task waiting for the model", size, memory, against, floor, most=Figure(1024, "MiB"))
    yield Row("A page of tasks meanwhile", size, Figure(flying["list_p50_ms"]), against, Figure(queued["list_p50_ms"]))
