"""The passes on quantized and float16 graphs fire where they should, and nowhere else."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

from optimize.test_passes import optimized
from support.build import Builder, codes, floats, ints
from support.compare import assert_same
from support.engines import loadstone_session, run_loadstone

MAP = np.float32(1 / 16), np.uint8(128)
OTHER = np.float32(1 / 4), np.int8(-3)
SCALES = np.float32(2.0 ** -np.arange(5, 9))


def real_input(g, *shape):
    return g.DequantizeLinear(g.input(codes(np.uint8, *shape, seed=len(g.ports))), *MAP)


def test_a_quantized_block_runs_on_bytes_though_its_input_has_two_readers():
    g = Builder()
    x = real_input(g, 1, 4, 6, 6)
    conv = g.Conv(x, g.DequantizeLinear(codes(np.int8, 4, 4, 3, 3) // 8, SCALES, axis=0), SCALES * 8, pads=[1] * 4)
    inner = g.DequantizeLinear(g.QuantizeLinear(g.Relu(conv), *OTHER), *OTHER)
    total = g.DequantizeLinear(g.QuantizeLinear(g.Add(x, inner), *OTHER), *OTHER)
    y = g.QuantizeLinear(g.MaxPool(total, kernel_shape=[2, 2]), *MAP)
    fused = {f"fused {name}": 1 for name in ("IntegerConv", "QuantizedBinary", "LookUp", "MaxPool")}
    assert optimized(g, y) == fused | {"Transpose": 2}


@pytest.mark.parametrize("weights", [{"axis": 0}, {"axis": 0, "block_size": 2}], ids=str)
def test_scales_along_the_depth_stay_out_of_integer_products(weights):
    g = Builder()
    scales = np.tile(SCALES, (2, 1)) if "block_size" in weights else SCALES
    y = g.MatMul(real_input(g, 3, 4), g.DequantizeLinear(codes(np.int8, 4, 4), scales, **weights))
    assert optimized(g, y) == {"DequantizeLinear": 1, "fused MatMul": 1}


def test_a_float_that_is_an_output_is_still_made():
    g = Builder()
    product = g.MatMul(real_input(g, 3, 4), g.DequantizeLinear(codes(np.int8, 4, 4), SCALES))
    assert optimized(g, product, g.QuantizeLinear(product, *MAP)) == {"fused IntegerMatMul": 1, "QuantizeLinear": 1}


def test_a_negative_scale_keeps_max_pool_on_floats():
    g = Builder()
    pooled = g.MaxPool(real_input(g, 1, 2, 4), kernel_shape=[2])
    assert "DequantizeLinear" in optimized(g, g.QuantizeLinear(pooled, -MAP[0], MAP[1]))


def test_a_scale_for_each_channel_does_not_follow_the_layout():
    g = Builder()
    pooled = g.MaxPool(g.input(floats(1, 4, 4, 4)), kernel_shape=[1, 1])
    assert optimized(g, g.QuantizeLinear(pooled, SCALES))["QuantizeLinear"] == 1


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize(
    ("blocks", "layout"),
    [((), {}), ((5,), {}), ((3, 5), {"axis": 0, "block_size": 16}), ((1, 5), {"axis": 0, "block_size": 1024})],
    ids=str,
)
def test_dequantized_weights_become_a_low_bit_product(dtype, blocks, layout):
    g = Builder()
    zero_points = np.asarray(codes(np.int8, *blocks).astype(dtype))
    weights = g.DequantizeLinear(codes(np.int8, 40, 5).astype(dtype), floats(*blocks) / 99, zero_points, **layout)
    assert optimized(g, g.MatMul(g.input(floats(2, 3, 40)), weights)) == {"com.microsoft.MatMulNBits": 1}


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_halves_are_converted_only_at_the_ends_and_a_table_stays_small(dtype):
    g = Builder()
    table, weights = floats(50, 8).astype(dtype), floats(8, 8, seed=1).astype(dtype)
    y = g.Transpose(g.Relu(g.MatMul(g.Gather(table, g.input(ints(3, 7))), weights)))
    session = loadstone_session(g.model(y))
    assert session.get_operator_counts() == {
        "Gather": 1,
        "loadstone.Widen": 1,
        "loadstone.MatMul": 1,
        "Transpose": 1,
        "Cast": 1,
    }
    expected = (np.float32(table[[3, 7]]) @ np.float32(weights)).clip(0).T.astype(dtype)
    assert_same(session.run(None, g.feed), [expected])


def test_a_cast_to_float16_still_rounds():
    g = Builder()
    half = g.Cast(g.input(np.float32([1.0001, 1e5])), to=TensorProto.FLOAT16)
    assert_same(run_loadstone(g.model(g.Cast(g.Neg(half), to=TensorProto.FLOAT)), g.feed), [np.float32([-1, -np.inf])])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_float16_converts_as_numpy_does_at_every_value_and_tie():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    middles = (np.float32(halves[:-1]) + np.float32(halves[1:])) / 2
    singles = np.r_[
        np.float32(halves), middles, np.nextafter(middles, 0), np.nextafter(middles, np.inf), np.float32([65520, 1e38])
    ]
    for values, target, dtype in ((halves, TensorProto.FLOAT, np.float32), (singles, TensorProto.FLOAT16, np.float16)):
        g = Builder()
        assert_same(run_loadstone(g.model(g.Cast(g.input(values), to=target)), g.feed), [values.astype(dtype)])


@pytest.mark.parametrize(("blocks", "layout"), [((5,), {"axis": 0}), ((5, 3), {"axis": 1, "block_size": 16})], ids=str)
def test_a_gemm_keeps_its_weights_low_bit(blocks, layout):
    g = Builder()
    weights = g.DequantizeLinear(codes(np.int8, 5, 40).astype(ml_dtypes.int4), floats(*blocks) / 9, **layout)
    assert optimized(g, g.Gemm(g.input(floats(3, 40)), weights, floats(5), transB=1)) == {
        "com.microsoft.MatMulNBits": 1
    }


def test_a_float16_model_keeps_its_weights_low_bit():
    g = Builder()
    nibbles, scales, x = (
        codes(np.int8, 32, 5).astype(ml_dtypes.int4),
        np.float16(floats(2, 5)),
        np.float16(floats(3, 32)),
    )
    session = loadstone_session(
        g.model(g.MatMul(g.input(x), g.DequantizeLinear(nibbles, scales, axis=0, block_size=16)))
    )
    assert session.get_operator_counts() == {"loadstone.Widen": 1, "com.microsoft.MatMulNBits": 1, "Cast": 1}
    expected = np.float32(x) @ (np.float32(nibbles) * np.float32(scales).repeat(16, axis=0))
    assert_same(session.run(None, g.feed), [np.float16(expected)], 1e-3)


def test_a_product_too_deep_for_int32_stays_float():
    g = Builder()
    factors = g.input(np.full((1, 70000), 255, np.uint8)), np.full((70000, 1), 127, np.int8)
    model = g.model(g.MatMul(*(g.DequantizeLinear(factor, 1 / 128) for factor in factors)))
    assert_same(run_loadstone(model, g.feed), [np.float32([[70000 * 255 * 127 / 128**2]])], 1e-3)
