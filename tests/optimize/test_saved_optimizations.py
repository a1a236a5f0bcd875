"""A saved model is optimized in operators that ONNX Runtime runs."""

import numpy as np
import onnx
import pytest

import loadstone
from optimize.mixed_graphs import MixedGraph
from optimize.random_graphs import RandomGraph
from support.build import floats, ints, parse
from support.compare import assert_same
from support.engines import onnxruntime, run_loadstone, run_ort, saved_by
from support.functions import CALLS

NUMBERS = {"two": 2, "one": 1, "half": 0.5, "root": 2**0.5, "tiny": 1e-5}
NORM = """m = ReduceMean<axes = [-1]>(x) \n d = Sub(x, m) \n q = Pow(d, two) \n v = ReduceMean<axes = [-1]>(q)
    e = Add(v, tiny) \n s = Sqrt(e) \n n = Div(d, s) \n k = Mul(n, w) \n y = Add(k, w)"""
RMS = """q = Pow(x, two) \n v = ReduceMean<axes = [-1]>(q) \n e = Add(v, tiny) \n s = Sqrt(e)
    n = Div(x, s) \n y = Mul(n, w)"""
GELU = "d = Div(x, root) \n e = Erf(d) \n a = Add(e, one) \n m = Mul(x, a) \n y = Mul(m, half)"
FOLDED = "c = Constant<value = float[1] {2}>() \n t = Mul(c, w) \n i = Identity(x) \n unused = Neg(x) \n y = Add(i, t)"
QUANTIZED = "d = DequantizeLinear(codes, half) \n y = Add(x, d)"
REPEATED = "a = Sin(x) \n b = Sin(x) \n y = Mul(a, b)"  # ONNX Runtime's own tools rely on such nodes staying apart.


def operators_in(path):
    return [f"{node.domain}.{node.op_type}".lstrip(".") for node in onnx.load(path).graph.node]


@pytest.mark.parametrize(
    ("body", "opset", "level", "expected"),
    [
        (FOLDED, 13, "ORT_DISABLE_ALL", ["Constant", "Mul", "Identity", "Neg", "Add"]),
        (FOLDED, 13, "ORT_ENABLE_BASIC", ["Add"]),
        (REPEATED, 13, "ORT_ENABLE_BASIC", ["Sin", "Sin", "Mul"]),
        (QUANTIZED, 13, "ORT_ENABLE_ALL", ["DequantizeLinear", "Add"]),
        ("c = Conv(x, filters) \n y = BatchNormalization(c, w, w, w, spread)", 9, "ORT_ENABLE_BASIC", ["Conv"]),
        (NORM, 11, "ORT_ENABLE_ALL", ["LayerNormalization"]),
        (NORM, 17, "ORT_ENABLE_EXTENDED", ["LayerNormalization"]),
        (RMS, 17, "ORT_ENABLE_ALL", ["SimplifiedLayerNormalization"]),
        (GELU, 13, "ORT_ENABLE_BASIC", ["Div", "Erf", "Add", "Mul", "Mul"]),
        (GELU, 13, "ORT_ENABLE_ALL", ["com.microsoft.Gelu"]),
        (GELU, 20, "ORT_ENABLE_ALL", ["Gelu"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_folded_and_fused(tmp_path, body, opset, level, expected):
    constants = {name: np.float32(number) for name, number in NUMBERS.items()}
    constants |= {
        "w": floats(4),
        "spread": abs(floats(4)) + 1,
        "filters": floats(4, 4, 1),
        "codes": np.int32([1, 2, 3, 4]),
    }
    model = parse(f"g (float[N, 4, 4] x) => (float[N, 4, 4] y) {{ {body} }}", opset, **constants)
    saved, feed = saved_by(loadstone, model, tmp_path / "saved.onnx", level), {"x": floats(2, 4, 4)}
    assert operators_in(saved) == expected
    assert_same(run_ort(saved, feed), run_ort(model, feed), 1e-5, 1e-5)
    if level == "ORT_ENABLE_BASIC":
        onnx.checker.check_model(saved, full_check=True)


@pytest.mark.parametrize(
    ("batch", "expected"),
    [("2", ["Relu", "Reshape"]), ("N", ["Relu", "Shape", "Size", "Div", "Concat", "Reshape"])],
)
def test_only_fixed_shapes_are_folded(tmp_path, batch, expected):
    body = """r = Relu(x) \n s = Shape<start = -1>(r) \n n = Size(r) \n d = Div(n, s)
        t = Concat<axis = 0>(s, d) \n y = Reshape(r, t)"""
    model = parse(f"g (float[{batch}, 3, 4] x) => (float[4, M] y) {{ {body} }}")
    saved, feed = saved_by(loadstone, model, tmp_path / "saved.onnx"), {"x": floats(2, 3, 4)}
    assert operators_in(saved) == expected
    assert_same(run_ort(saved, feed), run_ort(model, feed))


def test_names_defaults_and_metadata_are_kept(tmp_path):
    model = parse(
        """g (float[2] x, float[2] w) => (float[2] y, float[2] same, int64[1] k) {
            y = Add(x, w) \n same = Identity(y) \n k = Neg(n) }""",
        w=floats(2),
        n=ints(3),
    )
    onnx.helper.set_model_props(model, {"key": "value"})
    session = onnxruntime.InferenceSession(saved_by(loadstone, model, tmp_path / "saved.onnx"))
    assert [
        port.name for port in (*session.get_inputs(), *session.get_overridable_initializers(), *session.get_outputs())
    ] == ["x", "w", "y", "same", "k"]
    assert session.get_modelmeta().custom_metadata_map == {"key": "value"}
    assert_same(session.run(None, {"x": -floats(2)}), [np.zeros(2, np.float32)] * 2 + [ints(-3)])


def test_the_bodies_of_functions_get_names_of_their_own(tmp_path):
    model = parse(
        """g (float[2] x) => (float[2] y) { a = local.Twice(x) \n y = local.Twice(a) }
        <domain: "local", opset_import: ["" : 21]> Twice (v) => (r) {
            n = Constant<value_int = 2>()
            r = Loop(n, , v) <body = b (int64 i, bool go, float[2] x) => (bool on, float[2] s) {
                on = Identity(go) \n s = Add(x, v) }> }"""
    )
    model.opset_import.add(domain="local", version=1)
    assert_same(run_ort(saved_by(loadstone, model, tmp_path / "saved.onnx"), {"x": floats(2)}), [9 * floats(2)], 1e-6)


@pytest.mark.parametrize("name", CALLS)
def test_a_model_with_functions_loads_again(tmp_path, name):
    saved = saved_by(loadstone, CALLS[name], tmp_path / "saved.onnx")
    ours = loadstone.InferenceSession(CALLS[name].SerializeToString())
    assert loadstone.InferenceSession(saved).get_outputs() == ours.get_outputs()


def random_models(count):
    for seed in range(count):
        graph = MixedGraph(seed)
        yield graph.models()[1], graph.feed
        graph = RandomGraph(seed)
        yield graph.model, graph.feeds()[0]


@pytest.mark.parametrize("count", [100, pytest.param(1000, marks=pytest.mark.full)])
def test_random_graphs_run_on_both_engines(tmp_path, count):
    shrunk = 0
    for model, feed in random_models(count):
        saved = saved_by(loadstone, model, tmp_path / "saved.onnx")
        assert_same(run_loadstone(saved, feed), run_loadstone(model, feed), 1e-4, 1e-5)
        try:
            expected = run_ort(model, feed)
        except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
            continue
        assert [(value.dtype, value.shape) for value in run_ort(saved, feed)] == [
            (value.dtype, value.shape) for value in expected
        ]
        shrunk += len(operators_in(saved)) < len(model.graph.node)
    assert shrunk > count / 4
