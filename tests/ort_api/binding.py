"""ORT's C ABI through ctypes, for any library that has it."""

import ctypes
import os

import numpy as np

from devtools import slots_page

TYPES = {
    "p": ctypes.c_void_p,
    "z": ctypes.c_size_t,
    "i": ctypes.c_int32,
    "l": ctypes.c_int64,
    "f": ctypes.c_float,
    "b": ctypes.c_bool,
}
# An argument that the function fills in. The call returns its value.
OUT = object()
FAIL, INVALID_ARGUMENT, NO_SUCH_FILE, RUNTIME_EXCEPTION, NOT_IMPLEMENTED, INVALID_GRAPH = 1, 2, 3, 6, 9, 10
PROVIDER_FAIL, LOAD_CANCELLED = 11, 12
TENSOR, SEQUENCE, MAP, OPTIONAL = 1, 2, 3, 6
STRING = 8
DTYPES = {1: np.float32, 2: np.uint8, 6: np.int32, 7: np.int64, 9: np.bool_, 10: np.float16, 11: np.float64}
Logging = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, *[ctypes.c_char_p] * 4)


class Failure(Exception):
    def __init__(self, code, text):
        super().__init__(text)
        self.code = code


def words_at(address, count, kind=ctypes.c_void_p):
    return list((kind * count).from_address(address)) if count else []


def text_at(address):
    return None if address is None else ctypes.string_at(address).decode()


def pointers(items):
    """An array of handles, or of texts."""
    if items and isinstance(items[0], str):
        return (ctypes.c_char_p * len(items))(*(item.encode() for item in items))
    return (ctypes.c_void_p * len(items))(*items)


def in_c(argument):
    if isinstance(argument, str | os.PathLike):
        return os.fsencode(argument)
    if isinstance(argument, np.ndarray):
        return argument.ctypes.data
    return pointers(argument) if isinstance(argument, list) else argument


class Table:
    """Its functions are attributes. One that returns a status raises a Failure instead."""

    def __init__(self, address, name, errors=None):
        self.signatures = slots_page.signatures(name)
        self.addresses = dict(zip(self.signatures, words_at(address, len(self.signatures)), strict=True))
        self.errors = errors or self

    def raw(self, name):
        result, letters = self.signatures[name][0], self.signatures[name][2:-1]
        returned = None if result == "v" else TYPES.get(result, ctypes.c_void_p)
        prototype = ctypes.CFUNCTYPE(returned, *(TYPES.get(letter, ctypes.c_void_p) for letter in letters))
        return prototype(self.addresses[name])

    def check(self, status):
        if status:
            failure = Failure(self.errors.GetErrorCode(status), text_at(self.errors.GetErrorMessage(status)))
            self.errors.ReleaseStatus(status)
            raise failure

    def __getattr__(self, name):
        signature = self.signatures[name]

        def call(*arguments):
            letters = zip(signature[2:-1], arguments, strict=True)
            given = [TYPES[letter.lower()]() if value is OUT else value for letter, value in letters]
            outputs = [value for value, argument in zip(given, arguments, strict=True) if argument is OUT]
            passed = [ctypes.byref(v) if a is OUT else in_c(v) for v, a in zip(given, arguments, strict=True)]
            result = self.raw(name)(*passed)
            if signature[0] == "s":
                self.check(result)
            values = [output.value for output in outputs]
            return result if not values else values[0] if len(values) == 1 else tuple(values)

        return call


class Api(Table):
    """OrtApi, with the steps that most tests share. Tests leak what they do not care about."""

    def __init__(self, path, version=31):
        self.library = ctypes.CDLL(str(path))
        self.library.OrtGetApiBase.restype = ctypes.c_void_p
        get_api, get_version = words_at(self.library.OrtGetApiBase(), 2)
        self.table_for = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_uint32)(get_api)
        self.version = ctypes.CFUNCTYPE(ctypes.c_char_p)(get_version)().decode()
        super().__init__(self.table_for(version), "OrtApi")
        self.kept = []
        self.env = self.CreateEnv(4, "tests", OUT)
        self.allocator = self.GetAllocatorWithDefaultOptions(OUT)
        self.cpu = self.CreateCpuMemoryInfo(1, 0, OUT)

    def logging_env(self, level=2):
        """An environment, and the list that receives its (level, id, text) triples."""
        lines = []
        self.kept.append(
            Logging(lambda _, level, __, name, ___, text: lines.append((level, name.decode(), text.decode())))
        )
        return self.CreateEnvWithCustomLogger(self.kept[-1], None, level, "app", OUT), lines

    def taken(self, address):
        """A text from the allocator."""
        text = text_at(address)
        self.AllocatorFree(self.allocator, address)
        return text

    def session(self, model, options=None, env=None):
        content = model.SerializeToString()
        return self.CreateSessionFromArray(env or self.env, content, len(content), options, OUT)

    def tensor(self, array):
        """It borrows the array, unless that holds strings."""
        array = np.asarray(array)
        shape = np.int64(array.shape)
        if array.dtype.kind == "U":
            value = self.CreateTensorAsOrtValue(self.allocator, shape, array.ndim, STRING, OUT)
            self.FillStringTensor(value, array.ravel().tolist(), array.size)
            return value
        self.kept.append(array)
        element = next(number for number, dtype in DTYPES.items() if dtype == array.dtype)
        return self.CreateTensorWithDataAsOrtValue(self.cpu, array, array.nbytes, shape, array.ndim, element, OUT)

    def dimensions(self, info):
        sizes = np.zeros(self.GetDimensionsCount(info, OUT), np.int64)
        self.GetDimensions(info, sizes, len(sizes))
        return sizes.tolist()

    def strings(self, value, count):
        content = ctypes.create_string_buffer(self.GetStringTensorDataLength(value, OUT))
        offsets = np.zeros(count, np.uintp)
        self.GetStringTensorContent(value, content, len(content), offsets, count)
        return [content.raw[a:b].decode() for a, b in zip(offsets, [*offsets[1:], len(content)], strict=False)]

    def read(self, value):
        """As the Python package would give it."""
        if not self.HasValue(value, OUT):
            return None
        kind = self.GetValueType(value, OUT)
        if kind != TENSOR:
            parts = [
                self.read(self.GetValue(value, i, self.allocator, OUT)) for i in range(self.GetValueCount(value, OUT))
            ]
            return parts if kind == SEQUENCE else dict(zip(parts[0].tolist(), parts[1].tolist(), strict=True))
        info = self.GetTensorTypeAndShape(value, OUT)
        element, shape = self.GetTensorElementType(info, OUT), self.dimensions(info)
        count = self.GetTensorShapeElementCount(info, OUT)
        if element == STRING:
            return np.array(self.strings(value, count), object).reshape(shape)
        content = ctypes.string_at(self.GetTensorMutableData(value, OUT), count * np.dtype(DTYPES[element]).itemsize)
        return np.frombuffer(content, DTYPES[element]).reshape(shape)

    def run_values(self, session, feed, names, options=None, outputs=None):
        inputs = [value if isinstance(value, int) else self.tensor(value) for value in feed.values()]
        results = pointers(outputs or [None] * len(names))
        self.Run(session, options, list(feed), inputs, len(feed), names, len(names), results)
        return list(results)

    def run(self, session, feed, names=("y",), options=None):
        return [self.read(value) for value in self.run_values(session, feed, list(names), options)]

    def describe(self, info):
        """Type information as nested tuples."""
        kind = self.GetOnnxTypeFromTypeInfo(info, OUT)
        if kind == SEQUENCE:
            return "seq", self.describe(
                self.GetSequenceElementType(self.CastTypeInfoToSequenceTypeInfo(info, OUT), OUT)
            )
        if kind == OPTIONAL:
            view = self.CastTypeInfoToOptionalTypeInfo(info, OUT)
            return "optional", self.describe(self.GetOptionalContainedTypeInfo(view, OUT))
        if kind == MAP:
            view = self.CastTypeInfoToMapTypeInfo(info, OUT)
            return "map", self.GetMapKeyType(view, OUT), self.describe(self.GetMapValueType(view, OUT))
        view = self.CastTypeInfoToTensorInfo(info, OUT)
        sizes = self.dimensions(view)
        names = (ctypes.c_char_p * len(sizes))()
        self.GetSymbolicDimensions(view, names, len(sizes))
        return self.GetTensorElementType(view, OUT), sizes, [name.decode() for name in names]
