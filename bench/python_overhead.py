"""Times what the Python package adds, beside ONNX Runtime: a call on a one-node model, and the import."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from types import ModuleType

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx.parser
import onnxruntime

import loadstone
from workers import describe_machine

ROUNDS = 15
CALLS = 10_000
MODEL = '<ir_version: 9, opset_import: ["": 18]> g (float[N, 4] x) => (float[N, 4] y) { y = Relu(x) }'
IMPORTS = {"`import`": "import {}", "`import`, with `InferenceSession` and so NumPy": "from {} import InferenceSession"}


def calls_of(runtime: ModuleType) -> dict[str, Callable[[], object]]:
    session = runtime.InferenceSession(onnx.parser.parse_model(MODEL).SerializeToString())
    x = np.ones((1, 4), np.float32)
    values = {"x": runtime.OrtValue.ortvalue_from_numpy(x)}
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_ortvalue_output("y", runtime.OrtValue.ortvalue_from_shape_and_type([1, 4], np.float32))
    return {
        "`run`": lambda: session.run(None, {"x": x}),
        "`run_with_ort_values`": lambda: session.run_with_ort_values(["y"], values),
        "`run_with_iobinding`": lambda: session.run_with_iobinding(binding),
    }


def import_milliseconds(statement: str, cache: str) -> float:
    script = f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    # Both have compiled bytecode, as after pip has installed them.
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
    return 1000 * float(subprocess.check_output([sys.executable, "-c", script], env=settings))


def print_row(name: str, unit: str, rounds: list[list[float]]) -> None:
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"| {name} | {ours:.1f} {unit} | {theirs:.1f} {unit} |")


def main() -> None:
    print(describe_machine())
    print(f"\n| | Loadstone | ORT {onnxruntime.__version__} |\n|---|--:|--:|")
    sides = [calls_of(loadstone), calls_of(onnxruntime)]
    # The two take turns, so that a slow spell of the machine falls on both.
    for name in sides[0]:
        rounds = [[timeit.timeit(side[name], number=CALLS) * 1e6 / CALLS for side in sides] for _ in range(ROUNDS)]
        print_row(name, "µs", rounds)
    with tempfile.TemporaryDirectory() as cache:
        for name, statement in IMPORTS.items():
            statements = [statement.format(package) for package in ("loadstone", "onnxruntime")]
            print_row(name, "ms", [[import_milliseconds(each, cache) for each in statements] for _ in range(ROUNDS)])


if __name__ == "__main__":
    main()
