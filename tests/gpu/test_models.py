"""Whole models agree with the CPU, and take the partitions and copies that docs/gpu.md gives."""

import re

import numpy as np
import onnx
import pytest
from onnxruntime.transformers import float16

from devtools.shell import ROOT
from suite import derived, inputs, models
from support import gpu
from support.engines import loadstone_session
from support.published import assert_agrees, check_approximation, fetched, generate

FULL = pytest.mark.full
HEAVY = re.compile("Conv|MatMul|Gemm|Attention|Norm|Softmax|Pool|Resize")
PAGE = (ROOT / "docs" / "gpu.md").read_text(encoding="utf-8")
COUNTS = ("parts", "uploads", "downloads")


def documented(name):
    """Nodes on the GPU and on the CPU, then the counts."""
    return [int(cell) for cell in re.search(rf"^\| {re.escape(name)} \|(.*)\|$", PAGE, re.M)[1].split("|")]


def diffusion(part):
    return lambda: models.stable_diffusion(part, "small"), lambda: inputs.diffusion(part, 64, 32)


def next_token(model):
    return model, lambda: inputs.next_token(model(), 32)


CASES = {
    "MiniLM, 2x16": (models.minilm, lambda: inputs.tokens(2, 16)),
    "PP-OCR detector, 64x96": (lambda: models.pp_ocr("det"), lambda: inputs.page(64, 96)),
    "PP-OCR recognizer, 48x160": (lambda: models.pp_ocr("rec"), lambda: inputs.page(48, 160)),
    "Small diffusion text encoder": diffusion("text_encoder"),
    "Small diffusion UNet, 64x64": diffusion("unet"),
    "Small diffusion decoder, 64x64": diffusion("decoder"),
}
SLOW_CASES = {
    "ResNet-50, 224x224": (models.resnet50, lambda: inputs.images(1, 224, 224)),
    "ViT-B/16": (models.vit, lambda: inputs.images(1, 224, 224)),
    "distilgpt2, one token": next_token(models.distilgpt2),
    "distilgpt2 4-bit, one token": next_token(derived.distilgpt2_4bit),
}


@pytest.mark.parametrize("name", [*CASES, *(pytest.param(name, marks=pytest.mark.full) for name in SLOW_CASES)])
def test_model(name):
    model, feed = (CASES | SLOW_CASES)[name]
    session = gpu.gpu_session(fetched(model))
    assert_agrees(session.run(None, feed()), loadstone_session(model()).run(None, feed()))
    on_gpu, on_cpu = gpu.nodes_at(session, "gpu"), gpu.nodes_at(session, "cpu")
    assert [node for node in on_cpu if HEAVY.search(node.op_type)] == []
    statistics = session.get_device_statistics()
    # llvmpipe's buffers cannot hold distilgpt2's embeddings. So the CPU looks a token up, and adds its position's.
    left = 2 * any("limit of 134.2 MB for a buffer" in node.reason for node in on_cpu)
    assert [len(on_gpu) + left, len(on_cpu) - left, *(statistics[count] for count in COUNTS)] == documented(name)


def test_greedy_tokens_with_a_cache():
    model, prompt = fetched(models.small_llama), [504, 257, 995, 318, 262, 11, 290]
    (tokens, logits), (expected_tokens, expected_logits) = (
        generate(start(model), prompt, 12) for start in (gpu.gpu_session, loadstone_session)
    )
    assert tokens == expected_tokens
    assert_agrees(logits, expected_logits)


@pytest.mark.full
def test_float16_is_as_close_to_float32_as_on_the_cpu(tmp_path):
    exact, feed = fetched(models.minilm), inputs.tokens(2, 16)
    onnx.save(float16.convert_float_to_float16(onnx.load(exact), keep_io_types=True), tmp_path / "half.onnx")
    sessions = [start(tmp_path / "half.onnx") for start in (gpu.gpu_session, loadstone_session)]
    truth = loadstone_session(exact).run(None, feed)[0]
    on_gpu, on_cpu = (np.linalg.norm(session.run(None, feed)[0] - truth) for session in sessions)
    assert on_gpu <= 1.2 * on_cpu
    assert [node for node in gpu.nodes_at(sessions[0], "cpu") if HEAVY.search(node.op_type)] == []


def session_with(partitions, on_cpu=()):
    def start(model):
        session = gpu.gpu_session(model)
        assert session.get_device_statistics()["parts"] == partitions
        refused = {node.op_type for node in gpu.nodes_at(session, "cpu") if "has its inputs" not in node.reason}
        assert refused <= set(on_cpu)
        return session

    return start


# These give a shape that depends on data, or random numbers.
OF_SPEECH = "NonZero", "RandomNormalLike", "Range"


@pytest.mark.parametrize(
    ("model", "feed", "start"),
    [
        pytest.param(models.piper, lambda: inputs.phonemes(9, noise=0), session_with(5, OF_SPEECH), marks=FULL),
        pytest.param(models.magika, lambda: inputs.file_bytes(2), session_with(1), marks=FULL),
        pytest.param(models.whisper_encoder, lambda: inputs.spectrogram(1), session_with(1), marks=FULL),
        # There is one for each branch.
        (models.silero_vad, lambda: inputs.audio_chunk(3), session_with(2, ["If"])),
    ],
    ids=["piper", "magika", "whisper", "silero"],
)
def test_the_suite_s_other_models_take_few_partitions(model, feed, start):
    assert_agrees(start(fetched(model)).run(None, feed()), loadstone_session(model()).run(None, feed()))


@FULL
def test_kokoro():
    feed, start = inputs.styled_phonemes(3), session_with(3, OF_SPEECH)
    start(fetched(models.kokoro))
    steady, feed = derived.steady_kokoro(), derived.steady_kokoro_feed(feed)
    assert_agrees(gpu.gpu_session(steady).run(None, feed), loadstone_session(steady).run(None, feed))


def test_minilm_int8():
    check_approximation(fetched(models.minilm_int8), fetched(models.minilm), inputs.tokens(2, 16), session_with(1))


@FULL
def test_resnet50_int8():
    model, exact = fetched(derived.resnet50_int8), fetched(models.resnet50)
    check_approximation(model, exact, inputs.images(1, 224, 224), session_with(1))
