"""What NVIDIA's assembler makes of a kernel."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from devtools import environments

# In the order in which a kernel's work is looked for.
_MULTIPLYING = ("HMMA", "IMMA", "IDP", "FFMA")


class Assembly(NamedTuple):
    registers: int
    spilled_bytes: int
    shared_bytes: int
    loop_instructions: int
    loop_products: int  # Those of them that multiply and add.


def _main_loop(listing: str) -> tuple[int, int]:
    """The shortest of the loops that have the most products, or else the longest."""
    opcodes: list[str] = []
    labels: dict[str, int] = {}
    loops = []
    for line in listing.splitlines():
        if label := re.fullmatch(r"(\.L_\w+):", line.strip()):
            labels[label[1]] = len(opcodes)
        elif instruction := re.match(r"\s+/\*[0-9a-f]+\*/[\s{]+(?:@!?\w+ )?(\w+)", line):
            opcodes.append(instruction[1])
            if instruction[1] == "BRA" and (target := re.search(r"\.L_\w+", line)) and target[0] in labels:
                loops.append(opcodes[labels[target[0]] :])
    product = next((name for name in _MULTIPLYING if any(name in loop for loop in loops)), "")
    loop = max(loops or [opcodes], key=lambda loop: (loop.count(product), -len(loop) if product else len(loop)))
    return len(loop), loop.count(product)


def assemble(ptx: Path, device: str) -> Assembly:
    cubin = ptx.with_suffix(".cubin")
    command: list[str | Path] = [environments.ptxas(), "--verbose", f"--gpu-name={device}", ptx, "--output-file", cubin]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    def total(pattern: str) -> int:
        return sum(map(int, re.findall(pattern, log)))

    listing = subprocess.check_output([environments.nvdisasm(), "--print-code", cubin], text=True)
    # An array that is indexed at run time lies on the stack, which costs as much as a spill.
    spilled = total(r"(\d+) bytes spill stores") + total(r"(\d+) bytes stack frame")
    return Assembly(total(r"Used (\d+) registers"), spilled, total(r"(\d+) bytes smem"), *_main_loop(listing))
