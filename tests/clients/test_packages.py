"""What users install, used from outside the checkout."""

import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

from clients.imports import assert_stands_alone
from devtools import cmake, environments
from devtools.shell import ROOT, child_environment
from doctor.files import fetched
from suite import models
from support.build import parse
from support.manual import examples


def output_of(*command, cwd=None, environment=None):
    arguments = [str(part) for part in command]
    return subprocess.check_output(arguments, cwd=cwd, env=child_environment(environment), text=True)


@pytest.fixture
def folder(tmp_path):
    onnx.save(parse("g (float[3] x) => (float[3] y) { y = Neg(x) }"), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", np.float32([2, -5, 1]))
    return tmp_path


@pytest.mark.parametrize(
    "pattern", ["bin/loadstone", "python/loadstone/_native*.so", "libloadstone.so", "lib/loadstone/libonnxruntime.so"]
)
def test_binaries_need_only_the_c_library(build_folder, pattern):
    (binary,) = build_folder.glob(pattern)
    assert_stands_alone(binary)


def build_against_package(build_folder, folder, project, compiler):
    """Returns the folder with its programs."""
    ninja = cmake.program().with_name("ninja")
    output_of(cmake.program(), "--install", build_folder, "--prefix", folder / "prefix")
    settings = [
        f"-DCMAKE_PREFIX_PATH={folder / 'prefix'}",
        f"-DCMAKE_CXX_COMPILER={compiler}",
        f"-DCMAKE_MAKE_PROGRAM={ninja}",
    ]
    output_of(cmake.program(), "-GNinja", "-S", project, "-B", folder / "example", *settings)
    output_of(cmake.program(), "--build", folder / "example")
    return folder / "example"


def test_the_guides_example_runs(build_folder, folder):
    onnx.save(parse("g (float[1, 3] x) => (float[1, 3] y) { y = Neg(x) }"), folder / "model.onnx")
    include, body = examples("docs/cpp.md", "cpp")[0].split("\n", 1)
    (folder / "app.cpp").write_text(f'{include}\n#include <cstdio>\nint main() {{ {body} std::printf("%g", y[2]); }}')
    start = "cmake_minimum_required(VERSION 3.25)\nproject(App CXX)\nadd_executable(app app.cpp)\n"
    (folder / "CMakeLists.txt").write_text(start + examples("docs/cpp.md", "cmake")[0])
    built = build_against_package(build_folder, folder, folder, environments.compiler())
    assert output_of(built / "app", cwd=folder) == "-3"


@pytest.mark.parametrize("compiler", ["pinned", "system"])
def test_the_example_builds_against_the_installed_cmake_package(build_folder, folder, compiler):
    program = environments.compiler() if compiler == "pinned" else shutil.which("c++")
    if not program:
        pytest.skip("this machine has no C++ compiler of its own")
    classify = build_against_package(build_folder, folder, ROOT / "examples" / "cpp", program) / "classify"
    assert output_of(classify, "model.onnx", "x.npy", cwd=folder) == "class 1: 5\nclass 2: -1\nclass 0: -2\n"
    failure = subprocess.run([classify, "absent.onnx", "x.npy"], cwd=folder, capture_output=True, text=True)
    assert (failure.returncode, failure.stderr) == (1, "absent.onnx: there is no such file. Check the path.\n")


def run_demo(*arguments):
    search_path = {"PYTHONPATH": os.environ["PYTHONPATH"]}
    return output_of(sys.executable, ROOT / "examples" / "python" / "demo.py", *arguments, environment=search_path)


def test_the_demo_finds_each_answer():
    fetched(models.minilm)
    lines = run_demo().splitlines()
    for question, answer in (("umbrella", "showers"), ("bread", "dough"), ("launch", "DLL")):
        assert answer in lines[1 + next(i for i, line in enumerate(lines) if question in line)]


def test_the_offline_demo_draws_a_set_that_is_symmetric_about_the_real_axis():
    picture = run_demo("--offline").splitlines()[:29]
    assert picture == picture[::-1]
    assert picture[14].count("@") > 55
    assert "@" not in picture[0]
