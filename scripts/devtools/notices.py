"""The licences of what is compiled into our binaries, read from the installed packages."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from devtools import environments


@dataclass(frozen=True)
class Component:
    name: str
    # A function, since it installs the package.
    licence: Callable[[], Path]


def _library(name: str, file: str) -> Component:
    return Component(name, lambda: environments.libraries() / "share" / "licenses" / file)


def _part_of_zig(name: str, file: str) -> Component:
    return Component(name, lambda: environments.zig_sources() / file)


LIBRARIES = (
    _library("Highway", "libhwy/LICENSE"),
    _library("{fmt}", "fmt/LICENSE"),
    _library("CLI11", "cli11/LICENSE"),
    _library("nlohmann/json", "nlohmann_json/LICENSE.MIT"),
    _library("Vulkan-Headers", "libvulkan-headers/LICENSES/Apache-2.0.txt"),
    Component("libdeflate", lambda: environments.libdeflate() / "COPYING"),
    Component("DUCC's FFT", lambda: environments.ducc() / "ducc0" / "fft" / "fft1d_impl.h"),
    Component("FlatBuffers", lambda: next((environments.flatbuffers() / "share" / "licenses").rglob("LICENSE*"))),
    Component("Wuffs", lambda: environments.wuffs() / "wuffs-unsupported-snapshot.c"),
    Component("UTF8-CPP", lambda: environments.utfcpp() / "include" / "utf8.h"),
)
ZIG_RUNTIME = (
    _part_of_zig("LLVM libc++", "libcxx/LICENSE.TXT"),
    _part_of_zig("LLVM libc++abi", "libcxxabi/LICENSE.TXT"),
    _part_of_zig("LLVM libunwind", "libunwind/LICENSE.TXT"),
    Component("Zig's compiler runtime", environments.zig_licence),
)
PYTHON_BINDING = (
    Component("nanobind", lambda: next(environments.nanobind().parent.glob("nanobind-*.dist-info/licenses/LICENSE"))),
    Component("robin-map", lambda: environments.nanobind() / "ext" / "robin_map" / "include" / "tsl" / "robin_map.h"),
)
MINGW = _part_of_zig("MinGW-w64", "libc/mingw/COPYING")
MUSL = _part_of_zig("musl", "libc/musl/COPYRIGHT")


def _licence_in(file: Path) -> str:
    """A header's is in the comments before its first directive, and a C file's starts at its copyright."""
    content = file.read_text(encoding="utf-8")
    if file.suffix == ".c":
        return content[content.index("// Copyright") :].partition("\n\n")[0]
    return (content.partition("\n#")[0] if file.suffix == ".h" else content).rstrip()


def text(components: Iterable[Component]) -> str:
    rule = "=" * 80
    sections = [f"{rule}\n{component.name}\n{rule}\n\n{_licence_in(component.licence())}\n" for component in components]
    return "\n".join(["Loadstone's binaries contain parts of the following works.\n", *sections])
