from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from loadstone import _native
from loadstone._errors import Fail


class _DistributionFinder:
    """Answers for a distribution named onnxruntime, which some packages ask after before they import it."""

    @staticmethod
    def find_spec(*_: object) -> None:
        return None

    @staticmethod
    def find_distributions(context: Any = None) -> Iterator[Any]:
        if getattr(context, "name", None) != "onnxruntime":
            return
        from importlib import metadata

        class StandIn(metadata.Distribution):
            def read_text(self, filename: str) -> str | None:
                fields = f"Name: onnxruntime\nVersion: {_native.ort_version()}+loadstone\n"
                return f"{fields}Summary: Loadstone, in place of ONNX Runtime.\n" if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                return path

        yield StandIn()


def _installed_package() -> list[str]:
    """The folder of the onnxruntime package that is installed, if one is. It has Microsoft's tools."""
    spec = PathFinder.find_spec("onnxruntime")
    return list(spec.submodule_search_locations or ()) if spec else []


def _version_for(folders: list[str]) -> str:
    """After a swap, that which pip shows. Packages parse it, so it has only numbers."""
    for folder in filter(os.path.isdir, map(os.path.dirname, folders)):
        for name in os.listdir(folder):
            if name.startswith("onnxruntime-") and name.endswith("+loadstone.dist-info"):
                return name.removeprefix("onnxruntime-").partition("+")[0]
    return _native.ort_version()


class _ModuleFinder:
    """Answers before Microsoft's package could, also when the module is reloaded."""

    @classmethod
    def find_spec(cls, name: str, *_: object) -> ModuleSpec | None:
        if name in ("onnxruntime.capi", "onnxruntime.backend"):
            return PathFinder.find_spec(name, [os.path.dirname(__file__)])
        if name != "onnxruntime":
            return None
        from loadstone import _as_onnxruntime

        spec = ModuleSpec(name, cls, is_package=True)  # type: ignore[arg-type]
        # Ours answers for the tools where Microsoft's are not installed.
        spec.submodule_search_locations = [*_installed_package(), *_as_onnxruntime.__path__]
        return spec

    @staticmethod
    def create_module(_: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        from loadstone import _as_onnxruntime

        installed = _installed_package()
        folders, version = [*installed, *_as_onnxruntime.__path__], _version_for(installed)
        vars(module).setdefault("__file__", _as_onnxruntime.__file__)
        vars(module).update(_as_onnxruntime.NAMES, __path__=folders, __package__="onnxruntime")
        vars(module).update(__version__=version, version=version)
        if module.__spec__ is not None:
            module.__spec__.submodule_search_locations = folders


def replace_onnxruntime() -> None:
    """Makes ``import onnxruntime`` give Loadstone, in this process. Call it before anything imports that.

    Raises Fail if Microsoft's is imported already, since part of the program would go on using it.
    """
    earlier = sys.modules.get("onnxruntime")
    if hasattr(earlier, "__path__") and not hasattr(earlier, "is_loadstone"):
        raise Fail("onnxruntime is imported already. Call loadstone.replace_onnxruntime() before anything imports it.")
    # The module that `loadstone swap` installs calls this while it is being imported, and other threads may hold it.
    if earlier is not None:
        _ModuleFinder.exec_module(earlier)
    if _ModuleFinder not in sys.meta_path:
        # A distribution that is really there answers before ours.
        sys.meta_path[:] = [_ModuleFinder, *sys.meta_path, _DistributionFinder]
