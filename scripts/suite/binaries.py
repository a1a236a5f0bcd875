"""Other people's native libraries, for doctor to examine. Each is fetched into .cache/ once, and never changed."""

from __future__ import annotations

import subprocess
import tarfile
import tempfile
from pathlib import Path

from devtools import environments, lanes
from devtools.shell import CACHE, run
from suite.wheels import Unavailable, unpacked_wheel

FOLDER = CACHE / "binaries"
WINDOWS = ["win_amd64"]
LINUX = [f"manylinux{tag}_x86_64" for tag in ("_2_28", "_2_27", "2014", "2010", "1")]

# By ONNX Runtime's releases of CUDA 11 and 12.
NVIDIA_WHEELS = {
    11: [
        "nvidia-cuda-runtime-cu11==11.8.89",
        "nvidia-cublas-cu11==11.11.3.6",
        "nvidia-cufft-cu11==10.9.0.58",
        "nvidia-cudnn-cu11==8.9.5.29",
    ],
    12: [
        "nvidia-cuda-runtime-cu12==12.9.79",
        "nvidia-cublas-cu12==12.9.1.4",
        "nvidia-cufft-cu12==11.4.1.4",
        "nvidia-cudnn-cu12==9.10.2.21",
    ],
}


def wheel(requirement: str, platforms: list[str] = WINDOWS, python: str = "3.11") -> Path:
    """The wheel, unpacked."""
    folder = FOLDER / f"{requirement.replace('==', '-')}-{platforms[0]}-{python}"
    return unpacked_wheel(folder, requirement, platforms, python)


def npm_package(name: str, version: str) -> Path:
    """The package, unpacked and not installed."""
    folder = FOLDER / f"npm-{name}-{version}"

    def unpack() -> None:
        with tempfile.TemporaryDirectory(dir=FOLDER) as draft:
            try:
                run("npm", "pack", "--silent", "--pack-destination", draft, f"{name}@{version}")
            except FileNotFoundError as error:
                raise Unavailable(f"this machine has no npm, to download {name}") from error
            except (OSError, subprocess.CalledProcessError) as error:
                raise Unavailable(f"npm could not download {name} {version}") from error
            with tarfile.open(next(Path(draft).glob("*.tgz"))) as archive:
                archive.extractall(draft, filter="data")
            (Path(draft) / "package").rename(folder)

    return lanes.make_once(folder, unpack)


def onnxruntime_node(version: str) -> Path:
    """Microsoft's libraries, in a folder for each system and architecture, such as win32/x64."""
    return next(npm_package("onnxruntime-node", version).glob("bin/napi-*"))


def conda(name: str, packages: list[str], platform: str | None = None) -> Path:
    try:
        return environments.conda_environment(name, packages, platform)
    except subprocess.CalledProcessError as error:
        raise Unavailable(f"conda-forge's {packages[0]} could not be installed") from error


def vc_runtime(version: str) -> list[Path]:
    """The files of Microsoft's Visual C++ runtime for x64."""
    return sorted(conda(f"vc-{version}", [f"vc14_runtime={version}"], "win-64").glob("*140*.dll"))


def windows_python(version: str = "3.11") -> Path:
    return conda(f"windows-python-{version}", [f"python={version}"], "win-64")


def dotnet() -> Path:
    """The folder of .NET 6 and its SDK, for this machine."""
    return conda("dotnet", ["dotnet-sdk=6", "dotnet-runtime=6"]) / "lib" / "dotnet"


def powershell() -> Path:
    return conda("powershell", ["powershell=7"])
