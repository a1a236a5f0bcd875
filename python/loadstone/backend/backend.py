from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import onnx
from onnx.backend.base import Backend, BackendRep

from loadstone import InferenceSession, InvalidArgument, RunOptions, SessionOptions

# Keywords often come from a configuration that is passed along, so none may name a file to write, or end every run.
_REFUSED = ("optimized_model_filepath", "enable_profiling", "profile_file_prefix", "terminate")


def _apply(keywords: Mapping[str, Any], options: SessionOptions | RunOptions) -> None:
    for name, value in keywords.items():
        if name in _REFUSED:
            raise InvalidArgument(
                f"{name} is not permitted as a keyword of the backend. Make an InferenceSession instead."
            )
        if isinstance(getattr(type(options), name, None), int | str) and not name.startswith("_"):
            setattr(options, name, value)


class OnnxRuntimeBackendRep(BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session

    def run(self, inputs: Any, **kwargs: Any) -> Any:
        """Takes a list in the order of the model's inputs, a dict by name, or the value of the only input."""
        ports = self._session.get_inputs()
        is_by_name = isinstance(inputs, dict) and not (len(ports) == 1 and ports[0].type.startswith("map"))
        if not is_by_name:
            values = inputs if isinstance(inputs, list) else [inputs]
            if len(values) < len(ports):
                raise InvalidArgument(f"the model has {len(ports)} inputs, but {len(values)} were given.")
            inputs = {port.name: value for port, value in zip(ports, values, strict=False)}
        options = RunOptions()
        _apply(kwargs, options)
        return self._session.run(None, inputs, options)


class OnnxRuntimeBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device == "CPU"

    @classmethod
    def is_compatible(cls, model: Any, device: str | None = None, **kwargs: Any) -> bool:
        return cls.supports_device(device or "CPU")

    @classmethod
    def prepare(cls, model: Any, device: str | None = None, **kwargs: Any) -> OnnxRuntimeBackendRep:
        """Takes a ModelProto, a path, bytes or a session. Keywords are settings of SessionOptions."""
        if isinstance(model, OnnxRuntimeBackendRep):
            return model
        if not cls.is_compatible(model, device):
            raise InvalidArgument(f'the device is "{device}", but only "CPU" is available.')
        if not isinstance(model, InferenceSession):
            options = SessionOptions()
            _apply(kwargs, options)
            model = InferenceSession(
                model if isinstance(model, str | bytes | os.PathLike) else model.SerializeToString(), options
            )
        return OnnxRuntimeBackendRep(model)

    @classmethod
    def run_model(cls, model: Any, inputs: Any, device: str | None = None, **kwargs: Any) -> Any:
        return cls.prepare(model, device, **kwargs).run(inputs, **kwargs)

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str | None = None, outputs_info: Any = None, **kwargs: Any
    ) -> Any:
        raise NotImplementedError("the backend runs whole models. Put the node in one.")


is_compatible = OnnxRuntimeBackend.is_compatible
prepare = OnnxRuntimeBackend.prepare
run = OnnxRuntimeBackend.run_model
supports_device = OnnxRuntimeBackend.supports_device
