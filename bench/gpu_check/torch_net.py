"""Runs a model in PyTorch's eager mode."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch.nn import functional

from gpu_check.net import Net, Value
from gpu_check.seeded import Array, Seeded


class TorchNet(Net):
    """The first run makes the weights and caches on the device.

    Each copies the inputs there and the result back, unless they are `resident`.
    """

    def __init__(self, dtype: str, device: str, resident: bool) -> None:
        super().__init__(dtype)
        self._device = device
        self._home = device if resident else "cpu"
        self._tensors: dict[int, Value] = {}
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True

    def run(self, write: Callable[[Net], Value]) -> Callable[[], Array]:
        """Returns what fetches the result."""
        self.count = 0
        with torch.inference_mode():
            result = write(self).to(self._home)
        if self._home == "cuda":
            torch.cuda.synchronize()
        return lambda: result.cpu().numpy()

    def _kept(self, seeded: Seeded, device: str) -> Value:
        if seeded.seed not in self._tensors:
            self._tensors[seeded.seed] = torch.from_numpy(seeded.array()).to(device)
        return self._tensors[seeded.seed]

    def _weight(self, seeded: Seeded) -> Value:
        return self._kept(seeded, self._device)

    def _input(self, seeded: Seeded) -> Value:
        return self._kept(seeded, self._home).to(self._device)

    def _cache(self, seeded: Seeded) -> Value:
        return self._kept(seeded, self._device)

    def add(self, a: Value, b: Value) -> Value:
        return a + b

    def mul(self, a: Value, b: Value) -> Value:
        return a * b

    def matmul(self, a: Value, b: Value) -> Value:
        return a @ b

    def relu(self, x: Value) -> Value:
        return functional.relu(x)

    def gelu(self, x: Value) -> Value:
        return functional.gelu(x)

    def silu(self, x: Value) -> Value:
        return functional.silu(x)

    def reshape(self, x: Value, *shape: int) -> Value:
        return x.reshape(shape)

    def transpose(self, x: Value, *order: int) -> Value:
        return x.permute(order)

    def last_position(self, x: Value) -> Value:
        return x[:, -1:]

    def concat_channels(self, a: Value, b: Value) -> Value:
        return torch.cat([a, b], 1)

    def halve_by_max(self, x: Value) -> Value:
        return functional.max_pool2d(x, 3, 2, 1)

    def double_by_nearest(self, x: Value) -> Value:
        return functional.interpolate(x, scale_factor=2)

    def mean_of_pixels(self, x: Value) -> Value:
        return x.mean((2, 3))

    def attention(self, q: Value, k: Value, v: Value, heads: int) -> Value:
        operands = (x.unflatten(2, (heads, -1)).transpose(1, 2) for x in (q, k, v))
        return functional.scaled_dot_product_attention(*operands).transpose(1, 2).flatten(2)

    def _gather(self, table: Value, indices: Value) -> Value:
        return functional.embedding(indices, table)

    def _nibble_product(self, x: Value, codes: Value, scales: Value) -> Value:
        raise NotImplementedError("PyTorch has no public product with 4-bit weights")

    def _conv(self, x: Value, filters: Value, bias: Value, stride: int) -> Value:
        return (functional.conv1d if x.ndim == 3 else functional.conv2d)(
            x, filters, bias, stride, filters.shape[2] // 2
        )

    def _layer_norm(self, x: Value, scale: Value, bias: Value) -> Value:
        return functional.layer_norm(x, scale.shape, scale, bias)

    def _rms_norm(self, x: Value, scale: Value) -> Value:
        return functional.rms_norm(x, scale.shape, scale, 1e-5)

    def _group_norm(self, x: Value, groups: int, scale: Value, bias: Value) -> Value:
        return functional.group_norm(x, groups, scale, bias)

    def _cached_attention(self, q: Value, k: Value, v: Value, keys: Value, values: Value, past: int) -> Value:
        """For a first prompt, or for one token."""
        total = past + q.shape[1]
        q, k, v = (x.unflatten(2, (-1, keys.shape[3])).transpose(1, 2) for x in (q, k, v))
        keys[:, :, past:total], values[:, :, past:total] = k, v
        used = (keys[:, :, :total], values[:, :, :total])
        y = functional.scaled_dot_product_attention(q, *used, is_causal=past == 0, enable_gqa=True)
        return y.transpose(1, 2).flatten(2)
