"""The operators' own tests, on the device.

Which cases suit it is decided here, from the limits that docs/gpu.md states, and not by the provider. One of those
fails if a node runs on the CPU, and so does a test that leaves the device idle.
"""

import re

import numpy as np
import pytest
from onnx import TensorProto

import loadstone
from ops import (
    test_elementwise,
    test_image,
    test_indexing,
    test_nn,
    test_pitfalls,
    test_quantized,
    test_tensor,
    test_transformer,
)
from support import gpu, tables
from support.engines import loadstone_session

MODULES = (
    test_elementwise,
    test_image,
    test_indexing,
    test_nn,
    test_pitfalls,
    test_quantized,
    test_tensor,
    test_transformer,
)
OPERATORS = {name.removeprefix("com.microsoft.") for name in loadstone.get_gpu_operators()} | {"FusedMatMul"}
OPERATORS |= {"ConvInteger", "MatMulInteger", "QGemm", "QLinearConv", "QLinearMatMul"}
TYPES = np.float32, np.float16, np.bool_
INTEGERS = np.int8, np.uint8, np.int32, np.int64
CODES_OF_INTEGERS = TensorProto.INT8, TensorProto.UINT8, TensorProto.INT32, TensorProto.INT64
FOR_INTEGERS = re.compile(
    "Abs|Add|Arg.*|Bitwise.*|Cast|Concat|Cum.*|DequantizeLinear|Div|Equal|Expand|Gather.*|Greater.*|Less.*|Mod|Mul|Neg|"
    "Pad|Q.*|Reduce(L1|Max|Min|Prod|Sum)|Relu|Reshape|Scatter.*|Sign|Slice|Split|Sub|Tile|TopK|Transpose|Where|.*Integer"
)
WITHOUT_INDICES = {"Add", "Sub", "Mul", "Div", "Pow", "PRelu", "Where", "CastLike", "Attention", "MultiHeadAttention"}
CAST_OF_CONSTANT = "CastLike", "input 0 is float64"

pytestmark = pytest.mark.filterwarnings("ignore:.*runs none of this model's nodes")


def suits_the_gpu(case):
    name, attributes = case.op_type, case.keywords
    inputs = [np.asarray(given) for given in case.inputs if given is not None]
    # The later inputs of other operators may be indices or sizes.
    data = inputs if name in WITHOUT_INDICES else inputs[:1]
    types = TYPES * (name != "Mod") + INTEGERS * bool(FOR_INTEGERS.fullmatch(name))
    if name not in OPERATORS or not data or any(x.dtype not in types or x.ndim > 8 for x in data):
        return False
    if name.endswith("uantizeLinear"):
        return "block_size" not in attributes and all(x.dtype in (np.float32, *INTEGERS) for x in inputs)
    if name in ("ConvInteger", "QLinearConv"):
        return data[0].ndim in (3, 4)
    if name == "MatMulNBits":
        return False  # Its weights must be constant. test_kernels.py has it.
    if name == "GridSample":
        return data[0].ndim == 4 and inputs[1].dtype in TYPES and data[0].dtype != np.bool_
    if name in ("GRU", "LSTM", "RNN"):
        return set(attributes.get("activations", ())) <= {"HardSigmoid", "LeakyRelu", "Relu", "Sigmoid", "Tanh"}
    if name.startswith("Scatter") and attributes.get("reduction", "none") != "none":
        return attributes["reduction"] != "mean" and data[0].dtype != np.bool_
    if name in ("Conv", "ConvTranspose", "MaxPool", "AveragePool"):
        return data[0].ndim in (3, 4) and attributes.get("outputs", 1) == 1
    if name == "GroupQueryAttention":
        return len(case.inputs) < 10
    if name == "Cast":
        return attributes.get("to") in (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BOOL, *CODES_OF_INTEGERS)
    return name not in WITHOUT_INDICES or attributes.get("opset", 7) >= 7


def loads(case):
    try:
        loadstone_session(case.build()[0], optimize=False)
    except loadstone.Error:
        return False
    return True


def is_wanted(parameters):
    """conftest.py leaves out the other rows of a table. A node that is refused at load never meets a provider."""
    if "case" in parameters:
        return suits_the_gpu(parameters["case"]) and ("phrase" not in parameters or loads(parameters["case"]))
    if "smooth_softmax" in parameters.get("options", {}):
        return False
    return parameters.get("dtype", np.float32) in TYPES and parameters.get("op_type", "Abs") in OPERATORS


@pytest.fixture(autouse=True)
def on_the_device(monkeypatch):
    placed = []

    def run(model, feed, **keywords):
        session = gpu.gpu_session(model, place_all=True, **keywords)
        # Optimizing may leave no node at all. Without it, the CPU converts the constants of an expanded operator.
        assert gpu.PROVIDER in session.get_providers() or not session.get_operator_counts()
        assert {(node.op_type, node.reason) for node in gpu.nodes_at(session, "cpu")} <= {CAST_OF_CONSTANT}
        placed.extend(gpu.nodes_at(session, "gpu"))
        return session.run(None, feed)

    def check(case, *arguments, **keywords):
        if suits_the_gpu(case):
            tables.check(case, *arguments, **keywords)

    monkeypatch.setattr(tables, "run_loadstone", run)
    for module in MODULES:
        monkeypatch.setattr(module, "check", check)
    yield
    assert placed, "no node ran on the device"


test_special_values = test_elementwise.test_special_values
test_elementwise_values = test_elementwise.test_values
test_elementwise_agrees_with_ort = test_elementwise.test_agrees_with_ort
test_elementwise_refusals = test_elementwise.test_refusals

test_conv_transpose = test_image.test_conv_transpose
test_resize_to_sizes = test_image.test_resize_to_sizes
test_resize_by_scales = test_image.test_resize_by_scales
test_image_case = test_image.test_case
test_image_refusal = test_image.test_refusal

test_elements_by_index = test_indexing.test_elements_by_index
test_indexing_case = test_indexing.test_case
test_indexing_refusal = test_indexing.test_refusal

test_matmul_integer = test_quantized.test_matmul_integer
test_integer_convolutions = test_quantized.test_convolutions
test_quantized_case = test_quantized.test_case

test_conv = test_nn.test_conv_agrees_with_ort
test_pools = test_nn.test_pools_agree_with_ort
test_matmul = test_nn.test_matmul_follows_numpy
test_reductions = test_nn.test_reductions_agree_with_the_reference
test_nn_agrees_with_ort = test_nn.test_agrees_with_ort
test_nn_values = test_nn.test_values
test_nn_refusals = test_nn.test_refusals
test_a_mean_does_not_drift = test_nn.test_a_mean_over_a_plain_background_does_not_drift

test_reported_value = test_pitfalls.test_reported_value
test_old_encoding = test_pitfalls.test_old_encoding

test_transpose = test_tensor.test_transpose
test_slice = test_tensor.test_slice
test_pad = test_tensor.test_pad_even_beyond_the_size
test_concat_and_split = test_tensor.test_concat_and_split
test_gather = test_tensor.test_gather
test_tensor_values = test_tensor.test_values
test_tensor_agrees_with_oracle = test_tensor.test_agrees_with_oracle

test_group_query_attention = test_transformer.test_group_query_attention
test_fused_matmul = test_transformer.test_fused_matmul
test_transformer_case = test_transformer.test_case
test_transformer_refusal = test_transformer.test_refusal
