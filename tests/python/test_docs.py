"""The manual agrees with the product."""

import re

import numpy as np
import onnx
import pytest

import loadstone
import make_operator_page
from devtools.shell import ROOT
from support import gpu
from support.build import parse, ramp
from support.compare import assert_same
from support.manual import commands, examples, page


def test_every_operator_and_pass_is_listed():
    assert page("docs/operators.md") == make_operator_page.page(), "run scripts/make_operator_page.py"
    assert all(f"`{name}`" in page("docs/architecture.md") for name in loadstone.get_pass_names())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(parse("g (float[batch, 3] x) => (float[batch, 3] y) { y = Neg(x) }"), "model.onnx")
    np.save("input.npy", ramp(1, 3))
    return tmp_path


@pytest.mark.parametrize(
    ("name", "result", "expected"),
    [
        ("README.md", "outputs", [-ramp(1, 3)]),
        ("docs/python.md", "y", -1 - ramp(1, 3)),
        ("docs/reliability.md", "y", -ramp(1, 3)),
    ],
)
def test_the_python_examples_run(folder, name, result, expected):
    names = {"x": ramp(1, 3)}
    exec("\n".join(examples(name, "python")), names)
    assert_same(names[result], expected)


def test_the_examples_for_the_gpu_keep_their_value_there(folder, monkeypatch):
    gpu.require_device()
    monkeypatch.setenv("LOADSTONE_VULKAN_DEVICE", gpu.DEVICE)
    names = {"x": ramp(1, 3)}
    exec("\n".join(examples("docs/gpu.md", "python")), names)
    assert_same(names["y"], -ramp(1, 3))
    assert names["binding"].get_outputs()[0].device_name() == "vulkan"


@pytest.mark.parametrize("name", ["README.md", "docs/command-line.md", "docs/gpu.md"])
def test_the_commands_on_a_model_run(folder, command, name):
    lines = commands(name, r"loadstone \w+ model\.onnx")
    assert lines
    for _, *arguments in lines:
        assert command(*arguments).stdout


def test_the_guide_to_operators_quotes_the_source_and_its_test_passes():
    the_class, registration = examples("docs/adding-an-operator.md", "cpp")
    assert the_class in page("src/ops/tensor/patterns.cpp")
    assert registration in page("src/ops/tensor/patterns.cpp")
    exec(*examples("docs/adding-an-operator.md", "python"), {})


def test_every_link_leads_to_a_file_and_a_heading():
    for file in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        prose = re.sub(r"```.*?```", "", page(file), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = file.parent / path if path else file
            assert target.exists(), (file.name, path)
            headings = re.findall(r"^#+ (.*)", page(target), re.MULTILINE) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in anchors, (file.name, path, anchor)
