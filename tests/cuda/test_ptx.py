"""The shaders as PTX, judged by NVIDIA's assembler."""

import re

import pytest

from devtools import environments
from devtools.shell import ROOT
from support.native import execute

SHADERS = sorted(file.stem for file in (ROOT / "src" / "gpu" / "shaders").glob("*.comp"))


def variants_of(shader, build_folder):
    files = [
        file for file in sorted((build_folder / "ptx").glob("*.ptx")) if re.fullmatch(shader + r"(_\d+)*", file.stem)
    ]
    assert files, f"{shader} has not been compiled to PTX. Run `make test`."
    return files


@pytest.mark.parametrize("shader", SHADERS)
def test_drivers_from_2020_can_read_it(shader, build_folder):
    for file in variants_of(shader, build_folder):
        text = file.read_text()
        assert re.findall(r"^\.(?:version|target) (.+)", text, re.MULTILINE) == ["6.3", "sm_61"]
        assert re.findall(r"^\.visible \.\w+ (\w*)", text, re.MULTILINE) == [file.stem]
        assert ".extern" not in text


@pytest.mark.parametrize("architecture", ["sm_61", "sm_75", "sm_86", "sm_90"])
@pytest.mark.parametrize("shader", SHADERS)
def test_it_assembles_with_no_spills(shader, architecture, build_folder, tmp_path):
    options = ["--warn-on-spills", "--warning-as-error", f"--gpu-name={architecture}"]
    for file in variants_of(shader, build_folder):
        cubin = tmp_path / f"{file.stem}.cubin"
        execute(environments.ptxas(), *options, file, "--output-file", cubin)
        assert shader.encode() in cubin.read_bytes()
