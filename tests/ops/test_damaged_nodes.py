"""Each valid one-node case, with one or two things made wrong, gives a result or a refusal that names the node.

A crash ends the test run. Under the sanitizers, so does a read out of bounds or an overflow.
"""

import collections
import random
import re

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, helper, numpy_helper

import loadstone
from conformance import standard_cases
from ops import (
    test_early_forms,
    test_forms_for_gpus,
    test_language_layers,
    test_ml,
    test_quantized,
    test_text,
    test_transformer,
)
from support.engines import loadstone_session

INTEGERS = [-(2**63), -3, -1, 0, 1, 2, 3, 5, 2**62, 2**63 - 1]
REALS = [np.nan, np.inf, -np.inf, -1, 0, 1e-30, 0.5, 3, 1e30]
TYPES = [np.float16, np.float32, np.float64, np.int8, np.uint8, np.int32, np.int64, np.bool_]


def valid_cases():
    cases = [
        (case.model, case.data_sets()[0][0])
        for case in standard_cases.installed_cases()
        if len(case.model.graph.node) == 1
    ]
    for module in (
        test_early_forms,
        test_forms_for_gpus,
        test_language_layers,
        test_ml,
        test_quantized,
        test_text,
        test_transformer,
    ):
        cases += [row[0].build() for row in module.test_case.pytestmark[0].args[1]]
    supported, by_operator = set(loadstone.get_supported_operators()), collections.defaultdict(list)
    for model, feed in cases:
        node = model.graph.node[0]
        name = f"{node.domain}.{node.op_type}".lstrip(".")
        # A Loop may rightly run for ever.
        if name in supported - {"Loop"} and all(
            isinstance(value, np.ndarray | np.generic) and value.size < 5000 for value in feed.values()
        ):
            by_operator[name].append((model, feed))
    return by_operator


CASES = valid_cases()


def damage_attribute(node, pick):
    schemas = [
        schema
        for schema in [onnx.defs.has(node.op_type, node.domain) and onnx.defs.get_schema(node.op_type, node.domain)]
        if schema
    ]
    kinds = {name: int(attribute.type) for schema in schemas for name, attribute in schema.attributes.items()}
    kinds |= {attribute.name: attribute.type for attribute in node.attribute}
    if not kinds:
        return
    name = pick.choice(sorted(kinds))
    attribute = next((given for given in node.attribute if given.name == name), None) or node.attribute.add(
        name=name, type=kinds[name]
    )
    if pick.random() < 0.1:
        node.attribute.remove(attribute)
    elif attribute.type in (AttributeProto.INT, AttributeProto.FLOAT):
        setattr(
            attribute,
            *(("i", pick.choice(INTEGERS)) if attribute.type == AttributeProto.INT else ("f", pick.choice(REALS))),
        )
    elif attribute.type in (AttributeProto.INTS, AttributeProto.FLOATS):
        values, wild = (
            (attribute.ints, INTEGERS) if attribute.type == AttributeProto.INTS else (attribute.floats, REALS)
        )
        place = pick.randrange(len(values) + 1)
        values[place : place + pick.choice([0, 1, 1, 99])] = pick.choices(wild, k=pick.choice([0, 1, 1, 2]))


def damaged_array(array, pick):
    kind = pick.choice(["size", "size", "rank", "value", "value", "type"])
    shape = list(array.shape)
    if kind == "size" and shape:
        shape[pick.randrange(len(shape))] = pick.choice([0, 1, 2, 3, 7])
    elif kind == "rank":
        shape = pick.choice([shape[1:], shape[:-1], [1, *shape], [*shape, 2], []])
    elif kind == "type" and array.dtype.kind in "fiub":
        return array.astype(pick.choice(TYPES))
    elif array.size and array.dtype.kind in "fiu":
        array = array.copy()
        array.flat[pick.randrange(array.size)] = np.array(
            pick.choice(REALS if array.dtype.kind == "f" else INTEGERS)
        ).astype(array.dtype)
    return np.resize(array, shape) if array.size else np.full(shape, "" if array.dtype == object else 0, array.dtype)


def damaged(model, feed, pick):
    node, feed = onnx.NodeProto.FromString(model.graph.node[0].SerializeToString()), dict(feed)
    node.name = "victim"
    for _ in range(pick.choice([1, 1, 2])):
        if feed and pick.random() < 0.65:
            name = pick.choice(sorted(feed))
            feed[name] = damaged_array(np.asarray(feed[name]), pick)
        elif node.input and pick.random() < 0.2:
            node.input[pick.randrange(len(node.input))] = pick.choice(["", *node.input])
        else:
            damage_attribute(node, pick)
    constants = [
        numpy_helper.from_array(np.asarray(feed.pop(name)), name) for name in list(feed)[1:] if pick.random() < 0.4
    ]
    ports = [[onnx.ValueInfoProto(name=name) for name in names if name] for names in (feed, node.output)]
    graph = helper.make_graph([node], "damaged", *ports, [*model.graph.initializer, *constants])
    return helper.make_model(graph, opset_imports=model.opset_import), feed


def holds_a_vast_number(model, feed):
    """Only such a number can ask for more memory than a test has: a size, or the reciprocal of a step."""
    attributes = [helper.get_attribute_value(attribute) for attribute in model.graph.node[0].attribute]
    values = [*attributes, *feed.values(), *map(numpy_helper.to_array, model.graph.initializer)]
    sizes = [np.abs(array.astype(np.float64)) for array in map(np.asarray, values) if array.dtype.kind in "fiu"]
    return any(((size >= 2**31 - 1) | ((size > 0) & (size < 1e-29))).any() for size in sizes)


def check_outcome(model, feed, optimize):
    """A fault of the graph is found at load, and one of the inputs at the run. Any other error is the engine's."""
    expected = loadstone.InvalidGraph
    try:
        session = loadstone_session(model, optimize=optimize, threads=1)
        expected = loadstone.InvalidArgument
        assert len(session.run(None, feed)) == len(model.graph.output)
    except (loadstone.Error, ValueError) as error:
        # NumPy refuses even an empty result if its other sizes multiply to too much.
        if re.search("out of memory|larger than any memory|array is too big", str(error)):
            is_expected = holds_a_vast_number(model, feed)
        else:
            is_expected = type(error) is expected and re.search(r'node "victim" \(\w+(, run as \w+)?\): ', str(error))
        if not is_expected:
            raise


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 400), marks=pytest.mark.full)], ids=["quick", "long"]
)
@pytest.mark.parametrize("operator", sorted(CASES))
def test_an_error_or_a_result(operator, seeds):
    for seed in seeds:
        pick = random.Random(f"{operator} {seed}")
        model, feed = damaged(*pick.choice(CASES[operator]), pick)
        print("seed", seed)  # pytest shows it on a failure.
        check_outcome(model, feed, optimize=seed % 2 == 0)
