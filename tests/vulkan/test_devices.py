"""Machines with made-up devices: which one is chosen, its limits, and its failures."""

import json
import re
import shutil
import sys

import onnx
import pytest

from devtools.shell import ROOT
from suite.decoder import Decoder
from support import gpu
from support.build import parse
from support.engines import run_python
from support.gpu import AMD, INTEGRATED, INTEL, SOFTWARE, MadeUp
from support.native import microsoft_library
from support.other_process import OUTCOME, evaluator

LAPTOP = MadeUp("Iris", INTEGRATED, INTEL), MadeUp("llvmpipe", SOFTWARE, 0x10005), MadeUp("GeForce")
WORKSTATION = *LAPTOP, MadeUp("Radeon", vendor=AMD), MadeUp("Quadro")
OUT_OF_DEVICE_MEMORY, DEVICE_LOST = -2, -4

PRELUDE = """
import ctypes, warnings, numpy as np, loadstone

def start(provider="Vulkan", **options):
    return loadstone.InferenceSession("model.onnx", providers=[(provider + "ExecutionProvider", options)])

def choice(provider, **options):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        settings = start(provider, **options).get_provider_options()
    return [*settings.get("VulkanExecutionProvider", {}).values(), *(str(warning.message) for warning in seen)]

def make_fail(function, result=0, after=0):
    ctypes.CDLL("libvulkan.so.1").make_fail(function.encode(), result, after)
"""


@pytest.fixture
def evaluate(tmp_path):
    return evaluator(PRELUDE, tmp_path, width=501)


@pytest.mark.full
def test_cuda_counts_nvidia_s_devices_and_others_count_discrete_ones_first(machine, evaluate):
    machine(*WORKSTATION)
    cuda, tensorrt, directml, vulkan = evaluate(
        "[[choice(name, device_id=n)[0] for n in range(5)] for name in ('CUDA', 'Tensorrt', 'Dml', 'Vulkan')]"
    )
    assert cuda[:2] == tensorrt[:2] == ["GeForce", "Quadro"]
    assert "device 2 was asked for, but the NVIDIA GPUs are numbered from 0 to 1" in cuda[2]
    assert directml[:4] == vulkan[:4] == ["GeForce", "Radeon", "Quadro", "Iris"]
    assert "numbered from 0 to 3" in vulkan[4]


def test_a_device_that_promises_denormals_is_left_to_keep_them(machine, evaluate, monkeypatch, tmp_path):
    """llvmpipe keeps them unless it is opened by a thread that flushes. It promises nothing, so the layer is off."""
    machine(MadeUp("Keeping", keeps_denormals=1), MadeUp("Flushing"))
    monkeypatch.delenv("VK_INSTANCE_LAYERS")
    onnx.save(parse("g (float[1] x) => (y) { y = Add(x, x) }"), tmp_path / "model.onnx")
    doubled = "[s.run(None, {'x': np.float32([2**-149])})[0].item() / 2**-149 for s in sessions]"
    opening = "sessions = [start(device_id=0), start(device_id=1)]"
    assert evaluate(opening, doubled) == [2, 2]
    flushing = f"import sys; sys.path += {sys.path}; from support.gpu import flushing_session"
    assert evaluate(flushing, "sessions = [flushing_session('model.onnx', device_id=n) for n in (0, 1)]", doubled) == [
        0,
        2,
    ]


def test_without_nvidia_cuda_takes_another_gpu_and_a_name_takes_any(machine, evaluate, monkeypatch):
    machine(*LAPTOP[:2], MadeUp("Radeon", vendor=AMD))
    unasked, warning, named = evaluate("choice('CUDA') + choice('CUDA', device_name='PIPE')")
    assert (unasked, named) == ("Radeon", "llvmpipe")
    assert re.fullmatch(
        '"CUDAExecutionProvider" cannot be used: NVIDIA.s driver.* So the model runs on Vulkan.', warning
    )
    monkeypatch.setenv("LOADSTONE_VULKAN_DEVICE", "iris")
    assert evaluate("choice('CUDA', device_id=1) + loadstone.get_available_providers()") == [
        "Iris",
        gpu.VULKAN,
        gpu.CPU,
    ]


@pytest.mark.parametrize(
    ("devices", "cause"),
    [
        ([], "Vulkan finds no device"),
        ([LAPTOP[1]], 'Vulkan finds only software, "llvmpipe"'),
        ([MadeUp("Old", minor_version=0)], '"Old" cannot be used: its driver has Vulkan 1.0'),
        ([MadeUp("Small", buffers=4)], "its shaders can use 4 buffers"),
        ([MadeUp("Loose", keeps_infinities=0)], "its driver does not promise to keep infinities and NaN"),
        ([MadeUp("Wide", stores_16_bits=0)], "its shaders cannot store 16 bits"),
        ("no loader", "Vulkan's loader, libvulkan.so.1, does not load"),
        ("no driver", "Vulkan has no driver"),
    ],
    ids=["no device", "software", "old driver", "few buffers", "no infinities", "no 16 bits", "no loader", "no driver"],
)
def test_without_a_gpu_there_is_one_warning_or_an_error(
    machine, evaluate, command, monkeypatch, tmp_path, devices, cause
):
    if devices == "no loader":
        (tmp_path / "libvulkan.so.1").write_text("This is no library.")
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    elif devices == "no driver":
        monkeypatch.setenv("VK_ICD_FILENAMES", str(tmp_path / "absent.json"))
    else:
        machine(*devices)
    (warning,), available = evaluate("[choice('CUDA'), loadstone.get_available_providers()]")
    assert cause in warning
    assert available == [gpu.CPU]
    strict = {"LOADSTONE_STRICT_PROVIDER": "1"}
    assert (
        cause in command("run", "model.onnx", "--random", "--provider", "vulkan", status=2, environment=strict).stderr
    )
    assert cause in json.loads(command("doctor", "--json", status=None).stdout)["gpus"]["absence"]


@pytest.fixture
def noted(tmp_path, monkeypatch):
    """Gives the numbers that the loader has noted under a name."""
    monkeypatch.setenv("MADE_UP_LOG", str(tmp_path / "log"))
    return lambda name: [int(number) for number in re.findall(rf"{name} (\d+)", (tmp_path / "log").read_text())]


def test_a_gpu_that_two_drivers_list_counts_once(machine, command):
    weak, strong = MadeUp("Weak", uuid=1, has_extensions=0), MadeUp("Strong", uuid=1, driver=1)
    machine(
        weak, MadeUp("Twin", uuid=2), MadeUp("Twin", uuid=2), strong, MadeUp("Unknown"), MadeUp("Unknown", driver=1)
    )
    found = json.loads(command("doctor", "--json", status=None).stdout)["gpus"]["devices"]
    assert [device["name"] for device in found] == ["Strong", "Twin", "Twin", "Unknown", "Unknown"]


def test_it_takes_a_queue_without_graphics(machine, evaluate, noted):
    machine(MadeUp("GeForce"))
    assert (evaluate("outcome(start())"), noted("queue family")) == (True, [1])


@pytest.mark.parametrize(
    ("kind", "budget", "sizes"), [(INTEGRATED, 1 << 30, [8 << 20]), (INTEGRATED, 1, []), (gpu.DISCRETE, 1, None)]
)
def test_memory_stays_within_the_budget_where_it_can(machine, evaluate, noted, kind, budget, sizes):
    """An integrated GPU turns to the host's heap. A discrete one takes no more than it needs."""
    machine(MadeUp("Shared", kind, budget=budget))
    assert evaluate("outcome(start())") is True
    taken = noted("first heap")
    assert 0 < max(taken) < 1 << 20 if sizes is None else sorted(set(taken)) == sizes


def test_compiled_shaders_are_kept_on_disk_and_a_damaged_file_is_left_out(
    machine, evaluate, noted, tmp_path, monkeypatch
):
    machine(MadeUp("GeForce"))
    monkeypatch.delenv("LOADSTONE_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache é"))
    for step in range(3):
        if step == 2:
            (file,) = (tmp_path / "cache é" / "loadstone").iterdir()
            file.write_bytes(file.read_bytes()[:-1] + b"?")
        assert evaluate("outcome(start())") is True
    assert [size > 0 for size in noted("cached bytes")] == [False, True, False]
    monkeypatch.setenv("LOADSTONE_CACHE_DIR", str(file / "no folder"))
    assert evaluate("outcome(start())") is True


@pytest.mark.parametrize("has_extensions", [0, 1])
def test_subgroups_and_dot_products_are_used_where_a_device_has_them(machine, noted, tmp_path, has_extensions):
    machine(MadeUp("GeForce", has_extensions=has_extensions))
    script = f"""if True:
        import sys
        sys.path += [{str(ROOT / "tests")!r}]
        from cuda.test_kernels import CASES, gpu, is_right
        gpu.CHOICE = {{}}
        names = "integer_product", "moments", "query_attention", "reduce", "row_product", "rows", "tiled_attention"
        print(all(is_right(CASES[name]) for name in names))
    """
    assert run_python(script, tmp_path) == "True\n"
    shuffles, packed_dots = 65, 6018
    assert [number in noted("capability") for number in (shuffles, packed_dots)] == [has_extensions] * 2


def test_subgroups_that_fail_their_known_case_give_way_with_one_warning(machine, evaluate):
    machine(MadeUp("GeForce"))
    (device, warning), is_right = evaluate("make_fail('subgroups', -13)", "[choice('Vulkan'), outcome(None)]")
    assert (device, is_right, "slower kernel takes its place" in warning) == ("GeForce", True, True)


def test_doctor_lists_the_devices(machine, command):
    machine(*LAPTOP, MadeUp("Old", minor_version=0))
    found = json.loads(command("doctor", "--json", status=None).stdout)["gpus"]
    assert [device["kind"] for device in found["devices"]] == ["integrated", "software", "discrete", "discrete"]
    assert found["absence"] is None
    text = command("doctor", status=None).stdout
    assert "GeForce" in text
    assert "Not usable: its driver has Vulkan 1.0" in text


def test_weights_and_the_arena_are_cut_to_the_device_s_limits(machine, evaluate):
    machine(MadeUp("Tight", binding_bytes=100_000, allocation_bytes=120_000))
    fitting, too_large = evaluate("session = start()", "[outcome(session, 40), outcome(session, 55)]")
    assert fitting is True
    assert "it needs a buffer of 110.3 kB, but Tight allows" in too_large


@pytest.mark.parametrize(
    "function", ["vkAllocateMemory", "vkCreateComputePipelines", "vkAllocateDescriptorSets", "vkQueueSubmit"]
)
def test_exhausted_memory_is_an_error_and_the_session_goes_on(machine, evaluate, function):
    machine(MadeUp("Full"))
    failed, later = evaluate(
        "session = start()",
        f"make_fail('{function}', {OUT_OF_DEVICE_MEMORY})",
        "failed = outcome(session, 4000)",
        "make_fail('')",
        "[failed, outcome(session)]",
    )
    assert "out of GPU memory" in failed
    assert later is True


@pytest.mark.parametrize("function", ["vkAllocateMemory", "vkQueueSubmit"])
def test_each_call_may_fail_in_turn_while_a_model_loads_and_runs(machine, evaluate, function, monkeypatch):
    machine(MadeUp("Full"))
    monkeypatch.setenv("LOADSTONE_STRICT_PROVIDER", "1")
    outcomes = evaluate(
        f"[make_fail('{function}', {OUT_OF_DEVICE_MEMORY}, n) or outcome(None) for n in (*range(5), 99)]"
    )
    failures = outcomes.index(True)
    assert failures >= 2
    assert all("out of GPU memory" in text for text in outcomes[:failures])


@pytest.mark.parametrize(
    ("function", "result", "phrase"),
    [
        ("vkQueueSubmit", DEVICE_LOST, "the GPU was lost"),
        ("vkWaitForFences", OUT_OF_DEVICE_MEMORY, "out of GPU memory"),
    ],
)
def test_a_lost_device_is_an_error_until_the_session_is_made_anew(machine, evaluate, function, result, phrase):
    machine(MadeUp("Unlucky"))
    lost, still_lost, anew = evaluate(
        "session = start()",
        f"make_fail({function!r}, {result})",
        "lost = outcome(session)",
        "make_fail('')",
        "[lost, outcome(session), outcome(None)]",
    )
    assert phrase in lost
    assert "the GPU was lost" in still_lost
    assert anew is True


def test_a_token_begins_no_command_buffer(machine, tmp_path):
    machine(MadeUp("Busy"))
    onnx.save(Decoder().model(), tmp_path / "decoder.onnx")
    script = """
        import ctypes, os
        os.environ["LOADSTONE_VULKAN_DEVICE"] = "Busy"
        import numpy as np, loadstone
        from suite.decoder import Decoder, Generation
        session = loadstone.InferenceSession("decoder.onnx", providers=["CUDAExecutionProvider"])
        generation = Generation(loadstone, session, Decoder(), Decoder().empty_cache(1, 64), "cuda")
        for step in range(6):
            if step == 2:
                ctypes.CDLL("libvulkan.so.1").make_fail(b"vkBeginCommandBuffer", -1, 0)
            generation.step(np.int64([[step]]))
        try:
            generation.step(np.int64([[1, 2]]))
        except loadstone.EPFail as error:
            print(error)
    """
    assert "while recording commands" in run_python(script, tmp_path)


def test_the_validation_layer_would_notice_a_missing_barrier(machine, evaluate, tmp_path):
    machine(MadeUp("Careless"))
    script = f"{PRELUDE}{OUTCOME}\nsession = start()\nmake_fail('vkCmdPipelineBarrier')\noutcome(session)"
    assert "SYNC-HAZARD" in run_python(script, tmp_path)


@pytest.mark.parametrize(
    ("is_gpu_build", "devices", "listed"),
    [(True, LAPTOP, [gpu.CUDA, gpu.CPU]), (True, LAPTOP[1:2], [gpu.CPU]), (False, LAPTOP, [gpu.CPU])],
)
def test_cuda_is_listed_after_a_swap_of_a_gpu_build(machine, command, tmp_path, is_gpu_build, devices, listed):
    (tmp_path / "app").mkdir()
    library = shutil.copy(microsoft_library(), tmp_path / "app" / "libonnxruntime.so")
    if is_gpu_build:
        (tmp_path / "app" / "libonnxruntime_providers_cuda.so").touch()
    for _ in range(2):
        command("swap", "app", "--yes")
    machine(*devices)
    script = f"""
        import ctypes, sys
        sys.path += {sys.path!r}
        from ort_api.binding import OUT, Api, words_at
        names = words_at(*Api("{library}").GetAvailableProviders(OUT, OUT), ctypes.c_char_p)
        print(*(name.decode() for name in names))
    """
    assert run_python(script, tmp_path).split() == listed


@pytest.mark.parametrize(("installed", "listed"), [("onnxruntime_gpu", [gpu.CUDA, gpu.CPU]), ("other", [gpu.CPU])])
def test_in_place_of_the_python_package_cuda_is_listed_if_that_had_it(machine, tmp_path, installed, listed):
    machine(*LAPTOP)
    (tmp_path / f"{installed}-1.0.dist-info").mkdir()
    script = """
        import loadstone
        loadstone.replace_onnxruntime()
        import onnxruntime
        print(*onnxruntime.get_available_providers())
    """
    assert run_python(script, tmp_path).split() == listed
