"""Runs one model in each engine, and holds each result to that of Loadstone's CPU."""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpu_check.children import FOLDER, run_child
from gpu_check.engines import CPU, TF32
from gpu_check.models import MODELS
from gpu_check.stored_model import StoredModel, path_of
from suite.agreement import TOLERANCE, disagreement

REFERENCE = f"loadstone:{CPU}"
# A GPU rounds each factor of a product to 16 bits, which the CPU does not. That is 2**-11 for each of some hundred
# factors in a row, which add up as their square root, and the worst of a million elements lies five deviations out.
TOLERANCES = {"float32": TOLERANCE, "float16": 5 * 10 * 2**-11}


class Timing(NamedTuple):
    figures: dict[str, float]  # Empty if it did not run.
    disagreement: float
    problem: str


def time_model(
    name: str, engines: Iterable[str], small: bool, deadline: float, python: str | Path = sys.executable
) -> dict[str, Timing]:
    """The result has the reference too. `python` runs the engines other than Loadstone."""
    timings: dict[str, Timing] = {}
    with tempfile.TemporaryDirectory() as folder:
        StoredModel(path_of(FOLDER, name, small)).fill(Path(folder))
        for engine in (REFERENCE, *engines):
            if engine.startswith("torch") and not MODELS[name].has_torch_form:
                continue
            if engine.endswith(TF32) and MODELS[name].dtype != "float32":
                continue
            outcome = run_child(
                *("engines", engine, name, "small" if small else "full", folder),
                seconds=max(deadline - time.monotonic(), 0),
                python=sys.executable if engine.startswith("loadstone") else python,
            )
            if outcome.failure:
                timings[engine] = Timing({}, np.nan, outcome.failure)
                if engine == REFERENCE:
                    break
                continue
            result = np.load(Path(folder) / "result.npy")
            if engine == REFERENCE:
                expected = result
            error = disagreement(result, expected) if np.isfinite(expected).all() else np.inf
            tolerance = TOLERANCES["float16" if engine.endswith(TF32) else MODELS[name].dtype]  # Both have 11 bits.
            problem = "" if error <= tolerance else f"it disagrees with the CPU by {error:.2g}"
            timings[engine] = Timing(outcome.messages[0], error, problem)
    return timings
