"""A model that travels without its weights, and gets them where it runs."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from gpu_check.seeded import Array, Seeded

OUTPUT = "y"
WEIGHTS_FILE = "weights.bin"


def present_of(cache: str) -> str:
    return f"{cache}_present"


def path_of(folder: Path, name: str, small: bool) -> Path:
    return folder / "models" / f"{name}{'-small' * small}.onnx"


class StoredModel:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._arrays = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))

    def fill(self, folder: Path) -> None:
        """Writes the whole model there, under its own name."""
        shutil.copy(self._path, folder)
        with (folder / WEIGHTS_FILE).open("wb") as file:
            for offset, numbers in self._arrays["weights"]:
                file.seek(offset)
                file.write(Seeded(*numbers).array().data)

    def inputs(self) -> dict[str, Array]:
        return {name: Seeded(*numbers).array() for name, numbers in self._arrays["inputs"].items()}

    def caches(self) -> dict[str, Array]:
        return {name: Seeded(*numbers).array() for name, numbers in self._arrays["caches"].items()}
