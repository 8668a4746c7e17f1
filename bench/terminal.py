#!/usr/bin/env python3
"""Times the first frame of each interactive agent, and the echo of a key in Capstan. See docs/performance.md.

Each program runs on a pseudo-terminal that answers its queries at once, as a real terminal would, so none waits for
a time-out. Like bench/peers/bench.py, this runs in a loopback-only network namespace with a cleared environment.
"""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import json
import os
import re
import select
import statistics
import struct
import sys
import termios
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent / "peers"))
import bench

CONTROL = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P_].*?(?:\x07|\x1b\\)|\x1b[^\[\]P_]|[\x00-\x1a\x1c-\x1f]", re.DOTALL)
ANSWERS = {
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b[?u": b"\x1b[?0u",
    b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
    b"\x1b[c": b"\x1b[?62;22c",
}
PEERS = ["capstan", "codex", "opencode", "pi", "goose"]


class Session:
    """One program on a pseudo-terminal of 100 by 30."""

    def __init__(self, trial: bench.Trial, argv: list[str]) -> None:
        self.trial = trial
        self.terminal, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 30, 100, 0, 0))
        env = {"PATH": bench.PATH, "HOME": str(trial.home), "OPENAI_API_KEY": "dummy", "TERM": "xterm-256color", "LANG": "C.UTF-8"}
        # A session's leader gets the first terminal that it opens, so no helper program runs on the clock.
        actions = [(os.POSIX_SPAWN_OPEN, 0, os.ttyname(theirs), os.O_RDWR, 0), (os.POSIX_SPAWN_DUP2, 0, 1), (os.POSIX_SPAWN_DUP2, 0, 2)]
        self.shown = ""
        with contextlib.chdir(trial.repo):
            self.started = time.monotonic()
            os.posix_spawn(argv[0], argv, env | trial.peer.env, file_actions=actions, setsid=True)
        os.close(theirs)

    def wait_for(self, pattern: str, patience: float = 120) -> float:
        """Reads until the text shown from now on matches, and returns the time at which it did."""
        seen, deadline = b"", time.monotonic() + patience
        while select.select([self.terminal], [], [], max(0, deadline - time.monotonic()))[0]:
            chunk = os.read(self.terminal, 65536)
            arrived = time.monotonic()
            for query in re.findall(b"|".join(map(re.escape, ANSWERS)), chunk):
                os.write(self.terminal, ANSWERS[query])
            seen = seen[-4096:] + chunk
            self.shown = CONTROL.sub(b"", seen).split(b"\x1b")[0].decode(errors="replace")
            if re.search(pattern, self.shown):
                return arrived
        raise TimeoutError(f"{pattern!r} never appeared in {seen!r}")

    def type(self, keys: str) -> None:
        os.write(self.terminal, keys.encode())

    def close(self) -> None:
        self.trial.reap()
        os.close(self.terminal)


def interactive(name: str, trial: bench.Trial) -> list[str]:
    """Writes the peer's settings, and returns the command that opens its prompt."""
    program = trial.peer.command(trial.home, trial.url, False)[0]
    if name == "codex":
        with (trial.home / ".codex/config.toml").open("a") as config:
            config.write(f'[projects."{trial.repo}"]\ntrust_level = "trusted"\n')
    capstan = ["--model", "compatible/scripted", "--base-url", trial.url, "--context-window", "10000000", "--budget", "1000000000"]
    return [program, *{"capstan": capstan, "pi": ["--model", "mock/scripted"], "goose": ["session"]}.get(name, [])]


def first_frame(name: str, runs: int) -> bench.Json:
    """Until the first visible character. A first run, which fills the program's caches, is not counted."""
    times = []
    with bench.Trial(name, "terminal") as trial:
        trial.serve([trial.peer.final("Done.")])
        for _ in range(runs + 1):
            session = Session(trial, interactive(name, trial))
            times.append((session.wait_for(r"\S") - session.started) * 1e3)
            if len(times) == 1:
                time.sleep(3)
            session.close()
    shown = " ".join(session.shown.split())[:60]
    return {"peer": name, "first_frame_ms": statistics.median(times[1:]), "best_ms": min(times[1:]), "shown": shown}


def echo_ms(session: Session, keys: int) -> list[float]:
    times = []
    for index in range(keys):
        word = "qzjx"[: index % 4 + 1]
        time.sleep(0.02)
        pressed = time.monotonic()
        session.type(word[-1])
        times.append((session.wait_for(word) - pressed) * 1e3)
        if len(word) == 4:
            session.type("\x15")
            session.wait_for("Ask anything")
    return times


def typing(steps: int, keys: int) -> bench.Json:
    """From a key to its echo, in a conversation that has made this many calls."""
    with bench.Trial("capstan", "typing") as trial:
        trial.serve([*bench.distinct_reads(steps), trial.peer.final("Done.")])
        session = Session(trial, [*interactive("capstan", trial), bench.PROMPT])
        session.wait_for("answered:.*ready", 600)
        times = echo_ms(session, keys)
        made = len(trial.requests()) - 1
    return {"peer": "capstan", "steps": made, "echo_p50_ms": statistics.median(times), "echo_p99_ms": bench.percentile(times, 0.99)}


def report(result: bench.Json) -> bench.Json:
    print(json.dumps({key: round(value, 2) if isinstance(value, float) else value for key, value in result.items()}), flush=True)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--steps", type=int, default=2000)
    args = parser.parse_args()
    bench.isolate()
    frames = {name: report(first_frame(name, args.runs))["first_frame_ms"] for name in args.peers}
    if ours := frames.pop("capstan", None):
        if frames:
            report({"times_sooner_than_the_fastest_peer": min(frames.values()) / ours})
        for steps in (0, args.steps):
            report(typing(steps, 200))


if __name__ == "__main__":
    main()
