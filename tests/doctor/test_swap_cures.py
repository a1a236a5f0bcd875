"""The reported failures that a swap cures, with the real DLLs of `make dist` under Wine."""

import json

import pytest

from devtools import environments
from devtools.system_packages import MUSL_LOADER
from doctor import installations as install
from doctor.files import fetched, put, put_files, put_tree, snapshot
from doctor.reported import ORT_CALL, dotnet_application
from suite import binaries

ALTERED_SEARCH = 0x8


@pytest.fixture
def gpu_application(windows, dotnet):
    windows.install_runtime(install.vc_runtime())
    install.install_driver(windows)
    return dotnet_application(windows, dotnet, [install.old_ort(), *install.old_providers()])


def cuda_on_path(windows, version, **options):
    folder = install.install_cuda(install.toolkit_folder(windows, version), int(version[:2]), False, **options)
    return windows.spell(folder)


def test_for_a_gpu_failure_the_first_fix_repairs_cuda_and_the_second_is_a_swap(doctor, windows, gpu_application):
    arguments = [gpu_application[0], "--root", windows.prefix, "--path", cuda_on_path(windows, "12.1")]
    finding = doctor(*arguments).about("cublas64_11.dll")
    assert "install CUDA 11.8" in finding["fix"]
    assert finding["second_fix"].endswith(f"loadstone swap {windows.spell(gpu_application[0])}")
    text = doctor.run(*arguments).stdout
    assert 0 < text.index("Fix: ") < text.index("Or: replace ONNX Runtime")

    windows.install_runtime([])
    assert doctor(*arguments).about("MSVCP140.dll")["second_fix"] is None


@pytest.fixture
def cure(doctor, windows, released, load_library_exe):
    """Swaps with loadstone.exe, and has Wine load the library as the host would. Returns the swap's report."""
    tool = put_tree(windows.drive / "tools", released / "windows-x64") / "loadstone.exe"

    def run(folder, library, path="", flags=ALTERED_SEARCH):
        before = snapshot(folder)
        assert doctor(folder, "--root", windows.prefix, "--path", path).errors
        status, output = windows.run(tool, "swap", windows.spell(folder), "--yes", "--json", "--path", path)
        assert status == 0, output
        report = json.loads(output.splitlines()[-1])
        assert report["doctor"]["findings"] == []
        if library:
            host = put(folder / "host.exe", load_library_exe)
            error, files = windows.load(host, library, flags, path)
            host.unlink()
            assert error == 0
            assert windows.spell(folder / "onnxruntime.dll" if isinstance(library, str) else library).lower() in files
        assert windows.run(tool, "swap", windows.spell(folder), "--undo")[0] == 0
        assert snapshot(folder) == before
        return [(item["action"], item["platform"]) for item in report["libraries"]]

    return run


@pytest.mark.full
@pytest.mark.parametrize("case", ["only CUDA 12", "a packaged application", "cuDNN 8 without zlib"])
def test_gpu_failures(cure, windows, gpu_application, case):
    folder, native = gpu_application
    if case == "a packaged application":
        put(folder / "AppxManifest.xml", '<Package><Identity Name="App" /></Package>')
    options = {"cudnn_version": "8.5.0", "cudnn_loads": ["zlibwapi.dll"]} if "zlib" in case else {}
    path = cuda_on_path(windows, "12.1" if "12" in case else "11.8", **options)
    assert cure(folder, native / "onnxruntime.dll", path) == [("replace", "windows-x64")]


@pytest.mark.full
def test_system32s_copy_wins(cure, windows, dotnet):
    windows.install_runtime(install.vc_runtime())
    folder = windows.drive / "app"
    dotnet.assembly(
        folder / "App.exe", [("onnxruntime", "OrtSessionOptionsAppendExecutionProvider_CUDA")], platform="x64"
    )
    put(
        folder / "runtimes/win-x64/native/onnxruntime.dll",
        install.native_files(install.GPU_WHEELS[12]) / "onnxruntime.dll",
    )
    put(windows.system32 / "onnxruntime.dll", install.old_ort())
    assert cure(folder, "onnxruntime.dll", flags=0) == [("replace", "windows-x64"), ("add", "windows-x64")]


@pytest.mark.full
@pytest.mark.parametrize("platform", ["x86", "anycpu32bitpreferred"])
def test_a_32_bit_program_beside_the_x64_library(cure, windows, dotnet, platform):
    dotnet.assembly(windows.drive / "app" / "App.exe", ORT_CALL, platform=platform)
    put(windows.drive / "app" / "onnxruntime.dll", install.old_ort())
    assert cure(windows.drive / "app", None) == [("replace", "windows-x86")]


@pytest.mark.full
def test_a_server_without_the_visual_cpp_runtime(cure, windows, dotnet):
    folder, native = dotnet_application(windows, dotnet, [install.old_ort()])
    assert cure(folder, native / "onnxruntime.dll") == [("replace", "windows-x64")]


@pytest.mark.full
@pytest.mark.parametrize(
    ("loader", "platform"), [("ld-musl-x86_64.so.1", "linux-musl-x64"), ("ld-linux-aarch64.so.1", "linux-arm64")]
)
def test_a_container_that_lacks_the_file_for_its_architecture_or_c_library(
    doctor, dotnet, released, tmp_path, loader, platform
):
    root, native = tmp_path / "image", "runtimes/linux-x64/native/libonnxruntime.so"
    if "aarch64" in loader:
        toolchain = environments.arm64_gcc()
        files = [
            *toolchain.glob("aarch64-*/sysroot/lib64/*.so.?"),
            *toolchain.glob("lib/gcc/aarch64-*/*/libgcc_s.so.1"),
        ]
        put_files(root / "lib", files)
    elif MUSL_LOADER.exists():
        put(root / "lib" / loader, MUSL_LOADER)
    else:
        pytest.skip("musl is not installed")
    put(root / "etc" / "os-release", "")
    put(
        root / "app" / native,
        fetched(binaries.onnxruntime_node, "1.14.0") / "linux" / "x64" / "libonnxruntime.so.1.14.0",
    )
    dotnet.application(root / "app", ORT_CALL, {"Microsoft.ML.OnnxRuntime/1.14.0": [native]})
    assert doctor("/app", "--root", root).errors
    report = json.loads(doctor.swap("/app", "--root", root, "--from", released, "--json", status=0).stdout)
    assert report["libraries"][-1]["platform"] == platform
