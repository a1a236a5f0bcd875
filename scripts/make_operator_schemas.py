"""Writes src/ort_api/plugins/schemas.inc from the operator schemas that the installed ONNX Runtime reports."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime.capi import _pybind_state

TABLE = Path(__file__).parents[1] / "src" / "ort_api" / "plugins" / "schemas.inc"
DOMAINS = ("", "ai.onnx.ml", "com.microsoft", "com.ms.internal.nhwc")
Kind = onnx.AttributeProto
# A capital stands for a list.
LETTERS = {Kind.INT: "i", Kind.INTS: "I", Kind.FLOAT: "f", Kind.FLOATS: "F", Kind.STRING: "s", Kind.STRINGS: "S"}


def attribute_text(name: str, encoded_default: bytes) -> str:
    default = onnx.AttributeProto.FromString(encoded_default)
    if default.type not in LETTERS:
        return name
    value = onnx.helper.get_attribute_value(default)
    texts = [
        item.decode() if isinstance(item, bytes) else str(np.float32(item) if isinstance(item, float) else item)
        for item in (value if isinstance(value, list) else [value])
    ]
    assert not set("".join(texts)) & set('|;,"\\')
    return f"{name}={LETTERS[default.type]}{','.join(texts)}"


def schema_text(schema: Any, type_sets: list[str]) -> str:
    constraints = []
    for constraint in schema.type_constraints:
        types = ";".join(sorted(constraint.allowed_type_strs))
        if types not in type_sets:
            type_sets.append(types)
        constraints.append(f"{constraint.type_param_str}={type_sets.index(types)}")
    lists = [
        *([f"{one.name}={one.typeStr}" for one in operands] for operands in (schema.inputs, schema.outputs)),
        constraints,
        [attribute_text(name, one._default_value) for name, one in sorted(schema.attributes.items())],
    ]
    return "|".join([schema.domain, schema.name, str(schema.since_version), *(";".join(items) for items in lists)])


def text() -> str:
    schemas = [one for one in _pybind_state.get_all_operator_schema() if one.domain in DOMAINS]
    type_sets: list[str] = []
    schemas.sort(key=lambda one: (f"{one.domain}|{one.name}|", one.since_version))
    rows = [schema_text(one, type_sets) for one in schemas]
    lines = ["// Written by scripts/make_operator_schemas.py. schemas.cpp explains the rows."]
    for name, items in (("kSchemaRows", rows), ("kTypeSets", type_sets)):
        lines += [f"constexpr const char* {name}[] = {{", *(f'    "{item}",' for item in items), "};"]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TABLE.write_bytes(text().encode())
