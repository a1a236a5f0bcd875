"""Elementwise arithmetic gives IEEE 754's bits, whatever the device flushes or approximates. NumPy is the reference."""

import itertools

import numpy as np
import pytest

from accuracy.function_cases import FUNCTIONS
from accuracy.reference import exact, mismatch
from support.build import Builder, one_node
from support.gpu import run_on_gpu

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SIZES = [
    0,
    1e-45,
    3e-45,
    1e-38,
    2**-126,
    2**-100,
    1e-20,
    0.25,
    0.5,
    1,
    1.5,
    2,
    3,
    2**23 + 1,
    1e30,
    3.4028235e38,
    np.inf,
]
EDGES = np.float32([np.nan, *SIZES, *np.negative(SIZES)])


def any_floats(seed, exponents=256):
    """Random bits, with one of the lowest exponents."""
    signs, powers, digits = np.random.default_rng(seed).integers([[2], [exponents], [1 << 23]], size=(3, 20000))
    return np.uint32(signs << 31 | powers << 23 | digits).view(np.float32)


def pairs():
    whole = np.arange(1, 1001, dtype=np.float32)
    few_digits = (any_floats(6).view(np.uint32) & 0xFFE00000).view(np.float32)
    parts = [
        np.float32(list(itertools.product(EDGES, EDGES))).T,
        (any_floats(0), any_floats(1)),
        (any_floats(2, 30), any_floats(3, 30)),
        (any_floats(4, 3), any_floats(5, 150)),
        (any_floats(7, 3), few_digits),
        (whole, whole),
        (7 * whole, whole),
    ]
    return np.concatenate(parts, axis=1)


def run(op_type, *inputs, **attributes):
    return run_on_gpu(*one_node(op_type, *inputs, **attributes))[0]


def assert_same_bits(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
    np.testing.assert_array_equal(np.signbit(actual) & (actual == 0), np.signbit(expected) & (expected == 0))


@pytest.mark.parametrize(
    ("op_type", "definition"),
    {
        "Add": np.add,
        "Sub": np.subtract,
        "Mul": np.multiply,
        "Div": np.divide,
        "Max": lambda a, b: np.where((a >= b) | np.isnan(a), a, b),
        "Min": lambda a, b: np.where((a <= b) | np.isnan(a), a, b),
        "PRelu": lambda a, b: np.where(a > 0, a, a * b),
        "Equal": np.equal,
        "Less": np.less,
        "GreaterOrEqual": np.greater_equal,
    }.items(),
)
def test_two_operands(op_type, definition):
    a, b = pairs()
    assert_same_bits(run(op_type, a, b), definition(a, b))


@pytest.mark.parametrize(
    ("op_type", "definition"),
    {
        "Sqrt": np.sqrt,
        "Reciprocal": np.reciprocal,
        "Floor": np.floor,
        "Ceil": np.ceil,
        "Round": np.rint,
        "Abs": np.abs,
        "Neg": np.negative,
        "Sign": lambda x: np.where(x == 0, x, np.sign(x)),
    }.items(),
)
def test_one_operand(op_type, definition):
    x = np.concatenate([EDGES, any_floats(0), any_floats(1, 2), np.arange(4000, dtype=np.float32) ** 2])
    assert_same_bits(run(op_type, x), definition(x))


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function[0])
def test_functions_keep_their_tails(function):
    op_type, attributes, definition, magnitude = function
    near_quarter_turns = np.float32([*(np.arange(1, 5000) * np.pi / 2), 16367173 * 2.0**72])
    x = np.concatenate([EDGES, any_floats(0), np.linspace(-120, 120, 20001, dtype=np.float32), near_quarter_turns])
    expected = exact(x).map(definition, magnitude(x) if magnitude else None)
    assert mismatch(run(op_type, x, opset=24, **attributes), expected) is None


@pytest.mark.parametrize("op_type", ["Tanh", "Erf", "Sin", "Gelu", "Swish", "Mish", "HardSwish", "Elu"])
def test_a_zero_keeps_its_sign(op_type):
    zeros = np.float32([0, -0.0])
    assert_same_bits(run(op_type, zeros, opset=24), zeros)


def test_powers():
    rng = np.random.default_rng(0)
    bases = abs(any_floats(0))
    in_range = rng.uniform(-105, 90, bases.size) / np.log(bases)
    near_one = 1 + rng.uniform(-1e-3, 1e-3, 999), rng.uniform(-1e5, 1e5, 999)
    halves = rng.uniform(-2, 2, 999), rng.integers(-400, 400, 999) / 2
    x, y = np.float32(np.concatenate([pairs(), (bases, in_range), near_one, halves], axis=1))
    actual, expected = run("Pow", x, y), np.float64(x) ** np.float64(y)
    assert mismatch(actual, exact(expected).map(np.positive)) is None
    assert np.array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


def test_a_power_that_a_float_holds_is_exact():
    x, y = np.float32([[2, 2, 10, 3, -3, 9, 49, 16, 4], [127, -149, 10, 15, 5, 1.5, 0.5, 0.25, -2.5]])
    assert_same_bits(run("Pow", x, y), np.float32(np.float64(x) ** y))


def test_a_chain_rounds_each_step_in_the_model_s_order():
    g, x = Builder(), np.linspace(-50, 50, 999, dtype=np.float32)
    name = g.input(x)
    rounded, error = g.Sub(g.Add(name, 12582912.0), 12582912.0), g.Sub(g.Mul(name, name), g.input(x * x))
    assert np.array_equal(run_on_gpu(g.model(rounded, error), g.feed), [np.rint(x), np.zeros_like(x)])


def test_a_mean_of_inputs_neither_overflows_nor_drifts():
    x = np.float32([3e38, -3e38, 1e-45, *range(1000)])
    np.testing.assert_allclose(run("Mean", x, x, x), x, rtol=1e-7)
    assert np.array_equal(run("Mean", *[x[3:]] * 7), x[3:])
