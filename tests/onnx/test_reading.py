"""Model files: the forms that must load, and the message for each that must not."""

import contextlib
import random
import shutil
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import loadstone
from support.build import Builder, floats, ints, one_node, parse
from support.compare import assert_same
from support.engines import run_loadstone, run_ort

X = {"x": floats(2, 40)}


def linear():
    text = "g (float[2, 40] x) => (float[2, 40] y) { product = MatMul(x, w) \n y = Mul(product, scale) }"
    return parse(text, w=floats(40, 40), scale=floats(2, 40, seed=1))


def save_with_external_data(folder, location="weights.bin"):
    folder.mkdir(exist_ok=True)
    onnx.save(linear(), folder / "model.onnx", save_as_external_data=True, location=location, size_threshold=0)
    return folder / "model.onnx"


def with_external_entry(path, key, value):
    model = onnx.load(path, load_external_data=False)
    next(entry for entry in model.graph.initializer[0].external_data if entry.key == key).value = value
    path.write_bytes(model.SerializeToString())
    return path


def assert_runs(path):
    assert_same(run_loadstone(path, X), run_ort(linear(), X), 1e-5, 1e-5)


@pytest.mark.parametrize("number", range(1, 29))
@pytest.mark.parametrize("raw", [True, False])
def test_every_element_type_in_both_encodings(number, raw):
    dtype = helper.tensor_dtype_to_np_dtype(number)
    values = (
        np.array(["a", "", "é", "b", "c"], object) if dtype.kind == "O" else np.array([1, 1, 0.5, 2, 1]).astype(dtype)
    )
    tensor = numpy_helper.from_array(values, "c") if raw else helper.make_tensor("c", number, [5], values)
    model = parse("g () => (c) {}")
    model.graph.initializer.append(tensor)
    assert_same(run_loadstone(model, {}), [values])


def test_sparse_tensors():
    values = numpy_helper.from_array(np.float32([5, 7]), "a")
    model = parse("g () => (a, b) {}")
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(ints(1, 2)), [2, 2])
    )
    by_coordinates = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([[0, 1], [1, 0]])), [2, 2])
    model.graph.node.append(helper.make_node("Constant", [], ["b"], sparse_value=by_coordinates))
    assert_same(run_loadstone(model, {}), [np.float32([[0, 5], [7, 0]])] * 2)


def test_unsorted_nodes_a_spelled_out_domain_and_declared_shapes_that_are_wrong():
    model = parse("g (float[n] x) => (float[7, 7] y) <int64[3] a> { y = Add(a, a) \n a = Neg(x) }")
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "past + 1"
    assert_same(run_loadstone(model, {"x": np.float32([1, 2])}), [np.float32([-2, -4])])


def test_a_very_long_chain_in_reverse_order():
    g = Builder()
    value = g.input(np.float32([1]))
    for _ in range(50_001):
        value = g.Neg(value)
    g.nodes.reverse()
    assert_same(run_loadstone(g.model(value), g.feed), [np.float32([-1])])


def test_the_file_may_be_overwritten_once_the_session_exists(tmp_path):
    path = tmp_path / "modèle 模型.onnx"
    onnx.save(linear(), path)
    session = loadstone.InferenceSession(path)
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
        file.truncate(0)
    assert_same(session.run(None, X), run_ort(linear(), X), 1e-5, 1e-5)


def test_external_data_at_any_offset(tmp_path):
    path = save_with_external_data(tmp_path)
    assert_runs(path)
    model = onnx.load(path, load_external_data=False)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        if entry.key == "offset":
            entry.value = str(int(entry.value) + 1)
    path.write_bytes(model.SerializeToString())
    (tmp_path / "weights.bin").write_bytes(b"x" + (tmp_path / "weights.bin").read_bytes())
    assert_runs(path)


def test_model_and_external_data_as_links_into_one_folder(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    save_with_external_data(blobs)
    snapshot.mkdir()
    for name, blob in (("model.onnx", "1f"), ("weights.bin", "2e")):
        (snapshot / name).symlink_to((blobs / name).rename(blobs / blob))
    assert_runs(snapshot / "model.onnx")


def test_external_data_outside_the_folder_is_refused(tmp_path):
    path = save_with_external_data(tmp_path / "model")
    elsewhere = (tmp_path / "model" / "weights.bin").rename(tmp_path / "weights.bin")
    (tmp_path / "model" / "weights.bin").symlink_to(elsewhere)
    for location in ("weights.bin", "../weights.bin", "inner/../../weights.bin", str(elsewhere)):
        with pytest.raises(loadstone.InvalidGraph, match="outside the model's folder"):
            loadstone.InferenceSession(with_external_entry(path, "location", location))


@pytest.mark.skipif(sys.platform != "linux", reason="It needs a real path that is longer than Linux can resolve.")
def test_external_data_in_a_folder_whose_real_path_cannot_be_told(tmp_path):
    folder = tmp_path
    for depth in range(20):
        (folder / ("n" * 250)).mkdir()
        (tmp_path / str(depth)).symlink_to(folder / ("n" * 250))
        folder = tmp_path / str(depth)
    path = save_with_external_data(tmp_path / "model").rename(folder / "model.onnx")
    shutil.copy(tmp_path / "model" / "weights.bin", folder)
    assert_runs(path)
    (folder / "linked").symlink_to(tmp_path / "model")
    (folder / "linked.bin").symlink_to(tmp_path / "model" / "weights.bin")
    for location in ("linked/weights.bin", "linked.bin"):
        with pytest.raises(loadstone.InvalidGraph, match="outside the model's folder"):
            loadstone.InferenceSession(with_external_entry(path, "location", location))


def test_external_data_that_is_missing_or_short(tmp_path):
    path = save_with_external_data(tmp_path)
    with pytest.raises(loadstone.InvalidGraph, match="given as bytes"):
        loadstone.InferenceSession(path.read_bytes())
    (tmp_path / "weights.bin").write_bytes(b"short")
    with pytest.raises(loadstone.InvalidGraph, match=r'tensor "w": it needs 6400 bytes .* has only 5\. Download'):
        loadstone.InferenceSession(path)
    with pytest.raises(loadstone.InvalidGraph, match="must be a number of bytes"):
        loadstone.InferenceSession(with_external_entry(path, "offset", "-1"))
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(loadstone.InvalidGraph, match=r'model\.onnx: tensor "w": .* no file .*weights\.bin\. Copy'):
        loadstone.InferenceSession(path)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(loadstone.NoSuchFile, match=r"absent\.onnx: there is no such file\. Check the path"):
        loadstone.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(loadstone.NoSuchFile, match="this is a folder"):
        loadstone.InferenceSession(tmp_path)


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS pointer.*git lfs pull"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"PK\x03\x04" + bytes(30), "zip archive"),
        (b"\x14\0\0\0ORTM" + bytes(30), r"not a whole \.ort model"),
        (b'\x10\0\0\0\0\0\0\0{"weight":{}}', "safetensors"),
        (b"hello, world\n", "not an ONNX model"),
        (linear().SerializeToString()[:1000], "cut short.*Download or export it again"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_model(tmp_path, content, phrase):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(loadstone.InvalidProtobuf, match=rf"model\.onnx: .*{phrase}"):
        loadstone.InferenceSession(tmp_path / "model.onnx")


def test_every_truncation_is_refused():
    whole = one_node("Add", floats(2), floats(2), constants=True)[0].SerializeToString()
    for length in range(len(whole)):
        with pytest.raises(loadstone.InvalidProtobuf):
            loadstone.InferenceSession(whole[:length])


def test_damaged_bytes_give_an_error_or_a_result():
    g = Builder()
    x = g.Conv(g.input(floats(1, 2, 4, 4)), floats(2, 2, 1, 1), pads=[1, 0, 1, 0], strides=[1, 2], group=1)
    x = g.Pad(g.MaxPool(x, kernel_shape=[2, 2]), ints(0, 0, 1, 0, 0, 0, 0, 1), mode="reflect")
    x = g.Concat(*g.Split(g.Transpose(x, perm=[0, 3, 1, 2]), ints(1, 1), axis=1, outputs=2), axis=2)
    x = g.Gather(g.Softmax(g.Slice(x, ints(1), ints(3), ints(2)), axis=1), ints(0), axis=2)
    whole = g.model(g.Cast(g.ReduceSum(x, ints(1)), to=helper.np_dtype_to_tensor_dtype(np.dtype(ml_dtypes.int4))))
    # Zeros are left alone: they are the high bytes of sizes, and would only make huge valid models.
    places = [place for place, byte in enumerate(whole.SerializeToString()) if byte]
    generator = random.Random(0)
    ran = 0
    for _ in range(4000):
        damaged = bytearray(whole.SerializeToString())
        damaged[generator.choice(places)] = generator.choice([0, 1, 2, 3, 5, 127])
        with contextlib.suppress(loadstone.Error, ValueError):
            loadstone.InferenceSession(bytes(damaged)).run(None, g.feed)
            ran += 1
    assert 0 < ran < 4000


@pytest.mark.parametrize(
    ("body", "phrase"),
    [
        ("a = Add(x, b) \n b = Neg(a) \n y = Neg(b)", r'cycle: .*"a" \(Add\) needs .*"b" \(Neg\), which needs .*"a"'),
        ("y = Neg(y)", "cycle"),
        ("y = Neg(ghost)", 'reads "ghost", which is no input'),
        ("z = Neg(x)", 'nothing in the graph makes its output "y"'),
        ("y = Neg(x) \n y = Abs(x)", '"y" is defined twice'),
    ],
)
def test_graphs_that_break_the_standard(body, phrase):
    with pytest.raises(loadstone.InvalidGraph, match=phrase):
        run_loadstone(parse(f"g (float[2] x) => (y) {{ {body} }}"), {})


def test_a_domain_of_the_standard_needs_an_opset():
    model = parse("g (float[2] x) => (y) { y = ai.onnx.ml.Binarizer(x) }")
    del model.opset_import[1]
    with pytest.raises(loadstone.InvalidGraph, match=r'"ai\.onnx\.ml", for which the model names no opset'):
        run_loadstone(model, {})


def test_all_missing_operators_are_named_at_once():
    model = parse(
        """g (bool c) => (y) { a = Zap(c) \n b = ai.onnx.ml.Zip(a) \n d = Gelu(b) \n e = loadstone.Conv(d, d)
            y = If(c) <then_branch = t () => (p) { p = Inner(e) }, else_branch = e () => (q) { q = Zap(e) }> }""",
        opset=17,
    )
    model.opset_import.append(helper.make_opsetid("loadstone", 1))
    names = r"Gelu \(at opset 17; it needs 20 or later\), Inner, Zap, ai\.onnx\.ml\.Zip and loadstone\.Conv\."
    with pytest.raises(loadstone.NotImplemented, match=names):
        run_loadstone(model, {})


def test_an_opset_from_the_future_is_refused():
    with pytest.raises(loadstone.NotImplemented, match=f"opset 99, .* up to {onnx.defs.onnx_opset_version()}"):
        run_loadstone(*one_node("Neg", floats(1), opset=99))
