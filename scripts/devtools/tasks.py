"""The tasks of scripts/dev.py. Each takes the rest of the command line."""

from __future__ import annotations

import os
import platform
import sys
from pathlib import Path

from devtools import cmake, dist, environments, hosts, lanes, system_packages, wheels
from devtools.shell import BUILD, ROOT, SetupError, announce, run

PRODUCT = ("loadstone_cli", "_native")
# The other tests need GoogleTest, or the tools of Linux.
PORTABLE_TESTS = [f"tests/{name}" for name in ("conformance", "onnx", "ops", "optimize", "python")]
# They share dist/ and the downloads of other people's programs.
CLIENT_TESTS = ("tests/clients", "tests/doctor")
VULKAN_TESTS = ("tests/gpu", "tests/vulkan")
# The software device takes most of a second to compile a shader. The simulator runs the others on the same source.
QUICK_VULKAN_TESTS = (
    *(f"tests/gpu/test_{name}.py" for name in ("arithmetic", "sequences_and_grids", "sessions", "standard")),
    "tests/vulkan",
)
# These long runs use no other kernels, so they are left to the simulator in any case.
LONG_GPU_RUNS = "(test_case_passes and (expanded or 1.22-)) or 1000-80 or (test_random_graphs and not [0])"
FULL_VULKAN_TESTS = (*VULKAN_TESTS, "-k", f"not ({LONG_GPU_RUNS})")
# They name their own devices, or need none.
CUDA_TESTS_OF_NO_DEVICE = [f"tests/cuda/test_{name}.py" for name in ("costs", "machines", "ptx")]
CUDA_TESTS = ("tests/gpu", "tests/cuda")
PATH_TESTS = ("tests/gpu/test_paths.py",)
QUICK_DEVICES = {"sm_86": CUDA_TESTS, "sm_61": PATH_TESTS, "sm_75": PATH_TESTS, "sm_80": PATH_TESTS}
# The others wrap the command in other programs, or spend their time in Wine.
SANITIZED_DOCTOR_TESTS = ("readers", "pasted_errors", "reports", "windows_rules", "macos_rules", "swap")


def _with_package(preset: str) -> dict[str, str]:
    search_path = os.pathsep.join([str(BUILD / preset / "python"), str(ROOT / "scripts")])
    return {"PYTHONPATH": search_path, "LOADSTONE_BUILD": str(BUILD / preset)}


def _run_with_product(script: Path, arguments: list[str]) -> None:
    preset = hosts.current().preset
    cmake.build(preset, *PRODUCT)
    announce(f"Running {script.relative_to(ROOT)}")
    run(environments.python(), script, *arguments, environment=_with_package(preset))


def _require_linux(task: str) -> None:
    if not hosts.current().is_linux:
        raise SetupError(f"{task} runs only on Linux.")


def cross_build_kernel_tests(preset: str) -> None:
    if platform.machine() == "x86_64" and system_packages.GOOGLETEST_SOURCES.is_dir():
        sources = f"-DLOADSTONE_GOOGLETEST_SOURCES={system_packages.GOOGLETEST_SOURCES}"
        cmake.build(preset, "kernel_tests", definitions=("-DLOADSTONE_BUILD_TESTS=ON", sources))


def build_simulator(preset: str = "release") -> Path:
    """Returns the folder that has the simulated NVIDIA driver."""
    environments.cuda_headers()
    return cmake.build(preset, "simulator") / "simulator"


def _build_for_tests() -> None:
    system_packages.install_for_tests()
    cmake.build("release")
    if platform.machine() == "x86_64":
        simulator([])
    cross_build_kernel_tests("linux-musl-arm64")


def _pytest(preset: str, *arguments: str, environment: dict[str, str] | None = None) -> None:
    announce(f"Testing {preset}")
    run(environments.python(), "-m", "pytest", *arguments, environment={**_with_package(preset), **(environment or {})})


def _pytest_lanes(*options: str, vulkan: tuple[str, ...], devices: dict[str, tuple[str, ...]]) -> list[lanes.Lane]:
    """`devices` has the tests for each value of LOADSTONE_TEST_GPU."""
    command: list[str | Path] = [environments.python(), "-m", "pytest", *options]
    others = [f"--ignore={folder}" for folder in (*CLIENT_TESTS, *VULKAN_TESTS, "tests/cuda")]
    parts: list[tuple[str, list[str], dict[str, str]]] = [("clients", list(CLIENT_TESTS), {}), ("engine", others, {})]
    parts.append(("vulkan", list(vulkan), {}))
    if platform.machine() == "x86_64":
        parts += [(device, list(tests), {"LOADSTONE_TEST_GPU": device}) for device, tests in devices.items()]
    return [lanes.Lane(name, [*command, *paths], _with_package("release") | more) for name, paths, more in parts]


def _task_lane(task: str, *arguments: str) -> lanes.Lane:
    return lanes.Lane(task, [sys.executable, ROOT / "scripts" / "dev.py", task, *arguments])


def setup(_: list[str]) -> None:
    """Install the compiler, the libraries and the Python tools."""
    environments.native_toolchain()
    environments.python()


def build(presets: list[str]) -> None:
    """Build the named CMake presets, or the one for this machine."""
    for preset in presets or [hosts.current().preset]:
        cmake.build(preset)


def demo(arguments: list[str]) -> None:
    """Build, and run an example model."""
    _run_with_product(ROOT / "examples" / "python" / "demo.py", arguments)


def test(arguments: list[str]) -> None:
    """Build, and run the tests that CI runs. Arguments go to pytest, and leave out the fuzzers."""
    host = hosts.current()
    if host.is_linux:
        _build_for_tests()
        if arguments:
            _pytest(host.preset, "-m", "not full and not fuzz", *arguments)
        else:
            clients, *tests = _pytest_lanes(
                "-m", "not full and not fuzz", vulkan=QUICK_VULKAN_TESTS, devices=QUICK_DEVICES
            )
            lanes.run(clients, _task_lane("fuzz", "--doctor"), *tests)
    else:
        cmake.build(host.preset)
        _pytest(host.preset, "-m", "not full", "-o", f"testpaths={' '.join(PORTABLE_TESTS)}", *arguments)


def test_full(arguments: list[str]) -> None:
    """Also run the slow tests, build every target, and test under the sanitizers. Options go to pytest."""
    _require_linux("test-full")
    _build_for_tests()
    # The clients' tests run `make dist` themselves, so the other lanes need not wait for it.
    cmake.build("release", "shader_statistics")
    hard = (*PATH_TESTS, "tests/gpu/test_accuracy.py", "tests/gpu/test_hard_sums.py", "tests/gpu/test_kernels.py")
    devices = QUICK_DEVICES | {
        "sm_61": (*CUDA_TESTS, *(f"--ignore={file}" for file in CUDA_TESTS_OF_NO_DEVICE)),
        "sm_80": hard,
        "lavapipe": (*PATH_TESTS, "tests/gpu/test_caches.py"),
    }
    clients, *tests = _pytest_lanes("-m", "not fuzz", *arguments, vulkan=FULL_VULKAN_TESTS, devices=devices)
    lanes.run(clients, _task_lane("test-sanitized"), *tests, _task_lane("fuzz"))


def test_sanitized(arguments: list[str]) -> None:
    """Test under the thread, address and undefined-behaviour sanitizers. Options go to pytest."""
    _require_linux("test-sanitized")
    system_packages.install_for_tests()
    run(cmake.build("thread", "engine_tests") / "bin" / "engine_tests", "--gtest_brief=1")

    sanitized = cmake.build("address")
    for program in ("kernel_tests", "engine_tests"):
        run(sanitized / "bin" / program, "--gtest_brief=1")
    # Python itself is not instrumented, and never frees some of its memory.
    preloaded = " ".join(environments.runtime_library(name) for name in ("libasan.so", "libstdc++.so"))
    settings = {"LD_PRELOAD": preloaded, "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1"}
    folders = [
        f"tests/{name}" for name in ("cli", "conformance", "onnx", "ops", "optimize", "ort_api", "python", "runtime")
    ]
    on_gpu = [f"tests/gpu/test_{name}.py" for name in ("caches", "kernels", "random_graphs", "sessions", "standard")]
    folders += [*on_gpu, "tests/vulkan/test_devices.py"]
    folders += [f"tests/models/test_{name}.py" for name in ("classical", "ort_tools", "suite")]
    folders += [f"tests/doctor/test_{name}.py" for name in SANITIZED_DOCTOR_TESTS]
    _pytest("address", "-m", "not full", "--capture=sys", *folders, *arguments, environment=settings)
    if platform.machine() == "x86_64":
        simulator([])
        on_cuda = [f"tests/cuda/test_{name}.py" for name in ("c_abi", "memory", "streams")]
        settings["LOADSTONE_TEST_GPU"] = "sm_86"
        _pytest("address", "-m", "not full", "--capture=sys", *on_cuda, *arguments, environment=settings)


def fuzz(arguments: list[str]) -> None:
    """Run each fuzzer briefly, or for LOADSTONE_FUZZ_MINUTES. --doctor takes only doctor's. The rest go to pytest."""
    _require_linux("fuzz")
    cmake.build("release", "_native")
    # The engine's take a second build of the whole engine.
    if arguments[:1] == ["--doctor"]:
        cmake.build("fuzz", "doctor_fuzzer")
        arguments = ["-m", "not full", *arguments[1:]]
    else:
        cmake.build("fuzz", "engine_fuzzer", "doctor_fuzzer")
    symbolizer = {"ASAN_SYMBOLIZER_PATH": str(environments.clang() / "bin" / "llvm-symbolizer")}
    _pytest("release", "--capture=tee-sys", "tests/fuzz", *arguments, environment=symbolizer)


def simulator(_: list[str]) -> None:
    """Build the simulated NVIDIA driver, build/simulator/libcuda.so.1."""
    _require_linux("simulator")
    if platform.machine() != "x86_64":
        raise SetupError("the simulator runs only on x86-64.")
    folder, link = build_simulator(), BUILD / "simulator"
    link.unlink(missing_ok=True)
    link.symlink_to(folder.relative_to(BUILD))


def gpu_check(arguments: list[str]) -> None:
    """Prepare build/gpu-check, and test and time this machine's GPUs with it. --prepare stops before that."""
    preset, folder = hosts.current().preset, BUILD / "gpu-check"
    cmake.build(preset, *PRODUCT)
    announce(f"Preparing {folder.relative_to(ROOT)}")
    search_path = os.pathsep.join([_with_package(preset)["PYTHONPATH"], str(ROOT / "bench"), str(ROOT / "tests")])
    run(environments.python(), "-m", "gpu_check.prepare", folder, environment={"PYTHONPATH": search_path})
    if arguments != ["--prepare"]:
        run(environments.python(), "-m", "gpu_check", *arguments, environment={"PYTHONPATH": str(folder)})


def bench(arguments: list[str]) -> None:
    """Time the suite beside ONNX Runtime and OpenVINO. --write updates docs/performance.md. --gpu takes the GPU's."""
    if arguments[:1] == ["--gpu"]:
        gpu_check(["--step=0", "--minutes=60", *arguments[1:]])
        return
    _require_linux("bench")
    _run_with_product(ROOT / "bench" / "compare.py", arguments)


def bench_kernels(arguments: list[str]) -> None:
    """Give each hot kernel's share of the processor's peak. An argument picks those whose name contains it."""
    _require_linux("bench-kernels")
    run(cmake.build("release", "kernel_bench") / "bin" / "kernel_bench", *arguments)


def bench_gpu_kernels(arguments: list[str]) -> None:
    """Count each main GPU kernel's registers, instructions and reads, with no GPU. --write updates the docs."""
    _require_linux("bench-gpu-kernels")
    system_packages.install_for_tests()
    cmake.build("release", *PRODUCT, "shader_statistics")
    simulator([])
    settings = _with_package("release")
    settings["PYTHONPATH"] += f"{os.pathsep}{ROOT / 'bench'}"
    run(environments.python(), "-m", "gpu_kernels", *arguments, environment=settings)


def bench_operators(arguments: list[str]) -> None:
    """Time every operator beside ONNX Runtime. --only picks cases, and --write updates the docs."""
    _require_linux("bench-operators")
    cmake.build("release", *PRODUCT)
    settings = _with_package("release") | {"OPENBLAS_NUM_THREADS": "1"}
    settings["PYTHONPATH"] = os.pathsep.join([settings["PYTHONPATH"], str(ROOT / "bench"), str(ROOT / "tests")])
    run(environments.python(), "-m", "operator_sweep", *arguments, environment=settings)


def bench_bfloat16(arguments: list[str]) -> None:
    """Give the encoders' error and speed with bfloat16 products. --write updates the docs."""
    _require_linux("bench-bfloat16")
    _run_with_product(ROOT / "bench" / "bfloat16.py", arguments)


def bench_scaling(arguments: list[str]) -> None:
    """Time ever-new shapes, large graphs, callers that share a session, and an idle one."""
    _require_linux("bench-scaling")
    _run_with_product(ROOT / "bench" / "scaling.py", arguments)


def bench_generation(arguments: list[str]) -> None:
    """Time a token with a shared cache beside ONNX Runtime, and with float16 weights beside float32."""
    _require_linux("bench-generation")
    _run_with_product(ROOT / "bench" / "generation.py", arguments)


def bench_llama_cpp(arguments: list[str]) -> None:
    """Time a 4-bit prompt and its tokens beside llama.cpp and ONNX Runtime. --write updates the docs."""
    _require_linux("bench-llama-cpp")
    _run_with_product(ROOT / "bench" / "beside_llama_cpp.py", arguments)


def bench_plugins(arguments: list[str]) -> None:
    """Run the suite on vendors' plug-ins, here and under ONNX Runtime. --write updates the docs."""
    _require_linux("bench-plugins")
    _run_with_product(ROOT / "bench" / "beside_ort_plugins.py", arguments)


def bench_limits(_: list[str]) -> None:
    """Time the refusal of input past each limit, and measure memory over many runs."""
    _require_linux("bench-limits")
    _run_with_product(ROOT / "bench" / "limits.py", [])


def bench_diffusion(_: list[str]) -> None:
    """Run one step of Stable Diffusion at full size beside ONNX Runtime."""
    _require_linux("bench-diffusion")
    _run_with_product(ROOT / "bench" / "diffusion.py", [])


def bench_doctor(_: list[str]) -> None:
    """Time doctor on real GPU installations, which takes 6 GB of downloads."""
    _require_linux("bench-doctor")
    _run_with_product(ROOT / "bench" / "doctor_cost.py", [])


def bench_python(_: list[str]) -> None:
    """Time a call on a one-node model, and the import, beside ONNX Runtime's."""
    _require_linux("bench-python")
    _run_with_product(ROOT / "bench" / "python_overhead.py", [])


def bench_windows(_: list[str]) -> None:
    """Time the Windows builds under Wine beside the Linux build."""
    _require_linux("bench-windows")
    system_packages.install_for_tests()
    _run_with_product(ROOT / "bench" / "windows.py", [])


def distribute(targets: list[str]) -> None:
    """Put the command and the libraries in dist/, for the named targets or all."""
    for name in dist.choose(targets):
        announce(f"Wrote {dist.assemble(name).relative_to(ROOT)}")


def wheel(platforms: list[str]) -> None:
    """Put the source distribution in dist/, and the wheels for the named platforms or all."""
    chosen = wheels.choose(platforms)
    sources = wheels.source_distribution()
    for name in chosen:
        wheels.build(name, sources)
    dist.write_checksums()


def version(_: list[str]) -> None:
    """Print the version, which only CMakeLists.txt states."""
    print(dist.version())
