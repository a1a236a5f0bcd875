"""Devices and their memory. A program gets pointers to the host's, CUDA's and plug-ins'."""

from __future__ import annotations

import enum
from collections.abc import Mapping

from loadstone._errors import InvalidArgument
from loadstone._types import Choice


class OrtAllocatorType(Choice):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(Choice):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtDeviceMemoryType(Choice):
    DEFAULT = 0
    HOST_ACCESSIBLE = 5


class OrtMemoryInfoDeviceType(Choice):
    CPU = 0
    GPU = 1
    FPGA = 2
    NPU = 3


class OrtDeviceVendorId(enum.IntEnum):
    """On the PCI bus."""

    NONE = 0
    AMD = 0x1002
    NVIDIA = 0x10DE
    ARM = 0x13B5
    MICROSOFT = 0x1414
    HUAWEI = 0x19E5
    QUALCOMM = 0x5143
    INTEL = 0x8086


_KINDS = {
    "cpu": (OrtMemoryInfoDeviceType.CPU, OrtDeviceVendorId.NONE),
    "cuda": (OrtMemoryInfoDeviceType.GPU, OrtDeviceVendorId.NVIDIA),
    "dml": (OrtMemoryInfoDeviceType.GPU, OrtDeviceVendorId.MICROSOFT),
    "vulkan": (OrtMemoryInfoDeviceType.GPU, OrtDeviceVendorId.NONE),
    "webgpu": (OrtMemoryInfoDeviceType.GPU, OrtDeviceVendorId.NONE),
    "gpu": (OrtMemoryInfoDeviceType.GPU, OrtDeviceVendorId.NONE),
    "cann": (OrtMemoryInfoDeviceType.NPU, OrtDeviceVendorId.HUAWEI),
    "npu": (OrtMemoryInfoDeviceType.NPU, OrtDeviceVendorId.NONE),
}


def is_host(device_type: str) -> bool:
    """Raises InvalidArgument if it is no kind of device."""
    if device_type not in _KINDS:
        raise InvalidArgument(f"the device type is {device_type!r}, and must be one of {', '.join(_KINDS)}.")
    return device_type == "cpu"


class OrtDevice:
    def __init__(self, c_ort_device: tuple[int, int, int]) -> None:
        """Use `make`."""
        self._type, self._vendor, self._number = c_ort_device

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> OrtDevice:
        is_host(ort_device_name)
        kind, usual_vendor = _KINDS[ort_device_name]
        return OrtDevice((int(kind), int(usual_vendor if vendor_id < 0 else vendor_id), device_id))

    def _name_and_number(self) -> tuple[str, int]:
        names = {(int(kind), int(vendor)): name for name, (kind, vendor) in _KINDS.items()}
        return names.get((self._type, self._vendor), "gpu" if self._type else "cpu"), self._number

    def device_id(self) -> int:
        return self._number

    def device_type(self) -> int:
        return self._type

    def device_vendor_id(self) -> int:
        return self._vendor

    def device_mem_type(self) -> int:
        return int(OrtDeviceMemoryType.DEFAULT)


class OrtMemoryInfo:
    def __init__(self, name: str, allocator_type: OrtAllocatorType, device_id: int, mem_type: OrtMemType, /) -> None:
        self.name = name
        self.allocator_type = OrtAllocatorType(allocator_type)
        self.device_id = device_id
        self.mem_type = OrtMemType(mem_type)
        self.device_mem_type = OrtDeviceMemoryType["HOST_ACCESSIBLE" if name.endswith("Pinned") else "DEFAULT"]
        self.device_vendor_id = int(_KINDS.get(name.removesuffix("Pinned").lower(), _KINDS["cpu"])[1])

    @staticmethod
    def create_v2(
        name: str,
        device_type: OrtMemoryInfoDeviceType,
        vendor_id: int,
        device_id: int,
        device_mem_type: OrtDeviceMemoryType,
        alignment: int,
        allocator_type: OrtAllocatorType,
        /,
    ) -> OrtMemoryInfo:
        older_type = OrtMemType.DEFAULT if device_mem_type == OrtDeviceMemoryType.DEFAULT else OrtMemType.CPU_OUTPUT
        info = OrtMemoryInfo(name, allocator_type, device_id, older_type)
        info.device_mem_type, info.device_vendor_id = OrtDeviceMemoryType(device_mem_type), vendor_id
        return info


class OrtArenaCfg:
    """Kept only to be read back, since sessions have no arenas to set up."""

    def __init__(self, settings: Mapping[str, int] | int, /, *more: int) -> None:
        self.max_mem = 0
        self.arena_extend_strategy = -1
        self.initial_chunk_size_bytes = -1
        self.max_dead_bytes_per_chunk = -1
        self.initial_growth_chunk_size_bytes = -1
        self.max_power_of_two_extend_bytes = -1
        if not isinstance(settings, Mapping):
            settings = dict(zip(vars(self), (settings, *more), strict=False))
        for name, value in settings.items():
            if name not in vars(self):
                raise InvalidArgument(f"an arena has no setting {name!r}. It has {', '.join(vars(self))}.")
            setattr(self, name, value)


def create_and_register_allocator(memory_info: OrtMemoryInfo, arena: OrtArenaCfg | None, /) -> None:
    """Has no effect: all sessions share one allocator already."""


def create_and_register_allocator_v2(
    provider: str, memory_info: OrtMemoryInfo, options: Mapping[str, str], arena: OrtArenaCfg | None, /
) -> None:
    """Has no effect: all sessions share one allocator already."""
