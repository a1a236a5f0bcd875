"""Each function returns a model's path, after downloading or exporting it into .cache/models/ if need be."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from devtools import environments, lanes
from devtools.shell import CACHE, run
from suite.wheels import Unavailable, unpacked_wheel, verified

FOLDER = CACHE / "models"
_MINILM_SETTINGS = {
    "config.json": "7135149f7cffa1a573466c6e4d8423ed73b62fd2332c575bf738a0d033f70df7",
    "tokenizer_config.json": "9261e7d79b44c8195c1cada2b453e55b00aeb81e907a6664974b4d7776172ab3",
    "special_tokens_map.json": "b6d346be366a7d1d48332dbc9fdf3bf8960b5d879522b7799ddba59e76237ee3",
}
# The hashes of config.json and of the weights.
_ENCODERS = {
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": (
        "582122c8f414793d131e10022ce9ba04e3811a9da6389137ee2f18665b4f4d15",
        "7c3919835e442510166d267fe7cbe847e0c51cd26d9ba07b89a57b952b49b8aa",
    ),
    "sentence-transformers/all-mpnet-base-v2": (
        "d46a3e04ded82bba22528424480697d394eeda6a27484e08c5bb2bdf5906cfa0",
        "78c0197b6159d92658e319bc1d72e4c73a9a03dd03815e70e555c5ef05615658",
    ),
    "google-t5/t5-small": (
        "530e25060e3a8d5f7b0fcf53bfea9f3601165161f3b1914676e98d97cf07bcf1",
        "bd944e5f1b3ad9b70dd9d00010a517059e19265671076b8b0a4a58d9491842bc",
    ),
    "facebook/dinov2-small": (
        "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    "facebook/detr-resnet-50": (
        "e7bcf3992363f27717a863f14b193140ad2e41d4338ee012730e58a92cae17e6",
        "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
    ),
    "facebook/wav2vec2-base-960h": (
        "d3ec255c063d9f95057b553b19c20135b259875834a4fe9deb218a6be25b4cf3",
        "8aa76ab2243c81747a1f832954586bc566090c83a0ac167df6f31f0fa917d74a",
    ),
}


def _from_hub(repository: str, name: str, sha256: str) -> Path:
    from huggingface_hub import hf_hub_download

    folder = FOLDER / repository
    if not (folder / name).exists():
        try:
            hf_hub_download(repository, name, local_dir=folder)
        except Exception as error:  # Its errors come from several libraries, and have no common class.
            raise Unavailable(f"{repository} could not be downloaded ({type(error).__name__})") from error
    return verified(folder / name, sha256)


def _from_wheel(requirement: str, inner_folder: str, sha256: str) -> Path:
    """Unpacks one folder of a wheel, without installing it."""
    folder = FOLDER / requirement.replace("==", "-")
    return unpacked_wheel(folder, requirement, ["manylinux_2_28_x86_64"], "3.12", inner_folder, sha256)


def _weights_from_hub(repository: str, config_sha256: str, weights_sha256: str) -> Path:
    _from_hub(repository, "config.json", config_sha256)
    return _from_hub(repository, "model.safetensors", weights_sha256).parent


def _exported(name: str, kind: str, source: Callable[[], Path | str]) -> Path:
    path, script = FOLDER / f"{name}.onnx", Path(__file__).with_name("exports.py")

    def export() -> None:
        weights = source()  # First, so that PyTorch is not installed where they cannot be fetched.
        run(environments.export_python(), script, kind, weights, path)

    return lanes.make_once(path, export)


def minilm() -> Path:
    sha256 = "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e"
    return _from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", sha256)


def minilm_int8() -> Path:
    sha256 = "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
    return _from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", sha256)


def minilm_folder() -> Path:
    """With the settings that Hugging Face's libraries read."""
    for name, sha256 in _MINILM_SETTINGS.items():
        _from_hub("Xenova/all-MiniLM-L6-v2", name, sha256)
    minilm()
    return minilm_tokenizer().parent


def minilm_tokenizer() -> Path:
    sha256 = "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"
    return _from_hub("Xenova/all-MiniLM-L6-v2", "tokenizer.json", sha256)


def resnet50() -> Path:
    sha256 = "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb"
    return _exported("resnet50", "resnet50", lambda: _from_hub("timm/resnet50.a1_in1k", "model.safetensors", sha256))


def classifier(architecture: str) -> Path:
    """An image classifier by its name in timm, with seeded weights."""
    return _exported(architecture, "classifier", lambda: architecture)


def deeplab_v3() -> Path:
    """On MobileNetV3, with seeded weights, as the next three have."""
    return _exported("deeplab_v3", "segmenter", lambda: "deeplabv3_mobilenet_v3_large")


def ssdlite(part: str) -> Path:
    """The "whole" detector, or only its "heads"."""
    return _exported(f"ssdlite_{part}", "ssdlite", lambda: part)


def resnet18_3d() -> Path:
    return _exported("resnet18_3d", "video_classifier", lambda: "r3d_18")


def line_recognizer() -> Path:
    return _exported("line_recognizer", "line_recognizer", lambda: "small")


def vit() -> Path:
    config = "abdf73cc4ce79495a83f32a8c9265daa7a1363f5a3efa4704c88a6e7f45ad19d"
    weights = "1cea07110a4a47edc51420b2dda6f3b8b58e7256e8f44b4ea6aa9696162ccb5d"
    return _exported("vit", "vit", lambda: _weights_from_hub("google/vit-base-patch16-224", config, weights))


def distilgpt2_folder() -> Path:
    """As it is published, for PyTorch."""
    config = "4ec5947c1d59fee6212cdf3b0ec1a53eac02092554c5ff0a733488cbd2c64f3a"
    weights = "e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b"
    _from_hub(
        "distilbert/distilgpt2", "tokenizer.json", "8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6"
    )
    return _weights_from_hub("distilbert/distilgpt2", config, weights)


def distilgpt2() -> Path:
    return _exported("distilgpt2", "text_generator", distilgpt2_folder)


def whisper_encoder() -> Path:
    config = "ffdccec4f3211f4c63310f2b7098f309fe70f3952cedc5e4d11e43f5b2379b98"
    weights = "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395"
    return _exported(
        "whisper_encoder", "whisper_encoder", lambda: _weights_from_hub("openai/whisper-tiny", config, weights)
    )


def encoder(repository: str) -> Path:
    """A model of text, images or sound from Hugging Face, up to its last hidden states."""
    return _exported(repository.split("/")[1], "encoder", lambda: _weights_from_hub(repository, *_ENCODERS[repository]))


def smollm2() -> Path:
    config = "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a"
    weights = "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"
    return _exported(
        "smollm2", "text_generator", lambda: _weights_from_hub("HuggingFaceTB/SmolLM2-135M-Instruct", config, weights)
    )


def small_llama() -> Path:
    """With seeded weights."""
    return _exported("small_llama", "text_generator", lambda: "small")


def stable_diffusion(part: str, size: str) -> Path:
    """The "text_encoder", "unet" or "decoder", with seeded weights. It is "small", or "full" as in version 1.5."""
    return _exported(f"diffusion_{part}_{size}", f"diffusion_{part}", lambda: size)


def piper() -> Path:
    sha256 = "6f52a751e2349abe7a76735eb09dc1875298c77ea2342ffd2fef79ff81b87f22"
    return _from_hub("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", sha256)


def piper_settings() -> Path:
    sha256 = "141d612cc0a95ed7efc1ca936b845c2364967f2e9217c5dbfcf69fc4d6c65860"
    return _from_hub("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx.json", sha256)


def kokoro() -> Path:
    sha256 = "8fbea51ea711f2af382e88c833d9e288c6dc82ce5e98421ea61c058ce21a34cb"
    return _from_hub("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx", sha256)


def pp_ocr(part: str) -> Path:
    """The detector "det" or the recognizer "rec"."""
    sha256 = "2fc34e26cd0f48514804a94f8832283039c7334076bff60768b1fed9ad068050"
    return _from_wheel("rapidocr==3.10.0", "rapidocr/models/", sha256) / f"PP-OCRv6_{part}_small.onnx"


def magika() -> Path:
    sha256 = "3e9b49134e8116ee40b431664dcbed9e199413efddcce1a173c734b4e0521529"
    return _from_wheel("magika==1.0.3", "magika/models/standard_v3_3/", sha256) / "model.onnx"


def silero_vad(name: str = "silero_vad.onnx") -> Path:
    """One of the models in Silero's wheel."""
    sha256 = "4ac390372ab796e13051684f3f61bb87e2ee49ed947626285f4d55a19e6a3b90"
    return _from_wheel("silero-vad==6.3", "silero_vad/data/", sha256) / name


def standard_test_files() -> Path:
    """The standard's tests as onnx 1.22 published them, the last release that has them as files."""
    return _from_wheel(
        "onnx==1.22.0", "onnx/backend/test/data/", "955e02e1f6d385b53d52f9cd7b9cdf5caf417c300bcfe3c64c6d542be763845b"
    )
