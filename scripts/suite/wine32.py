"""Debian's 32-bit Wine, unpacked into .cache/. Installing it would change the machine's C library."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from pathlib import Path

from devtools import lanes
from devtools.shell import CACHE, announce
from devtools.system_packages import WINE
from suite import binaries
from suite.wheels import Unavailable

FOLDER = CACHE / "environments" / "wine32"
PACKAGES = ["wine32", "libwine", "libc6", "libgcc-s1"]


def _download(folder: Path) -> None:
    (folder / "lists" / "partial").mkdir(parents=True)
    settings = [f"Dir::State::Lists={folder}/lists", f"Dir::Cache={folder}", "APT::Architectures::=i386"]
    apt = ["apt-get", "-qq", *(word for setting in settings for word in ("-o", setting))]
    for words in (["update"], ["download", *(f"{name}:i386" for name in PACKAGES)]):
        subprocess.run([*apt, *words], cwd=folder, check=True, capture_output=True)


def _unpack(draft: Path) -> Path:
    root = draft / "root"
    for package in draft.glob("*.deb"):
        subprocess.run(["dpkg", "-x", package, root], check=True)
    programs = root / "usr" / "lib" / "wine"
    shutil.copy(WINE.with_name("wineserver64"), programs / "wineserver")
    # The machine may have no 32-bit C library of its own.
    libraries = FOLDER / "lib" / "i386-linux-gnu"
    patchelf = binaries.conda("patchelf", ["patchelf=0.17"]) / "bin" / "patchelf"
    changes = ["--set-interpreter", f"{libraries}/ld-linux.so.2", "--force-rpath", "--set-rpath", str(libraries)]
    subprocess.run([patchelf, *changes, programs / "wine"], check=True)
    shutil.copytree("/usr/share/wine", root / "usr" / "share" / "wine", dirs_exist_ok=True)
    # As the package's own script does. Wine takes a DLL in its folder only with this mark.
    zlib = bytearray(Path("/usr/i686-w64-mingw32/lib/zlib1.dll").read_bytes())
    zlib[64:96] = b"Wine builtin DLL".ljust(32, b"\0")
    (root / "usr/lib/i386-linux-gnu/wine/i386-windows/zlib1.dll").write_bytes(zlib)
    return root


def _install() -> None:
    announce("Unpacking 32-bit Wine")
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as draft:
        try:
            _download(Path(draft))
            _unpack(Path(draft)).rename(FOLDER)
        except (OSError, subprocess.CalledProcessError) as error:
            raise Unavailable("Debian's 32-bit Wine could not be unpacked") from error


def loader() -> Path:
    """The program `wine`. Its server is beside it."""
    return lanes.make_once(FOLDER, _install) / "usr" / "lib" / "wine" / "wine"
