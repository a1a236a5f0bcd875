"""Models that other tools make from the suite's: ONNX Runtime's quantizers and optimizers, and LightGBM."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from devtools import lanes
from suite import inputs, models

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def made_once(write: Callable[[Path], None]) -> Callable[[], Path]:
    """Turns a function that writes a model into one that returns its path in .cache/models/."""

    @functools.wraps(write)
    def path() -> Path:
        file = models.FOLDER / f"{write.__name__}.onnx"

        def make() -> None:
            draft = file.with_suffix(".part.onnx")
            write(draft)
            draft.replace(file)

        return lanes.make_once(file, make)

    return path


def quantize_statically(source: Path, output: Path, feeds: Sequence[inputs.Feed], form: str, **options: Any) -> None:
    """`form` is "QDQ" or "QOperator". The weights are int8 and the activations uint8, unless the options differ."""
    from onnxruntime import quantization

    class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
        remaining = iter(feeds)

        def get_next(self) -> inputs.Feed | None:
            return next(self.remaining, None)

    options = {"activation_type": quantization.QuantType.QUInt8, "per_channel": True} | options
    quantization.quantize_static(source, output, Calibration(), quantization.QuantFormat[form], **options)


def quantize_weights(source: Path, output: Path, **options: Any) -> None:
    """To 4 bits in blocks of 32, unless the options differ."""
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(source), **({"block_size": 32} | options))
    quantizer.process()
    onnx.save(quantizer.model.model, output)


@made_once
def resnet50_int8(output: Path) -> None:
    quantize_statically(models.resnet50(), output, [inputs.images(2, 224, 224)], "QDQ")


@made_once
def line_recognizer_int8(output: Path) -> None:
    from onnxruntime import quantization

    quantization.quantize_dynamic(models.line_recognizer(), output)


@made_once
def distilgpt2_4bit(output: Path) -> None:
    quantize_weights(models.distilgpt2(), output, is_symmetric=True)


@made_once
def smollm2_4bit(output: Path) -> None:
    quantize_weights(models.smollm2(), output, is_symmetric=True)


# Kokoro takes the sine of a phase of thousands of turns, and then the angles of a spectrum that is mostly zeros. Both
# blow rounding up, so that ONNX Runtime's own samples differ by 70% with its optimizer on and off.
_KOKORO_CUTS = ("/decoder/decoder/generator/m_source/l_sin_gen/Sin", "/decoder/decoder/generator/Concat_3")
# Piper's decoder magnifies the rounding of its input, so that ONNX Runtime differs from itself by twice the tolerance.
_PIPER_CUTS = ("/Mul_7",)


def _nodes_named(model: onnx.ModelProto, names: Sequence[str]) -> list[onnx.NodeProto]:
    nodes = {node.name: node for node in model.graph.node}
    return [nodes[name] for name in names]


def _save_with_cuts(source: Path, output: Path, cuts: Sequence[str]) -> None:
    """The results of those nodes become inputs, and what leads to each an output."""
    model = onnx.load(source)
    for node in _nodes_named(model, cuts):
        model.graph.output.append(onnx.ValueInfoProto(name=node.input[0]))
        model.graph.input.append(onnx.helper.make_tensor_value_info(node.output[0], onnx.TensorProto.FLOAT, None))
        model.graph.node.remove(node)
    onnx.save(model, output)


def _feed_for_cuts(source: Path, feed: inputs.Feed, cuts: Sequence[str]) -> inputs.Feed:
    """With the results that ONNX Runtime has for those nodes."""
    import onnxruntime

    model = onnx.load(source)
    names = [node.output[0] for node in _nodes_named(model, cuts)]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    results = onnxruntime.InferenceSession(model.SerializeToString()).run(names, feed)
    return feed | dict(zip(names, results, strict=True))


@made_once
def steady_kokoro(output: Path) -> None:
    _save_with_cuts(models.kokoro(), output, _KOKORO_CUTS)


def steady_kokoro_feed(feed: inputs.Feed) -> inputs.Feed:
    return _feed_for_cuts(models.kokoro(), feed, _KOKORO_CUTS)


@made_once
def steady_piper(output: Path) -> None:
    _save_with_cuts(models.piper(), output, _PIPER_CUTS)


def steady_piper_feed(feed: inputs.Feed) -> inputs.Feed:
    return _feed_for_cuts(models.piper(), feed, _PIPER_CUTS)


def with_unsigned_weights(source: Callable[[], Path]) -> Path:
    """The same model, for one whose only int8 tensors are weights and their zero points."""

    def write(output: Path) -> None:
        model = onnx.load(source())
        for tensor in model.graph.initializer:
            if tensor.data_type == onnx.TensorProto.INT8:
                moved = onnx.numpy_helper.to_array(tensor).view(np.uint8) ^ np.uint8(128)
                tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(moved), tensor.name))
        del model.graph.value_info[:]
        onnx.save(model, output)

    write.__name__ = f"{source.__name__}_unsigned"
    return made_once(write)()


def _labelled_rows() -> tuple[Any, Any]:
    rows = inputs.table_rows(20000, seed=1)["input"]
    return rows, (np.sin(3 * rows[:, :10]).sum(axis=1) + rows[:, 10] * rows[:, 11] > 0).astype(np.int64)


def _boost(output: Path, trees: int) -> None:
    import lightgbm
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    rows, labels = _labelled_rows()
    model = lightgbm.LGBMClassifier(n_estimators=trees, random_state=0, verbose=-1).fit(rows, labels)
    types = [("input", FloatTensorType([None, rows.shape[1]]))]
    onnx.save(onnxmltools.convert_lightgbm(model, initial_types=types, zipmap=False), output)


@made_once
def boosted_trees(output: Path) -> None:
    _boost(output, 300)


@made_once
def many_boosted_trees(output: Path) -> None:
    _boost(output, 3000)


@made_once
def random_forest(output: Path) -> None:
    import skl2onnx
    from skl2onnx.common.data_types import FloatTensorType
    from sklearn.ensemble import RandomForestRegressor

    rows, labels = _labelled_rows()
    model = RandomForestRegressor(50, max_features=5, min_samples_leaf=5, random_state=0).fit(rows, labels)
    types = [("input", FloatTensorType([None, rows.shape[1]]))]
    onnx.save(skl2onnx.convert_sklearn(model, initial_types=types), output)
