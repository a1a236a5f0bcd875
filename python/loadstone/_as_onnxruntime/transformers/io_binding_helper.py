from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from loadstone import InferenceSession, NodeArg
from loadstone._types import ELEMENTS
from loadstone._values import STRING, numpy_type

_NUMBERS = {f"tensor({element.onnx_name})": number for number, element in ELEMENTS.items() if number != STRING}


def _type_of(ports: Iterable[NodeArg], name: str, side: str) -> str:
    for port in ports:
        if port.name == name:
            return port.type
    raise ValueError(f'the model has no {side} named "{name}".')


def _torch_type(name: str) -> Any:
    try:
        return getattr(importlib.import_module("torch"), name)
    except AttributeError:
        raise ValueError(f"PyTorch has no type {name}.") from None


def _by_port(session: InferenceSession, convert: Callable[[str], Any]) -> dict[str, Any]:
    return {port.name: convert(port.type) for port in (*session.get_inputs(), *session.get_outputs())}


class TypeHelper:
    """Element types as a session, ONNX, NumPy and PyTorch name them. One that has no match raises ValueError."""

    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return _type_of(ort_session.get_inputs(), name, "input")

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return _type_of(ort_session.get_outputs(), name, "output")

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        if ort_type not in _NUMBERS:
            raise ValueError(f"{ort_type} is not a tensor of numbers.")
        return _NUMBERS[ort_type]

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return bool if ort_type == "tensor(bool)" else numpy_type(TypeHelper.ort_type_to_onnx_type(ort_type)).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return _torch_type(ELEMENTS[TypeHelper.ort_type_to_onnx_type(ort_type)].numpy_name)

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        return _torch_type(np.dtype(numpy_type).name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> Any:
        for ort_type, number in _NUMBERS.items():
            if str(torch_type) == f"torch.{ELEMENTS[number].numpy_name}":
                return TypeHelper.ort_type_to_numpy_type(ort_type)
        raise ValueError(f"NumPy has no type for {torch_type}.")

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, int]:
        return _by_port(ort_session, TypeHelper.ort_type_to_onnx_type)

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return _by_port(ort_session, TypeHelper.ort_type_to_numpy_type)

    @staticmethod
    def get_io_torch_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return _by_port(ort_session, TypeHelper.ort_type_to_torch_type)
