"""Gathers, scatters, orderings and patterns, beyond the standard's own cases."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.build import floats, ints, ramp
from support.engines import run_ort, run_reference
from support.tables import call, check, check_refusal, table

shapes = st.lists(st.integers(1, 4), min_size=1, max_size=4)
WORDS = np.array([["a", "b", "c"], ["d", "e", ""]], dtype=object)
I64 = np.iinfo(np.int64)


@given(shapes, st.sampled_from(["none", "add", "mul", "max", "min"]), st.sampled_from([np.int32, np.int64]), st.data())
def test_elements_by_index(shape, reduction, index_type, draw):
    x = floats(*shape)
    axis = draw.draw(st.integers(-x.ndim, x.ndim - 1))
    smaller = [draw.draw(st.integers(1, size)) for size in shape]
    smaller[axis] = draw.draw(st.integers(1, 5))
    indices = np.random.default_rng(0).integers(-shape[axis], shape[axis], smaller).astype(index_type)
    check(call("GatherElements", x, indices, axis=axis), run_ort)
    check(call("ScatterElements", x, indices, floats(*smaller, seed=1), axis=axis, reduction=reduction), run_ort)


@given(shapes, st.sampled_from([np.float32, np.float64, np.int32, np.int64]), st.booleans(), st.booleans(), st.data())
def test_along_an_axis(shape, dtype, first, second, draw):
    x = (floats(*shape) * 2).round().astype(dtype)  # With ties.
    axis = draw.draw(st.integers(-x.ndim, x.ndim - 1))
    check(call("ArgMax", x, axis=axis, keepdims=first, select_last_index=second), run_reference)
    check(call("ArgMin", x, axis=axis, keepdims=first, select_last_index=second), run_reference)
    check(call("TopK", x, ints(draw.draw(st.integers(1, shape[axis]))), axis=axis, largest=first, outputs=2), run_ort)
    check(call("CumSum", x, np.int64(axis), exclusive=first, reverse=second), run_ort)
    check(call("Tile", x, np.array(shape[::-1]) - first), np.tile(x, np.array(shape[::-1]) - first))
    check(call("Compress", x, floats(shape[axis]) > 0, axis=axis), np.compress(floats(shape[axis]) > 0, x, axis))
    check(call("Unique", x.astype(np.float32) + 0, axis=axis, sorted=first, outputs=4), run_ort)


@pytest.mark.parametrize(
    ("equation", "sizes"),
    [
        ("ij,jk", [(20, 30), (30, 17)]),
        ("bhqd,bhkd->bhqk", [(2, 3, 9, 8), (2, 3, 7, 8)]),
        ("...ij,...jk->...ki", [(2, 1, 3, 4), (5, 4, 2)]),
        ("ii->", [(4, 4)]),
        ("iij->ji", [(3, 3, 2)]),
        ("ab,cd->", [(3, 4), (5, 6)]),
        ("a,ab,bc,c->b", [(2,), (2, 3), (3, 4), (4,)]),
        ("ij,ij->ij", [(1, 4), (3, 1)]),
        ("Ba,aA", [(2, 3), (3, 4)]),
        ("ik,kj", [(3, 0), (0, 2)]),
        (",i->i", [(), (3,)]),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_einsum(equation, sizes, dtype):
    operands = [np.asarray(floats(*size, seed=i) * 3).astype(dtype) for i, size in enumerate(sizes)]
    check(call("Einsum", *operands, equation=equation), np.einsum(equation, *operands), 1e-4)


@table(
    ("case", "expected"),
    [
        (call("GatherElements", WORDS, ints(-1, 0)[:, None], axis=1), WORDS[[0, 1], [2, 0]][:, None]),
        (call("GatherND", WORDS, ints(1, -2)), np.array("e", dtype=object)),
        (call("GatherND", ramp(2, 3), np.zeros((4, 0), np.int64)), np.stack([ramp(2, 3)] * 4)),
        (call("ScatterND", WORDS, ints(0)[None], WORDS[1:]), WORDS[[1, 1]]),
        (call("ScatterND", ramp(3), np.zeros((0, 1), np.int64), ramp(0)), ramp(3)),
        (call("Scatter", ramp(3), ints(-1, 0), ramp(2), opset=9), np.float32([1, 1, 0])),
        (
            call("ScatterElements", ints(I64.max, -1), ints(0, 1), ints(I64.max, -2), reduction="mean", opset=29),
            ints(I64.max, -2),
        ),
        (
            call("ScatterElements", np.array([False]), ints(0, 0), np.array([True, True]), reduction="add"),
            np.array([True]),
        ),
        (call("ArgMin", np.float32([1, np.nan, 0]), keepdims=0), np.int64(1)),
        (call("ArgMax", np.uint64([1, 2**63, 2**63 + 1]), keepdims=0), np.int64(2)),
        (call("TopK", np.float32([1, np.nan, 3]), ints(2), outputs=2), [np.float32([np.nan, 3]), ints(1, 2)]),
        (call("TopK", ramp(2, 3), k=1, opset=9, outputs=2), [np.float32([[2], [5]]), ints(2, 2)[:, None]]),
        (call("TopK", ramp(3), ints(0), outputs=2), [ramp(0), ints()]),
        (call("Hardmax", floats(2, 3, 2), opset=11), run_ort),
        (call("Hardmax", ramp(0, 3)), ramp(0, 3)),
        (call("Tile", ramp(2, 1), np.float32(2), np.float32(1), opset=1), np.float32([[0, 0], [1, 1]])),
        (call("Trilu", WORDS, np.int64(I64.min)), WORDS),
        (call("EyeLike", ramp(2, 3), k=I64.max), np.zeros((2, 3), np.float32)),
        (call("EyeLike", ramp(4, 2), k=-1, dtype=9), np.eye(4, 2, -1, dtype=bool)),
        (call("OneHot", ints(-1, 3), np.int64(3), WORDS[0, :2]), np.array([list("aab"), list("aaa")], dtype=object)),
        (call("Unique", WORDS[:, [0, 0]], outputs=4), run_ort),
        (call("ReverseSequence", ramp(3, 2, 2), ints(0, 2)), ramp(3, 2, 2)[[[0, 1], [1, 0], [2, 2]], [0, 1]]),
        (call("CenterCropPad", ramp(5, 2), ints(2, 5)), run_reference),
        (call("Det", np.float32([[[0, 2], [3, 1]], [[1, 2], [2, 4]]])), np.float32([-6, 0])),
        (call("Pad", ramp(2), paddings=[1, 0], opset=1), np.float32([0, 0, 1])),
        (call("Cast", ramp(2), to="INT64", opset=1), ints(0, 1)),
        (call("Mod", ints(I64.min, -7, 7), ints(-1, 3, -3)), ints(0, 2, -2)),
        (call("BitShift", np.uint8([255, 1]), np.uint8([8, 7]), direction="LEFT"), np.uint8([0, 128])),
        (call("BitCast", np.uint8([0, 2]), to=9, opset=26), np.array([False, True])),
        (call("Sign", np.uint64([0, 2**64 - 1])), np.uint64([0, 1])),
        (call("Hardmax", ramp(2, 0)), ramp(2, 0)),
        (call("Unique", ramp(3, 0), axis=0, outputs=4), [ramp(1, 0), ints(0), ints(0, 0, 0), ints(3)]),
        (
            call("GroupedMatMul", ramp(1, 0), np.zeros((2**40, 0, 2), "f"), ints(5)[None], opset=29),
            np.zeros((1, 1, 2), "f"),
        ),
    ],
)
def test_case(case, expected):
    check(case, expected)


@table(
    ("case", "phrase"),
    [
        (call("GatherElements", ramp(2), ints(2)), "index 2 is out of range"),
        (call("GatherElements", ramp(2, 2), np.zeros((2, 3), np.int64)), "only on axis 0"),
        (call("GatherND", ramp(2, 2), ints(0, -3)), "index -3 is out of range"),
        (call("GatherND", ramp(2), ints(0, 0)), "do not fit"),
        (call("ScatterElements", ramp(2), ints(I64.min), ramp(1)), "out of range"),
        (call("ScatterND", ramp(2, 2), ints(0)[None], ramp(1, 3)), "the updates"),
        (call("ScatterND", ramp(2), ints(0)[None], ramp(1), reduction="sum"), 'is "sum", but must be'),
        (call("TensorScatter", ramp(1, 4, 1), ramp(1, 2, 1), ints(3), opset=24), "cannot be written from index 3"),
        (call("TopK", ramp(3), ints(4), outputs=2), "K is 4"),
        (call("ArgMax", ramp(0, 2)), "is empty"),
        (call("CumSum", ramp(3), np.int64(1)), "axis 1 is out of range"),
        (call("Tile", ramp(4), ints(I64.max)), "overflows"),
        (call("Tile", ramp(4), ints(-1)), "0 or more"),
        (call("OneHot", ints(1, 2, 3), np.int64(I64.max), ramp(2)), "overflow|larger than|more elements"),
        (call("DepthToSpace", ramp(1, 3, 1, 1), blocksize=2), "does not divide"),
        (call("DepthToSpace", np.zeros((1, 0, 1, 2**40), "f"), blocksize=2**30), "more elements than 64 bits"),
        (call("Unique", np.zeros((2**60, 0), np.uint8), axis=0), "larger than any memory"),
        (call("DepthToSpace", ramp(1, 4, 1, 1), blocksize=0), "blocksize"),
        (call("ReverseSequence", ramp(2, 1), ints(3)), "holds 3"),
        (call("Einsum", ramp(2, 3), ramp(4), equation="ij,j"), "size 4, but its label has size 3"),
        (call("Einsum", ramp(2), equation="i->j"), "each output letter"),
        (call("Einsum", ramp(2), equation="i..j"), "terms of letters"),
        (call("Einsum", ramp(2), equation="ij"), "does not fit its term"),
        (call("Det", ramp(2, 3)), "not square"),
        (call("Mod", ints(1), ints(0)), "divided by zero"),
        (call("Mod", np.uint8([1]), np.uint8([0]), fmod=1), "divided by zero"),
        (call("BitShift", ints(1), ints(1)), '"direction" is required'),
        (call("BitCast", ramp(2), to=7, opset=26), "cannot be read as int64"),
        (call("NegativeLogLikelihoodLoss", ramp(1, 2), ints(2)), "target 2 is out of range"),
    ],
)
def test_refusal(case, phrase):
    check_refusal(case, phrase)
