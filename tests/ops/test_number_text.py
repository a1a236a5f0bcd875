"""Casts between numbers and strings, and of floats that no integer type holds, against ORT."""

import platform

import numpy as np
import pytest
from onnx import TensorProto, helper

from support.build import Builder, floats
from support.compare import assert_same
from support.engines import run_loadstone, run_ort
from support.tables import call, check, check_refusal, ml

EDGES = [12345678, 1e7, 1e8, 123456789, 0.1, 1e-4, 1e-5, 1 / 3, -0.0, 1e-40, np.nan, np.inf, -np.inf]
INTEGERS = [
    "7\n",
    "\t7",
    " +7 ",
    "7abc",
    "1e3",
    "-1.9",
    "0.5",
    "0x1A",
    "1,5",
    "1e",
    "-1",
    "300",
    "-9223372036854775808",
]
REALS = [*INTEGERS, ".5", "5.", "0x1.8p3", "-0X.8", "0x", "0xg", "nan", "NaN", "-INF", "+infinity", "1e40", "1E-5x"]


def strings(*texts):
    return np.array(texts, object)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_float_is_written_with_eight_digits(dtype):
    numbers = np.r_[EDGES, floats(200) * 10.0 ** np.arange(-10, 10, 0.1)].astype(dtype)
    check(call("Cast", numbers, to=TensorProto.STRING), run_ort)


def test_the_text_of_a_number_finds_its_key():
    g = Builder()
    text = g.Cast(g.input(np.float32([12345678])), to=TensorProto.STRING)
    y = g.LabelEncoder(text, keys_strings=["12345678"], values_int64s=[5], domain="ai.onnx.ml")
    assert run_loadstone(g.model(y), g.feed)[0].tolist() == [5]


@pytest.mark.parametrize("name", ["FLOAT", "DOUBLE", "FLOAT16", "INT32", "INT64", "UINT8", "UINT64", "BOOL"])
def test_a_string_is_read_as_far_as_it_is_a_number(name):
    texts = REALS if name in ("FLOAT", "DOUBLE", "FLOAT16") else INTEGERS
    check(call("Cast", strings(*texts), to=getattr(TensorProto, name)), run_ort, 0)


@pytest.mark.parametrize(
    ("text", "to", "phrase"),
    [
        *((text, TensorProto.INT64, "is not an integer") for text in ("nan", "inf", ".5", "", "+-5")),
        *((text, TensorProto.FLOAT, "is not a number") for text in ("", "true", "+-5", "- 5")),
        ("9223372036854775808", TensorProto.INT64, "out of the range of int64"),
        ("1e400", TensorProto.DOUBLE, "out of the range of float64"),
    ],
)
def test_what_ort_refuses_is_refused(text, to, phrase):
    case = call("Cast", strings(text), to=to)
    with pytest.raises(Exception, match=r"sto(ll|d)"):
        run_ort(*case.build())
    check_refusal(case, phrase)


@pytest.mark.parametrize(
    ("given", "cast_to", "expected"),
    [
        ({1: 1.5, 2: 1e-7, 3: 1e20}, "TO_STRING", None),
        # ORT's Python package cannot feed these. Its source calls stoll and stof.
        ({1: "7\n", 2: "1e3"}, "TO_INT64", np.int64([[7, 1]])),
        ({1: "7 m"}, "TO_FLOAT", np.float32([[7]])),
    ],
)
def test_cast_map(given, cast_to, expected):
    model, _ = ml("CastMap", floats(1), cast_to=cast_to).build()
    values = helper.make_tensor_type_proto(TensorProto.FLOAT if cast_to == "TO_STRING" else TensorProto.STRING, [])
    model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(TensorProto.INT64, values))
    assert_same(run_loadstone(model, {"x0": given}), run_ort(model, {"x0": given}) if expected is None else [expected])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("INT32", np.int32([-(2**31)] * 5 + [300, -1, -(2**31)])),
        ("INT64", np.int64([3 * 10**9, *[-(2**63)] * 4, 300, -1, -3 * 10**9])),
        ("INT16", np.int16([0, 0, 0, 0, 0, 300, -1, 0])),
        ("UINT8", np.uint8([0, 0, 0, 0, 0, 44, 255, 0])),
        ("UINT64", np.uint64([3 * 10**9, 0, 0, 2**63, 2**63, 300, 2**64 - 1, 2**64 - 3 * 10**9])),
    ],
)
def test_a_float_out_of_range_is_cast_as_on_x86(dtype, name, expected):
    case = call("Cast", dtype([3e9, 1e30, np.inf, -np.inf, np.nan, 300, -1.5, -3e9]), to=getattr(TensorProto, name))
    check(case, expected)
    if platform.machine() == "x86_64":
        assert_same(run_ort(*case.build()), [expected])
