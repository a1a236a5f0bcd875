"""The suite's encoders with bfloat16 products, beside ONNX Runtime's float32. docs/performance.md has the method."""

from __future__ import annotations

import argparse
import functools
import os
import statistics
import timeit
from typing import Any

import numpy as np

import cases
import loadstone
import report
from workers import describe_machine

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

HEADING = "| Model | Error | Largest error | Times ORT |\n|---|--:|--:|--:|"
ROUNDS = 11


def _session(engine: Any, case: cases.Case) -> Any:
    options = engine.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("loadstone.bfloat16_products", "1")
    return engine.InferenceSession(str(case.model()), options)


def _row(case: cases.Case, is_timed: bool) -> str:
    ours, theirs = (functools.partial(_session(each, case).run, None, case.feed()) for each in (loadstone, onnxruntime))
    expected = theirs()[0]
    errors = (ours()[0] - expected) / np.sqrt(np.mean(expected**2))
    ratios = (timeit.timeit(theirs, number=1) / timeit.timeit(ours, number=1) for _ in range(ROUNDS))
    speed = f"{statistics.median(ratios):.2f}" if is_timed else ""
    return report.line(case.name, f"{np.sqrt(np.mean(errors**2)):.2%}", f"{abs(errors).max():.1%}", speed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="put the results into the docs")
    options = parser.parse_args()
    kernels = loadstone.get_instruction_set()
    if kernels not in ("plain", "avx512bf16", "amx", "i8mm"):
        parser.error(f"the {kernels} kernels have no bfloat16. With LOADSTONE_ISA=plain, the errors can be measured")
    lines = [f"{describe_machine()}.\n", HEADING]
    lines += [_row(case, kernels != "plain") for case in cases.SUITE if case.kind == cases.ENCODERS]
    print(*lines, sep="\n")
    if options.write:
        report.write_section("bfloat16", "\n".join(lines))


if __name__ == "__main__":
    main()
