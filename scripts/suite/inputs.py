"""Seeded inputs for the suite's models."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx

Feed = dict[str, npt.NDArray[Any]]


def tokens(batch: int, length: int) -> Feed:
    """Each row after the first is padded, by a different amount."""
    generator = np.random.default_rng(0)
    lengths = np.r_[length, generator.integers((length + 1) // 2, length + 1, batch - 1)]
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    ids = generator.integers(1000, 30000, (batch, length)) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def masked_tokens(length: int) -> Feed:
    return {name: values for name, values in tokens(1, length).items() if name != "token_type_ids"}


def sound(seconds: int) -> Feed:
    """At 16 kHz."""
    return {"sound": images(1, 1, 16000 * seconds)["image"][:, 0, 0]}


def images(batch: int, height: int, width: int) -> Feed:
    """Blocks at several scales, since a network's later layers barely respond to fine noise."""
    generator = np.random.default_rng(0)
    image = np.zeros((batch, 3, height, width))
    for block in (1, 4, 16, 48):
        coarse = generator.normal(0, 0.5, (batch, 3, height // block + 1, width // block + 1))
        image += coarse.repeat(block, axis=2).repeat(block, axis=3)[:, :, :height, :width]
    return {"image": image.astype(np.float32)}


def clip(frames: int, side: int) -> Feed:
    return {"clip": np.ascontiguousarray(images(frames, side, side)["image"].swapaxes(0, 1)[None])}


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


def image_named(name: str, batch: int, height: int, width: int) -> Feed:
    return {name: images(batch, height, width)["image"]}


def page(height: int, width: int) -> Feed:
    """Rows of dark marks on white, which a detector takes for lines of text."""
    generator = np.random.default_rng(0)
    marks = generator.random((height // 3 + 1, width // 2 + 1)).repeat(3, axis=0).repeat(2, axis=1)[:height, :width]
    in_line = (np.arange(height) % 40 // 8 % 4 >= 2)[:, None] & (np.arange(width) % 160 > 20)
    return {"x": np.tile(np.where(in_line & (marks < 0.4), -1, 1).astype(np.float32), (1, 3, 1, 1))}


def spectrogram(batch: int) -> Feed:
    """30 seconds, as Whisper takes them."""
    return {"features": images(batch, 80, 3000)["image"][:, 0] / 2}


def phonemes(length: int, noise: float = 1.0) -> Feed:
    """For Piper. Without noise, its speech is the same in every run."""
    ids = np.random.default_rng(0).integers(14, 60, (1, length))
    ids[:, 1::2] = 0
    scales = np.array([0.667 * noise, 1, 0.8 * noise], np.float32)
    return {"input": ids, "input_lengths": np.array([length]), "scales": scales}


def styled_phonemes(length: int) -> Feed:
    """For Kokoro, with a seeded voice."""
    generator = np.random.default_rng(0)
    ids = np.r_[0, generator.integers(43, 69, length - 2), 0][None]
    style = generator.normal(0, 0.1, (1, 256)).astype(np.float32)
    return {"input_ids": ids, "style": style, "speed": np.ones(1, np.float32)}


def file_bytes(batch: int) -> Feed:
    """For Magika: the start and end of some of Python's own files."""
    contents = [file.read_bytes().ljust(2048) for file in sorted(Path(os.__file__).parent.glob("*.py"))[:batch]]
    return {"bytes": np.array([list(content[:1024] + content[-1024:]) for content in contents], np.int32)}


def text_step(ids: npt.NDArray[np.int64], past: Feed) -> Feed:
    """New tokens after a key-value cache."""
    seen = next(iter(past.values())).shape[2]
    positions = np.tile(np.arange(seen, seen + ids.shape[1]), (len(ids), 1))
    mask = np.ones((len(ids), seen + ids.shape[1]), np.int64)
    return {"input_ids": ids, "attention_mask": mask, "position_ids": positions} | past


def next_token(model: Path, past: int) -> Feed:
    """One token after a seeded cache, which has the model's layers and heads."""
    generator = np.random.default_rng(0)
    cache: Feed = {}
    for port in onnx.load(model, load_external_data=False).graph.input:
        if port.name.startswith("past"):
            _, heads, _, size = (axis.dim_value for axis in port.type.tensor_type.shape.dim)
            cache[port.name] = generator.standard_normal((1, heads, past, size), np.float32)
    return text_step(np.array([[995]]), cache)


def diffusion(part: str, pixels: int, text_width: int) -> Feed:
    """One step for one square image. The UNet sees it with and without the prompt."""
    generator = np.random.default_rng(0)
    latent = images(2, pixels // 8, pixels // 8)["image"].reshape(1, 6, pixels // 8, pixels // 8)[:, :4]
    if part == "text_encoder":
        return {"input_ids": generator.integers(0, 49408, (2, 77), np.int32)}
    if part == "decoder":
        return {"latent_sample": latent}
    text = generator.standard_normal((2, 77, text_width)).astype(np.float32)
    return {"sample": latent.repeat(2, axis=0), "timestep": np.full(2, 500, np.float32), "encoder_hidden_states": text}
