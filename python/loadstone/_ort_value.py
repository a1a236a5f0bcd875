from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from loadstone import _devices, _memory, _native, _values
from loadstone._errors import InvalidArgument
from loadstone._sparse import SparseTensor
from loadstone._types import ELEMENTS, DeclaredType, Kind

if TYPE_CHECKING:
    from loadstone._plugins import OrtSyncStream

# The values on a device without addresses, by their data_ptr(). A binding to that reaches the value, not its copy.
_by_address: weakref.WeakValueDictionary[int, OrtValue] = weakref.WeakValueDictionary()


def _memory_of(encoded: Any) -> npt.NDArray[Any] | None:
    """The array that holds an encoded tensor of numbers."""
    if isinstance(encoded, np.ndarray):
        return encoded
    return encoded[2] if isinstance(encoded, tuple) and encoded[0] == "bytes" else None


class OrtValue(_values.Encoded):
    """A tensor, sparse tensor, sequence, map or empty optional of the engine. A tensor may be on a device."""

    __module__ = "loadstone"

    encoded: _native.Value
    _is_read_only = False

    def __init__(self, ortvalue: OrtValue, numpy_obj: object = None, session: object = None) -> None:
        """Another handle to the same value. The class methods make new ones."""
        super().__init__(checked(ortvalue, "the value").encoded)
        self._is_read_only = ortvalue._is_read_only

    @classmethod
    def _of(cls, value: _native.Value) -> OrtValue:
        made = cls.__new__(cls)
        made.encoded = value
        return made

    @classmethod
    def _sharing(cls, encoded: object) -> OrtValue:
        made, memory = cls._of(_native.Value.share(encoded)), _memory_of(encoded)
        made._is_read_only = memory is not None and not memory.flags.writeable
        return made

    @classmethod
    def _at(
        cls, what: str, device_type: str, device_id: int, address: int, element_type: Any, shape: Sequence[int]
    ) -> OrtValue:
        is_host = _devices.is_host(device_type)
        if (known := _by_address.get(address)) is not None:
            return cls._of(known.encoded.view(_memory.element_of(element_type), _memory.checked_shape(shape)))
        if device_type == "cuda":
            number, sizes = _memory.element_of(element_type), _memory.checked_shape(shape)
            try:
                return cls._of(_native.Value.borrow_from_cuda(None, max(device_id, 0), address, number, sizes))
            except InvalidArgument as error:
                raise InvalidArgument(f"{what}: {error}") from None
        if not is_host:
            raise _values.device_memory_error(what, device_type.upper())
        return cls._sharing(_memory.tensor_at(address, element_type, shape))

    def _placed(self, device_type: str, device_id: int, vendor_id: int = -1) -> OrtValue:
        if _devices.is_host(device_type):
            return self
        return self._of(self.encoded.copy_to_device(device_type, max(device_id, 0), vendor_id))

    def __getstate__(self) -> dict[str, Any]:
        return {"encoded": self.encoded.encode()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self._sharing(state["encoded"])))

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: npt.NDArray[Any], /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """For "cpu", it shares a dense array's memory. Otherwise it is a copy, on that device if there is one."""
        return cls._sharing(_values.encode_array(numpy_obj, "the value"))._placed(device_type, device_id, vendor_id)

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
        return cls._sharing(
            _values.from_bytes(given._bytes()[: _memory.byte_count(number, data.shape)], number, data.shape)
        )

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
        number, sizes = _memory.element_of(element_type), _memory.checked_shape(shape)
        zeros = np.zeros(_memory.byte_count(number, sizes), np.uint8)
        value = cls._sharing(_values.from_bytes(zeros, number, sizes))
        if _devices.is_host(device_type) and memory_info is not None and not memory_info.name.startswith("Cpu"):
            name, device_id = memory_info.name, max(memory_info.device_id, 0)
            if name == "CudaPinned":
                return cls._of(value.encoded.copy_to_pinned(device_id))
            return cls._of(value.encoded.copy_to_device(name, device_id, -1))
        return value._placed(device_type, device_id, vendor_id)

    @classmethod
    def from_dlpack(cls, data: object, /) -> OrtValue:
        """Shares the memory of a dense tensor, such as PyTorch's, on the host or CUDA. The host's may be strided."""
        encoded, is_read_only = _memory.from_dlpack(data)
        made = cls._of(encoded) if isinstance(encoded, _native.Value) else cls._sharing(encoded)
        made._is_read_only = is_read_only
        return made

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        """On CUDA, `stream` waits for the runs that may still be writing the tensor, unless it is -1."""
        device = self.__dlpack_device__()
        owner: object = self.encoded
        if device[0] == _memory.DLPACK_CUDA:
            address, writable = self.encoded.address(), not self._is_read_only
            if stream != -1:
                self.encoded.prepare_for_stream(stream or 0)
        else:
            owner = memory = self._bytes()
            address, writable = _memory.address_of(memory), memory.flags.writeable
        exporter = _memory.dlpack_exporter(owner, address, writable, self.element_type(), self.shape(), device)
        return exporter.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        number = self._tensor().cuda_device()
        return (_memory.DLPACK_HOST, 0) if number is None else (_memory.DLPACK_CUDA, number)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]:
        array = self.numpy()
        if copy is False and dtype is not None and np.dtype(dtype) != array.dtype:
            raise ValueError(f"the tensor is of {array.dtype}, so it cannot be {np.dtype(dtype)} without a copy.")
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def numpy(self) -> npt.NDArray[Any]:
        """It shares the tensor's memory, except for strings, elements of under 8 bits, and a tensor on a device."""
        array: npt.NDArray[Any] = _values.decode(self._encoded_tensor())
        return array

    def has_value(self) -> bool:
        return self.encoded.has_value()

    def is_tensor(self) -> bool:
        return self.encoded.is_tensor()

    def is_tensor_sequence(self) -> bool:
        return self.has_value() and self.data_type().startswith("seq(tensor")

    def is_sparse_tensor(self) -> bool:
        return self.encoded.type()[0] == Kind.SPARSE

    @classmethod
    def ort_value_from_sparse_tensor(cls, sparse_tensor: SparseTensor) -> OrtValue:
        return cls._sharing(SparseTensor(sparse_tensor).encoded)

    def as_sparse_tensor(self) -> SparseTensor:
        if not self.is_sparse_tensor():
            raise InvalidArgument(f"the value is {self.data_type() or 'empty'}, not a sparse tensor.")
        return SparseTensor._of(self.encoded.encode())

    def data_type(self) -> str:
        return str(DeclaredType.decode(self.encoded.type()))

    def element_type(self) -> int:
        """ONNX's number, of a tensor or of the tensors in a sequence."""
        if self.is_sparse_tensor():
            return self.encoded.type()[1]
        if not self.is_tensor() and self.is_tensor_sequence():
            return (DeclaredType.decode(self.encoded.type()).inner or DeclaredType()).element
        return self._tensor().element_type()

    def shape(self) -> list[int]:
        return self.as_sparse_tensor().dense_shape() if self.is_sparse_tensor() else self._tensor().shape()

    def device_name(self) -> str:
        return self.encoded.device_type()

    def data_ptr(self) -> int:
        """The host's or CUDA's. On Vulkan it is that of a copy on the host, and binding it binds the tensor."""
        address = self._numbers().address()
        if self.encoded.is_on_device() and self.encoded.cuda_device() is None:
            _by_address[address] = self
        return address

    def tensor_size_in_bytes(self) -> int:
        return self._numbers().byte_size()

    def update_inplace(self, data: npt.NDArray[Any] | OrtValue) -> None:
        """Copies in as many elements as the tensor has, which must be of its type."""
        self._copy_from(data if isinstance(data, OrtValue) else OrtValue.ortvalue_from_numpy(data), None)

    def _copy_from(self, source: OrtValue, stream: _native.Stream | None) -> None:
        self._require_writable()
        if source.element_type() != self.element_type() or np.prod(source.shape()) != np.prod(self.shape()):
            raise InvalidArgument(
                f"the data is {source.data_type()} of the shape {source.shape()}, "
                f"but the value is {self.data_type()} of the shape {self.shape()}."
            )
        if self.encoded.is_on_device() or source.encoded.is_on_device():
            self.encoded.copy_from(source.encoded, stream)
        else:
            self._bytes()[:] = source._bytes()  # NumPy allows the two to overlap.

    def _tensor(self) -> _native.Value:
        if not self.is_tensor():
            raise InvalidArgument(f"the value is {self.data_type() if self.has_value() else 'empty'}, not a tensor.")
        return self.encoded

    def _numbers(self) -> _native.Value:
        if self._tensor().element_type() == _values.STRING:
            raise InvalidArgument("the value holds strings, which have no plain memory.")
        return self.encoded

    def _encoded_tensor(self) -> object:
        """On the host."""
        encoded = self._tensor().encode()
        if self._is_read_only and (memory := _memory_of(encoded)) is not None:
            memory.flags.writeable = False
        return encoded

    def _bytes(self) -> npt.NDArray[np.uint8]:
        self._numbers()
        return np.asarray(_memory_of(self._encoded_tensor())).reshape(-1).view(np.uint8)

    def _require_writable(self) -> None:
        self._numbers()
        if self._is_read_only:
            raise InvalidArgument("the value shares the memory of a read-only array. Make it from a copy.")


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


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: OrtSyncStream | None = None) -> None:
    """With a stream, each copy comes after its work, and within its device is only enqueued."""
    if len(src) != len(dst):
        raise InvalidArgument(f"there are {len(src)} sources for {len(dst)} destinations.")
    for source, target in zip(src, dst, strict=True):
        checked(target, "a destination")._copy_from(checked(source, "a source"), stream._stream if stream else None)
