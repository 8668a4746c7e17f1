#!/usr/bin/env python3
"""Measures `fetch_build_log` on large logs and `search_docs` on many files, and prints a Markdown table.

    cargo build --release && bench/company.py

Everything is made here and served on loopback. Memory is the server's peak, from /proc. Exits 1 if an answer is wrong.
"""

import argparse
import os
import random
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import rpc

TOKEN = "q7w9e2r4t6y8u1i3o5p0asdfgh"
FAILURE = "panicked at src/sum.rs:7"


@dataclass
class Measured:
    title: str
    seconds: float
    peak_mib: float
    floor: float  # The seconds that Python takes only to read the same bytes.


class Logs(BaseHTTPRequestHandler):
    """A job's id is its log's size in MB. The log of the repository `one/line` has no line break."""

    def do_GET(self) -> None:
        line = f"2026-05-06T07:08:09.1234567Z step {TOKEN} is fine" + (" " if "/one/line/" in self.path else "\n")
        megabyte, size = (line * 20_000)[: 1_000_000 // len(line) * len(line)].encode(), int(self.path.split("/")[-2])
        self.send_response(200)
        self.end_headers()
        for done in range(size):
            self.wfile.write(f"thread 'sums' {FAILURE}".encode() + megabyte if done == size // 2 else megabyte)

    def log_message(self, *_: Any) -> None:
        pass


class Server(rpc.Mcp):
    def __init__(self, program: Path, name: str, folder: Path, settings: str) -> None:
        (folder / "home").mkdir(exist_ok=True)
        (folder / "home/capstan.toml").write_text(settings)
        variables = {"PATH": os.defpath, "HOME": str(folder / "home"), "CAPSTAN_HOME": str(folder / "home"), "T": TOKEN}
        super().__init__([program, "mcp", "serve", name], folder, variables)

    def measure(self, title: str, tool: str, arguments: dict[str, Any], expected: str, floor: float) -> Measured:
        seconds, answer = self.tool(tool, **arguments)
        if expected not in answer or TOKEN in answer:
            sys.exit(f"{title}: a wrong answer: {answer[:500]}")
        peak = int(Path(f"/proc/{self.child.pid}/status").read_text().split("VmHWM:")[1].split()[0])
        return Measured(title, seconds, peak / 1024, floor)


def logs(program: Path, folder: Path, megabytes: int) -> Iterator[Measured]:
    with HTTPServer(("127.0.0.1", 0), Logs) as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{service.server_port}"
        began = time.perf_counter()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/{megabytes}/logs") as log:
            while log.read(1 << 20):
                pass
        floor = time.perf_counter() - began
        for repository, shape in [("many/lines", "short lines"), ("one/line", "one line")]:
            settings = f"[services.gitea]\nurl = '{url}'\ntoken_env = 'T'\nrepository = '{repository}'"
            with Server(program, "pipeline", folder, settings) as server:
                yield server.measure(f"A build log in {shape}", "fetch_build_log", {"job": megabytes}, FAILURE, floor)
        service.shutdown()


def documents(program: Path, folder: Path, count: int) -> Iterator[Measured]:
    draw = random.Random(1)
    words = ["".join(draw.choices("abcdefghiklmnoprstu", k=7)) for _ in range(20_000)]
    (folder / str(count)).mkdir()
    for number in range(count):
        sections = (f"## Part {part}\n\n{' '.join(draw.choices(words, k=100))}\n\n" for part in range(10))
        (folder / f"{count}/{number}.md").write_text("".join(sections) + f"Marker{number}x")
    began = time.perf_counter()
    for file in (folder / str(count)).iterdir():
        file.read_bytes()
    floor = time.perf_counter() - began
    with Server(program, "docs", folder, f"[docs]\nfolders = ['../{count}']") as server:
        for turn in ["first", "next"]:
            yield server.measure(f"The {turn} search of documents", "search_docs", {"query": f"marker7x {words[0]}"}, "/7.md", floor)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--capstan", type=Path, default=Path(__file__).parents[1] / "target/release/capstan")
    program = parser.parse_args().capstan.resolve()
    print("| Call | Size | Time | Peak memory | Python only reading it |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for suite, usual, unit in [(logs, 50, "MB"), (documents, 500, "files of 8 kB")]:
            for size in (usual, 10 * usual):
                for it in suite(program, Path(folder), size):
                    print(f"| {it.title} | {size:,} {unit} | {it.seconds * 1e3:,.0f} ms | {it.peak_mib:.0f} MiB | {it.floor * 1e3:,.0f} ms |")


if __name__ == "__main__":
    main()
