"""Weights are held once, and as small as the file has them. Each model runs in a process of its own."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest

from support.build import Builder, codes, floats
from support.engines import with_package
from support.published import assert_agrees

PROGRAM = """
import re, numpy, loadstone
def kilobytes(field): return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
x = numpy.load("x.npy")
before = kilobytes("VmRSS")
numpy.save("y.npy", loadstone.InferenceSession("model.onnx").run(None, {"x0": x})[0])
print(1024 * (kilobytes("VmHWM") - before))
"""


def peak_bytes(folder, model, x):
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "x.npy", x)
    return int(subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=folder, env=with_package()))


@pytest.mark.parametrize("form", ["MatMulNBits", "DequantizeLinear"])
@pytest.mark.parametrize("rows", [1, 50])
def test_4_bit_weights_stay_4_bit(tmp_path, form, rows):
    size, layers = 2048, 24
    g = Builder()
    y = g.input(floats(rows, size))
    packed, scales = codes(np.uint8, size, size // 32, 16), floats(size // 32, size) / 200
    nibbles = codes(np.int8, size, size).astype(ml_dtypes.int4)
    for _ in range(layers):
        if form == "MatMulNBits":
            y = g.MatMulNBits(y, packed, scales.T, K=size, N=size, block_size=32, domain="com.microsoft")
        else:
            y = g.MatMul(y, g.DequantizeLinear(nibbles, scales, axis=0, block_size=32))
    # With its share of the scales, a weight is 5 bits.
    assert peak_bytes(tmp_path, g.model(y), g.feed["x0"]) < layers * size * size * 7 / 8


@pytest.mark.parametrize("transposed", [0, 1])
def test_one_large_weight_is_not_held_twice_while_it_is_packed(tmp_path, transposed):
    g = Builder()
    matrix = floats(700, 30001)
    x = g.input(floats(3, 700))
    model = g.model(g.Gemm(x, matrix.T if transposed else matrix, transB=transposed))
    assert peak_bytes(tmp_path, model, g.feed[x]) < 1.4 * matrix.nbytes
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), g.feed[x] @ matrix, atol=1e-3)


@pytest.mark.parametrize("form", ["spelled out", "Attention"])
def test_attention_needs_memory_in_proportion_to_the_length(tmp_path, form):
    peaks = []
    for length in (1500, 15000):
        g = Builder(opset=23)
        x = g.input(floats(1, 1, length, 16), [1, 1, "length", 16])
        spelled = form != "Attention" and g.MatMul(g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2]))), x)
        peaks.append(peak_bytes(tmp_path, g.model(spelled or g.Attention(x, x, x)), g.feed["x0"]))
    # The longer one's scores would take 900 MB.
    assert peaks[1] < min(10 * peaks[0], 100e6)


@pytest.mark.full
def test_a_model_of_over_2_gb_is_held_once(tmp_path):
    size, layers = 4096, 36
    g = Builder()
    y, expected, matrix = g.input(floats(2, size)), floats(2, size), floats(size, size) / 64
    with (tmp_path / "weights").open("wb") as file:
        for layer in range(layers):
            y = g.MatMul(y, np.zeros(1, np.float32))
            tensor = g.initializers[-1]
            onnx.external_data_helper.set_external_data(tensor, "weights", file.tell(), matrix.nbytes)
            tensor.ClearField("raw_data")
            tensor.dims[:] = matrix.shape
            weights = np.roll(matrix, layer, axis=0)
            weights.tofile(file)
            expected = expected @ weights
        total = file.tell()
    try:
        assert total > 2**31
        assert peak_bytes(tmp_path, g.model(y), g.feed["x0"]) < 1.1 * total
        assert_agrees([np.load(tmp_path / "y.npy")], [expected])
    finally:
        (tmp_path / "weights").unlink()
