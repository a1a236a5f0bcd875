"""The hard cases of tests/accuracy on the device, each element against its float64 bound."""

import itertools
import warnings

import numpy as np
import pytest

from accuracy.cases import Case, families, faults_of, make_case
from accuracy.hard_data import hard, pick, weights
from accuracy.reference import sum_of
from support import gpu
from support.build import Builder


def nibble_product(rng):
    """Four-bit weights, which the device decodes."""
    rows, columns, blocks, size = pick(rng, 1, 3, 20), pick(rng, 5, 40), pick(rng, 1, 3, 70), pick(rng, 16, 32)
    x, scales = hard(rng, rows, blocks * size), weights(rng, columns, blocks)
    codes = rng.integers(16, size=(columns, blocks, size), dtype=np.uint8)
    w = ((codes - np.float32(8)) * scales[..., None]).reshape(columns, -1).T
    g = Builder()
    packed = codes[..., ::2] | codes[..., 1::2] << 4
    name = g.MatMulNBits(g.input(x), packed, scales, K=len(w), N=columns, block_size=size, domain="com.microsoft")
    return Case(g, {name: sum_of(np.matmul, x, w, terms=len(w))})


# Weights with a scale for each block are the CPU's, unless they come as MatMulNBits.
FAMILIES = {name: family for name, family in families().items() if name != "low_bit_product"}
FAMILIES["nibble_product"] = nibble_product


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
@pytest.mark.parametrize(("first", "count"), [(0, 10), pytest.param(1000, 80, marks=pytest.mark.full)])
def test_family(name, first, count):
    """Only the cases that run wholly on the device count."""
    results = (faults_on_gpu(FAMILIES[name], seed) for seed in range(first, first + 4 * count))
    counted = list(itertools.islice((faults for faults in results if faults is not None), count))
    assert not any(counted), "\n".join(itertools.chain(*counted))
    assert len(counted) == count
