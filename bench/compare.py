"""Times Loadstone beside ONNX Runtime. docs/performance.md describes the method."""

from __future__ import annotations

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import numpy as np

import loadstone
from devtools.shell import ROOT
from suite import inputs, models
from suite.wheels import Unavailable

ENGINES = ("loadstone", "onnxruntime")
STARTS = 3
ROUND_SECONDS = 0.25
# ONNX Runtime's idle threads spin for some tens of milliseconds, which would slow the other engine.
PAUSE_SECONDS = 0.1
PAGE = ROOT / "docs" / "performance.md"


@dataclass(frozen=True)
class Case:
    name: str
    model: Callable[[], Path]
    feed: Callable[[], inputs.Feed]


CASES = (
    Case("MiniLM, 1x16 tokens", models.minilm, lambda: inputs.tokens(1, 16)),
    Case("MiniLM, 8x128 tokens", models.minilm, lambda: inputs.tokens(8, 128)),
    Case("ResNet-50, 224x224", models.resnet50, lambda: inputs.images(1, 224, 224)),
    Case("Silero VAD, one chunk", models.silero_vad, lambda: inputs.audio_chunk(1)),
)


class Worker:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.first_result = self._answer()

    def ask(self, request: object) -> float:
        time.sleep(PAUSE_SECONDS)
        print(request, file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> float:
        line = self._process.stdout.readline() if self._process.stdout else ""
        if not line:
            raise SystemExit("error: a worker ended early.")
        return float(line)


@contextmanager
def start_worker(engine: str, model: Path, threads: int, folder: Path) -> Iterator[Worker]:
    script = Path(__file__).with_name("worker.py")
    command = [sys.executable, script, engine, model, folder / "inputs.npz", threads, folder / f"{engine}.npz"]
    # NumPy's own thread pool would spin beside the engine's while the model loads.
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}
    time.sleep(PAUSE_SECONDS)
    with subprocess.Popen(
        [str(part) for part in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        yield Worker(process)


def largest_disagreement(case: str, folder: Path) -> float:
    """Ends the program unless the outputs agree."""
    ours, theirs = (np.load(folder / f"{engine}.npz") for engine in ENGINES)
    worst = max(inputs.disagreement(ours[name], theirs[name]) for name in theirs)
    if worst > inputs.TOLERANCE:
        raise SystemExit(f"error: {case}: the outputs differ by {worst:.2g} of the largest value.")
    return worst


def measure(case: Case, threads: int, rounds: int, folder: Path) -> str:
    """Returns the case's row of the table."""
    model = case.model()
    np.savez(folder / "inputs.npz", allow_pickle=False, **case.feed())
    starts: dict[str, list[float]] = {engine: [] for engine in ENGINES}
    for engine in ENGINES * STARTS:
        with start_worker(engine, model, threads, folder) as worker:
            starts[engine].append(worker.first_result)
    largest_disagreement(case.name, folder)

    times: dict[str, list[float]] = {engine: [] for engine in ENGINES}
    with ExitStack() as stack:
        workers = {engine: stack.enter_context(start_worker(engine, model, threads, folder)) for engine in ENGINES}
        for number in range(rounds):
            for engine in ENGINES if number % 2 == 0 else reversed(ENGINES):
                times[engine].append(workers[engine].ask(ROUND_SECONDS))
        memory = [workers[engine].ask("memory") for engine in ENGINES]

    ratios = [theirs / ours for ours, theirs in zip(*times.values(), strict=True)]
    low, middle, high = statistics.quantiles(ratios, n=4)
    cells = [
        case.name,
        str(threads),
        " / ".join(f"{1e3 * statistics.median(times[engine]):.3g}" for engine in ENGINES),
        f"**{middle:.2f}** ({low:.2f} to {high:.2f})",
        " / ".join(f"{1e3 * statistics.median(starts[engine]):.0f}" for engine in ENGINES),
        " / ".join(f"{peak / 1e6:.0f}" for peak in memory),
    ]
    return f"| {' | '.join(cells)} |"


def describe_machine() -> str:
    facts = dict(
        re.findall(r"^(model name|cpu family|model)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    )
    processor = f"{facts.get('model name', 'unknown')} (family {facts.get('cpu family')}, model {facts.get('model')})"
    return (
        f"{processor}, {len(os.sched_getaffinity(0))} cores, {loadstone.get_instruction_set()} kernels. "
        f"Loadstone {loadstone.__version__} / ONNX Runtime {metadata.version('onnxruntime')}"
    )


def heading(rounds: int) -> str:
    return (
        f"{describe_machine()}, {rounds} rounds.\n\n"
        "| Model | Threads | Latency, ms | Times ORT's speed | First result, ms | Peak memory, MB |\n"
        "|---|--:|--:|--:|--:|--:|"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="run the cases whose name contains this")
    parser.add_argument("--rounds", type=int, choices=range(2, 1000), default=15, metavar="N")
    parser.add_argument("--write", action="store_true", help=f"put the table into {PAGE.relative_to(ROOT)}")
    options = parser.parse_args()
    cases = [case for case in CASES if options.only.lower() in case.name.lower()]
    if not cases:
        parser.error(f"no case matches. They are: {'; '.join(case.name for case in CASES)}")

    lines = [heading(options.rounds)]
    print(lines[0], flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            for threads in (1, 2):
                lines.append(measure(case, threads, options.rounds, Path(folder)))
                print(lines[-1], flush=True)
    if options.write:
        before, _, after = re.split(r"<!-- /?table -->\n", PAGE.read_text(encoding="utf-8"))
        table = "\n".join(lines)
        PAGE.write_text(f"{before}<!-- table -->\n{table}\n<!-- /table -->\n{after}", encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except Unavailable as reason:
        raise SystemExit(f"error: {reason}.") from None
