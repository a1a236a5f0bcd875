"""A model's own functions."""

import numpy as np
import pytest

import loadstone
from support.build import floats
from support.compare import assert_same
from support.engines import loadstone_session, run_loadstone, run_ort
from support.functions import CALLS, FUNCTION, TRUTH, model_with

FEED = {"x": floats(2, 3)}
CHOOSE = "Choose <branch> (c) => (x) { x = If<then_branch: graph = @branch, else_branch: graph = @branch>(c) }"


@pytest.mark.parametrize("model", CALLS.values(), ids=CALLS)
def test_agrees_with_ort(model):
    for optimize in (False, True):
        assert_same(run_loadstone(model, FEED, optimize=optimize), run_ort(model, FEED), 1e-6)


def test_a_function_has_its_own_opset_and_may_return_its_input():
    old = FUNCTION.replace("21", "6") + "F (v) => (r, v) { r = Clip<min = 0.0>(v) }"
    assert_same(
        run_loadstone(model_with("y, z = local.F(x)", old, outputs="y z"), FEED), [FEED["x"].clip(0), FEED["x"]]
    )


def test_a_graph_argument_reads_the_callers_names():
    model = model_with(TRUTH + "y = local.Choose<branch = b () => (r) { r = Neg(x) }>(t)", CHOOSE)
    assert_same(run_loadstone(model, FEED), [-FEED["x"]])


def test_a_graph_argument_may_call_the_function_that_it_is_given_to():
    inner = "r = local.Choose<branch = b () => (s) { s = Neg(x) }>(t)"
    model = model_with(TRUTH + f"y = local.Choose<branch = a () => (r) {{ {inner} }}>(t)", CHOOSE)
    assert_same(run_loadstone(model, FEED), [-FEED["x"]])


def test_fusions_reach_across_calls_and_errors_name_the_call():
    gate = "Gate (v) => (r) { [inner] r = Sigmoid(v) }"
    model = model_with("[outer] s = local.Gate(x)  y = Mul(x, s)", gate)
    assert loadstone_session(model).get_operator_counts() == {"Swish": 1}
    with pytest.raises(loadstone.InvalidArgument, match=r'node "outer/inner" \(Sigmoid\)'):
        run_loadstone(model_with("i = Cast<to = 7>(x)  [outer] y = local.Gate(i)", gate), FEED)


@pytest.mark.parametrize(
    ("functions", "phrase"),
    [
        (["F0 (v) => (r) { r = local.F1(v) }", "F1 (v) => (r) { r = local.F0(v) }"], "calls itself"),
        (["F0 <g: graph = a () => (s) { s = local.F0() }> (v) => (r) { r = Neg(v) }"], "calls itself"),
        (["F0 <g: graph = a () => (s) { s = If<then_branch: graph = @g>() }> (v) => (r) { r = Neg(v) }"], "refers to"),
        (["F0 () => (r) { r = Constant<value_int = 1>() }"], "has only 0 and 1"),
        (["F0 (v) => (r) { s = Neg(v) }"], 'makes its output "r"'),
        (["F0 (v) => (r) { r = Neg(x) }"], 'reads "x"'),
        (["F0 (v) => (r) { r = Neg(v) }"] * 2, "defined twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal(functions, phrase):
    with pytest.raises(loadstone.InvalidGraph, match=phrase):
        loadstone_session(model_with("y = local.F0(x)", *functions))


def test_a_missing_operator_inside_a_function_is_named():
    with pytest.raises(loadstone.NotImplemented, match="Mystery"):
        run_loadstone(model_with("y = local.F(x)", "F (v) => (r) { r = Mystery(v) }"), {"x": np.zeros((2, 3))})
