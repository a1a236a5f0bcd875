"""Operators from a client's library."""

import shutil

import numpy as np
import pytest

from doctor.elf_files import Linker
from doctor.files import fetched
from ort_api import binding
from ort_api.binding import OUT, Failure
from suite import binaries
from support.build import parse
from support.native import compile_program, gcc

X = np.float32([1, -2, 3])


def model_of(text, domain="test", **constants):
    model = parse(text, **constants)
    model.opset_import.add(domain=domain, version=1)
    return model


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_program(gcc(), "operators.cpp", tmp_path_factory.mktemp("ops") / "libops.so", "-shared", "-fPIC")


@pytest.fixture
def load(library, tmp_path):
    """Each test has its own copy, since the library's statics belong to the first runtime that calls it."""
    copy = shutil.copy(library, tmp_path)

    def session(api, model, env=None):
        options = api.CreateSessionOptions(OUT)
        api.SetIntraOpNumThreads(options, 2)
        api.RegisterCustomOpsLibrary(options, copy, OUT)
        return api.session(model, options, env)

    return session


def test_operators_of_one_name_are_chosen_by_type(api, load):
    model = model_of(
        """g (float[N] x, int64[N] i) => (float[N] y, int64[N] j)
        { a = test.Scale<factor = 2>(x, b) \n y = Relu(a) \n j = test.Scale<factor = 3>(i) }""",
        b=np.float32([10]),
    )
    y, j = api.run(load(api, model), {"x": X, "i": np.int64([5, 6, 7])}, ["y", "j"])
    assert (y.tolist(), j.tolist()) == ([12, 6, 16], [15, 18, 21])


def test_a_type_that_only_another_custom_operator_knows(api, load):
    model = model_of(
        "g (int64[N] x) => (int64[N] y) { a = test.Scale<factor = 2>(x) \n y = test.Scale<factor = 3>(a) }"
    )
    assert api.run(load(api, model), {"x": np.int64([1, 2])})[0].tolist() == [6, 12]


def test_in_a_loop(api, load):
    model = model_of(
        """g (float[3] x) => (float[3] y) {
        y = Loop(n, yes, x) <body = b (int64 i, bool c, float[3] a) => (bool d, float[3] e)
        { d = Identity(c) \n e = test.Scale<factor = 2>(a) }> }""",
        n=np.int64(3),
        yes=True,
    )
    assert api.run(load(api, model), {"x": X})[0].tolist() == [8, -16, 24]


def test_any_number_of_inputs_of_any_type(api, load):
    model = model_of("g (int32[2] a, int32[1] b) => (int32[3] y) { y = test.Heads(a, b, a) }")
    assert api.run(load(api, model), {"a": np.int32([4, 5]), "b": np.int32([6])})[0].tolist() == [4, 6, 4]


def best_of(axis_name):
    node = f'test.Best<k = 2, axis_name = "{axis_name}">(x, most)'
    return model_of(f"g (float[N] x) => (float[2] y) {{ y = {node} }}", most=np.float32(2.5))


def test_an_operator_calls_built_in_ones(api, load):
    session = load(api, best_of("axis"))
    assert api.run(session, {"x": X})[0].tolist() == [2.5, 1]
    assert api.run(session, {"x": np.float32([-1, -7, 2, -3])})[0].tolist() == [2, -1]


def test_a_built_in_operators_errors_reach_the_caller(ours, load):
    with pytest.raises(Failure, match=r"TopK.*axle"):
        load(ours, best_of("axle"))
    with pytest.raises(Failure, match="TopK"):
        ours.run(load(ours, best_of("axis")), {"x": X[:1]})


def test_no_field_newer_than_an_operators_version_is_read(ours, load):
    model = model_of("g (float[N] x) => (float[N] y) { y = test.Old<factor = 2>(x) }")
    assert ours.run(load(ours, model), {"x": X})[0].tolist() == [2, -4, 6]


def describer():
    node = 'y = test.Describe<text = "ü", number = 1.5, list = [1, 2], table = int64[1] {8}>(x, k)'
    model = model_of(f"g (string[1] x) => (string[N] y) {{ {node} }}", k=np.int64([9]))
    model.graph.node[0].name = "first"
    return model


def test_what_an_operator_learns_about_its_node(api, load):
    (facts,) = api.run(load(api, describer()), {"x": ["in"]})
    assert facts.tolist() == ["first", "x>y", "ü", "1.500000", "2", "8", "9", "in"]


def test_an_operator_logs_to_the_client(ours, load):
    env, lines = ours.logging_env()
    ours.run(load(ours, describer(), env), {"x": ["in"]})
    assert lines == [(3, "app", "described")]


@pytest.mark.parametrize(
    ("node", "phrase"),
    [
        ("test.Scale(x)", 'Scale.*no attribute "factor"'),
        ("test.Scale<factor = 2.0>(x)", '"factor" is float32.*not one int64'),
        ("test.Scale<factor = 2>(x, x, x)", "at most 2 inputs"),
        ("test.Scale<factor = 2>(d)", "takes float32 as input 0, not float64, and another takes int64"),
        ("test.Describe(x)", "needs input 1"),
        ("test.OnGpu<factor = 2>(x)", "is for CUDAExecutionProvider"),
        ("test.Absent(x)", r"test\.Absent"),
    ],
)
def test_a_node_that_no_operator_fits_is_refused_at_load(ours, load, node, phrase):
    with pytest.raises(Failure, match=phrase):
        load(ours, model_of(f"g (float[N] x, double[N] d) => (y) {{ y = {node} }}"))


def test_an_exception_becomes_a_status(ours, load):
    session = load(ours, model_of("g (float[1] x) => (float[1] y) { y = test.Fail(x) }"))
    for mode, phrase in [
        (1, "Fail.*: thrown by the plug-in"),
        (2, "threw an exception"),
        (3, "did not make its output 0"),
    ]:
        with pytest.raises(Failure, match=phrase):
            ours.run(session, {"x": np.float32([mode])})
    assert ours.run(session, {"x": np.float32([0])})[0].tolist() == [0]


def test_so_does_one_on_a_worker(ours, load):
    session = load(ours, model_of("g (float[N] x) => (float[N] y) { y = test.Scale<factor = 1>(x) }"))
    with pytest.raises(Failure, match="a worker met 666"):
        ours.run(session, {"x": np.arange(1000, dtype=np.float32)})


def test_a_session_keeps_its_library_loaded(api, library, tmp_path):
    options = api.CreateSessionOptions(OUT)
    api.RegisterCustomOpsLibrary_V2(options, shutil.copy(library, tmp_path))
    session = api.session(model_of("g (float[N] x) => (float[N] y) { y = test.Scale<factor = 2>(x) }"), options)
    api.ReleaseSessionOptions(options)
    assert api.run(session, {"x": X})[0].tolist() == [2, -4, 6]
    api.ReleaseSession(session)


def test_a_library_that_does_not_load_gets_doctors_diagnosis(ours, tmp_path):
    linker = Linker(tmp_path)
    needed = linker.library(tmp_path / "elsewhere" / "libhelper.so.3")
    plug_in = linker.library(tmp_path / "app" / "libplugin.so", needs=[needed])
    needed.unlink()
    options = ours.CreateSessionOptions(OUT)
    for path, phrase in [
        (plug_in, r"(?s)libplugin\.so will not load.*needs libhelper\.so\.3.*Fix: "),
        (tmp_path / "absent.so", "There is no such file"),
        ("libabsent.so", r"needs libabsent\.so"),
        ('lib"quoted`name.so', r'needs lib"quoted`name\.so'),
        (linker.library(tmp_path / "libplain.so"), "exports no RegisterCustomOps"),
    ]:
        with pytest.raises(Failure, match=phrase) as failure:
            ours.RegisterCustomOpsLibrary_V2(options, path)
        assert failure.value.code == binding.FAIL


def test_onnxruntime_extensions(api, tmp_path):
    options = api.CreateSessionOptions(OUT)
    (library,) = fetched(binaries.wheel, "onnxruntime-extensions==0.15.2", binaries.LINUX, "3.12").rglob("*.so")
    api.RegisterCustomOpsLibrary(options, shutil.copy(library, tmp_path), OUT)
    model = model_of(
        """g (string[N] x) => (string[N] y, string[M] words) {
            y = ai.onnx.contrib.StringUpper(x)
            indices, words, shape = ai.onnx.contrib.StringSplit(y, space, yes) }""",
        "ai.onnx.contrib",
        space=np.array([" "], object),
        yes=[True],
    )
    y, words = api.run(api.session(model, options), {"x": ["green beans", "tea"]}, ["y", "words"])
    assert (y.tolist(), words.tolist()) == (["GREEN BEANS", "TEA"], ["GREEN", "BEANS", "TEA"])
