"""Times text generation with a shared cache, and with 16-bit weights."""

from __future__ import annotations

import argparse
import dataclasses
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

import report
from suite.decoder import Decoder, Generation
from workers import describe_machine

ROUNDS = 7
PAST = 32
DECODERS = {
    # Attention takes most of its time.
    "small": Decoder(layers=1, heads=8, key_heads=8, head_size=64, hidden=8, vocabulary=8),
    # 212 million weights, which no cache holds.
    "large": Decoder(layers=12, heads=16, key_heads=4, head_size=64, hidden=2816, vocabulary=38000),
}


def _decoder(size: str, dtype: str) -> Decoder:
    return dataclasses.replace(DECODERS[size], dtype=np.dtype(dtype))


def measure_here(model: str, module: str, size: str, dtype: str, capacity: str, threads: str) -> None:
    """Prints the median time of token 33, and the process's peak memory over what it held before the session."""

    def memory(field: str) -> int:
        lines = Path("/proc/self/status").read_text(encoding="utf-8").splitlines()
        return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))

    engine, decoder = importlib.import_module(module), _decoder(size, dtype)
    options = engine.SessionOptions()
    options.intra_op_num_threads = int(threads)
    before = memory("VmRSS")
    session = engine.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    generation = Generation(engine, session, decoder, decoder.empty_cache(1, int(capacity)))
    generation.step(np.ones((1, PAST), np.int64))
    generation.prepare(np.ones((1, 1), np.int64))
    times: list[float] = []
    while sum(times) < 0.3:
        start = time.perf_counter()
        session.run_with_iobinding(generation.binding)
        times.append(time.perf_counter() - start)
    print(json.dumps([statistics.median(times), memory("VmHWM") - before]))


def measure(folder: Path, cases: list[tuple[str, str, str, int, int]]) -> list[tuple[float, float]]:
    """Each case has its own process in each round, and the cases take turns."""
    results: list[list[list[float]]] = [[] for _ in cases]
    for number, (module, size, dtype, capacity, threads) in [*enumerate(cases)] * ROUNDS:
        model = folder / f"{size}-{dtype}.onnx"
        if not model.exists():
            onnx.save(_decoder(size, dtype).model(), model)
        arguments = [str(part) for part in (model, module, size, dtype, capacity, threads)]
        command = [sys.executable, __file__, "--measure", *arguments]
        output = subprocess.check_output(command, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"})
        results[number].append(json.loads(output))
    return [(statistics.median(r[0] for r in rounds), statistics.median(r[1] for r in rounds)) for rounds in results]


def shared_cache(folder: Path) -> Iterator[str]:
    capacities = (64, 32768)
    cases = [(module, "small", "float32", n, 1) for n in capacities for module in ("loadstone", "onnxruntime")]
    times = [seconds for seconds, _ in measure(folder, cases)]
    for capacity, ours, theirs in zip(capacities, times[::2], times[1::2], strict=True):
        yield report.line(
            f"One layer, token 33 in a cache of {capacity:,}", f"{1e6 * ours:.0f} µs, and ORT {1e6 * theirs:.0f} µs"
        )


def half_precision(folder: Path) -> Iterator[str]:
    for threads in (1, 2):
        wide, narrow = measure(folder, [("loadstone", "large", dtype, 64, threads) for dtype in ("float32", "float16")])
        yield report.line(
            f"212 million weights, float16 against float32, {threads} thread{'s' * (threads > 1)}",
            f"{1e3 * narrow[0]:.1f} against {1e3 * wide[0]:.1f} ms a token, which is {wide[0] / narrow[0]:.2f} times "
            f"as fast, in {narrow[1] / wide[1]:.2f} of the memory",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="put the results into the performance page")
    parser.add_argument("--measure", nargs=6, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure_here(*options.measure)
        return
    lines = [f"{describe_machine()}.\n\n| Measure | Result |\n|---|---|"]
    print(lines[0], flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for line in (line for part in (shared_cache, half_precision) for line in part(Path(folder))):
            lines.append(line)
            print(line, flush=True)
    if options.write:
        report.write_section("generation", "\n".join(lines))


if __name__ == "__main__":
    main()
