"""Windows' rules on a drive with no system files, mostly those for which Wine is no oracle."""

import pytest

from doctor import installations as install
from doctor.files import put, put_files
from doctor.pe_files import pe_file

MANIFEST = """<assembly xmlns="urn:schemas-microsoft-com:asm.v1"><dependency><dependentAssembly>
<assemblyIdentity type="win32" name="{}" version="1.0.0.0"/></dependentAssembly></dependency></assembly>"""


@pytest.fixture
def drive(tmp_path):
    (tmp_path / "c" / "Windows" / "System32").mkdir(parents=True)
    return tmp_path / "c"


@pytest.fixture
def check(doctor, drive):
    """Puts the files on the drive, and checks the first."""

    def run(files, *options):
        for name, content in files.items():
            put(drive / name, content)
        return doctor("C:\\" + next(iter(files)), "--root", drive, "--tree", *options)

    return run


def test_a_missing_export_and_ordinal(check):
    report = check({"app/a.dll": pe_file({"b.dll": ["f", "g", 1, 7]}), "app/b.dll": pe_file()})
    assert report.errors == {("missing-symbol", "b.dll")}
    assert "(error 127). a.dll needs g and ordinal 7 from b.dll" in report["findings"][0]["message"]


def test_only_the_forwarders_that_are_imported_are_followed(check):
    forwarder = pe_file(exports={"f": "c.g", "unused": "absent.f", "lost": "gone.f", "circle": "b.circle"})
    files = {"app/a.dll": pe_file(["b.dll"]), "app/b.dll": forwarder, "app/c.dll": pe_file(exports=["g"])}
    assert check(files).loaded_files() == {r"C:\app\a.dll", r"C:\app\b.dll", r"C:\app\c.dll"}
    assert check({"app/a.dll": pe_file({"b.dll": ["lost"]})}).errors == {("missing-library", "gone.dll")}
    assert check({"app/a.dll": pe_file({"b.dll": ["circle"]})}).errors == {("missing-symbol", "b.dll")}


def test_a_delay_import_fails_only_at_its_first_call(check):
    report = check({"app/a.dll": pe_file(delayed=["late.dll"])})
    assert (report.errors, report.warnings) == (set(), {("missing-library", "late.dll")})
    assert "when it first calls late.dll" in report["findings"][0]["message"]


@pytest.mark.parametrize("architecture", ["x86", "arm64"])
def test_the_only_candidate_has_another_architecture(check, architecture):
    report = check({"app/a.dll": pe_file(["b.dll"]), "app/b.dll": pe_file(architecture=architecture)})
    assert report.errors == {("wrong-architecture", "b.dll")}
    assert f"(error 193). b.dll is built for {architecture}" in report["findings"][0]["message"]


def test_doctor_says_that_it_cannot_know_about_a_wrong_candidate_before_a_good_one(check):
    files = {"app/a.dll": pe_file(["b.dll"]), "app/b.dll": pe_file(architecture="x86"), "bin/b.dll": pe_file()}
    report = check(files, "--path", r"C:\bin")
    assert report.errors == set()
    assert "cannot know" in report.about("b.dll")["message"]


def test_a_known_dll_is_never_the_applications(check):
    report = check(
        {"app/a.dll": pe_file(["user32.dll", "version.dll"]), "app/user32.dll": b"", "app/version.dll": pe_file()}
    )
    assert report.loaded_files() == {r"C:\app\a.dll", r"C:\app\version.dll"}


def test_a_32_bit_process_sees_syswow64(check):
    files = {
        "app/a.exe": pe_file(["b.dll"], architecture="x86", program=True),
        "Windows/System32/b.dll": pe_file(),
        "Windows/SysWOW64/b.dll": pe_file(architecture="x86"),
    }
    assert r"C:\Windows\SysWOW64\b.dll" in check(files).loaded_files()


def test_a_library_can_limit_its_own_search(check):
    report = check({"app/a.dll": pe_file(["b.dll"], load_flags=0x800), "app/b.dll": pe_file()})
    assert report.errors == {("not-on-search-path", "b.dll")}
    assert "DependentLoadFlags" in report["findings"][0]["message"]


def test_redirection_comes_before_everything(check):
    files = {"app/a.exe": pe_file(["b.dll"], program=True), "app/b.dll": pe_file(), "app/a.exe.local/b.dll": pe_file()}
    assert r"C:\app\a.exe.local\b.dll" in check(files).loaded_files()


def test_side_by_side_assemblies(check):
    files = {"app/a.dll": pe_file(["b.dll"], manifest=MANIFEST.format("Vendor.Parts")), "app/b.dll": pe_file()}
    assert check(files).errors == {("missing-library", "Vendor.Parts")}
    files["app/Vendor.Parts/Vendor.Parts.manifest"] = '<assembly><file name="b.dll"/></assembly>'
    files["app/Vendor.Parts/b.dll"] = pe_file()
    assert r"C:\app\Vendor.Parts\b.dll" in check(files).loaded_files()


def test_an_assembly_that_is_named_like_a_library_elsewhere(check):
    files = {"app/a.dll": pe_file(manifest=MANIFEST.format("b.dll")), "app/spare/b.dll": pe_file()}
    assert check(files).errors == {("missing-library", "b.dll")}


@pytest.mark.parametrize("suffix", ["1", "cuda_12"])
def test_a_numbered_copy_of_a_provider_is_not_asked_for(doctor, drive, check, suffix):
    report = check({"app/onnxruntime.dll": pe_file(), f"app/onnxruntime_providers_{suffix}.dll": pe_file()})
    assert (report.errors, report.loaded_files()) == (set(), {r"C:\app\onnxruntime.dll"})
    assert doctor(r"C:\app", "--root", drive).errors == set()


def test_a_program_in_upper_case_gets_its_own_deps_json(check):
    files = {"app/B.EXE": pe_file(program=True), "app/a.deps.json": "{}", "app/b.deps.json": "cut short"}
    assert any("b.deps.json is not valid JSON" in note for note in check(files)["notes"])


def test_a_debug_runtime_is_in_no_redistributable(check):
    report = check({"app/a.dll": pe_file(["MSVCP140D.dll", "ucrtbased.dll"])})
    assert len(report.errors) == 2
    assert report["findings"][0]["fix"].startswith("use a Release build")


@pytest.mark.parametrize(
    ("entry", "flaw"),
    [
        (r'"C:\my libs"', "takes the quotes"),
        (r"%SystemDrive%\my libs", "does not expand"),
        (r" C:\my libs", "takes the spaces"),
    ],
)
def test_an_entry_of_path_that_the_loader_misreads_is_named(check, entry, flaw):
    report = check({"app/a.dll": pe_file(["b.dll"]), "my libs/b.dll": pe_file()}, "--path", f";C:\\absent;{entry};")
    assert report.errors == {("not-on-search-path", "b.dll")}
    assert flaw in report["findings"][0]["message"]


def test_set_dll_directory_takes_the_place_of_the_current_folder(doctor, drive):
    put(drive / "here" / "b.dll", pe_file())
    arguments = [put(drive / "app" / "a.dll", pe_file(["b.dll"])), "--root", drive]
    assert doctor(*arguments, folder=drive / "here").warnings == {("not-on-search-path", "b.dll")}
    report = doctor(*arguments, "--dll-directory", drive, folder=drive / "here")
    assert report.errors == {("not-on-search-path", "b.dll")}


def test_python_does_not_search_path(check):
    files = {"app/a.pyd": pe_file(["b.dll"]), "bin/b.dll": pe_file()}
    assert "Python does not search PATH" in check(files, "--path", r"C:\bin").about("b.dll")["message"]
    assert check(files, "--dll-directory", r"C:\bin")["findings"] == []


def test_the_jdks_runtime_wins(check, drive):
    put_files(drive / "jdk" / "bin", install.vc_runtime(install.OLD_RUNTIME))
    put_files(drive / "Windows" / "System32", install.vc_runtime())
    files = {
        "app/onnxruntime.dll": install.native_files("onnxruntime==1.21.0") / "onnxruntime.dll",
        "jdk/bin/java.exe": pe_file(program=True),
    }
    report = check(files, "--host", "java", "--path", r"C:\jdk\bin")
    assert report.errors == {("old-vc-runtime", "MSVCP140.dll")}
    assert report["findings"][0]["fix"] == "update the JDK"


def test_a_runtime_that_is_merely_older_is_a_warning(check, drive):
    put_files(drive / "Windows" / "System32", install.vc_runtime(install.OLD_RUNTIME))
    report = check({"app/a.pyd": install.native_files("onnxruntime==1.17.1") / "onnxruntime_pybind11_state.pyd"})
    assert (report.errors, report.warnings) == (set(), {("old-vc-runtime", "MSVCP140.dll")})


def test_the_parts_of_cudnn_must_come_from_one_release(check):
    files = {
        "app/cudnn64_9.dll": pe_file(version="9.10.2", strings=["cudnn_graph64_9.dll"]),
        "app/cudnn_graph64_9.dll": pe_file(version="9.1.0"),
    }
    assert check(files).errors == {("wrong-version", "cudnn_graph64_9.dll")}


def test_the_driver_is_absent_or_too_old(check):
    files = {"app/a.dll": pe_file(["cudart64_12.dll"]), "app/cudart64_12.dll": pe_file()}
    assert check(files).warnings == {("gpu-driver", "nvcuda.dll")}
    report = check(files | {"Windows/System32/nvcuda.dll": pe_file(version="30.0.15.1179")})
    assert report.errors == {("gpu-driver", "nvcuda.dll")}
    assert "driver 527.41 or later, and this machine has 511.79" in report["findings"][0]["message"]
    assert check(files | {"Windows/System32/nvcuda.dll": pe_file(version="31.0.15.5186")})["findings"] == []


def test_two_native_packages_in_deps_json(doctor, drive, dotnet):
    native = "runtimes/win-x64/native/onnxruntime.dll"
    put(drive / "app" / native, pe_file(exports=["OrtGetApiBase"]))
    packages = {"Microsoft.ML.OnnxRuntime/1.17.1": [native], "Microsoft.ML.OnnxRuntime.Gpu/1.17.1": [native]}
    dotnet.application(drive / "app", [("onnxruntime", "OrtGetApiBase")], packages)
    assert doctor(drive / "app", "--root", drive).errors == {("package-conflict", "onnxruntime.dll")}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_deps_json_as_an_editor_may_leave_it(doctor, drive, dotnet, encoding):
    native = "runtimes/win-x64/native/onnxruntime.dll"
    put(drive / "app" / native, pe_file(["helper.dll"], exports=["OrtGetApiBase"]))
    dotnet.application(drive / "app", [("onnxruntime", "OrtGetApiBase")], {"Microsoft.ML.OnnxRuntime/1.17.1": [native]})
    deps = drive / "app" / "App.deps.json"
    deps.write_bytes(deps.read_text().replace('"native"', '"Native"').replace(", ", ",\r\n").encode(encoding))
    assert doctor(drive / "app", "--root", drive).errors == {("missing-library", "helper.dll")}


def test_both_architectures_are_reported_when_the_entry_is_a_dll(doctor, drive, dotnet):
    dotnet.assembly(drive / "bin" / "Site.dll", [("onnxruntime", "OrtGetApiBase")], kind="library")
    put(drive / "bin" / "onnxruntime.dll", pe_file(exports=["OrtGetApiBase"]))
    report = doctor(drive / "bin", "--root", drive)
    assert (report.errors, report.warnings) == (set(), {("wrong-architecture", "onnxruntime.dll")})
    assert any("both x64 and x86" in note for note in report["notes"])


def test_without_a_target_it_says_what_fits_together(doctor, drive):
    put_files(drive / "Windows" / "System32", install.vc_runtime())
    put(drive / "Windows" / "System32" / "nvcuda.dll", pe_file(version="30.0.15.1179"))
    toolkits = drive / "Program Files" / "NVIDIA GPU Computing Toolkit" / "CUDA"
    install.install_cuda(toolkits / "v11.8" / "bin", 11, real=False)
    install.install_cuda(toolkits / "v12.2" / "bin", 12, real=False)
    install.install_conda(drive / "conda", "onnxruntime-gpu==1.17.1")
    report = doctor("--root", drive, "--path", r"C:\conda;C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v11.8\bin")
    assert report.errors == set()
    assert {(item["product"], item["version"], item["remark"]) for item in report["installed"]} >= {
        ("Visual C++ runtime, x64", "14.44", ""),
        ("NVIDIA driver", "511.79", "serves CUDA 11 and older"),
        ("CUDA", "11.8", "fits this ONNX Runtime"),
        ("CUDA", "12.2", "too new for the driver; does not fit this ONNX Runtime"),
        ("cuDNN", "8.9.5", "fits this ONNX Runtime"),
        ("cuDNN", "9.10.2", "does not fit this ONNX Runtime"),
        ("TensorRT", "", ""),
        ("onnxruntime-gpu", "1.17.1", "built for CUDA 11, cuDNN 8 and TensorRT 8 or older"),
    }
