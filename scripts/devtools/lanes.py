"""Running long commands side by side, since each keeps only one processor busy for most of its time."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from devtools.shell import BUILD, CACHE, ROOT, SetupError, announce, child_environment, job_count

LOGS = BUILD / "logs"


@dataclass(frozen=True)
class Lane:
    name: str
    command: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def log(self) -> Path:
        return LOGS / f"{self.name}.log"


def _run_one(lane: Lane, niceness: int) -> tuple[int, float]:
    """Returns its exit status and its minutes."""
    command, start = ["nice", "-n", str(niceness), *map(str, lane.command)], time.monotonic()
    with lane.log.open("wb") as log:
        status = subprocess.call(command, cwd=ROOT, env=child_environment(lane.environment), stdout=log, stderr=log)
    return status, (time.monotonic() - start) / 60


def run(*lanes: Lane) -> None:
    """Takes the longest first, and gives that one priority. A failure is raised only when all have ended.

    LOADSTONE_LANES names the only ones to run, so that several machines can share a long run.
    """
    names = [lane.name for lane in lanes]
    wanted = os.environ.get("LOADSTONE_LANES", "").replace(",", " ").split() or names
    if unknown := [name for name in wanted if name not in names]:
        raise SetupError(f"LOADSTONE_LANES has {', '.join(unknown)}. Choose from {', '.join(names)}.")
    if left_out := [name for name in names if name not in wanted]:
        announce(f"Leaving out {', '.join(left_out)}, as LOADSTONE_LANES says")
    lanes = tuple(lane for lane in lanes if lane.name in wanted)
    LOGS.mkdir(parents=True, exist_ok=True)
    announce(f"Running side by side, with logs in {LOGS.relative_to(ROOT)}: {', '.join(lane.name for lane in lanes)}")
    failures = []
    # A lane may be waiting for a download, so there are more of them than processors.
    with ThreadPoolExecutor(job_count() + 2) as pool:
        jobs = [pool.submit(_run_one, lane, 0 if lane is lanes[0] else 4) for lane in lanes]
        for lane, job in zip(lanes, jobs, strict=True):
            status, minutes = job.result()
            announce(f"{lane.name} {'passed' if status == 0 else 'failed'} after {minutes:.0f} min")
            print(lane.log.read_text(encoding="utf-8", errors="replace"), end="", flush=True)
            if status != 0:
                failures.append(subprocess.CalledProcessError(status, [lane.name]))
    if failures:
        raise failures[0]


@contextmanager
def alone(name: str) -> Iterator[None]:
    """Waits for any other lane that is making the same thing. Lanes are not used on Windows."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with (CACHE / "locks" / name).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def make_once(path: Path, make: Callable[[], object]) -> Path:
    """Calls `make` unless the path exists. So `make` must put it there only when it is whole."""
    with alone(path.name):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            make()
    return path
