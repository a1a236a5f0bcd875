"""Denormals are kept and results round to nearest, whatever mode the calling thread is in."""

import contextlib
import ctypes
import platform

import numpy as np
import pytest

import loadstone
from support.build import parse

TINY = np.float32(1e-40)
# The constants are folded at load, and the product is large enough for the workers.
MODEL = parse(
    """g (float[200, 200] x, float[2] v) => (product, folded, quotient) {
        product = MatMul(x, w) \n folded = Div(tiny, tiny) \n quotient = Div(v, three) }""",
    w=np.diag(np.full(200, TINY)),
    tiny=TINY,
    three=np.float32(3),
).SerializeToString()
FEED = {"x": np.full((200, 200), 2.0**100, np.float32), "v": np.float32([1, 3e-40])}
EXPECTED = [FEED["x"] * TINY, np.float32(1), FEED["v"] / np.float32(3)]


def run(flush=None):
    options = loadstone.SessionOptions()
    options.intra_op_num_threads = 2
    if flush is not None:
        options.add_session_config_entry("session.set_denormal_as_zero", flush)
    return loadstone.InferenceSession(MODEL, options).run(None, FEED)


@contextlib.contextmanager
def mxcsr_bits(bits):
    """MXCSR is the last word of glibc's fenv_t."""
    libm, earlier = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(earlier)
    changed = (ctypes.c_uint32 * 8)(*earlier[:7], earlier[7] | bits)
    libm.fesetenv(changed)
    try:
        yield
        libm.fegetenv(changed)
        assert changed[7] & bits == bits
    finally:
        libm.fesetenv(earlier)


@pytest.mark.parametrize("flush", [None, "0"])
def test_denormals_are_kept(flush):
    np.testing.assert_equal(run(flush), EXPECTED)


def test_denormals_are_flushed_on_request():
    product, folded, quotient = run("1")
    assert (product.any(), np.isnan(folded), quotient[1]) == (False, True, 0)


if platform.machine() == "x86_64" and platform.libc_ver()[0] == "glibc":

    @pytest.mark.parametrize("bits", [0x8040, 0x6000], ids=["flushing", "rounding to zero"])
    def test_the_callers_mode_is_neither_used_nor_changed(bits):
        with mxcsr_bits(bits):
            outputs = run()
        np.testing.assert_equal(outputs, EXPECTED)
