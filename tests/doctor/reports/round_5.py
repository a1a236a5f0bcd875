"""Each function rebuilds one public report, which its docstring names."""

import struct

from doctor.files import put
from doctor.pe_files import pe_file
from doctor.reports.hosts import jar, java_class, java_on_linux, java_on_windows, npm_package, remove_debian
from doctor.reports.machines import Case


def a_32_bit_python_opens_a_64_bit_dll(windows):
    """LeoHsiao1/pyexiv2#6

    The package holds only an x64 DLL, and Python is the 32-bit build.
    It takes a 64-bit Python.
    """
    prefix = r"C:\Users\user\AppData\Local\Programs\Python\Python38-32"
    packages = windows.python(prefix, "3.8", architecture="x86")
    (windows / r"C:\Windows\SysWOW64").mkdir()
    line = 'ctypes.CDLL(os.path.join(dll_dir, "exiv2.dll"))'
    source = f'import ctypes, os\ndll_dir = os.path.join(os.path.dirname(__file__), "lib")\n{line}\n'
    put(windows / packages / "pyexiv2" / "core.py", source)
    windows.file(rf"{packages}\pyexiv2\lib\exiv2.dll")
    windows.wheel(packages, "pyexiv2", "1.2.1", ["pyexiv2/core.py", "pyexiv2/lib/exiv2.dll"])
    put(windows / r"C:\Users\user\photos\tag.py", "from pyexiv2 import Image\n")
    message = (
        f'  File "{packages}\\pyexiv2\\core.py", line 3, in <module>\n    {line}\n'
        f'  File "{prefix}\\lib\\ctypes\\__init__.py", line 369, in __init__\n'
        "OSError: [WinError 193] %1 is not a valid Win32 application"
    )
    cause, fix = r"(?=.*exiv2\.dll).*(x64|64.bit|x86.64)", r"x64|64.bit|(x86|32.bit).*(build|exiv2)"
    return Case(prefix, message, cause, fix, path=prefix, folder=r"C:\Users\user\photos")


def opencv_needs_opengl_in_a_slim_image(linux):
    """fireform-core/FireForm#185

    The slim image lacks the OpenGL and GLib libraries that the opencv-python wheel needs.
    Installing libgl1 and libglib2.0-0 fixed it.
    """
    packages, qt = linux.python("/usr/local"), "libQt5Gui-a7aedf18.so.5.15.16"
    files = ["cv2/cv2.abi3.so", f"opencv_python.libs/{qt}"]
    linux.library(f"{packages}/{files[0]}", [qt], defines=["PyInit_cv2"], rpath="$ORIGIN/../opencv_python.libs")
    linux.library(f"{packages}/{files[1]}", ["libGL.so.1", "libglib-2.0.so.0"], rpath="$ORIGIN")
    linux.wheel(packages, "opencv_python", "4.12.0.88", files)
    put(linux / "/app/src/main.py", "import cv2\n")
    message = (
        f'  File "{packages}/cv2/__init__.py", line 153, in bootstrap\n'
        "ImportError: libGL.so.1: cannot open shared object file: No such file or directory"
    )
    return Case(packages, message, r"libGL\.so\.1", r"libgl1|opencv-python-headless", folder="/app")


def dll_import_names_a_macro_of_kernel32(windows, dotnet):
    """odalet/Delta.Imaging#2

    The code imports CopyMemory, which kernel32.dll does not export and only .NET Framework translated.
    Naming RtlMoveMemory as the entry point fixed it.
    """
    app = r"C:\Users\user\source\Fingerprints\bin\Debug\net6.0"
    windows.file(r"C:\Windows\System32\kernel32.dll", exports=["CopyFileW", "RtlCopyMemory", "RtlMoveMemory", "Sleep"])
    dotnet.application(windows / app, [("kernel32.dll", "CopyMemory")], {})
    message = (
        "System.EntryPointNotFoundException: Unable to find an entry point named 'CopyMemory' in DLL 'kernel32.dll'."
    )
    fix = r"Rtl(Move|Copy)Memory|Buffer\.MemoryCopy|Marshal\.Copy"
    return Case(app, message, r"(?=.*kernel32).*CopyMemory", fix, folder=app)


def the_package_holds_no_library_for_linux(linux, dotnet):
    """mono/SkiaSharp#509

    The SkiaSharp package has native libraries for Windows and macOS only.
    The Linux library has to be added apart from it.
    """
    app = "/var/www/api"
    files = ["runtimes/win-x64/native/libSkiaSharp.dll", "runtimes/osx/native/libSkiaSharp.dylib"]
    function = "sk_colortype_get_default_8888"
    linux.program("/usr/share/dotnet/dotnet")
    put(linux / app / files[0], pe_file(exports=[function]))
    put(linux / app / files[1], struct.pack("<8I", 0xFEEDFACF, 0x01000007, 3, 6, 0, 0, 0x85, 0).ljust(4096, b"\0"))
    dotnet.application(linux / app, [("libSkiaSharp", function)], {"SkiaSharp/1.60.0": files})
    message = (
        "System.DllNotFoundException: Unable to load DLL 'libSkiaSharp': The specified module or one of its "
        "dependencies could not be found.\n (Exception from HRESULT: 0x8007007E)"
    )
    cause = r"(?=.*libSkiaSharp).*(linux|win-x64|libSkiaSharp\.so)"
    return Case(app, message, cause, r"NativeAssets\.Linux|libSkiaSharp\.so|linux-x64", folder=app)


def a_jni_dll_needs_the_2013_runtime(windows):
    """ai-digilab/MsmqJava#2

    The JNI DLL imports the Visual C++ 2013 runtime, which is not installed.
    Installing its x64 redistributable fixed it.
    """
    app, path = r"C:\work\MsmqJava", java_on_windows(windows, "1.7.0_79")
    windows.file(rf"{path}\msvcr100.dll", version="10.0.40219.1")
    jar(windows / app / "MsmqJava.jar", java_class("ionic/Msmq/Queue", "MsmqJava"))
    windows.file(r"C:\Windows\System32\mqrt.dll", exports=["MQOpenQueue"])
    imports = {"mqrt.dll": ["MQOpenQueue"], "MSVCR120.dll": ["malloc"]}
    windows.file(rf"{app}\MsmqJava.dll", imports, ["Java_ionic_Msmq_Queue_nativeInit"])
    message = rf"java.lang.UnsatisfiedLinkError: {app}\MsmqJava.dll: Can't find dependent libraries"
    return Case(app, message, r"MSVCR120", r"2013", path=path, folder=app)


def the_project_folder_is_not_searched(linux):
    """naomijub/brcode#25

    The library lies in the project's folder, which the loader does not search.
    Setting LD_LIBRARY_PATH to that folder fixed it.
    """
    app = "/home/user/brcode-repro"
    java_on_linux(linux, "/usr/lib/jvm/java-11-openjdk-amd64", "11.0.8")
    linux.library(f"{app}/libbrcode.so", ["libc.so.6"], defines=["edn_from_brcode"])
    put(linux / app / "project.clj", '(defproject brcode-repro "0.1.0" :dependencies [[clj-brcode "1.1.0"]])\n')
    source = '(ns clj-brcode.core (:import jnr.ffi.LibraryLoader))\n(.load (LibraryLoader/create Brcode) "brcode")\n'
    archive = "/home/user/.m2/repository/clj-brcode/clj-brcode/1.1.0/clj-brcode-1.1.0.jar"
    jar(linux / archive, {"clj_brcode/core.clj": source})
    message = (
        "java.lang.UnsatisfiedLinkError: libbrcode.so: cannot open shared object file: No such file or directory\n"
        " at jnr.ffi.provider.jffi.NativeLibrary.loadNativeLibraries (NativeLibrary.java:93)"
    )
    cause, fix = r"(?=.*libbrcode\.so).*brcode-repro", r"LD_LIBRARY_PATH|(java|jnr\.ffi)\.library\.path"
    return Case(app, message, cause, fix, folder=app, warns=True)


def the_install_script_did_not_copy_a_dll(windows):
    """tensorflow/tfjs#4257

    The install script left tensorflow.dll in deps/lib and did not put it beside the addon.
    Moving it there fixed it.
    """
    app, node = r"C:\workspace\my_project", r"C:\Program Files\nodejs"
    package, host = rf"{app}\node_modules\@tensorflow\tfjs-node", {"node.exe": ["napi_module_register"]}
    windows.file(rf"{node}\node.exe", exports=host["node.exe"], program=True, version="14.15.1")
    npm_package(windows / app, "my_project", "1.0.0", dependencies={"@tensorflow/tfjs-node": "^2.7.0"})
    npm_package(windows / package, "@tensorflow/tfjs-node", "2.7.0")
    windows.file(rf"{package}\deps\lib\tensorflow.dll", exports=["TF_Version"])
    addon = rf"{package}\lib\napi-v6\tfjs_binding.node"
    windows.file(addon, {"tensorflow.dll": ["TF_Version"]}, (), delayed=host)
    message = f"Error: The specified module could not be found.\n\\\\?\\{addon}"
    return Case(app, message, r"tensorflow\.dll", r"deps.lib|(copy|move).*napi-v6", path=node, folder=app)


def an_earlier_addon_loads_the_systems_old_glib(linux):
    """lovell/sharp#371

    Canvas loads the system's old GLib first, and sharp's own GIO then lacks a symbol.
    Requiring sharp before canvas avoids it.
    """
    app, glib, symbol = "/srv/images", "libglib-2.0.so.0", "g_option_group_unref"
    canvas, sharp = f"{app}/node_modules/canvas", f"{app}/node_modules/sharp"
    linux.program("/usr/local/bin/node", defines=["node_module_register"])
    npm_package(linux / app, "images", "1.0.0", dependencies={"canvas": "1.3.12", "sharp": "0.13.1"})
    put(linux / app / "index.js", "require('canvas');\nrequire('sharp');\n")
    npm_package(linux / canvas, "canvas", "1.3.12")
    linux.library(f"{linux.LIBRARIES}/{glib}", defines=["g_malloc"])
    linux.library(f"{canvas}/build/Release/canvas.node", [glib], calls=["g_malloc", "node_module_register"])
    npm_package(linux / sharp, "sharp", "0.13.1")
    linux.library(f"{sharp}/lib/{glib}", defines=["g_malloc", symbol])
    linux.library(f"{sharp}/lib/libgio-2.0.so.0", [glib], calls=[symbol], options=["-z", "now"])
    needs, calls = ["libgio-2.0.so.0", glib], ["node_module_register"]
    linux.library(f"{sharp}/build/Release/sharp.node", needs, calls=calls, rpath="$ORIGIN/../../lib")
    message = f"Error: {sharp}/build/Release/../../lib/libgio-2.0.so.0: undefined symbol: {symbol}"
    cause, fix = r"(?=.*libglib).*(canvas|x86_64-linux-gnu)", r"sharp.*(first|before)|canvas.*after|LD_PRELOAD.*libglib"
    return Case(app, message, cause, fix, folder=app, warns=True)


def a_bundled_dbghelp_breaks_a_system_dll(windows):
    """VerySleepy/verysleepy#7

    The program's old dbghelp.dll is also given to Windows' dbgeng.dll, which needs a newer one.
    Renaming the bundled copy fixed it.
    """
    app, system, symbol = r"C:\Program Files\Very Sleepy CS", r"C:\Windows\System32", "SetCheckUserInterruptShared"
    windows.file(rf"{system}\dbghelp.dll", exports=["SymInitialize", symbol], version="6.3.9600.16384")
    windows.file(rf"{system}\dbgeng.dll", {"dbghelp.dll": [symbol]}, ["DebugCreate"], version="6.3.9600.16384")
    windows.file(rf"{app}\dbghelp.dll", exports=["SymInitialize"], version="6.12.2.633")
    imports = {"dbghelp.dll": ["SymInitialize"], "dbgeng.dll": ["DebugCreate"]}
    windows.file(rf"{app}\sleepy.exe", imports, (), program=True)
    message = (
        f"The procedure entry point {symbol} could not be located in the dynamic link library "
        r"C:\WINDOWS\SYSTEM32\dbgeng.dll."
    )
    fix = r"(?=.*dbghelp).*(rename|remove|delete|replace|update|leave)"
    return Case(app, message, r"(?=.*dbghelp).*Very Sleepy", fix, folder=app)


def nixos_has_no_loader_at_the_usual_path(linux):
    """near/near-sandbox#78

    The downloaded program names the usual loader in /lib64, which NixOS does not have.
    Setting its interpreter with patchelf fixed it.
    """
    remove_debian(linux)
    put(linux / "/etc/NIXOS", "")
    put(linux / "/etc/os-release", 'NAME=NixOS\nID=nixos\nVERSION_ID="23.11"\n')
    glibc = "/nix/store/9y8pmvk8gdwwznmkzxa6pwyah52xy3nk-glibc-2.38-27/lib"
    linux.library(f"{glibc}/ld-linux-x86-64.so.2")
    linux.library(f"{glibc}/libc.so.6", defines=["puts"], version=["GLIBC_2.2.5", "GLIBC_2.38"])
    project = "/home/user/contract"
    program = f"{project}/target/debug/build/near-sandbox-utils-3f1c9a07b2d4e865/out/near-sandbox"
    linux.program(program, ["libc.so.6"])
    message = f"bash: {program}: cannot execute: required file not found"
    fix = r"set-interpreter|nix-ld|autoPatchelf|steam-run|buildFHS"
    return Case(program, message, r"ld-linux-x86-64\.so\.2", fix, folder=project)
