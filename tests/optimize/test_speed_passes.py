"""The rewrites that save passes over memory. Results are compared with ONNX Runtime's unoptimized ones."""

import numpy as np
import pytest

from optimize.test_passes import conv, optimized
from support.build import Builder, floats, ints, ramp
from support.compare import assert_same
from support.engines import run_loadstone, run_ort


@pytest.mark.parametrize(
    ("x", "gate"),
    [
        ((3, 700, 5), (3, 1, 5)),
        ((2, 3000), (2, 1)),
        ((4, 1), (1, 1500)),
        ((6, 7), (6, 7)),
        ((2, 3), (4, 2, 3)),
        ((), ()),
        ((0, 3), (1, 3)),
    ],
)
def test_a_chain_broadcasts_as_its_nodes_did(x, gate):
    g = Builder()
    x, gate = g.input(floats(*x)), g.input(floats(*gate, seed=1))
    wave = g.Sin(g.Mul(x, g.Sigmoid(g.Neg(gate))))
    assert optimized(g, g.Max(g.Sub(g.Pow(wave, 2.0), x), g.PRelu(wave, gate))) == {"fused Chain": 1}


def test_a_long_chain_is_cut_and_keeps_a_value_that_others_read():
    g = Builder()
    values = [g.input(floats(3, 50))]
    for i in range(20):
        values.append(g.Add(g.Tanh(values[-1]), values[i // 2]) if i % 5 == 0 else g.Mul(values[-1], 0.9))
    counts = optimized(g, values[-1], values[13])
    assert counts["fused Chain"] >= 3
    assert sum(counts.values()) <= 8


def test_integers_and_doubles_stay_out_of_chains():
    g = Builder()
    whole, double = g.input(ints(2**40 + 1, -3)), g.input(np.float64([0.1, 2]))
    assert optimized(g, g.Abs(g.Mul(whole, ints(3))), g.Sqrt(g.Add(double, double))) == dict.fromkeys(
        ["Abs", "Mul", "Sqrt", "Add"], 1
    )


def torch_group_norm(g, x, groups):
    norm = g.InstanceNormalization(g.Reshape(x, ints(0, groups, -1)), floats(groups), floats(groups, seed=1))
    return g.Reshape(norm, g.Shape(x))


@pytest.mark.parametrize(
    "norm",
    [
        lambda g, x: torch_group_norm(g, x, 5),
        lambda g, x: g.InstanceNormalization(x, floats(35), floats(35, seed=1)),
        lambda g, x: g.GroupNormalization(x, floats(35), floats(35, seed=1), num_groups=7),
    ],
)
def test_a_norm_between_convolutions_stays_channels_last(norm):
    g = Builder()
    x = norm(g, conv(g, g.input(floats(2, 3, 19, 23), ["n", "c", "h", "w"]), 3, 35))
    expected = {"fused Conv": 2, "fused NormFactors": 1, "fused Chain": 1, "Transpose": 2}
    assert optimized(g, conv(g, g.Mul(x, g.Sigmoid(x)), 35, 2, size=1)) == expected


def test_group_norms_are_recognized_through_the_joins_of_a_unet():
    g = Builder()
    skip = conv(g, g.input(floats(2, 3, 6, 6), ["n", "c", "h", "w"]), 3, 4)
    timed = g.Add(conv(g, torch_group_norm(g, skip, 2), 4, 4), g.input(floats(2, 4, 1, 1), ["n", "d", 1, 1]))
    joined = g.Concat(g.Div(g.Add(torch_group_norm(g, timed, 2), skip), 2.0), skip, axis=1)
    assert optimized(g, torch_group_norm(g, joined, 4))["fused NormFactors"] == 3


def test_a_channels_last_norm_keeps_its_digits_beside_a_large_mean():
    g = Builder()
    x = np.round(floats(1, 2, 40, 40) * 8) / 8
    shifted = g.Conv(g.input(x), np.eye(2, dtype="f").reshape(2, 2, 1, 1), np.float32([1024, -1024]))
    (y,) = run_loadstone(g.model(g.InstanceNormalization(shifted, np.ones(2, "f"), np.zeros(2, "f"))), g.feed)
    # The mean is a float32, whose last place is 2^-13 here.
    assert_same(y, (x - x.mean((2, 3), keepdims=True)) / x.std((2, 3), keepdims=True), atol=2**-12)


def test_a_root_mean_square_norm_is_recognized():
    g = Builder()
    x = g.input(floats(3, 37), ["n", 37])
    inverse = g.Div(1.0, g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), ints(-1)), 1e-3)))
    assert optimized(g, g.Mul(floats(37), g.Mul(x, inverse))) == {"RMSNormalization": 1}


def test_attention_takes_a_scale_that_is_computed_from_a_shape():
    g = Builder()
    q, k, v = (g.input(floats(2, length, 3, 16, seed=length), ["n", f"l{length}", 3, 16]) for length in (1, 9, 9))
    q, k, v = (
        g.Transpose(name, perm=order) for name, order in ((q, [0, 2, 1, 3]), (k, [0, 2, 3, 1]), (v, [0, 2, 1, 3]))
    )
    scale = g.Pow(g.Cast(g.Shape(q, start=-1), to=1), -0.25)
    left = optimized(g, g.MatMul(g.Softmax(g.MatMul(g.Mul(q, scale), g.Mul(k, scale))), v))
    assert left["fused Attention"] == 1
    assert not {"Mul", "Transpose"} & left.keys()


def test_a_factor_of_one_element_only_by_chance_is_no_scale():
    g = Builder()
    q, factor = g.input(floats(3, 4)), g.input(floats(1), ["n"])
    model = g.model(g.MatMul(g.Softmax(g.MatMul(g.Mul(q, factor), g.input(floats(4, 5)))), g.input(floats(5, 2))))
    feed = g.feed | {"x1": floats(4)}
    assert_same(run_loadstone(model, feed), run_ort(model, feed), 1e-5, 1e-6)


def test_ranks_are_known_after_a_shape_that_depends_on_data():
    g = Builder()
    x = g.Reshape(g.input(floats(24)), g.input(ints(2, 3, 4)))
    attended = g.MatMul(g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1]))), x)
    assert optimized(g, attended) == {"Reshape": 1, "fused Attention": 1}


@pytest.mark.parametrize("free_shape", [False, True])
def test_the_rank_of_a_gather_is_not_assumed_from_tuples_of_unknown_length(free_shape):
    g = Builder()
    tuples = ints(0, 1, 1, 2, 1, 0).reshape(3, 2)
    indices = g.input(tuples, ["n", "k"]) if free_shape else g.Reshape(g.input(tuples.ravel()), g.input(ints(3, 2)))
    rows = g.GatherND(g.input(floats(2, 3, 4)), indices)
    assert "Add" in optimized(g, g.Add(g.MatMul(rows, floats(4, 8)), floats(1, 1, 8)))


@pytest.mark.parametrize("spatial", [(7,), (4, 5)])
def test_a_transposed_convolution_takes_its_scale_bias_and_activation(spatial):
    g = Builder()
    rank = len(spatial)
    y = g.ConvTranspose(
        g.input(floats(2, 3, *spatial)), floats(3, 5, *[4] * rank), strides=[3] * rank, pads=[1, 2] * rank
    )
    by_channel = (ramp(5) - 2).reshape(5, *[1] * rank)
    assert optimized(g, g.Relu(g.Add(g.Mul(y, by_channel), by_channel))) == {"fused ConvTranspose": 1, "Transpose": 2}
