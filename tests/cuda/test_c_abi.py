"""CUDA's memory, streams and options through ORT's C ABI."""

import ctypes

import numpy as np
import pytest

from cuda.models import STEP, assert_near, stepped
from ort_api.binding import INVALID_ARGUMENT, OUT, PROVIDER_FAIL, Api, Failure, text_at, words_at
from support import gpu
from support.build import floats

X = floats(4, 8)
SHAPE, FLOAT, HOST_ACCESSIBLE = np.int64(X.shape), 1, 5


class CudaOptions(ctypes.Structure):
    _fields_ = (
        ("device_id", ctypes.c_int),
        ("cudnn_conv_algo_search", ctypes.c_int),
        ("gpu_mem_limit", ctypes.c_size_t),
        ("arena_extend_strategy", ctypes.c_int),
        ("do_copy_in_default_stream", ctypes.c_int),
        ("has_user_compute_stream", ctypes.c_int),
        ("user_compute_stream", ctypes.c_void_p),
        ("rest", ctypes.c_void_p * 3),
    )


@pytest.fixture
def api(cuda, our_library, monkeypatch):
    monkeypatch.setenv("LOADSTONE_STRICT_PROVIDER", "1")
    api = Api(our_library)
    api.cuda = api.CreateMemoryInfo("Cuda", 1, 0, 0, OUT)
    return api


def with_struct(api, **fields):
    options = api.CreateSessionOptions(OUT)
    api.SessionOptionsAppendExecutionProvider_CUDA(options, ctypes.byref(CudaOptions(**fields)))
    return options


def by_older_struct(api, stream):
    return with_struct(api, has_user_compute_stream=1, user_compute_stream=stream)


def by_newer_struct(api, stream):
    options, settings = api.CreateSessionOptions(OUT), api.CreateCUDAProviderOptions(OUT)
    api.UpdateCUDAProviderOptions(settings, ["enable_cuda_graph"], ["1"], 1)
    api.UpdateCUDAProviderOptionsWithValue(settings, "user_compute_stream", stream)
    assert api.GetCUDAProviderOptionsByName(settings, "user_compute_stream", OUT) == stream
    assert f"user_compute_stream={stream}" in api.taken(
        api.GetCUDAProviderOptionsAsString(settings, api.allocator, OUT)
    )
    api.SessionOptionsAppendExecutionProvider_CUDA_V2(options, settings)
    return options


def by_tensorrt_s_struct(api, stream):
    options, fields = api.CreateSessionOptions(OUT), (ctypes.c_uint64 * 16)(1 << 32, stream)
    api.SessionOptionsAppendExecutionProvider_TensorRT(options, fields)
    return options


def at(api, address):
    return api.CreateTensorWithDataAsOrtValue(api.cuda, address, X.nbytes, SHAPE, 2, FLOAT, OUT)


def run(api, session, settings, source, target=None):
    results = (ctypes.c_void_p * 1)(target)
    api.Run(session, settings, ["x"], [source], 1, ["y"], 1, results)
    return results[0]


def not_waiting(api):
    settings = api.CreateRunOptions(OUT)
    api.AddRunConfigEntry(settings, "disable_synchronize_execution_providers", "1")
    return settings


def name_of_memory(api, value):
    return text_at(api.MemoryInfoGetName(api.GetTensorMemoryInfo(value, OUT), OUT))


@pytest.mark.parametrize("request_it", [by_older_struct, by_newer_struct, by_tensorrt_s_struct])
def test_each_struct_gives_the_stream(api, cuda, request_it):
    stream, target = cuda.stream(), cuda.allocate(X.nbytes)
    session = api.session(STEP, request_it(api, stream))
    run(api, session, not_waiting(api), at(api, cuda.copy_of(X, stream)), at(api, target))
    assert cuda.is_busy(stream) or not gpu.IS_SIMULATED
    assert_near(cuda.read(target, X, stream), stepped(X))


def test_the_older_struct_gives_the_memory_limit(api):
    session = api.session(STEP, with_struct(api, gpu_mem_limit=1 << 20))
    with pytest.raises(Failure, match="gpu_mem_limit is 1") as caught:
        run(api, session, None, api.tensor(floats(50_000, 8)))
    assert caught.value.code == PROVIDER_FAIL


def test_the_allocators_give_device_and_pinned_memory(api, cuda):
    session = api.session(STEP, with_struct(api))
    on_device = api.CreateAllocator(session, api.cuda, OUT)
    pinned = api.CreateAllocator(session, api.CreateMemoryInfo("CudaPinned", 0, 0, -1, OUT), OUT)
    source, target = (api.CreateTensorAsOrtValue(allocator, SHAPE, 2, FLOAT, OUT) for allocator in (on_device, pinned))
    assert [name_of_memory(api, value) for value in (source, target)] == ["Cuda", "CudaPinned"]
    address = api.GetTensorMutableData(source, OUT)
    assert api.TensorAt(source, np.int64([1, 2]), 2, OUT) == address + 40
    cuda.write(address, X)
    run(api, session, None, source, target)
    assert_near(api.read(target), stepped(X))

    block = api.AllocatorAlloc(on_device, X.nbytes, OUT)
    run(api, session, None, source, at(api, block))
    assert_near(cuda.read(block, X), stepped(X))
    owning = api.CreateTensorWithDataAndDeleterAsOrtValue(on_device, block, X.nbytes, SHAPE, 2, FLOAT, OUT)
    in_use = lambda: text_at(api.GetKeyValue(api.AllocatorGetStats(on_device, OUT), "InUse"))  # noqa: E731
    assert (name_of_memory(api, owning), in_use()) == ("Cuda", str(X.nbytes))
    api.ReleaseValue(owning)
    assert in_use() == "0"
    with pytest.raises(Failure, match="out of memory"):
        api.AllocatorAlloc(on_device, 1 << 50, OUT)
    with pytest.raises(Failure, match='of the kind "Cuda"'):
        api.SessionGetInputName(session, 0, on_device, OUT)


def test_a_bound_output_has_the_device_s_address(api, cuda):
    stream = cuda.stream()
    session = api.session(STEP, by_older_struct(api, stream))
    binding = api.CreateIoBinding(session, OUT)
    api.BindInput(binding, "x", api.tensor(X))
    api.BindOutputToDevice(binding, "y", api.cuda)
    api.RunWithBinding(session, not_waiting(api), binding)
    api.SynchronizeBoundOutputs(binding)
    (value,) = words_at(*api.GetBoundOutputValues(binding, api.allocator, OUT, OUT))
    assert name_of_memory(api, value) == "Cuda"
    assert_near(cuda.read(api.GetTensorMutableData(value, OUT), X), stepped(X))


def test_a_host_pointer_as_cuda_s_is_refused(api):
    with pytest.raises(Failure, match="CUDA does not know it") as caught:
        at(api, X)
    assert caught.value.code == INVALID_ARGUMENT


def gpus_of(api):
    devices = words_at(*api.GetEpDevices(api.env, OUT, OUT))
    assert text_at(api.EpDevice_EpName(devices[0])) == gpu.CPU
    assert {text_at(api.EpDevice_EpName(device)) for device in devices[1:]} == {gpu.CUDA}
    return devices[1:]


def test_runs_and_copies_go_on_the_sync_streams_of_a_listed_device(api, cuda):
    device, options = gpus_of(api)[0], api.CreateSessionOptions(OUT)
    api.SessionOptionsAppendExecutionProvider_V2(options, api.env, [device], 1, None, None, 0)
    session, memories, settings = api.session(STEP, options), (ctypes.c_void_p * 1)(), not_waiting(api)
    api.SessionGetMemoryInfoForInputs(session, memories, 1)
    assert memories[0] == api.EpDevice_MemoryInfo(device, 0)
    assert text_at(api.MemoryInfoGetName(api.EpDevice_MemoryInfo(device, HOST_ACCESSIBLE), OUT)) == "CudaPinned"
    allocator, pending = api.GetSharedAllocator(api.env, memories[0], OUT), []
    # The runs share one workspace, so the second stream must wait for the first.
    for n in range(2):
        stream = api.CreateSyncStreamForEpDevice(device, None, OUT)
        source, target = (api.CreateTensorAsOrtValue(allocator, SHAPE, 2, FLOAT, OUT) for _ in range(2))
        api.CopyTensors(api.env, [at(api, cuda.copy_of(X + n, api.SyncStream_GetHandle(stream)))], [source], stream, 1)
        api.RunOptionsSetSyncStream(settings, stream)
        run(api, session, settings, source, target)
        pending.append((n, stream, target))
    for n, stream, target in reversed(pending):
        result = np.zeros_like(X)
        api.CopyTensors(api.env, [target], [api.tensor(result)], stream, 1)
        assert_near(result, stepped(X + n))
        api.ReleaseSyncStream(stream)


def test_a_sync_stream_of_another_device_is_refused(api, simulated):
    settings = api.CreateRunOptions(OUT)
    api.RunOptionsSetSyncStream(settings, api.CreateSyncStreamForEpDevice(gpus_of(api)[1], None, OUT))
    with pytest.raises(Failure, match=r"the stream is on .*cuda:1"):
        run(api, api.session(STEP, with_struct(api)), settings, api.tensor(X))
    assert_near(
        api.read(run(api, api.session(STEP, with_struct(api, device_id=1)), settings, api.tensor(X))), stepped(X)
    )
