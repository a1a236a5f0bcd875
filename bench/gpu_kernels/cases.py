"""The main kernels, each as one node of a usual size."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gpu_check.net import Net, Value
from gpu_check.onnx_net import OnnxNet


class Case(NamedTuple):
    title: str
    device: str
    dtype: str
    shader: str
    write: Callable[[OnnxNet], Value]
    loop_weights: int = 0  # For each of its multiplying instructions, the weights that a thread takes.


def _product(rows: int, depth: int, columns: int, net: Net) -> Value:
    return net.linear(net.input(rows, depth), columns)


def _nibbles(rows: int, depth: int, columns: int, net: Net) -> Value:
    return net.nibble_linear(net.input(rows, depth), columns)


def _convolution(net: Net) -> Value:
    return net.relu(net.conv(net.input(4, 128, 28, 28), 128, 3))


def _attention(features: int, net: Net) -> Value:
    q, k, v = (net.input(1, 512, 4 * features) for _ in range(3))
    return net.attention(q, k, v, 4)


def _token_attention(net: Net) -> Value:
    return net.cached_attention(net.input(1, 1, 2048), net.input(1, 1, 256), net.input(1, 1, 256), 64, 2047, 4096)


def _bytes(net: OnnxNet) -> Value:
    return net.byte_product(512, 1024, 1024)


def _layer_norm(net: Net) -> Value:
    return net.layer_norm(net.input(1024, 768))


def _swish(net: Net) -> Value:
    return net.mul(net.silu(net.input(256, 5632)), net.input(256, 5632))


_SQUARE = partial(_product, 1024, 1024, 1792)
_TOKEN = 1, 2048, 5632
CASES = [
    Case("Product, 1024x1024x1792", "sm_86", "float16", "matrix_product", _SQUARE),
    Case("Product, 1024x1024x1792", "sm_75", "float16", "matrix_product", _SQUARE),
    Case("Product, 1024x1024x1792", "sm_90", "float32", "matrix_product", _SQUARE),
    Case("Product, 1024x1024x1792", "sm_61", "float32", "tiled_product", _SQUARE),
    Case("3x3 convolution, 4x128x28x28", "sm_86", "float16", "matrix_product", _convolution),
    Case("3x3 convolution, 4x128x28x28", "sm_61", "float32", "tiled_product", _convolution),
    Case("4-bit product, 512x1024x1792", "sm_86", "float16", "matrix_product", partial(_nibbles, 512, 1024, 1792)),
    Case("Product of bytes, 512x1024x1024", "sm_86", "int32", "matrix_integer_product", _bytes),
    Case("Product of bytes, 512x1024x1024", "sm_61", "int32", "integer_product", _bytes),
    Case("Row product, 2048x5632", "sm_86", "float16", "row_product", partial(_product, *_TOKEN)),
    Case("4-bit row product, 2048x5632", "sm_86", "float16", "matrix_row_product", partial(_nibbles, *_TOKEN), 8),
    Case("4-bit row product, 2048x5632", "sm_75", "float16", "matrix_row_product", partial(_nibbles, *_TOKEN), 4),
    Case("4-bit row product, 2048x5632", "sm_86", "float32", "row_product", partial(_nibbles, *_TOKEN), 1),
    Case("4-bit row product, 2048x5632", "sm_61", "float16", "row_product", partial(_nibbles, *_TOKEN), 1),
    Case("Attention, 512 tokens, 64 features", "sm_86", "float16", "matrix_attention", partial(_attention, 64)),
    Case("Attention, 512 tokens, 128 features", "sm_86", "float16", "matrix_attention", partial(_attention, 128)),
    Case("Attention, 512 tokens, 160 features", "sm_86", "float16", "matrix_attention", partial(_attention, 160)),
    Case("Attention, 512 tokens, 64 features", "sm_61", "float32", "tiled_attention", partial(_attention, 64)),
    Case("Attention for token 2048, 32 heads on 4", "sm_86", "float16", "query_attention", _token_attention),
    Case("Layer norm, 1024x768", "sm_86", "float16", "rows", _layer_norm),
    Case("Gated swish, 256x5632", "sm_86", "float16", "map", _swish),
]
