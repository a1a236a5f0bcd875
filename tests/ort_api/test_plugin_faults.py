"""Libraries that are no plug-ins, and plug-ins that misbehave."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import loadstone
from devtools import environments
from ort_api.toy import KINDS, X, chain, chain_of, taken_in
from support.native import compile_program, execute, gcc

AT_REGISTRATION = ["CreateEpFactories", "GetSupportedDevices", "CreateAllocator", "CreateDataTransfer"]
AT_LOAD = ["CreateEp", "Compile", "CreateState", "kernels:GetKernelRegistry", "kernels:CreateKernel"]
IN_A_RUN = ["OnRunStart", "CreateStream", "CopyTensors", "Compute", "kernels:Compute", "Flush", "OnRunEnd"]
# The leak checker crashes on an unloaded library's thread-local data. The toy's C++ runtime would leak its pool.
SANITIZER_SETTINGS = {"ASAN_OPTIONS": "intercept_tls_get_addr=0", "GLIBCXX_TUNABLES": "glibcxx.eh_pool.obj_count=0"}


def with_fault(fault, place):
    kind, _, function = place.rpartition(":")
    return f"toy device {kind} {fault}:{function}"


def shared_library(path, source, *options):
    path.with_suffix(".cpp").write_text(source)
    execute(*gcc(), "-shared", "-fPIC", path.with_suffix(".cpp"), "-o", path, *options)
    return path


def test_a_library_that_is_no_plugin(tmp_path):
    library = shared_library(tmp_path / "libplain.so", "int plain() { return 1; }")
    with pytest.raises(loadstone.Error, match=r"libplain\.so.*exports no CreateEpFactories"):
        loadstone.register_execution_provider_library("plain", library)


def test_doctor_says_why_it_does_not_load(tmp_path):
    needed = shared_library(tmp_path / "libvendor.so", "int vendor() { return 1; }", "-Wl,-soname,libvendor.so")
    source = 'int vendor(); extern "C" int CreateEpFactories() { return vendor(); }'
    library = shared_library(tmp_path / "libonnxruntime_providers_vendor.so", source, needed)
    needed.unlink()
    with pytest.raises(loadstone.Error, match=r"(?s)libvendor\.so.*Fix") as failure:
        loadstone.register_execution_provider_library("needy", library)
    assert "providers_shared" not in str(failure.value)


def test_a_name_is_registered_once(toy):
    toy.register("toy")
    with pytest.raises(loadstone.Error, match='already registered under "toy"'):
        loadstone.register_execution_provider_library("toy", toy.library)
    with pytest.raises(loadstone.Error, match='no library is registered under "other"'):
        loadstone.unregister_execution_provider_library("other")


def test_a_device_of_a_library_that_is_gone(toy):
    device, options = toy.register("toy").device, toy.options()
    toy.unregister()
    with pytest.raises(loadstone.Error, match="unregistered"):
        loadstone.SessionOptions().add_provider_for_devices([device], {})
    with pytest.raises(loadstone.Error, match="ToyExecutionProvider"):
        toy.session(chain(), options)


def test_other_versions_of_the_interface(toy):
    with pytest.raises(loadstone.Error, match="for version 22 of the plug-in interface"):
        toy.register("toy older")
    with pytest.raises(loadstone.Error, match="newer than this release"):
        toy.register("toy newer asks")
    assert len(taken_in(toy.register("toy newer").session(chain()))) == 4


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("toy greedy", "form a cycle"),
        ("toy fails:GetCapability", "failed in"),
        ("toy throws:GetCapability", "GetCapability"),
    ],
)
def test_the_cpu_takes_over_from_bad_claims(toy, name, reason):
    with pytest.warns(UserWarning, match=f'takes no nodes of graph "g".*{reason}'):
        session = toy.register(name).session(chain())
    assert taken_in(session) == []
    np.testing.assert_allclose(session.run(None, {"x": X})[0], chain_of(X), 1e-6)


@pytest.mark.parametrize("fault", ["fails", "throws"])
@pytest.mark.parametrize("place", [*AT_REGISTRATION, *AT_LOAD, *IN_A_RUN])
def test_its_error_reaches_the_caller(toy, fault, place):
    with pytest.raises(loadstone.Error, match=f"(failed|thrown) in {place.rpartition(':')[2]}"):
        toy.register(with_fault(fault, place)).session(chain()).run(None, {"x": X})


@pytest.mark.parametrize(
    ("name", "text"), [("toy idle", "did not make its output"), ("toy device fails:Alloc", "out of memory")]
)
def test_a_run_that_cannot_give_a_result(toy, name, text):
    with pytest.raises(loadstone.Error, match=text):
        toy.register(name).session(chain()).run(None, {"x": X})


def test_nothing_leaks_in_a_thousand_lives(our_library, tmp_path):
    """With the build for the sanitizers, this checks each access too."""
    sanitizers = Path(environments.runtime_library("libasan.so")).parent
    options = ["-O0", "-fsanitize=address", f"-Wl,-rpath,{sanitizers}", "-ldl"]
    # That build loads the shared C++ library, and a static one in the plug-in would clash with it.
    compiler = [word for word in gcc() if word != "-static-libstdc++"]
    program = compile_program(compiler, "plugin_cycles.cpp", tmp_path / "cycles", *options)
    plugin = compile_program(compiler, "toy_plugin.cpp", tmp_path / "libtoy.so", "-shared", "-fPIC", *options)
    onnx.save(chain(), tmp_path / "model.onnx")

    def outcomes(cycles, names):
        arguments = [program, our_library, plugin, tmp_path / "model.onnx", cycles, *names]
        return [line.split("\t") for line in execute(*arguments, environment=SANITIZER_SETTINGS).stdout.splitlines()]

    result = " ".join(f"{number:f}" for number in chain_of(X))
    assert [text for _, text in outcomes(1000, KINDS)] == [result] * 1000
    faulty = [
        with_fault(fault, place) for fault in ("fails", "throws") for place in [*AT_REGISTRATION, *AT_LOAD, *IN_A_RUN]
    ]
    failures = outcomes(2 * len(faulty), faulty)
    assert [name for name, text in failures if name.rpartition(":")[2] in text] == 2 * faulty
    assert outcomes(2, ["toy greedy", "toy fails:ReleaseEpFactory"])[1][1] == result
