"""The data that fast paths get wrong, and that tame random numbers never are."""

import numpy as np

LARGEST = float(np.finfo(np.float32).max)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def region(rng, shape):
    """Flags a box, one slice, a lattice or scattered elements. Any axis may be left whole."""
    if rng.random() < 0.3:
        sizes = [size if rng.random() < 0.7 else 1 for size in shape]
        return np.broadcast_to(rng.random(sizes) < pick(rng, 0.02, 0.15, 0.5, 0.9), shape)
    index = []
    for size in shape:
        at = rng.integers(max(size, 1))
        index.append(pick(rng, np.s_[:], np.s_[:], np.s_[:], np.s_[at:], np.s_[: at + 1], at, np.s_[at % 3 :: 3]))
    flags = np.zeros(shape, bool)
    flags[tuple(index)] = True
    return flags


def _normal(rng, shape):
    return rng.standard_normal(shape)


def _tame(rng, shape):
    """Around 0, around 1, or as after a Relu."""
    x = _normal(rng, shape)
    return pick(rng, x, 1 + x / 10, np.maximum(x, 0))


def _with_one(*values):
    def make(rng, shape):
        x = np.array(_tame(rng, shape))
        x.flat[rng.integers(x.size)] = pick(rng, *values)
        return x

    return make


def _sentinels(rng, shape):
    return np.where(region(rng, shape), pick(rng, -1e8, -9999, 65535, 1e20, 10 ** rng.uniform(1, 5)), _tame(rng, shape))


def _constant_rows(rng, shape):
    sizes = [*(size if rng.random() < 0.5 else 1 for size in shape[:-1]), 1][: len(shape)]
    return np.broadcast_to(rng.uniform(1, 5000, sizes) * pick(rng, 1, -1, 1e-4, 1e6), shape)


KINDS = {
    "tame": _tame,
    "one NaN": _with_one(np.nan),
    "one infinity": _with_one(np.inf, -np.inf),
    "one outlier": _with_one(1e3, -1e5, 1e7, 1e30),
    "sentinels": _sentinels,
    "mask": lambda rng, shape: ~region(rng, shape) * 1.0,
    "masked": lambda rng, shape: _tame(rng, shape) * region(rng, shape),
    "small integers": lambda rng, shape: rng.integers(pick(rng, 0, -8), 9, shape),
    "constant rows": _constant_rows,
    "large mean": lambda rng, shape: _normal(rng, shape) + pick(rng, 1, -1) * 10 ** rng.uniform(2, 7),
    "wide": lambda rng, shape: _normal(rng, shape) * 10 ** rng.uniform(-pick(rng, 1, 3, 10), 2, shape),
    "tiny": lambda rng, shape: _tame(rng, shape) * pick(rng, 1e-20, 1e-30, 1e-37, 1e-39, 1e-42),
    "huge": lambda rng, shape: np.clip(_tame(rng, shape) * pick(rng, 1e19, 1e30, 1e36, 1e38), -LARGEST, LARGEST),
}
FINITE = tuple(kind for kind in KINDS if kind not in ("one NaN", "one infinity"))
MODERATE = tuple(kind for kind in FINITE if kind not in ("one outlier", "sentinels", "tiny", "huge"))


def hard(rng, *shape, kinds=tuple(KINDS)):
    """float32 data of one of these kinds."""
    return np.array(KINDS[pick(rng, *kinds)](rng, shape), np.float32)


def weights(rng, *shape):
    """Finite and moderate: as trained, or as people write filters by hand."""
    w = _normal(rng, shape) / 8
    style = pick(rng, "trained", "trained", "trained", "equal", "whole", "holes", "faint", "wide", "opposed")
    if style == "equal":
        w = np.full(shape, pick(rng, 1, 0.1, 1 / 9))
    elif style == "whole":
        w = rng.integers(-3, 4, shape)
    elif style in ("holes", "faint"):
        w = np.where(region(rng, shape), w * (0 if style == "holes" else 10 ** rng.uniform(-6, -1)), w)
    elif style == "wide":
        w = w * 10 ** rng.uniform(-3, 1, [size if rng.random() < 0.5 else 1 for size in shape])
    elif style == "opposed":
        w = np.where(region(rng, shape), -0.1, 0.1)
    return np.array(w, np.float32)
