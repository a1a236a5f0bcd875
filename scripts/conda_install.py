"""Installs conda-forge packages into a folder: conda_install.py FOLDER PACKAGE..."""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(folder: Path, packages: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
    # Rattler's own threads can still be calling into Python, which crashes an interpreter that is shutting down.
    os._exit(0)
