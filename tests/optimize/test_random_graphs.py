import pytest

import loadstone
from optimize.random_graphs import RandomGraph
from support.compare import assert_same
from support.engines import loadstone_session, ort_session


def check_graph(seed):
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


@pytest.mark.parametrize("hundred", [*range(5), *(pytest.param(n, marks=pytest.mark.full) for n in range(5, 50))])
def test_random_graphs_agree_with_ort(hundred):
    for seed in range(100 * hundred, 100 * hundred + 100):
        try:
            check_graph(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
