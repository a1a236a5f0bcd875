import ctypes

import numpy as np
import pytest

from ort_api.binding import OUT, STRING, Failure, words_at
from support.build import ints, ramp
from support.compare import assert_same
from support.sparse import sparse_product

SPARSE_TENSOR, FLOAT = 5, 1
SHAPE, VALUES, COUNT = ints(3, 4), np.float32([2, 3, -4]), ints(3)
DENSE = np.float32([[0, 2, 0, 0], [0, 0, 0, 0], [3, 0, 0, -4]])
# By its functions' suffix: each format's number, and its indices by their kinds.
FORMATS = {"Coo": (1, {0: ints(0, 1, 2, 0, 2, 3)}), "Csr": (2, {1: ints(1, 0, 3), 2: ints(0, 1, 1, 3)})}


@pytest.mark.parametrize("copies", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_a_matrix_reads_back_and_is_multiplied(api, name, copies):
    number, indices = FORMATS[name]
    arguments = [part for array in indices.values() for part in (array, array.size)]
    if copies:
        value = api.CreateSparseTensorAsOrtValue(api.allocator, SHAPE, 2, FLOAT, OUT)
        assert api.GetSparseTensorFormat(value, OUT) == 0
        getattr(api, f"FillSparseTensor{name}")(value, api.cpu, COUNT, 1, VALUES, *arguments)
    else:
        value = api.CreateSparseTensorWithValuesAsOrtValue(api.cpu, VALUES, SHAPE, 2, COUNT, 1, FLOAT, OUT)
        getattr(api, f"Use{name}Indices")(value, *arguments)
    assert (api.IsSparseTensor(value, OUT), api.IsTensor(value, OUT), api.GetValueType(value, OUT)) == (
        1,
        0,
        SPARSE_TENSOR,
    )
    assert api.GetSparseTensorFormat(value, OUT) == number
    assert list(api.dimensions(api.GetTensorTypeAndShape(value, OUT))) == [3, 4]
    assert list(api.dimensions(api.GetSparseTensorValuesTypeAndShape(value, OUT))) == [3]
    address = api.GetSparseTensorValues(value, OUT)
    assert (words_at(address, 3, ctypes.c_float), address != VALUES.ctypes.data) == ([2, 3, -4], copies)
    for kind, expected in indices.items():
        count, address = api.GetSparseTensorIndices(value, kind, OUT, OUT)
        assert words_at(address, count, ctypes.c_int64) == list(expected)
        assert np.prod(api.dimensions(api.GetSparseTensorIndicesTypeShape(value, kind, OUT))) == count
    with pytest.raises(Failure):
        api.GetSparseTensorIndices(value, 3, OUT, OUT)
    with pytest.raises(Failure):
        api.UseCooIndices(value, COUNT, 1)

    session, results = api.session(sparse_product()), (ctypes.c_void_p * 1)()
    assert api.GetOnnxTypeFromTypeInfo(api.SessionGetInputTypeInfo(session, 0, OUT), OUT) == SPARSE_TENSOR
    api.Run(session, None, ["a", "b"], [value, api.tensor(ramp(4, 2))], 2, ["y"], 1, results)
    assert_same(api.read(results[0]), DENSE @ ramp(4, 2))


def test_blocks_and_strings(api):
    blocks, places = api.CreateSparseTensorAsOrtValue(api.allocator, ints(4, 4), 2, FLOAT, OUT), np.int32([0, 1, 0, 1])
    api.FillSparseTensorBlockSparse(blocks, api.cpu, ints(2, 2, 2), 3, ramp(8), ints(2, 2), 2, places)
    count, address = api.GetSparseTensorIndices(blocks, 3, OUT, OUT)
    assert (api.GetSparseTensorFormat(blocks, OUT), words_at(address, count, ctypes.c_int32)) == (4, list(places))
    texts = api.CreateSparseTensorAsOrtValue(api.allocator, SHAPE, 2, STRING, OUT)
    api.FillSparseTensorCoo(texts, api.cpu, ints(2), 1, ["ab", "cde"], ints(1, 7), 2)
    assert (api.GetStringTensorDataLength(texts, OUT), api.GetStringTensorElementLength(texts, 1, OUT)) == (5, 3)


def test_one_without_indices_or_memory_is_refused(ours):
    value = ours.CreateSparseTensorAsOrtValue(ours.allocator, SHAPE, 2, FLOAT, OUT)
    with pytest.raises(Failure, match="null pointer"):
        ours.FillSparseTensorCoo(value, ours.cpu, COUNT, 1, None, ints(1, 2, 3), 3)
    with pytest.raises(Failure, match="Give it its indices"):
        ours.Run(
            ours.session(sparse_product()),
            None,
            ["a", "b"],
            [value, ours.tensor(ramp(4, 2))],
            2,
            ["y"],
            1,
            (ctypes.c_void_p * 1)(),
        )
