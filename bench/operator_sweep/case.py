"""One node with seeded inputs, which are made only when it is timed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper

Feed = dict[str, Any]
OPSETS = {"": 21, "ai.onnx.ml": 3, "com.microsoft": 1}


@dataclass(frozen=True)
class Random:
    """Uniform from `low` up to `high`, which for bool is the share of true."""

    dtype: str
    shape: tuple[int, ...]
    low: float = -2
    high: float = 2
    is_constant: bool = False

    def make(self, seed: int) -> npt.NDArray[Any]:
        generator, kind = np.random.default_rng(seed), np.dtype(self.dtype).kind
        if kind == "b":
            return np.asarray(generator.random(self.shape) < self.high)
        if kind == "O":
            words = generator.integers(0, int(self.high), self.shape).ravel()
            return np.array([f"word {word} of a text" for word in words], object).reshape(self.shape)
        values = generator.uniform(self.low, self.high, self.shape)
        return np.asarray(values if kind == "f" else np.floor(values)).astype(self.dtype)

    def __str__(self) -> str:
        return f"{np.dtype(self.dtype).name}[{','.join(map(str, self.shape))}]"


def of(dtype: str, *shape: int) -> Random:
    """Integers are positive, so that they suit every operator."""
    ranges = {"f": (-2, 2), "b": (0, 0.5), "O": (0, 100)}
    return Random(dtype, shape, *ranges.get(np.dtype(dtype).kind, (1, 7)))


def floats(*shape: int, low: float = -2, high: float = 2) -> Random:
    return Random("f4", shape, low, high)


def indices(end: int, *shape: int) -> Random:
    return Random("i8", shape, 0, end)


def codes(*shape: int) -> Random:
    return Random("u1", shape, 0, 256)


def fixed(value: Random) -> Random:
    return replace(value, is_constant=True)


def weights(*shape: int) -> Random:
    return fixed(floats(*shape, low=-0.1, high=0.1))


def ints(*values: int) -> npt.NDArray[np.int64]:
    return np.array(values, np.int64)


@dataclass(frozen=True)
class Case:
    operator: str  # As the registry spells it.
    title: str
    build: Callable[[], tuple[onnx.ModelProto, Feed]]
    rounds_to_bytes: bool = False  # Inside, so that one rounding may move a float result by a step.


def _describe(value: object) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return str(value.tolist()).replace(" ", "") if value.size <= 8 else str(Random(value.dtype.str, value.shape))
    return "..." if isinstance(value, list) and len(value) > 8 else str(value).replace(" ", "")


def node(operator: str, *inputs: object, outputs: int = 1, opset: int | None = None, **attributes: Any) -> Case:
    """An input is a Random, an array for a constant, or None to leave it out."""
    domain, _, op_type = operator.rpartition(".")

    def build() -> tuple[onnx.ModelProto, Feed]:
        feed, constants = {}, []
        for i, given in enumerate(inputs):
            if isinstance(given, Random) and not given.is_constant:
                feed[f"x{i}"] = given.make(i)
            elif given is not None:
                array = given.make(i) if isinstance(given, Random) else np.asarray(given)
                constants.append(numpy_helper.from_array(array, f"x{i}"))
        names = ["" if given is None else f"x{i}" for i, given in enumerate(inputs)]
        results = [f"y{i}" for i in range(outputs)]
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feed.items()
        ]
        only = helper.make_node(op_type, names, results, domain=domain, **attributes)
        graph = helper.make_graph([only], "sweep", ports, [onnx.ValueInfoProto(name=y) for y in results], constants)
        opsets = [helper.make_opsetid(*entry) for entry in (OPSETS | {domain: opset or OPSETS[domain]}).items()]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets), feed

    words = [_describe(given) for given in inputs if given is not None][:4]
    words += [f"{name}={_describe(value)}" for name, value in attributes.items() if _describe(value) != "..."]
    return Case(
        operator, " ".join([op_type, *words]), build, "DynamicQuantize" in op_type or "accuracy_level" in attributes
    )
