#!/usr/bin/env python3
"""Runs Capstan on tasks in SWE-bench's format, and writes the predictions file that its evaluation takes.

TASKS is JSON Lines or a JSON list, with `instance_id`, `repo`, `base_commit` and `problem_statement`.
Capstan sees only the statement and that one commit: no later history, hint or test patch. Options after
`--` go to `capstan run`. A second run skips the tasks that PREDICTIONS has. One that the provider or
the machine cut short gets no prediction, so it runs again.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

# Each command runs in a task's checkout, so a relative path would not do.
CAPSTAN = os.path.abspath(shutil.which(os.environ.get("CAPSTAN_BIN", "capstan")) or "capstan")
DECLINED = "Nobody can approve this. Go on without it."
UNANSWERED = "Nobody can answer. Decide for yourself, and go on."
MOST_PAUSES = 10
MOST_BYTES = 1 << 30


class Stopped(Exception):
    """A task gave no prediction, and a later run should try it again."""


@dataclass
class Instance:
    instance_id: str
    repo: str
    base_commit: str
    problem_statement: str


def records(path: Path, keys: list[str]) -> list[list[str]]:
    """The texts under `keys` in each record."""
    place = str(path)
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            sys.exit(f"error: {path} is over {MOST_BYTES >> 20} MiB\n hint: split it, or keep only the keys in --help")
        text = data.decode(json.detect_encoding(data))
        is_list = text.lstrip().startswith("[")
        found = []
        for number, item in enumerate(json.loads(text) if is_list else text.split("\n"), 1):
            place = f"{'record' if is_list else 'line'} {number} of {path}"
            if is_list or item.strip():
                found.append(texts(item if is_list else json.loads(item), keys))
        return found
    except (OSError, ValueError, RecursionError) as error:
        sys.exit(f"error: cannot read {place}: {error}\n hint: correct it; the format is JSON Lines or a JSON list")


def texts(record: object, keys: list[str]) -> list[str]:
    values = [record.get(key) if isinstance(record, dict) else None for key in keys]
    for key, value in zip(keys, values, strict=True):
        if not isinstance(value, str) or not value.strip():
            raise ValueError(f"it has no text under `{key}`")
    return [str(value).strip() for value in values]


def instances(path: Path) -> list[Instance]:
    found: dict[str, Instance] = {}
    for values in records(path, [field.name for field in fields(Instance)]):
        instance = Instance(*values)
        name = instance.instance_id
        if not re.fullmatch(r"\w[\w.-]*", name) or not re.fullmatch(r"[0-9a-fA-F]{40,64}", instance.base_commit):
            sys.exit(f"error: {name!r} is no task\n hint: it needs a plain id and a whole commit hash")
        if found.setdefault(name, instance) != instance:
            sys.exit(f"error: two different tasks have the id {name!r}\n hint: keep one, or rename the other")
    if not found:
        sys.exit(f"error: {path} holds no task\n hint: see --help for the format")
    return list(found.values())


def checked(argv: list[str], folder: Path, env: dict[str, str] | None = None) -> bytes:
    done = subprocess.run(argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        raise Stopped(done.stderr.decode(errors="replace").strip())
    return done.stdout


def check_out(instance: Instance, args: argparse.Namespace) -> Path:
    folder: Path = args.work / instance.instance_id
    folder.mkdir(parents=True, exist_ok=True)
    remote = args.remote.replace("{repo}", instance.repo)
    remote = os.path.abspath(remote) if os.path.exists(remote) else remote
    checked(["git", "init", "-q"], folder)
    checked(["git", "fetch", "-q", "--depth=1", "--no-tags", "--", remote, instance.base_commit], folder)
    checked(["git", "checkout", "-qf", "--detach", instance.base_commit], folder)
    if args.setup:
        checked(["bash", "-c", args.setup], folder, os.environ | {"INSTANCE_ID": instance.instance_id, "REPO": instance.repo})
    return folder


def drive(argv: list[str], request: str, folder: Path, seconds: float) -> dict[str, Any]:
    pipe = subprocess.PIPE
    with subprocess.Popen([CAPSTAN, "--json", *argv], cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        try:
            out, err = process.communicate(request.encode(), timeout=seconds)
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)
            out, err = process.communicate()
    with contextlib.suppress(IndexError, ValueError):
        if "outcome" in (result := json.loads(out.splitlines()[-1])):
            return dict(result)
    raise Stopped(err.decode(errors="replace").strip() or f"capstan ended with status {process.returncode}")


def is_outage(result: dict[str, Any]) -> bool:
    """Whether the provider or the machine ended the task. An error ends in a hint, and a verdict on the work does not."""
    detail: str = result["detail"]
    is_error = detail.rpartition("\n")[2].startswith(" hint: ") and "gave no usable reply" not in detail
    return (result["outcome"] == "failed" and is_error) or detail.startswith("No command can run")


def predict(instance: Instance, args: argparse.Namespace) -> dict[str, Any]:
    folder = check_out(instance, args)
    result = drive(["run", "-", "--auto", *args.options], instance.problem_statement, folder, args.seconds)
    task = result["task"]
    for _ in range(MOST_PAUSES):
        answer = {"approval": ["deny", task, "--why", DECLINED], "question": ["resume", task, UNANSWERED]}.get(result["reason"])
        if answer is None:
            break
        result = drive(answer, "", folder, args.seconds)
    # If none of several attempts is verified, the task itself has no changes, and its detail lists them.
    attempts = re.findall(rf"^({re.escape(task)}-\d+): ", result["detail"], re.MULTILINE)
    for each in [result, *(drive(["show", name], "", folder, args.seconds) for name in attempts)]:
        if is_outage(each) or not each["usage"]["output"]:
            raise Stopped(each["detail"])
    patch = next(filter(None, (checked([CAPSTAN, "diff", name], folder) for name in [task, *attempts])), b"")
    return {
        "instance_id": instance.instance_id,
        "model_name_or_path": args.name,
        "model_patch": patch.decode(errors="replace"),
        "capstan": {key: result[key] for key in ("task", "outcome", "reason", "usage")},
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", type=Path, metavar="TASKS")
    parser.add_argument("predictions", type=Path, metavar="PREDICTIONS")
    parser.add_argument("--work", type=Path, default=Path("swebench-work"), help="where the checkouts go")
    parser.add_argument("--remote", default="https://github.com/{repo}.git", help="default: %(default)s")
    parser.add_argument("--setup", help="bash that installs a checkout's dependencies; it gets INSTANCE_ID and REPO")
    parser.add_argument("--name", default="capstan", help="the predictions' model_name_or_path")
    parser.add_argument("--jobs", type=int, default=1, help="tasks at once")
    parser.add_argument("--seconds", type=float, default=3600, help="the limit on each spell of a task's work")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args = parser.parse_args(sys.argv[1:split], argparse.Namespace(options=sys.argv[split + 1 :]))
    if args.predictions.suffix != ".jsonl":
        sys.exit(f"error: SWE-bench would not read {args.predictions} as JSON Lines\n hint: end its name with .jsonl")

    done = {name for (name,) in records(args.predictions, ["instance_id"])} if args.predictions.exists() else set()
    due = [instance for instance in instances(args.tasks) if instance.instance_id not in done]
    failures = 0
    with ThreadPoolExecutor(args.jobs) as pool, args.predictions.open("a", encoding="utf-8") as out:
        running = {pool.submit(predict, instance, args): instance.instance_id for instance in due}
        try:
            for future in as_completed(running):
                try:
                    prediction = future.result()
                    print(json.dumps(prediction), file=out, flush=True)
                    print(running[future], prediction["capstan"]["outcome"], flush=True)
                except (Stopped, OSError) as error:
                    failures += 1
                    print(f"{running[future]} has no prediction: {error}", file=sys.stderr)
        finally:
            pool.shutdown(cancel_futures=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
