"""Fetching a wheel's files without installing it, and what all downloads share."""

from __future__ import annotations

import hashlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from devtools import lanes
from devtools.shell import run


class Unavailable(Exception):
    """Something cannot be fetched here. The message says why."""


def verified(path: Path, sha256: str) -> Path:
    found = hashlib.sha256(path.read_bytes()).hexdigest()
    if found != sha256:
        raise RuntimeError(f"{path} has the SHA-256 {found}, but {sha256} is pinned. Delete it, or update the pin.")
    return path


def _download(requirement: str, platforms: list[str], python: str, folder: Path) -> Path:
    choice = ["--no-deps", *(f"--platform={name}" for name in platforms), f"--python-version={python}"]
    try:
        run(sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder, *choice, requirement)
    except subprocess.CalledProcessError as error:
        raise Unavailable(f"the wheel of {requirement} could not be downloaded") from error
    return next(folder.glob("*.whl"))


def unpacked_wheel(
    folder: Path, requirement: str, platforms: list[str], python: str, inner_folder: str = "", sha256: str = ""
) -> Path:
    """Makes `folder` from the wheel, or from one folder in it. It is the same wheel on every machine."""

    def unpack() -> None:
        with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
            file, content = _download(requirement, platforms, python, Path(draft)), Path(draft, "content")
            with zipfile.ZipFile(verified(file, sha256) if sha256 else file) as wheel:
                wheel.extractall(content, [name for name in wheel.namelist() if name.startswith(inner_folder)])
            (content / inner_folder).rename(folder)

    return lanes.make_once(folder, unpack)
