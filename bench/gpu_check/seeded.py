"""Arrays that are made from a few numbers, so that a model's weights need not travel with it."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

# A large array repeats this many random numbers, which is far quicker than drawing them all. It is a prime, so that no
# two rows of a matrix are the same.
_PERIOD = 1_000_003


@functools.cache
def _pool() -> Array:
    return 2 * np.random.default_rng(0).random(2 * _PERIOD, np.float32) - 1


class Seeded(NamedTuple):
    """Its elements are spread evenly from `mean - spread` to `mean + spread`."""

    seed: int
    shape: tuple[int, ...]
    dtype: str
    mean: float
    spread: float

    @property
    def size(self) -> int:
        return int(np.prod(self.shape, dtype=np.int64))

    def array(self) -> Array:
        start = int(np.random.default_rng(self.seed).integers(_PERIOD))
        values = self.mean + self.spread * _pool()[start : start + min(self.size, _PERIOD)]
        if np.dtype(self.dtype).kind != "f":
            values = np.round(values)
        return np.resize(values.astype(self.dtype), self.shape)
