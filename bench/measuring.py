"""Measures one case. docs/performance.md describes the method."""

from __future__ import annotations

import statistics
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from cases import Case
from suite import inputs
from workers import OPENVINO, ORT, OURS, WorkerEndedError, outputs_of, save_feed, start_worker

STARTS = 3
ROUND_SECONDS = 0.2
# A quantized model's error against the float one may be this many times ONNX Runtime's.
ERROR_FACTOR = 1.2
# The distance between two spectrograms, as a share of one. Rounding alone makes it 0.1, and another voice 1.
SPECTRUM_TOLERANCE = 0.25


@dataclass(frozen=True)
class Result:
    case: Case
    threads: int
    rounds: dict[str, list[float]]  # Seconds, for each engine that ran it and agreed.
    first_result: dict[str, float]
    memory: dict[str, float]

    def ratios(self, peer: str) -> list[float]:
        return [theirs / ours for ours, theirs in zip(self.rounds[OURS], self.rounds[peer], strict=True)]

    def times_speed_of(self, peer: str) -> float | None:
        return statistics.median(self.ratios(peer)) if peer in self.rounds else None


def _spectrogram(samples: npt.NDArray[Any]) -> npt.NDArray[Any]:
    frames = np.lib.stride_tricks.sliding_window_view(samples.ravel(), 1024)[::256]
    return np.abs(np.fft.rfft(frames * np.hanning(1024)))


def _agrees(case: Case, engine: str, folder: Path, truth: npt.NDArray[Any] | None) -> bool:
    actual, expected = outputs_of(engine, folder), outputs_of(ORT, folder)
    if [output.shape for output in actual] != [output.shape for output in expected]:
        return False
    if truth is not None:
        return bool(np.linalg.norm(actual[0] - truth) <= ERROR_FACTOR * np.linalg.norm(expected[0] - truth))
    if case.by_spectrum:
        ours, theirs = _spectrogram(actual[0]), _spectrogram(expected[0])
        return bool(np.linalg.norm(ours - theirs) <= SPECTRUM_TOLERANCE * np.linalg.norm(theirs))
    return max(map(inputs.disagreement, actual, expected)) <= inputs.TOLERANCE


def measure(case: Case, threads: int, rounds: int, with_openvino: bool) -> Result:
    model = case.model()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        save_feed(folder / "inputs.npz", case.feed())
        truth = None
        if case.exact:
            with start_worker(ORT, case.exact(), threads, folder):
                truth = outputs_of(ORT, folder)[0]

        # A first process brings the file into the page cache.
        starts: dict[str, list[float]] = {OURS: [], ORT: []}
        for engine in [OURS, *[OURS, ORT] * (STARTS - 1)]:
            with start_worker(engine, model, threads, folder) as worker:
                starts[engine].append(worker.first_result)
        workers = {engine: stack.enter_context(start_worker(engine, model, threads, folder)) for engine in starts}
        first_result = {
            engine: statistics.median([*times, workers[engine].first_result][-STARTS:])
            for engine, times in starts.items()
        }
        if not _agrees(case, OURS, folder, truth):
            raise SystemExit(f"error: {case.name}: the outputs differ from ONNX Runtime's.")
        with suppress(WorkerEndedError):
            peer = with_openvino and stack.enter_context(start_worker(OPENVINO, model, threads, folder))
            if peer and _agrees(case, OPENVINO, folder, truth):
                workers[OPENVINO] = peer

        times: dict[str, list[float]] = {engine: [] for engine in workers}
        # Ours is in the middle, so that it is next to each peer in time.
        order = [engine for engine in (ORT, OURS, OPENVINO) if engine in workers]
        for number in range(rounds):
            for engine in order if number % 2 == 0 else reversed(order):
                times[engine].append(workers[engine].ask("latency", ROUND_SECONDS))
        return Result(case, threads, times, first_result, {engine: workers[engine].ask("memory") for engine in starts})
