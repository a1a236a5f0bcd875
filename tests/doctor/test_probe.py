import sys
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
