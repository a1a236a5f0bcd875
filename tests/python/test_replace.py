"""replace_onnxruntime, each time in a new process."""

import ast
import inspect
from pathlib import Path

import numpy as np
import onnx

from loadstone._as_onnxruntime.transformers.io_binding_helper import TypeHelper
from support.build import parse
from support.engines import onnxruntime, run_python

REPLACE = "import loadstone; loadstone.replace_onnxruntime()\n"


def test_imports_give_loadstone_and_never_microsofts_library(tmp_path):
    onnx.save(parse("g (float[2] x) => (float[2] y) { y = Neg(x) }"), tmp_path / "model.onnx")
    script = """
        import importlib.util, sys
        loadstone.replace_onnxruntime()
        import onnxruntime as ort, onnxruntime.backend
        from onnxruntime import *
        from onnxruntime.capi._pybind_state import NoSuchFile, NotImplemented
        from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession as Inner
        assert InferenceSession is Inner is loadstone.InferenceSession and NoSuchFile is loadstone.NoSuchFile
        assert ort.capi.onnxruntime_pybind11_state.Fail is loadstone.Fail and "SessionOptions" in dir(ort)
        assert importlib.util.find_spec("onnxruntime") and not hasattr(ort, "training")
        assert not [m for m in sys.modules.values() if "pybind11_state.c" in (getattr(m, "__file__", "") or "")]
        assert importlib.reload(ort).InferenceSession is Inner
        print(tuple(map(int, ort.__version__.split("."))) > (1, 24), ort.get_build_info().split()[0])
        print(ort.backend.run("model.onnx", [[1, 2]])[0])
    """
    assert run_python(REPLACE + inspect.cleandoc(script), tmp_path) == "True Loadstone\n[-1. -2.]\n"


def test_a_distribution_answers_where_none_is_installed(tmp_path):
    script = "from importlib import metadata; print(metadata.metadata('onnxruntime')['Summary'])"
    assert "Loadstone" in run_python(REPLACE + script, tmp_path, "-S")


def test_a_call_that_comes_too_late_says_so(tmp_path):
    assert "loadstone.Fail: onnxruntime is imported already" in run_python(
        f"import onnxruntime\n{REPLACE}", tmp_path, status=1
    )


def test_microsofts_tools_run_where_they_are_installed(tmp_path):
    script = f"{REPLACE}from onnxruntime.quantization.calibrate import onnxruntime as ort; print(ort.is_loadstone)"
    assert run_python(script, tmp_path) == "True\n"
    assert "part of Microsoft's package, which is not installed" in run_python(script, tmp_path, "-S", status=1)


def test_the_type_helper_has_microsofts_functions():
    source = Path(onnxruntime.__path__[0], "transformers", "io_binding_helper.py").read_text()
    theirs = next(node for node in ast.parse(source).body if getattr(node, "name", "") == "TypeHelper")
    for function in (node for node in theirs.body if isinstance(node, ast.FunctionDef)):
        ours = inspect.signature(getattr(TypeHelper, function.name)).parameters
        assert list(ours) == [argument.arg for argument in function.args.args]
    assert TypeHelper.ort_type_to_numpy_type("tensor(double)") is np.float64
