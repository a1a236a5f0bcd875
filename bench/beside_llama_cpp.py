"""Times 4-bit text generation beside llama.cpp and ONNX Runtime. docs/performance.md describes the method."""

from __future__ import annotations

import argparse
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import report
from devtools import environments
from devtools.shell import BUILD, job_count, run
from four_bit_decoder import DECODER, write_both_forms
from suite.decoder import Generation
from workers import ORT, OURS, describe_machine

PROMPT = 128
TOKENS = 32
REPEATS = 2


def measure_here(module: str, folder: str, threads: str) -> None:
    """Prints the tokens a second of the prompt, and of what follows it."""
    engine = importlib.import_module(module)
    options = engine.SessionOptions()
    options.intra_op_num_threads = int(threads)
    session = engine.InferenceSession(f"{folder}/model.onnx", options, providers=["CPUExecutionProvider"])
    tokens = np.random.default_rng(0).integers(0, DECODER.vocabulary, (1, PROMPT + TOKENS))
    rates = []
    for _ in range(1 + REPEATS):
        generation = Generation(engine, session, DECODER, DECODER.empty_cache(1, DECODER.positions))
        start = time.perf_counter()
        generation.step(tokens[:, :PROMPT])
        middle = time.perf_counter()
        for token in tokens[0, PROMPT:]:
            generation.step(np.array([[token]]))
        rates.append((PROMPT / (middle - start), TOKENS / (time.perf_counter() - middle)))
    # As in llama-bench, the first is a warm-up.
    print(json.dumps(np.mean(rates[1:], axis=0).tolist()))


def _of_engine(module: str, folder: Path, threads: int) -> list[float]:
    command = [sys.executable, __file__, "--measure", module, str(folder), str(threads)]
    return list(json.loads(subprocess.check_output(command)))


def _build_llama_bench() -> Path:
    """For this processor. conda-forge's build has no AVX, and is several times slower."""
    cmake, folder = environments.cmake(), BUILD / "llama-cpp"
    left_out = "LLAMA_BUILD_SERVER", "LLAMA_BUILD_APP", "LLAMA_BUILD_TESTS", "LLAMA_BUILD_EXAMPLES", "LLAMA_OPENSSL"
    settings = [f"-D{name}=OFF" for name in left_out] + [
        "-DGGML_NATIVE=ON",
        "-DGGML_OPENMP=OFF",
        "-DCMAKE_BUILD_TYPE=Release",
    ]
    tools = [
        "-GNinja",
        f"-DCMAKE_MAKE_PROGRAM={cmake.with_name('ninja')}",
        f"--toolchain={environments.native_toolchain()}",
    ]
    run(cmake, "-S", environments.llama_cpp(), "-B", folder, "--log-level=ERROR", *tools, *settings)
    run(cmake, "--build", folder, "--parallel", str(job_count()), "--target", "llama-bench")
    return folder / "bin" / "llama-bench"


def _of_llama_cpp(program: Path, folder: Path, threads: int) -> list[float]:
    command = [program, "-m", folder / "model.gguf", "-t", threads, "-r", REPEATS, "-o", "json"]
    tests = ["-p", PROMPT, "-n", 0], ["-p", 0, "-n", TOKENS, "-d", PROMPT]
    runs = (subprocess.run(list(map(str, command + test)), capture_output=True, check=True) for test in tests)
    return [json.loads(result.stdout)[0]["avg_ts"] for result in runs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--write", action="store_true", help="put the results into the performance page")
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure_here(*options.measure)
        return
    program = _build_llama_bench()
    lines = [
        f"{describe_machine()}, {options.rounds} rounds.\n",
        "| | Threads | Tokens a second | Times llama.cpp | Times ORT |\n|---|--:|--:|--:|--:|",
    ]
    with tempfile.TemporaryDirectory() as name:
        write_both_forms(folder := Path(name))
        for threads in (1, 2):
            rounds = [
                (
                    _of_llama_cpp(program, folder, threads),
                    *(_of_engine(module, folder, threads) for module in (OURS, ORT)),
                )
                for _ in range(options.rounds)
            ]
            for part, title in enumerate((f"Prompt of {PROMPT} tokens", f"The next {TOKENS} tokens")):
                llama, ours, ort = np.array(rounds)[:, :, part].T
                ratios = (f"{statistics.median(ours / peer):.2f}" for peer in (llama, ort))
                lines.append(report.line(title, threads, f"{statistics.median(ours):.0f}", *ratios))
    print(*lines, sep="\n")
    if options.write:
        report.write_section("llama-cpp", "\n".join(lines))


if __name__ == "__main__":
    main()
