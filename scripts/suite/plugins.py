"""Vendors' published plug-ins, as they come from PyPI."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from devtools import environments
from suite import binaries


@dataclass(frozen=True)
class Plugin:
    name: str
    requirement: str
    file: str
    environment: Callable[[], dict[str, str]] = dict

    def library(self) -> Path:
        return binaries.wheel(self.requirement, ["manylinux_2_35_x86_64", *binaries.LINUX]) / self.file


def _on_lavapipe() -> dict[str, str]:
    manifest = next((environments.lavapipe() / "share" / "vulkan" / "icd.d").glob("*.json"))
    return {"VK_ICD_FILENAMES": str(manifest), "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}


GGML = Plugin(
    "ggml", "onnxruntime-ggml==0.2.0", "onnxruntime_ggml/lib/libonnxruntime_ggml.so", lambda: {"ORT_GGML_LOG": "error"}
)
WEBGPU = Plugin(
    "WebGPU",
    "onnxruntime-ep-webgpu==0.5.0",
    "onnxruntime_ep_webgpu/libonnxruntime_providers_webgpu.so",
    _on_lavapipe,
)
OPENVINO = Plugin(
    "OpenVINO",
    "onnxruntime-ep-openvino==1.8.1",
    "onnxruntime_ep_openvino/libonnxruntime_providers_openvino_plugin.so",
)
TENSORRT_RTX = Plugin(
    "TensorRT-RTX",
    "onnxruntime-ep-nv-tensorrt-rtx-cu12==0.5.0",
    "onnxruntime_ep_nv_tensorrt_rtx/libonnxruntime_providers_nv_tensorrt_rtx.so",
)
QNN = Plugin("QNN", "onnxruntime-qnn==2.7.0", "onnxruntime_qnn/libonnxruntime_providers_qnn.so")
