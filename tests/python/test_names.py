"""Our public names and signatures beside those of the newest ONNX Runtime."""

import importlib
import inspect
import re

import pytest

import loadstone
import loadstone.backend
from devtools.shell import ROOT
from support.engines import onnxruntime

# What its __init__.py leaves behind.
ACCIDENTS = {"contextlib", "import_capi_exception", "onnxruntime_validation"}
THEIR_NAMES = [
    name
    for name, value in vars(onnxruntime).items()
    if not name.startswith("_") and name not in ACCIDENTS and (name == "capi" or not inspect.ismodule(value))
]
SHARED_CLASSES = [name for name in THEIR_NAMES if inspect.isclass(getattr(loadstone, name, None))]


def members_of(owner):
    return [name for name in dir(owner) if not name.startswith("_") or "dlpack" in name or name == "__array__"]


def our_members(name):
    examples = {
        "OrtArenaCfg": lambda: loadstone.OrtArenaCfg({}),
        "OrtMemoryInfo": lambda: loadstone.OrtMemoryInfo(
            "Cpu", loadstone.OrtAllocatorType(0), 0, loadstone.OrtMemType(0)
        ),
    }
    ours = examples[name]() if name in examples else getattr(loadstone, name)
    return [member for member in members_of(getattr(onnxruntime, name)) if hasattr(ours, member)]


def documented_gaps():
    section = (ROOT / "docs" / "python.md").read_text(encoding="utf-8").split("## What is missing")[1].split("\n## ")[0]
    rows = [line.split(" | ") for line in section.splitlines() if line.startswith("| `")]
    assert all(len(reason.split()) > 4 for _, reason in rows)
    return {name for names, _ in rows for name in re.findall(r"`([\w.]+)`", names)}


def test_the_manual_lists_exactly_what_is_missing():
    missing = {name for name in THEIR_NAMES if not hasattr(loadstone, name)}
    for name in SHARED_CLASSES:
        if not hasattr(theirs := getattr(onnxruntime, name), "__members__"):
            missing |= {f"{name}.{member}" for member in members_of(theirs) if member not in our_members(name)}
    assert documented_gaps() == missing


def parameters_of(function):
    """(name, has a default, default) of each. pybind11's are in the docstring, and those like arg0 have no name."""
    try:
        listed = inspect.signature(function).parameters.values()
    except ValueError:
        text = re.search(r"\((.*)\) ->", function.__doc__)[1]
        while (simpler := re.sub(r"\[[^][]*\]", "", text)) != text:
            text = simpler
        found = re.findall(r"(\w+): [^,=]+(?:= ([^,]+))?", text)
        return [(None if name.startswith("arg") else name, bool(value), eval(value or "None")) for name, value in found]
    return [
        (
            None if item.kind == item.POSITIONAL_ONLY else item.name,
            item.default is not item.empty,
            None if item.default is item.empty else item.default,
        )
        for item in listed
        if item.kind != item.VAR_KEYWORD
    ]


def shared_functions():
    names = [name for name in THEIR_NAMES if inspect.isroutine(getattr(loadstone, name, None))]
    for name in SHARED_CLASSES:
        theirs = getattr(onnxruntime, name)
        if not hasattr(theirs, "__members__"):
            names += [f"{name}.{member}" for member in our_members(name) if callable(getattr(theirs, member))]
            names += [f"{name}.__init__"] if inspect.isfunction(theirs.__init__) else []
    # These have two forms each, which test_ort_values.py calls.
    names = [name for name in names if name not in ("SessionIOBinding.bind_input", "SessionIOBinding.bind_output")]
    return [*names, *(f"backend.{name}" for name in ("is_compatible", "prepare", "run", "supports_device"))]


@pytest.mark.parametrize("name", shared_functions())
def test_a_function_takes_the_same_arguments(name):
    importlib.import_module("onnxruntime.backend")
    ours, theirs = (parameters_of(eval(f"package.{name}", {"package": side})) for side in (loadstone, onnxruntime))
    assert len(ours) == len(theirs)
    for our, their in zip(ours, theirs, strict=True):
        assert our[1:] == their[1:]
        assert their[0] in (None, "self", our[0])


@pytest.mark.parametrize(
    "name", [name for name in SHARED_CLASSES if hasattr(getattr(onnxruntime, name), "__members__")]
)
def test_an_enumeration_has_the_same_members(name):
    ours, theirs = (getattr(side, name).__members__.items() for side in (loadstone, onnxruntime))
    assert {key: int(value) for key, value in ours} == {key: int(value) for key, value in theirs}


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_defaults(name):
    ours, theirs = getattr(loadstone, name)(), getattr(onnxruntime, name)()
    settings = [member for member in members_of(theirs) if not callable(getattr(theirs, member))]
    assert [str(getattr(ours, key)) for key in settings] == [str(getattr(theirs, key)) for key in settings]


def test_every_exception_class_is_where_programs_import_it_from():
    def classes(package):
        members = vars(importlib.import_module(f"{package}.capi.onnxruntime_pybind11_state")).items()
        return {name for name, value in members if inspect.isclass(value) and issubclass(value, Exception)}

    assert classes("loadstone") == classes("onnxruntime") | {"Error"}


def test_the_providers_are_the_same_but_for_vulkan():
    assert loadstone.get_all_providers() == ["VulkanExecutionProvider", *onnxruntime.get_all_providers()]
    assert loadstone.get_device() == onnxruntime.get_device()
