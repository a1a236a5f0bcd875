"""The rest of the suite, a chat model and Stable Diffusion agree with ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from suite import derived, inputs, models
from suite.agreement import TOLERANCE, disagreement
from support.engines import loadstone_session, ort_session, run_loadstone, run_ort
from support.published import assert_agrees, check_against_ort, check_approximation, empty_cache, fetched, generate

full = pytest.mark.full


@pytest.mark.parametrize(
    ("model", "feeds"),
    [
        pytest.param(models.vit, lambda: [inputs.images(2, 224, 224)], id="vit", marks=full),
        pytest.param(models.whisper_encoder, lambda: [inputs.spectrogram(1)], id="whisper", marks=full),
        pytest.param(models.piper, lambda: [inputs.phonemes(9, noise=0)], id="piper"),
        pytest.param(
            derived.steady_piper, lambda: [derived.steady_piper_feed(inputs.phonemes(60, noise=0))], id="steady-piper"
        ),
        pytest.param(lambda: models.pp_ocr("det"), lambda: [inputs.page(320, 480), inputs.page(64, 96)], id="ocr-det"),
        pytest.param(
            lambda: models.pp_ocr("rec"),
            lambda: [inputs.page(48, 320), inputs.image_named("x", 3, 48, 100)],
            id="ocr-rec",
        ),
        pytest.param(models.magika, lambda: [inputs.file_bytes(1), inputs.file_bytes(5)], id="magika"),
        pytest.param(derived.boosted_trees, lambda: [inputs.table_rows(1), inputs.table_rows(10000)], id="trees"),
    ],
)
def test_agrees_with_ort(model, feeds):
    check_against_ort(fetched(model), *feeds())


def test_the_page_looks_like_text_to_the_detector():
    (chances,) = run_loadstone(fetched(lambda: models.pp_ocr("det")), inputs.page(320, 480))
    assert 0.05 < (chances > 0.5).mean() < 0.8


def test_piper_with_noise_speaks_as_long_and_as_loud_as_on_ort():
    def measures(session):
        takes = [session.run(None, inputs.phonemes(60))[0] for _ in range(12)]
        assert len({take.tobytes() for take in takes}) == len(takes)
        return np.mean([take.size for take in takes]), np.mean([take.std() for take in takes])

    model = fetched(models.piper)
    assert measures(loadstone_session(model)) == pytest.approx(measures(ort_session(model)), rel=0.25)


@full
def test_kokoro():
    feed = inputs.styled_phonemes(20)
    assert run_loadstone(fetched(models.kokoro), feed)[0].shape == run_ort(models.kokoro(), feed)[0].shape
    check_against_ort(derived.steady_kokoro(), derived.steady_kokoro_feed(feed))


def test_minilm_int8():
    counts = check_approximation(fetched(models.minilm_int8), fetched(models.minilm), inputs.tokens(8, 128))
    assert counts["loadstone.IntegerMatMul"] == 36


def test_resnet50_int8_stays_in_bytes():
    counts = check_approximation(fetched(derived.resnet50_int8), fetched(models.resnet50), inputs.images(8, 224, 224))
    assert (
        counts["loadstone.IntegerConv"],
        counts["loadstone.QuantizedBinary"],
        counts["loadstone.IntegerMatMul"],
    ) == (53, 16, 1)
    assert counts["Transpose"] <= 2
    assert counts["QuantizeLinear"] <= 2


@pytest.mark.parametrize(
    "model",
    [
        models.small_llama,
        *(pytest.param(model, marks=full) for model in (models.smollm2, models.distilgpt2, derived.distilgpt2_4bit)),
    ],
    ids=lambda model: model.__name__,
)
def test_32_greedy_tokens_with_a_cache(model):
    prompt = [504, 257, 995, 318, 262, 11, 290]
    (tokens, logits), (expected_tokens, expected_logits) = (
        generate(start(fetched(model)), prompt) for start in (loadstone_session, ort_session)
    )
    assert tokens == expected_tokens
    assert len(set(tokens)) > 4
    assert_agrees(logits, expected_logits)


@full
@pytest.mark.parametrize("model", [models.distilgpt2, derived.distilgpt2_4bit], ids=lambda model: model.__name__)
def test_one_token_after_900(model):
    oracle = ort_session(fetched(model))
    ids = np.random.default_rng(0).integers(0, 50000, (1, 901))
    cache = empty_cache(oracle)
    past = oracle.run(None, inputs.text_step(ids[:, :900], cache))[1:]
    check_against_ort(model(), inputs.text_step(ids[:, 900:], dict(zip(cache, past, strict=True))))


@pytest.mark.parametrize("part", ["text_encoder", "unet", "decoder"])
def test_small_stable_diffusion(part):
    check_against_ort(models.stable_diffusion(part, "small"), *(inputs.diffusion(part, size, 32) for size in (64, 192)))


@pytest.mark.parametrize("part", ["text_encoder", "unet", "decoder"])
def test_one_wrong_layer_of_a_seeded_model_would_be_noticed(part):
    model, feed = onnx.load(models.stable_diffusion(part, "small")), inputs.diffusion(part, 128, 32)
    expected = run_ort(model, feed)[0]
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    layers = [
        node.input[1] for node in model.graph.node if node.op_type in ("Conv", "MatMul") and node.input[1] in weights
    ]
    for name in layers[:: len(layers) // 6]:
        right = numpy_helper.to_array(weights[name])
        weights[name].CopyFrom(numpy_helper.from_array(np.roll(right, 1, axis=0), name))
        assert disagreement(run_loadstone(model, feed)[0], expected) > TOLERANCE, name
        weights[name].CopyFrom(numpy_helper.from_array(right, name))
