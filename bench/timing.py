"""Runs one command and reports what it cost."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float


def run(command: Command, folder: Path, environment: dict[str, str], out: Path, statuses: Sequence[int] = (0,)) -> Cost:
    """Output goes to a file, because a program may take a shortcut for /dev/null, and a pipe would time its reader."""
    with out.open("wb") as output, tempfile.TemporaryFile("w+", errors="replace") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in statuses:
            errors.seek(0)
            sys.exit(f"{command} exited with {child.returncode} in {folder}: {errors.read()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
