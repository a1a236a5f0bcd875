"""Holds the includes to the direction that src/CMakeLists.txt declares, and the operating system to base/platform."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

# Headers of the C++ library have no extension, so any other that is not a known library's is the system's.
LIBRARY_HEADERS = re.compile(
    r"(fmt|hwy|CLI|nlohmann|vulkan|nanobind|ducc0|utf8|flatbuffers)/.*|[a-z_]+"
    r"|(immintrin|arm_neon|cxxabi|Python|libdeflate)\.h|wuffs-.*\.c"
)
# These reach the engine only through include/loadstone, though they link with all of it.
CLIENTS = {"ort_api": {"base", "doctor"}, "cli": {"base", "doctor", "ort_api"}, "python": {"base", "ort_api"}}

# A device runs what src/gpu gives it, so it sees no graph and no operator.
DEVICES = ("vulkan", "cuda")
DEVICE_INCLUDES = re.compile(
    r"(base|loadstone)/.*|runtime/provider_registry\.h"
    r"|gpu/(capabilities|device|launches|origin|pending_runs|provider|shaders/interface|waves)\.h"
)
# What each folder's code must not mention, and why.
FORBIDDEN_WORDS = {
    "gpu": (r"[nN]ode\w*\.attributes|Vk[A-Z]\w+|<vulkan/", "it takes attributes from src/ops, and knows no API"),
    **dict.fromkeys(DEVICES, (r"\b(Node|Attributes|attributes|op_type|Operator)\b", "a device knows no operators")),
}


def _reachable_folders(root: Path) -> dict[str, set[str]]:
    declarations = (root / "src" / "CMakeLists.txt").read_text(encoding="utf-8")
    reach: dict[str, set[str]] = {}
    for name, uses in re.findall(r"^loadstone_component\((\w+)(?: USES ([\w ]+))?\)", declarations, re.MULTILINE):
        reach[name] = {folder for used in uses.split() for folder in (used, *reach[used])}
    return reach | CLIENTS | {"loadstone": set()}


def problems(root: Path) -> Iterator[str]:
    reach = _reachable_folders(root)
    folders = {path.name: path for path in (root / "src").iterdir() if path.is_dir()}
    folders |= {"loadstone": root / "include" / "loadstone", "python": root / "python" / "native"}
    for name, folder in sorted(folders.items()):
        for file in sorted(path for path in folder.rglob("*") if path.suffix in (".cpp", ".h")):
            place = file.relative_to(root).as_posix()
            words, reason = FORBIDDEN_WORDS.get(name, ("(?!)", ""))
            if mention := re.search(words, re.sub("//.*", "", file.read_text(encoding="utf-8"))):
                yield f"{place} mentions {mention[0]}, but {reason}."
            for quote, header in re.findall(
                r'^#include ([<"])(.+)[>"]', file.read_text(encoding="utf-8"), re.MULTILINE
            ):
                used = header.split("/")[0]
                if quote == "<" and not LIBRARY_HEADERS.fullmatch(header) and "/base/platform/" not in place:
                    yield f"{place} includes <{header}>. Only src/base/platform may call the operating system."
                if quote == '"' and (used in folders or used == "..") and used not in {name, "loadstone", *reach[name]}:
                    yield f'{place} includes "{header}", but {name} may not use {used}.'
                elif name in DEVICES and used in folders and used != name and not DEVICE_INCLUDES.fullmatch(header):
                    yield f'{place} includes "{header}", but a device may use only the interface of src/gpu.'
