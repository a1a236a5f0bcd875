"""No false error on what really loads."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from devtools import environments
from devtools.shell import job_count
from doctor import installations as install
from doctor.files import fetched, put
from suite import clients

SHARES = [pytest.param(25, id="sample"), pytest.param(1, id="all", marks=pytest.mark.full)]


def false_errors(files, check):
    with ThreadPoolExecutor(job_count()) as pool:
        return {file: errors for file, errors in zip(files, pool.map(check, files), strict=True) if errors}


@pytest.mark.parametrize("step", SHARES)
def test_the_libraries_under_usr_lib(doctor, linker, tmp_path, step):
    program = linker.program(tmp_path / "host")
    files = sorted(file for file in Path("/usr/lib").rglob("*.so*") if file.is_file() and not file.is_symlink())[::step]
    loaded = []

    def check(file):
        for binding, options in (("now", []), ("lazy", ["--host", "node", "--exe", program])):
            real = subprocess.run(
                [program, binding, file], env={}, cwd=tmp_path, input=b"", capture_output=True, timeout=60
            )
            if real.stdout.startswith(b"ok\n"):
                loaded.append(file)
                return doctor(file, *options).errors
        return None

    assert false_errors(files, check) == {}
    assert len(loaded) > len(files) / 2


@pytest.mark.parametrize("step", SHARES)
def test_wines_own_dlls(doctor, plain_wine, load_library_exe, step):
    files = sorted(plain_wine.system32.glob("*.dll"))[::step]
    blamed = false_errors(files, lambda file: doctor(file, "--root", plain_wine.prefix).errors)
    program = put(plain_wine.drive / "host.exe", load_library_exe)
    assert {file: errors for file, errors in blamed.items() if plain_wine.load(program, file)[0] == 0} == {}
    assert len(blamed) < len(files) / 50


@pytest.mark.parametrize("install_python", [install.install_conda, install.install_venv])
def test_python_with_numpy_and_ort(doctor, windows, install_python):
    windows.install_runtime(install.vc_runtime())
    environment = install_python(windows.drive / "env", "numpy==1.26.4", "onnxruntime==1.21.0")
    report = doctor(environment, "--root", windows.prefix, "--tree")
    assert all("Wine" in finding["fix"] and finding["severity"] == "warning" for finding in report["findings"])
    assert any("openblas" in file for file in report.loaded_files())
    python = environment / ("python.exe" if install_python is install.install_conda else "Scripts/python.exe")
    assert windows.run(python, "-B", "-c", "import numpy.linalg, onnxruntime; print('ok')") == (0, "ok\n")


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.full)])
@pytest.mark.parametrize("cuda", [11, 12])
def test_cuda_without_tensorrt(doctor, windows, cuda, real):
    windows.install_runtime(install.vc_runtime())
    install.install_driver(windows)
    venv = install.install_venv(windows.drive / "venv", install.GPU_WHEELS[cuda])
    toolkit = install.install_cuda(install.toolkit_folder(windows, f"{cuda}.8"), cuda, real)
    report = doctor(venv, "--root", windows.prefix, "--path", windows.spell(toolkit), "--tree")
    assert report.errors == set()
    assert {library[:2] for _, library in report.warnings} == {"nv"}
    assert {windows.spell(toolkit / name) for name in install.CUDNN_PARTS[cuda]} <= report.loaded_files()


def loads_really(program, file):
    result = subprocess.run([program, "lazy", file], env={}, input=b"", capture_output=True, timeout=60)
    return result.stdout.startswith(b"ok\n")


def test_the_private_libraries_of_wheels(doctor):
    files = sorted(Path(np.__file__).parents[1].glob("*.libs/*"))
    assert any("gfortran" in file.name for file in files)
    assert false_errors(files, lambda file: doctor(file).errors) == {}


@pytest.mark.full
def test_a_jdk(doctor):
    home = Path(fetched(clients.tool, "java")).resolve().parents[1]
    assert doctor(home).errors == set()
    assert (
        false_errors(
            [home / "lib" / f"lib{name}.so" for name in ("java", "net", "nio", "zip")], lambda file: doctor(file).errors
        )
        == {}
    )


@pytest.mark.full
def test_the_libraries_of_conda_and_of_wheels(doctor, linker, tmp_path):
    program = linker.program(tmp_path / "host")
    folders = [environments.build_tools() / "lib", environments.clang() / "lib", Path(sys.prefix) / "lib"]
    files = [file for folder in folders for file in folder.rglob("*.so*") if file.is_file() and not file.is_symlink()]
    files = [file for file in files if loads_really(program, file)]
    assert false_errors(files, lambda file: doctor(file, "--host", "node", "--exe", program).errors) == {}
    assert len(files) > 200
