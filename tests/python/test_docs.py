"""The manual agrees with the product."""

import re

import onnx

import loadstone
import make_operator_page
from devtools.shell import ROOT
from support.build import parse, ramp
from support.compare import assert_same


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_every_operator_and_pass_is_listed():
    assert page("docs/operators.md") == make_operator_page.page(), "run scripts/make_operator_page.py"
    assert all(f"`{name}`" in page("docs/architecture.md") for name in loadstone.get_pass_names())


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(parse("g (float[1, 3] x) => (float[1, 3] y) { y = Neg(x) }"), "model.onnx")
    names = {"x": ramp(1, 3)}
    for example in re.findall(r"```python\n(.*?)```", page("README.md") + page("docs/python.md"), re.DOTALL):
        exec(example, names)
    assert_same([names["outputs"][0], names["y"]], [-ramp(1, 3), -1 - ramp(1, 3)])
