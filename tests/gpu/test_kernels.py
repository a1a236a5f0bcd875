"""Sizes that reach each shader's other tiles, edges and passes, against ONNX Runtime."""

import numpy as np
import pytest

from accuracy.reference import RELATIVE, Bounded, mismatch
from ops import test_forms_for_gpus
from support.build import Builder, codes, floats, ints
from support.compare import assert_same
from support.engines import run_ort
from support.gpu import gpu_session, run_on_gpu
from support.tables import Call, call, microsoft, table


def terms_of(case, expected):
    """The summed magnitudes of each output's own terms."""

    def with_inputs(*inputs):
        return run_ort(*Call(case.op_type, inputs, case.keywords).build())[0]

    x, *others = case.inputs
    if case.op_type in ("MatMul", "Gemm", "Conv", "ConvTranspose", "ReduceSum"):
        return with_inputs(*map(abs, case.inputs))
    if case.op_type == "MatMulNBits":
        return abs(x) @ abs(with_inputs(np.eye(x.shape[1], dtype=np.float32), *others))
    if case.op_type == "Attention":
        return with_inputs(x, others[0], abs(others[1]), *others[2:])
    if case.op_type.endswith("Normalization"):
        # The mean's own error is a share of the deviation, which becomes the scale.
        return abs(expected) + sum(abs(y if x.ndim == 2 else y[:, None, None]) for y in others)
    return abs(expected) if case.op_type.endswith("Softmax") else np.zeros(expected.shape)


def check(case, constants):
    (actual,), (expected,) = (run(*case.build(constants)) for run in (run_on_gpu, run_ort))
    assert actual.dtype == expected.dtype
    assert mismatch(actual, Bounded(np.float64(expected), RELATIVE * terms_of(case, expected))) is None


def nibble_product(rows, depth, columns, block, *zero_points):
    blocks = -(-depth // block)
    weights = codes(np.uint8, columns, blocks, block // 2), floats(columns * blocks)
    return microsoft("MatMulNBits", floats(rows, depth), *weights, *zero_points, K=depth, N=columns, block_size=block)


def attention(queries, keys, depth, width, *mask, **attributes):
    heads = floats(2, 4, queries, depth), floats(2, 2, keys, depth), floats(2, 2, keys, width, seed=1)
    return call("Attention", *heads, *mask, opset=23, **attributes)


def convolution(op_type, image, filters, **attributes):
    return call(op_type, floats(*image), floats(*filters), **attributes)


@table(
    "case",
    [
        *(call("MatMul", floats(rows, 1031), floats(1031, 37)) for rows in (1, 8, 9)),
        call("MatMul", floats(131, 33), floats(33, 5)),
        call("MatMul", floats(1001, 19), floats(19, 901)),
        call("MatMul", floats(1801, 17), floats(17, 1001)),
        call("MatMul", floats(3, 1, 35, 70), floats(5, 70, 67)),
        call("Gemm", floats(70, 35), floats(67, 70), floats(67), transA=1, transB=1, alpha=0.5),
        convolution("Conv", (2, 19, 23, 17), (70, 19, 3, 3), pads=[1, 2, 0, 1], strides=[2, 1]),
        convolution("Conv", (1, 34, 15, 15), (18, 17, 3, 2), group=2, dilations=[2, 3]),
        convolution("Conv", (2, 37, 19, 21), (37, 1, 5, 5), group=37, pads=[2] * 4),
        convolution("Conv", (1, 5, 1000), (40, 5, 11), strides=[3]),
        convolution("ConvTranspose", (2, 18, 9, 11), (18, 35, 4, 3), strides=[2, 3], pads=[1, 0, 1, 2]),
        attention(1, 300, 40, 72),
        attention(33, 97, 40, 40, floats(33, 97)),
        attention(70, 70, 80, 200, is_causal=1),
        attention(4, 129, 8, 8, floats(2, 1, 4, 129) > 0),
        call("Softmax", floats(3, 70001)),
        call("LogSoftmax", floats(3, 300, 5), axis=1),
        call("LayerNormalization", floats(37, 1283) + 9, floats(1283), floats(1283, seed=1)),
        call("LayerNormalization", floats(2, 70001), floats(70001)),
        call("InstanceNormalization", floats(2, 3, 200, 201) + 5, floats(3), floats(3, seed=1)),
        call("Equal", floats(37, 1).round(), floats(50).round()),
        call("ReduceSum", floats(40001, 7), ints(0)),
        call("ReduceMax", floats(3, 5, 7, 11, 13), ints(0, 2, 4)),
    ],
)
@pytest.mark.parametrize("constants", [False, True], ids=["inputs", "weights"])
def test_awkward_sizes(case, constants):
    check(case, constants)


@table(
    "case",
    [
        nibble_product(1, 1000, 37, 32),
        nibble_product(3, 288, 64, 128, codes(np.uint8, 64 * 2)),
        nibble_product(40, 200, 70, 16, floats(70 * 13) + 8),
    ],
)
def test_4_bit_products(case):
    check(case, constants=True)


@pytest.mark.parametrize(("dtype", "weight_bytes"), [(np.float32, 4), (np.float16, 2)])
@pytest.mark.parametrize("rows", [1, 50])
def test_weights_keep_their_size_and_are_shared(dtype, weight_bytes, rows):
    # The first product is exact in float32, so that its rounding to the model's type is known.
    g, weight = Builder(), (np.round(floats(128, 128) * 2**12) / 2**16).astype(dtype)
    shared, x = g.constant(weight), np.round(floats(rows, 128)).astype(dtype)
    session = gpu_session(g.model(g.MatMul(g.Relu(g.MatMul(g.input(x), shared)), shared)))
    expected = np.float64(np.maximum(np.float64(x) @ weight, 0).astype(dtype)) @ weight
    np.testing.assert_allclose(session.run(None, g.feed)[0], expected, rtol=np.finfo(dtype).eps, atol=1e-5)
    assert session.get_device_statistics()["weight_bytes"] == weight_bytes * weight.size


def test_more_workgroups_than_one_dispatch_may_have():
    table, indices = floats(5, 3), np.arange(3_000_000) % 5
    (rows,) = run_on_gpu(*call("Gather", table, indices).build())
    assert np.array_equal(rows, table[indices])


# A padding mask of integers is the CPU's, and so is what it takes to pack a batch.
FORMS = [
    (case, expected)
    for case, expected in test_forms_for_gpus.test_case.pytestmark[0].args[1]
    if all(x is None or x.dtype.kind == "f" for x in case.inputs)
]


@table(("case", "expected"), FORMS)
def test_what_ort_writes_for_gpus_runs_on_the_device(case, expected):
    model, feed = case.build(constants=case.op_type == "NhwcConv")
    expected = expected(model, feed) if callable(expected) else expected
    assert_same(
        run_on_gpu(model, feed, place_all=True), expected if isinstance(expected, list) else [expected], 1e-4, 1e-4
    )
