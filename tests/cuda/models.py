"""Small models whose results NumPy can give."""

import numpy as np

import loadstone
from support.build import floats, parse
from support.compare import assert_same

W = floats(8, 8) / 3
STEP = parse("g (float[N, 8] x) => (float[N, 8] y) { p = MatMul(x, w) \n y = Tanh(p) }", w=W)
# The CPU runs the first and the last node, and one between two partitions.
MIXED = parse(
    """g (float[N, 8] x) => (float[N, 8] y) {
    a = Trilu(x) \n b = MatMul(a, w) \n c = Trilu(b) \n d = MatMul(c, w) \n y = Trilu(d) }""",
    w=W,
)


def stepped(x, times=1):
    return x if times == 0 else stepped(np.tanh(x @ W), times - 1)


def mixed(x):
    return np.triu(np.triu(np.triu(x) @ W) @ W)


def assert_near(actual, expected):
    assert_same(actual, expected, atol=1e-5)


def without_waiting():
    options = loadstone.RunOptions()
    options.add_run_config_entry("disable_synchronize_execution_providers", "1")
    return options


def bound(session, shape, source, target):
    binding = session.io_binding()
    binding.bind_input("x", "cuda", 0, np.float32, shape, source)
    binding.bind_output("y", "cuda", 0, np.float32, shape, target)
    return binding
