"""Loadstone as a backend of the onnx package, which this module needs."""

from .backend import OnnxRuntimeBackend, OnnxRuntimeBackendRep, is_compatible, prepare, run, supports_device

__all__ = ["OnnxRuntimeBackend", "OnnxRuntimeBackendRep", "is_compatible", "prepare", "run", "supports_device"]
