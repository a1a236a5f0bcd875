"""Swap in a Python environment. tests/clients has those with other people's packages."""

import itertools
import json
import shutil

import onnx
import pytest

from doctor.files import put, snapshot
from support.build import parse
from support.venvs import Environment, make_wheel

WHICH = "import onnxruntime; print(getattr(onnxruntime, 'is_loadstone', False))"
RUN = "import onnxruntime as ort; print(ort.InferenceSession('model.onnx').run(None, {'x': [1, 2]})[0])"


@pytest.fixture
def small(tmp_path):
    """With a package of no size in place of Microsoft's."""
    environment = Environment.create(tmp_path / "small é")
    environment.describe("onnxruntime", "1.17.3")
    put(environment.packages / "onnxruntime" / "__init__.py", "")
    return environment


def versions_in(environment):
    return sorted(folder.name.removesuffix(".dist-info") for folder in environment.packages.glob("onnx*.dist-info"))


def test_microsofts_package_is_replaced_stays_so_and_comes_back(doctor, large_scratch, tmp_path):
    needs = ("pip", "numpy", "onnxruntime", "flatbuffers", "packaging", "protobuf")
    environment = Environment.create(large_scratch / "venv", *needs)
    environment.describe("onnxruntime_gpu", "1.32.0")
    environment.describe("gpu_user", "1", "onnxruntime-gpu==1.32.0")
    onnx.save(parse("g (float[2] x) => (float[2] y) { y = Neg(x) }"), tmp_path / "model.onnx")
    environment.python("-B", "-c", RUN, folder=tmp_path)
    before = snapshot(environment.prefix)

    asked = doctor.swap(environment.prefix, answer=b"n\n", status=2).stdout
    assert all(text in asked for text in ("lose onnxruntime.datasets, onnxruntime.quantization", "GPU build (CUDA)"))
    assert snapshot(environment.prefix) == before
    report = json.loads(doctor.swap(environment.prefix, "--json", answer=b"y\n", status=0).stdout)
    assert [item["name"] for item in report["python"]["replaced"]] == ["onnxruntime", "onnxruntime-gpu"]
    assert (report["doctor"]["findings"], report["models"]) == ([], [])

    user = make_wheel(tmp_path, "user", "1", "onnxruntime>=1.24")
    environment.pip("install", "--no-index", user)
    assert "No broken requirements" in environment.pip("check")
    assert "Summary: Loadstone, in place of ONNX Runtime" in environment.pip("show", "onnxruntime")
    assert environment.python("-B", "-c", f"{WHICH}; {RUN}", folder=tmp_path).stdout == "True\n[-1. -2.]\n"
    assert "this Loadstone already" in doctor.swap(environment.prefix, status=0).stdout
    environment.pip("uninstall", "--yes", "user")
    doctor.swap(environment.prefix, "--undo", status=0)
    assert snapshot(environment.prefix) == before
    shutil.rmtree(environment.prefix)


def test_undo_takes_away_the_bytecode_of_what_was_added(doctor, small):
    before = snapshot(small.prefix)
    doctor.swap(small.prefix, status=0)
    assert small.python("-c", WHICH).stdout == "True\n"
    assert len(list(small.packages.rglob("*.pyc"))) > 5
    doctor.swap(small.packages, "--undo", status=0)
    assert snapshot(small.prefix) == before


@pytest.mark.parametrize(
    ("requirement", "release"),
    [
        ("onnxruntime<2,>=1", "1.31.0"),
        ("onnxruntime>=1.24,<1.25 ; python_version > '4'", "1.31.0"),
        ("onnxruntime-extensions==1.17.3", "1.31.0"),
        ("onnxruntime~=1.17", "1.31.0"),
        ("ONNXRuntime[extra] (==1.17.*)", "1.17.3"),
        ("onnxruntime~=1.17.0", "1.17.3"),
        ("onnxruntime>=1.16, <=1.20", "1.17.3"),
        ("onnxruntime!=1.31.0", "1.17.3"),
    ],
)
def test_an_old_version_is_raised_unless_a_package_holds_it_back(doctor, small, requirement, release):
    small.describe("user", "1", requirement)
    report = json.loads(doctor.swap(small.prefix, "--dry-run", "--json", status=0).stdout)
    assert report["python"]["stand_ins"] == [{"name": "onnxruntime", "version": f"{release}+loadstone"}]


def test_a_gpu_package_that_is_installed_later_wins_and_doctor_says_so(doctor, small):
    doctor.swap(small.prefix, status=0)
    small.describe("onnxruntime_gpu", "1.32.0")
    put(small.packages / "onnxruntime" / "__init__.py", "later = True\n")
    assert small.python("-B", "-c", WHICH).stdout == "False\n"
    assert "installed after the swap" in doctor(small.prefix).about("onnxruntime")["message"]
    doctor.swap(small.prefix, "--yes", status=0)
    assert small.python("-B", "-c", WHICH).stdout == "True\n"
    assert versions_in(small) == ["onnxruntime-1.31.0+loadstone", "onnxruntime_gpu-1.32.0+loadstone"]

    assert "uninstall this one with pip" in doctor.swap(small.prefix, "--undo", status=2).stdout
    assert (small.packages / "onnxruntime" / "__init__.py").read_text() == "later = True\n"
    assert versions_in(small) == ["onnxruntime_gpu-1.32.0"]


def test_threads_that_import_at_once_all_get_the_whole_module(doctor, small):
    doctor.swap(small.prefix, status=0)
    script = """
from concurrent.futures import ThreadPoolExecutor
print(set(ThreadPoolExecutor(4).map(lambda _: __import__("onnxruntime").get_device(), range(4))))"""
    assert small.python("-B", "-c", script).stdout == "{'CPU'}\n"


def test_a_build_under_another_name_is_known_by_its_files(doctor, small):
    for name, file in (("onnxruntime_webgpu", "onnxruntime"), ("onnxruntime_extensions", "onnxruntime_extensions")):
        small.describe(name, "1.32")
        put(small.packages / f"{name}-1.32.dist-info" / "RECORD", f"{file}/__init__.py,,\n")
    plan = doctor.swap(small.prefix, status=2).stdout
    assert "Replace onnxruntime 1.17.3 and onnxruntime-webgpu 1.32 in" in plan
    assert all(text in plan for text in ("GPU build (WebGPU)", "onnxruntime==1.17.3 would bring Microsoft's back"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_metadata_as_windows_saves_it(doctor, small, encoding):
    files = {
        "user-1.dist-info/METADATA": "Name: user\r\n\r\nRequires-Dist: onnxruntime<1.20\r\n",
        "other-1.dist-info/METADATA": "Requires-Dist: onnxruntime-new<1.20\r\n",
        "onnxruntime_new-1.18.dist-info/RECORD": "onnxruntime/__init__.py,,\r\n",
    }
    for name, text in files.items():
        put(small.packages / name, text.encode(encoding))
    report = json.loads(doctor.swap(small.prefix, "--dry-run", "--json", status=0).stdout)
    assert [item["version"] for item in report["python"]["stand_ins"]] == ["1.31.0+loadstone", "1.18+loadstone"]


def test_an_installed_loadstone_is_required_rather_than_copied(doctor, small):
    small.describe("loadstone", "0.1.0")
    doctor.swap(small.prefix, status=0)
    assert "Requires-Dist: loadstone" in next(small.packages.glob("onnxruntime-*.dist-info/METADATA")).read_text()
    assert not list(small.packages.rglob("_native*"))


def test_what_is_refused(doctor, small):
    older = small.packages.parent.rename(small.prefix / "lib" / "python3.11")
    assert "-m pip install WHEEL" in doctor.swap(small.prefix, status=2).stderr
    (small.prefix / "pyvenv.cfg").unlink()
    put(older / "EXTERNALLY-MANAGED", "")
    before = snapshot(small.prefix)
    assert "belongs to the system" in doctor.swap(small.prefix, status=2).stderr
    assert snapshot(small.prefix) == before


def test_libraries_in_other_packages_are_replaced_but_not_those_in_condas_cache(doctor, small, linker):
    bundled, cached = (
        linker.library(folder / "libonnxruntime.so", defines=["OrtGetApiBase"])
        for folder in (small.packages / "speech", small.prefix / "pkgs" / "onnxruntime-cpp")
    )
    report = json.loads(doctor.swap(small.prefix, "--json", status=0).stdout)
    assert [library["path"] for library in report["libraries"]] == [str(bundled)]
    assert b"Loadstone" not in cached.read_bytes()


def test_a_swap_that_is_killed_at_any_rename_leaves_one_whole_package_and_is_undone(doctor, small, interrupt):
    small.describe("loadstone", "0.1.0")
    put(small.packages / "loadstone.py", "replace_onnxruntime = lambda: print('ours')\n")
    before = snapshot(small.prefix)
    for nth in itertools.count(1):
        killed = doctor.swap(small.prefix, wrapper=interrupt("rename", "signal=KILL", nth)).returncode != 0
        assert small.python("-B", "-c", "import onnxruntime").stdout == ("" if killed else "ours\n")
        doctor.swap(small.prefix, "--undo")
        assert snapshot(small.prefix) == before
        if not killed:
            break
    assert nth > 5
