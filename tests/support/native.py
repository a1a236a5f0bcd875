"""Building and running native programs that use ORT's C ABI."""

import os
import subprocess
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

from devtools import environments
from devtools.shell import ROOT
from doctor.files import fetched, plain_environment

PROGRAMS = ROOT / "tests" / "ort_api" / "programs"


def microsoft_library():
    return next((Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so.*"))


def execute(*command, environment=None, folder=None, status=0):
    """Returns the result, with its output as text."""
    variables = plain_environment() | {name: str(value) for name, value in (environment or {}).items()}
    result = subprocess.run(
        list(map(str, command)), env=variables, cwd=folder, capture_output=True, text=True, input="", timeout=1800
    )
    assert status is None or result.returncode == status, (result.stdout + result.stderr)[-6000:]
    return result


def gcc():
    """The pinned one. What it links needs no library of its own."""
    return [environments.compiler(), "-specs=builtin.specs", "-static-libstdc++", "-pthread"]


def zig_for(target):
    return [environments.zig() / "bin" / "zig", "c++", "-target", target, "-s", "-w"]


def compile_program(compiler, source, output, *options):
    """Against Microsoft's headers."""
    output.parent.mkdir(parents=True, exist_ok=True)
    headers = fetched(environments.ort_headers)
    execute(
        *compiler,
        "-std=c++17",
        "-O1",
        "-fvisibility=hidden",
        "-isystem",
        headers,
        PROGRAMS / source,
        "-o",
        output,
        *options,
    )
    return output
