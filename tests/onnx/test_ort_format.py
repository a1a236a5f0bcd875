"""The .ort files that ONNX Runtime writes."""

import flatbuffers
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import loadstone
from optimize.mixed_graphs import MixedGraph
from support.build import floats, ints, parse
from support.compare import assert_same
from support.engines import loadstone_session, onnxruntime, ort_session, run_loadstone, run_ort, saved_by

LEVELS = ["ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"]
IMAGE = parse(
    """g (float[N, 16, 6, 6] x) => (float[N, 4] y) { c = Conv<pads = [1, 1, 1, 1]>(x, w)
        r = LeakyRelu<alpha = 0.25>(c) \n p = GlobalAveragePool(r) \n f = Flatten(p) \n y = MatMul(f, v) }""",
    w=floats(16, 16, 3, 3),
    v=floats(16, 4),
)
LOOP = parse(
    """g (float[2] x, int64 n) => (float[2] y, seq(float[2]) s) { s = SequenceConstruct(x, w)
        y = Loop(n, , x) <body = b (int64 i, bool go, float[2] a) => (bool on, float[2] r) {
            on = Identity(go) \n r = Add(a, w) }> }""",
    w=floats(2),
)
CLASSES = parse(
    """g (float[N, 2] x) => (string[N] label, seq(map(string, float)) scores) {
        label, p = ai.onnx.ml.LinearClassifier<coefficients = [1.0, 2.0, -1.0, 0.5], intercepts = [0.0, 1.0],
            classlabels_strings = ["é", "b"]>(x)
        scores = ai.onnx.ml.ZipMap<classlabels_strings = ["é", "b"]>(p) }"""
)
WORDS = parse("g (int64[2] x) => (string[2] y) { y = Gather(w, x) }", w=np.array(["a", "", "ccc"], object))
SPARSE = parse("g (float[2, 2] x) => (float[2, 2] y) { y = Add(x, w) }")
SPARSE.graph.sparse_initializer.append(
    helper.make_sparse_tensor(numpy_helper.from_array(floats(2), "w"), numpy_helper.from_array(ints(1, 2)), [2, 2])
)
CASES = {
    "image": (IMAGE, {"x": floats(2, 16, 6, 6)}),
    "loop": (LOOP, {"x": floats(2, seed=1), "n": np.array(3)}),
    "classes": (CLASSES, {"x": floats(3, 2)}),
    "words": (WORDS, {"x": ints(2, 1)}),
    "sparse": (SPARSE, {"x": floats(2, 2)}),
}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", CASES)
def test_a_model_gives_orts_answers_and_ports(tmp_path, name, level):
    model, feed = CASES[name]
    path = saved_by(onnxruntime, model, tmp_path / "model.ort", level)
    theirs, sessions = ort_session(path), [loadstone_session(path), loadstone.InferenceSession(path.read_bytes())]
    path.unlink()
    for ours in sessions:
        assert_same(ours.run(None, feed), theirs.run(None, feed), 1e-4, 1e-5)
        assert [tuple(port) for port in ours.get_inputs()] == [
            (port.name, port.type, port.shape) for port in theirs.get_inputs()
        ]
        assert [port.type for port in ours.get_outputs()] == [port.type for port in theirs.get_outputs()]


def test_random_graphs_give_what_their_onnx_files_do(tmp_path):
    compared = 0
    for graph in map(MixedGraph, range(60)):
        model = graph.models()[1]
        try:
            path = saved_by(onnxruntime, model, tmp_path / "model.ort", "ORT_DISABLE_ALL")
            same = saved_by(onnxruntime, model, tmp_path / "model.onnx", "ORT_DISABLE_ALL")
        except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
            continue
        assert_same(run_loadstone(path, graph.feed), run_loadstone(same, graph.feed), 1e-5, 1e-6)
        compared += 1
    assert compared > 40


def test_metadata_overrides_and_saving_as_onnx(tmp_path):
    model = onnx.ModelProto.FromString(LOOP.SerializeToString())
    model.producer_name, model.model_version, model.doc_string = "maker", 7, "about"
    helper.set_model_props(model, {"key": "value"})
    path, options = saved_by(onnxruntime, model, tmp_path / "model.ort", "ORT_DISABLE_ALL"), loadstone.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "again.onnx")
    options.add_initializer("w", loadstone.OrtValue.ortvalue_from_numpy(np.float32([1, 2])))
    facts = loadstone.InferenceSession(path, options).get_modelmeta()
    assert (facts.producer_name, facts.version, facts.description, facts.custom_metadata_map) == (
        "maker",
        7,
        "about",
        {"key": "value"},
    )
    assert_same(run_ort(tmp_path / "again.onnx", {"x": np.float32([0, 0]), "n": np.array(2)})[0], np.float32([2, 4]))


def test_damage_gives_an_error_or_a_model(tmp_path):
    whole = saved_by(onnxruntime, LOOP, tmp_path / "model.ort").read_bytes()
    with pytest.raises(loadstone.InvalidProtobuf, match=r"not a whole \.ort model: it is cut short or damaged"):
        loadstone.InferenceSession(whole[: len(whole) // 2])
    generator, refusals = np.random.default_rng(0), 0
    for _ in range(1500):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[generator.integers(8, len(whole), 4)] = generator.integers(0, 256, 4)
        try:
            loadstone.InferenceSession(damaged.tobytes())
        except loadstone.Error:
            refusals += 1
    assert refusals > 500


def ort_file(version="6", depth=0, copies=1):
    """Each graph has that many nodes, which are all the same one. Its attribute is the next graph."""
    builder = flatbuffers.Builder()

    def table(fields, integers=None):
        builder.StartObject(11)
        for slot, offset in fields.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, value in (integers or {}).items():
            builder.PrependInt32Slot(slot, value, 0)
        return builder.EndObject()

    def vector(offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in offsets:
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    graph = table({})
    for _ in range(depth):
        attribute = table({7: graph}, {2: onnx.AttributeProto.GRAPH})
        graph = table({2: vector([table({10: vector([attribute])})] * copies)})
    model = table({7: graph})
    builder.Finish(table({0: builder.CreateString(version), 1: model}), b"ORTM")
    return bytes(builder.Output())


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (ort_file("7"), "format version 7, but this Loadstone reads them up to 6"),
        (ort_file(depth=100), "nested deeper than the limit of 64"),
        (ort_file(depth=30, copies=10), "shared parts would add more than the limit of 128.0 MB"),
    ],
    ids=["later", "deep", "shared"],
)
def test_what_is_past_a_limit(content, phrase):
    with pytest.raises(loadstone.Error, match=phrase):
        loadstone.InferenceSession(content)
