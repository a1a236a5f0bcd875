import collections
import functools

import numpy as np
import pytest

import loadstone
import make_operator_page
from optimize.mixed_graphs import MixedGraph
from optimize.random_graphs import RandomGraph
from support.compare import assert_same
from support.engines import loadstone_session, ort_session

# These need a model of their own kind around them, so tests/ops has their graphs.
APART = {"attention_lstm", "blocked_layout", "decoded_weights", "decoding_steps", "ngram_hashes"}
APART |= {"image_decoder", "packed_attention", "packed_states", "searches", "sparse_attention", "sparse_product"}
# ONNX Runtime lacks RoiAlign in the opset of these graphs.
APART |= {"regions"}
# Only a GPU runs the first, and ONNX Runtime has no products for the second.
PASSES_APART = {"add-norm", "bfloat16"}


def check_image_graph(seed):
    graph = RandomGraph(seed)
    without = [graph.random.choice(loadstone.get_pass_names())]
    sessions = [
        loadstone_session(graph.model),
        loadstone_session(graph.model, optimize=False),
        loadstone_session(graph.model, disabled_optimizers=without),
    ]
    oracle = ort_session(graph.model)
    for feed in graph.feeds():
        before = feed["x0"].copy()
        expected = oracle.run(None, feed)
        for session in sessions:
            assert_same(session.run(None, feed), expected, 1e-4, 1e-4)
        assert_same(feed["x0"], before)


def check_mixed_graph(seed, rewrites, operators):
    graph = MixedGraph(seed)
    assert 5 <= len(graph.nodes) <= 30
    ours, theirs = graph.models()
    expected = ort_session(theirs).run(None, graph.feed)
    without = [graph.choice(*loadstone.get_pass_names())]
    for options in ({"optimize": False}, {"disabled_optimizers": without}, {}):
        session = loadstone_session(ours, **options)
        for actual, wanted in zip(session.run(None, graph.feed), expected, strict=True):
            # As for whole models, but ten times as strict. A result of all zeros may come from terms near 1.
            assert_same(actual, wanted, 1e-4, 1e-4 * max(1, np.sqrt(np.mean(np.float64(wanted) ** 2))))
    rewrites.update(session.get_rewrite_counts())
    operators.update(f"{node.domain}.{node.op_type}".lstrip(".") for node in graph.nodes)


def check_each(check, seeds):
    for seed in seeds:
        try:
            check(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise


@pytest.mark.parametrize("hundred", [*range(5), *(pytest.param(n, marks=pytest.mark.full) for n in range(5, 50))])
def test_image_graphs_agree_with_ort_as_their_shapes_change(hundred):
    check_each(check_image_graph, range(100 * hundred, 100 * hundred + 100))


def check_mixed_graphs(thousand):
    """Returns the counts of the rewrites, and the operators."""
    rewrites, operators = collections.Counter(), set()
    check = functools.partial(check_mixed_graph, rewrites=rewrites, operators=operators)
    check_each(check, range(1000 * thousand, 1000 * thousand + 1000))
    return rewrites, operators


@pytest.mark.full
@pytest.mark.parametrize("thousand", range(1, 20))
def test_more_mixed_graphs_agree_with_ort(thousand):
    # Any one thousand may miss a rare family by chance.
    rewrites, _ = check_mixed_graphs(thousand)
    assert {name.split("/")[0] for name in rewrites} == set(loadstone.get_pass_names()) - PASSES_APART


def test_mixed_graphs_agree_with_ort_and_use_every_rewrite_and_family():
    rewrites, operators = check_mixed_graphs(0)
    assert {name.split("/")[0] for name in rewrites} == set(loadstone.get_pass_names()) - PASSES_APART
    assert [name for name, count in rewrites.items() if count == 0] == []
    families = make_operator_page.families()
    assert {file.stem for file in set(families.values()) - {families[name] for name in operators}} == APART
