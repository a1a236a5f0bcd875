"""The suite's models as ONNX Runtime saves them, and as Loadstone does."""

import numpy as np
import pytest

import loadstone
from suite import derived, inputs, models
from support.build import floats
from support.engines import loadstone_session, onnxruntime, ort_session, saved_by
from support.published import assert_agrees, check_approximation, empty_cache, fetched

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]

LEVELS = ["ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"]
SILERO = {"input": floats(1, 576) / 8, "state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16000)}
PROMPT = [[504, 257, 995, 318, 262]]


def first_step(model):
    return inputs.text_step(np.array(PROMPT), empty_cache(ort_session(model)))


EXACT = {
    "minilm": (models.minilm, lambda _: inputs.tokens(2, 24)),
    "resnet50": (models.resnet50, lambda _: inputs.images(1, 128, 128)),
    "vit": (models.vit, lambda _: inputs.images(1, 224, 224)),
    "whisper": (models.whisper_encoder, lambda _: inputs.spectrogram(1)),
    "distilgpt2": (models.distilgpt2, first_step),
    "distilgpt2-4bit": (derived.distilgpt2_4bit, first_step),
    "piper": (derived.steady_piper, lambda _: derived.steady_piper_feed(inputs.phonemes(20, noise=0))),
    "kokoro": (derived.steady_kokoro, lambda _: derived.steady_kokoro_feed(inputs.styled_phonemes(12))),
    "ocr-det": (lambda: models.pp_ocr("det"), lambda _: inputs.page(64, 96)),
    "ocr-rec": (lambda: models.pp_ocr("rec"), lambda _: inputs.page(48, 320)),
    "magika": (models.magika, lambda _: inputs.file_bytes(2)),
    "silero": (models.silero_vad, lambda _: SILERO),
    "trees": (derived.boosted_trees, lambda _: inputs.table_rows(100)),
}
QUANTIZED = {
    "minilm": (models.minilm_int8, models.minilm, lambda: inputs.tokens(8, 128)),
    "resnet50": (derived.resnet50_int8, models.resnet50, lambda: inputs.images(8, 128, 128)),
}


def saved_forms(model, folder):
    """Each is deleted once it has been used."""
    ways = [(onnxruntime, "onnx", level) for level in LEVELS] + [(onnxruntime, "ort", LEVELS[-1])]
    for engine, suffix, level in (*ways, (loadstone, "onnx", LEVELS[-1])):
        path = saved_by(engine, model, folder / f"{engine.__name__}-{level}.{suffix}", level)
        yield path
        path.unlink()


@pytest.mark.parametrize("name", EXACT)
def test_each_form_agrees_with_ort(tmp_path, name):
    model = fetched(EXACT[name][0])
    feed = EXACT[name][1](model)
    for path in saved_forms(model, tmp_path):
        # What Loadstone saves must also keep the original's answers.
        for theirs in (path, model)[: 1 + path.name.startswith("loadstone")]:
            assert_agrees(loadstone_session(path).run(None, feed), ort_session(theirs).run(None, feed))


@pytest.mark.parametrize("name", QUANTIZED)
def test_each_form_of_a_quantized_model_is_as_close_as_on_ort(tmp_path, name):
    model, exact, feed = QUANTIZED[name]
    for path in saved_forms(fetched(model), tmp_path):
        check_approximation(path, fetched(exact), feed())
