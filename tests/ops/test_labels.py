"""A classifier's label and scores, where votes tie or are missing, or where there is only one score."""

import lightgbm
import numpy as np
import onnxmltools
import pytest
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble, preprocessing

from support.build import floats
from support.engines import run_loadstone, run_ort
from support.tables import check, ml, table

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = np.float32([[-0.25], [0.25], [0.75]])
TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"]
MIXED, POSITIVE = [-0.3, 0.2, -0.8], [0.1, 0.4, 0.8]


def predictions(model, rows):
    return run_loadstone(model, {model.graph.input[0].name: rows})


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("trees", [6, 10, 14, 20, 50])
def test_a_tied_forest_gives_the_first_class(trees, classes):
    noise = np.random.default_rng(0).integers(classes, size=60)
    forest = ensemble.RandomForestClassifier(trees, random_state=0).fit(floats(60, 3), noise)
    rows = floats(400, 3, seed=1)
    ranked = np.sort(forest.predict_proba(rows))
    assert (ranked[:, -1] == ranked[:, -2]).any()
    labels, scores = predictions(skl2onnx.to_onnx(forest, rows, options={"zipmap": False}), rows)
    assert labels.tolist() == forest.predict(rows).tolist() == scores.argmax(1).tolist()


def test_a_tie_of_impure_leaves_gives_the_first_class():
    forest = ensemble.RandomForestClassifier(6, min_samples_leaf=2, random_state=0)
    forest.fit(floats(80, 2), np.random.default_rng(1).integers(3, size=80))
    rows = floats(600, 2, seed=1)
    labels, scores = predictions(skl2onnx.to_onnx(forest, rows, options={"zipmap": False}), rows)
    # scikit-learn's own sums may be off in their last bit.
    assert labels.tolist() == forest.predict_proba(rows).round(12).argmax(1).tolist() == scores.argmax(1).tolist()


def test_lightgbm_with_no_negative_leaf_changes_its_label_at_a_margin_of_zero():
    x = floats(200, 2)
    booster = lightgbm.LGBMClassifier(n_estimators=1, verbose=-1, n_jobs=1).fit(x, np.int64(x[:, 0] > -0.25))
    margins = booster.predict(x, raw_score=True)
    assert 0 < margins.min() < 0.5
    model = onnxmltools.convert_lightgbm(booster, initial_types=[("x", FloatTensorType([None, 2]))], zipmap=False)
    assert predictions(model, x)[0].tolist() == booster.predict(x).tolist()


def test_xgboost_with_trees_for_both_of_two_classes():
    x = floats(200, 2)
    booster = xgboost.XGBClassifier(objective="multi:softprob", num_class=2, n_estimators=3, n_jobs=1)
    booster.fit(x, np.int64(x[:, 0] > 0))
    model = onnxmltools.convert_xgboost(booster, initial_types=[("x", FloatTensorType([None, 2]))])
    assert predictions(model, x)[0].tolist() == booster.predict_proba(x).argmax(1).tolist()


def test_a_label_encoder_finds_nan_as_in_scikit_learn():
    x = np.float32([1, np.nan, 2])
    encoder = preprocessing.LabelEncoder().fit(x)
    assert predictions(skl2onnx.to_onnx(encoder, x), x)[0].tolist() == encoder.transform(x).tolist()


def tree(op_type, ids, weights, **attributes):
    """Each of ROWS reaches a leaf of its own, which has one vote."""
    prefix = "class" if op_type.endswith("Classifier") else "target"
    nodes = {"treeids": [0] * 5, "nodeids": list(range(5)), "featureids": [0] * 5, "values": [0.0, 0, 0.5, 0, 0]}
    nodes |= {"truenodeids": [1, 0, 3, 0, 0], "falsenodeids": [2, 0, 4, 0, 0]}
    nodes |= {"modes": ["BRANCH_LEQ", "LEAF", "BRANCH_LEQ", "LEAF", "LEAF"]}
    votes = {"treeids": [0] * 3, "nodeids": [1, 3, 4], "ids": ids, "weights": weights}
    attributes |= {f"nodes_{name}": values for name, values in nodes.items()}
    return ml(op_type, ROWS, **attributes, **{f"{prefix}_{name}": values for name, values in votes.items()})


def classifier(ids, weights, labels, transform):
    return tree("TreeEnsembleClassifier", ids, weights, classlabels_int64s=labels, post_transform=transform, outputs=2)


def cases_with(transform):
    line = {"coefficients": [1.0], "post_transform": transform}
    svm = {"rho": [0.1], "kernel_params": [0.0, 0, 0], "post_transform": transform}
    labels = {"classlabels_ints": [5, 7], "outputs": 2}
    supports = {"support_vectors": [1.0, 0.2], "vectors_per_class": [1, 1]}
    weight_lists = [MIXED] if transform == "LOGISTIC" else [MIXED, POSITIVE]
    return [
        classifier([0, 1, 2], MIXED, [5, 7, 9], transform),
        *(classifier([named] * 3, weights, [5, 7], transform) for named in (0, 1) for weights in weight_lists),
        tree("TreeEnsembleRegressor", [0] * 3, POSITIVE, n_targets=1, post_transform=transform),
        ml("LinearRegressor", ROWS, **line),
        ml("LinearClassifier", ROWS, intercepts=[0.1], **line, **labels),
        ml("SVMRegressor", ROWS, coefficients=[1.0], **svm),
        *(
            ml("SVMClassifier", ROWS, coefficients=[1.0, second], **vectors, **svm, **labels)
            for second in (0.5, -2)
            for vectors in ({}, supports)
        ),
    ]


@table(
    "case",
    [
        *(case for transform in TRANSFORMS for case in cases_with(transform)),
        *(
            tree("TreeEnsembleRegressor", [0, 1, 0], [0.0, -0.0, 1], n_targets=2, base_values=[1.0, 2], **kind)
            for kind in ({"aggregate_function": name} for name in ("SUM", "AVERAGE", "MIN", "MAX"))
        ),
        *(ml("LabelEncoder", ROWS, keys_floats=[0.25, 0.25], values_int64s=[1, 2], opset=opset) for opset in (2, 4)),
    ],
)
def test_what_no_converter_writes_runs_as_in_ort(case):
    check(case, run_ort)


@table(
    ("case", "expected"),
    [
        (ml("Normalizer", np.float64([[3e200, 4e200], [3e-200, 4e-200]]), norm="L2"), np.float32([[0.6, 0.8]] * 2)),
        (
            ml("LinearRegressor", ROWS[:1], coefficients=[4000.0, 0], targets=2, post_transform="SOFTMAX_ZERO"),
            np.float32([[1, 0]]),
        ),
    ],
)
def test_no_power_leaves_the_range_before_the_result(case, expected):
    check(case, expected)
