#!/usr/bin/env python3
"""Solve rate with a real model: each agent gets the same bugs, model, request and time limit.

Run `scripts/local-model` once first, to build it; this starts its own copy in a loopback-only network
namespace. A bug counts as solved if the untouched test passes on what the agent left.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from bench import CAPSTAN, HERE, PATH, ROOT, Json, Mini, isolate

CHECK = "python3 test_solution.py"
REQUEST = f"Fix the bug in solution.py so that `{CHECK}` passes. Do not change the test."


def command(agent: str, url: str) -> list[str]:
    return {
        "capstan": [str(CAPSTAN), "run", REQUEST, "--auto", "--in-place", "--check", CHECK, "--model", "compatible/local",
                    "--base-url", url, "--tool-calls", "schema", "--context-window", "8192"],
        "aider": [str(ROOT / "aider/bin/aider"), "solution.py", "--message", REQUEST, "--test-cmd", CHECK, "--auto-test",
                  "--model", "openai/local", "--openai-api-base", url, "--edit-format", "whole", "--yes-always",
                  "--map-tokens", "0", "--no-auto-commits", "--no-analytics", "--no-check-update", "--no-detect-urls",
                  "--no-show-model-warnings", "--no-show-release-notes", "--no-suggest-shell-commands", "--no-pretty"],
        "mini": [str(ROOT / "mini/bin/mini"), "-t", REQUEST, "-m", "openai/local", "-y", "--exit-immediately",
                 "--model-class", "litellm_textbased", "-c", "mini_textbased.yaml", "-c", f"model.model_kwargs.api_base={url}"],
    }[agent]


def contained(folder: Path, argv: list[str]) -> list[str]:
    """A model's commands can write only to the scratch folder."""
    return ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", str(folder), str(folder),
            "--die-with-parent", "--", *argv]


def attempt(agent: str, bug: Json, url: str, seconds: float) -> Json:
    with tempfile.TemporaryDirectory() as scratch:
        folder, repo = Path(scratch), Path(scratch, "repo")
        repo.mkdir()
        test = f"from solution import *\n{bug['test']}\n"
        (repo / "solution.py").write_text(bug["prompt"] + bug["buggy_solution"])
        (repo / "test_solution.py").write_text(test)
        model = {"openai/local": {"max_input_tokens": 8192, "litellm_provider": "openai", "mode": "chat"}}
        (folder / ".aider.model.metadata.json").write_text(json.dumps(model))  # else Aider looks it up online
        git = "git init -q && git add . && git -c user.name=b -c user.email=b@example.invalid commit -qm init"
        subprocess.run(git, shell=True, cwd=repo, check=True)
        env = {"PATH": PATH, "HOME": scratch, "OPENAI_API_KEY": "dummy", "PYTHONDONTWRITEBYTECODE": "1"} | Mini.env
        argv = command(agent, url) if agent == "capstan" else contained(folder, command(agent, url))
        start = time.monotonic()
        with (ROOT / "results" / f"solve-{agent}-{bug['task_id'].split('/')[1]}.log").open("w") as log:
            proc = subprocess.Popen(argv, cwd=repo, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
        with contextlib.suppress(subprocess.TimeoutExpired):
            proc.wait(seconds)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(proc.pid, signal.SIGKILL)
        code, elapsed = proc.wait(), time.monotonic() - start
        (repo / "test_solution.py").write_text(test)
        verdict = subprocess.run(contained(folder, ["timeout", "10", *CHECK.split()]), cwd=repo, env=env, capture_output=True, check=False)
        return {"agent": agent, "bug": bug["task_id"], "solved": verdict.returncode == 0, "exit": code, "seconds": round(elapsed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", nargs="+", choices=["capstan", "aider", "mini"], default=["capstan", "aider"])
    parser.add_argument("--bugs", type=Path, required=True, help="HumanEvalFix's Python tasks, as JSON Lines")
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=180)
    args = parser.parse_args()
    isolate()
    (ROOT / "results").mkdir(exist_ok=True)
    server = subprocess.Popen([HERE.parents[1] / "scripts/local-model", "8080"], env={"PATH": PATH, "HOME": str(Path.home())},
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        subprocess.run(["curl", "-fso", "/dev/null", "--retry", "30", "--retry-all-errors", "--retry-delay", "1", "127.0.0.1:8080/health"], check=True)
        for line in args.bugs.read_bytes().splitlines()[: args.count]:
            for agent in args.agents:
                print(json.dumps(attempt(agent, json.loads(line), "http://127.0.0.1:8080/v1", args.seconds)), flush=True)
    finally:
        server.kill()


if __name__ == "__main__":
    main()
