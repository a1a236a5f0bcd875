"""Caches that stay in place on the device, and values of 16 and 8 bits there."""

import ml_dtypes
import numpy as np
import pytest

import loadstone
from runtime.test_caches import (  # noqa: F401 (they run here with this module's `start`)
    test_a_cache_that_is_too_small_is_named_and_left_whole,
    test_a_length_that_does_not_fit_is_refused_by_a_plan_that_is_reused,
    test_items_of_different_lengths_are_as_in_onnx_runtime,
    test_one_buffer_for_two_pasts_is_not_written_while_it_is_read,
    test_only_the_new_positions_are_written_and_the_unused_ones_are_not_read,
    test_presents_that_are_bound_to_other_pasts_are_still_right,
)
from suite.decoder import Decoder, Generation
from support import gpu
from support.build import Builder, floats, one_node, parse
from support.compare import assert_same
from support.engines import run_loadstone
from support.generation import assert_close, expected_logits, tokens_for
from support.gpu import gpu_session, run_on_gpu


@pytest.fixture(autouse=True)
def named_device(monkeypatch):
    for name, value in gpu.NAMED.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def start():
    def begin(decoder, cache, device="cuda", **keywords):
        session = gpu_session(decoder.model(), **keywords)
        assert {node.op_type for node in gpu.nodes_at(session, "cpu")} == {"ReduceSum", "Sub", "Cast"}
        return Generation(loadstone, session, decoder, cache, device)

    return begin


def test_a_token_copies_none_of_the_cache_and_reuses_the_recording(start):
    decoder = Decoder()
    generation = start(decoder, decoder.empty_cache(1, 32768))
    assert {value.device_name() for value in generation.caches} == {gpu.MEMORY}
    for tokens in tokens_for(decoder, 1, 6):
        generation.step(tokens)
    statistics = generation.session.get_device_statistics()
    assert [statistics[name] for name in ("recordings", "submissions", "uploads", "downloads")] == [2, 7, 7, 7]
    # A copy of a cache would need room in the workspace.
    assert statistics["peak_bytes"] < generation.caches[0].tensor_size_in_bytes() / 4


def test_a_session_goes_from_one_cache_to_the_next(start):
    decoder = Decoder()
    steps = tokens_for(decoder, 1, 2)
    logits, _ = expected_logits(decoder, steps)
    first, other_name = start(decoder, decoder.empty_cache(1, 8)), "cuda" if gpu.IS_CUDA else "dml"
    for _ in range(2):
        others = [
            Generation(loadstone, first.session, decoder, decoder.empty_cache(1, 8), d) for d in (other_name, "cpu")
        ]
        for tokens, expected in zip(steps, logits, strict=True):
            for generation in others:
                # Binding copies an input of the host, as in ORT.
                for (past, _), value in zip(decoder.caches, generation.caches, strict=True):
                    generation.binding.bind_ortvalue_input(past, value)
                assert_close(generation.step(tokens), expected)


def test_a_float16_decoder_takes_little_over_half_the_memory():
    peaks = []
    for dtype in (np.float32, np.float16):
        decoder = Decoder(head_size=32, hidden=512, vocabulary=1000, dtype=dtype)
        session = gpu_session(decoder.model())
        Generation(loadstone, session, decoder, decoder.empty_cache(1, 64), "cuda").step(np.ones((1, 32), np.int64))
        peaks.append(session.get_device_statistics()["peak_bytes"])
    assert peaks[1] <= 0.6 * peaks[0]


def test_factors_take_16_bits_and_bools_a_byte():
    def workspace_bytes(model, feed):
        session = gpu_session(model)
        session.run(None, feed)
        statistics = session.get_device_statistics()
        return statistics["peak_bytes"] - statistics["weight_bytes"]

    g, x = Builder(), floats(4096, 16, dtype=np.float16)
    w = np.eye(16, dtype=np.float16)
    model = g.model(g.MatMul(g.Relu(g.MatMul(g.input(x), w)), w))
    assert workspace_bytes(model, g.feed) < 2.1 * x.nbytes
    assert workspace_bytes(*one_node("Not", x > 0)) < 2.1 * x.size


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_16_bit_number_is_loaded_and_every_rounding_is_the_cpu_s(dtype):
    codes = np.arange(65536, dtype=np.uint16).view(dtype)
    wide = codes.astype(np.float32)
    assert_same(run_on_gpu(*one_node("Cast", codes, to=1)), [wide])
    halfway = wide.view(np.uint32) + (0x1000 if dtype == np.float16 else 0x8000)
    hard = np.concatenate([halfway - 1, halfway, halfway + 1]).view(np.float32)
    hard = np.concatenate([hard, (np.arange(4096) * 2.0**-26).astype(np.float32)])
    with np.errstate(all="ignore"):
        assert_same(run_on_gpu(*one_node("Cast", hard, to=10 if dtype == np.float16 else 16)), [hard.astype(dtype)])


@pytest.mark.parametrize(
    "nodes",
    [
        "p = MatMul(x, w) \n y = Mul(p, small)",
        "p = MatMul(x, w) \n y = Softmax(p)",
        "p = MatMul(x, w) \n q = Add(p, x) \n y = LayerNormalization(q, ones)",
        "p = Mul(x, x) \n q = ReduceMean(p, last) \n r = Sqrt(q) \n s = Div(x, r) \n y = MatMul(s, w)",
        "p = Abs(x) \n q = ReduceSum(p, first) \n y = MatMul(q, tiny)",
    ],
)
def test_sums_that_overflow_float16_stay_right(nodes):
    half = {"w": floats(8, 8) * 100, "tiny": np.eye(8) / 1024, "small": 1 / 1024, "ones": np.ones(8)}
    constants = {name: np.asarray(value, np.float16) for name, value in half.items()}
    model = parse(f"g (float16[300, 8] x) => (y) {{ {nodes} }}", first=[0], last=[-1], **constants)
    feed = {"x": (floats(300, 8) * 1000).astype(np.float16)}
    (expected,), (actual,) = run_loadstone(model, feed), run_on_gpu(model, feed)
    assert np.isfinite(expected).all()
    assert_close(actual, expected.astype(np.float32))


def test_a_deep_product_into_16_bits_is_rounded_once():
    x, w = np.ones((9, 3000), np.float16), np.ones((3000, 20), np.float16)
    w[:1024], w[1024:2048] = 100.25, -100.25
    assert_same(run_on_gpu(*one_node("MatMul", x, w, constants=True)), [np.full((9, 20), 952, np.float16)])


def test_values_that_are_made_on_the_device_live_there_and_their_addresses_bind_them():
    w, x = floats(8, 8), floats(2, 8)
    session = gpu_session(parse("g (float[2, 8] x) => (y) { y = MatMul(x, w) }", w=w))
    given = loadstone.OrtValue.ortvalue_from_numpy(x, "cuda", 0)
    target = session.create_ortvalue_from_shape_and_type([2, 8], np.float32, "cuda")
    binding = session.io_binding()
    binding.bind_input("x", given.device_name(), 0, np.float32, given.shape(), given.data_ptr())
    binding.bind_output("y", "cuda", 0, np.float32, target.shape(), target.data_ptr())
    given.update_inplace(2 * x)
    session.run_with_iobinding(binding)
    assert [session.get_device_statistics()[name] for name in ("uploads", "downloads")] == [0, 0]
    assert_same(target.numpy(), 2 * x @ w, atol=1e-5)
    if not gpu.IS_CUDA:
        assert_same(np.from_dlpack(target), target.numpy())


@pytest.mark.parametrize("array", [np.int64([2**40, -3]), np.uint8([1, 2, 255]), np.float64([0.1]), np.zeros((0, 2))])
def test_a_value_of_any_type_comes_back_from_the_device(array):
    value = loadstone.OrtValue.ortvalue_from_numpy(array, gpu.MEMORY)
    assert (value.device_name(), value.tensor_size_in_bytes()) == (gpu.MEMORY, array.nbytes)
    assert_same(value.numpy(), array)


def test_an_unknown_option_is_named():
    model, _ = one_node("Neg", floats(3))
    with pytest.raises(loadstone.InvalidArgument, match='VulkanExecutionProvider has no option "gpu_mem_limt"'):
        loadstone.InferenceSession(model.SerializeToString(), providers=[(gpu.VULKAN, {"gpu_mem_limt": 1})])
    options = {"cudnn_conv_algo_search": "DEFAULT", "gpu_mem_limt": 1}
    with pytest.warns(UserWarning, match='CUDAExecutionProvider has no option "gpu_mem_limt"') as seen:
        session = loadstone.InferenceSession(model.SerializeToString(), providers=[(gpu.CUDA, options)])
    assert (len(seen), session.get_providers()) == (1, [gpu.PROVIDER, gpu.CPU])
