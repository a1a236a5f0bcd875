"""Pointers that cross between Loadstone and the program, from Python."""

import ctypes
import gc
import weakref

import numpy as np
import pytest

import loadstone
from cuda.driver import Cuda
from cuda.models import MIXED, STEP, assert_near, bound, mixed, stepped, without_waiting
from loadstone import OrtValue
from support import gpu
from support.build import floats
from support.gpu import gpu_session

X = floats(4, 8)
DLPACK_CUDA, DLPACK_FLOAT = 2, 2


class DLTensor(ctypes.Structure):
    """With the rest of DLManagedTensor, by DLPack's specification."""

    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_uint64),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
    )


class ForeignTensor:
    """Another library's float32 tensor on the GPU."""

    def __init__(self, address, shape, strides, offset=0):
        self.releases = 0
        sizes, steps = ((ctypes.c_int64 * len(shape))(*numbers) for numbers in (shape, strides))
        deleter = dict(DLTensor._fields_)["deleter"](lambda _: setattr(self, "releases", self.releases + 1))
        self.fields = DLTensor(
            address, (DLPACK_CUDA, 0), len(shape), DLPACK_FLOAT, 32, 1, sizes, steps, offset, None, deleter
        )

    def __dlpack_device__(self):
        return DLPACK_CUDA, 0

    def __dlpack__(self, stream=None):
        make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
        return make(("PyCapsule_New", ctypes.pythonapi))(ctypes.addressof(self.fields), b"dltensor", None)


def opened(capsule):
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return DLTensor.from_address(pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor"))


def test_a_value_s_address_is_the_device_s(cuda):
    value = OrtValue.ortvalue_from_numpy(X, "cuda")
    assert value.device_name() == "cuda"
    assert_near(cuda.read(value.data_ptr(), X), X)
    cuda.write(value.data_ptr(), 2 * X)
    assert_near(value.numpy(), 2 * X)


@pytest.mark.parametrize("offset", [0, 4, 260])
@pytest.mark.parametrize(("model", "function"), [(STEP, stepped), (MIXED, mixed)], ids=["device", "mixed"])
def test_the_caller_s_memory_is_read_and_written_and_nothing_beside_it(cuda, model, function, offset):
    session, around = gpu_session(model), np.full(200, 7, np.float32)
    source, target = cuda.copy_of(around), cuda.copy_of(around)
    cuda.write(source + offset, X)
    session.run_with_iobinding(bound(session, X.shape, source + offset, target + offset))
    expected = around.copy()
    expected[offset // 4 :][: X.size] = function(X).ravel()
    assert_near(cuda.read(target, around), expected)


def test_an_output_that_is_bound_to_cuda_is_there_even_if_the_cpu_makes_it(cuda):
    session = gpu_session(MIXED)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("y", "cuda")
    session.run_with_iobinding(binding)
    assert_near(cuda.read(binding.get_outputs()[0].data_ptr(), X), mixed(X))
    assert [info.name for info in session.get_input_memory_infos() + session.get_output_memory_infos()] == ["Cpu"] * 2


def test_a_tensor_goes_in_and_out_through_dlpack_with_no_copy(cuda):
    stream, reader = cuda.stream(), cuda.stream()
    session = gpu_session(STEP, options={"user_compute_stream": stream})
    address = cuda.copy_of(np.concatenate([X, 2 * X]), stream)
    foreign = ForeignTensor(address, X.shape, (8, 1), X.nbytes)
    given = OrtValue.from_dlpack(foreign)
    assert (given.data_ptr(), given.device_name(), given.shape()) == (address + X.nbytes, "cuda", [4, 8])

    binding = session.io_binding()
    binding.bind_ortvalue_input("x", given)
    binding.bind_output("y", "cuda")
    session.run_with_iobinding(binding, without_waiting())
    (result,) = binding.get_outputs()
    where, capsule = result.data_ptr(), result.__dlpack__(stream=reader)
    assert result.__dlpack_device__() == (DLPACK_CUDA, 0)
    gone = weakref.ref(result)
    del given, binding, result
    assert gone() is None
    assert foreign.releases == 0 or not gpu.IS_SIMULATED, "the run still needs it"

    tensor = opened(capsule)
    assert (tensor.data + tensor.offset, list(tensor.device), tensor.shape[:2]) == (where, [DLPACK_CUDA, 0], [4, 8])
    assert_near(cuda.read(where, X, reader), stepped(2 * X))
    del session
    gc.collect()
    OrtValue.ortvalue_from_numpy(X, "cuda")
    assert foreign.releases == 1
    assert_near(OrtValue.from_dlpack(capsule).numpy(), stepped(2 * X))


def test_a_strided_tensor_on_the_device_is_refused(cuda):
    with pytest.raises(loadstone.InvalidArgument, match=r"strided in CUDA memory.*contiguous"):
        OrtValue.from_dlpack(ForeignTensor(cuda.copy_of(X), (8, 4), (1, 8)))


def test_pinned_memory_is_the_host_s_and_the_driver_knows_it(cuda):
    info = loadstone.OrtMemoryInfo("CudaPinned", 0, 0, loadstone.OrtMemType.CPU_OUTPUT)
    value, session = OrtValue.ortvalue_from_shape_and_type([4, 8], np.float32, memory_info=info), gpu_session(STEP)
    value.numpy()[:] = X
    session.run_with_iobinding(bound(session, X.shape, value.data_ptr(), value.data_ptr()))
    assert_near(value.numpy(), stepped(X))


def test_an_address_that_is_not_the_device_s_is_refused(cuda):
    session, address = gpu_session(STEP), cuda.allocate(X.nbytes)
    with pytest.raises(loadstone.InvalidArgument, match=r'input "x": .* CUDA does not know it'):
        bound(session, X.shape, X.ctypes.data, address)
    with pytest.raises(loadstone.InvalidArgument, match=r'output "y": .* CUDA does not know it'):
        bound(session, X.shape, address, 4096)
    with pytest.raises(loadstone.InvalidArgument, match=r"needs 32000000 bytes, but CUDA's memory at 0x\w+ ends after"):
        bound(session, (1_000_000, 8), address, address)
    assert_near(session.run(None, {"x": X}), [stepped(X)])


def test_sessions_use_several_devices_and_leave_the_caller_s_context(simulated):
    sessions = [gpu_session(STEP, options={"device_id": number}) for number in (0, 1)]
    values = [OrtValue.ortvalue_from_numpy(X, "cuda", number) for number in (0, 1)]
    for number, (session, value) in enumerate(zip(sessions, values, strict=True)):
        assert session.get_provider_options()[gpu.CUDA]["device_id"] == str(number)
        assert value.__dlpack_device__() == (DLPACK_CUDA, number)
        assert_near(session.run(None, {"x": value}), [stepped(X)])
    assert simulated.current_context() == simulated.context.value
    with pytest.raises(loadstone.InvalidArgument, match=r'input "x" is on .*cuda:1.* another device: .*cuda:0'):
        sessions[0].run(None, {"x": values[1]})
    with pytest.raises(loadstone.InvalidArgument, match="given as on CUDA's device 0, but is on 1"):
        bound(sessions[0], X.shape, values[1].data_ptr(), values[0].data_ptr())
    values[1].update_inplace(OrtValue.ortvalue_from_numpy(2 * X, "cuda", 0))
    assert_near(Cuda(1).read(values[1].data_ptr(), X), 2 * X)


def test_a_value_of_cuda_s_serves_a_session_on_vulkan(simulated):
    session = loadstone.InferenceSession(STEP.SerializeToString(), providers=[(gpu.CUDA, {"device_name": "llvmpipe"})])
    source, target = (OrtValue.ortvalue_from_numpy(X, "cuda") for _ in range(2))
    session.run_with_iobinding(bound(session, X.shape, source.data_ptr(), target.data_ptr()))
    assert session.get_providers() == [gpu.VULKAN, gpu.CPU]
    assert_near(target.numpy(), stepped(X))


def test_a_session_that_ends_gives_its_memory_back(simulated):
    gc.collect()
    gpu_session(STEP)
    before, session = simulated.free_bytes(), gpu_session(STEP)
    session.run(None, {"x": floats(50_000, 8)})
    assert simulated.free_bytes() < before - 3e6
    del session
    assert simulated.free_bytes() == before
