import json
import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from doctor.files import plain_environment, put
from doctor.pe_files import pe_file

HOSTILE = '<img src=x onerror=alert(1)> &amp; "é" \x1b[31m{0}'
SHOWN = HOSTILE.replace("\x1b", "\\x1b")


@pytest.fixture
def arguments(tmp_path):
    """A CUDA provider for CUDA 11, on a machine with CUDA 12.1."""
    toolkit = tmp_path / "Program Files/NVIDIA GPU Computing Toolkit/CUDA/v12.1/bin"
    put(toolkit / "cublasLt64_12.dll", pe_file())
    put(tmp_path / "Windows/System32/nvcuda.dll", pe_file())
    put(tmp_path / "app/onnxruntime_providers_shared.dll", pe_file({"kernel32.dll": ["Sleep"]}))
    put(
        tmp_path / "app/onnxruntime_providers_cuda.dll",
        pe_file(["onnxruntime_providers_shared.dll", "cublasLt64_11.dll"]),
    )
    return [r"C:\app\onnxruntime_providers_cuda.dll", "--root", tmp_path, "--path", ""]


def test_the_verdict_comes_first_then_the_cause_then_the_fix(doctor, arguments):
    assert doctor.run(*arguments, status=1).stdout.splitlines() == [
        "onnxruntime_providers_cuda.dll will not load (error 126).",
        "",
        "  It needs cublasLt64_11.dll, which belongs to CUDA 11. This machine has CUDA 12.1:",
        r"    C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v12.1\bin\cublasLt64_12.dll",
        "",
        "  Fix: use an ONNX Runtime build for CUDA 12 (by default, 1.19 to 1.26), or install CUDA 11.8 beside 12.1, "
        "from https://developer.nvidia.com/cuda-toolkit-archive",
    ]


def test_the_host_is_named_where_it_decides_the_search(doctor, arguments, tmp_path):
    host = "Host: exe (nothing shows another), Windows x64."
    assert host in doctor.run(*arguments, "--tree").stdout
    put(tmp_path / "Program Files/NVIDIA GPU Computing Toolkit/CUDA/v11.8/bin/cublasLt64_11.dll", pe_file())
    assert host in doctor.run(*arguments).stdout


def test_json_has_the_stated_fields(doctor, arguments):
    report = doctor(*arguments)
    assert report["format"] == 1
    (finding,) = report["findings"]
    assert list(finding) == ["kind", "severity", "library", "needed_by", "found", "message", "fix", "second_fix"]
    assert finding["second_fix"] is None, "there is no ONNX Runtime to replace"
    assert finding["needed_by"] == ["onnxruntime_providers_cuda.dll"]


def test_the_tree_says_where_it_looked(doctor, arguments):
    output = doctor.run(*arguments, "--tree", status=1).stdout
    assert "  ! cublasLt64_11.dll => not found\n      not in C:\\app (the folder of the library" in output
    assert "nvcuda.dll [optional, at run time] => C:\\Windows\\System32\\nvcuda.dll (the system folder)" in output
    assert "kernel32" not in output


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def hostile(tmp_path):
    put(tmp_path / HOSTILE / "spare" / f"{HOSTILE}.dll", pe_file())
    put(tmp_path / HOSTILE / "b.dll", pe_file([f"{HOSTILE}.dll"]))
    put(tmp_path / HOSTILE / "fine.dll", pe_file())
    return put(tmp_path / HOSTILE / "a.dll", pe_file(["fine.dll", "b.dll"]))


def test_names_stay_text_in_every_report(doctor, hostile, tmp_path):
    output = doctor.run(hostile, "--tree", "--html", "page.html", "--script", "fix.ps1", "--fix", status=1).stdout
    assert SHOWN in output
    assert "\x1b" not in output + (tmp_path / "fix.ps1").read_text()
    assert doctor(hostile)["findings"][0]["library"] == f"{HOSTILE}.dll"
    page = Page((tmp_path / "page.html").read_text())
    assert SHOWN in page.text
    assert not [tag for tag, attributes in page.tags if tag in ("img", "script") or {"src", "href"} & set(attributes)]


def test_a_browser_shows_the_broken_path(doctor, hostile, tmp_path):
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("Chromium is not installed")
    doctor.run(hostile, "--html", "page.html", status=1)
    flags = "headless dump-dom no-first-run disable-gpu disable-quic disable-sync"
    flags += " disable-background-networking disable-component-update"
    command = [chromium, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    dom = subprocess.run(
        [*command, (tmp_path / "page.html").as_uri()],
        env=plain_environment(),
        capture_output=True,
        text=True,
        timeout=120,
    )
    tags = Page(dom.stdout).tags
    assert [attributes["class"] for tag, attributes in tags if tag == "g"] == ["error", "sound", "error", "error fault"]
    assert [attributes["class"] for tag, attributes in tags if tag == "path"] == ["sound", "error", "error"]


def test_loops_of_links_and_pipes_do_not_hold_it_up(doctor, linker, tmp_path):
    linker.library(tmp_path / "liba.so", ["liba.so", "libpipe.so"], runpath="$ORIGIN/loop:$ORIGIN")
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "self").symlink_to(".")
    os.mkfifo(tmp_path / "libpipe.so")
    assert doctor(tmp_path).errors == {("damaged-file", "libpipe.so")}


@pytest.mark.parametrize("marker", ["App.runtimeconfig.json", "App.exe.config", "pyvenv.cfg", "AppxManifest.xml"])
def test_a_folder_whose_libraries_all_lie_below_its_description(doctor, tmp_path, marker):
    put(tmp_path / marker, "{}")
    put(tmp_path / "native" / "a.dll", pe_file(["b.dll"]))
    assert [finding["library"] for finding in doctor(tmp_path)["findings"]] == ["b.dll"]


@pytest.mark.parametrize("spelling", ["app", "app/", "app/.", "./app"])
def test_the_program_decides_the_system_however_the_folder_is_spelled(doctor, tmp_path, spelling):
    put(tmp_path / "app" / "a.exe", pe_file(["b.dll"], program=True))
    put(tmp_path / "app" / "linux" / "libb.so", b"")
    assert doctor(spelling).errors == {("missing-library", "b.dll")}


@pytest.mark.parametrize("option", ["--html", "--script"])
def test_a_file_that_cannot_be_written_whole_keeps_its_old_content(doctor, arguments, tmp_path, option):
    old = put(tmp_path / "out" / "file", "old")
    no_room = ["/bin/sh", "-c", 'ulimit -f 0; exec "$@"', "sh"]
    assert "cannot be written" in doctor.run(*arguments, option, old, wrapper=no_room, status=2).stderr
    assert [file.read_text() for file in old.parent.iterdir()] == ["old"]


def test_a_very_long_chain(doctor, tmp_path):
    for number in range(1500):
        put(tmp_path / f"{number}.dll", pe_file([f"{number + 1}.dll"]))
    assert doctor(tmp_path / "0.dll", "--tree", "--html", "page.html").errors == {("missing-library", "1500.dll")}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["absent"], 'the target "absent" does not exist'),
        (["."], "holds no program or library"),
        ([""], "it is empty"),
        (["--root", "absent"], "is not a folder"),
        (["--host", "perl"], "perl not in"),
        ([".", "--host", "packaged"], "exists only on Windows"),
        (["--clean"], "--clean needs a target"),
        ([".", "--fix", "--undo"], "excludes"),
        (["--html", "absent/page.html"], "cannot be written"),
    ],
)
def test_a_wrong_call_names_its_cause(doctor, words, cause):
    result = doctor.run(*words, "--json", status=2)
    assert cause in result.stderr
    assert cause in json.loads(result.stdout)["error"]
