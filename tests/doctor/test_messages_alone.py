"""Messages whose files are on another machine."""

import json
import random
import shlex
import textwrap

import pytest

PROVIDER = r"E:\App\bin\Debug\net6.0\runtimes\win-x64\native\onnxruntime_providers_cuda.dll"
ERROR_126 = 'LoadLibrary failed with error 126 "" when trying to load "{}"'
IMPORT = "ImportError: DLL load failed while importing onnxruntime_pybind11_state: "
COMMONEST = [
    (ERROR_126.format(PROVIDER), "not-found", "another major version of CUDA"),
    (ERROR_126.format("ortextensions.dll"), "not-found", "ortextensions"),
    (
        "Unable to load DLL 'onnxruntime': The specified module could not be found. "
        "(Exception from HRESULT: 0x8007007E)",
        "not-found",
        "Visual C++ runtime is not installed",
    ),
    (
        "Unable to find an entry point named 'OrtSessionOptionsAppendExecutionProvider_CUDA' in DLL 'onnxruntime'",
        "entry-point",
        "for the CPU",
    ),
    (IMPORT + "A dynamic link library (DLL) initialization routine failed.", "initializer", "old Visual C++ runtime"),
    ("CUDA_PATH is set but CUDA wasnt able to be loaded.", "not-found", "another major version of CUDA"),
    ("Faulting module name: MSVCP140.dll, version: 14.29.30153.0", "crash", "old Visual C++ runtime"),
]
OTHERS = [
    (IMPORT + "Eine DLL-Initialisierungsroutine ist fehlgeschlagen.", "initializer", "old Visual C++ runtime"),
    (IMPORT + "找不到指定的程序。", "missing-export", "Another copy"),
    (IMPORT + "%1 n\u2019est pas une application Win32 valide.", "wrong-architecture", "differ in architecture"),
    (IMPORT + "The specified mod", "unknown", "Visual C++ runtime"),
    ("[WinError 4551] An Application Control policy has blocked this file", "blocked", "Smart App Control"),
    ("LoadLibrary failed with error 1260", "blocked", "Smart App Control"),
    ("Faulting module name: MSVCP140.dll, version: 14.44.35208.0", "crash", "processor lacks"),
    ("error 126", "not-found", "Visual C++ runtime"),
    ("OMP: Error #15: Initializing libiomp5md.dll, but found libiomp5md.dll already", "two-openmp", "Two packages"),
    ("AttributeError: _ARRAY_API not found", "numpy-abi", "NumPy 1"),
    (
        "ImportError: libGL.so.1: cannot open shared object file: No such file",
        "not-found",
        "libGL.so.1 is not installed",
    ),
    ("OSError: libcublas.so.11: cannot open shared object file", "not-found", "CUDA 11"),
    ("/x/libtorch_cpu.so: undefined symbol: iJIT_NotifyEvent", "undefined-symbol", "mkl"),
    ("/x/liba.so: cannot allocate memory in static TLS block", "static-tls", "liba.so is loaded late"),
    ("/x/libc.so.6: version `GLIBC_2.38' not found (required by /x/liba.so)", "old-glibc", "needs GLIBC_2.38"),
    ("Error relocating /x/liba.so: _ZN1a1fEv: symbol not found", "undefined-symbol", "Another copy"),
    ("java.lang.UnsatisfiedLinkError: no opencv_java in java.library.path", "java-path", "opencv_java"),
    ("Error: /x/a.node: failed to map segment from shared object", "cannot-map", "noexec"),
]


def answer(doctor, message):
    report = doctor("--error", "-", answer=message.encode())
    (finding,) = report["findings"]
    assert (report["verdict"], finding["kind"]) == ("fails", "reported-failure")
    return report["message"]["reason"], finding


@pytest.mark.parametrize(("message", "reason", "likeliest"), COMMONEST + OTHERS, ids=range(len(COMMONEST + OTHERS)))
def test_it_gets_its_likely_causes_and_a_command(doctor, message, reason, likeliest):
    found, finding = answer(doctor, message)
    assert found == reason
    assert likeliest in finding["likely_causes"][0]["cause"]
    assert all(
        cause["check"] and cause["fix"] and "{" not in cause["cause"] + cause["fix"]
        for cause in finding["likely_causes"]
    )
    assert finding["fix"].splitlines()[1].startswith("loadstone doctor ")


@pytest.mark.parametrize("message", [message for message, _, _ in COMMONEST], ids=range(len(COMMONEST)))
def test_its_form_does_not_matter(doctor, message):
    quoted = "\n".join("> " + line for line in textwrap.wrap(message, 50, break_long_words=False))
    for form in (quoted, f"```text\n{message}\n```", f"**{message}**", f"`{message}`", json.dumps({"error": message})):
        assert answer(doctor, form) == answer(doctor, message), form


def test_it_is_found_in_a_log_of_10_mb(doctor):
    noise = "12:00:01 worker 3: Permission denied for /var/x, error 500. Retrying with libcurl.so.4\n" * 60_000
    message = ERROR_126.format(PROVIDER)
    assert answer(doctor, f"{noise}\n\n{message}\n\n{noise}") == answer(doctor, message)


def test_a_cut_message_gets_an_answer_or_a_refusal(doctor):
    choices = random.Random(0)
    for message, _, _ in COMMONEST + OTHERS:
        for part in (message[choices.randrange(len(message)) :], message[: choices.randrange(len(message))]):
            result = doctor.run("--error", "-", answer=part.encode())
            assert result.returncode == 1 or "finds no failure" in result.stderr, part


def test_the_text_marks_the_causes_as_likely(doctor):
    lines = doctor.run("--error", ERROR_126.format(PROVIDER), status=1).stdout.splitlines()
    assert lines[0] == "onnxruntime_providers_cuda.dll failed to load."
    assert "  Likely causes, in order:" in lines
    assert f"    loadstone doctor {PROVIDER}" in lines


def test_nothing_from_it_is_run_or_written_unquoted(doctor, tmp_path):
    path = "/x/$HOME;touch&y<b>/liba.so"
    options = ["--error", f"{path}: invalid ELF header", "--script", "fix.sh", "--html", "page.html"]
    assert shlex.split(doctor(*options)["findings"][0]["fix"].splitlines()[1]) == ["loadstone", "doctor", path]
    assert "touch" not in (tmp_path / "fix.sh").read_text()
    assert "y<b>" not in (tmp_path / "page.html").read_text()
