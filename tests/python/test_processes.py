"""Pickles, forks, signals and the end of the interpreter."""

import multiprocessing
import os
import pickle
import queue
import signal
import threading
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import onnx
import pytest

import loadstone
from support.build import floats, parse, ramp
from support.compare import assert_same
from support.engines import loadstone_session, run_python

ADD = parse("g (float[N] x) => (float[N] y) { y = Add(x, w) }", w=np.float32([1, 2]))
LOOP = parse(
    """g (float[N, N] x, int64 count) => (float[N, N] y) { y = Loop(count, , x) <body = body (int64 i, bool go,
    float[N, N] a) => (bool go, float[N, N] b) { product = MatMul(a, a) \n b = Tanh(product) }> }"""
)
ENDLESS = {"x": floats(200, 200), "count": np.array(2**62)}
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")


class Tagged(loadstone.InferenceSession):
    tag = None


def test_a_session_pickles_as_its_path_and_options(tmp_path, monkeypatch):
    model = parse("g (float[N] x) => (float[N] y) { y = Add(x, w) }", w=floats(100_000))
    monkeypatch.chdir(tmp_path)
    onnx.save(model, "model.onnx")
    options = loadstone.SessionOptions()
    options.intra_op_num_threads, options.optimized_model_filepath = 3, "saved.onnx"
    options.graph_optimization_level = loadstone.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_free_dimension_override_by_name("N", 100_000)
    session = Tagged("model.onnx", options)
    session.tag = "mine"
    stored = pickle.dumps(session)
    assert len(stored) < 2000
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    again = pickle.loads(stored)
    assert (type(again), again.tag, again.get_thread_count()) == (Tagged, "mine", 3)
    assert again.get_session_options().graph_optimization_level is loadstone.GraphOptimizationLevel.ORT_DISABLE_ALL
    assert again.get_inputs()[0].shape == [100_000]
    assert_same(again.run(None, {"x": np.zeros(100_000, "f")}), [floats(100_000)])
    assert not list(tmp_path.glob("elsewhere/*"))
    (tmp_path / "model.onnx").unlink()
    with pytest.raises(loadstone.NoSuchFile, match=r"model\.onnx"):
        pickle.loads(stored)


def test_a_session_from_bytes_runs_in_a_new_process():
    options = loadstone.SessionOptions()
    options.add_initializer("w", loadstone.OrtValue.ortvalue_from_numpy(np.float32([5, 6])))
    session = loadstone.InferenceSession(ADD.SerializeToString(), options)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same(pool.submit(session.run, None, {"x": ramp(2)}).result(), [np.float32([5, 7])])
        assert isinstance(pool.submit(session.run, ["z"], {"x": ramp(2)}).exception(), loadstone.InvalidArgument)


FORMAT_1 = bytes.fromhex(
    "800495d7010000000000008c096c6f616473746f6e65948c10496e666572656e636553657373696f6e9493942981947d94288c06666f726d"
    "6174944b018c0a61747472696275746573947d94288c0b5f6d6f64656c5f70617468944e8c0c5f6d6f64656c5f627974657394433208093a"
    "280a0d0a017812017922034e65673a001201675a0f0a0178120a0a08080112040a02080262030a017942040a001012948c0d5f736573735f"
    "6f7074696f6e739468008c0e53657373696f6e4f7074696f6e739493942981947d942868054b018c0873657474696e6773947d94288c085f"
    "656e7472696573947d948c0161948c016294738c0a5f70726f766964657273947d948c0b5f6861735f706f6c69637994898c115f6e616d65"
    "645f64696d656e73696f6e73947d948c135f64656e6f7465645f64696d656e73696f6e73947d948c0d5f696e697469616c697a657273947d"
    "948c065f66696c6573947d948c14696e7472615f6f705f6e756d5f74687265616473944b03758c096c6962726172696573945d9475628c0e"
    "5f6162736f6c7574655f70617468944e8c105f64697361626c65645f706173736573945d948c055f73656564944e8c095f72657175657374"
    "73947d948c14435055457865637574696f6e50726f7669646572947d94737575622e"
)


def test_a_pickle_of_format_1_opens_and_a_later_one_is_refused():
    session = pickle.loads(FORMAT_1)
    assert (session.get_thread_count(), session.get_session_options().get_session_config_entry("a")) == (3, "b")
    assert_same(session.run(None, {"x": ramp(2)}), [-ramp(2)])
    with pytest.raises(loadstone.Fail, match="later Loadstone"):
        session.__setstate__({"format": 2})


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_interrupts_a_run_and_the_session_goes_on(threads):
    session = loadstone_session(LOOP, threads=threads)
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        session.run(None, ENDLESS)
    assert_same(session.run(None, ENDLESS | {"count": np.array(0)}), [ENDLESS["x"]])


def test_a_handler_that_returns_lets_the_run_go_on_and_may_use_the_session():
    session, options, seen = loadstone_session(LOOP), loadstone.RunOptions(), []

    def handler(*_):
        seen.append(session.run(None, ENDLESS | {"count": np.array(1)})[0].shape)
        seen.append(bool(np.float32(1e-30) * np.float32(1e-10) > 0))
        threading.Timer(0.05, setattr, [options, "terminate", True]).start()

    earlier = signal.signal(signal.SIGINT, handler)
    try:
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(loadstone.Fail, match="cancelled"):
            session.run(None, ENDLESS, options)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert seen == [(200, 200), True]


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_from_another_thread_in_the_middle_of_a_run_has_a_whole_session():
    session, options, calls = loadstone_session(LOOP), loadstone.RunOptions(), queue.Queue()
    once = ENDLESS | {"count": np.array(1)}
    expected = session.run(None, once)

    def in_child():
        results = queue.Queue()
        session.run_async(None, once, lambda outputs, *_: results.put(outputs), None)
        assert_same(results.get(timeout=60), expected)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            session.run(None, ENDLESS)

    session.run_async(None, ENDLESS, lambda *arguments: calls.put(arguments), None, options)
    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    forker = threading.Timer(0.05, child.start)
    forker.start()
    forker.join()
    child.join(120)
    options.terminate = True
    assert (child.exitcode, "cancelled" in calls.get(timeout=60)[2]) == (0, True)


def test_the_interpreter_exits_cleanly_while_daemon_threads_run_and_waits_for_callbacks(tmp_path):
    onnx.save(ADD, tmp_path / "model.onnx")
    script = """
        import threading, time, numpy as np, loadstone
        session, feed = loadstone.InferenceSession("model.onnx"), {"x": np.zeros(2, "f")}
        def serve():
            while True:
                session.run(None, feed)
        for _ in range(4):
            threading.Thread(target=serve, daemon=True).start()
        session.run_async(None, feed, lambda outputs, *_: (time.sleep(0.1), print(outputs[0])), None)
    """
    assert run_python(script, tmp_path) == "[1. 2.]\n"


def test_a_thread_that_outlives_the_main_one_can_still_run_asynchronously(tmp_path):
    onnx.save(ADD, tmp_path / "model.onnx")
    script = """
        import threading, loadstone
        session = loadstone.InferenceSession("model.onnx")
        def serve():
            threading.main_thread().join()
            session.run_async(None, {"x": [0, 0]}, lambda outputs, *_: print(outputs[0]), None)
        threading.Thread(target=serve).start()
    """
    assert run_python(script, tmp_path) == "[1. 2.]\n"


def test_an_asynchronous_run_calls_back_once_when_no_thread_can_start(tmp_path):
    onnx.save(ADD, tmp_path / "model.onnx")
    script = """
        import threading, unittest.mock, loadstone
        session = loadstone.InferenceSession("model.onnx")
        def run(name):
            session.run_async(None, {"x": [0, 0]}, lambda outputs, name, _: print(name, outputs[0]), name)
        with unittest.mock.patch.object(threading.Thread, "start", side_effect=RuntimeError):
            run("first")
        run("second")
    """
    assert run_python(script, tmp_path) == "first [1. 2.]\nsecond [1. 2.]\n"
