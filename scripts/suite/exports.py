"""Exports a model with PyTorch's own exporters: exports.py KIND SOURCE OUTPUT

SOURCE is the downloaded weights, or for a model with seeded weights its architecture or size: "small" or "full".
"""

from __future__ import annotations

import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch

Axes = dict[int, str]


class Function(torch.nn.Module):  # type: ignore[misc]
    """A model with the plain arguments and results that an export needs."""

    def __init__(self, model: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.call = model.eval(), call

    def forward(self, *arguments: Any) -> Any:
        return self.call(*arguments)


def trace(model: Any, inputs: dict[str, tuple[Any, Axes]], outputs: dict[str, Axes], file: Path) -> None:
    """With the older exporter, which made most published models. Each input is an example and its free axes."""
    torch.onnx.export(
        model.eval(),
        tuple(example for example, _ in inputs.values()),
        str(file),
        input_names=list(inputs),
        output_names=list(outputs),
        dynamic_axes={name: axes for name, (_, axes) in inputs.items()} | outputs,
        opset_version=17,
        dynamo=False,
    )


def resnet50(source: str, file: Path) -> None:
    """The newer exporter's optimizer gives two convolutions of this model one bias, which no engine can run."""
    import timm

    model = timm.create_model("resnet50.a1_in1k", pretrained=True, pretrained_cfg_overlay={"file": source})
    image = torch.zeros(2, 3, 224, 224), {0: "batch", 2: "height", 3: "width"}
    trace(model, {"image": image}, {"logits": {0: "batch"}}, file)


def _settle(model: Any, *sides: int) -> None:
    """Gives each branch of a seeded model a real scale, and each batch norm real statistics."""
    for name, parameter in model.named_parameters():
        if parameter.ndim == 1 and name.endswith(("weight", "gamma")):
            parameter.uniform_(0.5, 1)
    blocks = torch.nn.functional.interpolate(torch.randn(4, 3, *(max(side // 16, 1) for side in sides)), sides)
    torch.optim.swa_utils.update_bn([blocks + torch.randn(4, 3, *sides) / 2], model)


def classifier(architecture: str, file: Path) -> None:
    """One of timm's, with seeded weights."""
    import timm

    model = timm.create_model(architecture)
    _settle(model, 224, 224)
    trace(model, {"image": (torch.zeros(2, 3, 224, 224), {0: "batch"})}, {"logits": {0: "batch"}}, file)


def segmenter(architecture: str, file: Path) -> None:
    """One of torchvision's, with seeded weights."""
    import torchvision

    model = torchvision.models.get_model(architecture, weights_backbone=None)
    _settle(model, 128, 128)
    image = torch.zeros(1, 3, 128, 128), {2: "height", 3: "width"}
    trace(Function(model, lambda x: model(x)["out"]), {"image": image}, {"classes": image[1]}, file)


def ssdlite(part: str, file: Path) -> None:
    """With seeded weights. The "whole" one chooses boxes too, and the "heads" give every box and score."""
    import torchvision

    model = torchvision.models.get_model("ssdlite320_mobilenet_v3_large", weights_backbone=None)
    heads = Function(model, lambda x: tuple(model.head(list(model.backbone(x).values())).values()))
    _settle(heads, 320, 320)
    image: dict[str, tuple[Any, Axes]] = {"image": (torch.randn(1, 3, 320, 320), {})}
    if part == "heads":
        trace(heads, image, {"offsets": {}, "logits": {}}, file)
    else:
        whole = Function(model, lambda x: tuple(model([x[0]])[0].values()))
        trace(whole, image, {name: {0: "count"} for name in ("boxes", "scores", "labels")}, file)


def video_classifier(architecture: str, file: Path) -> None:
    """One of torchvision's, with seeded weights."""
    import torchvision

    model = torchvision.models.get_model(architecture)
    _settle(model, 4, 64, 64)
    trace(model, {"clip": (torch.zeros(1, 3, 8, 112, 112), {})}, {"logits": {}}, file)


def line_recognizer(_: str, file: Path) -> None:
    """A small CRNN with seeded weights: convolutions, and two bidirectional LSTMs along the line."""
    nn = torch.nn
    stem = nn.Sequential()
    for inputs, outputs, stride in ((3, 32, 2), (32, 64, 2), (64, 128, (2, 1)), (128, 128, (2, 1))):
        stem.extend([nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU()])
    _settle(stem, 32, 320)
    lstm, letters = nn.LSTM(256, 256, 2, bidirectional=True), nn.Linear(512, 1000)
    model = Function(
        nn.ModuleList([stem, lstm, letters]), lambda x: letters(lstm(stem(x).flatten(1, 2).permute(2, 0, 1))[0])
    )
    trace(model, {"image": (torch.zeros(1, 3, 32, 320), {3: "width"})}, {"logits": {0: "steps"}}, file)


def vit(source: str, file: Path) -> None:
    """With the newer exporter, so that its spellings are tested too."""
    import transformers

    model = transformers.ViTForImageClassification.from_pretrained(source)
    torch.onnx.export(
        Function(model, lambda image: model(image).logits).eval(),
        (torch.zeros(2, 3, 224, 224),),
        file,
        input_names=["image"],
        output_names=["logits"],
        dynamic_shapes={"arguments": ({0: "batch"},)},
        external_data=False,
        verbose=False,
    )


def whisper_encoder(source: str, file: Path) -> None:
    import transformers

    model = transformers.WhisperModel.from_pretrained(source).encoder
    features = torch.zeros(1, 80, 3000), {0: "batch"}
    trace(Function(model, lambda x: model(x)[0]), {"features": features}, {"states": {0: "batch"}}, file)


def encoder(source: str, file: Path) -> None:
    import transformers

    settings = transformers.AutoConfig.from_pretrained(source)
    settings.use_pretrained_backbone = False  # The weights include it.
    model = transformers.AutoModel.from_pretrained(source, config=settings)
    model = model.encoder if settings.model_type == "t5" else model
    tokens = torch.ones(2, 8, dtype=torch.int64), {0: "batch", 1: "sequence"}
    examples: dict[str, dict[str, tuple[Any, Axes]]] = {
        "input_ids": {"input_ids": tokens, "attention_mask": tokens},
        "pixel_values": {"image": (torch.zeros(1, 3, 224, 224), {0: "batch", 2: "height", 3: "width"})},
        "input_values": {"sound": (torch.zeros(1, 16000), {0: "batch", 1: "samples"})},
    }
    trace(Function(model, lambda *given: model(*given)[0]), examples[model.main_input_name], {"states": {}}, file)


def text_generator(source: str, file: Path) -> None:
    """With a key-value cache, under the names that Hugging Face's exports have."""
    import transformers

    if source == "small":
        sizes = {"hidden_size": 96, "intermediate_size": 256, "num_attention_heads": 6, "num_key_value_heads": 2}
        settings = transformers.LlamaConfig(vocab_size=1000, num_hidden_layers=3, initializer_range=0.1, **sizes)
        model = transformers.LlamaForCausalLM(settings)
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)

    def step(ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
        keys = torch.arange(mask.shape[1])
        visible = (keys <= keys[past[0].shape[2] :, None]) & mask[:, None, None].bool()
        bias = torch.where(visible, 0.0, torch.finfo(torch.float32).min)
        cache = transformers.DynamicCache.from_legacy_cache(tuple(zip(past[::2], past[1::2], strict=True)))
        result = model(input_ids=ids, attention_mask=bias, position_ids=positions, past_key_values=cache)
        return result.logits, *(part for layer in result.past_key_values.to_legacy_cache() for part in layer)

    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    past = torch.zeros(2, heads, 5, config.hidden_size // config.num_attention_heads), {0: "batch", 2: "past"}
    tokens = torch.ones(2, 3, dtype=torch.int64), {0: "batch", 1: "sequence"}
    mask = torch.ones(2, 8, dtype=torch.int64), {0: "batch", 1: "total"}
    parts = [f"{layer}.{part}" for layer in range(config.num_hidden_layers) for part in ("key", "value")]
    inputs = {"input_ids": tokens, "attention_mask": mask, "position_ids": tokens}
    outputs = {"logits": tokens[1]} | {f"present.{part}": {0: "batch", 2: "total"} for part in parts}
    trace(Function(model, step), inputs | {f"past_key_values.{part}": past for part in parts}, outputs, file)


def diffusion_text_encoder(size: str, file: Path) -> None:
    import transformers

    width, layers, heads = (768, 12, 12) if size == "full" else (32, 2, 4)
    sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_hidden_layers": layers}
    model = transformers.CLIPTextModel(transformers.CLIPTextConfig(num_attention_heads=heads, **sizes))
    ids = torch.ones(1, 77, dtype=torch.int32), {0: "batch"}
    outputs = {"last_hidden_state": ids[1], "pooler_output": ids[1]}
    trace(Function(model, lambda x: model(x)[:2]), {"input_ids": ids}, outputs, file)


LATENT_AXES = {0: "batch", 1: "channels", 2: "height", 3: "width"}


def diffusion_unet(size: str, file: Path) -> None:
    import diffusers

    widths, text = ((320, 640, 1280, 1280), 768) if size == "full" else ((32, 64, 64, 64), 32)
    layers = 2 if size == "full" else 1
    model = diffusers.UNet2DConditionModel(block_out_channels=widths, cross_attention_dim=text, layers_per_block=layers)
    inputs = {
        "sample": (torch.zeros(2, 4, 16, 16), LATENT_AXES),
        "timestep": (torch.zeros(2), {0: "batch"}),
        "encoder_hidden_states": (torch.zeros(2, 77, text), {0: "batch", 1: "sequence"}),
    }
    trace(Function(model, lambda *arguments: model(*arguments).sample), inputs, {"out_sample": LATENT_AXES}, file)


def diffusion_decoder(size: str, file: Path) -> None:
    import diffusers

    model = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(128, 256, 512, 512) if size == "full" else (32, 32, 64, 64),
        layers_per_block=2 if size == "full" else 1,
    )
    latent = torch.zeros(1, 4, 8, 8), LATENT_AXES
    trace(Function(model, lambda x: model.decode(x).sample), {"latent_sample": latent}, {"sample": LATENT_AXES}, file)


def main(kind: str, source: str, output: Path) -> None:
    """A model of over 2 GB gets one file of external data. The output appears only when it is whole."""
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory(dir=output.parent) as folder, torch.no_grad():
        draft = Path(folder) / output.name
        globals()[kind](source, draft)
        if len(list(draft.parent.iterdir())) > 1:
            data = f"{output.name}_data"
            onnx.save(onnx.load(draft), draft, save_as_external_data=True, location=data)
            draft.with_name(data).replace(output.with_name(data))
        draft.replace(output)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
