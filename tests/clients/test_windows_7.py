"""Windows 7 SP1. Wine exports later functions whatever version it claims, so the imports are held to a table."""

from pathlib import Path

import pefile
import pytest
import tomllib

from clients import sentence
from clients.imports import windows_functions
from doctor.files import put

pytestmark = [pytest.mark.full, pytest.mark.parametrize("architecture", ["x64", "x86"])]


def table(part):
    libraries = tomllib.loads(Path(__file__).with_name("windows_7.toml").read_text(encoding="utf-8"))[part]
    return {(f"{library}.dll", function) for library, names in libraries.items() for function in names.split()}


@pytest.fixture
def machine(request, architecture):
    windows = request.getfixturevalue("windows" if architecture == "x64" else "windows_x86")
    windows.claim_version("win7")
    return windows


@pytest.mark.parametrize("name", ["loadstone.exe", "onnxruntime.dll"])
def test_every_import_is_in_windows_7(released, architecture, name):
    file = released / f"windows-{architecture}" / name
    at_once, delayed = (windows_functions(file, delayed=delayed) for delayed in (False, True))
    assert (at_once | delayed) - table("system") - table("update") == set()
    if name == "loadstone.exe":
        assert at_once - table("system") == set()
    with pefile.PE(file, fast_load=True) as image:
        header = image.OPTIONAL_HEADER
        assert (header.MajorSubsystemVersion, header.MinorSubsystemVersion) <= (6, 1)
        assert (header.MajorOperatingSystemVersion, header.MinorOperatingSystemVersion) <= (6, 1)


def test_the_command_runs_a_model(machine, released, architecture):
    tool = put(machine.drive / "loadstone.exe", released / f"windows-{architecture}" / "loadstone.exe")
    status, output = machine.run(tool, "run", put(machine.drive / "model.onnx", sentence.model()).name, "--random")
    assert status == 0, output
    assert "float32[" in output


def test_without_the_c_runtime_the_command_names_the_update(machine, released, architecture):
    """Wine cannot do without its own, so the command's copy asks for one by another name."""
    content = (released / f"windows-{architecture}" / "loadstone.exe").read_bytes()
    tool = put(machine.drive / "loadstone.exe", content.replace(b"api-ms-win-crt-", b"api-ms-win-not-"))
    status, output = machine.run(tool, "doctor")
    assert status == 2
    assert "Install the update KB2999226" in output
