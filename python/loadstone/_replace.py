from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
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


def replace_onnxruntime() -> None:
    """Makes ``import onnxruntime`` give Loadstone, in this process. Call it before anything imports that.

    Raises Fail if Microsoft's is imported already, since part of the program would go on using it.
    """
    earlier = sys.modules.get("onnxruntime")
    if getattr(earlier, "is_loadstone", False):
        return
    # The module that `loadstone swap` installs calls this while it is being imported.
    if hasattr(earlier, "__path__"):
        raise Fail("onnxruntime is imported already. Call loadstone.replace_onnxruntime() before anything imports it.")
    from loadstone import _as_onnxruntime

    spec = ModuleSpec("onnxruntime", None, origin=_as_onnxruntime.__file__, is_package=True)
    # The second folder has capi and backend.
    spec.submodule_search_locations = [*_as_onnxruntime.__path__, os.path.dirname(__file__)]
    module = importlib.util.module_from_spec(spec)
    vars(module).update(_as_onnxruntime.NAMES, __file__=spec.origin)
    sys.modules["onnxruntime"] = module
    # Last, so that a distribution that is really there answers first.
    sys.meta_path.append(_DistributionFinder)
