"""Writes docs/c-abi-functions.md from the sources of the C ABI."""

from __future__ import annotations

import re
import textwrap

from devtools.shell import ROOT

SOURCES = ROOT / "src" / "ort_api"
PAGE = ROOT / "docs" / "c-abi-functions.md"
TABLES = {
    "OrtApi": "api_slots.inc",
    "OrtCompileApi": "compile_slots.inc",
    "OrtDmlApi": "directml_slots.inc",
    "OrtModelEditorApi": "editor_slots.inc",
    "OrtEpApi": "plugin_slots.inc",
}

IMPLEMENTED, IGNORED, LACKING = "Implemented", "Accepted, with no effect", "Not implemented"
MEANINGS = {
    LACKING: """Each returns `ORT_NOT_IMPLEMENTED` with its name. One that returns no status returns null or zero.

They serve training, Direct3D's resources, model packages, and [what plug-ins cannot do here](plugins.md#limits).
Opaque values, `EnableOrtCustomOps` and `SetPerSessionThreadPoolCallbacks` fail in Microsoft's published library too.
No `OrtShapeInferContext` ever exists, since shape inference functions are not called.""",
    IGNORED: "Each succeeds and does nothing. None can change a result.",
    IMPLEMENTED: "[The C ABI](c-abi.md) says where one differs from ONNX Runtime's.",
}


def signatures(table: str) -> dict[str, str]:
    """By name, in the table's order."""
    return dict(re.findall(r'LOADSTONE_SLOT\((\w+), "(.+)"\)', (SOURCES / TABLES[table]).read_text(encoding="utf-8")))


def support() -> dict[str, str]:
    """One of the three headings for each function."""
    code = "".join(file.read_text(encoding="utf-8") for file in SOURCES.rglob("*.cpp"))
    registered = set(re.findall(r"Slot::(\w+)", code))
    ignored = set(re.findall(r"Slot::(\w+)", "".join(re.findall(r"\.ignore<[^>]+>", code))))
    names = [name for table in TABLES for name in signatures(table)]
    return {name: IGNORED if name in ignored else IMPLEMENTED if name in registered else LACKING for name in names}


def text() -> str:
    kinds = support()
    parts = ["# Functions of the C ABI", "`make format` writes this page from the sources."]
    for kind, meaning in MEANINGS.items():
        parts += [f"## {kind} ({list(kinds.values()).count(kind)})", meaning]
        for table in TABLES:
            if names := [f"`{name}`" for name in signatures(table) if kinds[name] == kind]:
                parts.append(textwrap.fill(f"**{table}:** {', '.join(names)}", 120, break_long_words=False))
    return "\n\n".join(parts) + "\n"


def write() -> None:
    PAGE.write_bytes(text().encode())
