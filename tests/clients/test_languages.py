"""Other people's bindings, unmodified, on Linux."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from clients import sentence
from devtools.shell import CACHE, ROOT
from doctor.files import fetched, put, put_tree
from suite import binaries, clients, models
from support.build import parse
from support.native import compile_program, execute, gcc, microsoft_library
from support.published import assert_agrees

PROJECTS = ROOT / "tests" / "clients" / "projects"


def test_cpp_linked_with_microsofts_library(tmp_path, swap):
    library = put(tmp_path / "libonnxruntime.so.1", microsoft_library())
    program = compile_program(
        gcc(), "embed.cpp", tmp_path / "embed", library, "-Wl,-rpath,$ORIGIN,--allow-shlib-undefined"
    )
    assert not execute(program, sentence.model()).stdout.startswith("Loadstone")
    swap(tmp_path)
    result = execute(program, sentence.model())
    sentence.assert_ours_answers(result.stdout + result.stderr)


def test_a_client_of_api_version_1_unloads_and_exits(tmp_path, our_library):
    onnx.save(parse("g (float[1] x) => (float[1] y) { y = Neg(x) }"), tmp_path / "m.onnx")
    program = compile_program(gcc(), "oldest.cpp", tmp_path / "oldest", "-ldl")
    lines = execute(program, our_library, tmp_path / "m.onnx").stdout.split()
    assert lines == ["-1", "-2", "-0", "unloaded", "-1", "-2", "-0", "released"]


def assert_answers_on_loadstone(*command, **settings):
    result = execute(*command, sentence.model(), environment={"LD_DEBUG": "files", **settings})
    sentence.assert_answers(result.stdout)
    (loaded,) = re.findall(r"calling init: (.*/libonnxruntime\.so.*)", result.stderr)
    assert b"Loadstone" in Path(loaded).read_bytes()
    assert "no version information" not in result.stderr


def node_project(folder, script, **packages):
    """Hard links to the downloads, as pnpm makes them. A swap that wrote through one would spoil later tests."""
    for name, version in packages.items():
        put_tree(folder / "node_modules" / name, fetched(binaries.npm_package, name, version))
    return [fetched(clients.tool, "node"), put(folder / script, (PROJECTS / script).read_bytes())]


@pytest.mark.parametrize(
    "version", ["1.14.0", *(pytest.param(v, marks=pytest.mark.full) for v in ("1.20.1", "1.31.1"))]
)
def test_node(large_scratch, swap, version):
    folder = large_scratch / f"node-{version}"
    command = node_project(folder, "embed.js", **{"onnxruntime-node": version, "onnxruntime-common": version})
    assert "Replace" in swap(folder)
    assert_answers_on_loadstone(*command)


def piper_for_sherpa(folder):
    settings = json.loads(fetched(models.piper_settings).read_text(encoding="utf-8"))
    model = onnx.load(fetched(models.piper))
    facts = {"model_type": "vits", "comment": "piper", "language": "English", "voice": "en-us", "has_espeak": "1"}
    onnx.helper.set_model_props(
        model, facts | {"n_speakers": "1", "sample_rate": str(settings["audio"]["sample_rate"])}
    )
    tokens = "".join(f"{symbol} {ids[0]}\n" for symbol, ids in settings["phoneme_id_map"].items() if symbol != "\n")
    return put(folder / "voice.onnx", model.SerializeToString()), put(folder / "tokens.txt", tokens)


@pytest.mark.full
def test_sherpa_onnx_speaks_with_a_piper_voice(large_scratch, swap):
    folder = large_scratch / "sherpa"
    command = node_project(folder, "speak.js", **{"sherpa-onnx-node": "1.13.8", "sherpa-onnx-linux-x64": "1.13.8"})
    espeak = execute(fetched(clients.tool, "espeak-ng"), "--version").stdout.split("Data at: ")[1].strip()
    command += [*piper_for_sherpa(folder), espeak, folder / "speech.raw"]

    def speech():
        execute(*command)
        return np.fromfile(folder / "speech.raw", np.float32)

    expected = speech()
    assert len(expected) > 22050
    assert "can run 1 of the 1 model" in swap(folder)
    actual = speech()
    assert not np.array_equal(actual, expected)
    assert_agrees([actual], [expected])


@pytest.mark.full
def test_rust(tmp_path, our_library):
    project = shutil.copytree(PROJECTS / "rust", tmp_path / "embed")
    built = CACHE / "clients" / "rust"
    execute(fetched(clients.tool, "cargo"), "build", "--quiet", "--target-dir", built, folder=project)
    assert_answers_on_loadstone(built / "debug" / "embed", ORT_DYLIB_PATH=our_library)


@pytest.mark.full
def test_java(tmp_path, our_library):
    library = shutil.copy(our_library, tmp_path)
    choice = f"-Donnxruntime.native.onnxruntime.path={library}"
    assert_answers_on_loadstone(
        fetched(clients.tool, "java"), "-cp", fetched(clients.java_binding), choice, PROJECTS / "Embed.java"
    )


@pytest.mark.full
def test_the_go_bindings_own_suite_passes_wherever_it_does_on_ort(our_library):
    def passed_with(library):
        settings = clients.go_settings() | {
            "ONNXRUNTIME_SHARED_LIBRARY_PATH": library,
            "ONNXRUNTIME_EXTENSIONS_SHARED_LIBRARY_PATH": fetched(clients.extensions, "linux-x64"),
        }
        command = [fetched(clients.tool, "go"), "test", "-v", "-count=1"]
        output = execute(*command, folder=fetched(clients.go_binding), environment=settings, status=None).stdout
        return set(re.findall(r"--- PASS: (\w+)", output)), output

    (theirs, _), (ours, output) = passed_with(microsoft_library()), passed_with(our_library)
    assert len(theirs) > 50
    assert theirs - ours == set()
    assert "--- FAIL" not in output
