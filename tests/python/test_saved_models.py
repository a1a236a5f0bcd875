"""A saved model gives the results of the session that saved it, on either runtime."""

import numpy as np
import onnx
import pytest

import loadstone
from support.build import parse, ramp

W = ramp(512)
FEED = {"x": np.ones((2, 512), np.float32), "c": np.array(True)}
DATA_FILE = "session.optimized_model_external_initializers_file_name"


@pytest.fixture
def original(tmp_path):
    """It gives x + w + 2, with all its weights in w.bin: an initializer, and an attribute in a subgraph."""
    model = parse(
        """g (float[N, 512] x, bool c) => (float[N, 512] y) {
            s = Add(x, w)
            y = If(c) <then_branch = a () => (float[N, 512] t) { k = Constant<value_float = 0>() \n t = Add(s, k) },
                       else_branch = b () => (float[N, 512] e) { e = Neg(s) }> }""",
        w=W,
    )
    attribute = onnx.helper.make_attribute("value", onnx.numpy_helper.from_array(np.full(512, 2, np.float32), "k"))
    model.graph.node[1].attribute[0].g.node[0].attribute[0].CopyFrom(attribute)
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="w.bin", size_threshold=0, convert_attribute=True)
    return path


def saving_to(path, entries=None):
    options = loadstone.SessionOptions()
    options.optimized_model_filepath = str(path)
    for key, value in (entries or {}).items():
        options.add_session_config_entry(key, value)
    return options


def require_result(ort, path, weight):
    session = ort.InferenceSession(path)
    np.testing.assert_array_equal(session.run(None, FEED)[0], FEED["x"] + weight + 2)
    return session


@pytest.mark.parametrize("entries", [{}, {DATA_FILE: "saved.data"}], ids=["one file", "two files"])
@pytest.mark.parametrize("way", ["shared", "external", "file in memory", "folder"])
def test_replaced_weights_are_saved_over_a_stale_copy(ort, original, tmp_path, way, entries):
    saved = tmp_path / "cache" / "saved.onnx"
    loadstone.InferenceSession(original, saving_to(saved, entries))
    options, value = saving_to(saved, entries), loadstone.OrtValue.ortvalue_from_numpy(-W)
    content = (tmp_path / "w.bin").read_bytes().replace(W.tobytes(), (-W).tobytes())
    if way == "shared":
        options.add_initializer("w", value)
    elif way == "external":
        options.add_external_initializers(["w"], [value])
    elif way == "file in memory":
        options.add_external_initializers_from_files_in_memory(["w.bin"], [content], [len(content)])
    else:
        (tmp_path / "other").mkdir()
        (tmp_path / "other" / "w.bin").write_bytes(content)
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(tmp_path / "other")
        )
    np.testing.assert_array_equal(loadstone.InferenceSession(original, options).run(None, FEED)[0], FEED["x"] - W + 2)
    (tmp_path / "w.bin").unlink()
    require_result(ort, saved, -W)
    assert {file.name for file in saved.parent.iterdir()} == {"saved.onnx", *entries.values()}


def test_overridden_dimensions_are_saved_even_over_the_original(ort, original):
    options = saving_to(original)
    options.add_free_dimension_override_by_name("N", 2)
    loadstone.InferenceSession(original, options)
    session = require_result(ort, original, W)
    assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == [2, 512]


def test_a_failed_save_leaves_the_earlier_files_whole(original, tmp_path):
    (tmp_path / "saved.data").write_bytes(b"earlier")
    (tmp_path / "saved.onnx").mkdir()
    before = set(tmp_path.iterdir())
    with pytest.raises(loadstone.Fail, match=r"saved\.onnx: the file cannot be written"):
        loadstone.InferenceSession(original, saving_to(tmp_path / "saved.onnx", {DATA_FILE: "saved.data"}))
    assert ((tmp_path / "saved.data").read_bytes(), set(tmp_path.iterdir())) == (b"earlier", before)


@pytest.mark.parametrize(
    ("entries", "phrase"),
    [
        ({DATA_FILE: "w.bin"}, "which the original needs"),
        ({DATA_FILE: "../w.bin"}, "in the model's folder"),
        ({"session.gqa_value_layout": "BNHS"}, "session.gqa_value_layout"),
        ({"optimization.enable_gelu_approximation": "1"}, "optimization.enable_gelu_approximation"),
    ],
)
def test_saves_that_would_do_harm_are_refused(original, tmp_path, entries, phrase):
    with pytest.raises(loadstone.Fail, match=phrase):
        loadstone.InferenceSession(original, saving_to(tmp_path / "saved.onnx", entries))
    require_result(loadstone, original, W)
    assert not (tmp_path / "saved.onnx").exists()
