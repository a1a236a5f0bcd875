"""Small models with functions of their own."""

import onnx.parser

HEADER = '<ir_version: 10, opset_import: ["" : 21, "local" : 1]>\n'
FUNCTION = '<domain: "local", opset_import: ["" : 21, "local" : 1]>\n'


def model_with(body, *functions, outputs="y"):
    ports = ", ".join(f"float[2, 3] {name}" for name in outputs.split())
    text = f"{HEADER} g (float[2, 3] x) => ({ports}) {{ {body} }}\n"
    return onnx.parser.parse_model(text + "\n".join(f if f[0] == "<" else FUNCTION + f for f in functions))


LEAKY = "Leaky <slope> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }"
BRANCH = """Branch <k: float = 3.0> (v, c) => (r) { r = If(c) <
    then_branch = a () => (float[2, 3] p) { f = Constant<value_float: float = @k>()  p = Mul(v, f) },
    else_branch = b () => (float[2, 3] q) { q = local.Leaky<slope: float = @k>(v) }> }"""
TRUTH = "t = Constant<value = bool {1}>()  f = Not(t) "

CALLS = {
    "attribute": model_with("t = local.Leaky<slope = 0.5>(x)  y = local.Leaky(t)", LEAKY),
    "nested": model_with(
        "y = local.Outer<k = 0.2>(x)",
        LEAKY,
        "Outer <k> (y) => (x) { t = local.Leaky<slope: float = @k>(y)  x = Add(t, y) }",
    ),
    "subgraph": model_with(
        TRUTH + "y = local.Branch(x, t)  z = local.Branch<k = 0.1>(y, f)", LEAKY, BRANCH, outputs="y z"
    ),
    "left-out": model_with("y = local.Held(x)", "Held (v, low) => (r) { r = Clip(v, low) }"),
    "overload": model_with(
        "y = local.F:b(x)",
        FUNCTION.replace(">", ', overload: "a">') + "F (v) => (r) { r = Abs(v) }",
        FUNCTION.replace(">", ', overload: "b">') + "F (v) => (r) { r = Neg(v) }",
    ),
}
