"""Doctor from Python. tests/doctor has the diagnoses themselves."""

import json
import re
import sys
import textwrap

import pytest

import loadstone
from doctor.elf_files import Linker
from doctor.files import put, require_x64
from support.engines import with_package
from support.manual import commands, page
from support.native import execute

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the test's binaries are for Linux")


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    """An environment whose NumPy needs a library that is not there."""
    require_x64()
    folder = tmp_path_factory.mktemp("-broken é")
    execute(sys.executable, "-m", "venv", "--without-pip", folder)
    package = next(folder.glob("lib/*/site-packages")) / "numpy"
    put(package / "__init__.py", "from . import core\n")
    Linker(tmp_path_factory.mktemp("linker")).library(
        package / "core.abi3.so", ["libgone.so.1"], defines=["PyInit_core"]
    )
    return folder


def test_the_findings_for_a_target(broken, monkeypatch):
    monkeypatch.chdir(broken.parent)
    diagnosis = loadstone.doctor(broken.name)
    assert [finding[:3] for finding in diagnosis] == [("missing-library", "error", "libgone.so.1")]
    assert (diagnosis.loads, diagnosis[0].needed_by, diagnosis.report["format"]) == (False, ["core.abi3.so"], 1)
    assert loadstone.doctor(loadstone._native.__file__) == []
    with pytest.raises(loadstone.InvalidArgument, match='"absent" does not exist'):
        loadstone.doctor("absent")


def test_the_running_environment_is_checked_even_where_numpy_does_not_load(broken):
    python, settings = broken / "bin" / "python", with_package(VIRTUAL_ENV="/elsewhere")
    ((_, *arguments),) = commands("docs/python.md", "python -m loadstone")
    report = json.loads(execute(python, *arguments, "--json", environment=settings, status=1).stdout)
    assert [finding["library"] for finding in report["findings"]] == ["libgone.so.1"]
    script = """
import loadstone
try:
    import numpy
except ImportError as error:
    print(loadstone.doctor(error=error)[0].library, loadstone.doctor()[0].library)
"""
    assert execute(python, "-c", script, environment=settings).stdout == "libgone.so.1 libgone.so.1\n"


def test_the_guides_example_explains_a_failed_import(broken, tmp_path):
    (tmp_path / "venv").symlink_to(broken)
    example = textwrap.dedent(re.search(r"^    try:\n(    .*\n)+", page("docs/python.md"), re.MULTILINE)[0])
    script = "import loadstone\n" + example.replace("import torch", "import numpy")
    printed = execute(tmp_path / "venv/bin/python", "-c", script, environment=with_package(), folder=tmp_path).stdout
    assert printed.startswith("libgone.so.1 ")
