"""Each of the standard's cases passes with every node that the provider claims on the device."""

import re

import numpy as np
import pytest

import loadstone
from conformance.test_standard import CASES, FAILURES, needs_fusion, with_constant_inputs
from support import gpu
from support.compare import assert_same

# The products of bytes have no kernel under their own names.
CLAIMED = {*loadstone.get_gpu_operators(), "ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"}
# Why a node of a claimed operator may be the CPU's. docs/gpu.md lists them too.
KNOWN_LIMITS = re.compile(
    r"(input \d+ is|it gives) (?!(float32|b?float16|bool|u?int8|int32|int64)$)|input 0 is bool|it crops"
    "|it broadcasts as before opset 7|it has 3 spatial axes|it is in training mode|it transposes a stack"
    "|it has a scale for each block|it divides in|it takes a mean"
    "|its window or the length of its frames is not constant"
)
ONLY_FOR_FLOATS = {"GridSample", "MaxPool", "Pow", "PRelu", "ReduceMean", "Resize"}
RELEVANT = {key: case for key, case in CASES.items() if key not in FAILURES and case.operators() & CLAIMED}
# It expects each node's result to be rounded to float16, which leaves one element further from the truth than ours.
ROUNDED_CASE = "1.24-test_attention_4d_gqa_with_past_and_present_fp16_expanded"

pytestmark = pytest.mark.filterwarnings("ignore:.*runs none of this model's nodes")


def is_known_limit(node):
    if node.op_type in ONLY_FOR_FLOATS and re.match(r"(input \d+ is|it gives) u?int", node.reason):
        return True
    return bool(KNOWN_LIMITS.match(node.reason)) or (node.op_type == "Mod" and "float" in node.reason)


def check(case, model, feed, expected, **keywords):
    session = gpu.gpu_session(model, place_all=True, **keywords)
    for actual, wanted in zip(session.run(None, feed), expected, strict=True):
        is_bfloat16 = isinstance(wanted, np.ndarray) and wanted.dtype.name == "bfloat16"
        assert_same(actual, wanted, max(case.rtol, 2**-6) if is_bfloat16 else case.rtol, case.atol)
    if len(case.operators()) == 1:
        assert [node for node in gpu.nodes_at(session, "cpu") if not is_known_limit(node)] == []
        assert (session.get_device_statistics()["submissions"] > 0) == bool(gpu.nodes_at(session, "gpu"))


def is_quick(key):
    return key.startswith("1.24") and "expanded" not in key


def marks_of(key):
    marks = [] if is_quick(key) else [pytest.mark.full]
    if key == ROUNDED_CASE:
        marks.append(pytest.mark.xfail(reason="it expects float16 rounding", raises=AssertionError, strict=False))
    return marks


@pytest.mark.parametrize("key", [pytest.param(key, marks=marks_of(key)) for key in RELEVANT])
def test_case_passes(key):
    case = RELEVANT[key]
    for feed, expected in case.data_sets():
        check(case, case.model, feed, expected)
        check(case, *with_constant_inputs(case, feed), expected)
        if not needs_fusion(case):
            check(case, case.model, feed, expected, optimize=False)


def test_the_rounded_case_is_nearer_to_float64_than_the_standard_expects():
    case = RELEVANT[ROUNDED_CASE]
    ((feed, (expected, *_)),) = case.data_sets()
    x = {name: value.astype(np.float64) for name, value in feed.items()}
    keys = np.concatenate([x["past_key"], x["K"]], 2).repeat(3, 1)
    values = np.concatenate([x["past_value"], x["V"]], 2).repeat(3, 1)
    weights = np.exp(x["Q"] @ keys.swapaxes(2, 3) / np.sqrt(keys.shape[3]) + x["attn_mask"])
    exact = weights / weights.sum(3, keepdims=True) @ values
    for model, inputs in ((case.model, feed), with_constant_inputs(case, feed)):
        session = gpu.gpu_session(model, place_all=True)
        assert abs(session.run(None, inputs)[0] - exact).max() < abs(expected - exact).max()
        assert gpu.nodes_at(session, "cpu") == []


def test_each_claimed_operator_of_the_standard_has_a_case_on_the_device():
    lacking = {name for name in CLAIMED if any(case.operators() == {name} for case in RELEVANT.values())}
    assert len(lacking) > 80
    for case in RELEVANT.values():
        if len(case.operators()) == 1 and case.operators() <= lacking:
            session = gpu.gpu_session(case.model, place_all=True, optimize=False)
            if gpu.nodes_at(session, "gpu") and not gpu.nodes_at(session, "cpu"):
                lacking -= case.operators()
    assert lacking == {"STFT"}, "its cases have no constant window, so test_sequences_and_grids.py has some"
