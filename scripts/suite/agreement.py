"""The measures of agreement between results. They need only NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

# A whole model's outputs agree when their disagreement is at most this.
TOLERANCE = 1e-3


def disagreement(actual: npt.NDArray[Any], reference: npt.NDArray[Any]) -> float:
    """The worst element's error, as a share of its own size plus the root mean square of the finite reference values.

    It is infinite if the types or shapes differ, or anything that must be equal does: integers, text, NaN and infinity.
    """
    if actual.shape != reference.shape or actual.dtype != reference.dtype:
        return float("inf")
    if "float" not in reference.dtype.name:
        return 0.0 if np.array_equal(actual, reference) else float("inf")
    ours, theirs = actual.astype(np.float64), reference.astype(np.float64)
    finite = np.isfinite(theirs)
    if not np.isfinite(ours[finite]).all() or not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
        return float("inf")
    ours, theirs = ours[finite], theirs[finite]
    if np.array_equal(ours, theirs):
        return 0.0
    if not theirs.any():
        return float("inf")
    return float((np.abs(ours - theirs) / (np.abs(theirs) + np.sqrt(np.mean(theirs**2)))).max())


def first_fault(actual: npt.NDArray[Any], value: npt.NDArray[Any], error: npt.NDArray[Any]) -> str | None:
    """Describes the first element that is further from its value than its error, which may be infinite."""
    if actual.shape != value.shape:
        return f"the shape is {actual.shape}, not {value.shape}"
    actual = actual.astype(np.float64)
    is_right = (
        (actual == value) | (np.isnan(actual) & np.isnan(value)) | (abs(actual - value) <= error) | np.isinf(error)
    )
    if is_right.all():
        return None
    at = tuple(np.argwhere(~is_right)[0].tolist())
    return (
        f"{np.count_nonzero(~is_right)} of {actual.size} are wrong: element {at} is {actual[at]:.9g}, "
        f"not {value[at]:.9g} within {error[at]:.3g}"
    )
