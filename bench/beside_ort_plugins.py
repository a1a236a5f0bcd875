"""Runs the suite on vendors' plug-ins, hosted by Loadstone and by ONNX Runtime. docs/plugins.md has the method."""

from __future__ import annotations

import argparse
import json
import math
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path

import cases
import report
from devtools.shell import ROOT, job_count
from suite import plugins
from suite.agreement import TOLERANCE, disagreement
from workers import ORT, OURS, Worker, WorkerEndedError, describe_machine, outputs_of, save_feed, start_worker

PLUGINS = (plugins.GGML, plugins.WEBGPU, plugins.OPENVINO, plugins.TENSORRT_RTX)
HEADING = (
    "| Plug-in | Model | Nodes left, here / ORT | Taken only under ORT | Disagreement | ms | Times ORT |\n"
    "|---|---|--:|--:|--:|--:|--:|"
)


def _nodes(engine: str, folder: Path, side: str) -> list[str]:
    return [name for name, _ in json.loads((folder / f"{engine}.json").read_text(encoding="utf-8"))[side]]


def _latency(worker: Worker) -> float:
    """NaN if it has crashed."""
    try:
        return worker.ask("latency", 0.3)
    except WorkerEndedError:
        return math.nan


def _speed(times: list[tuple[float, float]]) -> tuple[str, str]:
    if not times:
        return "", ""
    if crashed := [host for host, last in zip(("here", "under ORT"), times[-1], strict=True) if math.isnan(last)]:
        return "", f"A later run crashes {' and '.join(crashed)}"
    ratio = statistics.median(other / own for own, other in times)
    return report.milliseconds(statistics.median(own for own, _ in times)), f"{ratio:.2f}"


def _compare(plugin: plugins.Plugin, case: cases.Case, folder: Path, rounds: int) -> str | None:
    """None if the plug-in does not run the model under ONNX Runtime, or takes none of it."""
    save_feed(folder / "inputs.npz", case.feed())
    with ExitStack() as running:
        try:
            theirs = running.enter_context(start_worker(ORT, case.model(), job_count(), folder, plugin))
        except WorkerEndedError:
            return None
        if not (taken := set(_nodes(ORT, folder, "taken"))):
            return None
        try:
            ours = running.enter_context(start_worker(OURS, case.model(), job_count(), folder, plugin))
        except WorkerEndedError:
            return report.line(plugin.name, case.name, "fails", *[""] * 4)
        times = [(_latency(ours), _latency(theirs)) for _ in range(rounds)]
    worst = max(map(disagreement, outputs_of(OURS, folder), outputs_of(ORT, folder)))
    left = _nodes(OURS, folder, "left")
    return report.line(
        plugin.name,
        case.name,
        f"{len(left)} / {len(_nodes(ORT, folder, 'left'))}",
        len(taken.intersection(left) - {""}),
        f"{worst:.0e}" if 0 < worst <= TOLERANCE else f"{worst:.2g}",
        *_speed(times),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plugin", default="", help="a part of the plug-ins' names")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the models' names")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--write", action="store_true", help="put the results into the page on plug-ins")
    options = parser.parse_args()
    lines, notes = [f"{describe_machine()}, {options.rounds} rounds.\n", HEADING], []
    print(*lines, sep="\n")
    chosen = [case for case in cases.SUITE if any(part in case.name for part in options.only)]
    for plugin in (plugin for plugin in PLUGINS if options.plugin in plugin.name):
        count = len(lines)
        for case in chosen:
            with tempfile.TemporaryDirectory() as folder:
                if line := _compare(plugin, case.checked_as or case, Path(folder), options.rounds):
                    lines.append(line)
                    print(line, flush=True)
        notes.append(f"{plugin.name} {len(lines) - count}")
    lines.append(f"\nCases that each runs under ORT on this machine, of {len(chosen)}: {', '.join(notes)}.")
    print(lines[-1])
    if options.write:
        report.write_section("plugins", "\n".join(lines), ROOT / "docs" / "plugins.md")


if __name__ == "__main__":
    main()
