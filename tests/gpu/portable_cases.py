"""The cases of this folder's tests in a form that needs only NumPy, for `make gpu-check`."""

import itertools

import numpy as np

from accuracy.cases import make_case
from accuracy.reference import exact
from gpu import test_paths as paths
from gpu.test_accuracy import FAMILIES
from gpu.test_standard import RELEVANT, is_quick
from gpu_check.small_cases import SmallCase
from optimize.mixed_graphs import MixedGraph
from optimize.random_graphs import RandomGraph
from support.engines import ort_session, run_loadstone

# With these, the folder stays under 50 MB.
SEEDS = 12
LARGEST_CASE = 300_000


def within(values, rtol, atol):
    """Integers, infinities and NaN must be the same."""
    pairs = []
    for value in values:
        wide = value.astype(np.float64)
        is_loose = np.isfinite(wide) & (value.dtype.kind == "f")
        pairs.append((wide, np.where(is_loose, atol + rtol * abs(wide), 0)))
    return pairs


def are_plain(values):
    return all(
        isinstance(x, np.ndarray | np.generic) and x.dtype.isbuiltin == 1 and x.dtype.kind in "biuf" for x in values
    )


def standard_cases():
    for key, case in RELEVANT.items():
        feed, expected = case.data_sets()[0] if is_quick(key) else ({}, [None])
        if are_plain([*feed.values(), *expected]):
            yield SmallCase(case.name, case.model.SerializeToString(), feed, within(expected, case.rtol, case.atol))


def hard_cases():
    for seed, (name, family) in itertools.product(range(SEEDS), FAMILIES.items()):
        case = make_case(family, seed)
        expected = [(x.value, x.error) for x in map(exact, case.expected.values())]
        if are_plain(case.graph.feed.values()):
            yield SmallCase(
                f"{name} {seed}", case.model().SerializeToString(), case.graph.feed, expected, seed % 4 != 3
            )


def random_graphs():
    for seed in range(3 * SEEDS):
        image, mixed = RandomGraph(seed), MixedGraph(seed)
        for kind, (ours, theirs), feed in [
            ("image", [image.model] * 2, next(iter(image.feeds()))),
            ("mixed", mixed.models(), mixed.feed),
        ]:
            expected = ort_session(theirs).run(None, feed)
            if are_plain([*feed.values(), *expected]):
                yield SmallCase(f"{kind} graph {seed}", ours.SerializeToString(), feed, within(expected, 1e-4, 1e-4))


def path_cases():
    for dtype in (np.float16, np.float32):
        bounded = [paths.bounded_product(case, dtype) for case in paths.PRODUCTS]
        bounded += [paths.bounded_attention(case, dtype) for case in (*paths.ATTENTIONS, *paths.TOKEN_ATTENTIONS)]
        bounded += [paths.bounded_codes(*form, rows, dtype) for form in paths.CODES for rows in (7, 70)]
        for n, (model, feed, expected) in enumerate(bounded):
            name = f"{model.graph.node[0].op_type} {n} in {np.dtype(dtype)}"
            yield SmallCase(name, model.SerializeToString(), feed, [(expected.value, expected.error)])
    for n, (model, feed) in enumerate(case.build(True) for case in paths.BYTE_PRODUCTS):
        yield SmallCase(f"bytes {n}", model.SerializeToString(), feed, within(run_loadstone(model, feed), 0, 0))


def size_of(case):
    return len(case.model) + sum(x.nbytes for x in case.feed.values()) + sum(2 * x.nbytes for x, _ in case.expected)


def all_cases():
    """In a mixed order, so that a check that runs out of time has tried every kind."""
    cases = [case for case in (*standard_cases(), *hard_cases(), *random_graphs()) if size_of(case) <= LARGEST_CASE]
    cases += path_cases()
    return [cases[i] for i in np.random.default_rng(0).permutation(len(cases))]
