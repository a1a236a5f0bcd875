"""The attributes that a file may set are those of the standard's and ORT's schemas."""

import collections
import re

import numpy as np
import onnx
import pytest
from onnx import helper

import loadstone
from support.build import floats, ints, parse, ramp
from support.engines import loadstone_session, onnxruntime, run_loadstone, run_ort
from support.tables import call, check, check_refusal, microsoft, ml, table

# ORT does not check their attributes.
UNCHECKED = {"Constant", "LayerNormalization", "SimplifiedLayerNormalization"}


def schemas_by_operator():
    found = collections.defaultdict(list)
    of_ort = onnxruntime.capi.onnxruntime_pybind11_state.get_all_operator_schema()
    for schema in [*onnx.defs.get_all_schemas_with_history(), *of_ort]:
        found[f"{schema.domain}.{schema.name}".lstrip(".")].append(schema)
    return found


SCHEMAS = schemas_by_operator()


def refusal_of(schema, names):
    """Names are checked first, so the node needs neither inputs nor sensible values."""
    node = helper.make_node(schema.name, [], ["y"], domain=schema.domain, **dict.fromkeys(names, 1))
    graph = helper.make_graph([node], "names", [], [onnx.ValueInfoProto(name="y")])
    try:
        loadstone_session(
            helper.make_model(graph, opset_imports=[helper.make_opsetid(schema.domain, schema.since_version)])
        )
    except loadstone.Error as error:
        return str(error)
    return ""


@pytest.mark.parametrize("operator", sorted(loadstone.get_supported_operators()))
def test_the_names_are_those_of_the_schemas(operator):
    defined = {name for schema in SCHEMAS[operator] for name in schema.attributes}
    assert SCHEMAS[operator]
    for schema in SCHEMAS[operator]:
        assert not re.search("it has the (unknown )?attribute", refusal_of(schema, [*schema.attributes, "__note"]))
        named = re.search('it has the unknown attribute "stray"(.*)', refusal_of(schema, ["stray"]))
        assert (named is None) == (operator in UNCHECKED)
        assert named is None or set(re.findall(r'"(\w+)"', named[1])) <= defined


@table(
    "case, phrase",
    [
        (call("LeakyRelu", floats(3), alhpa=0.5), 'unknown attribute "alhpa". The operator takes "alpha"'),
        (call("Relu", floats(3), alpha=0.5), 'unknown attribute "alpha". The operator takes none'),
        (call("LpNormalization", floats(3), P=1), '"P"'),
        (ml("Binarizer", floats(3), treshold=1.0), '"treshold"'),
        (microsoft("QuickGelu", floats(3), beta=1.0), '"beta"'),
        (call("Relu", floats(3), body=helper.make_graph([], "stray", [], [])), '"body"'),
        # The engine sets these on nodes of its own.
        (call("Conv", floats(1, 1, 3), floats(1, 1, 1), activation=1), '"activation"'),
        (call("InstanceNormalization", floats(1, 2, 3), floats(2), floats(2), num_groups=1), '"num_groups"'),
        (call("ConvInteger", *[np.ones((1, 1, 1), np.uint8)] * 2, channels_last=1), '"channels_last"'),
        (call("PRelu", floats(2, 2), floats(2), opset=6, axis=0), '"axis"'),
        # In this opset they would be ignored.
        (call("ReduceSum", floats(2, 3), opset=13, axes=[1]), '"axes", which the operator takes only before opset 13'),
        (call("Clip", floats(3), min=0.0), '"min".* before opset 11, but the model uses opset 21'),
        (call("Add", floats(2, 2), floats(2), broadcast=1, axis=0), '"axis".* before opset 7'),
        (call("Resize", floats(2), np.float32([2]), opset=10, nearest_mode="ceil"), "only from opset 11 on"),
    ],
)
def test_refusal(case, phrase):
    check_refusal(case, phrase)


@pytest.mark.parametrize(
    "text",
    [
        """g (bool c, float[2] x) => (y) {
            y = If(c) <then_branch = t () => (a) { a = LeakyRelu<alhpa = 0.5>(x) },
                       else_branch = e () => (b) { b = Neg(x) }>
        }""",
        """g (float[2] x) => (y) { y = local.Leak<slope = 0.5>(x) }
        <domain: "local", opset_import: ["" : 21]>
        Leak <slope> (a) => (b) { b = LeakyRelu<alhpa: float = @slope>(a) }""",
    ],
    ids=["subgraph", "function"],
)
def test_inner_nodes_are_checked(text):
    with pytest.raises(loadstone.Error, match=r'\(LeakyRelu\): it has the unknown attribute "alhpa"'):
        loadstone_session(parse(text))


@table(
    "case",
    [
        call("LeakyRelu", floats(3), attributes={"__source": "layer 1"}),
        call("ReduceSum", ramp(2, 3), ints(1), attributes={"__axes": [0]}),
        call("LayerNormalization", floats(2, 4), floats(4), exported_by="a tool", activation=1),
        call("SimplifiedLayerNormalization", floats(2, 4), floats(4), exported_by="a tool"),
    ],
)
def test_what_ort_lets_through_has_no_effect(case):
    check(case, run_ort)


def test_a_constant_may_have_stray_attributes():
    model = parse("g () => (float y) { y = Constant<value_float = 2.0, exported_by = 1>() }")
    assert run_loadstone(model, {}) == run_ort(model, {}) == [2]


def test_a_list_of_tensors_is_refused_by_name_too():
    check_refusal(call("Relu", floats(2), stray=[onnx.numpy_helper.from_array(floats(1))]), "stray")


def test_a_flag_that_engines_read_differently_is_refused():
    check_refusal(call("ReduceSum", floats(2), keepdims=2), '"keepdims" is 2')
