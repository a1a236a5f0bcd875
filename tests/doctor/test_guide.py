"""The commands of doctor's guide, each on an application that lacks one library."""

import pytest

from support.manual import commands

MESSAGE = "liba.so: cannot open shared object file"
LINES = [words[2:] for words in commands("docs/doctor.md", "loadstone doctor")]


@pytest.mark.parametrize("arguments", [line for line in LINES if line], ids=" ".join)
def test_it_names_the_missing_library(doctor, linker, tmp_path, arguments):
    target = "" if arguments[0] == "--error" else arguments[0].lstrip("/")
    linker.library(tmp_path / ("image" if "--root" in arguments else "") / target / "liba.so", ["libcublas.so.11"])
    result = doctor.run(*(MESSAGE if word == "PASTE THE MESSAGE" else word for word in arguments), status=1)
    assert "libcublas.so.11" in result.stdout


def test_with_no_target_it_describes_this_machine(doctor):
    assert [] in LINES
    assert "NVIDIA driver" in doctor.run(status=0).stdout
