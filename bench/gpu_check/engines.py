"""Loads and times one model in one engine. It is a process of its own, which imports no other engine.

An engine is spelled as its package and its provider or device, such as "onnxruntime:CUDAExecutionProvider".
"""

from __future__ import annotations

import functools
import importlib
import statistics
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
SECONDS = 1.0

Run = Callable[[], Array]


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


def _start_session(package: Any, provider: str, stored: StoredModel, path: Path) -> tuple[Run, Any]:
    """Inputs and the result are on the host, and caches stay on the device."""
    options = {"use_tf32": 0} if package.__name__ == "onnxruntime" and provider != CPU else {}
    session = package.InferenceSession(str(path), providers=[(provider, options)])
    if session.get_providers()[0] != provider:
        raise SystemExit(f"The session fell back from {provider}.")
    binding, inputs = session.io_binding(), stored.inputs()
    binding.bind_output(OUTPUT)
    device = provider.removesuffix("ExecutionProvider").lower()
    caches = {name: package.OrtValue.ortvalue_from_numpy(x, device) for name, x in stored.caches().items()}
    for name, cache in caches.items():
        binding.bind_ortvalue_input(name, cache)
        binding.bind_ortvalue_output(present_of(name), cache)

    def run(_kept: object = caches) -> Array:
        for name, x in inputs.items():
            binding.bind_cpu_input(name, x)
        session.run_with_iobinding(binding)
        result: Array = binding.get_outputs()[0].numpy()
        return result

    return run, session


def measure(engine: str, name: str, size: str, folder: str) -> None:
    """Saves the last result in `folder`, which has the filled model, and sends the figures."""
    package_name, target = engine.split(":")
    package, small = _package(package_name), size == "small"
    run: Run
    start = time.perf_counter()
    if package_name == "torch":
        from gpu_check.torch_net import TorchNet

        run = functools.partial(TorchNet(MODELS[name].dtype, target).run, lambda net: MODELS[name].write(net, small))
    else:
        path = path_of(FOLDER, name, small)
        run, session = _start_session(package, target, StoredModel(path), Path(folder) / path.name)
    result = run()
    figures = {"first": time.perf_counter() - start}
    times: list[float] = []
    while sum(times) < (SECONDS / 10 if small else SECONDS):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    figures["latency"] = statistics.median(times)
    if package_name == "loadstone":
        figures |= session.get_device_statistics()
    np.save(Path(folder) / "result.npy", result)
    send(figures)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        describe(sys.argv[1])
    else:
        measure(*sys.argv[1:])
