"""A key-value cache whose past and present are one buffer, on the CPU. tests/gpu runs some of these too."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import onnxruntime
import pytest

import loadstone
from suite.decoder import Decoder, Generation
from support.build import floats, ints, one_node
from support.compare import assert_same
from support.engines import loadstone_session, ort_session, run_reference
from support.generation import assert_close, expected_logits, tokens_for

TYPES = [np.float32, np.float16, ml_dtypes.bfloat16]


@pytest.fixture
def start():
    def begin(decoder, cache, **keywords):
        return Generation(loadstone, loadstone_session(decoder.model(), **keywords), decoder, cache)

    return begin


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("dtype", TYPES)
def test_only_the_new_positions_are_written_and_the_unused_ones_are_not_read(start, dtype, batch, optimize):
    decoder = Decoder(dtype=dtype)
    steps = tokens_for(decoder, batch)
    logits, caches = expected_logits(decoder, steps)
    generation = start(decoder, decoder.empty_cache(batch, 20) + dtype(np.nan), optimize=optimize)
    for tokens, expected in zip(steps, logits, strict=True):
        actual = generation.step(tokens)
        assert np.isfinite(actual).all()
        if optimize or dtype == np.float32:  # Otherwise each node rounds.
            assert_close(actual, expected)
    for value, expected in zip(generation.caches, caches, strict=True):
        used, unused = np.split(value.numpy(), [expected.shape[2]], axis=2)
        assert np.isnan(unused).all()
        if optimize or dtype == np.float32:
            assert_close(used, expected)


def test_items_of_different_lengths_are_as_in_onnx_runtime(start):
    decoder = Decoder()
    prompt, *rest = tokens_for(decoder, 2)
    mask = np.int64([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0]])
    ours = start(decoder, decoder.empty_cache(2, 12))
    theirs = Generation(onnxruntime, ort_session(decoder.model()), decoder, decoder.empty_cache(2, 12))
    assert_close(ours.step(prompt, mask)[mask == 1], theirs.step(prompt, mask)[mask == 1])
    for tokens in rest:
        assert_close(ours.step(tokens), theirs.step(tokens))


def test_a_cache_that_is_too_small_is_named_and_left_whole(start):
    decoder = Decoder()
    prompt, token, *_ = tokens_for(decoder, 1)
    generation = start(decoder, decoder.empty_cache(1, 5))
    generation.step(prompt)
    before = [value.numpy().copy() for value in generation.caches]
    text = r'"past_key_values.0.key" and output "present.0.key" share is too small.*\[1,2,5,16\].*\[1,2,6,16\]'
    with pytest.raises(loadstone.InvalidArgument, match=text):
        generation.step(token)
    assert_same([value.numpy() for value in generation.caches], before)


def test_a_length_that_does_not_fit_is_refused_by_a_plan_that_is_reused(start):
    decoder = Decoder()
    generation = start(decoder, decoder.empty_cache(1, 20))
    for tokens in tokens_for(decoder, 1):
        generation.step(tokens)
    generation.mask[:] = 0
    with pytest.raises(loadstone.InvalidArgument, match=r"GroupQueryAttention\): seqlens_k holds -1"):
        generation.step(np.int64([[1]]), np.int64([[0]]))


@pytest.mark.parametrize("pairs", [(1, 0, 2, 3), (2, 3, 0, 1)], ids=["key and value", "two layers"])
def test_presents_that_are_bound_to_other_pasts_are_still_right(start, pairs):
    decoder = Decoder()
    steps = tokens_for(decoder, 1, 1)
    logits, _ = expected_logits(decoder, steps)
    generation = start(decoder, decoder.empty_cache(1, 8))
    generation.step(steps[0])
    for (_, present), other in zip(decoder.caches, pairs, strict=True):
        generation.binding.bind_ortvalue_output(present, generation.caches[other])
    assert_close(generation.step(steps[1]), logits[1])
    for other, expected in zip(pairs, expected_logits(decoder, steps)[1], strict=True):
        assert_close(generation.caches[other].numpy()[:, :, :6], expected)


def test_one_buffer_for_two_pasts_is_not_written_while_it_is_read(start):
    decoder = Decoder()
    steps = tokens_for(decoder, 1, 1)
    cache = floats(1, 2, 8, 16)
    apart, shared = start(decoder, cache), start(decoder, cache)
    shared.binding.bind_ortvalue_input(decoder.caches[2][0], shared.caches[0])
    for generation in (apart, shared):
        generation.mask = np.ones((1, 4), np.int64)
    assert_same(shared.step(steps[1]), apart.step(steps[1]))


def test_later_tokens_plan_only_what_reads_the_mask(tmp_path):
    decoder, options = Decoder(layers=4), loadstone.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    session = loadstone.InferenceSession(decoder.model().SerializeToString(), options)
    generation = Generation(loadstone, session, decoder, decoder.empty_cache(1, 30))
    for tokens in tokens_for(decoder, 1, 10):
        generation.step(tokens)
    events = json.loads(Path(session.end_profiling()).read_text(encoding="utf-8"))
    sizes = [int(event["args"]["stage"].split()[0]) for event in events if event["name"] == "planning"]
    assert sizes.count(max(sizes)) == 2
    assert max(sizes) > 3 * min(sizes)


def test_the_standard_s_cache_is_scattered_in_place():
    cache, update = floats(2, 3, 6, 4), floats(2, 3, 2, 4, seed=1)
    model, feed = one_node("TensorScatter", cache, update, ints(1, 4), opset=24)
    session, value = loadstone_session(model), loadstone.OrtValue.ortvalue_from_numpy(cache.copy())
    binding = session.io_binding()
    for name, array in (feed | {"x0": value}).items():
        binding.bind_cpu_input(name, array)
    binding.bind_ortvalue_output(model.graph.output[0].name, value)
    session.run_with_iobinding(binding)
    assert_same([value.numpy()], run_reference(model, feed))
