import gc
import multiprocessing
import pickle
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import loadstone
from support.build import floats, one_node, parse, ramp
from support.compare import assert_same
from support.engines import loadstone_session, ort_session

NEGATE = parse("g (float[batch, 3] x) => (float[batch, 3] y) { y = Neg(x) }")


def test_inputs_and_outputs_are_described_as_by_ort():
    model = parse(
        """g (float[batch, ?, 3] x, string s, seq(int64[]) q, optional(double[2]) o, float[2, 2] p)
          => (float[batch, ?, 3] y, seq(map(string, float)) z) {
            y = Neg(x) \n z = ai.onnx.ml.ZipMap<classlabels_strings = ["a", "b"]>(p) }"""
    )
    ours, theirs = loadstone_session(model), ort_session(model)
    for getter in ("get_inputs", "get_outputs"):
        described = [[(port.name, port.type) for port in getattr(session, getter)()] for session in (ours, theirs)]
        assert described[0] == described[1]
    assert ours.get_inputs()[0].shape == theirs.get_inputs()[0].shape == ["batch", None, 3]
    assert ours.get_providers() == theirs.get_providers() == loadstone.get_available_providers()


@pytest.mark.parametrize(
    "x",
    [
        ramp(3, 2).T,
        ramp(4, 3)[::-2],
        np.broadcast_to(ramp(3), (2, 3)),
        ramp(2, 3).astype(">f4"),
        np.frombuffer(b"x" + ramp(2, 3).tobytes(), np.float32, offset=1).reshape(2, 3),
        np.zeros((0, 3), "f"),
        [[1, 2, 3.5]],
    ],
    ids=["transposed", "reversed", "broadcast", "big-endian", "unaligned", "empty", "list"],
)
def test_arrays_of_any_layout(x):
    assert_same(loadstone_session(NEGATE).run(["y"], {"x": x}), [-np.array(x, np.float32)])


def test_containers_and_strings_cross_both_ways():
    model = parse("g (map(string, float) m, seq(int64[]) s, optional(float[]) o, string[2] t) => (m, s, o, t) {}")
    feed = {"m": {"é": 0.5}, "s": [np.int64([1]), [2, 3]], "o": None, "t": np.array(["a\0b", "模型"])}
    expected = [{"é": 0.5}, [np.int64([1]), np.int64([2, 3])], None, feed["t"]]
    assert_same(loadstone_session(model).run(None, feed), expected)


def test_dense_arrays_are_not_copied_on_the_way_in_or_out():
    session = loadstone_session(NEGATE)
    x = floats(1_000_000, 3)
    tracemalloc.start()
    (y,) = session.run(None, {"x": x})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 100
    assert y.flags.writeable
    assert not y.flags.owndata


def test_results_outlive_the_session_and_later_runs():
    session = loadstone_session(NEGATE)
    (first,) = session.run(None, {"x": ramp(2, 3)})
    session.run(None, {"x": floats(2, 3)})
    del session
    gc.collect()
    assert_same(first, -ramp(2, 3))


def test_a_run_releases_the_gil():
    """With switching all but off, another thread can only run while the GIL is given up on purpose."""
    model, feed = one_node("MatMul", floats(300, 300), floats(300, 300))
    session = loadstone_session(model, threads=1)
    go, seen = threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and seen.append(True))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(session.run(None, feed) and seen for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_share_a_session():
    session = loadstone_session(NEGATE)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda rows: session.run(None, {"x": ramp(rows, 3)}), range(300)))
    assert_same(results, [[-ramp(rows, 3)] for rows in range(300)])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers_start_on_first_use_restart_after_a_fork_and_end_with_the_session():
    def thread_count():
        return len(list(Path("/proc/self/task").iterdir()))

    def run_in_child():
        alone = thread_count()
        assert_same(sessions[0].run(None, feed), expected)
        assert thread_count() == alone + 2
        sessions.clear()

    feed = {"x": floats(100_000, 3)}
    gc.collect()
    before = set(Path("/proc/self/task").iterdir())
    sessions = [loadstone_session(NEGATE, threads=3)]
    assert set(Path("/proc/self/task").iterdir()) <= before
    expected = sessions[0].run(None, feed)
    assert len(set(Path("/proc/self/task").iterdir()) - before) == 2

    child = multiprocessing.get_context("fork").Process(target=run_in_child)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("feed", "text"),
    [
        (
            {"x": ramp(1, 3, dtype=np.int32)},
            'input "x" is int32[1,3], but the model expects float32[batch,3].\nConvert it to float32.',
        ),
        ({"x": ramp(3)}, 'input "x" is float32[3], but the model expects float32[batch,3].\nReshape it to rank 2.'),
        ({"x": ramp(1, 4)}, "Make axis 1 of size 3."),
        ({"x": ramp(1, 3), "X": 1}, 'the model has no input named "X". Its inputs are "x".'),
        ({"x": None}, 'input "x" is none'),
        ({"x": [[1, 2], [3]]}, 'input "x" cannot be converted to tensor(float)'),
        ({"x": "text"}, "something other than numbers"),
        ({"x": np.zeros((1, 3), "datetime64[s]")}, "ONNX has no type datetime64"),
    ],
)
def test_wrong_inputs(feed, text):
    with pytest.raises(loadstone.InvalidArgument) as error:
        loadstone_session(NEGATE).run(None, feed)
    assert text in str(error.value)
    assert type(pickle.loads(pickle.dumps(error.value))) is loadstone.InvalidArgument


def test_wrong_calls():
    session = loadstone_session(NEGATE)
    with pytest.raises(ValueError, match=r'input "x" \(float32\[batch,3\]\) is missing'):
        session.run(None, {})
    with pytest.raises(loadstone.InvalidArgument, match=r'no output named "z"\. Its outputs are "y"'):
        session.run(["z"], {"x": ramp(1, 3)})
    with pytest.raises(TypeError, match="must be a list"):
        session.run("y", {"x": ramp(1, 3)})
    with pytest.raises(TypeError, match="must be a path or bytes"):
        loadstone.InferenceSession(NEGATE)
    with pytest.raises(loadstone.InvalidArgument, match="5000 threads"):
        loadstone_session(NEGATE, threads=5000)


@pytest.mark.parametrize(
    ("element", "number", "text"),
    [
        ("int64", 1.5, "numbers that int64 cannot"),
        ("int64", np.array(2**63, np.uint64), "numbers that int64 cannot"),
        ("uint64", np.array(-1), "numbers that uint64 cannot"),
        ("float", np.complex64(1j), "complex numbers"),
    ],
)
def test_a_number_in_a_list_is_never_changed_to_fit(element, number, text):
    with pytest.raises(loadstone.InvalidArgument, match=text):
        loadstone_session(parse(f"g ({element}[1] x) => (x) {{}}")).run(None, {"x": [number]})


def test_a_provider_that_is_not_available_warns_or_fails(monkeypatch):
    providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
    with pytest.warns(UserWarning, match='"CUDAExecutionProvider" needs a GPU, but .*runs on the CPU'):
        assert loadstone_session(NEGATE, providers=providers).get_providers() == ["CPUExecutionProvider"]
    monkeypatch.setenv("LOADSTONE_STRICT_PROVIDER", "1")
    with pytest.raises(loadstone.EPFail):
        loadstone_session(NEGATE, providers=providers)
    assert loadstone_session(NEGATE, providers=providers[::-1]).get_providers() == ["CPUExecutionProvider"]


@pytest.mark.parametrize("shape", [(), (1,), (1, 1), (3,)])
def test_a_declared_scalar_takes_any_shape(ort, shape):
    model = parse("g (float x, float[3] v) => (float y, z) { a = Neg(x) \n y = Add(a, a) \n z = Mul(v, x) }")
    x, v = np.full(shape, 2, np.float32), np.float32([1, 2, 3])
    outputs = ort.InferenceSession(model.SerializeToString()).run(None, {"x": x, "v": v})
    assert [output.tolist() for output in outputs] == [(-2 * x).tolist(), (v * x).tolist()]


def test_one_element_serves_for_a_scalar_before_a_product(ort):
    model = parse("g (float s, float[2, 2] x) => (y) { a = Mul(x, s) \n y = MatMul(a, x) }")
    session, x = ort.InferenceSession(model.SerializeToString()), np.float32([[1, 2], [3, 4]])
    assert session.run(None, {"s": np.float32([2]), "x": x})[0].tolist() == (2 * x @ x).tolist()
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.InvalidArgument):
        session.run(None, {"s": np.float64([2]), "x": x})


def test_a_vector_for_a_scalar_is_refused_where_axes_are_reordered():
    model = parse("g (float s, float[1, 3, 3, 3] x) => (y) { c = Conv(x, w) \n y = Add(c, s) }", w=ramp(3, 3, 1, 1))
    session, x = loadstone_session(model), ramp(1, 3, 3, 3)
    expected = np.einsum("oi,nihw->nohw", ramp(3, 3), x) + 2
    assert session.run(None, {"s": np.float32([2]), "x": x})[0].tolist() == expected.tolist()
    with pytest.raises(loadstone.InvalidArgument, match="rank 0"):
        session.run(None, {"s": ramp(3), "x": x})


def test_providers_are_normalized(ort):
    normalize = ort.capi.onnxruntime_inference_collection.check_and_normalize_provider_args
    with pytest.warns(UserWarning, match="twice|Duplicate"):
        assert normalize([("a", {1: 2}), "b", "a"], None, ["a", "b"]) == (["a", "b"], [{"1": "2"}, {}])


def test_raw_bytes_are_strings(ort):
    session = ort.InferenceSession(parse("g (string[2] x) => (y) { y = Identity(x) }").SerializeToString())
    assert session.run(None, {"x": np.array([b"ab", b"cd"], np.void)})[0].tolist() == ["ab", "cd"]


@pytest.mark.filterwarnings("error")
def test_which_provider_runs_each_node(ort):
    model = parse("g (float[3] x) => (float[3] y) { [a] s = Sin(x) \n [b] y = Mul(s, x) }").SerializeToString()
    with pytest.raises(Exception, match="record_ep_graph_assignment_info"):
        ort.InferenceSession(model).get_provider_graph_assignment_info()
    options = ort.SessionOptions()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    subgraphs = ort.InferenceSession(model, options).get_provider_graph_assignment_info()
    found = {(one.ep_name, node.name, node.domain, node.op_type) for one in subgraphs for node in one.get_nodes()}
    assert found == {("CPUExecutionProvider", "a", "", "Sin"), ("CPUExecutionProvider", "b", "", "Mul")}
