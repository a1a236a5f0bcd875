"""The kinds of machine that have a pinned toolchain."""

from __future__ import annotations

import platform
from dataclasses import dataclass

from devtools.shell import SetupError


@dataclass(frozen=True)
class Host:
    conda_platform: str
    # The CMake preset that builds the command and the Python package for this machine.
    preset: str

    @property
    def is_linux(self) -> bool:
        return self.conda_platform.startswith("linux-")

    @property
    def is_macos(self) -> bool:
        return self.conda_platform.startswith("osx-")

    @property
    def is_windows(self) -> bool:
        return self.conda_platform.startswith("win-")

    def program_name(self, name: str) -> str:
        return f"{name}.exe" if self.is_windows else name


HOSTS = {
    ("Linux", "x86_64"): Host("linux-64", "release"),
    ("Linux", "aarch64"): Host("linux-aarch64", "release"),
    ("Windows", "AMD64"): Host("win-64", "release-windows"),
    ("Darwin", "arm64"): Host("osx-arm64", "release-macos"),
    ("Darwin", "x86_64"): Host("osx-64", "release-macos"),
}


def current() -> Host:
    machine = (platform.system(), platform.machine())
    if machine not in HOSTS:
        raise SetupError(
            f"there is no pinned toolchain for {' '.join(machine)}. "
            "Build with your own compiler and libraries, as docs/development.md describes."
        )
    return HOSTS[machine]
