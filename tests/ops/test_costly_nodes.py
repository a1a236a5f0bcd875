"""Nodes whose time or memory is out of all proportion to their inputs obey cancellation and the memory cap."""

import threading

import numpy as np
import pytest

import loadstone
from support.build import ints, parse
from support.engines import loadstone_session
from support.tables import call, microsoft, ml, table

MANY = 2000
LONG = "a" * 100_000
ONE_LONG = np.array([LONG] + [""] * (MANY - 1), object)
ZEROS = np.zeros(MANY, np.int64)
GRAMS = {"pool_int64s": [0], "ngram_counts": [0], "ngram_indexes": [0], "min_gram_length": 1, "max_gram_length": 1}


def run_capped(model, feed):
    options = loadstone.SessionOptions()
    options.add_session_config_entry("loadstone.memory_limit", "10000000")
    return loadstone.InferenceSession(model.SerializeToString(), options).run(None, feed)


@table(
    "case",
    [
        call("Gather", ONE_LONG, ZEROS),
        call("GatherElements", ONE_LONG, ZEROS),
        call("GatherND", ONE_LONG, ZEROS[:, None]),
        call("Pad", ONE_LONG, ints(MANY - 1, 1 - MANY), mode="edge"),
        call("Tile", ONE_LONG[:1], ints(MANY)),
        call("Expand", ONE_LONG[:1], ints(MANY)),
        call("Where", ZEROS == 0, ONE_LONG[:1], ONE_LONG),
        call("StringConcat", ONE_LONG[:1], ONE_LONG),
        ml("LabelEncoder", ZEROS, keys_int64s=[0], values_strings=[LONG], opset=2),
        ml("ZipMap", np.zeros((100_000, 1), np.float32), classlabels_int64s=[0]),
        microsoft("Tokenizer", np.array(["a" * MANY, ""], object), tokenexp="a", mark=0, mincharnum=1, pad_value=LONG),
    ],
)
def test_the_memory_cap_counts_what_a_node_repeats(case):
    with pytest.raises(loadstone.Fail, match="the session's limit"):
        run_capped(*case.build())


def test_the_memory_cap_counts_the_strings_that_a_loop_stacks():
    body = "y = Loop(n, ) <body = b (i, c) => (c, long) {}>"
    model = parse(f"g (int64 n) => (y) {{ {body} }}", long=ONE_LONG[:1])
    assert run_capped(model, {"n": np.array(3)})[0].tolist() == [[LONG]] * 3
    with pytest.raises(loadstone.Fail, match="the session's limit"):
        run_capped(model, {"n": np.array(MANY)})


def test_one_long_string_does_not_count_for_the_short_ones():
    assert run_capped(*call("Gather", ONE_LONG, np.ones(2 * MANY, np.int64)).build())[0].tolist() == [""] * 2 * MANY


@table(
    "case",
    [
        call("RegexFullMatch", np.array([LONG * 10], object), pattern="((a*){1000}){30}"),
        call("TfIdfVectorizer", np.zeros(1_000_000, np.int64), mode="TF", max_skip_count=1_000_000, **GRAMS),
    ],
)
def test_a_node_that_would_take_minutes_can_be_cancelled(case):
    model, feed = case.build()
    session, options = loadstone_session(model), loadstone.RunOptions()
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    with pytest.raises(loadstone.Fail, match="cancelled"):
        session.run(None, feed, options)


@pytest.mark.parametrize("node", ["y = TopK(x, k)", "y = Unique(x)"])
def test_a_sort_can_be_cancelled(node):
    count = 10_000_000
    session, options = (
        loadstone_session(parse(f"g (float[N] x) => (y) {{ {node} }}", k=ints(count))),
        loadstone.RunOptions(),
    )
    feed = {"x": np.random.default_rng(0).random(count, np.float32)}
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(loadstone.Fail, match="cancelled"):
        session.run(None, feed, options)


@pytest.mark.parametrize("last", ["ReduceSum(slow)", "ConstantOfShape(size)"], ids=["folded", "planned"])
def test_a_costly_node_can_be_cancelled_before_any_run_of_it(last):
    """The first is computed while the model loads, and the second while a run is planned."""
    source = "Identity(shape)" if "slow" in last else "Shape(x)"
    body = f"""s = {source}  zeros = ConstantOfShape(s)  slow = LRN<size = 500001>(zeros)
        total = ReduceSum<keepdims = 0>(slow)  whole = Cast<to = 7>(total)  size = Reshape(whole, one)  y = {last}"""
    model = parse(f"g (float[1, n, 1, 1] x) => (y) {{ {body} }}", shape=ints(1, 250_000, 1, 1), one=ints(1))
    loading, running = loadstone.SessionOptions(), loadstone.RunOptions()

    def cancel():
        loading.set_load_cancellation_flag(True)
        running.terminate = True

    threading.Timer(0.2, cancel).start()
    with pytest.raises(loadstone.Error, match="cancelled"):
        loadstone.InferenceSession(model.SerializeToString(), loading).run(
            None, {"x": np.zeros((1, 250_000, 1, 1), np.float32)}, running
        )
