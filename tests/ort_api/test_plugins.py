"""Registering a plug-in, choosing its device, and running on it."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import loadstone
from ort_api.binding import OUT, text_at, words_at
from ort_api.toy import KINDS, NAME, X, chain, chain_of, named, taken_in
from support.build import Builder, floats, parse
from support.engines import run_ort
from support.manual import examples

TAKEN = ["makes_a", "makes_b", "makes_e", "makes_y"]


def assert_runs(session):
    np.testing.assert_allclose(session.run(None, {"x": X})[0], chain_of(X), 1e-6)


def test_its_device_is_listed_while_it_is_registered(either_toy):
    device = either_toy.register("toy npu device").device
    assert (device.ep_vendor, device.ep_options) == ("Toys", {"flavour": "plain"})
    assert device.ep_metadata == {"chip": "toy chip 1", "version": "1.2.3", "library_path": either_toy.library}
    assert (device.device.type.name, device.device.vendor_id, device.device.device_id) == ("NPU", 0x7071, 7)
    assert device.memory_info(either_toy.engine.OrtDeviceMemoryType.DEFAULT).name == "Toy"
    either_toy.unregister()
    assert NAME not in [device.ep_name for device in either_toy.engine.get_ep_devices()]


@pytest.mark.parametrize("name", KINDS)
def test_it_takes_its_nodes(either_toy, name):
    session = either_toy.register(name).session(chain())
    assert session.get_providers() == [NAME, "CPUExecutionProvider"]
    assert taken_in(session) == TAKEN
    assert_runs(session)


@pytest.mark.parametrize(
    ("policy", "is_chosen"),
    [("PREFER_NPU", True), ("MAX_EFFICIENCY", True), ("PREFER_CPU", False), ("PREFER_GPU", False)],
)
def test_a_policy_chooses(either_toy, policy, is_chosen):
    engine = either_toy.register("toy npu").engine
    options = engine.SessionOptions()
    options.set_provider_selection_policy(getattr(engine.OrtExecutionProviderDevicePolicy, policy))
    session = either_toy.session(chain(), options)
    assert (NAME in session.get_providers()) == is_chosen
    assert_runs(session)


def test_a_function_chooses(either_toy):
    def choose(devices, model, _, most):
        assert model["graph_name"] == "g"
        assert most >= 1
        return [device for device in devices if device.ep_vendor == "Toys"]

    options = either_toy.register("toy").engine.SessionOptions()
    options.set_provider_selection_policy_delegate(choose)
    assert either_toy.session(chain(), options).get_providers()[0] == NAME


def test_it_can_be_asked_for_by_name(toy):
    toy.register("toy")
    session = loadstone.InferenceSession(chain().SerializeToString(), providers=[(NAME, {"flavour": "lime"})])
    assert "  flavour lime" in toy.trace()
    assert_runs(session)
    assert NAME in loadstone.get_available_providers()


def test_it_is_not_used_unless_it_is_asked_for(toy):
    toy.register("toy npu")
    assert loadstone.InferenceSession(chain().SerializeToString()).get_providers() == ["CPUExecutionProvider"]


def test_a_pickled_session_keeps_it(toy):
    session = pickle.loads(pickle.dumps(toy.register("toy device").session(chain())))
    assert taken_in(session) == TAKEN
    assert_runs(session)


def test_later_options_reach_it(either_toy):
    session = either_toy.register("toy").session(chain())
    options = either_toy.engine.RunOptions()
    options.add_run_config_entry("toy.mood", "calm")
    session.set_ep_dynamic_options({"pace": "slow"})
    session.run(None, {"x": X}, options)
    assert {"  pace  slow ", "  mood calm"} <= set(either_toy.trace())


@pytest.mark.parametrize("name", ["toy device", "toy kernels device"])
def test_bound_values_stay_on_its_device(either_toy, name):
    engine = either_toy.register(name).engine
    session = either_toy.session(named(parse("g (float[3] x) => (float[3] y) { a = Neg(x) \n y = Mul(a, x) }")))
    x, y = (engine.OrtValue.ortvalue_from_shape_and_type([3], np.float32, "gpu", 0, 0x7071) for _ in range(2))
    engine.copy_tensors([engine.OrtValue.ortvalue_from_numpy(X)], [x])
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_ortvalue_output("y", y)
    either_toy.trace()
    session.run_with_iobinding(binding)
    assert [line for line in either_toy.trace() if "host" in line] == []
    result = engine.OrtValue.ortvalue_from_numpy(np.zeros(3, np.float32))
    engine.copy_tensors([y], [result])
    assert result.numpy().tolist() == [-1, -4, -9]


def test_copies_on_its_stream(toy):
    stream = toy.register("toy device").device.create_sync_stream()
    assert stream.get_handle() != 0
    on_device = loadstone.OrtValue.ortvalue_from_shape_and_type([3], np.float32, "gpu", 0, 0x7071)
    loadstone.copy_tensors([loadstone.OrtValue.ortvalue_from_numpy(X)], [on_device], stream)
    del stream
    assert on_device.numpy().tolist() == X.tolist()


@pytest.mark.parametrize("name", KINDS)
def test_several_threads_run_at_once(toy, name):
    session = toy.register(name).session(chain())
    feeds = [floats(3, seed=seed) for seed in range(100)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: session.run(None, {"x": x})[0], feeds))
    np.testing.assert_allclose(results, chain_of(np.array(feeds)), 1e-5)


def test_sessions_and_values_outlive_its_registration(toy):
    session = toy.register("toy device").session(chain())
    value = loadstone.OrtValue.ortvalue_from_numpy(X, "gpu", 0, 0x7071)
    toy.unregister()
    assert_runs(session)
    del session
    assert value.numpy().tolist() == X.tolist()
    assert "ReleaseEpFactory" not in toy.trace()
    del value
    assert toy.trace()[-1] == "ReleaseEpFactory"


def random_graph(seed):
    """The toy's operators and others, some in a branch, with outputs that are read again."""
    choose, g = np.random.default_rng(seed), Builder()
    values = [g.input(floats(5, seed=seed + i)) for i in range(2)]
    for _ in range(choose.integers(3, 25)):
        operator = choose.choice(["Add", "Mul", "Neg", "Sub", "Tanh", "Identity"])
        second = floats(5, seed=len(values)) if choose.random() < 0.3 else str(choose.choice(values))
        operands = [str(choose.choice(values)), second][: 2 if operator in ("Add", "Mul", "Sub") else 1]
        values.append(getattr(g, operator)(*operands))
    return g.model(*dict.fromkeys([values[-1], *map(str, choose.choice(values[2:], 2))])), g.feed


@pytest.mark.parametrize("name", [*KINDS, "toy borrows device"])
@pytest.mark.filterwarnings("ignore:.*runs none of")
def test_random_graphs(toy, name):
    toy.register(name)
    for seed in range(60):
        model, feed = random_graph(seed)
        for actual, expected in zip(toy.session(model).run(None, feed), run_ort(model, feed), strict=True):
            np.testing.assert_allclose(actual, expected, 1e-3, 1e-4, err_msg=f"seed {seed}")


def test_through_the_c_abi(api, toy):
    api.RegisterExecutionProviderLibrary(api.env, "toy device", toy.library)
    try:
        device = words_at(*api.GetEpDevices(api.env, OUT, OUT))[-1]
        assert text_at(api.EpDevice_EpName(device)) == NAME
        options, memory = api.CreateSessionOptions(OUT), api.EpDevice_MemoryInfo(device, 0)
        api.SessionOptionsAppendExecutionProvider_V2(options, api.env, [device], 1, None, None, 0)
        session, stream = api.session(chain(), options), api.CreateSyncStreamForEpDevice(device, None, OUT)
        x = api.CreateTensorAsOrtValue(api.GetSharedAllocator(api.env, memory, OUT), np.int64([3]), 1, 1, OUT)
        api.CopyTensors(api.env, [api.tensor(X)], [x], stream, 1)
        api.ReleaseSyncStream(stream)
        np.testing.assert_allclose(api.run(session, {"x": x})[0], chain_of(X), 1e-6)
        api.ReleaseValue(x)
        api.ReleaseSession(session)
        api.ReleaseSessionOptions(options)
    finally:
        api.UnregisterExecutionProviderLibrary(api.env, "toy device")


def test_the_manuals_examples(toy, monkeypatch):
    monkeypatch.chdir(toy.folder)
    onnx.save(chain(), "model.onnx")
    names = {"x": X, "library": toy.library}
    toy.registered = "vendor"
    exec("\n".join(examples("docs/plugins.md", "python")), names)
    np.testing.assert_allclose(names["y"], chain_of(X), 1e-6)
    assert_runs(names["session"])


def test_on_the_command_line(command, toy, tmp_path):
    onnx.save(chain(), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", X)
    plugin = ["--provider-library", toy.library, "--provider-option", "flavour=lime"]
    command(
        "run", "model.onnx", "-i", "x.npy", "-o", ".", *plugin, environment={"TOY_TRACE": str(toy.folder / "trace")}
    )
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), chain_of(X), 1e-6)
    assert {"  flavour lime", "Compute"} <= set(toy.trace())
    assert NAME in command("inspect", "model.onnx", *plugin).stdout
