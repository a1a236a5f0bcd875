"""The steps of mixed_graphs.py that networks are made of, with each spelling that the optimizer looks for.

A step takes the graph and a value, and returns a new value, or None if it does not suit that one.
"""

import math

import numpy as np
from onnx import TensorProto

from support.build import ints

MICROSOFT = {"domain": "com.microsoft"}
ACTIVATIONS = [
    "Relu",
    "Sigmoid",
    "Tanh",
    "LeakyRelu",
    "HardSwish",
    "Gelu",
    "Elu",
    "Softplus",
    "Mish",
    "Sin",
    "Atan",
    "Cos",
    "Selu",
]


def perhaps_activated(g, name):
    return getattr(g, g.choice(*ACTIVATIONS))(name) if g.choice(False, True) else name


def add_activation(g, x):
    return x.like(getattr(g, g.choice(*ACTIVATIONS))(x.name))


def add_exact_function(g, x):
    name = g.choice(g.Abs, g.Neg, g.Identity, g.Dropout, lambda v: g.Clip(v, -1.0, 0.5), lambda v: g.Cast(v, to=1))(
        x.name
    )
    return x.like(name, x.exact)


def add_binary(g, x):
    operands = g.random.sample([x.name, g.pick(x.shape).name], 2)
    return x.like(g.choice(g.Add, g.Add, g.Sub, g.Max, g.Mean, lambda a, b: g.Mul(a, g.Tanh(b)))(*operands))


def add_constant(g, x):
    shape = g.choice((), (1,), (x.shape[1], 1, 1), x.shape[2:], x.shape[3:])
    constant = g.choice(lambda values: values, g.Neg)(g.weights(*shape))
    return x.like(g.choice(g.Add, g.Mul, g.PRelu)(x.name, constant))


def add_conv(g, x):
    _, channels, height, width = x.shape
    size, stride, groups = g.choice(1, 3), g.choice(1, 1, 2), g.choice(1, 1, channels)
    filters = g.choice(channels, channels, 2 * groups)
    weights = g.weights(filters, channels // groups, size, size, fan_in=channels // groups * size * size)
    bias = g.choice(None, g.weights(filters))
    y = g.Conv(x.name, weights, bias, group=groups, pads=[size // 2] * 4, strides=[stride] * 2)
    return x.like(y, c=filters, h=-(-height // stride), w=-(-width // stride))


def add_block(g, x):
    """A convolution, and what may fuse into it or follow it in its layout."""
    y = add_conv(g, x)
    for step in (
        add_channel_norm,
        add_constant,
        add_residual,
        add_activation,
        add_gate,
        add_resize,
        add_conv_transpose,
    ):
        y = step(g, y) if g.choice(False, False, True) else y
    return y


def add_wide_conv(g, x):
    """On enough channels and pixels for Winograd's method to pay, or for a depthwise filter's inner loop."""
    channels, height, width = 48, g.random.randint(12, 20), g.random.randint(30, 40)
    grown = g.Resize(x.name, None, None, ints(*x.shape[:2], height, width), mode="linear")
    wide = g.Conv(grown, g.weights(channels, x.shape[1], 1, 1, fan_in=x.shape[1]))
    taps, groups = g.choice((3, 3), (2, 2), (5, 3), (1, 5), (1, 11), (7, 1)), g.choice(1, 1, channels)
    filters = g.weights(channels, channels // groups, *taps, fan_in=channels // groups * math.prod(taps))
    dilation = g.choice(1, 1, 2)
    pads = [
        (size - 1 + end) * dilation // 2 if size % 2 == 0 and dilation == 1 else (size - 1) * dilation // 2
        for end in (0, 1)
        for size in taps
    ]
    y = g.Conv(wide, filters, g.weights(channels), group=groups, pads=pads, dilations=[dilation] * 2)
    y = perhaps_activated(g, g.choice(lambda: y, lambda: g.Add(y, wide))())
    narrow = g.Conv(y, g.weights(2, channels, 1, 1, fan_in=channels))
    return x.like(narrow, c=2, h=height, w=width)


def add_residual(g, x):
    other = add_conv(g, x)
    return x.like(g.Add(other.name, x.name)) if other.shape == x.shape else other


def add_conv_transpose(g, x):
    _, channels, height, width = x.shape
    y = g.ConvTranspose(
        x.name, g.weights(channels, 3, 3, 2, fan_in=2 * channels), g.weights(3), strides=[2, 1], pads=[1, 0, 0, 0]
    )
    return x.like(y, c=3, h=2 * height, w=width + 1)


def add_fused_conv(g, x):
    weights = g.weights(4, x.shape[1], 1, 1, fan_in=x.shape[1])
    return x.like(g.FusedConv(x.name, weights, activation=g.choice("Relu", "Tanh"), **MICROSOFT), c=4)


def add_pool(g, x):
    return x.like(g.choice(g.MaxPool, g.AveragePool, g.LpPool)(x.name, kernel_shape=[3, 3], pads=[1] * 4))


def add_resize(g, x):
    return x.like(
        g.Resize(x.name, None, np.float32([1, 1, 2, 1]), mode=g.choice("nearest", "linear", "cubic")), h=2 * x.shape[2]
    )


def add_channel_norm(g, x):
    scale, bias, mean, spread = (g.weights(x.shape[1]) for _ in range(4))
    if g.choice(False, False, False, True):
        groups = g.choice(1, x.shape[1])
        grouped = g.Reshape(x.name, ints(0, groups, -1))
        return x.like(
            g.Reshape(g.InstanceNormalization(grouped, scale[:groups], bias[:groups], epsilon=0.1), g.Shape(x.name))
        )
    if g.choice(False, True, True):
        return x.like(g.BatchNormalization(x.name, scale, bias, mean, 1 + abs(spread)))
    return x.like(g.InstanceNormalization(x.name, scale, bias, epsilon=0.1))


def add_layer_norm(g, x):
    scale, bias = g.weights(x.shape[3]), g.weights(x.shape[3])
    if g.choice(False, True):
        return x.like(g.choice(g.LayerNormalization, g.RMSNormalization)(x.name, scale, epsilon=0.1))
    axes = ints(g.choice(-1, 3, 1))
    centred = g.choice(lambda: x.name, lambda: g.Sub(x.name, g.ReduceMean(x.name, axes)))()
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), axes), 0.1))
    return x.like(g.Add(g.Mul(g.Div(centred, deviation), scale), bias))


def add_gelu_or_swish(g, x):
    v = x.name
    kind = g.choice("erf", "tanh", "swish")
    if kind == "swish":
        return x.like(g.Mul(v, g.Sigmoid(v)))
    cubic = kind == "tanh" and g.Add(v, g.Mul(g.Pow(v, 3.0), 0.044715))
    curve = g.Tanh(g.Mul(cubic, math.sqrt(2 / math.pi))) if cubic else g.Erf(g.Div(v, math.sqrt(2)))
    return x.like(g.Mul(g.Mul(v, g.Add(curve, 1.0)), 0.5))


def add_softmax(g, x):
    axis = g.choice(1, 2, -1)
    if g.choice(False, True):
        return x.like(g.choice(g.Softmax, g.LogSoftmax)(x.name, axis=axis))
    weights = g.Exp(g.Sub(x.name, g.ReduceMax(x.name, ints(axis))))
    return x.like(g.Div(weights, g.ReduceSum(weights, ints(axis))))


def add_gate(g, x):
    summaries = [
        g.GlobalAveragePool,
        g.GlobalMaxPool,
        lambda v: g.choice(g.ReduceMin, g.ReduceMean, g.ReduceL2)(v, ints(g.choice(1, -1))),
    ]
    return x.like(g.Mul(x.name, g.Sigmoid(g.choice(*summaries)(x.name))))


def add_linear(g, x):
    width = g.choice(x.shape[3], 5)
    y = g.MatMul(x.name, g.weights(x.shape[3], width, fan_in=x.shape[3]))
    return x.like(perhaps_activated(g, g.Add(y, g.weights(width)) if g.choice(False, True) else y), w=width)


def add_gemm(g, x):
    options = g.choice({}, {"alpha": 0.5}, {"beta": 2.0})
    y = g.Gemm(
        g.Flatten(x.name, axis=3), g.weights(3, x.shape[3], fan_in=x.shape[3]), g.weights(3), transB=1, **options
    )
    return x.like(g.reshaped(y, *x.shape[:3], 3), w=3)


def add_spelled_attention(g, x):
    def varied(name):
        name = g.Transpose(name, perm=order) if swaps else name
        factor = g.choice(lambda: None, lambda: 0.5, lambda: g.Reciprocal(g.floated(g.Shape(name, start=-1))))()
        return g.Mul(name, factor) if factor else name

    swaps, order = g.choice(False, True), [0, 2, 1, 3]
    queries, keys, values = varied(x.name), varied(g.pick(x.shape).name), varied(g.pick(x.shape).name)
    scores = g.Div(g.MatMul(queries, g.Transpose(keys, perm=[0, 1, 3, 2])), 4.0)
    masked = g.choice(lambda: scores, lambda: g.Add(scores, g.weights(g.choice(1, x.shape[1 if swaps else 2]))))()
    y = g.MatMul(g.Softmax(masked), values)
    return x.like(g.Transpose(y, perm=order) if swaps else y)


def add_attention(g, x):
    """The operators that have it whole."""
    batch, heads, length, size = x.shape
    other = g.pick(x.shape).name
    kind = g.choice("standard", "multi-head", "group-query", "linear")
    if kind == "standard":
        return x.like(g.Attention(x.name, other, other, is_causal=g.choice(0, 1), scale=0.2))
    if kind == "group-query" and size % 8:
        return None
    rows = g.reshaped(x.name, batch, length, heads * size)
    if kind == "multi-head":
        y = g.MultiHeadAttention(rows, other, other, num_heads=heads, scale=0.2, **MICROSOFT)
    elif kind == "group-query":
        lengths = np.full(batch, length - 1, np.int32), np.int32(length)
        y = g.GroupQueryAttention(
            rows,
            rows,
            rows,
            None,
            None,
            *lengths,
            num_heads=heads,
            kv_num_heads=heads,
            scale=0.2,
            outputs=3,
            **MICROSOFT,
        )[0]
    else:
        small = g.Tanh(rows)
        y = g.LinearAttention(
            small, small, rows, q_num_heads=heads, kv_num_heads=heads, update_rule="linear", scale=0.1, outputs=2
        )[0]
    return x.like(g.reshaped(y, *x.shape))


def add_rotation(g, x):
    angles = g.weights(x.shape[0], x.shape[2], x.shape[3] // 2)
    return (
        None
        if x.shape[3] % 2
        else x.like(g.RotaryEmbedding(x.name, np.cos(angles), np.sin(angles), interleaved=g.choice(0, 1)))
    )


def add_recurrent(g, x):
    op_type, gates = g.choice(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    steps = g.reshaped(x.name, x.shape[2], -1, x.shape[3])
    weights = g.weights(1, 3 * gates, x.shape[3], fan_in=x.shape[3]), g.weights(1, 3 * gates, 3, fan_in=9)
    return x.like(g.reshaped(getattr(g, op_type)(steps, *weights, hidden_size=3), *x.shape[:3], 3), w=3)


def add_transposes(g, x):
    name, shape = x.name, x.shape
    for _ in range(g.choice(1, 2)):
        order = g.choice([0, 1, 2, 3], [0, 2, 3, 1], [0, 3, 1, 2], g.random.sample(range(4), 4))
        name, shape = g.Transpose(name, perm=order), [shape[axis] for axis in order]
    return x.like(name, x.exact, **dict(zip("nchw", shape, strict=True)))


def add_concat(g, x):
    axis, other = g.choice(1, 1, 2, 3), g.pick(x.shape)
    return x.like(g.Concat(x.name, other.name, axis=axis), x.exact and other.exact, **{"nchw"[axis]: 2 * x.shape[axis]})


def add_part(g, x):
    axis = g.choice(1, 1, 2, 3)
    size = x.shape[axis]
    kept = g.random.randint(1, size)
    if g.choice(False, True) and kept < size:
        name = g.Split(x.name, ints(size - kept, kept), axis=axis, outputs=2)[1]
    else:
        name = g.Slice(x.name, ints(kept - 1), ints(-99), ints(axis), ints(-1))
    return x.like(name, x.exact, **{"nchw"[axis]: kept})


def add_pad(g, x):
    return x.like(
        g.Pad(x.name, ints(0, 0, 1, 0, 0, 0, 0, 2), mode=g.choice("constant", "edge")),
        x.exact,
        h=x.shape[2] + 1,
        w=x.shape[3] + 2,
    )


def add_shape_arithmetic(g, x):
    shape = g.Shape(x.name)
    return x.like(g.Add(g.Reshape(g.Flatten(x.name), shape), g.ConstantOfShape(shape)), x.exact)


def add_half_precision(g, x):
    """Each result fits float16, so rounding it changes nothing."""
    x = g.exact(x)
    half = g.Cast(x.name, to=TensorProto.FLOAT16)
    other = g.choice(lambda: np.float16(g.eighths(x.shape[3])), lambda: g.CastLike(0.25, half))()
    y = g.Relu(g.choice(g.Add, g.Max)(half, other))
    return x.like(g.floated(g.choice(lambda v: v, lambda v: g.Reshape(v, g.Shape(v)))(y)), exact=True)
