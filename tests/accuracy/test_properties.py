"""Each fast path and rewrite against float64, on hard data and at each instruction set."""

import math
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from accuracy import cases
from support.engines import run_python, with_package

FAMILIES = cases.families()
X86_SETS = ["sse2", "avx2", "avxvnni", "avx512", "avx512vnni", "avx512bf16", "amx"]
INSTRUCTION_SETS = ["plain", *(X86_SETS if platform.machine() == "x86_64" else ["neon", "dotprod", "i8mm"])]


@pytest.mark.parametrize("name", FAMILIES)
def test_family(name):
    assert cases.search(FAMILIES[name], range(100)) == []


@pytest.mark.parametrize("count", [600, pytest.param(20_000, marks=pytest.mark.full)])
@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
def test_instruction_set(monkeypatch, tmp_path, instruction_set, count):
    monkeypatch.setenv("LOADSTONE_ISA", instruction_set)
    if run_python("import loadstone; print(loadstone.get_instruction_set())", tmp_path).strip() != instruction_set:
        pytest.skip(f"this processor lacks {instruction_set}")
    seeds = [100, 100 + math.ceil(count / len(FAMILIES))]
    result = subprocess.run(
        [sys.executable, "-m", "accuracy.cases", "all", *map(str, seeds)],
        cwd=Path(__file__).parents[1],
        env=with_package(OPENBLAS_NUM_THREADS="1"),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr
    assert int(result.stdout.split()[0]) >= count
