"""Debian packages that some tests need. Where they cannot be installed, those tests skip themselves and say why."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
from pathlib import Path

from devtools.shell import announce, run

GOOGLETEST_SOURCES = Path("/usr/src/googletest")
WINE = Path("/usr/lib/wine/wine64")
MUSL_LOADER = Path("/lib/ld-musl-x86_64.so.1")
VULKAN_MANIFESTS = Path("/usr/share/vulkan")
VALIDATION_LAYER = VULKAN_MANIFESTS / "explicit_layer.d" / "VkLayer_khronos_validation.json"


def software_gpu() -> Path | None:
    """The manifest of Mesa's software device for Vulkan."""
    return next(VULKAN_MANIFESTS.glob(f"icd.d/lvp_icd.{platform.machine()}.json"), None) or next(
        VULKAN_MANIFESTS.glob("icd.d/lvp_icd.json"), None
    )


def _missing() -> dict[str, str]:
    """Each absent package, with what it is for."""
    missing = {}
    if not shutil.which("espeak-ng"):
        missing["espeak-ng"] = "to generate speech for Silero VAD"
    if not shutil.which("strace"):
        missing["strace"] = "to interrupt doctor in the middle of a fix"
    if not shutil.which("chromium"):
        missing["chromium"] = "to open doctor's HTML report"
    if not software_gpu():
        missing["mesa-vulkan-drivers"] = "to run the GPU provider on a software device"
    if not VALIDATION_LAYER.exists():
        missing["vulkan-validationlayers"] = "to check its use of Vulkan"
    if platform.machine() == "x86_64":
        if not WINE.exists():
            missing["wine"] = missing["wine64"] = "to compare doctor with a loader for Windows"
        if not (shutil.which("qemu-aarch64") and shutil.which("qemu-x86_64")):
            missing["qemu-user"] = "to run the kernels on arm64 and on old x86 processors"
        if not (shutil.which("osslsigncode") and shutil.which("openssl")):
            missing["osslsigncode"] = missing["openssl"] = "to sign a swapped DLL"
        if not MUSL_LOADER.exists():
            missing["musl"] = "to run the library for musl"
        if not GOOGLETEST_SOURCES.is_dir():
            missing["googletest"] = "to compile the tests for arm64"
    return missing


def install_for_tests() -> None:
    missing = _missing() if platform.system() == "Linux" else {}
    if not missing:
        return
    announce("Some tests need system packages: " + "; ".join(f"{name} {reason}" for name, reason in missing.items()))
    as_root = [] if os.geteuid() == 0 else ["sudo"] if os.isatty(0) else ["sudo", "--non-interactive"]
    if not shutil.which("apt-get") or (as_root and not shutil.which("sudo")):
        announce("They cannot be installed without apt and root, so those tests will be skipped")
        return
    apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    try:
        run(*apt, "update")
        run(*apt, "install", "--yes", "--no-install-recommends", *missing)
    except subprocess.CalledProcessError:
        announce("apt could not install them, so those tests will be skipped")
