"""What `make wheel` writes, installed as users install it."""

import re
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from clients.imports import WINDOWS_10_LIBRARIES, assert_stands_alone, windows_imports
from devtools import dist
from devtools.shell import ROOT, output_of
from doctor import installations
from doctor.files import fetched, put, put_files, put_tree, require_x64, snapshot
from suite import binaries, environments
from support.build import parse
from support.native import execute, microsoft_library
from support.venvs import Environment

pytestmark = pytest.mark.full

RUN = "print(ort.InferenceSession('model.onnx').run(None, {'x': [1, 2, 3]})[0])"
# Each part of the extension that differs between systems, or between versions of Python.
EXERCISE = """
import pickle, signal, threading, numpy as np, loadstone as ort
session = pickle.loads(pickle.dumps(ort.InferenceSession("model.onnx")))
value = ort.OrtValue.from_dlpack(np.float32([1, 2, 3]))
print(np.from_dlpack(session.run_with_ort_values(None, {"x": value})[0]))
threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
for name, feed, error in (("endless.onnx", {}, KeyboardInterrupt), ("model.onnx", {"x": [1]}, ort.InvalidArgument)):
    try:
        ort.InferenceSession(name).run(None, feed)
    except error:
        print(error.__name__)
print(ort.doctor(ort._native.__file__).loads)
"""
EXERCISED = ["[-1. -2. -3.]", "KeyboardInterrupt", "InvalidArgument", "True"]


@pytest.fixture(scope="module")
def wheels():
    require_x64()
    output_of(sys.executable, ROOT / "scripts" / "dev.py", "wheel")
    return dist.DIST


def put_models(folder):
    onnx.save(parse("g (float[3] x) => (float[3] y) { y = Neg(x) }"), folder / "model.onnx")
    endless = """g (float[1] x) => (y) { y = Loop(count, , x) <body = body (int64 i, bool go, float[1] a)
        => (bool go, float[1] b) { b = Neg(a) }> }"""
    onnx.save(parse(endless, x=np.float32([1]), count=2**62), folder / "endless.onnx")
    return folder


def assert_installs(python, folder, *requirement):
    execute(python, "-m", "venv", folder / "venv")
    environment, program = Environment(folder / "venv"), folder / "venv" / "bin" / "loadstone"
    environment.pip("install", *requirement)
    assert {line.split("==")[0].split()[0] for line in environment.pip("freeze").splitlines()} == {"loadstone", "numpy"}
    assert environment.python("-c", EXERCISE, folder=put_models(folder)).stdout.splitlines() == EXERCISED
    put(folder / "app" / "libonnxruntime.so", microsoft_library())
    assert "Replace" in execute(program, "swap", folder / "app").stdout
    environment.python("-m", "loadstone", "swap", environment.prefix)
    assert environment.python("-c", f"import onnxruntime as ort; {RUN}", folder=folder).stdout == "[-1. -2. -3.]\n"
    environment.pip("check")
    assert (environment.packages / "loadstone" / "py.typed").exists()
    for binary in (program, *environment.packages.glob("loadstone/*.so")):
        assert_stands_alone(binary)


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])
def test_pip_finds_a_wheel_for_each_python(wheels, tmp_path, version):
    python = fetched(environments.conda_python, version) / "bin" / "python"
    execute(
        python,
        "-m",
        "pip",
        "download",
        "--no-index",
        "--no-deps",
        "--only-binary=:all:",
        "-f",
        wheels,
        "loadstone",
        folder=tmp_path,
    )
    assert_installs(python, tmp_path, *tmp_path.glob("*.whl"))


def programs_without_build_tools(folder):
    folder.mkdir()
    for program in Path("/usr/bin").iterdir():
        if not re.search(r"make|ninja|gcc|g\+\+|clang|^c(c|\+\+)$", program.name):
            (folder / program.name).symlink_to(program)
    return folder


def test_the_source_distribution_builds_with_only_the_machines_own_python(wheels, tmp_path, monkeypatch):
    python = execute(
        shutil.which("python3") or sys.executable, "-c", "import sys; print(sys.executable)"
    ).stdout.strip()
    monkeypatch.setenv("PATH", str(programs_without_build_tools(tmp_path / "programs")))
    assert_installs(python, tmp_path, wheels / f"loadstone-{dist.version()}.tar.gz")


def windows_environment(windows, version):
    """As python.org's installer leaves it, but with the old Visual C++ runtime everywhere. It has NumPy and ORT."""
    folder, conda = windows.drive / "Pythön", fetched(binaries.windows_python, version)
    old_runtime = installations.vc_runtime(installations.OLD_RUNTIME)
    windows.install_runtime(old_runtime)
    put_files(folder, [conda / "python.exe", *conda.glob("python3*.dll"), *conda.glob("zlib*.dll"), *old_runtime])
    for part in ("Lib", "DLLs"):
        put_tree(folder / part, conda / part)
    # Wine 8 aborts in this, and Python does without it.
    (folder / "DLLs" / "_wmi.pyd").unlink(missing_ok=True)
    put_files(folder / "DLLs", (conda / "Library" / "bin").glob("*.dll"))
    for requirement in ("numpy==1.26.4", "onnxruntime==1.23.2"):
        put_tree(folder / "Lib" / "site-packages", fetched(binaries.wheel, requirement, binaries.WINDOWS, version))
    return folder


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12"])
def test_the_windows_wheel_runs_beside_an_old_visual_cpp_runtime(wheels, windows, version):
    folder, work = windows_environment(windows, version), put_models(windows.drive)
    (wheel,) = wheels.glob(f"*-cp{version.replace('.', '')}-*-win_amd64.whl")

    def python(*arguments):
        status, output = windows.run(folder / "python.exe", "-B", *arguments, folder=work)
        assert status == 0, output
        return output.splitlines()

    pip = next(folder.glob("Lib/ensurepip/_bundled/pip-*.whl"))
    python(windows.spell(pip / "pip"), "install", "--no-index", windows.spell(put(work / wheel.name, wheel)))
    assert python("-c", EXERCISE) == EXERCISED
    (extension,) = folder.glob("Lib/site-packages/loadstone/*.pyd")
    assert len(windows_imports(extension) - WINDOWS_10_LIBRARIES) == 1

    before = snapshot(folder)
    python("-m", "loadstone", "swap", windows.spell(folder))
    assert python("-c", f"import onnxruntime as ort; {RUN}") == ["[-1. -2. -3.]"]
    python("-m", "loadstone", "swap", windows.spell(folder), "--undo")
    assert snapshot(folder) == before
    with zipfile.ZipFile(wheel) as archive:
        assert sum(name.endswith("onnxruntime.dll") for name in archive.namelist()) == 2
