"""Valid nodes of each operator: the rows of our tests' tables, and guesses from the standard's list of signatures."""

import collections
import importlib
import random
from pathlib import Path

import numpy as np
import onnx

import loadstone
from support.build import codes, floats, ints, one_node, parse, ramp
from support.engines import loadstone_session
from support.tables import Call, call, microsoft, ml

TYPES = {"float": "f4", "int64": "i8", "uint8": "u1", "bool": "?", "int32": "i4", "double": "f8", "string": "O"}
SHAPES = [(), (1,), (2,), (4,), (2, 2), (2, 4), (2, 2, 2), (1, 2, 2), (2, 2, 2, 2), (1, 4, 2, 2)]
KINDS = onnx.AttributeProto
LARGEST_INPUT = 4000
MOST_GUESSES = 100
GOOD_GUESSES = 2

# For the operators that take graphs, sequences, optionals or maps.
WHOLE_MODELS = [
    parse(f"g (float[2, 3] x, bool c) => (y) {{ {body} }}", n=np.int64(3), i=np.int64(1), sizes=np.int64([1, 2]))
    for body in (
        "y = If(c) <then_branch = p () => (u) { u = Neg(x) }, else_branch = q () => (w) { w = Shape(x) }>",
        "last, y = Loop(n, c, x) <body = b (k, go, s) => (go, t, u) { t = Add(s, x)  u = Shape(t) }>",
        """last, y = Scan(i, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_directions = [1],
            body = b (s, v) => (t, u) { t = Add(s, i)  u = Relu(v) }>""",
        """s = SplitToSequence<axis = 1, keepdims = 1>(x, sizes)  t = SequenceInsert(s, x, i)  u = SequenceErase(t, i)
            y = ConcatFromSequence<axis = 1, new_axis = 0>(u)""",
        "s = SequenceConstruct(x, x)  t = SequenceMap<body = b (v) => (u) { u = Neg(v) }>(s)  y = SequenceAt(t, i)",
        "s = SequenceEmpty<dtype = 1>()  y = SequenceLength(s)",
        "o = Optional(x)  h = OptionalHasElement(o)  v = OptionalGetElement(o)  y = Where(h, v, x)",
        "m = ai.onnx.ml.ZipMap<classlabels_int64s = [1, 2, 3]>(x)  y = Identity(m)",
    )
]
WHOLE_MODELS += [
    parse("g (map(int64, float[1]) m) => (y) { y = ai.onnx.ml.CastMap<max_map = 3>(m) }"),
    parse("""g (float[1, 2, 3, 4] x) => (y) {
        y = ai.onnx.preview.FlexAttention<scale = 0.5, score_mod = m (s) => (t) { t = Neg(s) }>(x, x, x) }"""),
]

SCALE, ZERO = np.float32(0.1), np.uint8(1)
TREE = {"tree_roots": [0], "nodes_featureids": [0], "leaf_targetids": [0, 1], "n_targets": 2}
TREE |= {f"nodes_{side}leafs": [1] for side in ("true", "false")} | {
    "nodes_truenodeids": [0],
    "nodes_falsenodeids": [1],
}
TREE |= {
    name: onnx.numpy_helper.from_array(value)
    for name, value in (("nodes_modes", np.uint8([0])), ("nodes_splits", floats(1)), ("leaf_weights", floats(2)))
}
# Those that are in no table, and too particular to guess.
FURTHER_ROWS = [
    call("AffineGrid", floats(1, 2, 3), ints(1, 1, 2, 3), align_corners=1),
    call("CausalConvWithState", floats(1, 2, 5), floats(2, 1, 3), floats(2), floats(1, 2, 2), outputs=2, opset=27),
    ml("TreeEnsemble", floats(3, 2), opset=5, **TREE),
    microsoft("FusedMatMul", floats(2, 3, 4), floats(2, 5, 4), transB=1, transBatchA=0, alpha=0.5),
    microsoft(
        "DynamicQuantizeLSTM",
        *(floats(4, 3, 6), codes("u1", 1, 6, 8), codes("u1", 1, 2, 8), floats(1, 16), *[None] * 4),
        *[SCALE[None], ZERO[None]] * 2,
        hidden_size=2,
    ),
    microsoft(
        "QEmbedLayerNormalization",
        *(np.int32([[0, 1]]), None, codes("u1", 3, 4), codes("u1", 3, 4), None, codes("u1", 4), codes("u1", 4), None),
        *(SCALE, SCALE, None, SCALE, SCALE, ZERO, ZERO, None, ZERO, ZERO),
        outputs=2,
    ),
]


def table_rows(valid_only=False):
    for file in sorted((Path(__file__).parents[1] / "ops").glob("test_*.py")):
        for name, test in vars(importlib.import_module(f"ops.{file.stem}")).items():
            if not name.startswith("test_") or file.stem in ("test_costly_nodes", "test_damaged_nodes"):
                continue
            for mark in getattr(test, "pytestmark", []):
                if valid_only and mark.name == "parametrize" and "phrase" in mark.args[0]:
                    continue
                rows = mark.args[1] if mark.name == "parametrize" else []
                cells = (row[0] if isinstance(row, tuple | list) and row else row for row in rows)
                yield from (cell for cell in cells if isinstance(cell, Call))


def guess_attribute(attribute, pick):
    if attribute.default_value.name:
        return onnx.helper.get_attribute_value(attribute.default_value)
    if not attribute.required and pick.random() < 0.6:
        return None
    length = pick.choice([1, 2, 4])
    choices = {KINDS.INT: pick.choice([1, 2]), KINDS.FLOAT: 0.5, KINDS.INTS: [1] * length, KINDS.FLOATS: [1.0] * length}
    return choices.get(int(attribute.type))


def guess_node(schema, pick):
    allowed = {rule.type_param_str: rule.allowed_type_strs for rule in schema.type_constraints}
    dtypes, usual_shape, inputs = {}, pick.choice(SHAPES), []
    for port in schema.inputs:
        names = [name for name in TYPES if f"tensor({name})" in allowed.get(port.type_str, [port.type_str])]
        dtype = dtypes.setdefault(port.type_str, TYPES[pick.choice(names[:2] or ["float"])])
        shape = pick.choice([usual_shape, pick.choice(SHAPES[:4]), pick.choice(SHAPES)])
        values = ramp(*shape, dtype=int) % 2 + pick.choice([0, 1])
        value = np.asarray(values).astype(str).astype(dtype) if dtype == "O" else np.asarray(values, dtype)
        copies = 2 if port.option == schema.FormalParameterOption.Variadic else 1
        is_optional = port.option == schema.FormalParameterOption.Optional
        inputs += [None if is_optional and pick.random() < 0.4 else value] * copies
    attributes = {name: guess_attribute(attribute, pick) for name, attribute in sorted(schema.attributes.items())}
    outputs = pick.choice([max(schema.min_output, 1), len(schema.outputs)])
    opset = max(schema.since_version, 1 if schema.domain else 7)
    return one_node(schema.name, *inputs, opset=opset, outputs=outputs, domain=schema.domain, attributes=attributes)


def runs(model, feed):
    try:
        return bool(loadstone_session(model, threads=1).run(None, feed))
    except loadstone.Error:
        return False


def guessed_rows(known):
    supported = set(loadstone.get_supported_operators())
    for schema in sorted(onnx.defs.get_all_schemas(), key=lambda schema: schema.name):
        if schema.name in known or any(rule.type == rule.type.GRAPH for rule in schema.attributes.values()):
            continue
        if f"{schema.domain}.{schema.name}".lstrip(".") not in supported or schema.domain not in ("", "ai.onnx.ml"):
            continue
        pick = random.Random(schema.name)
        good = (row for row in (guess_node(schema, pick) for _ in range(MOST_GUESSES)) if runs(*row))
        yield from (row for _, row in zip(range(GOOD_GUESSES), good, strict=False))


def operator_cases():
    """By operator, each a model and its feed. Some of the tables' rows are refused, for one fault each."""
    cases = collections.defaultdict(list)
    for row in (*FURTHER_ROWS, *table_rows()):
        if all(np.size(value) <= LARGEST_INPUT for value in row.inputs):
            cases[row.op_type].append(row.build())
    for model, feed in guessed_rows({name for name, rows in cases.items() if runs(*rows[0])}):
        cases[model.graph.node[0].op_type].insert(0, (model, feed))
    return cases
