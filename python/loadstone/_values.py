"""Python's values to and from the tuples that cross to the native module.

The tuples are ("bytes", shape, uint8 array, element type), ("strings", shape, list), ("sequence", items) and
("map", keys, values). Dense arrays of NumPy's own number types do not come this way.
"""

from __future__ import annotations

import importlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from loadstone import _errors
from loadstone._types import ELEMENTS, DeclaredType, Kind

_NUMBERS = {element.numpy_name: number for number, element in ELEMENTS.items()}
_STRING = _NUMBERS["object"]
_FIRST_ML_DTYPE = _NUMBERS["bfloat16"]


def _numpy_type(number: int) -> np.dtype[Any]:
    name = ELEMENTS[number].numpy_name
    if number < _FIRST_ML_DTYPE:
        return np.dtype(name)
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


def _as_array(value: object, element: int) -> npt.NDArray[Any]:
    """An array keeps its type. Python's own numbers and lists take the declared one, unless that changes them."""
    if not element or hasattr(value, "__array__"):
        return np.asarray(value)
    if element == _STRING:
        return np.asarray(value, dtype=object)
    given = np.asarray(value)
    if given.dtype.kind not in "biufc":
        raise ValueError("it holds something other than numbers")
    target = _numpy_type(element)
    converted = np.asarray(value, dtype=target)
    if ("int" in target.name or target.kind == "b") and not np.array_equal(converted.astype(given.dtype), given):
        raise ValueError(f"it holds numbers that {target.name} cannot")
    return converted


def _encode_tensor(value: object, element: int) -> object:
    array = _as_array(value, element)
    if array.dtype.kind in "OUST":
        strings = array.ravel().tolist()
        if not all(isinstance(item, str | bytes) for item in strings):
            raise ValueError("it holds objects other than strings")
        return "strings", array.shape, strings
    if array.dtype.name not in _NUMBERS:
        raise ValueError(f"ONNX has no type {array.dtype}")
    number = _NUMBERS[array.dtype.name]
    native = array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    data = np.ascontiguousarray(native).reshape(-1).view(np.uint8)
    bits = ELEMENTS[number].bits
    return "bytes", array.shape, _pack_codes(data, bits) if bits < 8 else data, number


def encode(value: object, declared: DeclaredType) -> object:
    """Raises ValueError, TypeError or OverflowError if the value cannot be converted."""
    inner = declared.inner or DeclaredType()
    if value is None:
        return None
    if declared.kind == Kind.OPTIONAL:
        return encode(value, inner)
    if isinstance(value, Mapping):
        keys = _encode_tensor(list(value), declared.element if declared.kind == Kind.MAP else 0)
        return "map", keys, _encode_tensor(list(value.values()), inner.element)
    if declared.kind == Kind.SEQUENCE and isinstance(value, list | tuple):
        return "sequence", [encode(item, inner) for item in value]
    return _encode_tensor(value, declared.element)


def decode(encoded: Any) -> Any:
    match encoded:
        case ("sequence", items):
            return [decode(item) for item in items]
        case ("map", keys, values):
            return dict(zip(decode(keys).tolist(), decode(values).tolist(), strict=True))
        case ("strings", shape, strings):
            return np.array(strings, dtype=object).reshape(shape)
        case ("bytes", shape, data, number):
            bits = ELEMENTS[number].bits
            codes = _unpack_codes(data, bits, math.prod(shape)) if bits < 8 else data
            return codes.view(_numpy_type(number)).reshape(shape)
        case _:
            return encoded
