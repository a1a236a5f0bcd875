"""Products, convolutions, pools, resampling, recurrent layers and attention."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from operator_sweep.case import Case, Random, codes, fixed, floats, indices, ints, node, of, weights

UNIT = np.float32(0.02), np.uint8(128)
# Without VNNI, ONNX Runtime's products with int8 weights saturate.
WEIGHT_UNIT = np.float32(0.001), np.uint8(128)


def _products(is_small: bool) -> Iterator[Case]:
    rows, depth, columns = (4, 32, 32) if is_small else (128, 384, 384)
    for count in (1, rows):
        yield node("MatMul", floats(count, depth), weights(depth, columns))
        yield node("MatMul", floats(count, depth), floats(depth, columns))
        yield node("MatMul", of("f8", count, depth), fixed(of("f8", depth, columns)))
        yield node("MatMulInteger", codes(count, depth), fixed(codes(depth, columns)), UNIT[1], UNIT[1])
        yield node(
            "com.microsoft.DynamicQuantizeMatMul", floats(count, depth), fixed(codes(depth, columns)), *WEIGHT_UNIT
        )
        for bits, level in ((4, 0), (4, 4), (8, 0), (8, 4)):
            sizes: dict[str, Any] = {"K": depth, "N": columns, "bits": bits, "block_size": 32}
            sizes |= {"accuracy_level": level} if level else {}
            packed = fixed(codes(columns, depth // 32, 4 * bits)), weights(columns, depth // 32)
            yield node("com.microsoft.MatMulNBits", floats(count, depth), *packed, **sizes)
    yield from (node("MatMul", of(dtype, rows, depth), of(dtype, depth, columns)) for dtype in ("f2", "i4", "i8"))
    yield node("MatMul", floats(12, rows, 32), floats(12, 32, rows))
    yield node("MatMul", floats(8 * rows, 3, 3), floats(8 * rows, 3, 3))
    yield node("MatMul", floats(rows, depth), floats(depth))
    for dtype in ("f4", "f8"):
        yield node(
            "Gemm", of(dtype, rows, depth), fixed(of(dtype, columns, depth)), fixed(of(dtype, columns)), transB=1
        )
        yield node("Gemm", of(dtype, depth, rows), of(dtype, depth, columns), transA=1)
    yield node("QLinearMatMul", codes(rows, depth), *UNIT, fixed(codes(depth, columns)), *WEIGHT_UNIT, *UNIT)
    yield node("Einsum", floats(4, rows, 8, 32), floats(4, rows, 8, 32), equation="bqhd,bkhd->bhqk")
    yield node("Einsum", floats(rows, depth), floats(rows, depth), equation="ij,ij->i")
    yield node("Einsum", floats(depth), floats(columns), equation="i,j->ij")
    yield node("Einsum", floats(8, rows, depth), equation="bij->bj")
    yield node("com.microsoft.CDist", floats(rows, 32), floats(columns, 32), metric="euclidean")
    yield node("Det", floats(rows, 4, 4))


def _convolutions(is_small: bool) -> Iterator[Case]:
    c, side = (8, 6) if is_small else (64, 28)
    x = floats(1, c, side, side)
    same: dict[str, Any] = {"auto_pad": "SAME_UPPER"}

    def conv(image: Random, *filters: int, **attributes: Any) -> Case:
        return node("Conv", image, weights(*filters), weights(filters[0]), **attributes)

    yield from (conv(x, c, c, taps, taps, **same) for taps in (1, 3, 5))
    yield conv(x, c, c, 3, 3, strides=[2, 2])
    yield conv(floats(1, 3, 4 * side, 4 * side), c, 3, 7, 7, strides=[2, 2])
    yield from (conv(x, c, c, 3, 3, dilations=[gap] * 2, pads=[gap] * 4) for gap in (2, side - 4))
    yield from (conv(x, c, width, 3, 3, group=c // width, **same) for width in (1, 2, 4, 8))
    yield conv(x, 2 * c, 1, 3, 3, group=c, **same)
    yield conv(x, c, 1, 3, 3, group=c, dilations=[2, 2], pads=[2] * 4)
    yield conv(floats(1, c, side * side), c, c, 5, **same)
    yield conv(floats(1, c, side * side), c, 1, 15, group=c, **same)
    volume = floats(1, c // 2, 8, side, side)
    yield conv(volume, c // 2, c // 2, 3, 3, 3, **same)
    yield conv(volume, c // 2, 1, 3, 3, 3, group=c // 2, **same)
    yield from (node("ConvTranspose", x, weights(c, c, taps, taps), strides=[2, 2]) for taps in (2, 4))
    yield node("ConvTranspose", floats(1, c, side * side), weights(c, c, 8), strides=[4])
    yield node("ConvTranspose", volume, weights(c // 2, c // 2, 2, 2, 2), strides=[2, 2, 2])
    yield node("DeformConv", x, weights(c, c, 3, 3), floats(1, 18, side - 2, side - 2))
    image = codes(*x.shape)
    yield node("ConvInteger", image, fixed(codes(c, c, 3, 3)), UNIT[1], UNIT[1])
    for taps, width in ((1, c), (3, c), (3, 1)):
        filters = fixed(codes(c, width, taps, taps))
        yield node("QLinearConv", image, *UNIT, filters, *WEIGHT_UNIT, *UNIT, group=c // width, **same)

    for name in ("MaxPool", "AveragePool", "LpPool"):
        for given in (floats(1, c, side * side), x, volume):
            rank = len(given.shape) - 2
            yield node(name, given, kernel_shape=[2] * rank, strides=[2] * rank)
            yield node(name, given, kernel_shape=[3] * rank, pads=[1] * 2 * rank)
    yield node("MaxPool", image, kernel_shape=[3, 3], strides=[2, 2])
    yield node("MaxPool", x, outputs=2, kernel_shape=[2, 2], strides=[2, 2])


def _resampling(is_small: bool) -> Iterator[Case]:
    side = 6 if is_small else 40
    features, photo = floats(1, 32, side, side), floats(1, 3, 6 * side, 6 * side)
    for x in (features, photo):
        for mode in ("nearest", "linear", "cubic"):
            yield from (node("Resize", x, None, np.array([1, 1, by, by], "f4"), mode=mode) for by in (2, 0.5))
        for mode in ("nearest", "linear"):
            yield node("GridSample", x, floats(1, *x.shape[2:], 2, low=-1, high=1), mode=mode)
    yield node("Resize", photo, None, np.array([1, 1, 0.3, 0.3], "f4"), mode="linear", antialias=1)
    yield node("Resize", codes(*photo.shape), None, np.array([1, 1, 2, 2], "f4"), mode="nearest")
    yield node("Resize", floats(1, 8, 8, side, side), None, np.array([1, 1, 2, 2, 2], "f4"), mode="linear")
    regions = floats(side, 4, low=0, high=side), indices(1, side)
    yield node("RoiAlign", features, *regions, output_height=7, output_width=7, sampling_ratio=2)
    yield node("AffineGrid", floats(2, 2, 3), ints(2, 3, 4 * side, 4 * side))


def _sequences(is_small: bool) -> Iterator[Case]:
    steps, width = (4, 16) if is_small else (48, 128)
    for batch in (1, 8):
        x = floats(steps, batch, width)
        for name, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
            yield node(name, x, *[weights(1, gates * width, width)] * 2, hidden_size=width)
        matrix, unit = fixed(codes(2, width, 4 * width)), (np.full(2, 0.001, "f4"), np.full(2, 128, "u1"))
        given = x, matrix, matrix, *[None] * 5, *unit, *unit
        yield node("com.microsoft.DynamicQuantizeLSTM", *given, hidden_size=width, direction="bidirectional")
    tokens, heads = floats(1, 3 * steps, 2 * width), floats(1, 4, 3 * steps, width // 2)
    yield from (node("Attention", heads, heads, heads, opset=23, is_causal=causal) for causal in (0, 1))
    yield node("com.microsoft.MultiHeadAttention", tokens, tokens, tokens, num_heads=4)
    yield node("com.microsoft.Attention", tokens, weights(2 * width, 6 * width), weights(6 * width), num_heads=4)
    angles = floats(1, 3 * steps, width // 4)
    yield node("RotaryEmbedding", heads, angles, angles, opset=23)
    yield node("DFT", floats(steps, 4 * width, 1), onesided=1)
    yield node("STFT", floats(1, steps * 2 * width, 1), np.int64(width), fixed(floats(4 * width)))


def cases(is_small: bool) -> Iterator[Case]:
    for family in (_products, _convolutions, _resampling, _sequences):
        yield from family(is_small)
