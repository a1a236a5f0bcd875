"""The sentence that every client's program gives to MiniLM, and ONNX Runtime's answer."""

from functools import cache

import numpy as np

from suite import models
from support.engines import run_ort
from support.published import assert_agrees, fetched

IDS = [101, 7592, 2088, 2003, 1037, 3231, 102]


def model():
    return fetched(models.minilm)


@cache
def answer():
    ids = np.array([IDS])
    return run_ort(model(), {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})[0].ravel()


def assert_answers(numbers):
    assert_agrees([np.float32(numbers.split())], [answer()])


def assert_ours_answers(output):
    """For programs/embed.cpp. A warning would show that a call had reached another export."""
    build, numbers = output.splitlines()
    assert build.startswith("Loadstone ")
    assert_answers(numbers)
