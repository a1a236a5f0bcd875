"""Each parser under libFuzzer and the sanitizers: briefly from a fixed seed, or for LOADSTONE_FUZZ_MINUTES each.

A long run goes on from the inputs that the last one kept in build/fuzz/corpus. Findings go to build/fuzz/findings.
"""

import os
import re
import subprocess

import pytest

from devtools.shell import BUILD
from doctor.files import plain_environment
from fuzz import doctor_seeds, engine_seeds

FOLDER = BUILD / "fuzz"
MINUTES = float(os.environ.get("LOADSTONE_FUZZ_MINUTES", "0"))
# Each target's program, the source of its seeds, and the inputs of a brief run.
TARGETS = {
    "model": ("engine_fuzzer", engine_seeds.model, 5000),
    "tensor_file": ("engine_fuzzer", engine_seeds.tensor_file, 20_000),
    "pe": ("doctor_fuzzer", doctor_seeds.pe, 10_000),
    "elf": ("doctor_fuzzer", doctor_seeds.elf, 10_000),
    "mach_o": ("doctor_fuzzer", doctor_seeds.mach_o, 10_000),
    "ld_so_cache": ("doctor_fuzzer", doctor_seeds.ld_so_cache, 10_000),
    "deps_json": ("doctor_fuzzer", doctor_seeds.deps_json, 20_000),
    "pasted_error": ("doctor_fuzzer", doctor_seeds.pasted_error, 5000),
}
# An input that passes one of these is a finding.
BOUNDS = ["-timeout=20", "-malloc_limit_mb=512", "-rss_limit_mb=3000"]


@pytest.mark.fuzz
@pytest.mark.parametrize(
    "target",
    [pytest.param(name, marks=[pytest.mark.full] * (row[0] == "engine_fuzzer")) for name, row in TARGETS.items()],
)
def test_no_finding(target, tmp_path):
    program, make_seeds, runs = TARGETS[target]
    for number, seed in enumerate(make_seeds()):
        (tmp_path / f"{number:05}").write_bytes(seed)
    corpus = FOLDER / "corpus" / target if MINUTES else tmp_path
    for folder in (corpus, FOLDER / "findings"):
        folder.mkdir(parents=True, exist_ok=True)
    length = [f"-max_total_time={round(MINUTES * 60)}", corpus] if MINUTES else ["-seed=1", f"-runs={runs}"]
    findings = f"-artifact_prefix={FOLDER / 'findings' / target}-"
    result = subprocess.run(
        [FOLDER / "bin" / program, f"--target={target}", *BOUNDS, findings, *length, tmp_path],
        env=plain_environment() | {"ASAN_OPTIONS": "allocator_may_return_null=1"},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert result.returncode == 0, result.stderr[-8000:]
    summary = re.search(r"^#\d+\s+DONE\s+cov: \d+", result.stderr, re.MULTILINE)
    assert summary
    print(f"\n{target}: {summary[0]}")
