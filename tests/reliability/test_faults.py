"""Each fault gives an error that names it, leaks nothing, and leaves the session and the user's files whole."""

import errno
import os
import resource
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import loadstone
from optimize.mixed_graphs import MixedGraph
from support import native
from support.build import Builder, floats, ints, parse

NEGATE = "g (float[50000] x) => (float[50000] y) { y = Neg(x) }"


def small_network():
    """Large enough to use the threads, with weights to pack, constants to fold and patterns to fuse."""
    g = Builder()
    x = g.Relu(g.Conv(g.input(floats(1, 8, 32, 32)), floats(16, 8, 3, 3), floats(16), pads=[1] * 4))
    x = g.Reshape(g.MaxPool(x, kernel_shape=[4, 4], strides=[4, 4]), ints(1, 16, -1))
    x = g.LayerNormalization(g.MatMul(x, g.Transpose(floats(8, 64))), floats(8))
    return g.model(g.MatMul(g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1]))), x))


def control_flow():
    return parse("""g (float[2, 3] x) => (y) {
        n = Constant<value = int64 {3}>()  t = Constant<value = bool {1}>()  s = SequenceConstruct(x)
        r = Loop(n, t, s) <body = b (i, c, s0) => (c, s1) {
            v = If(c) <then_branch = p () => (u) { u = Neg(x) }, else_branch = q () => (w) { w = Abs(x) }>
            s1 = SequenceInsert(s0, v) }>
        joined = ConcatFromSequence<axis = 0>(r)  text = Cast<to = 8>(joined)  y = Cast<to = 1>(text) }""")


@pytest.fixture(scope="module")
def faults(tmp_path_factory, our_library):
    """Returns how often the fault struck."""
    folder = tmp_path_factory.mktemp("faults")
    program = native.compile_program(native.gcc(), "faults.cpp", folder / "faults", "-ldl", "-rdynamic")

    def run(model, fault):
        onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights")
        count = int(native.execute(program, our_library, "model.onnx", fault, folder=folder).stdout)
        (folder / "weights").unlink(missing_ok=True)
        assert {path.name for path in folder.iterdir()} == {"faults", "model.onnx"}
        return count

    return run


@pytest.mark.parametrize("fault", ["allocation", "memory"])
@pytest.mark.parametrize("model", [small_network, control_flow])
def test_each_allocation_fails_in_turn(faults, model, fault):
    assert faults(model(), fault) > 1000


def takes_only_floats(graph):
    """faults.cpp makes no other input."""
    return all(isinstance(value, np.ndarray) and value.dtype == np.float32 for value in graph.feed.values())


@pytest.mark.full
@pytest.mark.parametrize("number", range(12))
def test_each_allocation_fails_in_a_random_graph(faults, number):
    graph = next(filter(takes_only_floats, map(MixedGraph, range(number, 1000, 12))))
    model = graph.models()[0]
    del model.graph.input[:]
    model.graph.input.extend(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, value.shape)
        for name, value in graph.feed.items()
    )
    assert faults(model, "allocation") > 1000


def test_a_run_goes_on_without_the_threads_that_cannot_start(faults):
    assert faults(small_network(), "threads") == 2


def test_a_cancelled_run(faults):
    assert faults(small_network(), "cancel") == 1


@pytest.fixture
def negate(tmp_path):
    onnx.save(parse(NEGATE), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def with_little_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.parametrize(
    ("arguments", "file"),
    [
        ("run model.onnx --random -o .", "y.npy"),
        ("run model.onnx --random -o . --format npz", "outputs.npz"),
        ("bench model.onnx --runs 1 --profile trace.json", "trace.json"),
    ],
)
@pytest.mark.parametrize("through_link", [False, True])
def test_a_full_disk_leaves_the_old_file(build_folder, tmp_path, negate, arguments, file, through_link):
    (tmp_path / "old").write_text("old")
    (tmp_path / file).symlink_to("old") if through_link else (tmp_path / "old").rename(tmp_path / file)
    before = set(tmp_path.iterdir())
    command = [build_folder / "bin" / "loadstone", *arguments.split()]
    result = subprocess.run(command, cwd=tmp_path, preexec_fn=with_little_disk, capture_output=True, text=True)
    assert result.returncode == 2
    assert f"{file}: the file cannot be written: {os.strerror(errno.EFBIG)}" in result.stderr
    assert set(tmp_path.iterdir()) == before
    assert (tmp_path / file).read_text() == "old"


def test_a_new_file_behind_links_is_written_whole_or_not_at_all(build_folder, command, tmp_path, negate):
    store = tmp_path / "store"
    store.mkdir()
    (tmp_path / "y.npy").symlink_to("store/latest")
    (store / "latest").symlink_to("new.npy")
    program, arguments = build_folder / "bin" / "loadstone", ["run", negate, "--random", "-o", tmp_path]
    assert subprocess.run([program, *arguments], preexec_fn=with_little_disk, capture_output=True).returncode == 2
    assert list(store.iterdir()) == [store / "latest"]
    command(*arguments)
    assert np.load(store / "new.npy").shape == (50000,)
    assert (tmp_path / "y.npy").is_symlink()


def test_a_link_to_itself_is_not_replaced(command, tmp_path, negate):
    (tmp_path / "y.npy").symlink_to("y.npy")
    assert os.strerror(errno.ELOOP) in command("run", negate, "--random", "-o", tmp_path, status=2).stderr
    assert (tmp_path / "y.npy").is_symlink()


def test_a_file_without_a_name_is_written_through_its_descriptor(tmp_path, negate):
    with tempfile.TemporaryFile(dir=tmp_path) as file:
        options = loadstone.SessionOptions()
        options.graph_optimization_level = loadstone.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.optimized_model_filepath = f"/dev/fd/{file.fileno()}"
        loadstone.InferenceSession(negate, options)
        assert file.read() == negate.read_bytes()
    assert list(tmp_path.iterdir()) == [negate]


def test_a_file_that_is_replaced_keeps_its_link_and_its_permissions(command, tmp_path, negate):
    private = tmp_path / ("n" * 255)
    private.touch(0o600)
    (tmp_path / "y.npy").symlink_to(private)
    command("run", negate, "--random", "-o", ".")
    assert np.load(private).shape == (50000,)
    assert private.stat().st_mode & 0o777 == 0o600


def test_threads_that_save_to_one_path_leave_a_whole_file(tmp_path):
    models = [parse("g () => (w) {}", w=floats(size)).SerializeToString() for size in (10, 300_000)]

    def save(number):
        options = loadstone.SessionOptions()
        options.graph_optimization_level = loadstone.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.optimized_model_filepath = str(tmp_path / "saved.onnx")
        loadstone.InferenceSession(models[number % 2], options)
        return (tmp_path / "saved.onnx").read_bytes() in models

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(save, range(100)))


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("arguments", ["run model.onnx --random --json", "inspect model.onnx", "--help"])
def test_output_that_cannot_be_written(build_folder, tmp_path, negate, closed_pipe, arguments):
    command = [build_folder / "bin" / "loadstone", *arguments.split()]
    with Path("/dev/full").open("wb") as full:
        for output, cause in ((closed_pipe, errno.EPIPE), (full, errno.ENOSPC)):
            result = subprocess.run(command, cwd=tmp_path, stdout=output, stderr=subprocess.PIPE, text=True)
            assert result.returncode == 2
            assert f"standard output cannot be written: {os.strerror(cause)}" in result.stderr


def test_the_library_raises_no_signal_in_its_host(faults):
    assert faults(small_network(), "writes") == 1
