import numpy as np
from onnx import helper


def sparse_product(dtype=np.float32, **attributes):
    """y = a @ b, where a is sparse."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    node = helper.make_node("SparseToDenseMatMul", ["a", "b"], ["y"], domain="com.microsoft", **attributes)
    inputs = [
        helper.make_sparse_tensor_value_info("a", element, ["M", "K"]),
        helper.make_tensor_value_info("b", element, ["L", "N"]),
    ]
    graph = helper.make_graph([node], "g", inputs, [helper.make_tensor_value_info("y", element, None)])
    return helper.make_model(
        graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    )
