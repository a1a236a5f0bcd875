"""What was written for commit b68e53e, or by it, still works. make_files.py made the archives and pickles with it."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import loadstone
from compatibility.make_files import ADDITION, NEGATION
from devtools import cmake, environments
from doctor.files import snapshot
from support import gpu
from support.build import ramp
from support.compare import assert_same
from support.manual import commands, examples
from support.native import execute

FILES = Path(__file__).with_name("b68e53e")
MANUAL = FILES / "examples.md"
X = ramp(1, 3)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(NEGATION, "model.onnx")
    onnx.save(ADDITION, "weights.onnx")
    np.save("input.npy", X)
    return tmp_path


@pytest.fixture
def device(monkeypatch):
    gpu.require_device()
    monkeypatch.setenv("LOADSTONE_VULKAN_DEVICE", gpu.DEVICE)


@pytest.mark.parametrize(("change", "undo"), [("fix", "doctor"), ("swap", "swap"), ("swap_python", "swap")])
def test_its_changes_are_undone(command, folder, change, undo):
    with zipfile.ZipFile(FILES / f"{change}.zip") as archive:
        archive.extractall(folder)
    assert snapshot(folder / "after") != snapshot(folder / "before")
    command(undo, "after", "--undo")
    assert snapshot(folder / "after") == snapshot(folder / "before")


def unpickled(name):
    return pickle.loads((FILES / f"{name}.pickle").read_bytes())


def test_its_pickled_options_open():
    options = unpickled("options")
    assert (options.intra_op_num_threads, options.logid) == (2, "pickled")
    assert options.graph_optimization_level == loadstone.GraphOptimizationLevel.ORT_ENABLE_BASIC
    assert options.get_session_config_entry("loadstone.memory_limit") == "500000000"
    session = loadstone.InferenceSession("weights.onnx", options)
    assert session.get_inputs()[0].shape == [1, 3]
    assert_same(session.run(None, {"x": X}), [X + np.float32([10, 20, 30])])


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("session_from_path", [1, 1, 1]),
        ("session_with_options", [10, 20, 30]),
        ("session_with_bfloat16", [1, 2, 3]),
        ("session_with_external_data", [4, 5, 6]),
    ],
)
def test_its_pickled_sessions_run_and_pickle_again(name, weights):
    session = unpickled(name)
    for copy in (session, pickle.loads(pickle.dumps(session))):
        assert_same(copy.run(None, {"x": X}), [X + np.float32(weights)])


def test_its_pickled_session_keeps_its_provider(device):
    session = unpickled("session_on_gpu")
    assert session.get_providers() == [gpu.VULKAN, gpu.CPU]
    assert_same(session.run(None, {"x": X}), [X + 1])


def run_examples(*indices):
    names = {"x": X}
    exec("\n".join(examples(MANUAL, "python")[index] for index in indices), names)
    return names


@pytest.mark.parametrize(("index", "result", "expected"), [(0, "outputs", [-X]), (1, "y", -1 - X), (2, "y", -X)])
def test_its_python_examples_run(index, result, expected):
    assert_same(run_examples(index)[result], expected)


def test_its_python_examples_for_the_gpu_run(device):
    names = run_examples(3, 4)
    assert_same(names["y"], -X)
    assert names["binding"].get_outputs()[0].device_name() == "vulkan"


def test_its_commands_run(command, device):
    lines = commands(MANUAL, "loadstone")
    assert len(lines) == 8
    for _, *arguments in lines:
        assert command(*arguments).stdout


def test_the_json_has_the_keys_that_its_manual_lists(command, device):
    def report(*arguments):
        return json.loads(command(*arguments, "--json").stdout)

    (output,) = report("run", "model.onnx", "-i", "x=input.npy")["outputs"]
    assert output.keys() >= {"name", "type", "shape", "value"}
    summary = report("inspect", "model.onnx", "--provider", "vulkan")
    assert summary.keys() >= {"ir_version", "opsets", "producer_name", "producer_version", "properties", "file_bytes"}
    assert summary.keys() >= {"weight_count", "weight_bytes", "inputs", "outputs", "operators", "missing_operators"}
    assert summary.keys() >= {"can_run", "refusal"}
    assert summary["placement"].keys() >= {"device", "parts", "nodes"}
    assert summary["placement"]["nodes"][0].keys() >= {"name", "operator", "site", "reason"}
    timing = report("bench", "model.onnx", "--runs", "2")
    assert timing.keys() >= {"instruction_set", "threads", "inputs", "load_ms", "first_run_ms", "runs", "latency_ms"}
    assert timing["latency_ms"].keys() >= {"min", "p50", "p90", "p99", "max", "mean"}
    assert timing["operators"][0].keys() >= {"operator", "calls", "ms"}


@pytest.fixture(scope="module")
def programs(build_folder, tmp_path_factory):
    """The folder with its C++ programs, built against the installed package as its manual says."""
    project = tmp_path_factory.mktemp("programs")
    include, body = examples(MANUAL, "cpp")[0].split("\n", 1)
    (project / "app.cpp").write_text(f'{include}\n#include <cstdio>\nint main() {{ {body} std::printf("%g", y[2]); }}')
    lines = ["cmake_minimum_required(VERSION 3.25)", "project(App CXX)", "add_executable(app app.cpp)"]
    lines += examples(MANUAL, "cmake")
    for name in ("classify", "api_tour"):
        lines += [f'add_executable({name} "{FILES / name}.cpp")', f"target_link_libraries({name} Loadstone::loadstone)"]
    (project / "CMakeLists.txt").write_text("\n".join(lines))

    execute(cmake.program(), "--install", build_folder, "--prefix", project / "prefix")
    settings = [
        f"-DCMAKE_PREFIX_PATH={project / 'prefix'}",
        f"-DCMAKE_CXX_COMPILER={environments.compiler()}",
        f"-DCMAKE_MAKE_PROGRAM={cmake.program().with_name('ninja')}",
    ]
    execute(cmake.program(), "-GNinja", "-S", project, "-B", project / "build", *settings)
    execute(cmake.program(), "--build", project / "build")
    return project / "build"


def test_its_cpp_examples_run(programs):
    assert execute(programs / "app").stdout == "-3"
    np.save("input.npy", np.float32([[2, -5, 1]]))
    scores = execute(programs / "classify", "model.onnx", "input.npy").stdout
    assert scores == "class 1: 5\nclass 2: -1\nclass 0: -2\n"


def test_a_program_that_uses_its_whole_table_of_the_cpp_api_runs(programs, device):
    assert execute(programs / "api_tour").stdout == (FILES / "api_tour.txt").read_text(encoding="utf-8")
