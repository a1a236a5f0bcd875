"""Reductions, scans, norms and orderings, along each kind of axis."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from operator_sweep.case import Case, fixed, floats, ints, node, of

REDUCTIONS = "Sum Mean Max Min Prod L1 L2 SumSquare LogSum LogSumExp"


def cases(is_small: bool) -> Iterator[Case]:
    shape = (4, 6, 16) if is_small else (32, 48, 128)
    short = (shape[0] * shape[1] * shape[2] // 4, 4)
    for size, axis in ((shape, 2), (shape, 1), (shape, 0), (short, 1)):
        x, near_one = floats(*size), floats(*size, low=0.9, high=1.1)
        for name in REDUCTIONS.split():
            yield node(f"Reduce{name}", near_one if name in ("Prod", "LogSum") else x, ints(axis))
        for name in ("Softmax", "LogSoftmax", "Hardmax", "ArgMax", "ArgMin", "LpNormalization"):
            yield node(name, x, axis=axis)
        yield node("CumSum", x, np.int64(axis))
        yield node("TopK", x, ints(3), outputs=2, axis=axis)
    x = floats(*shape)
    for axes in (ints(0, 1, 2), ints(0, 2)):
        yield from (node(f"Reduce{name}", x, axes) for name in ("Sum", "Max", "L2"))
    for dtype in ("f2", "f8", "i4", "i8"):
        yield from (node(f"Reduce{name}", of(dtype, *shape), ints(axis)) for name in ("Sum", "Max") for axis in (1, 2))
    yield from (node("Softmax", of(dtype, *shape)) for dtype in ("f2", "f8"))
    yield from (node(name, of("i4", *shape), axis=2) for name in ("ArgMax", "ArgMin"))
    yield node("CumSum", of("i8", *shape), np.int64(2))
    words = floats(1, 256 if is_small else 50000)
    yield from (node("TopK", words, ints(k), outputs=2) for k in (1, 50, words.shape[1] // 2))
    yield from (node(name, words, axis=1) for name in ("ArgMax", "Softmax", "LogSoftmax"))

    gains = fixed(floats(shape[2]))
    yield node("LayerNormalization", x, gains, gains)
    yield node("LayerNormalization", of("f2", *shape), *[fixed(of("f2", shape[2]))] * 2)
    yield node("RMSNormalization", x, gains, opset=23)
    yield node("SimplifiedLayerNormalization", x, gains)
    yield node("com.microsoft.SkipLayerNormalization", x, x, gains, gains)
    yield node("com.microsoft.SkipSimplifiedLayerNormalization", x, x, gains)
    image = floats(1, 8, 6, 6) if is_small else floats(1, 64, 56, 56)
    gains = fixed(floats(image.shape[1], low=0.5))
    yield node("BatchNormalization", image, gains, gains, gains, gains)
    yield node("InstanceNormalization", image, gains, gains)
    yield node("GroupNormalization", image, gains, gains, num_groups=4)
    yield node("LRN", image, size=5)
    for name in ("MeanVarianceNormalization", "GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"):
        yield node(name, image)
