"""The ONNX standard's own tests, from two releases of the onnx package.

The installed one generates its cases, up to the newest opset. Release 1.22 has them as files, and also has the
models at opset 6 that later releases dropped.
"""

import warnings
from dataclasses import dataclass
from pathlib import Path

import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

from suite import models


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    source: object  # The data sets, or the folder that holds them.
    rtol: float = 1e-3
    atol: float = 1e-7

    def operators(self):
        return set(_operators_in(self.model.graph))

    def input_ports(self):
        initializers = {tensor.name for tensor in self.model.graph.initializer}
        return [port for port in self.model.graph.input if port.name not in initializers]

    def data_sets(self):
        """Pairs of a feed and the expected outputs."""
        sets = self._read_data_sets() if isinstance(self.source, Path) else self.source
        names = [port.name for port in self.input_ports()]
        return [
            (dict(zip(names, _plain(list(inputs)), strict=True)), _plain(list(outputs))) for inputs, outputs in sets
        ]

    def _read_data_sets(self):
        return [
            (
                [_read_value(folder / f"input_{i}.pb", port.type) for i, port in enumerate(self.input_ports())],
                [_read_value(folder / f"output_{i}.pb", port.type) for i, port in enumerate(self.model.graph.output)],
            )
            for folder in sorted(self.source.glob("test_data_set*"))
        ]


def _operators_in(graph):
    for node in graph.node:
        yield f"{node.domain}.{node.op_type}" if node.domain not in ("", "ai.onnx") else node.op_type
        for attribute in node.attribute:
            yield from _operators_in(attribute.g)


def _read_value(path, declared):
    if declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if declared.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return onnx.load_tensor(path)


def _plain(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _in_folders(root):
    return [Case(file.parent.name, onnx.load(file), file.parent) for file in sorted(root.glob("*/*/model.onnx"))]


def installed_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        generated = load_model_tests(kind="node")
    cases = [Case(case.name, case.model, case.data_sets, case.rtol, case.atol) for case in generated]
    return cases + _in_folders(Path(onnx.backend.test.__file__).parent / "data")


def published_cases():
    """Raises Unavailable if they cannot be downloaded."""
    return _in_folders(models.standard_test_files())
