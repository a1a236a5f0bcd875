"""Products, norms and attention on data that a shader's fast way gets wrong. The references are in float64."""

import numpy as np
import pytest

from accuracy.reference import exact, mismatch, sum_of
from accuracy.row_cases import normalized
from support.build import Builder, floats, ints, one_node
from support.gpu import run_on_gpu

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def run(op_type, *inputs, **attributes):
    return run_on_gpu(*one_node(op_type, *inputs, **attributes))[0]


def assert_close(actual, expected):
    """Each element is within 1e-4 of its own size."""
    assert mismatch(actual, exact(np.broadcast_to(expected, actual.shape)).map(np.positive)) is None


def full(value, *shape):
    return np.full(shape, value, np.float32)


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("constants", [False, True])
@pytest.mark.parametrize(("left", "right"), [(1e-41, 1e37), (1e37, 1e-41), (1e-20, 1e-21), (1, 2**-22)])
def test_tiny_factors_count(rows, constants, left, right):
    x, w = floats(rows, 20) * left, np.round(floats(20, 7) * 3) * right
    x[:, 0], w[0] = 1e-3 * left * right, 1
    assert mismatch(run("MatMul", x, w, constants=constants), sum_of(np.matmul, x, w, terms=20)) is None


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize(("size", "scale"), [(1e30, 1e-42), (1e-42, 1e30)])
def test_tiny_factors_count_beside_4_bit_weights(rows, size, scale):
    x, codes, scales = full(size, rows, 32), np.full((5, 1, 16), 0xBB, np.uint8), full(scale, 5)
    y = run("MatMulNBits", x, codes, scales, K=32, N=5, block_size=32, domain="com.microsoft", constants=True)
    assert_close(y, 32 * 3 * float(x[0, 0]) * float(scales[0]))


def test_a_long_product_does_not_drift():
    x = full(0.1, 9, 20000)
    assert_close(run("MatMul", x, full(1, 20000, 2)), 20000 * float(x[0, 0]))


@pytest.mark.parametrize("weight", [np.inf, np.nan])
def test_padding_meets_no_weight(weight):
    x, w = full(1, 1, 1, 3), np.float32([[[weight, 1, 1]]])
    np.testing.assert_array_equal(run("Conv", x, w, pads=[1, 1])[0, 0], [2, weight, weight])
    np.testing.assert_array_equal(run("ConvTranspose", x, w, strides=[2])[0, 0], [weight, 1] * 3 + [1])


@pytest.mark.parametrize("value", [3.4028235e38, 1e-44, 0.1])
def test_the_mean_of_equal_values_is_that_value(value):
    x = full(value, 1, 2, 300, 150)
    assert np.all(run("GlobalAveragePool", x) == x.flat[0])
    assert np.all(run("ReduceMean", x, ints(3)) == x.flat[0])
    assert_close(run("AveragePool", x[..., :140, :], kernel_shape=[140, 150]), x.flat[0])


@pytest.mark.parametrize("size", [1e30, 1e-30, 1e-42])
def test_a_length_s_squares_stay_in_range(size):
    x = floats(3, 50) * size
    assert_close(run("ReduceL2", x, ints(1), keepdims=0), np.linalg.norm(np.float64(x), axis=1))


def norms_of_rows(x):
    """By the shader for rows, and by passes."""
    count = x.shape[1]
    yield run("LayerNormalization", x, full(1, count), full(0, count))
    yield run("InstanceNormalization", x[:, None], full(1, 1), full(0, 1))[:, 0]


def test_a_norm_of_equal_values_is_zero():
    values = np.float32([*np.linspace(1, 5000, 97), 1e-42, 1e-37, 1e20, 3.4028235e38])
    for y in norms_of_rows(np.repeat(values[:, None], 768, axis=1)):
        assert not y.any()


@pytest.mark.parametrize(("mean", "deviation"), [(1e7, 1), (0, 1e30), (0, 1e-40), (2e38, 3e37)])
def test_a_norm_neither_cancels_nor_overflows(mean, deviation):
    x = np.float32(floats(3, 768).clip(-3, 3) * deviation + mean)
    x[0, 0] *= -1
    for y in norms_of_rows(x):
        assert mismatch(y, normalized(x, -1, 1e-5)) is None


@pytest.mark.parametrize("constants", [False, True])
def test_batch_normalization_with_a_large_mean(constants):
    x = np.float32(1.7e9) + np.float32([[[0, 128, 256]]])
    y = run("BatchNormalization", x, full(1, 1), full(0, 1), full(1.7e9, 1), full(1e4, 1), constants=constants)
    assert_close(y, [0, 1.28, 2.56])


def test_softmax_keeps_its_tail():
    g = Builder()
    x = g.input(np.float32([[0, -87.2], [0, -95]]))
    y, logarithm = run_on_gpu(g.model(g.Log(g.Softmax(x)), g.LogSoftmax(x)), g.feed)
    assert_close(y[:, 1], [-87.2, -95])
    assert_close(logarithm[:, 0], -np.exp(np.float64(g.feed[x][:, 1])))


@pytest.mark.parametrize("queries", [1, 40])
class TestAttention:
    @pytest.mark.parametrize("value", [1e38, 3.4028235e38, 1e-42])
    def test_equal_values_are_the_result(self, queries, value):
        y = run("Attention", floats(1, 1, queries, 8), floats(1, 1, 150, 8), full(value, 1, 1, 150, 40), opset=23)
        assert_close(y, np.float32(value))

    def test_a_scale_of_zero_weighs_all_keys_alike(self, queries):
        v = abs(floats(1, 1, 5, 3))
        y = run("Attention", floats(1, 1, queries, 8), floats(1, 1, 5, 8), v, scale=0.0, opset=23)
        assert_close(y, v.mean(axis=2, dtype=np.float64))

    def test_a_tiny_weight_counts_beside_a_huge_value(self, queries):
        q, k, v = full(0, 1, 1, queries, 8), full(0, 1, 1, 2, 8), np.float32([0, 1e38]).reshape(1, 1, 2, 1)
        y = run("Attention", q, k, v, np.float32([[0, -95]] * queries), opset=23)
        assert_close(y, np.exp(-95) * 1e38)

    def test_a_tiny_query_counts_beside_a_huge_key(self, queries):
        q, k = full(1e-38, 1, 1, queries, 1), np.float32([0, 1e38]).reshape(1, 1, 2, 1)
        assert_close(run("Attention", q, k, np.sign(k), opset=23), 1 / (1 + np.exp(-1)))

    @pytest.mark.parametrize("value", [np.nan, np.inf])
    def test_a_hidden_key_is_not_read_but_an_added_mask_is_arithmetic(self, queries, value):
        q, k, v = floats(1, 1, queries, 8), floats(1, 1, 50, 8), full(2, 1, 1, 50, 8)
        v[..., 45, :] = value
        sees = np.tile(np.arange(50) != 45, (queries, 1))
        assert np.isnan(run("Attention", q, k, v, np.float32(np.where(sees, 0, -np.inf)), opset=23)).all()
        k[..., 45, :] = value
        assert_close(run("Attention", q, k, v, sees, opset=23), 2)
        assert_close(run("Attention", q, k, v, is_causal=1, opset=23), 2)


@pytest.mark.parametrize("length", [4, 9])
def test_a_padded_token_reaches_no_other(length):
    q, v = floats(1, length, 8), full(2, 1, length, 8)
    v[:, -1] = np.nan
    heads = {"num_heads": 1, "kv_num_heads": 1, "domain": "com.microsoft", "outputs": 3}
    y = run("GroupQueryAttention", q, q, v, None, None, np.int32([length - 2]), np.int32(length), **heads)
    assert_close(y[:, :-1], 2)
