from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from loadstone import _devices, _memory, _values
from loadstone._errors import InvalidArgument
from loadstone._types import ELEMENTS, DeclaredType, Kind


class OrtValue(_values.Encoded):
    """A tensor, sequence, map or empty optional. It is on the host, unless it is an output bound to the GPU."""

    __module__ = "loadstone"

    # The program asked for it on a GPU, so a binding shares it even if it is on the host.
    _stands_for_device = False

    def __init__(self, ortvalue: OrtValue, numpy_obj: object = None, session: object = None) -> None:
        """Another handle to the same value. The class methods make new ones."""
        super().__init__(checked(ortvalue, "the value").encoded)
        self._declared: DeclaredType = ortvalue._declared
        self._stands_for_device = ortvalue._stands_for_device

    @classmethod
    def _of(cls, encoded: object, declared: DeclaredType | None = None, for_device: bool = False) -> OrtValue:
        value = cls.__new__(cls)
        value._stands_for_device = for_device
        value.encoded, value._declared = encoded, declared or DeclaredType()
        return value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: npt.NDArray[Any], /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """For "cpu", it shares the memory of a dense array. For another device it is a copy, as it would be there."""
        shares = _devices.is_host(device_type)
        encoded = _values.encode_array(numpy_obj, "the value")
        return cls._of(encoded if shares else _values.copy_of(encoded), for_device=not shares)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: npt.NDArray[Any], /, onnx_element_type: int) -> OrtValue:
        """Takes the array's bytes for elements of this type. Those of under 8 bits are packed at its start."""
        number = _memory.element_of(onnx_element_type)
        given = cls.ortvalue_from_numpy(data)
        if given.element_type() == number:
            return given
        if ELEMENTS[given.element_type()].bits != max(ELEMENTS[number].bits, 8):
            raise InvalidArgument(
                f"elements of {data.dtype} are not the size of those of {ELEMENTS[number].onnx_name}."
            )
        return cls._of(_values.from_bytes(given._bytes()[: _memory.byte_count(number, data.shape)], number, data.shape))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: _devices.OrtMemoryInfo | None = None,
    ) -> OrtValue:
        """A tensor of zeros. The type is NumPy's, or ONNX's number."""
        is_host = _devices.is_host(device_type) and (memory_info is None or memory_info.name.startswith("Cpu"))
        number, sizes = _memory.element_of(element_type), _memory.checked_shape(shape)
        zeros = np.zeros(_memory.byte_count(number, sizes), np.uint8)
        return cls._of(_values.from_bytes(zeros, number, sizes), for_device=not is_host)

    @classmethod
    def from_dlpack(cls, data: object, /) -> OrtValue:
        """Shares the memory of a dense tensor on the host, such as PyTorch's. A strided one is copied."""
        return cls._of(_memory.from_dlpack(data))

    def __dlpack__(self, *, stream: object = None, **options: Any) -> Any:
        return _memory.dlpack_exporter(self._bytes(), self.element_type(), self.shape()).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        self._tensor()
        return 1, 0

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]:
        array = self.numpy()
        if copy is False and dtype is not None and np.dtype(dtype) != array.dtype:
            raise ValueError(f"the tensor is of {array.dtype}, so it cannot be {np.dtype(dtype)} without a copy.")
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def numpy(self) -> npt.NDArray[Any]:
        """It shares the tensor's memory, except for strings, elements of under 8 bits, and a tensor on the GPU."""
        array: npt.NDArray[Any] = _values.decode(self._tensor())
        return array.view()

    def has_value(self) -> bool:
        return self.encoded is not None

    def is_tensor(self) -> bool:
        return _values.kind_of(self.encoded) == Kind.TENSOR

    def is_tensor_sequence(self) -> bool:
        return _values.kind_of(self.encoded) == Kind.SEQUENCE and self.data_type().startswith("seq(tensor")

    def is_sparse_tensor(self) -> bool:
        return False

    def _type(self) -> DeclaredType:
        return _values.type_of(self.encoded, self._declared)

    def data_type(self) -> str:
        return str(self._type())

    def element_type(self) -> int:
        """ONNX's number, of a tensor or of the tensors in a sequence."""
        if self.is_tensor_sequence():
            return (self._type().inner or DeclaredType()).element
        return _values.type_of(self._tensor(), self._declared).element

    def shape(self) -> list[int]:
        tensor = self._tensor()
        return list(tensor.shape if isinstance(tensor, np.ndarray) else tensor[1])

    def device_name(self) -> str:
        return "vulkan" if _values.is_on_device(self.encoded) else "cpu"

    def data_ptr(self) -> int:
        return _memory.address_of(self._bytes())

    def tensor_size_in_bytes(self) -> int:
        return self._bytes().size

    def update_inplace(self, data: npt.NDArray[Any] | OrtValue) -> None:
        """Copies in as many elements as the tensor has, which must be of its type."""
        source = data if isinstance(data, OrtValue) else OrtValue.ortvalue_from_numpy(data)
        target = None if _values.is_on_device(self.encoded) else self._writable_bytes()
        if source.element_type() != self.element_type() or np.prod(source.shape()) != np.prod(self.shape()):
            raise InvalidArgument(
                f"the data is {source.data_type()} of the shape {source.shape()}, "
                f"but the value is {self.data_type()} of the shape {self.shape()}."
            )
        if _values.is_on_device(source.encoded):
            source = OrtValue._of(source.numpy())
        if target is None:
            self.encoded[2].overwrite(source.encoded)
        else:
            target[:] = source._bytes()

    def _tensor(self) -> Any:
        if not self.is_tensor():
            raise InvalidArgument(f"the value is {self.data_type() if self.has_value() else 'empty'}, not a tensor.")
        return self.encoded

    def _bytes(self) -> npt.NDArray[np.uint8]:
        """A tensor on the GPU moves to the host for this."""
        if _values.is_on_device(self.encoded):
            self.encoded = _values.decode(self.encoded)
        tensor = self._tensor()
        if not isinstance(tensor, np.ndarray) and tensor[0] == "strings":
            raise InvalidArgument("the value holds strings, which have no plain memory.")
        memory: npt.NDArray[Any] = tensor if isinstance(tensor, np.ndarray) else tensor[2]
        return memory.reshape(-1).view(np.uint8)

    def _writable_bytes(self) -> npt.NDArray[np.uint8]:
        memory = self._bytes()
        if not memory.flags.writeable:
            raise InvalidArgument("the value shares the memory of a read-only array. Make it from a copy.")
        return memory


def checked(value: object, what: str) -> OrtValue:
    if not isinstance(value, OrtValue):
        raise TypeError(f"{what} is of type {type(value).__name__}, but must be an OrtValue.")
    return value


class OrtValueVector(list[OrtValue]):
    def push_back(self, value: object, is_bool_tensor: bool = False, /) -> None:
        """Takes an OrtValue, or a DLPack capsule."""
        self.append(value if isinstance(value, OrtValue) else OrtValue.from_dlpack(value))

    def reserve(self, count: int, /) -> None:
        """Has no effect."""

    def shrink_to_fit(self) -> None:
        """Has no effect."""

    def element_type_at(self, index: int) -> int:
        return self[index].element_type()

    def dlpack_at(self, index: int, /) -> Any:
        return self[index].__dlpack__()


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    if len(src) != len(dst):
        raise InvalidArgument(f"there are {len(src)} sources for {len(dst)} destinations.")
    for source, target in zip(src, dst, strict=True):
        checked(target, "a destination").update_inplace(checked(source, "a source"))
