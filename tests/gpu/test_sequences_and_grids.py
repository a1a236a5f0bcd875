"""Recurrent layers, STFT and GridSample, against ONNX Runtime and NumPy."""

import numpy as np
import pytest

import loadstone
from support.build import floats, one_node
from support.compare import assert_same
from support.engines import run_loadstone, run_ort
from support.gpu import run_on_gpu


def recurrent_layer(op_type, lengths, direction="bidirectional", constants=False, **attributes):
    gates, directions = {"RNN": 1, "GRU": 3, "LSTM": 4}[op_type], 1 + (direction == "bidirectional")
    hidden, state = 37, floats(directions, 3, 37)
    weights = [floats(directions, gates * hidden, depth) / 6 for depth in (11, hidden)]
    inputs = [floats(6, 3, 11), *weights, floats(directions, 2 * gates * hidden) / 3, np.int32(lengths), state]
    inputs += [state[::-1] / 2, floats(directions, 3 * hidden) / 3] * (op_type == "LSTM")
    outputs = 2 + (op_type == "LSTM")
    return one_node(
        op_type, *inputs, hidden_size=hidden, direction=direction, outputs=outputs, constants=constants, **attributes
    )


@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("RNN", {"activations": ["Relu", "Tanh"]}),
        ("GRU", {}),
        ("GRU", {"linear_before_reset": 1, "direction": "reverse", "constants": True}),
        ("LSTM", {"constants": True}),
        ("LSTM", {"input_forget": 1, "clip": 0.7, "direction": "forward"}),
    ],
)
@pytest.mark.parametrize("lengths", [[6, 6, 6], [4, 0, 6]])
def test_recurrent_layers(op_type, attributes, lengths):
    model, feed = recurrent_layer(op_type, lengths, **attributes)
    assert_same(run_on_gpu(model, feed), run_ort(model, feed), 1e-4, 1e-5)


@pytest.mark.parametrize("length", [7, -1])
def test_a_length_outside_the_sequence_is_an_error(length):
    with pytest.raises(loadstone.InvalidArgument, match=f"sequence_lens holds {length}, but the input has 6 steps"):
        run_on_gpu(*recurrent_layer("LSTM", [2, length, 6]))


@pytest.mark.parametrize(("length", "step", "parts", "one_sided"), [(20, 5, 1, 1), (400, 160, 1, 1), (9, 700, 2, 0)])
def test_stft(length, step, parts, one_sided):
    signal, window = floats(2, 1000, parts), np.hanning(length).astype(np.float32)
    (actual,) = run_on_gpu(*one_node("STFT", signal, np.int64(step), window, onesided=one_sided, constants=True))
    frames = np.lib.stride_tricks.sliding_window_view(signal @ [1, 1j][:parts], length, 1)[:, ::step]
    expected = np.fft.fft(frames * window)[..., : length // 2 + 1 if one_sided else None]
    assert_same(actual, np.float32(np.stack([expected.real, expected.imag], -1)), 1e-5, 1e-4)
    assert parts == 2 or not actual[:, :, [0, -1], 1].any()


def test_atan_is_accurate_relative_to_its_result():
    x = np.float32([*np.geomspace(1e-45, 3e38, 2000), *np.linspace(0, 3, 2000), np.inf, np.nan])
    assert_same(run_on_gpu(*one_node("Atan", np.stack([x, -x]))), [np.arctan([x, -x])], 1e-6, 0)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("aligns", [0, 1])
def test_grid_sample(mode, padding, aligns):
    def sampling(image, grid):
        return one_node("GridSample", image, np.float32(grid), mode=mode, padding_mode=padding, align_corners=aligns)

    model, feed = sampling(floats(2, 3, 5, 8), floats(2, 9, 11, 2).clip(-1, 1) * 0.99)
    assert_same(run_on_gpu(model, feed), run_ort(model, feed), 1e-4, 1e-5)
    # The CPU works out positions in float64, and gives a meaning to every coordinate.
    hard = [*np.arange(-20, 21) / 8, 17.25, -1001.5, np.nan, np.inf, -np.inf]
    grid = np.stack(np.meshgrid(hard, hard), -1)[None]
    for image, points in [(floats(1, 1, 4, 9), grid), (floats(1, 1, 3, 4001), floats(1, 20, 20, 2))]:
        model, feed = sampling(image, points)
        assert_same(run_on_gpu(model, feed), run_loadstone(model, feed), 1e-5, 1e-5)
