"""Each function rebuilds one public report, which its docstring names."""

import json

from doctor.files import put
from doctor.reports.hosts import (
    jar,
    java_class,
    java_on_linux,
    java_on_windows,
    jna_class,
    npm_package,
    red_hat,
    replace_glibc,
)
from doctor.reports.machines import Case


def a_wheel_leaves_out_its_openmp_runtime(windows):
    """pytorch/pytorch#129568

    The wheel's fbgemm.dll imports libomp140.x86_64.dll, which neither the wheel nor the redistributable holds.
    Supplying that DLL fixed it.
    """
    app = r"C:\Users\user\chatbot"
    prefix, files = rf"{app}\.venv", ["torch/lib/fbgemm.dll", "torch/lib/asmjit.dll", "torch/__init__.py"]
    packages = windows.python(prefix, "3.12")
    for name in ("vcruntime140.dll", "msvcp140.dll"):
        windows.file(rf"C:\Windows\System32\{name}", version="14.40.33810.0")
    windows.file(rf"{packages}\{files[0]}", ["asmjit.dll", "libomp140.x86_64.dll", "MSVCP140.dll", "VCRUNTIME140.dll"])
    windows.file(rf"{packages}\{files[1]}", ["VCRUNTIME140.dll"])
    source = (
        'import ctypes, glob, os\nlib = os.path.join(os.path.dirname(__file__), "lib")\nos.add_dll_directory(lib)\n'
        'for dll in glob.glob(os.path.join(lib, "*.dll")):\n    ctypes.CDLL(dll)\n'
    )
    put(windows / packages / files[2], source)
    windows.wheel(packages, "torch", "2.4.0", files)
    put(windows / app / "main.py", "import torch\n")
    message = (
        "OSError: [WinError 126] The specified module could not be found. "
        f'Error loading "{packages}\\torch\\lib\\fbgemm.dll" or one of its dependencies.'
    )
    fix = r"libomp140|Visual Studio|Build Tools|2\.4\.1|(upgrade|newer|another|other).*torch"
    return Case(prefix, message, r"libomp140\.x86_64", fix, path=prefix, folder=app)


def a_library_does_not_export_what_its_binding_calls(linux):
    """openSUSE/libsolv#179

    That release of the library left a function out of its exports, and its own Python binding calls it.
    The next release fixed it.
    """
    red_hat(linux, "Fedora", "24", 23)
    packages, symbol = "/usr/lib64/python2.7/site-packages", "solvable_matchesdep"
    linux.program("/usr/bin/python2.7")
    linux.library("/usr/lib64/libsolv.so.0", defines=["pool_create"], version="SOLV_1.0")
    linux.library(f"{packages}/_solv.so", ["libsolv.so.0"], defines=["init_solv"], calls=["pool_create", symbol])
    put(linux / packages / "solv.py", "import _solv\n")
    put(linux / "/home/user/query/query.py", "import solv\n")
    message = (
        f'  File "{packages}/solv.py", line 1, in <module>\n'
        f"ImportError: {packages}/_solv.so: undefined symbol: {symbol}"
    )
    fix = r"0\.6\.26|upgrade|update|newer|(version|release|build).*libsolv|export"
    return Case(packages, message, symbol, fix, folder="/home/user/query")


def a_build_step_copies_an_outdated_dll(windows, dotnet):
    """ikkentim/SampSharp#449

    A post-build step copied outdated DLLs, so the native one lacks a function that the managed code calls.
    Copying the current DLLs fixed it.
    """
    app, function = r"C:\samp\gamemode", "sampsharp_register_callback"
    (windows / r"C:\Windows\SysWOW64").mkdir()
    calls = [("SampSharp", "sampsharp_print"), ("SampSharp", function)]
    dotnet.application(windows / app, calls, {}, platform="x86")
    windows.file(rf"{app}\SampSharp.dll", exports=["Load", "Supports", "sampsharp_print"], architecture="x86")
    message = (
        f"System.EntryPointNotFoundException: Unable to find an entry point named '{function}' in DLL 'SampSharp'."
    )
    fix = r"updat|upgrade|newer|replace|match|same (version|release)|version of"
    return Case(app, message, function, fix, folder=app)


def a_cpp_function_lacks_extern_c(linux, dotnet):
    """dotnet/corefx#14510

    The wrapper library exports its functions under their mangled C++ names.
    They have to be declared extern "C".
    """
    app = "/home/user/wrapper/bin/Debug/netcoreapp1.1"
    linux.program("/usr/share/dotnet/dotnet")
    linux.library(f"{app}/libmywrapper.so", defines=["_Z9TestFunc1v", "_Z9TestFunc2v"])
    dotnet.application(linux / app, [("mywrapper", "TestFunc1"), ("mywrapper", "TestFunc2")], {})
    message = "System.EntryPointNotFoundException: Unable to find an entry point named 'TestFunc1' in DLL 'mywrapper'."
    cause, fix = r"(?=.*TestFunc).*(_Z9TestFunc|mangl|C\+\+)", r"extern .C|EntryPoint.*_Z9TestFunc"
    return Case(app, message, cause, fix, folder="/home/user/wrapper")


def a_jni_dll_finds_32_bit_dependencies_on_path(windows):
    """tdlib/td#213

    The x64 JNI DLL finds only x86 copies of OpenSSL and zlib on PATH.
    Copying the x64 ones beside it fixed it.
    """
    app, path = r"C:\Users\user\Desktop\output", java_on_windows(windows, "1.8.0_171")
    imports, vcpkg = ["LIBEAY32.dll", "SSLEAY32.dll", "zlib1.dll"], r"C:\src\vcpkg\installed"
    for name in imports:
        for architecture in ("x86", "x64"):
            windows.file(rf"{vcpkg}\{architecture}-windows\bin\{name.lower()}", architecture=architecture)
    windows.file(rf"{app}\tdjni.dll", imports, ["JNI_OnLoad"])
    jar(windows / app / "example.jar", java_class("org/drinkless/tdlib/example/Example", "tdjni"))
    put(windows / app / "run.bat", "java -Djava.library.path=. -cp example.jar org.drinkless.tdlib.example.Example")
    message = rf"java.lang.UnsatisfiedLinkError: {app}\tdjni.dll: %1 is not a valid Win32 application"
    cause = r"(?=.*(libeay32|ssleay32|zlib1)).*(x86|32.bit)"
    return Case(app, message, cause, r"x64|64.bit", path=rf"{path};{vcpkg}\x86-windows\bin", folder=app)


def a_jars_library_needs_a_newer_glibc(linux):
    """java-native-access/jna#52

    The library inside JNA 3.4.0 needs glibc 2.11, which the machine predates.
    Going back to JNA 3.2.7 fixed it.
    """
    red_hat(linux, "CentOS", "5.7", 5)
    java_on_linux(linux, "/usr/java/jdk1.6.0_30", "1.6.0_30")
    app, copy = "/opt/portal", "/tmp/jna/jna5120394871205.tmp"
    needs = {"libc.so.6": "GLIBC_2.11"}
    file = linux.library(copy, needs, soname="libjnidispatch.so", defines=["JNI_OnLoad"], calls=["__longjmp_chk"])
    jar(linux / app / "lib/jna-3.4.0.jar", {"com/sun/jna/linux-amd64/libjnidispatch.so": file.read_bytes()})
    file.unlink()
    jar(linux / app / "portal.jar", jna_class("portal/Unlock", "c"))
    message = (
        f"java.lang.UnsatisfiedLinkError: {copy}: /lib64/libc.so.6: version `GLIBC_2.11' not found (required by {copy})"
    )
    fix = r"2\.11|2\.5\b|3\.2\.7|(older|earlier).*(JNA|version|release|build|glibc)|newer.*(distribution|image|system)"
    return Case(app, message, r"(?=.*(jna|jnidispatch)).*2\.11", fix, folder=app)


def an_addon_for_node_12_runs_in_electron_9(windows):
    """sylveon/windows-swca#4

    The addon was built for the system's Node.js, and Electron has another ABI.
    Running electron-rebuild fixes it.
    """
    app, node, host = r"C:\Users\user\DualTouch", r"C:\Program Files\nodejs", {"node.exe": ["node_module_register"]}
    electron, package = rf"{app}\node_modules\electron", rf"{app}\node_modules\windows-swca"
    windows.file(rf"{node}\node.exe", exports=host["node.exe"], program=True, version="12.18.3")
    dependencies = {"windows-swca": "^2.0.2", "electron": "^9.2.1"}
    npm_package(windows / app, "dualtouch", "1.0.0", scripts={"start": "electron ."}, dependencies=dependencies)
    npm_package(windows / electron, "electron", "9.2.1")
    put(windows / electron / "dist/version", "9.2.1")
    windows.file(rf"{electron}\dist\electron.exe", exports=host["node.exe"], program=True, version="9.2.1")
    npm_package(windows / package, "windows-swca", "2.0.2", gypfile=True)
    put(windows / package / "build/config.gypi", json.dumps({"variables": {"node_module_version": 72}}, indent=2))
    windows.file(rf"{package}\build\Release\swca.node", None, ["_register_swca"], delayed=host)
    message = (
        f"Error: The module '\\\\?\\{package}\\build\\Release\\swca.node'\n"
        "was compiled against a different Node.js version using\n"
        "NODE_MODULE_VERSION 72. This version of Node.js requires\nNODE_MODULE_VERSION 80. Please try re-compiling or "
        "re-installing\nthe module (for instance, using `npm rebuild` or `npm install`)."
    )
    fix = r"electron.rebuild|runtime=electron|install-app-deps|build.*electron"
    return Case(app, message, r"(?=.*swca).*(\b80\b|electron)", fix, path=node, folder=app)


def libnode_needs_a_newer_libstdcpp(linux):
    """nwjs/nw.js#6783

    The package's libnode.so needs GLIBCXX_3.4.20, and CentOS 7 stops at 3.4.19.
    A later build that does not need it fixed it.
    """
    red_hat(linux, "CentOS", "7", 17)
    package, symbol = "/usr/lib/node_modules/nw", "_ZSt24__throw_out_of_range_fmtPKcz"
    versions = ["GLIBCXX_3.4", *(f"GLIBCXX_3.4.{number}" for number in range(1, 20))]
    linux.library("/usr/lib64/libstdc++.so.6", defines=["_Znwm"], version=versions)
    linux.program("/usr/bin/node", defines=["node_module_register"])
    npm_package(linux / package, "nw", "0.33.0")
    linux.program(f"{package}/nwjs/nw", ["libnw.so"], rpath="$ORIGIN/lib")
    linux.library(f"{package}/nwjs/lib/libnw.so", strings=["libnode.so"], rpath="$ORIGIN")
    library = f"{package}/nwjs/lib/libnode.so"
    linux.library(library, {"libstdc++.so.6": "GLIBCXX_3.4.20"}, defines=["node_module_register"], calls=[symbol])
    npm_package(linux / "/home/user/viewer", "viewer", "1.0.0", main="index.html", scripts={"start": "nw ."})
    message = (
        "Failed to load node library (error: /usr/lib64/libstdc++.so.6: "
        f"version `GLIBCXX_3.4.20' not found (required by {library}))"
    )
    fix = r"libstdc\+\+|GCC|newer.*(distribution|image|system)|(upgrade|another|other|later).*(nw|build|release)"
    return Case(package, message, r"(?=.*libnode).*3\.4\.20", fix, folder="/home/user/viewer")


def a_downloaded_dll_is_the_wrong_version(windows):
    """emoose/OutRun2006Tweaks#173

    The binkw32.dll beside the game is another version, which lacks a function that the game imports.
    The copy that comes with the game fixed it.
    """
    app, function = r"C:\Games\OutRun2006", "_BinkDX9SurfaceType@4"
    (windows / r"C:\Windows\SysWOW64").mkdir()
    windows.file(rf"{app}\binkw32.dll", exports=["_BinkOpen@8", "_BinkClose@4"], architecture="x86", version="1.0.0.0")
    imports = {"binkw32.dll": ["_BinkOpen@8", "_BinkClose@4", function]}
    windows.file(rf"{app}\OR2006C2C.exe", imports, (), program=True, architecture="x86")
    message = (
        f"The procedure entry point {function} could not be located in the dynamic link library {app}\\OR2006C2C.exe."
    )
    fix = r"replace|reinstall|restore|updat|newer|match|version of"
    return Case(rf"{app}\OR2006C2C.exe", message, r"binkw32", fix, folder=app)


def a_preloaded_library_is_not_linked_to_libdl(linux):
    """AGWA/ldpreload#1

    The linker dropped libdl because -ldl came before the sources, so nothing in the process has dlsym.
    Moving -ldl after the sources fixed it.
    """
    replace_glibc(linux, 31)
    project = "/home/user/ldpreload"
    library = f"{project}/ldpreload-forceurandom.so"
    linux.library(f"{linux.LIBRARIES}/libdl.so.2", defines=["dlopen", "dlsym"], version="GLIBC_2.2.5")
    linux.program("/usr/bin/sh", ["libc.so.6"])
    (linux / "/bin").symlink_to("usr/bin")
    linux.library(library, ["libc.so.6"], defines=["open"], calls=["dlsym"])
    put(linux / project / "Makefile", "%.so: %.cpp\n\t$(CXX) -shared -fPIC -ldl -o $@ $<\n")
    message = f"/bin/sh: symbol lookup error: {library}: undefined symbol: dlsym"
    return Case(library, message, r"dlsym", r"-ldl|libdl|no-as-needed", folder=project, warns=True)
