import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from devtools import environments
from devtools.shell import CACHE
from doctor import wine
from doctor.command import Doctor
from doctor.dotnet import DotNet
from doctor.elf_files import Linker
from doctor.files import fetched, plain_environment
from suite import binaries


@pytest.fixture
def doctor(build_folder, tmp_path):
    return Doctor(build_folder / "bin" / "loadstone", tmp_path)


def require_x64():
    if platform.machine() != "x86_64":
        pytest.skip("the test's binaries are for x86-64")


@pytest.fixture(scope="session")
def linker(tmp_path_factory):
    require_x64()
    return Linker(tmp_path_factory.mktemp("linker"))


@pytest.fixture(scope="session")
def zig():
    def run(*arguments):
        subprocess.run([environments.zig() / "bin" / "zig", *arguments], check=True, env=plain_environment())

    return run


@pytest.fixture(scope="session")
def dotnet(tmp_path_factory):
    require_x64()
    return DotNet(fetched(binaries.dotnet), tmp_path_factory.mktemp("dotnet"))


@pytest.fixture(scope="session")
def large_scratch():
    """On the same disk as the downloads, so that they can be linked rather than copied."""
    CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE, prefix="scratch-") as folder:
        yield Path(folder)


@pytest.fixture(scope="session")
def plain_wine(large_scratch):
    require_x64()
    if not wine.WINE.exists():
        pytest.skip("Wine is not installed")
    machine = wine.WindowsMachine(large_scratch / "wine")
    machine.boot()
    yield machine
    machine.stop()


@pytest.fixture
def windows(plain_wine, large_scratch):
    """Windows 10 with no Visual C++ runtime."""
    machine = plain_wine.clone(large_scratch / "machine")
    yield machine
    machine.stop()
    shutil.rmtree(machine.prefix)


@pytest.fixture(scope="session")
def load_library_exe(zig, large_scratch):
    program = large_scratch / "load_library.exe"
    source = Path(__file__).parent / "hosts" / "load_library.cpp"
    zig("cc", "-target", "x86_64-windows-gnu", "-municode", "-fno-exceptions", "-O1", "-s", source, "-o", program)
    return program
