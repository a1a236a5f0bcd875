import pytest

from cuda.driver import Cuda
from support import gpu, simulator


@pytest.fixture
def cuda():
    if not gpu.IS_CUDA:
        pytest.skip("it needs LOADSTONE_TEST_GPU=sm_86, or cuda for a real GPU")
    return Cuda()


@pytest.fixture
def simulated(cuda):
    """It has two devices."""
    if not gpu.IS_SIMULATED:
        pytest.skip("it needs the simulated driver")
    yield cuda
    simulator.set_fault("")
    Cuda().call("cuCtxSynchronize")
