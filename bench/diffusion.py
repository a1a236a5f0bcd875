"""Runs one 512x512 step of a seeded Stable Diffusion at version 1.5's size, beside ONNX Runtime.

The export needs 4 GB of disk and 12 GB of memory. Each engine runs each part once, in a process of its own.
"""

from __future__ import annotations

import tempfile
from pathlib import Path

from suite import inputs, models
from suite.agreement import TOLERANCE, disagreement
from workers import ORT, OURS, describe_machine, outputs_of, save_feed, start_worker

THREADS = 2
PARTS = {"Text encoder": "text_encoder", "UNet": "unet", "VAE decoder": "decoder"}


def measure(part: str, folder: Path) -> list[str]:
    model = models.stable_diffusion(part, "full")
    save_feed(folder / "inputs.npz", inputs.diffusion(part, 512, 768))
    figures = []
    for engine in (OURS, ORT):
        with start_worker(engine, model, THREADS, folder) as worker:
            figures.append((worker.first_result, worker.ask("latency", 0), worker.ask("memory") / 1e9))
    pairs = [f"{ours:.2f} / {theirs:.2f}" for ours, theirs in zip(*figures, strict=True)]
    difference = max(map(disagreement, outputs_of(OURS, folder), outputs_of(ORT, folder)))
    if difference > TOLERANCE:
        raise SystemExit(f"error: {part}: an output is off by {difference:.2g} of its size plus the root mean square.")
    return [*pairs, f"{difference:.0e}"]


def main() -> None:
    print(f"{describe_machine()}, {THREADS} threads.\n")
    print("| Part | First result, s | Next run, s | Peak memory, GB | Difference |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for title, part in PARTS.items():
            print(f"| {' | '.join([title, *measure(part, Path(folder))])} |", flush=True)


if __name__ == "__main__":
    main()
