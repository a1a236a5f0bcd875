"""Whole models agree with the CPU, and take the copies and submissions that docs/gpu.md gives."""

import re

import numpy as np
import onnx
import pytest
from onnxruntime.transformers import float16

from devtools.shell import ROOT
from suite import derived, inputs, models
from support import gpu
from support.engines import loadstone_session
from support.published import assert_agrees, fetched, generate

HEAVY = re.compile("Conv|MatMul|Gemm|Attention|Norm|Softmax|Pool|Resize")
PAGE = (ROOT / "docs" / "gpu.md").read_text(encoding="utf-8")
COUNTS = ("parts", "submissions", "uploads", "downloads")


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
    assert [len(on_gpu), len(on_cpu), *(statistics[count] for count in COUNTS)] == documented(name)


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


@pytest.mark.full
@pytest.mark.parametrize(
    ("model", "feed"),
    [
        (models.piper, lambda: inputs.phonemes(9, noise=0)),
        (models.magika, lambda: inputs.file_bytes(2)),
        (models.silero_vad, lambda: inputs.audio_chunk(3)),
    ],
    ids=["piper", "magika", "silero"],
)
def test_a_model_with_branches_or_nodes_for_the_cpu(model, feed):
    session = gpu.gpu_session(fetched(model))
    assert_agrees(session.run(None, feed()), loadstone_session(model()).run(None, feed()))
    assert [node for node in gpu.nodes_at(session, "cpu") if re.search("Conv|MatMul|Gemm", node.op_type)] == []
