"""Models in which EPContext nodes stand for what a plug-in has compiled."""

import pickle

import numpy as np
import onnx
import pytest

import loadstone
from ort_api.binding import OUT, Table, words_at
from ort_api.toy import NAME, X, chain, chain_of
from support.build import floats, parse


def compiled_by(toy, embeds=False, model=None, **keywords):
    onnx.save(model or chain(), toy.folder / "model.onnx")
    compiler = toy.engine.ModelCompiler(toy.options(), toy.folder / "model.onnx", embeds, **keywords)
    compiler.compile_to_file(str(toy.folder / "compiled.onnx"))
    return toy.folder / "compiled.onnx"


def assert_runs(toy, model):
    source = model if isinstance(model, bytes) else str(model)
    np.testing.assert_allclose(toy.session(source).run(None, {"x": X})[0], chain_of(X), 1e-6)


def operators_in(path):
    return [node.op_type for node in onnx.load(path, load_external_data=False).graph.node]


@pytest.mark.parametrize("embeds", [False, True])
@pytest.mark.parametrize("name", ["toy", "toy device"])
def test_each_runtime_loads_the_others(toy, toy_under_ort, name, embeds):
    ours, theirs = (compiled_by(one.register(name), embeds) for one in (toy, toy_under_ort))
    assert operators_in(ours) == operators_in(theirs) == ["EPContext", "Softsign", "Abs", "EPContext"]
    assert len(list(toy.folder.glob("*.toy"))) == (0 if embeds else 2)
    assert not onnx.load(ours).graph.initializer
    for path in (ours, theirs):
        assert loadstone.get_compatibility_info_from_model(path, NAME) == "toy chip 1"
        assert_runs(toy, path)
        assert_runs(toy_under_ort, path)


def test_a_session_writes_one(either_toy):
    onnx.save(chain(), either_toy.folder / "model.onnx")
    options = either_toy.register("toy").options(**{"ep.context_enable": "1", "ep.context_embed_mode": "1"})
    session = either_toy.session(str(either_toy.folder / "model.onnx"), options)
    np.testing.assert_allclose(session.run(None, {"x": X})[0], chain_of(X), 1e-6)
    assert operators_in(either_toy.folder / "model_ctx.onnx").count("EPContext") == 2
    assert_runs(either_toy, either_toy.folder / "model_ctx.onnx")


def test_from_bytes_to_bytes_and_to_a_stream(either_toy):
    compiler = either_toy.engine.ModelCompiler(either_toy.register("toy").options(), chain().SerializeToString(), True)
    assert_runs(either_toy, compiler.compile_to_bytes())
    pieces = []
    compiler.compile_to_stream(pieces.append)
    assert_runs(either_toy, b"".join(pieces))


def test_the_weights_that_it_leaves_go_to_a_file(either_toy):
    model = parse("g (float[600] x) => (float[600] y) { a = Neg(x) \n y = Sub(a, w) }", w=floats(600))
    path = compiled_by(either_toy.register("toy"), True, model, external_initializers_file_path="weights")
    assert (either_toy.folder / "weights").stat().st_size == 2400
    assert (either_toy.session(str(path)).run(None, {"x": floats(600)})[0] == -2 * floats(600)).all()


def test_the_flags(either_toy):
    flags = either_toy.register("toy").engine.OrtCompileApiFlags
    with pytest.raises(Exception, match=r"(?i)compile"):
        compiled_by(
            either_toy,
            True,
            parse("g (float[3] x) => (float[3] y) { y = Abs(x) }"),
            flags=flags.ERROR_IF_NO_NODES_COMPILED,
        )
    before = compiled_by(either_toy, True).read_bytes()
    with pytest.raises(Exception, match=r"exist|would replace"):
        compiled_by(either_toy, False, flags=flags.ERROR_IF_OUTPUT_FILE_EXISTS)
    assert (either_toy.folder / "compiled.onnx").read_bytes() == before


def test_one_for_another_device_is_refused(toy):
    path = compiled_by(toy.register("toy"))
    toy.unregister()
    verdict = loadstone.get_model_compatibility_for_ep_devices([toy.register("toy other").device], "toy chip 1")
    assert verdict == loadstone.OrtCompiledModelCompatibility.EP_UNSUPPORTED
    with pytest.raises(loadstone.Error, match='compiled for another device or release, "toy chip 1"'):
        toy.session(str(path))


def test_without_its_plugin_the_error_names_it(toy):
    with pytest.raises(loadstone.Error, match=NAME):
        loadstone.InferenceSession(compiled_by(toy.register("toy")))


def test_compiling_can_be_forbidden(toy):
    path, options = compiled_by(toy.register("toy")), toy.options(**{"session.disable_model_compile": "1"})
    assert toy.session(str(path), options).get_providers()[0] == NAME
    with pytest.raises(loadstone.Error, match="is not compiled"):
        toy.session(chain(), options)


@pytest.mark.parametrize("way", ["../outside", "inner/../../outside", "..\\outside", "link", "absolute"])
def test_its_path_cannot_lead_out_of_its_folder(toy, tmp_path, way):
    path = compiled_by(toy.register("toy"))
    (tmp_path / "outside").write_text("")
    (toy.folder / "link").symlink_to(tmp_path / "outside")
    model = onnx.load(path)
    (context,) = (attribute for attribute in model.graph.node[0].attribute if attribute.name == "ep_cache_context")
    context.s = (str(tmp_path / "outside") if way == "absolute" else way).encode()
    onnx.save(model, path)
    toy.trace()
    with pytest.raises(loadstone.Error, match="outside the model's folder"):
        toy.session(str(path))
    assert "GetCapability" not in toy.trace()


SIBLINGS = """<ir_version: 10, opset_import: ["" : 21]> g (float[3] x) => (float[3] y) { a = Neg(x)
    s = ReduceSum<keepdims = 0>(x) \n c = IsNaN(s) \n y = If(c) <then_branch = t () => (float[3] p) { p = Add(a, a) },
    else_branch = e () => (float[3] p) { p = Mul(x, a) }> }"""
TWO_CALLS = """<ir_version: 10, opset_import: ["" : 21, "own" : 1]> g (float[3] x) => (float[3] y)
    { a = own.F(x) \n y = own.F(a) }
    <domain: "own", opset_import: ["" : 21]> F (i) => (o) { s = Mul(i, i) \n t = Neg(s) \n o = Abs(t) }"""


@pytest.mark.parametrize(
    ("text", "expected"), [(SIBLINGS, [-1, -4, -9]), (TWO_CALLS, [1, 16, 81])], ids=["if", "calls"]
)
def test_values_of_one_name_keep_the_names_that_were_compiled(toy, text, expected):
    path = compiled_by(toy.register("toy"), True, onnx.parser.parse_model(text))
    assert toy.session(str(path)).run(None, {"x": X})[0].tolist() == expected


def with_weights():
    return parse("g (float[600] x) => (float[600] y) { a = Add(x, v) \n y = Sub(a, w) }", v=floats(600), w=-floats(600))


def files_in(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file() and file.name != "trace"}


def test_a_failure_changes_no_file(toy, tmp_path):
    path = compiled_by(toy.register("toy"))
    onnx.save(with_weights(), toy.folder / "big.onnx", save_as_external_data=True, location="weights")
    (toy.folder / "big.onnx").rename(tmp_path / "big.onnx")
    before = files_in(toy.folder)
    with pytest.raises(loadstone.Error, match="would replace"):
        toy.session(with_weights(), toy.options(**{"ep.context_enable": "1", "ep.context_file_path": str(path)}))
    unknown = parse("g (float[3] x) => (float[3] y) { a = Neg(x) \n y = Nope(a) }").SerializeToString()
    with pytest.raises(loadstone.Error, match="Nope"):
        loadstone.ModelCompiler(toy.options(), unknown, True).compile_to_file(path)
    elsewhere = toy.options(**{"session.model_external_initializers_file_folder_path": str(toy.folder)})
    with pytest.raises(loadstone.Error, match="which the original needs"):
        loadstone.ModelCompiler(elsewhere, tmp_path / "big.onnx", True, "weights").compile_to_file(path)
    assert files_in(toy.folder) == before


def test_its_files_go_where_they_are_named(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(toy.register("toy").folder)
    before, model = files_in(toy.folder), with_weights().SerializeToString()
    loadstone.ModelCompiler(toy.options(), model, True, tmp_path / "data" / "weights").compile_to_bytes()
    loadstone.ModelCompiler(toy.options(), model).compile_to_file(tmp_path / "new" / "c.onnx")
    assert files_in(toy.folder) == before
    assert list(files_in(tmp_path / "data")) == ["weights"]
    assert sorted(files_in(tmp_path / "new")) == ["c.onnx", "c0.toy"]


def test_in_a_cache_of_links(toy, tmp_path):
    compiled_by(toy.register("toy"))
    (tmp_path / "snapshot").mkdir()
    for name in files_in(toy.folder):
        (tmp_path / "snapshot" / name).symlink_to(toy.folder / name)
    assert_runs(toy, tmp_path / "snapshot" / "compiled.onnx")


def test_a_session_that_wrote_one_can_be_pickled(toy):
    entries = {"ep.context_enable": "1", "ep.context_file_path": str(toy.folder / "compiled.onnx")}
    session = pickle.loads(pickle.dumps(toy.session(chain(), toy.register("toy").options(**entries))))
    np.testing.assert_allclose(session.run(None, {"x": X})[0], chain_of(X), 1e-6)


def test_through_the_c_abi(api, toy):
    compiling = Table(api.GetCompileApi(), "OrtCompileApi", api)
    onnx.save(chain(), toy.folder / "model.onnx")
    api.RegisterExecutionProviderLibrary(api.env, "toy", toy.library)
    try:
        options, device = api.CreateSessionOptions(OUT), words_at(*api.GetEpDevices(api.env, OUT, OUT))[-1]
        api.SessionOptionsAppendExecutionProvider_V2(options, api.env, [device], 1, None, None, 0)
        request = compiling.CreateModelCompilationOptionsFromSessionOptions(api.env, options, OUT)
        compiling.ModelCompilationOptions_SetInputModelPath(request, toy.folder / "model.onnx")
        compiling.ModelCompilationOptions_SetOutputModelPath(request, toy.folder / "compiled.onnx")
        compiling.CompileModel(api.env, request)
        compiling.ReleaseModelCompilationOptions(request)
        session = api.CreateSession(api.env, toy.folder / "compiled.onnx", options, OUT)
        np.testing.assert_allclose(api.run(session, {"x": X})[0], chain_of(X), 1e-6)
        api.ReleaseSession(session)
        api.ReleaseSessionOptions(options)
    finally:
        api.UnregisterExecutionProviderLibrary(api.env, "toy")
    assert operators_in(toy.folder / "compiled.onnx").count("EPContext") == 2
