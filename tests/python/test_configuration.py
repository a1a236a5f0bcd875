"""Each of ORT's configuration keys is honoured, cannot change a result, or is refused with its name."""

import fnmatch
import re

import numpy as np
import onnx
import pytest

import loadstone
from devtools import environments
from devtools.shell import ROOT
from doctor.files import fetched
from support.build import Builder, floats, parse, ramp
from support.engines import run_ort
from support.native import microsoft_library

TABLE = re.findall(r'^    \{"([\w.*]+)"', (ROOT / "src/ort_api/configuration.cpp").read_text(), re.MULTILINE)
NEGATE = parse("g (float[2] x) => (float[2] y) { y = Neg(x) }")


def session_of(ort, model, entries, options=None):
    options = options or ort.SessionOptions()
    for key, value in entries.items():
        options.add_session_config_entry(key, value)
    return ort.InferenceSession(model.SerializeToString(), options)


def unclassified(keys):
    assert len(keys) > 40
    return sorted(key for key in keys if not any(fnmatch.fnmatchcase(key, pattern) for pattern in TABLE))


def test_the_table_has_every_key_of_microsofts_headers():
    headers = fetched(environments.ort_headers)
    text = "".join((headers / f"onnxruntime_{kind}_options_config_keys.h").read_text() for kind in ("session", "run"))
    assert unclassified(re.findall(r'const kOrt\w+\s*=\s*"([^"]+)"', text)) == []


def test_the_table_has_every_key_of_microsofts_library():
    keys = re.findall(
        rb"\0((?:session|optimization|ep|mlas|memory)\.[a-z0-9_.]+)(?=\0)", microsoft_library().read_bytes()
    )
    assert unclassified({key.decode() for key in keys}) == []


@pytest.mark.parametrize(
    "key",
    [
        "optimization.enable_cast_chain_elimination",
        "session.enable_quant_qdq_cleanup",
        "session.moe.offload.min_expert_weight",
    ],
)
def test_a_key_that_would_change_results_is_refused_unless_off(key):
    with pytest.raises(loadstone.NotImplemented, match=key):
        session_of(loadstone, NEGATE, {key: "1"})
    session = session_of(loadstone, NEGATE, {key: "0", "mine": "1", "session.intra_op.allow_spinning": "0"})
    assert session.run(None, {"x": ramp(2)})[0].tolist() == [0, -1]


@pytest.mark.parametrize(
    "graph",
    [
        "g (float[2] x) => (float[3] y) { y = Neg(x) }",
        "g (float[N, 2] x) => (float[N, 3] y) { y = Neg(x) }",
        "g (float[2] x) => (float y) { y = Neg(x) }",
        "g (float[2] x) => (float[2] y) <float[5] a> { a = Neg(x) \n y = Neg(a) }",
    ],
)
def test_strict_shapes(ort, graph):
    strict = {"session.strict_shape_type_inference": "1"}
    session_of(ort, parse(graph), {})
    session_of(ort, parse("g (float[N] x) => (float[2] y) <float[N] a> { a = Neg(x) \n y = Neg(a) }"), strict)
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.Fail, match="declared"):
        session_of(ort, parse(graph), strict)


@pytest.mark.parametrize("past", [3, 8], ids=["oblong", "square"])
def test_a_transposed_value_cache(ort, past):
    g = Builder()
    step = [g.input(floats(1, 1, 16, seed=seed)) for seed in range(3)]
    caches = [g.input(floats(1, 2, past, 8, seed=seed), ["b", 2, "past", 8]) for seed in range(2)]
    lengths = g.input(np.int32([past])), g.input(np.int32(past + 1))
    model = g.model(
        *g.GroupQueryAttention(*step, *caches, *lengths, outputs=3, domain="com.microsoft", num_heads=2, kv_num_heads=2)
    )
    y, keys, values = run_ort(model, g.feed)
    session = session_of(ort, model, {"session.gqa_value_layout": "BNHS"})
    assert session.get_inputs()[4].shape == ["b", 2, 8, "past"]
    outputs = session.run(None, g.feed | {caches[1]: g.feed[caches[1]].swapaxes(2, 3).copy()})
    np.testing.assert_allclose(outputs[0], y, rtol=1e-5, atol=1e-6)
    np.testing.assert_equal(outputs[1:], [keys, values.swapaxes(2, 3)])
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.InvalidArgument, match="gqa_value_layout"):
        session_of(ort, model, {"session.gqa_value_layout": "bnhs"})


def test_gelu_is_approximated_on_request():
    x = np.linspace(-3, 3, 13)
    session = session_of(
        loadstone, parse("g (float[N] x) => (y) { y = Gelu(x) }"), {"optimization.enable_gelu_approximation": "1"}
    )
    expected = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    np.testing.assert_allclose(session.run(None, {"x": np.float32(x)})[0], expected, rtol=1e-4)


def test_quantization_nodes_are_kept_on_request():
    model = parse(
        "g (uint8[4, 8] x) => (y) { a = DequantizeLinear(x, s) \n b = DequantizeLinear(w, s) \n y = MatMul(a, b) }",
        s=np.float32(0.5),
        w=ramp(8, 8, dtype=np.int8),
    )
    counts = [session_of(loadstone, model, {"session.disable_quant_qdq": on}).get_operator_counts() for on in "01"]
    assert ["DequantizeLinear" in count for count in counts] == [False, True]


def test_the_folder_of_external_data_holds_for_a_model_given_by_path(ort, tmp_path):
    for folder, weight in [("a", 9), ("b", 1)]:
        (tmp_path / folder).mkdir()
        model = parse("g (float[2] x) => (float[2] y) { y = Add(x, w) }", w=np.full(2, weight, np.float32))
        onnx.save(model, tmp_path / folder / "m.onnx", save_as_external_data=True, location="w", size_threshold=0)
    options = ort.SessionOptions()
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(tmp_path / "b"))
    assert ort.InferenceSession(tmp_path / "a" / "m.onnx", options).run(None, {"x": ramp(2)})[0].tolist() == [1, 2]


def outputs_after_a_write(ort, entries):
    """The shared w and v are 1 at load and 2 at the run. A product and a sum read w, and only a sum reads v."""
    model = parse(
        "g (float[64, 64] x) => (p, s, t) { p = MatMul(x, w) \n s = Add(x, w) \n t = Add(x, v) }",
        w=np.zeros((64, 64), np.float32),
        v=np.zeros(64, np.float32),
    )
    options, arrays = ort.SessionOptions(), {"w": np.ones((64, 64), np.float32), "v": np.ones(64, np.float32)}
    values = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in arrays.items()}
    for name, value in values.items():
        options.add_initializer(name, value)
    session = session_of(ort, model, entries, options)
    assert ([port.name for port in session.get_inputs()], session.get_overridable_initializers()) == (["x"], [])
    feed = {"x": np.ones((64, 64), np.float32)}
    session.run(None, feed)
    for array in arrays.values():
        array.fill(2)
    return [np.unique(output).tolist() for output in session.run(None, feed)]


def test_without_prepacking_a_write_to_a_shared_initializer_reaches_every_node(ort):
    assert outputs_after_a_write(ort, {"session.disable_prepacking": "1"}) == [[128], [3], [3]]


def test_with_prepacking_it_reaches_all_of_its_readers_or_none():
    assert outputs_after_a_write(loadstone, {}) == [[64], [2], [3]]
