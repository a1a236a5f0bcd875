"""Vendors' plug-ins, and the devices that a program may choose among."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from loadstone import _logging, _native
from loadstone._devices import OrtAllocatorType, OrtDeviceMemoryType, OrtMemoryInfo, OrtMemoryInfoDeviceType
from loadstone._errors import Fail, InvalidArgument
from loadstone._types import Choice

if TYPE_CHECKING:
    from loadstone._native import _Device, _Hardware, _Memory

MOST_CHOSEN_DEVICES = 8


class OrtHardwareDeviceType(Choice):
    CPU = 0
    GPU = 1
    NPU = 2


class OrtExecutionProviderDevicePolicy(Choice):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


class OrtHardwareDevice(NamedTuple):
    type: OrtHardwareDeviceType
    vendor: str
    vendor_id: int
    device_id: int
    metadata: dict[str, str]


class OrtSyncStream:
    """One of CUDA's streams, or a plug-in's. It must outlive the sessions that were given its handle."""

    def __init__(self, stream: _native.Stream) -> None:
        """Use `OrtEpDevice.create_sync_stream`."""
        self._stream = stream

    def get_handle(self) -> int:
        """For CUDA it is the cudaStream_t, which the option user_compute_stream takes."""
        return self._stream.handle()


class OrtEpDevice(NamedTuple):
    ep_name: str
    ep_vendor: str
    ep_metadata: dict[str, str]
    ep_options: dict[str, str]
    device: OrtHardwareDevice

    def memory_info(self, memory_type: OrtDeviceMemoryType, /) -> OrtMemoryInfo | None:
        *_, memory, pinned = _native.provider_devices()[place_of(self, get_ep_devices())]
        chosen = memory if memory_type == OrtDeviceMemoryType.DEFAULT else pinned
        return chosen and decode_memory(chosen)

    def create_sync_stream(self) -> OrtSyncStream:
        return OrtSyncStream(_native.Stream.on_device(place_of(self, get_ep_devices())))


SelectionDelegate = Callable[[list[OrtEpDevice], Mapping[str, str], Mapping[str, str], int], Sequence[OrtEpDevice]]


def _decode_hardware(encoded: _Hardware) -> OrtHardwareDevice:
    return OrtHardwareDevice(OrtHardwareDeviceType(encoded[0]), *encoded[1:])


def decode_memory(encoded: _Memory) -> OrtMemoryInfo:
    name, device_type, vendor, number, memory_type = encoded
    kinds = OrtMemoryInfoDeviceType(device_type), OrtDeviceMemoryType(memory_type)
    return OrtMemoryInfo.create_v2(name, kinds[0], vendor, number, kinds[1], 0, OrtAllocatorType.ORT_DEVICE_ALLOCATOR)


def decode_device(encoded: _Device) -> OrtEpDevice:
    name, vendor, metadata, options, hardware, *_ = encoded
    return OrtEpDevice(name, vendor, {"version": _native.version()} | metadata, options, _decode_hardware(hardware))


def place_of(device: OrtEpDevice, devices: Sequence[OrtEpDevice]) -> int:
    if device not in devices:
        raise InvalidArgument("the device is not among the listed ones. Its library may have been unregistered.")
    return devices.index(device)


def places_among_its_own(devices: Sequence[OrtEpDevice]) -> list[int]:
    """For devices of one provider. These numbers mean the same in another process."""
    if not devices:
        raise InvalidArgument("no device was given. Take one from get_ep_devices().")
    if len({device.ep_name for device in devices}) > 1:
        raise InvalidArgument("the devices must be those of one provider.")
    own = [device for device in get_ep_devices() if device.ep_name == devices[0].ep_name]
    return [place_of(device, own) for device in devices]


def chooser_for(delegate: SelectionDelegate) -> Callable[[list[_Device], dict[str, str]], list[int]]:
    def choose(encoded: list[_Device], metadata: dict[str, str]) -> list[int]:
        devices = [decode_device(device) for device in encoded]
        try:
            return [place_of(device, devices) for device in delegate(list(devices), metadata, {}, MOST_CHOSEN_DEVICES)]
        except Exception as error:
            raise Fail(f"the selection function failed: {error}") from error

    return choose


def get_ep_devices() -> list[OrtEpDevice]:
    """The CPU, CUDA's GPUs, then the plug-ins'. It starts CUDA, which a child that is forked later cannot use."""
    return [decode_device(device) for device in _native.provider_devices()]


def get_hardware_devices() -> list[OrtHardwareDevice]:
    """Those that plug-ins are offered."""
    return [_decode_hardware(hardware) for hardware in _native.hardware_devices()]


def register_execution_provider_library(registration_name: str, library_path: str | os.PathLike[str], /) -> None:
    """Loads a vendor's plug-in, which runs its code. If it does not load, the error has doctor's diagnosis."""
    _native.register_plugin(registration_name, os.fsdecode(library_path), _logging.default_severity)


def unregister_execution_provider_library(registration_name: str, /) -> None:
    """Sessions and values that use the plug-in keep it loaded."""
    _native.unregister_plugin(registration_name)
