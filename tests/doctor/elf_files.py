"""Small Linux binaries, made by GNU's assembler and linker."""

import itertools
import subprocess
from pathlib import Path

from devtools import environments
from doctor.files import plain_environment


def tool(name):
    return str(environments.compiler()).replace("g++", name)


class Linker:
    def __init__(self, scratch):
        self.scratch = scratch
        self.numbers = itertools.count()
        self.stubs = {}
        self.host = self.new_file()
        self.run(tool("g++"), "-O1", "-fPIE", "-c", Path(__file__).parent / "hosts" / "dlopen.cpp", "-o", self.host)
        names = ("Scrt1.o", "crti.o", "libdl.so.2", "libc.so.6", "libc_nonshared.a", "crtn.o")
        self.c_library = [environments.runtime_library(name) for name in names]

    def new_file(self, content=None):
        path = self.scratch / str(next(self.numbers))
        if content is not None:
            path.write_text(content)
        return path

    @staticmethod
    def run(*command):
        subprocess.run(command, check=True, env=plain_environment())

    def stub(self, name, version, symbols):
        """A library to link against, so that the result needs this name, and these symbols in this version."""
        key = (name, version, tuple(symbols) if version else ())
        if key not in self.stubs:
            self.stubs[key] = self.library(self.new_file(), soname=name, defines=key[2], version=version)
        return self.stubs[key]

    def link(self, path, inputs, needs, calls, rpath, runpath):
        options = ["--no-as-needed", "--allow-shlib-undefined", "-z", "noexecstack"]
        if rpath is not None or runpath is not None:
            options += ["--disable-new-dtags" if runpath is None else "--enable-new-dtags", "-rpath", runpath or rpath]
        versions = needs if isinstance(needs, dict) else dict.fromkeys(needs)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        self.run(
            tool("ld"),
            *options,
            *(self.stub(name, version, calls) for name, version in versions.items()),
            *inputs,
            "-o",
            path,
        )
        return path

    def library(
        self,
        path,
        needs=(),
        *,
        soname=None,
        defines=(),
        calls=(),
        reads=(),
        version=None,
        rpath=None,
        runpath=None,
        options=(),
        code="",
        strings=(),
        static_tls=0,
    ):
        """`needs` is names, or {name: the symbol version of `calls`}. `code` is run when the library loads.

        `version` is that of `defines`, or a list of versions that ends in it. `static_tls` is a number of bytes.
        """
        source = "".join(f".globl {name}\n.type {name}, @function\n{name}: ret\n" for name in defines)
        source += "".join(f"call {name}@PLT\n" for name in calls) + f"start: {code}\nret\n"
        if static_tls:
            source += f'mov block@gottpoff(%rip), %rax\n.section .tbss, "awT", @nobits\nblock: .zero {static_tls}\n'
        source += ".data\n" + "".join(f".quad {name}\n" for name in reads)
        source += '.section .init_array, "aw"\n.quad start\n' if code else ""
        source += ".section .rodata\n" + "".join(f'.asciz "{text}"\n' for text in strings) if strings else ""
        compiled = self.new_file()
        self.run(tool("as"), self.new_file(source), "-o", compiled)
        inputs = ["-shared", compiled, "-soname", soname or path.name, *options]
        if version:
            *older, newest = [version] if isinstance(version, str) else version
            script = "".join(f"{name} {{}};" for name in older) + f"{newest} {{ global: *; }};"
            inputs += ["--version-script", self.new_file(script)]
        return self.link(path, inputs, needs, calls, rpath, runpath)

    def program(self, path, needs=(), *, rpath=None, runpath=None):
        """hosts/dlopen.cpp"""
        inputs = ["-pie", "-dynamic-linker", "/lib64/ld-linux-x86-64.so.2", self.host, *self.c_library]
        return self.link(path, inputs, needs, (), rpath, runpath)


def for_arm64(path):
    with path.open("r+b") as file:
        file.seek(18)
        file.write((183).to_bytes(2, "little"))
    return path
