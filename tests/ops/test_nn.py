import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loadstone
from support.build import codes, floats, ints, ramp
from support.compare import assert_same
from support.engines import loadstone_session, run_loadstone, run_ort, run_reference
from support.tables import call, check, check_refusal, microsoft, table

ONE_TO_FIVE = np.float32([[[1, 2, 3, 4, 5]]])
HOLLOW = floats(1, 0, 2**29, 2)
REDUCTIONS = ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"]


@st.composite
def windows(draw, padding_within_kernel):
    """The spatial sizes of an input, and window attributes that fit it."""
    rank = draw(st.sampled_from([1, 2, 2, 3]))
    kernel, strides, dilations = (draw(st.lists(st.integers(1, 3), min_size=rank, max_size=rank)) for _ in range(3))
    spatial = [(k - 1) * d + draw(st.integers(1, 12 // rank)) for k, d in zip(kernel, dilations, strict=True)]
    pads = [draw(st.integers(0, k - 1 if padding_within_kernel else 3)) for k in kernel * 2]
    return spatial, {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}


@given(windows(False), st.sampled_from([(1, 3, 70), (1, 17, 5), (2, 3, 2), (19, 1, 1), (3, 1, 2)]), st.booleans())
def test_conv_agrees_with_ort(window, channels, has_bias):
    spatial, attributes = window
    groups, inputs, outputs = channels
    x = floats(2, groups * inputs, *spatial)
    weights = floats(groups * outputs, inputs, *attributes["kernel_shape"]) / 8
    bias = [floats(groups * outputs)] if has_bias else []
    expected = run_ort(*call("Conv", x, weights, *bias, group=groups, **attributes).build())[0]
    for dtype in (np.float32, np.float64):
        inputs = [array.astype(dtype) for array in (x, weights, *bias)]
        check(call("Conv", *inputs, group=groups, **attributes), expected.astype(dtype), 1e-4)


@given(windows(True), st.sampled_from(["MaxPool", "AveragePool"]), st.booleans(), st.booleans())
def test_pools_agree_with_ort(window, op_type, ceil_mode, count_padding):
    spatial, attributes = window
    if op_type == "AveragePool":
        attributes["count_include_pad"] = count_padding
    x = floats(2, 19, *spatial)
    expected = run_ort(*call(op_type, x, ceil_mode=ceil_mode, **attributes).build())[0]
    for dtype in (np.float32, np.float64):
        check(call(op_type, x.astype(dtype), ceil_mode=ceil_mode, **attributes), expected.astype(dtype))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32, np.int64, np.uint32, np.uint64])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((2, 1, 7, 5), (3, 5, 67)),
        ((2, 7, 5), (5, 1)),
        ((0, 2), (2, 3)),
    ],
)
def test_matmul_follows_numpy(left, right, dtype):
    a, b = ((ramp(*shape) % 7).astype(dtype) for shape in (left, right))
    check(call("MatMul", a, b), np.asarray(a @ b), tolerance=0)


@given(
    st.sampled_from(REDUCTIONS),
    st.lists(st.sampled_from([1, 2, 5, 67]), min_size=1, max_size=3),
    st.booleans(),
    st.data(),
)
def test_reductions_agree_with_the_reference(name, shape, keepdims, draw):
    axes = draw.draw(st.lists(st.sampled_from(range(len(shape))), unique=True))
    x = 1 + floats(*shape, dtype=np.float64) / 1000
    expected = run_reference(*call(f"Reduce{name}", x, ints(*axes), keepdims=keepdims).build())[0]
    for dtype in (np.float32, np.float64):
        check(call(f"Reduce{name}", x.astype(dtype), ints(*axes), keepdims=keepdims), expected.astype(dtype), 1e-4)


def lstm_inputs(directions, dtype=np.float32):
    shapes = [(4, 3, 5), (directions, 28, 5), (directions, 28, 7), (directions, 56)]
    states = [floats(directions, 3, 7, seed=seed, dtype=dtype) for seed in (1, 2)]
    peepholes = floats(directions, 21, dtype=dtype)
    return [*(floats(*shape, dtype=dtype) / 2 for shape in shapes), np.int32([4, 1, 3]), *states, peepholes]


@pytest.mark.parametrize(
    "attributes",
    [
        {"direction": "bidirectional"},
        {"direction": "reverse", "input_forget": 1},
        {"clip": 0.5},
        {"activations": ["HardSigmoid", "Elu", "Softsign"], "activation_alpha": [0.3, 0.9], "activation_beta": [0.4]},
    ],
    ids=str,
)
def test_lstm_agrees_with_ort(attributes):
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    expected = run_ort(*call("LSTM", *lstm_inputs(directions), hidden_size=7, outputs=3, **attributes).build())
    for dtype in (np.float32, np.float64):
        case = call("LSTM", *lstm_inputs(directions, dtype), hidden_size=7, outputs=3, **attributes)
        check(case, [output.astype(dtype) for output in expected], 1e-4)


@table(
    "case",
    [
        call("Softmax", floats(2, 3, 37), opset=11),
        call("Softmax", floats(2, 3, 37), opset=13, axis=1),
        call("LogSoftmax", floats(2, 3, 37, dtype=np.float64), opset=11, axis=0),
        call("LayerNormalization", floats(2, 3, 37) + 10, floats(37), floats(37), outputs=3),
        call("LayerNormalization", floats(2, 3, 5), floats(3, 5), axis=1),
        call("LayerNormalization", floats(2, 3, 5), floats(2, 1, 5), floats(3, 1)),
        call("BatchNormalization", floats(2, 3), floats(3), floats(3, seed=1), floats(3, seed=2), ramp(3) + 1),
        call("BatchNormalization", floats(2, 3, 4), *[ramp(3, 4) + 1] * 4, opset=7, spatial=0),
        call("Gemm", floats(5, 3), floats(7, 5), floats(3, 1), transA=1, transB=1, alpha=2.0, beta=0.5),
        call("Gemm", floats(3, 5), floats(5, 7), floats(3, 1)),
        call("Conv", floats(1, 2, 7, 6), floats(3, 2, 4, 3), auto_pad="SAME_LOWER", strides=[2, 1]),
        call("Conv", floats(0, 2, 5), floats(3, 2, 3)),
        call("MaxPool", floats(2, 3, 5, 4), kernel_shape=[2, 2], storage_order=1, outputs=2),
        call("MaxPool", (floats(1, 2, 6) * 50).astype(np.int8), kernel_shape=[3], pads=[1, 1]),
        microsoft("NhwcMaxPool", codes(np.uint8, 1, 71, 70, 3), kernel_shape=[3, 3], pads=[1, 0, 0, 1]),
        call("GlobalAveragePool", floats(2, 3, 4, 5, 6)),
        call("ReduceMean", floats(2, 3, 4), opset=13, axes=[0, 2], keepdims=0),
        call("ReduceMean", np.int32([[-7, 0], [7, 0]]), ints(1)),
    ],
)
def test_agrees_with_ort(case):
    check(case, run_ort, 1e-4)


@table(
    ("case", "expected"),
    [
        *(
            (
                call(
                    "AveragePool",
                    ONE_TO_FIVE,
                    opset=opset,
                    kernel_shape=[2],
                    strides=[2],
                    ceil_mode=1,
                    count_include_pad=1,
                ),
                np.float32([[[1.5, 3.5, 5]]]),
            )
            for opset in (18, 19)
        ),
        (
            call("MaxPool", ONE_TO_FIVE, opset=22, kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1),
            np.float32([[[1, 3, 5]]]),
        ),
        (call("MatMul", floats(4, 0), floats(0, 4)), np.zeros((4, 4), "f")),
        (call("Gemm", floats(2, 0), floats(0, 3), ramp(3)), np.tile(ramp(3), (2, 1))),
        (call("Gemm", np.int64([[2**60 + 1]]), np.int64([[1]]), ints(1), alpha=2.0), np.int64([[2**61 + 3]])),
        (call("Conv", floats(1, 0, 3), floats(2, 0, 1), ramp(2)), np.float32([[[0, 0, 0], [1, 1, 1]]])),
        *(
            (call("Conv", *(x.astype(dtype) for x in (HOLLOW, HOLLOW, ramp(1) + 3))), np.full((1, 1, 1, 1), 3, dtype))
            for dtype in (np.float32, np.float64)
        ),
        (call("Conv", floats(1, 0, 3), floats(0, 0, 1), group=2**62), floats(1, 0, 3)),
        (
            call("AveragePool", floats(1, 1, 2**30, 0), kernel_shape=[2**30, 1], pads=[0, 0, 0, 1000]),
            np.zeros((1, 1, 1, 1000), "f"),
        ),
        (call("ReduceMax", np.zeros((0, 2), np.int8), ints(0)), np.int8([[-128, -128]])),
        (call("ReduceSum", ramp(3), ints(0, -1)), np.float32([3])),
        (call("ReduceL2", ints(4 * 10**9, 3 * 10**9)), ints(5 * 10**9)),
        (call("MaxPool", floats(1, 1, 2), kernel_shape=[3]), floats(1, 1, 0)),
        (call("ReduceL2", np.float32(-3)), np.float32(3)),
        (call("ReduceSum", ints(2**62, 1), keepdims=0), np.int64(2**62 + 1)),
        (call("ReduceSum", np.full(3_000_000, 0.1, "f"), keepdims=0), np.float32(300_000)),
        (call("ReduceMean", np.full((1_000_000, 2), 0.1, "f"), ints(0)), np.float32([[0.1, 0.1]])),
        (call("Softmax", np.float32([-np.inf, 1e30, 0])), np.float32([0, 1, 0])),
    ],
)
def test_values(case, expected):
    check(case, expected)


@table(
    ("case", "phrase"),
    [
        (call("MatMul", floats(2, 3), floats(4, 5)), "inner sizes differ"),
        (call("MatMul", floats(), floats(4, 5)), "scalar"),
        (call("Gemm", floats(2, 3), floats(4, 5), transB=1), "inner sizes differ"),
        (call("Conv", floats(1, 3, 5), floats(2, 2, 3)), "has 3 channels"),
        (call("Conv", floats(1, 2, 2), floats(2, 2, 3)), "Use a larger input"),
        (call("Conv", floats(1, 2, 5), floats(3, 1, 3), group=2), "divide into 2 groups"),
        (call("Conv", floats(1, 2, 5), floats(2, 2, 3), floats(3)), "the bias"),
        (call("Conv", floats(1, 2, 5), floats(2, 2, 3), strides=[0]), "each must be from 1"),
        (call("Conv", floats(1, 2, 5), floats(2, 2, 3), pads=[1]), "need 2 values"),
        (call("Conv", floats(1, 2, 5, 5), floats(2, 2, 3)), "does not fit"),
        (call("MatMul", floats(1, 0), floats(0, 2**40)), "is empty, but its other sizes"),
        (call("MaxPool", floats(1, 1, 2**40, 0), kernel_shape=[1, 1]), "is empty, but its other sizes"),
        (call("MaxPool", floats(1, 1, 1), kernel_shape=[2**31 - 1], dilations=[2**31 - 1]), "larger than any image"),
        (call("RNN", floats(1, 1, 1), floats(2**50, 0, 1), floats(1, 1, 1)), "W is"),
        (call("MaxPool", floats(1, 2, 5)), '"kernel_shape" is required'),
        (call("Softmax", floats(2), axis=1), "out of range"),
        (call("LayerNormalization", floats(2, 3), floats(2)), "do not broadcast"),
        (call("LSTM", *lstm_inputs(1)[:4], np.int32([9, 1, 1])), "sequence_lens holds 9"),
        (call("LSTM", *lstm_inputs(2)), "W is"),
    ],
)
def test_refusals(case, phrase):
    check_refusal(case, phrase)


LONG = np.ones(2**20, np.float32)
APART = np.arange(2**18, dtype=np.float32)[None, :, None] + np.float32([0, 0, 1, 1])


@table(
    "case",
    [
        call("LRN", LONG[None], size=2**21),
        call("MaxPool", np.uint8(LONG)[None, None], kernel_shape=[2**20], pads=[2**20 - 1] * 2),
        call("ConvTranspose", *[np.float64(LONG)[None, None]] * 2),
        call("Attention", *[LONG[None, None, :, None]] * 3, opset=23),
        call("CausalConvWithState", *[LONG[None, None]] * 2, outputs=2, opset=27),
        call("MaxRoiPool", LONG[None, None, None], np.float32([[0, 0, 0, 2**20, 0]]), pooled_shape=[2**18, 1]),
        call("NonMaxSuppression", APART, LONG[None, None, : 2**18], ints(2**18)),
    ],
)
def test_a_node_whose_work_is_the_square_of_its_size_can_be_cancelled(case):
    model, feed = case.build()
    session, options = loadstone_session(model, threads=1), loadstone.RunOptions()
    threading.Timer(0.05, setattr, [options, "terminate", True]).start()
    with pytest.raises(loadstone.Fail, match="cancelled"):
        session.run(None, feed, options)


def test_outputs_that_are_left_out_do_not_select_training_mode():
    model, feed = call(
        "BatchNormalization", ramp(3, 1), *np.float32([[1], [0], [0], [1]]), opset=9, epsilon=0.0
    ).build()
    model.graph.node[0].output.extend([""] * 4)
    assert_same(run_loadstone(model, feed), [ramp(3, 1)])


@pytest.mark.parametrize("axis", [0, 1])
def test_a_mean_over_a_plain_background_does_not_drift(axis):
    x = np.moveaxis(np.full((16000, 20), 0.1, np.float32), 0, axis)
    check(call("ReduceMean", x, ints(axis), keepdims=0), np.full(20, 0.1, np.float32), 1e-6)


def test_batch_norm_with_is_test_uses_the_given_statistics_though_it_names_outputs_for_others():
    model, feed = call("BatchNormalization", ramp(1, 2, 2), *[ramp(2) + 1] * 4, is_test=1, outputs=5, opset=6).build()
    del model.graph.output[1:]
    assert_same(run_loadstone(model, feed), [np.float32([[[0, 1], [2, 2 + 2**0.5]]])], atol=1e-4)


@pytest.mark.parametrize(
    ("size", "dilations", "strides"),
    [((20, 20), (24, 24), (1, 1)), ((17, 9), (12, 5), (1, 1)), ((19, 23), (11, 9), (2, 3)), ((40,), (30,), (1,))],
)
@pytest.mark.parametrize("channels", [16, 600])
def test_a_convolution_whose_taps_lie_mostly_in_the_padding(size, dilations, strides, channels):
    weights, pads = floats(21, channels, *[3] * len(size)) / 30, [gap + 3 for gap in dilations] * 2
    attributes = {"dilations": dilations, "strides": strides, "pads": pads}
    check(call("Conv", floats(2, channels, *size), weights, floats(21), **attributes), run_ort, 1e-4)


@pytest.mark.parametrize("attributes", [{}, {"ceil_mode": 1}, {"pads": [1, 0, 1, 1, 1, 0]}, {"dilations": [2, 1, 2]}])
def test_pools_of_three_axes(attributes):
    x, window = floats(2, 11, 7, 6, 9), {"kernel_shape": [3, 2, 3], "strides": [2, 1, 3], **attributes}
    check(call("MaxPool", x, **window), run_ort)
    for counts_padding in (0, 1):
        check(call("AveragePool", x, count_include_pad=counts_padding, **window), run_ort)
