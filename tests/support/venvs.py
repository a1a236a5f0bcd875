"""Virtual environments and wheels, made without a network."""

import os
import shutil
import sys
import zipfile
from importlib import metadata
from pathlib import Path

from doctor.files import put
from support.native import execute

# Python must leave bytecode behind, as it does for users, and pip must not ask for a newer self.
SETTINGS = {"PYTHONDONTWRITEBYTECODE": "", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "ORT_DISABLE_TELEMETRY": "1"}


class Environment:
    def __init__(self, prefix):
        self.prefix = prefix
        self.packages = max(prefix.glob("lib/python3.*/site-packages"), key=lambda path: len(str(path)))

    @classmethod
    def create(cls, prefix, *distributions):
        """With the files of these distributions from the tests' own environment."""
        execute(sys.executable, "-m", "venv", "--without-pip", prefix)
        environment = cls(prefix)
        for file in (file for name in distributions for file in metadata.files(name)):
            if file.parts[0] != ".." and file.locate().exists():
                put(environment.packages / file, Path(file.locate()))
        return environment

    @classmethod
    def linked_copy(cls, source, prefix):
        shutil.copytree(source, prefix, symlinks=True, copy_function=os.link)
        return cls(prefix)

    def python(self, *arguments, **options):
        return execute(self.prefix / "bin" / "python", *arguments, environment=SETTINGS, **options)

    def pip(self, *arguments, **options):
        return self.python("-B", "-m", "pip", *arguments, **options).stdout

    def describe(self, name, version, *requirements):
        """Installs a distribution that has no files."""
        put(self.packages / f"{name}-{version}.dist-info" / "METADATA", description(name, version, requirements))


def description(name, version, requirements):
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    return "".join(f"{line}\n" for line in (*lines, *(f"Requires-Dist: {item}" for item in requirements)))


def make_wheel(folder, name, version, *requirements, files=None):
    path, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    content = (files or {}) | {
        f"{info}/METADATA": description(name, version, requirements),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    content[f"{info}/RECORD"] = "".join(f"{place},,\n" for place in (*content, f"{info}/RECORD"))
    with zipfile.ZipFile(path, "w") as wheel:
        for place, text in content.items():
            wheel.writestr(place, text)
    return path
