import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier

import whybox as wb
from tests.oracles import enumerate_shapley

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(1500, 6)), columns=list("abcdef"))
SCORE = X.a * X.b + X.c + np.sin(X.d) + X.e / 5 + RNG.normal(size=len(X)) / 2
ROWS, BACKGROUND = X[:20], X[100:160]
SMALL = {"n_estimators": 12, "num_leaves": 8, "learning_rate": 0.4, "verbose": -1, "n_jobs": 1}
SAMPLED = wb.InsideShap(orders=2**15, tolerance=0.04)  # a count of orders rules out enumeration


def product_then(model):
    product = PolynomialFeatures(interaction_only=True, include_bias=False)
    columns = make_column_transformer((product, ["a", "b"]), remainder="passthrough")
    return make_pipeline(columns, model)


def booster():
    return LGBMClassifier(**SMALL)


def positive(model):
    return lambda rows: model.predict_proba(rows)[:, 1]


CLASSIFIERS = {
    "probability": booster(),
    "isotonic": CalibratedClassifierCV(booster(), method="isotonic", cv=2),
    "terms": LogisticRegression(),
    "trees and terms": VotingClassifier(
        [("trees", booster()), ("terms", LogisticRegression())], voting="soft"
    ),
    "mixed column": product_then(booster()),
    "joint term": product_then(LogisticRegression()),
}


def assert_calibrated(model, truth, **options):
    runs = [
        wb.explain(model, ROWS, BACKGROUND, method=SAMPLED, seed=s, **options) for s in range(4)
    ]
    gaps = np.array([e.values - truth for e in runs])
    errors = np.array([e.std_errors for e in runs])
    assert all(e.reliable.all() for e in runs)
    assert 0.92 <= (np.abs(gaps) <= 1.96 * errors)[errors > 0].mean() <= 0.985
    assert_allclose(gaps[errors == 0], 0, atol=1e-12)
    assert np.linalg.norm(gaps) / 2 < 0.05 * np.linalg.norm(truth)
    assert_allclose(runs[0].base_values + runs[0].values.sum(1), runs[0].predictions, 1e-6, 1e-12)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_probability_is_enumerated_or_has_honest_intervals(name):
    model = CLASSIFIERS[name].fit(X, SCORE > 0)
    truth, base = enumerate_shapley(positive(model), ROWS, BACKGROUND)
    e = wb.explain(model, ROWS, BACKGROUND, output="probability")
    assert (e.method, e.record.exact) == ("inside", True)
    assert_allclose(e.values, truth, atol=1e-9)
    assert_allclose(e.base_values, base)
    assert_calibrated(model, truth, output="probability")


def test_a_softmax_has_honest_intervals():
    model = booster().fit(X, pd.qcut(SCORE, 3, labels=False))
    truth = enumerate_shapley(model.predict_proba, ROWS, BACKGROUND)[0]
    assert_calibrated(model, truth, output="probability", target="all")
    own = truth[np.arange(len(ROWS)), :, model.predict(ROWS)]
    assert_calibrated(model, own, output="probability")


@pytest.mark.parametrize("unit", [1e-25, 1, 1e25])
def test_an_exponential_has_honest_intervals(unit):
    model = LGBMRegressor(objective="gamma", **SMALL).fit(X, unit * np.exp(SCORE.clip(-4, 4)))
    truth = enumerate_shapley(model.predict, ROWS, BACKGROUND)[0]
    assert_calibrated(model, truth, output="prediction")


def test_a_feature_that_differs_in_no_mix_gets_exactly_zero():
    model = booster().fit(X, SCORE > 0)
    for method in ("auto", SAMPLED):
        rows, background = ROWS.assign(c=1.0), BACKGROUND.assign(c=1.0)
        e = wb.explain(model, rows, background, output="probability", method=method)
        assert not e.values[:, 2].any() and e.values[:, 0].any()


def test_weights_and_groups():
    model, counts = booster().fit(X, SCORE > 0), np.arange(len(BACKGROUND)) % 5
    repeated = BACKGROUND.iloc[np.arange(len(BACKGROUND)).repeat(counts)]
    truth = enumerate_shapley(positive(model), ROWS, repeated, [0, 1, 0, 2, 3, 4])[0]
    options = {"output": "probability", "background_weights": counts, "groups": {"ac": ["a", "c"]}}
    assert_allclose(wb.explain(model, ROWS, BACKGROUND, **options).values, truth, atol=1e-12)
    assert_calibrated(model, truth, **options)


def test_a_game_too_rare_to_be_drawn_is_not_called_certain():
    """Only a row with all of twelve features set scores 1, and no background row is near it."""
    cells = np.vstack([1 - np.eye(12), np.ones((1, 12))]).repeat(3, axis=0)
    model = DecisionTreeClassifier(random_state=0).fit(cells, cells.all(axis=1))
    row, background = np.r_[np.ones(6), np.zeros(6)][None], np.zeros((2000, 12))
    background[0, 6:] = 1
    options = {"output": "log_odds", "method": wb.InsideShap(orders=512)}
    e, exact = (wb.explain(model, row, rows, **options) for rows in (background, background[:1]))
    assert (e.std_errors > 0).all() and not e.reliable.any()
    assert (exact.values[0, :6] > 0).all()


def test_a_row_keeps_its_answer_in_any_batch_and_after_pickling():
    model = booster().fit(X, SCORE > 0)
    explainer = wb.Explainer(model, X, output="probability", n_jobs=2)
    whole = explainer(X[:150])
    assert not whole.record.exact
    assert_allclose(
        pickle.loads(pickle.dumps(explainer))(X[77:78]).values, whole.values[77:78], 1e-4, 1e-7
    )


def test_a_tolerance_that_is_not_met_is_flagged():
    method = wb.InsideShap(orders=512, tolerance=1e-4)
    e = wb.explain(booster().fit(X, SCORE > 0), ROWS, X, output="probability", method=method)
    assert not e.reliable.any()
    assert "Raise orders" in e.doubts[0]


def test_settled_ranks_are_the_true_ones():
    model = booster().fit(X, SCORE > 0)
    truth = enumerate_shapley(positive(model), X[:60], BACKGROUND)[0]
    method = wb.InsideShap(orders=2**15, settle=3)
    e = wb.explain(model, X[:60], BACKGROUND, output="probability", method=method)
    assert e.reliable.mean() > 0.8
    ranked = np.take_along_axis(np.abs(truth), np.argsort(-np.abs(e.values))[:, :3], 1)
    slack = 0.005 * np.linalg.norm(truth, axis=1, keepdims=True)
    assert (np.abs(ranked + np.sort(-np.abs(truth))[:, :3]) <= slack)[e.reliable].all()


@pytest.mark.parametrize("option", [{"orders": 10}, {"tolerance": 2}, {"settle": 0}])
def test_bad_settings_are_refused(option):
    with pytest.raises(wb.InputError, match="cannot be used"):
        wb.InsideShap(**option)


def test_a_product_that_is_large_only_between_a_row_and_a_rare_background_row():
    background = np.random.default_rng(0).normal(size=(3000, 4)) * [1, 0, 1, 1]
    background[7, 0] = 3000
    model = make_pipeline(PolynomialFeatures(interaction_only=True), LinearRegression())
    cells = np.random.default_rng(1).normal(size=(50, 4))
    model.fit(cells, cells[:, 0] * cells[:, 1] + 3 * cells[:, 2])
    rows = background[10:20] + np.array([0, 1, 0, 0])
    expected, _ = enumerate_shapley(model.predict, rows, background)
    e = wb.explain(model, rows, background)
    errors = np.linalg.norm(e.values - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert e.method == "inside"
    assert (errors[e.reliable] < 0.1).all()
    assert (np.abs(e.values - expected) <= 4 * e.std_errors + 1e-4).all()
