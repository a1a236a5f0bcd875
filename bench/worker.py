"""Runs one engine on one model, in a process of its own: worker.py ENGINE MODEL INPUTS THREADS OUTPUTS [PLUG-IN]

It loads the model, runs it once, saves the outputs, and prints the seconds that this took. Then it answers each line
of standard input with a number:

    latency SECONDS           the median seconds of a run, over that long
    throughput SECONDS N      the runs per second of N callers together, over that long
    stream FOLDER             the seconds of one run on each feed in the folder
    idle SECONDS              the processor seconds that it uses in that long, from 10 ms after a run
    memory                    its peak bytes
"""

from __future__ import annotations

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

Run = Callable[[dict[str, Any]], list[Any]]


def with_ort_api(engine: Any, model: str, threads: int, provider: str) -> Run:
    """By default, CUDA would round the factors of float32 products to 10 bits."""
    options = engine.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    name, settings = f"{provider}ExecutionProvider", {"use_tf32": 0} if provider == "CUDA" else {}
    session = engine.InferenceSession(model, options, providers=[(name, settings)])
    if session.get_providers()[0] != name:
        raise SystemExit(f"{name} does not run this model.")
    return lambda feed: session.run(None, feed)


def with_plugin(engine: Any, model: str, threads: int, library: str, record: Path) -> Run:
    """Writes the names of the nodes that the plug-in takes, and of those that it leaves."""
    engine.register_execution_provider_library("plugin", library)
    devices = [device for device in engine.get_ep_devices() if device.ep_metadata.get("library_path")]
    if not devices:
        raise SystemExit("the plug-in finds no device.")
    options = engine.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    options.add_provider_for_devices(devices[:1], {})
    session = engine.InferenceSession(model, options, enable_fallback=False)
    nodes: dict[str, list[tuple[str, str]]] = {"taken": [], "left": []}
    for part in session.get_provider_graph_assignment_info():
        side = "taken" if part.ep_name == devices[0].ep_name else "left"
        nodes[side] += [(node.name, node.op_type) for node in part.get_nodes()]
    record.write_text(json.dumps(nodes), encoding="utf-8")
    return lambda feed: session.run(None, feed)


def with_openvino(engine: Any, model: str, threads: int) -> Run:
    """By default, it would compute in bfloat16 where it can, and round activations and caches to bytes."""
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "KV_CACHE_PRECISION": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    }
    request = engine.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda feed: list(request.infer(feed, share_inputs=True, share_outputs=True).values())


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class Requests:
    def __init__(self, run: Run, feed: dict[str, Any]) -> None:
        self._run, self._feed = run, feed

    def _times(self, duration: float) -> list[float]:
        times: list[float] = []
        end = time.perf_counter() + duration
        while not times or time.perf_counter() < end:
            times.append(seconds_of(lambda: self._run(self._feed)))
        return times

    def latency(self, duration: str) -> float:
        # The first run wakes the threads and refills the caches, which matters little to a long one.
        (first,) = self._times(0)
        return first if first > float(duration) else statistics.median(self._times(float(duration)))

    def throughput(self, duration: str, callers: str) -> float:
        with ThreadPoolExecutor(int(callers)) as pool:
            return sum(len(times) / sum(times) for times in pool.map(self._times, [float(duration)] * int(callers)))

    def stream(self, folder: str) -> float:
        feeds = [dict(np.load(file)) for file in sorted(Path(folder).glob("*.npz"))]
        return seconds_of(lambda: [len(self._run(feed)) for feed in feeds])

    def idle(self, duration: str) -> float:
        self._run(self._feed)
        time.sleep(0.01)
        start = time.process_time()
        time.sleep(float(duration))
        return time.process_time() - start

    def memory(self) -> float:
        """The process's own high-water mark. That of getrusage would include its parent's at the fork."""
        lines = Path("/proc/self/status").read_text(encoding="utf-8").splitlines()
        return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("VmHWM:"))


def main(engine_name: str, model: str, inputs: str, threads: str, outputs: str, plugin: str = "") -> None:
    module, _, provider = engine_name.partition("-")
    engine = importlib.import_module(module)
    if provider == "CUDA":
        engine.preload_dlls()
    if module != "openvino":
        engine.InferenceSession  # noqa: B018 (Loadstone imports its parts at first need, which is no part of a load.)
    feed = dict(np.load(inputs))

    start = time.perf_counter()
    if module == "openvino":
        run = with_openvino(engine, model, int(threads))
    elif plugin:
        run = with_plugin(engine, model, int(threads), plugin, Path(outputs).with_suffix(".json"))
    else:
        run = with_ort_api(engine, model, int(threads), provider or "CPU")
    results = run(feed)
    first_result = time.perf_counter() - start
    np.savez(outputs, *results)
    del results
    print(first_result, flush=True)

    requests = Requests(run, feed)
    for line in sys.stdin:
        name, *arguments = line.rstrip("\n").split("\t")
        print(getattr(requests, name)(*arguments), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
