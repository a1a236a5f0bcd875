"""The rewrites of float graphs. Each case names the passes that must change it."""

import math

import ml_dtypes
import numpy as np
from onnx import TensorProto

from accuracy.cases import Case
from accuracy.function_cases import ACTIVATIONS, sigmoid
from accuracy.hard_data import FINITE, KINDS, MODERATE, hard, pick, weights
from accuracy.reference import RELATIVE, Bounded, bounded, exact, sum_of
from accuracy.row_cases import _attended, _log_softmax, normalized
from support.build import Builder, ints

# Adding one of these and taking it away rounds to a whole number, or to a multiple of 1/4 or 1/256.
ROUNDERS = np.float32([12582912, -12582912, 3145728, 49152])
NOT_HUGE = tuple(kind for kind in KINDS if kind != "huge")
ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


def _pointwise(rng, g, x, w, bias=None):
    """A convolution of one tap, ordinary or transposed, of [batch][channel][pixel] by [output][channel]."""
    if rng.random() < 0.7:
        return g.Conv(g.input(x), w[..., None], bias)
    return g.ConvTranspose(g.input(x), w.T[..., None].copy(), bias)


def _statistics(rng, channels, mean=1.0):
    """Scale, bias, mean and variance."""
    normal = rng.standard_normal((3, channels)) * [[1], [pick(rng, 0, 1)], [1]] + [[0], [0], [mean]]
    return [*np.float32(normal), np.float32(rng.uniform(0.5, 2, channels))]


def _batch_norm_of(x, scale, bias, mean, variance):
    """Its terms are the distance from the mean and the bias."""
    scale, bias, mean, variance = (np.float64(values)[:, None] for values in (scale, bias, mean, variance))
    distance = bounded(x.value - mean, x.error, x)
    return distance * (scale / np.sqrt(variance + np.float32(1e-5))) + bias


def batch_norm(rng):
    channels, mean = pick(rng, 1, 3, 20), pick(rng, 0, 1e3, 1.7e9, -1e30)
    statistics = _statistics(rng, channels, mean)
    x = hard(rng, 2, channels, 9, kinds=NOT_HUGE) * pick(rng, 1, 128) + statistics[2][:, None]
    g = Builder()
    # Weights of 1 keep the convolution exact, so the norm must be as good as it is alone.
    name = g.input(x) if rng.random() < 0.5 else g.Conv(g.input(x), np.ones((channels, 1, 1), "f"), group=channels)
    return Case(g, {g.BatchNormalization(name, *statistics): _batch_norm_of(exact(x), *statistics)}, ("batch-norm",))


def folded_convolution(rng):
    """With trained weights, and steps that are either usual or extreme."""
    is_usual = rng.random() < 0.5
    x = hard(rng, 1, 6, 7, kinds=NOT_HUGE)
    w, bias = (np.float32(rng.standard_normal(shape) / 8) for shape in ((5, 6), 5))
    g = Builder()
    name, expected = _pointwise(rng, g, x, w, bias), sum_of(np.matmul, w, x, terms=6) + bias[:, None]
    for _ in range(rng.integers(1, 4)):
        values = np.float32(rng.standard_normal(pick(rng, (1,), (5, 1))))
        if not is_usual:
            values.flat[0] *= pick(rng, 0, np.inf, np.nan, 1e-38, 1e-44, 1e6, 1e30)
        step = pick(rng, "Mul", "Add", "BatchNormalization")
        if step == "BatchNormalization":
            statistics = _statistics(rng, 5, 0 if is_usual else 1e6)
            name, expected = g.BatchNormalization(name, *statistics), _batch_norm_of(expected + 0, *statistics)
            # Once folded, the mean is a term of its own.
            expected = Bounded(expected.value, expected.error + 1e-6 * abs(statistics[0] * statistics[2])[:, None])
        else:
            name, expected = getattr(g, step)(name, values), expected * values if step == "Mul" else expected + values
    return Case(g, {name: expected}, ("conv-affine",) if is_usual else ())


def _exact_product(rng, g):
    """A product with exact sums, and perhaps a bias. Returns its name, value and the shape of a bias."""
    rows, depth, columns = pick(rng, 1, 2, 9), pick(rng, 3, 32, 160, 600), pick(rng, 1, 5, 20)
    x = np.float32(rng.integers(-16, 17, (rows, depth)) / pick(rng, 1, 8, 512))
    codes = rng.integers(-3, 4, (depth, columns))
    w = np.float32(codes)
    bias = pick(rng, None, np.float32(rng.integers(-8, 9, columns) / 8), np.full(columns, ROUNDERS[0]))
    value = x @ w + (0 if bias is None else bias)
    kind = pick(rng, "Conv", "Conv", "depthwise", "Gemm", "Gemm of a scalar", "int4")
    if kind == "Conv":
        return _pointwise(rng, g, x.T[None], w.T, bias), value.T[None], (columns, 1)
    if kind == "depthwise":
        name = g.Conv(g.input(np.tile(x[:1], (1, columns, 1))), w.T[:, None].copy(), bias, group=columns)
        return name, value[:1, :, None], (columns, 1)
    if kind == "Gemm of a scalar":
        return g.Gemm(g.input(x), w, ROUNDERS[0]), x @ w + ROUNDERS[0], (columns,)
    if kind == "int4":
        w = g.DequantizeLinear(codes.astype(ml_dtypes.int4), 1.0)
    return g.Gemm(g.input(x), w, bias), value, (columns,)


def steps_after_exact_sums(rng):
    """Each later step rounds once, so NumPy's float32 gives the very bits."""
    g = Builder()
    name, value, shape = _exact_product(rng, g)
    steps = []
    for _ in range(rng.integers(1, 3)):
        rounder = pick(rng, *ROUNDERS)
        steps += pick(
            rng,
            [("Add", rounder), ("Add", -rounder)],
            [("Add", rounder), ("Sub", rounder)],
            [("Add", -ROUNDERS[0])],
            [(pick(rng, "Mul", "Div"), pick(rng, 0.1, 1 / 9, 3, 0.25))],
            [("Add", 0.3)],
        )
    for op_type, number in steps:
        operand = np.full(pick(rng, (), shape, shape, value.shape), number, np.float32)
        name = getattr(g, op_type)(name, pick(rng, g.constant, g.constant, g.input)(operand))
        value = ARITHMETIC[op_type](value, operand)
    return Case(g, {name: value})


def epilogue(rng):
    x, w, bias, residual = hard(rng, 5, 9), weights(rng, 9, 20), hard(rng, 20), hard(rng, 5, 20)
    g = Builder()
    name = g.Relu(g.Add(g.input(residual), g.Add(g.MatMul(g.input(x), w), bias)))
    expected = (sum_of(np.matmul, x, w, terms=9) + bias + residual).map(lambda y: np.maximum(y, 0))
    return Case(g, {name: expected}, ("bias/add", "residual", "activation"))


def spelled_activation(rng):
    x = pick(rng, hard(rng, 60, kinds=NOT_HUGE), np.float32(rng.uniform(-16, 16, 60)))
    g = Builder()
    name, wide = g.input(x), np.float64(x)
    kind = pick(rng, "erf", "tanh", "swish")
    if kind == "swish":
        alpha = np.float32(pick(rng, 1.702, -1, 0.5))
        expected = exact(x).map(lambda x: x * sigmoid(alpha * x), abs(wide) * (np.isfinite(x) & (alpha * x > -110)))
        return Case(g, {g.Mul(name, g.Sigmoid(g.Mul(name, alpha))): expected}, ("swish",))
    if kind == "erf":
        curve = g.Erf(g.Div(name, math.sqrt(2)))
    else:
        curve = g.Tanh(g.Mul(g.Add(name, g.Mul(g.Pow(name, 3.0), 0.044715)), math.sqrt(2 / math.pi)))
    definition = next(row[2] for row in ACTIVATIONS if row[0] == "Gelu" and bool(row[1]) == (kind == "tanh"))
    # As it is written, its terms are x / 2 and x / 2 times the curve.
    expected = exact(x).map(definition, abs(wide))
    return Case(g, {g.Mul(g.Mul(name, g.Add(curve, 1.0)), 0.5): expected}, (f"gelu/{kind}",))


def spelled_softmax(rng):
    x, axis = hard(rng, 3, pick(rng, 2, 17, 70), kinds=NOT_HUGE), pick(rng, 0, 1)
    logarithm = _log_softmax(np.float64(x), axis)
    g = Builder()
    name = g.input(x)
    shifted = g.Sub(name, g.ReduceMax(name, ints(axis)))
    shares = g.Exp(shifted)
    total = g.ReduceSum(shares, ints(axis))
    if rng.random() < 0.5:
        return Case(g, {g.Div(shares, total): exact(logarithm).map(np.exp)}, ("softmax",))
    return Case(g, {g.Sub(shifted, g.Log(total)): bounded(logarithm, RELATIVE * (abs(logarithm) + 1))}, ("softmax",))


def spelled_layer_norm(rng):
    """On data whose squares float32 holds."""
    count, centred = pick(rng, 2, 7, 64, 768), rng.random() < 0.6
    x = hard(rng, 3, count, kinds=(*MODERATE, "one NaN", "one infinity", "tiny"))
    scale, bias = weights(rng, count), weights(rng, count) * pick(rng, 0, 1)
    g = Builder()
    name = g.input(x)
    if centred:
        name = g.Sub(name, g.ReduceMean(name, ints(-1)))
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(name, 2.0), ints(-1)), 1e-5))
    expected = normalized(x, -1, 1e-5, centred)
    if centred:
        # As it is written, the mean is rounded to float32, unless the values are equal.
        spread = np.float64(x).std(-1, keepdims=True)
        slip = np.where(spread > 0, 2**-22 * abs(x).mean(-1, keepdims=True) / np.sqrt(spread**2 + 1e-5), 0)
        expected = Bounded(expected.value, expected.error + slip * (1 + abs(expected.value)))
    return Case(g, {g.Add(g.Mul(g.Div(name, deviation), scale), bias): expected * scale + bias}, ("layer-norm",))


def spelled_group_norm(rng):
    """Where a Slice leaves the number of channels to the run, groups may cut through channels."""
    groups, channels, is_cut = pick(rng, 2, 4), pick(rng, 4, 8), rng.random() < 0.3
    x = hard(rng, 2, channels - is_cut, 2, 2, kinds=NOT_HUGE)
    scale, bias = weights(rng, groups), weights(rng, groups)
    g = Builder()
    name = g.input(x.reshape(2, -1), [2, "size"]) if is_cut else g.input(x, ["n", channels, "h", "w"])
    if is_cut:
        name = g.Slice(g.Reshape(name, ints(2, -1, 2, 2)), ints(0), ints(channels), ints(1))
    elif rng.random() < 0.5:
        name = g.Conv(name, np.ones((channels, 1, 1, 1), "f"), group=channels)
    name = g.Reshape(g.InstanceNormalization(g.Reshape(name, ints(0, groups, -1)), scale, bias), g.Shape(name))
    expected = normalized(x.reshape(2, groups, -1), -1, 1e-5) * scale[:, None] + bias[:, None]
    return Case(g, {name: expected.moved(lambda y: y.reshape(x.shape))}, () if is_cut else ("group-norm",))


def attention_of_scaled_factors(rng):
    """The scales bring factors of any size back to about 1."""
    size = pick(rng, 2.0, 2.0, 2.0**-70, 2.0**70)
    q, k = (hard(rng, 2, count, 8, kinds=("tame", "mask", "one NaN")) for count in (pick(rng, 1, 5), 17))
    v = hard(rng, 2, 17, 8, kinds=FINITE)
    g = Builder()

    def scaled(x):
        name, given = g.input(np.float32(x * size)), pick(rng, g.constant, g.constant, g.input)
        return pick(rng, lambda: g.Div(name, size), lambda: g.Mul(name, given(np.float32(1 / size))))()

    scores = g.MatMul(scaled(q), g.Transpose(scaled(k / 4), perm=[0, 2, 1]))
    return Case(g, {g.MatMul(g.Softmax(scores), g.input(v)): _attended(q, k, v, 1 / 4)}, ("attention",))


def moved_data(rng):
    """Layouts and simplifications change no bit."""
    x = hard(rng, 2, 5, 4, 6)
    gate = hard(rng, 5, 1, 1)
    g = Builder()
    image = g.MaxPool(g.input(np.nan_to_num(x), ["n", 5, "h", "w"]), kernel_shape=[1, 1])
    name = g.Concat(g.Mul(g.Cast(image, to=TensorProto.FLOAT), g.Neg(gate)), g.input(x), axis=1)
    value = np.concatenate([np.nan_to_num(x) * -gate, x], 1)
    first, second = rng.permutation(4).tolist(), rng.permutation(4).tolist()
    turned = g.Transpose(g.Pad(g.Abs(g.Add(name, 1.0)), ints(0, 1, 0, 0, 0, 0, 2, 0)), perm=first)
    value = np.pad(abs(value + 1), [(0, 0), (1, 0), (0, 2), (0, 0)]).transpose(first)
    g.Exp(turned)
    expected = {g.Transpose(turned, perm=second): value.transpose(second), g.Shape(turned): np.array(value.shape)}
    return Case(g, expected, ("dead-nodes", "constants", "simplify", "shape-queries", "layout", "chains"))


def half_precision(rng):
    """A function with a jump sees what 16-bit arithmetic gives, and all readers of a value see the same."""
    dtype = pick(rng, np.float16, ml_dtypes.bfloat16)
    value = pick(rng, np.arange(1, 200), hard(rng, 199, kinds=MODERATE)).astype(dtype)
    g = Builder(opset=22)
    name = g.input(value)
    kind = pick(rng, "Floor", "Round", "Equal", "Cast", "rounder", "returned")
    for _ in range(rng.integers(1, 4) if kind in ("Floor", "Round", "Equal", "rounder") else 1):
        op_type, operand = pick(rng, *ARITHMETIC), np.array(pick(rng, 0.1, 0.7, 3, 1000), dtype)
        name, value = getattr(g, op_type)(name, operand), ARITHMETIC[op_type](value, operand)
    copy = pick(rng, lambda: name, lambda: g.Reshape(name, ints(-1)), lambda: g.Neg(g.Neg(name)))()
    rounder = np.array(1536 if dtype is np.float16 else 192, dtype)
    seen, wanted = {
        "Floor": lambda: (g.Floor(copy), np.floor(value)),
        "Round": lambda: (g.Round(copy), np.rint(value)),
        "Equal": lambda: (g.Equal(copy, g.input(value)), value == value),
        "Cast": lambda: (g.Cast(copy, to=TensorProto.FLOAT), value),
        "rounder": lambda: (g.Sub(g.Add(copy, rounder), rounder), value + rounder - rounder),
        "returned": lambda: (copy, value),
    }[kind]()
    difference = g.Sub(name, g.input(value))
    return Case(g, {seen: np.float64(wanted), difference: np.float64(value - value)}, ("half-precision",))


FAMILIES = [
    batch_norm,
    folded_convolution,
    steps_after_exact_sums,
    epilogue,
    spelled_activation,
    spelled_softmax,
    spelled_layer_norm,
    spelled_group_norm,
    attention_of_scaled_factors,
    moved_data,
    half_precision,
]
