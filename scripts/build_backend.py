"""scikit-build-core, with the pinned toolchain fetched first.

With LOADSTONE_SYSTEM_TOOLCHAIN=1 nothing is fetched, and CMake finds the machine's own compiler and libraries.
"""

from __future__ import annotations

import os
from typing import Any

from scikit_build_core import build as scikit

from devtools import environments, hosts
from devtools.shell import FOREIGN_SETTINGS

build_sdist = scikit.build_sdist
get_requires_for_build_sdist = scikit.get_requires_for_build_sdist


def _use_pinned_toolchain() -> None:
    if os.environ.get("LOADSTONE_SYSTEM_TOOLCHAIN") == "1":
        return
    tools = environments.build_tools() / "bin"
    for name in FOREIGN_SETTINGS:
        if not name.startswith("PYTHON"):
            os.environ.pop(name, None)
    os.environ["CMAKE_EXECUTABLE"] = str(environments.cmake())
    os.environ["CMAKE_GENERATOR"] = "Ninja"
    os.environ["CMAKE_TOOLCHAIN_FILE"] = environments.native_toolchain().as_posix()
    os.environ["PATH"] = os.pathsep.join([str(tools), os.environ.get("PATH", "")])
    if hosts.current().is_macos:
        # The wheel's tag comes from this, and must agree with the toolchain file.
        os.environ["MACOSX_DEPLOYMENT_TARGET"] = "13.0"


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    _use_pinned_toolchain()
    return list(scikit.get_requires_for_build_wheel(config_settings))


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: dict[str, Any] | None = None) -> str:
    """This looks for CMake too, and each hook has a process of its own."""
    _use_pinned_toolchain()
    return str(scikit.prepare_metadata_for_build_wheel(metadata_directory, config_settings))


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    _use_pinned_toolchain()
    return str(scikit.build_wheel(wheel_directory, config_settings, metadata_directory))
