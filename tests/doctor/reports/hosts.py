"""What the reports' layouts share: Java, Node, .NET, and changes to a machine."""

import json
import struct
import zipfile

from doctor.files import put


def jar(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {"META-INF/MANIFEST.MF": "Manifest-Version: 1.0\n", **files}.items():
            archive.writestr(name, content)


def java_class(name, library):
    """A jar's entry for a class that calls System.loadLibrary as it loads."""
    texts = [name, "java/lang/Object", "java/lang/System", "loadLibrary", "(Ljava/lang/String;)V", library]
    pool = b"".join(struct.pack(">BH", 1, len(text)) + text.encode() for text in [*texts, "<clinit>", "()V", "Code"])
    pool += bytes.fromhex("070001 070002 070003 0c00040005 0a000c000d 080006")
    method = "0008 0007 0008 0001 0009 00000012 0001 0000 00000006 120f b8000e b1 0000 0000"
    rest = bytes.fromhex(f"0021 000a 000b 0000 0000 0001 {method} 0000")
    return {f"{name}.class": bytes.fromhex("cafebabe 0000 0034 0010") + pool + rest}


def java_on_linux(linux, home, version):
    linux.program(f"{home}/bin/java", ["libjli.so"], rpath="$ORIGIN/../lib")
    linux.library(f"{home}/lib/libjli.so")
    linux.library(f"{home}/lib/server/libjvm.so", defines=["JNI_CreateJavaVM"])
    linux.library(f"{home}/lib/libjava.so", ["libjvm.so"], rpath="$ORIGIN")
    put(linux / home / "release", f'JAVA_VERSION="{version}"\nOS_ARCH="x86_64"\n')
    (linux / "/usr/bin").mkdir(exist_ok=True)
    (linux / "/usr/bin/java").symlink_to(f"../..{home}/bin/java")


def java_on_windows(windows, version):
    """Returns the folder that is on PATH."""
    home = rf"C:\Program Files\Java\jdk-{version}"
    windows.file(rf"{home}\bin\java.exe", program=True)
    windows.file(rf"{home}\bin\server\jvm.dll", exports=["JNI_CreateJavaVM"])
    put(windows / home / "release", f'JAVA_VERSION="{version}"\nOS_ARCH="x86_64"\n')
    return rf"{home}\bin"


def npm_package(folder, name, version, **fields):
    put(folder / "package.json", json.dumps({"name": name, "version": version, **fields}))


def mach_o_bundle():
    """For macOS on x64."""
    return struct.pack("<8I", 0xFEEDFACF, 0x01000007, 3, 8, 0, 0, 0x85, 0).ljust(4096, b"\0")


def replace_glibc(linux, minor):
    versions = ["GLIBC_2.2.5", *(f"GLIBC_2.{number}" for number in range(3, minor + 1))]
    linux.library(f"{linux.LIBRARIES}/libc.so.6", defines=["puts"], version=versions)


def framework_program(dotnet, path, calls, **options):
    runtime = '<supportedRuntime version="v4.0" sku=".NETFramework,Version=v4.5.2"/>'
    put(path.with_suffix(".exe.config"), f"<configuration><startup>{runtime}</startup></configuration>")
    dotnet.assembly(path, calls, **options)


def dotnet_cannot_load(name, details):
    return (
        f"System.DllNotFoundException: Unable to load shared library '{name}' or one of its dependencies. In order to "
        f"help diagnose loading problems, consider setting the LD_DEBUG environment variable: {details}"
    )


def loader_cache(linux, files):
    """Writes ld.so.conf, and the ld.so.cache of a run of ldconfig that found these files and the C library."""
    put(linux / "/etc/ld.so.conf", "include /etc/ld.so.conf.d/*.conf\n")
    put(linux / "/etc/ld.so.conf.d/libc.conf", "/usr/local/lib\n")
    put(linux / "/etc/ld.so.conf.d/x86_64-linux-gnu.conf", f"{linux.LIBRARIES}\n")
    files = sorted([*files, f"{linux.LIBRARIES}/libc.so.6"], key=lambda file: file.rpartition("/")[2], reverse=True)
    entries = texts = b""
    for file in files:
        start = 48 + 24 * len(files) + len(texts)
        entries += struct.pack("<4IQ", 0x303, start + file.rindex("/") + 1, start, 0, 0)
        texts += file.encode() + b"\0"
    header = b"glibc-ld.so.cache1.1" + struct.pack("<IIB19x", len(files), len(texts), 2)
    put(linux / "/etc/ld.so.cache", header + entries + texts)


def remove_debian(linux):
    for file in (f"{linux.LIBRARIES}/libc.so.6", "/usr/lib64/ld-linux-x86-64.so.2", "/etc/debian_version", "/lib64"):
        (linux / file).unlink()
    (linux / linux.LIBRARIES).rmdir()
    (linux / "/usr/lib64").rmdir()


def alpine(linux, version, program, **options):
    """Turns the machine into Alpine, with this program."""
    remove_debian(linux)
    put(linux / "/etc/alpine-release", f"{version}\n")
    put(linux / "/etc/os-release", f'NAME="Alpine Linux"\nID=alpine\nVERSION_ID={version}\n')
    linux.library("/lib/ld-musl-x86_64.so.1", soname="libc.musl-x86_64.so.1", defines=["puts"])
    (linux / "/lib/libc.musl-x86_64.so.1").symlink_to("ld-musl-x86_64.so.1")
    flags = ["-pie", "-e", "0", "-E", "-dynamic-linker", "/lib/ld-musl-x86_64.so.1"]
    linux.library(program, ["libc.musl-x86_64.so.1"], options=flags, **options)


def jna_class(name, library):
    """A jar's entry for a class that opens the library through JNA as it loads."""
    ((entry, content),) = java_class(name, library).items()
    for texts in (
        (b"java/lang/System", b"com/sun/jna/NativeLibrary"),
        (b"loadLibrary", b"getInstance"),
        (b"(Ljava/lang/String;)V", b"(Ljava/lang/String;)Lcom/sun/jna/NativeLibrary;"),
    ):
        content = content.replace(*(struct.pack(">H", len(text)) + text for text in texts))
    return {entry: content}


def red_hat(linux, name, version, minor):
    """Turns the machine into Fedora or CentOS, with this minor version of glibc."""
    for file in (f"{linux.LIBRARIES}/libc.so.6", "/etc/debian_version"):
        (linux / file).unlink()
    (linux / linux.LIBRARIES).rmdir()
    versions = ["GLIBC_2.2.5", *(f"GLIBC_2.{number}" for number in range(3, minor + 1))]
    linux.library("/usr/lib64/libc.so.6", defines=["puts"], version=versions)
    put(linux / "/etc/redhat-release", f"{name} release {version}\n")
    put(linux / "/etc/os-release", f'NAME="{name}"\nID={name.lower()}\nVERSION_ID="{version}"\n')
