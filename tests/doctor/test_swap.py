"""`loadstone swap` on Linux, and on Windows applications with a stand-in for our DLL."""

import json
import os
import subprocess

import onnx
import pefile
import pytest

from devtools.shell import ROOT
from doctor.elf_files import for_arm64, tool
from doctor.files import plain_environment, put, snapshot
from doctor.pe_files import pe_file
from support.build import parse

APPEND = "OrtSessionOptionsAppendExecutionProvider"


def their_library(linker, path, soname="libonnxruntime.so.1.20.1", also=()):
    return linker.library(path, soname=soname, defines=["OrtGetApiBase", *also], version="VERS_1.20.1")


def is_ours(path):
    return b"LoadstoneGetVersion" in path.read_bytes()


def soname_of(path):
    text = subprocess.check_output([tool("readelf"), "-d", path], text=True, env=plain_environment())
    return text.split("soname: [")[1].split("]")[0]


def actions(result):
    return {
        item["path"].replace("\\", "/").split("/app/")[1]: item["action"]
        for item in json.loads(result.stdout)["libraries"]
    }


@pytest.fixture
def app(tmp_path, linker):
    """A library with its usual links, and a plug-in that needs its symbol version."""
    folder = tmp_path / "app"
    their_library(linker, folder / "lib" / "libonnxruntime.so.1.20.1")
    (folder / "lib" / "libonnxruntime.so").symlink_to("libonnxruntime.so.1.20.1")
    needs = {"libonnxruntime.so.1.20.1": "VERS_1.20.1"}
    linker.library(folder / "lib" / "libuser.so", needs, calls=["OrtGetApiBase"], runpath="$ORIGIN")
    return folder


def test_a_swap_can_be_repeated_and_undone(doctor, app):
    before, library = snapshot(app), app / "lib" / "libonnxruntime.so.1.20.1"
    assert "dry run" in doctor.swap(app, "--dry-run", status=0).stdout
    assert snapshot(app) == before

    report = json.loads(doctor.swap(app, "--json", status=0).stdout)
    assert report["libraries"] == [{"action": "replace", "path": str(library), "platform": "linux-x64", "gpu": None}]
    assert (report["format"], report["applied"], report["doctor"]["verdict"]) == (1, True, "loads")
    assert (is_ours(library), soname_of(library)) == (True, "libonnxruntime.so.1.20.1")
    assert (app / "lib" / "libonnxruntime.so").is_symlink()

    swapped = snapshot(app)
    assert "is this Loadstone already" in doctor.swap(app, status=0).stdout
    assert snapshot(app) == swapped
    assert f"Restored {library}" in doctor.swap(app, "--undo", status=0).stdout
    assert snapshot(app) == before
    assert "nothing to undo" in doctor.swap(app, "--undo", status=2).stderr


def test_a_swapped_library_can_supply_another_swap(doctor, app, linker, tmp_path):
    doctor.swap(app, status=0)
    other = their_library(linker, tmp_path / "other" / "libonnxruntime.so", "libonnxruntime.so.1.9")
    doctor.swap(other, "--from", app, status=0)
    assert soname_of(other) == "libonnxruntime.so.1.9"


def test_naming_a_link_swaps_the_file_behind_it(doctor, app):
    assert actions(doctor.swap(app / "lib" / "libonnxruntime.so", "--json", status=0)) == {
        "lib/libonnxruntime.so.1.20.1": "replace"
    }


def test_undo_finds_the_record_however_the_application_is_named(doctor, app, linker):
    program = linker.program(app / "bin" / "tool", ["libonnxruntime.so"], runpath="$ORIGIN/../lib")
    before = snapshot(app)
    assert actions(doctor.swap(program, "--json", status=0)) == {"lib/libonnxruntime.so.1.20.1": "replace"}
    doctor.swap(app, "--undo", status=0)
    assert snapshot(app) == before
    doctor.swap(app, status=0)
    assert f'recorded in "{app}"' in doctor.swap(program, "--undo", status=2).stderr


@pytest.mark.parametrize("beside", ["nothing", "a program", ".NET"])
def test_an_application_for_another_machine_gets_that_machines_library(doctor, linker, dotnet, tmp_path, beside):
    library = their_library(linker, tmp_path / "app" / "libonnxruntime.so")
    supply = linker.library(
        tmp_path / "supply" / "libonnxruntime.so",
        soname="libonnxruntime.so.1.20.1",
        defines=["LoadstoneGetVersion", "OrtGetApiBase"],
    )
    for_arm64(library)
    for_arm64(supply)
    if beside == "a program":
        for_arm64(linker.program(tmp_path / "app" / "tool"))
    if beside == ".NET":
        dotnet.application(library.parent, [("onnxruntime", "OrtGetApiBase")], {}, platform="arm64")
    assert "archive for linux-arm64" in doctor.swap(library.parent, status=2).stderr
    for target in (library.parent, library):
        result = doctor.swap(target, "--json", "--from", supply.parent)
        assert result.returncode != 2
        assert [item["platform"] for item in json.loads(result.stdout)["libraries"]] == ["linux-arm64"]


@pytest.mark.parametrize(
    ("file", "advice"),
    [("onnxruntime_pybind11_state.so", "Name the whole environment"), ("onnxruntime-1.20.jar", "-Donnxruntime")],
)
def test_ort_inside_another_file_is_explained(doctor, linker, tmp_path, file, advice):
    linker.library(tmp_path / "app" / file)
    if file.endswith(".so"):
        their_library(linker, tmp_path / "app" / "libonnxruntime.so.1.20.1")
    assert advice in doctor.swap(tmp_path / "app", status=2).stderr


def test_undo_keeps_a_file_that_was_updated_since(doctor, app, linker):
    library = app / "lib" / "libonnxruntime.so.1.20.1"
    doctor.swap(app, status=0)
    library.unlink()
    newer = their_library(linker, library, also=["newer"]).read_bytes()
    assert "has changed" in doctor.swap(app, "--undo", status=2).stdout
    assert library.read_bytes() == newer


def test_a_build_that_put_the_original_back_leaves_nothing_to_restore(doctor, app):
    before, library = snapshot(app), app / "lib" / "libonnxruntime.so.1.20.1"
    original, mode = library.read_bytes(), library.stat().st_mode
    for _ in range(2):
        doctor.swap(app, status=0)
        put(library, original).chmod(mode)
    doctor.swap(app, "--undo", status=0)
    assert snapshot(app) == before


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_nothing_is_written_through_a_link_into_a_cache(doctor, linker, tmp_path, link):
    cached = their_library(linker, tmp_path / "cache" / "libonnxruntime.so")
    (tmp_path / "app").mkdir()
    link(cached, tmp_path / "app" / "libonnxruntime.so")
    cache, app = snapshot(tmp_path / "cache"), snapshot(tmp_path / "app")
    doctor.swap(tmp_path / "app", status=0)
    assert is_ours(tmp_path / "app" / "libonnxruntime.so")
    assert snapshot(tmp_path / "cache") == cache
    doctor.swap(tmp_path / "app", "--undo", status=0)
    assert (snapshot(tmp_path / "cache"), snapshot(tmp_path / "app")) == (cache, app)


def test_a_folder_that_is_a_link_out_of_the_application_is_refused(doctor, linker, tmp_path):
    their_library(linker, tmp_path / "store" / "ort" / "libonnxruntime.so")
    (tmp_path / "app" / "node_modules").mkdir(parents=True)
    (tmp_path / "app" / "node_modules" / "ort").symlink_to(tmp_path / "store" / "ort")
    before = snapshot(tmp_path)
    assert "other applications may share" in doctor.swap(tmp_path / "app", status=2).stderr
    assert snapshot(tmp_path) == before


def test_a_program_without_a_copy_gets_one_where_it_looks(doctor, linker, tmp_path):
    app = tmp_path / "app"
    program = linker.program(app / "bin" / "tool", ["libonnxruntime.so.1"], runpath="$ORIGIN/../lib")
    before = snapshot(app)
    assert actions(doctor.swap(program, "--json", status=0)) == {"lib/libonnxruntime.so.1": "add"}
    doctor.swap(program, "--undo", status=0)
    assert snapshot(app) == before

    linker.program(program, ["libonnxruntime.so.1"])
    assert "add the folder to LD_LIBRARY_PATH" in doctor.swap(program, status=2).stderr


def test_libraries_for_other_platforms_are_named_and_left(doctor, app, linker):
    for_arm64(their_library(linker, app / "arm64" / "libonnxruntime.so"))
    linker.library(app / "lib" / "libonnxruntime_binding.so", defines=["OrtGetApiBase", "Java_run"])
    renamed = their_library(linker, app / "lib" / "libonnxruntime-8a3f.so.1")
    found = actions(doctor.swap(app, "--json", status=0))
    assert found == {
        "arm64/libonnxruntime.so": "leave",
        "lib/libonnxruntime.so.1.20.1": "replace",
        f"lib/{renamed.name}": "replace",
    }
    assert "--from" in doctor.swap(app / "arm64", status=2).stderr


def test_a_library_that_nothing_is_known_to_load_keeps_its_platform(doctor, app, linker):
    linker.library(app / "musl" / "libonnxruntime.so", ["libc.musl-x86_64.so.1"], defines=["OrtGetApiBase"])
    linker.program(app / "tool")
    for_arm64(their_library(linker, app / "libonnxruntime_arm64.so"))
    found = actions(doctor.swap(app, "--json"))
    assert (found["musl/libonnxruntime.so"], found["libonnxruntime_arm64.so"]) == ("leave", "leave")


@pytest.mark.parametrize(("answer", "status"), [(b"", 2), (b"n\n", 2), (b"yes\n", 0)])
def test_replacing_a_gpu_build_needs_a_yes(doctor, app, linker, answer, status):
    linker.library(app / "lib" / "libonnxruntime_providers_cuda.so", ["libcublas.so.12"])
    before = snapshot(app)
    text = doctor.swap(app, answer=answer, status=status).stdout
    assert "GPU build (CUDA). With Loadstone, models will run on the GPU through Loadstone's own kernels" in text
    assert (snapshot(app) == before) == (status == 2)


@pytest.mark.parametrize("kind", ["ROCm", "OpenVINO", "QNN", "WebGPU"])
def test_replacing_a_build_whose_work_goes_to_the_cpu_needs_a_yes(doctor, app, linker, kind):
    linker.library(app / "lib" / f"libonnxruntime_providers_{kind.lower()}.so")
    before = snapshot(app)
    assert f"GPU build ({kind}). With Loadstone, models will run on the CPU" in doctor.swap(app, status=2).stdout
    assert snapshot(app) == before


def test_models_are_checked_first(doctor, app):
    def save(name, node, domain):
        model = parse(f"g (float[1] x) => (float[1] y) {{ y = {node}(x) }}")
        model.opset_import.add(domain=domain, version=1)
        onnx.save(model, app / name)

    save("good.onnx", "Relu", "unused")
    save("tokenizer.onnx", "ai.onnx.contrib.BertTokenizer", "ai.onnx.contrib")
    assert (
        "needs the application to register ai.onnx.contrib.BertTokenizer"
        in doctor.swap(app, "--dry-run", status=0).stdout
    )
    save("\x1b[31mrare.onnx", "com.microsoft.Rare", "com.microsoft")
    put(app / "cut.onnx", b"version https://git-lfs.github.com/spec/v1\n")
    before = snapshot(app)
    text = doctor.swap(app, status=2).stdout
    assert snapshot(app) == before
    assert "can run 2 of the 4 models" in text
    assert all(phrase in text for phrase in ("rare.onnx: ", "com.microsoft.Rare", "cut.onnx: ", "LFS"))
    assert "\x1b" not in text
    models = json.loads(doctor.swap(app, "--yes", "--json", status=0).stdout)["models"]
    assert [model["can_run"] for model in models] == [False, False, True, True]


@pytest.mark.parametrize(
    ("marker", "lines"), [("", "dotnet add "), ("packages.config", "Install-Package Loadstone.Native")]
)
def test_on_a_builds_output_it_points_to_the_nuget_package(doctor, linker, tmp_path, marker, lines):
    put(tmp_path / "My App" / "My App.csproj", "<Project />")
    put(tmp_path / "My App" / (marker or "Program.cs"), "")
    output = their_library(linker, tmp_path / "My App" / "bin" / "Release" / "net8.0" / "libonnxruntime.so").parent
    assert "the next build will undo" in doctor.swap(tmp_path / "My App", "--dry-run", status=0).stdout
    text = doctor.swap(output, status=0).stdout
    assert all(
        phrase in text for phrase in ("the next build will undo", lines, '<PackageReference Include="Loadstone.Native"')
    )
    assert marker or f"'{tmp_path}/My App/My App.csproj' package Loadstone.Native" in text


@pytest.mark.parametrize(
    ("signature", "reason"),
    [
        ("AppxSignature.p7x", "Windows checks"),
        (".signature.p7s", "NuGet's cache"),
        ("Contents/_CodeSignature/CodeResources", "macOS checks"),
    ],
)
def test_a_signed_package_is_refused(doctor, app, signature, reason):
    put(app / signature, "")
    before = snapshot(app)
    for target in (app, app / "lib", app.parent):
        error = doctor.swap(target, "--yes", status=2).stderr
        assert "is a signed package" in error
        assert reason in error
    assert snapshot(app) == before


def test_wrong_calls(doctor, app, tmp_path):
    (tmp_path / "empty").mkdir()
    for arguments, phrase in [
        ([], "TARGET is required"),
        ([tmp_path / "absent"], "does not exist"),
        ([tmp_path / "empty"], "has no ONNX Runtime library"),
        ([put(tmp_path / "App.msix", "PK")], "signed package"),
        ([app, "--from", tmp_path / "absent"], "is not a folder"),
        ([app, "--from", app], "holds no library of Loadstone's"),
        ([app, "--undo", "--dry-run"], "excludes"),
    ]:
        assert phrase in doctor.swap(*arguments, status=2).stderr


def ordinals_of(path):
    with pefile.PE(path) as image:
        return {symbol.name.decode(): symbol for symbol in image.DIRECTORY_ENTRY_EXPORT.symbols}


@pytest.fixture(scope="module")
def windows_supply(tmp_path_factory, zig):
    """DLLs that are linked as ours are, and whose exports do nothing."""
    folder, definition = tmp_path_factory.mktemp("supply"), ROOT / "src" / "ort_api" / "library" / "exports.def"
    names = [line.split()[0] for line in definition.read_text().splitlines() if "@" in line]
    source = put(folder / "ours.c", "".join(f"int {name}(void) {{ return {i}; }}\n" for i, name in enumerate(names)))
    for architecture in ("x86_64", "i686"):
        compiled = put(folder / architecture / "ours.obj", b"")
        zig("clang", "-target", f"{architecture}-windows-msvc", "-c", source, "-o", compiled)
        zig(
            "lld-link",
            "/dll",
            "/noentry",
            f"/def:{definition}",
            compiled,
            f"/out:{compiled.with_name('onnxruntime.dll')}",
        )
    return folder


@pytest.mark.parametrize(
    "exports",
    [
        ["OrtGetApiBase", f"{APPEND}_CPU"],
        ["OrtGetApiBase", "OrtGetWinMLAdapter", f"{APPEND}Ex_DML", f"{APPEND}_CPU", f"{APPEND}_DML"],
        ["OrtGetApiBase", "OrtOfTheFuture", f"{APPEND}_CPU", f"{APPEND}_CUDA"],
    ],
)
def test_a_dll_gets_the_ordinals_of_the_one_replaced(doctor, windows_supply, tmp_path, exports):
    library = put(tmp_path / "app" / "OnnxRuntime.DLL", pe_file(exports=exports))
    theirs, plain = ordinals_of(library), ordinals_of(windows_supply / "x86_64" / "onnxruntime.dll")
    doctor.swap(library, "--yes", "--from", windows_supply, status=0)
    ours = ordinals_of(library)
    assert {name: symbol.address for name, symbol in ours.items()} == {
        name: symbol.address for name, symbol in plain.items()
    }
    by_ordinal = {symbol.ordinal: name for name, symbol in ours.items()}
    assert len(by_ordinal) == len(ours)
    assert all(by_ordinal.get(symbol.ordinal) == (name if name in ours else None) for name, symbol in theirs.items())
    assert actions(doctor.swap(library, "--json", "--from", windows_supply, status=0)) == {"OnnxRuntime.DLL": "keep"}


@pytest.mark.parametrize("original", [pe_file(exports=["OrtGetApiBase"]), b"MZ, and then nothing", None])
def test_a_dll_gets_the_architecture_of_the_program(doctor, windows_supply, tmp_path, original):
    app = tmp_path / "app"
    put(app / "App.exe", pe_file({"onnxruntime.dll": [1]}, architecture="x86", program=True))
    if original:
        put(app / "onnxruntime.dll", original)
    assert "windows-x86" in doctor.swap(app, status=2).stderr
    (placed,) = json.loads(doctor.swap(app, "--json", "--from", windows_supply, status=0).stdout)["libraries"]
    assert (placed["action"], placed["platform"]) == ("replace" if original else "add", "windows-x86")
