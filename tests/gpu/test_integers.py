"""Integers and indices on the device, against NumPy, and at sizes that take several passes."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import loadstone
from support.build import codes, floats, ints, one_node
from support.compare import assert_same
from support.engines import run_loadstone, run_ort
from support.gpu import run_on_gpu
from support.tables import call, table

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TYPES = np.int8, np.uint8, np.int32, np.int64


def run(op_type, *inputs, **keywords):
    return run_on_gpu(*one_node(op_type, *inputs, **keywords), place_all=True)


def hard_integers(dtype):
    """Around each power of two, and some of every length."""
    rng = np.random.default_rng(0)
    near = [
        sign * (2**bits + step) for bits in (0, 7, 8, 24, 31, 32, 53, 62) for step in (-1, 0, 1) for sign in (1, -1)
    ]
    drawn = rng.integers(-(2**63), 2**63, 60) >> rng.integers(64, size=60)
    return np.unique(np.int64([*near, -(2**63), 2**63 - 1, *drawn]).astype(dtype))


@pytest.mark.parametrize("dtype", TYPES)
def test_arithmetic_wraps_round_and_divides_toward_zero(dtype):
    a, b = hard_integers(dtype)[:, None], hard_integers(dtype)
    for op_type, function in {
        "Add": np.add,
        "Sub": np.subtract,
        "Mul": np.multiply,
        "Max": np.maximum,
        "Less": np.less,
        "GreaterOrEqual": np.greater_equal,
        "Equal": np.equal,
        "BitwiseXor": np.bitwise_xor,
    }.items():
        assert_same(run(op_type, a, b), [function(a, b)])
    b = b[b != 0]
    quotients = [
        [abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1) % 2**64 for y in b.tolist()] for x in a[:, 0].tolist()
    ]
    assert_same(run("Div", a, b), [np.uint64(quotients).astype(dtype)])
    assert_same(run("Mod", a, b) + run("Mod", a, b, fmod=1), [np.mod(a, b), np.fmod(a, b)])
    with pytest.raises(loadstone.InvalidArgument, match="the integer 7 is divided by zero"):
        run("Div", dtype([7]), dtype([1, 0]))


@pytest.mark.parametrize("dtype", TYPES)
def test_casts_are_the_cpu_s(dtype):
    # The last lie just above a tie of float32 or bfloat16.
    whole = np.concatenate([hard_integers(dtype), np.int64([2**40 + 2**16 + 1, 2**30 + 2**22 + 1]).astype(dtype)])
    real = np.float32([*hard_integers(np.int64), -0.9, 2.5, -300.7, np.nan, np.inf, -1e30])
    pairs = [
        (whole, other) for other in (*TYPES, np.bool_, np.float32, np.float16, ml_dtypes.bfloat16) if other != dtype
    ]
    for given, wanted in [*pairs, (real, dtype), (real.astype(np.float16), dtype), (real > 0, dtype)]:
        model, feed = one_node("Cast", given, to=helper.np_dtype_to_tensor_dtype(np.dtype(wanted)))
        assert_same(run_on_gpu(model, feed), run_loadstone(model, feed))


def with_ties(dtype, *shape):
    values = (floats(*shape) * 9).round().astype(dtype)
    return values << 33 if dtype == np.int64 else values


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.int64])
@pytest.mark.parametrize(("shape", "axis"), [((40_001,), 0), ((3, 700, 5), 1), ((300, 7), -1), ((4, 1), 1)])
def test_along_an_axis(dtype, shape, axis):
    x, length = with_ties(dtype, *shape), shape[axis]
    assert_same(run("ArgMax", x, axis=axis, keepdims=0), [np.asarray(x.argmax(axis))])
    last = length - 1 - np.flip(x, axis).argmin(axis, keepdims=True)
    assert_same(run("ArgMin", x, axis=axis, select_last_index=1), [last])
    for k, largest in itertools.product({1, min(5, length), length}, (0, 1)):
        order = np.argsort(-x if largest else x, axis, kind="stable").take(range(k), axis)
        model, feed = one_node("TopK", x, ints(k), axis=axis, largest=largest, outputs=2, constants=True)
        assert_same(run_on_gpu(model, feed), [np.take_along_axis(x, order, axis), order])
    if dtype in TYPES:
        assert_same(run("ReduceSum", x, ints(axis)), [x.sum(axis, dtype, keepdims=True)])
        assert_same(run("ReduceMin", x, ints(axis)), [x.min(axis, keepdims=True)])


def test_nan_is_the_largest_and_argmin_finds_it_too():
    x = np.float32([1, -0.0, np.nan, 0, np.inf, np.nan, 1e-45])
    assert_same(run("ArgMax", x) + run("ArgMin", x, select_last_index=1), [ints(2), ints(5)])
    assert_same(run("TopK", x, ints(7), outputs=2)[1], ints(2, 5, 4, 0, 6, 1, 3))


@pytest.mark.parametrize("x", [floats(3, 5000, 2) + 1, with_ties(np.int64, 200, 9, 1)])
def test_running_sums_are_rounded_at_each_step(x):
    assert_same(run("CumSum", x, np.int64(1)), [x.cumsum(1)])
    before = np.concatenate([np.zeros_like(x[:, :1]), x[:, :0:-1].cumsum(1)], 1)
    assert_same(run("CumSum", x, np.int64(-2), exclusive=1, reverse=1), [before[:, ::-1]])


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int64])
def test_repeated_indices_of_a_scatter_apply_in_order(dtype):
    data, updates = with_ties(dtype, 6, 3), with_ties(dtype, 9000, 3)
    indices = np.random.default_rng(0).integers(-3, 2, 9000)
    expected = data.copy()
    for index, update in zip(indices, updates, strict=True):
        expected[index] = update
    assert_same(run("ScatterND", data, indices[:, None], updates), [expected])
    for reduction, function in {"add": np.add, "max": np.maximum}.items():
        function.at(expected := data.copy(), indices, updates)
        assert_same(run("ScatterND", data, indices[:, None], updates, reduction=reduction), [expected])
        assert_same(
            run("ScatterElements", data, indices[:, None].repeat(3, 1), updates, reduction=reduction), [expected]
        )


@pytest.mark.parametrize("index", [7, -8, 2**31 - 9, -(2**40)])
def test_a_bad_index_of_any_operator_is_an_error(index):
    data, tuples, singles = floats(5, 7), np.int64([[0, 1], [4, index]]), np.int64([[0, index]])
    for op_type, inputs, attributes in [
        ("GatherND", (data, tuples), {}),
        ("GatherElements", (data, singles), {"axis": 1}),
        ("ScatterND", (data, tuples, floats(2)), {}),
        ("ScatterElements", (data, singles, floats(1, 2)), {"axis": 1, "reduction": "add"}),
    ]:
        with pytest.raises(loadstone.InvalidArgument, match=r"the index .* is out of range: axis 1 .* -7 to 6"):
            run(op_type, *inputs, **attributes)


def test_a_sum_of_bytes_may_pass_32_bits():
    left, right, one = np.full((2, 40_000), 255, np.uint8), np.full((40_000, 3), 255, np.uint8), np.float32(1)
    (result,) = run("MatMulIntegerToFloat", left, right, one, one, domain="com.microsoft")
    assert_same(result, np.full((2, 3), 255 * 255 * 40_000, np.float32))


@table(
    "case",
    [
        call("MatMulInteger", codes(np.uint8, 2, 131, 77), codes(np.uint8, 77, 67), np.uint8(9), codes(np.uint8, 67)),
        call(
            "ConvInteger",
            codes(np.uint8, 2, 6, 13, 11),
            codes(np.uint8, 70, 3, 3, 2),
            np.uint8(99),
            group=2,
            pads=[1] * 4,
        ),
        call("DynamicQuantizeLinear", floats(50_001) * 3 + 1, outputs=3),
        call("GatherND", with_ties(np.int32, 3, 5, 7, 2), np.int64([[[4, -1], [0, 2]]] * 3), batch_dims=1),
    ],
)
def test_agrees_with_ort(case):
    for constants in (False, True):
        assert_same(run_on_gpu(*case.build(constants)), run_ort(*case.build()))
