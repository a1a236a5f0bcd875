"""Models that a client builds, or adds nodes to."""

import ctypes

import numpy as np
import onnx
import pytest

from ort_api.binding import INVALID_ARGUMENT, OUT, Failure, Table, pointers, text_at
from support.build import parse
from support.engines import onnxruntime

INT, INTS, FLOAT, FLOATS, STRING, STRINGS = range(1, 7)
WEIGHTS = np.arange(48, dtype=np.float32).reshape(6, 8)
X = np.float32([[1, -2, 3, 0, 1, 1, 0, 2]])


def attribute(api, name, value):
    if isinstance(value, str):
        return api.CreateOpAttr(name, value, len(value.encode()), STRING, OUT)
    if isinstance(value, list) and isinstance(value[0], str):
        return api.CreateOpAttr(name, value, len(value), STRINGS, OUT)
    array = np.asarray(value, np.float32 if np.asarray(value).dtype.kind == "f" else np.int64)
    return api.CreateOpAttr(name, array, array.size, (INT if array.dtype == np.int64 else FLOAT) + array.ndim, OUT)


class Editor(Table):
    def __init__(self, api):
        super().__init__(api.GetModelEditorApi(), "OrtModelEditorApi", api)
        self.api = api

    def tensor_type(self, shape, element=1):
        info = self.api.CreateTensorTypeAndShapeInfo(OUT)
        self.api.SetTensorElementType(info, element)
        self.api.SetDimensions(info, np.int64(shape), len(shape))
        return self.CreateTensorTypeInfo(info, OUT)

    def value(self, name, shape, element=1):
        return self.CreateValueInfo(name, self.tensor_type(shape, element), OUT)

    def node(self, op_type, inputs, outputs, **attributes):
        made = [attribute(self.api, name, value) for name, value in attributes.items()]
        return self.CreateNode(
            op_type, "", outputs[0], inputs, len(inputs), outputs, len(outputs), made, len(made), OUT
        )

    def model(self, nodes, inputs=(), outputs=(), opset=18, **initializers):
        graph, model = self.CreateGraph(OUT), self.CreateModel([""], np.int32([opset]), 1, OUT)
        self.SetGraphInputs(graph, list(inputs), len(inputs))
        self.SetGraphOutputs(graph, list(outputs), len(outputs))
        for name, array in initializers.items():
            self.AddInitializerToGraph(graph, name, self.api.tensor(array), array.nbytes >= 128)
        for node in nodes:
            self.AddNodeToGraph(graph, node)
        self.AddGraphToModel(model, graph)
        return model

    def product(self):
        nodes = [self.node("Mul", ["p", "half"], ["y"]), self.node("Gemm", ["x", "w"], ["p"], alpha=3.0, transB=1)]
        return self.model(
            nodes, [self.value("x", [-1, 8])], [self.value("y", [-1, 6])], w=WEIGHTS, half=np.array(0.5, np.float32)
        )


@pytest.fixture
def editor(api):
    return Editor(api)


def test_a_new_model(api, editor):
    model = editor.product()
    session = editor.CreateSessionFromModel(api.env, model, api.CreateSessionOptions(OUT), OUT)
    api.ReleaseModel(model)
    np.testing.assert_array_equal(api.run(session, {"x": X})[0], 1.5 * X @ WEIGHTS.T)
    assert api.describe(api.SessionGetInputTypeInfo(session, 0, OUT))[:2] == (1, [-1, 8])


def test_a_built_model_is_saved_whole(ours, tmp_path):
    editor, options = Editor(ours), ours.CreateSessionOptions(OUT)
    ours.SetOptimizedModelFilePath(options, tmp_path / "built.onnx")
    editor.CreateSessionFromModel(ours.env, editor.product(), options, OUT)
    (y,) = onnxruntime.InferenceSession(tmp_path / "built.onnx").run(None, {"x": X})
    np.testing.assert_array_equal(y, 1.5 * X @ WEIGHTS.T)


def editing(api, editor, options, folder=None):
    model = parse("g (float[1,8] x) => (float[1,6] y) { y = MatMul(x, w) }", w=WEIGHTS.T.copy())
    if folder is None:
        content = model.SerializeToString()
        return editor.CreateModelEditorSessionFromArray(api.env, content, len(content), options, OUT)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, size_threshold=0)
    return editor.CreateModelEditorSession(api.env, folder / "model.onnx", options, OUT)


@pytest.mark.parametrize("from_file", [False, True])
def test_nodes_before_and_after_a_models_own(api, editor, tmp_path, from_file):
    options = api.CreateSessionOptions(OUT)
    session = editing(api, editor, options, tmp_path if from_file else None)
    opset = editor.SessionGetOpsetForDomain(session, "", OUT)
    assert api.taken(api.SessionGetInputName(session, 0, api.allocator, OUT)) == "x"
    before = editor.model([editor.node("Cast", ["i"], ["x"], to=1)], [editor.value("i", [1, 8], 7)], opset=opset)
    nodes = [editor.node("Add", ["y", "b"], ["s"]), editor.node("Transpose", ["s"], ["t"], perm=[1, 0])]
    after = editor.model(nodes, outputs=[editor.value("t", [6, 1])], opset=opset, b=np.float32([100]))
    for model in (before, after):
        editor.ApplyModelToModelEditorSession(session, model)
        api.ReleaseModel(model)
    editor.FinalizeModelEditorSession(session, options, None)
    np.testing.assert_array_equal(api.run(session, {"i": X.astype(np.int64)}, ["t"])[0], WEIGHTS @ X.T + 100)
    with pytest.raises(Failure):
        editor.SessionGetOpsetForDomain(session, "com.example", OUT)


def test_a_bad_addition_is_named_and_changes_nothing(ours):
    editor = Editor(ours)
    session = editing(ours, editor, None)
    opset = editor.SessionGetOpsetForDomain(session, "ai.onnx", OUT)
    for model, cause in (
        (editor.model([], opset=opset - 1), f"opset {opset - 1} .* are of {opset}"),
        (editor.model([editor.node("Neg", ["q"], ["r"])], opset=opset), 'reads "q"'),
        (editor.model([editor.node("Neg", ["x"], ["y"])], opset=opset), '"y" is defined twice'),
        (editor.CreateModel(None, None, 0, OUT), "has no graph"),
    ):
        with pytest.raises(Failure, match=cause):
            editor.ApplyModelToModelEditorSession(session, model)
    editor.FinalizeModelEditorSession(session, None, None)
    np.testing.assert_array_equal(ours.run(session, {"x": X})[0], X @ WEIGHTS.T)
    with pytest.raises(Failure, match="has been finalized"):
        editor.FinalizeModelEditorSession(session, None, None)


def test_a_part_has_one_owner(ours):
    api, editor = ours, Editor(ours)
    graph, other, node = editor.CreateGraph(OUT), editor.CreateGraph(OUT), editor.node("Neg", ["x"], ["y"])
    value, tensor = editor.value("x", [2]), api.tensor(WEIGHTS)
    ports = pointers([value])
    editor.SetGraphInputs(graph, ports, 1)
    assert list(ports) == [None]
    assert text_at(api.GetValueInfoName(value, OUT)) == "x"
    assert api.describe(api.GetValueInfoTypeInfo(value, OUT))[:2] == (1, [2])
    editor.AddNodeToGraph(graph, node)
    editor.AddInitializerToGraph(graph, "w", tensor, True)
    for again in (
        lambda: editor.AddNodeToGraph(other, node),
        lambda: editor.SetGraphOutputs(other, [value], 1),
        lambda: editor.SetGraphInputs(other, [editor.value("z", [1])] * 2, 2),
        lambda: editor.AddInitializerToGraph(graph, "w", api.tensor(WEIGHTS), True),
    ):
        with pytest.raises(Failure) as failure:
            again()
        assert failure.value.code == INVALID_ARGUMENT
    api.ReleaseGraph(graph)


def test_types_of_containers(api, editor):
    tensor = editor.tensor_type([2], 7)
    assert api.describe(editor.CreateSequenceTypeInfo(tensor, OUT)) == ("seq", (7, [2], [""]))
    assert api.describe(editor.CreateOptionalTypeInfo(tensor, OUT)) == ("optional", (7, [2], [""]))
    assert api.describe(editor.CreateMapTypeInfo(8, tensor, OUT)) == ("map", 8, (7, [2], [""]))


@pytest.mark.parametrize(
    ("value", "kind", "content"),
    [
        (-3, INT, np.int64(-3).tobytes()),
        ([1, 2], INTS, np.int64([1, 2]).tobytes()),
        (0.5, FLOAT, np.float32(0.5).tobytes()),
        ([0.5, 2.0], FLOATS, np.float32([0.5, 2]).tobytes()),
        ("naïve", STRING, "naïve".encode()),
        (["a", "bc"], STRINGS, b"a\0bc\0"),
    ],
)
def test_an_attribute_is_read_back(api, value, kind, content):
    made, buffer = attribute(api, "name", value), ctypes.create_string_buffer(64)
    assert (text_at(api.OpAttr_GetName(made, OUT)), api.OpAttr_GetType(made, OUT)) == ("name", kind)
    size = api.ReadOpAttr(made, kind, buffer, len(buffer), OUT)
    assert buffer.raw[:size] == content
    with pytest.raises(Failure):
        api.ReadOpAttr(made, kind, buffer, 1, OUT)
    api.ReleaseOpAttr(made)
