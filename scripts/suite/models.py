"""Each function returns a model's path, after downloading or exporting it into .cache/models/ if need be."""

from __future__ import annotations

import hashlib
import zipfile
from pathlib import Path

from devtools import environments
from devtools.shell import CACHE, run
from suite.wheels import Unavailable, downloaded_wheel

FOLDER = CACHE / "models"


def _verified(path: Path, sha256: str) -> Path:
    found = hashlib.sha256(path.read_bytes()).hexdigest()
    if found != sha256:
        raise RuntimeError(f"{path} has the SHA-256 {found}, but {sha256} is pinned. Delete it, or update the pin.")
    return path


def _from_hub(repository: str, name: str, sha256: str) -> Path:
    from huggingface_hub import hf_hub_download

    folder = FOLDER / repository
    if not (folder / name).exists():
        try:
            hf_hub_download(repository, name, local_dir=folder)
        except Exception as error:  # Its errors come from several libraries, and have no common class.
            raise Unavailable(f"{repository} could not be downloaded ({type(error).__name__})") from error
    return _verified(folder / name, sha256)


def _from_wheel(requirement: str, inner_folder: str, sha256: str) -> Path:
    """Unpacks one folder of a wheel, without installing it."""
    folder = FOLDER / requirement.replace("==", "-")
    if not folder.exists():
        with downloaded_wheel(requirement, ["manylinux_2_28_x86_64"], "3.12", FOLDER) as file:
            with zipfile.ZipFile(_verified(file, sha256)) as wheel:
                wheel.extractall(file.parent, [name for name in wheel.namelist() if name.startswith(inner_folder)])
            (file.parent / inner_folder).rename(folder)
    return folder


def minilm() -> Path:
    sha256 = "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e"
    return _from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", sha256)


def minilm_tokenizer() -> Path:
    sha256 = "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"
    return _from_hub("Xenova/all-MiniLM-L6-v2", "tokenizer.json", sha256)


def resnet50() -> Path:
    path = FOLDER / "resnet50.onnx"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        repository = "timm/resnet50.a1_in1k"
        weights = _from_hub(
            repository, "model.safetensors", "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb"
        )
        run(environments.export_python(), Path(__file__).with_name("export_resnet50.py"), weights, path)
    return path


def silero_vad(name: str = "silero_vad.onnx") -> Path:
    """One of the models in Silero's wheel."""
    sha256 = "4ac390372ab796e13051684f3f61bb87e2ee49ed947626285f4d55a19e6a3b90"
    return _from_wheel("silero-vad==6.3", "silero_vad/data/", sha256) / name


def standard_test_files() -> Path:
    """The standard's tests as onnx 1.22 published them, the last release that has them as files."""
    return _from_wheel(
        "onnx==1.22.0", "onnx/backend/test/data/", "955e02e1f6d385b53d52f9cd7b9cdf5caf417c300bcfe3c64c6d542be763845b"
    )
