"""Runs a Linux program on an emulated Intel Xeon with AMX, which qemu lacks.

Bochs 3, Linux and the tools for a boot disc come from Debian 13, and are unpacked into .cache/.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from devtools import lanes
from devtools.shell import CACHE, announce
from suite.wheels import Unavailable

FOLDER = CACHE / "environments" / "bochs"
LIBRARIES = FOLDER / "usr" / "lib" / "x86_64-linux-gnu"
PACKAGES = [
    "bochs",
    "bochs-term",
    "bochsbios",
    "vgabios",
    "busybox-static",
    "genisoimage",
    "isolinux",
    "syslinux-common",
]
SUITES = ("trixie", "trixie-backports")
# `setcpuid` needs Linux 6.15.
KERNEL = "linux-image-cloud-amd64/trixie-backports"
STATUS = "The program's status is "


def _download(folder: Path) -> None:
    (folder / "lists" / "partial").mkdir(parents=True)
    (folder / "archives" / "partial").mkdir(parents=True)
    (folder / "status").touch()
    settings = {"State::Lists": "lists", "State::status": "status", "Cache": "", "Etc::SourceList": "sources"}
    options = [f"-oDir::{name}={folder / place}" for name, place in (settings | {"Etc::SourceParts": "none"}).items()]

    def output(*words: str) -> str:
        return subprocess.run(words, cwd=folder / "archives", check=True, capture_output=True, text=True).stdout

    mirrors = output("apt-get", "indextargets", "--format=$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise Unavailable("apt knows no mirror of Debian")
    key = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (folder / "sources").write_text("".join(f"deb [signed-by={key}] {mirrors[0]} {suite} main\n" for suite in SUITES))
    output("apt-get", *options, "update")
    output("apt-get", *options, "install", "--yes", "--download-only", "--no-install-recommends", *PACKAGES)
    parts = output("apt-cache", *options, "depends", "--recurse", "--important", KERNEL)
    output("apt-get", *options, "download", *set(re.findall(r"Depends: (linux-binary-\d\S+)", parts)))


def _install() -> None:
    announce("Unpacking Bochs")
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as draft:
        try:
            _download(Path(draft))
            for package in Path(draft).glob("archives/*.deb"):
                subprocess.run(["dpkg", "-x", package, f"{draft}/root"], check=True)
            Path(draft, "root").rename(FOLDER)
        except (OSError, subprocess.CalledProcessError) as error:
            raise Unavailable("Debian's Bochs could not be unpacked") from error


def _tool(name: str) -> list[str | Path]:
    search_path = f"{LIBRARIES}:{LIBRARIES}/pulseaudio"
    return [LIBRARIES / "ld-linux-x86-64.so.2", "--library-path", search_path, FOLDER / "usr" / "bin" / name]


def _write_root(root: Path, program: Path, arguments: list[str]) -> None:
    (root / "lib").mkdir(parents=True)
    (root / "proc").mkdir()
    shutil.copy(FOLDER / "usr/bin/busybox", root)
    for name, path in {"chrt": Path("/usr/bin/chrt"), "program": program}.items():
        shutil.copy(path, root / name)
        for library in re.findall(r"(/.*) \(0x", subprocess.check_output(["ldd", path], text=True)):
            shutil.copy(library, root / "lib")
    (root / "lib64").symlink_to("lib")
    # At real-time priority no thread interrupts another, whose AMX registers would be lost.
    command = f"LD_LIBRARY_PATH=/lib /chrt -f 1 /program {shlex.join(arguments)}"
    # The serial line takes a while to empty.
    steps = ["/busybox mount -t proc proc /proc", command, f'echo "{STATUS}$?"', "/busybox sleep 1"]
    (root / "init").write_text("\n".join(["#!/busybox sh", *steps, "/busybox reboot -f\n"]))
    (root / "init").chmod(0o755)


def _write_disc(folder: Path, program: Path, arguments: list[str]) -> None:
    root, disc = folder / "root", folder / "disc"
    _write_root(root, program, arguments)
    disc.mkdir()
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    archive = subprocess.check_output([root / "busybox", "cpio", "-o", "-H", "newc"], input=names.encode(), cwd=root)
    (disc / "initrd").write_bytes(archive)
    shutil.copy(next(FOLDER.glob("usr/lib/modules/*/vmlinuz")), disc / "linux")
    shutil.copy(FOLDER / "usr/lib/ISOLINUX/isolinux.bin", disc)
    shutil.copy(FOLDER / "usr/lib/syslinux/modules/bios/ldlinux.c32", disc)
    # Linux enables AMX only with XFD, its feature 324, which Bochs lacks. Told that it is there, it never saves AMX's
    # registers.
    # Bochs also stumbles on ACPI's firmware, and on the code that Linux writes in place of its retpolines.
    options = "setcpuid=324 acpi=off spectre_v2=retpoline cryptomgr.notests reboot=triple panic=-1"
    (disc / "isolinux.cfg").write_text(f"default linux initrd=initrd console=ttyS0,115200 quiet {options}\n")
    boot = ["-b", "isolinux.bin", "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table"]
    subprocess.run([*_tool("genisoimage"), "-quiet", "-o", folder / "disc.iso", *boot, disc], check=True)


def run(program: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    """The machine has no network. Its console, with the kernel's errors, is the result's standard output."""
    lanes.make_once(FOLDER, _install)
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        _write_disc(folder, program, list(arguments))
        settings = [
            "cpu: model=sapphire_rapids, ips=100000000, reset_on_triple_fault=0",
            "memory: guest=512, host=512",
            f'romimage: file="{FOLDER}/usr/share/bochs/BIOS-bochs-latest", options=fastboot',
            f'vgaromimage: file="{FOLDER}/usr/share/bochs/VGABIOS-lgpl-latest"',
            "ata0-master: type=cdrom, path=disc.iso, status=inserted",
            "boot: cdrom",
            "com1: enabled=1, mode=file, dev=console",
            "display_library: term",
            "sound: driver=dummy",
            "panic: action=fatal",
        ]
        (folder / "bochsrc").write_text("\n".join(settings) + "\n")
        variables = {"LTDL_LIBRARY_PATH": f"{LIBRARIES}/bochs/plugins", "TERM": "vt100"}
        bochs = subprocess.run(
            [*_tool("bochs-bin"), "-q"],
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
        console = (folder / "console").read_text(errors="replace") if (folder / "console").exists() else ""
    status = re.search(rf"{STATUS}(\d+)", console)
    return subprocess.CompletedProcess(program, int(status[1]) if status else -1, console, bochs.stderr[-2000:])
