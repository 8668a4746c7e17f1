#!/usr/bin/env python3
"""Writes link-order.txt: the functions that an ordinary task runs, which build.rs has the linker put together.

Usage: order.py BINARY      On x86-64 Linux, with symbols: cargo rustc --release --locked --bin capstan -- -C strip=none

It runs a copy with a breakpoint at the start of every function. valgrind would be simpler, but cannot enter the sandbox.
"""

from __future__ import annotations

import ctypes
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TURNS = [
    # Enough steps for the journal to wrap its log.
    *({"tool": "run_command", "args": {"command": f"cat notes/{number}.txt"}} for number in range(100)),
    {"tool": "list_files", "args": {}},
    {"tool": "search_code", "args": {"query": "def add"}},
    {"tool": "read_file", "args": {"path": "calc.py"}},
    {"tool": "edit_file", "args": {"path": "calc.py", "old_text": "a - b", "new_text": "a + b"}},
    {"text": "Fixed."},
]
BREAKPOINT = 0xCC
# From sys/ptrace.h, sys/reg.h and sys/wait.h. FOLLOW is for fork, vfork, clone and exec, and ends all with the tracer.
TRACEME, PEEKTEXT, PEEKUSER, POKETEXT, POKEUSER, CONT, SETOPTIONS = 0, 1, 3, 4, 6, 7, 0x4200
FOLLOW, RIP, THREADS_TOO = 0x10001E, 16 * 8, 0x40000000
ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes, ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long


def output(*words: str) -> str:
    return subprocess.run(words, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


class Tracer:
    def __init__(self, binary: str, copy: Path) -> None:
        symbols = re.findall(r": (\w+) +\w+ FUNC +\w+ +\w+ +\d+ (\S+)$", output("readelf", "-sW", binary), re.MULTILINE)
        text = re.search(r"\.text +PROGBITS +(\w+) (\w+)", output("readelf", "-SW", binary))
        if not symbols or not text:
            sys.exit(f"error: {binary} has no symbols\n{__doc__}")
        self.names = {int(address, 16): name for address, name in symbols}
        self.code, self.shift, self.copy = Path(binary).read_bytes(), int(text[1], 16) - int(text[2], 16), copy
        self.inside: set[str] = set()
        self.outside: set[str] = set()
        self.places: dict[int, tuple[int, set[str]]] = {}
        trapped = bytearray(self.code)
        for address in self.names:
            trapped[address - self.shift] = BREAKPOINT
        copy.write_bytes(trapped)
        copy.chmod(0o755)

    def run(self, words: list[str], folder: Path, environment: dict[str, str]) -> None:
        if not (first := os.fork()):
            os.chdir(folder)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            ptrace(TRACEME, 0, 0, 0)
            os.execve(self.copy, [str(self.copy), *words], environment)
        os.waitpid(first, 0)
        ptrace(SETOPTIONS, first, 0, FOLLOW)
        ptrace(CONT, first, 0, 0)
        while True:
            pid, status = os.waitpid(-1, THREADS_TOO)
            if os.WIFSTOPPED(status):
                self.go_on(pid, os.WSTOPSIG(status), is_event=status >> 16 != 0)
            elif pid == first:
                break
        if status:
            sys.exit(f"error: the task ended with status {os.waitstatus_to_exitcode(status)}")

    def go_on(self, pid: int, stop: int, is_event: bool) -> None:
        if is_event:
            self.places.pop(pid, None)
        elif stop == signal.SIGTRAP:
            self.note(pid)
        ptrace(CONT, pid, 0, 0 if stop in (signal.SIGTRAP, signal.SIGSTOP) else stop)

    def note(self, pid: int) -> None:
        """Records the function, and puts its first byte back."""
        if pid not in self.places:
            is_inside = b"--capstan-sandbox-inside" in Path(f"/proc/{pid}/cmdline").read_bytes()
            base = int(Path(f"/proc/{pid}/maps").read_text().split("-")[0], 16)
            self.places[pid] = base, self.inside if is_inside else self.outside
        (base, ran), at = self.places[pid], ptrace(PEEKUSER, pid, RIP, 0) - 1
        ran.add(self.names[at - base])
        ptrace(POKETEXT, pid, at, ptrace(PEEKTEXT, pid, at, 0) & ~0xFF | self.code[at - base - self.shift])
        ptrace(POKEUSER, pid, RIP, at)


def repair(tracer: Tracer, folder: Path, options: list[str]) -> None:
    """Runs a task on the example, among other files."""
    checkout = shutil.copytree(ROOT / "examples/calculator", folder / "calculator")
    for name in (checkout / "notes", folder / "home"):
        name.mkdir()
    for number in range(200):
        (checkout / f"notes/{number}.txt").write_text(f"Note {number} is on a failing test.\n" * 20)
    (folder / "turns").write_text(json.dumps(TURNS))
    environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": f"{folder}/home"}
    commit = "git init -q && git add . && git -c user.name=Order -c user.email=order@example.invalid commit -qm Start"
    subprocess.run(commit, shell=True, check=True, cwd=checkout, env=environment)
    serve = [sys.executable, f"{ROOT}/bench/peers/model_server.py", f"--script={folder}/turns", f"--log={folder}/log"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as model:
        try:
            assert model.stdout
            where = ["--model=compatible/scripted", f"--base-url=http://127.0.0.1:{model.stdout.readline().strip()}/v1"]
            tracer.run(["run", "fix the failing test", "--auto", *where, *options], checkout, environment)
        finally:
            model.kill()


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        tracer = Tracer(os.path.abspath(sys.argv[1]), Path(folder, "capstan"))
        repair(tracer, Path(folder, "worktree"), ["--json"])
        repair(tracer, Path(folder, "in-place"), ["--in-place"])
    inside, outside = sorted(tracer.inside), sorted(tracer.outside - tracer.inside)
    head = f"# Written by scripts/order.py for {output('cksum', 'Cargo.lock').strip()} and {output('rustc', '--version').strip()}"
    (ROOT / "link-order.txt").write_text("\n".join([head, *inside, *outside, ""]))
    print(f"{len(inside)} functions for the sandbox's half and {len(outside)} more for a task, of {len(tracer.names)}")


if __name__ == "__main__":
    main()
