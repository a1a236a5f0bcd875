"""Every case must pass, unless known_failures.toml lists it. A listed one must fail, so the list can only shrink."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import tomllib
from onnx import numpy_helper

import loadstone
from conformance import standard_cases
from suite.wheels import Unavailable
from support.compare import assert_same
from support.engines import run_loadstone

SUPPORTED = set(loadstone.get_supported_operators())

CASES = {f"1.24-{case.name}": case for case in standard_cases.installed_cases()}
try:
    CASES |= {f"1.22-{case.name}": case for case in standard_cases.published_cases()}
    NOT_DOWNLOADED = ""
except Unavailable as reason:
    NOT_DOWNLOADED = str(reason)

GROUPS = tomllib.loads(Path(__file__).with_name("known_failures.toml").read_text(encoding="utf-8"))["group"]
LISTED = {name: group for group in GROUPS for name in group["cases"]}
FAILURES = {key: group for key, case in CASES.items() if (group := LISTED.get(key, LISTED.get(case.name)))}


def needs_fusion(case):
    """These spell LogSoftmax out, and expect digits that rounding each of its nodes' results must lose."""
    return case.name.startswith("test_logsoftmax_small_log_probability") and "expanded" in case.name


def with_constant_inputs(case, feed):
    """Each tensor input but the first as an initializer, which brings packing, folding and fusion into play."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    rest = dict(feed)
    for port in case.input_ports()[1:]:
        if port.type.HasField("tensor_type"):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(rest.pop(port.name)), port.name))
            model.graph.input.remove(port)
    return model, rest


def marks_of(key):
    if key not in FAILURES:
        return []
    group = FAILURES[key]
    raises = loadstone.NotImplemented if group.get("refused") else AssertionError
    if group.get("input_refused"):
        raises = loadstone.InvalidArgument
    return [pytest.mark.xfail(reason=group["reason"], raises=raises, strict=not group.get("by_chance"))]


@pytest.mark.parametrize("key", [pytest.param(key, marks=marks_of(key)) for key in CASES])
def test_case_passes(key):
    case = CASES[key]
    assert case.data_sets()
    for feed, expected in case.data_sets():
        results = [run_loadstone(case.model, feed), run_loadstone(*with_constant_inputs(case, feed))]
        if not needs_fusion(case):
            results.append(run_loadstone(case.model, feed, optimize=False))
        for actual in results:
            for actual_value, expected_value in zip(actual, expected, strict=True):
                # As in the standard's own runner, which allows bfloat16 two units in its last place.
                is_bfloat16 = isinstance(expected_value, np.ndarray) and expected_value.dtype.name == "bfloat16"
                assert_same(
                    actual_value, expected_value, max(case.rtol, 2**-6) if is_bfloat16 else case.rtol, case.atol
                )


def test_a_refusal_names_every_missing_operator():
    for key in (key for key, group in FAILURES.items() if group.get("refused")):
        with pytest.raises(loadstone.NotImplemented) as refusal:
            loadstone.InferenceSession(CASES[key].model.SerializeToString())
        assert all(operator in str(refusal.value) for operator in CASES[key].operators() - SUPPORTED), key


def test_every_operator_of_the_standard_is_supported_from_its_first_opset():
    lacking = set()
    for schema in onnx.defs.get_all_schemas_with_history():
        node = onnx.helper.make_node(schema.name, [], [], domain=schema.domain)
        opsets = [onnx.helper.make_opsetid(schema.domain, schema.since_version)]
        try:
            run_loadstone(onnx.helper.make_model(onnx.helper.make_graph([node], "g", [], []), opset_imports=opsets), {})
        except loadstone.NotImplemented:
            lacking.add(schema.name)
        except loadstone.InvalidGraph:
            continue  # It is known, and misses its operands.
    assert lacking == {"Adagrad", "Adam", "Gradient", "Momentum"}


@pytest.mark.skipif(bool(NOT_DOWNLOADED), reason=NOT_DOWNLOADED)
def test_the_list_has_only_real_cases_and_under_two_in_a_hundred():
    assert LISTED.keys() <= CASES.keys() | {case.name for case in CASES.values()}
    for release in ("1.22", "1.24"):
        assert sum(key.startswith(release) for key in FAILURES) <= 0.02 * sum(key.startswith(release) for key in CASES)
