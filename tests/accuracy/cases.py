"""Seeded cases from every family, and their check.

A family is a function in the list FAMILIES of a module named `*_cases.py` here. It takes a NumPy generator and gives a
Case. A case is named by its family and its seed, so `python -m accuracy.cases FAMILY FIRST END` repeats one.
"""

import importlib
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from accuracy.reference import mismatch
from support.build import Builder
from support.engines import loadstone_session


@dataclass
class Case:
    graph: Builder
    expected: dict  # For each output's name, a Bounded or an exact array.
    passes: tuple = ()  # The passes, or rules such as "bias/add", that must rewrite it on the CPU.

    def model(self):
        return self.graph.model(*self.expected)


def families():
    modules = sorted(Path(__file__).parent.glob("*_cases.py"))
    found = [family for path in modules for family in importlib.import_module(f"accuracy.{path.stem}").FAMILIES]
    return {family.__name__: family for family in found}


def make_case(family, seed):
    with np.errstate(all="ignore"):
        return family(np.random.default_rng([zlib.crc32(family.__name__.encode()), seed]))


def faults_of(case, outputs):
    with np.errstate(all="ignore"):
        found = {name: mismatch(y, case.expected[name]) for name, y in zip(case.expected, outputs, strict=True)}
    return [f"{name}: {fault}" for name, fault in found.items() if fault]


def faults_on_cpu(case, seed):
    """One case in four runs as written. One in two also runs on three threads, and must give the same bits."""
    optimize = seed % 4 != 3
    model = case.model()
    session = loadstone_session(model, optimize=optimize, threads=1)
    outputs = session.run(None, case.graph.feed)
    faults = faults_of(case, outputs)
    rules = [rule for rule, count in session.get_rewrite_counts().items() if count]
    applied = {*rules, *(rule.split("/")[0] for rule in rules)}
    faults += [f"{name} did not apply" for name in case.passes if optimize and name not in applied]
    if seed % 2 == 0:
        shared = loadstone_session(model, optimize=optimize, threads=3).run(None, case.graph.feed)
        if not all(np.array_equal(a, b, equal_nan=True) for a, b in zip(outputs, shared, strict=True)):
            faults.append("the result depends on the threads")
    return faults


def search(family, seeds):
    """A line for each fault."""
    return [
        f"{family.__name__} {seed}: {fault}" for seed in seeds for fault in faults_on_cpu(make_case(family, seed), seed)
    ]


def main(names, first, end):
    """`names` are families with commas between them, or "all"."""
    known = families()
    chosen = known.values() if names == "all" else [known[name] for name in names.split(",")]
    faults = [line for family in chosen for line in search(family, range(int(first), int(end)))]
    print("\n".join([*faults, f"{len(chosen) * (int(end) - int(first))} cases, {len(faults)} faults"]))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
