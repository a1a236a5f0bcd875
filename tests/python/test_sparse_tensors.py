import numpy as np
import onnx
import pytest
import scipy.sparse
from onnx import helper, numpy_helper

import loadstone
from support.build import floats, ints
from support.compare import assert_same
from support.sparse import sparse_product

DENSE = np.float32([[0, 2, 0, 0], [0, 0, 0, 0], [3, 0, 0, -4]])


def sparse(ort, dense, form):
    device, rows = ort.OrtDevice.make("cpu", 0), scipy.sparse.csr_array(dense)
    if form == "csr":
        return ort.SparseTensor.sparse_csr_from_numpy(
            dense.shape, rows.data, ints(*rows.indices), ints(*rows.indptr), device
        )
    indices = np.argwhere(dense).copy() if form == "coordinates" else np.flatnonzero(dense)
    return ort.SparseTensor.sparse_coo_from_numpy(dense.shape, rows.data, indices, device)


def multiply(ort, a, b, **attributes):
    session = ort.InferenceSession(sparse_product(b.dtype, **attributes).SerializeToString())
    feed = {"a": ort.OrtValue.ort_value_from_sparse_tensor(a), "b": ort.OrtValue.ortvalue_from_numpy(b)}
    return session.run_with_ort_values(["y"], feed)[0].numpy().copy()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64, np.uint32, np.uint64])
@pytest.mark.parametrize("form", ["coordinates", "csr"])
@pytest.mark.parametrize(("transposes_a", "transposes_b"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_a_product(ort, dtype, form, transposes_a, transposes_b):
    a, b = abs(DENSE).astype(dtype), np.arange(20, dtype=dtype).reshape(4, 5)
    left, right = sparse(ort, a.T.copy() if transposes_a else a, form), b.T.copy() if transposes_b else b
    alpha = 0.5 if dtype == np.float32 else 1.0
    product = multiply(ort, left, right, transA=transposes_a, transB=transposes_b, alpha=alpha)
    assert_same(product, (a @ b * alpha).astype(dtype))


def test_a_tensor_reads_back(ort):
    coo, csr = sparse(ort, DENSE, "positions"), sparse(ort, DENSE, "csr")
    assert (coo.format(), csr.format()) == (ort.OrtSparseFormat.ORT_SPARSE_COO, ort.OrtSparseFormat.ORT_SPARSE_CSRC)
    assert (coo.dense_shape(), coo.data_type(), coo.device_name()) == ([3, 4], "sparse_tensor(float)", "cpu")
    assert_same([coo.values(), coo.as_coo_view().indices()], [np.float32([2, 3, -4]), ints(1, 8, 11)])
    assert_same([csr.as_csrc_view().inner(), csr.as_csrc_view().outer()], [ints(1, 0, 3), ints(0, 1, 1, 3)])
    value = ort.OrtValue.ort_value_from_sparse_tensor(csr)
    assert (value.is_sparse_tensor(), value.is_tensor(), value.shape()) == (True, False, [3, 4])
    assert_same(value.as_sparse_tensor().values(), csr.values())
    with pytest.raises(Exception, match="COO"):
        csr.as_coo_view()


def test_a_sparse_initializer_is_a_sparse_output(ort):
    stored = helper.make_sparse_tensor(
        numpy_helper.from_array(np.float32([2, 3]), "y"), numpy_helper.from_array(ints(1, 8)), [3, 4]
    )
    output = helper.make_sparse_tensor_value_info("y", onnx.TensorProto.FLOAT, [3, 4])
    graph = helper.make_graph([], "g", [], [output], sparse_initializer=[stored])
    session = ort.InferenceSession(
        helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()
    )
    (value,) = session.run_with_ort_values(["y"], {})
    result = value.as_sparse_tensor()
    assert_same([result.values(), result.as_coo_view().indices()], [np.float32([2, 3]), ints(1, 8)])


def test_run_takes_and_gives_one_that_shares_nothing():
    ports = [[helper.make_sparse_tensor_value_info(name, onnx.TensorProto.FLOAT, [3, 4])] for name in "xy"]
    model = helper.make_model(helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "g", *ports))
    session, given = loadstone.InferenceSession(model.SerializeToString()), sparse(loadstone, DENSE, "positions")
    assert session.get_inputs()[0].type == "sparse_tensor(float)"
    (result,) = session.run(None, {"x": given})
    assert_same(result.values(), given.values())
    assert not np.shares_memory(result.values(), given.values())
    assert_same(multiply(loadstone, result, np.eye(4, dtype=np.float32)), DENSE)
    with pytest.raises(loadstone.InvalidArgument, match=r"expects sparse<float32\[3,4\]>.\nGive a sparse tensor"):
        session.run(None, {"x": DENSE})


@pytest.mark.parametrize(
    ("shape", "indices", "phrase"),
    [
        ([3, 4], [ints(0, 12)], "has the index 12"),
        ([3, 4], [np.int64([[0, 0], [0, -1]])], "has the index -1"),
        ([3, 4], [ints(0, 1, 2)], "do not fit"),
        ([3, 4], [ints(0, 4), ints(0, 1, 2, 2)], "has the index 4"),
        ([3, 4], [ints(0, 1), ints(0, 2, 1, 2)], "must rise from 0 to its 2 values"),
        ([3, 4], [ints(0, 1), ints(0, 1, 2, 3)], "must rise from 0 to its 2 values"),
        ([3, 4], [ints(0, 1), ints(0, 2)], "do not fit"),
        ([3, 4], [np.float32([0, 1])], "must be integers"),
        ([3, 5], [ints(0, 1)], "not matrices that can be multiplied"),
        ([-3, 4], [ints(0, 1)], "cannot have the shape"),
        ([2**62, 4], [ints(0, 1)], "more elements than 64 bits"),
    ],
)
def test_a_damaged_tensor_is_refused(shape, indices, phrase):
    make = loadstone.SparseTensor.sparse_csr_from_numpy if indices[1:] else loadstone.SparseTensor.sparse_coo_from_numpy
    with pytest.raises(loadstone.Error, match=phrase):
        multiply(loadstone, make(shape, floats(2), *indices, loadstone.OrtDevice.make("cpu", 0)), floats(4, 2))
