"""The block quantizers give ONNX Runtime's bytes."""

import numpy as np
import pytest

import loadstone
import loadstone.capi
from support.build import floats
from support.engines import onnxruntime

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float16])


def weights(rows, columns, dtype):
    """With a column of zeros, one of one sign, and one of ties."""
    matrix = floats(rows, columns, dtype=dtype)
    matrix[:, 0], matrix[:, 1], matrix[:, 2] = 0, abs(matrix[:, 1]), np.arange(rows) % 33 / 2 - 8
    return matrix


def assert_same_bytes(name, matrix, sizes, *arguments):
    """`sizes` has those of the codes, the scales and any zero points."""
    results = []
    for engine in (loadstone, onnxruntime):
        codes, scales, *zeros = (np.zeros(size, matrix.dtype if i == 1 else np.uint8) for i, size in enumerate(sizes))
        returned = getattr(engine.capi._pybind_state, name)(codes, matrix, scales, *zeros, *arguments)
        results.append([returned, *(array.tolist() for array in (codes, scales, *zeros))])
    assert results[0] == results[1]


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("rows", "block"), [(96, 32), (40, 16), (128, 128)])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_for_matmul_nbits(dtype, bits, rows, block, symmetric):
    count = -(-rows // block)
    sizes = 7 * count * block * bits // 8, 7 * count, 7 * -(-count * bits // 8)
    assert_same_bytes(f"quantize_matmul_{bits}bits", weights(rows, 7, dtype), sizes, block, 7, rows, symmetric)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("bits", "rows", "columns", "block"), [(4, 96, 8, 32), (4, 50, 7, 16), (4, 33, 6, 33)])
def test_for_dequantize_linear(dtype, bits, rows, columns, block, symmetric):
    count = -(-rows // block) * columns
    sizes = -(-rows * columns * bits // 8), count, -(-count * bits // 8)
    assert_same_bytes(
        f"quantize_qdq_matmul_{bits}bits", weights(rows, columns, dtype), sizes, block, columns, rows, symmetric
    )


@pytest.mark.parametrize("kind", [0, 1])
@pytest.mark.parametrize(("rows", "columns"), [(256, 64), (33, 7)])
def test_for_bitsandbytes(dtype, kind, rows, columns):
    sizes = -(-rows * columns // 2), -(-rows * columns // 64)
    assert_same_bytes("quantize_matmul_bnb4", weights(rows, columns, dtype).T.copy(), sizes, 64, kind, columns, rows)


@pytest.mark.parametrize(
    ("first", "rows", "room", "phrase"),
    [(np.nan, 16, 8, "NaN"), (0, 17, 8, "do not give"), (0, 16, 7, "of 7 elements")],
)
def test_what_is_refused(dtype, first, rows, room, phrase):
    arrays = np.zeros(room, np.uint8), np.full((16, 1), first, dtype), np.zeros(1, dtype), np.zeros(1, np.uint8)
    with pytest.raises(loadstone.InvalidArgument, match=phrase):
        loadstone.capi._pybind_state.quantize_matmul_4bits(*arrays, 16, 1, rows, True)
