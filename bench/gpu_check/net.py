"""The layers that the timed models are written in. One subclass writes ONNX, and another runs PyTorch."""

from __future__ import annotations

import abc
import math
from typing import Any

from gpu_check.seeded import Seeded

# It has a `shape`.
Value = Any
NIBBLE_BLOCK = 32


class Net(abc.ABC):
    """The nth weight or input that a model asks for has the same elements in each subclass."""

    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.count = 0

    def _seeded(self, shape: tuple[int, ...], mean: float, spread: float, dtype: str | None = None) -> Seeded:
        self.count += 1
        return Seeded(self.count, shape, dtype or self.dtype, mean, spread)

    def weight(self, shape: tuple[int, ...], mean: float = 0, spread: float = 1, dtype: str | None = None) -> Value:
        return self._weight(self._seeded(shape, mean, spread, dtype))

    def input(self, *shape: int) -> Value:
        return self._input(self._seeded(shape, 0, math.sqrt(3)))

    def embedded_tokens(self, batch: int, length: int, vocabulary: int, width: int) -> Value:
        middle = (vocabulary - 1) / 2
        tokens = self._input(self._seeded((batch, length), middle, middle, "int64"))
        return self._gather(self.weight((vocabulary, width)), tokens)

    def linear(self, x: Value, columns: int, bias: bool = True) -> Value:
        """Like `conv`, it keeps the root mean square."""
        y = self.matmul(x, self.weight((x.shape[-1], columns), spread=math.sqrt(3 / x.shape[-1])))
        return self.add(y, self.weight((columns,), spread=0.1)) if bias else y

    def nibble_linear(self, x: Value, columns: int) -> Value:
        blocks = x.shape[-1] // NIBBLE_BLOCK
        codes = self.weight((columns, blocks, NIBBLE_BLOCK // 2), 127.5, 127.5, "uint8")
        # Codes from -8 to 7 have a root mean square of 4.6.
        return self._nibble_product(x, codes, self.weight((columns, blocks), spread=math.sqrt(3 / x.shape[-1]) / 4.6))

    def conv(self, x: Value, channels: int, kernel: int, stride: int = 1, gain: float = 1) -> Value:
        taps = (x.shape[1], *[kernel] * (len(x.shape) - 2))
        filters = self.weight((channels, *taps), spread=gain * math.sqrt(3 / math.prod(taps)))
        return self._conv(x, filters, self.weight((channels,), spread=0.1), stride)

    def layer_norm(self, x: Value) -> Value:
        return self._layer_norm(x, self.weight(x.shape[-1:], 1, 0.1), self.weight(x.shape[-1:], 0, 0.1))

    def rms_norm(self, x: Value) -> Value:
        return self._rms_norm(x, self.weight(x.shape[-1:], 1, 0.1))

    def group_norm(self, x: Value, groups: int) -> Value:
        return self._group_norm(x, groups, self.weight(x.shape[1:2], 1, 0.1), self.weight(x.shape[1:2], 0, 0.1))

    def cached_attention(self, q: Value, k: Value, v: Value, head_size: int, past: int, capacity: int) -> Value:
        """Causal, after `past` positions of a cache that stays on the device."""
        shape = (q.shape[0], k.shape[2] // head_size, capacity, head_size)
        keys, values = (self._cache(self._seeded(shape, 0, math.sqrt(3))) for _ in range(2))
        return self._cached_attention(q, k, v, keys, values, past)

    @abc.abstractmethod
    def add(self, a: Value, b: Value) -> Value: ...
    @abc.abstractmethod
    def mul(self, a: Value, b: Value) -> Value: ...
    @abc.abstractmethod
    def matmul(self, a: Value, b: Value) -> Value: ...
    @abc.abstractmethod
    def relu(self, x: Value) -> Value: ...
    @abc.abstractmethod
    def gelu(self, x: Value) -> Value: ...
    @abc.abstractmethod
    def silu(self, x: Value) -> Value: ...
    @abc.abstractmethod
    def reshape(self, x: Value, *shape: int) -> Value: ...
    @abc.abstractmethod
    def transpose(self, x: Value, *order: int) -> Value: ...
    @abc.abstractmethod
    def last_position(self, x: Value) -> Value: ...
    @abc.abstractmethod
    def concat_channels(self, a: Value, b: Value) -> Value: ...
    @abc.abstractmethod
    def halve_by_max(self, x: Value) -> Value: ...
    @abc.abstractmethod
    def double_by_nearest(self, x: Value) -> Value: ...
    @abc.abstractmethod
    def mean_of_pixels(self, x: Value) -> Value: ...
    @abc.abstractmethod
    def attention(self, q: Value, k: Value, v: Value, heads: int) -> Value: ...
    @abc.abstractmethod
    def _weight(self, seeded: Seeded) -> Value: ...
    @abc.abstractmethod
    def _input(self, seeded: Seeded) -> Value: ...
    @abc.abstractmethod
    def _cache(self, seeded: Seeded) -> Value: ...
    @abc.abstractmethod
    def _gather(self, table: Value, indices: Value) -> Value: ...
    @abc.abstractmethod
    def _nibble_product(self, x: Value, codes: Value, scales: Value) -> Value: ...
    @abc.abstractmethod
    def _conv(self, x: Value, filters: Value, bias: Value, stride: int) -> Value: ...
    @abc.abstractmethod
    def _layer_norm(self, x: Value, scale: Value, bias: Value) -> Value: ...
    @abc.abstractmethod
    def _rms_norm(self, x: Value, scale: Value) -> Value: ...
    @abc.abstractmethod
    def _group_norm(self, x: Value, groups: int, scale: Value, bias: Value) -> Value: ...
    @abc.abstractmethod
    def _cached_attention(self, q: Value, k: Value, v: Value, keys: Value, values: Value, past: int) -> Value: ...
