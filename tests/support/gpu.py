"""Sessions on the device that the tests use, and machines with made-up devices."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

import loadstone
from devtools import system_packages
from support.engines import loadstone_session

# A simulated device of CUDA's, "cuda" for the machine's own, "lavapipe" for the later Mesa's software device, or else a
# part of the name of one of Vulkan's.
IS_LATER_MESA = os.environ.get("LOADSTONE_TEST_GPU") == "lavapipe"
DEVICE = "llvmpipe" if IS_LATER_MESA else os.environ.get("LOADSTONE_TEST_GPU", "llvmpipe")
IS_SIMULATED = DEVICE.startswith("sm_")
IS_CUDA = IS_SIMULATED or DEVICE == "cuda"
VULKAN, CUDA, CPU = (f"{name}ExecutionProvider" for name in ("Vulkan", "CUDA", "CPU"))
PROVIDER, MEMORY = (CUDA, "cuda") if IS_CUDA else (VULKAN, "vulkan")
# The options and the environment variables that choose it.
CHOICE = {} if IS_CUDA else {"device_name": DEVICE}
NAMED = {} if IS_CUDA else {"LOADSTONE_VULKAN_DEVICE": DEVICE.upper()}
VALIDATION = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation"} | (
    {"VK_LAYER_VALIDATE_SYNC": "1", "VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "1"}
    if IS_LATER_MESA
    else {"VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"}
)
NVIDIA, AMD, INTEL = 0x10DE, 0x1002, 0x8086
INTEGRATED, DISCRETE, SOFTWARE = 1, 2, 4


def require_device():
    if not (system_packages.software_gpu() and system_packages.VALIDATION_LAYER.exists()):
        pytest.skip("Mesa's software device or Khronos' validation layer is not installed")


def flushing_session(model, **settings):
    """If this opens llvmpipe, its threads inherit the session's mode, and flush denormals as many GPUs do."""
    options = loadstone.SessionOptions()
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    return loadstone.InferenceSession(model, options, providers=[(PROVIDER, settings)])


def gpu_session(model, place_all=False, options=None, **keywords):
    settings = {**CHOICE, "place_all": int(place_all), **(options or {})}
    return loadstone_session(model, providers=[(PROVIDER, settings)], **keywords)


def nodes_at(session, site):
    return [node for node in session.get_placement() if node.site == site]


def run_on_gpu(model, feed, **keywords):
    """Fails if any node that computes with data is the CPU's."""
    session = gpu_session(model, **keywords)
    assert (session.get_providers(), nodes_at(session, "cpu")) == ([PROVIDER, CPU], [])
    results = session.run(None, feed)
    assert session.get_device_statistics()["submissions"] > 0
    return results


class MadeUp(NamedTuple):
    name: str
    type: int = DISCRETE
    vendor: int = NVIDIA
    minor_version: int = 3
    buffers: int = 32
    binding_bytes: int = 1 << 27
    allocation_bytes: int = 1 << 30
    keeps_infinities: int = 1
    keeps_denormals: int = 0
    stores_16_bits: int = 1
    has_extensions: int = 1
    uuid: int = 0
    driver: int = 0
    budget: int = 0


def machine_with(build_folder, *devices):
    """The environment variables of a process that sees these devices."""
    require_device()
    libraries = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True).splitlines()
    return VALIDATION | {
        "LD_LIBRARY_PATH": str(Path(build_folder) / "made-up-loader"),
        "MADE_UP_REAL_LOADER": next(line.split()[-1] for line in libraries if "libvulkan.so.1 " in line),
        "MADE_UP_DEVICES": "\n".join(" ".join(map(str, device)) for device in devices),
    }
