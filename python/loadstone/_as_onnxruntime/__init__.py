"""What `import onnxruntime` gives after loadstone.replace_onnxruntime(), beyond Loadstone's own names."""

from __future__ import annotations

import importlib
from typing import NoReturn

import loadstone


def _attribute(name: str) -> object:
    if name == "capi":
        return importlib.import_module("onnxruntime.capi")
    if name in loadstone.__all__:
        return getattr(loadstone, name)
    raise AttributeError(f"onnxruntime is Loadstone here, which has no {name!r}.")


NAMES: dict[str, object] = {
    "__doc__": "Loadstone, in place of ONNX Runtime.",
    "__all__": loadstone.__all__,
    "__getattr__": _attribute,
    "__dir__": lambda: [*NAMES, *loadstone.__all__, "capi", "__version__", "version"],
    "package_name": loadstone.package_name,
    "cuda_version": loadstone.cuda_version,
    "is_loadstone": True,
}


def refuse_import(module: str) -> NoReturn:
    raise ModuleNotFoundError(
        f"onnxruntime is Loadstone here, and {module} is part of Microsoft's package, which is not installed. "
        "Undo any swap, install that package, and swap again. Its tools then run on Loadstone.",
        name=module,
    )
