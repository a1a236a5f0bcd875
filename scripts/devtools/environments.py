"""The pinned tools, installed from conda-forge and PyPI into .cache/environments/. No step needs root."""

from __future__ import annotations

import importlib.util
import platform
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from devtools.shell import CACHE, ROOT, SetupError, announce, output_of, run

RATTLER = "py-rattler==0.30.0"
OLDEST_PYTHON = (3, 10)
REQUIREMENTS = ROOT / "scripts" / "requirements.txt"


def conda_platform() -> str:
    names = {("Linux", "x86_64"): "linux-64", ("Linux", "aarch64"): "linux-aarch64"}
    host = (platform.system(), platform.machine())
    if host not in names:
        raise SetupError(
            f"there is no pinned toolchain for {' '.join(host)}. "
            "Build with your own compiler and libraries, as docs/development.md describes."
        )
    return names[host]


def _install_once(folder: Path, recipe: list[str], install: Callable[[], None]) -> Path:
    """Installs afresh unless the last install finished, with this recipe and at this path."""
    stamp = folder / ".recipe"
    wanted = "\n".join([str(folder), *recipe])
    if not stamp.exists() or stamp.read_text(encoding="utf-8") != wanted:
        if Path(sys.executable).is_relative_to(folder):
            raise SetupError(f"{folder} is out of date, and cannot replace itself. Run this with another Python.")
        shutil.rmtree(folder, ignore_errors=True)
        install()
        stamp.write_text(wanted, encoding="utf-8")
    return folder


def _pip_command() -> list[str]:
    """This Python's pip, or else the one that it carries for new virtual environments."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    ensurepip = importlib.util.find_spec("ensurepip")
    folders = [Path(ensurepip.origin).parent / "_bundled"] if ensurepip and ensurepip.origin else []
    for folder in [*folders, Path("/usr/share/python-wheels")]:
        for wheel in folder.glob("pip-*.whl"):
            return [sys.executable, str(wheel / "pip")]
    raise SetupError("this Python has no pip. Install it (on Debian: apt install python3-pip), and try again.")


def _rattler_folder() -> Path | None:
    """Where py-rattler is. None if this Python already has it, as in a build by pip."""
    if importlib.util.find_spec("rattler"):
        return None
    if sys.version_info[:2] < OLDEST_PYTHON:
        raise SetupError(f"this is Python {platform.python_version()}, but the set-up needs 3.10 or later.")
    folder = CACHE / "rattler"
    command = [*_pip_command(), "install", "--quiet", "--target", str(folder), RATTLER]
    return _install_once(folder, [RATTLER, sys.version], lambda: run(*command))


def _install_conda_packages(folder: Path, packages: list[str], options: Sequence[str] = ()) -> None:
    announce(f"Installing {', '.join(packages)}")
    rattler = _rattler_folder()
    search_path = {"PYTHONPATH": str(rattler) if rattler else ":".join(sys.path)}
    run(sys.executable, ROOT / "scripts" / "conda_install.py", *options, folder, *packages, environment=search_path)


def conda_environment(name: str, packages: list[str], platform: str | None = None) -> Path:
    """The folder with these packages: this machine's, or those of a conda platform such as "win-64"."""
    folder = CACHE / "environments" / name
    options = ["--platform", platform] if platform else []
    return _install_once(folder, [*options, *packages], lambda: _install_conda_packages(folder, packages, options))


def build_tools() -> Path:
    """The compiler, CMake, Ninja and the C++ libraries."""
    host = conda_platform()
    compiler = [f"gxx_{host}=15.3", f"sysroot_{host}=2.17", "cmake=4.4", "ninja=1.13"]
    libraries = ["libhwy=1.4", "fmt=12.2", "cli11=2.7", "nlohmann_json=3.12", "gtest=1.18"]
    return conda_environment("build", compiler + libraries)


def compiler() -> Path:
    return build_tools() / "bin" / f"{platform.machine()}-conda-linux-gnu-g++"


def runtime_library(name: str) -> str:
    return output_of(compiler(), f"-print-file-name={name}")


def zig() -> Path:
    """The compiler for other targets."""
    return conda_environment("zig", ["zig=0.15.2"])


def python() -> Path:
    """The interpreter that has the linters, the test tools and the oracles."""
    folder = CACHE / "environments" / "python"
    packages = ["python=3.12", "pip"]

    def install() -> None:
        _install_conda_packages(folder, packages)
        announce(f"Installing {REQUIREMENTS.relative_to(ROOT)}")
        run(folder / "bin" / "python", "-m", "pip", "install", "--quiet", "-r", REQUIREMENTS)

    return _install_once(folder, [*packages, REQUIREMENTS.read_text(encoding="utf-8")], install) / "bin" / "python"


def export_python() -> Path:
    """An interpreter with PyTorch, to export the models that are not published as ONNX."""
    packages = ["python=3.12", "pytorch-cpu=2.10", "timm=1.0.27", "onnx=1.21"]
    return conda_environment("export", packages) / "bin" / "python"
