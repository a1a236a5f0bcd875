"""The loops for every element type agree with NumPy, at sizes that reach their vectors, tails and pieces."""

import subprocess
import sys

import numpy as np
import pytest
from onnx import helper

from support.build import codes, floats, ints
from support.compare import assert_same
from support.engines import run_loadstone, run_ort, with_package
from support.tables import call, check, table

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INTEGERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
FLOATS = ["f2", "f4", "f8"]
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -0.5, 1.5, 2.5, 1, -1, 1e-40, 3e4]
BROADCASTS = [((5003,), (5003,)), ((70, 131), ()), ((3001, 3), (3,)), ((9, 1, 37), (4, 1)), ((1,), (2, 9001))]
# Long lines, lines side by side, short lines, and fewer of them than a vector has lanes.
AXES = [((5, 131), 1), ((3, 7, 1043), 1), ((301, 3), 1), ((37, 2), 0), ((600, 9), 0)]


def hard(dtype, *shape, seed=0, share=0.05):
    """With ties, and for floats every kind of special value."""
    generator = np.random.default_rng([seed, *shape])
    if dtype == "?":
        return np.asarray(generator.random(shape) < 0.5)
    is_special = generator.random(shape) < share
    if dtype in INTEGERS:
        return np.where(is_special, codes(dtype, *shape, seed=seed), generator.integers(0, 70, shape).astype(dtype))
    return np.where(is_special, generator.choice(SPECIAL, shape), floats(*shape, seed=seed) * 3).astype(dtype)


def result(*arguments, **keywords):
    (only,) = run_loadstone(*call(*arguments, **keywords).build())
    return only


def shift_left(a, b):
    return np.where((b >= 0) & (b < 8 * a.itemsize), a << b, 0).astype(a.dtype)


OF_NUMBERS = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Max": np.maximum,
    "Min": np.minimum,
    "Equal": np.equal,
    "Less": np.less,
    "Greater": np.greater,
    "LessOrEqual": np.less_equal,
    "GreaterOrEqual": np.greater_equal,
}
OF_INTEGERS = {"BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or, "BitwiseXor": np.bitwise_xor}
OF_BOOLS = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor, "Equal": np.equal}


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS, "?"])
def test_pairs(dtype):
    functions = OF_BOOLS if dtype == "?" else OF_NUMBERS | (OF_INTEGERS if dtype in INTEGERS else {"Div": np.divide})
    for first, second in BROADCASTS:
        a, b = hard(dtype, *first), hard(dtype, *second, seed=1)
        for name, function in functions.items():
            assert_same(result(name, a, b), function(a, b))
        mask = hard("?", *second)
        assert_same(result("Where", mask, a, b), np.where(mask, a, b))
        if dtype in INTEGERS:
            assert_same(result("BitShift", a, b, direction="LEFT"), shift_left(a, b))
            assert_same(result("BitShift", a, b, direction="RIGHT"), a >> b)


EXACT = {"Abs": np.abs, "Neg": np.negative, "Sign": np.sign, "Relu": lambda x: np.maximum(x, 0)}
EXACT_FOR_FLOATS = {"Floor": np.floor, "Ceil": np.ceil, "Round": np.rint, "IsNaN": np.isnan, "IsInf": np.isinf}
ROUNDED = {
    "Acos": np.arccos,
    "Asin": np.arcsin,
    "Atan": np.arctan,
    "Tanh": np.tanh,
    "Acosh": np.arccosh,
    "Asinh": np.arcsinh,
    "Atanh": np.arctanh,
    "Cosh": np.cosh,
    "Sinh": np.sinh,
    "Tan": np.tan,
    "Softsign": lambda x: x / (1 + abs(x)),
    "Celu": lambda x: np.where(x < 0, np.expm1(x), x),
}


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS])
def test_functions(dtype):
    x = hard(dtype, 4099)
    for name, function in (EXACT | (EXACT_FOR_FLOATS if dtype in FLOATS else {})).items():
        assert_same(result(name, x), function(x))
    assert_same(result("Clip", x, np.array(1, dtype), np.array(5, dtype)), x.clip(1, 5))
    for name, function in ROUNDED.items() if dtype in FLOATS else ():
        limits = np.finfo(dtype)
        assert_same(result(name, x), function(x.astype("f8")).astype(dtype), 8 * limits.eps, limits.smallest_subnormal)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_functions_on_both_sides_of_their_vector_range(dtype):
    limits = np.finfo(dtype)
    sizes = np.geomspace(float(limits.smallest_subnormal), float(limits.max) / 2, 9001)
    near_poles = np.arange(1, 70) * np.pi / 2
    x = np.concatenate([sizes, np.linspace(0, 120, 9001), 1 - np.geomspace(1e-9, 1, 99), near_poles]).astype(dtype)
    x = np.concatenate([x, -x, 1 + x])
    functions = {name: ROUNDED[name] for name in ("Acosh", "Asinh", "Atanh", "Cosh", "Sinh", "Tan")}
    functions |= {"Expm1": np.expm1, "Log1p": np.log1p}
    if dtype == "f8":
        functions |= {"Exp": np.exp, "Log": np.log, "Sin": np.sin, "Cos": np.cos, "Sqrt": np.sqrt}
    for name, function in functions.items():
        actual = result(name, x, opset=29 if name in ("Expm1", "Log1p") else 21)
        expected = function(x.astype("f8")).astype(dtype)
        assert_same(actual, expected, 8 * limits.eps, limits.smallest_subnormal)
        assert (np.signbit(actual) == np.signbit(expected))[expected == 0].all(), name


def test_powers_are_rounded_once():
    for a, b in [(hard("f4", 5003), hard("f4", 5003, seed=1)), (abs(floats(41, 1)) * 1e6, floats(53) * 8)]:
        assert_same(result("Pow", a, b), (a.astype("f8") ** b).astype("f4"), 2**-23, 2e-45)
    bases, exponents = np.arange(1, 11, dtype="f4")[:, None], np.arange(8, dtype="f4")
    assert_same(result("Pow", bases, exponents), (bases.astype("i8") ** exponents.astype("i8")).astype("f4"))


def test_remainders_of_floats_are_exact():
    divisors = hard("f4", 5003, seed=1)
    multiples = divisors * np.geomspace(1, 2**26, 5003).round().astype("f4")
    for a in (hard("f4", 5003), multiples, np.nextafter(multiples, np.float32(0))):
        actual, expected = result("Mod", a, divisors, fmod=1), np.fmod(a, divisors)
        assert_same(actual, expected)
        assert (np.signbit(actual) == np.signbit(expected))[expected == 0].all()


def test_a_cast_to_int64_past_32_bits():
    x = np.concatenate([floats(37) * 1e5, np.float32([2**31, -(2**31), 3e18]), floats(37) * 1e10]).astype("f4")
    assert_same(result("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype("i8"))), x.astype("i8"))


@pytest.mark.parametrize("dtype", ["u1", "i2"])
def test_transposes_of_small_elements(dtype):
    for shape in [(16, 16), (17, 35), (7, 200), (131, 77)]:
        assert_same(result("Transpose", codes(dtype, *shape)), codes(dtype, *shape).T)


@pytest.mark.parametrize("dtype", ["i4", "i8", "u8"])
def test_products_of_integers_wrap(dtype):
    for rows, depth, columns in [(1, 300, 131), (13, 300, 37), (3, 3, 3)]:
        a, b = codes(dtype, rows, depth), codes(dtype, depth, columns)
        assert_same(result("MatMul", a, b), a @ b)


def test_distances_of_close_rows_do_not_cancel():
    a = floats(37, 300) + 1000
    b = np.concatenate([a, np.nextafter(a[:5], np.float32(0))])
    expected = np.linalg.norm(a.astype("f8")[:, None] - b, axis=2).astype("f4")
    assert_same(result("CDist", a, b, metric="euclidean", domain="com.microsoft"), expected, 2**-23)


@pytest.mark.parametrize("equation", ["bij->bj", "bij->j", "bij->b", "bij->jb", "bij->i", "bij->"])
def test_einsum_sums_any_axes(equation):
    x = codes("i1", 3, 40, 37).astype("f4")
    assert_same(result("Einsum", x, equation=equation), np.einsum(equation, x))


@pytest.mark.parametrize("axis", [0, 1])
def test_log_sum_exp_of_many_lines_and_long_ones(axis):
    for x in (floats(1500, 3) * 50, floats(37, 1100) * 50):
        expected = np.logaddexp.reduce(x.astype("f8"), axis, keepdims=True).astype("f4")
        assert_same(result("ReduceLogSumExp", x, ints(axis)), expected, 2**-22)


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_of_a_long_line(largest):
    x = hard("f4", 5003, share=0.002)
    order = np.argsort(np.where(np.isnan(x), 1e99, x.astype("f8").clip(-1e98, 1e98)) * (1 - 2 * largest), kind="stable")
    for count in (3, 50):
        assert_same(run_loadstone(*call("TopK", x, ints(count), largest=largest, outputs=2).build())[1], order[:count])


def test_suppression_of_boxes_that_are_spread_by_class():
    generator = np.random.default_rng(0)
    corners = generator.random((1, 3000, 2)) * 100 + generator.integers(0, 9, (1, 3000, 1)) * 150
    sizes = generator.random((1, 3000, 2)) ** 8 * 900 + 9
    boxes = np.concatenate([corners, corners + sizes], axis=2).astype("f4")
    for centred in (0, 1):
        limits = ints(3000), np.float32([0.3])
        check(call("NonMaxSuppression", boxes, floats(1, 1, 3000), *limits, center_point_box=centred), run_ort)


def test_tanh_is_within_a_few_last_places_and_reaches_1():
    x = np.concatenate([np.linspace(-12, 12, 100_001), np.geomspace(1e-38, 1e38, 999)]).astype("f4")
    y = result("Tanh", x)
    assert_same(y, np.tanh(x.astype("f8")).astype("f4"), 5e-7)
    assert (abs(y) <= 1).all()
    assert (abs(y[abs(x) > 9.1]) == 1).all()


@pytest.mark.parametrize("source", ["f2", "f4", "f8", "i1", "u1", "i4", "i8", "?"])
def test_casts(source):
    for target in map(np.dtype, ["f2", "f4", "f8", "i1", "u1", "i4", "i8", "?"]):
        x = hard(source, 9001)
        if source in FLOATS and target.kind in "iu":
            x = np.nan_to_num(x, posinf=7, neginf=7).clip(0 if target.kind == "u" else -100, 100)
        assert_same(result("Cast", x, to=helper.np_dtype_to_tensor_dtype(target)), x.astype(target))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "u1", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize(("shape", "axis"), AXES)
def test_along_an_axis(dtype, shape, axis):
    x, is_float = hard(dtype, *shape, share=0.5 / shape[axis]), dtype in FLOATS
    wide = x.astype("f8") if is_float else x
    expected = {"Max": wide.max(axis), "Min": wide.min(axis), "Sum": wide.sum(axis), "L1": abs(wide).sum(axis)}
    for name, totals in (expected | {"SumSquare": (wide * wide).sum(axis)}).items():
        assert_same(result(f"Reduce{name}", x, ints(axis), keepdims=0), totals.astype(dtype), 1e-6, 1e-9)
    for name, find in (("ArgMax", np.argmax), ("ArgMin", np.argmin)):
        assert_same(result(name, x, axis=axis, keepdims=0), find(x, axis))
        last = shape[axis] - 1 - find(np.flip(x, axis), axis)
        assert_same(result(name, x, axis=axis, keepdims=0, select_last_index=1), last)
    sums = np.cumsum(x, axis, dtype)
    assert_same(result("CumSum", x, np.int64(axis)), sums)
    before = np.concatenate([np.zeros_like(x.take([0], axis)), np.delete(sums, -1, axis)], axis)
    assert_same(
        result("CumSum", np.flip(x, axis).copy(), np.int64(axis), exclusive=1, reverse=1), np.flip(before, axis)
    )
    order = np.argsort(x, axis, kind="stable")
    for k in {min(k, shape[axis]) for k in (1, 5, 20, 400)}:
        least, places = run_loadstone(*call("TopK", x, ints(k), axis=axis, largest=0, outputs=2).build())
        assert_same(places, order.take(range(k), axis))
        assert_same(result("TopK", x, ints(k), axis=axis), np.flip(np.sort(x, axis), axis).take(range(k), axis))
        assert_same(least, np.take_along_axis(x, places, axis))


@pytest.mark.parametrize(("shape", "axis"), AXES)
def test_softmax(shape, axis):
    x = hard("f4", *shape, share=0.5 / shape[axis])
    distances = x.astype("f8") - x.max(axis, keepdims=True)
    weights = np.exp(distances)
    assert_same(result("Softmax", x, axis=axis), (weights / weights.sum(axis, keepdims=True)).astype("f4"), 1e-5, 1e-44)
    others = np.delete(np.sort(weights, axis), -1, axis).sum(axis, keepdims=True) + 0 * weights.max(axis, keepdims=True)
    assert_same(result("LogSoftmax", x, axis=axis), (distances - np.log1p(others)).astype("f4"), 1e-5, 1e-44)


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8", "c16", "O"])
def test_transposes(dtype):
    for shape, order in (
        ((67, 131), (1, 0)),
        ((2, 1100, 3), (0, 2, 1)),
        ((3, 1100), (1, 0)),
        ((5, 2, 9, 2), (3, 1, 0, 2)),
    ):
        x = np.arange(np.prod(shape)).reshape(shape).astype(str if dtype == "O" else dtype).astype(dtype)
        assert_same(result("Transpose", x, perm=order), x.transpose(order))


@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 7, 3), (13, 600, 19), (5, 0, 4), (64, 256, 16)])
def test_products_of_doubles(rows, depth, columns):
    a, b = floats(rows, depth, dtype="f8"), floats(depth, columns, dtype="f8", seed=1)
    assert_same(result("MatMul", a, b), a @ b, 0, 1e-12)
    assert_same(result("Gemm", a.T.copy(), b.T.copy(), transA=1, transB=1), a @ b, 0, 1e-12)


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
@pytest.mark.parametrize(("width", "third"), [(9, 3), (41, 3), (41, 39), (41, 5)])
def test_a_few_updates_leave_the_other_elements_alone(reduction, width, third):
    data, rows, updates = hard("f4", 40, width), ints(3, -1, third, 7), floats(4, width)
    expected = data.astype("f8" if reduction == "mul" else "f4")
    {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}[reduction].at(expected, rows, updates)
    assert_same(result("ScatterND", data, rows[:, None], updates, reduction=reduction), expected.astype("f4"))


@pytest.mark.parametrize("op_type", ["ScatterND", "ScatterElements"])
def test_many_updates_of_one_element_are_not_lost(op_type):
    count = 1 << 12
    indices = np.zeros((count, 1) if op_type == "ScatterND" else count, np.int64)
    totals = result(op_type, np.float32([2**24, 5]), indices, np.ones(count, "f4"), reduction="add")
    assert_same(totals, np.float32([2**24 + count, 5]))


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_long_runs_of_indices(dtype):
    data, places = floats(3, 700), np.random.default_rng(0).integers(-700, 700, (3, 601)).astype(dtype)
    assert_same(result("GatherElements", data, places, axis=1), np.take_along_axis(data, places, 1))


def test_exp_beside_values_at_the_ends_of_its_range():
    x = np.resize(np.float32([0.5, -87.5, 3, np.nan, 88.5, -103, 1, 89, -np.inf, np.inf, 87, -87, 0]), 131)
    assert_same(result("Exp", x), np.exp(x.astype("f8")).astype("f4"), 1e-6, 2e-45)


@table(
    "case",
    [
        call("NonMaxSuppression", floats(2, 300, 4), floats(2, 2, 300), ints(200), np.float32([0.4])),
        call("Tile", floats(2, 9, 7), ints(1, 2, 3)),
        call("MaxPool", floats(2, 19, 5, 6), kernel_shape=[2, 3], pads=[1, 0, 0, 1], outputs=2),
        call("LpPool", floats(2, 19, 5, 6), kernel_shape=[3, 2], strides=[2, 1]),
        *(
            call("RotaryEmbedding", floats(1, 2, 3, 300), *floats(2, 1, 3, 150), interleaved=flag, opset=23)
            for flag in (0, 1)
        ),
    ],
)
def test_past_the_first_piece(case):
    check(case, run_ort)


def test_the_table_for_any_processor_does_the_same():
    command = [sys.executable, "-m", "pytest", __file__, "-k", "not any_processor"]
    subprocess.run(command, env=with_package(LOADSTONE_ISA="plain"), check=True)
