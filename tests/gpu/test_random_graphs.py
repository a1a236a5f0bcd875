"""The optimizer's random graphs, split between the device and the CPU in both ways."""

import collections
import functools
import warnings

import pytest

from optimize.mixed_graphs import MixedGraph
from optimize.random_graphs import RandomGraph
from optimize.test_random_graphs import check_each
from support import gpu
from support.compare import assert_same
from support.engines import ort_session

BATCHES = [0, *(pytest.param(n, marks=pytest.mark.full) for n in range(1, 10))]


def sessions_of(model, sites):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sessions = [gpu.gpu_session(model, place_all=True), gpu.gpu_session(model, optimize=False)]
    sites.update(node.site for node in sessions[0].get_placement())
    return sessions


def check_image_graph(seed, sites):
    graph = RandomGraph(seed)
    sessions, oracle = sessions_of(graph.model, sites), ort_session(graph.model)
    for feed in graph.feeds():
        expected = oracle.run(None, feed)
        for session in sessions:
            assert_same(session.run(None, feed), expected, 1e-4, 1e-4)


def check_mixed_graph(seed, sites):
    graph = MixedGraph(seed)
    ours, theirs = graph.models()
    expected = ort_session(theirs).run(None, graph.feed)
    for session in sessions_of(ours, sites):
        for actual, wanted in zip(session.run(None, graph.feed), expected, strict=True):
            assert_same(actual, wanted, 1e-4, 1e-4)


@pytest.mark.parametrize("batch", BATCHES)
def test_image_graphs_agree_with_ort_as_their_shapes_change(batch):
    sites = collections.Counter()
    check_each(functools.partial(check_image_graph, sites=sites), range(30 * batch, 30 * batch + 30))
    assert sites["gpu"] > sites["cpu"] > 0


@pytest.mark.parametrize("batch", BATCHES)
def test_mixed_graphs_agree_with_ort(batch):
    sites = collections.Counter()
    check_each(functools.partial(check_mixed_graph, sites=sites), range(50 * batch, 50 * batch + 50))
    assert sites["gpu"] > sites["cpu"] > 0
