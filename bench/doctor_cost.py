"""Times `loadstone doctor` on real GPU installations. docs/performance.md describes the method."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from suite import binaries
from suite.wheels import Unavailable

RUNS = 9
CASES = [
    ("Windows", "onnxruntime-gpu==1.17.1", 11),
    ("Windows", "onnxruntime-gpu==1.23.2", 12),
    ("Linux", "onnxruntime-gpu==1.23.2", 12),
]


def drop_from_page_cache(files: list[Path]) -> None:
    for file in files:
        with file.open("rb") as stream:
            os.fsync(stream.fileno())
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def check(arguments: list[str | Path]) -> tuple[float, float]:
    """Seconds and peak MB of one check, which must get as far as the parts of cuDNN."""
    command = Path(os.environ["LOADSTONE_BUILD"]) / "bin" / "loadstone"
    start = time.perf_counter()
    with subprocess.Popen([command, "doctor", *arguments, "--json", "--tree"], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    report = json.loads(output)
    if report["verdict"] != "loads" or not any("cudnn_adv" in item["library"] for item in report["tree"]):
        raise SystemExit(f"error: the check went wrong: {report['findings']}")
    return seconds, usage.ru_maxrss / 1000


def measure(system: str, requirement: str, cuda: int) -> str:
    platforms = binaries.WINDOWS if system == "Windows" else binaries.LINUX
    extras = [] if system == "Windows" else ["nvidia-curand-cu12==10.3.10.19", "nvidia-nvjitlink-cu12==12.9.86"]
    wheels = [binaries.wheel(name, platforms) for name in (requirement, *binaries.NVIDIA_WHEELS[cuda], *extras)]
    files = [file for wheel in wheels for pattern in ("*.dll", "*.pyd", "*.so*") for file in wheel.rglob(pattern)]
    path = (";" if system == "Windows" else ":").join(sorted({str(file.parent) for file in files}))
    arguments: list[str | Path] = [wheels[0], "--path", path]

    drop_from_page_cache(files)
    first, _ = check(arguments)
    seconds, peaks = zip(*(check(arguments) for _ in range(RUNS)), strict=True)
    size = sum(file.stat().st_size for file in files) / 1e9
    name = f"{requirement.replace('==', ' ')} for {system}, CUDA {cuda}"
    return f"| {name} | {size:.1f} | {statistics.median(seconds):.2f} | {first:.2f} | {max(peaks):.0f} |"


if __name__ == "__main__":
    try:
        rows = [measure(*case) for case in CASES]
    except Unavailable as reason:
        raise SystemExit(f"error: {reason}.") from None
    print(
        "| Installation | Libraries, GB | Seconds | From disk, s | Peak memory, MB |",
        "|---|--:|--:|--:|--:|",
        *rows,
        sep="\n",
    )
