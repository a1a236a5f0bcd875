"""`make gpu-check`, on the software device and in a Python that has only NumPy."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

from devtools import environments
from devtools.shell import ROOT
from support import gpu
from support.build import one_node

NAME = gpu.PROVIDER.removesuffix("ExecutionProvider")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("check") / "the folder"
    search_path = os.pathsep.join([os.environ["PYTHONPATH"], str(ROOT / "bench"), str(ROOT / "tests")])
    subprocess.run(
        [sys.executable, "-m", "gpu_check.prepare", made], env=os.environ | {"PYTHONPATH": search_path}, check=True
    )
    return made


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    root = tmp_path_factory.mktemp("python")
    venv.create(root, symlinks=True)
    for part in Path(np.__file__).parent.parent.glob("numpy*"):
        (next(root.glob("lib/*/site-packages")) / part.name).symlink_to(part)
    return root / "bin" / "python"


def run_in(folder, *command, devices=gpu.NAMED):
    environment = os.environ | {"PYTHONPATH": ""} | devices
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_it_is_small_and_its_models_have_their_namesakes_weights(folder):
    assert sum(file.stat().st_size for file in folder.rglob("*")) < 50e6
    for name, millions in {"resnet": 25.5, "bert": 109, "whisper": 20.6, "unet": 860, "token": 1100}.items():
        weights = json.loads((folder / "models" / f"{name}.json").read_text())["weights"]
        assert sum(np.prod(shape) for _, (_, shape, *_) in weights) == pytest.approx(1e6 * millions, rel=0.01)


@pytest.mark.full
def test_it_passes_and_writes_its_report(folder, bare_python):
    # So that it does not run out of time on a busy machine.
    result = run_in(folder, bare_python, "-m", "gpu_check", "--small", "--step=20", "--minutes=1000")
    assert result.returncode == 0, result.stdout + result.stderr
    report = (folder / "report.md").read_text()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in report.splitlines() if f"| {NAME} |" in line]
    assert (len(rows), int(rows[0][1]) > 40) == (16, True)
    assert (report, "No module named 'torch'" in report) == (result.stdout, True)


@pytest.mark.full
def test_a_wrong_result_and_a_failure_are_named_and_the_check_goes_on(folder, bare_python, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    from gpu_check.small_cases import SmallCase, write

    copy = shutil.copytree(folder, tmp_path / "copy")
    model, feed = one_node("Neg", np.float32([1, 2]))
    right, wrong = ([(np.float64([-1, last]), np.zeros(2))] for last in (-2, -2.001))
    data = model.SerializeToString()
    cases = [("off", data, feed, wrong), ("broken", b"\xff", feed, right), ("sound", data, feed, right)]
    write([SmallCase(*case) for case in cases], copy / "cases.npz")
    result = run_in(copy, bare_python, "-m", "gpu_check", "--small", "--models", "token")
    assert (result.returncode, f"| {NAME} | 1 | 2 | 0 | 0 |" in result.stdout) == (1, True)
    assert "off: output 0: 1 of 2 are wrong: element (1,) is -2, not -2.001" in result.stdout
    assert "broken: it ended with status 1. loadstone.InvalidProtobuf" in result.stdout


@pytest.mark.full
def test_no_gpu_and_no_time_are_not_a_pass(folder, bare_python):
    result = run_in(
        folder,
        bare_python,
        "-m",
        "gpu_check",
        devices={"CUDA_VISIBLE_DEVICES": "-1", "LOADSTONE_VULKAN_DEVICE": "absent"},
    )
    assert (result.returncode, "has no GPU" in result.stderr) == (2, True)
    result = run_in(folder, bare_python, "-m", "gpu_check", "--minutes=0")
    assert (result.returncode, "Not run, for lack of time" in result.stdout) == (2, True)


@pytest.mark.full
@pytest.mark.parametrize("peer", ["torch:cpu", "onnxruntime:CPUExecutionProvider"])
def test_the_peers_compute_the_same_models(folder, peer):
    python = environments.export_python() if peer.startswith("torch") else sys.executable
    script = f"""if True:
        import json, time
        from gpu_check.timing import MODELS, time_model
        timings = [time_model(name, [{peer!r}], True, time.monotonic() + 300, {str(python)!r}) for name in MODELS]
        print(json.dumps([timing[{peer!r}].problem for timing in timings if {peer!r} in timing]))
    """
    result = run_in(folder, sys.executable, "-c", script)
    assert json.loads(result.stdout) == [""] * (12 if peer.startswith("torch") else 15), result.stderr
