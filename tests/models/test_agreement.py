"""The measure by which the tests and the benchmark compare whole models."""

import numpy as np
import pytest

from suite.agreement import TOLERANCE, disagreement


def test_each_error_is_measured_against_its_own_value_and_the_root_mean_square():
    reference = np.r_[np.ones(9999), 100].astype(np.float32)
    for place, error, agrees in ((0, 0.002, True), (0, 0.003, False), (-1, 0.1, True), (-1, 0.11, False)):
        actual = reference.copy()
        actual[place] += error
        assert (disagreement(actual, reference) <= TOLERANCE) == agrees


@pytest.mark.parametrize("values", [[], [0.0, 0.0], [np.nan, -np.inf, 1.0], [True], [7], ["a"]], ids=str)
def test_equal_tensors_agree(values):
    assert disagreement(np.array(values), np.array(values)) == 0


@pytest.mark.parametrize(
    ("actual", "reference"),
    [([np.nan], [1.0]), ([1.0], [np.nan]), ([np.inf], [-np.inf]), ([1e-9], [0.0]), ([10000], [10001]), ([1], [1.0])],
    ids=str,
)
def test_what_must_be_equal_has_no_tolerance(actual, reference):
    assert disagreement(np.array(actual), np.array(reference)) == np.inf
