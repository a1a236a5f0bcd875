"""Tensors over memory that is not NumPy's: a plain address, or another library's tensor through DLPack."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from loadstone import _native, _values
from loadstone._errors import InvalidArgument
from loadstone._types import ELEMENTS

DLPACK_HOST, DLPACK_CUDA, _DLPACK_MANAGED = 1, 2, 13
_BY_DLPACK_TYPE = {(element.dlpack_code, element.bits, 1): number for number, element in ELEMENTS.items()}


class _Memory:
    """NumPy keeps it alive for as long as an array uses it, and so `owner`."""

    def __init__(self, owner: object, address: int, writable: bool, **layout: object) -> None:
        self.owner = owner
        self.__array_interface__ = {"version": 3, "data": (address, not writable), **layout}


def address_of(array: npt.NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def checked_shape(shape: Sequence[int]) -> tuple[int, ...]:
    sizes = tuple(map(operator.index, shape))
    if any(size < 0 for size in sizes):
        raise InvalidArgument(f"the shape {list(sizes)} has a negative size.")
    return sizes


def element_of(element_type: Any) -> int:
    """Takes ONNX's number, or a NumPy type. Strings have no plain memory, so they are refused."""
    if isinstance(element_type, int | np.integer):
        number = int(element_type)
    else:
        number = 0 if element_type is None else _values.number_of(np.dtype(element_type))
    if number not in ELEMENTS or number == _values.STRING:
        raise InvalidArgument(f"the element type {element_type!r} is not one of ONNX's types of numbers.")
    return number


def byte_count(number: int, shape: Sequence[int]) -> int:
    return (math.prod(shape) * ELEMENTS[number].bits + 7) // 8


def tensor_at(address: int, element_type: Any, shape: Sequence[int]) -> object:
    """Encoded. The caller keeps the memory alive."""
    number, sizes = element_of(element_type), checked_shape(shape)
    count = byte_count(number, sizes)
    if count == 0:
        return _values.from_bytes(np.empty(0, np.uint8), number, sizes)
    if operator.index(address) <= 0:
        raise InvalidArgument(f"the address of a tensor of {count} bytes is {address}.")
    return _values.from_bytes(
        np.asarray(_Memory(None, int(address), True, typestr="|u1", shape=(count,))), number, sizes
    )


def _is_dense(shape: Sequence[int], strides: Sequence[int]) -> bool:
    return 0 in shape or all(size == 1 or strides[i] == math.prod(shape[i + 1 :]) for i, size in enumerate(shape))


def from_dlpack(data: Any) -> tuple[object, bool]:
    """Encoded, and whether it is read-only. It shares the memory, unless that is the host's and strided or unaligned.

    A producer on CUDA orders its work before the default stream, and so before all of our own.
    """
    if hasattr(data, "__dlpack_device__") and int(data.__dlpack_device__()[0]) not in (DLPACK_CUDA, _DLPACK_MANAGED):
        _values.refuse_device_memory(data, "the tensor")
    capsule = data
    if hasattr(data, "__dlpack__"):
        try:
            capsule = data.__dlpack__(max_version=(1, 0))
        except TypeError:
            capsule = data.__dlpack__()
    owner, (device, device_number), address, writable, shape, strides, kind = _native.open_dlpack(capsule)
    number = _BY_DLPACK_TYPE.get(kind)
    if number is None or ELEMENTS[number].bits < 8:
        raise InvalidArgument(f"the tensor has DLPack's type {kind}, which Loadstone does not take.")
    if device in (DLPACK_CUDA, _DLPACK_MANAGED):
        if not _is_dense(shape, strides):
            raise InvalidArgument("the tensor is strided in CUDA memory. Make it dense first, as with .contiguous().")
        return _native.Value.borrow_from_cuda(owner, device_number, address, number, shape), not writable
    _values.refuse_dlpack_device(device, "the tensor")
    if 0 in shape:
        return tensor_at(0, number, shape), False
    size = ELEMENTS[number].bits // 8
    layout = {"typestr": f"|V{size}", "shape": tuple(shape), "strides": tuple(stride * size for stride in strides)}
    dense = np.asarray(_Memory(owner, address, writable, **layout), order="C")
    if address_of(dense) % min(size, 8):
        dense = dense.copy()
    return _values.from_bytes(dense.reshape(-1).view(np.uint8), number, tuple(shape)), not dense.flags.writeable


def dlpack_exporter(
    owner: object, address: int, writable: bool, number: int, shape: Sequence[int], device: tuple[int, int]
) -> Any:
    element = ELEMENTS[number]
    if element.dlpack_code is None:
        raise BufferError(f"a tensor of {element.onnx_name} cannot be shared through DLPack.")
    return _native.dlpack_exporter(owner, address, writable, shape, element.dlpack_code, element.bits, *device)
