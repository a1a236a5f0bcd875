"""Python's values to and from the encoded form that crosses to the native module.

That is None, a dense array of one of NumPy's own number types, or a tuple: ("bytes", shape, uint8 array, element type),
("strings", shape, list), ("sequence", items), ("map", keys, values) or ("sparse", format, shape, values, indices,
row starts). The native module also takes one of its Values.
"""

from __future__ import annotations

import importlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from loadstone import _errors
from loadstone._types import ELEMENTS, DeclaredType, Kind

_NUMBERS = {element.numpy_name: number for number, element in ELEMENTS.items()}
STRING = _NUMBERS["object"]
_FIRST_ML_DTYPE = _NUMBERS["bfloat16"]
_NUMPY_TYPES = {number: np.dtype(name) for name, number in _NUMBERS.items() if number < _FIRST_ML_DTYPE}
_NUMBERS_BY_TYPE = {dtype: number for number, dtype in _NUMPY_TYPES.items()}
# By DLPack's numbers: the CPU's memory, and that which CUDA and ROCm have pinned there.
_HOST_DEVICES = (1, 3, 11)
_DEVICE_NAMES = {2: "CUDA", 8: "Metal", 10: "ROCm", 13: "CUDA"}


class Encoded:
    """A value that has been encoded already."""

    def __init__(self, encoded: Any) -> None:
        self.encoded = encoded

    @staticmethod
    def for_feed(encoded: object) -> object:
        """An array stays bare, since the native module then takes it without a call back."""
        return encoded if isinstance(encoded, np.ndarray) else Encoded(encoded)


def device_memory_error(what: str, device: str) -> _errors.InvalidArgument:
    advice = "Copy it to the host first, as with .cpu()."
    if device == "CUDA":
        return _errors.InvalidArgument(
            f"{what} is in CUDA memory. Pass it through OrtValue.from_dlpack. Or {advice.lower()}"
        )
    return _errors.InvalidArgument(f"{what} is in {device} memory, which Loadstone cannot read. {advice}")


def refuse_dlpack_device(device: int, what: str) -> None:
    if device not in _HOST_DEVICES:
        raise device_memory_error(what, _DEVICE_NAMES.get(device, "a device's"))


def refuse_device_memory(value: Any, what: str) -> None:
    if hasattr(value, "__dlpack_device__"):
        refuse_dlpack_device(int(value.__dlpack_device__()[0]), what)
    elif hasattr(value, "__cuda_array_interface__"):
        raise device_memory_error(what, "CUDA")


def number_of(dtype: np.dtype[Any]) -> int:
    """ONNX's, or 0 if it has no such type."""
    return _NUMBERS_BY_TYPE.get(dtype) or _NUMBERS.get(dtype.name, 0)


def numpy_type(number: int) -> np.dtype[Any]:
    if number in _NUMPY_TYPES:
        return _NUMPY_TYPES[number]
    name = ELEMENTS[number].numpy_name
    try:
        scalar_type: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), name)
    except (ImportError, AttributeError) as error:
        raise _errors.NotImplemented(f"NumPy has no type {name}. Install or upgrade the ml_dtypes package.") from error
    return np.dtype(scalar_type)


def _pack_codes(codes: npt.NDArray[np.uint8], bits: int) -> npt.NDArray[np.uint8]:
    return np.packbits(np.unpackbits(codes[:, None], axis=1, count=bits, bitorder="little"), bitorder="little")


def _unpack_codes(packed: npt.NDArray[np.uint8], bits: int, count: int) -> npt.NDArray[np.uint8]:
    stream = np.unpackbits(packed, count=count * bits, bitorder="little")
    return np.packbits(stream.reshape(count, bits), axis=1, bitorder="little")


def from_bytes(data: npt.NDArray[np.uint8], number: int, shape: Sequence[int]) -> object:
    """An encoded tensor that shares the bytes."""
    if number in _NUMPY_TYPES and (array := data.view(_NUMPY_TYPES[number])).flags.aligned:
        return array.reshape(shape)
    return "bytes", shape, data, number


def _as_array(value: object, element: int) -> npt.NDArray[Any]:
    """An array keeps its type. Python's own numbers and lists take the declared one, unless that changes them."""
    if not element or hasattr(value, "__array__"):
        return np.asarray(value)
    if element == STRING:
        return np.asarray(value, dtype=object)
    given = np.asarray(value)
    if given.dtype.kind not in "biufc":
        raise ValueError("it holds something other than numbers")
    target = numpy_type(element)
    if given.dtype.kind == "c" and target.kind != "c":
        raise ValueError("it holds complex numbers")
    converted = np.asarray(value, dtype=target)
    # A number that wraps between signed and unsigned comes back unchanged, so the signs are compared too.
    if ("int" in target.name or target.kind == "b") and not (
        np.array_equal(converted.astype(given.dtype), given) and np.array_equal(converted < 0, given < 0)
    ):
        raise ValueError(f"it holds numbers that {target.name} cannot")
    return converted


def _encode_tensor(value: object, element: int) -> object:
    array = _as_array(value, element)
    if array.dtype.kind in "OUST" or (element == STRING and array.dtype.type is np.void and not array.dtype.names):
        strings = array.ravel().tolist()
        if not all(issubclass(kind, str | bytes) for kind in set(map(type, strings))):
            if element != STRING or any(isinstance(item, list | tuple | np.ndarray) for item in strings):
                raise ValueError("it holds objects other than strings")
            # Models from scikit-learn know a missing value by what ONNX Runtime makes of it, such as "nan".
            strings = [item if isinstance(item, bytes) else str(item) for item in strings]
        return "strings", array.shape, strings
    number = number_of(array.dtype)
    if not number:
        raise ValueError(f"ONNX has no type {array.dtype}")
    if not (array.dtype.isnative and array.flags.c_contiguous and array.flags.aligned):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    data = array.reshape(-1).view(np.uint8)
    bits = ELEMENTS[number].bits
    return from_bytes(_pack_codes(data, bits) if bits < 8 else data, number, array.shape)


def encode_array(array: object, what: str) -> object:
    """Raises InvalidArgument unless it is NumPy's, and of one of ONNX's types."""
    if not isinstance(array, np.ndarray | np.generic):
        refuse_device_memory(array, what)
        raise _errors.InvalidArgument(f"{what} is of type {type(array).__name__}, but must be a NumPy array.")
    try:
        return _encode_tensor(array, 0)
    except ValueError as error:
        raise _errors.InvalidArgument(f"{what} cannot be a tensor: {error}.") from None


def encode(value: object, declared: DeclaredType, what: str) -> object:
    """Raises ValueError, TypeError or OverflowError if the value cannot be converted."""
    if isinstance(value, Encoded):
        return value.encoded
    inner = declared.inner or DeclaredType()
    if value is None:
        return None
    if declared.kind == Kind.OPTIONAL:
        return encode(value, inner, what)
    if isinstance(value, Mapping):
        keys = _encode_tensor(list(value), declared.element if declared.kind == Kind.MAP else 0)
        return "map", keys, _encode_tensor(list(value.values()), inner.element)
    if isinstance(value, list | tuple):
        if declared.kind == Kind.SEQUENCE:
            return "sequence", [encode(item, inner, what) for item in value]
        # ONNX Runtime's callers may give a map as a list of one dict.
        if declared.kind == Kind.MAP and len(value) == 1:
            return encode(value[0], declared, what)
    refuse_device_memory(value, what)
    return _encode_tensor(value, declared.element)


def decode(encoded: Any) -> Any:
    match encoded:
        case ("sequence", items):
            return [decode(item) for item in items]
        case ("map", keys, values):
            return dict(zip(decode(keys).tolist(), decode(values).tolist(), strict=True))
        case ("sparse", *_):
            from loadstone._sparse import SparseTensor

            return SparseTensor._of(encoded)
        case ("strings", shape, strings):
            return np.array(strings, dtype=object).reshape(shape)
        case ("bytes", shape, data, number):
            bits = ELEMENTS[number].bits
            codes = _unpack_codes(data, bits, math.prod(shape)) if bits < 8 else data
            return codes.view(numpy_type(number)).reshape(shape)
        case _:
            return encoded
