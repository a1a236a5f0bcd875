"""One seeded Llama with the same 4-bit codes and scales, as ONNX with MatMulNBits and as GGUF with Q4_0."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from suite.decoder import Array, Decoder

# Its products have 168 million weights, which no cache holds.
DECODER = Decoder(layers=12, heads=16, key_heads=4, head_size=64, hidden=2816, vocabulary=32000, positions=256)
BLOCK = 32
# GGUF's names for a layer's weights, in the order of the graph.
LAYER_PARTS = ("attn_norm", "attn_q", "attn_k", "attn_v", "attn_output", "ffn_norm", "ffn_gate", "ffn_up", "ffn_down")
GGUF_FLOAT32, GGUF_Q4_0 = 0, 2
GGUF_ALIGNMENT = 32


class Stored(NamedTuple):
    kind: int
    sizes: tuple[int, ...]  # The innermost first.
    data: bytes


def _quantize(matrix: Array) -> tuple[Array, Array]:
    """Codes as [column, block, element], with 8 for zero, and each block's float16 scale."""
    blocks = matrix.T.reshape(matrix.shape[1], -1, BLOCK)
    scales = (abs(blocks).max(axis=2, keepdims=True) / 7).astype(np.float16)
    return np.rint(blocks / scales + 8).astype(np.uint8), scales


def _quantize_products(graph: onnx.GraphProto) -> list[Stored]:
    """Turns each MatMul into a MatMulNBits. Returns every weight for GGUF, in the order of the graph."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    stored = []
    for node in graph.node:
        if node.op_type == "MatMul":
            tensor = weights[node.input[1]]
            depth, columns = tensor.dims
            codes, scales = _quantize(numpy_helper.to_array(tensor))
            halves = codes[..., : BLOCK // 2] | codes[..., BLOCK // 2 :] << 4
            blocks = np.concatenate([np.ascontiguousarray(scales).view(np.uint8), halves], axis=2)
            stored.append(Stored(GGUF_Q4_0, (depth, columns), blocks.tobytes()))
            tensor.CopyFrom(numpy_helper.from_array(codes[..., ::2] | codes[..., 1::2] << 4, tensor.name))
            graph.initializer.append(
                numpy_helper.from_array(scales[..., 0].astype(np.float32), f"{tensor.name}.scales")
            )
            settings = {"K": depth, "N": columns, "bits": 4, "block_size": BLOCK, "accuracy_level": 4}
            node.op_type, node.domain = "MatMulNBits", "com.microsoft"
            node.input.append(graph.initializer[-1].name)
            node.attribute.extend(helper.make_attribute(*setting) for setting in settings.items())
        elif node.op_type == "SimplifiedLayerNormalization" or node.input[1:] == ["input_ids"]:
            tensor = next(weights[name] for name in node.input if name in weights)
            stored.append(Stored(GGUF_FLOAT32, tuple(tensor.dims)[::-1], tensor.raw_data))
    return stored


def _keep_last_position(graph: onnx.GraphProto) -> None:
    """llama.cpp computes no other logits."""
    graph.initializer.append(numpy_helper.from_array(np.array([-1]), "minus one"))
    graph.node.insert(
        len(graph.node) - 1, helper.make_node("Gather", [graph.node[-1].input[0], "minus one"], ["last"], axis=1)
    )
    graph.node[-1].input[0] = "last"
    graph.output[0].type.tensor_type.shape.dim[1].dim_value = 1


def _write_gguf(file: Path, weights: list[Stored]) -> None:
    def text(value: str) -> bytes:
        return struct.pack("<Q", len(value)) + value.encode()

    def typed(value: object) -> bytes:
        if isinstance(value, str):
            return struct.pack("<I", 8) + text(value)
        return struct.pack("<If", 6, value) if isinstance(value, float) else struct.pack("<II", 4, value)

    settings = {
        "general.architecture": "llama",
        "tokenizer.ggml.model": "no_vocab",
        "llama.vocab_size": DECODER.vocabulary,
        "llama.context_length": DECODER.positions,
        "llama.block_count": DECODER.layers,
        "llama.embedding_length": DECODER.heads * DECODER.head_size,
        "llama.feed_forward_length": DECODER.hidden,
        "llama.attention.head_count": DECODER.heads,
        "llama.attention.head_count_kv": DECODER.key_heads,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
    }
    layers = (f"blk.{layer}.{part}" for layer in range(DECODER.layers) for part in LAYER_PARTS)
    header = b"GGUF" + struct.pack("<IQQ", 3, len(weights), len(settings))
    header += b"".join(text(key) + typed(value) for key, value in settings.items())
    # Each weight's size is a multiple of the alignment.
    offset = 0
    for name, (kind, sizes, data) in zip(["token_embd", *layers, "output_norm", "output"], weights, strict=True):
        header += text(f"{name}.weight") + struct.pack(f"<I{len(sizes)}QIQ", len(sizes), *sizes, kind, offset)
        offset += len(data)
    file.write_bytes(b"".join([header, bytes(-len(header) % GGUF_ALIGNMENT), *(weight.data for weight in weights)]))


def write_both_forms(folder: Path) -> None:
    """As model.onnx and model.gguf."""
    model = DECODER.model()
    _write_gguf(folder / "model.gguf", _quantize_products(model.graph))
    _keep_last_position(model.graph)
    onnx.save(model, folder / "model.onnx")
