"""Small models, each with its inputs and with a value and a bound for every element of its outputs."""

from __future__ import annotations

import json
import sys
import time
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpu_check.children import FOLDER, run_child, send
from gpu_check.seeded import Array
from suite.agreement import first_fault

FILE = "cases.npz"


class SmallCase(NamedTuple):
    name: str
    model: bytes
    feed: dict[str, Array]
    expected: list[tuple[Array, Array]]  # The value and the allowed error of each output.
    optimize: bool = True


class Tally(NamedTuple):
    passed: int  # With a node on the GPU.
    left_to_cpu: int
    faults: list[str]
    not_run: int


def write(cases: Iterable[SmallCase], path: Path) -> None:
    index: list[Any] = []
    arrays: dict[str, Any] = {}
    for n, case in enumerate(cases):
        index.append([case.name, list(case.feed), len(case.expected), case.optimize])
        arrays[f"{n}/model"] = np.frombuffer(case.model, np.uint8)
        arrays |= {f"{n}/input{i}": x for i, x in enumerate(case.feed.values())}
        arrays |= {f"{n}/output{i}": np.stack(pair) for i, pair in enumerate(case.expected)}
    np.savez_compressed(path, index=json.dumps(index), **arrays)


def _check(case: SmallCase, provider: str) -> list[str] | None:
    """Its faults, or None if the provider takes none of its nodes."""
    import loadstone

    options = loadstone.SessionOptions()
    if not case.optimize:
        options.graph_optimization_level = loadstone.GraphOptimizationLevel.ORT_DISABLE_ALL
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*runs none of this model's nodes")
        session = loadstone.InferenceSession(case.model, options, providers=[(provider, {"place_all": 1})])
    if not any(node.site == "gpu" for node in session.get_placement()):
        return None
    with np.errstate(all="ignore"):
        faults = [first_fault(y, *pair) for y, pair in zip(session.run(None, case.feed), case.expected, strict=True)]
    return [f"output {i}: {fault}" for i, fault in enumerate(faults) if fault]


def _check_here(provider: str, first: str, step: str) -> None:
    archive = np.load(FOLDER / FILE)
    for n, (name, inputs, outputs, optimize) in [*enumerate(json.loads(str(archive["index"])))][
        int(first) :: int(step)
    ]:
        feed = {key: archive[f"{n}/input{i}"] for i, key in enumerate(inputs)}
        expected = [(pair[0], pair[1]) for pair in (archive[f"{n}/output{i}"] for i in range(outputs))]
        send(_check(SmallCase(name, archive[f"{n}/model"].tobytes(), feed, expected, optimize), provider))


def check(provider: str, step: int, seconds: float) -> Tally:
    """Takes one case in `step`. A case that ends its process is a fault, and a new process goes on after it."""
    with np.load(FOLDER / FILE) as archive:
        names = [entry[0] for entry in json.loads(str(archive["index"]))][::step]
    results: list[list[str] | None] = []
    deadline = time.monotonic() + seconds
    while len(results) < len(names) and (left := deadline - time.monotonic()) > 0:
        outcome = run_child("small_cases", provider, len(results) * step, step, seconds=left)
        results += outcome.messages
        if outcome.failure and time.monotonic() < deadline:
            if len(results) == len(names):
                names.append("The process's exit")
            results.append([outcome.failure])
    faults = [f"{name}: {found[0]}" for name, found in zip(names, results, strict=False) if found]
    return Tally(results.count([]), results.count(None), faults, len(names) - len(results))


if __name__ == "__main__":
    _check_here(*sys.argv[1:])
