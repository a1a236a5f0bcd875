"""What is in dist/: for each target a folder and an archive of it, the NuGet package, and their checksums."""

from __future__ import annotations

import hashlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from devtools import cmake, hosts, notices, nuget
from devtools.shell import ROOT, SetupError, announce

DIST = ROOT / "dist"
NUGET = "nuget"


@dataclass(frozen=True)
class Target:
    preset: str
    library: str
    # What the products contain of other people's work.
    contents: tuple[notices.Component, ...]
    # The conda platform of the only machines that can build it. With None, all can.
    host: str | None = None
    # Other targets whose programs its machines run, and whose libraries it carries for swap.
    companions: tuple[str, ...] = ()

    @property
    def is_for_windows(self) -> bool:
        return self.library.endswith(".dll")

    @property
    def program(self) -> str:
        return "loadstone.exe" if self.is_for_windows else "loadstone"

    def builds_here(self) -> bool:
        return self.host in (None, hosts.current().conda_platform)

    def build_library(self) -> Path:
        return cmake.build(self.preset, "onnxruntime") / "lib" / "loadstone" / self.library


_ZIG = (*notices.LIBRARIES, *notices.ZIG_RUNTIME)


def _for_windows(preset: str, *companions: str) -> Target:
    return Target(preset, "onnxruntime.dll", (*_ZIG, notices.MINGW), companions=companions)


TARGETS = {
    # The GCC Runtime Library Exception asks for no notice of the static libstdc++.
    "linux-x64": Target("release", "libonnxruntime.so", notices.LIBRARIES, host="linux-64"),
    "linux-arm64": Target("linux-arm64", "libonnxruntime.so", notices.LIBRARIES, host="linux-64"),
    "linux-musl-x64": Target("linux-musl-x64", "libonnxruntime.so", (*_ZIG, notices.MUSL)),
    "windows-x64": _for_windows("windows-x64", "windows-x86"),
    "windows-x86": _for_windows("windows-x86", "windows-x64"),
    "windows-arm64": _for_windows("windows-arm64", "windows-x64", "windows-x86"),
    "macos-arm64": Target("macos-arm64", "libonnxruntime.dylib", _ZIG),
}


def version() -> str:
    found = re.search(r"project\(Loadstone VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text(encoding="utf-8"))
    assert found is not None
    return found[1]


def _host_needed_for(name: str) -> str | None:
    """None if this machine will do."""
    targets = TARGETS.values() if name == NUGET else [TARGETS[name]]
    return next((target.host for target in targets if not target.builds_here()), None)


def choose(names: list[str]) -> list[str]:
    """Checks the names. With none, gives every target that this machine can build."""
    known = [*TARGETS, NUGET]
    for name in names:
        if name not in known:
            raise SetupError(f'there is no target "{name}". Choose from {", ".join(known)}, or name none for all.')
        if host := _host_needed_for(name):
            raise SetupError(f"{name} can be built only on a {host} machine.")
    if names:
        return names
    for name in known:
        if host := _host_needed_for(name):
            announce(f"Leaving out {name}, which can be built only on a {host} machine")
    return [name for name in known if not _host_needed_for(name)]


def _fill_folder(name: str) -> Path:
    target = TARGETS[name]
    built = cmake.build(target.preset, "loadstone_cli", "onnxruntime", "onnxruntime_static")
    files = {
        target.program: built / "bin" / target.program,
        target.library: built / "lib" / "loadstone" / target.library,
        "static/libonnxruntime.a": built / "lib" / "static" / "libonnxruntime.a",
        "LICENSE": ROOT / "LICENSE",
    }
    files |= {f"{other}/{target.library}": TARGETS[other].build_library() for other in target.companions}
    notice_text = notices.text(target.contents)
    folder = DIST / name
    if folder.exists():
        shutil.rmtree(folder)
    for place, file in files.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / place)
    (folder / "THIRD-PARTY-NOTICES.txt").write_text(notice_text, encoding="utf-8")
    return folder


def _pack_nuget() -> Path:
    contents = dict.fromkeys(component for target in TARGETS.values() for component in target.contents)
    libraries = {name: target.build_library() for name, target in TARGETS.items()}
    return nuget.pack(DIST, version(), libraries, notices.text(contents))


def write_checksums() -> None:
    """In the form that `sha256sum --check` reads."""
    archives = sorted(file for file in DIST.iterdir() if file.name.endswith((".zip", ".tar.gz", ".nupkg", ".whl")))
    lines = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in archives]
    (DIST / "SHA256SUMS").write_bytes("".join(lines).encode())


def assemble(name: str) -> Path:
    """Builds the target, and replaces its folder and its archive. Returns the archive."""
    if name == NUGET:
        archive = _pack_nuget()
    else:
        kind = "zip" if TARGETS[name].is_for_windows else "gztar"
        stem = DIST / f"loadstone-{version()}-{name}"
        archive = Path(shutil.make_archive(str(stem), kind, DIST, _fill_folder(name).name, owner="root", group="root"))
    write_checksums()
    return archive
