"""Each function rebuilds one public report, which its docstring names."""

import json

from doctor.files import put
from doctor.reports.hosts import (
    alpine,
    dotnet_cannot_load,
    framework_program,
    jar,
    java_on_linux,
    java_on_windows,
    npm_package,
    replace_glibc,
)
from doctor.reports.machines import Case


def an_update_left_the_old_pythons_extension(windows):
    """olivierfriard/BORIS#364

    The new version was installed over the old one, whose modules for Python 3.7 are still found first.
    Deleting the folder and installing again fixed it.
    """
    app = r"C:\Users\user\BORIS"
    packages = windows.python(app, "3.8")
    windows.file(rf"{app}\python37.dll")
    windows.file(rf"{app}\DLLs\_socket.pyd", ["python37.dll"], ["PyInit__socket"])
    windows.file(rf"{app}\_socket.pyd", ["python38.dll"], ["PyInit__socket"])
    put(windows / app / "Lib" / "socket.py", "import _socket\n")
    put(windows / packages / "boris" / "core.py", "import socket\n")
    message = (
        f'  File "{app}\\lib\\socket.py", line 49, in <module>\n    import _socket\n'
        "ImportError: Module use of python37.dll conflicts with this version of Python."
    )
    cause, fix = r"(?=.*_socket).*(python37|3\.7)", r"delete|remove|reinstall|install.*again|3\.8"
    return Case(app, message, cause, fix, folder=app)


def conda_links_the_old_libffi_name_to_a_new_one(linux):
    """libffi/libffi#775

    Conda's libffi 3.4.4 also answers to libffi.so.7, and so hides the copy that a system library needs.
    Installing conda-forge's libffi 3.4.2 fixed it.
    """
    prefix, symbol, system = "/home/user/miniconda3/envs/viz", "ffi_type_pointer", linux.LIBRARIES
    packages, versions = linux.python(prefix, "3.9"), ["LIBFFI_BASE_7.0", "LIBFFI_BASE_8.0"]
    linux.program(f"{prefix}/bin/python3.9", rpath="$ORIGIN/../lib")
    linux.library(f"{prefix}/lib/libffi.so.8.1.2", soname="libffi.so.8", defines=[symbol], version=versions)
    for name in ("libffi.so.7", "libffi.so.8"):
        (linux / prefix / "lib" / name).symlink_to("libffi.so.8.1.2")
    linux.conda_package(prefix, "libffi", "3.4.4", ["lib/libffi.so.7", "lib/libffi.so.8", "lib/libffi.so.8.1.2"])
    linux.library(f"{system}/libffi.so.7", defines=[symbol], version=versions[0])
    linux.library(f"{system}/libp11-kit.so.0", {"libffi.so.7": versions[0]}, calls=[symbol])
    linux.library(f"{system}/libgnutls.so.30", ["libp11-kit.so.0"])
    extension = f"{packages}/paraview/modules/vtkRemotingCore.so"
    linux.library(extension, ["libgnutls.so.30"], defines=["PyInit_vtkRemotingCore"])
    put(linux / "/home/user/plots/render.py", "from paraview.simple import *\n")
    message = (
        f'  File "{packages}/paraview/servermanager.py", line 57, in <module>\n'
        f"ImportError: /lib/x86_64-linux-gnu/libp11-kit.so.0: undefined symbol: {symbol}, version {versions[0]}"
    )
    cause = r"viz/(bin/\.\./)?lib/libffi|conda\b.*libffi|libffi\.so\.8"
    fix = r"libffi\s*[=<]+\s*3\.[34]|LD_PRELOAD.*libffi|(\brm\b|\bmv\b|\bln\b|remove|delete|rename).*libffi"
    return Case(prefix, message, cause, fix, folder="/home/user/plots")


def the_installer_did_not_bring_gtk(windows, dotnet):
    """flickr-downloadr/flickr-downloadr-gtk#34

    The program calls GLib, and its installer did not put GTK on the machine.
    Installing GTK# and adding it to PATH fixed it.
    """
    app = r"C:\Program Files (x86)\flickr downloadr"
    framework_program(dotnet, windows / app / "flickr-downloadr.exe", [("libglib-2.0-0.dll", "g_malloc")])
    message = (
        "System.DllNotFoundException: Unable to load DLL 'libglib-2.0-0.dll': The specified module could not be found. "
        "(Exception from HRESULT: 0x8007007E)"
    )
    fix = r"gtk|(install|copy|put|ship|add).*glib"
    return Case(app, message, r"libglib-2\.0-0", fix, path=r"C:\Windows\System32", folder=app)


def a_package_has_no_build_for_musl(linux, dotnet):
    """G-Research/ParquetSharp#278

    The package's only Linux library is for glibc, and the image is Alpine.
    Moving to the Ubuntu image fixed it.
    """
    alpine(linux, "3.15.4", "/usr/share/dotnet/dotnet")
    native, function = "runtimes/linux-x64/native/ParquetSharpNative.so", "ParquetFileReader_OpenFile"
    needs = {"libc.so.6": "GLIBC_2.17", "ld-linux-x86-64.so.2": None}
    linux.library(f"/app/{native}", needs, defines=[function], calls=["puts"])
    dotnet.application(linux / "/app", [("ParquetSharpNative", function)], {"ParquetSharp/7.0.0": [native]})
    details = "Error loading shared library libParquetSharpNative: No such file or directory"
    fix = r"Ubuntu|Debian|jammy|glibc.*image|image.*glibc|gcompat|(build|built|compile).*musl|musl (build|version)"
    cause = r"(?=.*ParquetSharpNative).*(glibc|musl)"
    return Case("/app", dotnet_cannot_load("ParquetSharpNative", details), cause, fix, folder="/app")


def a_jars_dll_needs_the_mingw_runtime(windows):
    """WalkerKnapp/devolay#17

    The jar's DLL imports MinGW runtime DLLs that the jar does not hold.
    Putting them on PATH or in the working folder fixes it.
    """
    app, path = r"C:\Users\user\ndi-sender", java_on_windows(windows, "14.0.2")
    library = r"C:\Users\user\AppData\Local\Temp\devolay-natives7302918465501827364.dll"
    built = windows.file(library, ["libgcc_s_seh-1.dll", "libstdc++-6.dll"], ["JNI_OnLoad"])
    jar(windows / app / "lib" / "devolay-2.0.0.jar", {"natives/windows/x86-64/devolay-natives.dll": built.read_bytes()})
    message = f"java.lang.UnsatisfiedLinkError: {library}: Can't find dependent libraries"
    cause, fix = r"libgcc_s_seh-1|libstdc\+\+-6", r"MinGW|MSYS2|-static|(copy|put|ship).*(libgcc|libstdc)"
    return Case(app, message, cause, fix, path=path, folder=app)


def javas_font_library_needs_freetype(linux):
    """adoptium/adoptium-support#586

    The image lacks FreeType, which Java's own font library needs.
    Installing libfreetype6 fixed it.
    """
    home = "/opt/java/openjdk"
    java_on_linux(linux, home, "11.0.16")
    linux.library(f"{home}/lib/libawt.so", ["libjava.so"], rpath="$ORIGIN")
    linux.library(f"{home}/lib/libfontmanager.so", ["libfreetype.so.6", "libawt.so", "libjava.so"], rpath="$ORIGIN")
    jar(linux / "/app/lib/jasperreports-6.20.0.jar", {"jasperreports_extension.properties": ""})
    message = (
        f"java.lang.UnsatisfiedLinkError: {home}/lib/libfontmanager.so: libfreetype.so.6: "
        "cannot open shared object file: No such file or directory"
    )
    return Case(home, message, r"libfreetype\.so\.6", r"install.*freetype", folder="/app")


def an_addon_imports_node_exe_in_a_renamed_host(windows):
    """vercel/pkg#161

    The addon imports node.exe without the delay-load hook, so it registers with the wrong program.
    Setting win_delay_load_hook to true fixed it.
    """
    app, node, register = r"C:\Users\user\tool", r"C:\Program Files\nodejs", "node_module_register"
    for program in (rf"{node}\node.exe", rf"{app}\tool.exe"):
        windows.file(program, exports=[register], program=True, version="12.13.1")
    npm_package(windows / app, "tool", "1.0.0", bin="index.js", gypfile=True, scripts={"build": "pkg ."})
    targets = [{"target_name": "tools", "win_delay_load_hook": "false"}]
    put(windows / app / "binding.gyp", json.dumps({"targets": targets}))
    windows.file(rf"{app}\tools.node", {"node.exe": [register]}, ())
    message = f"Error: Module did not self-register: '\\\\?\\{app}\\tools.node'."
    cause, fix = r"(?=.*tools\.node).*(node\.exe|delay)", r"delay.?load|rename.*node\.exe"
    return Case(app, message, cause, fix, path=node, folder=app)


def a_patch_release_raised_the_glibc_floor(linux):
    """TryGhost/node-sqlite3#878

    The prebuilt addon of 3.1.11 needs glibc 2.14, and the machine has 2.12.
    Version 3.1.12 fixed it.
    """
    replace_glibc(linux, 12)
    app, package = "/srv/blog", "/srv/blog/node_modules/sqlite3"
    linux.program("/usr/bin/node", defines=["node_module_register"])
    npm_package(linux / app, "blog", "1.0.0", dependencies={"sqlite3": "^3.1.10"})
    npm_package(linux / package, "sqlite3", "3.1.11", scripts={"install": "node-pre-gyp install --fallback-to-build"})
    addon = f"{package}/lib/binding/node-v57-linux-x64/node_sqlite3.node"
    linux.library(addon, {"libc.so.6": "GLIBC_2.14"}, calls=["memcpy"])
    message = f"Error: /lib/x86_64-linux-gnu/libc.so.6: version `GLIBC_2.14' not found (required by {addon})"
    fix = r"3\.1\.1[02]|from.source|rebuild|2\.14|2\.12|older.*glibc|newer.*(distribution|image|system)"
    return Case(app, message, r"(?=.*sqlite3).*2\.14", fix, folder=app)


def a_64_bit_dll_beside_a_32_bit_program(windows):
    """pdsharma0/bsp2fbx#3

    The DLL that was put beside the x86 program is for x64.
    Using the x86 build of the DLL fixed it.
    """
    app = r"C:\Users\user\Downloads\bsp2fbx"
    (windows / r"C:\Windows\SysWOW64").mkdir()
    windows.file(rf"{app}\bsp2fbx.exe", ["libfbxsdk.dll"], (), program=True, architecture="x86")
    windows.file(rf"{app}\libfbxsdk.dll")
    message = (
        "bsp2fbx.exe - Application Error\n"
        "The application was unable to start correctly (0xc000007b). Click OK to close the application."
    )
    return Case(rf"{app}\bsp2fbx.exe", message, r"(?=.*libfbxsdk).*(x64|64.bit|x86.64)", r"x86|32.bit", folder=app)


def runpath_does_not_reach_an_indirect_dependency(linux):
    """rapidsai/cugraph#345

    The folder is in a RUNPATH, which does not apply to what a dependency needs in turn.
    Linking with --disable-new-dtags fixed it.
    """
    build, libraries = "/home/user/cugraph/cpp/build", "/home/user/miniconda3/envs/cugraph_dev/lib"
    linux.library(f"{libraries}/libNVCategory.so")
    linux.library(f"{libraries}/libcudf.so", ["libNVCategory.so"])
    linux.library(f"{build}/libcugraph.so", ["libcudf.so"], runpath=libraries)
    program = f"{build}/gtests/PAGERANK_TEST"
    linux.program(program, ["libcugraph.so", "libc.so.6"], runpath=f"{build}:{libraries}")
    message = (
        f"{program}: error while loading shared libraries: libNVCategory.so: cannot open shared object file: "
        "No such file or directory"
    )
    cause, fix = r"(?=.*libNVCategory).*(RUNPATH|cugraph_dev/lib)", r"disable-new-dtags|rpath|runpath|LD_LIBRARY_PATH"
    return Case(program, message, cause, fix, folder=build)
