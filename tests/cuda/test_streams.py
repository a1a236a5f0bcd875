"""The order of work: the caller's stream, runs that do not wait, and graphs."""

import copy
import ctypes
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import loadstone
from cuda.driver import Cuda
from cuda.models import MIXED, STEP, assert_near, bound, mixed, stepped, without_waiting
from devtools.shell import ROOT
from support import gpu, simulator
from support.build import Builder, floats, ints, one_node
from support.engines import run_ort, run_python
from support.gpu import gpu_session

X = floats(4, 8)


def on_stream(model, stream):
    return gpu_session(model, options={"user_compute_stream": str(stream), "has_user_compute_stream": "1"})


def fill_run_and_read(cuda, model=STEP, function=stepped, rounds=5):
    """Nothing waits until the end. Returns whether the stream was still busy then."""
    stream, source, target = cuda.stream(), cuda.allocate(X.nbytes), cuda.allocate(X.nbytes)
    session, results = on_stream(model, stream), []
    binding = bound(session, X.shape, source, target)
    for n in range(rounds):
        cuda.write(source, X + n, stream)
        session.run_with_iobinding(binding, without_waiting())
        results.append(cuda.start_reading(target, X, stream))
    was_busy = cuda.is_busy(stream) and not results[0].any()
    cuda.synchronize(stream)
    assert_near(results, [function(X + n) for n in range(rounds)])
    return was_busy


def test_a_program_fills_runs_and_reads_on_its_stream_without_waiting(cuda):
    assert fill_run_and_read(cuda) or not gpu.IS_SIMULATED


def test_the_host_does_not_get_ahead_without_bound(simulated):
    assert not fill_run_and_read(simulated, rounds=100)


def test_nodes_of_the_cpu_wait_for_the_stream(cuda):
    fill_run_and_read(cuda, MIXED, mixed)


def test_a_model_with_nothing_for_the_device_still_follows_the_stream(cuda):
    model, _ = one_node("Trilu", X)
    model.graph.input[0].name = model.graph.node[0].input[0] = "x"
    model.graph.output[0].name = model.graph.node[0].output[0] = "y"
    with pytest.warns(UserWarning, match="runs none of this model's nodes"):
        fill_run_and_read(cuda, model, np.triu)


@pytest.mark.parametrize("provider", ["CUDAExecutionProvider", "TensorrtExecutionProvider"])
def test_by_default_a_run_follows_the_stream_and_waits_for_it(cuda, provider):
    stream = cuda.stream()
    providers = [provider, (gpu.CUDA, {"user_compute_stream": stream})][provider == gpu.CUDA :]
    session = loadstone.InferenceSession(STEP.SerializeToString(), providers=providers)
    target = cuda.allocate(X.nbytes)
    session.run_with_iobinding(bound(session, X.shape, cuda.copy_of(X, stream), target))
    assert (session.get_providers(), cuda.is_busy(stream)) == ([gpu.CUDA, gpu.CPU], False)
    assert_near(cuda.read(target, X), stepped(X))


@pytest.mark.parametrize("options", [None, without_waiting()], ids=["waiting", "not waiting"])
def test_without_a_stream_a_run_is_ordered_with_the_default_one(cuda, options):
    session, target = gpu_session(STEP), cuda.allocate(X.nbytes)
    session.run_with_iobinding(bound(session, X.shape, cuda.copy_of(X), target), options)
    assert_near(cuda.read(target, X), stepped(X))


def chain_without_waiting(cuda):
    """Each input comes from the host or from the last run, and is dropped while the device still needs it."""
    session, kept = on_stream(STEP, cuda.stream()), []
    for n in range(3):
        value = loadstone.OrtValue.ortvalue_from_numpy(X + n)
        for _ in range(3):
            binding = session.io_binding()
            binding.bind_ortvalue_input("x", value)
            binding.bind_output("y", "cuda")
            session.run_with_iobinding(binding, without_waiting())
            (value,) = binding.get_outputs()
        kept.append(value)
    assert_near([value.numpy() for value in kept], [stepped(X + n, 3) for n in range(3)])
    return session


def test_reading_a_value_waits_for_the_run_that_makes_it(cuda):
    assert chain_without_waiting(cuda).get_device_statistics()["downloads"] == 0


def test_a_session_may_end_or_grow_while_its_work_is_pending(cuda):
    stream, results = cuda.stream(), []
    session = on_stream(STEP, stream)
    for rows in (1, 500, 2, 3, 4, 5, 1, 4000):
        x = floats(rows, 8)
        source, target = cuda.copy_of(x, stream), cuda.allocate(x.nbytes)
        session.run_with_iobinding(bound(session, x.shape, source, target), without_waiting())
        results.append((cuda.start_reading(target, x, stream), stepped(x)))
    del session
    loadstone.OrtValue.ortvalue_from_numpy(np.zeros(64, np.float32), "cuda")
    cuda.synchronize(stream)
    assert_near(*map(list, zip(*results, strict=True)))


def test_a_bad_index_in_a_run_that_did_not_wait_is_reported_once(cuda):
    table = floats(5, 3)
    session = on_stream(one_node("Gather", table, ints(0, 1))[0], cuda.stream())
    binding = session.io_binding()
    binding.bind_cpu_input("x0", table)
    binding.bind_cpu_input("x1", ints(0, 2**30))
    binding.bind_output(session.get_outputs()[0].name, "cuda")
    with pytest.raises(loadstone.InvalidArgument, match=f"the index {2**30} is out of range"):  # noqa: PT012
        session.run_with_iobinding(binding, without_waiting())
        binding.synchronize_outputs()
    binding.synchronize_outputs()
    with pytest.raises(loadstone.InvalidArgument, match=f"the index {2**30} is out of range"):
        session.run_with_iobinding(binding)
    assert_near(session.run(None, {"x0": table, "x1": ints(4, 1)}), [table[[4, 1]]])


def test_threads_on_one_stream_each_get_their_own_errors(cuda):
    table = floats(5, 3)
    session = on_stream(one_node("Gather", table, ints(0))[0], cuda.stream())

    def fails(index):
        try:
            assert_near(session.run(None, {"x0": table, "x1": ints(index)}), [table[[index]]])
        except loadstone.InvalidArgument:
            return True
        return False

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fails, [0, 9, 4] * 50)) == [False, True, False] * 50


def test_a_graph_is_replayed_with_new_inputs(cuda):
    session = gpu_session(STEP, options={"enable_cuda_graph": "1"})
    x, y = (loadstone.OrtValue.ortvalue_from_numpy(X, "cuda", 0) for _ in range(2))
    binding, options = session.io_binding(), loadstone.RunOptions()
    binding.bind_ortvalue_input("x", x)
    binding.bind_ortvalue_output("y", y)
    options.add_run_config_entry("gpu_graph_id", "1")
    session.run_with_iobinding(binding, options)
    names = ("cuGraphInstantiate_v2", "cuGraphLaunch", "cuLaunchKernel", "cuMemAlloc_v2") * gpu.IS_SIMULATED
    before = [simulator.count(name) for name in names]
    for n in range(1, 5):
        x.update_inplace(X * n)
        session.run_with_iobinding(binding, options)
        assert_near(y.numpy(), stepped(X * n))
    calls = [simulator.count(name) - count for name, count in zip(names, before, strict=True)]
    assert calls == [1, 4, 0, 0] * gpu.IS_SIMULATED


def test_a_graph_keeps_the_order_of_branches_and_a_large_input_arrives_whole(cuda):
    g, w = Builder(), floats(3, 3)
    x = g.input(floats(200_001, 3))
    left, right = g.Softmax(g.MatMul(x, w)), g.Softmax(g.MatMul(x, w.T))
    model = g.model(g.MatMul(g.Concat(left, right, axis=1), floats(6, 2)))
    session = gpu_session(model)
    for n in range(1, 4):
        feed = {x: g.feed[x] / n}
        np.testing.assert_allclose(session.run(None, feed)[0], run_ort(model, feed)[0], atol=1e-5)
    assert session.get_device_statistics()["submissions"] == 3


def test_a_sync_stream_serves_a_session_and_copies(cuda):
    device = next(device for device in loadstone.get_ep_devices() if device.ep_name == gpu.CUDA)
    stream, options = device.create_sync_stream(), loadstone.SessionOptions()
    options.add_provider_for_devices([device], {"user_compute_stream": str(stream.get_handle())})
    session = loadstone.InferenceSession(STEP.SerializeToString(), options)
    memory = session.get_input_memory_infos()[0]
    assert (memory.name, session.get_input_epdevices()) == ("Cuda", [device])
    first, second = (
        loadstone.OrtValue.ortvalue_from_shape_and_type([4, 8], np.float32, memory_info=memory) for _ in "ab"
    )
    cuda.write(first.data_ptr(), X, stream.get_handle())
    loadstone.copy_tensors([first], [second], stream)
    assert_near(session.run(None, {"x": second}), [stepped(X)])
    with pytest.raises(loadstone.NotImplemented, match="the CPU has no streams"):
        loadstone.get_ep_devices()[0].create_sync_stream()


def test_a_stored_session_forgets_the_stream(simulated):
    stream = simulated.stream()
    session = copy.deepcopy(on_stream(STEP, stream))
    simulated.call("cuStreamDestroy_v2", ctypes.c_void_p(stream))
    assert_near(session.run(None, {"x": X}), [stepped(X)])


def test_a_stream_that_is_being_captured_is_refused(cuda):
    stream = cuda.stream()
    session = on_stream(STEP, stream)
    binding = bound(session, X.shape, cuda.copy_of(X, stream), cuda.allocate(X.nbytes))
    session.run_with_iobinding(binding)
    relaxed = 2
    cuda.call("cuStreamBeginCapture_v2", ctypes.c_void_p(stream), relaxed)
    with pytest.raises(loadstone.InvalidArgument, match="is being captured"):
        session.run_with_iobinding(binding, without_waiting())
    cuda.call("cuStreamEndCapture", ctypes.c_void_p(stream), ctypes.byref(ctypes.c_void_p()))
    assert_near(session.run(None, {"x": X}), [stepped(X)])


def test_a_stream_of_another_device_is_refused(simulated):
    with pytest.raises(loadstone.InvalidArgument, match=r"the stream \d+ is not one of CUDA's device 0"):
        on_stream(STEP, Cuda(1).stream())


NEEDING_A_WAIT = {
    "cuStreamSynchronize": lambda _: assert_near(gpu_session(STEP).run(None, {"x": X}), [stepped(X)]),
    "cuEventSynchronize": lambda cuda: fill_run_and_read(cuda, MIXED, mixed),
    "cuStreamWaitEvent": chain_without_waiting,
}


@pytest.mark.parametrize("wait", NEEDING_A_WAIT)
def test_the_simulator_would_notice_a_missing_wait(simulated, wait, tmp_path):
    """In another process, since the late work may use memory that has been freed."""
    script = f"""
        import sys
        sys.path += [{str(ROOT / "tests")!r}]
        from cuda.test_streams import NEEDING_A_WAIT, Cuda, simulator
        NEEDING_A_WAIT[{wait!r}](Cuda())
        print("right with the wait", file=sys.stderr, flush=True)
        simulator.set_fault("skip {wait}")
        NEEDING_A_WAIT[{wait!r}](Cuda())
    """
    errors = run_python(script, tmp_path, status=1)
    assert re.search(r"(?s)right with the wait.*(AssertionError|EPFail|heap-use-after-free)", errors), errors
