"""Measures one case. docs/performance.md describes the method."""

from __future__ import annotations

import statistics
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from cases import Case
from suite.agreement import TOLERANCE, disagreement
from workers import OPENVINO, ORT, OURS, WorkerEndedError, outputs_of, save_feed, start_worker

STARTS = 3
ROUND_SECONDS = 0.2
# A quantized model's error against the float one may be this many times ONNX Runtime's.
ERROR_FACTOR = 1.2


@dataclass(frozen=True)
class Result:
    case: Case
    threads: int
    subject: str  # The engine that the ratios are for.
    rounds: dict[str, list[float]]  # Seconds, for each engine that ran it and agreed.
    first_result: dict[str, float]
    memory: dict[str, float]

    def ratios(self, peer: str) -> list[float]:
        return [theirs / ours for ours, theirs in zip(self.rounds[self.subject], self.rounds[peer], strict=True)]

    def times_speed_of(self, peer: str) -> float | None:
        return statistics.median(self.ratios(peer)) if peer in self.rounds else None


def _agreeing_engines(case: Case, threads: int, candidates: tuple[str, ...]) -> list[str]:
    """Those that run the model, and give ONNX Runtime's outputs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_feed(folder / "inputs.npz", case.feed())

        def outputs(engine: str, model: Path) -> list[npt.NDArray[Any]]:
            with start_worker(engine, model, threads, folder):
                return outputs_of(engine, folder)

        expected = outputs(ORT, case.model())
        truth = outputs(ORT, case.exact())[0] if case.exact else None

        def agrees(engine: str) -> bool:
            try:
                actual = outputs(engine, case.model())
            except WorkerEndedError:
                return False
            if truth is None:
                return len(actual) == len(expected) and max(map(disagreement, actual, expected)) <= TOLERANCE
            return bool(np.linalg.norm(actual[0] - truth) <= ERROR_FACTOR * np.linalg.norm(expected[0] - truth))

        return [engine for engine in candidates if engine == ORT or agrees(engine)]


def measure(case: Case, threads: int, rounds: int, with_openvino: bool) -> Result:
    result = measure_engines(case, threads, rounds, OURS, (ORT, OPENVINO) if with_openvino else (ORT,))
    if result is None:
        raise SystemExit(f"error: {case.name}: the outputs differ from ONNX Runtime's.")
    return result


def measure_engines(case: Case, threads: int, rounds: int, subject: str, peers: tuple[str, ...]) -> Result | None:
    """None unless the subject and the first peer give ONNX Runtime's outputs. Only their starts are timed."""
    # The subject is in the middle, so that it is next to each peer in time.
    order = _agreeing_engines(case.checked_as or case, threads, (peers[0], subject, *peers[1:]))
    if order[:2] != [peers[0], subject]:
        return None

    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        save_feed(folder / "inputs.npz", case.feed())
        starts: dict[str, list[float]] = {subject: [], peers[0]: []}
        for engine in [*starts] * STARTS:
            with start_worker(engine, case.model(), threads, folder) as worker:
                starts[engine].append(worker.first_result)

        workers = {engine: stack.enter_context(start_worker(engine, case.model(), threads, folder)) for engine in order}
        for worker in workers.values() if threads == 1 and subject == OURS else ():
            worker.keep_to(1)
        times: dict[str, list[float]] = {engine: [] for engine in order}
        for number in range(rounds):
            for engine in order if number % 2 == 0 else reversed(order):
                times[engine].append(workers[engine].ask("latency", ROUND_SECONDS))
        first_result = {engine: statistics.median(seconds) for engine, seconds in starts.items()}
        memory = {engine: workers[engine].ask("memory") for engine in starts}
        return Result(case, threads, subject, times, first_result, memory)
