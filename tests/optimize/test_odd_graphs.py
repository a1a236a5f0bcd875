"""Graphs that no exporter writes. The passes must not change their results, hide their faults or take long."""

import numpy as np
import pytest

import loadstone
from optimize.test_passes import batch_norm, conv, optimized
from support.build import Builder, codes, floats, ints
from support.compare import assert_same
from support.engines import loadstone_session, run_loadstone, run_ort


def sliced_image(g, **stray):
    return g.Slice(convolved(g), ints(1), ints(3), ints(1), **stray)


def convolved(g, **stray):
    return conv(g, g.input(floats(1, 3, 6, 5)), 3, 4, **stray)


def quantized_convolution(g, **stray):
    image, filters = g.input(codes(np.uint8, 1, 2, 2, 2)), codes(np.int8, 2, 2, 1, 1, seed=1)
    return g.Conv(g.DequantizeLinear(image, 0.5), g.DequantizeLinear(filters, 0.25), **stray)


def quantized_product(g, **stray):
    left, right = g.input(codes(np.uint8, 3, 4)), codes(np.int8, 4, 4, seed=1)
    return g.MatMul(g.DequantizeLinear(left, 0.5), g.DequantizeLinear(right, 0.25), **stray)


@pytest.mark.parametrize(
    ("build", "stray"),
    [
        (sliced_image, {"keepdims": 0}),
        (convolved, {"activation": 999, "activation_alpha": 0.0, "activation_beta": 0.0}),
        (quantized_convolution, {"channels_last": 1, "alpha": 2.0}),
        (quantized_product, {"transB": 1}),
    ],
)
def test_an_attribute_that_a_rewrite_would_give_a_meaning_is_refused(build, stray):
    g = Builder()
    with pytest.raises(loadstone.InvalidGraph, match=f'unknown attribute "({"|".join(stray)})"'):
        loadstone_session(g.model(build(g, **stray)))


def test_a_batch_norm_for_other_channels_is_not_broadcast():
    g = Builder()
    model = g.model(batch_norm(g, g.input(floats(2, 1, 4)), 3))
    with pytest.raises(loadstone.InvalidArgument, match="BatchNormalization"):
        run_loadstone(model, g.feed)


def test_a_factor_is_not_folded_into_empty_filters():
    g = Builder()
    y = g.Mul(g.Conv(g.input(floats(1, 0, 1)), np.zeros((2**40, 0, 1), "f")), 2.0)
    assert "Mul" in loadstone_session(g.model(y)).get_operator_counts()


def test_a_long_chain_is_absorbed_only_in_part():
    g = Builder()
    queries = g.input(floats(3, 4))
    for _ in range(100):
        queries = g.Mul(queries, -1.0)
    left = optimized(g, g.MatMul(g.Softmax(g.MatMul(queries, g.input(floats(4, 5)))), g.input(floats(5, 2))))
    assert {"fused Attention", "fused Chain"} <= left.keys()


def test_a_value_with_very_many_readers():
    g = Builder()
    total = x = g.input(floats(3))
    for _ in range(400):
        g.Neg(x)
        total = g.Add(total, g.Mul(g.Identity(x), x))
    assert "Neg" not in optimized(g, total)


def test_channels_last_readers_share_one_copy_of_a_constant():
    g = Builder()
    x, addend = conv(g, g.input(floats(1, 3, 100, 100)), 3, 4), g.constant(floats(4, 100, 100))
    for _ in range(50):
        x = g.Max(x, addend)
    options = loadstone.SessionOptions()
    options.add_session_config_entry("loadstone.memory_limit", "4000000")
    model = g.model(x)
    session = loadstone.InferenceSession(model.SerializeToString(), options)
    assert_same(session.run(None, g.feed), run_ort(model, g.feed), 1e-4, 1e-4)
