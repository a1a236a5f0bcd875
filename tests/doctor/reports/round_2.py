"""Each function rebuilds one public report, which its docstring names."""

import json

from doctor.files import put
from doctor.reports.hosts import (
    dotnet_cannot_load,
    framework_program,
    jar,
    java_class,
    java_on_linux,
    java_on_windows,
    loader_cache,
    npm_package,
    replace_glibc,
)
from doctor.reports.machines import INTERPRETER, Case


def python_ignores_path_for_the_mingw_runtime(windows):
    """cython/cython#3213

    The extension needs MinGW's DLLs, which are only on PATH, and Python 3.8 no longer searches PATH.
    Calling os.add_dll_directory with their folder fixed it.
    """
    prefix, mingw, extension = r"C:\Python38", r"C:\msys64\mingw64\bin", "pyslvs/expression.cp38-win_amd64.pyd"
    packages = windows.python(prefix, "3.8")
    windows.file(rf"{mingw}\libgcc_s_seh-1.dll")
    windows.file(rf"{mingw}\libstdc++-6.dll", ["libgcc_s_seh-1.dll"])
    imports = ["python38.dll", "libgcc_s_seh-1.dll", "libstdc++-6.dll"]
    windows.file(rf"{packages}\{extension}", imports, ["PyInit_expression"])
    put(windows / packages / "pyslvs" / "__init__.py", "from .expression import VPoint\n")
    windows.wheel(packages, "pyslvs", "19.10.0", [extension, "pyslvs/__init__.py"])
    put(windows / r"C:\projects\linkage\main.py", "import pyslvs\n")
    message = (
        f'  File "{packages}\\pyslvs\\__init__.py", line 1, in <module>\n'
        "ImportError: DLL load failed while importing expression: The specified module could not be found."
    )
    cause, fix = r"libgcc_s_seh-1|libstdc\+\+-6", r"add_dll_directory|-static|delvewheel|copy.*(mingw64|libgcc|libstdc)"
    return Case(prefix, message, cause, fix, path=f"{prefix};{mingw}", folder=r"C:\projects\linkage")


def a_failed_build_left_an_empty_extension(linux):
    """kovidgoyal/kitty#508

    A bad build left the extension module cut short, here to nothing.
    Running make again fixed it.
    """
    project = "/home/user/kitty"
    linux.python("/usr", "3.6")
    put(linux / project / "Makefile", "all:\n\tpython3 setup.py\n")
    put(linux / project / "__main__.py", "from kitty.borders import load_borders_program\n")
    put(linux / project / "kitty/__init__.py", "")
    put(linux / project / "kitty/borders.py", "from .fast_data_types import compile_program\n")
    put(linux / project / "kitty/fast_data_types.so", b"")
    message = (
        f'  File "{project}/kitty/borders.py", line 1, in <module>\n'
        f"ImportError: {project}/kitty/fast_data_types.so: file too short"
    )
    cause = r"(?=.*fast_data_types).*(empty|\b0 bytes|zero|truncat|cut |damaged|corrupt|incomplete)"
    return Case(project, message, cause, r"build|\bmake\b|compile|reinstall|install.*again", folder=project)


def a_package_ships_a_debug_build(windows, dotnet):
    """GribApiDotNet/GribApi.NET#64

    The package's native DLL is a debug build, whose runtime comes with Visual Studio and in no redistributable.
    It takes a release build of the package.
    """
    app, native = r"C:\Services\Forecast", r"Grib.Api\lib\win\x64\Grib.Api.Native.dll"
    calls = [("kernel32.dll", "LoadLibrary"), ("Grib.Api.Native.dll", "GribKeyIsReadOnly")]
    framework_program(dotnet, windows / app / "Forecast.exe", calls, strings=[native.replace("\\", "\\\\")])
    windows.file(rf"{app}\{native}", ["MSVCP140D.dll", "VCRUNTIME140D.dll", "ucrtbased.dll"], ["GribKeyIsReadOnly"])
    for name in ("msvcp140.dll", "vcruntime140.dll"):
        windows.file(rf"C:\Windows\System32\{name}", version="14.0.24215.1")
    message = (
        "System.TypeInitializationException: The type initializer for 'Grib.Api.GribFile' threw an exception. ---> "
        f"System.Exception: Can't load DLL {app}\\{native} ---> "
        "System.ComponentModel.Win32Exception: The specified module could not be found"
    )
    return Case(app, message, r"MSVCP140D|VCRUNTIME140D|ucrtbased", r"release", folder=app)


def sqlite_was_built_for_a_newer_glibc(linux, dotnet):
    """ericsink/cb#27

    The package's library moved to a newer build image and needs glibc 2.28, which the machine predates.
    The earlier package, or a newer distribution, works.
    """
    replace_glibc(linux, 17)
    app, native = "/opt/vendor/product", "runtimes/linux-x64/native/libe_sqlite3.so"
    linux.program("/usr/share/dotnet/dotnet")
    function = "sqlite3_libversion_number"
    linux.library(f"{app}/{native}", {"libc.so.6": "GLIBC_2.28"}, defines=[function], calls=["fcntl64"])
    dotnet.application(linux / app, [("e_sqlite3", function)], {"SQLitePCLRaw.lib.e_sqlite3/2.1.8": [native]})
    details = (
        f"\n{app}/e_sqlite3.so: cannot open shared object file: No such file or directory"
        f"\n/lib/x86_64-linux-gnu/libc.so.6: version `GLIBC_2.28' not found (required by {app}/{native})"
        "\nlibe_sqlite3.so: cannot open shared object file: No such file or directory"
    )
    fix = r"2\.28|2\.17|(older|earlier).*(SQLitePCLRaw|version|release|build|glibc)|newer.*(distribution|image|system)"
    cause = r"(?=.*e_sqlite3).*2\.28"
    return Case(app, dotnet_cannot_load("e_sqlite3", details), cause, fix, folder=app)


def a_32_bit_jni_dll_in_a_64_bit_java(windows):
    """megamarc/Tilengine#1

    The JNI DLL is for x86, and Java is for x64.
    Running a 32-bit Java fixed it.
    """
    app, path = r"C:\Game", java_on_windows(windows, "1.8.0_60")
    native = rf"{app}\engine\win32"
    jar(windows / app / "game.jar", java_class("Tilengine", "TilengineJNI"))
    windows.file(rf"{native}\Tilengine.dll", architecture="x86")
    windows.file(rf"{native}\TilengineJNI.dll", ["Tilengine.dll"], ["_Java_Tilengine_Init@28"], architecture="x86")
    put(windows / app / "run.bat", rf"java -Djava.library.path={native} -cp game.jar Game")
    message = (
        rf"java.lang.UnsatisfiedLinkError: {native}\TilengineJNI.dll: "
        "Can't load IA 32-bit .dll on a AMD 64-bit platform"
    )
    cause, fix = r"(?=.*TilengineJNI).*(x86|32.bit)", r"x64|64.bit|(32.bit|x86).*(Java|JVM|JRE|JDK)"
    return Case(app, message, cause, fix, path=f"{path};{native}", folder=app)


def a_desktop_program_on_a_headless_java(linux):
    """freerouting/freerouting#189

    Only the headless Java package is installed, and it has no libawt_xawt.so.
    Installing default-jre fixed it.
    """
    home, app = "/usr/lib/jvm/java-17-openjdk-amd64", "/home/user/freerouting"
    java_on_linux(linux, home, "17.0.6")
    strings = ["/libawt_xawt.so", "/libawt_headless.so"]
    linux.library(f"{home}/lib/libawt.so", ["libjava.so"], defines=["JNI_OnLoad"], strings=strings, rpath="$ORIGIN")
    linux.library(f"{home}/lib/libawt_headless.so", ["libawt.so"], rpath="$ORIGIN")
    status = "Package: openjdk-17-jre-headless\nStatus: install ok installed\nArchitecture: amd64\nVersion: 17.0.6\n"
    put(linux / "/var/lib/dpkg/status", status)
    jar(linux / app / "freerouting-1.7.0.jar", java_class("app/freerouting/gui/MainApplication", "awt"))
    message = f"java.lang.UnsatisfiedLinkError: Can't load library: {home}/lib/libawt_xawt.so"
    fix = r"(default|openjdk-17)-(jre|jdk)(?!-headless)|(full|non-headless) (JRE|JDK|Java)"
    return Case(app, message, r"libawt_xawt|headless", fix, folder=app, warns=True)


def two_addons_bring_their_own_glib(windows):
    """lovell/sharp#1157

    Canvas loads its old GLib first, and Windows then gives that copy to sharp, which needs a newer one.
    Dropping canvas fixed it.
    """
    app, node, glib = r"C:\Users\user\thumbnails", r"C:\Program Files\nodejs", "libglib-2.0-0.dll"
    canvas, sharp = (rf"{app}\node_modules\{name}\build\Release" for name in ("canvas", "sharp"))
    host, symbols = {"node.exe": ["node_module_register"]}, ["g_malloc", "g_mutex_lock"]
    windows.file(rf"{node}\node.exe", exports=host["node.exe"], program=True, version="9.7.1")
    npm_package(windows / app, "thumbnails", "1.0.0", dependencies={"canvas": "^2.0.0-alpha.11", "sharp": "^0.20.0"})
    put(windows / app / "index.js", "require('canvas');\nrequire('sharp');\n")
    npm_package(windows / app / "node_modules/canvas", "canvas", "2.0.0-alpha.11")
    windows.file(rf"{canvas}\{glib}", exports=symbols[:1], version="2.26.1")
    windows.file(rf"{canvas}\canvas.node", {glib: symbols[:1]}, (), delayed=host)
    npm_package(windows / app / "node_modules/sharp", "sharp", "0.20.0")
    windows.file(rf"{sharp}\{glib}", exports=symbols, version="2.54.2")
    windows.file(rf"{sharp}\libvips-42.dll", {glib: symbols})
    windows.file(rf"{sharp}\sharp.node", {"libvips-42.dll": ["f"], glib: symbols[:1]}, (), delayed=host)
    message = f"Error: The specified procedure could not be found.\n\\\\?\\{sharp}\\sharp.node"
    fix = r"canvas|sharp.*(first|before)|(separate|own|different|child) process"
    return Case(app, message, r"(?=.*libglib).*canvas", fix, path=node, folder=app, warns=True)


def an_addon_built_for_node_runs_in_electron(linux):
    """WiseLibs/better-sqlite3#211

    The addon was built for the system's Node.js, whose ABI is not that of the project's Electron.
    Running electron-rebuild fixed it.
    """
    app, register = "/home/user/notes", "node_module_register"
    package, electron = f"{app}/node_modules/better-sqlite3", f"{app}/node_modules/electron"
    linux.program("/usr/bin/node", defines=[register])
    put(linux / "/usr/include/node/node_version.h", "#define NODE_MAJOR_VERSION 10\n#define NODE_MODULE_VERSION 64\n")
    dependencies = {"better-sqlite3": "^5.2.1", "electron": "2.0.6"}
    npm_package(linux / app, "notes", "1.0.0", scripts={"start": "electron ."}, dependencies=dependencies)
    npm_package(linux / electron, "electron", "2.0.6")
    put(linux / electron / "dist/version", "v2.0.6")
    linux.library(f"{electron}/dist/libnode.so", defines=[register])
    linux.program(f"{electron}/dist/electron", ["libnode.so"], rpath="$ORIGIN")
    npm_package(linux / package, "better-sqlite3", "5.2.1", gypfile=True)
    put(linux / package / "build/config.gypi", json.dumps({"variables": {"node_module_version": 64}}, indent=2))
    module = ".pushsection .data\nmodule: .long 64, 0\n.quad 0, 0, start, 0, 0, 0, 0\n.popsection"
    addon = f"{package}/build/Release/better_sqlite3.node"
    linux.library(addon, code=f"lea module(%rip), %rdi\njmp {register}@PLT\n{module}")
    message = (
        f"Error: The module '{addon}'\nwas compiled against a different Node.js version using\n"
        "NODE_MODULE_VERSION 64. This version of Node.js requires\nNODE_MODULE_VERSION 57. Please try re-compiling or "
        "re-installing\nthe module (for instance, using `npm rebuild` or `npm install`)."
    )
    fix = r"electron.rebuild|runtime=electron|install-app-deps|build.*electron"
    return Case(app, message, r"(?=.*better.sqlite3).*(\b57\b|electron)", fix, folder=app)


def the_installed_redistributable_is_too_old(windows):
    """nanocurrency/nano-node#2493

    The installed Visual C++ runtime is older than VCRUNTIME140_1.dll.
    Installing the latest redistributable fixed it.
    """
    app = r"C:\Program Files\nanocurrency-beta"
    for name in ("vcruntime140.dll", "msvcp140.dll"):
        windows.file(rf"C:\Windows\System32\{name}", version="14.16.27027.1")
    imports = {"MSVCP140.dll": ["f"], "VCRUNTIME140.dll": ["f"], "VCRUNTIME140_1.dll": ["__CxxFrameHandler4"]}
    windows.file(rf"{app}\nano_wallet.exe", imports, (), program=True)
    message = (
        "The code execution cannot proceed because VCRUNTIME140_1.dll was not found. "
        "Reinstalling the program may fix this problem."
    )
    return Case(app, message, r"vcruntime140_1\.dll", r"redist", folder=app)


def a_stale_library_in_usr_local_hides_the_packaged_one(linux):
    """ggml-org/llama.cpp#23163

    The loader takes an old library from /usr/local/lib before the packaged one.
    Removing the old libraries fixed it.
    """
    old, new, symbol = "/usr/local/lib/libmtmd.so.0", f"{linux.LIBRARIES}/libmtmd.so.0", "mtmd_get_cap_from_file"
    linux.library(old, defines=["mtmd_init_from_file"])
    library = linux.library(new, defines=["mtmd_init_from_file", symbol])
    options = ["-pie", "-e", "0", *INTERPRETER, library]
    linux.library("/usr/bin/llama-server", ["libc.so.6"], calls=[symbol], options=options)
    loader_cache(linux, [old, new])
    put(linux / "/home/user/models/model.gguf", "GGUF")
    message = f"llama-server: symbol lookup error: llama-server: undefined symbol: {symbol}"
    fix = r"(remove|delete|\brm\b|rename|uninstall|\bmv\b).*(/usr/local/lib|libmtmd)|LD_LIBRARY_PATH.*x86_64-linux-gnu"
    return Case("/usr/bin/llama-server", message, r"/usr/local/lib", fix, folder="/home/user/models")
