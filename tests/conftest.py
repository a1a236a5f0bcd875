import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import hypothesis
import pytest

from devtools import dist, environments, system_packages
from devtools.shell import CACHE, ROOT, output_of
from doctor import wine
from doctor.files import fetched, require_x64
from suite import wine32
from support import simulator, skips

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis.settings.load_profile("seeded")
# So that the tests see the same devices on every machine. docs/gpu.md says how to test on a real one.
TEST_GPU = os.environ.get("LOADSTONE_TEST_GPU", "")
if not TEST_GPU or TEST_GPU.startswith("sm_"):
    os.environ["VK_ICD_FILENAMES"] = str(system_packages.software_gpu())
if TEST_GPU == "lavapipe":
    manifests = environments.lavapipe() / "share" / "vulkan"
    os.environ["VK_ICD_FILENAMES"] = str(next(manifests.glob("icd.d/*.json")))
    os.environ["VK_LAYER_PATH"] = str(manifests / "explicit_layer.d")
    os.environ["LP_NATIVE_VECTOR_WIDTH"] = "256"  # Its cooperative matrices need subgroups of 8.
if TEST_GPU.startswith("sm_"):
    simulator.install(f"{TEST_GPU},{TEST_GPU}")
elif TEST_GPU != "cuda":
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
os.environ.pop("LOADSTONE_VULKAN_DEVICE", None)
os.environ["LOADSTONE_CACHE_DIR"] = "0"
# A script's background job starts with SIGINT ignored, and a test of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return skips.judged((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return skips.judged((yield))


@pytest.fixture(scope="session")
def build_folder():
    return Path(os.environ.get("LOADSTONE_BUILD", Path(__file__).parents[1] / "build" / "release"))


@pytest.fixture
def command(build_folder, tmp_path):
    """Runs `loadstone` in an empty folder, and checks its exit status."""

    def run(*arguments, status=0, environment=None):
        result = subprocess.run(
            [build_folder / "bin" / "loadstone", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (environment or {}),
            capture_output=True,
            text=True,
        )
        assert status is None or result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def machine(build_folder, monkeypatch):
    """Gives the processes that the test starts these made-up devices of Vulkan's."""
    from support import gpu

    def install(*devices):
        for name, value in gpu.machine_with(build_folder, *devices).items():
            monkeypatch.setenv(name, value)

    return install


@pytest.fixture(scope="session")
def our_library(build_folder):
    return build_folder / "lib" / "loadstone" / "libonnxruntime.so"


@pytest.fixture(scope="session")
def large_scratch():
    """On the same disk as the downloads, so that they can be linked rather than copied."""
    CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE, prefix="scratch-") as folder:
        yield Path(folder)


def booted(prefix, find_loader):
    require_x64()
    if not wine.WINE.exists():
        pytest.skip("Wine is not installed")
    machine = wine.WindowsMachine(prefix, fetched(find_loader))
    machine.boot()
    yield machine
    machine.stop()


def cloned(plain, prefix):
    machine = plain.clone(prefix)
    yield machine
    machine.stop()
    shutil.rmtree(machine.prefix)


@pytest.fixture(scope="session")
def plain_wine(large_scratch):
    yield from booted(large_scratch / "wine", lambda: wine.WINE)


@pytest.fixture(scope="session")
def plain_wine_x86(large_scratch):
    yield from booted(large_scratch / "wine-x86", wine32.loader)


@pytest.fixture
def windows(plain_wine, large_scratch):
    """Windows 10 with no Visual C++ runtime."""
    yield from cloned(plain_wine, large_scratch / "machine")


@pytest.fixture
def windows_x86(plain_wine_x86, large_scratch):
    """The same with 32 bits."""
    yield from cloned(plain_wine_x86, large_scratch / "machine-x86")


@pytest.fixture(scope="session")
def released():
    """dist/, after `make dist`."""
    require_x64()
    (dist.DIST / "linux-x64").mkdir(parents=True, exist_ok=True)
    (dist.DIST / "linux-x64" / "stale.txt").touch()
    output_of(sys.executable, ROOT / "scripts" / "dev.py", "dist")
    return dist.DIST
