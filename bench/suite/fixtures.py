"""What takes minutes to make is made once, and kept beside the peers."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import server

import bench

FOLDER = bench.ROOT / "fixtures"
TARBALL = Path("/usr/src/linux-source-6.1.tar.xz")
READS_IN_A_TASK = 2
# The charts cover the last 30 days, so older tasks would cost nothing.
HISTORY_LASTS = 7 * 86_400


def cached(name: str, make: Callable[[Path], None], lasts: float = float("inf")) -> Path:
    folder, done = FOLDER / name, FOLDER / f"{name}.done"
    if not done.exists() or time.time() - done.stat().st_mtime > lasts:
        print(f"making {folder}", file=sys.stderr, flush=True)
        done.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        done.touch()
    return folder


def commit_all(folder: Path) -> None:
    """With the objects in a pack, as a clone has them."""
    add = "git -c core.bigFileThreshold=1 -c core.compression=1 add --force ."
    commit = "git -c gc.auto=0 -c user.name=b -c user.email=b@example.invalid commit -qm files"
    subprocess.run(f"git init -q -b main && {add} && {commit}", shell=True, cwd=folder, check=True)


def tracked(tree: Path) -> list[str]:
    return subprocess.check_output(["git", "ls-files", "-z"], cwd=tree, text=True).split("\0")[:-1]


def unpack_linux(folder: Path) -> None:
    if not TARBALL.exists():
        sys.exit(f"there is no {TARBALL}\n hint: apt-get install linux-source-6.1")
    subprocess.run(["tar", "xf", TARBALL, "--no-same-owner", "--strip-components=1"], cwd=folder, check=True)
    # Debian adds a rule that ignores the whole tree.
    rules = folder / ".gitignore"
    rules.write_text(rules.read_text().replace("\n/*\n", "\n"))
    commit_all(folder)


def linux(scale: int) -> tuple[str, Path]:
    """Every tenth folder of Linux, or at the larger scale all of it, with its size in words."""
    whole = cached("linux", unpack_linux)

    def copy_a_tenth(folder: Path) -> None:
        files = [Path(name) for name in tracked(whole)]
        kept = set(sorted({file.parent for file in files})[::10])
        for file in (file for file in files if file.parent in kept):
            (folder / file.parent).mkdir(parents=True, exist_ok=True)
            shutil.copy2(whole / file, folder / file, follow_symlinks=False)
        commit_all(folder)

    tree = cached("linux-tenth", copy_a_tenth) if scale == 1 else whole
    return f"{len(tracked(tree)):,} files", tree


@contextlib.contextmanager
def scratch_disk() -> Iterator[Path]:
    """A new ext4 file system in a sparse file. On a disk that trims as it deletes, each copy of Linux takes minutes to remove."""
    with tempfile.TemporaryDirectory(dir=bench.ROOT) as folder, tempfile.NamedTemporaryFile(dir=bench.ROOT) as image:
        image.truncate(32 << 30)
        subprocess.run(["mkfs.ext4", "-q", "-E", "lazy_itable_init=1,lazy_journal_init=1", image.name], check=True)
        subprocess.run(["mount", "-o", "loop,noinit_itable", image.name, folder], check=True)
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def clone(tree: Path) -> Iterator[bench.Trial]:
    """A trial in a checkout of its own, with no remote."""
    with scratch_disk() as disk, bench.Trial("capstan", "clone") as trial:
        trial.home.rmdir()
        trial.home, trial.repo = disk / "home", disk / "repo"
        subprocess.run(["git", "clone", "-q", "--shared", tree, trial.repo], check=True)
        subprocess.run(["git", "remote", "remove", "origin"], cwd=trial.repo, check=True)
        yield trial


@contextlib.contextmanager
def history(tasks: int) -> Iterator[bench.Trial]:
    """A trial whose journal holds this many finished tasks, which a server has really run."""

    def run_tasks(folder: Path) -> None:
        with bench.Trial("capstan", "history") as trial:
            server.serve_reads(trial, READS_IN_A_TASK)
            with server.serving(trial, trial.url) as running:
                running.fill(range(tasks))
            shutil.copytree(trial.home / bench.STATE, folder, dirs_exist_ok=True)

    version = subprocess.check_output([bench.CAPSTAN, "--version"], text=True).split()[1]
    state = cached(f"history-{version}-{tasks}", run_tasks, HISTORY_LASTS)
    # The same label gives the checkout the path that the tasks remember.
    with bench.Trial("capstan", "history") as trial:
        shutil.copytree(state, trial.home / bench.STATE)
        yield trial
