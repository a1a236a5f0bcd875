"""Each function rebuilds one public report, which its docstring names."""

from doctor.files import put
from doctor.pe_files import pe_file
from doctor.reports.hosts import (
    dotnet_cannot_load,
    framework_program,
    jar,
    java_class,
    java_on_linux,
    java_on_windows,
    jna_class,
    loader_cache,
    npm_package,
)
from doctor.reports.machines import Case


def a_ctypes_dll_needs_intels_fortran_runtime(windows):
    """Deltares/imod_coupler#48

    The model's DLL needs Intel's compiler runtime, which is not installed.
    Installing Intel's redistributable libraries fixed it.
    """
    prefix, app = r"C:\Python39", r"C:\models\coupler"
    windows.python(prefix, "3.9")
    dll = rf"{app}\kernels\MetaSWAP.dll"
    windows.file(dll, ["libifcoremd.dll", "libmmd.dll"], ["initialize"])
    put(windows / app / "run.py", f'import ctypes\nctypes.CDLL(r"{dll}")\n')
    message = (
        f"FileNotFoundError: Could not find module '{dll}' (or one of its dependencies). "
        "Try using the full path with constructor syntax."
    )
    return Case(app, message, r"libifcoremd|libmmd", r"Intel|oneAPI", path=prefix, folder=app)


def an_extension_needs_a_library_in_a_sibling_folder(linux):
    """xhs/librtcdc#23

    The library was built in src and never installed, so the extension does not find it.
    Setting LD_LIBRARY_PATH to that folder fixed it.
    """
    project = "/home/user/librtcdc"
    linux.python("/usr", "2.7")
    linux.library(f"{project}/src/librtcdc.so", defines=["rtcdc_loop"])
    linux.library(f"{project}/python/pyrtcdc.so", ["librtcdc.so"], defines=["initpyrtcdc"], calls=["rtcdc_loop"])
    put(linux / project / "python/example.py", "import pyrtcdc\n")
    message = (
        '  File "./example.py", line 1, in <module>\n    import pyrtcdc\n'
        "ImportError: librtcdc.so: cannot open shared object file: No such file or directory"
    )
    fix = r"(?=.*\bsrc\b).*(LD_LIBRARY_PATH|rpath|runpath|ld\.so\.conf)"
    return Case(project, message, r"librtcdc\.so", fix, folder=f"{project}/python")


def a_wrapper_comes_without_its_native_dll(windows, dotnet):
    """JohnnyCrazy/DX9-Overlay-API-Wrapper#3

    The wrapper's native DLL comes from another project and was never put beside the program.
    Copying it there and building for x86 fixed it.
    """
    app = r"C:\Users\user\source\TestConsole\bin\Debug"
    framework_program(dotnet, windows / app / "TestConsole.exe", [("dx9_overlay.dll", "TextCreate")])
    message = (
        "System.DllNotFoundException: Unable to load DLL 'dx9_overlay.dll': "
        "The specified module could not be found. (Exception from HRESULT: 0x8007007E)"
    )
    return Case(app, message, r"dx9_overlay", r"copy|\bput\b|place|beside|next to|\bship\b", folder=app)


def a_package_expects_the_systems_plplot(linux, dotnet):
    """mdfarragher/DSC#1

    The package has no PLplot library for Linux, and the system has none either.
    Installing the distribution's PLplot packages, with libplplot-dev, fixed it.
    """
    project, native = "/home/user/Dev/LoadingData", "runtimes/win-x64/native/plplot.dll"
    app = f"{project}/bin/Debug/netcoreapp3.0"
    linux.program("/usr/share/dotnet/dotnet")
    put(linux / app / native, pe_file(exports=["c_plmkstrm"]))
    dotnet.application(linux / app, [("plplot", "c_plmkstrm")], {"PLplot/5.13.7": [native]})
    message = dotnet_cannot_load("plplot", "libplplot: cannot open shared object file: No such file or directory")
    return Case(project, message, r"plplot", r"libplplot-dev|(install|apt).*plplot", folder=project)


def jna_opens_a_dll_that_needs_the_debug_runtime(windows):
    """java-native-access/jna#364

    The DLL was linked to the debug runtime's DLLs, which a machine without Visual Studio lacks.
    Linking the runtime statically fixed it.
    """
    app, path = r"C:\apps\gateway", java_on_windows(windows, "1.8.0_20")
    windows.file(rf"{app}\MyTestDLL.dll", ["MSVCR120D.dll"], ["add"])
    jar(windows / app / "gateway.jar", jna_class("gateway/Bridge", "MyTestDLL"))
    jar(windows / app / "jna-4.1.0.jar", {"com/sun/jna/win32-x86-64/jnidispatch.dll": pe_file(exports=["JNI_OnLoad"])})
    message = (
        "java.lang.UnsatisfiedLinkError: Unable to load library 'MyTestDLL': "
        "Can't obtain InputStream for win32-x86-64/MyTestDLL.dll"
    )
    return Case(app, message, r"MSVCR120D", r"release|/MT|static", path=f"{path};{app}", folder=app)


def a_jni_library_needs_libmawt_from_a_subfolder_of_java(linux):
    """cruzdb/zlog#143

    The JNI library is linked to libmawt.so, which is in a folder of the JRE that nothing searches.
    Adding that folder to LD_LIBRARY_PATH fixed it.
    """
    home, app = "/usr/lib/jvm/java-7-openjdk-amd64", "/src/src/java"
    java_on_linux(linux, home, "1.7.0_131")
    linux.library(f"{home}/jre/lib/amd64/xawt/libmawt.so")
    native, exports = f"{app}/native/libzlogjni.so.1.0.0", ["Java_com_cruzdb_Log_open"]
    linux.library(native, ["libmawt.so", "libjvm.so"], soname="libzlogjni.so.1", defines=exports)
    (linux / app / "native/libzlogjni.so").symlink_to("libzlogjni.so.1.0.0")
    jar(linux / app / "zlog.jar", java_class("com/cruzdb/Log", "zlogjni"))
    put(linux / app / "test.sh", f"#!/bin/sh\njava -Djava.library.path={app}/native -cp zlog.jar com.cruzdb.Log\n")
    message = (
        f"java.lang.UnsatisfiedLinkError: {native}: libmawt.so: "
        "cannot open shared object file: No such file or directory"
    )
    fix = r"(?=.*xawt).*(LD_LIBRARY_PATH|rpath|runpath|ld\.so\.conf)|as-needed|remove-needed"
    return Case(app, message, r"libmawt\.so", fix, folder=app)


def a_64_bit_addon_in_a_32_bit_electron(windows):
    """wouterverweirder/kinect2#42

    The addon was built for x64, and the project's Electron is for x86.
    Building it again for x86 fixed it.
    """
    app, node, host = r"C:\Users\user\myapp", r"C:\Program Files\nodejs", {"node.exe": ["node_module_register"]}
    electron, package = rf"{app}\node_modules\electron", rf"{app}\node_modules\edge-atom-shell"
    (windows / r"C:\Windows\SysWOW64").mkdir()
    windows.file(rf"{node}\node.exe", exports=host["node.exe"], program=True, version="6.9.5")
    dependencies = {"edge-atom-shell": "^5.0.1", "electron": "1.4.15"}
    npm_package(windows / app, "myapp", "1.0.0", scripts={"start": "electron ."}, dependencies=dependencies)
    npm_package(windows / electron, "electron", "1.4.15")
    put(windows / electron / "dist/version", "v1.4.15")
    windows.file(rf"{electron}\dist\node.dll", exports=host["node.exe"], architecture="x86")
    windows.file(rf"{electron}\dist\electron.exe", {"node.dll": host["node.exe"]}, (), program=True, architecture="x86")
    npm_package(windows / package, "edge-atom-shell", "5.0.1", gypfile=True)
    windows.file(rf"{package}\build\Release\edge.node", {"node.dll": host["node.exe"]}, ())
    message = f"Error: %1 is not a valid Win32 application.\n\\\\?\\{package}\\build\\Release\\edge.node"
    cause, fix = r"(?=.*edge\.node).*(x64|64.bit|x86.64)", r"ia32|x86|32.bit|electron.rebuild|(x64|64.bit).*electron"
    return Case(app, message, cause, fix, path=node, folder=app)


def node_modules_from_windows_were_copied_to_linux(linux):
    """SOHU-Co/kafka-node#221

    The addon was built on the developer's Windows machine and deployed with the project.
    Installing the package again on the server fixed it.
    """
    app = "/home/user/M2Service"
    package = f"{app}/node_modules/kafka-node/node_modules/snappy"
    linux.program("/usr/bin/node", defines=["node_module_register"])
    npm_package(linux / app, "m2service", "1.0.0", dependencies={"kafka-node": "^0.2.27"})
    npm_package(linux / app / "node_modules/kafka-node", "kafka-node", "0.2.27", dependencies={"snappy": "^3.0.7"})
    npm_package(linux / package, "snappy", "3.2.2", gypfile=True)
    put(linux / package / "build/Release/binding.node", pe_file({"node.exe": ["node_module_register"]}, ()))
    message = f"Error: {package}/build/Release/binding.node: invalid ELF header"
    fix = r"npm (rebuild|install|ci)|reinstall|rebuild|install.*again"
    return Case(app, message, r"(?=.*(binding\.node|snappy)).*Windows", fix, folder=app)


def a_release_leaves_out_the_mingw_runtime(windows):
    """braycarlson/alphares#14

    The program was released without the MinGW runtime DLL that it imports.
    A new release that does not lack it fixed it.
    """
    app = r"C:\Users\user\Downloads"
    windows.file(rf"{app}\alphares.exe", ["libgcc_s_seh-1.dll"], (), program=True)
    message = (
        "The code execution cannot proceed because libgcc_s_seh-1.dll was not found. "
        "Reinstalling the program may fix this problem."
    )
    fix = r"static|mingw|msys2|(copy|ship).*libgcc"
    return Case(rf"{app}\alphares.exe", message, r"libgcc_s_seh-1", fix, folder=app)


def ldconfig_was_not_run_after_make_install(linux):
    """rpmohn/a4#13

    The library is in /usr/local/lib, but the loader's cache is from before it was installed.
    Running ldconfig fixed it.
    """
    linux.library("/usr/local/lib/libtickit.so.3.0.0", soname="libtickit.so.3")
    (linux / "/usr/local/lib/libtickit.so.3").symlink_to("libtickit.so.3.0.0")
    for folder in ("/usr/local/bin", "/home/user/a4"):
        linux.program(f"{folder}/a4", ["libtickit.so.3", "libc.so.6"])
    loader_cache(linux, [])
    message = (
        "a4: error while loading shared libraries: libtickit.so.3: "
        "cannot open shared object file: No such file or directory"
    )
    fix = r"ldconfig|LD_LIBRARY_PATH.*/usr/local/lib"
    return Case("/usr/local/bin/a4", message, r"libtickit\.so\.3", fix, folder="/home/user/a4")
