from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from loadstone import _devices, _native, _values
from loadstone._errors import InvalidArgument
from loadstone._loaded import HasModel, LoadedModel, adapter_inputs
from loadstone._options import RunOptions
from loadstone._ort_value import OrtValue, OrtValueVector, checked
from loadstone._types import ELEMENTS


class IOBinding:
    """A session's inputs and outputs, given once for many runs. Only one thread at a time may use it."""

    __module__ = "loadstone"

    def __init__(self, session: HasModel) -> None:
        self._session = session
        self._engine = _native.Binding(session._loaded.engine)
        # The outputs that the caller has seen. Later runs write over them, and their data_ptr() stays valid.
        self._handed_out: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        """Each run reads a dense array anew. Anything else is copied now, as is an array if a GPU was asked for."""
        model = self._session._loaded
        encoded = model.encode_input(name, arr_on_cpu)
        if encoded is ... and name in model.inputs:
            self._engine.clear_input(name)
        elif isinstance(encoded, _native.Value):
            self._engine.bind_input(model.engine, name, encoded)
        else:
            self._engine.bind_input(model.engine, name, _native.Value.share(None if encoded is ... else encoded))

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        """The address is the host's or CUDA's, or is an OrtValue's data_ptr(). It must be valid until the last run."""
        self.bind_cpu_input(
            name, OrtValue._at(f'input "{name}"', device_type, device_id, buffer_ptr, element_type, shape)
        )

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

        Unless on "cpu", it stays on the device that makes it. With CUDA, it is always there.
        """
        if buffer_ptr is None:
            self._engine.bind_output_to(name, not _devices.is_host(device_type))
            self._handed_out.pop(name, None)
        elif element_type is None or shape is None:
            raise ValueError("element_type and shape must be given with buffer_ptr.")
        else:
            self.bind_ortvalue_output(
                name, OrtValue._at(f'output "{name}"', device_type, device_id, buffer_ptr, element_type, shape)
            )

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Each run fills the tensor, which must have the result's type and shape."""
        value = checked(ortvalue, f'output "{name}"').encoded
        if not value.is_tensor() or value.element_type() == _values.STRING:
            self.bind_output(name)
            return
        ortvalue._require_writable()
        alignment = min(max(ELEMENTS[value.element_type()].bits // 8, 1), 8)
        if not value.is_on_device() and value.address() % alignment:
            raise InvalidArgument(f'the memory of output "{name}" is not aligned for {ortvalue.data_type()}.')
        self._engine.bind_output(name, value)
        self._handed_out[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """In the order of binding."""
        return list(self._named_outputs().values())

    def get_outputs_as_ortvaluevector(self) -> OrtValueVector:
        return OrtValueVector(list(self._named_outputs().values()))

    def copy_outputs_to_cpu(self) -> list[Any]:
        results = [_values.decode(encoded) for encoded in self._engine.copy_outputs()]
        return [copy.deepcopy(result) if isinstance(result, list) else result for result in results]

    def clear_binding_inputs(self) -> None:
        self._engine.clear_inputs()

    def clear_binding_outputs(self) -> None:
        self._engine.clear_outputs()
        self._handed_out.clear()

    def synchronize_inputs(self) -> None:
        """Waits for all work on CUDA's device, that of other libraries too."""
        self._session._loaded.engine.synchronize()

    def synchronize_outputs(self) -> None:
        """Likewise. Each raises the first error of a run that did not wait."""
        self._session._loaded.engine.synchronize()

    def _named_outputs(self) -> dict[str, OrtValue]:
        outputs = {}
        for name, value in self._engine.outputs().items():
            known = self._handed_out.get(name)
            outputs[name] = known if known and known.encoded.is_same_tensor(value) else OrtValue._of(value)
        self._handed_out = outputs
        return outputs

    def _run(self, model: LoadedModel, options: RunOptions | None) -> None:
        if options is None:
            self._engine.run(model.engine, {}, None, None)
        else:
            self._engine.run(model.engine, adapter_inputs(options), options._cancel, options._entries)


class SessionIOBinding(IOBinding):
    """ONNX Runtime's inner form of `IOBinding`, which takes an `OrtDevice` in place of a device's name and number."""

    __module__ = "loadstone"

    def bind_input(self, name: str, source: Any, /, *memory: Any) -> None:
        """Takes an array, or a device, an element type, a shape and an address."""
        if memory:
            super().bind_input(name, *source._name_and_number(), *memory)
        else:
            self.bind_cpu_input(name, source)

    def bind_output(  # type: ignore[override]
        self, name: str, device: _devices.OrtDevice | None = None, /, *memory: Any
    ) -> None:
        super().bind_output(name, *(device._name_and_number() if device else ("cpu", 0)), *memory)

    def get_outputs(self) -> OrtValueVector:
        return self.get_outputs_as_ortvaluevector()
