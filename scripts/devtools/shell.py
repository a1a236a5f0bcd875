"""Places in the checkout, and running programs from it."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"
BUILD = ROOT / "build"

# A user's settings for another compiler or Python would leak into the pinned ones.
FOREIGN_SETTINGS = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PYTHONHOME", "PYTHONPATH")
# Under `pip install`, these name our build backend. A pip that we start would use them for other packages too.
BUILD_HOOK_SETTINGS = ("PEP517_", "_PYPROJECT_HOOKS_")


class SetupError(Exception):
    """Something that the user has to put right."""


def announce(text: str) -> None:
    print(f"== {text}", flush=True)


def child_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in FOREIGN_SETTINGS and not name.startswith(BUILD_HOOK_SETTINGS)
    }
    environment.update(
        ORT_DISABLE_TELEMETRY="1",
        PYTHONNOUSERSITE="1",
        PIP_DISABLE_PIP_VERSION_CHECK="1",
        PIP_ROOT_USER_ACTION="ignore",
    )
    environment.update(extra or {})
    return environment


def run(*command: str | Path, environment: Mapping[str, str] | None = None) -> None:
    subprocess.run([str(part) for part in command], check=True, cwd=ROOT, env=child_environment(environment))


def output_of(*command: str | Path) -> str:
    arguments = [str(part) for part in command]
    return subprocess.check_output(arguments, cwd=ROOT, env=child_environment(), text=True).strip()


def job_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
