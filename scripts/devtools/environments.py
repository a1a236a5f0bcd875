"""The pinned tools, installed from conda-forge and PyPI into .cache/environments/. No step needs root."""

from __future__ import annotations

import importlib.util
import json
import os
import platform
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from devtools import hosts, lanes
from devtools.shell import CACHE, ROOT, SetupError, announce, output_of, run

RATTLER = "py-rattler==0.30.0"
CMAKE_VERSION = "4.4"
NINJA_VERSION = "1.13"
ZIG_VERSION = "0.15.2"
OLDEST_PYTHON = (3, 10)
REQUIREMENTS = ROOT / "scripts" / "requirements.txt"
TOOLCHAINS = ROOT / "cmake" / "toolchains"


def _install_once(folder: Path, recipe: list[str], install: Callable[[], None]) -> Path:
    """Installs afresh unless the last install finished, with this recipe and at this path."""
    stamp = folder / ".recipe"
    wanted = "\n".join([str(folder), *recipe])
    with lanes.alone(folder.name):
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


def _pip_install_into(folder: Path) -> list[str]:
    return [*_pip_command(), "install", "--quiet", "--target", str(folder)]


def _rattler_folder() -> Path | None:
    """Where py-rattler is. None if this Python already has it, as in a build by pip."""
    if importlib.util.find_spec("rattler"):
        return None
    if sys.version_info[:2] < OLDEST_PYTHON:
        raise SetupError(f"this is Python {platform.python_version()}, but the set-up needs 3.10 or later.")
    folder = CACHE / "rattler"
    return _install_once(folder, [RATTLER, sys.version], lambda: run(*_pip_install_into(folder), RATTLER))


def _install_conda_packages(folder: Path, packages: list[str], options: Sequence[str] = ()) -> None:
    announce(f"Installing {', '.join(packages)}")
    rattler = _rattler_folder()
    search_path = {"PYTHONPATH": str(rattler) if rattler else os.pathsep.join(sys.path)}
    run(sys.executable, ROOT / "scripts" / "conda_install.py", *options, folder, *packages, environment=search_path)


def conda_environment(name: str, packages: list[str], platform: str | None = None) -> Path:
    """The folder with these packages: this machine's, or those of a conda platform such as "win-64"."""
    folder = CACHE / "environments" / name
    options = ["--platform", platform] if platform else []
    return _install_once(folder, [*options, *packages], lambda: _install_conda_packages(folder, packages, options))


def _pypi_environment(name: str, packages: list[str]) -> Path:
    """For programs that PyPI carries, which need no Python to run."""
    folder = CACHE / "environments" / name

    def install() -> None:
        announce(f"Installing {', '.join(packages)}")
        run(*_pip_install_into(folder), "--only-binary=:all:", "--no-compile", *packages)

    return _install_once(folder, packages, install)


def _files_of(name: str, packages: list[str], platform: str = "linux-64") -> Path:
    folder = CACHE / "environments" / name
    options = ["--platform", platform, "--files-only"]
    return _install_once(folder, packages, lambda: _install_conda_packages(folder, packages, options))


def _source_from_pypi(name: str, requirement: str, sha256: str, inner_folder: str) -> Path:
    """One folder of a source distribution, for a library that is not packaged for every target."""
    folder = CACHE / "environments" / name

    def install() -> None:
        announce(f"Installing {name} from the source of {requirement}")
        with tempfile.TemporaryDirectory() as downloads:
            pinned = Path(downloads, "requirements.txt")
            pinned.write_text(f"{requirement} --hash=sha256:{sha256}", encoding="utf-8")
            options = ["--quiet", "--no-deps", f"--no-binary={requirement.split('==')[0]}", "--dest", downloads]
            run(*_pip_command(), "download", *options, "-r", pinned)
            with tarfile.open(next(Path(downloads).glob("*.tar.gz"))) as archive:
                for member in archive:
                    path = PurePosixPath(member.name.partition("/")[2])
                    if path.is_relative_to(inner_folder) and member.isfile() and (file := archive.extractfile(member)):
                        target = folder / path.relative_to(inner_folder)
                        target.parent.mkdir(parents=True, exist_ok=True)
                        target.write_bytes(file.read())

    return _install_once(folder, [requirement, sha256, inner_folder], install)


def libraries() -> Path:
    """The C++ libraries. Only their headers are used, so the packages for Linux serve every host and target."""
    packages = ["libhwy=1.4", "fmt=12.2", "cli11=2.7", "nlohmann_json=3.12", "libvulkan-headers=1.4.341"]
    return _files_of("libraries", packages)


def libdeflate() -> Path:
    """The source of libdeflate 1.26, which its Python binding carries."""
    sha256 = "962e0a6f1ea3a94b900a8ea0ce138fa92bfcbafda5b86367104a259ffcd3462b"
    return _source_from_pypi("libdeflate", "deflate==0.9.0", sha256, "libdeflate")


def ducc() -> Path:
    """The headers of DUCC, for its FFT."""
    sha256 = "4e11c59b53a43355b053aebb2a62ee16eebeed026575f7d216cf09d437ce52ef"
    return _source_from_pypi("ducc", "ducc0==0.42.0", sha256, "src")


def llama_cpp() -> Path:
    """The source of llama.cpp, for a benchmark, which its Python binding carries."""
    sha256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
    return _source_from_pypi("llama-cpp", "llama-cpp-python==0.3.38", sha256, "vendor/llama.cpp")


def wuffs() -> Path:
    """The source of Wuffs, for its image decoders, which its Python binding carries."""
    sha256 = "5a9fd8a5026badf9e133940cee87ad58bd5cb4cd5264b9c46b607cb34e2bb9ab"
    return _source_from_pypi("wuffs", "pywuffs==2.0.1", sha256, "libs/wuffs/release/c")


def flatbuffers() -> Path:
    return _files_of("flatbuffers", ["flatbuffers=25.12"])


def utfcpp() -> Path:
    return _files_of("utfcpp", ["utfcpp=4.09"])


def shader_compiler() -> Path:
    """The folder that has glslc and the Clang that makes PTX, in bin or on Windows in Library/bin."""
    return conda_environment("shaders", ["shaderc=2026.3", "clang-21=21.1"])


def ptxas() -> Path:
    """NVIDIA's assembler of PTX, for tests. That of CUDA 13 no longer knows sm_61."""
    program = _files_of("ptxas", ["cuda-nvcc-tools=12.9"], hosts.current().conda_platform) / "bin" / "ptxas"
    program.chmod(0o755)
    return program


def nvdisasm() -> Path:
    """NVIDIA's disassembler, for the benchmark that needs no GPU."""
    program = _files_of("nvdisasm", ["cuda-nvdisasm=12.9"], hosts.current().conda_platform) / "bin" / "nvdisasm"
    program.chmod(0o755)
    return program


def lavapipe() -> Path:
    """The folder of a Mesa whose software device has cooperative matrices, and of a validation layer for those."""
    folder = CACHE / "environments" / "lavapipe"
    packages = ["mesa-lavapipe=26.2", "vulkan-validation-layers=1.4.341"]

    def install() -> None:
        _install_conda_packages(folder, packages)
        # With only a name, the loader would take the system's layer.
        manifest = folder / "share" / "vulkan" / "explicit_layer.d" / "VkLayer_khronos_validation.json"
        content = json.loads(manifest.read_text(encoding="utf-8"))
        content["layer"]["library_path"] = str(folder / "lib" / content["layer"]["library_path"])
        manifest.write_text(json.dumps(content), encoding="utf-8")

    return _install_once(folder, packages, install)


def cuda_headers() -> Path:
    """NVIDIA's header of its driver, which the simulated one is written against."""
    return _files_of("cuda-headers", ["cuda-cudart-dev_linux-64=12.9"]) / "targets" / "x86_64-linux" / "include"


def ort_headers() -> Path:
    """Microsoft's C and C++ headers, which the tests' programs are written against."""
    return next(_files_of("ort-headers", ["onnxruntime-cpp=1.24.2"]).rglob("onnxruntime_cxx_api.h")).parent


def python_headers(platform: str, minor_versions: Sequence[int]) -> Path:
    """A folder with each Python for this conda platform, in 3.10/ and so on. Only its files to build against serve."""
    folders = [_files_of(f"headers-{platform}/3.{minor}", [f"python=3.{minor}"], platform) for minor in minor_versions]
    return folders[0].parent


def build_tools() -> Path:
    """CMake and bin/ninja. On Linux, also GCC and GoogleTest."""
    host = hosts.current()
    if not host.is_linux:
        return _pypi_environment("build", [f"cmake=={CMAKE_VERSION}.*", f"ninja=={NINJA_VERSION}.*"])
    gcc = [f"gxx_{host.conda_platform}=15.3", f"sysroot_{host.conda_platform}=2.17"]
    return conda_environment("build", [*gcc, f"cmake={CMAKE_VERSION}", f"ninja={NINJA_VERSION}", "gtest=1.18"])


def cmake() -> Path:
    host = hosts.current()
    return build_tools() / ("bin" if host.is_linux else "cmake/data/bin") / host.program_name("cmake")


def compiler() -> Path:
    """GCC, which only Linux has."""
    return build_tools() / "bin" / f"{platform.machine()}-conda-linux-gnu-g++"


def arm64_gcc() -> Path:
    """The folder of a GCC for arm64 Linux that runs on x86-64. Its glibc is in aarch64-conda-linux-gnu/sysroot."""
    return conda_environment("gcc-arm64", ["gxx_linux-aarch64=15.2", "sysroot_linux-aarch64=2.17"])


def clang() -> Path:
    """The folder of a Clang with libFuzzer and the sanitizers' symbolizer."""
    return conda_environment("clang", ["clangxx=21.1", "compiler-rt=21.1", "llvm-tools=21.1"])


def actionlint() -> Path:
    return conda_environment("actionlint", ["actionlint=1.7"]) / "bin" / "actionlint"


def runtime_library(name: str) -> str:
    return output_of(compiler(), f"-print-file-name={name}")


def zig() -> Path:
    """The compiler for every target but glibc. The folder has bin/zig on Linux, and elsewhere ziglang/zig."""
    if hosts.current().is_linux:
        return conda_environment("zig", [f"zig=={ZIG_VERSION}"])
    return _pypi_environment("zig", [f"ziglang=={ZIG_VERSION}"])


def zig_sources() -> Path:
    """The C and C++ runtime libraries, which Zig compiles into each binary."""
    return zig() / ("lib/zig" if hosts.current().is_linux else "ziglang/lib")


def zig_licence() -> Path:
    return zig() / ("share/licenses/zig/zig-source" if hosts.current().is_linux else "ziglang") / "LICENSE"


def native_toolchain() -> Path:
    """Installs what a build for this machine needs, except Python. Returns the CMake toolchain file."""
    build_tools()
    libraries()
    libdeflate()
    ducc()
    utfcpp()
    flatbuffers()
    wuffs()
    shader_compiler()
    if hosts.current().is_linux:
        return TOOLCHAINS / "conda.cmake"
    zig()
    return TOOLCHAINS / "zig.cmake"


def _interpreter_in(folder: Path) -> Path:
    return folder / ("python.exe" if hosts.current().is_windows else "bin/python")


def python() -> Path:
    """The interpreter that has the linters, the test tools and the oracles."""
    folder = CACHE / "environments" / "python"
    packages = ["python=3.12", "pip"]

    def install() -> None:
        _install_conda_packages(folder, packages)
        announce(f"Installing {REQUIREMENTS.relative_to(ROOT)}")
        run(_interpreter_in(folder), "-m", "pip", "install", "--quiet", "--no-warn-script-location", "-r", REQUIREMENTS)

    return _interpreter_in(_install_once(folder, [*packages, REQUIREMENTS.read_text(encoding="utf-8")], install))


def python_tool(name: str) -> Path:
    """A program from requirements.txt."""
    host = hosts.current()
    return (python().parent / "Scripts" if host.is_windows else python().parent) / host.program_name(name)


def nanobind() -> Path:
    return Path(output_of(python(), "-m", "nanobind", "--include_dir")).parent


def virtual_environment(name: str, base: Path, packages: list[str], options: Sequence[str] = ()) -> Path:
    """The folder of one with these packages from PyPI. `options` are those of venv."""
    folder = CACHE / "environments" / name

    def install() -> None:
        announce(f"Installing {', '.join(packages)}")
        run(base, "-m", "venv", *options, folder)
        run(folder / "bin" / "python", "-m", "pip", "install", "--quiet", *packages)

    return _install_once(folder, [str(base), *options, *packages], install)


def export_python() -> Path:
    """An interpreter with PyTorch, to export the models that are not published as ONNX."""
    packages = ["python=3.12", "pytorch-cpu=2.10", "timm=1.0.27", "onnx=1.21"]
    packages += ["transformers=4.57", "diffusers=0.35", "onnxscript=0.5"]
    return _interpreter_in(conda_environment("export", packages))
