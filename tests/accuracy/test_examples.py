"""One plain example of each way in which a fast kernel can depart from the definition."""

import math

import numpy as np
import pytest

from support.build import Builder, floats, ints, one_node
from support.compare import assert_same
from support.engines import run_loadstone, run_ort, run_reference
from support.tables import call, check, check_refusal, microsoft, table

F32 = np.float32
FILTERS = {"ones": np.ones((32, 32, 3, 3), F32), "tenths": np.full((32, 32, 3, 3), 0.1, F32)}
FILTERS["random"] = floats(32, 32, 3, 3)
each_filter = pytest.mark.parametrize("w", FILTERS.values(), ids=FILTERS)


def run_node(op_type, *inputs, **attributes):
    return run_loadstone(*one_node(op_type, *inputs, constants=True, **attributes))[0]


def convolved(x, w):
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(np.float64), w.shape[2:], (2, 3))
    return np.einsum("ncyxij,kcij->nkyx", windows, w.astype(np.float64), optimize=True)


@each_filter
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_pixel_reaches_only_the_windows_that_hold_it(w, value):
    x = 1 + floats(1, 32, 30, 30) / 10
    x[0, 5, 13, 14] = value
    expected = np.ones((1, 32, 28, 28), bool)
    expected[..., 11:14, 12:15] = False
    y = run_node("Conv", x, w)
    assert_same(np.isfinite(y), expected)
    assert np.isnan(y).any() == np.isnan(value)


@each_filter
@pytest.mark.parametrize("channels", [np.s_[:], np.s_[:1]])
def test_a_sentinel_does_not_round_its_neighbours_away(w, channels):
    x = 1 + floats(1, 32, 30, 30) / 10
    x[:, channels, :, :15] = -1e8
    assert (abs(run_node("Conv", x, w) - convolved(x, w)) <= 1e-4 * convolved(abs(x), abs(w))).all()


@each_filter
def test_a_masks_convolution_is_zero_where_the_mask_is(w):
    x = np.ones((1, 32, 32, 32), F32)
    x[..., 5:11, 7:13] = x[..., 20:25, 18:27] = 0
    assert_same(run_node("Conv", x, w) == 0, convolved(x, abs(w)) == 0)


@pytest.mark.parametrize("step", [1, 0.125])
def test_sums_of_small_integers_are_exact(step):
    rng = np.random.default_rng(0)
    x, w = rng.integers(1, 9, (1, 32, 32, 32)).astype(F32), (rng.integers(1, 9, (32, 32, 3, 3)) * step).astype(F32)
    assert_same(run_node("Conv", x, w), convolved(x, w).astype(F32))


def test_a_whole_mean_over_three_axes_is_exact():
    x = np.random.default_rng(0).integers(-9, 9, (1, 8, 9, 9, 9)).astype(F32)
    sums = np.lib.stride_tricks.sliding_window_view(x, (3, 3, 3), (2, 3, 4)).sum((5, 6, 7))
    assert_same(run_node("AveragePool", x, kernel_shape=[3, 3, 3]), sums / F32(27))
    assert_same(run_node("AveragePool", np.full_like(x, 2**126), kernel_shape=[3, 3, 3]), np.full_like(sums, 2**126))


def test_log_of_softmax_has_its_tail():
    g = Builder()
    y = g.Log(g.Softmax(g.input(F32([0, -87.2, -95]))))
    assert_same(run_loadstone(g.model(y), g.feed)[0], F32([0, -87.2, -95]), rtol=1e-5)


def test_layer_norm_of_equal_values_is_zero():
    x = np.repeat(np.linspace(1, 5000, 300)[:, None], 768, 1)
    for dtype in (np.float32, np.float64):
        assert not run_node("LayerNormalization", x.astype(dtype), np.ones(768, dtype)).any()


def test_attention_averages_values_whose_sum_overflows():
    g = Builder()
    q, k, v = (g.input(x) for x in (np.ones((4, 8), F32), np.ones((8, 6), F32), np.full((6, 8), 1e38, F32)))
    y = g.MatMul(g.Softmax(g.MatMul(q, k)), v)
    assert_same(run_loadstone(g.model(y), g.feed)[0], np.full((4, 8), 1e38, F32), rtol=1e-6)


def test_attention_scales_products_that_would_overflow():
    g = Builder()
    q, k, v = F32([[4e19, 0]]), F32([[1e19, 2e19], [0, 0]]), F32([[0], [1]])
    y = g.MatMul(g.Softmax(g.MatMul(g.Mul(g.input(q), 1 / 8), g.input(k))), g.input(v))
    assert_same(run_loadstone(g.model(y), g.feed)[0], F32([[1]]))


def test_a_padded_tokens_value_is_not_read():
    q, k, v = (floats(1, 4, 16, seed=seed) for seed in range(3))
    heads = {"num_heads": 2, "kv_num_heads": 2, "domain": "com.microsoft", "outputs": 3}
    expected = run_ort(*one_node("GroupQueryAttention", q, k, v, None, None, np.int32([2]), np.int32(4), **heads))[0]
    v[:, 3] = np.nan
    y = run_node("GroupQueryAttention", q, k, v, None, None, np.int32([2]), np.int32(4), **heads)
    assert_same(y[:, :3], expected[:, :3], 1e-5, 1e-6)


@pytest.mark.parametrize("depth", [64, 3000])
@pytest.mark.parametrize("is_residual", [False, True])
def test_an_addend_is_added_to_the_finished_product(depth, is_residual):
    """Adding and subtracting this number rounds, which it would do to each partial sum if it came first."""
    x, w = np.ones((8, depth), F32), np.full((depth, 20), 2.4 / depth, F32)
    g = Builder()
    rounder = g.Neg(g.input(np.full((8, 20), -12582912, F32))) if is_residual else np.full(20, 12582912, F32)
    y = g.Sub(g.Relu(g.Add(g.MatMul(g.input(x), w), rounder)), 12582912.0)
    assert_same(run_loadstone(g.model(y), g.feed)[0], np.full((8, 20), 2, F32))


@pytest.mark.parametrize("columns", [1, 40])
@pytest.mark.parametrize("constants", [False, True])
def test_a_long_sum_of_equal_terms_does_not_drift(columns, constants):
    x, w = np.ones((1, 400_000), F32), np.full((400_000, columns), 0.1, F32)
    assert_same(run_loadstone(*one_node("MatMul", x, w, constants=constants))[0], np.full((1, columns), 4e4, F32), 1e-4)


@table(
    ("case", "expected"),
    [
        (
            call("ConvTranspose", F32([[[1, np.inf, 1]]]), F32([[[1, 1, 1]]]), strides=[2]),
            F32([[[1, 1, np.inf, np.inf, np.inf, 1, 1]]]),
        ),
        (call("ConvTranspose", F32([[[1, 1]]]), F32([[[np.inf, 1]]])), F32([[[np.inf, np.inf, 1]]])),
        (call("ReduceMean", np.full(40, 3e38, F32)), F32([3e38])),
        (call("ReduceMean", np.full((40, 3), 3e38, F32), ints(0)), np.full((1, 3), 3e38, F32)),
        (call("AveragePool", np.full((1, 1, 2, 2), 3e38, F32), kernel_shape=[2, 2]), F32([[[[3e38]]]])),
        (call("LayerNormalization", F32([-1e30, 1e30]), F32([1, 1])), F32([-1, 1])),
        (call("RNN", floats(1, 1, 2), floats(1, 2, 2), floats(1, 2, 2), hidden_size=2, clip=0.0), run_ort),
        (call("BlackmanWindow", np.int64(6), output_datatype=6), run_ort),
        (call("LogSoftmax", F32([np.inf, 0])), F32([np.nan, np.nan])),
        (call("MaxPool", F32([[[1, np.nan, 3, 4]]]), kernel_shape=[2]), F32([[[np.nan, np.nan, 4]]])),
        (
            microsoft(
                "GroupQueryAttention",
                *[floats(1, 3, 8)] * 3,
                None,
                None,
                np.int32([2]),
                np.int32(3),
                num_heads=1,
                kv_num_heads=1,
                qk_output=1,
                outputs=4,
            ),
            run_ort,
        ),
        (call("Attention", *(floats(1, 1, 3, 4, seed=seed) for seed in range(3)), opset=23, scale=0.0), run_reference),
        (
            microsoft("FusedGemm", floats(2, 3), floats(3, 4), activation="HardSigmoid", activation_beta=0.1),
            np.clip(floats(2, 3) @ floats(3, 4) * F32(0.2) + F32(0.1), 0, 1),
        ),
    ],
)
def test_node(case, expected):
    check(case, expected)


@pytest.mark.parametrize(
    ("op_type", "x", "expected"),
    [
        ("Sigmoid", -90, math.exp(-90)),
        ("Softplus", -90, math.exp(-90)),
        ("Mish", -90, -90 * math.exp(-90)),
        ("Gelu", -5, -2.5 * math.erfc(5 / math.sqrt(2))),
        ("Gelu", -10, -5 * math.erfc(10 / math.sqrt(2))),
    ],
)
def test_a_function_has_its_tail(op_type, x, expected):
    assert_same(run_node(op_type, F32([x])), F32([expected]), rtol=1e-4)


def test_a_mean_of_ones_is_one():
    for size in range(1, 60):
        assert run_node("AveragePool", np.ones((1, 1, size), F32), kernel_shape=[size]).item() == 1


@pytest.mark.parametrize("attribute", [{"k_quant_type": "PER_TENSOR"}, {"kv_cache_bit_width": 8}])
def test_a_quantized_cache_without_scales_is_refused(attribute):
    inputs = (*[floats(1, 2, 8)] * 3, None, None, np.int32([1]), np.int32(2))
    check_refusal(microsoft("GroupQueryAttention", *inputs, num_heads=1, kv_num_heads=1, **attribute), *attribute)
