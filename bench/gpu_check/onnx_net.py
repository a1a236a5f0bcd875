"""Writes a model as exporters spell it, with its weights left out."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from gpu_check.net import NIBBLE_BLOCK, Net
from gpu_check.seeded import Seeded
from gpu_check.stored_model import OUTPUT, WEIGHTS_FILE, present_of

ALIGNMENT = 4096


class Value(NamedTuple):
    name: str
    shape: tuple[int, ...]


def _element(dtype: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class OnnxNet(Net):
    def __init__(self, dtype: str) -> None:
        super().__init__(dtype)
        self._nodes: list[onnx.NodeProto] = []
        self._initializers: list[onnx.TensorProto] = []
        self._weights: list[tuple[int, Seeded]] = []
        self._end_of_weights = 0
        self._inputs: dict[str, Seeded] = {}
        self._caches: dict[str, Seeded] = {}

    def save(self, result: Value, path: Path) -> None:
        """Writes the graph, and beside it the JSON that StoredModel reads."""
        port = helper.make_tensor_value_info
        self._nodes.append(helper.make_node("Identity", [result.name], [OUTPUT]))
        inputs = [port(name, _element(x.dtype), x.shape) for name, x in (self._inputs | self._caches).items()]
        outputs = [port(OUTPUT, _element(self.dtype), result.shape)]
        outputs += [port(present_of(name), _element(x.dtype), x.shape) for name, x in self._caches.items()]
        graph = helper.make_graph(self._nodes, path.stem, inputs, outputs, self._initializers)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        path.write_bytes(helper.make_model(graph, ir_version=10, opset_imports=opsets).SerializeToString())
        arrays = {"weights": self._weights, "inputs": self._inputs, "caches": self._caches}
        path.with_suffix(".json").write_text(json.dumps(arrays), encoding="utf-8")

    def _node(self, op_type: str, shape: tuple[int, ...], *operands: Value | None, **attributes: Any) -> Value:
        result = Value(f"v{len(self._nodes)}", shape)
        names = [operand.name if operand else "" for operand in operands]
        self._nodes.append(helper.make_node(op_type, names, [result.name], **attributes))
        return result

    def _constant(self, values: Any, dtype: str = "int64") -> Value:
        array = np.asarray(values, dtype)
        self._initializers.append(numpy_helper.from_array(array, f"c{len(self._initializers)}"))
        return Value(self._initializers[-1].name, array.shape)

    def _weight(self, seeded: Seeded) -> Value:
        length = seeded.size * np.dtype(seeded.dtype).itemsize
        tensor = onnx.TensorProto(name=f"w{seeded.seed}", dims=seeded.shape, data_type=_element(seeded.dtype))
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": WEIGHTS_FILE, "offset": self._end_of_weights, "length": length}.items():
            tensor.external_data.add(key=key, value=str(value))
        self._initializers.append(tensor)
        self._weights.append((self._end_of_weights, seeded))
        self._end_of_weights += -(-length // ALIGNMENT) * ALIGNMENT
        return Value(tensor.name, seeded.shape)

    def _input(self, seeded: Seeded) -> Value:
        self._inputs[name := f"x{seeded.seed}"] = seeded
        return Value(name, seeded.shape)

    def _cache(self, seeded: Seeded) -> Value:
        self._caches[name := f"cache{seeded.seed}"] = seeded
        return Value(name, seeded.shape)

    def add(self, a: Value, b: Value) -> Value:
        return self._node("Add", np.broadcast_shapes(a.shape, b.shape), a, b)

    def mul(self, a: Value, b: Value) -> Value:
        return self._node("Mul", np.broadcast_shapes(a.shape, b.shape), a, b)

    def matmul(self, a: Value, b: Value) -> Value:
        return self._node("MatMul", (*a.shape[:-1], b.shape[-1]), a, b)

    def byte_product(self, rows: int, depth: int, columns: int) -> Value:
        left = self._input(self._seeded((rows, depth), 127.5, 127.5, "uint8"))
        return self._node("MatMulInteger", (rows, columns), left, self.weight((depth, columns), 0, 127, "int8"))

    def relu(self, x: Value) -> Value:
        return self._node("Relu", x.shape, x)

    def gelu(self, x: Value) -> Value:
        return self._node("Gelu", x.shape, x)

    def silu(self, x: Value) -> Value:
        return self.mul(x, self._node("Sigmoid", x.shape, x))

    def reshape(self, x: Value, *shape: int) -> Value:
        return self._node("Reshape", shape, x, self._constant(shape))

    def transpose(self, x: Value, *order: int) -> Value:
        return self._node("Transpose", tuple(x.shape[axis] for axis in order), x, perm=order)

    def last_position(self, x: Value) -> Value:
        return self._node("Gather", (x.shape[0], 1, x.shape[2]), x, self._constant([x.shape[1] - 1]), axis=1)

    def concat_channels(self, a: Value, b: Value) -> Value:
        return self._node("Concat", (a.shape[0], a.shape[1] + b.shape[1], *a.shape[2:]), a, b, axis=1)

    def halve_by_max(self, x: Value) -> Value:
        shape = (*x.shape[:2], *((size + 1) // 2 for size in x.shape[2:]))
        return self._node("MaxPool", shape, x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def double_by_nearest(self, x: Value) -> Value:
        shape, scales = (*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3]), self._constant([1, 1, 2, 2], "float32")
        return self._node(
            "Resize", shape, x, None, scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )

    def mean_of_pixels(self, x: Value) -> Value:
        return self._node("Flatten", x.shape[:2], self._node("GlobalAveragePool", (*x.shape[:2], 1, 1), x))

    def attention(self, q: Value, k: Value, v: Value, heads: int) -> Value:
        size = q.shape[2] // heads

        def split(x: Value, *order: int) -> Value:
            return self.transpose(self.reshape(x, *x.shape[:2], heads, size), *order)

        scores = self.matmul(split(q, 0, 2, 1, 3), split(k, 0, 2, 3, 1))
        weights = self._node("Softmax", scores.shape, self.mul(scores, self._constant(size**-0.5, self.dtype)))
        return self.reshape(self.transpose(self.matmul(weights, split(v, 0, 2, 1, 3)), 0, 2, 1, 3), *q.shape)

    def _gather(self, table: Value, indices: Value) -> Value:
        return self._node("Gather", (*indices.shape, table.shape[1]), table, indices)

    def _nibble_product(self, x: Value, codes: Value, scales: Value) -> Value:
        sizes = {"K": x.shape[-1], "N": codes.shape[0], "block_size": NIBBLE_BLOCK, "bits": 4}
        return self._node("MatMulNBits", (*x.shape[:-1], sizes["N"]), x, codes, scales, domain="com.microsoft", **sizes)

    def _conv(self, x: Value, filters: Value, bias: Value, stride: int) -> Value:
        axes = len(x.shape) - 2
        shape = (x.shape[0], filters.shape[0], *(-(-size // stride) for size in x.shape[2:]))
        return self._node(
            "Conv", shape, x, filters, bias, strides=[stride] * axes, pads=[filters.shape[2] // 2] * 2 * axes
        )

    def _layer_norm(self, x: Value, scale: Value, bias: Value) -> Value:
        return self._node("LayerNormalization", x.shape, x, scale, bias)

    def _rms_norm(self, x: Value, scale: Value) -> Value:
        return self._node("SimplifiedLayerNormalization", x.shape, x, scale, epsilon=1e-5)

    def _group_norm(self, x: Value, groups: int, scale: Value, bias: Value) -> Value:
        y = self.reshape(x, x.shape[0], groups, int(np.prod(x.shape[1:])) // groups)
        ones, zeros = (self._constant([value] * groups, self.dtype) for value in (1, 0))
        y = self.reshape(self._node("InstanceNormalization", y.shape, y, ones, zeros), *x.shape)
        return self.add(self.mul(y, self.reshape(scale, x.shape[1], 1, 1)), self.reshape(bias, x.shape[1], 1, 1))

    def _cached_attention(self, q: Value, k: Value, v: Value, keys: Value, values: Value, past: int) -> Value:
        total = past + q.shape[1]
        self._inputs["last"] = Seeded(0, q.shape[:1], "int32", total - 1, 0)
        self._inputs["total"] = Seeded(0, (1,), "int32", total, 0)
        heads = {"num_heads": q.shape[2] // keys.shape[3], "kv_num_heads": keys.shape[1]}
        operands = (q, k, v, keys, values, Value("last", q.shape[:1]), Value("total", (1,)))
        result = self._node("GroupQueryAttention", q.shape, *operands, domain="com.microsoft", **heads)
        self._nodes[-1].output.extend(present_of(cache.name) for cache in (keys, values))
        return result
