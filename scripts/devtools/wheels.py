"""The Python package in dist/: a source distribution, and wheels made from the same builds as the archives."""

from __future__ import annotations

import shutil
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from devtools import cmake, dist, environments, notices
from devtools.shell import ROOT, SetupError, run

# The last has the stable ABI, and so serves every later Python too.
MINOR_VERSIONS = (10, 11, 12)


@dataclass(frozen=True)
class Platform:
    conda_name: str
    tags: tuple[str, ...]
    extension: str
    stable_extension: str


PLATFORMS = {
    "linux-x64": Platform(
        "linux-64",
        ("manylinux_2_17_x86_64", "manylinux2014_x86_64"),
        "_native.cpython-3{}-x86_64-linux-gnu.so",
        "_native.abi3.so",
    ),
    "windows-x64": Platform("win-64", ("win_amd64",), "_native.cp3{}-win_amd64.pyd", "_native.pyd"),
}


def choose(names: list[str]) -> list[str]:
    """Checks the names. With none, gives every platform that this machine can build for."""
    for name in names:
        if name not in PLATFORMS:
            raise SetupError(
                f'there is no wheel for "{name}". Choose from {", ".join(PLATFORMS)}, or use `pip wheel .`.'
            )
    return dist.choose(names) if names else [name for name in PLATFORMS if dist.TARGETS[name].builds_here()]


def source_distribution() -> Path:
    run(environments.python(), "-m", "build", "--quiet", "--sdist", "--outdir", dist.DIST)
    return dist.DIST / f"loadstone-{dist.version()}.tar.gz"


def _metadata(sources: Path) -> bytes:
    with tarfile.open(sources) as archive:
        description = archive.extractfile(f"loadstone-{dist.version()}/PKG-INFO")
        assert description is not None
        return description.read()


def _shared_files(name: str, built: Path) -> dict[str, Path]:
    target, data = dist.TARGETS[name], f"loadstone-{dist.version()}.data"
    package = ROOT / "python" / "loadstone"
    sources = [file for file in package.rglob("*") if file.suffix in (".py", ".pyi", ".typed")]
    files = {f"loadstone/{file.relative_to(package).as_posix()}": file for file in sources}
    files[f"{data}/scripts/{target.program}"] = built / "bin" / target.program
    files[f"{data}/data/lib/loadstone/{target.library}"] = built / "lib" / "loadstone" / target.library
    for other in target.companions:
        files[f"{data}/data/lib/loadstone/{other}/{target.library}"] = dist.TARGETS[other].build_library()
    return files


def _pack(files: dict[str, Path], descriptions: dict[str, bytes]) -> None:
    with tempfile.TemporaryDirectory() as draft:
        for place, file in files.items():
            Path(draft, place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, Path(draft, place))
        for place, content in descriptions.items():
            path = Path(draft, f"loadstone-{dist.version()}.dist-info", place)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        run(environments.python(), "-m", "wheel", "pack", "--dest-dir", dist.DIST, draft)


def build(name: str, sources: Path) -> None:
    """Writes the platform's wheels. Their metadata is that of the source distribution."""
    platform, target = PLATFORMS[name], dist.TARGETS[name]
    definitions = (
        f"-DLOADSTONE_WHEEL_PYTHONS={environments.python_headers(platform.conda_name, MINOR_VERSIONS).as_posix()}",
        f"-DLOADSTONE_NANOBIND={environments.nanobind().as_posix()}",
    )
    built = cmake.build(target.preset, "loadstone_cli", "onnxruntime", "wheel_extensions", definitions=definitions)
    files = _shared_files(name, built)
    descriptions = {
        "METADATA": _metadata(sources),
        "licenses/LICENSE": (ROOT / "LICENSE").read_bytes(),
        "licenses/THIRD-PARTY-NOTICES.txt": notices.text((*target.contents, *notices.PYTHON_BINDING)).encode(),
    }
    for minor in MINOR_VERSIONS:
        is_stable = minor == MINOR_VERSIONS[-1]
        extension = platform.stable_extension if is_stable else platform.extension.format(minor)
        tags = "".join(f"Tag: cp3{minor}-{'abi3' if is_stable else f'cp3{minor}'}-{tag}\n" for tag in platform.tags)
        header = f"Wheel-Version: 1.0\nGenerator: loadstone\nRoot-Is-Purelib: false\n{tags}"
        module = built / "wheels" / f"extension_3{minor}{'.dll' if target.is_for_windows else '.so'}"
        _pack(files | {f"loadstone/{extension}": module}, descriptions | {"WHEEL": header.encode()})
