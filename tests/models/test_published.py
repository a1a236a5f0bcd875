"""Published models agree with ONNX Runtime, at several shapes, on each instruction set."""

import functools
import os
import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest

from models import run_cases
from suite import inputs, models
from suite.agreement import TOLERANCE, disagreement
from support.compare import assert_same
from support.engines import loadstone_session, ort_session
from support.published import fetched

MODELS = {
    "minilm": models.minilm,
    "resnet50": models.resnet50,
    "silero_vad": models.silero_vad,
    "silero_vad_sequence": lambda: models.silero_vad("silero_vad_16k_sequence.onnx"),
}
INSTRUCTION_SETS = ["sse2", "avx2", "avx512"] if platform.machine() == "x86_64" else ["neon"]


def path_of(name):
    if name.startswith("silero") and not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is not installed, so there is no speech")
    return fetched(MODELS[name])


@functools.cache
def reference(name):
    return getattr(run_cases, name)(ort_session(path_of(name)))


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_ort(name, instruction_set, tmp_path):
    command = [sys.executable, run_cases.__file__, name, path_of(name), tmp_path / "outputs.npz"]
    used = subprocess.check_output(command, env=os.environ | {"LOADSTONE_ISA": instruction_set}, text=True).strip()
    if used != instruction_set:
        pytest.skip(f"this processor lacks {instruction_set}")
    for actual, expected in zip(np.load(tmp_path / "outputs.npz").values(), reference(name), strict=True):
        assert disagreement(actual, expected) <= TOLERANCE


def test_the_generated_speech_has_both_speech_and_silence():
    for probabilities in reference("silero_vad")[::2]:
        assert len(probabilities) == 100
        assert (probabilities > 0.9).mean() > 0.3
        assert (probabilities < 0.1).mean() > 0.1


def test_resnet50_is_its_convolutions_and_two_layout_changes():
    counts = loadstone_session(path_of("resnet50")).get_operator_counts()
    assert counts.pop("Transpose") <= 2
    assert counts == {
        "loadstone.Conv": 53,
        "loadstone.MaxPool": 1,
        "ReduceMean": 1,
        "Flatten": 1,
        "loadstone.MatMul": 1,
    }


def test_minilm_is_fused_throughout():
    counts = loadstone_session(path_of("minilm")).get_operator_counts()
    assert (counts["loadstone.MatMul"], counts["loadstone.Attention"], counts["LayerNormalization"]) == (36, 6, 13)
    assert not {"Erf", "Gelu", "Softmax", "Transpose", "ReduceMean"} & counts.keys()


@pytest.mark.parametrize(("name", "feed"), [("minilm", inputs.tokens(2, 50)), ("resnet50", inputs.images(1, 100, 100))])
def test_results_do_not_depend_on_the_thread_count(name, feed):
    alone, *shared = (loadstone_session(path_of(name), threads=threads).run(None, feed) for threads in (1, 2, 5))
    assert_same(shared, [alone, alone])
