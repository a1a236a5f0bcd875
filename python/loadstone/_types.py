"""The types that a model declares."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from loadstone._native import _Type


class Element(NamedTuple):
    onnx_name: str
    numpy_name: str
    bits: int


# By ONNX's number. From bfloat16 on, the NumPy types are those of the ml_dtypes package.
ELEMENTS = {
    1: Element("float", "float32", 32),
    2: Element("uint8", "uint8", 8),
    3: Element("int8", "int8", 8),
    4: Element("uint16", "uint16", 16),
    5: Element("int16", "int16", 16),
    6: Element("int32", "int32", 32),
    7: Element("int64", "int64", 64),
    8: Element("string", "object", 0),
    9: Element("bool", "bool", 8),
    10: Element("float16", "float16", 16),
    11: Element("double", "float64", 64),
    12: Element("uint32", "uint32", 32),
    13: Element("uint64", "uint64", 64),
    14: Element("complex64", "complex64", 64),
    15: Element("complex128", "complex128", 128),
    16: Element("bfloat16", "bfloat16", 16),
    17: Element("float8e4m3fn", "float8_e4m3fn", 8),
    18: Element("float8e4m3fnuz", "float8_e4m3fnuz", 8),
    19: Element("float8e5m2", "float8_e5m2", 8),
    20: Element("float8e5m2fnuz", "float8_e5m2fnuz", 8),
    21: Element("uint4", "uint4", 4),
    22: Element("int4", "int4", 4),
    23: Element("float4e2m1", "float4_e2m1fn", 4),
    24: Element("float8e8m0", "float8_e8m0fnu", 8),
    25: Element("uint2", "uint2", 2),
    26: Element("int2", "int2", 2),
    27: Element("float6e2m3", "float6_e2m3fn", 6),
    28: Element("float6e3m2", "float6_e3m2fn", 6),
}


class Kind(enum.IntEnum):
    UNKNOWN = 0
    TENSOR = 1
    SEQUENCE = 2
    MAP = 3
    OPTIONAL = 4


@dataclass(frozen=True)
class DeclaredType:
    kind: Kind = Kind.UNKNOWN
    element: int = 0
    shape: tuple[int | str | None, ...] = ()
    inner: DeclaredType | None = None

    @staticmethod
    def decode(encoded: _Type) -> DeclaredType:
        kind, element, shape, inner = encoded
        return DeclaredType(Kind(kind), element, tuple(shape or ()), DeclaredType.decode(inner) if inner else None)

    def __str__(self) -> str:
        element = ELEMENTS[self.element].onnx_name if self.element else "undefined"
        return {
            Kind.UNKNOWN: "",
            Kind.TENSOR: f"tensor({element})",
            Kind.SEQUENCE: f"seq({self.inner})",
            Kind.MAP: f"map({element},{self.inner})",
            Kind.OPTIONAL: f"optional({self.inner})",
        }[self.kind]


@dataclass(frozen=True)
class NodeArg:
    """An input or output. In its shape, a free axis is its name, or None if it has none."""

    name: str
    type: str
    shape: list[int | str | None]
