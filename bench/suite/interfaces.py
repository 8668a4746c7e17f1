"""The terminal, editors and MCP"""

import contextlib
import http.client
import json
import re
import subprocess
from collections.abc import Callable, Iterator

import company
import rpc
import terminal

import bench

from . import acp
from .desk import RUNS, Desk, capstan, is_read
from .loop import PEERS, STEPS
from .rows import Figure, Row, clocked, median_ms, middle, require

KEYS = 60


def rows(scale: int) -> Iterator[Row]:
    steps, size = STEPS * scale, f"{STEPS * scale:,} steps"
    if scale == 1:
        yield first_frame()
        yield from file_server()
    long, new = (Figure(terminal.typing(made, KEYS)["echo_p50_ms"]) for made in (steps, 0))
    yield Row("Terminal: a key's echo", size, long, "The same in a new conversation", new)
    with bench.Trial("capstan", "interfaces") as trial:
        desk = Desk(trial)
        yield from whole_tasks(desk, steps, size)
        yield from calls(desk, steps)
        for suite, amount, unit in [(company.logs, 50 * scale, "MB"), (company.documents, 500 * scale, "files of 8 kB")]:
            for it in suite(bench.CAPSTAN, trial.dir, amount):
                yield Row(it.title, f"{amount:,} {unit}", Figure(it.seconds * 1e3), "Python reading the bytes", Figure(it.floor * 1e3))


def first_frame() -> Row:
    frames = {name: terminal.first_frame(name, 2 * RUNS + 1)["first_frame_ms"] for name in ["capstan", *PEERS]}
    best = min(PEERS, key=frames.__getitem__)
    return Row("Terminal: first frame", "", Figure(frames["capstan"]), f"Peer: {best}", Figure(frames[best]), 4)


def file_server() -> Iterator[Row]:
    against = "Peer: `server-filesystem`"
    for flying in ("1", "32"):
        sides = [[bench.mcp(name, flying) for _ in range(RUNS)] for name in ("capstan", "server-filesystem")]
        if flying == "1":
            ours, theirs = (median_ms(run["startup_ms"] for run in runs) for runs in sides)
            yield Row("MCP file server: start to a listed tool", "", ours, against, theirs, 20)
        ours, theirs = (median_ms(1e3 / run["calls_per_s"] for run in runs) for runs in sides)
        yield Row("MCP file server: each of 3,000 reads", f"{flying} in flight", ours, against, theirs, 3)


def whole_tasks(desk: Desk, steps: int, size: str) -> Iterator[Row]:
    """The same task of reads through each front end, from the start of the program to its answer."""

    def by_command() -> bool:
        return "Done." in desk.ask(capstan("run", bench.PROMPT, "--in-place", "--json", *desk.model()))

    def by_terminal() -> bool:
        with contextlib.closing(terminal.Session(desk.trial, [*terminal.interactive("capstan", desk.trial), bench.PROMPT])) as session:
            return bool(session.wait_for("answered:.*ready"))

    def by_mcp() -> bool:
        with rpc.Mcp(capstan("mcp", "serve", "agent", "--in-place", *desk.model()), desk.trial.repo, desk.trial.environment()) as agent:
            return "answered" in agent.tool("start_task", request=bench.PROMPT)[1]

    def once(work: Callable[[], bool], job: str) -> Figure:
        desk.script(bench.distinct_reads(steps))
        figure = clocked(work, job)
        require(len(desk.trial.requests()) >= steps, job)
        return figure

    ways = {"run": by_command, "Terminal": by_terminal, "ACP": lambda: acp.prompt(desk, steps), "MCP agent": by_mcp}
    times = {name: middle(once(work, name) for _ in range(RUNS if steps == STEPS else 1)) for name, work in ways.items()}
    floor = times.pop("run")
    for name, figure in times.items():
        yield Row(f"{name}: a whole task of reads", size, figure, "`capstan run`", floor)


def calls(desk: Desk, count: int) -> Iterator[Row]:
    """A read by each other way that MCP offers."""
    reads, size = bench.distinct_reads(count), f"{count:,} calls"

    def each(read: Callable[[bench.Json], str], job: str) -> Figure:
        return middle(clocked(lambda: is_read(read(call["args"])), job) for call in reads)  # noqa: B023, it is called at once

    def by_stdio(name: str) -> Figure:
        with rpc.Mcp(capstan("mcp", "serve", name), desk.trial.repo, desk.trial.environment()) as client:
            return each(lambda arguments: client.tool("read_file", **arguments)[1], name)

    floor = "The file server over stdio", by_stdio("files")
    synced = Figure(floor[1].value + desk.synced_write().value)
    yield Row("MCP gateway: a read, judged and journalled", size, by_stdio("gateway"), f"{floor[0]}, one synced write", synced)
    with over_http(desk) as post:
        yield Row("MCP file server: a read over HTTP", size, each(post, "MCP over HTTP"), *floor)
    inside = median_ms(desk.reads(count).steps_ms)
    settings = f"[mcp_servers.other]\ncommand = '{bench.CAPSTAN}'\nargs = ['mcp', 'serve', 'files']\ntier = 'automatic'\n"
    bench.write(desk.trial.home / ".config/capstan/capstan.toml", settings)
    task = desk.task([call | {"tool": "other__read_file"} for call in reads], "--in-place")
    require(sum(map(is_read, task.results)) == count, "reads by an outside server")
    yield Row("MCP client: a step with an outside tool", size, median_ms(task.steps_ms), "The same with the built-in one", inside)


@contextlib.contextmanager
def over_http(desk: Desk) -> Iterator[Callable[[bench.Json], str]]:
    command = capstan("mcp", "serve", "files", "--listen", "127.0.0.1:0")
    with subprocess.Popen(command, cwd=desk.trial.repo, env=desk.trial.environment(), stderr=subprocess.PIPE, text=True) as child:
        try:
            assert child.stderr
            connection = http.client.HTTPConnection(re.findall(r"127\.0\.0\.1:\d+", child.stderr.readline())[0])
            headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}

            def post(arguments: bench.Json) -> str:
                call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read_file", "arguments": arguments}}
                connection.request("POST", "/mcp", json.dumps(call).encode(), headers)
                return connection.getresponse().read().decode()

            yield post
        finally:
            child.kill()
