"""ai.onnx.ml, one operator at a time. tests/models/test_classical.py has whole converted models."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from scipy import special

from support.build import floats, ints, ramp
from support.compare import assert_same
from support.engines import run_loadstone, run_ort, run_reference
from support.tables import check, check_refusal, ml, table

X = floats(9, 3)
WORDS = np.array([["b", "x"], ["a", ""]], dtype=object)
WITH_NAN = np.where(floats(9, 3, seed=1) > 0.5, np.float32("nan"), X.round())
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]


def reals(count, seed=0):
    return floats(count, seed=seed).tolist()


def forest(prefix, targets, mode="BRANCH_LEQ", **changes):
    """A tree of two tests, and one that is only a leaf."""
    nodes = {
        "nodes_treeids": [0, 0, 0, 0, 0, 7],
        "nodes_nodeids": [0, 1, 2, 3, 4, 0],
        "nodes_modes": [mode, "LEAF", mode, "LEAF", "LEAF", "LEAF"],
        "nodes_featureids": [0, 0, 2, 0, 0, 0],
        "nodes_values": [0.0, 0, 1, 0, 0, 0],
        "nodes_truenodeids": [1, 0, 3, 0, 0, 0],
        "nodes_falsenodeids": [2, 0, 4, 0, 0, 0],
        "nodes_missing_value_tracks_true": [0, 0, 1, 0, 0, 0],
    }
    votes = {
        "treeids": [0, 0, 0, 0, 7],
        "nodeids": [1, 3, 4, 4, 0],
        "ids": targets,
        "weights": [0.3, -0.9, 0.8, 0.4, 0.1],
    }
    return nodes | {f"{prefix}_{name}": values for name, values in votes.items()} | changes


def regressor(x=X, **changes):
    return ml("TreeEnsembleRegressor", x, n_targets=2, **forest("target", [0, 1, 0, 1, 1], **changes))


def svm(classes, **attributes):
    pairs = classes * (classes - 1) // 2
    vectors = {"vectors_per_class": [2] * classes, "support_vectors": reals(6 * classes), "rho": reals(pairs, 1)}
    vectors |= {"coefficients": reals(2 * classes * (classes - 1), 2), "kernel_params": [0.3, 0.5, 2]}
    return ml("SVMClassifier", X, classlabels_ints=list(range(5, 5 + classes)), outputs=2, **(vectors | attributes))


@table(
    ("case", "expected"),
    [
        *((regressor(WITH_NAN, mode=f"BRANCH_{test}"), run_ort) for test in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")),
        *(
            (regressor(aggregate_function=kind, base_values=[1.0, 2], target_ids=[0, 0, 0, 1, 1]), run_ort)
            for kind in ("AVERAGE", "MIN", "MAX")
        ),
        (regressor(X[0]), run_ort(*regressor(X[:1]).build())),
        (regressor(X[:0]), ramp(0, 2)),
        *(
            (
                ml(
                    "TreeEnsembleClassifier",
                    np.int64(X * 2),
                    classlabels_strings=list("abc"),
                    post_transform=transform,
                    base_values=[0.0, 0, 0],
                    outputs=2,
                    **forest("class", [0, 1, 2, 0, 1]),
                ),
                run_ort,
            )
            for transform in TRANSFORMS
        ),
        *(
            (
                ml(
                    "TreeEnsembleClassifier",
                    X,
                    classlabels_int64s=[0, 1],
                    post_transform=transform,
                    outputs=2,
                    **forest("class", [0] * 5),
                ),
                run_ort,
            )
            for transform in ("NONE", "LOGISTIC")
        ),
        *(
            (
                ml(
                    "LinearClassifier",
                    X,
                    coefficients=reals(9),
                    intercepts=reals(3, 1),
                    classlabels_ints=[4, 5, 6],
                    post_transform=transform,
                    outputs=2,
                ),
                run_ort,
            )
            for transform in TRANSFORMS
        ),
        (
            ml(
                "LinearClassifier",
                X,
                coefficients=reals(3),
                intercepts=[0.1],
                classlabels_strings=["no", "yes"],
                post_transform="LOGISTIC",
                outputs=2,
            ),
            run_reference,
        ),
        (ml("LinearRegressor", X, coefficients=reals(6), intercepts=reals(2), targets=2), run_ort),
        (
            ml(
                "LinearRegressor",
                np.float32([[0], [1e-9], [0.3], [0.5], [0.999]]),
                coefficients=[1.0],
                post_transform="PROBIT",
            ),
            special.ndtri(np.float32([[0], [1e-9], [0.3], [0.5], [0.999]])),
        ),
        *(
            (svm(classes, kernel_type=kernel), run_ort)
            for classes in (2, 4)
            for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID")
        ),
        (svm(3, kernel_type="RBF", prob_a=[-2.0, -1, -3], prob_b=[0.1, 0, -0.2]), run_ort),
        (
            ml(
                "SVMClassifier",
                X,
                classlabels_ints=[1, 2, 3],
                coefficients=reals(9),
                rho=[0.5],
                kernel_params=[0.0, 0, 0],
                outputs=2,
            ),
            run_ort,
        ),
        (ml("SVMRegressor", X, coefficients=reals(3), rho=[0.5], kernel_params=[0.0, 0, 0]), run_ort),
        (
            ml(
                "SVMRegressor",
                X,
                coefficients=reals(2),
                support_vectors=reals(6),
                n_supports=2,
                rho=[0.1],
                kernel_type="RBF",
                kernel_params=[0.3, 0, 0],
                one_class=1,
            ),
            run_ort,
        ),
        *((ml("Normalizer", np.r_[X, 0 * X], norm=norm), run_ort) for norm in ("MAX", "L1", "L2")),
        (ml("Scaler", np.int64(X * 9), offset=reals(3), scale=reals(3, 1)), run_ort),
        (ml("Binarizer", ints(0, 1, 2), threshold=0.5), ints(0, 1, 1)),
        (ml("Imputer", WITH_NAN, imputed_value_floats=reals(3), replaced_value_float=np.nan), run_ort),
        (ml("Imputer", np.int64(X), imputed_value_int64s=[9]), run_ort),
        (ml("ArrayFeatureExtractor", WORDS[0], ints(1, 1, 0)[:, None]), run_ort),
        (ml("ArrayFeatureExtractor", floats(2, 3, 4), np.int64(2)), run_ort),
        (ml("FeatureVectorizer", X, X[:, :1], X, inputdimensions=[3, 2, 1]), run_ort),
        (ml("OneHotEncoder", WORDS, cats_strings=list("ab")), run_ort),
        (ml("OneHotEncoder", np.float32([1.5, 7]), cats_int64s=[7, 1]), run_ort),
        *(
            (
                ml(
                    "CategoryMapper",
                    x,
                    cats_strings=list("ab"),
                    cats_int64s=[5, 7],
                    default_int64=9,
                    default_string="?",
                ),
                run_ort,
            )
            for x in (WORDS, ints(7, 6))
        ),
        *(
            (ml("LabelEncoder", x, classes_strings=list("ab"), default_int64=9, default_string="?", opset=1), run_ort)
            for x in (WORDS, ints(1, 6))
        ),
        (ml("LabelEncoder", WITH_NAN, keys_floats=[np.nan, 0, 1], values_strings=list("nzo"), opset=4), run_ort),
        (ml("OneHotEncoder", np.float32([np.nan]), cats_int64s=[0, 1]), np.float32([[0, 0]])),
        (ml("Scaler", np.float64([[1700000001], [1700000050]]), offset=[1.7e9], scale=[0.1]), np.float32([[0.1], [5]])),
        (
            ml(
                "TreeEnsembleClassifier",
                np.float32([[-1, 0, 0]]),
                classlabels_int64s=[0, 1],
                base_values=[0.1, 9],
                outputs=2,
                **forest("class", [0] * 5),
            ),
            [ints(1), np.float32([[-0.5, 0.5]])],
        ),
    ],
)
def test_case(case, expected):
    check(case, expected)


@pytest.mark.parametrize(
    ("op_type", "given", "attributes", "expected"),
    [
        ("DictVectorizer", {"b": 2.0, "x": 3.0}, {"string_vocabulary": list("abc")}, np.float32([0, 2, 0])),
        ("DictVectorizer", {4: "v"}, {"int64_vocabulary": [3, 4]}, np.array(["", "v"], dtype=object)),
        ("CastMap", {5: 1.5, 1: -2.5}, {"cast_to": "TO_INT64"}, ints(-2, 1)),
        ("CastMap", {2: "1.5", 9: "3"}, {"map_form": "SPARSE", "max_map": 4}, np.float32([0, 0, 1.5, 0])),
    ],
)
def test_maps(op_type, given, attributes, expected):
    types = {str: TensorProto.STRING, int: TensorProto.INT64, float: TensorProto.FLOAT}
    key, value = (types[type(part)] for part in next(iter(given.items())))
    model, _ = ml(op_type, X, **attributes).build()
    model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(key, helper.make_tensor_type_proto(value, [])))
    assert_same(run_loadstone(model, {"x0": given}), [expected[None]])


@table(
    ("case", "phrase"),
    [
        (regressor(X[:, :2]), "needs 3 features"),
        (regressor(nodes_truenodeids=[1, 0, 0, 0, 0, 0]), "has a cycle"),
        (regressor(nodes_truenodeids=[9, 0, 3, 0, 0, 0]), "refers to node 9"),
        (regressor(nodes_nodeids=[0, 1, 2, 3, 3, 0]), "node 3 twice"),
        (regressor(nodes_featureids=[-1, 0, 2, 0, 0, 0]), "feature -1 is out of range"),
        (regressor(nodes_values=[0.0]), "has 1 values, but needs 6"),
        (regressor(target_ids=[0, 1, 0, 1, 2]), "class 2 is out of range"),
        (regressor(mode="BRANCH"), "which is no mode"),
        (regressor(base_values=reals(3)), "3 base values"),
        (ml("LinearClassifier", X, coefficients=reals(8), classlabels_ints=[0, 1], outputs=2), "needs 4 features"),
        (ml("LinearClassifier", X, coefficients=reals(6), outputs=2), "classlabels_strings"),
        (svm(3, rho=[1.0]), '"rho" has 1 values'),
        (ml("OneHotEncoder", WORDS, cats_strings=list("ab"), zeros=0), 'category "x"'),
        (ml("LabelEncoder", ints(1), keys_strings=["a"], values_int64s=[1], opset=2), "must be string"),
        (ml("LabelEncoder", WORDS, keys_strings=["a"], values_int64s=[1, 2], opset=2), "do not fit"),
        (ml("Scaler", X, offset=reals(2), scale=reals(2)), "needs 2 features"),
        (ml("Imputer", X[:, :1], imputed_value_floats=reals(2)), "cannot be reshaped"),
        (ml("ArrayFeatureExtractor", X, ints(3)), "index 3 is out of range"),
    ],
)
def test_refusal(case, phrase):
    check_refusal(case, phrase)


EDGES = np.float32([-np.inf, -3e38, -1, -1e-45, -0.0, 0, 1e-45, 0.1, np.nextafter(np.float32(0.1), 1), 3e38, np.inf])
COMPARISONS = {
    "LEQ": np.less_equal,
    "LT": np.less,
    "GTE": np.greater_equal,
    "GT": np.greater,
    "EQ": np.equal,
    "NEQ": np.not_equal,
}


@pytest.mark.parametrize("mode", COMPARISONS)
@pytest.mark.parametrize("nan_is_true", [0, 1])
def test_each_test_of_a_tree_is_exact_at_the_edges(mode, nan_is_true):
    """One stump for each threshold votes for a target of its own."""
    thresholds = np.r_[EDGES.astype(np.float64), 0.1, -1e300, 1e300, 1e-60, -1e-60]
    x = np.r_[EDGES, np.float32("nan"), -np.float32("nan")][:, None]
    count = len(thresholds)
    nodes = {
        "nodes_treeids": np.repeat(range(count), 3).tolist(),
        "nodes_nodeids": [0, 1, 2] * count,
        "nodes_modes": [f"BRANCH_{mode}", "LEAF", "LEAF"] * count,
        "nodes_featureids": [0] * 3 * count,
        "nodes_values_as_tensor": numpy_helper.from_array(np.repeat(thresholds, 3)),
        "nodes_truenodeids": [1, 0, 0] * count,
        "nodes_falsenodeids": [2, 0, 0] * count,
        "nodes_missing_value_tracks_true": [nan_is_true] * 3 * count,
    }
    votes = {"treeids": range(count), "nodeids": [1] * count, "ids": range(count), "weights": [1.0] * count}
    votes = {f"target_{name}": list(values) for name, values in votes.items()}
    expected = COMPARISONS[mode](x.astype(np.float64), thresholds) | (np.isnan(x) & bool(nan_is_true))
    check(ml("TreeEnsembleRegressor", x, n_targets=count, **nodes, **votes), expected.astype(np.float32))
