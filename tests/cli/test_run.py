import io
import json
import struct
import zipfile

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from support.build import Builder, floats, parse, ramp
from support.compare import assert_same

ADD = "g (float[n, 3] a, float[n, 3] b) => (sum, difference) { sum = Add(a, b) \n difference = Sub(a, b) }"
ANY = "g (x) => (x) {}"


@pytest.fixture
def model(tmp_path):
    def save(text):
        onnx.save(parse(text) if isinstance(text, str) else text, tmp_path / "model.onnx")
        return "model.onnx"

    return save


def values_in(result):
    return {output["name"]: output["value"] for output in json.loads(result.stdout)["outputs"]}


def npy_bytes(array, **keywords):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, **keywords)
    return buffer.getvalue()


def test_inline_json_in_and_text_or_json_out(command, model):
    arguments = ["run", model(ADD), "-i", "a=[[1,2,3]]", "-i", 'b=[[0.1,"NaN",-1e3]]']
    assert command(*arguments, "--output", "sum").stdout == 'sum: float32[1,3]\n  [[1.1,"NaN",-997.0]]\n'
    first, _ = json.loads(command(*arguments, "--json").stdout)["outputs"]
    assert first == {"name": "sum", "type": "float32", "shape": [1, 3], "value": [[1.1, "NaN", -997.0]]}


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("int64", -(2**63)),
        ("uint64[2]", [0, 2**64 - 1]),
        ("bool[2]", [True, False]),
        ("string[1]", ['a "b" é=\n']),
        ("int4[2]", [-8, 7]),
        ("float8e4m3fn[2]", [-448, "NaN"]),
        ("float[2, 0]", [[], []]),
        ("seq(int64[])", [[1], [2, 3]]),
        ("map(int64, float)", {"1": 0.5}),
        ("seq(map(string, int64))", [{"b": 1, "a": 2}, {"b": 3}]),
        ("optional(float)", None),
    ],
)
def test_json_keeps_each_kind_of_value(command, model, declared, value):
    result = command("run", model(f"g ({declared} x) => (x) {{}}"), "-i", f"x={json.dumps(value)}", "--json")
    assert values_in(result) == {"x": value}


@pytest.mark.parametrize("file_format", ["npy", "npz", "pb"])
@pytest.mark.parametrize(
    "array",
    [
        floats(2, 3),
        np.array(7),
        np.zeros((0, 2), "f2"),
        np.array([True, False]),
        np.array(["é🙂", ""]),
        np.complex64([1j]),
    ],
    ids=lambda array: array.dtype.name,
)
def test_files_round_trip_with_numpy_and_onnx(command, model, tmp_path, file_format, array):
    save, load = {
        "npy": (np.save, lambda folder: np.load(folder / "x.npy")),
        "npz": (lambda path, x: np.savez(path, x=x), lambda folder: np.load(folder / "outputs.npz")["x"]),
        "pb": (
            lambda path, x: onnx.save_tensor(numpy_helper.from_array(x), path),
            lambda folder: numpy_helper.to_array(onnx.load_tensor(folder / "x.pb")),
        ),
    }[file_format]
    save(tmp_path / f"in.{file_format}", array)
    command("run", model(ANY), "-i", f"x=in.{file_format}", "-o", "new/out", "--format", file_format)
    assert_same(load(tmp_path / "new" / "out"), array)


@pytest.mark.parametrize(
    "content",
    [
        npy_bytes(np.asfortranarray(ramp(2, 3, 4))),
        npy_bytes(ramp(2, 3, 4).astype(">f4")),
        npy_bytes(ramp(2, 3, 4), version=(2, 0)),
        npy_bytes(ramp(2, 3, 4), version=(3, 0)),
    ],
    ids=["fortran", "big-endian", "version 2", "version 3"],
)
def test_npy_variants(command, model, tmp_path, content):
    (tmp_path / "X=1.NPY").write_bytes(content)
    assert values_in(command("run", model(ANY), "-i", "X=1.NPY", "--json")) == {"x": ramp(2, 3, 4).tolist()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_json_as_windows_saves_it(command, model, tmp_path, encoding):
    (tmp_path / "IN.JSON").write_bytes('[\r\n  "é🙂",\r\n  "模型"\r\n]\r\n'.encode(encoding))
    result = command("run", model("g (string[2] x) => (x) {}"), "-i", "IN.JSON", "--json")
    assert values_in(result) == {"x": ["é🙂", "模型"]}


def test_long_paths_in_other_scripts(command, tmp_path):
    folder = tmp_path.joinpath(*["模型 é" * 20] * 10)
    folder.mkdir(parents=True)
    model = parse("g (x) => (y) { y = Add(x, w) }", w=ramp(400))
    onnx.save(model, folder / "MODEL.ONNX", save_as_external_data=True, location="gewichte ä.bin")
    np.save(folder / "x.npy", ramp(400))
    command("run", folder / "MODEL.ONNX", "-i", folder / "x.npy", "-o", folder / "résultats")
    assert_same(np.load(folder / "résultats" / "y.npy"), 2 * ramp(400))


@pytest.mark.parametrize("level", [0, 1, 9])
@pytest.mark.parametrize("rows", [1, 30_000])
def test_a_compressed_npz_gives_several_inputs(command, model, tmp_path, level, rows):
    a, b = floats(rows, 3), ramp(rows, 3) % 11
    with zipfile.ZipFile(tmp_path / "in.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=level) as archive:
        archive.writestr("a.npy", npy_bytes(a))
        archive.writestr("b.npy", npy_bytes(b))
    command("run", model(ADD), "-i", "in.npz", "-o", ".")
    assert_same(np.load(tmp_path / "difference.npy"), a - b)


def test_a_damaged_tensor_file_is_refused_or_read_right(command, model, tmp_path):
    np.savez_compressed(tmp_path / "whole.npz", x=ramp(40))
    whole = (tmp_path / "whole.npz").read_bytes()
    for position in range(60, 160, 3):
        (tmp_path / "in.npz").write_bytes(whole[:position] + bytes([whole[position] ^ 0x10]) + whole[position + 1 :])
        assert "damaged" in command("run", model(ANY), "-i", "x=in.npz", status=2).stderr


def test_an_array_that_compresses_as_far_as_deflate_can_is_read(command, model, tmp_path):
    zeros = np.zeros(20_000_000, np.uint8)
    np.savez_compressed(tmp_path / "in.npz", x=zeros)
    assert zeros.size / (tmp_path / "in.npz").stat().st_size > 1000
    command("run", model(ANY), "-i", "in.npz", "-o", ".")
    assert np.array_equal(np.load(tmp_path / "x.npy"), zeros)


# The offsets of a member's fields in the zip format's central directory.
CHECKSUM, STORED_SIZE, SIZE = 16, 20, 24


@pytest.mark.parametrize(
    ("field", "change"),
    [
        pytest.param(SIZE, lambda size: 0, id="unpacks to more than nothing"),
        pytest.param(SIZE, lambda size: size - 1, id="unpacks to more"),
        pytest.param(SIZE, lambda size: size + 1, id="unpacks to less"),
        pytest.param(SIZE, lambda size: 3_900_000_000, id="claims gigabytes"),
        pytest.param(STORED_SIZE, lambda size: size - 2, id="cut short"),
        pytest.param(STORED_SIZE, lambda size: 0, id="no stream"),
        pytest.param(CHECKSUM, lambda checksum: checksum ^ 1, id="checksum"),
    ],
)
def test_an_array_that_differs_from_its_directory_entry_is_refused(command, model, tmp_path, field, change):
    np.savez_compressed(tmp_path / "in.npz", x=ramp(100_000) % 7)
    archive = bytearray((tmp_path / "in.npz").read_bytes())
    offset = archive.rindex(b"PK\x01\x02") + field
    struct.pack_into("<I", archive, offset, change(*struct.unpack_from("<I", archive, offset)))
    (tmp_path / "in.npz").write_bytes(archive)
    assert "damaged" in command("run", model(ANY), "-i", "in.npz", status=2).stderr


def test_random_inputs_are_seeded_and_take_their_sizes(command, model):
    first = command("run", model(ADD), "--random", "--dim", "n=5", "--json")
    assert np.shape(values_in(first)["sum"]) == (5, 3)
    assert first.stdout == command("run", "model.onnx", "--random", "--dim", "n=5", "--json").stdout
    assert "float32[2,3]" in command("run", "model.onnx", "--random", "-i", "a=[[1,2,3],[4,5,6]]").stdout
    assert '"n" is 1' in command("run", "model.onnx", "--random").stderr
    assert "float32[4,1]" in command("run", model("g (float[?, ?] x) => (x) {}"), "--random", "--dim", "x:0=4").stdout


def test_output_names_stay_text_and_inside_the_folder(command, model, tmp_path):
    g = Builder()
    names = ["../up", "a/b", "a_b", "A_B", "CON", "\x1b[31mred"]
    for name in names:
        g.Neg(g.constant(1.0))
        g.nodes[-1].output[0] = name
    rare = g.constant(np.ones(1, ml_dtypes.bfloat16))
    result = command("run", model(g.model(*names, rare)), "-o", "out")
    assert "\x1b" not in result.stdout
    files = {"_._up.npy", "a_b.npy", "a_b_2.npy", "A_B_3.npy", "_CON.npy", "_[31mred.npy", f"{rare}.pb"}
    assert {path.name for path in (tmp_path / "out").iterdir()} == files


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([], 'inputs "a" (float32[n,3]) and "b" (float32[n,3]) are missing'),
        (["-i", "c=[1]"], 'no input named "c". Its inputs are "a" and "b"'),
        (["-i", "a=[1,2]", "--random"], "Reshape it to rank 2"),
        (["-i", "a=[[1,2],[3]]"], "rows differ in length"),
        (["-i", "a=[[1,2"], "not valid JSON"),
        (["-i", 'a=[["x"]]'], '"x" is not a value of type float32'),
        (["-i", "a=[[1,2,3],[4,5,null]]"], "at [1][2], null is not a value"),
        (["-i", "a=[[NaN]]"], '"-Infinity" in quotes'),
        (["-i", "a=[[-Infinity]]"], '"-Infinity" in quotes'),
        (["-i", "a="], "no file or value"),
        (["--random", "-o", ""], "it is empty"),
        (["-i", "a=[[1e39]]"], "is not a value of type float32"),
        (["-i", "a=" + "[" * 5000], "nested more than"),
        (["-i", "a=absent.npy"], "absent.npy: there is no such file"),
        (["-i", "a=model.onnx"], "is an ONNX model, not a .npy"),
        (["-i", "a=ints.npy", "--random"], "Convert it to float32"),
        (["-i", "a=short.npy"], "cut short"),
        (["-i", "a=objects.npy"], "pickled"),
        (["-i", "ints.npy"], "say which this is"),
        (["--random", "--dim", "m=2"], 'no free axis "m". It has "n"'),
        (["--random", "--dim", "n=-1"], "whole number"),
        (["--dim", "n=2"], "Add --random"),
        (["--random", "--output", "z"], 'no output named "z"'),
        (["--random", "-o", "model.onnx"], "folder cannot be made"),
        (["--threads", "many"], "--threads"),
        (["--bogus"], "--bogus"),
    ],
)
def test_wrong_calls(command, model, tmp_path, arguments, phrase):
    np.save(tmp_path / "ints.npy", np.zeros((1, 3), np.int32))
    np.save(tmp_path / "objects.npy", np.array([None]))
    (tmp_path / "short.npy").write_bytes(npy_bytes(ramp(2, 3))[:-1])
    result = command("run", model(ADD), *arguments, "--json", status=2)
    assert phrase in result.stderr
    assert phrase in json.loads(result.stdout)["error"]


@pytest.mark.parametrize(
    ("declared", "text", "phrase"),
    [
        *(("int8", text, "not a value of type int8") for text in ("1.5", "128", "9223372036854775808", "true")),
        ("float8e4m3fn", "-1000", "not a value of type float8e4m3fn"),
        ("float8e5m2fnuz", '"Infinity"', "not a value of type float8e5m2fnuz"),
        ("map(int64, float)", '{"1": 1, "1": 2}', 'the key "1" is given twice'),
        ("map(int64, float)", '{"1": 1, "1.0": 2}', 'the key "1" is given twice'),
    ],
)
def test_a_json_value_is_never_changed_to_fit(command, model, declared, text, phrase):
    assert phrase in command("run", model(f"g ({declared} x) => (x) {{}}"), "-i", f"x={text}", status=2).stderr


def test_an_empty_tensor_with_endless_rows_is_not_spelled_out(command, model):
    arguments = ["run", model("g (float[n, 0] x) => (x) {}"), "--random", "--dim", f"n={10**13}"]
    assert command(*arguments).stdout == f"x: float32[{10**13},0]\n  []\n"
    assert "too many rows for JSON" in command(*arguments, "--json", status=2).stderr


def test_the_status_tells_a_bad_model_from_a_wrong_call(command, model, tmp_path):
    (tmp_path / "empty.onnx").touch()
    command("run", "empty.onnx", status=1)
    command("run", model("g (x) => (y) { y = Zap(x) }"), status=1)
    command("run", model(parse("g (x) => (y) { y = Conv(x, w) }", w=floats(2))), status=1)
    onnx.save(parse("g () => (w) {}", w=floats(400)), tmp_path / "split.onnx", save_as_external_data=True, location="w")
    (tmp_path / "w").unlink()
    command("run", "split.onnx", status=1)
    command("run", "absent.onnx", status=2)
    command(status=2)


def test_environment_settings(command, model):
    arguments = ["run", model(ADD), "--random"]
    assert "runs on the CPU" in command(*arguments, "--provider", "vulkan").stderr
    command(*arguments, "--provider", "vulkan", environment={"LOADSTONE_STRICT_PROVIDER": "1"}, status=2)
    assert 'LOADSTONE_ISA is "mmx"' in command(*arguments, environment={"LOADSTONE_ISA": "mmx"}, status=2).stderr
