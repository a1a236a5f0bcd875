"""Swap in a Python environment. tests/clients has those with other people's packages."""

import itertools
import json
import shutil
import sys
from pathlib import Path

import onnx
import pytest

from doctor.files import put, snapshot
from support.build import parse
from support.manual import examples
from support.native import execute
from support.venvs import Environment, make_wheel

WHICH = "import onnxruntime; print(getattr(onnxruntime, 'is_loadstone', False))"
RUN = "import onnxruntime as ort; print(ort.InferenceSession('model.onnx').run(None, {'x': [1, 2]})[0])"
# It finds the library as onnxruntime-genai does.
FACTS = """
import ctypes, glob, importlib.metadata, importlib.util
package = importlib.util.find_spec("onnxruntime").submodule_search_locations[0]
(library,) = glob.glob(package + "/capi/libonnxruntime.so*")
import onnxruntime as ort, onnxruntime.datasets
print(ort.__version__, ort.get_version_string(), importlib.metadata.version("onnxruntime"))
print(hasattr(ctypes.CDLL(library), "LoadstoneGetVersion"))
"""


@pytest.fixture
def small(tmp_path):
    """With a package of no size in place of Microsoft's."""
    environment = Environment.create(tmp_path / "small é")
    environment.describe("onnxruntime", "1.17.3")
    files = {"__init__.py": "", "capi/libonnxruntime.so.1": "theirs", "datasets/__init__.py": "kept = True\n"}
    for name, content in files.items():
        put(environment.packages / "onnxruntime" / name, content)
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
    assert "GPU build (CUDA)" in asked
    assert "lose" not in asked
    assert snapshot(environment.prefix) == before
    report = json.loads(doctor.swap(environment.prefix, "--json", answer=b"y\n", status=0).stdout)
    assert [item["name"] for item in report["python"]["replaced"]] == ["onnxruntime", "onnxruntime-gpu"]
    assert (report["doctor"]["findings"], report["models"]) == ([], [])

    user = make_wheel(tmp_path, "user", "1", "onnxruntime>=1.24")
    environment.pip("install", "--no-index", user)
    assert "No broken requirements" in environment.pip("check")
    assert "Summary: Loadstone, in place of ONNX Runtime" in environment.pip("show", "onnxruntime")
    assert environment.python("-B", "-c", f"{WHICH}; {RUN}", folder=tmp_path).stdout == "True\n[-1. -2.]\n"
    assert environment.python("-B", "-c", FACTS).stdout.split() == ["1.32.0", "1.32.0", "1.32.0+loadstone", "True"]
    assert "this Loadstone already" in doctor.swap(environment.prefix, status=0).stdout
    compared = json.loads(
        doctor.run(
            "model.onnx", "--with", environment.prefix, "--runs", "1", "--json", command="compare", status=0
        ).stdout
    )
    assert "capi.loadstone-aside" in compared["library"]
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

    assert "Another ONNX Runtime has been installed" in doctor.swap(small.prefix, "--undo", status=2).stdout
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
    put(small.packages / "loadstone.py", "replace_onnxruntime = lambda: None\n")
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
        module = (small.packages / "onnxruntime" / "__init__.py").read_text()
        assert small.python("-B", "-c", "import onnxruntime").stdout == ("ours\n" if module or not killed else "")
        doctor.swap(small.prefix, "--undo")
        assert snapshot(small.prefix) == before
        if not killed:
            break
    assert nth > 5


def install_client(environment, name, files):
    environment.describe(name, "1", "onnxruntime ; extra == 'fast'")
    put(environment.packages / f"{name}-1.dist-info" / "RECORD", "".join(f"{file},,\n" for file in files))
    for file, content in files.items():
        put(environment.packages / file, content)


def test_a_swap_that_breaks_an_import_is_taken_back(doctor, small):
    install_client(
        small,
        "fine",
        {"space/fine/__init__.py": "import onnxruntime", "space/fine/deep/__init__.py": "", "tests/__init__.py": ""},
    )
    install_client(small, "broken", {"broken.py": "import onnxruntime.training"})
    install_client(
        small, "picky", {"picky.py": "import onnxruntime\nassert not hasattr(onnxruntime, 'is_loadstone'), 'no'"}
    )
    before = snapshot(small.prefix)
    assert (
        "`import picky` worked before the swap, and fails after it: AssertionError: no"
        in doctor.swap(small.prefix, status=2).stderr
    )
    assert snapshot(small.prefix) == before
    shutil.rmtree(small.packages / "picky-1.dist-info")
    report = doctor.swap(small.prefix, status=0).stdout
    assert "broken names onnxruntime.training, which Loadstone lacks" in report
    assert "These import as they did before: onnxruntime and space.fine." in report


def test_bytecode_that_python_never_checks_does_not_outlive_a_swap_or_its_undo(doctor, small):
    compiling = ["-m", "compileall", "-q", "--invalidation-mode", "unchecked-hash", small.packages]
    small.python(*compiling)
    before = snapshot(small.prefix)
    doctor.swap(small.prefix, status=0)
    small.python(*compiling)
    assert small.python("-c", WHICH).stdout == "True\n"
    doctor.swap(small.prefix, "--undo", status=0)
    assert snapshot(small.prefix) == before


@pytest.mark.parametrize("swaps_again", [False, True])
def test_undo_after_a_forced_reinstall(doctor, tmp_path, swaps_again):
    environment = Environment.create(tmp_path / "venv", "pip")

    def install(version):
        names = ["__init__.py", "capi/libonnxruntime.so.1", "capi/__init__.py", "tools/__init__.py"]
        wheel = make_wheel(
            tmp_path, "onnxruntime", version, files={f"onnxruntime/{name}": f"# {version}" for name in names}
        )
        environment.pip("install", "--no-index", "--force-reinstall", wheel)

    install("1.31.0")
    doctor.swap(environment.prefix, status=0)
    install("1.32.0")
    assert not [path for path in environment.packages.rglob("*") if "loadstone" in str(path) and path.is_file()]
    # pip leaves the empty folder of our package, and undo does not.
    reinstalled = {
        path: state for path, state in snapshot(environment.packages).items() if "loadstone" not in str(path)
    }
    if swaps_again:
        doctor.swap(environment.prefix, status=0)
        assert environment.python("-B", "-c", f"{WHICH}; import onnxruntime.tools").stdout == "True\n"
    doctor.swap(environment.prefix, "--undo", status=0)
    assert snapshot(environment.packages) == reinstalled
    assert not (environment.prefix / ".loadstone-undo.json").exists()


def image_with_python(root, small, prefix):
    """As in a Docker image. Returns its site-packages."""
    packages = root / prefix / small.packages.relative_to(small.prefix)
    shutil.copytree(small.packages, packages)
    put(root / prefix / "bin" / packages.parent.name, Path(sys.executable).resolve())
    put(root / "etc" / "os-release", "ID=debian\n")
    return packages


def test_the_dockerfile_of_the_readme_swaps_in_usr_local(doctor, small, tmp_path):
    (dockerfile,) = examples("README.md", "dockerfile")
    arguments = dockerfile.partition("loadstone swap ")[2].splitlines()[0].split()
    root = tmp_path / "image"
    packages = image_with_python(root, small, "usr/local")
    put(root / "usr" / "local" / "lib" / "libonnxruntime.so", "the system's")
    before = snapshot(root)
    assert "No import was tried" in doctor.swap(*arguments, "--root", root).stdout
    script = f"import site; site.addsitedir({str(packages)!r}); {WHICH}; from onnxruntime.datasets import kept"
    assert execute(sys.executable, "-B", "-S", "-c", script).stdout == "True\n"
    doctor.swap(arguments[0], "--root", root, "--undo", status=0)
    assert snapshot(root) == before


def test_the_python_of_the_systems_package_manager_is_refused(doctor, small, tmp_path):
    image_with_python(tmp_path / "image", small, "usr")
    assert (
        "belongs to the system's package manager" in doctor.swap("/usr", "--root", tmp_path / "image", status=2).stderr
    )


def test_a_users_own_packages(doctor, small, tmp_path):
    packages = tmp_path / "home" / ".local" / small.packages.relative_to(small.prefix)
    shutil.copytree(small.packages, packages)
    report = doctor.swap(tmp_path / "home" / ".local", status=0, environment={"PATH": str(small.prefix / "bin")}).stdout
    assert "These import as they did before: onnxruntime." in report
    assert "This is Loadstone" in (packages / "onnxruntime" / "__init__.py").read_text()
