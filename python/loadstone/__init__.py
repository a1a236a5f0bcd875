"""Loadstone runs ONNX models. Its API is spelled as ONNX Runtime's: ``import loadstone as ort``."""

import importlib as _importlib
from typing import TYPE_CHECKING as _TYPE_CHECKING

from loadstone import _native
from loadstone._compiler import (
    ModelCompiler,
    OrtCompileApiFlags,
    OrtCompiledModelCompatibility,
    OrtExternalInitializerInfo,
    get_compatibility_info_from_model,
    get_compatibility_info_from_model_bytes,
    get_model_compatibility_for_ep_devices,
)
from loadstone._devices import (
    OrtAllocatorType,
    OrtArenaCfg,
    OrtDevice,
    OrtDeviceMemoryType,
    OrtDeviceVendorId,
    OrtMemoryInfo,
    OrtMemoryInfoDeviceType,
    OrtMemType,
    create_and_register_allocator,
    create_and_register_allocator_v2,
)
from loadstone._doctor import Diagnosis, Finding, doctor
from loadstone._errors import (
    EPFail,
    Error,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    ModelLoadCanceled,
    NoSuchFile,
    NotImplemented,
    RuntimeException,
)
from loadstone._library import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_build_info,
    get_device,
    get_gpu_operators,
    get_instruction_set,
    get_pass_names,
    get_supported_operators,
    get_version_string,
    has_collective_ops,
    preload_dlls,
    print_debug_info,
    set_global_thread_pool_sizes,
    set_seed,
)
from loadstone._logging import set_default_logger_callback, set_default_logger_severity, set_default_logger_verbosity
from loadstone._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    LoraAdapter,
    RunOptions,
    SessionOptions,
)
from loadstone._plugins import (
    OrtEpDevice,
    OrtExecutionProviderDevicePolicy,
    OrtHardwareDevice,
    OrtHardwareDeviceType,
    OrtSyncStream,
    get_ep_devices,
    get_hardware_devices,
    register_execution_provider_library,
    unregister_execution_provider_library,
)
from loadstone._replace import replace_onnxruntime
from loadstone._types import (
    ModelMetadata,
    NodeArg,
    NodePlacement,
    OrtEpAssignedNode,
    OrtEpAssignedSubgraph,
    OrtSparseFormat,
)

__version__ = version = _native.version()
package_name = "loadstone"
cuda_version = ""

# NotImplemented is left out, so that a star import does not hide Python's own.
__all__ = [
    "AdapterFormat",
    "Diagnosis",
    "EPFail",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "Fail",
    "Finding",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "LoraAdapter",
    "ModelCompiler",
    "ModelLoadCanceled",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "NodePlacement",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtCompileApiFlags",
    "OrtCompiledModelCompatibility",
    "OrtDevice",
    "OrtDeviceMemoryType",
    "OrtDeviceVendorId",
    "OrtEpAssignedNode",
    "OrtEpAssignedSubgraph",
    "OrtEpDevice",
    "OrtExecutionProviderDevicePolicy",
    "OrtExternalInitializerInfo",
    "OrtHardwareDevice",
    "OrtHardwareDeviceType",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtMemoryInfoDeviceType",
    "OrtSparseFormat",
    "OrtSyncStream",
    "OrtValue",
    "RunOptions",
    "RuntimeException",
    "SessionIOBinding",
    "SessionOptions",
    "SparseTensor",
    "copy_tensors",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "disable_telemetry_events",
    "doctor",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_compatibility_info_from_model",
    "get_compatibility_info_from_model_bytes",
    "get_device",
    "get_ep_devices",
    "get_gpu_operators",
    "get_hardware_devices",
    "get_instruction_set",
    "get_model_compatibility_for_ep_devices",
    "get_pass_names",
    "get_supported_operators",
    "get_version_string",
    "has_collective_ops",
    "preload_dlls",
    "print_debug_info",
    "register_execution_provider_library",
    "replace_onnxruntime",
    "set_default_logger_callback",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
    "unregister_execution_provider_library",
]

if _TYPE_CHECKING:
    from loadstone import capi
    from loadstone._adapter_format import AdapterFormat
    from loadstone._binding import IOBinding, SessionIOBinding
    from loadstone._ort_value import OrtValue, copy_tensors
    from loadstone._session import InferenceSession
    from loadstone._sparse import SparseTensor
else:
    # These wait for their first use, so that doctor works in an environment where NumPy does not load.
    _NEED_NUMPY = {
        "AdapterFormat": "_adapter_format",
        "SparseTensor": "_sparse",
        "InferenceSession": "_session",
        "IOBinding": "_binding",
        "SessionIOBinding": "_binding",
        "OrtValue": "_ort_value",
        "copy_tensors": "_ort_value",
        "capi": "capi",
    }

    def __getattr__(name: str) -> object:
        if name not in _NEED_NUMPY:
            raise AttributeError(f"module 'loadstone' has no attribute {name!r}")
        module = _importlib.import_module(f"loadstone.{_NEED_NUMPY[name]}")
        return globals().setdefault(name, module if name == "capi" else getattr(module, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_NEED_NUMPY})
