"""The loadstone command that was installed with this package."""

from __future__ import annotations

import os
import shutil
import site
import sys
import sysconfig
from pathlib import Path

from loadstone._errors import Fail


def _program() -> str:
    # Every scheme of pip's puts it below one of these folders.
    name = "loadstone.exe" if os.name == "nt" else "loadstone"
    for folder in Path(__file__).absolute().parents[1:5]:
        for program in (folder / "bin" / name, folder / "Scripts" / name):
            if program.is_file():
                return str(program)
    if on_path := shutil.which(name):
        return on_path
    raise Fail("the loadstone command is neither beside this package nor on PATH. Install Loadstone's wheel again.")


def _environment() -> str:
    """Outside a virtual environment there are several folders of packages. The one with ONNX Runtime counts."""
    if sys.prefix == sys.base_prefix:
        for folder in (site.getusersitepackages(), *site.getsitepackages()):
            if folder in sys.path and Path(folder, "onnxruntime").is_dir():
                return folder
    return sysconfig.get_path("platlib")


def words_for(arguments: list[str]) -> list[str]:
    if arguments[:1] == ["doctor"]:
        arguments = ["doctor", f"--environment={_environment()}", *arguments[1:]]
    return [_program(), *arguments]


def variables() -> dict[str, str]:
    """A pasted error leads doctor to the active environment, which must be this one."""
    return os.environ | {"VIRTUAL_ENV": sys.prefix}
