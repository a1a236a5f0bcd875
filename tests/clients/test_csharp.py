"""Microsoft's C# binding, built from its sources, on Linux and on .NET for Windows under Wine."""

import json
import shutil
import string

import numpy as np
import pytest
import skl2onnx
from onnx import helper
from sklearn import datasets, ensemble

from clients import sentence
from devtools.shell import ROOT
from doctor.files import fetched, put, put_tree
from ort_api import toy
from suite import binaries, clients, models
from support import gpu, simulator
from support.build import parse
from support.native import microsoft_library
from support.published import assert_agrees

FULL = pytest.mark.full


@pytest.fixture(scope="module", params=["", pytest.param("NETSTANDARD2_0", marks=FULL)], ids=["net", "netstandard"])
def built(request, dotnet_sdk, tmp_path_factory):
    """NETSTANDARD2_0 selects the code that .NET Framework runs."""
    project = (
        shutil.copytree(ROOT / "tests/clients/projects/csharp", tmp_path_factory.mktemp("csharp") / "solution") / "App"
    )
    settings = [f"-p:Binding={fetched(clients.csharp_binding)}", f"-p:DefineConstants={request.param}"]
    dotnet_sdk(project, "build", *settings)
    return project / "bin" / "Debug" / "net10.0"


def tokenizer(vocabulary=None):
    """CLIP's, with a vocabulary of letters and a few words."""
    merges = ["t h", "th e</w>", "a t</w>", "c at</w>", "o n</w>"]
    pieces = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
    pieces += [merge.replace(" ", "") for merge in merges] + ["<|startoftext|>", "<|endoftext|>"]
    model = parse("g (string[N] text) => (int64[N, 77] ids) { ids, mask = ai.onnx.contrib.CLIPTokenizer(text) }")
    model.opset_import.add(domain="ai.onnx.contrib", version=1)
    attributes = {
        "vocab": json.dumps({piece: number for number, piece in enumerate(pieces)})
        if vocabulary is None
        else vocabulary,
        "merges": "\n".join(["#version: 0.2", *merges]),
        "padding_length": 77,
    }
    model.graph.node[0].attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())
    return model.SerializeToString()


def put_pipeline(folder):
    for part in ("text_encoder", "unet", "decoder"):
        put(folder / f"{part}.onnx", fetched(models.stable_diffusion, part, "small"))
    put(folder / "tokenizer.onnx", tokenizer())
    return folder


def put_classifier(path):
    """Its labels are not in the order of the classes."""
    rows, labels = datasets.load_iris(return_X_y=True)
    forest = ensemble.RandomForestClassifier(20, random_state=0).fit(rows, np.array([30, 10, 20])[labels])
    types = [("input", skl2onnx.common.data_types.FloatTensorType([None, 4]))]
    return put(path, skl2onnx.convert_sklearn(forest, initial_types=types).SerializeToString())


def numbers(output):
    return [np.float32(output.splitlines()[-1].split())]


@pytest.fixture
def on_linux(built, dotnet_sdk, swap, tmp_path):
    """Runs the program on Microsoft's library, or on ours after a swap."""

    def run(library, *arguments, **options):
        folder = put_tree(tmp_path / library, built)
        put(folder / "libonnxruntime.so", microsoft_library())
        if library == "ours":
            swap(folder)
        return dotnet_sdk(folder, "App.dll", *arguments, **options)

    return run


@pytest.fixture
def expected_classes(on_linux, tmp_path):
    return numbers(on_linux("theirs", "classify", put_classifier(tmp_path / "iris.onnx")).stdout)


@pytest.fixture
def expected_picture(on_linux, tmp_path):
    extensions = fetched(clients.extensions, "linux-x64")
    return numbers(on_linux("theirs", "paint", put_pipeline(tmp_path / "models"), extensions, "cpu").stdout)


def test_a_real_model(on_linux):
    sentence.assert_answers(on_linux("ours", "embed", sentence.model()).stdout)


def test_a_classifier_shared_by_8_threads(on_linux, expected_classes, tmp_path):
    assert set(expected_classes[0][::4]) == {10, 20, 30}
    np.testing.assert_allclose(
        numbers(on_linux("ours", "classify", tmp_path / "iris.onnx").stdout), expected_classes, atol=1e-6
    )


def test_a_plugin(on_linux, tmp_path):
    model, trace = put(tmp_path / "model.onnx", toy.chain().SerializeToString()), tmp_path / "trace"
    result = on_linux("ours", "host", model, toy.build_toy(tmp_path), environment={"TOY_TRACE": str(trace)})
    np.testing.assert_allclose(numbers(result.stdout), [toy.chain_of(toy.X)], 1e-6)
    calls = trace.read_text().splitlines()
    assert ("Compute" in calls, calls[-1]) == (True, "ReleaseEpFactory")


@pytest.mark.parametrize("provider", ["cuda", "directml"])
def test_a_diffusion_pipeline_that_asks_for_a_gpu(on_linux, expected_picture, tmp_path, provider):
    result = on_linux("ours", "paint", tmp_path / "models", fetched(clients.extensions, "linux-x64"), provider)
    assert_agrees(numbers(result.stdout), expected_picture)
    assert "runs on the CPU" in result.stderr


@pytest.mark.parametrize(
    "device", ["Simulated sm_86", *(pytest.param(name, marks=FULL) for name in ("GeForce", "Simulated sm_61"))]
)
def test_the_pipeline_that_asks_for_cuda_runs_on_a_gpu(on_linux, expected_picture, build_folder, tmp_path, device):
    """Each model that the CPU runs gives a warning, and so does each that Vulkan runs in CUDA's place."""
    if device == "GeForce":
        machine = gpu.machine_with(build_folder, gpu.MadeUp("Iris", gpu.INTEGRATED, gpu.INTEL), gpu.MadeUp("GeForce"))
    else:
        machine = simulator.machine_with(device.split()[1])
    extensions = fetched(clients.extensions, "linux-x64")
    result = on_linux("ours", "paint", tmp_path / "models", extensions, "cuda", environment=machine)
    assert len(result.stdout.splitlines()) == 1, "the validation layer has spoken"
    assert_agrees(numbers(result.stdout), expected_picture)
    (warning,) = (line for line in result.stderr.splitlines() if device != "GeForce" or "runs on Vulkan" not in line)
    assert f"{device} runs none of this model's nodes" in warning
    assert "CLIPTokenizer" in warning


@pytest.fixture
def on_windows(built, windows, swap, released):
    """The swapped application's folder, and a function that runs it."""
    app = put_tree(windows.drive / "app", built)
    put(app / "onnxruntime.dll", fetched(binaries.onnxruntime_node, "1.14.0") / "win32" / "x64" / "onnxruntime.dll")
    swap(app, "--root", windows.prefix, "--from", released)
    runtime = put_tree(windows.drive / "dotnet", fetched(clients.windows_dotnet))
    windows.overrides = windows.overrides.replace("mscoree,", "")

    def run(*arguments):
        return windows.run(
            runtime / "dotnet.exe", "App.dll", *arguments, folder=app, environment={"DOTNET_EnableWriteXorExecute": "0"}
        )

    return app, run


@FULL
@pytest.mark.parametrize(("release", "number"), [("win7", " 6.1.7601"), ("win10", " 10.0.")])
def test_the_classifier_on_windows(on_windows, windows, expected_classes, release, number):
    app, run = on_windows
    windows.claim_version(release)
    assert number in windows.run("cmd", "/c", "ver")[1]
    put_classifier(app / "iris.onnx")
    status, output = run("classify", "iris.onnx")
    assert status == 0, output
    np.testing.assert_allclose(numbers(output), expected_classes, atol=1e-6)


@FULL
def test_the_pipeline_on_windows(on_windows, windows, expected_picture):
    """The library of the extensions is built with Visual C++, and needs its runtime."""
    app, run = on_windows
    put_pipeline(app / "models")
    extensions = put(app / "ortextensions.dll", fetched(clients.extensions, "win-x64"))
    paint = ("paint", "models", windows.spell(extensions), "directml")
    status, output = run(*paint)
    assert status == 1
    assert "vc_redist.x64.exe" in output

    windows.install_runtime(fetched(binaries.vc_runtime, "14.44.35208"))
    status, output = run(*paint)
    assert status == 0, output
    assert_agrees(numbers(output), expected_picture)

    put(app / "models" / "tokenizer.onnx", tokenizer(vocabulary="not JSON"))
    status, output = run(*paint)
    assert status == 1
    assert "it threw an exception: [json.exception.parse_error" in output
