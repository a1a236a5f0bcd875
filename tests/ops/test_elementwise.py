import ml_dtypes
import numpy as np
import onnx
import pytest

from support.build import floats, ints, one_node, ramp
from support.compare import assert_same
from support.engines import run_loadstone, run_ort, run_reference
from support.tables import call, check, check_refusal, table

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
SPECIALS = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-30, -1e-30, 88, -88, 89, -104, 1e30, -1e30], np.float32)
I64 = np.iinfo(np.int64)


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
@pytest.mark.parametrize("op_type", ["Add", "Sub", "Mul", "Max", "Min", "Equal", "Less", "GreaterOrEqual"])
def test_every_number_type_broadcasts_and_wraps_as_in_numpy(op_type, dtype):
    generator = np.random.default_rng(0)
    if dtype in INTEGERS:
        a, b = (generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, s, dtype) for s in ((3, 1, 19), (2, 1)))
    else:
        a, b = floats(3, 1, 19, dtype=dtype), floats(2, 1, dtype=dtype)
    check(call(op_type, a, b), run_reference, tolerance=0)


@pytest.mark.parametrize("op_type", ["Relu", "Sigmoid", "Tanh", "Erf", "Exp", "Sqrt", "Abs", "Neg", "Log", "LeakyRelu"])
def test_special_values(op_type):
    with np.errstate(all="ignore"):
        check(call(op_type, SPECIALS), run_reference)


@table(
    ("case", "expected"),
    [
        (call("Div", ints(7, -7, 7, I64.min), ints(2, 2, -2, -1)), ints(3, -3, -3, I64.min)),
        (call("Div", np.int8([-128, 7]), np.int8([-1, -2])), np.int8([-128, -3])),
        (call("Div", np.uint32([2**32 - 1]), np.uint32([2])), np.uint32([2**31 - 1])),
        (call("Pow", ints(3, -1, 2, 1), ints(39, -3, -1, -5)), ints(3**39, -1, 0, 1)),
        (call("Pow", np.float16([2, 3]), np.uint8(2)), np.float16([4, 9])),
        (call("Pow", np.float32([-2]), np.float32([[3]])), np.float32([[-8]])),
        (call("Abs", ints(-(2**62) - 1, I64.min)), ints(2**62 + 1, I64.min)),
        (call("Relu", ints(-5, 2**62 + 1)), ints(0, 2**62 + 1)),
        (call("Max", np.float32([np.nan, 1]), np.float32([1, np.nan])), np.float32([np.nan, np.nan])),
        (call("Mean", np.float32([1]), np.float32([[2], [5]]), np.float32(3)), np.float32([[2], [3]])),
        (call("Clip", np.float64([-2, 0.5, 3]), opset=6, min=-1.0, max=1.0), np.float64([-1, 0.5, 1])),
        (call("Clip", np.float32([-2, 3]), np.float32(1), np.float32(0)), np.float32([0, 0])),
        (call("Clip", np.uint64([0, 2**64 - 1]), None, np.uint64(2**63 + 1)), np.uint64([0, 2**63 + 1])),
        (
            call("Add", ramp(2, 3, 1), np.float32([10, 20]), opset=6, broadcast=1, axis=0),
            np.float32([[[10], [11], [12]], [[23], [24], [25]]]),
        ),
        (call("Add", np.zeros((0, 3), "f"), floats(3)), np.zeros((0, 3), "f")),
        (call("Equal", np.array(["a", "é"], object), np.array("é", object)), np.array([False, True])),
        (
            call("Where", np.array([True, False]), np.array("a", object), np.array(["b", "c"], object)),
            np.array(["a", "c"]),
        ),
        (
            call("Cast", np.array(["1e3", "-inf", "+INF", "nan", " 2 "], object), to=1),
            np.float32([1e3, -np.inf, np.inf, np.nan, 2]),
        ),
        (call("Cast", np.array(["9007199254740993", "100.5"], object), to=7), ints(9007199254740993, 100)),
        (call("Cast", np.float32([0.1, -np.inf, np.nan, 3]), to=8), np.array(["0.1", "-INF", "NaN", "3"])),
        (call("Clip", np.float32([np.inf]), opset=6, min=0.0), np.float32([np.finfo("f").max])),
        (call("Cast", np.int16([200, 256]), to=3), np.int8([-56, 0])),
        (call("Cast", np.int16([256, 0]), to=9), np.array([True, False])),
    ],
)
def test_values(case, expected):
    check(case, expected, tolerance=0)


@table("case", [call(name, floats(5, 37) * 4) for name in ("Gelu", "HardSwish", "HardSigmoid", "Round", "Sin")])
def test_agrees_with_ort(case):
    check(case, run_ort)


@pytest.mark.parametrize("number", [10, 16, 17, 18, 19, 20, 23, 27, 28])
def test_narrow_floats_decode_and_round_as_ml_dtypes_does(number):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(number)
    bits = ml_dtypes.finfo(dtype).bits
    every_code = np.arange(2**bits).astype(f"u{dtype.itemsize}").view(dtype)
    with np.errstate(invalid="ignore"):
        exact = every_code.astype(np.float32)
        assert_same(run_loadstone(*one_node("Cast", every_code, opset=28, to=1)), [exact])

    # Each value, each tie between two, and the floats on either side of each tie.
    finite = np.unique(exact[np.isfinite(exact)])
    ties = (finite[:-1].astype(np.float64) / 2 + finite[1:] / 2).astype(np.float32)
    values = np.concatenate([finite, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    assert_same(run_loadstone(*one_node("Cast", values, opset=28, to=number)), [values.astype(dtype)])


@table(
    ("case", "phrase"),
    [
        (call("Add", floats(2, 3), floats(2)), r"\[2,3\] and \[2\] do not broadcast"),
        (call("Add", floats(2), ints(1, 2)), "must have the type of input 0"),
        (call("Div", ints(1), ints(0)), "divided by zero"),
        (call("Sigmoid", ints(1)), "its type must be"),
        (call("And", floats(1), floats(1)), "must be bool"),
        (call("Clip", floats(3), floats(2)), "must have one element"),
        (call("Gelu", floats(1), approximate="fast"), "must be none or tanh"),
        (call("Cast", floats(1), to=99), "no element type"),
        (call("Cast", floats(1)), '"to" is required'),
        (call("Cast", np.array(["one"], object), to=1), '"one" is not a number'),
        (call("LeakyRelu", floats(1), alpha="small"), "is a string, but must be a float"),
        (call("Relu", floats(1), floats(1)), "has 2 inputs, but takes 1"),
        (call("Add", None, floats(1)), "input 0 is left out"),
    ],
)
def test_refusals(case, phrase):
    check_refusal(case, phrase)
