"""Tensors, strings, sequences, maps, type information and allocators."""

import ctypes

import numpy as np
import pytest

from ort_api.binding import INVALID_ARGUMENT, MAP, OUT, SEQUENCE, STRING, Failure, text_at, words_at
from support.build import parse
from support.compare import assert_same

TEXTS = np.array([["", "naïve"], ["日本", "a" * 100]])


def refused(call, *arguments, match=None):
    with pytest.raises(Failure, match=match) as failure:
        call(*arguments)
    assert failure.value.code == INVALID_ARGUMENT


@pytest.mark.parametrize("array", [np.float32(3), np.arange(6).reshape(2, 3), np.zeros((2, 0), np.uint8), TEXTS])
def test_a_tensor_reads_back(api, array):
    assert_same(api.read(api.tensor(array)), array)


def test_a_tensor_uses_the_callers_memory(api):
    array = np.arange(6, dtype=np.int32).reshape(2, 3)
    value = api.tensor(array)
    assert api.GetTensorMutableData(value, OUT) == api.GetTensorData(value, OUT) == array.ctypes.data
    assert api.TensorAt(value, np.int64([1, 2]), 2, OUT) == array.ctypes.data + 20
    assert api.GetTensorSizeInBytes(value, OUT) == 24
    element, sizes, rank = api.GetTensorElementTypeAndShapeDataReference(value, OUT, OUT, OUT)
    assert (element, words_at(sizes, rank, ctypes.c_int64)) == (6, [2, 3])
    assert api.CompareMemoryInfo(api.GetTensorMemoryInfo(value, OUT), api.cpu, OUT) == 0
    refused(api.TensorAt, value, np.int64([1, 3]), 2, OUT)
    refused(api.TensorAt, value, np.int64([1]), 1, OUT)


@pytest.mark.parametrize(("element", "size"), [(16, 10), (17, 5), (21, 3), (24, 2), (25, 2), (26, 5)])
def test_the_numbers_of_narrow_types(api, element, size):
    value = api.CreateTensorAsOrtValue(api.allocator, np.int64([5]), 1, element, OUT)
    assert api.GetTensorSizeInBytes(value, OUT) == size
    assert api.GetTensorElementType(api.GetTensorTypeAndShape(value, OUT), OUT) == element


@pytest.mark.parametrize(
    ("data", "size", "shape", "element", "phrase"),
    [
        (1, 11, [3], 1, "needs 12 bytes, but the buffer has 11"),
        (1, 64, [-1, 3], 1, "negative"),
        (1, 64, [2**62, 2**62], 1, "more elements than"),
        (1, 64, [2], STRING, "strings"),
        (1, 64, [2], 0, "undefined"),
        (1, 64, [2], 99, "99 is not"),
        (None, 64, [2], 1, "null"),
    ],
)
def test_a_bad_tensor_is_refused(ours, data, size, shape, element, phrase):
    with pytest.raises(Failure, match=phrase):
        ours.CreateTensorWithDataAsOrtValue(ours.cpu, data, size, np.int64(shape), len(shape), element, OUT)


def test_a_tensor_too_large_for_memory_is_an_error(ours):
    with pytest.raises(Failure, match="memory"):
        ours.CreateTensorAsOrtValue(ours.allocator, np.int64([2**50]), 1, 1, OUT)
    with pytest.raises(Failure, match="out of memory"):
        ours.AllocatorAlloc(ours.allocator, 2**52, OUT)


@pytest.mark.parametrize(("name", "text"), [("Cuda", "CUDA's.*does not load"), ("DML", '"DML"'), ("Hip", '"Hip"')])
def test_a_pointer_into_a_gpus_memory_is_refused_unread(ours, name, text):
    memory = ours.CreateMemoryInfo(name, 0, 0, 0, OUT)
    refused(ours.CreateTensorWithDataAsOrtValue, memory, 8, 4, np.int64([1]), 1, 1, OUT, match=f"{text}.*Copy")


def test_pinned_memory_is_the_hosts(ours):
    array, memory = np.float32([4]), ours.CreateMemoryInfo("CudaPinned", 0, 0, -1, OUT)
    assert ours.read(ours.CreateTensorWithDataAsOrtValue(memory, array, 4, np.int64([1]), 1, 1, OUT)) == [4]


def test_single_strings(api):
    value = api.tensor(TEXTS)
    api.FillStringTensorElement(value, "ünï", 0)
    ctypes.memmove(api.GetResizedStringTensorElementBuffer(value, 3, 3, OUT), b"a\0b", 3)
    assert api.read(value).tolist() == [["ünï", "naïve"], ["日本", "a\0b"]]
    buffer = ctypes.create_string_buffer(b"#" * 7)
    api.GetStringTensorElement(value, api.GetStringTensorElementLength(value, 2, OUT), 2, buffer)
    assert buffer.value.decode() == "日本#"


def test_misused_strings(ours):
    value, buffer, offsets = ours.tensor(TEXTS), ctypes.create_string_buffer(200), np.zeros(4, np.uintp)
    refused(ours.GetStringTensorElement, value, 5, 2, buffer, match="has 5 bytes, but the text needs 6")
    refused(ours.GetStringTensorElementLength, value, 4, OUT, match="out of range")
    refused(ours.GetStringTensorContent, value, buffer, 111, offsets, 4, match="needs 112")
    refused(ours.GetStringTensorContent, value, buffer, 200, offsets, 3, match="3 offsets")
    refused(ours.FillStringTensor, value, ["a"], 1, match="1 strings")
    refused(ours.FillStringTensor, value, [None] * 4, 4, match="entry 0 .* is null")
    refused(ours.FillStringTensorElement, ours.tensor(np.float32([1])), "a", 0, match="float32")
    assert not any(buffer.raw)
    assert_same(ours.read(value), TEXTS)


@pytest.mark.parametrize("keys", [np.int64([5, -1, 3, 5]), np.array(["é", "B", "a", "é"])])
def test_a_map_sorts_its_keys_and_keeps_the_first_of_each(api, keys):
    value = api.CreateValue([api.tensor(keys), api.tensor(np.float32([1, 2, 3, 4]))], 2, MAP, OUT)
    assert list(api.read(value).items()) == [(keys[1], 2), (keys[2], 3), (keys[0], 1)]


def test_sequences_in_and_out(api):
    model = parse("g (seq(float[N]) x, float[N] z) => (seq(float[N]) y) { y = SequenceInsert(x, z) }")
    items = [np.float32([1, 2]), np.float32([])]
    sequence = api.CreateValue([api.tensor(item) for item in items], 2, SEQUENCE, OUT)
    assert_same(api.run(api.session(model), {"x": sequence, "z": np.float32([9])})[0], [*items, np.float32([9])])


def test_values_that_cannot_show_their_type(api):
    model = parse(
        """g () => (seq(int32[N]) y, optional(float[2]) z)
        { y = SequenceEmpty<dtype = 6>() \n z = Optional<type = float[2]>() }""",
        opset=18,
    )
    empty, none = api.run_values(api.session(model), {}, ["y", "z"])
    kind, (element, *_) = api.describe(api.GetTypeInfo(empty, OUT))
    assert (kind, element, api.read(empty)) == ("seq", 6, [])
    assert api.read(none) is None


def test_misused_containers(ours):
    floats, integers = ours.tensor(np.float32([1])), ours.tensor(np.int64([1]))
    sequence = ours.CreateValue([floats], 1, SEQUENCE, OUT)
    refused(ours.CreateValue, [floats, integers], 2, SEQUENCE, OUT, match="one type")
    refused(ours.CreateValue, [floats, floats], 2, MAP, OUT, match="int64 or string")
    refused(ours.CreateValue, [integers], 1, MAP, OUT, match="2 tensors")
    refused(ours.CreateValue, [floats], 1, 1, OUT, match="sequence or a map")
    refused(ours.GetValue, sequence, 1, ours.allocator, OUT, match="out of range")
    refused(ours.GetValue, sequence, -1, ours.allocator, OUT, match="negative")
    refused(ours.GetValueCount, floats, OUT, match="not a sequence")
    refused(ours.GetTensorMutableData, sequence, OUT, match="sequence")


def test_the_types_of_a_models_ports(api):
    model = parse(
        """g (float[batch, 3] x, optional(int64[2]) o) => (seq(map(int64, float[])) y, bool[] has)
        { y = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 2, 4]>(x) \n has = OptionalHasElement(o) }"""
    )
    model.graph.input[0].type.denotation = "IMAGE"
    model.graph.output[1].type.tensor_type.shape.SetInParent()
    session = api.session(model)
    x, o = (api.SessionGetInputTypeInfo(session, i, OUT) for i in range(2))
    assert api.describe(x) == (1, [-1, 3], ["batch", ""])
    assert api.describe(o) == ("optional", (7, [2], [""]))
    assert api.describe(api.SessionGetOutputTypeInfo(session, 0, OUT)) == ("seq", ("map", 7, (1, [], [])))
    assert text_at(api.GetDenotationFromTypeInfo(x, OUT, OUT)[0]) == "IMAGE"
    assert api.CastTypeInfoToMapTypeInfo(x, OUT) is None
    assert api.CastTypeInfoToTensorInfo(o, OUT) is None
    (maps,) = api.run(session, {"x": np.float32([[1, 2, 3]])})
    assert list(maps[0].items()) == [(2, 2), (4, 3), (7, 1)]


def test_type_information_made_by_hand(api):
    info = api.CreateTensorTypeAndShapeInfo(OUT)
    api.SetTensorElementType(info, 11)
    api.SetDimensions(info, np.int64([2, 5, 3]), 3)
    first = np.int64([0, 0, 0])
    api.GetDimensions(info, first, 2)
    assert (api.GetTensorElementType(info, OUT), api.GetTensorShapeElementCount(info, OUT)) == (11, 30)
    assert first.tolist() == [2, 5, 0]
    api.ReleaseTensorTypeAndShapeInfo(info)


class CountingAllocator:
    """A client's own, of the first version."""

    def __init__(self, memory):
        self.blocks = {}
        pointer, size = ctypes.c_void_p, ctypes.c_size_t
        self.functions = [
            ctypes.CFUNCTYPE(pointer, pointer, size)(self.allocate),
            ctypes.CFUNCTYPE(None, pointer, pointer)(lambda _, address: self.blocks.pop(address).fill(0)),
            ctypes.CFUNCTYPE(pointer, pointer)(lambda _: memory),
        ]
        self.struct = (pointer * 4)(1, *(ctypes.cast(function, pointer) for function in self.functions))

    def allocate(self, _, size):
        block = np.zeros(size, np.uint8)
        self.blocks[block.ctypes.data] = block
        return block.ctypes.data


def test_a_clients_allocator_gets_back_what_it_gave(api):
    own = CountingAllocator(api.cpu)
    value = api.CreateTensorAsOrtValue(own.struct, np.int64([3]), 1, 1, OUT)
    assert list(own.blocks) == [api.GetTensorMutableData(value, OUT)]
    api.ReleaseValue(value)
    assert not own.blocks
    api.ReleaseValue(
        api.CreateTensorWithDataAndDeleterAsOrtValue(own.struct, own.allocate(0, 4), 4, np.int64([1]), 1, 1, OUT)
    )
    assert not own.blocks


@pytest.mark.parametrize("name", ["Cuda", "DML"])
def test_the_allocator_of_an_absent_gpu_keeps_nothing(ours, name):
    own = CountingAllocator(ours.CreateMemoryInfo(name, 0, 0, 0, OUT))
    refused(ours.CreateTensorAsOrtValue, own.struct, np.int64([3]), 1, 1, OUT, match=name.upper())
    assert not own.blocks


def test_the_default_allocator_is_a_struct_of_functions(api):
    _, allocate, free, info = words_at(api.allocator, 4)
    pointer = ctypes.c_void_p
    block = ctypes.CFUNCTYPE(pointer, pointer, ctypes.c_size_t)(allocate)(api.allocator, 100)
    assert block % 64 == 0
    ctypes.CFUNCTYPE(None, pointer, pointer)(free)(api.allocator, block)
    memory = ctypes.CFUNCTYPE(pointer, pointer)(info)(api.allocator)
    assert api.CompareMemoryInfo(memory, api.CreateCpuMemoryInfo(0, 0, OUT), OUT) == 0
    assert api.CompareMemoryInfo(memory, api.CreateMemoryInfo("Cuda", 0, 0, 0, OUT), OUT) == -1


def test_key_value_pairs(api):
    pairs = api.CreateKeyValuePairs(OUT)
    for key, value in (("b", "1"), ("a", "2"), ("c", "3"), ("b", "4")):
        api.AddKeyValuePair(pairs, key, value)
    api.RemoveKeyValuePair(pairs, "c")
    keys, values, count = api.GetKeyValuePairs(pairs, OUT, OUT, OUT)
    assert [words_at(texts, count, ctypes.c_char_p) for texts in (keys, values)] == [[b"a", b"b"], [b"2", b"4"]]
    assert api.GetKeyValue(pairs, "c") is None
    api.ReleaseKeyValuePairs(pairs)


def test_an_allocator_for_names_needs_only_alloc(api):
    """onnxruntime-genai has such a one."""
    own = CountingAllocator(api.cpu)
    for function in (2, 3):
        own.struct[function] = 0
    session = api.session(parse("g (float[1] x) => (y) { y = Neg(x) }"))
    assert text_at(api.SessionGetInputName(session, 0, own.struct, OUT)) == "x"
