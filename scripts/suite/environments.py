"""Python environments with other people's packages, which the tests copy and never change."""

from __future__ import annotations

import subprocess
from pathlib import Path

from devtools import environments
from suite import binaries
from suite.wheels import Unavailable

# Each has its own way of calling ONNX Runtime. Both of Microsoft's packages are there, as in many users' environments.
CLIENT_PACKAGES = [
    "onnxruntime==1.32.0",
    "onnxruntime-gpu==1.32.0",
    "magika==1.0.3",
    "silero-vad==6.3",
    "rapidocr==3.10.0",
    "fastembed==0.10.0",
    "piper-tts==1.8.0",
    "optimum-onnx==0.1.0",
    "onnxruntime-extensions==0.15.2",
]
OPENVINO_VERSION = "2026.5.1"


def _venv(name: str, base: Path, packages: list[str], options: tuple[str, ...] = ()) -> Path:
    try:
        return environments.virtual_environment(name, base, packages, options)
    except subprocess.CalledProcessError as error:
        raise Unavailable(f"{', '.join(packages)} could not be installed") from error


def client_packages() -> Path:
    """A virtual environment that takes PyTorch and transformers from the one that exports models."""
    return _venv("clients", environments.export_python(), CLIENT_PACKAGES, ("--system-site-packages",))


def openvino() -> Path:
    """Without its dependencies, since the only other one is the package that sends its telemetry."""
    return _venv("openvino", environments.python(), ["--no-deps", f"openvino=={OPENVINO_VERSION}", "numpy==2.4.6"])


def ort_with_cuda() -> Path:
    return _venv("ort-cuda", environments.python(), ["onnxruntime-gpu[cuda,cudnn]==1.32.0"])


def ray() -> Path:
    return _venv("ray", environments.python(), ["ray[data]==2.61.0"])


def conda_python(version: str, *packages: str) -> Path:
    name = "-".join(["python", version, *(package.split()[0] for package in packages)])
    with_gil = f"python_abi {version}.* *_cp{version.replace('.', '')}"
    return binaries.conda(name, [f"python={version}", with_gil, "pip", *packages])
