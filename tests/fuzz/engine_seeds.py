"""The inputs that the engine's fuzzers start from."""

import io
import struct
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fuzz.operator_cases import WHOLE_MODELS, operator_cases
from optimize.mixed_graphs import MixedGraph
from optimize.random_graphs import RandomGraph
from support.build import floats, ints, parse, ramp
from support.engines import onnxruntime, saved_by
from support.functions import CALLS
from support.sparse import sparse_product

LARGEST_MODEL = 6000
MOST_CASES_PER_OPERATOR = 8


def self_contained(model, feed):
    """The fuzzer fills large inputs from their declared shapes. Others become defaults, whose values it can change."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    model.ir_version = max(model.ir_version, 4)
    del model.graph.value_info[:]
    for port in model.graph.input:
        value = feed.get(port.name)
        if isinstance(value, np.ndarray | np.generic) and (value.size <= 8 or value.dtype.kind in "iOU"):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), port.name))
            port.ClearField("type")
    for port in model.graph.output:
        port.ClearField("type")
    return model


def with_constants(model):
    """The same with its defaults fixed, so that they are folded and packed."""
    fixed = onnx.ModelProto.FromString(model.SerializeToString())
    names = {tensor.name for tensor in model.graph.initializer}
    del fixed.graph.input[1:]
    fixed.graph.input.extend(port for port in model.graph.input[1:] if port.name not in names)
    return fixed


def operator_models():
    for rows in operator_cases().values():
        for number, row in enumerate(rows[:: max(1, len(rows) // MOST_CASES_PER_OPERATOR)]):
            yield with_constants(self_contained(*row)) if number % 2 else self_contained(*row)


def sparse_model():
    model = parse("g () => (y) { y = Neg(a) }")
    parts = numpy_helper.from_array(np.float32([5, 7]), "a"), numpy_helper.from_array(ints(1, 2))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 2]))
    return model


def ort_files():
    texts = [
        "g (float[N, 2] x) => (y) { a = LeakyRelu<alpha = 0.5>(x) \n y = Gemm<transB = 1>(a, w) }",
        """g (float[2] x, bool c) => (y) { y = If(c) <then_branch = a () => (float[2, 2] t) { t = Add(x, w) },
            else_branch = b () => (float[2, 2] e) { e = Transpose<perm = [1, 0]>(w) }> }""",
    ]
    with tempfile.TemporaryDirectory() as folder:
        for text in texts:
            yield saved_by(
                onnxruntime, parse(text, w=floats(2, 2)), Path(folder, "seed.ort"), "ORT_DISABLE_ALL"
            ).read_bytes()


def model():
    mixed = [self_contained(graph.models()[0], graph.feed) for graph in map(MixedGraph, range(400))]
    models = [
        *operator_models(),
        *WHOLE_MODELS,
        *mixed,
        *(RandomGraph(seed).model for seed in range(100)),
        *CALLS.values(),
    ]
    files = [each.SerializeToString() for each in (*models, sparse_model(), sparse_product())]
    return [file for file in (*files, *ort_files()) if len(file) <= LARGEST_MODEL]


def saved(write, *arguments, **keywords):
    buffer = io.BytesIO()
    write(buffer, *arguments, **keywords)
    return buffer.getvalue()


def adapter():
    """A FlatBuffer with one float32[2] named w."""
    root = struct.pack("<I4s6H", 20, b"TORT", 12, 12, 4, 0, 0, 8) + struct.pack("<iiI", 12, 1, 4)
    parameter = struct.pack("<II6H", 1, 16, 12, 20, 4, 8, 12, 16) + struct.pack("<iIIiI", 12, 16, 20, 1, 24)
    return root + parameter + struct.pack("<I4sIqI2f", 1, b"w", 1, 2, 8, 1, 2)


def tensor_file():
    arrays = [
        floats(2, 3),
        np.asfortranarray(ramp(2, 3, 2, dtype=">i2")),
        np.array(["é🙂", ""]),
        np.array([b"ab"]),
        np.array(True),
        np.zeros((0, 2), "c8"),
    ]
    files = [saved(np.lib.format.write_array, array, version=(major, 0)) for array in arrays for major in (1, 2, 3)]
    files += [saved(save, a=arrays[0], b=ramp(200) % 7) for save in (np.savez, np.savez_compressed)]
    for number in range(1, 29):
        dtype = helper.tensor_dtype_to_np_dtype(number)
        values = np.array(["a", "", "é"], object) if dtype.kind == "O" else np.ones(3).astype(dtype)
        tensors = numpy_helper.from_array(values, "c"), helper.make_tensor("c", number, [3], values)
        files += [tensor.SerializeToString() for tensor in tensors]
    return [*files, adapter()]
