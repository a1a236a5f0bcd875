"""What a model declares: its types, its ports and its metadata."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from loadstone._native import _Type


class Choice(enum.IntEnum):
    """Prints by name, as ONNX Runtime's enumerations do."""

    __str__ = enum.Enum.__str__


class Element(NamedTuple):
    onnx_name: str
    numpy_name: str
    bits: int
    dlpack_code: int | None = None


# By ONNX's number. From bfloat16 on, the NumPy types are those of the ml_dtypes package.
ELEMENTS = {
    1: Element("float", "float32", 32, 2),
    2: Element("uint8", "uint8", 8, 1),
    3: Element("int8", "int8", 8, 0),
    4: Element("uint16", "uint16", 16, 1),
    5: Element("int16", "int16", 16, 0),
    6: Element("int32", "int32", 32, 0),
    7: Element("int64", "int64", 64, 0),
    8: Element("string", "object", 0),
    9: Element("bool", "bool", 8, 6),
    10: Element("float16", "float16", 16, 2),
    11: Element("double", "float64", 64, 2),
    12: Element("uint32", "uint32", 32, 1),
    13: Element("uint64", "uint64", 64, 1),
    14: Element("complex64", "complex64", 64, 5),
    15: Element("complex128", "complex128", 128, 5),
    16: Element("bfloat16", "bfloat16", 16, 4),
    17: Element("float8e4m3fn", "float8_e4m3fn", 8, 10),
    18: Element("float8e4m3fnuz", "float8_e4m3fnuz", 8, 11),
    19: Element("float8e5m2", "float8_e5m2", 8, 12),
    20: Element("float8e5m2fnuz", "float8_e5m2fnuz", 8, 13),
    21: Element("uint4", "uint4", 4),
    22: Element("int4", "int4", 4),
    23: Element("float4e2m1", "float4_e2m1fn", 4),
    24: Element("float8e8m0", "float8_e8m0fnu", 8, 14),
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
    SPARSE = 5


class OrtSparseFormat(Choice):
    __module__ = "loadstone"

    ORT_SPARSE_UNDEFINED = 0
    ORT_SPARSE_COO = 1
    ORT_SPARSE_CSRC = 2
    ORT_SPARSE_BLOCK_SPARSE = 4


class DeclaredType(NamedTuple):
    kind: Kind = Kind.UNKNOWN
    element: int = 0
    shape: tuple[int | str | None, ...] = ()
    inner: DeclaredType | None = None
    spelling: str = ""  # As in the engine's messages, with the shape.

    @staticmethod
    def decode(encoded: _Type) -> DeclaredType:
        kind, element, shape, inner, spelling = encoded
        return DeclaredType(
            Kind(kind), element, tuple(shape or ()), DeclaredType.decode(inner) if inner else None, spelling
        )

    def __str__(self) -> str:
        element = ELEMENTS[self.element].onnx_name if self.element else "undefined"
        return {
            Kind.UNKNOWN: "",
            Kind.TENSOR: f"tensor({element})",
            Kind.SEQUENCE: f"seq({self.inner})",
            Kind.MAP: f"map({element},{self.inner})",
            Kind.OPTIONAL: f"optional({self.inner})",
            Kind.SPARSE: f"sparse_tensor({element})",
        }[self.kind]


class NodeArg(NamedTuple):
    """An input or output. In its shape, a free axis is its name, or None if it has none."""

    name: str
    type: str
    shape: list[int | str | None]

    def __hash__(self) -> int:
        return hash(self.name)


class ModelMetadata(NamedTuple):
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class NodePlacement(NamedTuple):
    name: str
    op_type: str
    site: str  # "gpu", "cpu", or "shapes" for a node that only computes with shapes and constants, on the CPU.
    reason: str  # For "cpu".


class OrtEpAssignedNode(NamedTuple):
    name: str
    domain: str
    op_type: str


class OrtEpAssignedSubgraph(NamedTuple):
    """A group that a plug-in compiles, or else one node, as for ONNX Runtime's CPU and CUDA providers."""

    ep_name: str
    nodes: tuple[OrtEpAssignedNode, ...]

    def get_nodes(self) -> list[OrtEpAssignedNode]:
        return list(self.nodes)
