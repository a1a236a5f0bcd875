"""The readers agree with pefile and readelf, and a damaged file is a finding."""

import random
import re
from importlib.resources import files

import pefile
import pytest

from devtools.shell import output_of
from doctor import installations as install
from doctor.elf_files import tool
from doctor.files import fetched, put
from doctor.pe_files import pe_file
from suite import binaries


def imports_in(report, name):
    return [item["library"] for item in report["tree"] if item["needed_by"] == [name]]


def real_pe_files():
    # pip carries launchers for x86, x64 and arm64.
    distlib = files("pip") / "_vendor" / "distlib"
    return [install.old_ort(), install.old_ort("arm64"), *install.vc_runtime(), *distlib.glob("t*.exe")]


def test_pe_imports_and_architectures_equal_pefiles(doctor, tmp_path):
    machines = {0x14C: "x86", 0x8664: "x64", 0xAA64: "arm64"}
    seen = set()
    for file in real_pe_files():
        report = doctor(put(tmp_path / "alone" / f"file{file.suffix}", file), "--tree")
        with pefile.PE(file, fast_load=True) as image:
            assert report["host"]["architecture"] == machines[image.FILE_HEADER.Machine]
        expected = list(install.imports_of(file))
        assert imports_in(report, f"file{file.suffix}")[: len(expected)] == expected
        seen.add(report["host"]["architecture"])
    assert seen == set(machines.values())


def test_pe_exports_equal_pefiles(doctor, tmp_path):
    library = put(tmp_path / "real.dll", next(file for file in install.vc_runtime() if file.name == "msvcp140.dll"))
    with pefile.PE(library) as image:
        exports = [
            item for symbol in image.DIRECTORY_ENTRY_EXPORT.symbols for item in (symbol.name.decode(), symbol.ordinal)
        ]
    report = doctor(put(tmp_path / "a.dll", pe_file({"real.dll": [*exports, "absent", len(exports)]})))
    assert f"needs absent and ordinal {len(exports)} from real.dll" in report.about("real.dll")["message"]


@pytest.mark.parametrize("architecture", ["x64", "arm64"])
def test_elf_imports_equal_readelfs(doctor, tmp_path, architecture):
    for file in (fetched(binaries.onnxruntime_node, "1.14.0") / "linux" / architecture).iterdir():
        put(tmp_path / "etc" / "os-release", "")
        report = doctor(put(tmp_path / "app" / "file.so", file), "--root", tmp_path, "--tree")
        assert imports_in(report, "file.so") == re.findall(r"NEEDED.*\[(.*)\]", output_of(tool("readelf"), "-d", file))


@pytest.fixture(params=["pe", "pe-x86", "managed", "elf", "mach-o"])
def sound_file(request, linker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    if request.param == "elf":
        options = ["-z", "noseparate-code", "-z", "max-page-size=16"]
        return linker.library(
            folder / "a.so",
            {"libc.so.6": "GLIBC_2.2.5"},
            calls=["puts"],
            defines=["f"],
            version="V1",
            runpath="$ORIGIN",
            options=options,
        )
    if request.param == "mach-o":
        return put(
            folder / "a.dylib", fetched(binaries.onnxruntime_node, "1.14.0") / "darwin/arm64/onnxruntime_binding.node"
        )
    if request.param == "managed":
        return request.getfixturevalue("dotnet").assembly(folder / "a.exe", [("onnxruntime", "OrtGetApiBase")])
    details = {
        "delayed": ["late.dll"],
        "version": "1.2",
        "manifest": "<assembly><file/></assembly>",
        "load_flags": 0x800,
    }
    architecture = "x86" if request.param == "pe-x86" else "x64"
    return put(
        folder / "a.dll",
        pe_file({"kernel32.dll": ["Sleep", 3]}, {"f": None, "g": "b.f"}, architecture=architecture, **details),
    )


def test_a_truncated_file_is_a_finding(doctor, sound_file, tmp_path):
    content = sound_file.read_bytes()
    for size in (0, 1, 3, 20, 63, 64, 200, 600):
        assert doctor(put(tmp_path / sound_file.name, content[:size])).errors == {("damaged-file", sound_file.name)}


def test_no_changed_byte_crashes_it(doctor, sound_file, tmp_path):
    content = sound_file.read_bytes()
    used = [at for at, byte in enumerate(content[:4096]) if byte]
    verdicts = set()
    for seed in range(120):
        chance = random.Random(seed)
        changed = bytearray(content)
        for at in chance.sample(used, chance.randint(1, 8)):
            changed[at : at + 4] = chance.choice(
                [b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", bytes(4), chance.randbytes(4)]
            )
        verdicts.add(doctor(put(tmp_path / sound_file.name, bytes(changed)))["verdict"])
    assert "fails" in verdicts


def test_a_git_lfs_pointer_is_named(doctor, tmp_path):
    report = doctor(put(tmp_path / "a.dll", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"))
    assert report.errors == {("damaged-file", "a.dll")}
    assert report["findings"][0]["fix"].endswith("git lfs pull")
