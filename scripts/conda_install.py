"""Installs conda-forge packages into a folder, with their licences in share/licenses/PACKAGE/."""

from __future__ import annotations

import argparse
import asyncio
import hashlib
import os
import shutil
import sys
import tempfile
from pathlib import Path, PurePosixPath

import rattler
from rattler.package_streaming import PackageArchive, download_bytes

# What packages may require of a system, when it is not this machine's.
SYSTEMS = {
    "linux": {"__unix": "0", "__linux": "6.1", "__glibc": "2.36"},
    "osx": {"__unix": "0", "__osx": "13.0"},
    "win": {"__win": "10.0"},
}
PACKED_LICENCES = PurePosixPath("info/licenses")


def licence_folder(folder: Path, record: rattler.PackageRecord) -> Path:
    return folder / "share" / "licenses" / record.name.normalized


def system_of(platform: str) -> list[rattler.GenericVirtualPackage]:
    return [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in SYSTEMS.get(platform.split("-")[0], {}).items()
    ]


def subdir_of(platform: str | None) -> rattler.Subdir:
    return rattler.Subdir(platform) if platform else rattler.Subdir.current()


async def solve(packages: list[str], platform: str | None) -> list[rattler.RepoDataRecord]:
    system = system_of(platform) if platform else rattler.VirtualPackage.detect()
    platforms = [subdir_of(platform), rattler.Subdir("noarch")]
    return await rattler.solve(["conda-forge"], packages, platforms=platforms, virtual_packages=system)


async def install(folder: Path, packages: list[str], platform: str | None) -> None:
    await rattler.install(
        await solve(packages, platform),
        folder,
        platform=subdir_of(platform),
        execute_link_scripts=False if platform else None,
        show_progress=sys.stderr.isatty(),
    )
    for description in (folder / "conda-meta").glob("*.json"):
        record = rattler.PrefixRecord.from_path(description)
        if record.extracted_package_dir and (licences := record.extracted_package_dir / PACKED_LICENCES).is_dir():
            shutil.copytree(licences, licence_folder(folder, record), dirs_exist_ok=True)


def write_inside(folder: Path, name: PurePosixPath, content: bytes) -> None:
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise ValueError(f"a package holds {name}, which is outside {folder}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


async def unpack_record(folder: Path, record: rattler.RepoDataRecord, download: Path) -> None:
    content = await download_bytes(rattler.Client.default_client(), record.url)
    if hashlib.sha256(content).digest() != record.sha256:
        raise ValueError(f"{record.file_name} does not have the checksum that its channel lists")
    download.write_bytes(content)
    archive = await PackageArchive.from_path(download)
    async for entry in archive.stream("pkg"):
        if entry.is_file:
            write_inside(folder, PurePosixPath(entry.name), await entry.read())
    async for entry in archive.stream("info"):
        if entry.is_file and (name := PurePosixPath(entry.name)).is_relative_to(PACKED_LICENCES):
            write_inside(licence_folder(folder, record), name.relative_to(PACKED_LICENCES), await entry.read())


async def unpack(folder: Path, packages: list[str], platform: str | None) -> None:
    """Leaves out dependencies, and symbolic links, which Windows lets only administrators make."""
    wanted = [rattler.MatchSpec(package) for package in packages]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as downloads:
        for record in await solve(packages, platform):
            if any(package.matches(record) for package in wanted):
                await unpack_record(folder, record, Path(downloads) / record.file_name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", help="install this platform's packages, such as win-64, and run none of them")
    parser.add_argument("--files-only", action="store_true", help="leave out dependencies and symbolic links")
    parser.add_argument("folder", type=Path)
    parser.add_argument("packages", nargs="+")
    options = parser.parse_args()
    action = unpack if options.files_only else install
    asyncio.run(action(options.folder, options.packages, options.platform))
    # Rattler's own threads can still be calling into Python, which crashes an interpreter that is shutting down.
    os._exit(0)
