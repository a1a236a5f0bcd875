"""Facts about this build, and settings for the whole process."""

from __future__ import annotations

import operator
import os
import sys

from loadstone import _native

_ORT_PROVIDERS = """Vulkan Tensorrt CUDA MIGraphX OpenVINO Dnnl VitisAI QNN Nnapi VSINPU Js CoreML Dml Rknpu WebNN
    WebGpu Xnnpack CANN Azure CPU"""

seed: int | None = None
_shared_threads: _native.SharedThreads | None = None


def _replaced_gpu_providers() -> list[str]:
    """Those of the GPU builds that are installed, or that `loadstone swap` has left stand-ins for."""
    from importlib import metadata

    builds = {"onnxruntime-gpu": "CUDAExecutionProvider", "onnxruntime-directml": "DmlExecutionProvider"}
    return [provider for name, provider in builds.items() if any(metadata.distributions(name=name))]


def get_available_providers() -> list[str]:
    """Those of the GPU come first. In place of ONNX Runtime, there is only the one that it had, if any.

    Those of registered plug-ins come last.
    """
    names = _native.available_providers()
    if hasattr(sys.modules.get("onnxruntime"), "is_loadstone"):
        names = [*(_replaced_gpu_providers() or [] if len(names) > 1 else []), "CPUExecutionProvider"]
    return list(dict.fromkeys([*names, *_native.plugin_providers()]))


def get_all_providers() -> list[str]:
    """The names that a session takes. Each that is not available is served by one that is."""
    return [f"{name}ExecutionProvider" for name in _ORT_PROVIDERS.split()]


def get_device() -> str:
    return "GPU" if len(get_available_providers()) > 1 else "CPU"


def get_version_string() -> str:
    """The release of ONNX Runtime whose API this follows. Loadstone's own is ``loadstone.__version__``."""
    replaced = sys.modules.get("onnxruntime")
    return str(vars(replaced)["__version__"]) if hasattr(replaced, "is_loadstone") else _native.ort_version()


def get_build_info() -> str:
    return f"Loadstone {_native.version()}, with the API of ONNX Runtime {_native.ort_version()}"


def get_instruction_set() -> str:
    """The kernels in use: "avx512", "avx2", "sse2", "neon" or "plain"."""
    return _native.instruction_set()


def get_pass_names() -> list[str]:
    """The names that InferenceSession's ``disabled_optimizers`` takes."""
    return _native.pass_names()


def get_supported_operators() -> list[str]:
    """Outside the default domain, an operator is spelled "domain.Name"."""
    return _native.supported_operators()


def get_gpu_operators() -> list[str]:
    """Those of the supported operators that can run on a GPU."""
    return _native.gpu_operators()


def has_collective_ops() -> bool:
    return False


def print_debug_info() -> None:
    print(get_build_info())
    print(f"Extension: {_native.__file__}")
    print(f"Python: {sys.version.split()[0]} on {sys.platform}, at {sys.executable}")
    print(f"Kernels: {get_instruction_set()}")
    print(f"Providers: {', '.join(get_available_providers())}")
    print("To check this environment's native libraries: python -m loadstone doctor")


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | os.PathLike[str] | None = None
) -> None:
    """Does nothing, since Loadstone needs none of those libraries."""


def enable_telemetry_events() -> None:
    """Does nothing: Loadstone has no telemetry."""


def disable_telemetry_events() -> None:
    """Does nothing: Loadstone has no telemetry."""


def set_seed(value: int, /) -> None:
    """Sessions made from now on draw the same random numbers as one another. They are not ONNX Runtime's."""
    global seed
    seed = operator.index(value) % 2**63


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    """Sizes the threads that later sessions share if their ``use_per_session_threads`` is False."""
    global _shared_threads
    _shared_threads = _native.SharedThreads(intra_op_num_threads)


def shared_threads() -> _native.SharedThreads | None:
    if _shared_threads is None:
        set_global_thread_pool_sizes()
    return _shared_threads
