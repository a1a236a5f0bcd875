import textwrap

import pytest

from doctor.files import put
from doctor.pe_files import pe_file

CAPI = r"C:\Users\Zoë\my env\Lib\site-packages\onnxruntime\capi"
BUILD_MACHINE = r"D:\a\_work\1\s\onnxruntime\core\session\provider_bridge_ort.cc:1106 onnxruntime::ProviderLibrary::Get"
NOT_FOUND = f'{BUILD_MACHINE} [ONNXRuntimeError] : 1 : FAIL : LoadLibrary failed with error 126 "" when trying to load'
PROVIDER_ERROR = f'{NOT_FOUND} "{CAPI}\\onnxruntime_providers_cuda.dll"'
CUDA = {("missing-library", "cublas64_11.dll")}
CORE = {("missing-library", "helper.dll")}


@pytest.fixture
def paste(doctor, tmp_path):
    """On a machine with Python on PATH, whose ONNX Runtime lacks CUDA, and an application that lacks helper.dll."""
    drive = tmp_path / "c"
    (drive / "Windows" / "System32").mkdir(parents=True)
    environment = drive / "Users" / "Zoë" / "my env"
    put(environment / "python.exe", pe_file(program=True))
    capi = environment / "Lib" / "site-packages" / "onnxruntime" / "capi"
    put(capi / "onnxruntime_pybind11_state.pyd", pe_file())
    put(capi / "onnxruntime_providers_shared.dll", pe_file())
    put(capi / "onnxruntime_providers_cuda.dll", pe_file(["cublas64_11.dll"]))
    put(capi.parents[1] / "other" / "_other.pyd", pe_file(["unrelated.dll"]))
    put(drive / "Users" / "Zoë" / "app" / "app.exe", pe_file(["onnxruntime.dll"], program=True))
    put(drive / "Users" / "Zoë" / "app" / "onnxruntime.dll", pe_file(["helper.dll"]))

    def run(text, *, folder="Windows"):
        content = text.encode() if isinstance(text, str) else text
        return doctor(
            "--error", "-", "--root", drive, "--path", r"C:\Users\Zoë\my env", answer=content, folder=drive / folder
        )

    return run


@pytest.mark.parametrize(
    ("text", "errors"),
    [
        (PROVIDER_ERROR, CUDA),
        (f'{NOT_FOUND} "onnxruntime_providers_cuda.dll"', CUDA),
        (
            f'Error loading "{CAPI}\\onnxruntime_providers_cuda.dll" which depends on "other.dll" which is missing.',
            CUDA,
        ),
        ("RuntimeError: CUDA_PATH is set but CUDA wasnt able to be loaded. Please install the correct version", CUDA),
        (
            "ImportError: DLL load failed while importing _other: Das angegebene Modul wurde nicht gefunden.",
            {("missing-library", "unrelated.dll")},
        ),
        (
            "Faulting application name: app.exe, version: 1.0.0.0\nFaulting module name: onnxruntime.dll\n"
            "Faulting application path: C:\\Users\\%USERNAME%\\app\\app.exe\n"
            "Faulting module path: C:\\Users\\%USERNAME%\\app\\onnxruntime.dll\nReport Id: 1",
            CORE,
        ),
    ],
)
def test_each_form_leads_to_its_library(paste, text, errors):
    assert paste(text).errors == errors


@pytest.mark.parametrize(
    "text",
    [
        "System.DllNotFoundException: Unable to load DLL 'onnxruntime' or one of its dependencies: (0x8007007E)",
        'System.DllNotFoundException: Die DLL "onnxruntime": Das angegebene Modul wurde nicht gefunden.',
        "System.DllNotFoundException: 无法加载 DLL“onnxruntime”: 找不到指定的模块。 (异常来自 HRESULT:0x8007007E)。",
        "The code execution cannot proceed because helper.dll was not found.",
    ],
)
def test_without_a_path_the_current_folder_is_searched(paste, text):
    assert paste(text, folder="Users/Zoë/app").errors == CORE


@pytest.mark.parametrize(
    "content",
    [
        PROVIDER_ERROR.encode("utf-8-sig"),
        PROVIDER_ERROR.encode("utf-16"),
        PROVIDER_ERROR.encode("utf-16-le"),
        b"Python says:\n" + PROVIDER_ERROR.encode("utf-16-le").replace(b"\xeb", "ë".encode()),
        *(start + PROVIDER_ERROR.encode("utf-16-le") + b"\nTraceback" for start in (b"Zo\xc3\xab\n", b"odd", b"even")),
        repr(RuntimeError(PROVIDER_ERROR)),
        f"\x1b[1;31m{PROVIDER_ERROR}\x1b[m",
        PROVIDER_ERROR.replace('"', "&quot;"),
        *("\r\n".join(PROVIDER_ERROR[at : at + width] for at in range(0, 400, width)) for width in (37, 80, 120)),
        *(textwrap.fill(PROVIDER_ERROR, width, break_long_words=False) for width in (40, 100)),
    ],
)
def test_it_does_not_matter_how_the_message_was_saved(paste, content):
    report = paste(content)
    assert report.errors == CUDA
    assert report["notes"] == [f"The message led to {CAPI}\\onnxruntime_providers_cuda.dll."]


def test_a_path_that_is_spelled_otherwise_here_is_named(paste):
    report = paste(PROVIDER_ERROR.replace("Zoë", "Zoe\u0308"), folder="Users/Zoë/app")
    assert report["notes"][0].endswith('onnxruntime_providers_cuda.dll", which is not on this machine.')


def test_a_traceback_leads_to_an_environment_with_a_space_in_its_path(doctor, linker, tmp_path):
    packages = tmp_path / "my env" / "lib" / "python3.12" / "site-packages"
    linker.library(packages / "a" / "_a.so", ["libgone.so.1"])
    text = f'File "{packages}/a/b.py", line 1\nImportError: libgone.so.1: cannot open shared object file'
    assert doctor("--error", text).errors == {("missing-library", "libgone.so.1")}


def test_linux_names_only_the_first_thing_missing(doctor, linker, tmp_path):
    provider = linker.library(
        tmp_path / "a b" / "libonnxruntime_providers_cuda.so", ["libcublas.so.11", "libcudnn.so.8"]
    )
    linker.library(provider.with_name("libonnxruntime_providers_shared.so"))
    for name in (provider, provider.name):
        text = (
            f"Failed to load library {name} with error: libcublas.so.11: cannot open shared object file: No such file"
        )
        assert {library for _, library in doctor("--error", text).errors} == {"libcublas.so.11", "libcudnn.so.8"}


def test_a_failure_that_the_files_do_not_show_is_still_a_failure(paste):
    report = paste("ImportError: DLL load failed while importing onnxruntime_pybind11_state: not found")
    assert report.errors == {("reported-failure", "onnxruntime_pybind11_state")}
    assert "The files here do not show why" in report["findings"][0]["message"]
    assert [line.split()[-1] for line in report["findings"][0]["fix"].splitlines()[1:]] == ["--probe", "--clean"]


def test_a_fault_of_another_kind_does_not_explain_the_message(paste):
    report = paste(PROVIDER_ERROR.replace("error 126", "error 1114"))
    assert [finding["kind"] for finding in report["findings"][:2]] == ["reported-failure", "missing-library"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"ZeroDivisionError: division by zero", "finds no failure to load a library"),
        (b"", "finds no failure to load a library"),
        (b"make: *** [Makefile:3: all] Error 127", "finds no failure to load a library"),
        (b"open: Permission denied. Access is denied. HTTP error 500", "finds no failure to load a library"),
        (b"x" * (17 << 20), "over 16 MB"),
    ],
    ids=["other", "empty", "make", "hints", "long"],
)
def test_a_message_that_leads_nowhere_is_a_wrong_call(doctor, content, cause):
    assert cause in doctor.run("--error", "-", answer=content, status=2).stderr
