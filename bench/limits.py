"""Times the refusal of input past each limit under a 4 GB cap, and measures memory over many runs."""

from __future__ import annotations

import os
import tempfile
import time
from pathlib import Path

from suite import endurance, oversized

ROUNDS = 5


def seconds_to_refuse(case: oversized.Oversized) -> float:
    """The worst of several rounds, for the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = case.write(Path(folder))
        times = []
        for _ in range(ROUNDS):
            start = time.perf_counter()
            result = oversized.run_capped(Path(os.environ["LOADSTONE_BUILD"]) / "bin" / "loadstone", *arguments)
            times.append(time.perf_counter() - start)
            if case.phrase not in result.stderr:
                raise SystemExit(f"It was not refused as expected: {result.stderr}")
    return max(times)


def main() -> None:
    print("| Past the limit on | Refused in, ms |\n|---|--:|")
    for name, case in oversized.CASES.items():
        print(f"| {name} | {1000 * seconds_to_refuse(case):.0f} |")
    print("\n| Over | Growth of the heap, kB | Growth of resident memory, kB |\n|---|--:|--:|")
    for name, (_, count) in endurance.CASES.items():
        growth = endurance.growth(name)
        print(f"| {count:,} {name} | {growth.heap / 1000:.1f} | {growth.resident / 1000:.0f} |")


if __name__ == "__main__":
    main()
