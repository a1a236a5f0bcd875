"""Reductions, norms, Softmax and attention."""

import numpy as np

from accuracy.cases import Case
from accuracy.hard_data import FINITE, KINDS, hard, pick, weights
from accuracy.reference import RELATIVE, SMALLEST, bounded, exact, sum_of
from support.build import Builder, ints


def reduction(rng):
    shape = pick(rng, (3, 5, 7), (2, 300, 19), (70000, 1, 1), (1, 9000, 3), (4, 1, 768))
    axes = pick(rng, (0,), (1,), (2,), (0, 1), (0, 2), (0, 1, 2))
    x = hard(rng, *shape)
    wide = x.astype(np.float64)
    g = Builder()
    name = g.input(x)
    # The mean of equal values is that value.
    spread = np.ptp(wide, axes, keepdims=True)
    error = np.where(spread == 0, 0, RELATIVE * abs(wide).mean(axes, keepdims=True) + SMALLEST)
    return Case(
        g,
        {
            g.ReduceSum(name, ints(*axes)): sum_of(lambda x: x.sum(axes, keepdims=True), x, terms=1),
            g.ReduceMean(name, ints(*axes)): bounded(wide.mean(axes, keepdims=True), error),
            g.ReduceMax(name, ints(*axes)): x.max(axes, keepdims=True),
            g.ReduceMin(name, ints(*axes)): x.min(axes, keepdims=True),
        },
    )


def normalized(x, axes, epsilon, centred=True):
    """A norm's terms are the distances from the mean, however large that is. So equal values give exactly 0."""
    x = x.astype(np.float64)
    distance = x - x.mean(axes, keepdims=True) if centred else x
    inverse = 1 / np.sqrt((distance**2).mean(axes, keepdims=True) + np.float32(epsilon))
    typical = abs(distance).mean(axes, keepdims=True) if centred else 0
    magnitude = abs(distance) + typical
    error = RELATIVE * magnitude * inverse + np.where(magnitude > 0, SMALLEST * (1 + inverse), 0)
    return bounded(distance * inverse, error)


def layer_norm(rng):
    count = pick(rng, 2, 7, 64, 768, 5000)
    x, scale, bias = hard(rng, pick(rng, 1, 5), count), weights(rng, count), weights(rng, count) * pick(rng, 0, 1)
    epsilon = pick(rng, 1e-5, 1e-12)
    g = Builder(opset=23)
    name = g.input(x)
    return Case(
        g,
        {
            g.LayerNormalization(name, scale, bias, epsilon=epsilon): normalized(x, -1, epsilon) * scale + bias,
            g.RMSNormalization(name, scale, epsilon=epsilon): normalized(x, -1, epsilon, centred=False) * scale,
        },
    )


def group_norm(rng):
    """Alone, or behind a convolution that copies its input and so makes it channels-last."""
    groups, size = pick(rng, (1, 4), (3, 2), (8, 1), (20, 1), (4, 10))
    channels = groups * size
    x = hard(rng, pick(rng, 1, 2), channels, pick(rng, 2, 7, 30), pick(rng, 3, 20))
    # Each distance from the mean must be a float32.
    x = np.where(np.isfinite(x), np.clip(x, -1e38, 1e38), x)
    scale, bias = weights(rng, channels), weights(rng, channels) * pick(rng, 0, 1)
    g = Builder()
    name = g.input(x)
    if rng.random() < 0.7:
        name = g.Conv(name, np.ones((channels, 1, 1, 1), np.float32), group=channels)
    if size == 1:
        name = g.InstanceNormalization(name, scale, bias)
    else:
        name = g.GroupNormalization(name, scale, bias, num_groups=groups)
    expected = normalized(x.reshape(len(x), groups, -1), -1, 1e-5).moved(lambda y: y.reshape(x.shape))
    return Case(g, {name: expected * scale[:, None, None] + bias[:, None, None]})


def _log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def softmax(rng):
    shape, axis = (pick(rng, 1, 3), pick(rng, 2, 17, 300), pick(rng, 1, 5)), pick(rng, 1, 1, 2)
    x = hard(rng, *shape) if rng.random() < 0.6 else rng.uniform(-115, 0, shape).astype(np.float32)
    logarithm = _log_softmax(x.astype(np.float64), axis)
    g = Builder()
    name = g.input(x)
    return Case(
        g,
        {
            g.Softmax(name, axis=axis): exact(logarithm).map(np.exp),
            g.LogSoftmax(name, axis=axis): bounded(logarithm, RELATIVE * abs(logarithm) + 1e-12),
        },
    )


def _attended(q, k, v, scale, mask=0, sees=True):
    """A key that a query does not see is not read. The mask is added to the scores."""
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    sees = np.broadcast_to(sees, (*q.shape[:-1], k.shape[-2]))
    shares = np.exp(_log_softmax(np.where(sees, q @ k.swapaxes(-1, -2) * scale + mask, -np.inf), -1))

    def weighted(shares, values):
        return np.where(sees[..., None], shares[..., None] * values[..., None, :, :], 0).sum(-2)

    # A weight is a float32, and the scores are small enough that their rounding stays far within the bound.
    error = weighted(RELATIVE * shares + SMALLEST, np.where(np.isfinite(v), abs(v), 0)) + k.shape[-2] * SMALLEST
    return bounded(weighted(shares, v), error)


def _heads(rng, queries, keys):
    heads, size = pick(rng, 1, 2), pick(rng, 8, 16, 24)
    q, k = (hard(rng, 1, heads, count, size, kinds=("tame", "tame", "mask", "one NaN")) for count in (queries, keys))
    return q, k, hard(rng, 1, heads, keys, size, kinds=(*KINDS, "huge", "one NaN")), size**-0.5


def spelled_attention(rng):
    queries, keys = pick(rng, 1, 3, 20), pick(rng, 2, 17, 70)
    q, k, v, scale = _heads(rng, queries, keys)
    mask = np.where(rng.random((queries, keys)) < 0.3, pick(rng, -np.inf, -10000, -30, -90), 0).astype(np.float32)
    mask[:, 0] = 0
    if (mask == -90).any():
        v = hard(rng, *v.shape, kinds=FINITE)
    g = Builder()
    scores = g.Mul(g.MatMul(g.input(q), g.Transpose(g.input(k), perm=[0, 1, 3, 2])), scale)
    name = g.MatMul(g.Softmax(g.Add(scores, g.input(mask))), g.input(v))
    return Case(g, {name: _attended(q, k, v, scale, mask)}, passes=("attention",))


def causal_attention(rng):
    """The standard's operator, and GroupQueryAttention on a prompt that is padded at its end."""
    length = pick(rng, 2, 4, 19, 60)
    q, k, v, scale = _heads(rng, length, length)
    sees = np.tril(np.ones((length, length), bool))
    g = Builder(opset=23)
    if rng.random() < 0.5:
        name = g.Attention(g.input(q), g.input(k), g.input(v), is_causal=1)
        return Case(g, {name: _attended(q, k, v, scale, sees=sees)})

    def joined(x):
        return x.swapaxes(1, 2).reshape(1, length, -1)

    used = int(rng.integers(1, length + 1))
    v[:, :, used:] = pick(rng, 0, np.nan, np.inf)
    lengths = g.input(np.int32([used - 1])), g.constant(np.int32(length))
    heads = {"num_heads": q.shape[1], "kv_num_heads": q.shape[1], "domain": "com.microsoft"}
    names = g.GroupQueryAttention(*(g.input(joined(x)) for x in (q, k, v)), None, None, *lengths, outputs=3, **heads)
    expected = _attended(q, k, v, scale, sees=sees & (np.arange(length) < used))
    # The padded tokens' own results mean nothing.
    expected.error[:, :, used:] = np.inf
    return Case(g, {names[0]: expected.moved(joined)})


FAMILIES = [reduction, layer_norm, group_norm, softmax, spelled_attention, causal_attention]
