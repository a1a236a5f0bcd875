import json

import numpy as np
import onnx
import pytest

from doctor.files import put
from support.build import floats, parse
from support.native import execute, gcc, microsoft_library

MODEL = parse(
    """g (float[batch, 8] x) => (float[?, 4] y, int64[?] k) {
        a = MatMul(x, w) \n y = Softmax(a) \n k = ArgMax<axis = 1, keepdims = 0>(y) }""",
    w=floats(8, 4),
)
# Loadstone draws other random numbers than ONNX Runtime.
NOISY = parse(
    "g (float[3] x) => (float[3] y, float[3] a) { a = Neg(x) \n n = RandomNormalLike<seed = 1.0>(a) \n y = Abs(n) }"
)
NOISY.graph.node[1].name = "noise"


@pytest.fixture
def compare(command, tmp_path):
    (tmp_path / "temporary").mkdir()

    def run(model, *arguments, ort=None, status=0):
        onnx.save(model, tmp_path / "model.onnx")
        words = ["compare", "model.onnx", "--runs", 3, "--with", ort or microsoft_library(), *arguments]
        result = command(*words, status=status, environment={"TMPDIR": str(tmp_path / "temporary")})
        assert not list((tmp_path / "temporary").iterdir())
        return json.loads(result.stdout) if "--json" in arguments else result.stdout + result.stderr

    return run


def test_a_model_that_agrees(compare):
    report = compare(MODEL, "--dim", "batch=5", "--json")
    assert (report["agrees"], report["first_difference"], report["onnxruntime"]["version"]) == (True, None, "1.32.0")
    assert [(output["name"], output["relative"] < 1e-5) for output in report["outputs"]] == [("y", True), ("k", True)]
    for engine in ("loadstone", "onnxruntime"):
        assert all(report[engine][key] > 0 for key in ("load_ms", "first_run_ms", "median_ms", "peak_memory_bytes"))
    assert all(part in compare(MODEL) for part in ("ONNX Runtime 1.32.0", "k  agrees  exactly", "The outputs agree."))


def test_the_first_node_that_differs_is_named(compare):
    report = compare(NOISY, "--json", status=1)
    assert [output["agrees"] for output in report["outputs"]] == [False, True]
    assert [report["first_difference"][key] for key in ("node", "operator", "value")] == [
        "noise",
        "RandomNormalLike",
        "n",
    ]
    assert 'They part at node "noise" (RandomNormalLike)' in compare(NOISY, status=1)
    assert compare(NOISY, "--tolerance", 100, "--json")["agrees"]


def test_strings_maps_nan_and_empty_tensors(compare):
    model = parse(
        """g (string[2] t, float[1, 2] x)
            => (string[2] same, seq(map(string, float)) scores, float[1, 2] r, float[0] none) {
            same = Identity(t) \n scores = ai.onnx.ml.ZipMap<classlabels_strings = ["b", "a"]>(x)
            r = Sqrt(x) \n none = Neg(e) }""",
        e=np.zeros(0, np.float32),
    )
    assert compare(model, "-i", 't=["é,1", ""]', "-i", "x=[[-1, 4]]", "--json")["agrees"]


def test_it_finds_the_library_of_an_environment_or_an_application(compare, command, tmp_path):
    package = microsoft_library().parents[1]
    assert compare(MODEL, "--json", ort=package.parent)["library"] == str(microsoft_library())
    put(tmp_path / "app" / "libonnxruntime.so", microsoft_library())
    assert "loadstone compare MODEL --with app" in command("swap", "app").stdout
    assert compare(MODEL, "--json", ort="app")["library"].endswith("app/libonnxruntime.so.loadstone-aside")
    assert "--with" in compare(MODEL, ort="temporary", status=2)


@pytest.mark.parametrize(
    ("body", "phrase"), [("__builtin_trap();", "it crashed, with signal"), ("__builtin_exit(3);", "with status 3")]
)
def test_an_ort_that_ends_its_process_is_survived(compare, tmp_path, body, phrase):
    source = put(tmp_path / "broken.cpp", f'extern "C" void OrtGetApiBase() {{ {body} }}')
    execute(*gcc(), "-shared", "-fPIC", source, "-o", tmp_path / "broken.so")
    report = compare(MODEL, "--json", ort="broken.so", status=2)
    assert phrase in report["onnxruntime"]["failure"]
    assert (report["loadstone"]["median_ms"] > 0, report["agrees"]) == (True, None)


def test_a_model_that_ort_refuses(compare):
    text = compare(parse("g (uint16[2] x) => (uint16[2] y) { y = Relu(x) }", 13), status=2)
    assert "ONNX Runtime failed:" in text
    assert "Relu" in text
