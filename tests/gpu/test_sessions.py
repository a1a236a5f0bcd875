"""What a session does on the device: its parts, copies, plans, bound values and errors."""

import ctypes
import json
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import loadstone
from devtools.shell import ROOT
from ort_api.binding import OUT, Api, Failure, words_at
from support import gpu
from support.build import floats, ints, one_node, parse
from support.compare import assert_same
from support.engines import run_ort, run_python
from support.gpu import CPU, CUDA, MEMORY, PROVIDER, gpu_session

W = floats(8, 8) / 3
STEP = parse("g (float[N, 8] x) => (float[N, 8] y) { p = MatMul(x, w) \n y = Tanh(p) }", w=W)
# Trilu has no shader, and the branches must not cost a part each.
SPLIT = parse(
    """g (float[N, 8] x) => (y) {
    a = MatMul(x, w) \n b = Trilu(a, one) \n c = MatMul(b, w)
    d = MatMul(a, w) \n e = Trilu(d, one) \n f = MatMul(e, w)
    y = Sum(a, c, f) }""",
    w=W,
    one=np.int64(1),
)


def stepped(x, times=1):
    return x if times == 0 else stepped(np.tanh(x @ W), times - 1)


def counts(session, *names):
    return [session.get_device_statistics()[name] for name in names]


def test_commands_are_reused_while_shapes_repeat():
    session = gpu_session(STEP)
    for rows in (30, 3, 30, 3, 0, 30):
        x = floats(rows, 8, seed=counts(session, "submissions")[0])
        assert_same(session.run(None, {"x": x}), [stepped(x)], atol=1e-5)
    assert counts(session, "submissions", "recordings", "weight_bytes") == [6, 3, W.nbytes]


def test_only_what_the_cpu_reads_is_copied():
    session, feed = gpu_session(SPLIT), {"x": floats(5, 8)}
    assert_same(session.run(None, feed), run_ort(SPLIT, feed), 1e-4, 1e-5)
    assert [(node.op_type, node.reason) for node in gpu.nodes_at(session, "cpu")] == 2 * [
        ("Trilu", "there is no shader for this operator")
    ]
    assert counts(session, "parts", "submissions", "uploads", "downloads") == [2, 2, 3, 3]


def test_arithmetic_on_shapes_does_not_split_a_part():
    model = parse(
        """g (float[N, 8] x) => (y) {
        a = MatMul(x, w) \n shape = Shape(a) \n size = Mul(shape, double) \n b = Concat<axis = 0>(a, a)
        c = Reshape(b, size) \n y = MatMul(c, w) }""",
        w=W,
        double=ints(2, 1),
    )
    session = gpu_session(model)
    for feed in ({"x": floats(2, 8)}, {"x": floats(5, 8)}):
        assert_same(session.run(None, feed), run_ort(model, feed), 1e-4, 1e-5)
    assert counts(session, "parts", "downloads") == [1, 2]


def test_random_numbers_for_the_device_do_not_split_a_part_and_are_new_in_each_run():
    text = "a = MatMul(x, w) \n r = RandomUniformLike(a) \n b = Add(a, r) \n y = MatMul(b, w)"
    session = gpu_session(parse(f"g (float[N, 8] x) => (y) {{ {text} }}", w=np.eye(8, dtype=np.float32)))
    draws = [session.run(None, {"x": floats(500, 8)})[0] - floats(500, 8) for _ in range(2)]
    assert [draw.mean() for draw in draws] == pytest.approx([0.5, 0.5], abs=0.05)
    assert (counts(session, "parts"), np.allclose(*draws, atol=0.1)) == ([1], False)


def test_a_shape_that_comes_from_random_numbers_is_new_in_each_run():
    text = """a = MatMul(x, w) \n r = RandomUniformLike<low = 1.0, high = 400.0>(a) \n s = Cast<to = 7>(r)
        rows = Gather(s, zero) \n end = Slice(rows, first, second) \n b = Slice(a, first, end) \n y = MatMul(b, w)"""
    model = parse(f"g (float[N, 8] x) => (y) {{ {text} }}", w=W, zero=np.int64(0), first=ints(0), second=ints(1))
    session = gpu_session(model)
    assert len({len(session.run(None, {"x": floats(400, 8)})[0]) for _ in range(8)}) > 1


def test_light_nodes_between_the_host_s_stay_there():
    text = "a = MatMul(x, w) \n b = Trilu(a) \n c = Neg(b) \n d = Trilu(c) \n e = Add(c, d) \n y = MatMul(e, w)"
    model, feed = parse(f"g (float[N, 8] x) => (y) {{ {text} }}", w=W), {"x": floats(5, 8)}
    session = gpu_session(model)
    assert_same(session.run(None, feed), run_ort(model, feed), 1e-4, 1e-5)
    assert counts(session, "parts") == [2]


def test_the_shape_of_a_scatter_does_not_wait_for_it():
    text = """a = MatMul(x, w) \n mask = Greater(a, zero) \n i = NonZero(mask) \n j = Transpose(i)
        picked = GatherND(x, j) \n b = ScatterND(a, j, picked) \n shape = Shape(b) \n other = Not(mask)
        wide = Expand(other, shape) \n k = NonZero(wide) \n m = Transpose(k) \n rest = GatherND(a, m)
        flipped = Neg(rest) \n c = ScatterND(b, m, flipped) \n y = MatMul(c, w)"""
    model, feed = parse(f"g (float[N, 8] x) => (y) {{ {text} }}", w=W, zero=np.float32(0)), {"x": floats(5, 8)}
    session = gpu_session(model)
    assert_same(session.run(None, feed), run_ort(model, feed), 1e-4, 1e-5)
    assert (counts(session, "parts"), session.get_rewrite_counts()["shape-queries/before-scatter"]) == ([2], 1)


def test_a_loop_s_body_runs_on_the_device():
    model = parse(
        """g (float[2, 8] x) => (y) {
        y = Loop(three, , x) <body = b (int64 i, bool c, float[2, 8] a) => (bool d, float[2, 8] e) {
            d = Identity(c) \n p = MatMul(a, w) \n e = Tanh(p) }> }""",
        w=W,
        three=np.int64(3),
    )
    session = gpu_session(model)
    assert_same(session.run(None, {"x": floats(2, 8)}), [stepped(floats(2, 8), 3)], atol=1e-5)
    assert counts(session, "submissions", "recordings") == [3, 1]


@pytest.mark.parametrize(
    "source",
    [
        "s = SplitToSequence(x) \n a = SequenceAt(s, zero)",
        "i = NonZero(x) \n j = Transpose(i) \n g = GatherND(x, j) \n a = Reshape(g, rows)",
        "a = If(yes) <then_branch = t () => (p) { p = Neg(x) }, else_branch = e () => (q) { q = Abs(x) }>",
        "a = Loop(two, yes, x) <body = b (int64 i, bool c, p) => (bool d, q) { d = Identity(c) \n q = Neg(p) }>",
    ],
    ids=["sequence", "indices", "branch", "loop"],
)
def test_a_value_whose_shape_depends_on_data_still_goes_to_the_device(source):
    text = f"g (float[N, 8] x, bool yes) => (y) {{ {source} \n y = MatMul(a, w) }}"
    model = parse(text, w=W, zero=np.int64(0), two=np.int64(2), rows=ints(-1, 8))
    session, feed = gpu_session(model), {"x": floats(3, 8), "yes": np.array(True)}
    assert_same(session.run(None, feed), run_ort(model, feed), atol=1e-5)
    assert "MatMul" in [node.op_type for node in gpu.nodes_at(session, "gpu")]


def test_a_model_with_nothing_for_the_device_says_so(monkeypatch):
    model, _ = one_node("Neg", np.float64([1]))
    with pytest.warns(UserWarning, match=r"runs none of this model's nodes.*input 0 is float64"):
        assert gpu_session(model).get_providers() == [CPU]
    monkeypatch.setenv("LOADSTONE_STRICT_PROVIDER", "1")
    with pytest.raises(loadstone.EPFail):
        gpu_session(model)


def test_threads_share_a_session():
    session, feeds = gpu_session(SPLIT), [{"x": floats(1 + i % 5, 8, seed=i)} for i in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda feed: session.run(None, feed), feeds))
    assert_same(results, [session.run(None, feed) for feed in feeds])


@pytest.mark.parametrize("index", [5, -6, 2**31, 2**32 + 1, -(2**32), 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_is_an_error_and_the_session_goes_on(index):
    session = gpu_session(one_node("Gather", floats(5, 3), ints(0, 1))[0])
    shown = index if abs(index) < 10 else "of over 2 billion"
    with pytest.raises(loadstone.InvalidArgument, match=rf"Gather\): the index {shown} is out of range.*-5 to 4"):
        session.run(None, {"x0": floats(5, 3), "x1": ints(0, index)})
    assert_same(session.run(None, {"x0": floats(5, 3), "x1": ints(-5, 4)}), [floats(5, 3)[[0, 4]]])


@pytest.mark.parametrize("position", [6, -1, 2**40])
def test_a_position_beyond_the_rotary_tables_is_an_error(position):
    tables = floats(6, 4), floats(6, 4, seed=1)
    model, feed = one_node("RotaryEmbedding", floats(1, 2, 2, 8), *tables, ints(0, position)[None], opset=23)
    with pytest.raises(loadstone.InvalidArgument, match=r"position .* is out of range"):
        gpu_session(model).run(None, feed)


def test_the_memory_limit_gives_an_error_and_the_session_goes_on():
    session = gpu_session(STEP, options={"gpu_mem_limit": 1 << 20})
    with pytest.raises(loadstone.EPFail, match=r"out of GPU memory.*gpu_mem_limit is 1"):
        session.run(None, {"x": floats(50000, 8)})
    assert_same(session.run(None, {"x": floats(2, 8)}), [stepped(floats(2, 8))], atol=1e-5)


@pytest.mark.parametrize("value", ["-1", "1.5", "", "4 GB"])
def test_an_option_that_is_no_count_is_refused(value):
    with pytest.raises(loadstone.InvalidArgument, match=r"gpu_mem_limit is .* whole number"):
        gpu_session(STEP, options={"gpu_mem_limit": value}, enable_fallback=0)


def test_bound_values_stay_on_the_device_between_runs():
    session, x = gpu_session(STEP), floats(4, 8)
    values, binding = [loadstone.OrtValue.ortvalue_from_numpy(x)], session.io_binding()
    for _ in range(3):
        binding.bind_ortvalue_input("x", values[-1])
        binding.bind_output("y", "cuda")
        session.run_with_iobinding(binding)
        values += binding.get_outputs()
    assert counts(session, "uploads", "downloads") == [1, 0]
    assert (values[-1].device_name(), values[-1].shape(), values[-1].data_type()) == (MEMORY, [4, 8], "tensor(float)")
    assert_same(binding.copy_outputs_to_cpu(), [stepped(x, 3)], atol=1e-5)
    del session, binding
    assert_same([value.numpy() for value in values], [stepped(x, times) for times in range(4)], atol=1e-5)


def test_a_value_on_the_device_serves_any_session_and_can_be_overwritten():
    session, x = gpu_session(STEP), floats(4, 8)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "vulkan")
    session.run_with_iobinding(binding)
    (value,) = binding.get_outputs()
    value.update_inplace(x)
    for other in (session, gpu_session(STEP), loadstone.InferenceSession(STEP.SerializeToString())):
        assert_same(other.run(None, {"x": value}), [stepped(x)], atol=1e-5)
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("y", value)
    session.run_with_iobinding(binding)
    session.run_with_iobinding(binding)
    assert_same(value.numpy(), stepped(x, 2), atol=1e-5)


@pytest.fixture
def cuda_through_the_c_abi(our_library, monkeypatch):
    for name, value in gpu.NAMED.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("LOADSTONE_STRICT_PROVIDER", "1")
    api = Api(our_library)
    options = api.CreateSessionOptions(OUT)
    api.library.OrtSessionOptionsAppendExecutionProvider_CUDA(ctypes.c_void_p(options), 0)
    return api, options


def test_a_c_client_reads_a_value_that_is_bound_to_the_device(cuda_through_the_c_abi):
    api, options = cuda_through_the_c_abi
    session, x = api.session(STEP, options), floats(4, 8)
    values, binding = [api.tensor(x)], api.CreateIoBinding(session, OUT)
    for _ in range(2):
        api.BindInput(binding, "x", values[-1])
        api.BindOutputToDevice(binding, "y", api.CreateMemoryInfo("Cuda", 0, 0, 0, OUT))
        api.RunWithBinding(session, None, binding)
        values += words_at(*api.GetBoundOutputValues(binding, api.allocator, OUT, OUT))
    for times, value in enumerate(values):
        copy = np.zeros_like(x)
        api.CopyTensors(api.env, [value], [api.tensor(copy)], None, 1)
        assert_same(copy, stepped(x, times), atol=1e-5)
        if not gpu.IS_CUDA:
            assert_same(api.read(value), copy)
    for value in values:
        api.ReleaseValue(value)
    api.ReleaseIoBinding(binding)
    api.ReleaseSession(session)


def test_a_c_client_can_forbid_nodes_on_the_cpu(cuda_through_the_c_abi):
    api, options = cuda_through_the_c_abi
    api.AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1")
    api.ReleaseSession(api.session(STEP, options))
    with pytest.raises(Failure, match=r"\(Trilu\) would run on the CPU"):
        api.session(SPLIT, options)


def test_a_forked_child_gets_an_error_and_the_parent_exits_cleanly(tmp_path):
    onnx.save(STEP, tmp_path / "step.onnx")
    script = f"""
        import os, sys, numpy as np, loadstone
        session = loadstone.InferenceSession("step.onnx", providers=[("{CUDA}", {gpu.CHOICE})])
        feed = {{"x": np.ones((1, 8), np.float32)}}
        session.run(None, feed)
        if os.fork() == 0:
            try:
                session.run(None, feed)
            except loadstone.EPFail as error:
                print("forked" in str(error), flush=True)
            del session
            os._exit(0)
        print(os.wait()[1], session.run(None, feed)[0].shape, session.get_providers())
    """
    assert run_python(script, tmp_path) == f"True\n0 (1, 8) {[PROVIDER, CPU]}\n"


def test_the_command_runs_on_the_device_and_shows_what_runs_where(command, tmp_path):
    onnx.save(SPLIT, tmp_path / "split.onnx")
    np.save(tmp_path / "x.npy", floats(3, 8))
    named = gpu.NAMED | {"LOADSTONE_STRICT_PROVIDER": "1"}
    command("run", "split.onnx", "-i", "x=x.npy", "-o", "out", "--provider", MEMORY, environment=named)
    assert_same([np.load(tmp_path / "out" / "y.npy")], run_ort(SPLIT, {"x": floats(3, 8)}), 1e-4, 1e-5)

    inspect = ("inspect", "split.onnx", "--provider", MEMORY)
    text = command(*inspect, environment=named).stdout
    assert "in 2 parts" in text
    assert "Trilu  there is no shader for this operator" in text
    placement = json.loads(command(*inspect, "--json", environment=named).stdout)["placement"]
    assert [(node["operator"], node["site"]) for node in placement["nodes"]] == [
        (node.op_type, node.site) for node in gpu_session(SPLIT).get_placement()
    ]


def test_the_guide_s_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in gpu.NAMED.items():
        monkeypatch.setenv(name, value)
    onnx.save(STEP, "model.onnx")
    names = {"x": floats(2, 8), "print": lambda providers: names.update(providers=providers)}
    for example in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "gpu.md").read_text(encoding="utf-8"), re.DOTALL
    ):
        exec(example, names)
    assert names["providers"] == [PROVIDER, CPU]
    assert_same(names["y"], stepped(floats(2, 8), 3), atol=1e-5)
