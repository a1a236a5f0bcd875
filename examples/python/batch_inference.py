"""Runs a model over a folder of Parquet files on Ray Data, and writes each row with the model's outputs.

    pip install "ray[data]"
    python batch_inference.py model.onnx rows/ scored/ --workers 2
    python batch_inference.py model.onnx s3://bucket/rows s3://bucket/scored --address auto --workers 8 --cpus 4

Each input of the model is the column of its name, and each output becomes one, with "_output" after a name that is
taken. Their first axis is the row.
"""

from __future__ import annotations

import argparse
import math
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import ray

import loadstone as ort

Batch = dict[str, npt.NDArray[Any]]


def column_as_input(column: npt.NDArray[Any], port: ort.NodeArg) -> npt.NDArray[Any]:
    """A column of lists comes as an array of arrays, and Parquet's numbers may have another width."""
    rows = np.stack(list(column)) if column.dtype == object and np.ndim(column[0]) > 0 else column
    wanted = {"tensor(float)": np.float32, "tensor(int64)": np.int64}.get(port.type, rows.dtype)
    return rows.astype(wanted, casting="same_kind", copy=False)


class Predictor:
    """Ray makes one in each worker, and another if a worker dies."""

    def __init__(self, model: bytes | str) -> None:
        options = ort.SessionOptions()
        # By default each worker would take every processor of its machine.
        options.intra_op_num_threads = math.ceil(ray.get_runtime_context().get_assigned_resources()["CPU"])
        self.session = ort.InferenceSession(model, options)
        self.output_names = [port.name for port in self.session.get_outputs()]

    def __call__(self, batch: Batch) -> Batch:
        feed = {}
        for port in self.session.get_inputs():
            if port.name not in batch:
                raise ValueError(f'the model needs a column "{port.name}", but there are only {", ".join(batch)}.')
            feed[port.name] = column_as_input(batch[port.name], port)
        # A classifier's "label" must not overwrite the true one.
        names = [f"{name}_output" if name in batch else name for name in self.output_names]
        return batch | dict(zip(names, self.session.run(None, feed), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("source", help="a Parquet file or folder that every worker can read")
    parser.add_argument("destination", help="a new folder that every worker can write")
    parser.add_argument("--address", default="local", help="a cluster's address, or auto (default: start one here)")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--cpus", type=float, help="each worker's share (default: most of an equal one)")
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--shared-model", action="store_true", help="workers open the path, as external data needs")
    arguments = parser.parse_args()

    try:
        ort.InferenceSession(arguments.model)
    except ort.Error as error:
        parser.error(str(error))
    ray.init(arguments.address, include_dashboard=False if arguments.address == "local" else None)
    # Reading and writing need a processor too, and would wait for ever if the workers held them all.
    share = (ray.cluster_resources()["CPU"] - 1) / arguments.workers
    cpus = arguments.cpus or (math.floor(share) if share >= 1 else max(share, 0.01))
    model = str(arguments.model.absolute()) if arguments.shared_model else arguments.model.read_bytes()
    # Ray joins small files into one block, which only one worker would get, and lose whole if it died.
    rows = ray.data.read_parquet(arguments.source).repartition(target_num_rows_per_block=4 * arguments.batch_size)
    scored = rows.map_batches(
        Predictor,
        fn_constructor_args=(model,),
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
        num_cpus=cpus,
        batch_size=arguments.batch_size,
    )
    scored.write_parquet(arguments.destination, mode="error")


if __name__ == "__main__":
    main()
