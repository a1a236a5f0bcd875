"""Each rewrite fires where it should, and nowhere else. Results are compared with ONNX Runtime's unoptimized ones."""

import math

import numpy as np
import pytest
from onnx import numpy_helper

import loadstone
from support.build import Builder, floats, ints, parse, ramp
from support.compare import assert_same
from support.engines import loadstone_session, run_loadstone, run_ort


def optimized(g, *outputs):
    """Checks the results, and returns the operators that are left."""
    model = g.model(*outputs)
    session = loadstone_session(model)
    assert_same(session.run(None, g.feed), run_ort(model, g.feed), 1e-4, 1e-4)
    return {name.replace("loadstone.", "fused "): count for name, count in session.get_operator_counts().items()}


def conv(g, x, inputs, outputs, size=3, **attributes):
    weights = floats(outputs, inputs, size, size, seed=len(g.nodes)) / size
    return g.Conv(x, weights, pads=[size // 2] * 4, **attributes)


def batch_norm(g, x, channels):
    return g.BatchNormalization(x, *(floats(channels, seed=i) for i in range(3)), ramp(channels) + 0.5, epsilon=0.01)


def layer_norm(g, x, width, axis=-1):
    centred = g.Sub(x, g.ReduceMean(x, ints(axis)))
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), ints(axis)), 1e-3))
    return g.Add(g.Mul(g.Div(centred, deviation), floats(width)), floats(width, seed=1)), centred


def erf_gate(g, x):
    return g.Add(1.0, g.Erf(g.Div(x, math.sqrt(2))))


def tanh_gate(g, x):
    return g.Add(g.Tanh(g.Mul(math.sqrt(2 / math.pi), g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)))), 1.0)


def test_constants_fold_and_dead_nodes_go():
    g = Builder()
    x = g.input(floats(3))
    g.Exp(g.Neg(x))
    assert optimized(g, g.Add(x, g.Sqrt(g.Abs(floats(3))))) == {"Add": 1}


def test_folding_leaves_a_huge_result_and_a_failing_node_for_the_run():
    g = Builder()
    assert optimized(g, g.Add(g.input(floats(1)), g.ConstantOfShape(ints(1000, 1000)))) == {
        "Add": 1,
        "ConstantOfShape": 1,
    }
    model = parse(
        """g (bool c) => (y) { y = If(c) <then_branch = t () => (a) { a = Div(one, zero) },
                                         else_branch = e () => (b) { b = Neg(one) }> }""",
        one=ints(1),
        zero=ints(0),
    )
    assert_same(run_loadstone(model, {"c": np.array(False)}), [ints(-1)])


def test_a_residual_block_becomes_its_convolutions():
    g = Builder()
    x = g.Relu(batch_norm(g, conv(g, g.input(floats(2, 3, 9, 8), ["n", 3, "h", "w"]), 3, 20), 20))
    x = g.MaxPool(x, kernel_shape=[2, 2])
    y = g.Clip(g.Add(batch_norm(g, conv(g, x, 20, 20), 20), x), 0.0, 6.0)
    y = g.Gemm(g.Flatten(g.GlobalAveragePool(y)), floats(5, 20), floats(5), transB=1)
    expected = {"fused Conv": 2, "fused MaxPool": 1, "ReduceMean": 1, "Flatten": 1, "fused MatMul": 1, "Transpose": 2}
    assert optimized(g, y) == expected


def test_channels_last_runs_through_the_nodes_between_convolutions():
    g = Builder()
    x = conv(g, g.input(floats(1, 3, 6, 5)), 3, 8)
    left, right = g.Split(x, ints(3, 5), axis=1, outputs=2)
    gate = g.Sigmoid(conv(g, g.ReduceMean(right, ints(2, 3)), 5, 5, size=1))
    x = g.Concat(conv(g, left, 3, 4), g.Mul(right, gate), left, axis=1)
    x = g.Slice(g.Pad(batch_norm(g, x, 12), ints(0, 0, 1, 2, 0, 1, 0, 0)), ints(1), ints(-1), ints(3))
    assert optimized(g, g.ReduceMax(g.Softmax(conv(g, x, 13, 4), axis=1), ints(2, 3), keepdims=0))["Transpose"] == 1


@pytest.mark.parametrize("gate", [erf_gate, tanh_gate])
@pytest.mark.parametrize(
    "combine",
    [
        lambda g, x, gate: g.Mul(g.Mul(x, gate), 0.5),
        lambda g, x, gate: g.Mul(gate, g.Mul(0.5, x)),
        lambda g, x, gate: g.Mul(x, g.Mul(gate, 0.5)),
    ],
)
def test_linear_layer_takes_bias_and_each_spelling_of_gelu(gate, combine):
    g = Builder()
    x = g.Add(floats(70), g.MatMul(g.input(floats(2, 7, 5)), floats(5, 70)))
    assert optimized(g, combine(g, x, gate(g, x))) == {"fused MatMul": 1}


def test_swish_softmax_and_layer_norm_are_recognized():
    g = Builder()
    x = g.input(floats(3, 37), ["n", 37])
    x, _ = layer_norm(g, g.Mul(x, g.Sigmoid(g.Mul(x, 1.702))), 37)
    weights = g.Exp(g.Sub(x, g.ReduceMax(x, ints(0))))
    assert optimized(g, g.Div(weights, g.ReduceSum(weights, ints(0)))) == {
        "Swish": 1,
        "LayerNormalization": 1,
        "Softmax": 1,
    }


@pytest.mark.parametrize("mask_shape", [None, (2, 1, 1, 9), (1, 1, 70, 9), (9,), (2, 3, 70, 1), ()])
def test_attention_takes_its_scale_mask_and_transposes(mask_shape):
    g = Builder()
    q = g.Transpose(g.Mul(g.input(floats(2, 70, 3, 5)), 0.7), perm=[0, 2, 1, 3])
    k = g.Transpose(g.input(floats(2, 9, 1, 5)), perm=[0, 2, 3, 1])
    v = g.Transpose(g.input(floats(2, 3, 21, 9)), perm=[0, 1, 3, 2])
    scores = g.Div(g.MatMul(q, k), 2.0)
    if mask_shape is not None:
        scores = g.Add(g.input(floats(*mask_shape)), scores)
    y = g.Transpose(g.MatMul(g.Softmax(scores, axis=3), v), perm=[0, 2, 1, 3])
    assert optimized(g, y) == {"fused Attention": 1}


@pytest.mark.parametrize(
    ("q", "k", "v", "mask"),
    [
        ((900, 8), (8, 33), (33, 4), (900, 33)),
        ((1, 8), (8, 5), (5, 4), (2, 3, 5)),
        ((3, 8), (8, 1), (5, 4), (3, 5)),
        ((3, 8), (8, 0), (0, 4), (1,)),
        ((3, 0), (0, 5), (5, 4), (5,)),
    ],
)
def test_attention_broadcasts_as_its_nodes_did(q, k, v, mask):
    g = Builder()
    q, k, v, mask = (g.input(floats(*shape)) for shape in (q, k, v, mask))
    assert optimized(g, g.MatMul(g.Softmax(g.Add(g.MatMul(q, k), mask)), v)) == {"fused Attention": 1}


def test_a_residual_may_turn_out_to_broadcast():
    g = Builder()
    product = g.MatMul(g.input(floats(1, 4), ["n", 4]), floats(4, 6))
    assert optimized(g, g.Relu(g.Add(product, g.input(floats(5, 6), ["m", 6])))) == {"fused MatMul": 1}


def test_an_inner_value_that_is_an_output_or_has_another_reader_blocks_a_fusion():
    for expose in (lambda g, value: value, lambda g, value: g.Neg(value)):
        g = Builder()
        y, centred = layer_norm(g, g.input(floats(3, 8)), 8)
        assert "LayerNormalization" not in optimized(g, y, expose(g, centred))


def test_an_inner_value_that_a_subgraph_reads_blocks_a_fusion():
    model = parse(
        """g (bool c, float[2, 2] x) => (float[2, 2] y, float[2, 2] z) {
            product = MatMul(x, w)
            y = Relu(product)
            z = If(c) <then_branch = t () => (float[2, 2] a) { a = Neg(product) },
                       else_branch = e () => (float[2, 2] b) { b = Neg(x) }> }""",
        w=floats(2, 2),
    )
    feed = {"c": np.array(True), "x": floats(2, 2, seed=1)}
    assert loadstone_session(model).get_operator_counts()["Relu"] == 1
    assert_same(run_loadstone(model, feed), run_ort(model, feed), 1e-5, 1e-6)


def test_look_alikes_are_left_alone():
    g = Builder()
    x = g.input(floats(4, 4))
    other_axis, _ = layer_norm(g, x, 4, axis=0)
    other_constant = g.Mul(g.Mul(x, erf_gate(g, x)), 0.501)
    raises_rank = g.Mul(g.Mul(x, erf_gate(g, x)), np.full((1, 1, 1), 0.5, "f"))
    attention_over_queries = g.MatMul(g.Softmax(g.MatMul(x, x), axis=0), x)
    left = optimized(g, other_axis, other_constant, raises_rank, attention_over_queries)
    assert not {"LayerNormalization", "Gelu", "fused Attention"} & left.keys()


def test_rewrites_respect_attributes_padding_and_types():
    g = Builder()
    transposed = g.Transpose(g.input(ramp(2, 2)), perm=[0, 1])
    product = g.Add(g.MatMul(transposed, np.float32([[1, 2], [3, 4]])), 1.0)
    padded = g.Pad(g.input(-1 - ramp(1, 1, 4, 4)), ints(0, 0, 1, 1, 0, 0, 1, 1))
    pooled = g.MaxPool(padded, kernel_shape=[3, 3], strides=[3, 3], pads=[0, 0, 0, 0])
    clipped = g.Clip(g.Relu(g.input(np.float64([-2, 0.5, 3]))), np.float64(-1), np.float64(1))
    expected = [np.float32([[4, 5], [12, 17]]), np.zeros((1, 1, 2, 2), "f"), np.float64([0, 0.5, 1])]
    assert_same(run_loadstone(g.model(product, pooled, clipped), g.feed), expected)


def test_broadcasting_by_axis_is_not_taken_for_a_bias():
    g = Builder(opset=6)
    y = g.Add(g.MatMul(g.input(ramp(2, 2)), np.eye(2, dtype="f")), np.float32([10, 20]), broadcast=1, axis=0)
    assert_same(run_loadstone(g.model(y), g.feed), [np.float32([[10, 11], [22, 23]])])


def test_an_initializer_that_may_be_overridden_is_not_folded():
    text = "g (float[2] x, float[2] w) => (float[2] y) { n = Neg(w) \n y = Add(x, n) }"
    session = loadstone_session(parse(text, w=np.float32([1, 2])))
    assert [port.name for port in session.get_overridable_initializers()] == ["w"]
    assert_same(session.run(None, {"x": ramp(2)}), [np.float32([-1, -1])])
    assert_same(session.run(None, {"x": ramp(2), "w": ramp(2)}), [np.float32([0, 0])])
    old = loadstone_session(parse(text, opset=8, ir_version=3, w=np.float32([1, 2])))
    assert (old.get_overridable_initializers(), old.get_operator_counts()) == ([], {"Add": 1})


def test_a_pass_is_switched_off_by_name():
    g = Builder()
    x = g.input(floats(3))
    model = g.model(g.Mul(x, g.Sigmoid(x)))
    session = loadstone_session(model, disabled_optimizers=["swish", "chains"])
    assert session.get_operator_counts() == {"Mul": 1, "Sigmoid": 1}
    with pytest.raises(loadstone.InvalidArgument, match=r'no pass named "swosh".*swish'):
        loadstone_session(model, disabled_optimizers=["swosh"])


def test_a_rank_that_depends_on_sizes_is_not_assumed():
    g = Builder()
    extra_axes = g.Cast(g.Equal(g.Shape(g.input(floats(3), ["n"])), ints(3)), to=7)
    shape = g.Concat(ints(-1, 2), g.ConstantOfShape(extra_axes, value=numpy_helper.from_array(ints(2))), axis=0)
    reshaped = batch_norm(g, g.Reshape(g.input(floats(8)), shape), 2)
    squeezed = batch_norm(g, g.Squeeze(g.input(floats(2, 2, 1), [2, 2, "m"])), 2)
    assert optimized(g, reshaped, squeezed)["BatchNormalization"] == 2


def test_an_initializer_must_fit_the_input_that_it_is_the_default_of():
    with pytest.raises(
        loadstone.InvalidGraph, match=r"declared as float32\[2,2\], but its initializer is float32\[2\]"
    ):
        loadstone_session(parse("g (float[2, 2] w) => (w) {}", w=floats(2)))


def test_fused_nodes_stretch_an_axis_of_size_1_as_their_parts_did():
    g = Builder()
    normalized, _ = layer_norm(g, g.input(floats(3, 1), ["a", "b"]), 4)
    one_key = g.Transpose(g.input(floats(2, 4, 3, 1)), perm=[0, 2, 1, 3])
    scores = g.Add(g.MatMul(g.input(floats(2, 4)), one_key), g.input(floats(2, 5)))
    attended = g.MatMul(g.Softmax(scores), g.input(floats(5, 6)))
    assert optimized(g, normalized, attended) == {"LayerNormalization": 1, "fused Attention": 1}


def test_a_factor_that_would_overflow_the_weights_is_not_folded():
    g = Builder()
    y = g.Mul(g.Conv(g.input(np.float32([[[0, 1e-30]]])), np.float32([[[1e30]]])), 1e30)
    assert "Mul" in optimized(g, y)
