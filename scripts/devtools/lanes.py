"""Running long commands side by side, since each keeps only one processor busy for most of its time."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from devtools.shell import BUILD, CACHE, ROOT, announce, child_environment

LOGS = BUILD / "logs"


@dataclass(frozen=True)
class Lane:
    name: str
    command: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def log(self) -> Path:
        return LOGS / f"{self.name}.log"


def run(*lanes: Lane) -> None:
    """Prints each lane's output in turn. A failure is raised only when all have ended."""
    LOGS.mkdir(parents=True, exist_ok=True)
    announce(f"Running side by side, with logs in {LOGS.relative_to(ROOT)}: {', '.join(lane.name for lane in lanes)}")
    with ExitStack() as stack:
        processes = []
        for lane in lanes:
            log = stack.enter_context(lane.log.open("wb"))
            command, environment = [str(part) for part in lane.command], child_environment(lane.environment)
            process = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=log, stderr=log)
            processes.append(stack.enter_context(process))
        for lane, process in zip(lanes, processes, strict=True):
            announce(f"{lane.name} {'passed' if process.wait() == 0 else 'failed'}")
            print(lane.log.read_text(encoding="utf-8", errors="replace"), end="", flush=True)
    for lane, process in zip(lanes, processes, strict=True):
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, [lane.name])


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
