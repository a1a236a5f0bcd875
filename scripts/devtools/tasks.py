"""The tasks of scripts/dev.py. Each takes the rest of the command line."""

from __future__ import annotations

import platform

from devtools import cmake, environments, system_packages
from devtools.shell import BUILD, ROOT, announce, run

PRODUCT = ("loadstone_cli", "_native")


def _with_package(preset: str) -> dict[str, str]:
    return {"PYTHONPATH": f"{BUILD / preset / 'python'}:{ROOT / 'scripts'}", "LOADSTONE_BUILD": str(BUILD / preset)}


def _build_for_tests() -> None:
    system_packages.install_for_tests()
    cmake.build("release")
    if platform.machine() == "x86_64" and system_packages.GOOGLETEST_SOURCES.is_dir():
        sources = f"-DLOADSTONE_GOOGLETEST_SOURCES={system_packages.GOOGLETEST_SOURCES}"
        cmake.build("linux-arm64", "kernel_tests", definitions=("-DLOADSTONE_BUILD_TESTS=ON", sources))


def _pytest(preset: str, *arguments: str, environment: dict[str, str] | None = None) -> None:
    announce(f"Testing {preset}")
    run(environments.python(), "-m", "pytest", *arguments, environment={**_with_package(preset), **(environment or {})})


def setup(_: list[str]) -> None:
    """Install the compiler, the libraries and the Python tools."""
    environments.build_tools()
    environments.python()


def build(presets: list[str]) -> None:
    """Build the named CMake presets, or "release"."""
    for preset in presets or ["release"]:
        cmake.build(preset)


def demo(arguments: list[str]) -> None:
    """Build, and run an example model."""
    cmake.build("release", *PRODUCT)
    announce("Running the demo")
    run(
        environments.python(),
        ROOT / "examples" / "python" / "demo.py",
        *arguments,
        environment=_with_package("release"),
    )


def test(arguments: list[str]) -> None:
    """Build, and run the tests that CI runs. Arguments go to pytest."""
    _build_for_tests()
    _pytest("release", "-m", "not full", *arguments)


def test_full(arguments: list[str]) -> None:
    """Also run the slow tests, build for Windows, and test under the sanitizers."""
    _build_for_tests()
    cmake.build("windows-x64")
    _pytest("release", *arguments)

    run(cmake.build("thread", "engine_tests") / "bin" / "engine_tests", "--gtest_brief=1")

    sanitized = cmake.build("address")
    for program in ("kernel_tests", "engine_tests"):
        run(sanitized / "bin" / program, "--gtest_brief=1")
    # Python itself is not instrumented, and never frees some of its memory.
    preloaded = " ".join(environments.runtime_library(name) for name in ("libasan.so", "libstdc++.so"))
    settings = {"LD_PRELOAD": preloaded, "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1"}
    folders = [f"tests/{name}" for name in ("cli", "conformance", "onnx", "ops", "optimize", "python", "runtime")]
    _pytest("address", "-m", "not full", "--capture=sys", *folders, environment=settings)


def bench(arguments: list[str]) -> None:
    """Time the suite beside ONNX Runtime. --write updates docs/performance.md."""
    cmake.build("release", *PRODUCT)
    run(environments.python(), ROOT / "bench" / "compare.py", *arguments, environment=_with_package("release"))


def wheel(_: list[str]) -> None:
    """Build a wheel for the pinned Python into dist/."""
    run(environments.python(), "-m", "build", "--wheel", "--outdir", ROOT / "dist")
