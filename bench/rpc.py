"""A JSON-RPC client over a program's standard input and output, as MCP and ACP use it."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Self

from timing import Command

Json = dict[str, Any]
MCP_GREETING = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


class Client:
    def __init__(self, command: Command, folder: Path, environment: dict[str, str]) -> None:
        self.child = subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.calls = 0
        self.notices: list[bytes] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.child.communicate()

    def send(self, message: Json) -> None:
        assert self.child.stdin
        self.child.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self.child.stdin.flush()

    def call(self, method: str, params: Json) -> Json:
        """Whatever comes before the answer is left in `notices`."""
        assert self.child.stdout
        self.calls += 1
        self.notices.clear()
        self.send({"id": self.calls, "method": method, "params": params})
        while "id" not in (message := json.loads(line := self.child.stdout.readline())):
            self.notices.append(line)
        if "result" not in message:
            sys.exit(f"{method} was answered with {message}")
        return message["result"]


class Mcp(Client):
    def __init__(self, command: Command, folder: Path, environment: dict[str, str]) -> None:
        super().__init__(command, folder, environment)
        self.call("initialize", MCP_GREETING)
        self.send({"method": "notifications/initialized"})

    def tool(self, name: str, **arguments: Any) -> tuple[float, str]:
        """The seconds that it took, and its text."""
        start = time.perf_counter()
        result = self.call("tools/call", {"name": name, "arguments": arguments})
        seconds, text = time.perf_counter() - start, result["content"][0]["text"]
        if result.get("isError"):
            sys.exit(f"{name} failed: {text}")
        return seconds, text
