"""Input past each limit is refused within 4 GB of memory, and input at the limit runs."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import loadstone
from suite import endurance, oversized
from support.build import floats, ints, parse
from support.compare import assert_same
from support.engines import run_python


@pytest.mark.parametrize("name", oversized.CASES)
def test_past_the_limit(build_folder, tmp_path, name):
    case = oversized.CASES[name]
    result = oversized.run_capped(build_folder / "bin" / "loadstone", *case.write(tmp_path))
    assert result.returncode in (1, 2)
    assert case.phrase in result.stderr
    assert len(result.stderr) < 1000


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (oversized.nested_branches(64), np.float32(1)),
        (oversized.nested_calls(64), np.float32(-1)),
        (oversized.reshaped(64), np.ones([1] * 64, np.float32)),
    ],
    ids=["graphs", "functions", "rank"],
)
def test_at_the_limit_on_a_small_stack(model, expected):
    usual = threading.stack_size(256 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            (y,) = pool.submit(lambda: loadstone.InferenceSession(model).run(None, {})).result()
    finally:
        threading.stack_size(usual)
    assert (y.shape, y.item()) == (expected.shape, expected.item())


def test_what_is_too_large_to_fold_is_left_to_the_run():
    count = 200
    steps = " ".join(f"v{n} = Expand(one, s)  r{n + 1} = Add(r{n}, v{n})" for n in range(count))
    model = parse(f"g (float[1] r0) => (r{count}) {{ {steps} }}", one=np.float32(1), s=ints(250_000))
    session = loadstone.InferenceSession(model.SerializeToString())
    assert session.get_rewrite_counts()["constants/fold"] == 128
    assert_same(session.run(None, {"r0": np.float32([0])}), [np.full(250_000, count, np.float32)])


def test_long_strings_count_against_folding():
    model = parse("g () => (n) { t = Tile(long, s)  n = Size(t) }", long=np.array(["a" * 10_000], object), s=ints(1000))
    assert "Tile" in loadstone.InferenceSession(model.SerializeToString()).get_operator_counts()


def capped_session(model, limit):
    options = loadstone.SessionOptions()
    options.intra_op_num_threads = 2
    options.add_session_config_entry("loadstone.memory_limit", str(limit))
    return loadstone.InferenceSession(model.SerializeToString(), options)


def test_the_memory_cap_counts_weights():
    model = parse("g (float[n, 500] x) => (y) { y = MatMul(x, w) }", w=floats(500, 500))
    capped_session(model, 1_200_000)
    with pytest.raises(loadstone.Fail, match=r"out of memory: the session's limit is 900\.0 kB"):
        capped_session(model, 900_000)


def test_the_memory_cap_counts_runs_and_the_results_that_are_held():
    model = parse("g (float[n] x) => (y) { t = Softmax(x)  y = Concat<axis = 0>(t, t) }")
    session, other = capped_session(model, 1_300_000), capped_session(model, 1_300_000)
    fits = {"x": floats(100_000)}
    with pytest.raises(loadstone.Fail, match="Raise the limit"):
        session.run(None, {"x": floats(200_000)})
    held = session.run(None, fits)
    assert_same(other.run(None, fits), held)
    with pytest.raises(loadstone.Fail, match=r"800\.0 kB"):
        session.run(None, fits)
    del held
    for size in range(60_000, 100_001, 4000):
        assert session.run(None, {"x": floats(size)})[0].shape == (2 * size,)


@pytest.mark.parametrize("limit", ["-1", "1GB", ""])
def test_a_memory_cap_that_is_no_number(limit):
    with pytest.raises(loadstone.InvalidArgument, match="must be a number of bytes"):
        capped_session(parse("g (x) => (x) {}"), limit)


@pytest.mark.parametrize("name", endurance.CASES)
def test_memory_stays_flat(tmp_path, name):
    """With changing shapes, the blocks that a workspace keeps for the last few results come and go."""
    growth = int(run_python(f"from suite import endurance; print(endurance.growth({name!r}).heap)", tmp_path))
    assert growth < (500_000 if "changing" in name else 16_000)


@pytest.mark.parametrize(
    "body",
    [
        "y = Loop<body = b (i, c) => (c, c) {}>()",
        "y = SplitToSequence<axis = 1>(wide)",
        "y = Scan<num_scan_inputs = 1, scan_input_axes = [1], body = b (v) => (v) {}>(wide)",
    ],
)
def test_the_memory_cap_counts_lists_of_empty_or_shared_tensors(body):
    model = parse(f"g () => (y) {{ {body} }}", wide=np.zeros((0, 2**40), np.float32))
    with pytest.raises(loadstone.Fail, match="the session's limit"):
        capped_session(model, 1_000_000).run(None, {})


def test_sequences_do_not_nest():
    model = parse("g (x) => (y) { s = SequenceConstruct(x)  y = SequenceMap<body = b (v) => (s) {}>(s) }")
    with pytest.raises(loadstone.InvalidArgument, match="output 0 of its body is a sequence"):
        loadstone.InferenceSession(model.SerializeToString()).run(None, {"x": floats(1)})


@pytest.mark.parametrize(
    "body",
    [" ".join(f"s{n + 1} = StringConcat(s{n}, s{n})" for n in range(40)), "s40 = Tile(s0, times)"],
    ids=["doubled", "repeated"],
)
def test_the_memory_cap_counts_characters(body):
    model = parse(f"g () => (s40) {{ {body} }}", s0=np.array(["a" * 1_000_000], object), times=ints(100_000))
    with pytest.raises(loadstone.Fail, match="the session's limit"):
        capped_session(model, 10_000_000).run(None, {})
