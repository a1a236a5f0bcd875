"""Checks that a binary needs only what its operating system has."""

import re
import struct
from pathlib import Path

import pefile

from devtools import environments
from devtools.shell import output_of

SYSTEM_LIBRARIES = re.compile(r"linux-vdso|ld-linux.*|lib(c|m|dl|pthread|rt|gcc_s)")

UNIVERSAL_C_RUNTIME = (
    "convert environment filesystem heap locale math multibyte private process runtime stdio string time utility"
)
# Every edition of Windows 10 and Server 2016 has these. The Visual C++ runtime is not among them.
WINDOWS_10_LIBRARIES = {
    *(f"{name}.dll" for name in ("advapi32", "kernel32", "ntdll", "shell32", "user32", "version")),
    *(f"api-ms-win-crt-{name}-l1-1-0.dll" for name in UNIVERSAL_C_RUNTIME.split()),
    "api-ms-win-core-synch-l1-2-0.dll",
}
# Plain, weak and re-exported.
DYLIB_COMMANDS = (0xC, 0x80000018, 0x8000001F)


def assert_stands_alone(binary):
    names = [Path(line.split()[0]).name.split(".so")[0] for line in output_of("ldd", binary).splitlines()]
    assert [name for name in names if not SYSTEM_LIBRARIES.fullmatch(name)] == []
    assert elf_imports(binary)[1] <= (2, 17)


def elf_imports(binary):
    """The libraries that it needs, and the newest version of glibc's symbols, for any architecture."""
    readelf = str(environments.compiler()).replace("g++", "readelf")
    text = output_of(readelf, "--dynamic", "--version-info", binary)
    assert not re.search("RPATH|RUNPATH", text)
    versions = [(int(major), int(minor)) for major, minor in re.findall(r"GLIBC_(\d+)\.(\d+)", text)]
    return set(re.findall(r"Shared library: \[(.+)\]", text)), max(versions, default=(0, 0))


def mach_o_imports(binary):
    content = binary.read_bytes()
    names, offset = set(), 32
    for _ in range(struct.unpack_from("<I", content, 16)[0]):
        command, size, name = struct.unpack_from("<3I", content, offset)
        if command in DYLIB_COMMANDS:
            names.add(content[offset + name : offset + size].rstrip(b"\0").decode())
        offset += size
    return names


def windows_functions(binary, *, delayed):
    """Pairs of a library, in lower case, and a function."""
    with pefile.PE(binary) as image:
        entries = getattr(image, "DIRECTORY_ENTRY_DELAY_IMPORT" if delayed else "DIRECTORY_ENTRY_IMPORT", [])
        return {(entry.dll.decode().lower(), symbol.name.decode()) for entry in entries for symbol in entry.imports}


def windows_imports(binary):
    """The libraries that it imports, at once or delayed, in lower case."""
    return {library for delayed in (False, True) for library, _ in windows_functions(binary, delayed=delayed)}
