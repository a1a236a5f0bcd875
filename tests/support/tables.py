"""Operator cases as tables. Each runs with and without optimization, and with its later inputs as constants."""

from dataclasses import dataclass

import pytest

import loadstone
from support.build import one_node
from support.compare import assert_same
from support.engines import run_loadstone


@dataclass
class Call:
    op_type: str
    inputs: tuple
    keywords: dict

    def build(self, constants=False):
        return one_node(self.op_type, *self.inputs, constants=constants, **self.keywords)

    def __str__(self):
        shown = (f"{name}={value}" for name, value in self.keywords.items() if name not in ("value", "domain"))
        return "-".join([self.op_type, *shown])[:100]


def call(op_type, *inputs, **keywords):
    return Call(op_type, inputs, keywords)


def microsoft(op_type, *inputs, **keywords):
    return call(op_type, *inputs, domain="com.microsoft", **keywords)


def ml(op_type, *inputs, opset=3, **keywords):
    return call(op_type, *inputs, domain="ai.onnx.ml", opset=opset, **keywords)


def table(names, rows):
    return pytest.mark.parametrize(names, rows, ids=lambda value: str(value) if isinstance(value, Call) else "")


def check(case, expected, tolerance=1e-5):
    """`expected` is the outputs, or an oracle."""
    if callable(expected):
        expected = expected(*case.build())
    expected = expected if isinstance(expected, list) else [expected]
    for optimize, constants in ((False, False), (True, False), (True, True)):
        assert_same(run_loadstone(*case.build(constants), optimize=optimize), expected, tolerance, tolerance)


def check_refusal(case, phrase):
    for optimize, constants in ((False, False), (True, True)):
        with pytest.raises(loadstone.Error, match=rf'(?s)node "n0" \({case.op_type}(, run as \w+)?\): .*{phrase}'):
            run_loadstone(*case.build(constants), optimize=optimize)
