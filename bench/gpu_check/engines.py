"""Loads and times one model in one engine. It is a process of its own, which imports no other engine.

An engine is spelled as its package and its provider or device, such as "onnxruntime:CUDAExecutionProvider". TF32 is
off, unless "+tf32" follows.
"""

from __future__ import annotations

import functools
import importlib
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gpu_check.children import FOLDER, send
from gpu_check.models import MODELS
from gpu_check.seeded import Array
from gpu_check.stored_model import OUTPUT, StoredModel, path_of, present_of

CPU = "CPUExecutionProvider"
TF32 = "+tf32"
SECONDS = 1.0

# It returns what fetches the result.
Run = Callable[[], Callable[[], Array]]


def _package(name: str) -> Any:
    package = importlib.import_module(name)
    if name == "onnxruntime":
        if getattr(package, "is_loadstone", False):
            raise SystemExit("Loadstone has taken its place.")
        if hasattr(package, "preload_dlls") and "CUDAExecutionProvider" in package.get_available_providers():
            package.preload_dlls()
    return package


def describe(engine: str) -> None:
    """Sends its version, or fails with the reason why it cannot be used."""
    name, target = engine.split(":")
    package = _package(name)
    if name == "torch":
        package.zeros(1, device=target)
    elif target not in package.get_available_providers():
        raise SystemExit(f"This build has no {target}.")
    send(package.__version__)


def start_session(
    package: Any, provider: str, options: dict[str, int], stored: StoredModel, path: Path, resident: bool
) -> tuple[Run, Any]:
    """Caches stay on the device, and so do the inputs and the result if they are `resident`."""
    session = package.InferenceSession(str(path), providers=[(provider, options)])
    if session.get_providers()[0] != provider:
        raise SystemExit(f"The session fell back from {provider}.")
    binding, inputs, caches = session.io_binding(), stored.inputs(), stored.caches()
    device = provider.removesuffix("ExecutionProvider").lower()
    binding.bind_output(OUTPUT, device if resident else "cpu")
    kept = {
        name: package.OrtValue.ortvalue_from_numpy(x, device)
        for name, x in (caches | (inputs if resident else {})).items()
    }
    for name, value in kept.items():
        binding.bind_ortvalue_input(name, value)
        if name in caches:
            binding.bind_ortvalue_output(present_of(name), value)

    def run() -> Callable[[], Array]:
        for name in inputs.keys() - kept.keys():
            binding.bind_cpu_input(name, inputs[name])
        session.run_with_iobinding(binding)
        fetch: Callable[[], Array] = binding.get_outputs()[0].numpy
        return fetch

    return run, session


def _used_device_bytes() -> int:
    """Of all NVIDIA's GPUs, or 0 if that is not known."""
    if not shutil.which("nvidia-smi"):
        return 0
    command = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    words = subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()
    return sum(int(word) << 20 for word in words if word.isdigit())


def measure(engine: str, name: str, size: str, folder: str) -> None:
    """Saves the last result in `folder`, which has the filled model, and sends the figures."""
    package_name, target = engine.removesuffix(TF32).split(":")
    model, small, used_before = MODELS[name], size == "small", _used_device_bytes()
    run: Run
    start = time.perf_counter()
    package = _package(package_name)
    if package_name == "torch":
        from gpu_check.torch_net import TorchNet

        run = functools.partial(TorchNet(model.dtype, target, model.is_kernel).run, lambda net: model.write(net, small))
    else:
        path = path_of(FOLDER, name, small)
        options = {"use_tf32": int(engine.endswith(TF32))} if target == "CUDAExecutionProvider" else {}
        run, session = start_session(
            package, target, options, StoredModel(path), Path(folder) / path.name, model.is_kernel
        )
    fetch = run()
    figures = {"first": time.perf_counter() - start}
    times: list[float] = []
    while sum(times) < (SECONDS / 10 if small else SECONDS):
        start = time.perf_counter()
        fetch = run()
        times.append(time.perf_counter() - start)
    figures |= {"latency": statistics.median(times), "device_bytes": _used_device_bytes() - used_before}
    if package_name == "loadstone":
        figures |= session.get_device_statistics()
    np.save(Path(folder) / "result.npy", fetch())
    send(figures)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        describe(sys.argv[1])
    else:
        measure(*sys.argv[1:])
