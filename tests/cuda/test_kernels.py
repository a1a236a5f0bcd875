"""Each kernel as the driver gets it: its known case, its barriers, and its text with the constants written in."""

import itertools
import re

import numpy as np
import pytest

import loadstone
from devtools import environments
from devtools.shell import ROOT
from support import gpu, simulator
from support.build import codes, floats, ints
from support.engines import run_loadstone, run_python
from support.native import execute
from support.tables import call, microsoft

SHADERS = ROOT / "src" / "gpu" / "shaders"
# The barriers after these lines guard only the rare sums that are worked out again for flushed denormals, which CUDA
# keeps, or for padding.
FOR_FLUSHING = {
    ("attention.glsl", "if (thread_number() == 0) doubtful_queries = 0;"),
    ("attention.glsl", "atomicOr(doubtful_queries, ~0u);"),
    ("row_product.comp", "start_extremes();"),
    ("row_product.comp", "}"),
    ("tiled_product.comp", "share_extremes();"),
}
BARRIERS = [
    (file.name, number)
    for file in sorted(SHADERS.iterdir())
    for number, (before, line) in enumerate(itertools.pairwise(file.read_text(encoding="utf-8").splitlines()), 2)
    if line.strip() == "barrier();" and (file.name, before.strip()) not in FOR_FLUSHING
]


def attention(queries, keys, size=1):
    heads = floats(1, 2, queries, 40), floats(1, 2, keys, 40), floats(1, 2, keys, 70, seed=1)
    return call("Attention", heads[0] * size, heads[1] * size, heads[2], opset=23, scale=size**-2 / 6)


# For each shader, a node that launches it.
CASES = {
    "append": microsoft(
        "GroupQueryAttention",
        *[floats(1, 1, 8)] * 3,
        *[floats(1, 1, 5, 8)] * 2,
        np.int32([5]),
        np.int32(6),
        num_heads=1,
        kv_num_heads=1,
        outputs=3,
    ),
    "exact_reduce": call("ArgMax", floats(5, 700), axis=1),
    "gather": call("Gather", floats(5, 3), ints(1, 4)),
    "grid_sample": call("GridSample", floats(1, 2, 3, 4), floats(1, 2, 2, 2)),
    "integer_map": call("Add", ints(1, 2), ints(3)),
    "integer_product": call("MatMulInteger", codes(np.uint8, 70, 50), codes(np.uint8, 50, 40)),
    "locate": call("GatherND", floats(5, 3), np.int64([[1], [4]])),
    "map": call("Neg", floats(3)),
    "merge": call("TopK", floats(9), ints(3), outputs=2),
    "query_attention": attention(1, 300),
    "recurrent": call("GRU", floats(2, 1, 3), floats(1, 120, 3), floats(1, 120, 40)),
    "reduce": call("ReduceSum", floats(3, 700), ints(1)),
    "resample": call("Resize", floats(3, 4), None, None, ints(5, 7)),
    "rotary": call("RotaryEmbedding", floats(1, 2, 2, 8), floats(6, 4), floats(6, 4), ints(0, 3)[None], opset=23),
    "row_product": call("MatMul", floats(2, 300), floats(300, 40)),
    "rows": call("Softmax", floats(3, 700)),
    "scan": call("CumSum", floats(9), np.int64(0)),
    "scatter": call("ScatterND", floats(5, 3), np.int64([[1]]), floats(1, 3)),
    "tiled_attention": attention(70, 100),
    "tiled_product": call("MatMul", floats(70, 50), floats(50, 70)),
    "window": call("MaxPool", floats(1, 1, 4, 4), kernel_shape=[2, 2]),
}
# These take the slower way, for sums that may overflow.
OVERFLOWING = [
    attention(40, 300, size=2e15),
    attention(1, 300, size=2e15),
    call(
        "Attention",
        *[floats(1, 1, 40, 8)] * 2,
        np.full((1, 1, 40, 8), 3e38, np.float32) * (np.arange(8) == 7),
        opset=23,
    ),
]

SCRIPT = """
import sys, warnings
sys.path += [{tests!r}]
from cuda.test_kernels import CASES, is_right
from support import gpu
with warnings.catch_warnings(record=True) as seen:
    warnings.simplefilter("always")
    print([is_right(CASES[name]) for name in {names!r}], [str(warning.message) for warning in seen])
"""


def is_right(case):
    model, feed = case.build()
    pairs = zip(gpu.gpu_session(model).run(None, feed), run_loadstone(model, feed), strict=True)
    return all(np.allclose(actual, expected, 1e-4, 1e-4) for actual, expected in pairs)


def in_another_process(names, folder):
    return run_python(SCRIPT.format(tests=str(ROOT / "tests"), names=names), folder)


def test_each_shader_has_a_case():
    assert sorted(CASES) == sorted(file.stem for file in SHADERS.glob("*.comp"))


@pytest.mark.parametrize("shader", CASES)
def test_a_kernel_that_does_not_work_is_found_before_it_gives_an_answer(simulated, shader, tmp_path, monkeypatch):
    monkeypatch.setenv("LOADSTONE_SIMULATED_FAULT", f"skip {shader}")
    assert re.fullmatch(r"\[True\] \[.[^\]]*cannot be trusted[^\]]*\]\n", in_another_process([shader], tmp_path))


def test_the_text_with_its_constants_assembles_with_no_spills(simulated, tmp_path, monkeypatch):
    monkeypatch.setenv("LOADSTONE_SIMULATED_PTX_FOLDER", str(tmp_path))
    assert in_another_process(list(CASES), tmp_path) == f"{[True] * len(CASES)} []\n"
    files = sorted(tmp_path.glob("*.ptx"))
    assert {re.sub(r"(_\d+)*-.*", "", file.name) for file in files} == set(CASES)
    for file in files:
        options = ["--warn-on-spills", "--warning-as-error", f"--gpu-name={gpu.DEVICE}"]
        execute(environments.ptxas(), *options, file, "--output-file", tmp_path / "kernel.cubin")


@pytest.fixture(scope="module")
def every_kernel():
    """Cases that pass. So the known cases have run before a barrier is taken out."""
    cases = [*CASES.values(), *OVERFLOWING] * gpu.IS_SIMULATED
    assert all(map(is_right, cases))
    return cases


@pytest.mark.parametrize(("file", "line"), BARRIERS)
def test_the_simulator_would_notice_a_missing_barrier(simulated, every_kernel, file, line):
    simulator.set_fault(f"skip {file}:{line}")
    try:
        is_noticed = not all(map(is_right, every_kernel))
    except loadstone.EPFail as error:  # Threads went to different barriers.
        is_noticed = "CUDA_ERROR_LAUNCH_FAILED" in str(error)
    assert is_noticed
