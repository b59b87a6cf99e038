import pickle

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import ensemble as en
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LogisticRegression,
    PoissonRegressor,
    RANSACRegressor,
    Ridge,
    SGDClassifier,
)
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import whybox as wb
from tests.models.credit import AMOUNT, BAD, GRADE, LABELS, X, assert_shapley, chance

SEED = {"random_state": 0}


def named(value):
    return (
        type(value).__name__ if hasattr(value, "fit") else value if isinstance(value, str) else ""
    )


def forest(kind=en.RandomForestClassifier):
    return kind(3, max_depth=3, **SEED)


def booster(kind=LGBMClassifier):
    return kind(n_estimators=4, num_leaves=5, learning_rate=0.5, verbose=-1)


def regressors():
    splines = make_pipeline(SplineTransformer(), Ridge())
    scaled = make_pipeline(StandardScaler(), forest(en.RandomForestRegressor))
    return [("a", booster(LGBMRegressor)), ("b", "drop"), ("c", splines), ("d", scaled)]


def classifiers():
    xgboost = XGBClassifier(n_estimators=3, max_depth=2)
    return [("a", xgboost), ("b", LogisticRegression()), ("c", forest()), ("d", GaussianNB())]


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (en.VotingRegressor(regressors(), weights=[1, 9, 2, 3]), "tree"),
        (en.StackingRegressor(regressors(), cv=2), "tree"),
        (en.StackingRegressor(regressors(), cv=2, passthrough=True), "tree"),
        (en.BaggingRegressor(n_estimators=3, **SEED), "tree"),
        (en.BaggingRegressor(None, 3, max_features=3, bootstrap_features=True, **SEED), "tree"),
        (en.BaggingRegressor(forest(en.ExtraTreesRegressor), 3, max_features=2, **SEED), "tree"),
        (en.BaggingRegressor(Ridge(), 3, max_features=3, **SEED), "additive"),
        (RANSACRegressor(**SEED), "additive"),
        (TransformedTargetRegressor(booster(LGBMRegressor), transformer=StandardScaler()), "tree"),
        (TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp), "inside"),
        (en.StackingRegressor(regressors(), KNeighborsRegressor(), cv=2), "kernel"),
        (en.AdaBoostRegressor(n_estimators=3, **SEED), "kernel"),
    ],
    ids=named,
)
def test_regressors(model, method):
    assert_shapley(model.fit(X, AMOUNT), model.predict, method)


@pytest.mark.parametrize("y", [BAD, GRADE], ids=["two", "three"])
@pytest.mark.parametrize(
    ("model", "method"),
    [
        (
            en.VotingClassifier(
                [("a", forest()), ("b", forest(en.ExtraTreesClassifier))], voting="soft"
            ),
            "tree",
        ),
        (en.VotingClassifier(classifiers(), voting="soft", weights=[1, 2, 3, 4]), "inside"),
        (en.StackingClassifier(classifiers(), cv=2, passthrough=True), "inside"),
        (en.BaggingClassifier(n_estimators=3, max_features=3, **SEED), "tree"),
        (en.BaggingClassifier(LogisticRegression(), 3, **SEED), "inside"),
        (
            en.AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=5, **SEED),
            "inside",
        ),
        (OneVsRestClassifier(booster()), "inside"),
        (OneVsRestClassifier(DecisionTreeClassifier(**SEED)), "inside tree"),
        (SGDClassifier("log_loss", **SEED), "inside"),
        (SGDClassifier("modified_huber", **SEED), "kernel"),
        (CalibratedClassifierCV(booster(), cv=2), "inside"),
        (CalibratedClassifierCV(forest(), cv=2, method="isotonic"), "inside"),
        (CalibratedClassifierCV(forest(), cv=2, method="temperature"), "inside"),
        (CalibratedClassifierCV(LogisticRegression(), cv=2, method="temperature"), "inside"),
    ],
    ids=named,
)
def test_probabilities(model, method, y):
    if "temperature" in repr(model) or "OneVsRestClassifier(estimator=Decision" in repr(model):
        pytest.importorskip("sklearn", "1.8")
    assert_shapley(model.fit(X, y), chance(model), method, tolerance=1e-5, output="probability")


@pytest.mark.parametrize("y", [BAD, GRADE], ids=["two", "three"])
@pytest.mark.parametrize(
    ("model", "method"),
    [
        (
            en.AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=5, **SEED),
            "tree",
        ),
        (en.StackingClassifier([("a", forest()), ("b", DecisionTreeClassifier())], cv=2), "tree"),
        (en.BaggingClassifier(LogisticRegression(), 3, max_features=2, **SEED), "additive"),
        (OneVsRestClassifier(en.GradientBoostingClassifier(n_estimators=3)), "tree"),
    ],
    ids=named,
)
def test_margins(model, method, y):
    assert_shapley(model.fit(X, y), model.decision_function, method)


def test_adaboost_that_stops_early():
    model = en.AdaBoostClassifier(DecisionTreeClassifier(), n_estimators=5).fit(X, BAD)
    assert_shapley(model, model.decision_function, "tree")


def test_bagging_on_sparse_rows():
    rows = sparse.csr_matrix(X.to_numpy())
    model = en.BaggingRegressor(Ridge(), 3, max_features=2, **SEED).fit(rows, AMOUNT)
    dense = assert_shapley(model, model.predict, "additive", X.to_numpy())
    np.testing.assert_allclose(wb.explain(model, rows[:5], rows[5:14]).values, dense.values)


@pytest.mark.parametrize("wrapper", [FixedThresholdClassifier, TunedThresholdClassifierCV])
def test_a_threshold_leaves_the_scores_of_its_model(wrapper):
    model = wrapper(make_pipeline(StandardScaler(), classifiers()[0][1])).fit(X, BAD)

    def margin(rows):
        return model.estimator_.predict(rows, output_margin=True)

    assert_shapley(model, margin, "tree", scale="log_odds", tolerance=1e-5)
    assert_shapley(model, model.predict, "kernel", output="prediction")


def test_wrappers_of_a_fitted_model():
    fitted = forest().fit(X, BAD)
    assert_shapley(FixedThresholdClassifier(fitted, threshold=0.2), chance(fitted), "tree")
    model = CalibratedClassifierCV(FrozenEstimator(fitted)).fit(X, BAD)
    assert_shapley(model, chance(model), "inside")


@pytest.mark.parametrize(
    ("model", "y", "scale"),
    [
        (OneVsRestClassifier(booster()), GRADE, "margin"),
        (OneVsRestClassifier(booster()), LABELS, "log_odds"),
        (MultiOutputClassifier(booster()), LABELS, "log_odds"),
        (MultiOutputRegressor(booster(LGBMRegressor)), X[["debt", "age"]] ** 2, "prediction"),
    ],
    ids=named,
)
def test_a_booster_for_each_output(model, y, scale):
    def margins(rows):
        return np.column_stack([each.predict(rows, raw_score=True) for each in model.estimators_])

    assert_shapley(model.fit(X, y), margins, "tree", scale=scale)


def test_a_list_of_folds_is_their_mean():
    folds = [booster().fit(X[k::2], BAD[k::2]) for k in range(2)]

    def mean(score):
        return lambda rows: np.mean([score(fold, rows) for fold in folds], axis=0)

    margin = mean(lambda fold, rows: fold.predict(rows, raw_score=True))
    e = assert_shapley(folds, margin, "tree", scale="log_odds")
    assert_shapley([fold.booster_ for fold in folds], margin, "tree")
    assert_shapley(
        folds, mean(lambda fold, rows: chance(fold)(rows)), "inside", output="probability"
    )
    served = pickle.loads(pickle.dumps(wb.Explainer(folds, X[5:14])))(X[:5][X.columns[::-1]])
    np.testing.assert_allclose(served.values[:, ::-1], e.values)
    alone = np.mean([wb.explain(fold, X[:5]).values for fold in folds], axis=0)
    np.testing.assert_allclose(wb.explain(folds, X[:5]).values, alone, atol=1e-12)


@pytest.mark.parametrize(
    "folds",
    [
        [forest().fit(X, BAD), forest().fit(X, BAD + 1)],
        [forest().fit(X, BAD), PoissonRegressor().fit(X, BAD)],
        [np.sum, np.sum],
    ],
)
def test_a_list_of_unlike_models_is_refused(folds):
    with pytest.raises(wb.InputError, match="same classes"):
        wb.explain(folds, X[:5], X)


@pytest.mark.parametrize("features", [1.0, 2])
def test_an_isolation_forest_on_its_path_length(features):
    from sklearn.ensemble._iforest import _average_path_length

    model = en.IsolationForest(n_estimators=4, max_features=features, **SEED).fit(X)

    def length(rows):
        return -np.log2(-model.score_samples(rows)) * _average_path_length([len(X)])[0]

    assert_shapley(model, length, "tree", scale="path_length")
    assert_shapley(model, model.decision_function, "inside", output="margin")


def test_an_unread_member_is_named():
    model = en.VotingRegressor([("a", Ridge()), ("b", KNeighborsRegressor())]).fit(X, AMOUNT)
    assert "KNeighborsRegressor" in assert_shapley(model, model.predict, "kernel").record.notes[0]
