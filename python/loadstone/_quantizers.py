"""The block quantizers that ONNX Runtime's quantization tools call. Each fills the arrays that it is given.

The arithmetic is in float32, in the order that gives ONNX Runtime's codes. The weights are float32 or float16.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import numpy.typing as npt

from loadstone._errors import InvalidArgument

__all__ = [
    "quantize_matmul_2bits",
    "quantize_matmul_4bits",
    "quantize_matmul_8bits",
    "quantize_matmul_bnb4",
    "quantize_qdq_matmul_4bits",
]

Array = npt.NDArray[Any]

# For bitsandbytes' two types: the points between neighbouring levels, and each level's code. FP4 has a sign bit.
_FP4_BOUNDS = np.array([0.00260417, 0.0859375, 0.20833333, 0.29166667, 0.4166667, 0.583333, 0.8333333], np.float32)
_FP4_CODES = np.array([0, 1, 6, 7, 4, 5, 2, 3], np.uint8)
_NF4_LEVELS = np.array([
    -1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635, -0.18477343022823334,
    -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224,
    0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0,
])  # fmt: skip
_NF4_BOUNDS = ((_NF4_LEVELS[:-1] + _NF4_LEVELS[1:]) / 2).astype(np.float32)


def _weights(source: Array, count: int, block_size: int) -> Array:
    if block_size < 1 or not 0 < count <= source.size:
        raise InvalidArgument(f"{source.size} weights do not give {count} in blocks of {block_size}.")
    weights = source.reshape(-1)[:count]
    if not np.isfinite(weights).all():
        raise InvalidArgument("a weight is NaN or infinite, which no code can stand for.")
    return weights


def _fill(target: Array, values: Array) -> None:
    if target.size < values.size:
        raise InvalidArgument(f"an array of {target.size} elements was given for a result of {values.size}.")
    target.flat[: values.size] = values.reshape(-1)


def _round(values: Array) -> Array:
    """Halves go away from zero."""
    rounded: Array = np.trunc(values + np.copysign(0.5, values, dtype=np.float64))
    return rounded


def _reciprocal(values: Array) -> Array:
    with np.errstate(over="ignore"):
        inverse: Array = np.divide(
            np.float32(1), values, out=np.zeros(values.shape, np.float32), where=values != 0, dtype=np.float32
        )
    return inverse


def _pack(codes: Array, bits: int, padding: int = 0) -> Array:
    """Along the last axis, with the first code in a byte's low bits."""
    per_byte = 8 // bits
    padded = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % per_byte)], constant_values=padding)
    packed = np.zeros_like(padded[..., ::per_byte])
    for place in range(per_byte):
        packed |= (padded[..., place::per_byte] & (2**bits - 1)) << (place * bits)
    return packed


def _blocks(matrix: Array, block_size: int, bits: int, symmetric: bool) -> Iterator[tuple[Array, Array, Array]]:
    """For each block of rows: the weights in steps of their column's scale, the scales and the zero points."""
    for start in range(0, len(matrix), block_size):
        block = matrix[start : start + block_size].astype(np.float32)
        low, high = block.min(axis=0), block.max(axis=0)
        if symmetric:
            # The weight of the largest magnitude gets the lowest code, which has no positive twin.
            scale = -np.where(abs(high) > abs(low), high, low) / np.float32(2 ** (bits - 1))
            zero = np.full(scale.shape, 2 ** (bits - 1), np.float32)
        else:
            low, high = np.minimum(low, 0), np.maximum(high, 0)
            scale = (high - low) / np.float32(2**bits - 1)
            zero = _round(np.divide(-low, scale, out=np.zeros_like(low), where=scale != 0)).clip(0, 2**bits - 1)
        stored = scale.astype(matrix.dtype)
        yield np.nan_to_num(block * _reciprocal(stored)), stored, zero.astype(np.float32)


def _quantize_for_matmul_nbits(
    bits: int,
    dst: Array,
    src: Array,
    scale: Array,
    zero_points: Array,
    block_size: int,
    columns: int,
    rows: int,
    is_symmetric: bool,
    /,
) -> None:
    matrix = _weights(src, rows * columns, block_size).reshape(rows, columns)
    count = -(-rows // block_size)
    codes = np.zeros((columns, count, block_size), np.uint8)
    scales, zeros = np.empty((columns, count), src.dtype), np.empty((columns, count), np.uint8)
    for number, (steps, stored, zero) in enumerate(_blocks(matrix, block_size, bits, is_symmetric)):
        codes[:, number, : len(steps)] = _round(steps + zero).clip(0, 2**bits - 1).T
        scales[:, number], zeros[:, number] = stored, zero
    _fill(dst, _pack(codes, bits))
    _fill(scale, scales)
    if not is_symmetric:
        _fill(zero_points, _pack(zeros, bits, padding=2 ** (bits - 1)))


def _quantize_for_dequantize_linear(
    bits: int,
    dst: Array,
    src: Array,
    scale: Array,
    zero_points: Array,
    block_size: int,
    columns: int,
    rows: int,
    is_symmetric: bool,
    /,
) -> bool:
    """Returns whether the codes are signed, as symmetric ones are."""
    matrix = _weights(src, rows * columns, block_size).reshape(rows, columns)
    codes, scales, zeros = [], [], []
    for steps, stored, zero in _blocks(matrix, block_size, bits, is_symmetric):
        unsigned = (_round(steps) + zero).clip(0, 2**bits - 1).astype(np.uint8)
        codes.append(unsigned ^ 2 ** (bits - 1) if is_symmetric else unsigned)
        scales.append(stored)
        zeros.append(zero.astype(np.uint8))
    _fill(dst, _pack(np.concatenate(codes).reshape(-1), bits))
    _fill(scale, np.concatenate(scales))
    if not is_symmetric:
        _fill(zero_points, _pack(np.concatenate(zeros), bits))
    return bool(is_symmetric)


quantize_matmul_2bits = partial(_quantize_for_matmul_nbits, 2)
quantize_matmul_4bits = partial(_quantize_for_matmul_nbits, 4)
quantize_matmul_8bits = partial(_quantize_for_matmul_nbits, 8)
quantize_qdq_matmul_4bits = partial(_quantize_for_dequantize_linear, 4)


def quantize_matmul_bnb4(
    dst: Array, src: Array, absmax: Array, block_size: int, quant_type: int, columns: int, rows: int, /
) -> None:
    """Type 0 is FP4, and 1 is NF4. The first code of a pair is in a byte's high bits."""
    if quant_type not in (0, 1):
        raise InvalidArgument(f"quant_type is {quant_type}, but must be 0 for FP4 or 1 for NF4.")
    weights = _weights(src, rows * columns, block_size)
    blocks = np.pad(weights.astype(np.float32), (0, -len(weights) % block_size)).reshape(-1, block_size)
    largest = abs(blocks).max(axis=1)
    blocks *= _reciprocal(largest)[:, None]
    scaled = blocks.reshape(-1)[: len(weights) + len(weights) % 2]
    if quant_type == 0:
        codes = _FP4_CODES[np.searchsorted(_FP4_BOUNDS, abs(scaled))] | (scaled < 0).astype(np.uint8) << 3
    else:
        codes = np.searchsorted(_NF4_BOUNDS, scaled).astype(np.uint8)
    _fill(dst, codes[::2] << 4 | codes[1::2])
    _fill(absmax, largest)
