"""Times ever-new shapes, large graphs, callers that share a session, and an idle one."""

from __future__ import annotations

import argparse
import itertools
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import report
from suite import inputs, models
from workers import ORT, OURS, describe_machine, save_feed, start_worker

ROUNDS = 7
STREAMS: dict[str, tuple[Callable[[], Path], Callable[[int], inputs.Feed]]] = {
    "MiniLM, 4 to 43 tokens": (models.minilm, lambda step: inputs.tokens(1, 4 + step)),
    "distilgpt2, 1 to 40 past tokens": (
        models.distilgpt2,
        lambda step: inputs.text_step(np.array([[995]]), _cache(1 + step)),
    ),
    "PP-OCR recognizer, 32 to 188 pixels wide": (
        lambda: models.pp_ocr("rec"),
        lambda step: inputs.page(48, 32 + 4 * step),
    ),
    "Silero VAD, batches of 1 to 40": (models.silero_vad, lambda step: inputs.audio_chunk(1 + step)),
}
STREAM_LENGTH = 40


def _cache(past: int) -> inputs.Feed:
    names = [f"past_key_values.{layer}.{part}" for layer in range(6) for part in ("key", "value")]
    return dict.fromkeys(names, np.full((1, 12, past, 64), 0.1, np.float32))


def new_shapes(folder: Path) -> Iterator[str]:
    """Each round has new processes, since ONNX Runtime remembers every shape."""
    (folder / "stream").mkdir()
    for title, (model, feed) in STREAMS.items():
        save_feed(folder / "inputs.npz", feed(STREAM_LENGTH))
        for number, step in enumerate(np.random.default_rng(0).permutation(STREAM_LENGTH)):
            save_feed(folder / "stream" / f"{number:02}.npz", feed(int(step)))
        for threads in (1, 2):
            ratios = []
            for _ in range(ROUNDS):
                with (
                    start_worker(OURS, model(), threads, folder) as ours,
                    start_worker(ORT, model(), threads, folder) as ort,
                ):
                    ratios.append(ort.ask("stream", folder / "stream") / ours.ask("stream", folder / "stream"))
            yield report.line(
                f"New shapes: {title}, {threads} thread{'s' * (threads > 1)}",
                f"{statistics.median(ratios):.2f} times ORT's speed",
            )


def _stack_of_blocks(count: int) -> onnx.ModelProto:
    """Small blocks of attention and a feed-forward layer, spelled out for the optimizer to fuse."""
    nodes: list[onnx.NodeProto] = []
    weights = [numpy_helper.from_array(np.array([0, 0, -1]), "sizes")]

    def node(op_type: str, *operands: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op_type, operands, [f"v{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def weight(*shape: int) -> str:
        weights.append(numpy_helper.from_array(np.full(shape, 0.01, np.float32), f"w{len(weights)}"))
        return str(weights[-1].name)

    x = "x"
    for _ in range(count):
        y = node("Add", node("MatMul", node("LayerNormalization", x, weight(16)), weight(16, 16)), weight(16))
        scores = node("Softmax", node("Mul", node("MatMul", y, node("Transpose", y, perm=[0, 2, 1])), weight()))
        x = node("Add", x, node("Reshape", node("MatMul", scores, y), "sizes"))
        y = node("MatMul", x, weight(16, 16))
        x = node("Add", node("Tanh", node("Mul", y, node("Sigmoid", y))), x)
    ports = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, "length", 16]) for name in ("x", x)]
    graph = helper.make_graph(nodes, "blocks", ports[:1], ports[1:], weights)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def large_graphs(folder: Path) -> Iterator[str]:
    save_feed(folder / "inputs.npz", {"x": np.ones((1, 4, 16), np.float32)})
    graphs = [_stack_of_blocks(count) for count in (20, 200, 2000)]
    times: list[list[float]] = [[] for _ in graphs]
    for number, graph in enumerate(graphs):
        onnx.save(graph, folder / f"{number}.onnx")
    for number in [*range(len(graphs))] * ROUNDS:
        with start_worker(OURS, folder / f"{number}.onnx", 1, folder) as worker:
            times[number].append(worker.first_result)
    for graph, (small, large) in zip(graphs[1:], itertools.pairwise(map(statistics.median, times)), strict=True):
        yield report.line(
            f"First result with {len(graph.graph.node):,} nodes",
            f"{1e3 * large:.0f} ms, which is {large / small:.1f} times that with a tenth of them",
        )


def shared_sessions(folder: Path) -> Iterator[str]:
    for title, model, feed in (
        ("MiniLM, 1x16", models.minilm(), inputs.tokens(1, 16)),
        ("ResNet-50", models.resnet50(), inputs.images(1, 224, 224)),
    ):
        save_feed(folder / "inputs.npz", feed)
        with ExitStack() as stack:
            workers = [stack.enter_context(start_worker(OURS, model, 1, folder)) for _ in range(2)]
            shares = []
            for _ in range(ROUNDS):
                together = workers[0].ask("throughput", 0.5, 2)
                for worker in workers:
                    worker.send("throughput", 0.5, 1)
                shares.append(together / sum(worker.answer() for worker in workers))
        yield report.line(
            f"Two callers of one session: {title}", f"{statistics.median(shares):.2f} of two processes' throughput"
        )


def idle_sessions(folder: Path) -> Iterator[str]:
    save_feed(folder / "inputs.npz", inputs.tokens(1, 16))
    used = []
    for engine in (OURS, ORT):
        with start_worker(engine, models.minilm(), 2, folder) as worker:
            used.append(f"{1e3 * worker.ask('idle', 3):.1f}")
    yield report.line(
        "Processor time in 3 idle seconds, from 10 ms after a run on 2 threads", f"{used[0]} ms, and ORT {used[1]} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="put the results into the performance page")
    options = parser.parse_args()
    lines = [f"{describe_machine()}.\n\n| Measure | Result |\n|---|---|"]
    print(lines[0], flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for measure in (new_shapes, large_graphs, shared_sessions, idle_sessions):
            for line in measure(Path(folder)):
                lines.append(line)
                print(line, flush=True)
    if options.write:
        report.write_section("scaling", "\n".join(lines))


if __name__ == "__main__":
    main()
