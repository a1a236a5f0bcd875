"""Converted scikit-learn, LightGBM and XGBoost models give their own library's predictions."""

import lightgbm
import numpy as np
import onnxmltools
import pytest
import skl2onnx
from onnxmltools.convert.common import data_types as tool_types
from skl2onnx.common import data_types
from sklearn import (
    base,
    calibration,
    cluster,
    compose,
    decomposition,
    ensemble,
    feature_extraction,
    feature_selection,
    gaussian_process,
    impute,
    linear_model,
    mixture,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline

from support.build import floats
from support.compare import assert_same
from support.engines import run_loadstone

pytestmark = pytest.mark.filterwarnings("ignore")

X, NEW = floats(300, 6), floats(100, 6, seed=1)
TARGET = X[:, 0] * X[:, 1] + X[:, 2] + floats(300) / 4
LABELS = {
    "binary": (TARGET > 0).astype(np.int64),
    "named": np.array(["low", "mid", "high"])[np.digitize(TARGET, [-0.5, 0.5])],
}


def seeded(estimator):
    estimator = base.clone(estimator)
    return estimator.set_params(**{name: 0 for name in estimator.get_params() if name.endswith("random_state")})


def convert(estimator, kind, options=None):
    return skl2onnx.convert_sklearn(estimator, initial_types=[("x", kind)], options=options, target_opset=18)


def check_classifier(estimator, model, rows, feed=None):
    labels, scores = run_loadstone(model, feed or {model.graph.input[0].name: rows})
    assert labels.tolist() == estimator.predict(rows).tolist()
    if hasattr(estimator, "predict_proba"):
        table = [[row[label] for label in estimator.classes_] for row in scores] if isinstance(scores, list) else scores
        assert_same(np.float32(table), np.float32(estimator.predict_proba(rows)), 1e-4, 1e-5)


def name_of(estimator):
    return "+".join(type(step).__name__ for _, step in getattr(estimator, "steps", [("", estimator)]))


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.LogisticRegression(),
        linear_model.RidgeClassifier(),
        linear_model.SGDClassifier(loss="log_loss", alpha=0.1),
        svm.LinearSVC(),
        svm.SVC(),
        svm.NuSVC(kernel="poly", degree=2),
        tree.DecisionTreeClassifier(),
        ensemble.RandomForestClassifier(11, min_samples_leaf=3),
        ensemble.ExtraTreesClassifier(11, min_samples_leaf=3),
        ensemble.GradientBoostingClassifier(n_estimators=20),
        ensemble.AdaBoostClassifier(n_estimators=10),
        ensemble.BaggingClassifier(linear_model.LogisticRegression(), 3),
        naive_bayes.GaussianNB(),
        naive_bayes.BernoulliNB(),
        neighbors.KNeighborsClassifier(5),
        neural_network.MLPClassifier((16,), max_iter=30),
        linear_model.Perceptron(),
        multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
        calibration.CalibratedClassifierCV(svm.LinearSVC()),
        make_pipeline(preprocessing.StandardScaler(), decomposition.PCA(4), linear_model.LogisticRegression()),
        make_pipeline(feature_selection.SelectKBest(k=3), preprocessing.PolynomialFeatures(), svm.SVC(kernel="linear")),
    ],
    ids=name_of,
)
def test_classifier(estimator, labels):
    estimator = seeded(estimator).fit(X, LABELS[labels])
    check_classifier(estimator, convert(estimator, data_types.FloatTensorType([None, 6])), NEW)


@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.LinearRegression(),
        linear_model.ElasticNet(0.01),
        linear_model.BayesianRidge(),
        svm.SVR(),
        svm.OneClassSVM(),
        ensemble.RandomForestRegressor(10),
        ensemble.GradientBoostingRegressor(n_estimators=20),
        ensemble.IsolationForest(n_estimators=5),
        neighbors.KNeighborsRegressor(),
        neural_network.MLPRegressor(hidden_layer_sizes=(16,), max_iter=30),
        gaussian_process.GaussianProcessRegressor(alpha=1),
        cluster.KMeans(4),
        mixture.GaussianMixture(3),
        preprocessing.KBinsDiscretizer(encode="onehot-dense"),
        preprocessing.PowerTransformer(),
        make_pipeline(preprocessing.RobustScaler(), preprocessing.Normalizer(), decomposition.TruncatedSVD(3)),
        make_pipeline(preprocessing.MinMaxScaler(), preprocessing.Binarizer(threshold=0.5)),
    ],
    ids=name_of,
)
def test_regressor_or_transformer(estimator):
    estimator = seeded(estimator).fit(X, TARGET)
    options = {"optim": "cdist"} if isinstance(estimator, neighbors.KNeighborsRegressor) else None
    model = skl2onnx.to_onnx(estimator, X[:1], options=options, target_opset={"": 18, "ai.onnx.ml": 3})
    expected = estimator.predict(NEW) if hasattr(estimator, "predict") else estimator.transform(NEW)
    assert_same(
        np.float32(run_loadstone(model, {"X": NEW})[0]).reshape(expected.shape), np.float32(expected), 1e-4, 1e-5
    )


def test_int64_features_give_a_sequence_of_maps():
    estimator = seeded(ensemble.RandomForestClassifier(11, min_samples_leaf=3)).fit(np.int64(X * 9), LABELS["binary"])
    model = convert(estimator, data_types.Int64TensorType([None, 6]))
    assert model.graph.output[1].name == "output_probability"
    assert model.graph.output[1].type.sequence_type.elem_type.HasField("map_type")
    check_classifier(estimator, model, np.int64(NEW * 9))


def sentences(count, seed):
    words = ["The", "cat", "dogs", "ran", "home,", "quickly", "a", "Über", "model's", "42", "not", "good!", "bad."]
    generator = np.random.default_rng(seed)
    return np.array([" ".join(generator.choice(words, generator.integers(2, 9))) for _ in range(count)], dtype=object)


@pytest.mark.parametrize(
    "steps",
    [
        (feature_extraction.text.CountVectorizer(token_pattern="[a-z]+"), naive_bayes.MultinomialNB()),
        (
            feature_extraction.text.TfidfVectorizer(token_pattern="[a-z0-9]+", ngram_range=(1, 2)),
            linear_model.LogisticRegression(),
        ),
        (
            feature_extraction.text.TfidfVectorizer(token_pattern=r"\S+", stop_words=["the", "a"], binary=True),
            naive_bayes.ComplementNB(),
        ),
    ],
    ids=lambda steps: name_of(make_pipeline(*steps)),
)
def test_text_pipeline(steps):
    texts = sentences(200, 0)
    estimator = seeded(make_pipeline(*steps)).fit(texts, [int("good" in text) for text in texts])
    check_classifier(estimator, convert(estimator, data_types.StringTensorType([None])), sentences(50, 1))


def test_columns_with_categories_and_gaps():
    rows = np.where(floats(300, 6, seed=2) > 1, np.float32("nan"), X)
    rows[:, 5] = np.digitize(X[:, 5], [-1, 0, 1])
    new = rows.copy()
    new[:3, 5] = np.nan, 9, -1  # None is a known category.
    columns = compose.make_column_transformer(
        (make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), [0, 1, 2]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), [5]),
    )
    estimator = make_pipeline(columns, linear_model.LogisticRegression()).fit(rows, LABELS["named"])
    check_classifier(estimator, convert(estimator, data_types.FloatTensorType([None, 6])), new)


def test_strings_and_dictionaries_as_features():
    words = np.stack([LABELS["named"], LABELS["named"][::-1]], axis=1).astype(object)
    estimator = make_pipeline(preprocessing.OrdinalEncoder(), tree.DecisionTreeClassifier()).fit(
        words, LABELS["binary"]
    )
    check_classifier(estimator, convert(estimator, data_types.StringTensorType([None, 2])), words)

    records = [{str(label): float(value)} for label, value in zip(LABELS["named"], X[:, 2], strict=True)]
    estimator = make_pipeline(feature_extraction.DictVectorizer(), linear_model.LogisticRegression()).fit(
        records, LABELS["binary"]
    )
    kind = data_types.DictionaryType(data_types.StringTensorType([1]), data_types.FloatTensorType([1]))
    check_classifier(estimator, convert(estimator, kind), records[:1], {"x": records[0]})


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_boosted_trees_with_missing_values(library, task):
    if library == "xgboost":
        xgboost = pytest.importorskip("xgboost", reason="xgboost-cpu is not published for macOS")
        estimator = (xgboost.XGBRegressor if task == "regression" else xgboost.XGBClassifier)(n_estimators=30)
    else:
        estimator = (lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier)(
            n_estimators=30, verbose=-1
        )
    rows, new = (np.where(floats(*x.shape, seed=3) > 1, np.float32("nan"), x) for x in (X, NEW))
    estimator.fit(
        rows, {"binary": LABELS["binary"], "multiclass": np.digitize(TARGET, [-1, 1]), "regression": TARGET}[task]
    )
    model = getattr(onnxmltools, f"convert_{library}")(
        estimator, initial_types=[("x", tool_types.FloatTensorType([None, 6]))]
    )
    if task == "regression":
        assert_same(run_loadstone(model, {"x": new})[0][:, 0], np.float32(estimator.predict(new)), 1e-4, 1e-5)
    else:
        check_classifier(estimator, model, new)
