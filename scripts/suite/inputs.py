"""Seeded inputs for the suite's models, and the measure of agreement."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

Feed = dict[str, npt.NDArray[Any]]

# Outputs agree when their largest difference is within this share of the largest reference value.
TOLERANCE = 1e-3


def disagreement(actual: npt.NDArray[Any], reference: npt.NDArray[Any]) -> float:
    """The largest difference, as a share of the largest reference value. Infinite if they cannot be compared."""
    if actual.shape != reference.shape or actual.dtype != reference.dtype or not np.isfinite(actual).all():
        return float("inf")
    return float(np.abs(actual - reference).max() / np.abs(reference).max())


def tokens(batch: int, length: int) -> Feed:
    """Each row after the first is padded, by a different amount."""
    generator = np.random.default_rng(0)
    lengths = np.r_[length, generator.integers((length + 1) // 2, length + 1, batch - 1)]
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    ids = generator.integers(1000, 30000, (batch, length)) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def images(batch: int, height: int, width: int) -> Feed:
    """Blocks at several scales, since a network's later layers barely respond to fine noise."""
    generator = np.random.default_rng(0)
    image = np.zeros((batch, 3, height, width))
    for block in (1, 4, 16, 48):
        coarse = generator.normal(0, 0.5, (batch, 3, height // block + 1, width // block + 1))
        image += coarse.repeat(block, axis=2).repeat(block, axis=3)[:, :, :height, :width]
    return {"image": image.astype(np.float32)}


def audio_chunk(batch: int) -> Feed:
    """32 ms at 16 kHz, after the 64 samples of context that Silero VAD takes."""
    generator = np.random.default_rng(0)
    return {
        "input": generator.normal(0, 0.1, (batch, 64 + 512)).astype(np.float32),
        "state": generator.normal(0, 0.1, (2, batch, 128)).astype(np.float32),
        "sr": np.array(16000, dtype=np.int64),
    }


def table_rows(count: int, seed: int = 0) -> Feed:
    return {"input": np.random.default_rng(seed).standard_normal((count, 30)).astype(np.float32)}
