"""Failures from public reports. Each is checked from its folder and from the message that the user sees."""

import json

import pytest

from doctor import installations as install
from doctor.command import Report
from doctor.elf_files import for_arm64
from doctor.files import fetched, put, put_files, snapshot
from doctor.pe_files import pe_file
from doctor.reported import ORT_CALL, dotnet_application
from suite import binaries
from support.build import parse

NUMPY = "numpy==1.26.4"
CUDA_11 = ["cublasLt64_11.dll", "cublas64_11.dll", "cufft64_10.dll", "cudart64_110.dll", "cudnn64_8.dll"]
ALTERED_SEARCH = 0x8
NOT_LOADED = """Unhandled Exception: System.TypeInitializationException: The type initializer for
'Microsoft.ML.OnnxRuntime.NativeMethods' threw an exception. ---> System.DllNotFoundException: Unable to load DLL
'onnxruntime': The specified module could not be found. (Exception from HRESULT: 0x8007007E)
   at Microsoft.ML.OnnxRuntime.NativeMethods.OrtGetApiBase()"""


def error_126(library):
    return (
        "[ErrorCode:RuntimeException] D:\\a\\_work\\1\\s\\onnxruntime\\core\\session\\provider_bridge_ort.cc:1106 "
        "onnxruntime::ProviderLibrary::Get [ONNXRuntimeError] : 1 : FAIL : LoadLibrary failed with error 126 "
        f'"" when trying to load "{library}"'
    )


class Examiner:
    """Checks a Wine prefix with --root. With `exe`, loadstone.exe does the work from within, and must find the same."""

    def __init__(self, doctor, windows, exe, host):
        self.doctor, self.windows, self.exe, self.host = doctor, windows, exe, host
        self.real = exe is not None
        self.path = ""

    def run(self, *arguments, folder=None):
        arguments = [*arguments, "--path", self.path]
        if not self.exe:
            return Report(
                json.loads(self.doctor.run(*arguments, "--root", self.windows.prefix, "--json", folder=folder).stdout)
            )
        words = [word if isinstance(word, str) else self.windows.spell(word) for word in arguments]
        _, output = self.windows.run(self.exe, "doctor", *words, "--json", folder=folder)
        return Report(json.loads(output.splitlines()[-1]))

    def check(self, *arguments, folder=None):
        report = self.run(*arguments, folder=folder)
        if self.exe:
            outside = self.doctor(
                *arguments, "--path", self.path, "--root", self.windows.prefix, folder=folder or self.windows.drive
            )
            assert json.dumps(report["findings"]).lower() == json.dumps(outside["findings"]).lower()
        return report

    def expect(self, target, pasted, errors, *options):
        """Returns the folder's report."""
        report = self.check(target, *options)
        assert report.errors == errors
        assert self.check("--error", pasted, *options, folder=target).errors == errors
        return report

    def assert_cured(self, target, works, *options, around=None):
        """`works` really tries it."""
        before = snapshot(around or target)
        assert not works()
        assert self.run(target, *options, "--fix", "--yes")["verdict"] == "loads"
        assert works()
        self.run(target, "--undo")
        assert snapshot(around or target) == before

    def maps(self, application, library, flags=ALTERED_SEARCH):
        """Whether Wine finds every file. A provider's initializer then fails, since no ONNX Runtime has called it."""
        program = put(application / "host.exe", self.host)
        error, _ = self.windows.load(program, library, flags, self.path)
        program.unlink()
        return error in ((0, 998, 1114) if "_providers_" in str(library) else (0,))


@pytest.fixture(params=["linux-build", pytest.param("windows-build-with-real-cuda", marks=pytest.mark.full)])
def examiner(request, doctor, windows, build_folder, load_library_exe):
    windows.install_runtime(install.vc_runtime())
    install.install_driver(windows)
    built = build_folder.with_name("windows-x64") / "bin" / "loadstone.exe"
    exe = None if request.param == "linux-build" else put(windows.drive / "tools" / "loadstone.exe", built)
    return Examiner(doctor, windows, exe, load_library_exe)


def run_python(windows, python, code, path=""):
    """With a model in m.onnx."""
    model = parse("g (float[1] x) => (float[1] y) { y = Relu(x) }", opset=17, ir_version=8)
    put(windows.drive / "m.onnx", model.SerializeToString())
    return windows.run(python, "-B", "-c", code, environment={"WINEPATH": path})


def imports_ort(windows, python):
    code = (
        "import onnxruntime as ort, numpy; print(ort.InferenceSession('m.onnx').run(None, {'x': numpy.ones(1, 'f')}))"
    )
    status, output = run_python(windows, python, code)
    return status == 0 and "array([1.]" in output


def cuda_error(examiner, python):
    code = "import onnxruntime as ort; ort.InferenceSession('m.onnx', providers=['CUDAExecutionProvider'])"
    # Its log is in UTF-16.
    return run_python(examiner.windows, python, code, examiner.path)[1].replace("\0", "")


def with_cuda(examiner, version, **options):
    folder = install.toolkit_folder(examiner.windows, version)
    install.install_cuda(folder, int(version[:2]), examiner.real and not options, **options)
    examiner.path = examiner.windows.spell(folder)
    return folder


def test_condas_old_runtime_wins_over_the_systems(examiner, windows):
    conda = install.install_conda(windows.drive / "conda", NUMPY, "onnxruntime==1.21.0")
    for folder in (conda, conda / "Library" / "bin"):
        for file in folder.glob("*140*.dll"):
            file.unlink()
        put_files(folder, install.vc_runtime(install.OLD_RUNTIME))
    pasted = (
        "ImportError: DLL load failed while importing onnxruntime_pybind11_state: "
        "A dynamic link library (DLL) initialization routine failed."
    )
    errors = {("old-vc-runtime", "MSVCP140.dll")}
    finding = examiner.expect(conda, pasted, errors).about("MSVCP140.dll")
    assert finding["found"] == [r"C:\conda\msvcp140.dll"]
    assert "installing the redistributable does not help" in finding["message"]
    assert "conda-forge::vs2015_runtime" in finding["fix"]
    _, traceback = run_python(windows, conda / "python.exe", "import onnxruntime")
    assert examiner.check("--error", traceback).errors == errors
    examiner.assert_cured(conda, lambda: imports_ort(windows, conda / "python.exe"))

    for folder in (conda, conda / "Library" / "bin"):
        put_files(folder, install.vc_runtime())
    assert examiner.check(conda).errors == set()
    assert imports_ort(windows, conda / "python.exe")


def test_two_packages_and_only_cuda_12(examiner, windows):
    venv = install.install_venv(windows.drive / "venv", NUMPY, "onnxruntime==1.17.1", "onnxruntime-gpu==1.17.1")
    with_cuda(examiner, "12.2")
    pasted = cuda_error(examiner, venv / "Scripts" / "python.exe")
    assert "error 126" in pasted
    report = examiner.expect(venv, pasted, {("wrong-version", name) for name in CUDA_11})
    finding = report.about("cublasLt64_11.dll")
    assert "belong to CUDA 11. This machine has CUDA 12.2" in finding["message"]
    assert finding["needed_by"][-1] == "onnxruntime_providers_cuda.dll"
    assert finding["found"] == [examiner.path + r"\cublasLt64_12.dll"]
    assert "install CUDA 11.8 beside 12.2" in finding["fix"]
    assert ("package-conflict", "onnxruntime_pybind11_state.pyd") in report.warnings

    with_cuda(examiner, "11.8")
    assert examiner.check(venv).errors == set()
    assert "error 126" not in cuda_error(examiner, venv / "Scripts" / "python.exe")


def test_the_plain_package_has_overwritten_the_gpu_one(examiner, windows):
    venv = install.install_venv(windows.drive / "venv", "onnxruntime-gpu==1.17.1", "onnxruntime==1.17.1")
    with_cuda(examiner, "11.8")
    report = examiner.check(venv)
    assert report.errors == {("package-conflict", "onnxruntime_pybind11_state.pyd")}
    assert "the files of onnxruntime won" in report["findings"][0]["message"]


def test_the_right_libraries_are_in_torch(examiner, windows):
    venv = install.install_venv(windows.drive / "venv", NUMPY, "onnxruntime-gpu==1.17.1")
    install.install_cuda(venv / "Lib" / "site-packages" / "torch" / "lib", 11, examiner.real)
    with_cuda(examiner, "12.2")
    python = venv / "Scripts" / "python.exe"
    report = examiner.expect(venv, cuda_error(examiner, python), {("not-on-search-path", name) for name in CUDA_11})
    assert report.about("cudnn64_8.dll")["fix"].startswith("import torch first")
    base = snapshot(windows.drive / "Python311")
    examiner.assert_cured(venv, lambda: "error 126" not in cuda_error(examiner, python))
    assert snapshot(windows.drive / "Python311") == base


def test_tensorrt_of_another_major_version(examiner, windows):
    venv = install.install_venv(windows.drive / "venv", "onnxruntime-gpu==1.23.2")
    provider = venv / "Lib" / "site-packages" / "onnxruntime" / "capi" / "onnxruntime_providers_tensorrt.dll"
    needed = install.stand_ins([provider], ("nv",))
    with_cuda(examiner, "12.2")
    assert examiner.check(venv).errors == set()
    pasted = error_126(windows.spell(provider))
    assert examiner.check("--error", pasted).errors == {("missing-library", name) for name in needed}

    for name in ("nvinfer.dll", "nvonnxparser.dll"):
        put(windows.drive / "TensorRT-8.6.1.6" / "lib" / name, pe_file(version="8.6.1.6"))
    examiner.path += r";C:\TensorRT-8.6.1.6\lib"
    report = examiner.expect(venv, pasted, {("wrong-version", name) for name in needed})
    assert "TensorRT 10. This machine has TensorRT 8.6.1" in report.about("nvinfer_10.dll")["message"]
    assert not examiner.maps(venv, provider)

    for name, exports in needed.items():
        put(windows.drive / "TensorRT-10.9" / "lib" / name, pe_file(exports=exports))
    examiner.path += r";C:\TensorRT-10.9\lib"
    assert examiner.check(provider).errors == set()
    assert examiner.maps(venv, provider)


def test_dotnet_with_ort_1_14_and_only_cuda_12(examiner, windows, dotnet):
    folder, native = dotnet_application(windows, dotnet, [install.old_ort(), *install.old_providers()])
    provider = native / "onnxruntime_providers_cuda.dll"
    with_cuda(examiner, "12.1")
    pasted = error_126(windows.spell(provider))
    report = examiner.expect(folder, pasted, {("wrong-version", name) for name in CUDA_11})
    assert report["host"]["kind"] == "dotnet"
    assert "This machine has CUDA 12.1" in report["findings"][0]["message"]

    install.install_cuda(folder, 11, examiner.real)
    report = examiner.expect(folder, pasted, {("not-on-search-path", name) for name in CUDA_11})
    assert "altered search path" in report["findings"][0]["message"]
    examiner.assert_cured(folder, lambda: examiner.maps(folder, provider))


@pytest.fixture
def with_extensions(windows, dotnet):
    package = "Microsoft.ML.OnnxRuntime/1.14.0"
    return dotnet_application(windows, dotnet, [install.old_ort()], package=package, strings=["ortextensions.dll"])[0]


def test_ortextensions_was_not_copied(examiner, windows, with_extensions):
    pasted = error_126("ortextensions.dll")
    examiner.expect(with_extensions, pasted, {("missing-library", "ortextensions.dll")})
    put(windows.drive / "project" / "ortextensions.dll", pe_file(exports=["RegisterCustomOps"]))
    report = examiner.expect(with_extensions, pasted, {("not-on-search-path", "ortextensions.dll")})
    assert "did not copy it to the output folder" in report["findings"][0]["message"]
    examiner.assert_cured(with_extensions, lambda: examiner.maps(with_extensions, "ortextensions.dll", 0))


def test_ortextensions_lacks_its_own_dependency(examiner, windows, with_extensions):
    put(with_extensions / "ortextensions.dll", pe_file(["re2.dll"], ["RegisterCustomOps"]))
    report = examiner.expect(with_extensions, error_126("ortextensions.dll"), {("missing-library", "re2.dll")})
    assert report.about("re2.dll")["needed_by"] == ["App.dll", "ortextensions.dll"]
    put(windows.drive / "project" / "native" / "re2.dll", pe_file())
    examiner.assert_cured(with_extensions, lambda: examiner.maps(with_extensions, "ortextensions.dll", 0))


def test_system32s_ort_wins(examiner, windows, dotnet):
    entry = "OrtSessionOptionsAppendExecutionProvider_CUDA"
    folder = windows.drive / "app"
    dotnet.assembly(folder / "App.exe", [("onnxruntime", entry)], platform="x64")
    shipped = put(
        folder / "runtimes/win-x64/native/onnxruntime.dll",
        install.native_files(install.GPU_WHEELS[12]) / "onnxruntime.dll",
    )
    put(windows.system32 / "onnxruntime.dll", install.old_ort())
    pasted = f"System.EntryPointNotFoundException: Unable to find an entry point named '{entry}' in DLL 'onnxruntime'."
    report = examiner.expect(folder, pasted, {("shadowed", "onnxruntime.dll"), ("missing-symbol", "onnxruntime.dll")})
    assert [path.lower() for path in report["findings"][0]["found"]] == [
        r"c:\windows\system32\onnxruntime.dll",
        windows.spell(shipped).lower(),
    ]

    def gets_its_own():
        program = put(folder / "host.exe", examiner.host)
        _, files = windows.load(program, "onnxruntime.dll")
        program.unlink()
        return r"c:\app\onnxruntime.dll" in files

    examiner.assert_cured(folder, gets_its_own)


def test_cuda_on_path_does_not_serve_a_packaged_application(examiner, windows, dotnet):
    folder, native = dotnet_application(windows, dotnet, [install.old_ort(), *install.old_providers()])
    provider = native / "onnxruntime_providers_cuda.dll"
    with_cuda(examiner, "11.8")
    assert examiner.check(folder).errors == set()
    assert examiner.maps(folder, provider)

    put(folder / "AppxManifest.xml", '<Package><Identity Name="App" /></Package>')
    report = examiner.expect(
        folder, error_126(windows.spell(provider)), {("not-on-search-path", name) for name in CUDA_11}
    )
    assert "a packaged application does not search PATH" in report["findings"][0]["message"]
    # Wine has no packages. These flags search the same folders: the program's, the library's and System32.
    examiner.assert_cured(folder, lambda: examiner.maps(folder, provider, 0x1100))


def test_cudnn_8_without_zlib(examiner, windows, dotnet):
    folder, _ = dotnet_application(windows, dotnet, [install.old_ort(), *install.old_providers()])
    with_cuda(examiner, "11.6", cudnn_version="8.5.0", cudnn_loads=["zlibwapi.dll"])
    pasted = "Could not locate zlibwapi.dll. Please make sure it is in your library path!"
    report = examiner.expect(folder, pasted, {("missing-library", "zlibwapi.dll")})
    assert report.about("zlibwapi.dll")["needed_by"][-1] == "cudnn64_8.dll"
    put(windows.drive / "zlib123dllx64" / "dll_x64" / "zlibwapi.dll", pe_file())
    examiner.assert_cured(folder, lambda: examiner.maps(folder, "zlibwapi.dll", 0))


@pytest.mark.parametrize("platform", ["x86", "anycpu32bitpreferred"])
def test_a_32_bit_program_beside_the_x64_library(examiner, windows, dotnet, platform):
    folder = windows.drive / "app"
    dotnet.assembly(folder / "App.exe", ORT_CALL, platform=platform)
    library = put(folder / "onnxruntime.dll", install.old_ort())
    report = examiner.expect(folder, NOT_LOADED, {("wrong-architecture", "onnxruntime.dll")})
    assert (report["host"]["kind"], report["host"]["architecture"]) == ("dotnet-framework", "x86")
    right = put(
        folder / "runtimes/win-x86/native/onnxruntime.dll", pe_file(exports=["OrtGetApiBase"], architecture="x86")
    )
    examiner.assert_cured(folder, lambda: library.read_bytes() == right.read_bytes())

    dotnet.assembly(folder / "App.exe", ORT_CALL, platform="anycpu")
    assert examiner.check(folder)["findings"] == []


def test_a_server_without_the_visual_cpp_runtime(examiner, windows, dotnet):
    folder, native = dotnet_application(windows, dotnet, [install.old_ort()])
    runtime = ["MSVCP140.dll", "VCRUNTIME140.dll", "VCRUNTIME140_1.dll"]
    errors = {("missing-library", name) for name in runtime}
    assert examiner.check(folder)["findings"] == []
    shipped = examiner.expect(folder, NOT_LOADED, errors, "--clean")["ship"]
    sizes = {
        (name.lower(), (windows.system32 / name.lower()).stat().st_size, windows.spell(native)) for name in runtime
    }
    assert {(item["library"], item["size"], item["to"]) for item in shipped} == sizes

    def works_without_the_runtime():
        windows.install_runtime([])
        works = examiner.maps(folder, native / "onnxruntime.dll")
        windows.install_runtime(install.vc_runtime())
        return works

    examiner.assert_cured(folder, works_without_the_runtime, "--clean")
    windows.install_runtime([])
    assert "vc_redist.x64.exe" in examiner.expect(folder, NOT_LOADED, errors)["findings"][0]["fix"]


def test_windows_7(doctor, windows, dotnet):
    windows.install_runtime(install.vc_runtime())
    folder, _ = dotnet_application(windows, dotnet, [install.old_ort()])
    imports = install.imports_of(install.old_ort())
    # With the update that brings the Universal C Runtime, as files.
    (windows.system32 / "apisetschema.dll").unlink()
    for file in fetched(binaries.windows_python).glob("api-ms-win-*.dll"):
        put(windows.system32 / file.name, file)
    put(windows.system32 / "kernel32.dll", pe_file(exports=["Sleep"], version="6.1.7601"))
    absent = {
        ("os-too-old", name) for name in imports if name.startswith("api-") and not (windows.system32 / name).exists()
    }
    for arguments in ([folder], ["--error", NOT_LOADED]):
        report = doctor(*arguments, "--root", windows.prefix, folder=folder)
        assert absent
        assert absent <= report.errors
        assert {kind for kind, _ in report.errors} == {"os-too-old"}
        assert "this machine has Windows 7" in report["findings"][0]["message"]
        assert "loadstone swap" in report["findings"][0]["fix"]


@pytest.mark.parametrize(
    ("loader", "runtime", "kind", "cause"),
    [
        ("ld-musl-x86_64.so.1", "x64", "loader-policy", "built for glibc, and this machine's C library is musl"),
        ("ld-linux-aarch64.so.1", "x64", "wrong-architecture", "The process is arm64"),
        ("ld-linux-aarch64.so.1", "arm64", None, None),
    ],
)
def test_a_container_lacks_the_file_for_its_architecture_or_c_library(
    doctor, dotnet, linker, tmp_path, loader, runtime, kind, cause
):
    root = tmp_path / "image"
    linker.library(root / "lib" / loader)
    if "aarch64" in loader:
        for_arm64(root / "lib" / loader)
    put(root / "etc" / "os-release", "")
    native = f"runtimes/linux-{runtime}/native/libonnxruntime.so"
    put(
        root / "app" / native,
        fetched(binaries.onnxruntime_node, "1.14.0") / "linux" / runtime / "libonnxruntime.so.1.14.0",
    )
    dotnet.application(root / "app", ORT_CALL, {"Microsoft.ML.OnnxRuntime/1.14.0": [native]})
    pasted = "System.DllNotFoundException: Unable to load shared library 'onnxruntime' or one of its dependencies."
    for arguments in (["/app"], ["--error", pasted]):
        report = doctor(*arguments, "--root", root, folder=root / "app")
        unexplained = {("reported-failure", "onnxruntime")} if "--error" in arguments else set()
        assert report.errors == ({(kind, "libonnxruntime.so")} if kind else unexplained)
        assert not kind or cause in report["findings"][0]["message"]
