"""What Mesa's driver for AMD's GPUs makes of a shader. It compiles for hardware that is not there."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

from devtools import system_packages
from gpu_kernels.launches import Launch

# An RX 580 and an RX 6800, with the sizes of their subgroups as Loadstone asks for them.
FAMILIES = {"polaris10": 64, "navi21": 32}
_FORMATS_ID, _FIRST_SIZE_ID = 100, 3


def statistics_of(launch: Launch, family: str) -> dict[str, int]:
    """For the same launch through Vulkan, whose constants are those in the PTX."""
    build, subgroup = Path(os.environ["LOADSTONE_BUILD"]), FAMILIES[family]
    constants = dict(re.findall(r"/\*constant (\d+)=\*/(-?\d+);", launch.ptx.read_text(encoding="utf-8")))
    sizes = launch.ptx.name.removeprefix(launch.shader).partition("_sm")[0].split("_")[1:]
    constants |= dict(enumerate(sizes, _FIRST_SIZE_ID))
    # Denormals are kept, and halves unpacked exactly.
    constants |= dict(enumerate([1, 1, subgroup], _FORMATS_ID + 1))
    variants = [build / "src" / "spirv" / f"{launch.shader}{end}.spirv" for end in ("_in_subgroups", "_with_dots", "")]
    driver = next(system_packages.VULKAN_MANIFESTS.glob("icd.d/radeon_icd*.json"))
    printed = subprocess.check_output(
        [
            *(build / "bin" / "shader_statistics", next(file for file in variants if file.exists()), str(subgroup)),
            *(str(number) for pair in constants.items() for number in pair),
        ],
        env=os.environ | {"VK_ICD_FILENAMES": str(driver), "RADV_FORCE_FAMILY": family, "RADV_DEBUG": "nocache"},
        text=True,
    )
    return {name: int(number) for name, _, number in (line.rpartition(" ") for line in printed.splitlines())}
