"""Runs one engine on one model, in a process of its own: worker.py ENGINE MODEL INPUTS THREADS OUTPUTS

It loads the model, runs it once, saves the outputs, and prints the seconds that this took. Then it answers each line
of standard input: for a number of seconds, the median seconds per run over that long; for "once", the seconds of one
run; for "memory", its peak bytes.
"""

from __future__ import annotations

import importlib
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np


def peak_memory() -> int:
    """The process's own high-water mark. That of getrusage would include its parent's at the fork."""
    lines = Path("/proc/self/status").read_text(encoding="utf-8").splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("VmHWM:"))


def seconds_of(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def median_seconds(run: Callable[[], object], duration: float) -> float:
    run()  # Wakes the threads and refills the caches.
    times: list[float] = []
    end = time.perf_counter() + duration
    while len(times) < 3 or time.perf_counter() < end:
        times.append(seconds_of(run))
    return statistics.median(times)


def main(engine_name: str, model: str, inputs: str, threads: str, outputs: str) -> None:
    engine = importlib.import_module(engine_name)
    feed = dict(np.load(inputs))
    options = engine.SessionOptions()
    options.intra_op_num_threads = int(threads)

    start = time.perf_counter()
    session = engine.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    results = session.run(None, feed)
    first_result = time.perf_counter() - start
    np.savez(outputs, *results)
    print(first_result, flush=True)

    def run() -> object:
        return session.run(None, feed)

    for request in map(str.strip, sys.stdin):
        if request == "memory":
            print(peak_memory(), flush=True)
        else:
            print(seconds_of(run) if request == "once" else median_seconds(run, float(request)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
