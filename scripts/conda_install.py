"""Installs conda-forge packages into a folder."""

from __future__ import annotations

import argparse
import asyncio
import os
import sys
from pathlib import Path

import rattler

# What packages may require of a system, when it is not this machine's.
SYSTEMS = {
    "linux": {"__unix": "0", "__linux": "6.1", "__glibc": "2.36"},
    "osx": {"__unix": "0", "__osx": "13.0"},
    "win": {"__win": "10.0"},
}


def system_of(platform: str) -> list[rattler.GenericVirtualPackage]:
    return [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in SYSTEMS.get(platform.split("-")[0], {}).items()
    ]


async def install(folder: Path, packages: list[str], platform: str | None) -> None:
    subdir = rattler.Subdir(platform) if platform else rattler.Subdir.current()
    system = system_of(platform) if platform else rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, platforms=[subdir, "noarch"], virtual_packages=system)
    await rattler.install(
        records,
        folder,
        platform=subdir,
        execute_link_scripts=False if platform else None,
        show_progress=sys.stderr.isatty(),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", help="install this platform's packages, such as win-64, and run none of them")
    parser.add_argument("folder", type=Path)
    parser.add_argument("packages", nargs="+")
    options = parser.parse_args()
    asyncio.run(install(options.folder, options.packages, options.platform))
    # Rattler's own threads can still be calling into Python, which crashes an interpreter that is shutting down.
    os._exit(0)
