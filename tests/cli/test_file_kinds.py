"""A file of the wrong kind is called what it is, and a command that fails leaves earlier outputs whole."""

import gzip
import io
import pickle
import subprocess
import zipfile

import numpy as np
import onnx
import pytest

from support.build import parse

MODEL = parse("g (float[n] x) => (a, b) { a = Neg(x) \n b = Abs(x) }")
X = np.float32([1, 2])


def written_by(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(buffer):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")


NPY = written_by(lambda buffer: np.save(buffer, X))
TENSOR = onnx.numpy_helper.from_array(X).SerializeToString()
FOREIGN = {
    "CSV": b"a,b\n1,2\n",
    "such as CSV": "1;2\r\n3;4\r\n".encode("utf-16"),
    "text": b"1 2\n3 4\n",
    "web page": b"\n<!DOCTYPE html>",
    "PNG": b"\x89PNG\r\n\x1a\n" + bytes(20),
    "WAV": b"RIFF\x24\0\0\0WAVEfmt ",
    "gzip": gzip.compress(NPY, mtime=0),
    "pickle": pickle.dumps(X),
    "zip archive": written_by(workbook),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
}


@pytest.fixture(autouse=True)
def model(tmp_path):
    onnx.save(MODEL, tmp_path / "m.onnx")


@pytest.mark.parametrize("kind", FOREIGN)
def test_as_a_model_as_an_input_and_for_doctor(command, tmp_path, kind):
    (tmp_path / "file").write_bytes(FOREIGN[kind])
    results = [command("run", "file", status=1), command("run", "m.onnx", "-i", "x=file", status=2)]
    for result in [*results, command("doctor", "file", status=None)]:
        assert kind in result.stderr + result.stdout
        assert "damaged" not in result.stderr + result.stdout


def test_onnx_files_in_the_wrong_place(command, tmp_path):
    (tmp_path / "x.pb").write_bytes(TENSOR)
    (tmp_path / "m.txt").write_text(str(MODEL))
    assert "is an ONNX tensor, not" in command("run", "x.pb", status=1).stderr
    assert "written out as text" in command("run", "m.txt", status=1).stderr
    assert "is an ONNX model, not" in command("run", "m.onnx", "-i", "m.onnx", status=2).stderr
    assert "is an ONNX model, and doctor" in command("doctor", "m.onnx", status=2).stderr
    (tmp_path / "m.onnx").rename(tmp_path / "libm1.so")
    assert "the wrong kind of file; it is an ONNX model" in command("doctor", "libm1.so", status=1).stdout


@pytest.mark.parametrize(
    "content", [b" [1, 2]\n", "[1,2]".encode("utf-16"), NPY, TENSOR], ids=["json", "utf-16", "npy", "pb"]
)
@pytest.mark.parametrize("name", ["x.txt", "x.json", "-", "/dev/stdin"])
def test_an_inputs_format_is_told_from_its_content(build_folder, tmp_path, content, name):
    for file in ("x.txt", "x.json"):
        (tmp_path / file).write_bytes(content)
    arguments = [build_folder / "bin" / "loadstone", "run", "m.onnx", "-i", f"x={name}", "--output", "a"]
    result = subprocess.run(arguments, cwd=tmp_path, input=content, capture_output=True)
    assert result.stdout == b"a: float32[2]\n  [-1.0,-2.0]\n", result.stderr


def test_json_with_a_comment_is_not_called_a_table(command, tmp_path):
    (tmp_path / "x.json").write_text("// a note\n[1, 2]")
    assert "not valid JSON" in command("run", "m.onnx", "-i", "x.json", status=2).stderr


def test_a_run_that_cannot_save_all_outputs_saves_none(command, tmp_path):
    command("run", "m.onnx", "-i", "[1,2]", "-o", "out")
    (tmp_path / "out" / "b.npy").unlink()
    (tmp_path / "out" / "b.npy").mkdir()
    assert "b.npy" in command("run", "m.onnx", "-i", "[3,4]", "-o", "out", status=2).stderr
    assert np.load(tmp_path / "out" / "a.npy").tolist() == [-1, -2]
    (tmp_path / "out" / "b.npy").rmdir()
    command("run", "m.onnx", "-i", "[3,4]", "-o", "out")
    saved = {file.name: np.load(file).tolist() for file in (tmp_path / "out").iterdir()}
    assert saved == {"a.npy": [-3, -4], "b.npy": [3, 4]}
