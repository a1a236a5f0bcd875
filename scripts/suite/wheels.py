"""Downloading a wheel without installing it."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from devtools.shell import run


class Unavailable(Exception):
    """Something cannot be fetched here. The message says why."""


@contextmanager
def downloaded_wheel(requirement: str, platforms: list[str], python: str, parent: Path) -> Iterator[Path]:
    """The file, alone in a temporary folder within `parent`. It is the same wheel on every machine."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent) as draft:
        choice = ["--no-deps", *(f"--platform={name}" for name in platforms), f"--python-version={python}"]
        try:
            run(sys.executable, "-m", "pip", "download", "--quiet", "--dest", draft, *choice, requirement)
        except subprocess.CalledProcessError as error:
            raise Unavailable(f"the wheel of {requirement} could not be downloaded") from error
        yield next(Path(draft).glob("*.whl"))
