"""--script, run by the real shells."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from devtools.shell import ROOT
from doctor.files import fetched, plain_environment, put, put_files, put_tree
from doctor.pe_files import pe_file
from suite import binaries

AWKWARD = "it's `a` ‘venv’ $(x) é"  # noqa: RUF001


def write_wheel(folder, requirement, files):
    name, version = requirement.replace("-", "_").replace("*", "1").split("==")
    info = f"{name}-{version}.dist-info"
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
        for path, content in files.items():
            wheel.writestr(path, content)


def wheels_in(script):
    return re.findall(r"nvidia-[\w-]+==[\d.*]+", script.read_text())


def run_script(shell, script, wheels=None, environment=None):
    index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)} if wheels else {}
    variables = plain_environment() | index | (environment or {})
    return subprocess.run([*shell, script], env=variables, capture_output=True, text=True, input="")


def make_venv(folder):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True, env=plain_environment())
    return next(folder.glob("lib/python3*/site-packages"))


@pytest.mark.parametrize("run_path", ["$ORIGIN/../../onnxruntime_gpu.libs", None])
def test_the_shell_script_puts_the_wheels_libraries_where_python_looks(doctor, linker, tmp_path, run_path):
    venv = tmp_path / AWKWARD.replace("$(x)", "")
    capi = make_venv(venv) / "onnxruntime" / "capi"
    linker.library(capi / "onnxruntime_pybind11_state.cpython-312-x86_64-linux-gnu.so")
    linker.library(capi / "libonnxruntime_providers_shared.so")
    needs = {"cublas": "libcublas.so.11", "cudnn": "libcudnn.so.8"}
    provider = linker.library(capi / "libonnxruntime_providers_cuda.so", needs.values(), rpath=run_path)
    script = tmp_path / "fix.sh"
    doctor.run(venv, "--script", script, status=1)
    for requirement in wheels_in(script):
        part = requirement.split("-")[1]
        name = needs.get(part, "libother.so")
        write_wheel(
            tmp_path / "wheels",
            requirement,
            {f"nvidia/{part}/lib/{name}": linker.library(tmp_path / "made" / name).read_bytes()},
        )

    for _ in range(2):
        result = run_script(["sh"], script, tmp_path / "wheels")
        assert result.returncode == 0, result.stdout + result.stderr
    assert "libonnxruntime_providers_cuda.so will load" in result.stdout
    load = '. "$0/bin/activate" && "$0/bin/python" -c "import ctypes, sys; ctypes.CDLL(sys.argv[1])" "$1"'
    subprocess.run([shutil.which("bash"), "-c", load, venv, provider], check=True, env={"PATH": "/usr/bin:/bin"})
    assert (venv / "bin" / "activate").read_text().count("LD_LIBRARY_PATH=") == (0 if run_path else 1)


def test_the_powershell_script_does_the_same_for_windows(doctor, build_folder, tmp_path):
    powershell = fetched(binaries.powershell) / "bin" / "pwsh"
    # Outside the root, so that the script has paths which this machine can follow.
    app = tmp_path / AWKWARD
    (tmp_path / "c" / "Windows" / "System32").mkdir(parents=True)
    put(app / "onnxruntime.dll", pe_file())
    put(app / "onnxruntime_providers_shared.dll", pe_file())
    put(app / "onnxruntime_providers_cuda.dll", pe_file(["cublas64_12.dll", "cudnn64_9.dll"]))
    own = put(app / "nvrtc64_120_0.dll", pe_file(version="1"))
    script = tmp_path / "fix.ps1"
    doctor.run(app, "--root", tmp_path / "c", "--script", script, status=1)
    files = {"cublas": ["cublas64_12.dll"], "cudnn": ["cudnn64_9.dll", "cudnn_graph64_9.dll"], "cuda": [own.name]}
    for requirement in wheels_in(script):
        part = requirement.split("-")[1]
        write_wheel(tmp_path / "wheels", requirement, {f"nvidia/{part}/bin/{name}": pe_file() for name in files[part]})

    path = f"{build_folder / 'bin'}:{powershell.parent}:{sys.prefix}/bin:/usr/bin:/bin"
    settings = {
        "PATH": path,
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
        "COMPlus_EnableDiagnostics": "0",
    }
    result = run_script([powershell, "-NoProfile", "-File"], script, tmp_path / "wheels", settings)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "will load" in result.stdout
    assert (app / "cudnn_graph64_9.dll").exists()
    assert own.read_bytes() == pe_file(version="1")

    put(app / "onnxruntime.dll", pe_file(["vcruntime140.dll"], architecture="arm64"))
    doctor.run(app / "onnxruntime.dll", "--root", tmp_path / "c", "--script", script, status=1)
    assert "vc_redist.arm64.exe" in script.read_text()
    parser = "[Management.Automation.Language.Parser]"
    parse = f"$e = $null; $null = {parser}::ParseFile('{script}', [ref]$null, [ref]$e); $e.Count"
    assert run_script([powershell, "-NoProfile", "-Command"], parse, environment=settings).stdout == "0\n"


def test_what_no_install_cures_is_left_as_a_comment(doctor, linker, tmp_path):
    library = linker.library(tmp_path / "liba.so", ["lib\ntouch x\n.so"])
    doctor.run(library, "--script", tmp_path / "fix.sh", status=1)
    assert "# This is left to you: get it from whoever supplies liba.so" in (tmp_path / "fix.sh").read_text()
    assert subprocess.run(["sh", "fix.sh"], cwd=tmp_path, capture_output=True).returncode == 1
    assert not (tmp_path / "x").exists()


@pytest.mark.full
def test_it_cures_two_packages_with_only_cuda_12_on_linux(doctor, large_scratch):
    venv = large_scratch / "venv"
    packages = make_venv(venv)
    for requirement in ("onnxruntime-gpu==1.17.1", "onnxruntime==1.17.1", "numpy==1.26.4"):
        put_tree(packages, fetched(binaries.wheel, requirement, binaries.LINUX, "3.12"))
    toolkit = large_scratch / "cuda-12.2" / "lib64"
    put_files(toolkit, fetched(binaries.wheel, "nvidia-cuda-runtime-cu12==12.2.140", binaries.LINUX).rglob("*.so*"))
    settings = {"LD_LIBRARY_PATH": str(toolkit), "ORT_DISABLE_TELEMETRY": "1"}
    script = large_scratch / "fix.sh"
    report = doctor(venv, "--script", script, environment=settings)
    assert {"package-conflict", "wrong-version"} <= {kind for kind, _ in report.errors}

    result = run_script(["sh"], script, environment=settings)
    assert result.returncode == 0, result.stdout + result.stderr
    assert doctor(venv, "--probe", environment=settings).errors == set()
    code = (
        "import onnxruntime as o, onnxruntime.datasets as d; "
        "o.InferenceSession(d.get_example('sigmoid.onnx'), providers=['CUDAExecutionProvider'])"
    )
    result = subprocess.run([venv / "bin" / "python", "-B", "-c", code], env=settings, capture_output=True, text=True)
    # With no GPU, CUDA itself gets to say that there is no driver.
    assert "CUDA failure" in result.stdout + result.stderr or (result.returncode, result.stderr) == (0, "")
    shutil.rmtree(venv)


@pytest.mark.full
def test_every_pinned_wheel_is_published():
    source = (ROOT / "src" / "doctor" / "vendors" / "products.cpp").read_text()
    pins = re.findall(r'"((?:nvidia|tensorrt)[\w-]+)==([\d.]+)', source)
    assert len(pins) > 20
    for name, version in pins:
        for platforms in (binaries.WINDOWS, binaries.LINUX):
            command = [
                sys.executable,
                "-m",
                "pip",
                "index",
                "versions",
                name,
                *(f"--platform={tag}" for tag in platforms),
            ]
            assert f" {version}" in subprocess.check_output(command, text=True), (name, platforms[0])
