"""One exception class for each of the engine's error codes, with ONNX Runtime's names."""


class Error(Exception):
    """Any failure that Loadstone reports."""


class Fail(Error):
    """A failure that has no class of its own, such as running out of memory."""


class InvalidArgument(Error):
    """An input or option is wrong."""


class NoSuchFile(Error):
    """The model cannot be opened."""


class RuntimeException(Error):
    """A node failed while running."""


class InvalidProtobuf(Error):
    """The file is not an ONNX model, or is damaged."""


class NotImplemented(Error):
    """The model needs something that Loadstone lacks."""


class InvalidGraph(Error):
    """The model breaks the ONNX standard, or its external data is missing."""


class EPFail(Error):
    """A provider cannot be used."""


_CLASSES: dict[int, type[Error]] = {
    2: InvalidArgument,
    3: NoSuchFile,
    6: RuntimeException,
    7: InvalidProtobuf,
    9: NotImplemented,
    10: InvalidGraph,
    11: EPFail,
}

# Tracebacks and pickles show the public name.
for _class in (Error, Fail, *_CLASSES.values()):
    _class.__module__ = "loadstone"


def class_for(code: int) -> type[Error]:
    return _CLASSES.get(code, Fail)
