"""A plug-in gets the graph with its repeated nodes merged."""

import re

import numpy as np
import pytest

from ort_api.toy import named
from support.build import floats, parse
from support.compare import assert_same
from support.engines import run_ort

pytestmark = pytest.mark.filterwarnings("ignore:.*runs none of")

REPEATED = """one_1 = Constant<value_float = 1.0>() \n a = Add(x, one) \n b = Add(x, one_1) \n c = Sin(a) \n d = Sin(b)
    y = Mul(c, d)"""
UNLIKE = """a = LeakyRelu<alpha = 0.0>(x) \n b = LeakyRelu<alpha = -0.0>(x)
    c = Add(a, one) \n d = Add(a, two) \n y = Sum(b, c, d)"""


def with_body(body):
    numbers = {"one": np.float32(1), "two": np.float32(2), "half": np.float32(0.5), "yes": np.array(True)}
    return named(parse(f"g (float[64] x) => (float[64] y) {{ {body} }}", **numbers))


def offered(toy):
    """The outputs of the nodes that it has been shown."""
    return set(re.findall(r"makes (\S+) element", "\n".join(toy.trace())))


@pytest.mark.parametrize(("body", "expected"), [(REPEATED, "acy"), (UNLIKE, "abcdy")], ids=["repeated", "unlike"])
def test_only_nodes_that_do_the_same_are_merged(toy, body, expected):
    model, feed = with_body(body), {"x": floats(64)}
    session = toy.register("toy").session(model)
    assert offered(toy) == set(expected)
    assert_same(session.run(None, feed), run_ort(model, feed), 1e-5, 1e-5)


@pytest.mark.parametrize("call", ["RandomUniformLike(x)", "Bernoulli(x)", "Dropout(x, half, yes)"])
def test_random_nodes_are_not_merged(toy, call):
    toy.register("toy").session(with_body(f"a = {call} \n b = {call} \n y = Sub(a, b)"))
    assert offered(toy) >= set("aby")


def test_repeated_nodes_stay_where_their_names_are_needed(toy):
    model = parse(
        """g (float[2] x, int64 n) => (float[2] y, float[2] z) { a = Sin(x) \n y = Sin(x) \n b = Sin(x)
            z = Loop(n, , a) <body = f (int64 i, bool go, float[2] a) => (bool on, float[2] s) {
                on = Identity(go) \n s = Add(a, b) }> }"""
    )
    feed = {"x": floats(2), "n": np.array(3)}
    session = toy.register("toy").session(named(model))
    assert_same(session.run(None, feed), [np.sin(feed["x"]), 4 * np.sin(feed["x"])], 1e-5)
