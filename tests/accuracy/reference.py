"""Values in float64, each with the error that a float32 engine may make in it.

An output's error is at most 1e-4 of the summed magnitudes of its own terms, or the rounding of float32 where that is
coarser. Sums of small integers are exact. NaN and infinity are where the definition puts them, and nowhere else.
"""

from dataclasses import dataclass

import numpy as np

from accuracy.hard_data import LARGEST
from suite.agreement import first_fault

RELATIVE = 1e-4
SMALLEST = 2.0**-149


@dataclass
class Bounded:
    """An infinite `error` allows anything. Arithmetic carries the error along, and adds that of the step."""

    value: np.ndarray
    error: np.ndarray

    def __add__(self, other):
        other = exact(other)
        own = RELATIVE * (abs(self.value) + abs(other.value))
        return bounded(self.value + other.value, self.error + other.error + own, self, other)

    def __neg__(self):
        return Bounded(-self.value, self.error)

    def __sub__(self, other):
        return self + -exact(other)

    def __mul__(self, other):
        other = exact(other)
        value = self.value * other.value
        carried = self.error * (abs(other.value) + other.error) + other.error * abs(self.value)
        return bounded(value, carried + RELATIVE * abs(value) + SMALLEST, self, other)

    def map(self, function, magnitude=None):
        """For a function that is monotonic within the error. By default, the result is its only term."""
        value = function(self.value)
        carried = np.fmax(*(abs(function(self.value + sign * self.error) - value) for sign in (-1, 1)))
        own = RELATIVE * (abs(value) if magnitude is None else magnitude) + SMALLEST
        return bounded(value, np.where(self.error > 0, carried, 0) + own, self)

    def moved(self, move):
        """For reshapes, transposes and slices."""
        return Bounded(move(self.value), move(self.error))


def exact(value):
    if isinstance(value, Bounded):
        return value
    value = np.asarray(value, np.float64)
    return Bounded(value, np.zeros(value.shape))


def bounded(value, error, *sources):
    """Rounds what is out of range to infinity. Within its error of that edge, a value may fall on either side."""
    value = np.asarray(value, np.float64)
    error = np.broadcast_to(error, value.shape)
    is_free = np.isfinite(value) & (abs(abs(value) - LARGEST) <= error)
    for source in sources:
        is_free = is_free | np.isinf(source.error)
    value = np.where(abs(value) > LARGEST, value * np.inf, value)
    return Bounded(value, np.where(is_free, np.inf, np.where(np.isfinite(value), error, 0)))


def sum_of(linear, *operands, terms):
    """`linear` multiplies its operands and adds up to `terms` products for each output, in no stated order."""
    operands = [np.asarray(operand, np.float64) for operand in operands]
    magnitude = linear(*(np.where(np.isfinite(operand), abs(operand), 0) for operand in operands))
    error = RELATIVE * magnitude + np.where(magnitude > 0, terms * SMALLEST, 0)
    if all(np.array_equal(operand, np.round(operand), equal_nan=True) for operand in operands):
        error = np.where(magnitude < 2**24, 0, error)
    result = bounded(linear(*operands), error)
    # Whether a partial sum overflows depends on the order.
    return Bounded(result.value, np.where(magnitude > LARGEST / 2, np.inf, result.error))


def mismatch(actual, expected):
    """Describes the first wrong element, or gives None. A plain array is expected exactly."""
    expected = exact(expected)
    return first_fault(actual, expected.value, expected.error)
