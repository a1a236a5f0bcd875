"""Inputs on which a rewrite or a quantized fast path could change the answer. The right values are NumPy's."""

import math

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

import loadstone
from support.build import Builder, codes, floats, ints
from support.compare import assert_same
from support.engines import run_loadstone, run_ort

ROUNDER = np.float32(12582912)
MICROSOFT = {"domain": "com.microsoft"}


def result(g, name):
    return run_loadstone(g.model(name), g.feed)[0]


def vectors(*values):
    return [np.float32([value]) for value in values]


@pytest.mark.parametrize("after_convolution", [False, True])
@pytest.mark.parametrize(("variance", "bias"), [(1e4, 0), (1, 0.25)])
def test_batch_normalization_keeps_its_digits_beside_a_large_mean(after_convolution, variance, bias):
    g = Builder()
    steps = np.float32([[[0, 128, 256]]])
    x = g.input(steps + np.float32(1.7e9))
    x = g.Conv(x, np.ones((1, 1, 1), "f")) if after_convolution else x
    y = g.BatchNormalization(x, *vectors(1, bias, 1.7e9, variance), epsilon=0.0)
    assert_same(result(g, y), steps / math.sqrt(variance) + bias, 1e-6)


def test_batch_normalization_does_not_stretch_a_free_channel_axis():
    g = Builder()
    y = g.BatchNormalization(g.input(floats(2, 1, 4), ["n", "c", 4]), *[np.ones(3, "f")] * 4)
    with pytest.raises(loadstone.InvalidArgument, match="each of scale, bias, mean and variance"):
        result(g, y)


@pytest.mark.parametrize("bias", [None, np.float32([0.3, -0.4])])
def test_a_large_number_added_and_taken_away_rounds_a_convolution(bias):
    g = Builder()
    x, w = floats(1, 3, 50) * 4, floats(2, 3, 1)
    y = g.Add(g.Add(g.Conv(g.input(x), w, bias), ROUNDER), -ROUNDER)
    assert_same(result(g, y), np.rint(w[..., 0] @ x + (0 if bias is None else bias[:, None])))


def test_a_bias_does_not_pass_an_earlier_addend():
    g = Builder()
    product = g.Gemm(g.input(np.full((5, 1), ROUNDER)), np.ones((1, 4), "f"), -ROUNDER)
    assert_same(result(g, g.Add(product, np.full(4, 0.3, "f"))), np.full((5, 4), 0.3, "f"))


def test_a_factor_leaves_sums_of_small_integers_exact():
    g = Builder()
    w = np.float32([1, 1, 1, 1, 1, 1, 1, -7]).reshape(1, 8, 1)
    y = g.Mul(g.Conv(g.input(np.ones((1, 8, 4), "f")), w), 0.1)
    assert_same(result(g, y), np.zeros((1, 1, 4), "f"))


def test_a_factor_that_would_make_weights_zero_is_not_folded():
    g = Builder()
    y = g.Mul(g.Conv(g.input(np.float32([[[np.inf, 1e30]]])), np.float32([[[1e-25]]])), 1e-25)
    assert_same(result(g, y), np.float32([[[np.inf, 1e-20]]]), 1e-6)


def test_a_constant_near_a_whole_one_is_not_taken_for_it():
    g = Builder()
    x, nearly_one = g.input(np.float32([-1e6])), np.float32(1 + 2**-22)
    y = g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, math.sqrt(2))), nearly_one)), 0.5)
    assert_same(result(g, y), np.float32([-1e6 * 2**-23]))


def test_groups_may_cut_through_channels_whose_number_is_free():
    g = Builder()
    # It has 8 channels for any input that is large enough.
    x = g.Slice(g.Reshape(g.input(floats(1, 24), [1, "size"]), ints(1, -1, 2, 2)), ints(0), ints(8), ints(1))
    norm = g.InstanceNormalization(g.Reshape(x, ints(0, 4, -1)), floats(4), floats(4, seed=1))
    y = g.Reshape(norm, g.Shape(x))
    assert_same([result(g, y)], run_ort(g.model(y), g.feed), 1e-5, 1e-6)


@pytest.mark.parametrize("is_constant", [True, False])
def test_attention_scales_large_factors_before_their_product(is_constant):
    g = Builder()
    q, k, v = floats(3, 4), floats(4, 5), floats(5, 2)
    scale = (g.constant if is_constant else g.input)(np.float32(2.0**-63))
    scores = g.MatMul(*(g.Mul(g.input(factor * np.float32(2.0**63) * 2), scale) for factor in (q, k)))
    shares = np.exp(4 * np.float64(q) @ k)
    expected = np.float32(shares / shares.sum(1, keepdims=True) @ v)
    assert_same(result(g, g.MatMul(g.Softmax(scores), g.input(v))), expected, 1e-4)


@pytest.mark.parametrize("through_a_reshape", [False, True])
def test_all_readers_of_a_float16_value_see_the_same(through_a_reshape):
    g = Builder()
    x = np.arange(1, 200, dtype=np.float16)
    p = g.Mul(g.input(x), np.float16(0.1))
    whole = g.Cast(g.Reshape(p, ints(-1)) if through_a_reshape else p, to=TensorProto.INT64)
    y = g.Add(g.Cast(whole, to=TensorProto.FLOAT16), g.Sub(p, g.Floor(p)))
    assert_same(result(g, y), x * np.float16(0.1))


def test_float16_values_between_smooth_steps_do_not_overflow():
    g = Builder()
    x = np.float16([100, 200])
    y = g.Div(g.Mul(g.input(x), np.float16(1000)), np.float16(1000))
    assert_same([result(g, y)], run_ort(g.model(y), g.feed))


@pytest.mark.parametrize("form", ["MatMul", "Conv", "MatMulIntegerToFloat"])
def test_a_deep_product_of_bytes_does_not_overflow(form):
    g = Builder()
    shapes = ((1, 65536, 1),) * 2 if form == "Conv" else ((1, 65536), (65536, 1))
    a, b = (g.input(np.full(shape, 250, np.uint8)) for shape in shapes)
    if form == "MatMulIntegerToFloat":
        y = g.MatMulIntegerToFloat(a, b, 0.01, 0.01, **MICROSOFT)
    else:
        y = getattr(g, form)(g.DequantizeLinear(a, 0.01), g.DequantizeLinear(b, 0.01))
    assert_same(result(g, y).ravel(), np.float32([409600]), 1e-6)


def test_a_deep_product_has_the_right_sums_in_each_row_and_column():
    g = Builder()
    a, b, zero_points = codes(np.int8, 30, 33100), codes(np.uint8, 33100, 70), codes(np.uint8, 70)
    y = g.MatMulIntegerToFloat(g.input(a), b, 1.0, 1.0, np.int8(-128), zero_points, **MICROSOFT)
    assert_same(result(g, y), np.float32((np.float64(a) + 128) @ (np.float64(b) - zero_points)))


def test_a_bias_near_the_end_of_int32_does_not_wrap_around():
    g = Builder()
    a, b = np.full((1, 4), 255, np.uint8), np.full((4, 1), 127, np.int8)
    y = g.QGemm(g.input(a), 1.0, np.uint8(0), b, 1.0, np.int8(0), np.int32([2**31 - 1]), **MICROSOFT)
    assert_same(result(g, y), np.float32([[2**31 - 1 + 4 * 255 * 127]]), 1e-6)


def test_scales_whose_product_overflows_leave_zero_as_it_is():
    g = Builder()
    a, b = g.input(np.zeros((1, 4), np.uint8)), np.ones((4, 1), np.int8)
    assert_same(result(g, g.MatMul(g.DequantizeLinear(a, 1e20), g.DequantizeLinear(b, 1e20))), np.zeros((1, 1), "f"))


@pytest.mark.parametrize("op_type", ["Mul", "MatMul"])
def test_requantizing_whole_numbers_rounds_ties_to_even(op_type):
    g = Builder()
    a = np.arange(256, dtype=np.uint8)[:, None]
    y = getattr(g, op_type)(g.DequantizeLinear(g.input(a), 1.0), g.DequantizeLinear(np.uint8([[7]]), 1.0))
    assert_same(result(g, g.QuantizeLinear(y, 14.0)), np.uint8(np.rint(a / 2)))


def int4_product(g, x, weights, scale):
    return g.MatMul(g.input(np.float32(x)), g.DequantizeLinear(weights.astype(ml_dtypes.int4), scale))


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_small_values_survive_beside_a_large_one_that_int4_weights_ignore(rows):
    g = Builder()
    x, weights = 1 + floats(rows, 64) / 10, codes(np.uint8, 64, 70) % 7 + 1
    x[0, 5], weights[5] = 1e7, 0
    assert_same(result(g, int4_product(g, x, weights, 0.1)), np.float32(np.float64(x) @ weights / 10), 1e-5)


def test_small_integers_times_int4_weights_are_exact():
    g = Builder()
    x, weights = codes(np.int8, 1, 64) // 3, codes(np.int8, 64, 70) // 16
    assert_same(result(g, int4_product(g, x, weights, 1.0)), np.float32(x) @ np.float32(weights))


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, np.int8])
def test_a_sum_before_its_scale_does_not_overflow(dtype):
    g = Builder()
    y = g.MatMul(g.input(np.full((1, 32), 1e38, "f")), g.DequantizeLinear(np.full((32, 1), 7).astype(dtype), 1e-3))
    assert_same(result(g, y), np.float32([[32 * 7e35]]), 1e-5)


@pytest.mark.parametrize(("bits", "block_size"), [(4, 16), (8, 16), (8, 2**16)])
def test_a_long_sum_of_equal_terms_with_low_bit_weights_does_not_drift(bits, block_size):
    depth = 2**18
    weights = np.full((1, depth // block_size, block_size * bits // 8), 255, np.uint8)
    for value in np.float32([0.1, 0.7, 1.3]):
        g = Builder()
        sizes = {"K": depth, "N": 1, "bits": bits, "block_size": block_size}
        x, scales = g.input(np.full((1, depth), value)), np.ones(depth // block_size, "f")
        y = g.MatMulNBits(x, weights, scales, **sizes, **MICROSOFT)
        assert_same(result(g, y), np.float32([[depth * value * (2 ** (bits - 1) - 1)]]), 1e-4)


@pytest.mark.parametrize(("opset", "domain"), [(21, ""), (23, ""), (23, "com.microsoft")])
def test_a_float16_scale_divides_in_the_type_that_ort_uses(opset, domain):
    g = Builder(opset)
    y = g.QuantizeLinear(g.input(np.float16(np.arange(1, 2049) / 8)), np.float16(1.05), np.uint8(0), domain=domain)
    assert_same([result(g, y)], run_ort(g.model(y), g.feed))


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("op_type", ["ConvInteger", "QLinearConv"])
def test_a_convolution_of_bytes_skips_the_pixels_that_ort_does(op_type, auto_pad):
    g = Builder()
    x, w = g.input(codes(np.uint8, 1, 2, 12, 14)), codes(np.uint8, 3, 2, 1, 2) // 16
    unit = 1.0, np.uint8(0)
    inputs = (x, *unit, w, *unit, 64.0, np.uint8(0)) if op_type == "QLinearConv" else (x, w)
    y = getattr(g, op_type)(*inputs, auto_pad=auto_pad, strides=[6, 7])
    assert_same([result(g, y)], run_ort(g.model(y), g.feed))
