import os
import shutil
import subprocess

import pytest

from doctor.files import fetched, put
from suite import binaries


@pytest.fixture
def image(tmp_path, linker):
    """A root folder whose C library says that it is glibc 2.41."""
    root = tmp_path / "image"
    linker.library(root / "usr/lib/x86_64-linux-gnu/libc.so.6", defines=["puts"], version="GLIBC_2.41")
    linker.library(root / "usr/lib64/ld-linux-x86-64.so.2")
    (root / "lib").symlink_to("/usr/lib")
    (root / "lib64").symlink_to("usr/lib64")
    (root / "etc").mkdir()
    return root


def test_links_stay_inside_the_root(doctor, linker, image):
    library = linker.library(image / "app/liba.so", ["libb.so", "libm.so.6"])
    linker.library(image / "opt/b/libb.so")
    (image / "usr/lib/libb.so").symlink_to("/../../opt/b/libb.so")
    report = doctor(library, "--root", image, "--tree")
    assert "/lib/libb.so" in report.loaded_files()
    assert report.errors == {("os-too-old", "libm.so.6")}


def test_the_cache_counts_and_not_its_configuration(doctor, linker, image):
    ldconfig = shutil.which("ldconfig", path="/sbin:/usr/sbin")
    if not ldconfig:
        pytest.skip("this machine has no ldconfig")
    linker.library(image / "app/liba.so", ["libb.so.1"])
    linker.library(image / "opt/b/libb.so.1")
    put(image / "etc/ld.so.conf", "include /etc/ld.so.conf.d/*.conf\n")
    put(image / "etc/ld.so.conf.d/b.conf", "# b\n/opt/b\n")
    report = doctor("/app/liba.so", "--root", image)
    assert report.errors == {("not-on-search-path", "libb.so.1")}
    assert report["findings"][0]["fix"].endswith("sudo ldconfig")
    for layout in ("new", "compat"):
        subprocess.run([ldconfig, "-r", image, "-X", "-c", layout, "/opt/b"], check=True, capture_output=True)
        assert "/opt/b/libb.so.1" in doctor("/app/liba.so", "--root", image, "--tree").loaded_files()


def test_an_executable_stack_is_refused_from_glibc_2_41(doctor, linker, image):
    library = linker.library(image / "app/liba.so", options=["-z", "execstack"])
    assert doctor(library, "--root", image).errors == {("loader-policy", "liba.so")}
    linker.library(image / "usr/lib/x86_64-linux-gnu/libc.so.6", defines=["puts"], version="GLIBC_2.40")
    assert doctor(library, "--root", image).errors == set()


def test_a_newer_glibc_is_needed(doctor, linker, tmp_path):
    report = doctor(linker.library(tmp_path / "liba.so", {"libc.so.6": "GLIBC_2.99"}, calls=["puts"]))
    assert report.errors == {("os-too-old", "libc.so.6")}
    assert "needs glibc 2.99" in report["findings"][0]["message"]


def test_each_ort_has_its_own_symbol_version(doctor, linker, tmp_path):
    name = "libonnxruntime.so.1.14.0"
    put(tmp_path / name, fetched(binaries.onnxruntime_node, "1.14.0") / "linux" / "x64" / name)
    report = doctor(
        linker.library(tmp_path / "liba.so", {name: "VERS_1.21.0"}, calls=["OrtGetApiBase"], runpath="$ORIGIN")
    )
    assert report.errors == {("missing-symbol", name)}
    assert report["findings"][0]["fix"].startswith("use ONNX Runtime 1.21.0")


def test_a_stubs_folder_is_never_suggested(doctor, linker, image):
    library = linker.library(image / "app/liba.so", ["libcublas.so.12"])
    linker.library(image / "app/stubs/libcublas.so.12")
    assert doctor(library, "--root", image).errors == {("missing-library", "libcublas.so.12")}
    linker.library(image / "usr/local/cuda-12.4/lib64/libcublas.so.12")
    assert doctor(library, "--root", image)["findings"][0]["found"] == ["/usr/local/cuda-12.4/lib64/libcublas.so.12"]


def test_the_suggested_command_works_whatever_the_folder_is_called(doctor, linker, tmp_path):
    program = linker.program(tmp_path / "app" / "host", ["libb.so"])
    linker.library(tmp_path / "app" / 'it\'s `x` é \x1b[31m\n"$(touch y)"' / "libb.so")
    command = doctor(tmp_path / "app").about("libb.so")["fix"].splitlines()[1]
    assert command.isprintable()
    result = subprocess.run(
        ["/bin/sh", "-c", f'{command}; "$0" now libb.so', program], env={}, cwd=tmp_path, capture_output=True
    )
    assert result.stdout.startswith(b"ok")
    assert not (tmp_path / "y").exists()


def test_clean_lists_and_copies_what_must_ship(doctor, linker, tmp_path):
    program = linker.program(tmp_path / "app" / "host", ["libb.so"], rpath="$ORIGIN/lib")
    needed = [linker.library(tmp_path / "sdk" / "libb.so", ["libc2.so"]), linker.library(tmp_path / "sdk" / "libc2.so")]
    options = [tmp_path / "app", "--path", tmp_path / "sdk"]
    assert doctor(*options)["findings"] == []
    to = str(tmp_path / "app" / "lib")
    expected = [{"library": file.name, "size": file.stat().st_size, "from": str(file), "to": to} for file in needed]
    assert doctor(*options, "--clean")["ship"] == expected
    assert doctor(*options, "--clean", "--fix", "--yes")["verdict"] == "loads"
    assert subprocess.check_output([program, "now", "libb.so"], env={}).startswith(b"ok")


@pytest.mark.parametrize("layout", ["listed", "unlisted", "beside", "broken-then-beside"])
def test_dll_import_probes_as_dotnet_does(doctor, linker, dotnet, tmp_path, layout):
    native = "runtimes/linux-x64/native/libpart.so"
    linker.library(tmp_path / native, ["libabsent.so"] if "broken" in layout else [], defines=["f"])
    if "beside" in layout:
        linker.library(tmp_path / "libpart.so", defines=["f"])
    listed = layout in ("listed", "broken-then-beside")
    result = dotnet.run(dotnet.application(tmp_path, [("part", "f")], {"Part/1.0.0": [native] if listed else []}))
    assert (result.stdout == "ok\n") == (layout != "unlisted"), result.stderr
    assert (doctor(tmp_path)["verdict"] == "loads") == (layout != "unlisted")
    if layout == "unlisted":
        assert doctor("--error", result.stderr).errors == {("not-on-search-path", "libpart.so")}


def test_what_a_user_cannot_read_is_reported(doctor, linker, tmp_path_factory):
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("root reads everything, and this machine has no setpriv")
    wrapper = [shutil.which("setpriv"), "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    folder = tmp_path_factory.mktemp("unreadable")
    linker.library(folder / "liba.so", ["libb.so"], runpath="$ORIGIN/private")
    private = linker.library(folder / "private" / "libb.so").parent
    private.chmod(0)
    report = doctor(folder, wrapper=wrapper)
    private.chmod(0o700)
    assert "cannot be opened (Permission denied)" in report.about("libb.so")["message"]
    assert f"{private} cannot be read" in report["notes"][0]


def test_cudnn_9_appends_its_version_to_the_names_of_its_parts(doctor, linker, tmp_path):
    folder = tmp_path / "app"
    linker.library(folder / "libcudnn.so.9", runpath="$ORIGIN", strings=["libcudnn_graph.so", "libcudnn_ops.so"])
    linker.library(folder / "libcudnn_graph.so.9")
    pasted = "Unable to load any of {libcudnn_ops.so.9.1.0, libcudnn_ops.so.9.1, libcudnn_ops.so.9, libcudnn_ops.so}"
    for arguments in ([folder], ["--error", pasted]):
        assert doctor(*arguments, folder=folder).errors == {("missing-library", "libcudnn_ops.so.9")}
    linker.library(folder / "libcudnn_ops.so")
    assert doctor(folder).errors == set()
