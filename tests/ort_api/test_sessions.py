"""Sessions, their options, and the ways to run them."""

import ctypes
import json
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from ort_api import binding
from ort_api.binding import OUT, Failure, Table, pointers, text_at, words_at
from support.build import parse

X = np.float32([1, -2])
ENDLESS = """g (float[2] x) => (float[2] y) {
    y = Loop(forever, yes, x) <body = b (int64 i, bool c, float[2] a) => (bool d, float[2] e) {
        d = Identity(c) \n e = Neg(a) }> }"""
Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)


def adder():
    return parse("g (float[N] x) => (float[N] y, float[N] z) { y = Add(x, w) \n z = Neg(x) }", w=np.float32([10, 20]))


def failure_of(call, *arguments, match=None):
    with pytest.raises(Failure, match=match) as failure:
        call(*arguments)
    return failure.value.code


@pytest.fixture
def options(api):
    return api.CreateSessionOptions(OUT)


def test_a_file_with_a_name_in_any_script(api, tmp_path):
    path = tmp_path / "модель 模型.onnx"
    onnx.save(adder(), path)
    session = api.CreateSession(api.env, path, None, OUT)
    assert api.run(session, {"x": X}, ["z", "y"])[1].tolist() == [11, 18]
    assert (api.SessionGetInputCount(session, OUT), api.SessionGetOutputCount(session, OUT)) == (1, 2)
    assert api.taken(api.SessionGetOutputName(session, 1, api.allocator, OUT)) == "z"
    failure_of(api.SessionGetInputName, session, 1, api.allocator, OUT)
    api.ReleaseSession(session)
    assert failure_of(api.CreateSession, api.env, tmp_path / "absent.onnx", None, OUT) == binding.NO_SUCH_FILE


def test_bad_runs_leave_the_outputs_alone(api):
    session, results = api.session(adder()), pointers([None])
    for names, values, wanted in [
        (["x"], [api.tensor(X.astype(np.float64))], ["y"]),
        (["q"], [api.tensor(X)], ["y"]),
        (["x"], [api.tensor(X)], ["q"]),
        (["x"], [None], ["y"]),
        (["x"], [api.tensor(X)], []),
    ]:
        code = failure_of(api.Run, session, None, names, values, 1, wanted, len(wanted), results)
        assert (code, results[0]) == (binding.INVALID_ARGUMENT, None)


def test_an_output_in_the_callers_memory(api):
    session, target = api.session(adder()), np.zeros(2, np.float32)
    value = api.tensor(target)
    assert api.run_values(session, {"x": X}, ["y", "z"], outputs=[value, None])[0] == value
    assert target.tolist() == [11, 18]
    failure_of(api.run_values, session, {"x": X}, ["y"], None, [api.tensor(np.zeros(3, np.float32))])


def test_metadata(api):
    model = adder()
    model.producer_name, model.domain, model.doc_string, model.model_version = "maker", "example", "about", 7
    model.graph.doc_string = "of the graph"
    helper.set_model_props(model, {"b": "ü", "a": ""})
    metadata = api.SessionGetModelMetadata(api.session(model), OUT)
    parts = ("ProducerName", "GraphName", "Domain", "Description", "GraphDescription")
    texts = [api.taken(getattr(api, f"ModelMetadataGet{part}")(metadata, api.allocator, OUT)) for part in parts]
    assert texts == ["maker", "g", "example", "about", "of the graph"]
    assert api.ModelMetadataGetVersion(metadata, OUT) == 7
    keys = [
        api.taken(key)
        for key in words_at(*api.ModelMetadataGetCustomMetadataMapKeys(metadata, api.allocator, OUT, OUT))
    ]
    found = {
        key: api.taken(api.ModelMetadataLookupCustomMetadataMap(metadata, api.allocator, key, OUT))
        for key in [*keys, "c"]
    }
    assert found == {"a": "", "b": "ü", "c": None}


def test_an_initializer_that_is_an_input(api):
    model = adder()
    model.graph.input.append(helper.make_tensor_value_info("w", 1, [2]))
    session = api.session(model)
    assert api.SessionGetOverridableInitializerCount(session, OUT) == 1
    assert api.taken(api.SessionGetOverridableInitializerName(session, 0, api.allocator, OUT)) == "w"
    assert api.describe(api.SessionGetOverridableInitializerTypeInfo(session, 0, OUT)) == (1, [2], [""])
    assert api.run(session, {"x": X, "w": X})[0].tolist() == [2, -4]


def test_dimension_overrides(api, options):
    model = parse("g (float[N, M, K] x) => (float[N, M, K] y) { y = Neg(x) }")
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_BATCH"
    api.AddFreeDimensionOverrideByName(options, "N", 2)
    api.AddFreeDimensionOverride(options, "data_batch", 3)
    session = api.session(model, options)
    assert api.describe(api.SessionGetInputTypeInfo(session, 0, OUT))[1] == [2, 3, -1]
    failure_of(api.run, session, {"x": np.zeros((1, 3, 1), np.float32)})


def with_external_weight(folder):
    onnx.save(adder(), folder / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    return onnx.load(folder / "m.onnx", load_external_data=False)


def test_a_shared_initializer(api, options):
    api.SetSessionGraphOptimizationLevel(options, 0)
    api.AddInitializer(options, "w", api.tensor(np.float32([100, 200])))
    assert api.run(api.session(adder(), options), {"x": X})[0].tolist() == [101, 198]


def test_an_external_initializer_may_be_freed_once_the_session_exists(api, options, tmp_path):
    weight = np.float32([100, 200])
    api.AddExternalInitializers(options, ["w"], [api.tensor(weight)], 1)
    session = api.session(with_external_weight(tmp_path), options)
    weight.fill(0)
    assert api.run(session, {"x": X})[0].tolist() == [101, 198]


def test_external_data_for_a_model_in_memory(api, tmp_path):
    model, from_memory, from_folder = with_external_weight(tmp_path), *(api.CreateSessionOptions(OUT) for _ in range(2))
    content = np.float32([1, 2])
    api.AddExternalInitializersFromFilesInMemory(from_memory, ["w.bin"], [content.ctypes.data], np.uintp([8]), 1)
    api.AddSessionConfigEntry(from_folder, "session.model_external_initializers_file_folder_path", tmp_path)
    assert [api.run(api.session(model, options), {"x": X})[0].tolist() for options in (from_memory, from_folder)] == [
        [2, 0],
        [11, 18],
    ]


def test_overrides_that_do_not_fit(ours):
    for name, weight, phrase in [("w", np.float32([1]), r"float32\[2\]"), ("v", X, '"v"')]:
        options = ours.CreateSessionOptions(OUT)
        ours.AddExternalInitializers(options, [name], [ours.tensor(weight)], 1)
        failure_of(ours.session, adder(), options, match=phrase)
    failure_of(ours.AddInitializer, options, "v", ours.tensor(X), match="twice")


def test_configuration_entries_are_fetched_in_two_calls(api, options):
    api.AddSessionConfigEntry(options, "key", "value")
    clone = api.CloneSessionOptions(options, OUT)
    api.ReleaseSessionOptions(options)
    assert [api.HasSessionConfigEntry(clone, key, OUT) for key in ("key", "other")] == [1, 0]
    assert api.GetSessionConfigEntry(clone, "key", None, OUT) == 6
    buffer, size = ctypes.create_string_buffer(6), np.uintp([5])
    assert (failure_of(api.GetSessionConfigEntry, clone, "key", buffer, size), size[0]) == (binding.INVALID_ARGUMENT, 6)
    api.GetSessionConfigEntry(clone, "key", buffer, size)
    assert buffer.value == b"value"


def test_a_saved_model_loads_again(api, options, tmp_path):
    api.SetOptimizedModelFilePath(options, tmp_path / "saved.onnx")
    api.session(adder(), options)
    assert api.run(api.CreateSession(api.env, tmp_path / "saved.onnx", None, OUT), {"x": X})[0].tolist() == [11, 18]


def test_a_saved_model_has_its_external_data(ours, tmp_path):
    with_external_weight(tmp_path)
    options, saved = ours.CreateSessionOptions(OUT), tmp_path / "cache" / "saved.onnx"
    ours.SetOptimizedModelFilePath(options, saved)
    ours.CreateSession(ours.env, tmp_path / "m.onnx", options, OUT)
    saved.with_name("w.bin").write_bytes(b"another's")
    ours.CreateSession(ours.env, tmp_path / "m.onnx", options, OUT)
    (tmp_path / "w.bin").unlink()
    assert ours.run(ours.CreateSession(ours.env, saved, None, OUT), {"x": X})[0].tolist() == [11, 18]
    assert saved.with_name("w.bin").read_bytes() == b"another's"


def test_an_outputs_width_is_inferred(api):
    model = parse(
        "g (float[n, 3] x, float[n, m] v) => (float[n, unknown] y, float[n, m] z) { y = MatMul(x, w) \n z = Neg(v) }",
        w=np.ones((3, 5), np.float32),
    )
    session = api.session(model)
    assert [api.describe(api.SessionGetOutputTypeInfo(session, i, OUT))[1] for i in range(2)] == [[-1, 5], [-1, -1]]


@pytest.mark.parametrize("level", [0, 99])
def test_an_input_that_nothing_reads_may_be_left_out(api, options, level):
    api.SetSessionGraphOptimizationLevel(options, level)
    session = api.session(parse("g (int64[N] unread, float[2] x) => (float[2] y) { y = Neg(x) }"), options)
    assert api.run(session, {"x": X})[0].tolist() == [-1, 2]
    failure_of(api.run, session, {"unread": np.int64([1])})


def test_loading_can_be_cancelled(api, options):
    api.SessionOptionsSetLoadCancellationFlag(options, True)
    assert failure_of(api.session, adder(), options) == binding.LOAD_CANCELLED


def test_a_run_is_cancelled_from_another_thread(api):
    session = api.session(parse(ENDLESS, forever=np.int64(2**62), yes=True))
    settings = api.CreateRunOptions(OUT)
    threading.Timer(0.05, api.RunOptionsSetTerminate, [settings]).start()
    failure_of(api.run, session, {"x": X}, ["y"], settings, match="cancelled|terminate")
    api.RunOptionsUnsetTerminate(settings)
    assert api.run(api.session(adder()), {"x": X}, options=settings)[0].tolist() == [11, 18]


def test_run_options_read_back(api):
    settings = api.CreateRunOptions(OUT)
    api.RunOptionsSetRunTag(settings, "tag")
    api.RunOptionsSetRunLogSeverityLevel(settings, 3)
    api.AddRunConfigEntry(settings, "key", "value")
    assert (text_at(api.RunOptionsGetRunTag(settings, OUT)), api.RunOptionsGetRunLogSeverityLevel(settings, OUT)) == (
        "tag",
        3,
    )
    assert [text_at(api.GetRunConfigEntry(settings, key)) for key in ("key", "other")] == ["value", None]


def start_async(api, session, name, then=lambda: None):
    """Returns a function that waits for the outcome."""
    done, results, outcome = threading.Event(), pointers([None]), []

    def finished(_, values, count, status):
        outcome.extend([words_at(values, count), status])
        then()
        done.set()

    arguments = [pointers(["x"]), pointers([api.tensor(X)]), pointers([name]), Callback(finished)]
    api.kept += [results, *arguments]
    api.RunAsync(session, None, arguments[0], arguments[1], 1, arguments[2], 1, results, arguments[3], None)

    def wait():
        assert done.wait(60)
        api.check(outcome[1])
        return api.read(outcome[0][0]).tolist()

    return wait


def test_asynchronous_runs(api, options):
    api.SetIntraOpNumThreads(options, 2)
    session = api.session(adder(), options)
    waits = [start_async(api, session, name) for name in ("y", "z", "q") * 5]
    assert [wait() for wait in waits[0::3] + waits[1::3]] == [[11, 18]] * 5 + [[-1, 2]] * 5
    assert {failure_of(wait) for wait in waits[2::3]} == {binding.INVALID_ARGUMENT}


def test_a_callback_may_release_its_session(ours):
    session = ours.session(adder())
    assert start_async(ours, session, "y", lambda: ours.ReleaseSession(session))() == [11, 18]


def test_binding(api):
    session, source, target = api.session(adder()), X.copy(), np.zeros(2, np.float32)
    bound = api.CreateIoBinding(session, OUT)
    failure_of(api.RunWithBinding, session, None, bound)
    api.BindInput(bound, "x", api.tensor(source))
    api.BindOutputToDevice(bound, "z", api.cpu)
    api.BindOutput(bound, "y", api.tensor(target))
    for source[0] in (1, 5):
        api.RunWithBinding(session, None, bound)
        values = [
            api.read(value).tolist() for value in words_at(*api.GetBoundOutputValues(bound, api.allocator, OUT, OUT))
        ]
        assert values == [(-source).tolist(), target.tolist()] == [[-source[0], 2], [source[0] + 10, 18]]
    names, lengths, count = api.GetBoundOutputNames(bound, api.allocator, OUT, OUT, OUT)
    assert (ctypes.string_at(names, 2), words_at(lengths, count, ctypes.c_size_t)) == (b"zy", [1, 1])
    api.ClearBoundInputs(bound)
    failure_of(api.RunWithBinding, session, None, bound)
    api.ClearBoundOutputs(bound)
    assert api.GetBoundOutputValues(bound, api.allocator, OUT, OUT) == (None, 0)


def test_an_output_bound_to_the_gpu_is_on_the_host_and_says_so(ours):
    session = ours.session(adder())
    bound = ours.CreateIoBinding(session, OUT)
    ours.BindInput(bound, "x", ours.tensor(X))
    ours.BindOutputToDevice(bound, "y", ours.CreateMemoryInfo("Cuda", 0, 0, 0, OUT))
    failure_of(ours.RunWithBinding, ours.session(adder()), None, bound, match="another session")
    ours.RunWithBinding(session, None, bound)
    (value,) = words_at(*ours.GetBoundOutputValues(bound, ours.allocator, OUT, OUT))
    assert text_at(ours.MemoryInfoGetName(ours.GetTensorMemoryInfo(value, OUT), OUT)) == "Cpu"
    assert ours.read(value).tolist() == [11, 18]


@pytest.mark.parametrize("ending", ["by a call", "by release"])
def test_a_profile(api, options, tmp_path, ending):
    api.EnableProfiling(options, tmp_path / "run")
    session = api.session(adder(), options)
    api.run(session, {"x": X})
    assert api.SessionGetProfilingStartTimeNs(session, OUT) > 0
    named = api.taken(api.SessionEndProfiling(session, api.allocator, OUT)) if ending == "by a call" else None
    api.ReleaseSession(session)
    (file,) = tmp_path.glob("run_*.json")
    assert named is None or Path(named) == file
    events = json.loads(file.read_text())
    assert "model_run" in {event["name"] for event in events}
    assert "Add" in {event["args"]["op_name"] for event in events if event["cat"] == "Node"}


def test_sessions_share_an_environments_threads_and_outlive_it(ours):
    threads, options = ours.CreateThreadingOptions(OUT), ours.CreateSessionOptions(OUT)
    ours.SetGlobalIntraOpNumThreads(threads, 3)
    env = ours.CreateEnvWithGlobalThreadPools(2, "shared", threads, OUT)
    ours.DisablePerSessionThreads(options)
    weight = np.eye(512, dtype=np.float32)
    model = parse("g (float[512, 512] x) => (y) { y = MatMul(x, w) }", w=weight)
    sessions = [ours.session(model, options, env) for _ in range(3)]
    ours.ReleaseEnv(env)
    before = len(list(Path("/proc/self/task").iterdir()))
    assert all(np.array_equal(ours.run(session, {"x": weight})[0], weight) for session in sessions)
    assert len(list(Path("/proc/self/task").iterdir())) - before <= 2


def test_an_environments_threads_flush_denormals_on_request(ours):
    threads, options = ours.CreateThreadingOptions(OUT), ours.CreateSessionOptions(OUT)
    ours.SetGlobalDenormalAsZero(threads)
    env = ours.CreateEnvWithGlobalThreadPools(2, "shared", threads, OUT)
    ours.DisablePerSessionThreads(options)
    model, tiny = parse("g (float[1] x) => (y) { y = Add(x, x) }"), np.float32([1e-40])
    sums = [ours.run(ours.session(model, given, env), {"x": tiny})[0][0] for given in (options, None)]
    assert sums == [0, 2 * tiny[0]]


def test_with_a_gpu_asked_for_an_input_from_the_host_is_copied_when_bound(ours):
    options = ours.CreateSessionOptions(OUT)
    by_name("CUDA")(ours, options)
    session = ours.session(adder(), options)
    gpu_allocator = ours.CreateAllocator(session, ours.CreateMemoryInfo("Cuda", 0, 0, 0, OUT), OUT)
    shape, memory = np.int64([2]), ours.AllocatorAlloc(gpu_allocator, 8, OUT)
    gpu_info = ours.AllocatorGetInfo(gpu_allocator, OUT)
    for value, expected in [
        (ours.CreateTensorAsOrtValue(ours.allocator, shape, 1, 1, OUT), -X),
        (ours.CreateTensorAsOrtValue(gpu_allocator, shape, 1, 1, OUT), -2 * X),
        (ours.CreateTensorWithDataAsOrtValue(gpu_info, memory, 8, shape, 1, 1, OUT), -2 * X),
    ]:
        bound, target = ours.CreateIoBinding(session, OUT), np.zeros(2, np.float32)
        ours.CopyTensors(ours.env, [ours.tensor(X)], [value], None, 1)
        ours.BindInput(bound, "x", value)
        ours.CopyTensors(ours.env, [ours.tensor(2 * X)], [value], None, 1)
        ours.BindOutput(bound, "z", ours.tensor(target))
        ours.RunWithBinding(session, None, bound)
        assert target.tolist() == expected.tolist()


def with_options(api, kind):
    options = getattr(api, f"Create{kind}ProviderOptions")(OUT)
    getattr(api, f"Update{kind}ProviderOptions")(options, ["device_id", "gpu_mem_limit"], ["0", "1024"], 2)
    text = api.taken(getattr(api, f"Get{kind}ProviderOptionsAsString")(options, api.allocator, OUT))
    assert text == "device_id=0;gpu_mem_limit=1024"
    return options


def directml(api):
    return Table(api.GetExecutionProviderApi("DML", 14, OUT), "OrtDmlApi", api)


def by_name(name):
    return lambda api, options: api.SessionOptionsAppendExecutionProvider(options, name, ["device_id"], ["0"], 1)


REQUESTS = [
    ("CUDA", lambda api, o: api.SessionOptionsAppendExecutionProvider_CUDA(o, np.zeros(16))),
    ("CUDA", lambda api, o: api.SessionOptionsAppendExecutionProvider_CUDA_V2(o, with_options(api, "CUDA"))),
    ("CUDA", lambda api, o: api.library.OrtSessionOptionsAppendExecutionProvider_CUDA(ctypes.c_void_p(o), 0)),
    ("Tensorrt", lambda api, o: api.SessionOptionsAppendExecutionProvider_TensorRT(o, np.zeros(32))),
    (
        "Tensorrt",
        lambda api, o: api.SessionOptionsAppendExecutionProvider_TensorRT_V2(o, with_options(api, "TensorRT")),
    ),
    ("Dml", lambda api, o: directml(api).SessionOptionsAppendExecutionProvider_DML(o, 0)),
    ("Dml", lambda api, o: directml(api).SessionOptionsAppendExecutionProvider_DML1(o, 8, 8)),
    ("Dml", lambda api, o: directml(api).SessionOptionsAppendExecutionProvider_DML2(o, np.zeros(1))),
    *(("CUDA", by_name(name)) for name in ("CUDA", "cuda", "CUDAExecutionProvider")),
    *(("Dml", by_name(name)) for name in ("DML", "DmlExecutionProvider", "DirectML")),
    ("NvTensorRTRTX", by_name("NvTensorRtRtx")),
]


@pytest.mark.parametrize(("provider", "ask"), REQUESTS)
def test_a_request_for_a_gpu_runs_with_one_warning(ours, provider, ask, monkeypatch):
    (env, lines), options = ours.logging_env(), ours.CreateSessionOptions(OUT)
    ask(ours, options)
    ask(ours, options)
    assert ours.run(ours.session(adder(), options, env), {"x": X})[0].tolist() == [11, 18]
    ((level, name, text),) = lines
    assert (level, name) == (2, "app")
    assert text.startswith(f'"{provider}ExecutionProvider" needs a GPU, but')
    assert "runs on the CPU" in text
    monkeypatch.setenv("LOADSTONE_STRICT_PROVIDER", "1")
    assert failure_of(ours.session, adder(), options, env, match="STRICT") == binding.PROVIDER_FAIL


def test_where_a_warning_goes(ours, capfd):
    (env, lines), options = ours.logging_env(level=3), ours.CreateSessionOptions(OUT)
    by_name("CUDA")(ours, options)
    ours.session(adder(), options, env)
    assert lines == []
    ours.SetSessionLogSeverityLevel(options, 2)
    ours.SetSessionLogId(options, "mine")
    ours.session(adder(), options, env)
    assert [name for _, name, _ in lines] == ["mine"]
    ours.session(adder(), options)
    assert capfd.readouterr().err.count("loadstone: warning: ") == 1


def test_providers_of_the_cpu_give_no_warning(ours, monkeypatch):
    monkeypatch.setenv("LOADSTONE_STRICT_PROVIDER", "1")
    (env, lines), options = ours.logging_env(), ours.CreateSessionOptions(OUT)
    for name in ("XNNPACK", "CPU", "CUDA"):
        by_name(name)(ours, options)
    ours.session(adder(), options, env)
    assert lines == []
    failure_of(by_name("Abacus"), ours, options, match='"Abacus" is not')
    names, count = ours.GetAvailableProviders(OUT, OUT)
    assert words_at(names, count, ctypes.c_char_p) == [b"CPUExecutionProvider"]
    ours.ReleaseAvailableProviders(names, count)


def test_which_provider_runs_each_node(api):
    model = parse("g (float[3,3] x) => (float[3,3] y) { [first] a = Sin(x) \n [second] y = com.microsoft.Inverse(a) }")
    with pytest.raises(Failure, match="record_ep_graph_assignment_info"):
        api.Session_GetEpGraphAssignmentInfo(api.session(model), OUT, OUT)
    options = api.CreateSessionOptions(OUT)
    api.AddSessionConfigEntry(options, "session.record_ep_graph_assignment_info", "1")
    found = set()
    for subgraph in words_at(*api.Session_GetEpGraphAssignmentInfo(api.session(model, options), OUT, OUT)):
        (node,) = words_at(*api.EpAssignedSubgraph_GetNodes(subgraph, OUT, OUT))
        assert text_at(api.EpAssignedSubgraph_GetEpName(subgraph, OUT)) == "CPUExecutionProvider"
        found.add(
            tuple(
                text_at(getattr(api, f"EpAssignedNode_Get{part}")(node, OUT))
                for part in ("Name", "Domain", "OperatorType")
            )
        )
    assert found == {("first", "", "Sin"), ("second", "com.microsoft", "Inverse")}
