"""Times one case on both engines, each in a process of its own."""

from __future__ import annotations

import importlib
import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np

from operator_sweep.case import Case, Feed, floats, node
from suite.agreement import TOLERANCE, disagreement
from worker import Requests
from workers import ORT, OURS, PAUSE_SECONDS

_PROCESSORS = sorted(os.sched_getaffinity(0))
# Of each worker process: the case, and then an empty run.
_loaded: list[Requests] = []
# One of 256 steps may flip inside, and half precision rounds at other places.
LOOSE_TOLERANCE = 0.05


class Time(NamedTuple):
    seconds: float
    excess: float  # Over an empty run, which is timed beside each round because the machine's speed drifts.


def _load(engine_name: str, model: bytes, feed: Feed, threads: int) -> Any:
    """Returns the outputs, or the text of an error."""
    # A virtual machine's processors differ in speed from one second to the next, so both engines get the same ones.
    os.sched_setaffinity(0, _PROCESSORS[:threads])
    engine = importlib.import_module(engine_name)
    options = engine.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    _loaded.clear()
    try:
        session = engine.InferenceSession(model, options)
        empty_model, empty_feed = node("Identity", floats(1)).build()
        options.intra_op_num_threads = 1
        empty = engine.InferenceSession(empty_model.SerializeToString(), options)
        _loaded.append(Requests(lambda given: session.run(None, given), feed))
        _loaded.append(Requests(lambda given: empty.run(None, given), empty_feed))
        return session.run(None, feed)
    except Exception as error:
        return str(error)


def _time(duration: float) -> Time:
    seconds = _loaded[0].latency(str(duration))
    return Time(seconds, seconds - _loaded[1].latency(str(duration / 4)))


def _agree(ours: Any, theirs: Any, is_loose: bool) -> bool:
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(_agree(*pair, is_loose) for pair in zip(ours, theirs, strict=True))
    if not isinstance(theirs, np.ndarray):
        return bool(ours == theirs)
    if theirs.dtype == ours.dtype == np.uint8 and ours.shape == theirs.shape:
        return bool((abs(ours.astype(int) - theirs) <= 1).all())
    return disagreement(ours, theirs) <= (LOOSE_TOLERANCE if is_loose or theirs.dtype == np.float16 else TOLERANCE)


class NotComparableError(Exception):
    pass


class Engines:
    def __init__(self, rounds: int, seconds: float) -> None:
        self._rounds, self._seconds = rounds, seconds
        self._workers = {name: ProcessPoolExecutor(1, get_context("spawn")) for name in (OURS, ORT)}

    def time(self, case: Case, threads: int) -> list[tuple[Time, Time]]:
        """Ours and ONNX Runtime's, for each round."""
        model, feed = case.build()
        given = model.SerializeToString(), feed, threads
        outputs = {name: worker.submit(_load, name, *given).result() for name, worker in self._workers.items()}
        for name, result in outputs.items():
            if isinstance(result, str):
                raise NotComparableError(f"{name} refuses it: {result[-160:]}")
        is_random = any(word in case.operator for word in ("Random", "Multinomial", "Bernoulli"))
        if not is_random and not _agree(outputs[OURS], outputs[ORT], case.rounds_to_bytes):
            raise NotComparableError("the outputs differ")
        times: dict[str, list[Time]] = {OURS: [], ORT: []}
        for name in [OURS, ORT] * self._rounds:
            time.sleep(PAUSE_SECONDS if threads > 1 and name == OURS else 0)
            times[name].append(self._workers[name].submit(_time, self._seconds).result())
        return list(zip(times[OURS], times[ORT], strict=True))
