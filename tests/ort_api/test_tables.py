"""The tables themselves: their layout, their versions, and what every slot does with nothing to work on."""

import ctypes
import re

import pytest

from devtools import slots_page
from devtools.shell import ROOT
from doctor.files import fetched
from ort_api.binding import INVALID_ARGUMENT, NOT_IMPLEMENTED, OUT, Api, Failure, Table, text_at, words_at
from suite import clients
from support.native import PROGRAMS, execute, gcc, zig_for

SUPPORT = slots_page.support()


def compile_layout(compiler, *options):
    folders = [f"-I{ROOT / 'include'}", f"-I{ROOT / 'src'}", "-isystem", fetched(clients.go_binding)]
    execute(*compiler, "-std=c++20", "-DLOADSTONE_STATIC", *folders, PROGRAMS / "layout.cpp", *options)


def test_every_slot_and_struct_matches_microsofts_header(tmp_path):
    compile_layout(gcc(), "-o", tmp_path / "layout")
    sizes = [len(slots_page.signatures(f"Ort{name}Api")) for name in ("", "Compile", "ModelEditor", "Ep")]
    assert execute(tmp_path / "layout").stdout.split() == ["31", *(str(size) for size in sizes for _ in range(2))]


@pytest.mark.parametrize("target", ["x86-windows-gnu", "x86_64-windows-gnu"])
def test_so_they_do_on_windows(tmp_path, target):
    compile_layout(zig_for(target), "-c", "-o", tmp_path / "layout.obj")


def test_the_page_of_functions_is_current():
    assert slots_page.PAGE.read_text(encoding="utf-8") == slots_page.text(), "run `make format`"


def test_one_full_table_serves_every_version(ours):
    assert {ours.table_for(version) for version in (1, 4, 14, 31, 45)} == {ours.table_for(1)}
    assert re.fullmatch(r"1\.31\.\d+", ours.version)
    assert text_at(ours.GetBuildInfoString()).startswith("Loadstone ")
    assert ours.GetTrainingApi(14) is None
    newer = words_at(ours.table_for(45), len(ours.signatures) + 100)[-100:]
    with pytest.raises(Failure, match="newer than this release") as failure:
        ours.check(ctypes.CFUNCTYPE(ctypes.c_void_p)(newer[-1])())
    assert failure.value.code == NOT_IMPLEMENTED
    assert all(newer)


@pytest.fixture(scope="module")
def tables(ours):
    return [
        ours,
        Table(ours.GetCompileApi(), "OrtCompileApi", ours),
        Table(ours.GetExecutionProviderApi("DML", 14, OUT), "OrtDmlApi", ours),
        Table(ours.GetModelEditorApi(), "OrtModelEditorApi", ours),
        Table(ours.GetEpApi(), "OrtEpApi", ours),
    ]


def test_every_function_survives_null_arguments_and_is_as_the_page_says(tables):
    outcomes = {}
    for table in tables:
        for name, signature in table.signatures.items():
            result = table.raw(name)(*[0] * len(signature[2:-1]))
            if signature[0] != "s" or name == "CreateStatus":
                assert SUPPORT[name] != slots_page.LACKING or not result
                continue
            outcomes[name] = table.errors.GetErrorCode(result)
            text = text_at(table.errors.GetErrorMessage(result))
            assert SUPPORT[name] != slots_page.LACKING or text.startswith(f"{name}: ")
    codes = {slots_page.LACKING: NOT_IMPLEMENTED, slots_page.IGNORED: 0, slots_page.IMPLEMENTED: INVALID_ARGUMENT}
    unexpected = {name for name, code in outcomes.items() if code != codes[SUPPORT[name]]}
    assert unexpected == {"ReleaseAvailableProviders", "CopyTensors", "CreateSharedAllocator"}


def test_what_needs_another_build_of_ort_fails_on_microsofts_library_too(api):
    content = ctypes.create_string_buffer(64)
    for call in (
        lambda: api.EnableOrtCustomOps(api.CreateSessionOptions(OUT)),
        lambda: api.CreateOpaqueValue("com.example", "Thing", content, len(content), OUT),
        lambda: api.SetPerSessionThreadPoolCallbacks(api.env, content),
    ):
        with pytest.raises(Failure):
            call()


def test_a_status_keeps_its_code_and_text(api):
    with pytest.raises(Failure, match=r"^100% naïve \{\}$") as failure:
        api.CreateStatus(7, "100% naïve {}")
    assert failure.value.code == 7


def test_the_exports_ask_for_their_providers(our_library):
    api = Api(our_library)
    for suffix in (
        "_CPU",
        "_CUDA",
        "_Tensorrt",
        "_DML",
        "Ex_DML",
        "_ROCM",
        "_MIGraphX",
        "_Dnnl",
        "_OpenVINO",
        "_CoreML",
    ):
        export = getattr(api.library, f"OrtSessionOptionsAppendExecutionProvider{suffix}")
        export.restype = ctypes.c_void_p
        assert export(ctypes.c_void_p(api.CreateSessionOptions(OUT)), None, None) is None
        with pytest.raises(Failure, match="null"):
            api.check(export(None, None, None))
