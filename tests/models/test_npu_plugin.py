"""Qualcomm's plug-in, on its own simulator of an NPU. It compiles groups, and wants images with their channels last."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

from doctor.files import require_x64
from ort_api.toy import named
from suite import plugins
from suite.agreement import TOLERANCE, disagreement
from support.build import floats, ints, parse
from support.engines import with_package
from support.published import fetched

pytestmark = pytest.mark.full

RUN = """import importlib, json, sys, numpy as np
ort = importlib.import_module(sys.argv[1])
settings = {"backend_type": "htp", "soc_model": "60"}  # It simulates that chip's NPU, in float16.
ort.register_execution_provider_library("QNNExecutionProvider", sys.argv[2])
options = ort.SessionOptions()
options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
if sys.argv[4:]:
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_file_path", sys.argv[4])
options.add_provider_for_devices([one for one in ort.get_ep_devices() if one.ep_name.startswith("QNN")][:1], settings)
session = ort.InferenceSession(sys.argv[3], options, enable_fallback=False)
np.save("y.npy", session.run(None, {"x": np.load("x.npy")})[0])
parts = session.get_provider_graph_assignment_info()
json.dump([(part.ep_name, [node.op_type for node in part.get_nodes()]) for part in parts], open("parts.json", "w"))
"""
CONSTANTS = {
    "w": floats(4, 4, 3, 3) / 4,
    "bias": floats(4, 1, 1, seed=1),
    "scales": np.float32([1, 1, 2, 3]),
    "sizes": ints(1, 4, 5, 9),
    "axes": ints(2, -1),
    "codes": (floats(4, 4, 3, 3) * 30).clip(-127, 127).astype(np.int8),
    "fine": np.float32(0.005),
    "step": np.float32(0.04),
    "zero": np.int8(0),
    "middle": np.uint8(128),
}
CONV = "Conv<pads = [1, 1, 1, 1]>"


def rounded(source, result):
    return (
        f"{result}_q = QuantizeLinear({source}, step, middle) \n {result} = DequantizeLinear({result}_q, step, middle)"
    )


# Each has the nodes, and the number of groups that the plug-in makes.
CASES = {
    "bias and residual": (f"c = {CONV}(x, w) \n b = Add(c, bias) \n r = Relu(b) \n y = Add(r, x)", 1),
    "resize by scales": (f'c = {CONV}(x, w) \n y = Resize<mode = "linear">(c, , scales)', 1),
    "resize to sizes": ('y = Resize<mode = "linear">(x, , , sizes)', 1),
    "mean of each image": (f"c = {CONV}(x, w) \n m = ReduceMean(c, axes) \n y = Mul(c, m)", 1),
    "joined and pooled": (
        f"c = {CONV}(x, w) \n j = Concat<axis = 1>(c, x) \n y = MaxPool<kernel_shape = [2, 3]>(j)",
        1,
    ),
    "a node for the CPU between": (
        f"c = {CONV}(x, w) \n s = Sinh(c) \n t = Tanh(s) \n d = {CONV}(t, w) \n y = Add(c, d)",
        2,
    ),
    "fixed shapes": (f"c = {CONV}(x, w) \n s = Shape(c) \n f = Flatten(c) \n y = Reshape(f, s)", 1),
    "quantized": (
        f"""{rounded("x", "a")} \n k = DequantizeLinear(codes, fine, zero) \n c = {CONV}(a, k) \n {rounded("c", "d")}
        e = Add(d, a) \n {rounded("e", "f")} \n t = Flatten(f) \n {rounded("t", "y")}""",
        1,
    ),
}


def write_case(name, folder):
    require_x64()
    text = f"g (float[1, 4, 6, 7] x) => (y) {{ {CASES[name][0]} }}"
    model = onnx.shape_inference.infer_shapes(named(parse(text, 18, **CONSTANTS)), data_prop=True)
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "x.npy", floats(1, 4, 6, 7, seed=2))


def run_on_npu(engine, folder, *files):
    """The result, the number of the plug-in's groups, and the operators that it leaves."""
    command = [sys.executable, "-c", RUN, engine, fetched(plugins.QNN.library), *files]
    subprocess.run(command, env=with_package(), cwd=folder, check=True)
    parts = json.loads((folder / "parts.json").read_text())
    left = sorted(node for provider, nodes in parts if provider == "CPUExecutionProvider" for node in nodes)
    return np.load(folder / "y.npy"), sum(provider != "CPUExecutionProvider" for provider, _ in parts), left


@pytest.mark.parametrize("name", CASES)
def test_it_takes_the_same_nodes_and_gives_the_same_results(tmp_path, name):
    write_case(name, tmp_path)
    actual, groups, left = run_on_npu("loadstone", tmp_path, "model.onnx")
    expected, their_groups, their_left = run_on_npu("onnxruntime", tmp_path, "model.onnx")
    assert groups == their_groups == CASES[name][1]
    assert set(left) <= set(their_left)
    assert disagreement(actual, expected) <= TOLERANCE


@pytest.mark.parametrize(("writer", "reader"), [("loadstone", "onnxruntime"), ("onnxruntime", "loadstone")])
def test_each_runtime_loads_what_the_other_has_compiled(tmp_path, writer, reader):
    write_case("a node for the CPU between", tmp_path)
    expected, *_ = run_on_npu(writer, tmp_path, "model.onnx", "compiled.onnx")
    assert [node.op_type for node in onnx.load(tmp_path / "compiled.onnx").graph.node].count("EPContext") == 2
    np.testing.assert_allclose(run_on_npu(reader, tmp_path, "compiled.onnx")[0], expected, 1e-3, 1e-3)
