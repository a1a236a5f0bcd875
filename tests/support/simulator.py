"""The simulated NVIDIA driver, which `make simulator` builds."""

import ctypes
import os
import platform

import pytest

from devtools.shell import BUILD

FOLDER = BUILD / "simulator"
LIBRARY = FOLDER / "libcuda.so.1"


def machine_with(devices="sm_86", **settings):
    """The environment variables of a process that sees these devices. Each setting is a LOADSTONE_SIMULATED_ one."""
    if platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 build")
    assert LIBRARY.exists(), "run `make simulator`"
    variables = {f"LOADSTONE_SIMULATED_{name.upper()}": str(value) for name, value in settings.items()}
    return variables | {
        "LOADSTONE_SIMULATED_GPU": devices,
        "LD_LIBRARY_PATH": str(FOLDER),
        "CUDA_VISIBLE_DEVICES": "0,1,2,3",
    }


def install(devices):
    """For this process and its children."""
    os.environ.update(machine_with(devices))
    ctypes.CDLL(str(LIBRARY))


def set_fault(fault):
    ctypes.CDLL(LIBRARY.name).simulator_set_fault(fault.encode())


def count(name):
    """The calls of one of the driver's functions so far, or the launches of a kernel."""
    function = ctypes.CDLL(LIBRARY.name).simulator_count
    function.restype = ctypes.c_longlong
    return function(name.encode())
