#!/usr/bin/env python3
"""Measures `capstan serve` against a scripted model. See docs/performance.md.

concurrent  TASKS tasks (100) of 20 reads at once, beside LangGraph with as many conversations
waiting     TASKS tasks (1,000) on a model that never answers: memory, and how quickly the page's requests return
memory      TASKS tasks (10,000) of two reads, a hundred at a time: memory and disk at each tenth, then the lists

It needs bench/peers/install, and runs as those benchmarks do: in a loopback-only network with a cleared environment.
"""

from __future__ import annotations

import argparse
import contextlib
import http.client
import json
import os
import resource
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent / "peers"))
import bench

Json = dict[str, Any]
STEPS = 20
CLIENTS = 16


class Server:
    """A running `capstan serve`, and one admin."""

    def __init__(self, pid: int, address: str, token: str) -> None:
        self.pid, self.address, self.token = pid, address, token

    def ask(self, path: str, body: Json | None = None) -> bytes:
        with contextlib.closing(http.client.HTTPConnection(self.address)) as connection:
            headers = {"Authorization": f"Bearer {self.token}"}
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
            answer = connection.getresponse()
            content = answer.read()
        if answer.status >= 300:
            sys.exit(f"{path} answered {answer.status}: {content!r}")
        return content

    def start(self, numbers: range) -> list[str]:
        def one(number: int) -> str:
            body = {"repo": "demo", "request": f"{bench.PROMPT} THREAD-{number}", "auto": True}
            return json.loads(self.ask("/api/v1/tasks", body))["task"]

        with ThreadPoolExecutor(CLIENTS) as clients:
            return list(clients.map(one, numbers))

    def finish(self, tasks: list[str]) -> None:
        for task in tasks:
            while (result := json.loads(self.ask(f"/api/v1/tasks/{task}")))["outcome"] in ("queued", "running"):
                time.sleep(0.05)
            if result["outcome"] != "answered":
                sys.exit(f"a task did not finish: {result}")

    def fill(self, numbers: range) -> None:
        """Runs these tasks to their end, a hundred at a time."""
        for first in range(0, len(numbers), 100):
            self.finish(self.start(numbers[first : first + 100]))

    def status(self, field: str) -> int:
        return int(bench.proc_text(self.pid, "status").split(f"{field}:")[1].split()[0])

    def cpu_seconds(self) -> float:
        """With that of the programs that it has run."""
        return sum(map(int, bench.proc_text(self.pid, "stat").rsplit(")")[-1].split()[11:15])) / 100

    def load(self) -> Json:
        return {"rss_mib": self.status("VmRSS") / 1024, "peak_mib": self.status("VmHWM") / 1024,
                "threads": self.status("Threads"), "files": len(os.listdir(f"/proc/{self.pid}/fd")),
                "children": len(bench.descendants(self.pid))}


@contextlib.contextmanager
def serving(trial: bench.Trial, url: str, *options: str) -> Iterator[Server]:
    env = trial.environment()
    # The name is new, since the state may be that of an earlier run.
    token = subprocess.check_output([bench.CAPSTAN, "user", "add", f"bench{time.time_ns()}", "--role", "admin"], env=env, text=True)
    argv = [str(bench.CAPSTAN), "serve", "--json", "--listen", "127.0.0.1:0", "--repo", f"demo={trial.repo}",
            "--model", "compatible/scripted", "--base-url", url, "--context-window", "1000000", *options]
    with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield Server(process.pid, json.loads(process.stdout.readline())["url"].removeprefix("http://"), token.strip())
        finally:
            process.kill()


def serve_reads(trial: bench.Trial, steps: int) -> None:
    trial.serve([*(trial.peer.read(trial.repo / f"f{i:03}.txt") for i in range(steps)), trial.peer.final("Done.")])


def concurrent(tasks: int, alone: bool) -> Iterator[Json]:
    with bench.Trial("capstan", "serve-concurrent") as trial:
        serve_reads(trial, STEPS)
        with serving(trial, trial.url) as server:
            began = time.monotonic()
            server.finish(server.start(range(tasks)))
            wall, requests = time.monotonic() - began, trial.requests()
            # As for the peers: from the model's first request to its last.
            rate = sum(r["step"] < STEPS for r in requests) / (requests[-1]["finished"] - requests[0]["arrived"])
            ours = {"peer": "capstan", "steps_per_s": rate, "wall_s": wall, "cpu_s": server.cpu_seconds(),
                    "requests": len(requests), "good_results": sum("line 19 of" in r for r in trial.tool_results()),
                    "disk_mib": bench.disk_bytes(trial.home) / 2**20} | server.load()
    yield ours
    if not alone:
        bench.PEERS["langgraph-many"] = bench.LangGraph(threads=tasks)
        theirs = bench.concurrent("langgraph-many", f"read:{STEPS}")
        yield {"peer": "langgraph"} | {key: theirs[key] for key in ("steps_per_s", "wall_s", "cpu_s", "requests", "rss_mib")}
        yield {"times_faster": rate / theirs["steps_per_s"], "share_of_memory": ours["peak_mib"] / theirs["rss_mib"]}


class Silence(ThreadingHTTPServer):
    """A model that takes requests and answers none."""

    request_queue_size = 4096

    class Handler(BaseHTTPRequestHandler):
        server: Silence

        def do_GET(self) -> None:
            self.send_error(404)

        def do_POST(self) -> None:
            self.server.waiting.append(self.path)
            self.rfile.read()

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.waiting: list[str] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: Any, **__: Any) -> None:
        """Capstan may hang up on a refusal before its body, and is killed at the end."""

    def await_quiet(self) -> None:
        seen = -1
        while seen != len(self.waiting):
            seen = len(self.waiting)
            time.sleep(2)


def page_times(server: Server, paths: dict[str, str], runs: int) -> Json:
    def milliseconds(path: str) -> float:
        began = time.monotonic()
        server.ask(path)
        return (time.monotonic() - began) * 1e3

    times = {name: [milliseconds(path) for _ in range(runs)] for name, path in paths.items()}
    return {f"{name}_{rank}_ms": of(values) for name, values in times.items()
            for rank, of in (("p50", statistics.median), ("max", max))}


def waiting(tasks: int) -> Iterator[Json]:
    """Once under the default limits, where most tasks queue, and once with every task's request in flight."""
    for limits, options in (("default", []), ("raised", ["--max-running", str(2 * tasks)])):
        with bench.Trial("capstan", "serve-waiting") as trial, Silence() as model:
            if options:
                bench.write(trial.home / ".config/capstan/capstan.toml", f"[model]\nconcurrency = {tasks}\n")
            with serving(trial, f"http://127.0.0.1:{model.server_port}/v1", *options) as server:
                began = time.monotonic()
                started = server.start(range(tasks))
                result = {"limits": limits, "tasks": tasks, "started_per_s": tasks / (time.monotonic() - began)}
                model.await_quiet()
                before = server.cpu_seconds()
                time.sleep(3)
                result |= {"in_flight": len(model.waiting), "idle_cores": (server.cpu_seconds() - before) / 3}
                paths = {"page": "/", "list": "/api/v1/tasks", "task": f"/api/v1/tasks/{started[0]}", "inbox": "/api/v1/approvals"}
                yield result | page_times(server, paths, 40) | server.load()
            model.shutdown()


def memory(tasks: int) -> Iterator[Json]:
    tenth = max(tasks // 10, 1)
    with bench.Trial("capstan", "serve-memory") as trial:
        serve_reads(trial, 2)
        with serving(trial, trial.url) as server:
            for first in range(0, tasks, tenth):
                server.fill(range(first, first + tenth))
                yield {"tasks": first + tenth, "cpu_s": server.cpu_seconds(),
                       "disk_mib": bench.disk_bytes(trial.home) / 2**20} | server.load()
            routes = {"list": "tasks", "search": "tasks?q=absent", "audit": "audit", "rare_audit": "audit?tool=absent", "stats": "stats"}
            yield page_times(server, {name: f"/api/v1/{route}" for name, route in routes.items()}, 3)


def allow_many_files() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", choices=["concurrent", "waiting", "memory"])
    parser.add_argument("--tasks", type=int)
    parser.add_argument("--alone", action="store_true", help="leave LangGraph out")
    args = parser.parse_args()
    bench.isolate()
    allow_many_files()
    suites = {"concurrent": concurrent(args.tasks or 100, args.alone), "waiting": waiting(args.tasks or 1_000),
              "memory": memory(args.tasks or 10_000)}
    for result in suites[args.suite]:
        print(json.dumps({k: round(v, 2) if isinstance(v, float) else v for k, v in result.items()}), flush=True)


if __name__ == "__main__":
    main()
