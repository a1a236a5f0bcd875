"""Weights of 16 bits stay so on the CPU."""

import ml_dtypes
import numpy as np
import pytest

import loadstone
from support.build import codes, one_node
from support.compare import assert_same
from support.engines import run_loadstone

# An operator, the shapes of its input and its weights, and its attributes.
NODES = {
    "one row": ("MatMul", (1, 1024), [(1024, 1000)], {}),
    "many rows": ("MatMul", (15, 1024), [(1024, 1000)], {}),
    "transposed": ("Gemm", (3, 1024), [(1000, 1024)], {"transB": 1}),
    "pointwise": ("Conv", (1, 1024, 2, 3), [(1000, 1024, 1, 1)], {}),
    "3x3": ("Conv", (1, 512, 4, 4), [(512, 512, 3, 3)], {"pads": [1] * 4}),
    "recurrent": ("LSTM", (1, 2, 512), [(1, 2048, 512)] * 2, {"hidden_size": 512}),
}


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", NODES)
def test_they_give_the_float32_model_s_result_in_less_than_its_memory(name, dtype, tmp_path):
    op_type, shape, weight_shapes, attributes = NODES[name]
    # The order of additions depends on the weights' type and the processor, so these numbers make every sum exact.
    weights = [codes(np.int8, *size, seed=i) / 4096 for i, size in enumerate(weight_shapes)]
    state = [None, None, codes(np.int8, *shape, seed=1) // 16] if op_type == "LSTM" else []
    operands = [codes(np.int8, *shape) // 16, *weights, *state]

    def node_of(element):
        typed = [x if x is None else x.astype(element) for x in operands]
        return one_node(op_type, *typed, opset=22, constants=True, **attributes)

    model, feed = node_of(dtype)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())

    options = loadstone.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("loadstone.memory_limit", str(3 * sum(weight.size for weight in weights)))
    session = loadstone.InferenceSession(tmp_path / "model.onnx", options)
    assert_same(session.run(None, feed), [run_loadstone(*node_of(np.float32))[0].astype(dtype)])
