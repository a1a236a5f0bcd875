"""The ONNX standard's own tests, from the onnx package.

A case that needs an operator that we lack must be listed in known_failures.txt, and must be refused at load. Every
other case must pass. So the list can only shrink.
"""

import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import loadstone
from support.compare import assert_same

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = {case.name: case for kind in ("node", "simple") for case in load_model_tests(kind=kind)}
LINES = Path(__file__).with_name("known_failures.txt").read_text().splitlines()
KNOWN_FAILURES = {line for line in LINES if not line.startswith("#")}
SUPPORTED = set(loadstone.get_supported_operators())
LEVELS = loadstone.GraphOptimizationLevel


def model_of(case):
    return case.model or onnx.load(Path(case.model_dir) / "model.onnx")


def operators_in(graph):
    for node in graph.node:
        yield f"{node.domain}.{node.op_type}" if node.domain not in ("", "ai.onnx") else node.op_type
        for attribute in node.attribute:
            yield from operators_in(attribute.g)


def read_value(path, declared):
    if declared.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    return onnx.load_tensor(path)


def plain(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value


def data_sets(case, graph):
    sets = case.data_sets or [
        (
            [read_value(folder / f"input_{i}.pb", port) for i, port in enumerate(graph.input)],
            [read_value(folder / f"output_{i}.pb", port) for i, port in enumerate(graph.output)],
        )
        for folder in sorted(Path(case.model_dir).glob("test_data_set*"))
    ]
    assert sets
    return [(plain(list(inputs)), plain(list(outputs))) for inputs, outputs in sets]


def with_constant_inputs(model, inputs):
    """The model with each tensor input but the first as an initializer, which reaches packing, folding and fusion."""
    frozen = onnx.ModelProto()
    frozen.CopyFrom(model)
    for port, value in list(zip(model.graph.input, inputs, strict=True))[1:]:
        if port.type.HasField("tensor_type"):
            frozen.graph.initializer.append(numpy_helper.from_array(np.asarray(value), port.name))
            frozen.graph.input.remove(port)
    return frozen


def check(model, level, feed, expected, case):
    options = loadstone.SessionOptions()
    options.graph_optimization_level = level
    session = loadstone.InferenceSession(model.SerializeToString(), options)
    actual = session.run(None, {port.name: feed[port.name] for port in model.graph.input})
    assert len(actual) == len(expected)
    for actual_value, expected_value in zip(actual, expected, strict=True):
        # The standard's runner allows bfloat16 two units in its last place.
        is_bfloat16 = getattr(expected_value, "dtype", None) == "bfloat16"
        assert_same(actual_value, expected_value, max(case.rtol, 2**-6) if is_bfloat16 else case.rtol, case.atol)


@pytest.mark.parametrize("name", sorted(CASES.keys() - KNOWN_FAILURES))
def test_case_passes(name):
    case = CASES[name]
    model = model_of(case)
    for inputs, expected in data_sets(case, model.graph):
        feed = dict(zip((port.name for port in model.graph.input), inputs, strict=True))
        check(model, LEVELS.ORT_DISABLE_ALL, feed, expected, case)
        check(model, LEVELS.ORT_ENABLE_ALL, feed, expected, case)
        check(with_constant_inputs(model, inputs), LEVELS.ORT_ENABLE_ALL, feed, expected, case)


def test_known_failures_are_refused_for_the_operators_that_they_name():
    for name in sorted(KNOWN_FAILURES):
        model = model_of(CASES[name])
        missing = set(operators_in(model.graph)) - SUPPORTED
        assert missing, f"{name} has all its operators now. Remove it from known_failures.txt."
        with pytest.raises(loadstone.NotImplemented) as refusal:
            loadstone.InferenceSession(model.SerializeToString())
        assert all(operator in str(refusal.value) for operator in missing), name
