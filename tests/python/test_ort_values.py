"""OrtValue, DLPack and IOBinding."""

import ctypes
import gc
import weakref

import ml_dtypes
import numpy as np
import pytest

import loadstone
from loadstone import InvalidArgument, OrtValue
from support.build import parse, ramp
from support.compare import assert_same

TWO_OUTPUTS = parse("g (float[N] x) => (float[N] y, bool[N] z) { y = Neg(x) \n z = IsNaN(x) }").SerializeToString()
SEQUENCE = parse("g (float[N] x) => (seq(float[N]) s) { s = SequenceConstruct(x, x) }").SerializeToString()
LENGTH = parse("g (seq(float[N]) s) => (int64 n) { n = SequenceLength(s) }").SerializeToString()


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("dtype", "name", "number"), [("f", "float", 1), ("q", "int64", 7), ("?", "bool", 9), ("e", "float16", 10)]
)
def test_a_tensor_describes_itself_and_shares_memory(ort, dtype, name, number):
    array = np.ones((2, 3), dtype)
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.data_type(), value.element_type(), value.shape()) == (f"tensor({name})", number, [2, 3])
    assert (value.device_name(), value.tensor_size_in_bytes()) == ("cpu", array.nbytes)
    assert (value.is_tensor(), value.has_value(), value.is_tensor_sequence()) == (True, True, False)
    assert value.data_ptr() == array.ctypes.data == value.numpy().ctypes.data == np.asarray(value).ctypes.data
    assert np.from_dlpack(value).ctypes.data == ort.OrtValue.from_dlpack(array).data_ptr() == array.ctypes.data
    assert_same(np.from_dlpack(value), array)
    value.update_inplace(np.zeros(6, dtype))
    assert not array.any()


AWKWARD = {
    "strided": ramp(4, 6)[::-2, ::3],
    "read-only": read_only(ramp(3)),
    "big-endian": ramp(2, 2).astype(">f4"),
    "explicitly little-endian": ramp(3).view(np.dtype("f4").newbyteorder(">").newbyteorder()),
    "unaligned": np.frombuffer(b"x" + ramp(3).tobytes(), np.float32, offset=1),
    "0-dimensional": np.array(2.5, np.float32),
    "empty": np.zeros((2, 0), np.float32),
    "subclass": ramp(2, 2).view(np.recarray),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_arrays_of_any_layout_by_every_way_in(name):
    x = AWKWARD[name]
    expected = [np.asarray(-np.array(x, np.float32))]
    model = parse(f"g (float{list(x.shape) or ''} x) => (y) {{ y = Neg(x) }}")
    session = loadstone.InferenceSession(model.SerializeToString())
    assert_same(session.run(None, {"x": x}), expected)
    values = [OrtValue.ortvalue_from_numpy(x)] + ([] if name == "big-endian" else [OrtValue.from_dlpack(x)])
    for value in values:
        assert_same(session.run(None, {"x": value}), expected)
        assert_same([y.numpy() for y in session.run_with_ort_values(None, {"x": value})], expected)
        assert_same(-np.from_dlpack(value), expected[0])
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert_same(binding.copy_outputs_to_cpu(), expected)


def test_types_that_numpy_lacks(ort):
    session = ort.InferenceSession(
        parse("g (bfloat16[2] x) => (float[2] y) { y = Cast<to = 1>(x) }").SerializeToString()
    )
    value = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(np.uint16([0x3F80, 0xC000]), 16)
    assert value.data_type() == ort.OrtValue.ortvalue_from_shape_and_type([1], 16).data_type() == "tensor(bfloat16)"
    assert_same(session.run(None, {"x": value}), [np.float32([1, -2])])
    nibbles = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(np.uint8([0x21, 0x43, 0, 0]), 22)
    assert (nibbles.shape(), nibbles.tensor_size_in_bytes()) == ([4], 2)


def test_bfloat16_crosses_dlpack():
    array = np.array([1.5, -2], ml_dtypes.bfloat16)
    assert_same(OrtValue.from_dlpack(OrtValue.ortvalue_from_numpy(array)).numpy(), array)


def test_a_dlpack_tensor_lives_as_long_as_its_value():
    array = ramp(3).copy()
    watch, value = weakref.ref(array), OrtValue.from_dlpack(array.__dlpack__())
    del array
    gc.collect()
    assert_same(value.numpy(), ramp(3))
    assert watch() is not None
    del value
    assert watch() is None


def test_a_sequence_passes_from_one_session_to_another(ort):
    feed = {"x": ort.OrtValue.ortvalue_from_numpy(ramp(2))}
    (value,) = ort.InferenceSession(SEQUENCE).run_with_ort_values(["s"], feed)
    assert (value.data_type(), value.element_type(), value.is_tensor_sequence()) == ("seq(tensor(float))", 1, True)
    assert ort.InferenceSession(LENGTH).run(None, {"s": value}) == [2]
    with pytest.raises(RuntimeError):
        value.numpy()


def test_outputs_go_to_bound_memory(ort):
    session, x, y, z = ort.InferenceSession(TWO_OUTPUTS), ramp(3), np.zeros(3, "f"), np.full(3, 7, np.uint8).view(bool)
    binding = ort.IOBinding(session)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("z", "cpu", 0, 9, z.shape, z.ctypes.data)
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(y))
    for step in range(2):
        x += 1
        session.run_with_iobinding(binding)
        assert_same([y, z.view(np.uint8)], [-1 - step - ramp(3), np.zeros(3, np.uint8)])
    assert [value.data_ptr() for value in binding.get_outputs()] == [z.ctypes.data, y.ctypes.data]
    copies = binding.copy_outputs_to_cpu()
    y[:] = 0
    assert_same(copies[1], -x)


def test_a_bound_bool_may_come_to_hold_any_byte():
    model = parse("g (bool[3] x) => (y) { y = Cast<to = 6>(x) }").SerializeToString()
    session, x = loadstone.InferenceSession(model), np.zeros(3, np.uint8)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x.view(bool))
    binding.bind_output("y")
    x[:] = 0, 1, 254
    session.run_with_iobinding(binding)
    assert_same(binding.copy_outputs_to_cpu(), [np.int32([0, 1, 1])])


def test_wrong_bindings(ort):
    session = ort.InferenceSession(TWO_OUTPUTS)
    binding = session.io_binding()
    with pytest.raises(RuntimeError, match="other"):
        binding.bind_cpu_input("other", ramp(3))
    binding.bind_cpu_input("x", ramp(3))
    with pytest.raises(RuntimeError, match="output"):
        session.run_with_iobinding(binding)
    binding.bind_output("y")
    assert not binding.get_outputs()[0].has_value()
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_shape_and_type([2], np.float32))
    with pytest.raises(RuntimeError, match="shape"):
        session.run_with_iobinding(binding)
    binding.clear_binding_outputs()
    assert binding.get_outputs() == []


def test_binding_an_output_again_spares_the_earlier_result_and_results_outlive_everything():
    session = loadstone.InferenceSession(TWO_OUTPUTS)
    binding, results = session.io_binding(), []
    for x in (ramp(3), ramp(3) + 1, ramp(5)):
        binding.bind_output("y", "cuda")
        binding.bind_ortvalue_input("x", OrtValue.ortvalue_from_numpy(x, "cuda", 0))
        session.run_with_iobinding(binding)
        results += binding.get_outputs()
    del session, binding
    gc.collect()
    assert_same([value.numpy() for value in results], [-ramp(3), -1 - ramp(3), -ramp(5)])
    assert results[0].device_name() == "cpu"


def test_vectors_of_values():
    vector = loadstone.capi.onnxruntime_pybind11_state.OrtValueVector
    session, feeds, fetches, x = loadstone.InferenceSession(TWO_OUTPUTS), vector(), vector(), ramp(2)
    feeds.push_back(x.__dlpack__(), False)
    for _ in range(2):
        x += 1
        session.run_with_ortvaluevector(None, ["x"], feeds, ["y"], fetches, [])
        assert_same([value.numpy() for value in fetches], [-x])
    loadstone.copy_tensors(fetches, feeds)
    assert_same(x, -2 - ramp(2))


class CudaArray:
    """As CuPy's and Numba's. Reading its address would crash."""

    @property
    def __cuda_array_interface__(self):
        return {"shape": (3,), "typestr": "<f4", "data": (8, False), "version": 3}

    def __array__(self, *arguments, **keywords):
        raise AssertionError("it was read")


class CudaTensor(CudaArray):
    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self):
        return cuda_capsule()


def cuda_capsule():
    capsule = ramp(3).__dlpack__()
    content = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )(capsule, b"dltensor")
    ctypes.c_void_p.from_address(content).value = 8
    ctypes.c_int32.from_address(content + ctypes.sizeof(ctypes.c_void_p)).value = 2
    return capsule


@pytest.mark.parametrize(
    "use",
    [
        lambda session: session.run(None, {"x": CudaArray()}),
        lambda session: session.run(None, {"x": CudaTensor()}),
        lambda session: loadstone.InferenceSession(LENGTH).run(None, {"s": [CudaTensor()]}),
        lambda session: session.io_binding().bind_cpu_input("x", CudaTensor()),
        lambda session: session.io_binding().bind_input("x", "cuda", 0, np.float32, [3], 8),
        lambda session: session.io_binding().bind_output("y", "cuda", 0, np.float32, [3], 8),
        lambda session: OrtValue.ortvalue_from_numpy(CudaArray()),
        lambda session: OrtValue.from_dlpack(CudaTensor()),
        lambda session: OrtValue.from_dlpack(cuda_capsule()),
    ],
)
def test_cuda_memory_that_no_driver_knows_is_refused_and_never_read(use):
    with pytest.raises(InvalidArgument, match=r"is in CUDA memory|is CUDA's.*libcuda.so.1, does not load"):
        use(loadstone.InferenceSession(TWO_OUTPUTS))


@pytest.mark.parametrize(
    ("use", "text"),
    [
        (lambda b: b.bind_input("x", "cpu", 0, np.float32, [3], 0), "address of a tensor of 12 bytes is 0"),
        (lambda b: b.bind_input("x", "cpu", 0, np.float32, [-1], 8), "negative size"),
        (lambda b: b.bind_input("x", "cpu", 0, object, [1], 8), "not one of ONNX's types of numbers"),
        (lambda b: b.bind_output("y", "tpu"), "device type is 'tpu'"),
        (lambda b: b.bind_output("y", "cpu", 0, np.float32, [1], 9), "not aligned"),
        (lambda b: b.bind_ortvalue_output("y", OrtValue.ortvalue_from_numpy(read_only(ramp(3)))), "read-only"),
        (lambda b: b.bind_ortvalue_output("y", OrtValue.from_dlpack(read_only(ramp(3)))), "read-only"),
        (lambda b: OrtValue.ortvalue_from_numpy([1.0]), "must be a NumPy array"),
        (lambda b: OrtValue.ortvalue_from_numpy(ramp(3)).update_inplace(ramp(4)), r"shape \[4\]"),
        (lambda b: OrtValue.ortvalue_from_numpy(ramp(3)).update_inplace(np.int32([1, 2, 3])), r"tensor\(int32\)"),
        (lambda b: OrtValue.ortvalue_from_numpy_with_onnx_type(ramp(3), 16), "not the size of those of bfloat16"),
    ],
)
def test_memory_that_cannot_serve(use, text):
    with pytest.raises(InvalidArgument, match=text):
        use(loadstone.InferenceSession(TWO_OUTPUTS).io_binding())


def test_the_inner_binding_takes_devices(ort):
    session, x, y = ort.InferenceSession(TWO_OUTPUTS), np.float32([1, np.nan]), np.zeros(2, np.float32)
    engine, cpu = session, ort.OrtDevice.make("cpu", 0)
    if ort is not loadstone:
        engine, cpu = session._sess, cpu._get_c_device()
    for source in ([x], [cpu, np.float32, [2], x.ctypes.data]):
        binding = ort.SessionIOBinding(engine)
        binding.bind_input("x", *source)
        binding.bind_output("y", cpu, np.float32, [2], y.ctypes.data)
        binding.bind_output("z", cpu)
        y[:] = 0
        engine.run_with_iobinding(binding, None)
        assert_same(y, -x)
        assert len(binding.get_outputs()) == 2
        assert binding.copy_outputs_to_cpu()[1].tolist() == [False, True]
