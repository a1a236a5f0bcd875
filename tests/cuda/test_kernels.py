"""Each kernel as the driver gets it: its known case, its barriers, and its text with the constants written in."""

import itertools
import re

import numpy as np
import pytest

import loadstone
from devtools import environments
from devtools.shell import ROOT
from support import gpu, simulator
from support.build import Builder, codes, floats, ints
from support.engines import run_loadstone, run_python
from support.native import execute
from support.tables import Call, call, microsoft

SHADERS = [*sorted((ROOT / "src" / "gpu" / "shaders").iterdir()), *sorted((ROOT / "src" / "cuda").rglob("*.comp"))]
HAS_MATRICES = gpu.DEVICE != "sm_61"
# The barriers after these lines guard only what says that a sum is to be worked out again for its tiny factors.
FOR_FLUSHING = {
    ("join_attention.comp", "if (summary.w >= kSignBit) doubt(0);"),
    ("row_product.comp", "start_extremes();"),
    ("tiled_attention.comp", "UNROLL for (int q = 0; q < 4; ++q) totals[q] = sum_of_lanes(totals[q], kQuads);"),
    ("tiled_attention.comp", "if (has_huge_feature()) doubt_all();"),
}
BARRIERS = [
    (file.name, number)
    for file in SHADERS
    for number, (before, line) in enumerate(itertools.pairwise(file.read_text(encoding="utf-8").splitlines()), 2)
    if line.endswith(" barrier();") and (file.name, before.strip()) not in FOR_FLUSHING
]


def halves(case):
    return Call(case.op_type, tuple(map(np.float16, case.inputs)), case.keywords)


class GroupNorm:
    """Only an image that is channels-last already takes the one pass."""

    @staticmethod
    def build(_constants):
        g = Builder()
        image = g.MaxPool(g.input(floats(1, 4, 30, 30)), kernel_shape=[1, 1])
        return g.model(g.GroupNormalization(image, floats(4), floats(4), num_groups=2)), g.feed


def attention(queries, keys, size=1, width=70):
    heads = floats(1, 2, queries, 40), floats(1, 2, keys, 40), floats(1, 2, keys, width, seed=1)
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
    "join_attention": attention(4, 5000, width=200),
    "locate": call("GatherND", floats(5, 3), np.int64([[1], [4]])),
    "map": call("Neg", floats(3)),
    "merge": call("TopK", floats(9), ints(3), outputs=2),
    "moments": GroupNorm,
    "norm_factors": GroupNorm,
    "query_attention": call("Attention", floats(1, 8, 1, 40), floats(1, 1, 300, 40), floats(1, 1, 300, 72), opset=23),
    "recurrent": call("GRU", floats(2, 1, 3), floats(1, 120, 3), floats(1, 120, 40)),
    "reduce": call("ReduceSum", floats(3, 700), ints(1)),
    "resample": call("Resize", floats(3, 4), None, None, ints(5, 7)),
    "rotary": call("RotaryEmbedding", floats(1, 2, 2, 8), floats(6, 4), floats(6, 4), ints(0, 3)[None], opset=23),
    "row_product": call("MatMul", floats(2, 300), floats(300, 40)),
    "rows": call("Softmax", floats(3, 700)),
    "scan": call("CumSum", floats(9), np.int64(0)),
    "scatter": call("ScatterND", floats(5, 3), np.int64([[1]]), floats(1, 3)),
    "sum_parts": call("MatMul", floats(20, 3000) / 8, floats(3000, 20)),
    "tiled_attention": attention(70, 100),
    "tiled_product": call("MatMul", floats(70, 50), floats(50, 70)),
    "window": call("MaxPool", floats(1, 1, 4, 4), kernel_shape=[2, 2]),
}
ON_MATRICES = {
    "matrix_attention": halves(attention(70, 200, width=64)),
    "matrix_integer_product": call("MatMulInteger", codes(np.uint8, 140, 200), codes(np.uint8, 200, 40), np.uint8(3)),
    "matrix_product": halves(call("MatMul", floats(70, 150), floats(150, 70))),
    "matrix_row_product": halves(call("Gemm", floats(3, 600), floats(40, 600), transB=1)),
}
ALL_CASES = CASES | ON_MATRICES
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
from cuda.test_kernels import ALL_CASES, is_right
from support import gpu
with warnings.catch_warnings(record=True) as seen:
    warnings.simplefilter("always")
    print([is_right(ALL_CASES[name]) for name in {names!r}], [str(warning.message) for warning in seen])
"""


def is_right(case):
    model, feed = case.build(False)
    pairs = zip(gpu.gpu_session(model).run(None, feed), run_loadstone(model, feed), strict=True)
    return all(np.allclose(x, expected, *[4e-3 if x.dtype == np.float16 else 1e-4] * 2) for x, expected in pairs)


def in_another_process(names, folder):
    return run_python(SCRIPT.format(tests=str(ROOT / "tests"), names=names), folder)


def test_each_shader_has_a_case():
    assert sorted(ALL_CASES) == sorted(file.stem for file in SHADERS if file.suffix == ".comp")


@pytest.mark.parametrize("shader", CASES)
def test_a_kernel_that_does_not_work_is_found_before_it_gives_an_answer(simulated, shader, tmp_path, monkeypatch):
    monkeypatch.setenv("LOADSTONE_SIMULATED_FAULT", f"skip {shader}")
    printed = in_another_process([shader], tmp_path)
    assert (printed[:8], printed.count("cannot be trusted")) == ("[True] [", 1)


@pytest.mark.parametrize("shader", ON_MATRICES)
def test_a_matrix_kernel_that_does_not_work_gives_way_to_the_plain_one(simulated, shader, tmp_path, monkeypatch):
    monkeypatch.setenv("LOADSTONE_SIMULATED_GPU", "sm_86")
    monkeypatch.setenv("LOADSTONE_SIMULATED_FAULT", f"skip {shader}")
    printed = in_another_process([shader], tmp_path)
    assert re.fullmatch(rf"\[True\] \[.[^\]]*its kernel {shader}[^\]]* slower kernel takes its place..\]\n", printed)


def test_the_text_with_its_constants_assembles_with_no_spills(simulated, tmp_path, monkeypatch):
    monkeypatch.setenv("LOADSTONE_SIMULATED_PTX_FOLDER", str(tmp_path))
    names = [*CASES, *ON_MATRICES]
    assert in_another_process(names, tmp_path) == f"{[True] * len(names)} []\n"
    files = sorted(tmp_path.glob("*.ptx"))
    launched = set(names) - ({"integer_product"} if HAS_MATRICES else set(ON_MATRICES))
    assert {re.sub(r"(_\d+)*_sm.*", "", file.name) for file in files} >= launched
    for file in files:
        options = ["--warn-on-spills", "--warning-as-error", f"--gpu-name={gpu.DEVICE}"]
        execute(environments.ptxas(), *options, file, "--output-file", tmp_path / "kernel.cubin")


@pytest.fixture(scope="module")
def every_kernel():
    """Cases that pass. So the known cases have run before a barrier is taken out."""
    cases = [*ALL_CASES.values(), *OVERFLOWING] * gpu.IS_SIMULATED
    assert all(map(is_right, cases))
    return cases


@pytest.mark.parametrize(("file", "line"), BARRIERS * HAS_MATRICES or BARRIERS[:1])
def test_the_simulator_would_notice_a_missing_barrier(simulated, every_kernel, file, line):
    simulator.set_fault(f"skip {file}:{line}")
    try:
        is_noticed = not all(map(is_right, every_kernel))
    except loadstone.EPFail as error:  # Threads went to different barriers.
        is_noticed = "CUDA_ERROR_LAUNCH_FAILED" in str(error)
    assert is_noticed
