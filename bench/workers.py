"""Starts worker.py, and asks it for figures."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import loadstone
from suite import environments, inputs
from suite.plugins import Plugin

# A module, and after it any provider other than the CPU's.
OURS, ORT, OPENVINO = "loadstone", "onnxruntime", "openvino"
ORT_CUDA = "onnxruntime-CUDA"
# ONNX Runtime's idle threads spin for some tens of milliseconds, which would slow the next engine.
PAUSE_SECONDS = 0.1


class WorkerEndedError(Exception):
    pass


class Worker:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.first_result = self.answer()

    def keep_to(self, count: int) -> None:
        """The first processors. A virtual machine's differ in speed from one second to the next."""
        os.sched_setaffinity(self._process.pid, sorted(os.sched_getaffinity(0))[:count])

    def send(self, *request: object) -> None:
        if self._process.poll() is not None:
            raise WorkerEndedError("a worker ended early")
        print(*request, sep="\t", file=self._process.stdin, flush=True)

    def answer(self) -> float:
        line = self._process.stdout.readline() if self._process.stdout else ""
        if not line:
            raise WorkerEndedError("a worker ended early")
        return float(line)

    def ask(self, *request: object) -> float:
        time.sleep(PAUSE_SECONDS)
        self.send(*request)
        return self.answer()


def save_feed(file: Path, feed: inputs.Feed) -> None:
    np.savez(file, allow_pickle=False, **feed)


@contextmanager
def start_worker(
    engine: str, model: Path, threads: int, folder: Path, plugin: Plugin | None = None
) -> Iterator[Worker]:
    """It reads inputs.npz in the folder."""
    own_environment = {OPENVINO: environments.openvino, ORT_CUDA: environments.ort_with_cuda}.get(engine)
    python = own_environment() / "bin" / "python" if own_environment else sys.executable
    script = Path(__file__).with_name("worker.py")
    command = [python, script, engine, model, folder / "inputs.npz", threads, folder / f"{engine}.npz"]
    # NumPy's own thread pool would spin beside the engine's while the model loads.
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}
    if plugin:
        command.append(plugin.library())
        environment |= plugin.environment()
    errors = subprocess.DEVNULL if engine == OPENVINO else None
    time.sleep(PAUSE_SECONDS)
    with subprocess.Popen(
        list(map(str, command)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=errors,
        text=True,
        env=environment,
    ) as process:
        yield Worker(process)


def outputs_of(engine: str, folder: Path) -> list[npt.NDArray[Any]]:
    """Of its latest worker's first run."""
    return list(np.load(folder / f"{engine}.npz").values())


def processor_facts() -> dict[str, str]:
    return dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(encoding="utf-8"), re.MULTILINE))


def describe_machine() -> str:
    facts = processor_facts()
    processor = f"{facts.get('model name', 'unknown')} (family {facts.get('cpu family')}, model {facts.get('model')})"
    return (
        f"{processor}, {len(os.sched_getaffinity(0))} cores, {loadstone.get_instruction_set()} kernels. "
        f"Loadstone {loadstone.__version__} / ONNX Runtime {metadata.version('onnxruntime')}"
    )
