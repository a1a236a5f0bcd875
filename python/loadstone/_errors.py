"""One exception class for each of the engine's error codes, with ONNX Runtime's names."""


class Error(RuntimeError):
    """Any failure that Loadstone reports. ONNX Runtime raises a plain RuntimeError for some, as in IOBinding."""


class Fail(Error):
    """A failure that has no class of its own, such as running out of memory."""


class InvalidArgument(Fail):
    """An input or option is wrong. It is a Fail too, which ONNX Runtime raises where a node finds the fault."""


class NoSuchFile(Error):
    """The model cannot be opened."""


class RuntimeException(Error):
    """A node failed while running."""


class InvalidProtobuf(Error):
    """The file is not an ONNX model, or is damaged."""


class NotImplemented(Fail):
    """The model needs something that Loadstone lacks. It is a Fail too, as an unknown operator is in ONNX Runtime."""


class InvalidGraph(Error):
    """The model breaks the ONNX standard, or its external data is missing."""


class EPFail(Error):
    """A provider cannot be used."""


class ModelLoadCanceled(Error):
    """SessionOptions.set_load_cancellation_flag stopped the session from loading."""


_CLASSES: dict[int, type[Error]] = {
    1: Fail,
    2: InvalidArgument,
    3: NoSuchFile,
    6: RuntimeException,
    7: InvalidProtobuf,
    9: NotImplemented,
    10: InvalidGraph,
    11: EPFail,
    12: ModelLoadCanceled,
}

# Tracebacks and pickles show the public name.
for _class in (Error, *_CLASSES.values()):
    _class.__module__ = "loadstone"

# Programs catch these too, though only a custom operator could cause one.
_RARE_NAMES = {
    4: "NoModel",
    5: "EngineError",
    8: "ModelLoaded",
    13: "ModelRequiresCompilation",
    14: "NotFound",
    15: "DeviceReset",
}
_CLASSES |= {code: type(name, (Error,), {"__module__": __name__}) for code, name in _RARE_NAMES.items()}
BY_NAME = {error.__name__: error for error in _CLASSES.values()}
globals().update(BY_NAME)


def class_for(code: int) -> type[Error]:
    return _CLASSES.get(code, Fail)
