"""Matrix products, convolutions and pools, with their epilogues."""

import itertools

import numpy as np

from accuracy.cases import Case
from accuracy.function_cases import ACTIVATIONS, applied
from accuracy.hard_data import hard, pick, weights
from accuracy.reference import RELATIVE, SMALLEST, bounded, sum_of
from support.build import Builder

# Those that never fall, so that the ends of an interval bound them.
RISING = [row for row in ACTIVATIONS if row[0] in ("Relu", "LeakyRelu", "Sigmoid", "Tanh", "Elu", "Softplus")]


def _with_epilogue(rng, g, name, expected):
    if rng.random() < 0.3:
        residual = hard(rng, *expected.value.shape)
        # A value of the graph's own, which the sum may overwrite.
        name = g.Add(name, g.Neg(g.input(-residual)))
        expected += residual
    if rng.random() < 0.3:
        name, expected = applied(g, pick(rng, *RISING), name, expected)
    return Case(g, {name: expected})


def _operand(rng, g, array):
    return g.constant(array) if rng.random() < 0.8 else g.input(array)


def matmul(rng):
    g = Builder(opset=24)
    rows, columns = pick(rng, 1, 1, 2, 7, 30), pick(rng, 1, 3, 16, 21, 70)
    depth = pick(rng, 1, 9, 64, 300, 1100) if rows * columns > 30 else pick(rng, 5, 700, 20000, 70000)
    x = hard(rng, rows, depth)
    w = weights(rng, depth, columns) if rng.random() < 0.7 else hard(rng, depth, columns)
    if rng.random() < 0.7:
        name = g.MatMul(g.input(x), _operand(rng, g, w))
    else:
        name = g.Gemm(g.input(x), _operand(rng, g, w.T.copy()), transB=1)
    return _with_epilogue(rng, g, name, sum_of(np.matmul, x, w, terms=depth))


def _taps(kernel, counts, strides, dilations):
    """Each tap, with the index of the elements that it meets in an image of `counts` windows."""
    for tap in itertools.product(*map(range, kernel)):
        axes = zip(tap, counts, strides, dilations, strict=True)
        yield tap, (..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in axes))


def _windows(x, kernel, strides, dilations, pads, filler=0):
    rank = len(kernel)
    x = np.pad(x, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)], constant_values=filler)
    axes = zip(x.shape[2:], kernel, strides, dilations, strict=True)
    counts = [(size - (k - 1) * d - 1) // s + 1 for size, k, s, d in axes]
    return [(tap, x[index]) for tap, index in _taps(kernel, counts, strides, dilations)]


def _mix_channels(x, matrices):
    """`matrices` is [group][output][input]."""
    mixed = matrices @ x.reshape(len(x), len(matrices), matrices.shape[2], -1)
    return mixed.reshape(len(x), -1, *x.shape[2:])


def _convolution_case(rng, x, w, group, **geometry):
    def convolve(x, w):
        matrices = w.reshape(group, -1, *w.shape[1:])
        return sum(_mix_channels(part, matrices[(..., *tap)]) for tap, part in _windows(x, w.shape[2:], **geometry))

    g = Builder(opset=24)
    expected = sum_of(convolve, x, w, terms=w[0].size)
    bias = weights(rng, len(w)) if rng.random() < 0.3 else None
    if bias is not None:
        expected += bias.reshape(-1, *[1] * (x.ndim - 2))
    return _with_epilogue(rng, g, g.Conv(g.input(x), _operand(rng, g, w), bias, group=group, **geometry), expected)


def _geometry(rng, kernel, most_stride=2):
    return {
        "strides": [int(rng.integers(1, most_stride + 1)) for _ in kernel],
        "dilations": [pick(rng, 1, 1, 1, 2) for _ in kernel],
        "pads": [int(rng.integers(size)) for size in kernel * 2],
    }


def _image(rng, channels, kernel, geometry, least, most):
    sizes = [(k - 1) * d + rng.integers(least, most) for k, d in zip(kernel, geometry["dilations"], strict=True)]
    return hard(rng, pick(rng, 1, 1, 2), channels, *sizes)


def convolution(rng):
    """Dense, grouped and depthwise, in up to three axes."""
    kernel = [pick(rng, 1, 2, 3, 3, 5) for _ in range(pick(rng, 1, 2, 2, 3))]
    if rng.random() < 0.05:
        kernel = [3000]
    group, inputs, outputs = pick(rng, (1, 3, 20), (1, 17, 2), (2, 4, 5), (19, 1, 1), (4, 1, 2))
    geometry = _geometry(rng, kernel) | ({"pads": [0, 0]} if kernel == [3000] else {})
    x = _image(rng, group * inputs, kernel, geometry, 1, 20 // len(kernel))
    return _convolution_case(rng, x, weights(rng, group * outputs, inputs, *kernel), group, **geometry)


def wide_convolution(rng):
    """Of stride 1, and with enough channels and pixels for Winograd's method."""
    kernel = pick(rng, [3, 3], [3, 3], [3, 3], [5, 5], [2, 2], [4, 3], [3], [5], [7], [11], [20], [1, 7], [5, 1])
    inputs = pick(rng, 32, 48, 64, 130) if np.prod(kernel) < 12 else 40
    geometry = _geometry(rng, kernel, most_stride=1)
    x = _image(rng, inputs, kernel, geometry, *((13, 21) if len(kernel) == 2 else (150, 260)))
    return _convolution_case(rng, x, weights(rng, pick(rng, 32, 48, 70), inputs, *kernel), 1, **geometry)


def transposed_convolution(rng):
    kernel = [pick(rng, 1, 2, 3, 4) for _ in range(pick(rng, 1, 2))]
    group, inputs, outputs = pick(rng, (1, 1, 1), (1, 5, 3), (2, 3, 4), (6, 1, 1), (1, 48, 24))
    geometry = _geometry(rng, kernel, most_stride=3)
    geometry["pads"] = [pad // 2 for pad in geometry["pads"]]
    x = _image(rng, group * inputs, kernel, geometry, 2, 10 if len(kernel) == 2 else 100)
    shape = (group * inputs, outputs, *kernel)
    w = weights(rng, *shape) if rng.random() < 0.8 else hard(rng, *shape, kinds=("one NaN", "one infinity"))

    def spread(x, w):
        strides, dilations, pads = geometry.values()
        axes = zip(x.shape[2:], kernel, strides, dilations, strict=True)
        y = np.zeros((len(x), group * outputs, *((n - 1) * s + (k - 1) * d + 1 for n, k, s, d in axes)))
        matrices = w.reshape(group, inputs, outputs, *kernel).swapaxes(1, 2)
        for tap, index in _taps(kernel, x.shape[2:], strides, dilations):
            y[index] += _mix_channels(x, matrices[(..., *tap)])
        return y[(..., *(slice(pads[i], size - pads[len(kernel) + i]) for i, size in enumerate(y.shape[2:])))]

    g = Builder(opset=24)
    name = g.ConvTranspose(g.input(x), _operand(rng, g, w), group=group, **geometry)
    return _with_epilogue(rng, g, name, sum_of(spread, x, w, terms=w.size))


def average_pool(rng):
    kernel = pick(rng, [2], [5], [3000], [2, 2], [3, 3], [7, 7], [50, 60], [2, 3, 2])
    geometry = _geometry(rng, kernel) | {"dilations": [1] * len(kernel)}
    geometry["pads"] = [min(pad, 2) for pad in geometry["pads"]]
    x = _image(rng, pick(rng, 1, 5, 19), kernel, geometry, 1, 8)
    counts_padding = pick(rng, 0, 1)

    def total(x, filler=0):
        return sum(part for _, part in _windows(x.astype(np.float64), kernel, **geometry, filler=filler))

    count = total(np.ones_like(x[:1, :1]), counts_padding)
    mean, magnitude = total(x) / count, total(abs(x)) / count
    is_whole = np.array_equal(x, np.round(x)) & (mean == np.round(mean)) & (magnitude * count < 2**24)
    g = Builder()
    name = g.AveragePool(g.input(x), kernel_shape=kernel, count_include_pad=counts_padding, **geometry)
    return Case(g, {name: bounded(mean, np.where(is_whole, 0, RELATIVE * magnitude + SMALLEST))})


FAMILIES = [matmul, convolution, wide_convolution, transposed_convolution, average_pool]
