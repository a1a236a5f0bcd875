import numpy as np


def assert_same(actual, expected, rtol=0.0, atol=0.0):
    """Compares values of any kind, with their types and shapes. Only floats have a tolerance."""
    if expected is None or isinstance(expected, dict):
        assert actual == expected
    elif isinstance(expected, list):
        assert isinstance(actual, list)
        assert len(actual) == len(expected)
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_same(actual_item, expected_item, rtol, atol)
    else:
        expected = np.asarray(expected)
        assert actual.shape == expected.shape
        if expected.dtype.kind in "OUS":
            assert actual.tolist() == expected.tolist()
            return
        assert actual.dtype == expected.dtype
        if "float" in expected.dtype.name:
            np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol=rtol, atol=atol)
        else:
            assert actual.tolist() == expected.tolist()
