"""A repeated run calls malloc no more often than a model that does nothing, which needs only its lists of arguments."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

from suite import derived, inputs, models
from support import native
from support.engines import with_package
from support.published import fetched

PROGRAM = """
import ctypes, sys, numpy, loadstone
count = ctypes.CDLL(None).count_calls_from
feed = dict(numpy.load("feed.npz"))
for model in sys.argv[1:]:
    session = loadstone.InferenceSession(model)
    code = next(line for line in open("/proc/self/maps") if "_native" in line and " r-x" in line).split()[0]
    for run in range(3):
        count(*(ctypes.c_size_t(int(address, 16)) for address in code.split("-")))
        session.run(None, feed)
    print(count(ctypes.c_size_t(0), ctypes.c_size_t(0)))
"""

QUICK = {
    "minilm": (models.minilm, lambda: inputs.tokens(2, 16)),
    "minilm-int8": (models.minilm_int8, lambda: inputs.tokens(2, 16)),
    "resnet": (models.resnet50, lambda: inputs.images(1, 224, 224)),
    "resnet-int8": (derived.resnet50_int8, lambda: inputs.images(1, 224, 224)),
    "piper": (models.piper, lambda: inputs.phonemes(30, noise=0)),
    "ocr-det": (lambda: models.pp_ocr("det"), lambda: inputs.page(64, 96)),
    "ocr-rec": (lambda: models.pp_ocr("rec"), lambda: inputs.page(48, 320)),
    "silero": (models.silero_vad, lambda: inputs.audio_chunk(1)),
    "magika": (models.magika, lambda: inputs.file_bytes(1)),
}
LARGE = {
    "vit": (models.vit, lambda: inputs.images(1, 224, 224)),
    "whisper": (models.whisper_encoder, lambda: inputs.spectrogram(1)),
    "distilgpt2": (models.distilgpt2, lambda: inputs.next_token(models.distilgpt2(), 32)),
    "distilgpt2-4-bit": (derived.distilgpt2_4bit, lambda: inputs.next_token(derived.distilgpt2_4bit(), 32)),
    "kokoro": (models.kokoro, lambda: inputs.styled_phonemes(10)),
}


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    library = tmp_path_factory.mktemp("counter") / "counter.so"
    return native.compile_program(native.gcc(), "malloc_counter.cpp", library, "-shared", "-fPIC")


def idle_twin(path):
    """With the same inputs and outputs, each of which is only the first input's shape."""
    graph = onnx.load(path).graph
    nodes = [onnx.helper.make_node("Shape", [graph.input[0].name], [port.name]) for port in graph.output]
    outputs = [onnx.ValueInfoProto(name=port.name) for port in graph.output]
    return onnx.helper.make_model(onnx.helper.make_graph(nodes, "idle", graph.input, outputs))


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.full) for name in LARGE)])
def test_a_repeated_run_allocates_nothing(tmp_path, counter, name):
    model, feed = (QUICK | LARGE)[name]
    onnx.save(idle_twin(fetched(model)), tmp_path / "idle.onnx")
    np.savez(tmp_path / "feed.npz", **feed())
    command = [sys.executable, "-c", PROGRAM, model(), "idle.onnx"]
    real, idle = subprocess.check_output(command, cwd=tmp_path, env=with_package(LD_PRELOAD=str(counter))).split()
    assert int(real) == int(idle) > 0
