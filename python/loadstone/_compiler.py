"""Compiled models, in which an EPContext node stands for each group of nodes that a plug-in has compiled."""

from __future__ import annotations

import enum
import os
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from loadstone import _library, _native, _plugins
from loadstone._errors import InvalidArgument
from loadstone._options import GraphOptimizationLevel, SessionOptions
from loadstone._types import Choice

if TYPE_CHECKING:
    from loadstone._native import _Location
    from loadstone._ort_value import OrtValue

Path = str | os.PathLike[str]


class OrtCompileApiFlags(enum.IntFlag):
    NONE = 0
    ERROR_IF_NO_NODES_COMPILED = 1
    ERROR_IF_OUTPUT_FILE_EXISTS = 2


class OrtCompiledModelCompatibility(Choice):
    EP_NOT_APPLICABLE = 0
    EP_SUPPORTED_OPTIMAL = 1
    EP_SUPPORTED_PREFER_RECOMPILATION = 2
    EP_UNSUPPORTED = 3


class OrtExternalInitializerInfo(NamedTuple):
    filepath: Path
    file_offset: int
    byte_size: int


Locator = Callable[[str, "OrtValue", OrtExternalInitializerInfo | None], OrtExternalInitializerInfo | None]


class ModelCompiler:
    """Has the options' providers compile a model once, so that later sessions load quickly."""

    __module__ = "loadstone"

    def __init__(
        self,
        sess_options: SessionOptions,
        input_model_path_or_bytes: Path | bytes,
        embed_compiled_data_into_model: bool = False,
        external_initializers_file_path: Path | None = None,
        external_initializers_size_threshold: int = 1024,
        flags: int = OrtCompileApiFlags.NONE,
        graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_DISABLE_ALL,
        get_initializer_location_func: Locator | None = None,
    ) -> None:
        """The file of initializers is named relative to the compiled model, or lies in its folder."""
        model = input_model_path_or_bytes
        if not isinstance(model, str | bytes | os.PathLike):
            raise TypeError(f"the model is of type {type(model).__name__}, but must be a path or bytes.")
        if not model:
            raise ValueError("the model's path or bytes are empty.")
        if external_initializers_file_path and get_initializer_location_func:
            raise ValueError("give external_initializers_file_path or get_initializer_location_func, not both.")
        self._model = model if isinstance(model, bytes) else os.fsdecode(model)
        self._options = sess_options._snapshot()
        self._options.graph_optimization_level = graph_optimization_level
        self._options.add_session_config_entry("ep.context_embed_mode", str(int(bool(embed_compiled_data_into_model))))
        self._data_file = os.fsdecode(external_initializers_file_path or "")
        self._least_external_bytes = external_initializers_size_threshold
        self._flags = int(flags)
        self._locate = get_initializer_location_func

    def set_ep_context_binary_information(self, output_directory: Path, model_name: str) -> None:
        """Where plug-ins put their files, if the compiled model itself goes to bytes or a stream."""
        if not os.fspath(output_directory) or not model_name:
            raise InvalidArgument("the compiled data needs a folder and the model's name.")
        from pathlib import PurePath  # It would add a third to the time of importing this package.

        path = PurePath(os.fsdecode(output_directory), model_name)
        self._options.add_session_config_entry("ep.context_file_path", str(path))

    def compile_to_file(self, output_model_path: Path | None = None) -> None:
        """Without a path, model.onnx gives model_ctx.onnx."""
        self._compile(os.fsdecode(output_model_path or ""), None)

    def compile_to_bytes(self) -> bytes:
        pieces: list[bytes] = []
        self._compile("", pieces.append)
        return b"".join(pieces)

    def compile_to_stream(self, write_function: Callable[[bytes], object]) -> None:
        self._compile("", write_function)

    def _place(self, name: str, value: _native.Value, original: _Location | None) -> _Location | None:
        from loadstone._ort_value import OrtValue

        assert self._locate is not None
        place = self._locate(name, OrtValue._of(value), original and OrtExternalInitializerInfo(*original))
        return place and (os.fsdecode(place.filepath), place.file_offset, place.byte_size)

    def _compile(self, path: str, write: Callable[[bytes], object] | None) -> None:
        target: _native._CompileTarget = {
            "path": path,
            "write": write,
            "data_file": self._data_file,
            "least_external_bytes": self._least_external_bytes,
            "place": self._place if self._locate else None,
            "flags": self._flags,
        }
        for note in _native.compile_model(self._model, self._options._request({}, [], _library.seed), target):
            warnings.warn(note, UserWarning, stacklevel=3)


def get_compatibility_info_from_model(model_path: Path, ep_type: str) -> str | None:
    """What that provider has noted in a model that it compiled."""
    return _native.compatibility_info(os.fsdecode(model_path), ep_type)


def get_compatibility_info_from_model_bytes(model_data: bytes, ep_type: str) -> str | None:
    return _native.compatibility_info(bytes(model_data), ep_type)


def get_model_compatibility_for_ep_devices(
    ep_devices: Sequence[_plugins.OrtEpDevice], compatibility_info: str
) -> OrtCompiledModelCompatibility:
    listed = _plugins.get_ep_devices()
    places = [_plugins.place_of(device, listed) for device in ep_devices]
    return OrtCompiledModelCompatibility(_native.compatibility(places, compatibility_info))
