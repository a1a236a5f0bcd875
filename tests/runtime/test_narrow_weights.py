"""Weights of 16 bits stay so on the CPU."""

import ml_dtypes
import numpy as np
import pytest

import loadstone
from support.build import floats, one_node
from support.compare import assert_same
from support.engines import run_loadstone

# An operator, the shapes of its input and its weights, and its attributes.
NODES = {
    "one row": ("MatMul", (1, 1024), [(1024, 1000)], {}),
    "many rows": ("MatMul", (15, 1024), [(1024, 1000)], {}),
    "transposed": ("Gemm", (3, 1024), [(1000, 1024)], {"transB": 1}),
    "pointwise": ("Conv", (1, 1024, 2, 3), [(1000, 1024, 1, 1)], {}),
    "3x3": ("Conv", (1, 512, 4, 4), [(512, 512, 3, 3)], {"pads": [1] * 4}),
    "recurrent": ("LSTM", (2, 1, 512), [(1, 2048, 512)] * 2, {"hidden_size": 512}),
}


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", NODES)
def test_they_give_the_float32_model_s_result_in_less_than_its_memory(name, dtype, tmp_path):
    op_type, shape, weight_shapes, attributes = NODES[name]
    weights = [(floats(*size) / 32).astype(dtype) for size in weight_shapes]
    operands = [floats(*shape).astype(dtype), *weights]
    model, feed = one_node(op_type, *operands, opset=22, constants=True, **attributes)
    wide = one_node(op_type, *(x.astype(np.float32) for x in operands), opset=22, constants=True, **attributes)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())

    options = loadstone.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("loadstone.memory_limit", str(3 * sum(weight.size for weight in weights)))
    session = loadstone.InferenceSession(tmp_path / "model.onnx", options)
    assert_same(session.run(None, feed), [run_loadstone(*wide)[0].astype(dtype)])
