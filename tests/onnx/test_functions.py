"""A model's own functions."""

import numpy as np
import onnx
import pytest

import loadstone
from support.build import floats
from support.compare import assert_same
from support.engines import loadstone_session, run_loadstone, run_ort

HEADER = '<ir_version: 10, opset_import: ["" : 21, "local" : 1]>\n'
FUNCTION = '<domain: "local", opset_import: ["" : 21, "local" : 1]>\n'
FEED = {"x": floats(2, 3)}


def model_with(body, *functions, outputs="y"):
    ports = ", ".join(f"float[2, 3] {name}" for name in outputs.split())
    text = f"{HEADER} g (float[2, 3] x) => ({ports}) {{ {body} }}\n"
    return onnx.parser.parse_model(text + "\n".join(f if f[0] == "<" else FUNCTION + f for f in functions))


LEAKY = "Leaky <slope> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }"
BRANCH = """Branch <k: float = 3.0> (v, c) => (r) { r = If(c) <
    then_branch = a () => (float[2, 3] p) { f = Constant<value_float: float = @k>()  p = Mul(v, f) },
    else_branch = b () => (float[2, 3] q) { q = local.Leaky<slope: float = @k>(v) }> }"""
TRUTH = "t = Constant<value = bool {1}>()  f = Not(t) "


@pytest.mark.parametrize(
    "model",
    [
        model_with("t = local.Leaky<slope = 0.5>(x)  y = local.Leaky(t)", LEAKY),
        model_with(
            "y = local.Outer<k = 0.2>(x)",
            LEAKY,
            "Outer <k> (y) => (x) { t = local.Leaky<slope: float = @k>(y)  x = Add(t, y) }",
        ),
        model_with(TRUTH + "y = local.Branch(x, t)  z = local.Branch<k = 0.1>(y, f)", LEAKY, BRANCH, outputs="y z"),
        model_with("y = local.Held(x)", "Held (v, low) => (r) { r = Clip(v, low) }"),
        model_with(
            "y = local.F:b(x)",
            FUNCTION.replace(">", ', overload: "a">') + "F (v) => (r) { r = Abs(v) }",
            FUNCTION.replace(">", ', overload: "b">') + "F (v) => (r) { r = Neg(v) }",
        ),
    ],
    ids=["attribute", "nested", "subgraph", "left-out", "overload"],
)
def test_agrees_with_ort(model):
    for optimize in (False, True):
        assert_same(run_loadstone(model, FEED, optimize=optimize), run_ort(model, FEED), 1e-6)


def test_a_function_has_its_own_opset_and_may_return_its_input():
    old = FUNCTION.replace("21", "6") + "F (v) => (r, v) { r = Clip<min = 0.0>(v) }"
    assert_same(
        run_loadstone(model_with("y, z = local.F(x)", old, outputs="y z"), FEED), [FEED["x"].clip(0), FEED["x"]]
    )


def test_a_graph_argument_reads_the_callers_names():
    choose = "Choose <branch> (c) => (x) { x = If<then_branch: graph = @branch, else_branch: graph = @branch>(c) }"
    model = model_with(TRUTH + "y = local.Choose<branch = b () => (r) { r = Neg(x) }>(t)", choose)
    assert_same(run_loadstone(model, FEED), [-FEED["x"]])


def test_fusions_reach_across_calls_and_errors_name_the_call():
    gate = "Gate (v) => (r) { [inner] r = Sigmoid(v) }"
    model = model_with("[outer] s = local.Gate(x)  y = Mul(x, s)", gate)
    assert loadstone_session(model).get_operator_counts() == {"Swish": 1}
    with pytest.raises(loadstone.InvalidArgument, match=r'node "outer/inner" \(Sigmoid\)'):
        run_loadstone(model_with("i = Cast<to = 7>(x)  [outer] y = local.Gate(i)", gate), FEED)


DOUBLING = [f"F{i} (v) => (r) {{ t = local.F{i + 1}(v)  r = local.F{i + 1}(t) }}" for i in range(40)]
CHAIN = [f"F{i} (v) => (r) {{ r = local.F{i + 1}(v) }}" for i in range(100)]


@pytest.mark.parametrize(
    ("functions", "phrase"),
    [
        (["F0 (v) => (r) { r = local.F1(v) }", "F1 (v) => (r) { r = local.F0(v) }"], "calls itself"),
        (DOUBLING, "more than 500000 nodes"),
        (CHAIN, "nested more than 64 deep"),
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
