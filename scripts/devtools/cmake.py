"""Configuring and building the presets of CMakePresets.json with the pinned tools."""

from __future__ import annotations

from pathlib import Path

from devtools import environments
from devtools.shell import BUILD, announce, job_count, run

ZIG_PRESETS = ("windows-x64", "windows-x86", "windows-arm64", "macos-arm64", "linux-musl-x64", "linux-musl-arm64")


def program() -> Path:
    return environments.cmake()


def configure(preset: str, *definitions: str) -> Path:
    """Returns the preset's build folder."""
    environments.native_toolchain()
    if preset in ZIG_PRESETS:
        environments.zig()
    elif preset == "linux-arm64":
        environments.arm64_gcc()
    elif preset == "fuzz":
        environments.clang()
    else:
        environments.python()
    run(program(), "--preset", preset, "--log-level=WARNING", "-Wno-unused-cli", *definitions)
    return BUILD / preset


def build(preset: str, *targets: str, definitions: tuple[str, ...] = ()) -> Path:
    """Builds the targets, or with none all of them. Returns the preset's build folder."""
    announce(f"Building {preset}")
    folder = configure(preset, *definitions)
    run(program(), "--build", folder, "--parallel", str(job_count()), *(["--target", *targets] if targets else []))
    return folder
