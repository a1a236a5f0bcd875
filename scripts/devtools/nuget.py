"""The NuGet package Loadstone.Native. A package is a zip file, so making one needs no .NET."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from devtools.shell import ROOT

NAME = "Loadstone.Native"
SOURCES = ROOT / "packaging" / "nuget"
SCHEMAS = "http://schemas.openxmlformats.org/package/2006"


def runtime_identifier(target: str) -> str:
    """.NET's name for one of our targets."""
    return target.replace("windows", "win").replace("macos", "osx")


def write_package(folder: Path, name: str, version: str, files: Mapping[str, bytes]) -> Path:
    """Adds the two parts that the Open Packaging Conventions ask for. `files` includes the .nuspec."""
    suffixes = sorted({PurePosixPath(file).suffix[1:] for file in files} | {"rels"})
    types = "".join(f'<Default Extension="{suffix}" ContentType="application/octet" />' for suffix in suffixes)
    manifest = "http://schemas.microsoft.com/packaging/2010/07/manifest"
    relation = f'<Relationship Type="{manifest}" Target="/{name}.nuspec" Id="manifest" />'
    path = folder / f"{name}.{version}.nupkg"
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("[Content_Types].xml", f'<Types xmlns="{SCHEMAS}/content-types">{types}</Types>')
        package.writestr("_rels/.rels", f'<Relationships xmlns="{SCHEMAS}/relationships">{relation}</Relationships>')
        for file, content in files.items():
            package.writestr(file, content)
    return path


def pack(folder: Path, version: str, libraries: Mapping[str, Path], notices: str) -> Path:
    """`libraries` has the file for each target."""
    description = (SOURCES / f"{NAME}.nuspec").read_text(encoding="utf-8").replace("$version$", version)
    files = {f"{NAME}.nuspec": description.encode(), "THIRD-PARTY-NOTICES.txt": notices.encode()}
    files["LICENSE.txt"] = (ROOT / "LICENSE").read_bytes()
    # packages.config reads only the first, and a project that gets the package through another only the second.
    for place in ("build", "buildTransitive"):
        files[f"{place}/{NAME}.targets"] = (SOURCES / f"{NAME}.targets").read_bytes()
    for target, library in libraries.items():
        files[f"runtimes/{runtime_identifier(target)}/native/{library.name}"] = library.read_bytes()
    # Without these, .NET would give Android the library for Linux.
    for system in ("android", "linux-bionic"):
        files |= {f"runtimes/{system}-{architecture}/native/_._": b"" for architecture in ("x64", "arm64")}
    return write_package(folder, NAME, version, files)
