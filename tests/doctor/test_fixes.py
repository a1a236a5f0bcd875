"""Fixes name what to install for this machine, and agree with each other."""

import pytest

from doctor.files import put, snapshot
from doctor.reports.hosts import jar
from doctor.reports.machines import Linux, Windows

ADAPTER = r"Class\{4d36e968-e325-11ce-bfc1-08002be10318}\0001"


@pytest.fixture
def windows(tmp_path):
    return Windows(tmp_path)


@pytest.fixture
def linux(tmp_path, linker):
    return Linux(tmp_path / "root", linker)


def install_ort(windows, version, needs):
    packages = windows.python(r"C:\env")
    windows.file(r"C:\Windows\System32\nvcuda.dll")
    for name, imports in (("pybind11_state.pyd", []), ("providers_shared.dll", []), ("providers_cuda.dll", needs)):
        windows.file(rf"{packages}\onnxruntime\capi\onnxruntime_{name}", imports)
    windows.wheel(packages, "onnxruntime_gpu", version)
    return packages


def commands_in(report):
    return {line.partition(" pip ")[2] for finding in report["findings"] for line in finding["fix"].splitlines()[1:]}


def test_one_plan_installs_one_build(doctor, windows):
    windows.wheel(install_ort(windows, "1.17.1", ["cublas64_11.dll", "cudnn64_8.dll"]), "onnxruntime", "1.17.1")
    windows.file(r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v12.2\bin\cublas64_12.dll")
    report = doctor(r"C:\env", "--root", windows.root)
    assert commands_in(report) == {
        "uninstall --yes onnxruntime onnxruntime-gpu",
        "install 'onnxruntime-gpu>=1.19,<1.27'",
    }
    assert report.about("cudnn64_8.dll")["fix"].startswith("if you change ONNX Runtime, run doctor again")


@pytest.mark.parametrize(
    ("gpu", "cudnn"),
    [("NVIDIA GeForce GTX 1070", "9.10."), ("Tesla V100-PCIE", "9.10."), ("NVIDIA GeForce RTX 3070", "9.29.")],
)
def test_cudnn_is_chosen_for_the_gpu(doctor, windows, tmp_path, gpu, cudnn):
    install_ort(windows, "1.23.2", ["cublas64_12.dll", "cudnn64_9.dll"])
    windows.registry(ADAPTER, DriverDesc=gpu)
    doctor(r"C:\env", "--root", windows.root, "--script", "fix.ps1")
    assert f"nvidia-cudnn-cu12=={cudnn}" in (tmp_path / "fix.ps1").read_text()


def test_cuda_13_is_not_advised_for_pascal(doctor, windows, tmp_path):
    install_ort(windows, "1.27.0", ["cublas64_13.dll", "cudnn64_9.dll"])
    windows.registry(ADAPTER, DriverDesc="NVIDIA GeForce GTX 1070")
    assert commands_in(doctor(r"C:\env", "--root", windows.root, "--script", "fix.ps1")) == {
        "install 'onnxruntime-gpu>=1.19,<1.27'"
    }
    assert "nvidia-c" not in (tmp_path / "fix.ps1").read_text()


def test_an_installed_cudnn_that_has_dropped_the_gpu(doctor, linux):
    packages, cudnn = linux.python("/env"), "nvidia/cudnn/lib/libcudnn.so.9"
    linux.library(f"{packages}/{cudnn}")
    linux.library(f"{packages}/net/libcublas.so.12")
    linux.library(
        f"{packages}/net/_net.abi3.so",
        ["libcublas.so.12", "libcudnn.so.9"],
        runpath="$ORIGIN:$ORIGIN/../nvidia/cudnn/lib",
    )
    linux.wheel(packages, "nvidia_cudnn_cu12", "9.12.0.46", [cudnn])
    assert doctor("/env", "--root", linux.root).errors == set()
    put(linux / "/proc/driver/nvidia/gpus/0000:01:00.0/information", "Model: \t\t NVIDIA GeForce GTX 1080 Ti\nIRQ: 1\n")
    finding = doctor("/env", "--root", linux.root).about("libcudnn.so.9")
    assert "cuDNN 9.12 has dropped this machine's Pascal GPU" in finding["message"]
    assert finding["fix"].endswith("pip install nvidia-cudnn-cu12==9.10.2.21")


@pytest.mark.parametrize(
    ("release", "command"),
    [
        ("debian_version", "sudo apt-get install libgl1 libglib2.0-0 libx11-6"),
        ("redhat-release", "sudo dnf install 'libGL.so.1()(64bit)' 'libglib-2.0.so.0()(64bit)' 'libX11.so.6()(64bit)'"),
    ],
)
def test_the_systems_packages_are_named_in_one_command(doctor, linux, release, command):
    (linux / "/etc/debian_version").rename(linux / "/etc" / release)
    linux.library("/app/liba.so", ["libGL.so.1", "libglib-2.0.so.0", "libX11.so.6"])
    assert {finding["fix"].splitlines()[1] for finding in doctor("/app", "--root", linux.root)["findings"]} == {command}


def test_two_packages_own_the_library(doctor, linux):
    packages, library = linux.python("/env"), "cv2/libcore.so"
    linux.library(f"{packages}/{library}")
    linux.library(f"{packages}/cv2/cv2.abi3.so", ["libcore.so"], calls=["f"], runpath="$ORIGIN")
    for name in ("opencv_python", "opencv_python_headless"):
        linux.wheel(packages, name, "4.8.0", [library])
    finding = doctor(f"{packages}/cv2/cv2.abi3.so", "--root", linux.root)["findings"][0]
    assert finding["fix"].endswith("uninstall --yes opencv-python opencv-python-headless")


def test_a_general_fix_says_so(doctor, windows):
    windows.file(r"C:\app\a.dll", ["b.dll"])
    assert "Fix: (general" in doctor.run(r"C:\app", "--root", windows.root, status=1).stdout


def test_clean_is_suggested_where_this_machine_supplies_a_library(doctor, windows):
    windows.file(r"C:\app\a.exe", ["vcruntime140.dll"], program=True)
    windows.file(r"C:\Windows\System32\vcruntime140.dll")
    assert "--clean" in doctor.run(r"C:\app", "--root", windows.root, status=0).stdout
    windows.file(r"C:\app\vcruntime140.dll")
    assert "--clean" not in doctor.run(r"C:\app", "--root", windows.root, status=0).stdout


def test_a_cured_message_is_not_reported_again_after_fix(doctor, windows):
    windows.file(r"C:\app\a.exe", ["b.dll"], program=True)
    windows.file(r"C:\app\plugins\b.dll")
    message = "The code execution cannot proceed because b.dll was not found."
    assert doctor(r"C:\app", "--error", message, "--root", windows.root, "--fix", "--yes")["verdict"] == "loads"


@pytest.mark.parametrize(
    ("key", "values", "winner"),
    [
        ("Session Manager", {}, r"C:\Windows\System32\b.dll"),
        ("Session Manager", {"SafeDllSearchMode": 0}, r"C:\work\b.dll"),
        (
            "Session Manager",
            {"SafeDllSearchMode": 0, "CWDIllegalInDllSearch": 0xFFFFFFFF},
            r"C:\Windows\System32\b.dll",
        ),
    ],
)
def test_the_registry_decides_where_the_current_folder_comes(doctor, windows, key, values, winner):
    windows.file(r"C:\app\a.exe", ["b.dll"], program=True)
    for folder in (r"C:\work", r"C:\Windows\System32"):
        windows.file(rf"{folder}\b.dll")
    windows.registry(key, **values)
    assert winner in doctor(r"C:\app", "--root", windows.root, "--tree", folder=windows / r"C:\work").loaded_files()


def test_a_library_in_a_jar_is_checked_and_never_changed(doctor, linux):
    core = linux.library("/build/libonnxruntime.so", ["libabsent.so"])
    binding = linux.library("/build/libjni.so", ["libonnxruntime.so"], defines=["JNI_OnLoad"])
    linux.library("/app/other/libabsent.so")
    jar(linux / "/app/a.jar", {f"linux-x64/{file.name}": file.read_bytes() for file in (core, binding)})
    put(linux / "/app/cut.jar", (linux / "/app/a.jar").read_bytes()[:200])
    before = snapshot(linux.root)
    report = doctor("/app", "--root", linux.root, "--fix", "--yes")
    assert report.about("libabsent.so")["needed_by"] == ["libjni.so", "libonnxruntime.so"]
    assert "/app/cut.jar is damaged" in report["notes"][-1]
    doctor.swap("/app", "--root", linux.root, "--yes", status=2)
    assert snapshot(linux.root) == before


def test_a_symbol_that_is_named_like_a_version_of_gcc(doctor, linux):
    linux.library("/app/liba.so", reads=["GCC_table"])
    assert doctor("/app/liba.so", "--root", linux.root).errors == {("missing-symbol", "liba.so")}


def test_what_an_old_runtime_lacks_is_demangled(doctor, windows):
    windows.file(r"C:\app\a.dll", {"msvcp140.dll": ["?_Xbad_alloc@std@@YAXXZ"]})
    windows.file(r"C:\app\msvcp140.dll")
    assert "needs std::_Xbad_alloc," in doctor(r"C:\app\a.dll", "--root", windows.root).about("msvcp140.dll")["message"]
