"""What is too large to run on a software device, but not to plan there."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import loadstone
from devtools.shell import ROOT
from suite import inputs, models
from support import gpu


@pytest.mark.full
def test_the_plan_of_the_full_size_unet_fits_8_gb():
    """A software device would take an hour over the run, so it is cancelled once it is planned."""
    session, options = gpu.gpu_session(models.stable_diffusion("unet", "full")), loadstone.RunOptions()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(session.run, None, inputs.diffusion("unet", 512, 768), options)
        while not run.done() and session.get_device_statistics()["recordings"] == 0:
            time.sleep(0.001)
        options.terminate = True
    assert isinstance(run.exception(), loadstone.Fail)
    statistics = session.get_device_statistics()
    assert (statistics["parts"], statistics["recordings"], gpu.nodes_at(session, "cpu")) == (1, 1, [])
    assert statistics["peak_bytes"] < 8e9
    assert f"takes {statistics['peak_bytes'] / 1e9:.1f} GB" in (ROOT / "docs" / "gpu.md").read_text(encoding="utf-8")
