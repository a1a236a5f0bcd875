"""Writes the generated parts of docs/operators.md, from the built package and the list of known failures."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path

import tomllib

import loadstone
from devtools.shell import ROOT

PAGE = ROOT / "docs" / "operators.md"
SUBJECTS = {
    "elementwise": "Element by element",
    "tensor": "Shapes and indices",
    "nn": "Layers",
    "attention": "Attention",
    "image": "Images",
    "math": "Algebra and signals",
    "quantized": "Quantization",
    "text": "Text",
    "generation": "Generation",
    "ml": "Classical models",
    "flow": "Control flow and containers",
}
DOMAINS = {
    "": "The default domain",
    "ai.onnx.ml": "ai.onnx.ml",
    "ai.onnx.preview": "ai.onnx.preview",
    "com.microsoft": "com.microsoft",
    "com.microsoft.nchwc": "com.microsoft.nchwc",
}


def families() -> dict[str, Path]:
    """The file that registers each operator."""
    supported = loadstone.get_supported_operators()
    found: dict[str, Path] = {}
    for file in sorted((ROOT / "src" / "ops").glob("*/*.cpp")):
        registrations = file.read_text(encoding="utf-8").partition("\nvoid register_")[2]
        # An operator's name is the first or second argument of a call, and not that of a node in an expansion.
        found |= {
            name: file
            for name in re.findall(r'(?<!\be)(?<!become)\(\s*(?:registry, )?"([\w.]+)"', registrations)
            if name in supported and name not in found
        }
    return {name: found[name] for name in supported}


def operator_tables() -> str:
    grouped: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, file in families().items():
        domain, _, op_type = name.rpartition(".")
        grouped[domain][file.parent.name].append(op_type)
    parts = []
    for domain, subjects in grouped.items():
        rows = [
            f"| {title} | {', '.join(subjects[folder])} |" for folder, title in SUBJECTS.items() if folder in subjects
        ]
        parts.append("\n".join([f"| {DOMAINS[domain]} | Operators |", "|---|---|", *rows]))
    return "\n\n".join(parts)


def failure_table() -> str:
    groups = tomllib.loads((ROOT / "tests" / "conformance" / "known_failures.toml").read_text(encoding="utf-8"))[
        "group"
    ]
    rows = []
    for group in groups:
        counts = [sum(name.startswith((release, "test_")) for name in group["cases"]) for release in ("1.22", "1.24")]
        names = ", ".join(re.sub(r"^(1\.2\d-)?test_", "", name) for name in group["cases"])
        rows.append(f"| {group['reason']} | {counts[0]} | {counts[1]} | {names} |")
    return "\n".join(["| Reason | 1.22 | 1.24 | Cases |", "|---|--:|--:|---|", *rows])


def page() -> str:
    text = PAGE.read_text(encoding="utf-8")
    for name, table in (("operators", operator_tables()), ("failures", failure_table())):
        before, rest = text.split(f"<!-- {name} -->")
        text = f"{before}<!-- {name} -->\n\n{table}\n\n<!-- end -->{rest.split('<!-- end -->', 1)[1]}"
    return text


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
