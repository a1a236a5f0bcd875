from __future__ import annotations

import operator
import os

from loadstone import _native
from loadstone._options import read_adapter_file
from loadstone._ort_value import OrtValue, checked


class AdapterFormat:
    """Reads and writes the .onnx_adapter files that LoraAdapter loads."""

    __module__ = "loadstone"

    def __init__(self, adapter: AdapterFormat | None = None) -> None:
        self._adapter_version: int = adapter._adapter_version if adapter else 0
        self._model_version: int = adapter._model_version if adapter else 0
        self._parameters: dict[str, OrtValue] = adapter.get_parameters() if adapter else {}

    @staticmethod
    def read_adapter(file_path: str | os.PathLike[str]) -> AdapterFormat:
        read = AdapterFormat()
        read._adapter_version, read._model_version, encoded = read_adapter_file(file_path)
        read._parameters = {name: OrtValue._sharing(tensor) for name, tensor in encoded.items()}
        return read

    def export_adapter(self, file_path: str | os.PathLike[str]) -> None:
        """Writes the file whole or not at all."""
        tensors = {name: value._tensor() for name, value in self._parameters.items()}
        _native.write_adapter(os.fspath(file_path), self._adapter_version, self._model_version, tensors)

    def get_format_version(self) -> int:
        return 1

    def get_adapter_version(self) -> int:
        return self._adapter_version

    def set_adapter_version(self, adapter_version: int) -> None:
        self._adapter_version = operator.index(adapter_version)

    def get_model_version(self) -> int:
        return self._model_version

    def set_model_version(self, model_version: int) -> None:
        self._model_version = operator.index(model_version)

    def get_parameters(self) -> dict[str, OrtValue]:
        return dict(self._parameters)

    def set_parameters(self, params: dict[str, OrtValue]) -> None:
        self._parameters = {name: checked(value, f'parameter "{name}"') for name, value in params.items()}
