import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRanker, CatBoostRegressor, sum_models
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit, logit
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRegressor

import whybox as wb
from whybox.core.table import Table
from whybox.models import adapter
from whybox.models.adapter import Model, Scorer

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a b", "c", "d"])
Y = (X.c + X.d**2 > 1).astype(int)


def scores_of(model, output="auto"):
    table = Table.of(X)
    adapted = Model.of(model, table, output)
    return adapted.output, Scorer(adapted, table.schema)(table.matrix)[:, 0]


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(n_estimators=3),
        LGBMClassifier(n_estimators=3, verbose=-1),
        LGBMClassifier(boosting_type="rf", n_estimators=3, colsample_bytree=0.7, verbose=-1),
        CatBoostClassifier(3, verbose=0, allow_writing_files=False),
        GradientBoostingClassifier(n_estimators=3),
        GaussianNB(),
        GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), {}, cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_log_odds_are_those_of_the_probability(model):
    scale, scores = scores_of(model.fit(X, Y))
    assert scale == "log_odds"
    np.testing.assert_allclose(expit(scores), model.predict_proba(X)[:, 1], atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        GradientBoostingClassifier(n_estimators=3, loss="exponential"),
        LGBMClassifier(n_estimators=3, sigmoid=2, verbose=-1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_other_margins_are_not_called_log_odds(model):
    assert scores_of(model.fit(X, Y))[0] == "margin"


@pytest.mark.parametrize(
    "model",
    [
        PoissonRegressor(),
        XGBRegressor(n_estimators=3, objective="reg:tweedie"),
        LGBMRegressor(n_estimators=3, objective="poisson", verbose=-1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_log_links_are_named(model):
    scale, scores = scores_of(model.fit(X, Y + 1))
    assert scale == "log"
    np.testing.assert_allclose(np.exp(scores), model.predict(X), rtol=1e-5)


def test_a_pipeline_with_its_own_predict_is_called_whole():
    class Capped(Pipeline):
        def predict(self, X):
            return super().predict(X).clip(0, 0.5)

    model = Capped([("linear", LinearRegression())]).fit(X, Y)
    e = wb.explain(model, X[:20], X[:20])
    assert e.method == "kernel"
    np.testing.assert_array_equal(e.predictions, model.predict(X[:20]))


def test_two_margins_give_their_difference():
    model = LGBMClassifier(objective="multiclass", num_class=2, n_estimators=3, verbose=-1)
    booster = model.fit(X, Y).booster_
    np.testing.assert_allclose(expit(scores_of(booster)[1]), booster.predict(X)[:, 1])


def test_catboost_rankers_and_sums_of_models():
    quiet = {"verbose": 0, "allow_writing_files": False}
    ranker = CatBoostRanker(3, **quiet).fit(X, Y, group_id=np.arange(len(X)) // 10)
    summed = sum_models([CatBoostRegressor(3, **quiet).fit(X, Y)] * 2)
    for model in (ranker, summed):
        np.testing.assert_allclose(scores_of(model)[1], model.predict(X))


def test_log_odds_of_certain_predictions_are_clipped_and_say_so():
    forest = RandomForestClassifier(3, random_state=0).fit(X, Y)
    expected = logit(forest.predict_proba(X)[:, 1].clip(1e-6, 1 - 1e-6))
    e = wb.explain(forest, X, X[:5], output="log_odds", method="lpi")
    np.testing.assert_allclose(e.predictions, expected, rtol=1e-6)
    assert "clipped at 1e-06" in repr(e)


def test_batches_are_bounded(monkeypatch):
    monkeypatch.setattr(adapter, "BATCH_CELLS", 90)
    sizes = []
    _, scores = scores_of(lambda rows: sizes.append(len(rows)) or rows.c)
    assert max(sizes) == 30
    np.testing.assert_array_equal(scores, X.c)


@pytest.mark.parametrize(
    ("model", "output", "words"),
    [
        (lambda rows: rows.c * np.nan, "auto", "NaN"),
        (lambda rows: np.zeros(3), "auto", r"shape \(3,\)"),
        (lambda rows: ["yes"] * len(rows), "auto", "not numbers"),
        (lambda rows: rows["absent"], "auto", "KeyError"),
        (lambda rows: rows.c * 100, "log_odds", "needs probabilities"),
        (LogisticRegression(), "auto", "fitted"),
        (XGBClassifier(), "auto", "fitted"),
        ("model.json", "auto", "str is not a model"),
        (PoissonRegressor().fit(X, Y), "probability", "no output='probability'"),
    ],
)
def test_bad_models_get_a_clear_error(model, output, words):
    with pytest.raises(wb.WhyboxError, match=words):
        wb.explain(model, X, output=output)


@pytest.mark.parametrize("width", [1, 3])
def test_a_function_that_squeezes_its_output_explains_one_row(width):
    rows = np.arange(12.0).reshape(4, 3)
    e = wb.explain(lambda some: some[:, :width].squeeze(), rows[:1], rows, target="all")
    np.testing.assert_array_equal(e.predictions.ravel(), rows[0, :width])
