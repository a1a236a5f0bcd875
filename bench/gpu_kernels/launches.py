"""Runs a model once on the simulated driver, which notes each launch's text and reads: launches.py FOLDER"""

from __future__ import annotations

import json
import math
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import loadstone
from devtools.shell import BUILD
from gpu_check.engines import start_session
from gpu_check.net import Value
from gpu_check.onnx_net import OnnxNet
from gpu_check.stored_model import StoredModel

TRAFFIC = "traffic.txt"


class Launch(NamedTuple):
    ptx: Path  # With its constants written in.
    blocks: int
    bytes_once: int  # What it reads at least once, which must come from memory unless a cache has it.
    bytes_by_block: int  # The same for each block, summed, which must come from the second-level cache at least.

    @property
    def shader(self) -> str:
        return re.sub(r"(_\d+)*_sm\d+-.*", "", self.ptx.name)


def trace(write: Callable[[OnnxNet], Value], dtype: str, device: str, folder: Path) -> list[Launch]:
    """Leaves the model in `folder`, as model.onnx and model.json."""
    net, filled = OnnxNet(dtype), folder / "filled"
    net.save(write(net), folder / "model.onnx")
    filled.mkdir(exist_ok=True)
    StoredModel(folder / "model.onnx").fill(filled)
    settings = {"GPU": device, "PTX_FOLDER": folder, "TRAFFIC": folder / TRAFFIC}
    environment = os.environ | {f"LOADSTONE_SIMULATED_{name}": str(value) for name, value in settings.items()}
    environment |= {"LD_LIBRARY_PATH": str(BUILD / "simulator"), "CUDA_VISIBLE_DEVICES": "0"}
    subprocess.run([sys.executable, "-W", "error", "-m", __name__, folder], env=environment, check=True)
    lines = [line.split() for line in (folder / TRAFFIC).read_text(encoding="utf-8").splitlines()]
    return [Launch(folder / f"{name}.ptx", *map(int, numbers)) for name, *numbers in lines]


def bytes_for_token(folder: Path, used_positions: int) -> int:
    """Of a traced decoder's weights and used cache. It reads only one row of its first weight, the embeddings."""
    arrays = json.loads((folder / "model.json").read_text(encoding="utf-8"))
    weights = [math.prod(shape) * np.dtype(dtype).itemsize for _, (_, shape, dtype, *_) in arrays["weights"][1:]]
    caches = [
        math.prod(shape) // shape[2] * np.dtype(dtype).itemsize for _, shape, dtype, *_ in arrays["caches"].values()
    ]
    return int(sum(weights) + used_positions * sum(caches))


def _run(folder: Path) -> None:
    stored = StoredModel(folder / "model.onnx")
    run, _ = start_session(loadstone, "CUDAExecutionProvider", {}, stored, folder / "filled" / "model.onnx", False)
    (folder / TRAFFIC).unlink()  # So far it has the known cases.
    run()


if __name__ == "__main__":
    _run(Path(sys.argv[1]))
