"""Runs one 512x512 step of a seeded Stable Diffusion at version 1.5's size, beside ONNX Runtime.

The export needs 4 GB of disk and 12 GB of memory. Each engine runs each part once, in a process of its own.
"""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np

from compare import ENGINES, describe_machine, largest_disagreement, start_worker
from suite import inputs, models

THREADS = 2
PARTS = {"Text encoder": "text_encoder", "UNet": "unet", "VAE decoder": "decoder"}


def measure(part: str, folder: Path) -> list[str]:
    model = models.stable_diffusion(part, "full")
    np.savez(folder / "inputs.npz", allow_pickle=False, **inputs.diffusion(part, 512, 768))
    figures = []
    for engine in ENGINES:
        with start_worker(engine, model, THREADS, folder) as worker:
            figures.append((worker.first_result, worker.ask("once"), worker.ask("memory") / 1e9))
    pairs = [f"{ours:.2f} / {theirs:.2f}" for ours, theirs in zip(*figures, strict=True)]
    return [*pairs, f"{largest_disagreement(part, folder):.0e}"]


def main() -> None:
    print(f"{describe_machine()}, {THREADS} threads.\n")
    print("| Part | First result, s | Next run, s | Peak memory, GB | Difference |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for title, part in PARTS.items():
            print(f"| {' | '.join([title, *measure(part, Path(folder))])} |", flush=True)


if __name__ == "__main__":
    main()
