"""Each function rebuilds one public report, which its docstring names."""

from doctor.files import put
from doctor.reports.hosts import (
    dotnet_cannot_load,
    jar,
    java_class,
    java_on_linux,
    java_on_windows,
    loader_cache,
    npm_package,
    replace_glibc,
)
from doctor.reports.machines import Case


def an_old_pywintypes_in_system32_hides_the_wheels(windows):
    """mhammond/pywin32#1406

    An earlier install left its pywintypes37.dll in System32, which Windows searches before the wheel's folder.
    Removing that copy, or replacing it through the postinstall script, fixes it.
    """
    prefix, dll, new = r"C:\Python37", "pywintypes37.dll", "?PyWinObject_AsHANDLE@@YAHPEAU_object@@PEAPEAX@Z"
    packages, files = windows.python(prefix, "3.7"), ["win32/win32api.pyd", f"pywin32_system32/{dll}", "pywin32.pth"]
    windows.file(rf"{packages}\{files[0]}", {"python37.dll": ["f"], dll: ["f", new]}, ["PyInit_win32api"])
    windows.file(rf"{packages}\{files[1]}", ["python37.dll"], ["f", new], version="3.7.225.0")
    windows.file(rf"C:\Windows\System32\{dll}", ["python37.dll"], version="3.7.223.0")
    folder = 'os.path.join(sitedir,"pywin32_system32")'
    put(windows / packages / files[2], f'win32\nwin32\\lib\nimport os;os.environ["PATH"]+=";"+{folder}\n')
    windows.wheel(packages, "pywin32", "225", files)
    put(windows / r"C:\Users\user\reports\export.py", "import win32api\n")
    message = (
        '  File "export.py", line 1, in <module>\n    import win32api\n'
        "ImportError: DLL load failed: The specified procedure could not be found."
    )
    cause = r"(?=.*pywintypes37).*Windows.System32"
    fix = r"postinstall|(remove|delete|rename|replace|update).*(System32|pywintypes37)"
    return Case(prefix, message, cause, fix, path=prefix, folder=r"C:\Users\user\reports")


def an_ide_starts_python_without_the_library_path(linux):
    """lijx10/USIP#8

    The extension needs PCL, which is in a private folder that the IDE's process does not search.
    Setting LD_LIBRARY_PATH in the run configuration fixed it.
    """
    prefix, pcl, extension = "/home/user/venv", "/home/user/pcl-1.9/lib", "PCLKeypoint.cpython-36m-x86_64-linux-gnu.so"
    packages = linux.python(prefix, "3.6")
    linux.library(f"{pcl}/libpcl_surface.so.1.9.1", soname="libpcl_surface.so.1.9")
    (linux / pcl / "libpcl_surface.so.1.9").symlink_to("libpcl_surface.so.1.9.1")
    linux.library(f"{packages}/{extension}", ["libpcl_surface.so.1.9"], defines=["PyInit_PCLKeypoint"])
    linux.wheel(packages, "PCLKeypoint", "0.0.1", [extension])
    put(linux / "/home/user/USIP/save_keypoints.py", "import PCLKeypoint\n")
    message = (
        '  File "/home/user/USIP/save_keypoints.py", line 1, in <module>\n    import PCLKeypoint\n'
        "ImportError: libpcl_surface.so.1.9: cannot open shared object file: No such file or directory"
    )
    fix = r"LD_LIBRARY_PATH|ld\.so\.conf|rpath|runpath"
    return Case(prefix, message, r"libpcl_surface\.so\.1\.9", fix, folder="/home/user/USIP")


def a_server_lacks_the_runtime_of_a_packages_dll(windows, dotnet):
    """microsoft/BlingFire#180

    The native DLL needs the Visual C++ runtime, which the developer's machine has and the server does not.
    Installing the redistributable fixed it.
    """
    app = r"C:\Services\Tokenizer"
    windows.file(r"C:\Program Files\dotnet\dotnet.exe", program=True)
    dotnet.application(windows / app, [("blingfiretokdll", "TextToSentences")], {})
    imports = ["MSVCP140.dll", "VCRUNTIME140.dll", "VCRUNTIME140_1.dll"]
    windows.file(rf"{app}\blingfiretokdll.dll", imports, ["TextToSentences"])
    message = (
        "System.DllNotFoundException: Unable to load DLL 'blingfiretokdll' or one of its dependencies: "
        "The specified module could not be found. (0x8007007E)"
    )
    return Case(app, message, r"msvcp140|vcruntime140", r"redist", path=r"C:\Program Files\dotnet", folder=app)


def dll_import_names_a_link_that_only_the_dev_package_has(linux, dotnet):
    """imazen/imageflow-dotnet#10

    The code imports libdl.so, and the runtime image has only libdl.so.2.
    Installing libc6-dev, which adds the link, fixed it.
    """
    replace_glibc(linux, 27)
    linux.program("/usr/share/dotnet/dotnet")
    linux.library(f"{linux.LIBRARIES}/libdl.so.2", defines=["dlopen", "dlerror"])
    native = "runtimes/linux-x64/native/libimageflow.so"
    linux.library(f"/app/{native}", defines=["imageflow_context_create"])
    packages = {"Imageflow.NativeRuntime.ubuntu_18_04-x86_64/1.1.0-rc18": [native]}
    dotnet.application(linux / "/app", [("libdl.so", "dlopen")], packages)
    message = dotnet_cannot_load("libdl.so", "liblibdl.so: cannot open shared object file: No such file or directory")
    return Case("/app", message, r"libdl\.so", r"libc6-dev|libdl\.so\.2", folder="/app")


def a_dependency_of_a_jni_dll_needs_the_2012_runtime(windows):
    """zhoualbeart/conndesktop-win#11

    The OpenSSL DLLs behind the JNI DLL import MSVCR110.dll, which the machine lacks.
    Copying that DLL into their folder fixed it.
    """
    app, path = r"C:\thinclient", java_on_windows(windows, "1.8.0_161")
    native = rf"{app}\loadlibrary"
    windows.file(rf"{path}\msvcr100.dll")
    windows.file(rf"{native}\libeay32.dll", ["MSVCR110.dll"])
    windows.file(rf"{native}\ssleay32.dll", ["LIBEAY32.dll", "MSVCR110.dll"])
    imports = ["SSLEAY32.dll", "LIBEAY32.dll", "MSVCR100.dll"]
    windows.file(rf"{native}\conndesktop-win.dll", imports, ["Java_client_Desktop_connect"])
    jar(windows / app / "thinclient.jar", java_class("client/Desktop", "conndesktop-win"))
    message = rf"java.lang.UnsatisfiedLinkError: {native}\conndesktop-win.dll: Can't find dependent libraries"
    return Case(app, message, r"MSVCR110", r"2012|copy.*MSVCR110", path=f"{path};{native}", folder=app)


def java_library_path_does_not_reach_a_dependency(linux):
    """zeromq/jzmq#43

    Java finds the JNI library in /usr/local/lib, but the loader does not find libzmq beside it.
    Loading zmq before jzmq fixed it.
    """
    app, lib = "/home/user/broker", "/usr/local/lib"
    java_on_linux(linux, "/usr/lib/jvm/java-6-openjdk", "1.6.0_22")
    linux.library(f"{lib}/libzmq.so.1.0.0", soname="libzmq.so.1", defines=["zmq_init"])
    linux.library(f"{lib}/libjzmq.so.0.0.0", ["libzmq.so.1"], soname="libjzmq.so.0", defines=["Java_org_zeromq_ZMQ_v"])
    for link in ("libzmq.so", "libzmq.so.1", "libjzmq.so", "libjzmq.so.0"):
        (linux / lib / link).symlink_to("libjzmq.so.0.0.0" if "jzmq" in link else "libzmq.so.1.0.0")
    loader_cache(linux, [])
    jar(linux / app / "zmq.jar", java_class("org/zeromq/ZMQ", "jzmq"))
    put(linux / app / "run.sh", f"#!/bin/sh\njava -Djava.library.path={lib} -cp zmq.jar:. Broker\n")
    message = (
        f"java.lang.UnsatisfiedLinkError: {lib}/libjzmq.so.0.0.0: libzmq.so.1: "
        "cannot open shared object file: No such file or directory"
    )
    fix = r"ldconfig|LD_LIBRARY_PATH|rpath|runpath|loadLibrary\(.zmq"
    return Case(app, message, r"libzmq\.so\.1", fix, folder=app)


def an_addon_needs_openssl_from_a_folder_off_path(windows):
    """kelektiv/node.bcrypt.js#170

    The addon imports libeay32.dll, which is only in OpenSSL's own folder.
    Making that DLL reachable, such as by a copy beside the addon, fixes it.
    """
    app, node, host = r"C:\Users\user\login", r"C:\Program Files\nodejs", {"node.exe": ["node_module_register"]}
    addon = rf"{app}\node_modules\bcrypt\build\Release\bcrypt_lib.node"
    windows.file(rf"{node}\node.exe", exports=host["node.exe"], program=True, version="0.10.12")
    windows.file(r"C:\OpenSSL-Win64\bin\libeay32.dll", exports=["RAND_bytes"], version="1.0.1.5")
    npm_package(windows / app, "login", "1.0.0", dependencies={"bcrypt": "0.7.5"})
    npm_package(windows / app / "node_modules/bcrypt", "bcrypt", "0.7.5", gypfile=True)
    windows.file(addon, {**host, "LIBEAY32.dll": ["RAND_bytes"]}, ["bcrypt_lib_module"])
    message = f"Error: The specified module could not be found.\n{addon}"
    return Case(app, message, r"libeay32", r"OpenSSL|copy.*libeay32", path=node, folder=app)


def an_addons_library_is_not_in_the_loaders_cache(linux):
    """janez87/node-crf#2

    CRF++ was installed into /usr/local/lib, where the loader does not find it.
    Putting that folder in LD_LIBRARY_PATH fixed it.
    """
    app = "/home/user/tagger"
    linux.program("/usr/bin/node", defines=["node_module_register"])
    linux.library("/usr/local/lib/libcrfpp.so.0.0.0", soname="libcrfpp.so.0")
    (linux / "/usr/local/lib/libcrfpp.so.0").symlink_to("libcrfpp.so.0.0.0")
    loader_cache(linux, [])
    npm_package(linux / app, "tagger", "1.0.0", dependencies={"node-crf": "*"})
    npm_package(linux / app / "node_modules/node-crf", "node-crf", "0.1.0", gypfile=True)
    addon = f"{app}/node_modules/node-crf/build/Release/node-crf.node"
    linux.library(addon, ["libcrfpp.so.0"], calls=["node_module_register"])
    message = (
        "Error: libcrfpp.so.0: cannot open shared object file: No such file or directory\n"
        "    at Module.load (module.js:356:32)"
    )
    return Case(app, message, r"libcrfpp\.so\.0", r"ldconfig|LD_LIBRARY_PATH", folder=app)


def a_program_needs_a_newer_part_of_the_runtime(windows):
    """Sequal32/yourcontrols#1

    The program imports VCRUNTIME140_1.dll, which the machine lacks.
    Running the x64 redistributable's installer fixes it.
    """
    app = r"C:\Users\user\Downloads\YourControls"
    windows.file(r"C:\Windows\System32\vcruntime140.dll", version="14.12.25810.0")
    windows.file(rf"{app}\SimConnect.dll", ["VCRUNTIME140.dll", "VCRUNTIME140_1.dll"])
    imports = ["SimConnect.dll", "VCRUNTIME140.dll", "VCRUNTIME140_1.dll"]
    windows.file(rf"{app}\YourControls.exe", imports, (), program=True)
    message = (
        "The code execution cannot proceed because VCRUNTIME140_1.dll was not found. "
        "Reinstalling the program may fix this problem."
    )
    return Case(rf"{app}\YourControls.exe", message, r"vcruntime140_1", r"redist", folder=app)


def a_prefix_in_opt_is_unknown_to_the_loader(linux):
    """mentebinaria/readpe#130

    The library was installed below /opt, where the loader does not look.
    Linking it into a searched folder and running ldconfig fixed it.
    """
    lib = "/opt/pev/lib/libpe"
    linux.library(f"{lib}/libpe.so.1.0", soname="libpe.so.1")
    (linux / lib / "libpe.so.1").symlink_to("libpe.so.1.0")
    linux.program("/opt/pev/bin/peres", ["libpe.so.1", "libc.so.6"])
    loader_cache(linux, [])
    message = (
        "peres: error while loading shared libraries: libpe.so.1: "
        "cannot open shared object file: No such file or directory"
    )
    fix = r"(?=.*lib/libpe).*(LD_LIBRARY_PATH|ldconfig|ld\.so\.conf|rpath|runpath|\bln\b)"
    return Case("/opt/pev/bin/peres", message, r"libpe\.so\.1", fix, folder="/opt/pev")
