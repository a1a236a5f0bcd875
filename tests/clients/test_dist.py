"""The folders that `make dist` gives."""

import shutil
import subprocess
import sys
import zipfile

import pefile
import pytest

from clients.imports import WINDOWS_10_LIBRARIES, assert_stands_alone, elf_imports, mach_o_imports, windows_imports
from devtools import dist, hosts, nuget
from devtools.shell import ROOT, SetupError, child_environment
from support.native import execute

LIBRARY_HOLDERS = ["Highway Project Authors", "Victor Zverovich", "University of Cincinnati", "Niels Lohmann"]
LIBRARY_HOLDERS += ["Eric Biggers", "Max-Planck-Society", "Nemanja Trifunovic"]
ZIG_HOLDERS = ["The libc++ library", "libc++abi", "libunwind", "Zig contributors"]
GLIBC = {"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "libgcc_s.so.1"}
# What the oldest system of each target ships.
ALLOWED_IMPORTS = {
    "linux-x64": GLIBC | {"ld-linux-x86-64.so.2"},
    "linux-arm64": GLIBC | {"ld-linux-aarch64.so.1"},
    "linux-musl-x64": {"libc.so"},
    "macos-arm64": {"/usr/lib/libSystem.B.dylib"},
    **dict.fromkeys(("windows-x64", "windows-x86", "windows-arm64"), WINDOWS_10_LIBRARIES),
}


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
    assert 'error: there is no target "amiga". Choose from linux-x64, linux-arm64' in result.stderr


@pytest.mark.usefixtures("on_a_mac")
def test_naming_no_target_chooses_all_that_the_machine_can_build(capsys):
    assert dist.choose([]) == ["linux-musl-x64", "windows-x64", "windows-x86", "windows-arm64", "macos-arm64"]
    assert "Leaving out linux-x64" in capsys.readouterr().out


@pytest.mark.usefixtures("on_a_mac")
def test_a_target_that_the_machine_cannot_build_is_refused():
    with pytest.raises(SetupError, match="linux-x64 can be built only on a linux-64 machine"):
        dist.choose(["windows-x64", "linux-x64"])


def program_of(name):
    return "loadstone.exe" if name.startswith("windows") else "loadstone"


@pytest.mark.full
@pytest.mark.parametrize("name", dist.TARGETS)
def test_an_archive_holds_the_command_the_libraries_and_the_licences(released, tmp_path, name):
    target = dist.TARGETS[name]
    (archive,) = released.glob(f"loadstone-*-{name}.*")
    shutil.unpack_archive(archive, tmp_path, **({} if archive.suffix == ".zip" else {"filter": "data"}))
    folder = tmp_path / name
    others = {f"windows-{kind}/onnxruntime.dll" for kind in ("x64", "x86") if "windows" in name and kind not in name}
    files = {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}
    assert files == {
        program_of(name),
        target.library,
        "static/libonnxruntime.a",
        "LICENSE",
        "THIRD-PARTY-NOTICES.txt",
        *others,
    }
    assert (folder / "LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()
    holders = LIBRARY_HOLDERS + ([] if name in ("linux-x64", "linux-arm64") else ZIG_HOLDERS)
    holders += ["mingw-w64 project"] * ("windows" in name) + ["Rich Felker"] * ("musl" in name)
    notices = (folder / "THIRD-PARTY-NOTICES.txt").read_text(encoding="utf-8")
    assert [holder for holder in holders if holder not in notices] == []


@pytest.mark.full
def test_the_checksums_cover_every_archive(released):
    archives = sorted(file.name for file in released.iterdir() if file.is_file() and file.name != "SHA256SUMS")
    assert len(archives) > len(dist.TARGETS)
    checked = execute("sha256sum", "--check", "SHA256SUMS", folder=released).stdout.splitlines()
    assert checked == [f"{name}: OK" for name in archives]


@pytest.mark.full
def test_the_nuget_package_has_every_library(released):
    with zipfile.ZipFile(released / f"{nuget.NAME}.{dist.version()}.nupkg") as package:
        for name, target in dist.TARGETS.items():
            packed = package.read(f"runtimes/{nuget.runtime_identifier(name)}/native/{target.library}")
            assert packed == (released / name / target.library).read_bytes()


@pytest.mark.full
@pytest.mark.parametrize("name", dist.TARGETS)
def test_the_binaries_are_small_and_import_only_what_the_oldest_system_has(released, name):
    for file in (released / name / dist.TARGETS[name].library, released / name / program_of(name)):
        assert file.stat().st_size < 15_000_000
        if name.startswith("linux"):
            imports, glibc = elf_imports(file)
            assert glibc <= (2, 17)
        else:
            imports = windows_imports(file) if name.startswith("windows") else mach_o_imports(file)
            assert imports
        assert imports <= ALLOWED_IMPORTS[name]


@pytest.mark.full
@pytest.mark.parametrize("name", ["linux-x64", "linux-musl-x64"])
def test_the_linux_commands_run_alone(released, tmp_path, name):
    copy = shutil.copy(released / name / "loadstone", tmp_path)
    if name == "linux-x64":
        assert_stands_alone(copy)
    assert "swap" in subprocess.check_output([copy, "--help"], cwd=tmp_path, env={}, text=True)


@pytest.mark.full
@pytest.mark.parametrize(("architecture", "machine"), [("x64", "AMD64"), ("x86", "I386"), ("arm64", "ARM64")])
def test_the_windows_files_are_what_windows_10_accepts(released, architecture, machine):
    folder = released / f"windows-{architecture}"
    for name in ("loadstone.exe", "onnxruntime.dll"):
        with pefile.PE(folder / name) as image:
            header = image.OPTIONAL_HEADER
            assert pefile.MACHINE_TYPE[image.FILE_HEADER.Machine] == f"IMAGE_FILE_MACHINE_{machine}"
            assert (header.MajorSubsystemVersion, header.MinorSubsystemVersion) <= (10, 0)
            if name == "loadstone.exe":
                assert pefile.SUBSYSTEM_TYPE[header.Subsystem] == "IMAGE_SUBSYSTEM_WINDOWS_CUI"
                continue
            ordinals = {symbol.name: symbol.ordinal for symbol in image.DIRECTORY_ENTRY_EXPORT.symbols}
            assert (ordinals[b"OrtGetApiBase"], ordinals[b"OrtSessionOptionsAppendExecutionProvider_CPU"]) == (1, 2)
            assert all(name.startswith((b"Ort", b"Loadstone")) for name in ordinals)
            assert image.FileInfo[0][0].StringTable[0].entries[b"ProductName"] == b"Loadstone"
            assert image.VS_FIXEDFILEINFO[0].FileVersionMS >> 16 == 100 + int(dist.version().split(".")[0])
