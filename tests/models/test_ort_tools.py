"""What ONNX Runtime's quantizers and optimizers make of the suite's models runs, and agrees."""

import platform

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization
from onnxruntime.transformers import float16, optimizer
from onnxruntime.transformers.fusion_options import FusionOptions

from suite import derived, inputs, models
from support.engines import loadstone_session, ort_session, saved_by
from support.published import assert_agrees, check_against_ort, check_approximation, fetched, generate

pytestmark = pytest.mark.filterwarnings("ignore")
full = pytest.mark.full
SIGNED, UNSIGNED = quantization.QuantType.QInt8, quantization.QuantType.QUInt8
TOKENS = inputs.tokens(4, 48)
IMAGES = inputs.images(8, 128, 128)


@pytest.fixture
def made(tmp_path):
    return tmp_path / "made.onnx"


def operators_in(path):
    return {node.op_type for node in onnx.load(path).graph.node}


def newer_minilm(beside):
    """The quantizers raise the number of a model's opset without converting its nodes."""
    path = beside.with_name("newer.onnx")
    onnx.save(onnx.version_converter.convert_version(onnx.load(fetched(models.minilm)), 21), path)
    return path


def optimized_bert(path, multi_head=False):
    options = FusionOptions("bert")
    options.use_multi_head_attention = multi_head
    optimizer.optimize_model(str(fetched(models.minilm)), "bert", 12, 384, options, opt_level=0).save_model_to_file(
        str(path)
    )
    return path


@pytest.mark.parametrize("multi_head", [False, pytest.param(True, marks=full)])
def test_transformer_optimizer(made, multi_head):
    fused = {"MultiHeadAttention" if multi_head else "Attention", "SkipLayerNormalization", "BiasGelu"}
    assert fused <= operators_in(optimized_bert(made, multi_head))
    check_against_ort(made, TOKENS, inputs.tokens(1, 1))


@full
@pytest.mark.parametrize(
    ("model", "kind", "heads", "width", "feed"),
    [
        (models.vit, "vit", 12, 768, inputs.images(1, 224, 224)),
        (models.whisper_encoder, "bart", 6, 384, inputs.spectrogram(1)),
    ],
    ids=["vit", "whisper"],
)
def test_transformer_optimizer_on_other_encoders(made, model, kind, heads, width, feed):
    optimizer.optimize_model(str(fetched(model)), kind, heads, width, opt_level=0).save_model_to_file(str(made))
    assert "SkipLayerNormalization" in operators_in(made)
    check_against_ort(made, feed)


@pytest.mark.parametrize(
    ("model", "heads", "width"),
    [(models.small_llama, 6, 96), pytest.param(models.distilgpt2, 12, 768, marks=full)],
    ids=["llama", "gpt2"],
)
def test_transformer_optimizer_on_text_generators(made, model, heads, width):
    optimizer.optimize_model(str(fetched(model)), "gpt2", heads, width, opt_level=0).save_model_to_file(str(made))
    assert operators_in(made) & {"SkipSimplifiedLayerNormalization", "FastGelu"}
    assert_agrees(*(generate(start(made), [5, 7, 11], 8)[1] for start in (loadstone_session, ort_session)))


@full
@pytest.mark.parametrize(
    ("part", "kind", "marks"),
    [
        ("unet", "unet", {"NhwcConv", "GroupNorm", "MultiHeadAttention", "BiasSplitGelu"}),
        ("decoder", "vae", {"NhwcConv", "GroupNorm"}),
        ("text_encoder", "clip", {"SkipLayerNormalization"}),
    ],
)
def test_stable_diffusion_after_the_optimizer(made, monkeypatch, part, kind, marks):
    """ONNX Runtime runs these operators only on a GPU, so the original gives the answer."""
    # The optimizer's own count of heads fails with NumPy 2.4, so it is given the number.
    monkeypatch.setattr("fusion_attention_unet.FusionAttentionUnet.get_num_heads", lambda *_: 8)
    model, feed = fetched(models.stable_diffusion, part, "small"), inputs.diffusion(part, 128, 32)
    optimizer.optimize_model(str(model), kind, opt_level=0).save_model_to_file(str(made))
    assert marks <= operators_in(made)
    assert_agrees(loadstone_session(made).run(None, feed), ort_session(model).run(None, feed))


@pytest.mark.parametrize(
    ("model", "feed", "fused"),
    [(models.minilm, TOKENS, "FusedMatMul"), (models.resnet50, IMAGES, "FusedConv")],
    ids=["minilm", "resnet50"],
)
def test_graph_optimizer(made, model, feed, fused):
    assert fused in operators_in(saved_by(onnxruntime, fetched(model), made, "ORT_ENABLE_EXTENDED"))
    check_against_ort(made, feed)


def test_a_network_saved_at_the_highest_level_runs_on_the_same_kernels(made):
    counts = check_against_ort(saved_by(onnxruntime, fetched(models.resnet50), made), IMAGES)
    assert counts["loadstone.Conv"] == 53
    assert counts.get("Transpose", 0) <= loadstone_session(models.resnet50()).get_operator_counts()["Transpose"]


@full
def test_a_network_saved_on_the_other_kind_of_processor_gives_the_same(made):
    model = onnx.load(saved_by(onnxruntime, fetched(models.resnet50), made))
    has_avx512 = np._core._multiarray_umath.__cpu_features__.get("AVX512F")
    block, other = (8, 16) if platform.machine() == "x86_64" and not has_avx512 else (16, 8)
    names = {node.input[1] for node in model.graph.node if node.domain.endswith("nchwc") and node.op_type == "Conv"}
    for tensor in (tensor for tensor in model.graph.initializer if tensor.name in names):
        outputs, inputs = tensor.dims[:2]
        old, new = (block, other) if inputs > 3 else (1, 1)
        tiles = onnx.numpy_helper.to_array(tensor).reshape(outputs // block, inputs // old, -1, old, block)
        plain = tiles.transpose(0, 4, 1, 3, 2).reshape(outputs // other, other, inputs // new, new, -1)
        tensor.raw_data = plain.transpose(0, 2, 4, 3, 1).tobytes()
    assert_agrees(loadstone_session(model).run(None, IMAGES), ort_session(made).run(None, IMAGES))


def test_dynamic_quantization_of_an_optimized_transformer(made, tmp_path):
    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(
        optimized_bert(made), tmp_path / "int8.onnx", weight_type=UNSIGNED, extra_options=extra
    )
    saved_by(onnxruntime, tmp_path / "int8.onnx", made, "ORT_ENABLE_EXTENDED")
    assert {"QAttention", "DynamicQuantizeMatMul"} <= operators_in(made)
    assert check_approximation(made, models.minilm(), TOKENS)["loadstone.IntegerMatMul"] == 24


@full
def test_dynamic_quantization_of_convolutions(made):
    quantization.quantize_dynamic(fetched(models.resnet50), made, weight_type=UNSIGNED)
    assert check_approximation(made, models.resnet50(), IMAGES)["loadstone.IntegerConv"] == 53


@pytest.mark.parametrize(
    ("form", "activations", "weights"),
    [("QOperator", UNSIGNED, UNSIGNED), pytest.param("QDQ", SIGNED, SIGNED, marks=full)],
)
def test_static_quantization_of_resnet50(made, form, activations, weights):
    derived.quantize_statically(
        fetched(models.resnet50), made, [IMAGES], form, activation_type=activations, weight_type=weights
    )
    assert form == "QDQ" or {"QLinearConv", "QLinearAdd", "QLinearGlobalAveragePool", "QGemm"} <= operators_in(made)
    assert check_approximation(made, models.resnet50(), IMAGES)["loadstone.IntegerConv"] == 53


@full
@pytest.mark.parametrize("form", ["QOperator", "QDQ"])
def test_static_quantization_of_minilm(made, form):
    options = {"op_types_to_quantize": ["MatMul", "Gather", "Transpose", "Reshape"], "weight_type": UNSIGNED}
    derived.quantize_statically(newer_minilm(made), made, [TOKENS], form, **options)
    assert check_approximation(made, models.minilm(), TOKENS)["loadstone.IntegerMatMul"] == 48


@pytest.mark.parametrize(
    "options",
    [
        {"op_types_to_quantize": ("MatMul", "Gather"), "quant_axes": (("MatMul", 0), ("Gather", 1))},
        {"quant_format": quantization.QuantFormat.QDQ},
        pytest.param({"bits": 8, "is_symmetric": True}, marks=full),
    ],
    ids=["with-gather", "qdq", "8-bit"],
)
def test_weight_quantization(made, options):
    derived.quantize_weights(newer_minilm(made), made, **options)
    assert check_against_ort(made, TOKENS, inputs.tokens(1, 1))["com.microsoft.MatMulNBits"] == 36


@pytest.mark.parametrize(
    ("model", "feed", "products"),
    [(models.minilm, TOKENS, "loadstone.MatMul"), (models.resnet50, IMAGES, "loadstone.Conv")],
    ids=["minilm", "resnet50"],
)
def test_float16_runs_on_the_float32_kernels(made, model, feed, products):
    onnx.save(float16.convert_float_to_float16(onnx.load(fetched(model)), keep_io_types=True), made)
    counts = check_approximation(made, model(), feed)
    assert counts[products] == loadstone_session(model()).get_operator_counts()[products]


def test_quantized_results_do_not_depend_on_the_thread_count():
    for model, feed in ((models.minilm_int8, TOKENS), (derived.resnet50_int8, IMAGES)):
        alone, shared = (loadstone_session(fetched(model), threads=threads).run(None, feed)[0] for threads in (1, 3))
        assert np.array_equal(alone, shared)
