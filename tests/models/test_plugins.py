"""Vendors' published plug-ins, unmodified, here and under ONNX Runtime. `make bench-plugins` takes the whole suite."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from devtools.shell import ROOT
from doctor.files import require_x64
from suite import inputs, models, plugins
from suite.agreement import TOLERANCE, disagreement
from support.engines import with_package
from support.native import execute, gcc
from support.published import fetched

pytestmark = pytest.mark.full


def run_in_worker(engine, plugin, model, folder):
    """The outputs, and the names of the nodes that the plug-in takes and leaves."""
    result = folder / f"{engine}.npz"
    arguments = [
        ROOT / "bench" / "worker.py",
        engine,
        model,
        folder / "inputs.npz",
        "2",
        result,
        fetched(plugin.library),
    ]
    subprocess.run([sys.executable, *arguments], env=with_package(**plugin.environment()), input="", check=True)
    nodes = json.loads(result.with_suffix(".json").read_text())
    return list(np.load(result).values()), *({name for name, _ in nodes[side]} for side in ("taken", "left"))


@pytest.mark.parametrize(
    ("plugin", "model", "feed"),
    [
        (plugins.GGML, models.minilm, lambda: inputs.tokens(2, 16)),
        (plugins.WEBGPU, models.minilm, lambda: inputs.tokens(2, 16)),
        (plugins.WEBGPU, lambda: models.pp_ocr("det"), lambda: inputs.page(64, 96)),
        (plugins.WEBGPU, models.magika, lambda: inputs.file_bytes(1)),
        (plugins.WEBGPU, models.silero_vad, lambda: inputs.audio_chunk(1)),
    ],
)
def test_it_takes_the_same_nodes_and_gives_the_same_results(tmp_path, plugin, model, feed):
    require_x64()
    np.savez(tmp_path / "inputs.npz", **feed())
    expected, taken_there, _ = run_in_worker("onnxruntime", plugin, fetched(model), tmp_path)
    actual, taken, left = run_in_worker("loadstone", plugin, fetched(model), tmp_path)
    assert taken
    assert not taken_there & left
    assert max(map(disagreement, actual, expected)) <= TOLERANCE


def driver_without_a_gpu(folder, library):
    """Stand-ins for NVIDIA's two libraries, whose every function answers that there is no device."""
    wanted = re.findall(r"U ((?:cu[A-Z]|nvml)\w+)", execute("nm", "-Du", *library.parent.glob("*.so*")).stdout)
    (folder / "driver.cpp").write_text("".join(f'extern "C" int {name}() {{ return 100; }}' for name in set(wanted)))
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        execute(*gcc(), "-shared", "-fPIC", folder / "driver.cpp", "-o", folder / name)
    # A wheel cannot hold links, so the vendor's own package loads these by their paths first.
    for file in library.parent.glob("*.so.*.*"):
        (folder / ".".join(file.name.split(".")[:3])).symlink_to(file)
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.mark.parametrize("plugin", [plugins.TENSORRT_RTX, plugins.OPENVINO], ids=lambda plugin: plugin.name)
def test_it_registers_and_answers_as_under_ort(tmp_path, plugin):
    require_x64()
    environment = with_package(**driver_without_a_gpu(tmp_path, fetched(plugin.library)))
    script = """import importlib, sys
ort = importlib.import_module(sys.argv[1])
try:
    ort.register_execution_provider_library("vendor", sys.argv[2])
except Exception as error:
    sys.exit(str(error))
own = [device for device in ort.get_ep_devices() if device.ep_metadata.get("library_path")]
print([(device.ep_name, device.ep_vendor, device.ep_metadata, device.ep_options) for device in own])
ort.unregister_execution_provider_library("vendor")
"""
    ours, theirs = (
        subprocess.check_output([sys.executable, "-c", script, engine, plugin.library()], env=environment)
        for engine in ("loadstone", "onnxruntime")
    )
    assert ours == theirs
