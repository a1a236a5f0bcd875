"""Makes the files that a build of Loadstone leaves with its users, for later builds to open.

    PYTHONPATH=BUILD/python:tests:scripts python tests/compatibility/make_files.py BUILD FOLDER

Each .zip holds an application before/ and after/ a change. The libraries in them are stubs without code.
"""

import pickle
import shutil
import subprocess
import sys
import tempfile
import zipfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import onnx

import loadstone
from doctor.files import put
from doctor.pe_files import pe_file
from support.build import parse
from support.venvs import description

NEGATION = parse("g (float[batch, 3] x) => (float[batch, 3] y) { y = Neg(x) }")
ADDITION = parse("g (float[batch, 3] x) => (float[batch, 3] y) { y = Add(x, w) }", w=np.float32([1, 1, 1]))
# A session pickles its model's absolute path. This one is in the current folder of whoever unpickles it.
PORTABLE_PATH = "/proc/self/cwd/weights.onnx"


def application_to_fix(folder):
    put(folder / "app.exe", pe_file(["a.dll"], program=True))
    put(folder / "a.dll", b"cut short")
    put(folder / "spare" / "a.dll", pe_file(["bé 100%.dll"]))
    put(folder / "spare" / "bé 100%.dll", pe_file())
    return ["doctor", folder / "app.exe", "--fix", "--yes"]


def application_to_swap(folder):
    put(folder / "app.exe", pe_file({"onnxruntime.dll": ["OrtGetApiBase"]}, program=True))
    put(folder / "onnxruntime.dll", pe_file(exports=["OrtGetApiBase"], version="1.20.1.0"))
    ours = put(Path("release", "onnxruntime.dll"), pe_file(exports=["OrtGetApiBase", "LoadstoneGetVersion"]))
    return ["swap", folder, "--from", ours.parent, "--yes"]


def environment_to_swap(folder):
    packages = folder / "lib" / "python3.12" / "site-packages"
    put(folder / "pyvenv.cfg", "version = 3.12.0\n")
    put(packages / "onnxruntime" / "__init__.py", "")
    for name, version in (("onnxruntime", "1.17.3"), ("loadstone", "0.1.0")):
        put(packages / f"{name}-{version}.dist-info" / "METADATA", description(name, version, []))
    return ["swap", folder, "--yes"]


def record_change(command, prepare, archive_path):
    work = Path(archive_path.stem)
    arguments = prepare(work / "after")
    shutil.copytree(work / "after", work / "before")
    subprocess.run([command, *arguments], check=True)
    with zipfile.ZipFile(archive_path, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(work.rglob("*")):
            archive.write(path, path.relative_to(work))


def objects_to_pickle():
    options = loadstone.SessionOptions()
    options.intra_op_num_threads = 2
    options.graph_optimization_level = loadstone.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.logid = "pickled"
    options.add_session_config_entry("loadstone.memory_limit", "500000000")
    options.add_free_dimension_override_by_name("batch", 1)
    options.add_initializer("w", loadstone.OrtValue.ortvalue_from_numpy(np.float32([10, 20, 30])))

    # NumPy has no bfloat16, so this initializer is stored in another form. Its elements are 1, 2 and 3.
    narrow = loadstone.SessionOptions()
    bits = np.uint16([0x3F80, 0x4000, 0x4040])
    narrow.add_initializer("w", loadstone.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16))
    widening = parse("g (float[batch, 3] x) => (y) <bfloat16[3] w = {0, 0, 0}> { v = Cast<to = 1>(w) y = Add(x, v) }")

    external = onnx.ModelProto()
    external.CopyFrom(ADDITION)
    onnx.external_data_helper.set_external_data(external.graph.initializer[0], "w.bin")
    external.graph.initializer[0].ClearField("raw_data")
    in_memory = loadstone.SessionOptions()
    in_memory.add_external_initializers_from_files_in_memory(["w.bin"], [np.float32([4, 5, 6]).tobytes()], [12])

    gpu = [("VulkanExecutionProvider", {"place_all": 1})]
    return {
        "options": options,
        "session_from_path": loadstone.InferenceSession(PORTABLE_PATH),
        "session_with_options": loadstone.InferenceSession(ADDITION.SerializeToString(), options),
        "session_with_bfloat16": loadstone.InferenceSession(widening.SerializeToString(), narrow),
        "session_with_external_data": loadstone.InferenceSession(external.SerializeToString(), in_memory),
        "session_on_gpu": loadstone.InferenceSession(ADDITION.SerializeToString(), providers=gpu),
    }


def main(build, folder):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        changes = {"fix": application_to_fix, "swap": application_to_swap, "swap_python": environment_to_swap}
        for name, prepare in changes.items():
            record_change(build / "bin" / "loadstone", prepare, folder / f"{name}.zip")
        onnx.save(ADDITION, "weights.onnx")
        for name, value in objects_to_pickle().items():
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(value))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
