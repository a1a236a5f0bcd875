#!/usr/bin/env python3
"""Sets up the toolchain in .cache/ and runs a development task. It needs only Python 3.10 or later, with pip."""

from __future__ import annotations

import argparse
import subprocess
import sys

from devtools import lint, tasks
from devtools.shell import SetupError

TASKS = {
    "setup": tasks.setup,
    "build": tasks.build,
    "demo": tasks.demo,
    "test": tasks.test,
    "test-full": tasks.test_full,
    "test-sanitized": tasks.test_sanitized,
    "fuzz": tasks.fuzz,
    "simulator": tasks.simulator,
    "gpu-check": tasks.gpu_check,
    "bench": tasks.bench,
    "bench-kernels": tasks.bench_kernels,
    "bench-operators": tasks.bench_operators,
    "bench-bfloat16": tasks.bench_bfloat16,
    "bench-scaling": tasks.bench_scaling,
    "bench-generation": tasks.bench_generation,
    "bench-llama-cpp": tasks.bench_llama_cpp,
    "bench-gpu-kernels": tasks.bench_gpu_kernels,
    "bench-plugins": tasks.bench_plugins,
    "bench-limits": tasks.bench_limits,
    "bench-diffusion": tasks.bench_diffusion,
    "bench-doctor": tasks.bench_doctor,
    "bench-python": tasks.bench_python,
    "bench-windows": tasks.bench_windows,
    "dist": tasks.distribute,
    "wheel": tasks.wheel,
    "version": tasks.version,
    "lint": lint.check,
    "format": lint.reformat,
}


def main() -> int:
    summaries = "\n".join(f"  {name:<16} {task.__doc__}" for name, task in TASKS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"tasks:\n{summaries}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=TASKS, metavar="TASK")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the task")
    options = parser.parse_args()
    try:
        TASKS[options.task](options.arguments)
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except subprocess.CalledProcessError as error:
        print(f"error: {error.cmd[0]} failed with status {error.returncode}.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
