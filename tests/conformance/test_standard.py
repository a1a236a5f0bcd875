"""A case that needs an operator that we lack must be in known_failures.txt, and be refused at load. Every other case
must pass, so the list can only shrink."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import loadstone
from conformance import standard_cases
from suite.wheels import Unavailable
from support.compare import assert_same
from support.engines import run_loadstone

LINES = Path(__file__).with_name("known_failures.txt").read_text().splitlines()
KNOWN_FAILURES = {line for line in LINES if not line.startswith("#")}
SUPPORTED = set(loadstone.get_supported_operators())

CASES = {f"installed-{case.name}": case for case in standard_cases.installed_cases()}
try:
    CASES |= {f"1.22-{case.name}": case for case in standard_cases.published_cases()}
    NOT_DOWNLOADED = ""
except Unavailable as reason:
    NOT_DOWNLOADED = str(reason)

# Where the two releases expect different values from one model, at most one can pass.
CONTRADICTED = {
    "installed-test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "it counts the part of a window that hangs over the padding; onnx 1.22, ONNX Runtime and PyTorch do not"
    ),
}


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


@pytest.mark.parametrize(
    "key",
    [
        pytest.param(key, marks=[pytest.mark.xfail(reason=CONTRADICTED[key])] if key in CONTRADICTED else [])
        for key, case in CASES.items()
        if case.operators() <= SUPPORTED
    ],
)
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


def test_other_cases_are_refused_with_every_missing_operator_named():
    for key, case in CASES.items():
        if missing := case.operators() - SUPPORTED:
            assert case.name in KNOWN_FAILURES
            with pytest.raises(loadstone.NotImplemented) as refusal:
                loadstone.InferenceSession(case.model.SerializeToString())
            assert all(operator in str(refusal.value) for operator in missing), key


@pytest.mark.skipif(bool(NOT_DOWNLOADED), reason=NOT_DOWNLOADED)
def test_known_failures_lists_nothing_that_can_run():
    assert KNOWN_FAILURES - {case.name for case in CASES.values() if case.operators() - SUPPORTED} == set()
