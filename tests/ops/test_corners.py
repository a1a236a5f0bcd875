"""Inputs that the standard leaves open or that ORT reads its own way. docs/operators.md says whose answer counts."""

import itertools

import numpy as np
import pytest

from support.build import Builder, floats, ints, parse, ramp
from support.compare import assert_same
from support.engines import run_loadstone, run_ort
from support.tables import call, check, microsoft, table

f32 = np.float32
nan, inf = np.nan, np.inf
NINE = ramp(1, 1, 3, 3) + 1
WILD_GRID = f32([[[[nan, 0], [inf, 0], [-inf, 0]]]])
TENTHS = np.stack([f32(np.arange(-12, 13) / 10), np.zeros(25, f32)], -1)[None, None]


def recurrent(op_type, gates, lengths):
    states = [floats(1, 2, 2)] * (2 if op_type == "LSTM" else 1)
    weights = floats(1, 2 * gates, 2), floats(1, 2 * gates, 2, seed=1)
    inputs = floats(2, 2, 2), *weights, None, np.int32(lengths), *states
    return call(op_type, *inputs, hidden_size=2, outputs=1 + len(states))


def normalizer(locale, action):
    return call("StringNormalizer", np.array(["Éé", "Ii"], object), locale=locale, case_change_action=action)


@table(
    "case",
    [
        *(
            call("Slice", ramp(4), kind([start]), kind([np.iinfo(widest).max]), kind([0]), kind([step]))
            for kind, widest in ((np.int64, np.int64), (np.int64, np.int32), (np.int32, np.int32))
            for start, step in ((-1, -1), (2, -2), (1, 1))
        ),
        call("Squeeze", ramp(1, 2, 1), ints()),
        *(call("ReduceSum", f32(-3), ints(axis)) for axis in (0, -1)),
        *(
            recurrent(op_type, gates, lengths)
            for op_type, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4))
            for lengths in ([0, 2], [0, 0])
        ),
        call("Hardmax", f32([[2, nan, 7], [nan, 2, 7], [2, 7, nan]])),
        *(call("Dropout", ramp(2), outputs=2, opset=opset) for opset in (7, 10, 12)),
        call("Det", f32([[0, nan], [0, 1]])),
        *(
            call("GridSample", ramp(1, 1, 1, 10), TENTHS, mode="nearest", padding_mode=padding)
            for padding in ("zeros", "border")
        ),
        call("DeformConv", ramp(1, 1, 1, 2), f32([[[[1]]]]), f32([nan, inf, 0, 0]).reshape(1, 2, 1, 2)),
        call("RoiAlign", np.where(NINE == 1, f32(nan), NINE), f32([[0, 0, 2, 2]]), ints(0), mode="max"),
        *(
            microsoft("Tokenizer", np.empty(shape, object), mark=1, mincharnum=1, pad_value="#", tokenexp="a")
            for shape in (0, (2, 0), (0, 2))
        ),
        normalizer("C", "UPPER"),
        normalizer("C", "LOWER"),
    ],
)
def test_as_ort(case):
    check(case, run_ort)


@table(
    ("case", "expected"),
    [
        (call("ArgMax", f32([2, nan, 7])), ints(1)),
        (call("ArgMin", f32([2, nan, 7])), ints(1)),
        (call("ReduceMax", f32([2, nan, 7])), f32([nan])),
        (call("ReduceMean", ramp(2, 0), ints(1), keepdims=0), f32([nan, nan])),
        (call("ScatterElements", f32([1, nan, 3]), ints(0, 1), f32([nan, 1]), reduction="max"), f32([nan, nan, 3])),
        (call("Unique", f32([nan, 2, nan, 2])), f32([2, nan, nan])),
        (call("NonZero", f32(3)), np.zeros((0, 1), np.int64)),
        (call("Pow", ints(3, 7), ints(39, 22)), ints(3**39, 7**22)),
        (call("Einsum", ints(2**60 + 1, 1), equation="i->"), np.int64(2**60 + 2)),
        (call("HannWindow", np.int64(1), periodic=0), f32([1])),
        (call("AffineGrid", f32(np.eye(2, 3)[None]), ints(1, 1, 1, 2), align_corners=1), f32([[[[-1, 0], [1, 0]]]])),
        *(
            (call("GridSample", NINE, WILD_GRID, mode=mode, padding_mode=padding), f32([[[values]]]))
            for mode, padding, values in [
                ("linear", "zeros", [nan] * 3),
                ("linear", "border", [4, 6, 4]),
                ("linear", "reflection", [4, 4, 4]),
                ("nearest", "zeros", [0, 0, 0]),
                ("nearest", "border", [4, 6, 4]),
                ("cubic", "border", [nan] * 3),
            ]
        ),
        (
            call("GridSample", ramp(1, 1, 1, 10), TENTHS[:, :, -1:], mode="nearest", padding_mode="reflection"),
            f32([[[[8]]]]),
        ),
        (
            call("Resize", np.uint8([[[[0, 1, 4, 9]]]]), None, None, ints(1, 1, 1, 7), mode="linear"),
            np.uint8([[[[0, 0, 1, 3, 4, 7, 9]]]]),
        ),
    ],
)
def test_as_pytorch(case, expected):
    """The values are from PyTorch 2.10 on the CPU."""
    check(case, expected)


@table(
    ("case", "expected"),
    [
        (call("Mean", f32([[3e38], [inf]]), f32([3e38, 0]), f32(3e38)), f32([[3e38, 2e38], [inf, inf]])),
        (call("RoiAlign", np.full((1, 1, 4, 4), 3e38, f32), f32([[0, 0, 4, 4]]), ints(0)), f32([[[[3e38]]]])),
        (call("Resize", ints(2**60 + 1), None, f32([1]), mode="linear"), ints(2**60 + 1)),
        (normalizer("tr_TR.UTF-8", "UPPER"), np.array(["ÉÉ", "I\u0130"], object)),
        (normalizer("tr_TR.UTF-8", "LOWER"), np.array(["éé", "\u0131i"], object)),
    ],
)
def test_as_defined(case, expected):
    check(case, expected)


@pytest.mark.parametrize("dtype", [np.int8, np.int32])
def test_linear_resize_of_signed_integers_rounds_toward_zero(dtype):
    check(call("Resize", dtype([[[[-23, 18, 1, -6]]]]), None, f32([1, 1, 1, 4]), mode="linear"), run_ort)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_the_edges_of_a_crop_fall_as_in_ort(mode):
    for size, (start, end) in itertools.product((6, 10, 19), [(0.2, 1), (-0.2, 1), (0, 0.7)]):
        region = f32([0, 0, 0, start, 1, 1, 1, end])
        for wanted in (size, 14, 15, 22):
            inputs = ramp(1, 1, 1, size) + 1, region, None, ints(1, 1, 1, wanted)
            check(call("Resize", *inputs, mode=mode, coordinate_transformation_mode="tf_crop_and_resize"), run_ort)


@pytest.mark.parametrize("rounding", ["round_prefer_ceil", "round_prefer_floor", "floor", "ceil"])
def test_symmetric_nearest_resize_breaks_ties_as_in_ort(rounding):
    mapping = {"coordinate_transformation_mode": "half_pixel_symmetric", "nearest_mode": rounding}
    for size, scale in itertools.product((7, 11, 16), (0.6, 1 / 3, 1.7)):
        check(call("Resize", ramp(size), None, f32([scale]), **mapping), run_ort)


@pytest.mark.parametrize("declared", ["s", "int64[] s"])
@pytest.mark.parametrize("source", ["x", "t"])
def test_a_loop_that_never_runs_infers_its_scan_output(declared, source):
    model = parse(f"""g (int64 n, bool k, int64[2] x) => (z, y) {{
        z, y = Loop(n, k, x) <body = b (int64 i, bool c, int64[] t) => (bool d, u, {declared}) {{
            d = Identity(c)  u = Neg(t)  s = Neg({source}) }}> }}""")
    feed = {"n": np.array(0), "k": np.array(True), "x": ints(1, 2)}
    for optimize in (False, True):
        assert_same(run_loadstone(model, feed, optimize=optimize), run_ort(model, feed))


def test_a_rewrite_knows_that_an_empty_list_squeezes_every_axis():
    g = Builder()
    y = g.Transpose(g.Squeeze(g.input(ramp(2, 1, 3), declared=["a", "b", "c"]), ints()))
    y = g.Softmax(y, axis=1)
    assert_same(run_loadstone(g.model(y), g.feed), run_ort(g.model(y), g.feed), 1e-5)
