"""Operators that copy, pick or place elements."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from operator_sweep.case import Case, Random, fixed, floats, indices, ints, node, of

ORDERS = [0, 2, 3, 1], [0, 3, 1, 2], [0, 2, 1, 3], [0, 1, 3, 2], [3, 2, 1, 0]


def _copies(is_small: bool) -> Iterator[Case]:
    _, channels, height, width = shape = (2, 8, 6, 6) if is_small else (2, 32, 56, 56)
    x, side = floats(*shape), 8 if is_small else 256
    yield from (node("Transpose", x, perm=order) for order in ORDERS)
    for dtype in ("f4", "f2", "i8", "u1"):
        yield node("Transpose", of(dtype, side, 2 * side))
        yield node("Transpose", of(dtype, 1, side, side, 3), perm=ORDERS[1])
        yield node("Transpose", of(dtype, 1, 3, side, side), perm=ORDERS[0])
    for axis in (0, 1, 3):
        yield node("Concat", x, x, axis=axis)
        yield node("Split", x, outputs=2, axis=axis, num_outputs=2)
    yield node("Concat", *[floats(side * side, 1)] * 3, axis=1)
    yield node("Split", floats(side * side, 4), outputs=4, axis=1, num_outputs=4)
    for start, end, axis, step in ((1, 5, 1, 1), (1, width - 1, 3, 1), (0, width, 3, 2), (-1, -width, 3, -1)):
        yield node("Slice", x, ints(start), ints(end), ints(axis), ints(step))
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield node("Pad", x, ints(0, 0, 2, 2, 0, 0, 2, 2), mode=mode)
    for size in ((1, channels, 1, 1), (1, 1, height, width), (2, channels, height, 1)):
        yield node("Expand", floats(*size), ints(*shape))
    yield from (node("Tile", x, ints(*repeats)) for repeats in ((2, 1, 1, 1), (1, 1, 2, 2)))
    yield from (node("DepthToSpace", x, blocksize=2, mode=mode) for mode in ("DCR", "CRD"))
    yield node("SpaceToDepth", x, blocksize=2)
    yield node("Reshape", x, ints(2, -1))
    yield node("Flatten", x)
    yield node("Unsqueeze", x, ints(0))
    yield node("Squeeze", floats(1, *shape), ints(0))
    yield from (node(name, x) for name in ("Shape", "Size", "Dropout", "Trilu"))
    yield node("EyeLike", floats(side, side))
    yield node("ConstantOfShape", Random("i8", (2,), side, side + 1))
    yield node("Range", *(Random("i8", (), value, value + 1) for value in (0, side * side, 1)))
    yield node("CenterCropPad", x, ints(height - 2, width + 2), axes=[2, 3])
    yield node("ReverseSequence", floats(height, channels, width), Random("i8", (channels,), 1, height))
    yield node("Col2Im", floats(1, 9 * 8, (height - 2) * (width - 2)), ints(height, width), ints(3, 3))


def _by_index(is_small: bool) -> Iterator[Case]:
    rows, columns, count = (16, 16, 8) if is_small else (2048, 128, 512)
    table = floats(rows, columns)
    yield node("Gather", fixed(table), indices(rows, count))
    yield node("Gather", table, indices(columns, columns // 2), axis=1)
    yield node("Gather", table, np.int64(3), axis=1)
    yield node("GatherElements", table, indices(rows, count, columns), axis=0)
    yield node("GatherElements", table, indices(columns, rows, columns // 2), axis=1)
    yield node("GatherND", table, indices(rows, count, 1))
    yield node("GatherND", table, indices(columns, 16 * count, 2))
    for merge in ("none", "add"):
        yield node("ScatterND", table, indices(rows, count, 1), floats(count, columns), reduction=merge)
        yield node("ScatterND", table, indices(columns, 16 * count, 2), floats(16 * count), reduction=merge)
        yield node("ScatterElements", table, indices(rows, count, columns), floats(count, columns), reduction=merge)
    yield node("OneHot", indices(columns, rows), np.int64(columns), np.array([0, 1], "f4"))
    yield node("NonZero", of("?", rows, columns))
    yield node("NonZero", Random("i8", (rows, columns), 0, 1.05))
    yield node("Compress", table, of("?", rows), axis=0)
    yield node("Compress", table, of("?", rows * columns))
    yield node("Unique", indices(rows, 32 * count), outputs=4)
    yield node("Unique", floats(32 * count), outputs=4, sorted=0)
    boxes, scores = floats(1, 2 * rows, 4, low=0, high=100), floats(1, 8, 2 * rows, low=0, high=1)
    for least in (0.05, 0.9):
        yield node("NonMaxSuppression", boxes, scores, ints(100), np.array([0.5], "f4"), np.array([least], "f4"))


def cases(is_small: bool) -> Iterator[Case]:
    yield from _copies(is_small)
    yield from _by_index(is_small)
