"""Machines with simulated drivers: which provider serves a request, and what happens when the driver fails."""

import json
import re
import sys

import pytest

from devtools.shell import ROOT
from support import gpu, simulator
from support.other_process import evaluator

PRELUDE = (
    f"""
import os, sys, warnings, numpy as np, loadstone
sys.path += {sys.path}
"""
    """
from support import simulator

def start(provider="CUDA", **options):
    return loadstone.InferenceSession("model.onnx", providers=[(provider + "ExecutionProvider", options)])

def choice(provider="CUDA", **options):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        name, settings = next(iter(start(provider, **options).get_provider_options().items()))
    return [settings.get("device_name", name), *(str(warning.message) for warning in seen)]
"""
)
STRICT = {"LOADSTONE_STRICT_PROVIDER": "1"}


@pytest.fixture
def evaluate(tmp_path):
    return evaluator(PRELUDE, tmp_path, width=51)


@pytest.fixture
def driver(monkeypatch):
    def install(*devices, **settings):
        for name, value in simulator.machine_with(*devices, **settings).items():
            monkeypatch.setenv(name, value)

    return install


def test_requests_for_cuda_and_tensorrt_count_the_visible_devices(driver, evaluate, monkeypatch):
    driver("sm_61,sm_75,sm_86", driver=11000)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,0")
    first, second, named, third, right = evaluate(
        "[choice(), choice('Tensorrt', device_id=1), choice(device_name='SM_61'), choice(device_id=2), outcome()]"
    )
    assert (first, second, named, right) == (["Simulated sm_86"], ["Simulated sm_61"], ["Simulated sm_61"], True)
    assert (third[0], "device 2 was asked for, but CUDA's are numbered from 0 to 1" in third[1]) == (gpu.CPU, True)


@pytest.mark.parametrize(
    ("devices", "settings", "cause"),
    [
        (None, {}, r"NVIDIA's driver, libcuda.so.1, does not load \(.*too short"),
        ("none", {}, "NVIDIA's driver finds no GPU"),
        ("sm_86", {"driver": 10020}, "NVIDIA's driver is for CUDA 10.2, and 11.0 is needed"),
        ("sm_52", {}, "compute capability is 5.2, and 6.1 is needed|each of NVIDIA's GPUs is too old"),
        ("sm_86", {"fault": "fail cuDriverGetVersion 34"}, "the toolkit's stub"),
        ("sm_86", {"fault": "fail cuInit 803"}, "of different releases. Restart the machine"),
        ("sm_86", {"fault": "fail cuModuleLoadDataEx 221"}, "lacks its compiler of PTX"),
        ("sm_86", {"fault": "skip map"}, "cannot be trusted: its kernel map gives"),
    ],
    ids=["no driver", "no device", "old driver", "old GPU", "stub", "mismatch", "no compiler", "wrong results"],
)
def test_the_next_provider_serves_after_one_warning_that_names_the_cause(
    driver, evaluate, command, build_folder, monkeypatch, tmp_path, devices, settings, cause
):
    driver(devices or "none", **settings)
    (tmp_path / "libcuda.so.1").write_text("No library.")
    folder = simulator.FOLDER if devices else tmp_path
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    name, warning = evaluate("choice()")
    assert (name, bool(re.search(f"({cause}).* So the model runs on the CPU", warning))) == (gpu.CPU, True), warning

    for variable, value in gpu.machine_with(build_folder, gpu.MadeUp("Radeon", vendor=gpu.AMD)).items():
        monkeypatch.setenv(variable, f"{folder}:{value}" if variable == "LD_LIBRARY_PATH" else value)
    name, warning = evaluate("choice()")
    assert (name, bool(re.search(f"({cause}).* So the model runs on Vulkan", warning))) == ("Radeon", True), warning
    result = command("run", "model.onnx", "--random", "--provider", "cuda", status=2, environment=STRICT)
    assert re.search(cause, result.stderr)


def test_listing_the_providers_leaves_cuda_to_a_forked_child(driver, evaluate):
    driver()
    in_child = "os.fork() == 0 and os._exit(outcome() is True and choice() == ['Simulated sm_86'])"
    listed, calls, status = evaluate(
        "listed = loadstone.get_available_providers()",
        in_child,
        "[listed, simulator.count('cuInit'), os.waitstatus_to_exitcode(os.wait()[1])]",
    )
    assert (listed, calls, status) == ([gpu.CUDA, gpu.CPU], 0, 1)


def test_a_child_that_is_forked_after_cuda_has_started_gets_the_cpu_and_the_reason(driver, evaluate):
    driver()
    in_child = "os.fork() == 0 and os._exit('before this process was forked' in choice()[1])"
    assert evaluate("start()", in_child, "[os.waitstatus_to_exitcode(os.wait()[1]), outcome()]") == [1, True]


def test_exhausted_memory_is_an_error_and_idle_memory_is_given_up_first(driver, evaluate):
    driver(bytes=4_000_000)
    failed, *later = evaluate("session = start()", "[outcome(session, n) for n in (4000, 1500, 2000, 20)]")
    assert "out of GPU memory while allocating" in failed
    assert later == [True] * 3


def test_any_call_may_fail_and_the_session_goes_on(driver, evaluate):
    driver()
    calls = "cuModuleLoadDataEx cuMemAlloc_v2 cuMemHostAlloc cuMemcpyAsync cuGraphAddKernelNode cuGraphInstantiate_v2"
    outcomes = evaluate(
        "def attempt(call):",
        "    session = start()",
        "    simulator.set_fault(f'fail {call} 2')",
        "    failed = [outcome(session), outcome(session)][1]",
        "    simulator.set_fault('')",
        "    return [failed, outcome(session)]",
        f"[attempt(call) for call in {calls.split()}]",
    )
    assert [("out of GPU memory" in str(failed), later) for failed, later in outcomes] == [(True, True)] * 6, outcomes


def test_a_fault_of_the_device_is_an_error(driver, evaluate):
    driver()
    failed = evaluate("session = start()", "simulator.set_fault('fail cuStreamSynchronize 700')", "outcome(session)")
    assert re.search("CUDA_ERROR_ILLEGAL_ADDRESS.* cannot be used again in this process", failed)


def test_nodes_that_need_a_wrong_kernel_go_to_the_cpu_with_one_warning(driver, evaluate, command):
    driver(fault="skip rows")
    (name, warning), right, sites = evaluate(
        "warnings.simplefilter('ignore')", "[choice(), outcome(), [node.site for node in start().get_placement()]]"
    )
    assert (name, right, sites) == ("Simulated sm_86", True, ["gpu", "cpu", "gpu"])
    assert "its kernel rows gives" in warning
    assert (
        "cannot be trusted"
        in command("run", "model.onnx", "--random", "--provider=cuda", status=2, environment=STRICT).stderr
    )


def test_doctor_lists_the_devices_from_a_child_process(driver, command):
    driver("sm_61,sm_86,sm_52")
    found = json.loads(command("doctor", "--json", status=None).stdout)["cuda"]
    assert (found["driver_version"], found["absence"]) == ("12.4", None)
    assert [device["generation"] for device in found["devices"]] == ["Pascal", "Ampere", "Maxwell"]
    text = command("doctor", status=None).stdout
    assert re.search(r"Simulated sm_86 +Ampere \(8.6\) +8.6 GB +Driver for CUDA 12.4", text)
    assert "Not usable: its compute capability is 5.2" in text
    driver(fault="crash cuInit")
    assert "None: NVIDIA's driver ended the process as it started" in command("doctor", status=None).stdout


def test_the_bench_command_runs_on_cuda(driver, evaluate, command):
    driver()
    result = command("bench", "model.onnx", "--provider", "cuda", "--runs", 3, "--json", environment=STRICT)
    assert json.loads(result.stdout)["runs"] == 3


def test_the_product_does_not_know_of_the_simulator():
    sources = [file for folder in ("src", "include", "python") for file in (ROOT / folder).rglob("*.[chp]*")]
    assert len(sources) > 300
    assert [file for file in sources if re.search(b"SIMULATED_|simulator_set", file.read_bytes())] == []
