"""Models that ONNX Runtime saved with their channels in blocks."""

import platform

import numpy as np
import onnx
import pytest

import loadstone
from optimize.random_graphs import RandomGraph
from support.build import Builder, floats
from support.compare import assert_same
from support.engines import onnxruntime, run_loadstone, run_ort

BLOCKED = {"domain": "com.microsoft.nchwc"}
LINEAR = {"mode": "linear", "coordinate_transformation_mode": "half_pixel"}
NEAREST = {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}


def saved(model, folder):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(folder / "saved.onnx"), 4
    onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return onnx.load(folder / "saved.onnx")


def convolved(g, x, inputs, outputs, size=3, group=1):
    filters = floats(outputs, inputs // group, size, size) / np.float32(size * inputs**0.5)
    return g.Conv(x, filters, floats(outputs), group=group, pads=[size // 2] * 4)


@pytest.mark.parametrize("channels", [3, 12, 20, 32])
@pytest.mark.parametrize("is_fixed", [False, True])
def test_each_operator(channels, is_fixed, tmp_path):
    declared = None if is_fixed else ["n", channels, "h", "w"]
    g = Builder(opset=18)
    x = g.Relu(convolved(g, g.input(floats(2, channels, 8, 8), declared), channels, 32))
    x = g.Add(
        convolved(g, g.MaxPool(x, kernel_shape=[2, 2]), 32, 32, group=2),
        convolved(g, g.AveragePool(x, kernel_shape=[2, 2]), 32, 32, 1),
    )
    x = g.Mul(x, g.Sigmoid(convolved(g, g.Add(g.GlobalAveragePool(x), g.GlobalMaxPool(x)), 32, 32, 1)))
    x = convolved(g, x, 32, 32, 1)
    doubled = [g.Resize(x, None, np.float32([1, 1, 2, 2]), **how) for how in (LINEAR, NEAREST)]
    x = convolved(g, convolved(g, g.Concat(*doubled, axis=1), 64, 20), 20, 20, group=20)
    model = g.model(g.Transpose(x, perm=[0, 2, 3, 1]))
    result = saved(model, tmp_path)
    blocked = {node.op_type for node in result.graph.node if node.domain == BLOCKED["domain"]}
    if platform.machine() in ("x86_64", "AMD64"):
        assert blocked >= {"Conv", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "Upsample"}
    for optimize in (False, True):
        assert_same(run_loadstone(result, g.feed, optimize=optimize), run_ort(model, g.feed), 1e-4, 1e-4)


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs(seed, tmp_path):
    graph = RandomGraph(seed)
    result = saved(graph.model, tmp_path)
    for feed in graph.feeds():
        assert_same(run_loadstone(result, feed), run_ort(result, feed), 1e-4, 1e-4)


def blocked_model(block, inputs, outputs):
    """As a processor with this block would save one convolution."""
    g, filters = Builder(), floats(outputs, inputs, 2, 2) * np.exp(floats(outputs, 1, 1, 1) / 2) / inputs
    g.opsets[BLOCKED["domain"]] = 1
    padded = np.pad(filters, [(0, -outputs % block), (0, -inputs % block), (0, 0), (0, 0)])
    tiles = padded.reshape(len(padded) // block, block, -1, block, 4).transpose(0, 2, 4, 3, 1)
    x = g.Conv(g.ReorderInput(g.input(floats(1, inputs, 3, 3)), **BLOCKED), tiles.reshape(padded.shape), **BLOCKED)
    return g, x, filters


@pytest.mark.parametrize(("block", "inputs", "outputs"), [(8, 20, 24), (16, 20, 20), (8, 64, 256), (16, 64, 256)])
def test_the_padding_or_the_filters_tell_the_block_of_another_processor(block, inputs, outputs):
    g, x, filters = blocked_model(block, inputs, outputs)
    plain = Builder()
    expected = run_ort(plain.model(plain.Conv(plain.input(g.feed["x0"]), filters)), g.feed)
    assert_same(run_loadstone(g.model(g.ReorderOutput(x, channels=outputs, **BLOCKED)), g.feed), expected, 1e-4, 1e-4)


def test_blocks_may_not_be_seen_from_outside():
    g, x, _ = blocked_model(8, 8, 8)
    with pytest.raises(loadstone.InvalidGraph, match="an output has its channels in blocks"):
        run_loadstone(g.model(x), g.feed)
    with pytest.raises(loadstone.InvalidGraph, match=r"\(Softmax\) reads channels that are in blocks"):
        run_loadstone(g.model(g.Softmax(x)), g.feed)
