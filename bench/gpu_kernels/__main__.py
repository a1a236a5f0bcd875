"""Counts what each main kernel takes, with no GPU. The exit status is 1 if one spills registers."""

from __future__ import annotations

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import report
from gpu_check.models import decoder
from gpu_kernels import nvidia, radv
from gpu_kernels.cases import CASES, Case
from gpu_kernels.launches import Launch, bytes_for_token, trace

USED_POSITIONS = 513


class Table:
    def __init__(self, *heads: str, words: int) -> None:
        self.lines = [report.line(*heads), "|---" * words + "|--:" * (len(heads) - words) + "|"]

    def add(self, *cells: object) -> None:
        self.lines.append(report.line(*cells))


def _megabytes(count: int) -> str:
    return f"{count / 1e6:.1f}"


def _add_nvidia(table: Table, case: Case, launch: Launch) -> int:
    found = nvidia.assemble(launch.ptx, case.device)
    table.add(
        *(f"{case.title}, {case.dtype}", case.device, case.shader, found.registers, found.spilled_bytes),
        *(f"{found.shared_bytes / 1024:.1f}", found.loop_instructions, found.loop_products),
        f"{32 * found.loop_instructions / (case.loop_weights * found.loop_products):.0f}" if case.loop_weights else "",
        *(_megabytes(launch.bytes_once), _megabytes(launch.bytes_by_block)),
    )
    return found.spilled_bytes


def _add_radv(table: Table, case: Case, launch: Launch) -> int:
    spills = 0
    for family in radv.FAMILIES:
        found = radv.statistics_of(launch, family)
        spills += (own := found["Spilled VGPRs"] * 4 + found["Scratch size"])
        title = f"{case.title}, {case.dtype}"
        table.add(
            title, family, case.shader, found["VGPRs"], own, f"{found['LDS size'] / 1024:.1f}", found["Instructions"]
        )
    return spills


def _add_token(table: Table, nibbles: bool, device: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        launches = trace(
            partial(decoder, small=False, nibbles=nibbles, is_prompt=False), "float16", device, Path(folder)
        )
        needed = bytes_for_token(Path(folder), USED_POSITIONS)
    once, by_block = sum(x.bytes_once for x in launches), sum(x.bytes_by_block for x in launches)
    title = "4 bits" if nibbles else "float16"
    table.add(title, device, len(launches), _megabytes(needed), f"{once / needed:.3f}", f"{by_block / needed:.3f}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench-gpu-kernels", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="take only the kernels with this in their title")
    parser.add_argument(
        "--no-tokens", action="store_true", help="leave out the whole decoder, which takes 3 GB of files"
    )
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    if options.write and (options.only or options.no_tokens):
        parser.error("--write needs all the kernels.")
    sizes = "Registers", "Spilled bytes", "Shared, KiB"
    reads = "Read once, MB", "By all blocks, MB"
    on_nvidia = Table("Case", "GPU", "Kernel", *sizes, "Loop", "Its products", "For 32 weights", *reads, words=3)
    on_amd = Table("Case", "GPU", "Kernel", *sizes, "All instructions", words=3)
    tokens = Table(
        "Token 513 of the 1.1B decoder",
        "GPU",
        "Launches",
        "Weights and used cache, MB",
        "Read once, times that",
        "By all blocks, times that",
        words=2,
    )
    spills = 0
    for case in (case for case in CASES if options.only in case.title):
        with tempfile.TemporaryDirectory() as folder:
            launch = next(
                x for x in trace(case.write, case.dtype, case.device, Path(folder)) if x.shader == case.shader
            )
            spills += _add_nvidia(on_nvidia, case, launch)
            if not case.shader.startswith("matrix_"):
                spills += _add_radv(on_amd, case, launch)
    if not (options.only or options.no_tokens):
        for nibbles, device in ((False, "sm_86"), (True, "sm_86"), (True, "sm_61")):
            _add_token(tokens, nibbles, device)
    text = "\n\n".join("\n".join(table.lines) for table in (on_nvidia, on_amd, tokens))
    print(text)
    if options.write:
        report.write_section("gpu-kernels", text)
    return 1 if spills else 0


if __name__ == "__main__":
    sys.exit(main())
