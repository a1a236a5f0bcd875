"""Text generation with a shared cache, beside ONNX Runtime's in float32 with a cache that grows."""

import dataclasses

import numpy as np
from onnx import numpy_helper

from support.engines import ort_session

PROMPT = 5


def tokens_for(decoder, batch, count=4):
    """A prompt, and then single tokens."""
    ids = np.random.default_rng(batch).integers(decoder.vocabulary, size=(batch, PROMPT + count))
    return [np.ascontiguousarray(part) for part in np.split(ids, range(PROMPT, PROMPT + count), axis=1)]


def expected_logits(decoder, steps):
    """For the decoder's own weights, widened."""
    wide = dataclasses.replace(decoder, dtype=np.float32)
    model = wide.model()
    for weight, given in zip(model.graph.initializer, decoder.model().graph.initializer, strict=True):
        array = numpy_helper.to_array(given).astype(numpy_helper.to_array(weight).dtype)
        weight.CopyFrom(numpy_helper.from_array(array, weight.name))
    session, total, logits = ort_session(model), 0, []
    caches = [wide.empty_cache(len(steps[0]), 0)] * len(wide.caches)
    for tokens in steps:
        total += tokens.shape[1]
        feed = {past: cache for (past, _), cache in zip(wide.caches, caches, strict=True)}
        result, *caches = session.run(
            None, feed | {"input_ids": tokens, "attention_mask": np.ones((len(tokens), total), np.int64)}
        )
        logits.append(result)
    return logits, caches


def assert_close(actual, expected):
    """A 16-bit value is rounded a few times on its way through a layer."""
    tolerance = {"float32": 1e-4, "float16": 8 * 2.0**-11, "bfloat16": 8 * 2.0**-8}[actual.dtype.name]
    root_mean_square = np.sqrt(np.mean(np.square(expected)))
    np.testing.assert_allclose(actual.astype(np.float32), expected, rtol=tolerance, atol=tolerance * root_mean_square)
