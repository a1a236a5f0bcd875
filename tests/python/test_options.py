"""What sessions and runs can be told, and what they tell."""

import copy
import importlib
import json
import queue
import shutil
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest

import loadstone
from support.build import parse, ramp
from support.compare import assert_same
from support.engines import onnxruntime
from support.native import compile_program, gcc

ADD = parse("g (float[N] x) => (float[N] y) { y = Add(x, w) }", w=np.float32([1, 2]))
ADD_BYTES = ADD.SerializeToString()
ZEROS = {"x": np.zeros(2, "f")}


def errors_of(ort):
    return ort.capi.onnxruntime_pybind11_state


def test_what_a_session_says_of_itself(ort, tmp_path):
    model = parse("graph (float[N] x) => (float[N] y) { y = Neg(x) }")
    model.producer_name, model.domain, model.doc_string, model.model_version = "maker", "org.example", "über", 3
    onnx.helper.set_model_props(model, {"labels": "a,b"})
    onnx.save(model, tmp_path / "m.onnx")
    options = ort.SessionOptions()
    options.intra_op_num_threads = -1
    options.add_session_config_entry("key", "value")
    options.add_free_dimension_override_by_name("N", 4)
    session = ort.InferenceSession(tmp_path / "m.onnx", options, disabled_optimizers=["ConstantFolding"])
    about = session.get_modelmeta()
    assert (about.graph_name, about.producer_name, about.domain) == ("graph", "maker", "org.example")
    assert (about.description, about.version, about.custom_metadata_map) == ("über", 3, {"labels": "a,b"})
    assert str(session.get_inputs()[0]) == "NodeArg(name='x', type='tensor(float)', shape=[4])"
    assert (session._model_path, session._providers) == (str(tmp_path / "m.onnx"), ["CPUExecutionProvider"])
    assert session.get_provider_options() == session._provider_options == {"CPUExecutionProvider": {}}
    assert session.get_session_options().get_session_config_entry("key") == "value"
    assert [info.name for info in session.get_output_memory_infos()] == ["Cpu"]
    session.set_providers(["CPUExecutionProvider"], [{}])
    assert_same(session.run(("y",), {"x": ramp(4)}), [-ramp(4)])


def test_the_classes_of_errors(ort, tmp_path):
    errors = errors_of(ort)
    session = ort.InferenceSession(parse("g (float[2] x, float[1] unread) => (x) {}").SerializeToString())
    feed = {"x": ramp(2), "unread": ramp(1)}
    stopped = ort.RunOptions()
    stopped.terminate = True
    cancelled = ort.SessionOptions()
    cancelled.set_load_cancellation_flag(True)
    no_cpu = ort.SessionOptions()
    no_cpu.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    unknown = parse("g (float[1] x) => (float[1] y) { y = test.Unknown(x) }")
    unknown.opset_import.add(domain="test", version=1)
    for error, use in [
        (errors.InvalidArgument, lambda: session.run(None, feed | {"x": ramp(3)})),
        (errors.InvalidArgument, lambda: session.run(None, feed | {"x": np.int64([1, 2])})),
        (errors.InvalidArgument, lambda: session.run(None, feed | {"other": ramp(1)})),
        (errors.InvalidArgument, lambda: session.run(["other"], feed)),
        (ValueError, lambda: session.run(None, {"x": ramp(2)})),
        (errors.Fail, lambda: ort.InferenceSession(ADD_BYTES).run(None, ZEROS, stopped)),
        (errors.Fail, lambda: ort.InferenceSession(ADD_BYTES).run(None, {"x": ramp(3)})),
        (errors.Fail, lambda: ort.InferenceSession(unknown.SerializeToString())),
        (errors.Fail, lambda: ort.InferenceSession(ADD_BYTES, no_cpu)),
        (errors.ModelLoadCanceled, lambda: ort.InferenceSession(ADD_BYTES, cancelled)),
        (errors.NoSuchFile, lambda: ort.InferenceSession(tmp_path / "absent.onnx")),
        (errors.InvalidProtobuf, lambda: ort.InferenceSession(b"no model")),
        (errors.Fail, lambda: ort.SessionOptions().register_custom_ops_library(str(tmp_path / "absent.so"))),
        (ValueError, lambda: session.set_providers(["CPUExecutionProvider"], [])),
        (ValueError, lambda: ort.InferenceSession(ADD_BYTES, providers=[3], enable_fallback=0)),
        (RuntimeError, lambda: ort.SessionOptions().get_session_config_entry("absent")),
        (RuntimeError, lambda: ort.set_default_logger_severity(7)),
        (TypeError, lambda: setattr(ort.SessionOptions(), "intra_op_num_threads", None)),
        (AttributeError, lambda: setattr(ort.SessionOptions(), "intra_op_threads", 1)),
    ]:
        with pytest.raises(error):
            use()


@pytest.mark.filterwarnings("ignore:provider_options must be")
def test_a_mistake_in_the_providers_falls_back_to_the_cpu(ort):
    session = ort.InferenceSession(ADD_BYTES, providers=["CUDAExecutionProvider"], provider_options={"device_id": 0})
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_none_is_left_out_and_objects_become_strings(ort):
    model = parse(
        "g (string[3] s, float[1] w) => (string[3] t, float[1] y) { t = Identity(s) \n y = Neg(w) }", w=np.float32([1])
    )
    feed = {"s": np.array(["a", None, np.nan], object), "w": None, "unknown": None}
    outputs = ort.InferenceSession(model.SerializeToString()).run(None, feed)
    assert_same(outputs, [np.array(["a", "None", "nan"]), np.float32([-1])])


def test_initializers_can_be_replaced(ort):
    options, weight = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(np.float32([5, 6]))
    options.add_initializer("w", weight)
    assert_same(ort.InferenceSession(ADD_BYTES, options).run(None, ZEROS), [np.float32([5, 6])])


def external_model():
    model = onnx.load_from_string(ADD_BYTES)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "w.bin", 0, 8)
    model.graph.initializer[0].ClearField("raw_data")
    return model.SerializeToString()


def test_external_data_can_be_given_in_memory(ort):
    weight = np.float32([7, 8])
    as_file, as_value, value = ort.SessionOptions(), ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(weight)
    as_file.add_external_initializers_from_files_in_memory(["w.bin"], [weight], [8])
    as_value.add_external_initializers(["w"], [value])
    for options in (as_file, as_value):
        assert_same(ort.InferenceSession(external_model(), options).run(None, ZEROS), [weight])


def test_an_adapter_that_microsoft_wrote(ort, tmp_path):
    written, weight = onnxruntime.AdapterFormat(), np.float32([3, 4])
    written.set_parameters({"w": onnxruntime.OrtValue.ortvalue_from_numpy(weight)})
    written.export_adapter(str(tmp_path / "a.onnx_adapter"))
    adapter, options = ort.LoraAdapter(), ort.RunOptions()
    adapter.Load(str(tmp_path / "a.onnx_adapter"))
    options.add_active_adapter(adapter)
    model = parse("g (float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }", w=np.float32([1, 2]))
    session = ort.InferenceSession(model.SerializeToString())
    assert_same(session.run(None, ZEROS, options) + session.run(None, ZEROS), [weight, np.float32([1, 2])])


def test_a_profile_and_a_saved_model(ort, tmp_path):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "trace")
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    session = ort.InferenceSession(ADD_BYTES, options)
    expected = session.run(None, ZEROS)
    assert session.get_profiling_start_time_ns() > 0
    events = json.loads(Path(session.end_profiling()).read_text())
    assert [event["args"]["op_name"] for event in events if event["cat"] == "Node" and "Add" in str(event)] == ["Add"]
    (node,) = (event["args"] for event in events if event["name"].endswith("_kernel_time"))
    assert (node["node_index"], node["output_size"], node["output_type_shape"]) == ("0", "8", [{"float": [2]}])
    assert node["input_type_shape"] == [{"float": [2]}] * 2
    assert [event["name"] for event in events[:2]] == ["model_loading_array", "session_initialization"]
    assert_same(ort.InferenceSession(tmp_path / "saved.onnx").run(None, ZEROS), expected)
    assert ort.InferenceSession(ADD_BYTES).end_profiling() == ""


def test_asynchronous_runs(ort):
    options, calls = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(ADD_BYTES, options)

    def callback(*arguments):
        calls.put((*arguments, threading.get_ident()))

    session.run_async(["y"], ZEROS, callback, "mine")
    outputs, user_data, error, thread = calls.get(timeout=60)
    assert_same(outputs, [np.float32([1, 2])])
    assert (user_data, error, thread != threading.get_ident()) == ("mine", "", True)
    columns = np.zeros((2, 2), "f")
    for step in range(8):
        columns[:] = step
        session.run_async(["y"], {"x": columns[:, 0]}, callback, step)
    for outputs, step, *_ in (calls.get(timeout=60) for _ in range(8)):
        assert_same(outputs, [np.float32([1, 2]) + step])
    session.run_async(["y"], {"x": np.int64([1, 2])}, callback, None)
    outputs, _, error, _ = calls.get(timeout=60)
    assert (outputs, "int64" in error) == ([], True)


def test_the_backend(ort):
    backend = importlib.import_module(f"{ort.__name__}.backend")
    assert (backend.supports_device("CPU"), backend.supports_device("CUDA")) == (True, False)
    assert_same(backend.prepare(ADD, "CPU", intra_op_num_threads=1).run(ZEROS["x"]), [np.float32([1, 2])])
    assert_same(backend.run(ADD_BYTES, [ramp(2)]), [np.float32([1, 3])])
    with pytest.raises(RuntimeError, match="optimized_model_filepath"):
        backend.prepare(ADD, optimized_model_filepath="file")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_program(gcc(), "operators.cpp", tmp_path_factory.mktemp("ops") / "libops.so", "-shared", "-fPIC")


def test_a_library_of_custom_operators(ort, library, tmp_path):
    model = parse("g (float[N] x) => (float[N] y) { y = test.Scale<factor = 2>(x) }")
    model.opset_import.add(domain="test", version=1)
    options = ort.SessionOptions()
    options.register_custom_ops_library(shutil.copy(library, tmp_path))
    session = ort.InferenceSession(model.SerializeToString(), options)
    del options
    if ort is loadstone:
        session = copy.deepcopy(session)
    assert_same(session.run(None, {"x": ramp(3)}), [2 * ramp(3)])


def test_one_warning_names_the_providers_and_their_options_and_reaches_the_logger():
    providers, messages = [("CUDAExecutionProvider", {"user_compute_stream": 1}), "Misspelled"], []
    options = loadstone.SessionOptions()
    options.logid = "mine"
    loadstone.set_default_logger_callback(lambda *message: messages.append(message))
    try:
        with pytest.warns(UserWarning, match='"Misspelled".*"CUDAExecutionProvider".*"user_compute_stream"') as seen:
            loadstone.InferenceSession(ADD_BYTES, options, providers)
    finally:
        loadstone.set_default_logger_callback(None)
    assert messages == [(2, "loadstone", "mine", "", str(warning.message)) for warning in seen]
    assert [warning.filename for warning in seen] == [__file__]
    options.add_provider("DML", {})
    with pytest.warns(UserWarning, match="DmlExecutionProvider"):
        loadstone.InferenceSession(ADD_BYTES, options)


def test_a_seed_makes_sessions_repeat_each_other_but_not_their_nodes(monkeypatch):
    def draw():
        model = parse("g () => (a, b) { a = RandomNormal<shape = [4]>() \n b = RandomNormal<shape = [4]>() }")
        return np.array(loadstone.InferenceSession(model.SerializeToString()).run(None, {})).tolist()

    monkeypatch.setattr(loadstone._library, "seed", None)
    assert draw() != draw()
    loadstone.set_seed(5)
    first = draw()
    assert (draw(), first[0] != first[1]) == (first, True)
    loadstone.set_seed(6)
    assert draw() != first


def test_sessions_can_share_threads(monkeypatch):
    monkeypatch.setattr(loadstone._library, "_shared_threads", None)
    loadstone.set_global_thread_pool_sizes(3)
    options = loadstone.SessionOptions()
    options.intra_op_num_threads = 5
    own = loadstone.InferenceSession(ADD_BYTES, options)
    options.use_per_session_threads = False
    assert (own.get_thread_count(), loadstone.InferenceSession(ADD_BYTES, options).get_thread_count()) == (5, 3)
    assert own.get_session_options().use_per_session_threads


def test_verbose_logging_says_what_was_fused(capsys):
    options = loadstone.SessionOptions()
    options.log_severity_level = 0
    loadstone.InferenceSession(
        parse("g (float[2] x) => (y) { s = Sigmoid(x) \n y = Mul(x, s) }").SerializeToString(), options
    )
    assert capsys.readouterr().err.splitlines() == [
        "loadstone: verbose: rewrite swish/fuse applied 1 time.",
        "loadstone: verbose: CPUExecutionProvider runs 1 Swish.",
    ]
