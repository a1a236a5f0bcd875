"""The models that are timed, with their inputs and what makes their outputs agree."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from suite import derived, inputs, models

Model = Callable[[], Path]

GENERATION = "fp32 text generation"
ENCODERS = "fp32 transformer encoders"
DENSE = "ResNet-50; int8 and 4-bit models"
OCR_AND_SPEECH = "OCR and speech synthesis"
SMALL = "Small and streaming models; trees"
VISION = "Mobile and 3-D vision"
OTHER = "Other"


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    model: Model
    feed: Callable[[], inputs.Feed]
    # For a model that rounds its activations to bytes: the float model that each engine's error is measured against.
    exact: Model | None = None
    # For a model that blows rounding up: the variant on which the engines must agree.
    checked_as: Case | None = None
    counts: bool = True  # In the means.


def _next_token(name: str, kind: str, model: Model, past: int) -> Case:
    return Case(f"{name}, {past} past tokens", kind, model, lambda: inputs.next_token(model(), past))


def _classifier(name: str, architecture: str, kind: str = OTHER) -> Case:
    return Case(name, kind, lambda: models.classifier(architecture), lambda: inputs.images(1, 224, 224))


# With seeded weights, many boxes have nearly the same score, and rounding decides which are kept.
_SSD_HEADS = Case("SSDLite", VISION, lambda: models.ssdlite("heads"), lambda: inputs.images(1, 320, 320))
_STEADY_KOKORO = Case(
    "Kokoro", OCR_AND_SPEECH, derived.steady_kokoro, lambda: derived.steady_kokoro_feed(inputs.styled_phonemes(30))
)
_STEADY_PIPER = Case(
    "Piper", OCR_AND_SPEECH, derived.steady_piper, lambda: derived.steady_piper_feed(inputs.phonemes(100, noise=0))
)

SUITE = (
    Case("MiniLM, 1x16", ENCODERS, models.minilm, lambda: inputs.tokens(1, 16)),
    Case("MiniLM, 8x128", ENCODERS, models.minilm, lambda: inputs.tokens(8, 128)),
    Case("ViT-B/16", ENCODERS, models.vit, lambda: inputs.images(1, 224, 224)),
    Case("Whisper tiny encoder", ENCODERS, models.whisper_encoder, lambda: inputs.spectrogram(1)),
    _next_token("distilgpt2", GENERATION, models.distilgpt2, 32),
    _next_token("distilgpt2", GENERATION, models.distilgpt2, 900),
    Case("ResNet-50", DENSE, models.resnet50, lambda: inputs.images(1, 224, 224)),
    Case("ResNet-50 int8", DENSE, derived.resnet50_int8, lambda: inputs.images(1, 224, 224), models.resnet50),
    Case("MiniLM int8, 1x16", DENSE, models.minilm_int8, lambda: inputs.tokens(1, 16), models.minilm),
    Case("MiniLM int8, 8x128", DENSE, models.minilm_int8, lambda: inputs.tokens(8, 128), models.minilm),
    _next_token("distilgpt2 4-bit", DENSE, derived.distilgpt2_4bit, 32),
    _next_token("distilgpt2 4-bit", DENSE, derived.distilgpt2_4bit, 900),
    Case("Piper", OCR_AND_SPEECH, models.piper, lambda: inputs.phonemes(100, noise=0), checked_as=_STEADY_PIPER),
    Case("Kokoro", OCR_AND_SPEECH, models.kokoro, lambda: inputs.styled_phonemes(30), checked_as=_STEADY_KOKORO),
    Case("PP-OCR detector", OCR_AND_SPEECH, lambda: models.pp_ocr("det"), lambda: inputs.page(480, 640)),
    Case("PP-OCR recognizer", OCR_AND_SPEECH, lambda: models.pp_ocr("rec"), lambda: inputs.page(48, 320)),
    Case(
        "CRNN int8",
        OCR_AND_SPEECH,
        derived.line_recognizer_int8,
        lambda: inputs.images(1, 32, 320),
        models.line_recognizer,
    ),
    _classifier("MobileNetV3", "mobilenetv3_large_100", VISION),
    Case("DeepLabV3", VISION, models.deeplab_v3, lambda: inputs.images(1, 520, 520)),
    replace(_SSD_HEADS, model=lambda: models.ssdlite("whole"), checked_as=_SSD_HEADS),
    Case("3-D ResNet-18", VISION, models.resnet18_3d, lambda: inputs.clip(8, 112)),
    Case("Silero VAD", SMALL, models.silero_vad, lambda: inputs.audio_chunk(1)),
    Case("Magika", SMALL, models.magika, lambda: inputs.file_bytes(1)),
    Case("300 trees, 1 row", SMALL, derived.boosted_trees, lambda: inputs.table_rows(1)),
    Case("300 trees, 10,000 rows", SMALL, derived.boosted_trees, lambda: inputs.table_rows(10000)),
)


def _diffusion(name: str, part: str) -> Case:
    return Case(name, OTHER, lambda: models.stable_diffusion(part, "small"), lambda: inputs.diffusion(part, 256, 32))


OTHERS = (
    _classifier("MobileNetV2", "mobilenetv2_100"),
    _classifier("EfficientNet-B0", "efficientnet_b0"),
    _classifier("RegNetY-800MF", "regnety_008"),
    _classifier("ResNet-18", "resnet18"),
    _classifier("DenseNet-121", "densenet121"),
    _classifier("Inception-v3", "inception_v3"),
    _classifier("CSP Darknet", "cs3darknet_s"),
    _classifier("ConvNeXt Atto", "convnext_atto"),
    _classifier("Swin-T", "swin_tiny_patch4_window7_224"),
    _diffusion("Small diffusion UNet", "unet"),
    _diffusion("Small diffusion decoder", "decoder"),
    _next_token("SmolLM2-135M", OTHER, models.smollm2, 200),
    _next_token("SmolLM2-135M 4-bit", OTHER, derived.smollm2_4bit, 200),
    Case("Random forest, 1,000 rows", OTHER, derived.random_forest, lambda: inputs.table_rows(1000)),
)


def _encoder(name: str, repository: str, feed: Callable[[], inputs.Feed]) -> Case:
    return Case(name, OTHER, lambda: models.encoder(repository), feed)


# Nothing is tuned on these. Once one is, it moves to the others, and another takes its place.
UNSEEN = (
    _encoder(
        "DistilBERT, 1x128",
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        lambda: inputs.masked_tokens(128),
    ),
    _encoder("MPNet, 1x32", "sentence-transformers/all-mpnet-base-v2", lambda: inputs.masked_tokens(32)),
    _encoder("T5-small encoder, 1x64", "google-t5/t5-small", lambda: inputs.masked_tokens(64)),
    _encoder("DINOv2 small", "facebook/dinov2-small", lambda: inputs.images(1, 224, 224)),
    _encoder("DETR, 480x640", "facebook/detr-resnet-50", lambda: inputs.images(1, 480, 640)),
    _encoder("wav2vec 2.0, 3 s", "facebook/wav2vec2-base-960h", lambda: inputs.sound(3)),
    _classifier("ResNeXt-50", "resnext50_32x4d"),
    _classifier("MobileViT-XS", "mobilevit_xs"),
    _classifier("GhostNet", "ghostnet_100"),
    _classifier("EfficientNetV2-B0", "tf_efficientnetv2_b0"),
)

# After each small case come those with ten times its batch, sequence length or trees.
TENFOLD = (
    Case("ResNet-50, batch 1", DENSE, models.resnet50, lambda: inputs.images(1, 224, 224)),
    Case("ResNet-50, batch 10", DENSE, models.resnet50, lambda: inputs.images(10, 224, 224)),
    Case("MiniLM, 1x50", ENCODERS, models.minilm, lambda: inputs.tokens(1, 50)),
    Case("MiniLM, 10x50", ENCODERS, models.minilm, lambda: inputs.tokens(10, 50)),
    Case("MiniLM, 1x500", ENCODERS, models.minilm, lambda: inputs.tokens(1, 500)),
    _next_token("distilgpt2", GENERATION, models.distilgpt2, 100),
    _next_token("distilgpt2", GENERATION, models.distilgpt2, 1000),
    Case("300 trees, 1,000 rows", SMALL, derived.boosted_trees, lambda: inputs.table_rows(1000)),
    Case("3,000 trees, 1,000 rows", SMALL, derived.many_boosted_trees, lambda: inputs.table_rows(1000)),
)


def with_unsigned_twins(group: Sequence[Case]) -> tuple[Case, ...]:
    """Each int8 model is still shown, but the one that counts is its twin with uint8 weights."""
    result: list[Case] = []
    for case in group:
        result.append(replace(case, counts=case.exact is None))
        if case.exact:
            twin = functools.partial(derived.with_unsigned_weights, case.model)
            result.append(replace(case, name=f"{case.name}, uint8 weights", model=twin))
    return tuple(result)
