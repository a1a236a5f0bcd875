"""Each function rebuilds one public report, which its docstring names."""

from doctor.files import put
from doctor.reports.hosts import (
    dotnet_cannot_load,
    framework_program,
    jar,
    java_class,
    java_on_linux,
    java_on_windows,
    mach_o_bundle,
    npm_package,
    replace_glibc,
)
from doctor.reports.machines import Case


def an_older_openssl_in_system32_hides_condas(windows):
    """ContinuumIO/anaconda-issues#10823

    Windows takes the older OpenSSL DLLs of System32 before those of conda's Library folder.
    Removing the copies in System32 fixed it.
    """
    prefix, ssl, crypto = r"C:\Users\user\Miniconda3", "libssl-1_1-x64.dll", "libcrypto-1_1-x64.dll"
    windows.python(prefix, "3.7")
    symbols = ["SSL_new", "SSL_CTX_set_post_handshake_auth"]
    windows.file(rf"{prefix}\DLLs\_ssl.pyd", {ssl: symbols, crypto: ["f"], "python37.dll": ["f"]}, ["PyInit__ssl"])
    copies = [(rf"{prefix}\Library\bin", symbols, "1.1.1.2"), (r"C:\Windows\System32", symbols[:1], "1.1.0.7")]
    for folder, exports, version in copies:
        windows.file(rf"{folder}\{ssl}", [crypto], exports, version=version)
        windows.file(rf"{folder}\{crypto}", version=version)
    windows.conda_package(prefix, "openssl", "1.1.1b", [f"Library/bin/{ssl}", f"Library/bin/{crypto}"])
    windows.conda_package(prefix, "python", "3.7.3", ["python.exe", "python37.dll", "DLLs/_ssl.pyd"])
    message = (
        f'  File "{prefix}\\lib\\ssl.py", line 98, in <module>\n    import _ssl\n'
        "ImportError: DLL load failed: The specified procedure could not be found."
    )
    fix = r"(remove|delete|rename).*(System32|libssl)|copy.*DLLs|CONDA_DLL_SEARCH_MODIFICATION_ENABLE"
    path = rf"{prefix};{prefix}\Library\bin;C:\Windows\System32"
    return Case(prefix, message, r"System32.*libssl|libssl.*System32", fix, path=path, folder=r"C:\Users\user")


def a_wheels_library_asks_for_an_executable_stack(linux):
    """OpenNMT/CTranslate2#1849

    The wheel's library asks for an executable stack, which dlopen refuses since glibc 2.41.
    Going back to glibc 2.40 fixed it.
    """
    replace_glibc(linux, 41)
    project, name = "/home/user/speech", "libctranslate2-bc15bf3f.so.4.5.0"
    packages = linux.python(f"{project}/.venv", "3.12")
    files = [f"ctranslate2.libs/{name}", "ctranslate2/_ext.cpython-312-x86_64-linux-gnu.so"]
    linux.library(f"{packages}/{files[0]}", options=["-z", "execstack"])
    linux.library(f"{packages}/{files[1]}", [name], defines=["PyInit__ext"], rpath="$ORIGIN/../ctranslate2.libs")
    linux.wheel(packages, "ctranslate2", "4.5.0", files)
    message = (
        f'  File "{packages}/ctranslate2/__init__.py", line 21, in <module>\n'
        f"ImportError: {name}: cannot enable executable stack as shared object requires: Invalid argument"
    )
    cause, fix = r"(?=.*libctranslate2).*(exec\w* ?stack|GNU_STACK)", r"execstack|2\.40|ctranslate2\s*>"
    return Case(f"{project}/.venv", message, cause, fix, folder=project)


def prefer_32_bit_meets_a_64_bit_dll(windows, dotnet):
    """microsoft/Chakra-Samples#22

    The Any CPU program runs as a 32-bit process, and ChakraCore.dll is for x64.
    Setting the platform target to x64 fixed it.
    """
    app = r"C:\Users\user\source\HelloWorld\bin\Debug"
    calls = [("ChakraCore.dll", "JsCreateRuntime")]
    framework_program(dotnet, windows / app / "HelloWorld.exe", calls, platform="anycpu32bitpreferred")
    windows.file(rf"{app}\ChakraCore.dll", exports=["JsCreateRuntime"])
    message = (
        "System.BadImageFormatException: An attempt was made to load a program with an incorrect format. "
        "(Exception from HRESULT: 0x8007000B)"
    )
    cause, fix = r"(?=.*ChakraCore).*(x86|32.bit)", r"x64|64.bit|Prefer.?32|(x86|32.bit).*(ChakraCore|build)"
    return Case(app, message, cause, fix, folder=app)


def skia_needs_fontconfig(linux, dotnet):
    """mono/SkiaSharp#2653

    The container lacks fontconfig, which libSkiaSharp.so needs.
    Installing libfontconfig1 fixed it.
    """
    native, function = "runtimes/linux-x64/native/libSkiaSharp.so", "sk_colortype_get_default_8888"
    linux.program("/usr/share/dotnet/dotnet")
    linux.library(f"/app/{native}", ["libfontconfig.so.1", "libc.so.6"], defines=[function])
    packages = {"SkiaSharp.NativeAssets.Linux/2.88.8": [native]}
    dotnet.application(linux / "/app", [("libSkiaSharp", function)], packages)
    details = "liblibSkiaSharp: cannot open shared object file: No such file or directory"
    message = dotnet_cannot_load("libSkiaSharp", details)
    return Case("/app", message, r"libfontconfig\.so\.1", r"install.*fontconfig|NoDependencies", folder="/app")


def a_dll_beside_the_jar_is_not_on_the_library_path(windows):
    """microsoft/mssql-jdbc#1396

    The driver's DLL lies beside its jar, where System.loadLibrary does not look.
    It loads once its folder is on java.library.path.
    """
    app, name, path = r"C:\work\test", "mssql-jdbc_auth-8.2.2.x64", java_on_windows(windows, "11.0.8")
    loader = java_class("com/microsoft/sqlserver/jdbc/AuthenticationJNI", name)
    jar(windows / app / "lib" / "mssql-jdbc-8.2.2.jre8.jar", loader)
    export = "Java_com_microsoft_sqlserver_jdbc_AuthenticationJNI_SNISecInitPackage"
    windows.file(rf"{app}\lib\{name}.dll", exports=[export])
    put(windows / app / "run.bat", r"java -cp classes;lib\mssql-jdbc-8.2.2.jre8.jar JdbcConnectionTest %*")
    message = (
        f"java.lang.UnsatisfiedLinkError: no {name} in java.library.path: "
        rf"[{path}, C:\Windows\Sun\Java\bin, C:\Windows\system32, C:\Windows, {path}, .]"
    )
    cause, fix = r"(?=.*mssql-jdbc_auth).*test\\lib", r"java\.library\.path|(?-i:PATH)"
    return Case(app, message, cause, fix, path=path, folder=app, warns=True)


def a_jni_library_is_not_linked_to_what_it_calls(linux):
    """rh-jmc-team/jigawatts#3

    The JNI library calls into libcriu without listing it as needed.
    Preloading libcriu.so fixed it.
    """
    home, project = "/usr/lib/jvm/adoptopenjdk-8-openj9xl-amd64/jre", "/home/user/jigawatts"
    java_on_linux(linux, home, "1.8.0_282")
    linux.library(f"{linux.LIBRARIES}/libcriu.so.1", defines=["criu_init_opts"])
    (linux / linux.LIBRARIES / "libcriu.so").symlink_to("libcriu.so.1")
    name, export = "libCheckpointRestore.so", "Java_org_checkpoint_CheckpointRestore_saveTheWorldNative"
    built = linux.library(f"{project}/target/classes/{name}", ["libc.so.6"], defines=[export], calls=["criu_init_opts"])
    put(linux / "/tmp" / name, built.read_bytes())
    put(linux / project / "pom.xml", "<project><artifactId>jigawatts</artifactId></project>")
    message = f"{home}/bin/java: symbol lookup error: /tmp/{name}: undefined symbol: criu_init_opts"
    fix = r"LD_PRELOAD.*libcriu|-lcriu|add-needed.*libcriu|link.*libcriu"
    return Case(project, message, r"criu_init_opts", fix, folder=project, warns=True)


def an_addon_needs_the_visual_cpp_runtime(windows):
    """vercel/pkg#1135

    The addon is there, but the machine lacks the Visual C++ runtime that it imports.
    Installing the redistributable fixed it.
    """
    app, runtime = r"C:\Users\user\viewer", {"VCRUNTIME140.dll": ["memcpy"]}
    windows.file(rf"{app}\viewer.exe", exports=["napi_module_register"], program=True, version="16.15.0")
    windows.file(rf"{app}\glfw3.dll", {"KERNEL32.dll": ["Sleep"]}, ["glfwInit"])
    host = {"node.exe": ["napi_module_register"]}
    windows.file(rf"{app}\glfw.node", {"glfw3.dll": ["glfwInit"], **runtime}, (), delayed=host)
    message = f"Error: The specified module could not be found.\n\\\\?\\{app}\\glfw.node\n  code: 'ERR_DLOPEN_FAILED'"
    return Case(app, message, r"vcruntime140\.dll", r"redist", folder=app)


def node_modules_from_macos_in_a_container(linux):
    """lovell/farmhash#21

    The container mounts node_modules that were installed on another system, here macOS.
    Running npm install on the platform that runs the program fixes it.
    """
    app, package = "/quiz", "/quiz/node_modules/farmhash"
    linux.program("/usr/local/bin/node", defines=["node_module_register"])
    npm_package(linux / app, "quiz", "1.0.0", dependencies={"farmhash": "^2.1.0"})
    npm_package(linux / package, "farmhash", "2.1.0", gypfile=True)
    put(linux / package / "build/Release/farmhash.node", mach_o_bundle())
    message = f"Error: {package}/build/Release/farmhash.node: invalid ELF header"
    cause, fix = r"(?=.*farmhash).*(Mach-O|macOS|darwin)", r"npm (install|ci|rebuild)|dockerignore|reinstall"
    return Case(app, message, cause, fix, folder=app)


def a_manifest_asks_for_the_2008_runtime(windows):
    """KurtBestor/Hitomi-Downloader#621

    The program's manifest asks for Microsoft.VC90.CRT, which a fresh Windows lacks.
    The Visual C++ 2008 redistributable for x86 provides it.
    """
    app = r"C:\Tools\downloader"
    identity = 'name="Microsoft.VC90.CRT" version="9.0.21022.8" processorArchitecture="x86"'
    manifest = (
        '<assembly xmlns="urn:schemas-microsoft-com:asm.v1" manifestVersion="1.0"><dependency><dependentAssembly>'
        f'<assemblyIdentity type="win32" {identity} publicKeyToken="1fc8b3b9a1e18e3b"/>'
        "</dependentAssembly></dependency></assembly>"
    )
    imports = {"KERNEL32.dll": ["Sleep"]}
    windows.file(rf"{app}\downloader.exe", imports, (), program=True, architecture="x86", manifest=manifest)
    for folder in (r"C:\Windows\WinSxS\Manifests", r"C:\Windows\SysWOW64"):
        (windows / folder).mkdir(parents=True)
    message = (
        "The application has failed to start because its side-by-side configuration is incorrect. Please see the "
        "application event log or use the command-line sxstrace.exe tool for more detail."
    )
    return Case(rf"{app}\downloader.exe", message, r"VC90\.CRT", r"2008", folder=app)


def an_upgrade_replaced_the_icu_of_a_local_build(linux):
    """jgmenu/jgmenu#244

    The program was built against ICU 75, and an upgrade left only ICU 76.
    Building it again fixed it.
    """
    program = "/usr/local/lib/jgmenu/jgmenu-ob"
    linux.program(program, ["libxml2.so.2", "libicuuc.so.75", "libc.so.6"])
    linux.library(f"{linux.LIBRARIES}/libxml2.so.2", ["libicuuc.so.76"])
    linux.library(f"{linux.LIBRARIES}/libicuuc.so.76.1", soname="libicuuc.so.76")
    for name in ("libicuuc.so", "libicuuc.so.76"):
        (linux / linux.LIBRARIES / name).symlink_to("libicuuc.so.76.1")
    put(linux / "/home/user/.config/jgmenu/jgmenurc", "")
    message = (
        "jgmenu-ob: error while loading shared libraries: libicuuc.so.75: cannot open shared object file: "
        "No such file or directory"
    )
    fix = r"build|compile|libicu75|install.*icu\D*75"
    return Case(program, message, r"libicuuc\.so\.75", fix, folder="/home/user")
