"""Whose memory and files a session, a binding and a result hold."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import loadstone
from support.build import parse, ramp
from support.engines import run_python

NEGATE = parse("g (float[N] x) => (float[N] y) { y = Neg(x) }").SerializeToString()


@pytest.mark.parametrize("level", ["ORT_DISABLE_ALL", "ORT_ENABLE_ALL"])
def test_a_models_files_may_be_overwritten_and_truncated(tmp_path, level):
    table = ramp(256, 64) % 7
    model = parse(
        "g (int64[N] i, float[256, 64] d) => (y, d, w) { r = Gather(w, i) \n p = MatMul(r, m) \n y = Add(p, b) }",
        w=table,
        m=table[:64],
        b=table[0],
        d=table,
    )
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    script = f"""
        import os, numpy as np, loadstone
        options = loadstone.SessionOptions()
        options.graph_optimization_level = loadstone.GraphOptimizationLevel.{level}
        session = loadstone.InferenceSession("m.onnx", options)
        for size in (os.path.getsize("w.bin"), 0):
            for name in ("m.onnx", "w.bin"):
                with open(name, "wb") as file:
                    file.write(bytes(size))
            print([int(y.sum()) for y in session.run(None, {{"i": np.int64([200])}})])
    """
    expected = [int(y.sum()) for y in (table[200] @ table[:64] + table[0], table, table)]
    assert run_python(script, tmp_path).splitlines() == [str(expected)] * 2


@pytest.mark.parametrize(
    "rest",
    [
        "y = Slice(whole, zero, one)",
        "y = Gather(whole, first)",
        "y, z = Split(whole, sizes)",
        "items = SplitToSequence(whole) \n y = SequenceAt(items, first)",
        "n = NonZero(one) \n start = Reshape(n, one) \n y = Slice(whole, start, one)",
    ],
)
def test_a_result_holds_little_more_than_its_own_bytes(tmp_path, monkeypatch, rest):
    # AddressSanitizer would keep freed memory resident.
    monkeypatch.setenv("ASAN_OPTIONS", os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0")
    constants = {"zero": [0], "one": [1], "first": 0, "sizes": [1, 1023]}
    model = parse(f"g (float[1024, 256] x) => (y, whole) {{ whole = Neg(x) \n {rest} }}", **constants)
    onnx.save(model, tmp_path / "m.onnx")
    script = """
        import numpy as np, loadstone
        resident = lambda: int(open("/proc/self/statm").read().split()[1]) * 4096
        session, feed = loadstone.InferenceSession("m.onnx"), {"x": np.ones((1024, 256), "f")}
        before = resident()
        kept = [session.run(["y"], feed)[0] for _ in range(100)]
        print(resident() - before, sum(int(y.sum()) for y in kept))
    """
    growth, total = map(int, run_python(script, tmp_path).split())
    assert (growth < 20 * 2**20, total) == (True, -25600), growth


def test_a_profile_that_cannot_be_written_is_kept(tmp_path):
    options = loadstone.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "later" / "trace")
    session = loadstone.InferenceSession(NEGATE, options)
    session.run(None, {"x": ramp(2)})
    with pytest.raises(loadstone.Fail, match="cannot be written"):
        session.end_profiling()
    (tmp_path / "later").mkdir()
    assert "model_run" in {event["name"] for event in json.loads(Path(session.end_profiling()).read_text())}


@pytest.mark.filterwarnings("ignore:.*needs a GPU")
def test_with_a_gpu_asked_for_only_its_own_values_are_bound_without_a_copy():
    session = loadstone.InferenceSession(NEGATE, providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
    binding, host = session.io_binding(), ramp(2)
    values = [loadstone.OrtValue.ortvalue_from_numpy(host, device) for device in ("cpu", "cuda")]
    for bind, expected in [
        (lambda: binding.bind_cpu_input("x", host), [0, -1]),
        (lambda: binding.bind_input("x", "cpu", 0, np.float32, [2], host.ctypes.data), [0, -1]),
        (lambda: binding.bind_ortvalue_input("x", values[0]), [0, -1]),
        (lambda: binding.bind_ortvalue_input("x", values[1]), [-5, -6]),
    ]:
        host[:] = ramp(2)
        bind()
        for value in values:
            value.update_inplace(np.float32([5, 6]))
        binding.bind_output("y")
        session.run_with_iobinding(binding)
        assert binding.copy_outputs_to_cpu()[0].tolist() == expected


def test_runs_write_over_a_bound_output_until_it_is_bound_again(ort):
    session, x = ort.InferenceSession(NEGATE), ramp(2)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    (y,) = binding.get_outputs()
    x += 1
    session.run_with_iobinding(binding)
    array = y.numpy()
    assert array.tolist() == [-1, -2]
    x += 1
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert (array.tolist(), binding.get_outputs()[0].numpy().tolist()) == ([-1, -2], [-2, -3])
