"""Elementwise functions, over the whole range of float32 and densely in their tails."""

import math

import numpy as np

from accuracy.cases import Case
from accuracy.hard_data import LARGEST, hard, pick
from accuracy.reference import SMALLEST, exact
from support.build import Builder

erf, erfc = (np.vectorize(function, otypes=[np.float64]) for function in (math.erf, math.erfc))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softplus(x):
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))


def _elu(x):
    return np.where(x < 0, np.expm1(x), x)


def _gelu_tanh(x):
    return x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


# The operator, its attributes, its definition, and the magnitude of its terms if it is a sum.
ACTIVATIONS = [
    ("Relu", {}, lambda x: np.maximum(x, 0), None),
    ("LeakyRelu", {"alpha": 0.25}, lambda x: np.where(x < 0, x / 4, x), None),
    ("Sigmoid", {}, sigmoid, None),
    ("Tanh", {}, np.tanh, None),
    ("Swish", {}, lambda x: x * sigmoid(x), None),
    ("Gelu", {}, lambda x: x * (erfc(-x / math.sqrt(2)) / 2), None),
    ("Gelu", {"approximate": "tanh"}, _gelu_tanh, None),
    ("HardSigmoid", {"alpha": 0.25}, lambda x: np.clip(x / 4 + 0.5, 0, 1), lambda x: 1.0 * (abs(x) < 2.001)),
    ("HardSwish", {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1), lambda x: abs(x) * (x > -3.001)),
    ("Elu", {}, _elu, None),
    ("Softplus", {}, softplus, None),
    ("Mish", {}, lambda x: x * np.tanh(softplus(x)), None),
]
FUNCTIONS = [
    *ACTIVATIONS,
    ("Erf", {}, erf, None),
    ("Exp", {}, np.exp, None),
    ("Log", {}, np.log, None),
    ("Sin", {}, np.sin, None),
    ("Cos", {}, np.cos, None),
    ("Sqrt", {}, np.sqrt, None),
    ("Reciprocal", {}, lambda x: 1 / x, None),
]
EDGES = [np.nan, np.inf, -np.inf, 0.0, -0.0, LARGEST, -LARGEST, SMALLEST, -SMALLEST, 1e-38, -87.2, 88.7, -103, 1]


def applied(g, function, name, expected):
    """Adds the function's node. Returns its output's name and its value."""
    op_type, attributes, definition, magnitude = function
    terms = magnitude(expected.value) if magnitude else None
    return getattr(g, op_type)(name, **attributes), expected.map(definition, terms)


def _arguments(rng, count):
    signs = rng.choice([-1, 1], count)
    x = pick(
        rng,
        signs * 10 ** rng.uniform(-45, 38.5, count),
        rng.uniform(-115, 115, count),
        rng.uniform(-16, 16, count),
        signs * rng.integers(1, 30000, count) * (np.pi / 2),
        rng.choice(EDGES, count),
        hard(rng, count),
    )
    return x.astype(np.float32)


def function(rng):
    g = Builder(opset=24)
    x = _arguments(rng, rng.integers(1, 200))
    name = g.input(x)
    return Case(g, dict(applied(g, pick(rng, *FUNCTIONS), name, exact(x)) for _ in range(3)))


def arithmetic(rng):
    """Each step is rounded to float32 once, so NumPy's float32 gives the very bits."""
    g = Builder()
    count = rng.integers(1, 100)
    operations = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
    operations |= {"Max": np.maximum, "Min": np.minimum}
    value = _arguments(rng, count)
    name = g.input(value)
    for _ in range(rng.integers(1, 5)):
        op_type = pick(rng, *operations)
        other = _arguments(rng, pick(rng, 1, count))
        name = getattr(g, op_type)(name, pick(rng, g.input, g.constant)(other))
        value = operations[op_type](value, other)
    return Case(g, {name: value})


FAMILIES = [function, arithmetic]
