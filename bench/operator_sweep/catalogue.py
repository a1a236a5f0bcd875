"""Every operator of the registry: by its own cases, or else by the first of the tests' that ONNX Runtime runs."""

from __future__ import annotations

import copy
import importlib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import onnx
import onnxruntime

import loadstone
from operator_sweep import along_axes, classical, elementwise, layers, movement
from operator_sweep.case import Case, Feed

Built = tuple[onnx.ModelProto, Feed]


def written_cases() -> list[Case]:
    families = elementwise, along_axes, movement, layers, classical
    return [case for family in families for is_small in (False, True) for case in family.cases(is_small)]


def _runs_on_ort(built: Built) -> bool:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        onnxruntime.InferenceSession(built[0].SerializeToString(), options).run(None, built[1])
    except Exception:
        return False
    return True


def cases_from_tests(operators: set[str]) -> Iterator[Case]:
    # The tests have no type annotations.
    rows = (row.build() for row in importlib.import_module("fuzz.operator_cases").table_rows(valid_only=True))
    standard = importlib.import_module("conformance.standard_cases").installed_cases()
    found: dict[str, list[Built]] = defaultdict(list)
    for model, feed in (*((case.model, case.data_sets()[0][0]) for case in standard), *rows):
        # Our empty cases have axes so long that ONNX Runtime would never finish.
        if len(nodes := model.graph.node) == 1 and all(getattr(value, "size", 1) for value in feed.values()):
            found[f"{nodes[0].domain}.{nodes[0].op_type}".lstrip(".")].append((model, feed))
    for name in sorted(operators & set(found)):
        if chosen := next(filter(_runs_on_ort, found[name]), None):
            yield Case(name, f"{name.rpartition('.')[2]}, from the tests", partial(copy.copy, chosen))


def all_cases() -> list[Case]:
    cases = written_cases()
    return [*cases, *cases_from_tests(set(loadstone.get_supported_operators()) - {case.operator for case in cases})]
