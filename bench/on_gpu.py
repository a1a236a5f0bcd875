"""Times the Vulkan provider beside Loadstone on the CPU and, on an NVIDIA GPU, ONNX Runtime's CUDA provider."""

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
from workers import ORT_CUDA, OURS, VULKAN, describe_machine

NVIDIA = 0x10DE
HEADING = "| Model | Latency, ms | Times our CPU | Times ORT's CUDA | First result, ms |\n|---|--:|--:|--:|--:|"


def _printed_by_command(*arguments: str | Path) -> Any:
    command = Path(os.environ["LOADSTONE_BUILD"]) / "bin" / "loadstone"
    return json.loads(subprocess.run([command, *arguments, "--json"], stdout=subprocess.PIPE, check=False).stdout)


def _device_for(case: Case) -> Any:
    name = _printed_by_command("inspect", case.model(), "--provider", "vulkan")["placement"]["device"]
    if name is None:
        raise SystemExit("error: there is no GPU to time.")
    return next(device for device in _printed_by_command("doctor")["gpus"]["devices"] if device["name"] == name)


def _row(case: Case, peers: tuple[str, ...], rounds: int) -> str:
    result = measure_engines(case, len(os.sched_getaffinity(0)), rounds, VULKAN, peers)
    if result is None:
        return report.line(case.name, "Runs on the CPU, or disagrees", "", "", "")
    ratios = (result.times_speed_of(peer) for peer in (OURS, ORT_CUDA))
    return report.line(
        case.name,
        report.milliseconds(statistics.median(result.rounds[VULKAN])),
        *(f"{ratio:.2f}" if ratio else "" for ratio in ratios),
        report.milliseconds(result.first_result[VULKAN]),
    )


def compare(cases: Sequence[Case], rounds: int, write: bool) -> None:
    device = _device_for(cases[0])
    if device["kind"] == "software":
        if write:
            raise SystemExit("error: a software device's times say nothing of a GPU's, so they are not written.")
        print("This is a software device. Its times say nothing of a GPU's.")
    peers = (OURS, ORT_CUDA) if device["vendor_id"] == NVIDIA else (OURS,)
    lines = [f"{device['name']}, with {describe_machine()}, {rounds} rounds.\n", HEADING]
    print(*lines, sep="\n", flush=True)
    for case in cases:
        lines.append(_row(case, peers, rounds))
        print(lines[-1], flush=True)
    if write:
        report.write_section("gpu", "\n".join(lines))
