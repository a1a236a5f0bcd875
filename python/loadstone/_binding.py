from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from loadstone import _devices, _memory, _values
from loadstone._errors import InvalidArgument
from loadstone._ort_value import OrtValue, OrtValueVector, checked
from loadstone._types import ELEMENTS, Kind

if TYPE_CHECKING:
    from loadstone._options import RunOptions
    from loadstone._session import InferenceSession

# In place of the memory of an output.
ON_DEVICE = "device"


def _tensor_at(what: str, device_type: str, address: int, element_type: Any, shape: Sequence[int]) -> OrtValue:
    if not _devices.is_host(device_type):
        raise _values.device_memory_error(what, device_type.upper())
    return OrtValue._of(_memory.tensor_at(address, element_type, shape))


def target_of(name: str, value: OrtValue) -> object:
    """The encoded memory that a run will fill, or None if the run is to make the value."""
    if not value.is_tensor() or value.element_type() == _values.STRING:
        return None
    if _values.is_on_device(value.encoded):
        return value.encoded
    if _memory.address_of(value._writable_bytes()) % min(max(ELEMENTS[value.element_type()].bits // 8, 1), 8):
        raise InvalidArgument(f'the memory of output "{name}" is not aligned for {value.data_type()}.')
    return value.encoded


def _write_over(earlier: OrtValue, result: OrtValue) -> bool:
    """Gives the earlier value the result's elements, unless it has another type or shape."""
    if not (earlier.is_tensor() and result.is_tensor()):
        return False
    if (earlier.element_type(), earlier.shape()) != (result.element_type(), result.shape()):
        return False
    if result.element_type() == _values.STRING:
        earlier.encoded = result.encoded
    else:
        earlier.update_inplace(result)
    return True


class IOBinding:
    """A session's inputs and outputs, given once for many runs. Only one thread at a time may use it."""

    __module__ = "loadstone"

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs: dict[str, object] = {}
        self._targets: dict[str, object] = {}
        self._results: dict[str, OrtValue] = {}
        self._handed_out: set[str] = set()

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        """Each run reads a dense array anew. Anything else is copied now, as is an array if a GPU was asked for."""
        self._session._require_input(name)
        encoded = self._session._encode_input(name, arr_on_cpu)
        # ONNX Runtime uploads it at this call, so programs reuse the memory.
        if (
            self._session._loaded.engine.copies_bound_inputs()
            and _values.kind_of(encoded) == Kind.TENSOR
            and not (isinstance(arr_on_cpu, OrtValue) and arr_on_cpu._stands_for_device)
            and not _values.is_on_device(encoded)
        ):
            encoded = _values.copy_of(encoded)
        self._inputs[name] = _values.Encoded.for_feed(encoded)

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        """The memory must be the host's, and must stay there until the last run."""
        self.bind_cpu_input(name, _tensor_at(f'input "{name}"', device_type, buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, checked(ortvalue, f'input "{name}"'))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, a run makes the value, and later runs write over it while its shape stays.

        Unless on "cpu", it stays on the GPU if it is made there.
        """
        if buffer_ptr is None:
            is_host = _devices.is_host(device_type)
            self.bind_ortvalue_output(name, OrtValue._of(None))
            self._targets[name] = None if is_host else ON_DEVICE
        elif element_type is None or shape is None:
            raise ValueError("element_type and shape must be given with buffer_ptr.")
        else:
            self.bind_ortvalue_output(
                name, _tensor_at(f'output "{name}"', device_type, buffer_ptr, element_type, shape)
            )

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Each run fills the tensor, which must have the result's type and shape."""
        self._targets[name] = target_of(name, checked(ortvalue, f'output "{name}"'))
        self._results[name] = ortvalue
        self._handed_out.discard(name)

    def get_outputs(self) -> list[OrtValue]:
        """In the order of binding."""
        self._handed_out.update(self._results)
        return list(self._results.values())

    def get_outputs_as_ortvaluevector(self) -> OrtValueVector:
        return OrtValueVector(self.get_outputs())

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [_values.decode(_values.copy_of(value.encoded)) for value in self._results.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Has no effect, since a run makes its own copies."""

    def synchronize_outputs(self) -> None:
        """Has no effect, since a run is complete when it returns."""

    def _run(self, session: InferenceSession, run_options: RunOptions | None) -> None:
        if not self._targets:
            raise InvalidArgument("no output is bound. Call bind_output for at least one.")
        for name, value in session._run_into(self._targets, self._inputs, run_options).items():
            value._stands_for_device = self._targets[name] is ON_DEVICE
            if name not in self._handed_out or not _write_over(self._results[name], value):
                self._results[name] = value
                self._handed_out.discard(name)
