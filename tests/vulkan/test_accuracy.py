"""The hard cases of tests/accuracy on the device, each element against its float64 bound."""

import itertools
import warnings

import pytest

from accuracy.cases import families, faults_of, make_case
from support import gpu

FAMILIES = families()


def faults_on_gpu(family, seed):
    """None if the CPU would run a node. One case in four runs as written."""
    case = make_case(family, seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*runs none of this model's nodes")
        session = gpu.gpu_session(case.model(), place_all=True, optimize=seed % 4 != 3)
    if gpu.nodes_at(session, "cpu") or not gpu.nodes_at(session, "gpu"):
        return None
    outputs = session.run(None, case.graph.feed)
    assert session.get_device_statistics()["submissions"] > 0
    return [f"{family.__name__} {seed}: {fault}" for fault in faults_of(case, outputs)]


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize(("first", "count"), [(0, 20), pytest.param(1000, 160, marks=pytest.mark.full)])
def test_family(name, first, count):
    """Only the cases that run wholly on the device count."""
    results = (faults_on_gpu(FAMILIES[name], seed) for seed in range(first, first + 4 * count))
    counted = list(itertools.islice((faults for faults in results if faults is not None), count))
    assert not any(counted), "\n".join(itertools.chain(*counted))
    assert len(counted) == count
