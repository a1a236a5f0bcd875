import ctypes
from pathlib import Path

import numpy as np
import pytest

from support import gpu
from support.build import one_node


def pytest_collection_modifyitems(items):
    """A module here may have a function `is_wanted`, which picks among the parameters of the tests that it borrows."""

    def is_kept(item):
        is_wanted = getattr(item.module, "is_wanted", None) if item.path.parent == Path(__file__).parent else None
        return is_wanted is None or not hasattr(item, "callspec") or is_wanted(item.callspec.params)

    items[:] = filter(is_kept, items)


@pytest.fixture(scope="package", autouse=True)
def open_device():
    """Vulkan's stays open under the validation layer, so that each shader is compiled once. It flushes denormals."""
    if not gpu.IS_CUDA:
        gpu.require_device()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in gpu.VALIDATION.items():
            patch.setenv(name, value)
        yield gpu.flushing_session(one_node("Neg", np.float32([1]))[0].SerializeToString(), **gpu.CHOICE)


@pytest.fixture(autouse=True)
def silent_validation(capfd):
    """The layer reports on standard output, where a test may also announce that it installs a tool."""
    yield
    ctypes.CDLL(None).fflush(None)
    assert [line for line in capfd.readouterr().out.splitlines() if not line.startswith("== ")] == []
