"""The inputs that doctor's fuzzers start from."""

import json
import struct
import tempfile
from pathlib import Path

from devtools import environments
from devtools.shell import output_of
from doctor.elf_files import Linker
from doctor.files import fetched, require_x64
from doctor.pe_files import pe_file

MANIFEST = (
    '<assembly><dependency><dependentAssembly><assemblyIdentity name="Microsoft.VC90.CRT"/>'
    "</dependentAssembly></dependency><!-- a --></assembly>"
)


def api_set_schema():
    name, host = "api-ms-win-core-a-l1-1-0".encode("utf-16-le"), "kernelbase.dll".encode("utf-16-le")
    table = struct.pack("<7I", 6, 0, 0, 1, 28, 0, 0) + struct.pack("<6I", 1, 72, len(name), len(name) - 4, 52, 1)
    table += struct.pack("<5I", 0, 0, 0, 72 + len(name), len(host)) + name + host
    return pe_file(exports=()).replace(b".rdata\0", b".apiset")[:0x200] + table.ljust(0x1000, b"\0")


def managed_assembly():
    """One P/Invoke. ECMA-335, II.24 has the layout."""
    strings = b"\0onnxruntime\0OrtGetApiBase\0\0"
    module_reference, import_map = 1 << 0x1A, 1 << 0x1C
    tables = struct.pack("<I4BQQ2I", 0, 2, 0, 0, 1, module_reference | import_map, 0, 1, 1)
    tables += struct.pack("<6H", 1, 0x100, 3, 13, 1, 0)
    root = struct.pack("<4sHHII4sHH", b"BSJB", 1, 1, 0, 4, b"v4", 0, 2)
    root += struct.pack("<II4sII12s", 56, len(tables), b"#~", 56 + len(tables), len(strings), b"#Strings")
    return pe_file(architecture="x86", metadata=root + tables + strings)


def pe():
    imports, exports = {"kernel32.dll": ["Sleep", 3]}, {"f": None, "g": "b.f"}
    details = {"delayed": ["late.dll"], "version": "1.2", "manifest": MANIFEST, "load_flags": 0x800}
    files = [
        pe_file(imports, exports, architecture=architecture, program=program, strings=["cudnn64_8.dll"], **details)
        for architecture in ("x86", "x64", "arm64")
        for program in (False, True)
    ]
    return [*files, api_set_schema(), managed_assembly()]


def elf():
    require_x64()
    details = {"calls": ["puts"], "reads": ["errno"], "defines": ["f"], "version": "V1", "strings": ["libcuda.so.1"]}
    compact = ["-z", "noseparate-code", "-z", "max-page-size=16", "-s"]
    with tempfile.TemporaryDirectory() as name:
        linker, needs = Linker(Path(name)), {"libc.so.6": "GLIBC_2.2.5"}
        files = [
            linker.library(linker.new_file(), needs, options=[*compact, f"--hash-style={style}"], **path, **details)
            for style, path in (("gnu", {"runpath": "$ORIGIN"}), ("sysv", {"rpath": "/a:/b"}))
        ]
        return [file.read_bytes() for file in (*files, linker.program(linker.new_file()))]


def mach_o():
    zig = fetched(environments.zig) / "bin" / "zig"
    with tempfile.TemporaryDirectory() as name:
        source, library = Path(name) / "a.c", Path(name) / "a.dylib"
        source.write_text('int puts(const char*); int first(void) { return puts("libb.dylib"); } int firm;')
        output_of(
            zig,
            "cc",
            "-target",
            "x86_64-macos.13.0",
            "-Os",
            "-s",
            "-shared",
            "-Wl,-rpath,@loader_path",
            source,
            "-o",
            library,
        )
        thin = library.read_bytes()
    fields = (int.from_bytes(thin[4:8], "little"), 0, 64, len(thin), 6)
    universal = [struct.pack(">2I5I", 0xCAFEBABE, 1, *fields), struct.pack(">2I2I2Q2I", 0xCAFEBABF, 1, *fields, 0)]
    return [thin, *(header.ljust(64, b"\0") + thin for header in universal)]


def ld_so_cache():
    strings = b"liba.so.1\0/lib/liba.so.1\0"
    old = struct.pack("<12sI3I", b"ld.so-1.7.0", 1, 0x303, 0, 10)
    new = struct.pack("<20sII20x3I12x", b"glibc-ld.so.cache1.1", 1, len(strings), 0x303, 72, 82)
    return [old + strings, new + strings, old + bytes(4) + new + strings]


def in_each_encoding(texts):
    return [text.encode(encoding) for text in texts for encoding in ("utf-8", "utf-8-sig", "utf-16")]


def deps_json():
    target = ".NETCoreApp,Version=v6.0"
    portable = {"runtimeTargets": {"runtimes/win-x64/native/a.dll": {"rid": "win-x64", "assetType": "native"}}}
    specific = {"native": {"runtimes/linux-x64/native/liba.so": {"fileVersion": "1.0"}}}
    return in_each_encoding(
        json.dumps({"runtimeTarget": {"name": name}, "targets": {name: {"A/1.0.0": parts}}})
        for name, parts in ((target, portable), (f"{target}/linux-x64", specific))
    )


def pasted_error():
    return in_each_encoding(
        [
            'LoadLibrary failed with error 126 "" when trying to load "C:\\env\\site-packages\\a b\\a.dll"',
            'Error loading "C:\\a.dll" which depends on "b.dll" which is missing.',
            "Failed to load library liba.so with error: libb.so.11: cannot open shared object file",
            "System.DllNotFoundException: Unable to load DLL 'a' or one of its\r\ndependencies (0x8007007E)",
            "System.DllNotFoundException: 无法加载 DLL“a”",
            "EntryPointNotFoundException: Unable to find an entry point named 'f' in DLL 'a'.",
            "Faulting application path: C:\\a.exe\nFaulting module path: C:\\b.dll",
            "Traceback (most recent call last):\nImportError: DLL load failed while importing _a: no",
            "./a: error while loading shared libraries: liba.so.1: wrong ELF class: ELFCLASS32",
            "\x1b[31m/lib/libc.so.6: version `GLIBC_2.38' not found (required by /a/libb.so.2.1)\x1b[m",
            "Unable to load any of {liba.so.9.1, liba.so.9, liba.so}",
            "Error: The specified module could not be found.\n\\\\?\\C:\\a\\b.node ERR_DLOPEN_FAILED",
            "java.lang.UnsatisfiedLinkError: C:\\a.dll: Can't find dependent libraries",
        ]
    )
