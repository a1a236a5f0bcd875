"""Makes the folder that is copied to the machine with the GPU: prepare.py FOLDER"""

from __future__ import annotations

import importlib
import shutil
import sys
from pathlib import Path

import loadstone
import suite.agreement
from gpu_check import small_cases
from gpu_check.models import MODELS
from gpu_check.onnx_net import OnnxNet
from gpu_check.stored_model import path_of


def prepare(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    left_out = shutil.ignore_patterns("__pycache__", "prepare.py", "onnx_net.py")
    for package in (Path(loadstone.__file__).parent, Path(__file__).parent):
        shutil.copytree(package, folder / package.name, ignore=left_out)
    (folder / "suite").mkdir()
    for module in (suite, suite.agreement):
        shutil.copy(str(module.__file__), folder / "suite")

    (folder / "models").mkdir()
    for name, model in MODELS.items():
        for small in (False, True):
            net = OnnxNet(model.dtype)
            net.save(model.write(net, small), path_of(folder, name, small))
    net = OnnxNet("float32")
    net.save(net.matmul(net.input(1, 1), net.input(1, 1)), path_of(folder, "probe", False))
    # They are the tests' own, which have no annotations.
    small_cases.write(importlib.import_module("gpu.portable_cases").all_cases(), folder / small_cases.FILE)


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
