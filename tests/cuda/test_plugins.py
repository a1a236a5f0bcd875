"""A request for TensorRT, with a plug-in that has that name and works in CUDA's memory."""

import numpy as np
import pytest

import loadstone
from ort_api.toy import Toy, X, build_toy, chain, chain_of
from support.gpu import CPU, CUDA

PLUGIN = "NvTensorRTRTXExecutionProvider"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_toy(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def toy(cuda, library, tmp_path, monkeypatch):
    made = Toy(loadstone, library, tmp_path / "toy", monkeypatch)
    yield made
    made.unregister()


def providers_that_run(**settings):
    request = ("TensorrtExecutionProvider", {"place_all": 1, "trt_fp16_enable": 0, **settings})
    session = loadstone.InferenceSession(chain().SerializeToString(), providers=[request])
    np.testing.assert_allclose(session.run(None, {"x": X})[0], chain_of(X), 1e-6)
    return session.get_providers(), session.get_device_statistics()


@pytest.mark.parametrize("name", ["toy cuda device", "toy cuda device kernels"])
def test_what_it_leaves_runs_on_cuda_without_a_trip_through_the_host(toy, name):
    toy.register(name)
    providers, statistics = providers_that_run(device_id=0)
    assert providers == [PLUGIN, CUDA, CPU]
    trace = toy.trace()
    copies = [line.strip() for line in trace[trace.index("OnRunStart") :] if "host" in line]
    assert copies == ["host to device 12", "device to host 12"]
    assert statistics["submissions"] > 0
    assert statistics["uploads"] == statistics["downloads"] == 0


def test_cuda_serves_if_it_refuses_the_gpu(toy):
    toy.register("toy cuda device fails:CreateEp")
    with pytest.warns(UserWarning, match="failed in CreateEp. So Loadstone serves the request"):
        assert providers_that_run()[0] == [CUDA, CPU]


def test_cuda_serves_a_gpu_that_it_lacks(toy, simulated):
    toy.register("toy cuda device")
    assert providers_that_run(device_id=1)[0] == [CUDA, CPU]
