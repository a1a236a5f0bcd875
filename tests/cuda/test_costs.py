"""What `make bench-gpu-kernels` counts. They are counts of instructions and bytes, and no timings."""

import os
import subprocess
import sys
from functools import partial

import pytest

from devtools.shell import ROOT


@pytest.fixture(autouse=True)
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    monkeypatch.setenv("PYTHONPATH", f"{os.environ['PYTHONPATH']}{os.pathsep}{ROOT / 'bench'}")


@pytest.mark.parametrize(("nibbles", "device"), [(False, "sm_86"), (True, "sm_86"), (True, "sm_61")])
def test_a_token_reads_little_more_than_its_weights_and_used_cache(nibbles, device, tmp_path):
    from gpu_check.models import decoder
    from gpu_kernels.launches import bytes_for_token, trace

    layer = partial(decoder, small=False, nibbles=nibbles, is_prompt=False, layers=1, vocabulary=64)
    launches = trace(layer, "float16", device, tmp_path)
    assert 1 <= sum(launch.bytes_once for launch in launches) / bytes_for_token(tmp_path, 513) <= 1.1
    # Eight heads share each head of the cache, and no two workgroups read the same part of it.
    (attention,) = (launch for launch in launches if launch.shader == "query_attention")
    assert attention.bytes_by_block <= 1.1 * 2 * 513 * 256 * 2


def test_the_4_bit_row_product_takes_under_100_instructions_for_32_weights(tmp_path):
    from gpu_kernels.cases import CASES
    from gpu_kernels.launches import trace
    from gpu_kernels.nvidia import assemble

    case = next(case for case in CASES if case.shader == "matrix_row_product")
    (launch,) = trace(case.write, case.dtype, case.device, tmp_path)
    found = assemble(launch.ptx, case.device)
    assert 32 < 32 * found.loop_instructions / (case.loop_weights * found.loop_products) < 100


@pytest.mark.full
def test_no_main_kernel_spills():
    result = subprocess.run([sys.executable, "-m", "gpu_kernels", "--no-tokens"], capture_output=True, text=True)
    assert (result.returncode, result.stdout.count("| navi21 |") > 5) == (0, True), result.stdout + result.stderr
