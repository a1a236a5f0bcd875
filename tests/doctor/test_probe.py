import sys
import venv
from pathlib import Path

import onnxruntime
import pytest

from doctor.files import put
from doctor.pe_files import pe_file

# System calls, so that the library needs no other.
EXIT_3 = "mov $231, %eax; mov $3, %edi; syscall"
WAIT_FOR_EVER = "mov $34, %eax; syscall"


def test_without_it_no_code_runs(doctor, linker, tmp_path):
    assert doctor(linker.library(tmp_path / "liba.so", code="ud2"))["findings"] == []


def test_it_confirms_both_verdicts(doctor, linker, tmp_path):
    library = linker.library(tmp_path / "liba.so", ["libb.so"])
    linker.library(tmp_path / "other" / "libb.so")
    report = doctor(library, "--probe")
    assert report.errors == {("not-on-search-path", "libb.so")}
    assert "A real load fails: liba.so: libb.so: cannot open shared object file" in report["probe"]
    assert doctor(library, "--probe", "--path", tmp_path / "other")["probe"] == "1 real load succeeded."


@pytest.mark.parametrize(
    ("code", "end"),
    [("ud2", "crashed with signal 4"), (EXIT_3, "ended with status 3"), (WAIT_FOR_EVER, "still loading after 1 s")],
)
def test_it_finds_what_the_files_do_not_show(doctor, linker, tmp_path, code, end):
    linker.library(tmp_path / "liba.so", code=code)
    report = doctor(tmp_path, "--probe", "--probe-limit", "1" if code == WAIT_FOR_EVER else "60")
    assert report.errors == {("probe-failed", "liba.so")}
    assert end in report["findings"][0]["message"]


def test_a_program_is_mapped_and_not_run(doctor, linker, tmp_path):
    program = linker.program(tmp_path / "host", ["liba.so"], runpath="$ORIGIN")
    assert "liba.so" in doctor(program, "--probe")["probe"]
    linker.library(tmp_path / "liba.so", code="ud2")
    assert doctor(program, "--probe")["probe"] == "1 real load succeeded."


def test_an_extension_is_loaded_by_its_own_python(doctor):
    report = doctor(Path(onnxruntime.__file__).parent, "--probe")
    assert Path(report["host"]["program"]).samefile(sys.executable)
    assert report["findings"] == []
    assert report["probe"].endswith("succeeded.")


@pytest.fixture
def package(tmp_path, linker):
    """A virtual environment's package, whose extension needs a library that nothing finds."""
    venv.create(tmp_path / "env", symlinks=True)
    folder = next((tmp_path / "env").glob("lib/*/site-packages")) / "grid"
    linker.library(folder / "private" / "libhelper.so")
    put(folder / "__init__.py", "")
    linker.library(folder / "_core.so", ["libhelper.so"], defines=["PyInit__core"])
    return folder


def test_a_failed_import_makes_a_warning_an_error(doctor, package):
    assert doctor(package).errors == set()
    assert doctor(package, "--probe").errors == {("not-on-search-path", "libhelper.so")}


def test_an_import_runs_the_packages_own_code(doctor, package):
    # It also stands in for the module, whose own initializer is empty.
    preload = "import ctypes, sys; ctypes.CDLL(__path__[0] + '/private/libhelper.so'); sys.modules['grid._core'] = sys"
    put(package / "__init__.py", preload)
    assert doctor(package / "_core.so").errors == {("not-on-search-path", "libhelper.so")}
    assert doctor(package / "_core.so", "--probe").errors == set()
    assert not (package / "__pycache__").exists()


def test_an_import_that_fails_after_loading_gets_its_likely_causes(doctor, linker, package):
    linker.library(package / "_core.so", defines=["PyInit__core"])
    put(package / "__init__.py", "raise AttributeError('_ARRAY_API not found')")
    (finding,) = doctor(package, "--probe")["findings"]
    assert (finding["kind"], finding["severity"]) == ("probe-failed", "error")
    assert "NumPy 1" in finding["likely_causes"][0]["cause"]
    put(package / "__init__.py", "import absent")
    assert "was not reached" in doctor.run(package, "--probe", status=2).stderr


def test_it_has_the_last_word_on_a_message(doctor, linker, tmp_path):
    message = f"{linker.library(tmp_path / 'liba.so')}: file too short"
    assert doctor("--error", message)["verdict"] == "fails"
    assert doctor.run("--error", message, "--probe", status=0).stdout.startswith("A real load succeeds")


def test_it_refuses_another_machines_files(doctor, tmp_path):
    assert (
        "cannot check files for Windows" in doctor.run(put(tmp_path / "a.dll", pe_file()), "--probe", status=2).stderr
    )


@pytest.mark.full
def test_the_windows_build_under_wine(windows, build_folder):
    exe = put(windows.drive / "loadstone.exe", build_folder.with_name("windows-x64") / "bin" / "loadstone.exe")
    put(windows.drive / "my äpp" / "a.dll", pe_file(["b.dll"]))
    status, output = windows.run(exe, "doctor", r"C:\my äpp\a.dll", "--probe")
    assert (status, "Probe: A real load fails: a.dll: error 126." in output) == (1, True), output
    put(windows.drive / "my äpp" / "b.dll", pe_file())
    status, output = windows.run(exe, "doctor", r"C:\my äpp\a.dll", "--probe")
    assert (status, "Probe: 1 real load succeeded." in output) == (0, True), output
