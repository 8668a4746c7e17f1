#!/usr/bin/env python3
"""Writes link-order.txt: the functions that an ordinary task runs, which build.rs has the linker put together.

Usage: order.py BINARY      It needs valgrind, and a binary with symbols: cargo rustc --release --locked --bin capstan -- -C strip=none
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAUSED = 3
REPAIR = [
    {"tool": "list_files", "args": {}},
    {"tool": "search_code", "args": {"query": "def add"}},
    {"tool": "read_file", "args": {"path": "calc.py"}},
    {"tool": "run_command", "args": {"command": "cat calc.py"}},
    {"tool": "edit_file", "args": {"path": "calc.py", "old_text": "a - b", "new_text": "a + b"}},
    {"text": "Fixed."},
]
# Enough steps for the journal to wrap its log.
LONG = [{"tool": "run_command", "args": {"command": f"echo {number} > scratch; rm scratch"}} for number in range(30)]
# valgrind cannot follow the sandbox's half into bubblewrap, so this stands for what it runs only there.
CONFINEMENT = re.compile(r"capstan_sandbox(5|\.\.)inner|landlock|seccompiler")


def output(*words: str) -> str:
    return subprocess.run(words, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def finish(capstan: list[str], words: list[str], checkout: Path, environment: dict[str, str]) -> None:
    """Approves whatever the task asks."""
    while True:
        task = subprocess.run(capstan + words, cwd=checkout, env=environment, input="", capture_output=True, text=True, check=False)
        if task.returncode != PAUSED:
            break
        words = ["approve", json.loads(task.stdout.splitlines()[0])["task"], "--json"]
    if task.returncode:
        sys.exit(f"error: the task failed\n{task.stdout}{task.stderr}")


def profile(binary: str, turns: object, options: list[str], tracing: list[str]) -> dict[str, set[str]]:
    """Runs a task on the example, and returns the functions that ran under each command line."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        checkout = shutil.copytree(ROOT / "examples/calculator", folder / "calculator")
        (folder / "turns").write_text(json.dumps(turns))
        (folder / "home").mkdir()
        environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": f"{folder}/home"}
        commit = "git init -q && git add . && git -c user.name=Order -c user.email=order@example.invalid commit -qm Start"
        subprocess.run(commit, shell=True, check=True, cwd=checkout, env=environment)
        traced = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", f"--callgrind-out-file={folder}/calls.%p", *tracing, binary]
        serve = [sys.executable, f"{ROOT}/bench/peers/model_server.py", f"--script={folder}/turns", f"--log={folder}/log"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as model:
            try:
                assert model.stdout
                where = ["--model=compatible/scripted", f"--base-url=http://127.0.0.1:{model.stdout.readline().strip()}/v1"]
                finish(traced, ["run", "fix the failing test", "--auto", *where, *options], checkout, environment)
            finally:
                model.kill()
        ran: dict[str, set[str]] = {}
        for text in (path.read_text() for path in folder.glob("calls.*")):
            if command := re.search(r"^cmd: (.*)", text, re.MULTILINE):
                ran.setdefault(command[1], set()).update(re.findall(r"^c?fn=\(\d+\) ([\w.$]+)", text, re.MULTILINE))
        return ran


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    binary = str(Path(sys.argv[1]).resolve())
    functions = set(re.findall(r"^\w+ [tTW] (\S+)$", output("nm", "--defined-only", binary), re.MULTILINE))
    if not functions:
        sys.exit(f"error: {binary} has no symbols\n{__doc__}")
    bare = profile(binary, REPAIR, ["--no-sandbox", "--json"], ["--trace-children=yes", "--trace-children-skip=*/git,*/bash"])
    inside = functions & {name for command, names in bare.items() if "--capstan-sandbox-inside" in command for name in names}
    if not inside:
        sys.exit("error: valgrind did not follow Capstan into the sandbox's half")
    inside |= set(filter(CONFINEMENT.search, functions))
    runs = [profile(binary, LONG + REPAIR, ["--json"], []), profile(binary, REPAIR, ["--in-place"], [])]
    outside = functions & {name for ran in runs for names in ran.values() for name in names} - inside
    head = f"# Written by scripts/order.py for {output('cksum', 'Cargo.lock').strip()} and {output('rustc', '--version').strip()}"
    (ROOT / "link-order.txt").write_text("\n".join([head, *sorted(inside), *sorted(outside), ""]))
    print(f"{len(inside)} functions for the sandbox's half and {len(outside)} more for a task, of {len(functions)}")


if __name__ == "__main__":
    main()
