"""Small models, written briefly."""

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper


def floats(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def codes(dtype, *shape, seed=0):
    """Integers over the type's whole range."""
    limits = np.iinfo(dtype)
    return np.asarray(np.random.default_rng([seed, *shape]).integers(limits.min, limits.max, shape, dtype, True))


def ints(*values):
    return np.array(values, dtype=np.int64)


def ramp(*shape, dtype=np.float32):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


def parse(text, opset=21, ir_version=10, **constants):
    """A model from ONNX's text form, with these initializers."""
    model = onnx.parser.parse_model(
        f'<ir_version: {ir_version}, opset_import: ["" : {opset}, "ai.onnx.ml" : 1]> {text}'
    )
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    )
    return model


class Builder:
    """Collects nodes: `g.Relu(x)` adds one and returns its output's name. An array as an input is an initializer."""

    def __init__(self, opset=21, ml_opset=3):
        self.opsets = {"": opset, "ai.onnx.ml": ml_opset, "com.microsoft": 1}
        self.nodes, self.ports, self.initializers = [], [], []
        self.feed = {}

    def input(self, array, declared=None):
        """`declared` is the shape that the model states, if not the array's own."""
        array = np.asarray(array)
        name = f"x{len(self.ports)}"
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.ports.append(helper.make_tensor_value_info(name, element, array.shape if declared is None else declared))
        self.feed[name] = array
        return name

    def constant(self, value):
        """A Python float becomes float32."""
        name = f"c{len(self.initializers)}"
        array = np.float32(value) if type(value) is float else value
        self.initializers.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def __getattr__(self, op_type):
        def add_node(*inputs, outputs=1, attributes=None, **keywords):
            attributes = keywords | (attributes or {})
            names = [
                value if isinstance(value, str) else "" if value is None else self.constant(value) for value in inputs
            ]
            results = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(op_type, names, results, name=f"n{len(self.nodes)}", **attributes))
            return results[0] if outputs == 1 else results

        return add_node

    def model(self, *outputs):
        ports = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.ports, ports, self.initializers)
        domains = sorted({"", *(node.domain for node in self.nodes)})
        opsets = [helper.make_opsetid(domain, self.opsets[domain]) for domain in domains]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def one_node(op_type, *inputs, opset=21, outputs=1, constants=False, **attributes):
    """Returns a model and its feed. With `constants`, each input but the first is an initializer."""
    g = Builder(ml_opset=opset) if attributes.get("domain") == "ai.onnx.ml" else Builder(opset)
    names = [value if value is None or (constants and i > 0) else g.input(value) for i, value in enumerate(inputs)]
    results = getattr(g, op_type)(*names, outputs=outputs, **attributes)
    return g.model(*([results] if outputs == 1 else results)), g.feed
