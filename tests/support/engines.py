"""Loadstone and its two oracles, each as a function from a model and a feed to the outputs."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx.reference
import onnxruntime

import loadstone
from devtools.shell import ROOT


def _source(model):
    return model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)


def _options(engine, optimize, threads):
    options = engine.SessionOptions()
    options.intra_op_num_threads = threads
    if not optimize:
        options.graph_optimization_level = engine.GraphOptimizationLevel.ORT_DISABLE_ALL
    return options


def loadstone_session(model, optimize=True, threads=2, **keywords):
    return loadstone.InferenceSession(_source(model), _options(loadstone, optimize, threads), **keywords)


def ort_session(model):
    """Without optimization, since some of ONNX Runtime's rewrites change results."""
    options = _options(onnxruntime, optimize=False, threads=1)
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(_source(model), options, providers=["CPUExecutionProvider"])


def run_loadstone(model, feed, **keywords):
    return loadstone_session(model, **keywords).run(None, feed)


def run_ort(model, feed):
    return ort_session(model).run(None, feed)


def saved_by(engine, model, path, level="ORT_ENABLE_ALL"):
    """Has the engine save the model, which ONNX Runtime does as .ort if the path ends so."""
    options = engine.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = getattr(engine.GraphOptimizationLevel, level)
    options.optimized_model_filepath = str(path)
    engine.InferenceSession(_source(model), options)
    return path


def run_reference(model, feed):
    return onnx.reference.ReferenceEvaluator(model).run(None, feed)


def with_package(**settings):
    """The environment for another Python that imports this Loadstone and the modules of scripts/, from any folder."""
    folders = [Path(loadstone.__file__).resolve().parents[1], ROOT / "scripts"]
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))} | settings


def run_python(script, folder, *options, status=0):
    """Returns what another Python prints, or if it is to fail, its errors."""
    command = [sys.executable, *options, "-c", textwrap.dedent(script)]
    result = subprocess.run(command, cwd=folder, env=with_package(), capture_output=True, text=True, timeout=300)
    assert result.returncode == status, result.stderr
    return result.stderr if status else result.stdout
