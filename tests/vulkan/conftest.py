import ctypes

import numpy as np
import pytest

from support import gpu
from support.build import one_node


@pytest.fixture(scope="package", autouse=True)
def open_device():
    """It stays open under the validation layer, so that each shader is compiled once."""
    gpu.require_device()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in gpu.VALIDATION.items():
            patch.setenv(name, value)
        yield gpu.gpu_session(one_node("Neg", np.float32([1]))[0])


@pytest.fixture(autouse=True)
def silent_validation(capfd):
    """The layer reports on standard output."""
    yield
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out == ""


@pytest.fixture
def machine(build_folder, monkeypatch):
    """Gives the processes that the test starts these made-up devices."""

    def install(*devices):
        for name, value in gpu.machine_with(build_folder, *devices).items():
            monkeypatch.setenv(name, value)

    return install
