import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import AttributeProto, numpy_helper

from support.build import floats, ints, parse, ramp
from support.compare import assert_same
from support.engines import loadstone_session, run_loadstone, run_ort, run_reference
from support.tables import call, check, check_refusal, table

I64 = np.iinfo(np.int64)
shapes = st.lists(st.integers(0, 5), min_size=1, max_size=4)
# One of each element size, and those that are stored specially.
dtypes = st.sampled_from([np.uint8, np.float16, np.float32, np.int64, np.complex128, str])


def data(shape, dtype):
    values = np.asarray(ramp(*shape, dtype=np.int64) % 100)
    return values.astype(str).astype(object) if dtype is str else values.astype(dtype)


@given(st.lists(st.sampled_from([1, 2, 3, 17, 70]), max_size=3) | st.just([2] * 9), dtypes, st.randoms())
def test_transpose(shape, dtype, random):
    x = data(shape, dtype)
    order = random.sample(range(x.ndim), x.ndim)
    check(call("Transpose", x, **({"perm": order} if order else {})), x.transpose(order))


@given(shapes, dtypes, st.data())
def test_slice(shape, dtype, draw):
    x = data(shape, dtype)
    axis = draw.draw(st.integers(-x.ndim, x.ndim - 1))
    # A start before the first element is the one place where ONNX's clamping differs from Python's.
    start = draw.draw(st.integers(-shape[axis], 7) | st.just(I64.max))
    end = draw.draw(st.integers(-7, 7) | st.sampled_from([I64.min, I64.max]))
    step = draw.draw(st.sampled_from([1, 2, -1, -3, I64.max, I64.min]))
    stop = None if end == I64.max else end  # As in ORT, whichever way the steps go.
    expected = np.take(x, np.arange(shape[axis])[start:stop:step], axis) if shape[axis] else x
    check(call("Slice", x, ints(start), ints(end), ints(axis), ints(step)), expected)


@given(
    st.lists(st.integers(1, 4), min_size=1, max_size=3), dtypes, st.sampled_from(["reflect", "edge", "wrap"]), st.data()
)
def test_pad_even_beyond_the_size(shape, dtype, mode, draw):
    x = data(shape, dtype)
    pads = draw.draw(st.lists(st.integers(0, 9), min_size=2 * x.ndim, max_size=2 * x.ndim))
    indices = np.pad(ramp(*shape, dtype=int), list(zip(pads[: x.ndim], pads[x.ndim :], strict=True)), mode)
    check(call("Pad", x, ints(*pads), mode=mode), x.ravel()[indices])


@given(shapes, dtypes, st.lists(st.integers(0, 3), min_size=2, max_size=3), st.data())
def test_concat_and_split(shape, dtype, sizes, draw):
    axis = draw.draw(st.integers(-len(shape), len(shape) - 1))
    shape[axis] = sum(sizes)
    whole = data(shape, dtype)
    parts = np.split(whole, np.cumsum(sizes)[:-1], axis)
    check(call("Concat", *parts, axis=axis), whole)
    check(call("Split", whole, ints(*sizes), axis=axis, outputs=len(sizes)), parts)


@given(
    st.lists(st.integers(1, 4), min_size=1, max_size=3), dtypes, st.sampled_from([(), (0,), (3,), (2, 2)]), st.data()
)
def test_gather(shape, dtype, index_shape, draw):
    x = data(shape, dtype)
    axis = draw.draw(st.integers(-x.ndim, x.ndim - 1))
    indices = np.random.default_rng(0).integers(-shape[axis], shape[axis], index_shape, np.int32)
    check(call("Gather", x, indices, axis=axis), np.asarray(np.take(x, indices, axis), x.dtype))


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint2, ml_dtypes.float4_e2m1fn])
def test_packed_elements_move(dtype):
    x = (ramp(3, 5) % 4).astype(dtype)
    check(call("Transpose", x, opset=25), x.T)
    check(call("Reshape", x, ints(5, 3), opset=25), x.reshape(5, 3))
    check(call("Pad", x, ints(1, 0, 0, 2), opset=25, mode="edge"), x[[0, 0, 1, 2]][:, [0, 1, 2, 3, 4, 4, 4]])
    one = numpy_helper.from_array(np.ones(1, dtype))
    check(call("ConstantOfShape", ints(3, 3), opset=25, value=one), np.ones((3, 3), dtype))


@table(
    ("case", "expected"),
    [
        (call("Slice", ramp(4), ints(-1), ints(I64.min), ints(0), ints(-1)), np.float32([3, 2, 1, 0])),
        (call("Slice", ramp(4), ints(-9), ints(I64.min), ints(0), ints(-1)), np.float32([0])),
        (call("Slice", ramp(2, 4), opset=9, starts=[1], ends=[3], axes=[1]), ramp(2, 4)[:, 1:3]),
        (call("Pad", np.float64([1]), opset=2, pads=[1, 0], value=5.0), np.float64([5, 1])),
        (call("Pad", ramp(4), ints(-1, 2)), np.float32([1, 2, 3, 0, 0])),
        (call("Pad", ramp(2), ints(-3, 3)), np.float32([0, 0])),
        (call("Pad", np.array(["a"], object), ints(1, 0)), np.array(["", "a"])),
        (call("Squeeze", ramp(1, 2, 1), opset=11, axes=[-1]), ramp(1, 2)),
        (call("Squeeze", ramp(1, 2, 1)), ramp(2)),
        (call("Unsqueeze", ramp(2), opset=1, axes=[2, 0]), ramp(1, 2, 1)),
        (call("Reshape", ramp(2, 3), opset=1, shape=[3, -1]), ramp(3, 2)),
        (call("Split", ramp(3), opset=2, split=[1, 2], outputs=2), [ramp(1), np.float32([1, 2])]),
        (call("Flatten", ramp(2, 3), axis=2), ramp(6, 1)),
        (call("Range", *np.int64([I64.min, I64.max, 2**63 - 1])), ints(I64.min, -1, I64.max - 1)),
        (call("Constant", value_strings=["a", "b"]), np.array(["a", "b"])),
        (call("Constant", value_ints=[1, 2]), ints(1, 2)),
        (call("Constant", value_float=1.5), np.float32(1.5)),
        (call("NonZero", np.complex64([0, 1j, 0, 1])), np.int64([[1, 3]])),
        (call("NonZero", np.array(["", "a"], object)), np.int64([[1]])),
    ],
)
def test_values(case, expected):
    check(case, expected, tolerance=0)


@table(
    ("case", "oracle"),
    [
        (call("Pad", floats(3, 5), ints(-1, 2, 1, -1), mode="reflect"), run_ort),
        (call("Expand", floats(3, 1), ints(2, 1, 0)), run_reference),
        (call("Split", floats(7), num_outputs=3, outputs=3), run_ort),
    ],
)
def test_agrees_with_oracle(case, oracle):
    check(case, oracle)


@table(
    ("case", "phrase"),
    [
        (call("Gather", floats(3), ints(3)), "index 3 is out of range"),
        (call("Gather", floats(3), ints(I64.min)), "is out of range"),
        (call("Gather", floats(0), ints(0)), "index 0 is out of range"),
        (call("Gather", floats(3), ints(0), axis=1), "axis 1 is out of range"),
        (call("Reshape", floats(6), ints(4, -1)), "number of elements would change"),
        (call("Reshape", floats(6), ints(-1, -1)), "only one size may be -1"),
        (call("Reshape", floats(6), ints(-2, -3)), "negative size"),
        (call("Reshape", floats(6), ints(2**62, 2**62)), "more elements than 64 bits"),
        (call("Expand", floats(1), ints(2**61)), "larger than any memory"),
        (call("Expand", floats(1), ints(2**40, 2**40)), "more elements than 64 bits"),
        (call("ConstantOfShape", ints(-1)), "negative size"),
        (call("Squeeze", floats(2), ints(0)), "must have size 1"),
        (call("Unsqueeze", floats(2), ints(0, 0)), "one axis twice"),
        (call("Transpose", floats(2, 2), perm=[0, 0]), "each axis once"),
        (call("Transpose", floats(2, 2), perm=[0, 2, 1]), "must have rank 3"),
        (call("Slice", floats(2), ints(0), ints(1), ints(0), ints(0)), "none may be 0"),
        (call("Concat", floats(2, 2), floats(3, 3), axis=0), "cannot be joined"),
        (call("Split", floats(5), ints(2, 2), outputs=2), "cannot be split"),
        (call("Split", floats(5), opset=13, outputs=2), "cannot be split"),
        (call("Pad", floats(2), ints(1)), "need 2"),
        (call("Pad", floats(2), ints(-2, -1)), "remove more"),
        (call("Pad", floats(0), ints(1, 1), mode="edge"), "nothing .* is left"),
        (call("Pad", floats(2), ints(I64.max, 1)), "overflows"),
        (call("Range", *np.float32([0, 1, 0])), "never end"),
    ],
)
def test_refusals(case, phrase):
    check_refusal(case, phrase)


@pytest.mark.parametrize(
    ("sizes", "body", "expected"),
    [
        ([0, 1, 1, 2**62], "y = Slice(x, ones, ends, axes)", [0, 0, 0, 2**62 - 1]),
        ([0, 2**61], "y = Concat<axis = 1>(x, x)", [0, 2**62]),
        ([0, 2**62], "z, y = Split<axis = 1, num_outputs = 2>(x)", [0, 2**61]),
        ([0, 1, 1, 2**62], "y = Pad(x, pads)", [1, 1, 1, 1]),
        ([0, 2**62], "y, z = TopK(x, one)", [0, 1]),
    ],
)
def test_an_empty_tensor_may_have_huge_axes(sizes, body, expected):
    """Under the sanitizers, no offset or stride may overflow."""
    model = parse(
        f"g (int64[n] sizes) => (shape) {{ x = ConstantOfShape(sizes)  {body}  shape = Shape(y) }}",
        one=ints(1),
        ones=ints(1, 1, 1),
        ends=ints(*[I64.max] * 3),
        axes=ints(1, 2, 3),
        pads=ints(1, -1, -1, -(2**62), 0, 1, 1, 1),
    )
    assert_same(run_loadstone(model, {"sizes": ints(*sizes)}, optimize=False), [ints(*expected)])


def test_a_model_may_declare_more_than_any_memory_holds():
    """Under the sanitizers, looking for a view of the input may not overflow."""
    model = parse(f"g (float[2, {2**27}, {2**27}] x) => (y) {{ y = Transpose<perm = [1, 2, 0]>(x) }}")
    assert loadstone_session(model).get_operator_counts() == {"Transpose": 1}


def test_an_empty_axes_attribute_squeezes_every_axis_of_size_1():
    model, feed = call("Squeeze", ramp(1, 3, 1), opset=11).build()
    model.graph.node[0].attribute.add(name="axes", type=AttributeProto.INTS)
    assert_same(run_loadstone(model, feed), [ramp(3)])
