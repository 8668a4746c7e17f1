#!/usr/bin/env python3
"""Uses a Capstan against a scripted model, and packs all that it stored as a fixture for later versions to open.

Usage: stored_state.py BINARY tests/stored/N.tar.gz

Stored state names folders, accounts and ports. So this runs in bubblewrap, as nobody, with an empty /srv and a network
of its own. The keys and tokens in the archive are made here, and open nothing but the archive's own state.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tarfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

Json = dict[str, Any]
ROOT, SRV = Path(__file__).resolve().parent.parent, Path("/srv")
SHOP, NOTES, STATE, SCRATCH = SRV / "shop", SRV / "notes", SRV / "home/state", SRV / "scratch"
CAPSTAN = f"{SCRATCH}/capstan"
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": "/srv/home", "CAPSTAN_HOME": str(STATE), "SHELL": "/bin/sh", "FORGE_TOKEN": "placeholder"}
MODEL = ["--model=compatible/scripted", "--base-url=http://127.0.0.1:8080/v1"]
FILES = {
    "home/.gitconfig": "[user]\nname = Tester\nemail = tester@example.invalid\n",
    "home/state/capstan.toml": "retention_days = 36500\n",
    "home/state/broker/broker.toml": "[services.github]\nurl = 'http://127.0.0.1:3000'\ntoken_env = 'FORGE_TOKEN'\n"
    "[repositories.'acme/shop']\ntargets.ci = { stage = 'build', workflow = 'ci.yml' }\n",
    "shop/calc.py": (ROOT / "examples/calculator/calc.py").read_text(),
    "shop/test_calc.py": (ROOT / "examples/calculator/test_calc.py").read_text(),
    "shop/capstan.toml": "[permissions]\nallow = ['run_command(mkdir trusted)']\n",
    "shop/data/AGENTS.md": "Keep the prices sorted.\n",
    "shop/data/价格.txt": "".join(f"item {number} costs {number * 7} cents\r\n" for number in range(600)),
    "notes/todo.txt": "buy milk\n",
}
# What later versions must go on printing. They may add fields, and may reword their own accounts.
SHOWN = ["task", "outcome", "reason", "answer", "changed", "workspace", "usage"]
AUDITED = ["time", "user", "task", "context", "tool", "arguments", "decision", "result", "duration_ms", "ok", "failure"]


def call(tool: str, **arguments: object) -> Json:
    return {"tool": tool, "args": arguments}


def bash(command: str) -> Json:
    return call("run_command", command=command)


def edit(old: str, new: str, path: str = "calc.py") -> Json:
    return call("edit_file", path=path, old_text=old, new_text=new)


FIX, DONE = edit("a - b", "a + b"), {"text": "Done."}


def run(*words: str, status: int = 0, folder: Path = SHOP) -> str:
    ran = subprocess.run(words, cwd=folder, env=ENVIRONMENT, input=b"", capture_output=True, check=False)
    if ran.returncode != status:
        sys.exit(f"error: {words} exited {ran.returncode}, not {status}\n{(ran.stdout + ran.stderr).decode()}")
    return ran.stdout.decode()


def lines(*words: str, status: int = 0, folder: Path = SHOP) -> list[Json]:
    return [json.loads(line) for line in run(CAPSTAN, *words, "--json", status=status, folder=folder).splitlines()]


@contextmanager
def started(*words: str) -> Iterator[str]:
    """Yields the program's first line, and then kills it as a crash would."""
    with subprocess.Popen(words, cwd=SHOP, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.kill()


@contextmanager
def model(*turns: Json) -> Iterator[None]:
    (SCRATCH / "turns").write_text(json.dumps([*turns, DONE]))
    options = ["--port=8080", f"--script={SCRATCH}/turns", f"--log={SCRATCH}/log"]
    with started(sys.executable, f"{ROOT}/bench/peers/model_server.py", *options):
        yield


def task(turns: list[Json], *options: str, status: int = 0, folder: Path = SHOP) -> str:
    with model(*turns):
        return str(lines("run", "fix the failing test", *MODEL, *options, status=status, folder=folder)[0]["task"])


def wait_for(text: str, look: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while text not in str(seen := look()):
        if time.monotonic() > deadline:
            sys.exit(f"error: gave up waiting for {text!r} in {seen}")
        time.sleep(0.1)


def http(url: str, token: str, body: Json | None = None) -> Json:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    data = None if body is None else json.dumps(body).encode()
    with urllib.request.urlopen(urllib.request.Request(url, data, headers)) as answer:
        return dict(json.load(answer))


def make_repository() -> None:
    for name, text in FILES.items():
        (SRV / name).parent.mkdir(parents=True, exist_ok=True)
        (SRV / name).write_bytes(text.encode())
    script = "git init -qb main --template= && git add . && git commit -qm Start && git clone -q --bare --template= . ../forge/acme/shop.git"
    run("sh", "-c", f"{script} && git remote add origin ../forge/acme/shop.git")
    run(CAPSTAN, "trust")


def make_tasks() -> dict[str, str]:
    pages = [call("read_file", path="data/价格.txt", start_line=line, end_line=line + 119) for line in range(1, 600, 120)]
    steps = call("plan", steps=[{"goal": "Add a note"}, {"goal": "Mend add"}])
    guesses = [turn for old, new in pairwise("-*/%&") for turn in (edit(f"a {old} b", f"a {new} b"), DONE)]
    tasks = {
        "verified": task([steps, call("write_file", path="NOTE.md", content="备注\r\n"), DONE, FIX], "--auto"),
        "failed": task(guesses, status=1),
        "approval": task([bash("echo once >> approved.txt")], status=3),
        "question": task([call("ask_user", question="Which sign?")], status=3),
        "compacted": task([*pages, FIX], "--context-window=8000"),
        "parent": task([call("delegate", role="implement", request="Mend add"), FIX], "--auto"),
        "in_place": task([edit("milk", "tea", "todo.txt")], "--in-place", "--check=true", folder=NOTES),
        "always": task([bash("echo > always")], status=3),
        "merged": task([call("write_file", path="MERGED.md", content="merged\n")], "--check=true"),
        "discarded": task([FIX]),
        "rewritten": task([DONE, *({"text": f"\n    return a {sign} b\n```"} for sign in "*+")], "--tool-calls=schema"),
    }
    with model(bash("echo > never")):
        lines("approve", tasks["always"], "--always", status=3)
    with model(FIX):
        lines("deny", tasks["always"], "--why=Not that one.")
    for verb, name in [("push", "compacted"), ("undo", "always"), ("merge", "merged"), ("discard", "discarded")]:
        lines(verb, tasks[name])
    return tasks


def make_crash() -> str:
    request = ["run", "fix the failing test", "--auto", "--json", *MODEL]
    with model(bash("echo once >> crashed.txt; sleep 600")), started(CAPSTAN, *request) as first:
        name = str(json.loads(first)["task"])
        wait_for("crashed.txt", lambda: [*(STATE / "tasks" / name).glob("work/*")])
    return name


def make_conversation() -> str:
    tmux = ["tmux", "-u", "-S", f"{SCRATCH}/tmux"]
    with model():
        run(*tmux, "new-session", "-d", "-x100", "env", CAPSTAN, *MODEL)
        for shown, keys in [("tokens · context", "about apples"), ("about apples", "Enter"), ("answered:", "C-d")]:
            wait_for(shown, lambda: run(*tmux, "capture-pane", "-p"))
            run(*tmux, "send-keys", keys)
    return str(lines("list")[0]["task"])


def make_team() -> Json:
    add = ["user", "add", "dev", "--role=developer", "--team=till", "--email=dev@example.invalid"]
    token, revoked = run(CAPSTAN, *add).strip(), run(CAPSTAN, "user", "add", "gone", "--role=admin").strip()
    run(CAPSTAN, "user", "revoke", "gone")
    run(CAPSTAN, "user", "budget", "dev", "--per=month", "--tokens=900000")
    with model(bash("echo > theirs"), bash("echo > waiting")), started(CAPSTAN, "serve", f"--repo=shop={SHOP}", *MODEL) as first:
        url = f"{first.split()[-1]}/api/v1/tasks"
        name = http(url, token, {"repo": "shop", "request": "fix the failing test"})["task"]
        wait_for("echo > theirs", lambda: http(f"{url}/{name}", token))
        http(f"{url}/{name}/approve", token, {"always": True})
        wait_for("echo > waiting", lambda: http(f"{url}/{name}", token))
    return {"token": token, "revoked": revoked, "task": name}


def make_sign_in() -> str:
    """Signs the team's user in to an MCP server, and returns its address."""
    with started(sys.executable, f"{ROOT}/crates/mcp/tests/it/server.py", str(SCRATCH), "http", "oauth") as port:
        url = f"http://127.0.0.1:{port}/mcp"
        (SCRATCH / "mcp.json").write_text(json.dumps({"mcpServers": {"desk": {"url": url}}}))
        browser = f"BROWSER={sys.executable} -c 'import sys, urllib.request; urllib.request.urlopen(sys.argv[1])'"
        run("env", browser, CAPSTAN, "mcp", "login", "desk", "--user=dev", f"--mcp-config={SCRATCH}/mcp.json")
    return url


def make_broker() -> Json:
    agent, person = (run(CAPSTAN, "broker", "user", "add", role, f"--role={role}").strip() for role in ["agent", "developer"])
    run("git", "update-server-info", folder=SRV / "forge/acme/shop.git")
    forge = [sys.executable, "-um", "http.server", "--bind=127.0.0.1", "--directory=/srv/forge", "3000"]
    with started(*forge), started(CAPSTAN, "broker", "--listen=127.0.0.1:7411"):
        url = "http://127.0.0.1:7411/v1/requests"
        act = {"kind": "run", "stage": "build", "target": "ci", "ref": "main", "commit": run("git", "rev-parse", "HEAD").strip()}
        request = http(url, agent, {"action": {"repository": "acme/shop", "act": act}})["id"]
        http(f"{url}/{request}/deny", person, {"why": "Not today."})
    return {"token": person, "request": request, "head": lines("broker", "audit", "--verify")[0]["head"]}


def look(fields: list[str], *words: str) -> Json:
    return {"arguments": words, "lines": [{field: line[field] for field in fields} for line in lines(*words)]}


def looks(tasks: list[str]) -> list[Json]:
    return [
        look(["task", "outcome"], "list", "--all"),
        look(AUDITED, "audit"),
        *(look(SHOWN, "show", name) for name in tasks),
        look(["name", "role", "team", "email"], "user", "list"),
        look(["name", "tokens"], "user", "budgets"),
        look(["name", "role"], "broker", "user", "list"),
        look(["time", "event", "user", "request"], "broker", "audit"),
    ]


def plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def make() -> None:
    make_repository()
    tasks = make_tasks() | {"conversation": make_conversation()}
    record: Json = {"team": make_team(), "sign_in": make_sign_in(), "broker": make_broker()}
    lines("backup", "/srv/backup")
    record["head"] = lines("audit", "verify")[0]["head"]
    tasks["crashed"] = make_crash()
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|gz") as archive:
        # Before any look, which would tidy up what the crash left.
        for path in sorted(set(SRV.iterdir()) - {SCRATCH}):
            archive.add(path, path.name, filter=plain)
        diffs = {name: run(CAPSTAN, "diff", name) for kind, name in tasks.items() if kind not in ("crashed", "discarded")}
        record |= {"tasks": tasks, "diffs": diffs, "looks": looks([*tasks.values()])}
        (SCRATCH / "record.json").write_text(json.dumps(record, indent=1))
        archive.add(SCRATCH / "record.json", "record.json", filter=plain)


def main() -> None:
    if sys.argv[1:] == ["--inside"]:
        return make()
    if len(sys.argv) != 3 or os.path.exists(sys.argv[2]):
        sys.exit(f"{__doc__}\nAn archive that exists is never replaced.")
    apart = "--unshare-user --uid 65534 --gid 65534 --unshare-net --unshare-pid --unshare-uts --hostname stored --die-with-parent"
    mounts = ["--dev-bind", "/", "/", "--proc", "/proc", "--tmpfs", "/srv", "--ro-bind", sys.argv[1], CAPSTAN]
    made = subprocess.run(["bwrap", *apart.split(), *mounts, sys.executable, __file__, "--inside"], stdout=subprocess.PIPE, check=False)
    if made.returncode:
        sys.exit(made.returncode)
    Path(sys.argv[2]).write_bytes(made.stdout)


if __name__ == "__main__":
    main()
