"""Runs the C++ tests, here and on other processors under qemu and Bochs."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from doctor.files import fetched
from suite import bochs
from support import skips
from support.build import floats, one_node

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 build")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed (Debian: qemu-user)")


def run_program(*command):
    return tables_tested(subprocess.run(command, capture_output=True, text=True))


def tables_tested(result):
    """The kernel tables that a program's tests ran on."""
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr
    skips.check_googletest(result.stdout)
    assert re.search(r"PASSED  \] [1-9]\d* tests", result.stdout)
    return set(re.findall(r" OK \] \w+\.\w+/(\w+)", result.stdout))


def test_engine(build_folder):
    run_program(build_folder / "bin" / "engine_tests")


def test_kernels_on_every_instruction_set_of_this_processor(build_folder):
    flags = Path("/proc/cpuinfo").read_text().split()
    names = {
        "sse2": "sse2",
        "avx2": "avx2",
        "avx_vnni": "avxvnni",
        "avx512vl": "avx512",
        "avx512_vnni": "avx512vnni",
        "avx512_bf16": "avx512bf16",
        "amx_bf16": "amx",
        "asimd": "neon",
        "asimddp": "dotprod",
        "i8mm": "i8mm",
    }
    expected = {"plain", *(name for flag, name in names.items() if flag in flags)}
    assert run_program(build_folder / "bin" / "kernel_tests") == expected


@x86_only
@needs("qemu-aarch64")
def test_kernels_on_arm64(build_folder):
    program = build_folder.with_name("linux-musl-arm64") / "bin" / "kernel_tests"
    if not program.exists():
        pytest.skip("the arm64 tests were not built, which needs GoogleTest's sources (Debian: googletest)")
    assert run_program("qemu-aarch64", program) == {"plain", "neon", "dotprod", "i8mm"}
    assert run_program("qemu-aarch64", "-cpu", "cortex-a53", program, "--gtest_filter=*Conversions*") == {
        "plain",
        "neon",
    }


@pytest.mark.full
@x86_only
def test_products_on_an_emulated_xeon_with_amx(build_folder):
    tests = "--gtest_filter=Integer.ProductsAreExact/avx*:Integer.ProductsWithoutNegative*/amx:Bfloat16.*/a*"
    result = fetched(bochs.run, build_folder / "bin" / "kernel_tests", tests, "--gtest_color=no")
    assert tables_tested(result) == {"avx2", "avxvnni", "avx512", "avx512vnni", "avx512bf16", "amx"}


@x86_only
@needs("qemu-x86_64")
@pytest.mark.parametrize(
    ("processor", "kernels"), [("Opteron_G1", "sse2"), ("SandyBridge", "sse2"), ("Haswell", "avx2")]
)
def test_one_binary_runs_on_older_processors(build_folder, tmp_path, processor, kernels):
    model, _ = one_node("Conv", floats(1, 3, 8, 8), floats(5, 3, 3, 3), constants=True)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    command = ["qemu-x86_64", "-cpu", processor, build_folder / "bin" / "loadstone", "bench", tmp_path / "model.onnx"]
    assert f"({kernels})" in subprocess.check_output([*command, "--runs", "1"], text=True, stderr=subprocess.DEVNULL)


@x86_only
def test_a_variant_defines_nothing_that_the_linker_could_give_to_other_code(build_folder):
    namespaces = {
        "sse2": "N_SSE2",
        "avx2": "N_AVX2",
        "avxvnni": "N_AVX2",
        "avx512": "N_AVX3",
        "avx512vnni": "N_AVX3",
        "x86_matrix": "N_AVX3",
    }
    nm = next((Path(__file__).parents[2] / ".cache/environments/build/bin").glob("*-nm"), "nm")
    for variant, highway in namespaces.items():
        files = (build_folder / "src" / "CMakeFiles" / f"loadstone_kernels_{variant}.dir").rglob("*.o")
        symbols = subprocess.check_output(
            [nm, "-C", "--defined-only", "--extern-only", "--print-file-name", *files], text=True
        ).splitlines()
        code = [line for line in symbols if "DW.ref." not in line]
        assert code
        assert [line for line in code if f"kernels::{variant}::" not in line and f"hwy::{highway}::" not in line] == []
