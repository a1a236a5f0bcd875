"""Other people's Python packages, unmodified, in environments that have been swapped."""

import pickle
import shutil

import numpy as np
import onnx
import pytest

from clients.isolation import isolated
from devtools.shell import ROOT
from doctor.files import fetched, snapshot
from suite import environments, models
from suite.agreement import TOLERANCE, disagreement
from support.build import parse
from support.native import execute
from support.venvs import SETTINGS, Environment, make_wheel

pytestmark = pytest.mark.full

PACKAGES = ["piper", "silero_vad", "magika", "rapidocr", "fastembed", "optimum", "extensions"]


@pytest.fixture(scope="module")
def history(large_scratch, build_folder, tmp_path_factory):
    """What happened before a swap, after it and after its undo."""
    folder, program = tmp_path_factory.mktemp("answers"), build_folder / "bin" / "loadstone"
    environment = Environment.linked_copy(fetched(environments.client_packages), large_scratch / "clients")
    fetched(models.piper_settings)
    inputs = [fetched(source) for source in (models.piper, models.minilm_folder, models.distilgpt2_folder)]

    def answers():
        command = [
            environment.prefix / "bin" / "python",
            "-B",
            "-P",
            ROOT / "tests/clients/projects/python_packages.py",
        ]
        settings = SETTINGS | {"HF_HUB_OFFLINE": 1, "HOME": folder}
        execute(*isolated(), *command, folder / "answers", *inputs, environment=settings, folder=folder)
        return pickle.loads((folder / "answers").read_bytes())

    found = {"theirs": answers(), "before": snapshot(environment.prefix)}
    found["swap"] = execute(program, "swap", environment.prefix, "--yes").stdout
    found |= {"ours": answers(), "check": environment.pip("check", status=None)}
    execute(program, "swap", environment.prefix, "--undo")
    found["after"] = snapshot(environment.prefix)
    shutil.rmtree(environment.prefix)
    return found


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_gives_the_same_answers(history, package):
    ours, theirs = history["ours"][package], history["theirs"][package]
    assert ours.keys() == theirs.keys()
    for name, expected in theirs.items():
        if isinstance(expected, np.ndarray):
            assert disagreement(ours[name], expected) < TOLERANCE, name
        else:
            assert ours[name] == expected


def test_the_answers_make_sense_and_none_came_from_microsofts_library(history):
    ours = history["ours"]
    assert ours["magika"]["labels"] == ["python", "json"]
    assert "Error 126" in ours["rapidocr"]["lines"]
    assert len(ours["silero_vad"]["spans"]) >= 1
    assert ours["extensions"]["written in Python"] == [3, 2, 1]
    assert any("onnxruntime" in name for name in history["theirs"]["libraries"])
    assert [name for name in ours["libraries"] if "onnxruntime" in name] == []


def test_pip_is_content_and_undo_restores_every_file(history):
    assert "Replace onnxruntime 1.32.0 and onnxruntime-gpu 1.32.0" in history["swap"]
    assert "No broken requirements" in history["check"]
    assert history["after"] == history["before"]


def test_a_conda_environment(swap, large_scratch, tmp_path):
    source = fetched(environments.conda_python, "3.13", "onnxruntime <1.31 *_cpu")
    environment = Environment.linked_copy(source, large_scratch / "conda")
    onnx.save(parse("g (float[2] x) => (float[2] y) { y = Neg(x) }"), tmp_path / "model.onnx")
    before, checked = snapshot(environment.prefix), environment.pip("check", status=None)
    swap(environment.prefix)
    user = make_wheel(tmp_path, "user", "1", "onnxruntime>=1.24")
    assert "Would install user-1\n" in environment.pip("install", "--no-index", "--dry-run", user)
    assert set(environment.pip("check", status=None).splitlines()) <= {
        *checked.splitlines(),
        "No broken requirements found.",
    }
    script = "import onnxruntime as o; print(o.is_loadstone, o.InferenceSession('model.onnx').run(None, {'x': [1, 2]}))"
    assert environment.python("-B", "-c", script, folder=tmp_path).stdout.startswith("True [array([-1., -2.]")
    swap(environment.prefix, "--undo")
    assert snapshot(environment.prefix) == before == snapshot(source)
    shutil.rmtree(environment.prefix)
