"""The formatters, linters and type checker."""

from __future__ import annotations

import json
import os
import platform
import re
import shlex
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from devtools import cmake, environments, hosts, includes, slots_page
from devtools.environments import python_tool
from devtools.shell import ROOT, SetupError, announce, child_environment, job_count, output_of, run

CPP_FOLDERS = ("include", "src", "python", "tests", "examples", "bench")
# Only a build for that processor compiles each.
MATRIX_VARIANTS = {
    "aarch64": ROOT / "src/kernels/simd/arm_matrix_variant.cpp",
    "x86_64": ROOT / "src/kernels/simd/x86_matrix_variant.cpp",
}


def _cpp_files() -> list[Path]:
    files = (file for name in CPP_FOLDERS for file in (ROOT / name).rglob("*"))
    return sorted(file for file in files if file.suffix in (".cpp", ".cu", ".h"))


def _clang_flags(command: str) -> tuple[str, ...]:
    """The part of a GCC command line that decides what the code means."""
    words = shlex.split(command)
    flags = [
        word
        for word in words
        if word.startswith(("-D", "-I", "-std=", "-m")) and word != "-mbranches-within-32B-boundaries"
    ]
    return (*flags, *(f"-isystem{words[i + 1]}" for i, word in enumerate(words) if word == "-isystem"))


def _own_sources(compiled: Path) -> list[str]:
    """The files of ours that this one is, or that it joins if CMake made it for a unity build."""
    if compiled.parent.name == "Unity":
        return re.findall(r'^#include "(.+)"', compiled.read_text(encoding="utf-8"), re.MULTILINE)
    return [str(compiled)] if compiled.resolve() in _cpp_files() else []


def _tidy_units(build: Path) -> list[tuple[Path, tuple[str, ...]]]:
    """One file for each target, which includes all its sources. That parses the library headers far fewer times."""
    sources: dict[str, list[str]] = defaultdict(list)
    flags: dict[str, dict[str, None]] = defaultdict(dict)
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        if not (files := _own_sources(Path(entry["file"]))):
            continue
        target = next(part for part in Path(entry["output"]).parts if part.endswith(".dir")).removesuffix(".dir")
        if target.startswith("extension_"):  # The same sources as _native, for the wheels.
            continue
        sources[target].extend(files)
        flags[target].update(dict.fromkeys(_clang_flags(entry["command"])))

    missed = set((ROOT / "src").rglob("*.cpp")) - {Path(file).resolve() for files in sources.values() for file in files}
    if missed := missed - set(MATRIX_VARIANTS.values()):
        raise SetupError(f"clang-tidy would not see {min(missed)}.")

    units = []
    (build / "tidy").mkdir(exist_ok=True)
    for target, files in sorted(sources.items(), key=lambda item: -len(item[1])):
        # format.cpp configures {fmt}, so it must be the first to include it.
        ordered = sorted(files, key=lambda file: Path(file).name != "format.cpp")
        unit = build / "tidy" / f"{target}.cpp"
        unit.write_text("".join(f'#include "{file}"\n' for file in ordered), encoding="utf-8")
        units.append((unit, tuple(flags[target])))
    return units


def _client_programs() -> list[tuple[Path, tuple[str, ...]]]:
    """The tests compile these themselves, with several compilers."""
    flags = ("-std=c++20", f"-I{ROOT / 'include'}", f"-I{ROOT / 'src'}", f"-isystem{environments.ort_headers()}")
    return [(file, flags) for file in sorted((ROOT / "tests" / "ort_api" / "programs").glob("*.cpp"))]


def _arm64_flags() -> list[str]:
    """For the kernels' variants, with the headers and definitions that Zig would use."""
    target = "aarch64-linux-musl"
    command = [str(environments.zig() / "bin" / "zig"), "c++", "-target", target, "-###", "-E", "-x", "c++", os.devnull]
    line = subprocess.run(command, capture_output=True, text=True, env=child_environment({})).stderr
    own = ["LOADSTONE_VARIANT=arm_matrix", "LOADSTONE_HWY_TARGET=HWY_STATIC_TARGET", "HWY_COMPILE_ONLY_STATIC"]
    return [
        *(f"--target={target}", "-std=c++20", f"-I{ROOT / 'src'}", f"-isystem{environments.libraries() / 'include'}"),
        *(f"-D{name}" for name in own),
        *(
            flag + value
            for flag, value in re.findall(r'"?(-D|-isystem)"? "([^"]+)"', line)
            if "/zig/include" not in value
        ),
    ]


def _clang_tidy() -> None:
    environments.cuda_headers()
    units = [*_tidy_units(cmake.build("release", "loadstone_shaders", "loadstone_ptx")), *_client_programs()]
    compiler = environments.compiler()
    toolchain = [
        f"--target={output_of(compiler, '-dumpmachine')}",
        f"--sysroot={output_of(compiler, '-print-sysroot')}",
        f"--gcc-install-dir={Path(output_of(compiler, '-print-libgcc-file-name')).parent}",
    ]
    tidy: list[str | Path] = [python_tool("clang-tidy"), "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
    with ThreadPoolExecutor(job_count()) as pool:
        jobs = [pool.submit(run, *tidy, unit, "--", *toolchain, *flags) for unit, flags in units]
        if platform.machine() == "x86_64":
            jobs.append(pool.submit(run, *tidy, MATRIX_VARIANTS["aarch64"], "--", *_arm64_flags()))
        for job in jobs:
            job.result()


def check(_: list[str]) -> None:
    """Check the direction of includes, and run clang-format, ruff, mypy, actionlint and clang-tidy."""
    python = environments.python()
    announce("includes")
    if found := list(includes.problems(ROOT)):
        raise SetupError("\n".join(found))
    announce("clang-format")
    run(python_tool("clang-format"), "--dry-run", "--Werror", *_cpp_files())
    announce("ruff")
    run(python_tool("ruff"), "format", "--check", "--quiet")
    run(python_tool("ruff"), "check", "--quiet")
    announce("mypy")
    run(python, "-m", "mypy")
    if not hosts.current().is_linux:
        announce("Leaving out actionlint and clang-tidy, which are set up only for Linux")
        return
    announce("actionlint")
    run(environments.actionlint(), *sorted((ROOT / ".github" / "workflows").glob("*.yml")))
    announce("clang-tidy")
    _clang_tidy()


def reformat(_: list[str]) -> None:
    """Reformat all C++ and Python, and write the page of the C ABI's functions."""
    slots_page.write()
    run(python_tool("clang-format"), "-i", *_cpp_files())
    run(python_tool("ruff"), "check", "--quiet", "--select=I", "--fix")
    run(python_tool("ruff"), "format", "--quiet")
