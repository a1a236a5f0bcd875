"""A seeded decoder with the graph that onnxruntime-genai's builder writes, and a loop that drives it as that does."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper

Array = npt.NDArray[Any]


@dataclass(frozen=True)
class Decoder:
    layers: int = 2
    heads: int = 4
    key_heads: int = 2
    head_size: int = 16
    hidden: int = 160
    vocabulary: int = 100
    positions: int = 64
    dtype: Any = np.float32

    @property
    def caches(self) -> list[tuple[str, str]]:
        """The name of each past, with that of its present."""
        parts = [f"{layer}.{part}" for layer in range(self.layers) for part in ("key", "value")]
        return [(f"past_key_values.{part}", f"present.{part}") for part in parts]

    def empty_cache(self, batch: int, capacity: int) -> Array:
        return np.zeros((batch, self.key_heads, capacity, self.head_size), self.dtype)

    def model(self) -> onnx.ModelProto:
        random = np.random.default_rng(0)
        nodes: list[onnx.NodeProto] = []
        weights: list[onnx.TensorProto] = []
        width = self.heads * self.head_size

        def constant(array: Any) -> str:
            weights.append(numpy_helper.from_array(np.asarray(array), f"w{len(weights)}"))
            return str(weights[-1].name)

        def node(op_type: str, *operands: str, names: tuple[str, ...] = (), **attributes: Any) -> str:
            nodes.append(helper.make_node(op_type, operands, [f"v{len(nodes)}", *names], **attributes))
            return str(nodes[-1].output[0])

        def matrix(rows: int, columns: int, scale: float) -> str:
            return constant(((random.random((rows, columns), np.float32) - 0.5) * (3.5 * scale)).astype(self.dtype))

        def project(x: str, rows: int, columns: int) -> str:
            return node("MatMul", x, matrix(rows, columns, rows**-0.5))

        def norm(x: str) -> str:
            return node("SimplifiedLayerNormalization", x, constant(np.ones(width, self.dtype)), epsilon=1e-5)

        one = constant(np.array([1]))
        last = node("Cast", node("Sub", node("ReduceSum", "attention_mask", one, keepdims=0), one), to=6)
        total = node("Cast", node("Gather", node("Shape", "attention_mask"), constant(np.array(1))), to=6)
        angles = np.arange(self.positions)[:, None] * 1e-4 ** np.linspace(0, 1, self.head_size // 2)
        tables = [constant(function(angles).astype(self.dtype)) for function in (np.cos, np.sin)]
        x = node("Gather", matrix(self.vocabulary, width, 1), "input_ids")
        for layer in range(self.layers):
            pasts, presents = zip(*self.caches[2 * layer : 2 * layer + 2], strict=True)
            y = norm(x)
            y = node(
                "GroupQueryAttention",
                *(project(y, width, heads * self.head_size) for heads in (self.heads, self.key_heads, self.key_heads)),
                *(*pasts, last, total, *tables),
                names=presents,
                domain="com.microsoft",
                num_heads=self.heads,
                kv_num_heads=self.key_heads,
                do_rotary=1,
            )
            x = node("Add", x, project(y, width, width))
            y = norm(x)
            gate = project(y, width, self.hidden)
            y = node("Mul", node("Mul", gate, node("Sigmoid", gate)), project(y, width, self.hidden))
            x = node("Add", x, project(y, self.hidden, width))
        project(norm(x), width, self.vocabulary)
        nodes[-1].output[0] = "logits"

        element = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        port = helper.make_tensor_value_info
        inputs = [port("input_ids", 7, ["batch", "new"]), port("attention_mask", 7, ["batch", "total"])]
        outputs = [port("logits", element, ["batch", "new", self.vocabulary])]
        for past, present in self.caches:
            inputs.append(port(past, element, ["batch", self.key_heads, "past", self.head_size]))
            outputs.append(port(present, element, ["batch", self.key_heads, "present", self.head_size]))
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph(nodes, "decoder", inputs, outputs, weights)
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)


class Generation:
    """Binds each past and its present to one buffer. `engine` is the module loadstone or onnxruntime."""

    def __init__(self, engine: Any, session: Any, decoder: Decoder, cache: Array, device: str = "cpu") -> None:
        self.session, self.binding = session, session.io_binding()
        self.mask = np.zeros((len(cache), 0), np.int64)
        self.caches = [engine.OrtValue.ortvalue_from_numpy(cache.copy(), device) for _ in decoder.caches]
        for (past, present), value in zip(decoder.caches, self.caches, strict=True):
            self.binding.bind_ortvalue_input(past, value)
            self.binding.bind_ortvalue_output(present, value)

    def prepare(self, tokens: Array, mask: Array | None = None) -> None:
        self.mask = np.concatenate([self.mask, np.ones_like(tokens) if mask is None else mask], axis=1)
        self.binding.bind_cpu_input("input_ids", tokens)
        self.binding.bind_cpu_input("attention_mask", self.mask)
        self.binding.bind_output("logits")

    def step(self, tokens: Array, mask: Array | None = None) -> Array:
        """Returns the logits."""
        self.prepare(tokens, mask)
        self.session.run_with_iobinding(self.binding)
        logits: Array = self.binding.get_outputs()[-1].numpy()
        return logits
