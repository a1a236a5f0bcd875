"""The folders of dist/: for each target, what users copy to their machines."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from devtools import cmake, hosts, notices
from devtools.shell import ROOT, SetupError, announce

DIST = ROOT / "dist"


@dataclass(frozen=True)
class Target:
    preset: str
    # Each CMake target, with its file in the build folder.
    products: Mapping[str, str]
    # What the products contain of other people's work.
    contents: tuple[notices.Component, ...]
    # The conda platform of the only machines that can build it. With None, all can.
    host: str | None = None

    def builds_here(self) -> bool:
        return self.host in (None, hosts.current().conda_platform)


TARGETS = {
    # The GCC Runtime Library Exception asks for no notice of the static libstdc++.
    "linux-x64": Target("release", {"loadstone_cli": "bin/loadstone"}, notices.LIBRARIES, host="linux-64"),
    "windows-x64": Target(
        "windows-x64", {"loadstone_cli": "bin/loadstone.exe"}, (*notices.LIBRARIES, *notices.ZIG_RUNTIME, notices.MINGW)
    ),
}


def choose(names: list[str]) -> list[str]:
    """Checks the names. With none, gives every target that this machine can build."""
    for name in names:
        if name not in TARGETS:
            raise SetupError(f'there is no target "{name}". Choose from {", ".join(TARGETS)}, or name none for all.')
        if not TARGETS[name].builds_here():
            raise SetupError(f"{name} can be built only on a {TARGETS[name].host} machine.")
    if names:
        return names
    for name, target in TARGETS.items():
        if not target.builds_here():
            announce(f"Leaving out {name}, which can be built only on a {target.host} machine")
    return [name for name, target in TARGETS.items() if target.builds_here()]


def assemble(name: str) -> Path:
    """Builds the target, and replaces its folder."""
    target = TARGETS[name]
    built = cmake.build(target.preset, *target.products)
    notice_text = notices.text(target.contents)
    folder = DIST / name
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    for file in target.products.values():
        shutil.copy(built / file, folder)
    shutil.copy(ROOT / "LICENSE", folder)
    (folder / "THIRD-PARTY-NOTICES.txt").write_text(notice_text, encoding="utf-8")
    return folder
