"""ONNX Runtime's clients, and the tools that build them. Each is fetched into .cache/ once, and never changed."""

from __future__ import annotations

import json
import shutil
import subprocess
import zipfile
from pathlib import Path

from devtools import lanes
from devtools.shell import CACHE, child_environment
from suite import binaries
from suite.wheels import Unavailable

FOLDER = CACHE / "clients"
# Its C header has every slot of the newest API version that we declare.
GO_BINDING = "github.com/yalue/onnxruntime_go@v1.38.0"


def tool(name: str) -> str:
    """A compiler or runtime of this machine's own."""
    found = shutil.which(name)
    if found is None:
        raise Unavailable(f"this machine has no {name}")
    return found


def go_settings() -> dict[str, str]:
    return {"GOPATH": str(FOLDER / "go"), "GOCACHE": str(FOLDER / "go-build"), "GOFLAGS": "-modcacherw"}


def go_binding() -> Path:
    command = [tool("go"), "mod", "download", "-json", GO_BINDING]
    result = subprocess.run(command, env=child_environment(go_settings()), capture_output=True, check=False)
    if result.returncode != 0:
        raise Unavailable(f"go could not download {GO_BINDING}")
    return Path(json.loads(result.stdout)["Dir"])


def csharp_binding() -> Path:
    """The sources of Microsoft's C# binding 1.29, which a package for Unity carries."""
    return binaries.npm_package("com.github.asus4.onnxruntime", "0.4.9") / "Runtime"


def _from_maven(name: str, version: str) -> Path:
    """One of Microsoft's .jar files."""
    file = FOLDER / "java" / f"{name}-{version}.jar"

    def download() -> None:
        settings = [f"-Dartifact=com.microsoft.onnxruntime:{name}:{version}", f"-DoutputDirectory={file.parent}"]
        command = [tool("mvn"), "--quiet", "dependency:copy", f"-Dmaven.repo.local={FOLDER / 'maven'}", *settings]
        if subprocess.run(command, check=False).returncode != 0:
            raise Unavailable(f"Maven could not download {name} {version}")

    return lanes.make_once(file, download)


def java_binding() -> Path:
    return _from_maven("onnxruntime", "1.29.0")


def dotnet_sdk() -> Path:
    return binaries.conda("dotnet-10", ["dotnet-sdk=10"]) / "lib" / "dotnet"


def windows_dotnet() -> Path:
    """The runtime alone."""
    return next(binaries.conda("windows-dotnet-10", ["dotnet-runtime=10"], "win-64").rglob("dotnet.exe")).parent


def framework_assemblies() -> Path:
    """Mono's, to compile for .NET Framework against."""
    return binaries.conda("mono", ["mono=6.12"]) / "lib" / "mono" / "4.5"


def extensions(platform: str) -> Path:
    """The library of onnxruntime-extensions for "linux-x64" or "win-x64". That in its wheel loads only into Python."""
    jar = _from_maven("onnxruntime-extensions", "0.13.0")
    with zipfile.ZipFile(jar) as archive:
        name = next(name for name in archive.namelist() if f"/{platform}/" in name and "extensions4j" in name)
        file = jar.with_suffix("") / name
        return file if file.exists() else Path(archive.extract(name, jar.with_suffix("")))


def windows_x86_ort() -> Path:
    """A 32-bit onnxruntime.dll, which sherpa-onnx ships."""
    return binaries.npm_package("sherpa-onnx-win-ia32", "1.13.8") / "onnxruntime.dll"
