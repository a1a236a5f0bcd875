"""examples/python/batch_inference.py beside one process that does the same."""

import tempfile

import numpy as np
import onnx
import pytest

from clients.isolation import isolated
from devtools.shell import ROOT
from doctor.files import fetched
from suite import environments
from support.build import Builder, floats
from support.compare import assert_same
from support.engines import run_loadstone, with_package
from support.native import execute

pytestmark = pytest.mark.full

EXAMPLE = ROOT / "examples" / "python" / "batch_inference.py"
ROWS = 24_000
WRITE = """
import numpy as np, pyarrow as pa, pyarrow.parquet as pq
rows = np.load("rows.npy")
for part, numbers in enumerate(np.array_split(np.arange(len(rows)), 24)):
    pq.write_table(pa.table({"id": numbers, "x0": rows[numbers].tolist()}), f"rows/{part}.parquet")
"""
READ = """
import numpy as np, pyarrow.parquet as pq, sys
table = pq.read_table("scored").sort_by("id")
np.savez("scored.npz", id=table["id"].to_numpy(), y=np.array(table[sys.argv[1]].to_pylist(), "f"))
"""


def slow_model():
    """About a third of a millisecond for each row, so that there is a midway."""
    g = Builder()
    hidden, weight = g.MatMul(g.input(floats(1, 8), ["rows", 8]), floats(8, 512)), g.constant(floats(512, 512) / 30)
    for _ in range(64):
        hidden = g.Add(hidden, g.Tanh(g.MatMul(hidden, weight)))
    return g.model(g.MatMul(hidden, floats(512, 3)))


@pytest.mark.parametrize("way", ["local", "cluster"])
def test_the_result_is_that_of_one_process(tmp_path, way):
    python, model, rows = fetched(environments.ray) / "bin" / "python", slow_model(), floats(ROWS, 8)
    onnx.save(model, tmp_path / "model.onnx")
    np.save(tmp_path / "rows.npy", rows)
    (tmp_path / "rows").mkdir()
    execute(python, "-c", WRITE, folder=tmp_path)

    cluster = [] if way == "local" else [ROOT / "tests" / "clients" / "projects" / "ray_cluster.py"]
    places = [tmp_path / name for name in ("model.onnx", "rows", "scored")]
    # The path of a socket must be short. The second setting keeps Ray to the loopback address.
    with tempfile.TemporaryDirectory() as short:
        settings = with_package(RAY_TMPDIR=short, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0, RAY_USAGE_STATS_ENABLED=0)
        # Its two dozen processes would each compile the standard library.
        settings["PYTHONDONTWRITEBYTECODE"] = ""
        result = execute(*isolated(), python, *cluster, EXAMPLE, *places, environment=settings, folder=tmp_path)
    assert ("replaced: True" in result.stdout) == (way == "cluster")

    execute(python, "-c", READ, model.graph.output[0].name, folder=tmp_path)
    with np.load(tmp_path / "scored.npz") as scored:
        assert_same([scored["id"], scored["y"]], [np.arange(ROWS), *run_loadstone(model, {"x0": rows})])
