"""Each function rebuilds one public report, which its docstring names."""

from doctor.files import put
from doctor.reports.hosts import (
    alpine,
    dotnet_cannot_load,
    jar,
    java_on_linux,
    java_on_windows,
    loader_cache,
    mach_o_bundle,
    npm_package,
)
from doctor.reports.machines import Case


def an_n_edition_has_no_media_foundation(windows):
    """AUTOMATIC1111/stable-diffusion-webui#11657

    OpenCV imports the Media Foundation DLLs, which the N editions of Windows leave out.
    Adding the Media Feature Pack fixed it.
    """
    key = r"[Software\\Microsoft\\Windows NT\\CurrentVersion] 1"
    put(windows.root.parent / "system.reg", f'{key}\n"EditionID"="ProfessionalN"\n"ProductName"="Windows 10 Pro N"\n')
    app = r"C:\Users\user\stable-diffusion-webui"
    packages = windows.python(rf"{app}\venv", "3.10")
    windows.file(rf"{app}\venv\python3.dll")
    media = {"MFPlat.DLL": ["MFStartup"], "MF.dll": ["MFEnumDeviceSources"]}
    media["MFReadWrite.dll"] = ["MFCreateSourceReaderFromURL"]
    windows.file(rf"{packages}\cv2\cv2.pyd", {"python3.dll": ["f"], **media}, ["PyInit_cv2"])
    windows.wheel(packages, "opencv_python", "4.8.0.74", ["cv2/cv2.pyd"])
    message = (
        f'  File "{packages}\\cv2\\__init__.py", line 153, in bootstrap\n'
        "ImportError: DLL load failed while importing cv2: The specified module could not be found."
    )
    cause, fix = r"MFPlat|\bMF\.dll|MFReadWrite|Media Foundation", r"Media ?Feature ?Pack"
    return Case(rf"{app}\venv", message, cause, fix, folder=app)


def an_extension_uses_the_other_cpp_string_abi(linux):
    """huggingface/open-r1#684

    The flash-attn wheel was built with the C++11 string ABI, and torch 2.6.0 with the old one.
    Going back to flash-attn 2.7.4.post1 fixed it.
    """
    prefix, stem = "/home/user/miniconda3/envs/openr1", "_ZN3c105ErrorC2ENS_14SourceLocationE"
    packages, extension = linux.python(prefix), "flash_attn_2_cuda.cpython-311-x86_64-linux-gnu.so"
    symbol = f"{stem}NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
    files = ["torch/lib/libc10.so", "torch/_C.cpython-311-x86_64-linux-gnu.so"]
    linux.library(f"{packages}/{files[0]}", defines=[f"{stem}Ss"])
    linux.library(f"{packages}/{files[1]}", ["libc10.so"], defines=["PyInit__C"], rpath="$ORIGIN/lib")
    linux.wheel(packages, "torch", "2.6.0", files)
    linux.library(f"{packages}/{extension}", ["libc10.so"], defines=["PyInit_flash_attn_2_cuda"], calls=[symbol])
    interface = "flash_attn/flash_attn_interface.py"
    put(linux / packages / interface, "import torch\nimport flash_attn_2_cuda as flash_attn_gpu\n")
    linux.wheel(packages, "flash_attn", "2.8.0.post2", [extension, interface])
    put(linux / "/home/user/open-r1/train.py", "import flash_attn\n")
    message = (
        f'  File "{packages}/{interface}", line 2, in <module>\n'
        f"ImportError: {packages}/{extension}: undefined symbol: {symbol}"
    )
    cause = r"(?=.*flash.attn).*(\bABI\b|CXX11_ABI|libc10|torch)"
    fix = r"CXX11_?ABI|2\.7\.4|(build|compile|wheel|version).*torch|no-build-isolation|torch\s*[>=]=\s*2\.7"
    return Case(prefix, message, cause, fix, folder="/home/user/open-r1")


def the_native_dll_lacks_the_bindings_function(windows, dotnet):
    """CoolProp/CoolProp#718

    The deployed CoolProp.dll does not export a function that the C# binding calls.
    A newer build of the DLL fixed it.
    """
    app = r"C:\inetpub\calculator\bin"
    dotnet.application(windows / app, [("CoolProp", "CSharp_HAPropsSI")], {})
    windows.file(rf"{app}\CoolProp.dll", exports=["CSharp_PropsSI", "CSharp_Props1SI"], version="5.0.8")
    message = (
        "System.EntryPointNotFoundException: Unable to find an entry point named 'CSharp_HAPropsSI' in DLL 'CoolProp'."
    )
    cause, fix = r"(?=.*CoolProp\.dll).*CSharp_HAPropsSI", r"updat|upgrad|newer|match|same (version|release)|5\.1\.1"
    return Case(app, message, cause, fix, folder=app)


def dll_import_names_libdl_without_its_version(linux, dotnet):
    """XieJJ99/brotli.net#24

    The binding asks for libdl.so, and the system has only libdl.so.2.
    Importing libdl.so.2, or linking the short name to it, fixes it.
    """
    linux.program("/usr/share/dotnet/dotnet")
    linux.library(f"{linux.LIBRARIES}/libdl.so.2", ["libc.so.6"])
    linux.library(f"{linux.LIBRARIES}/libc.so.6", defines=["puts", "dlopen"], version=["GLIBC_2.2.5", "GLIBC_2.36"])
    native = "runtimes/linux/native/brolib_x64.so"
    linux.library(f"/app/{native}", defines=["BrotliEncoderCreateInstance"])
    dotnet.application(linux / "/app", [("libdl.so", "dlopen")], {"Brotli.NET/2.1.1": [native]})
    message = dotnet_cannot_load("libdl.so", "liblibdl.so: cannot open shared object file: No such file or directory")
    return Case("/app", message, r"libdl\.so", r"libdl\.so\.2", folder="/app")


def a_dependency_is_unpacked_under_a_random_name(windows):
    """microsoft/onnxruntime#2892

    The jar unpacks onnxruntime.dll under a random name, so the JNI DLL cannot find it.
    Putting a copy with the real name on PATH fixed it.
    """
    app, temp, path = r"C:\work\sample", r"C:\Users\user\AppData\Local\Temp", java_on_windows(windows, "1.8.0_231")
    jni = rf"{temp}\onnxruntime4j_jni2846808251558359431.dll"
    core = windows.file(rf"{temp}\onnxruntime4620205959932865852.dll", exports=["OrtGetApiBase"])
    export = "Java_ai_onnxruntime_OnnxRuntime_initialiseAPIBase"
    binding = windows.file(jni, {"onnxruntime.dll": ["OrtGetApiBase"]}, [export])
    files = {"lib/onnxruntime.dll": core.read_bytes(), "lib/onnxruntime4j_jni.dll": binding.read_bytes()}
    jar(windows / app / "onnxruntime4j-1.1.0-with-binaries.jar", files)
    message = f"java.lang.UnsatisfiedLinkError: {jni}: Can't find dependent libraries"
    fix = r"(?=.*onnxruntime\.dll).*((?-i:PATH)|name|copy|beside|next to|same folder)"
    return Case(app, message, r"onnxruntime\.dll", fix, path=path, folder=app)


def a_jar_unpacks_into_a_noexec_tmp(linux):
    """xerial/sqlite-jdbc#571

    The driver unpacks its library into /tmp, which is mounted noexec.
    Pointing java.io.tmpdir at another folder fixed it.
    """
    java_on_linux(linux, "/usr/lib/jvm/jre-1.8.0", "1.8.0_171")
    app, library = "/home/user/reports", "/tmp/sqlite-3.32.3.2-5d0c2a1e-77b3-4c19-9f40-1be6a83c02d7-libsqlitejdbc.so"
    built = linux.library(library, ["libc.so.6"], soname="libsqlitejdbc.so", defines=["JNI_OnLoad"])
    files = {"org/sqlite/native/Linux/x86_64/libsqlitejdbc.so": built.read_bytes()}
    jar(linux / app / "lib/sqlite-jdbc-3.32.3.2.jar", files)
    mounts = "/dev/sda1 / xfs rw,relatime 0 0\ntmpfs /tmp tmpfs rw,nosuid,nodev,noexec 0 0\n"
    for file in ("/etc/fstab", "/proc/mounts", "/proc/self/mounts"):
        put(linux / file, mounts)
    info = "1 0 8:1 / / rw,relatime - xfs /dev/sda1 rw\n2 1 0:30 / /tmp rw,nosuid,nodev,noexec - tmpfs tmpfs rw\n"
    put(linux / "/proc/self/mountinfo", info)
    message = (
        f"java.lang.UnsatisfiedLinkError: {library}: {library}: failed to map segment from shared object: "
        "Operation not permitted"
    )
    return Case(app, message, r"noexec", r"java\.io\.tmpdir|org\.sqlite\.tmpdir|remount", folder=app)


def an_electron_app_for_windows_was_packaged_on_macos(windows):
    """atom/node-spellchecker#65

    The app was packaged on macOS, so its addon is a macOS binary.
    Building the Windows package on Windows fixed it.
    """
    app = r"C:\Users\user\AppData\Local\Programs\Writer"
    package = rf"{app}\resources\app\node_modules\spellchecker"
    addon = rf"{package}\build\Release\spellchecker.node"
    windows.file(rf"{app}\node.dll", exports=["node_module_register"])
    windows.file(rf"{app}\Writer.exe", {"node.dll": ["node_module_register"]}, (), program=True)
    put(windows / app / "version", "v1.4.10")
    npm_package(windows / app / "resources/app", "writer", "1.0.0", dependencies={"spellchecker": "^3.3.1"})
    npm_package(windows / package, "spellchecker", "3.3.1", gypfile=True)
    put(windows / addon, mach_o_bundle())
    message = f"Uncaught Error: %1 is not a valid Win32 application.\n\\\\?\\{addon}"
    cause = r"(?=.*spellchecker).*(Mach-O|macOS|darwin)"
    fix = r"(build|built|install|package).*(Windows|win32)|Windows (build|version)|rebuild|npm (install|ci)"
    return Case(app, message, cause, fix, folder=app)


def an_addon_named_musl_is_linked_to_glibc(linux):
    """icebear0828/codex-proxy#810

    The addon has musl in its name, but was linked against glibc, which Alpine lacks.
    Building it inside Alpine fixed it.
    """
    alpine(linux, "3.22.1", "/usr/local/bin/node", defines=["napi_create_function"])
    addon = "/app/native/codex-tls.linux-x64-musl.node"
    needs = {"libc.so.6": "GLIBC_2.34", "ld-linux-x86-64.so.2": None}
    linux.library(addon, needs, defines=["napi_register_module_v1"], calls=["puts"])
    npm_package(linux / "/app", "codex-proxy", "2.0.0")
    put(linux / "/app/native/index.js", "module.exports = require('./codex-tls.linux-x64-musl.node');\n")
    message = f"Error: Error loading shared library ld-linux-x86-64.so.2: No such file or directory (needed by {addon})"
    fix = r"(build|built|compile).*(musl|Alpine)|musl (build|version)|Debian|glibc.*image|image.*glibc|gcompat"
    return Case("/app", message, r"(?=.*codex-tls).*glibc", fix, folder="/app")


def perls_libstdcpp_comes_first_on_path(windows):
    """ginkgo-project/ginkgo#1073

    Strawberry Perl's older libstdc++-6.dll comes before the compiler's on PATH.
    Moving the right folder to the front of PATH fixed it.
    """
    build, old, new = r"C:\work\ginkgo\build", r"C:\Strawberry\c\bin", r"C:\Program Files\Git\mingw64\bin"
    symbols = ["_Znwy", "_ZSt28__throw_bad_array_new_lengthv"]
    for folder, exports in ((old, symbols[:1]), (new, symbols)):
        windows.file(rf"{folder}\libgcc_s_seh-1.dll")
        windows.file(rf"{folder}\libstdc++-6.dll", ["libgcc_s_seh-1.dll"], exports)
    program = rf"{build}\core\test\base\array.exe"
    windows.file(program, {"libstdc++-6.dll": symbols, "libgcc_s_seh-1.dll": ["f"]}, (), program=True)
    message = "1/1 Test #1: core/test/base/array .............Exit code 0xc0000139\n***Exception:   0.02 sec"
    cause, fix = r"(?=.*libstdc\+\+-6).*Strawberry", r"(?-i:PATH)|copy.*mingw64|-static"
    return Case(program, message, cause, fix, path=rf"C:\Windows\System32;{old};{new}", folder=build)


def ldconfig_was_not_run_after_make_install(linux):
    """KejPi/AbracaDABra#101

    The library was installed into /usr/local/lib after the loader's cache was last written.
    Running ldconfig fixed it.
    """
    loader_cache(linux, [])
    linux.library("/usr/local/lib/libdabsdr.so.2.4.0", soname="libdabsdr.so.2")
    (linux / "/usr/local/lib/libdabsdr.so.2").symlink_to("libdabsdr.so.2.4.0")
    linux.program("/usr/local/bin/AbracaDABra", ["libdabsdr.so.2", "libc.so.6"])
    build = "/home/user/apps/AbracaDABra/build"
    put(linux / build / "install_manifest.txt", "/usr/local/bin/AbracaDABra\n/usr/local/lib/libdabsdr.so.2\n")
    message = (
        "AbracaDABra: error while loading shared libraries: libdabsdr.so.2: cannot open shared object file: "
        "No such file or directory"
    )
    cause, fix = r"(?=.*libdabsdr).*(/usr/local/lib|cache)", r"ldconfig|LD_LIBRARY_PATH.*/usr/local/lib"
    return Case("/usr/local/bin/AbracaDABra", message, cause, fix, folder=build)
