"""Faults from public bug reports about other engines, each with the right value, and with others of its kind."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from support.build import Builder, floats, ints, parse, ramp
from support.compare import assert_same
from support.engines import loadstone_session, run_loadstone, run_reference
from support.tables import call, check, microsoft, table

f32 = np.float32
FIVE = ramp(1, 1, 5) + 1
OVERHANG = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1}


def check_graph(g, output, expected):
    for optimize in (False, True):
        assert_same(run_loadstone(g.model(output), g.feed, optimize=optimize), [expected], 1e-6, 1e-6)


@table(
    ("case", "expected"),
    [
        (
            call("Resize", ramp(20), None, None, ints(6), nearest_mode="round_prefer_ceil", opset=13),
            f32([1, 5, 8, 11, 15, 18]),
        ),
        *(
            (call("AveragePool", FIVE, count_include_pad=1, opset=opset, **OVERHANG), f32([[[1.5, 3.5, 5]]]))
            for opset in (18, 19)
        ),
        (call("MaxPool", FIVE, pads=[1, 1], opset=22, **OVERHANG), f32([[[1, 3, 5]]])),
        (call("AveragePool", FIVE, pads=[1, 1], opset=22, **OVERHANG), f32([[[1, 2.5, 4.5]]])),
        (call("LpPool", FIVE, pads=[1, 1], p=1, opset=22, **OVERHANG), f32([[[1, 5, 9]]])),
        (call("Slice", ramp(4), ints(-1), ints(np.iinfo(np.int64).min), ints(0), ints(-1)), f32([3, 2, 1, 0])),
        (call("MatMulInteger", np.full((1, 4), 255, np.uint8), np.full((4, 1), 127, np.int8)), np.int32([[129540]])),
        (
            call("ConvInteger", np.full((1, 4, 1), 255, np.uint8), np.full((1, 4, 1), -128, np.int8)),
            np.int32([[[-130560]]]),
        ),
    ],
)
def test_reported_value(case, expected):
    check(case, expected)


@pytest.mark.parametrize("rounding", ["round_prefer_ceil", "round_prefer_floor", "floor", "ceil"])
def test_nearest_resize_rounds_exactly_for_all_small_sizes(rounding):
    rounded = {
        "round_prefer_ceil": lambda x: (x + Fraction(1, 2)) // 1,
        "round_prefer_floor": lambda x: -((Fraction(1, 2) - x) // 1),
        "floor": lambda x: x // 1,
        "ceil": lambda x: -(-x // 1),
    }[rounding]
    session = loadstone_session(
        parse(f'g (float[n] x, int64[1] size) => (y) {{ y = Resize<nearest_mode = "{rounding}">(x, , , size) }}')
    )
    for before, after in itertools.product(range(1, 41), repeat=2):
        sources = [rounded(Fraction((2 * i + 1) * before, 2 * after) - Fraction(1, 2)) for i in range(after)]
        assert (
            session.run(None, {"x": ramp(before), "size": ints(after)})[0].tolist()
            == np.clip(sources, 0, before - 1).tolist()
        )


@pytest.mark.parametrize(
    "case",
    [
        call("MatMul", ramp(4, 0), ramp(0, 4)),
        call("Gemm", ramp(4, 0), ramp(0, 4)),
        call("Einsum", ramp(4, 0), ramp(0, 4), equation="ik,kj"),
        call("ReduceSum", ramp(4, 0, 4), ints(1), keepdims=0),
        call("Conv", ramp(1, 0, 4), ramp(4, 0, 1)),
        call("ConvTranspose", ramp(1, 0, 4), ramp(0, 4, 1)),
        call("MatMulInteger", ramp(4, 0, dtype=np.uint8), ramp(0, 4, dtype=np.int8)),
        call("ConvInteger", ramp(1, 0, 4, dtype=np.uint8), ramp(4, 0, 1, dtype=np.int8)),
        call("Attention", ramp(1, 1, 4, 4), ramp(1, 1, 0, 4), ramp(1, 1, 0, 4), opset=23),
        microsoft("MatMulNBits", ramp(4, 0), ramp(4, 0, 8, dtype=np.uint8), ramp(0), K=0, N=4, block_size=16),
    ],
    ids=str,
)
@pytest.mark.parametrize("constants", [False, True])
def test_an_empty_sum_gives_zeros_in_memory_that_held_junk(case, constants):
    """The junk is in the arena just before, and the result is there too because another node reads it."""
    model, feed = case.build(constants)
    model.graph.MergeFrom(
        parse("""g (float[4096] junk) => (total, y) {
        sevens = Abs(junk)  total = ReduceSum(sevens) }""").graph
    )
    model.graph.node.append(model.graph.node.pop(0))
    model.graph.node.extend(parse("g () => (y) { y = Neg(v0_0) }").graph.node)
    del model.graph.output[0]
    session = loadstone_session(model)
    for _ in range(2):
        assert session.run(["y"], feed | {"junk": np.full(4096, 7, f32)})[0].ravel().tolist() == [0] * 16


@pytest.mark.parametrize("order", [[0, 1], [1, 0], None])
def test_a_rewrite_respects_the_permutation(order):
    g = Builder()
    moved = g.Transpose(g.input(ramp(2, 2)), **({"perm": order} if order else {}))
    expected = f32([[4, 5], [12, 17]]) if order == [0, 1] else f32([[7, 9], [11, 15]])
    check_graph(g, g.Add(g.MatMul(moved, ramp(2, 2) + 1), 1.0), expected)


def test_a_rewrite_keeps_zero_padding_apart_from_a_pools_own():
    g = Builder()
    padded = g.Pad(g.input(-1 - ramp(1, 1, 4, 4)), ints(0, 0, 1, 1, 0, 0, 1, 1))
    check_graph(g, g.MaxPool(padded, kernel_shape=[3, 3], strides=[3, 3], pads=[0] * 4), np.zeros((1, 1, 2, 2), f32))


@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.int32, np.int64])
def test_a_rewrite_does_not_assume_float32(dtype):
    g = Builder()
    y = g.Clip(g.Relu(g.input(np.array([-2, 0.5, 3]).astype(dtype))), dtype(-1), dtype(1))
    check_graph(g, y, np.array([0, 0.5, 1]).astype(dtype))


def test_a_branch_reads_an_initializer_that_no_outer_node_uses():
    model = parse(
        """g (bool c) => (y) { y = If(c) <then_branch = a () => (r) { r = Neg(w) },
                                         else_branch = b () => (s) { s = Identity(w) }> }""",
        w=ramp(2),
    )
    for optimize, condition in itertools.product([False, True], repeat=2):
        assert_same(
            run_loadstone(model, {"c": np.array(condition)}, optimize=optimize), [ramp(2) * (-1 if condition else 1)]
        )


def test_a_loop_state_needs_no_declared_type():
    model = parse(
        """g (float[1] x) => (y) { y = Loop(three, , x) <body = b (i, c, s) => (d, t) {
            d = Identity(c)  t = Concat<axis = 0>(s, s) }> }""",
        three=np.int64(3),
    )
    assert_same(run_loadstone(model, {"x": f32([2])}), [f32([2] * 8)])


@table(
    "case",
    [
        call("Pad", ramp(2, 2), pads=[1, 0, 0, 1], value=7.0, opset=2),
        call("Slice", ramp(3, 4), starts=[1], ends=[-1], axes=[1], opset=9),
        call("Clip", ramp(5), min=1.0, opset=6),
        call("Squeeze", ramp(1, 2, 1), axes=[-1], opset=11),
        call("Unsqueeze", ramp(2), axes=[0], opset=11),
        call("Split", ramp(5), split=[2, 3], outputs=2, opset=11),
        call("ReduceSum", ramp(2, 3), axes=[1], opset=11),
        call("ReduceMean", ramp(2, 3), axes=[-2], opset=13),
        call("Upsample", ramp(1, 1, 2, 2), f32([1, 1, 2, 3]), opset=9),
    ],
)
def test_old_encoding(case):
    check(case, run_reference)


def test_odd_but_valid_graphs():
    """The domain is spelled out, an input is an output, a value is read twice, and an initializer is overridden."""
    model = parse("g (float[2] x, float[2] w) => (x, y) { twice = Mul(x, x)  y = Add(twice, w) }", w=f32([1, 1]))
    model.opset_import[0].domain = "ai.onnx"
    for node in model.graph.node:
        node.domain = "ai.onnx"
    session = loadstone_session(model)
    assert_same(session.run(None, {"x": f32([2, 3])}), [f32([2, 3]), f32([5, 10])])
    assert_same(session.run(None, {"x": f32([2, 3]), "w": f32([0, -9])}), [f32([2, 3]), f32([4, 0])])


def test_declared_shapes_that_are_wrong_or_arithmetic_change_nothing():
    model = parse(
        "g (float[n] x) => (float[3, 9] y) <float[1] joined> { joined = Concat<axis = 0>(x, x)  y = Neg(joined) }"
    )
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "floor(n/2 - 1) + 2*m"
    assert_same(run_loadstone(model, {"x": f32([1, 2])}), [-f32([1, 2, 1, 2])])


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (17, 40)])
def test_fast_paths_take_negative_indices_axes_of_one_and_unaligned_data(shape):
    x = np.frombuffer(b"." + floats(*shape).tobytes(), f32, offset=1).reshape(shape)
    assert not x.flags.aligned
    for axis in (0, 1, -1):
        check(call("Gather", x, ints(-1, 0), axis=axis), x.take([-1, 0], axis))
        check(call("Softmax", x, axis=axis), run_reference)
    check(call("Transpose", x), x.T)
    check(call("MatMul", x, x.T), x @ x.T)
