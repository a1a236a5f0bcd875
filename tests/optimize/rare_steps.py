"""The steps of mixed_graphs.py from the families that networks seldom use."""

import math

import numpy as np
import onnx.parser
from onnx import TensorProto, helper

from support.build import ints

MICROSOFT = {"domain": "com.microsoft"}
ML = {"domain": "ai.onnx.ml"}


def indices(g, size, *shape):
    return np.random.default_rng(g.random.randrange(1000)).integers(-size, size, shape)


def as_integers(g, x):
    return g.Cast(g.Mul(x.name, 8.0), to=TensorProto.INT64)


def add_comparison(g, x):
    x = g.exact(x)
    condition = g.choice(g.Less, g.Equal, g.GreaterOrEqual)(x.name, g.pick(x.shape, exact=True).name)
    return x.like(g.Where(g.choice(lambda v: v, g.Not)(condition), g.pick(x.shape).name, x.name))


def add_integer_arithmetic(g, x):
    x = g.exact(x)
    return x.like(
        g.floated(g.choice(g.Mod, g.Div, g.BitwiseAnd)(as_integers(g, x), np.int64(g.choice(5, 7)))), exact=True
    )


def add_rounding(g, x):
    x = g.exact(x)
    return x.like(g.choice(g.Floor, g.Round, g.Sign, g.Hardmax)(x.name), exact=True)


def add_ordering(g, x):
    x = g.exact(x)
    if g.choice(False, True):
        return x.like(g.TopK(x.name, ints(1), axis=1, outputs=2)[0], exact=True, c=1)
    return x.like(g.floated(g.ArgMin(x.name, axis=2)), exact=True, h=1)


def add_gather(g, x):
    if g.choice(False, True):
        return x.like(g.Gather(x.name, indices(g, x.shape[1], 3), axis=1), x.exact, c=3)
    return x.like(g.GatherElements(x.name, indices(g, x.shape[2], *x.shape), axis=2), x.exact)


def add_scatter(g, x):
    places = indices(g, x.shape[3], *x.shape)
    updates, reduction = g.pick(x.shape).name, g.choice("none", "add", "max")
    scattered = g.ScatterElements(x.name, places, updates, axis=3, reduction=reduction)
    # Exporters ask for the shape of what they have scattered into.
    return x.like(g.Reshape(scattered, g.Shape(scattered)) if reduction == "add" else scattered)


def add_selection(g, x):
    kept = np.r_[True, g.weights(x.shape[1] - 1) > 0]
    return x.like(g.Compress(x.name, kept, axis=1), x.exact, c=int(kept.sum()))


def add_pattern(g, x):
    if g.choice(False, True):
        return x.like(g.Trilu(x.name, np.int64(g.choice(-1, 0, 1)), upper=g.choice(0, 1)), x.exact)
    return x.like(g.Tile(x.name, ints(1, 2, 1, 1)), x.exact, c=2 * x.shape[1])


def add_cumulative(g, x):
    return x.like(g.Mul(g.CumSum(x.name, np.int64(g.choice(1, 2, -1)), reverse=g.choice(0, 1)), 0.25))


def add_noise(g, x):
    noise = g.RandomUniformLike(x.name, low=0.1, high=0.9)
    g.stand_ins[g.nodes[-1].name] = g.constant(0.5)
    return x.like(g.Add(x.name, g.Floor(noise)), x.exact)


def add_einsum(g, x):
    return x.like(g.Einsum(x.name, g.weights(x.shape[1], 3, fan_in=x.shape[1]), equation="nchw,cd->ndhw"), c=3)


def add_distance(g, x):
    distances = g.CDist(
        g.Flatten(g.Tanh(x.name), axis=3), g.weights(2, x.shape[3]) / 4, metric="sqeuclidean", **MICROSOFT
    )
    return x.like(g.reshaped(distances, *x.shape[:3], 2), w=2)


def add_spectrum(g, x):
    spectrum = g.DFT(g.Unsqueeze(x.name, ints(4)), None, np.int64(3))
    return x.like(g.ReduceMean(spectrum, ints(4), keepdims=0))


def add_loss(g, x):
    targets = indices(g, x.shape[1], x.shape[0], *x.shape[2:]) % x.shape[1]
    return x.like(g.Unsqueeze(g.NegativeLogLikelihoodLoss(x.name, targets, reduction="none"), ints(1)), c=1)


def add_unit_length(g, x):
    return x.like(g.LpNormalization(g.Add(g.Abs(x.name), 0.5), axis=g.choice(1, -1)))


def add_sampling(g, x):
    return x.like(g.GridSample(x.name, g.weights(x.shape[0], 3, 2, 2)), h=3, w=2)


def add_detection(g, x):
    x = g.exact(x)
    boxes, scores = g.eighths(x.shape[0], x.shape[2] * x.shape[3], 4), g.reshaped(x.name, *x.shape[:2], -1)
    chosen = g.NonMaxSuppression(boxes, scores, ints(3), np.float32([0.3]))
    return x.like(g.Add(x.name, g.floated(g.Mod(g.ReduceSum(chosen), np.int64(3)))), exact=True)


def add_unfolding(g, x):
    batch, channels, height, width = x.shape
    columns = g.reshaped(x.name, batch, channels * height, width)
    return x.like(g.Col2Im(columns, ints(height, width), ints(height, 1)), x.exact)


def add_sequence(g, x):
    if g.choice(False, True):
        return x.like(g.ConcatFromSequence(g.SplitToSequence(x.name, axis=1), axis=1), x.exact)
    return x.like(g.SequenceAt(g.SequenceConstruct(g.pick().name, x.name), np.int64(1)), x.exact)


def add_control_flow(g, x):
    """Each subgraph reads an outer constant, and all but Scan's an outer value."""
    outer, factor, tag = g.pick(x.shape).name, g.constant(g.weights(x.shape[3]) / 2), f"t{len(g.nodes)}"
    work = f"{tag}a = Mul({{}}, {factor})  {tag}y = Add({tag}a, {{}})"
    kind = g.choice("If", "Loop", "Scan")
    if kind == "If":
        first, second = (
            onnx.parser.parse_graph(f"b () => ({tag}y) {{ {work.format(*pair)} }}")
            for pair in ((x.name, outer), (outer, x.name))
        )
        condition = g.Greater(g.Size(x.name), np.int64(40))
        return x.like(g.If(condition, then_branch=first, else_branch=second))
    if kind == "Loop":
        ports = f"(int64 {tag}i, bool {tag}c, float[?,?,?,?] {tag}s) => (bool {tag}d, {tag}y)"
        body = onnx.parser.parse_graph(f"b {ports} {{ {tag}d = Identity({tag}c)  {work.format(f'{tag}s', outer)} }}")
        return x.like(g.Loop(np.int64(g.choice(0, 1, 3)), np.bool_(True), x.name, body=body))
    body = onnx.parser.parse_graph(f"b (float[?,?,?] {tag}s) => ({tag}y) {{ {work.format(f'{tag}s', f'{tag}s')} }}")
    return x.like(g.Scan(x.name, body=body, num_scan_inputs=1))


def add_classical_model(g, x):
    x = g.exact(x)
    rows, width = g.Flatten(x.name, axis=3), x.shape[3]
    if g.choice(False, True):
        scaled = g.Scaler(rows, offset=g.weights(width).tolist(), scale=g.weights(width).tolist(), **ML)
        y = g.LinearRegressor(scaled, coefficients=g.weights(width, fan_in=width).tolist(), intercepts=[0.5], **ML)
    else:
        nodes = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "featureids": [width - 1, 0, 0], "values": [0.25, 0, 0]}
        nodes |= {
            "modes": [g.choice("BRANCH_LEQ", "BRANCH_GT"), "LEAF", "LEAF"],
            "truenodeids": [1, 0, 0],
            "falsenodeids": [2, 0, 0],
        }
        votes = {"target_treeids": [0, 0], "target_nodeids": [1, 2], "target_ids": [0, 0], "target_weights": [-1.0, 2]}
        y = g.TreeEnsembleRegressor(
            rows, n_targets=1, **{f"nodes_{name}": column for name, column in nodes.items()}, **votes, **ML
        )
    return x.like(g.reshaped(y, *x.shape[:3], 1), w=1)


def add_map(g, x):
    mapping = g.input(np.float32(0))
    g.ports[-1].type.CopyFrom(
        helper.make_map_type_proto(TensorProto.INT64, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    )
    g.feed[mapping] = {0: 0.5, 2: -1.0, 99: 7.0}
    return x.like(g.Add(x.name, g.DictVectorizer(mapping, int64_vocabulary=list(range(x.shape[3])), **ML)), x.exact)


def add_text(g, x):
    x = g.exact(x)
    if math.prod(x.shape) > 300:
        return None
    words = g.LabelEncoder(as_integers(g, x), keys_int64s=[0, 1, -2], values_strings=["a", "bb", "é"], **ML)
    if g.choice(False, True):
        return x.like(g.floated(g.RegexFullMatch(g.StringConcat(words, words), pattern=r"(b|\pL){1,4}")), exact=True)
    return x.like(g.floated(g.Mod(g.MurmurHash3(words, positive=0, **MICROSOFT), np.int32(3))), exact=True)


def add_early_form(g, x):
    if g.choice(False, True):
        return x.like(g.Trilu(x.name, **MICROSOFT), x.exact)
    return x.like(g.Squeeze(g.ExpandDims(x.name, np.int32(1), **MICROSOFT), ints(1)), x.exact)


def add_gate(g, x):
    if g.choice(False, True):
        return x.like(g.GatedAdd(x.name, g.pick(x.shape).name, g.weights(*x.shape[:3], 1) / 2, **MICROSOFT))
    return x.like(
        g.HyperConnectionPostMix(x.name, g.weights(*x.shape[:2], x.shape[3]), g.weights(*x.shape[:3]) / 2, **MICROSOFT)
    )


def add_experts(g, x):
    tokens, width = math.prod(x.shape[:3]), x.shape[3]
    weights = g.weights(3, 5, width, fan_in=width), None, g.weights(3, width, 5, fan_in=5)
    y = g.MoE(g.Flatten(x.name, axis=3), g.weights(tokens, 3), *weights, k=2, **MICROSOFT)
    return x.like(g.reshaped(y, *x.shape))
