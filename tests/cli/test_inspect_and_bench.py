import json
import os
import pty
import subprocess

import onnx
import pytest

import loadstone
from support.build import floats, parse

MODEL = parse("g (float[batch, 8] x) => (float[?, 4] y) { a = MatMul(x, w) \n y = Softmax(a) }", w=floats(8, 4))


@pytest.fixture(autouse=True)
def model_file(tmp_path):
    onnx.save(MODEL, tmp_path / "model.onnx")


def test_inspect(command):
    report = json.loads(command("inspect", "model.onnx", "--json").stdout)
    assert report["inputs"] == [{"name": "x", "type": "float32", "shape": ["batch", 8]}]
    assert report["outputs"] == [{"name": "y", "type": "float32", "shape": [None, 4]}]
    assert report["opsets"] == {"ai.onnx": 21, "ai.onnx.ml": 1}
    assert report["operators"] == {"MatMul": 1, "Softmax": 1}
    assert (report["file_bytes"], report["weight_count"], report["weight_bytes"]) == (MODEL.ByteSize(), 32, 128)
    assert report["can_run"]
    text = command("inspect", "model.onnx").stdout
    assert all(part in text for part in ("x  float32[batch,8]", "ai.onnx 21", "1  Softmax", "can run this model"))


def test_inspect_describes_a_model_that_cannot_run(command, tmp_path):
    model = parse("g (float[1] x) => (y) { a = Zap(x) \n y = Zip(a) }")
    model.graph.node[1].op_type = "Zip\x1b[2J"
    onnx.save(model, tmp_path / "model.onnx")
    report = json.loads(command("inspect", "model.onnx", "--json", status=1).stdout)
    assert (report["can_run"], report["missing_operators"]) == (False, ["Zap", "Zip\\x1b[2J"])
    text = command("inspect", "model.onnx", status=1).stdout
    assert "cannot run this model" in text
    assert "\x1b" not in text


def test_bench_gives_percentiles_operators_and_a_trace(command, tmp_path):
    arguments = ["bench", "model.onnx", "--dim", "batch=3", "--runs", "20", "--threads", "2"]
    report = json.loads(command(*arguments, "--json", "--profile", "trace.json").stdout)
    assert (report["runs"], report["threads"], report["inputs"][0]["shape"]) == (20, 2, [3, 8])
    ordered = [report["latency_ms"][name] for name in ("min", "p50", "p90", "p99", "max")]
    assert ordered == sorted(ordered)
    assert {entry["operator"]: entry["calls"] for entry in report["operators"]} == {"MatMul": 1, "Softmax": 1}

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [(event["name"], event["ph"], event["args"]["output"]) for event in events[:2]] == [
        ("MatMul", "X", "float32[3,4]"),
        ("Softmax", "X", "float32[3,4]"),
    ]
    assert all(part in command(*arguments).stdout for part in ("p99", "Time by operator", "Softmax"))
    assert "cannot be written" in command(*arguments, "--profile", "absent/trace.json", status=2).stderr


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_only_on_a_terminal_that_wants_it(build_folder, tmp_path, no_color, coloured):
    reader, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    command = [build_folder / "bin" / "loadstone", "inspect", tmp_path / "model.onnx"]
    subprocess.run(command, stdout=terminal, env=environment, check=True)
    assert (b"\x1b[" in os.read(reader, 4096)) == coloured
    os.close(reader)
    os.close(terminal)


def test_version(command):
    assert command("--version").stdout == f"loadstone {loadstone.__version__}\n"


def test_bench_gives_the_slowest_nodes_and_peak_memory(command):
    report = json.loads(command("bench", "model.onnx", "--runs", "2", "--json").stdout)
    assert {(node["name"], node["output"]) for node in report["nodes"]} == {
        ("a", "float32[1,4]"),
        ("y", "float32[1,4]"),
    }
    assert report["nodes"][0]["ms"] >= report["nodes"][1]["ms"]
    assert all(
        part in command("bench", "model.onnx", "--runs", "2").stdout for part in ("Slowest nodes", "Peak memory")
    )


def test_bench_sweeps_an_axis(command):
    report = json.loads(command("bench", "model.onnx", "--runs", "2", "--sweep", "batch=1,1000000", "--json").stdout)
    small, large = report["sweep"]
    assert (report["axis"], small["size"], large["size"], large["runs"]) == ("batch", 1, 1_000_000, 2)
    assert large["peak_memory_bytes"] - small["peak_memory_bytes"] > 32_000_000
    for wrong in ("batch", "batch=1,,2", "batch=-1"):
        assert "like batch=1,2,4" in command("bench", "model.onnx", "--sweep", wrong, status=2).stderr
    assert 'no free axis "width"' in command("bench", "model.onnx", "--sweep", "width=1", status=2).stderr


def test_run_gives_an_inner_value(command):
    arguments = ["run", "model.onnx", "-i", f"x={[[1] + [0] * 7]}", "--output", "a", "--output", "y", "--json"]
    inner, output = json.loads(command(*arguments).stdout)["outputs"]
    assert (inner["name"], output["name"]) == ("a", "y")
    assert inner["value"][0] == pytest.approx(floats(8, 4)[0].tolist())


def test_inspect_takes_a_folder(command, tmp_path):
    assert "can run 1 of the 1 model found" in command("inspect", ".").stdout
    (tmp_path / "more").mkdir()
    assert "no .onnx or .ort file" in command("inspect", "more", status=2).stderr
    (tmp_path / "more" / "CUT.ONNX").write_bytes(MODEL.SerializeToString()[:50])
    whole, cut = json.loads(command("inspect", ".", "--json", status=1).stdout)["models"]
    assert (whole["path"], whole["can_run"], cut["path"], cut["can_run"]) == (
        "./model.onnx",
        True,
        "./more/CUT.ONNX",
        False,
    )
    assert "cut short" in cut["refusal"]
