"""Small stand-ins for the machines of public reports. Each is a folder, which doctor takes as --root."""

import json
from dataclasses import dataclass

from doctor.files import put
from doctor.pe_files import pe_file


@dataclass
class Case:
    """Paths are as the machine spells them. `cause` and `fix` are regular expressions, which ignore case."""

    target: str
    message: str
    cause: str
    fix: str
    # PATH on Windows, and LD_LIBRARY_PATH on Linux.
    path: str = ""
    # Where the user pastes the message, if not in the root.
    folder: str = ""
    # The files alone do not make the failure certain, so they give a warning.
    warns: bool = False


class Machine:
    def __init__(self, root):
        self.root = root

    def __truediv__(self, spelled):
        return self.root / spelled.removeprefix("C:").replace("\\", "/").lstrip("/")

    def wheel(self, packages, name, version, files=()):
        """Records that pip has installed these files, which are relative to site-packages."""
        folder = self / packages / f"{name}-{version}.dist-info"
        put(folder / "METADATA", f"Name: {name}\nVersion: {version}\n")
        put(folder / "RECORD", "".join(f"{file},,\n" for file in files))

    def conda_package(self, prefix, name, version, files=()):
        put(self / prefix / "conda-meta" / f"{name}-{version}-h0_0.json", json.dumps({"files": list(files)}))


class Linux(Machine):
    """Debian on x64, with nothing but its C library."""

    LIBRARIES = "/usr/lib/x86_64-linux-gnu"

    def __init__(self, root, linker, glibc="2.36"):
        super().__init__(root)
        self.linker = linker
        versions = ["GLIBC_2.2.5", *(f"GLIBC_2.{minor}" for minor in range(3, int(glibc[2:]) + 1))]
        self.library(f"{self.LIBRARIES}/libc.so.6", defines=["puts"], version=versions)
        self.library("/usr/lib64/ld-linux-x86-64.so.2")
        (root / "lib").symlink_to("usr/lib")
        (root / "lib64").symlink_to("usr/lib64")
        put(root / "etc" / "debian_version", "12\n")

    def library(self, path, needs=(), **options):
        """See Linker.library."""
        return self.linker.library(self / path, needs, **options)

    def program(self, path, needs=(), **options):
        """Takes the options of a library."""
        return self.library(path, needs, options=["-pie", "-e", "0", "-E", *INTERPRETER], **options)

    def python(self, prefix, version="3.11"):
        """Returns its site-packages."""
        self.program(f"{prefix}/bin/python{version}")
        packages = f"{prefix}/lib/python{version}/site-packages"
        (self / packages).mkdir(parents=True, exist_ok=True)
        return packages


INTERPRETER = ["-dynamic-linker", "/lib64/ld-linux-x86-64.so.2"]


class Windows(Machine):
    """Windows 10 on x64. Its own DLLs are taken to be there, and it has no Visual C++ runtime."""

    def __init__(self, root):
        super().__init__(root / "drive_c")
        (self.root / "Windows" / "System32").mkdir(parents=True)

    def file(self, path, imports=None, exports=("f",), **options):
        """See pe_file."""
        return put(self / path, pe_file(imports, exports, **options))

    def python(self, prefix, version="3.11", **options):
        """Returns its site-packages."""
        self.file(rf"{prefix}\python.exe", program=True, **options)
        self.file(rf"{prefix}\python{version.replace('.', '')}.dll", **options)
        (self / prefix / "Lib" / "site-packages").mkdir(parents=True, exist_ok=True)
        return rf"{prefix}\Lib\site-packages"

    def registry(self, key, **values):
        """Sets values below HKLM\\System\\CurrentControlSet\\Control, as Wine stores them."""
        name = rf"System\CurrentControlSet\Control\{key}".replace("\\", "\\\\")
        with (self.root.parent / "system.reg").open("a") as file:
            file.write(f"\n[{name}] 1\n")
            for name, value in values.items():
                file.write(f'"{name}"=' + (f"dword:{value:08x}\n" if isinstance(value, int) else f'"{value}"\n'))
