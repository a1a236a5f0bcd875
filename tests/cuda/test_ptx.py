"""The shaders as PTX, judged by NVIDIA's assembler."""

import re

import pytest

from devtools import environments
from devtools.shell import ROOT
from support.native import execute

SHADERS = sorted(file.stem for file in (ROOT / "src").rglob("*.comp"))
VERSIONS = {61: "6.3", 75: "6.5", 80: "7.0"}


def variants_of(shader, build_folder):
    """Each file, with the architecture that it is for."""
    files = sorted((build_folder / "ptx").glob("*.ptx"))
    found = {file: int(match[1]) for file in files if (match := re.fullmatch(shader + r"(?:_\d+)*_sm(\d+)", file.stem))}
    assert set(found.values()) == ({75, 80} if shader.startswith("matrix_") else {61}), "run `make test`"
    return found


@pytest.mark.parametrize("shader", SHADERS)
def test_drivers_from_2020_can_read_it(shader, build_folder):
    for file, least in variants_of(shader, build_folder).items():
        text = file.read_text()
        assert re.findall(r"^\.(?:version|target) (.+)", text, re.MULTILINE) == [VERSIONS[least], f"sm_{least}"]
        assert re.findall(r"^\.visible \.\w+ (\w*)", text, re.MULTILINE) == [file.stem]
        assert ".extern" not in text


@pytest.mark.parametrize("capability", [61, 75, 86, pytest.param(90, marks=pytest.mark.full)])
@pytest.mark.parametrize("shader", SHADERS)
def test_it_assembles_with_no_spills(shader, capability, build_folder, tmp_path):
    options = ["--warn-on-spills", "--warning-as-error", f"--gpu-name=sm_{capability}"]
    files = variants_of(shader, build_folder)
    taken = max((least for least in files.values() if least <= capability), default=None)
    assert taken or shader.startswith("matrix_")
    for file in (file for file, least in files.items() if least == taken):
        cubin = tmp_path / f"{file.stem}.cubin"
        execute(environments.ptxas(), *options, file, "--output-file", cubin)
        assert shader.encode() in cubin.read_bytes()
