"""Times a GPU provider beside Loadstone on the CPU and, on an NVIDIA GPU, ONNX Runtime's CUDA provider."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import report
from cases import Case
from measuring import measure_engines
from workers import ORT_CUDA, OURS, describe_machine

NVIDIA = 0x10DE
ENGINES = {"cuda": f"{OURS}-CUDA", "vulkan": f"{OURS}-Vulkan"}
HEADING = "| Model | Latency, ms | Times our CPU | Times ORT's CUDA | First result, ms |\n|---|--:|--:|--:|--:|"


def _printed_by_command(*arguments: str | Path) -> Any:
    command = Path(os.environ["LOADSTONE_BUILD"]) / "bin" / "loadstone"
    return json.loads(subprocess.run([command, *arguments, "--json"], stdout=subprocess.PIPE, check=False).stdout)


def _device_for(case: Case, provider: str) -> Any:
    name = _printed_by_command("inspect", case.model(), "--provider", provider)["placement"]["device"]
    found = _printed_by_command("doctor")["cuda" if provider == "cuda" else "gpus"]["devices"]
    for device in found:
        if device["name"] == name:
            return {"kind": "software" if name.startswith("Simulated") else "discrete", "vendor_id": NVIDIA} | device
    raise SystemExit(f"error: {provider} has no GPU to time.")


def _row(case: Case, engine: str, peers: tuple[str, ...], rounds: int) -> str:
    result = measure_engines(case, len(os.sched_getaffinity(0)), rounds, engine, peers)
    if result is None:
        return report.line(case.name, "Runs on the CPU, or disagrees", "", "", "")
    ratios = (result.times_speed_of(peer) for peer in (OURS, ORT_CUDA))
    return report.line(
        case.name,
        report.milliseconds(statistics.median(result.rounds[engine])),
        *(f"{ratio:.2f}" if ratio else "" for ratio in ratios),
        report.milliseconds(result.first_result[engine]),
    )


def compare(cases: Sequence[Case], provider: str, rounds: int, write: bool) -> None:
    device = _device_for(cases[0], provider)
    if device["kind"] == "software":
        if write:
            raise SystemExit("error: a software device's times say nothing of a GPU's, so they are not written.")
        print("This is a software device. Its times say nothing of a GPU's.")
    peers = (OURS, ORT_CUDA) if device["vendor_id"] == NVIDIA else (OURS,)
    lines = [f"{device['name']} through {provider}, with {describe_machine()}, {rounds} rounds.\n", HEADING]
    print(*lines, sep="\n", flush=True)
    for case in cases:
        lines.append(_row(case, ENGINES[provider], peers, rounds))
        print(lines[-1], flush=True)
    if write:
        report.write_section("gpu", "\n".join(lines))
