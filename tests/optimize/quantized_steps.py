"""The quantized steps of mixed_graphs.py. Every scale is a power of two, so that integers and floats agree exactly."""

import ml_dtypes
import numpy as np
from onnx import TensorProto

from support.build import codes, ints

MICROSOFT = {"domain": "com.microsoft"}


def byte_map(g, dtype=None):
    dtype = dtype or g.choice(np.uint8, np.int8)
    return np.float32(g.choice(1 / 8, 1 / 4)), dtype(g.choice(0, 6, -4) + (128 if dtype is np.uint8 else 0))


def rounded(g, name, mapping=None):
    mapping = mapping or byte_map(g)
    return g.DequantizeLinear(g.QuantizeLinear(name, *mapping), *mapping)


def small_codes(g, *shape):
    """Too small for the oracle's products to saturate."""
    return codes(np.int8, *shape, seed=g.random.randrange(1000)) // 16


def weights(g, shape, axis):
    scales = np.float32(2.0 ** -(4 + np.arange(shape[axis]) % 2))
    return g.DequantizeLinear(small_codes(g, *shape), g.choice(scales, scales[0]), axis=axis)


def finished(g, x, name, **sizes):
    if g.choice(False, True, True):
        return x.like(rounded(g, g.choice(lambda v: v, g.Relu)(name)), exact=True, **sizes)
    return x.like(name, **sizes)


def add_qdq_conv(g, x):
    x = g.exact(x)
    channels, size = x.shape[1], g.choice(1, 3)
    groups = g.choice(1, channels)
    filters = weights(g, (channels, channels // groups, size, size), 0)
    return finished(
        g,
        x,
        g.Conv(rounded(g, x.name), filters, g.choice(None, g.eighths(channels)), group=groups, pads=[size // 2] * 4),
    )


def add_qdq_matmul(g, x):
    x = g.exact(x)
    return finished(g, x, g.MatMul(rounded(g, x.name), weights(g, (x.shape[3], 4), 1)), w=4)


def add_qdq_binary(g, x):
    x = g.exact(x)
    return finished(
        g, x, g.choice(g.Add, g.Sub, g.Mul)(rounded(g, x.name), rounded(g, g.pick(x.shape, exact=True).name))
    )


def add_qdq_unary(g, x):
    x, mapping = g.exact(x), byte_map(g)
    functions = [
        g.Sigmoid,
        g.Neg,
        lambda v: v,
        lambda v: g.MaxPool(v, kernel_shape=[3, 3], pads=[1] * 4),
        lambda v: g.Reshape(v, ints(*x.shape)),
    ]
    return x.like(rounded(g, g.choice(*functions)(rounded(g, x.name, mapping)), g.choice(mapping, None)), exact=True)


def add_qlinear(g, x):
    x, mapping, other = g.exact(x), byte_map(g, np.uint8), byte_map(g, np.uint8)
    q = g.QuantizeLinear(x.name, *mapping)
    if g.choice(False, True):
        y = g.QLinearConv(q, *mapping, small_codes(g, *x.shape[1:2] * 2, 1, 1), 1 / 16, np.int8(0), *other)
    else:
        y = g.QLinearAdd(q, *mapping, q, *other, *other, **MICROSOFT)
    return x.like(g.DequantizeLinear(y, *other), exact=True)


def add_dynamic_quantization(g, x):
    x = g.exact(x)
    q, scale, zero_point = g.DynamicQuantizeLinear(x.name, outputs=3)
    sums = g.Cast(g.MatMulInteger(q, small_codes(g, x.shape[3], 3), zero_point), to=TensorProto.FLOAT)
    return x.like(g.Add(g.Mul(sums, g.Mul(scale, abs(g.weights(*g.choice((), (3,)))) / 16)), g.weights(3)), w=3)


def add_low_bit_weights(g, x):
    depth, scales = x.shape[3], g.weights(-(-x.shape[3] // 16), 3) / 8
    kind = g.choice("int4", "nbits", "conv")
    if kind == "conv":
        return x.like(g.Conv(x.name, weights(g, (2, x.shape[1], 1, 1), 0)), c=2)
    if kind == "int4":
        nibbles = small_codes(g, depth, 3).astype(ml_dtypes.int4)
        return x.like(g.MatMul(x.name, g.DequantizeLinear(nibbles, scales, axis=0, block_size=16)), w=3)
    packed = codes(np.uint8, 3, len(scales), 8)
    return x.like(g.MatMulNBits(x.name, packed, scales.T, K=depth, N=3, block_size=16, **MICROSOFT), w=3)


def add_packed_codes(g, x):
    x, mapping = g.exact(x), byte_map(g, np.uint8)
    q = g.QuantizeLinear(x.name, *mapping)
    packed = g.Pack(q, bits=8, output_type=TensorProto.UINT32)
    g.stand_ins[g.nodes[-1].name] = q
    unpacked = g.Unpack(packed, np.int64(x.shape[3]), bits=8)
    g.stand_ins[g.nodes[-1].name] = packed
    return x.like(g.DequantizeLinear(unpacked, *mapping), exact=True)


def add_gguf_weights(g, x):
    values = small_codes(g, 32)
    block = np.r_[np.float16([1 / 8]).view(np.uint8), values.view(np.uint8)]
    table = g.DequantizePacked(block, format="gguf:q8_0", shape=[32])
    g.stand_ins[g.nodes[-1].name] = g.constant(np.float32(values) / 8)
    return x.like(g.Add(x.name, g.Gather(table, np.arange(x.shape[3]) % 32)))
