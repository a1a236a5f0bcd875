"""Classical models and text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from operator_sweep.case import Case, floats, indices, ints, node, of

FEATURES, CLASSES = 32, 4


def _numbers(count: int) -> list[float]:
    return list(floats(count, low=-0.5, high=0.5).make(count).tolist())


def _ml(op_type: str, *inputs: object, **attributes: Any) -> Case:
    return node(f"ai.onnx.ml.{op_type}", *inputs, **attributes)


def cases(is_small: bool) -> Iterator[Case]:
    rows, vectors = (1, 40) if is_small else (1000, 200)
    x, labels = floats(rows, FEATURES), list(range(CLASSES))
    linear = {"coefficients": _numbers(CLASSES * FEATURES), "intercepts": _numbers(CLASSES)}
    for transform in ("NONE", "SOFTMAX", "LOGISTIC"):
        yield _ml("LinearClassifier", x, outputs=2, classlabels_ints=labels, post_transform=transform, **linear)
    yield _ml("LinearRegressor", x, targets=CLASSES, **linear)
    for kernel in ("RBF", "POLY", "LINEAR"):
        machine = {
            "kernel_type": kernel,
            "kernel_params": [0.02, 1.0, 3.0],
            "support_vectors": _numbers(vectors * FEATURES),
        }
        yield _ml("SVMRegressor", x, n_supports=vectors, coefficients=_numbers(vectors), rho=[0.5], **machine)
        yield _ml(
            "SVMClassifier",
            x,
            outputs=2,
            classlabels_ints=labels,
            vectors_per_class=[vectors // CLASSES] * CLASSES,
            coefficients=_numbers(vectors * (CLASSES - 1)),
            rho=_numbers(CLASSES * (CLASSES - 1) // 2),
            **machine,
        )
    yield _ml("Scaler", x, offset=_numbers(FEATURES), scale=_numbers(FEATURES))
    yield from (_ml("Normalizer", x, norm=norm) for norm in ("L1", "L2", "MAX"))
    yield _ml("Binarizer", x, threshold=0.5)
    yield _ml("Imputer", x, imputed_value_floats=_numbers(FEATURES), replaced_value_float=np.nan)
    yield _ml("ArrayFeatureExtractor", x, ints(1, 5, 7))
    yield _ml("FeatureVectorizer", x, x, inputdimensions=[FEATURES] * 2)
    yield _ml("ZipMap", floats(rows, CLASSES), classlabels_int64s=labels)
    yield _ml("ZipMap", floats(rows, CLASSES), classlabels_strings=[f"class {label}" for label in labels])

    texts, numbers = of("O", rows), indices(100, rows)
    words, ranks = [f"word {i} of a text" for i in range(100)], list(range(100))
    yield _ml("OneHotEncoder", numbers, cats_int64s=ranks)
    yield _ml("OneHotEncoder", texts, cats_strings=words)
    yield _ml("LabelEncoder", texts, keys_strings=words, values_int64s=ranks)
    yield _ml("LabelEncoder", numbers, keys_int64s=ranks, values_floats=_numbers(100))
    yield _ml("CategoryMapper", numbers, cats_strings=words, cats_int64s=ranks)
    yield node("RegexFullMatch", texts, pattern=r"\w+ [0-9]*[05] of (a|the) \w+")
    yield node("StringConcat", texts, texts)
    yield node("StringSplit", texts, outputs=2)
    yield node("Equal", texts, texts)
    yield node("com.microsoft.MurmurHash3", texts)
    grams = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0, "ngram_counts": [0], "mode": "TF"}
    yield node(
        "TfIdfVectorizer", indices(100, rows, 20), ngram_indexes=ranks, pool_int64s=ranks, opset=21, outputs=1, **grams
    )
