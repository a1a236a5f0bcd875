"""Products of bytes and of low-bit weights, and the rewrites that keep values as bytes."""

import ml_dtypes
import numpy as np

from accuracy.cases import Case
from accuracy.hard_data import hard, pick
from accuracy.reference import RELATIVE, Bounded, bounded, sum_of
from support.build import Builder

MICROSOFT = {"domain": "com.microsoft"}


def _codes(rng, dtype, *shape):
    """Over the whole range, or all at one end of it."""
    limits = ml_dtypes.iinfo(dtype)
    spread = rng.integers(limits.min, limits.max + 1, shape)
    return np.asarray(pick(rng, spread, spread, np.full(shape, limits.max), np.full(shape, limits.min))).astype(dtype)


def _bytes(rng, *shape):
    """With a zero point."""
    dtype = pick(rng, np.uint8, np.int8)
    return _codes(rng, dtype, *shape), _codes(rng, dtype)


def _dequantized(codes, scale, zero_point):
    return (np.float32(codes) - np.float32(zero_point)) * np.float32(scale)


def _quantized(real, scale, zero_point):
    limits = np.iinfo(zero_point.dtype)
    return np.clip(np.rint(real / scale) + int(zero_point), limits.min, limits.max)


def _requantized(real, scale, zero_point):
    """Any code that a value within the error rounds to."""
    error = real.error + 2**-23 * abs(real.value) * (real.error > 0)
    low, high = (_quantized(real.value + sign * error, np.float64(scale), zero_point) for sign in (-1, 1))
    return Bounded((low + high) / 2, np.where(np.isfinite(low + high), (high - low) / 2, np.inf))


def _factors(rng):
    """Bytes and zero points of [rows][depth] and [depth][columns]. One in ten is too deep for sums in int32."""
    rows, depth, columns = pick(rng, 1, 2, 9), pick(rng, 1, 7, 64, 300), pick(rng, 1, 5, 70)
    if rng.random() < 0.1:
        rows, depth, columns = pick(rng, 1, 2), pick(rng, 33026, 65536, 70001), pick(rng, 1, 3)
    return _bytes(rng, rows, depth), _bytes(rng, depth, columns)


def _product(rng, g, left, right):
    """Dequantizes two sets of bytes, scale and zero point, and multiplies them in some way. Returns the result's name,
    and how its axes come from those of the matrix."""
    (a, *of_a), (b, *of_b) = left, right
    given = pick(rng, g.constant, g.input)
    by_column = [of_b[0], np.full(np.shape(of_b[0]), of_b[1])]
    kind = pick(rng, "MatMul", "Gemm", "Conv", "taps")
    if np.ndim(of_b[0]) > 0:
        given = g.constant

    def factors(a, b, axis):
        return g.DequantizeLinear(g.input(a), *of_a), g.DequantizeLinear(given(b.copy()), *by_column, axis=axis)

    if kind == "MatMul":
        return g.MatMul(*factors(a, b, 1)), lambda y: y
    if kind == "Gemm":
        return g.Gemm(*factors(a, b.T, 0), transB=1), lambda y: y
    if kind == "Conv":
        return g.Conv(*factors(a.T[None].copy(), b.T[..., None], 0)), lambda y: y.T[None]
    return g.Conv(*factors(a[:, None], b.T[:, None], 0)), lambda y: y[..., None]


def dequantized_product(rng):
    (a, zero_a), (b, zero_b) = _factors(rng)
    is_usual = rng.random() < 0.7
    scale_a = np.float32(pick(rng, 0.01, 0.37) if is_usual else pick(rng, 1e-22, 1e20, 1e29))
    scale_b = np.float32(rng.uniform(0.001, 0.1, pick(rng, (), b.shape[1])))
    if not is_usual:
        scale_b = np.float32(scale_b * pick(rng, 1e-20, 1e21, 0, np.inf, -1))
    g = Builder()
    name, move = _product(rng, g, (a, scale_a, zero_a), (b, scale_b, zero_b))
    real = _dequantized(a, scale_a, zero_a), _dequantized(b, scale_b, zero_b)
    expected = sum_of(np.matmul, *real, terms=len(b)).moved(move)
    if not is_usual or rng.random() < 0.5:
        return Case(g, {name: expected}, ("integer-products",) if is_usual else ())
    output = np.float32(pick(rng, 0.3, abs(expected.value).max() / 100 + 0.1)), _bytes(rng)[1]
    if rng.random() < 0.5:
        name, expected = g.Relu(name), expected.map(lambda y: np.maximum(y, 0))
    return Case(g, {g.QuantizeLinear(name, *output): _requantized(expected, *output)}, ("requantize/product",))


def requantized_whole_numbers(rng):
    """The sums are exact, so each tie goes to the even code."""
    a, b = rng.integers(0, 9, (9, 6)).astype(np.uint8), rng.integers(-3, 4, (6, 20)).astype(np.int8)
    scale = np.float32(pick(rng, 1, 0.5, 3))
    output = np.float32(pick(rng, 2, 6, 10, 14, 1.5, 22)), np.int8(pick(rng, 0, 1))
    g = Builder()
    name, move = _product(rng, g, (a, scale, np.uint8(0)), (b, np.float32(1), np.int8(0)))
    expected = _quantized(move(np.float32(a) @ np.float32(b) * scale), *output)
    return Case(g, {g.QuantizeLinear(name, *output): expected}, ("integer-products",))


def quantized_operator(rng):
    """The operators that take bytes and scales. Only MatMulInteger's own sums wrap around."""
    (a, zero_a), (b, zero_b) = _factors(rng)
    scale_a, scale_b = np.float32(rng.uniform(0.001, 0.1, 2))
    sums = (np.int64(a) - zero_a) @ (np.int64(b) - zero_b)
    unit = np.float64(scale_a) * scale_b
    g = Builder()
    kind = pick(rng, "MatMulInteger", "MatMulIntegerToFloat", "QGemm", "depthwise")
    if kind == "MatMulInteger":
        name = g.Cast(g.MatMulInteger(g.input(a), b, zero_a, zero_b), to=1)
        name = g.Mul(name, g.Mul(g.input(scale_a), scale_b))
        expected = np.float32(sums.astype(np.int32)) * (scale_a * scale_b)
        return Case(g, {name: expected}, ("integer-products/scales",) if len(b) < 33026 else ())
    if kind == "MatMulIntegerToFloat":
        name = g.MatMulIntegerToFloat(g.input(a), b, scale_a, scale_b, zero_a, zero_b, **MICROSOFT)
        return Case(g, {name: bounded(sums * unit, RELATIVE * abs(sums * unit))})
    bias = _codes(rng, np.int32, b.shape[1]) // pick(rng, 1, 100000)
    expected = bounded((sums + bias) * unit, RELATIVE * (abs(sums) + abs(np.int64(bias))) * unit)
    if kind == "QGemm":
        return Case(g, {g.QGemm(g.input(a), scale_a, zero_a, b, scale_b, zero_b, bias, **MICROSOFT): expected})
    output = np.float32(abs(expected.value).max() / 100 + 0.1), zero_a
    image = g.input(np.repeat(a[:, None], b.shape[1], 1))
    name = g.QLinearConv(image, scale_a, zero_a, b.T[:, None].copy(), scale_b, zero_b, *output, bias, group=b.shape[1])
    return Case(g, {name: _requantized(expected.moved(lambda y: y[..., None]), *output)})


def byte_function(rng):
    """Each float step rounds once, so NumPy's float32 gives the very codes."""
    g = Builder()

    def scale():
        return np.float32(pick(rng, 0.1, 0.1, 0.2, 1, 6, 0.0234, 1e-20, 1e20))

    def operand():
        (codes, zero_point), unit = _bytes(rng, 300), scale()
        return g.DequantizeLinear(g.input(codes), unit, zero_point), _dequantized(codes, unit, zero_point)

    (a, real_a), (b, real_b) = operand(), operand()
    op_type, function, rule = pick(
        rng,
        ("Add", np.add, "binary"),
        ("Sub", np.subtract, "binary"),
        ("Mul", np.multiply, "binary"),
        ("Concat", lambda *parts: np.concatenate(parts), "move-up"),
        ("Abs", lambda a, _: abs(a), "look-up"),
    )
    name = (
        g.Abs(a) if op_type == "Abs" else g.Concat(a, b, axis=0) if op_type == "Concat" else getattr(g, op_type)(a, b)
    )
    output = scale(), _bytes(rng)[1]
    expected = _quantized(function(real_a, real_b), *output)
    return Case(g, {g.QuantizeLinear(name, *output): expected}, (f"requantize/{rule}",))


def low_bit_product(rng):
    dtype = pick(rng, ml_dtypes.int4, ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.uint2, np.int8)
    rows, depth, columns = pick(rng, 1, 1, 2, 7), pick(rng, 5, 32, 100, 400), pick(rng, 1, 9, 70)
    if rng.random() < 0.03:
        depth, columns = pick(rng, 16000, 70000), 2
    block = pick(rng, 16, 32, 128)
    blocks = -(-depth // block)
    x, codes, zero_points = (
        hard(rng, rows, depth),
        _codes(rng, dtype, depth, columns),
        _codes(rng, dtype, blocks, columns),
    )
    scales = np.float32(rng.standard_normal((blocks, columns)) * pick(rng, 0.01, 0.01, 1e-20, 1e10))
    if rng.random() < 0.3:
        scales = np.ones_like(scales)
    elif rng.random() < 0.2:
        scales.flat[rng.integers(scales.size)] = pick(rng, 0, np.inf, np.nan)
    zeros = zero_points.repeat(block, 0)[:depth]
    if rng.random() < 0.5:
        # The largest inputs have no say.
        sizes = abs(x).max(0)
        codes = np.where((sizes >= sizes.max() / 100)[:, None] & (rng.random(columns) < 0.5), zeros, codes)
    g = Builder(opset=25)
    name = g.MatMul(g.input(x), g.DequantizeLinear(codes, scales, zero_points, axis=0, block_size=block))
    real = _dequantized(codes, scales.repeat(block, 0)[:depth], zeros)
    return Case(g, {name: sum_of(np.matmul, x, real, terms=depth)}, ("low-bit-weights",))


FAMILIES = [dequantized_product, requantized_whole_numbers, quantized_operator, byte_function, low_bit_product]
