import numpy as np
import pytest

import loadstone
from support.build import floats, ints
from support.compare import assert_same
from support.engines import onnxruntime

PARAMETERS = {"a": floats(3, 5), "é": ints(1, 2, 3), "half": floats(1, dtype=np.float16)}


@pytest.mark.parametrize(
    ("writer", "reader"), [(loadstone, onnxruntime), (onnxruntime, loadstone), (loadstone, loadstone)]
)
def test_one_engine_reads_what_the_other_writes(tmp_path, writer, reader):
    written, path = writer.AdapterFormat(), str(tmp_path / "tuned.onnx_adapter")
    written.set_adapter_version(3)
    written.set_model_version(4)
    values = {name: writer.OrtValue.ortvalue_from_numpy(array) for name, array in PARAMETERS.items()}
    written.set_parameters(values)
    written.export_adapter(path)
    read = reader.AdapterFormat.read_adapter(path)
    assert (read.get_format_version(), read.get_adapter_version(), read.get_model_version()) == (1, 3, 4)
    assert_same([read.get_parameters()[name].numpy() for name in PARAMETERS], list(PARAMETERS.values()))


def test_strings_are_refused_and_no_file_is_left(tmp_path):
    adapter = loadstone.AdapterFormat()
    adapter.set_parameters({"w": loadstone.OrtValue.ortvalue_from_numpy(np.array(["a"]))})
    with pytest.raises(loadstone.InvalidArgument, match='"w" holds strings'):
        adapter.export_adapter(tmp_path / "tuned.onnx_adapter")
    assert not list(tmp_path.iterdir())
