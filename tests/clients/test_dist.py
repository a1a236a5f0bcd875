"""The folders that `make dist` gives."""

import shutil
import subprocess
import sys

import pefile
import pytest

from clients.imports import WINDOWS_10_LIBRARIES, assert_stands_alone, windows_imports
from devtools import dist, hosts
from devtools.shell import ROOT, SetupError, child_environment, output_of

LIBRARY_HOLDERS = ["Highway Project Authors", "Victor Zverovich", "University of Cincinnati", "Niels Lohmann"]
ZIG_HOLDERS = ["The libc++ library", "libc++abi", "libunwind", "Zig contributors", "mingw-w64 project"]


def assembled(name):
    if not dist.TARGETS[name].builds_here():
        pytest.skip(f"this machine cannot build {name}")
    folder = dist.DIST / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "stale.txt").touch()
    output_of(sys.executable, ROOT / "scripts" / "dev.py", "dist", name)
    return folder


@pytest.fixture(scope="module")
def linux():
    return assembled("linux-x64")


@pytest.fixture(scope="module")
def windows():
    return assembled("windows-x64")


@pytest.fixture
def on_a_mac(monkeypatch):
    monkeypatch.setattr(hosts, "current", lambda: hosts.HOSTS["Darwin", "arm64"])


@pytest.mark.parametrize(
    "command", [["make", "dist", "TARGET=amiga"], [sys.executable, "scripts/dev.py", "dist", "amiga"]]
)
def test_an_unknown_target_is_refused_with_the_choices(command):
    if not shutil.which(command[0]):
        pytest.skip(f"this machine has no {command[0]}")
    result = subprocess.run(command, cwd=ROOT, env=child_environment(), capture_output=True, text=True)
    assert result.returncode == 2
    assert 'error: there is no target "amiga". Choose from linux-x64, windows-x64' in result.stderr


@pytest.mark.usefixtures("on_a_mac")
def test_naming_no_target_chooses_all_that_the_machine_can_build(capsys):
    assert dist.choose([]) == ["windows-x64"]
    assert "Leaving out linux-x64" in capsys.readouterr().out


@pytest.mark.usefixtures("on_a_mac")
def test_a_target_that_the_machine_cannot_build_is_refused():
    with pytest.raises(SetupError, match="linux-x64 can be built only on a linux-64 machine"):
        dist.choose(["windows-x64", "linux-x64"])


@pytest.mark.full
@pytest.mark.parametrize(
    ("system", "program", "holders"),
    [("linux", "loadstone", LIBRARY_HOLDERS), ("windows", "loadstone.exe", LIBRARY_HOLDERS + ZIG_HOLDERS)],
)
def test_a_folder_holds_the_command_and_the_licences(request, system, program, holders):
    folder = request.getfixturevalue(system)
    assert {file.name for file in folder.iterdir()} == {program, "LICENSE", "THIRD-PARTY-NOTICES.txt"}
    assert (folder / "LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()
    notices = (folder / "THIRD-PARTY-NOTICES.txt").read_text(encoding="utf-8")
    assert [holder for holder in holders if holder not in notices] == []


@pytest.mark.full
def test_the_linux_command_runs_alone(linux, tmp_path):
    copy = shutil.copy(linux / "loadstone", tmp_path)
    assert_stands_alone(copy)
    assert "inspect" in subprocess.check_output([copy, "--help"], cwd=tmp_path, env={}, text=True)


@pytest.mark.full
def test_the_windows_command_imports_only_what_windows_10_has(windows):
    imports = windows_imports(windows / "loadstone.exe")
    assert "kernel32.dll" in imports
    assert imports - WINDOWS_10_LIBRARIES == set()


@pytest.mark.full
def test_the_windows_command_is_an_x64_console_program_that_windows_10_accepts(windows):
    with pefile.PE(windows / "loadstone.exe", fast_load=True) as image:
        header = image.OPTIONAL_HEADER
        assert pefile.MACHINE_TYPE[image.FILE_HEADER.Machine] == "IMAGE_FILE_MACHINE_AMD64"
        assert pefile.SUBSYSTEM_TYPE[header.Subsystem] == "IMAGE_SUBSYSTEM_WINDOWS_CUI"
        assert (header.MajorSubsystemVersion, header.MinorSubsystemVersion) <= (10, 0)
