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
    npm_package,
    red_hat,
    replace_glibc,
)
from doctor.reports.machines import Case


def a_64_bit_python_gets_bundled_32_bit_wheels(windows):
    """aboutcode-org/scancode-toolkit#838

    The toolkit's prebuilt extensions are for x86, and the installed Python is for x64.
    Installing the 32-bit Python fixed it.
    """
    prefix, app = r"C:\Python27", r"C:\scancode-toolkit"
    windows.python(prefix, "2.7")
    packages = rf"{app}\Lib\site-packages"
    windows.file(rf"{app}\Scripts\python.exe", ["python27.dll"], program=True)
    windows.file(rf"{app}\Scripts\python27.dll")
    put(windows / app / "Lib/orig-prefix.txt", prefix)
    windows.file(rf"{packages}\lxml\etree.pyd", ["python27.dll"], ["initetree"], architecture="x86")
    put(windows / packages / "lxml/__init__.py", "")
    windows.wheel(packages, "lxml", "3.6.0", ["lxml/etree.pyd", "lxml/__init__.py"])
    put(windows / app / "src/packagedcode/xmlutils.py", "from lxml import etree\n")
    message = (
        f'  File "{app}\\src\\packagedcode\\xmlutils.py", line 1, in <module>\n    from lxml import etree\n'
        "ImportError: DLL load failed: %1 is not a valid Win32 application."
    )
    fix = r"(32.bit|x86).*Python|x64|64.bit|amd64|reinstall.*lxml"
    return Case(app, message, r"(?=.*(etree|lxml)).*(x86|32.bit)", fix, path=prefix, folder=app)


def a_checkout_keeps_extensions_built_for_a_newer_glibc(linux):
    """pandas-dev/pandas#10573

    The checkout still held extensions from an earlier build, which need glibc 2.14.
    Cleaning it before building fixed it.
    """
    red_hat(linux, "CentOS", "6.6", 12)
    project = "/home/user/src/pandas"
    extension = f"{project}/pandas/hashtable.cpython-34m.so"
    linux.python("/home/user/miniconda3", "3.4")
    linux.library(extension, {"libc.so.6": "GLIBC_2.14"}, defines=["PyInit_hashtable"], calls=["memcpy"])
    put(linux / project / "setup.py", "from setuptools import setup\nsetup(name='pandas')\n")
    put(linux / project / "pandas/__init__.py", "from pandas import hashtable\n")
    message = f"ImportError: /lib64/libc.so.6: version `GLIBC_2.14' not found (required by {extension})"
    fix = r"clean|rebuild|build|compile|newer.*(distribution|image|system)"
    return Case(project, message, r"(?=.*hashtable).*2\.14", fix, folder=project)


def an_x86_dll_exports_decorated_names(windows, dotnet):
    """ladenedge/WebRtcVadSharp#1

    The x86 DLL was built with another calling convention, which decorates the names that it exports.
    A release that corrects the convention fixed it.
    """
    app = r"C:\Users\user\source\repos\ConsoleApp1\bin\x86\Debug"
    (windows / r"C:\Windows\SysWOW64").mkdir()
    framework_program(dotnet, windows / app / "ConsoleApp1.exe", [("WebRtcVad.dll", "Vad_Process")], platform="x86")
    windows.file(rf"{app}\WebRtcVad.dll", exports=["_Vad_Create@0", "_Vad_Process@16"], architecture="x86")
    message = (
        "System.EntryPointNotFoundException: Unable to find an entry point named 'Vad_Process' in DLL 'WebRtcVad.dll'."
    )
    cause = r"(?=.*Vad_Process).*(@16|decorat|mangl|stdcall|convention)"
    return Case(app, message, cause, r"convention|cdecl|stdcall|\.def\b|_Vad_Process@16|1\.2\.1", folder=app)


def a_profilers_soname_is_not_the_imported_name(linux, dotnet):
    """grafana/pyroscope-dotnet#120

    The profiler is loaded by its path from another folder, under a soname that is not the name in DllImport.
    Giving it the matching soname fixed it.
    """
    name, function = "Pyroscope.Profiler.Native", "GetNativeProfilerIsReadyPtr"
    library = f"/opt/pyroscope/{name}.so"
    linux.program("/usr/share/dotnet/dotnet")
    linux.library(library, soname="Datadog.Profiler.Native.so", defines=["DllGetClassObject", function])
    dotnet.application(linux / "/app", [(name, function)], {})
    variables = f"export CORECLR_ENABLE_PROFILING=1\nexport CORECLR_PROFILER_PATH={library}\n"
    put(linux / "/app/start.sh", f"#!/bin/sh\n{variables}exec dotnet App.dll\n")
    folders = ("/usr/share/dotnet/shared/Microsoft.NETCore.App/6.0.36/", "/app/", "")
    details = "".join(f"\n{at}{name}.so: cannot open shared object file: No such file or directory" for at in folders)
    fix = r"soname|(?=.*/opt/pyroscope).*(LD_LIBRARY_PATH|copy|\bcp\b|\bln\b|link)"
    return Case("/app", dotnet_cannot_load(name, details), r"Pyroscope\.Profiler\.Native", fix, folder="/app")


def a_jni_dll_needs_msys2s_folder_on_path(windows):
    """woodser/monero-java#82

    The JNI DLL needs DLLs of MSYS2, whose folder is not on PATH.
    Adding mingw64's bin folder to PATH fixed it.
    """
    app, path = r"C:\Users\user\monero-java", java_on_windows(windows, "17.0.10")
    native, runtime = rf"{app}\build", ["libgcc_s_seh-1.dll", "libstdc++-6.dll", "libwinpthread-1.dll"]
    for name in runtime:
        windows.file(rf"C:\msys64\mingw64\bin\{name}")
    windows.file(rf"{native}\libmonero-cpp.dll", runtime)
    exports = ["Java_monero_common_MoneroUtils_getIntegratedAddressJni"]
    windows.file(rf"{native}\libmonero-java.dll", ["libmonero-cpp.dll", *runtime], exports)
    jar(windows / app / "target/monero-java-0.8.13.jar", java_class("monero/common/MoneroUtils", "libmonero-java"))
    message = rf"java.lang.UnsatisfiedLinkError: {native}\libmonero-java.dll: Can't find dependent libraries"
    cause, fix = r"libgcc_s_seh-1|libstdc\+\+-6|libwinpthread-1", r"mingw|msys|static"
    return Case(app, message, cause, fix, path=f"{path};{native}", folder=app)


def a_cpp_jni_library_is_not_linked_to_libstdcpp(linux):
    """BC100Dev/osintgram4j#2

    The build script linked the C++ library without the C++ runtime, which nothing else in Java loads.
    Correcting the script's flags fixed it.
    """
    app, symbol = "/home/user/osintgram4j/build/pkg/osintgram4j", "_ZTVSt9basic_iosIcSt11char_traitsIcEE"
    java_on_linux(linux, "/usr/lib/jvm/jdk-21", "21.0.1")
    linux.library(f"{linux.LIBRARIES}/libstdc++.so.6", defines=[symbol], version="GLIBCXX_3.4")
    native = f"{app}/lib/app/libosintgram4j-cxx.so"
    linux.library(native, ["libc.so.6"], defines=["Java_net_osintgram4j_Terminal_size"], reads=[symbol])
    jar(linux / app / "lib/app/core.jar", java_class("net/osintgram4j/NativeLoader", "osintgram4j-cxx"))
    put(linux / app / "lib/app/osintgram4j.cfg", "[JavaOptions]\njava-options=-Djava.library.path=$APPDIR\n")
    message = f"java.lang.UnsatisfiedLinkError: {native}: {native}: undefined symbol: {symbol}"
    return Case(app, message, r"basic_ios|libstdc\+\+", r"stdc\+\+|g\+\+", folder=app)


def a_packed_program_ships_an_addon_without_its_dll(windows):
    """vercel/pkg#894

    The addon was copied beside the packed program without a DLL that it imports, here winpty.dll.
    Putting the DLL in that folder fixed it.
    """
    app, host = r"C:\Users\user\Desktop\installer", {"node.exe": ["node_module_register"]}
    windows.file(rf"{app}\installer.exe", exports=host["node.exe"], program=True, version="12.16.1")
    windows.file(rf"{app}\pty.node", {"winpty.dll": ["winpty_open"]}, ["_register_pty"], delayed=host)
    message = f"Error: The specified module could not be found.\n\\\\?\\{app}\\pty.node"
    return Case(app, message, r"winpty\.dll", r"copy|\bput\b|place|beside|next to|\bship\b", folder=app)


def an_old_global_node_loads_an_addon_of_a_newer_one(linux):
    """Unitech/pm2#1477

    A forgotten Node.js 0.10 in /usr/local/bin runs beside nvm's 0.12, and it lacks a function that the addon calls.
    Removing the old Node.js and installing the packages again fixed it.
    """
    app, nvm, register = "/home/user/app", "/home/user/.nvm/versions/node/v0.12.6", "node_module_register"
    for prefix, minor, abi, exports in (("/usr/local", 10, 11, []), (nvm, 12, 14, [register])):
        linux.program(f"{prefix}/bin/node", defines=["uv_queue_work", *exports])
        numbers = {"MAJOR": 0, "MINOR": minor, "MODULE": abi}
        header = "".join(f"#define NODE_{name}_VERSION {number}\n" for name, number in numbers.items())
        put(linux / prefix / "include/node/node_version.h", header)
    package = f"{app}/node_modules/bcrypt"
    npm_package(linux / app, "app", "1.0.0", dependencies={"bcrypt": "0.8.4"})
    npm_package(linux / package, "bcrypt", "0.8.4", gypfile=True)
    put(linux / package / "build/config.gypi", json.dumps({"variables": {"node_module_version": 14}}, indent=2))
    module = ".pushsection .data\nmodule: .long 14, 0\n.quad 0, 0, start, 0, 0, 0, 0\n.popsection"
    addon = f"{package}/build/Release/bcrypt_lib.node"
    linux.library(addon, calls=["uv_queue_work"], code=f"lea module(%rip), %rdi\njmp {register}@PLT\n{module}")
    message = f"Error: {addon}: undefined symbol: {register}"
    cause = rf"(?=.*bcrypt).*({register}|/usr/local/bin/node|0\.10|\b11\b)"
    fix = r"rebuild|npm install|nvm|0\.12|(remove|delete).*/usr/local|(newer|upgrade).*Node"
    return Case(app, message, cause, fix, folder=app, warns=True)


def a_32_bit_program_finds_only_the_64_bit_runtime(windows):
    """xsacha/Sachesi#85

    The program is for x86, and the machine has only the x64 Visual C++ runtime.
    Installing the x86 redistributable fixed it.
    """
    app, other = r"C:\Users\user\Downloads\Sachesi", r"C:\Program Files\Intel\iCLS Client"
    (windows / r"C:\Windows\SysWOW64").mkdir()
    for folder in (r"C:\Windows\System32", other):
        for name in ("vcruntime140.dll", "msvcp140.dll"):
            windows.file(rf"{folder}\{name}", version="14.0.23026.0")
    windows.file(rf"{app}\Sachesi.exe", ["MSVCP140.dll", "VCRUNTIME140.dll"], (), program=True, architecture="x86")
    message = "The application was unable to start correctly (0xc000007b). Click OK to close the application."
    fix = r"(?=.*redist).*(x86|32.bit)"
    return Case(rf"{app}\Sachesi.exe", message, r"msvcp140|vcruntime140", fix, path=other, folder=app)


def a_release_was_built_on_a_newer_distribution(linux):
    """matrixorigin/matrixone#10420

    The released program needs glibc 2.34, and Debian 11 has 2.31.
    A new build of the release fixed it.
    """
    replace_glibc(linux, 31)
    put(linux / "/etc/debian_version", "11.1\n")
    app = "/home/user/mo-v0.8.0-linux-amd64"
    linux.program(f"{app}/mo-service", {"libc.so.6": "GLIBC_2.34"}, calls=["__libc_start_main"])
    message = "./mo-service: /lib/x86_64-linux-gnu/libc.so.6: version `GLIBC_2.34' not found (required by ./mo-service)"
    fix = r"2\.34|2\.31|older.*(glibc|distribution|image|system)|newer.*(distribution|image|system)|from source"
    return Case(f"{app}/mo-service", message, r"2\.34", fix, folder=app)
