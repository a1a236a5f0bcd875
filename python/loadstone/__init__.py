"""Loadstone runs ONNX models. Its API is spelled as ONNX Runtime's: ``import loadstone as ort``."""

from loadstone import _native
from loadstone._errors import (
    EPFail,
    Error,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    NoSuchFile,
    NotImplemented,
    RuntimeException,
)
from loadstone._options import GraphOptimizationLevel, SessionOptions
from loadstone._session import InferenceSession
from loadstone._types import NodeArg

__version__ = _native.version()

# NotImplemented is left out, so that a star import does not hide Python's own.
__all__ = [
    "EPFail",
    "Error",
    "Fail",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "NoSuchFile",
    "NodeArg",
    "RuntimeException",
    "SessionOptions",
    "get_available_providers",
    "get_instruction_set",
    "get_pass_names",
    "get_supported_operators",
]


def get_available_providers() -> list[str]:
    return _native.available_providers()


def get_instruction_set() -> str:
    """The kernels in use: "avx512", "avx2", "sse2", "neon" or "plain"."""
    return _native.instruction_set()


def get_pass_names() -> list[str]:
    """The names that InferenceSession's ``disabled_optimizers`` takes."""
    return _native.pass_names()


def get_supported_operators() -> list[str]:
    """Outside the default domain, an operator is spelled "domain.Name"."""
    return _native.supported_operators()
