import shutil
import subprocess
from pathlib import Path

import pytest

from devtools import environments
from doctor.command import Doctor
from doctor.dotnet import DotNet
from doctor.elf_files import Linker
from doctor.files import fetched, plain_environment, require_x64
from suite import binaries


@pytest.fixture
def doctor(build_folder, tmp_path):
    return Doctor(build_folder / "bin" / "loadstone", tmp_path)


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
def load_library_exe(zig, large_scratch):
    program = large_scratch / "load_library.exe"
    source = Path(__file__).parent / "hosts" / "load_library.cpp"
    zig("cc", "-target", "x86_64-windows-gnu", "-municode", "-fno-exceptions", "-O1", "-s", source, "-o", program)
    return program


@pytest.fixture
def interrupt(doctor):
    """Gives the wrapper that does this at the nth such system call."""
    strace = shutil.which("strace")
    if not strace or doctor.run("--help", wrapper=[strace, "-o", "/dev/null"]).returncode != 0:
        pytest.skip("strace cannot run here")
    return lambda call, action, nth: [strace, "-o", "/dev/null", "-e", f"inject=/^{call}:{action}:when={nth}"]
