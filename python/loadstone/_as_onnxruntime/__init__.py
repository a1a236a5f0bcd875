"""What `import onnxruntime` gives after loadstone.replace_onnxruntime(), beyond Loadstone's own names."""

from __future__ import annotations

import importlib
from typing import NoReturn

import loadstone
from loadstone import _native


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
    "__dir__": lambda: [*NAMES, *loadstone.__all__, "capi"],
    # Packages parse the version, and choose by it what to call.
    "__version__": _native.ort_version(),
    "version": _native.ort_version(),
    "package_name": loadstone.package_name,
    "cuda_version": loadstone.cuda_version,
    "is_loadstone": True,
}


def refuse_import(module: str) -> NoReturn:
    raise ModuleNotFoundError(
        f"onnxruntime is Loadstone here, which runs models but has no {module}. "
        "Use that in an environment with Microsoft's package. Loadstone runs the models that it writes.",
        name=module,
    )
