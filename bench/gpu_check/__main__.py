"""Tests each GPU provider against the CPU, and times it beside ONNX Runtime's CUDA provider and PyTorch.

The exit status is 0 if all is right, 1 if a provider has a fault, and 2 if there is no GPU or time ran out.
"""

from __future__ import annotations

import argparse
import os
import platform
import statistics
import sys
import time
import warnings
from pathlib import Path

import loadstone
from gpu_check import small_cases
from gpu_check.children import FOLDER, run_child
from gpu_check.engines import CPU, TF32
from gpu_check.models import MODELS
from gpu_check.timing import REFERENCE, Timing, time_model

CUDA = "CUDAExecutionProvider"
ORT = f"onnxruntime:{CUDA}"
PEERS = {ORT: "ORT's CUDA", "torch:cuda": "PyTorch"}
# Of the time. The rest is for the models.
CASES_SHARE = 0.35


class Report:
    """Each line is printed and saved at once, so that a check that is cut short leaves what it had."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.write_text("", encoding="utf-8")
        self.faults: list[str] = []
        self.omissions: list[str] = []

    def add(self, *lines: str) -> None:
        print(*lines, sep="\n", flush=True)
        with self._path.open("a", encoding="utf-8") as file:
            print(*lines, sep="\n", file=file)

    def row(self, *cells: object) -> None:
        self.add("| " + " | ".join(map(str, cells)) + " |")

    def table(self, title: str, *heads: str) -> None:
        self.add("", f"## {title}", "")
        self.row(*heads)
        self.add("|---" * len(heads) + "|")


def _short(provider: str) -> str:
    return provider.removesuffix("ExecutionProvider")


def _find_peers(report: Report) -> list[str]:
    found = []
    for engine, title in PEERS.items():
        outcome = run_child("engines", engine, seconds=30)
        report.add(f"- {title}: {f'not timed, since {outcome.failure}' if outcome.failure else outcome.messages[0]}")
        if not outcome.failure:
            found.append(engine)
    return found


def _device_of(provider: str, report: Report) -> str | None:
    """A provider that is listed, but does not open or fails a known case, is a fault."""
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        session = loadstone.InferenceSession(FOLDER / "models" / "probe.onnx", providers=[provider])
    report.faults += [f"{_short(provider)}: {warning.message}" for warning in seen]
    return session.get_provider_options().get(provider, {}).get("device_name")


def _check_cases(report: Report, providers: list[str], step: int, seconds: float) -> None:
    report.table("Small cases", "Provider", "Right on the GPU", "Wrong", "Left to the CPU", "Not run")
    for provider in providers:
        tally = small_cases.check(provider, step, seconds / len(providers))
        report.row(_short(provider), tally.passed, len(tally.faults), tally.left_to_cpu, tally.not_run)
        report.faults += [f"{_short(provider)}, {fault}" for fault in tally.faults]
        if tally.not_run:
            report.omissions.append(f"{_short(provider)}: {tally.not_run} small cases")


def _title_of(engine: str) -> str:
    plain = engine.removesuffix(TF32)
    title = "Our CPU" if plain == REFERENCE else PEERS.get(plain) or _short(plain.removeprefix("loadstone:"))
    return title + " with TF32" * engine.endswith(TF32)


def _cells_of(timing: Timing, peer: Timing | None) -> list[object]:
    figures = timing.figures
    megabytes = (figures["device_bytes"] or figures.get("peak_bytes", 0)) / 1e6
    return [
        f"{1e3 * figures['latency']:.2f}" + (" (disagrees)" if timing.problem else ""),
        f"{peer.figures['latency'] / figures['latency']:.2f}" if peer and peer.figures else "",
        *(f"{figures['first']:.1f}", f"{megabytes:.0f}" if megabytes else "", figures.get("parts", "")),
        f"{timing.disagreement:.1e}",
    ]


def _time_models(report: Report, providers: list[str], peers: list[str], options: argparse.Namespace) -> None:
    heads = ("Latency, ms", "Times ORT's speed", "First result, s", "Device memory, MB", "Partitions", "Disagreement")
    report.table("Models and kernels", "Model", "Engine", *heads)
    ours = [f"loadstone:{provider}" for provider in providers]
    # ORT's default is with TF32, and ours is without.
    engines = [*ours, *peers, *(engine + TF32 for engine in (*ours, *peers) if engine.endswith(CUDA))]
    ratios: dict[str, list[float]] = {engine: [] for engine in ours}
    remarks = []
    for name in options.models or MODELS:
        title = f"{MODELS[name].title}, {MODELS[name].dtype}"
        timings = (
            time_model(name, engines, options.small, options.deadline) if time.monotonic() < options.deadline else {}
        )
        for engine, timing in timings.items():
            peer = timings.get(ORT + TF32 * engine.endswith(TF32))
            if timing.figures:
                report.row(title, _title_of(engine), *_cells_of(timing, peer))
                if engine in ours and peer and peer.figures and not MODELS[name].is_kernel:
                    ratios[engine].append(peer.figures["latency"] / timing.figures["latency"])
            if not timing.problem or (not timing.figures and time.monotonic() >= options.deadline):
                continue
            if engine.startswith("loadstone"):
                report.faults.append(f"{_title_of(engine)}, {title}: {timing.problem}")
            else:
                remarks.append(f"- {_title_of(engine)}, {title}: {timing.problem}")
        if time.monotonic() >= options.deadline:
            report.omissions += [f"{_title_of(x)}: {title}" for x in ours if x not in timings or not timings[x].figures]
    for engine, own in ratios.items():
        if own:
            mean = statistics.geometric_mean(own)
            remarks.append(
                f"- {_title_of(engine)}: {mean:.2f} times ORT's speed on {len(own)} models, at least {min(own):.2f}"
            )
    if remarks:
        report.add("", *remarks)


def main() -> int:
    start = time.monotonic()
    parser = argparse.ArgumentParser(prog="python -m gpu_check", description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=MODELS, metavar="NAME", help=f"only these of: {', '.join(MODELS)}"
    )
    parser.add_argument("--small", action="store_true", help="use tiny models, as a software device needs")
    parser.add_argument("--step", type=int, default=1, help="take one small case in this many, or none with 0")
    parser.add_argument("--minutes", type=float, default=7.5, help="stop after this long (default: %(default)s)")
    parser.add_argument("--report", type=Path, default=FOLDER / "report.md", help="default: report.md in this folder")
    options = parser.parse_args()
    options.deadline = start + 60 * options.minutes
    if options.step < 0:
        parser.error("--step cannot be negative.")

    providers = [name for name in loadstone.get_available_providers() if name != CPU]
    if not providers:
        print(f"error: this machine has no GPU that Loadstone can use. Copy {FOLDER} to one that has.", file=sys.stderr)
        return 2
    report = Report(options.report)
    report.add(
        "# GPU check", "", f"- Loadstone {loadstone.__version__} on {platform.platform()}, with {os.cpu_count()} cores"
    )
    for provider in list(providers):
        if device := _device_of(provider, report):
            report.add(f"- {_short(provider)}: {device}")
        else:
            providers.remove(provider)
    peers = _find_peers(report)
    if options.small:
        report.add("- The models are tiny, so their times say nothing of the real ones'.")
    if options.step:
        _check_cases(report, providers, options.step, 60 * options.minutes * CASES_SHARE)
    _time_models(report, providers, peers, options)
    for title, lines in (("Faults", report.faults), ("Not run, for lack of time", report.omissions)):
        if lines:
            report.add("", f"## {title}", "", *(f"- {line}" for line in lines))
    report.add("", f"Faults: {len(report.faults)}. It took {time.monotonic() - start:.0f} s.")
    return 1 if report.faults else 2 if report.omissions else 0


if __name__ == "__main__":
    sys.exit(main())
