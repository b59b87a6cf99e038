from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import logit

import whybox as wb
from tests.models.libraries.checks import (
    assert_black_box,
    assert_exact,
    assert_refused,
    categorical,
    labels,
    numeric,
)

SMALL = {"n_estimators": 6, "num_leaves": 8, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}
CATEGORIES = {"min_data_per_group": 2, "cat_smooth": 1}
FOREST = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}


def regressor(**options):
    return lightgbm.LGBMRegressor(**SMALL | options)


def raw(model):
    return partial(model.predict, raw_score=True)


@pytest.mark.parametrize(
    "options",
    [{}, {"zero_as_missing": True}, {"use_missing": False}, {"boosting_type": "dart"}, FOREST],
    ids=str,
)
@pytest.mark.parametrize("missing", [0, 0.15])
def test_regressors(options, missing):
    model = regressor(**options).fit(*numeric(missing=missing))
    X, _ = numeric(missing=0.15, seed=1)
    X[:200:3, :3] = np.resize([0, 1e-36, -float(np.float32(1e-35)), -2e-35], (67, 3))
    assert_exact(model, model.predict, X)


@pytest.mark.parametrize("classes", [2, 3])
def test_classifiers_and_their_boosters(classes):
    X, y = numeric()
    model = lightgbm.LGBMClassifier(**SMALL).fit(X, labels(y, classes))
    assert_exact(model, raw(model), X)
    assert_exact(model.booster_, raw(model), X)
    assert_refused(model, X, "do not add up to its probability", output="probability")


def test_a_custom_objective():
    X, y = numeric()
    model = lightgbm.LGBMClassifier(objective=lambda y, p: (p - y, np.ones_like(p)), **SMALL)
    assert_exact(model.fit(X, labels(y, 2)), raw(model), X)


def test_a_forest_classifier_averages_its_log_odds():
    X, y = numeric()
    model = lightgbm.LGBMClassifier(**SMALL | FOREST).fit(X, labels(y, 2))
    assert_exact(model, lambda rows: logit(model.predict_proba(rows)[:, 1]), X)


def test_categories_and_covers():
    X, y = categorical(missing=0.1)
    model = regressor(**CATEGORIES).fit(X, y)
    e = assert_exact(model, model.predict, X)
    np.testing.assert_allclose(e.values, model.predict(X, pred_contrib=True)[:, :-1], atol=1e-9)


def test_levels_unseen_and_in_another_order():
    X, y = categorical()
    model = regressor(**CATEGORIES).fit(X, y)
    X["town"] = X["town"].cat.set_categories(["Rome", "Riga", "Oslo", "Lima", "Kyiv", "Bern"])
    X.loc[[0, 7], "town"] = "Rome"
    assert_exact(model, model.predict, X)


def test_ordered_categories_are_numbers():
    X, y = categorical()
    X["town"] = X["town"].cat.as_ordered()
    model = regressor(**CATEGORIES).fit(X, y)
    assert_exact(model, model.predict, X)


def test_codes_in_an_array_are_truncated():
    X, y = categorical()
    X = X.assign(town=X["town"].cat.codes, shop=X["shop"].astype(int)).to_numpy(float, copy=True)
    model = regressor(**CATEGORIES).fit(X, y, categorical_feature=[1, 3])
    X[:10, 1] = [-0.5, 1.7, -3, np.nan, 99, 1e12, 2.2, 0.9, -1, 3]
    assert_exact(model, model.predict, X)


def test_an_integer_array_is_rounded_to_float32_and_a_frame_is_not():
    X = 2**25 + np.random.default_rng(0).integers(12, size=(200, 3))
    model = regressor().fit(X.astype(float), (X % 3).prod(axis=1))
    assert (model.predict(X) != model.predict(pd.DataFrame(X))).any()
    assert_exact(model, model.predict, X)
    assert_exact(model.booster_, model.predict, pd.DataFrame(X))


def test_arrow_with_nulls():
    if lightgbm.__version__.startswith("4.6."):
        pytest.importorskip("cffi")  # which that version needs for Arrow
    X, y = numeric(missing=0.1)
    frame = pd.DataFrame(X, columns=list("abcd"))
    booster = regressor().fit(frame, y).booster_
    e = wb.explain(booster, pa.Table.from_pandas(frame))
    np.testing.assert_array_equal(e.values, wb.explain(booster, frame).values)


def test_a_model_dumped_in_several_parts():
    X, y = categorical(missing=0.1)
    model = lightgbm.LGBMClassifier(**SMALL | CATEGORIES | {"n_estimators": 11, "num_leaves": 4})
    assert_exact(model.fit(X, labels(y, 3)), raw(model), X)


def test_early_stopping():
    X, y = numeric()
    data = lightgbm.Dataset(X[:120], y[:120])
    booster = lightgbm.train(
        {"learning_rate": 0.9, "verbose": -1, "min_data": 3},
        data,
        valid_sets=[data.create_valid(X[120:], y[120:])],
        callbacks=[lightgbm.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    assert_exact(booster, booster.predict, X)


@pytest.mark.parametrize("objective", ["poisson", "tweedie"])
def test_log_links(objective):
    X, y = numeric()
    model = regressor(objective=objective).fit(X, np.abs(y))
    assert assert_exact(model, lambda rows: np.log(model.predict(rows)), X).output == "log"
    assert_refused(model, X, "do not add up to its prediction", output="prediction")


def test_a_tree_with_no_split():
    X, y = numeric()
    booster = regressor(min_child_samples=1000).fit(X, y).booster_
    for model in (booster, lightgbm.Booster(model_str=booster.model_to_string())):
        assert not assert_exact(model, model.predict, X).values.any()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"linear_tree": True}, "linear models in its leaves"),
        ({"reg_sqrt": True}, "do not add up"),
        ({"objective": "cross_entropy_lambda"}, "do not add up"),
        ({"pred_early_stop": True}, "pred_early_stop"),
    ],
)
def test_what_is_no_sum_of_leaves_is_a_black_box(options, reason):
    X, y = numeric()
    model = regressor(**options).fit(X, np.abs(y) / np.abs(y).max())
    assert_black_box(model, model.predict, X, reason)


@pytest.mark.parametrize("table", [categorical, numeric])
def test_the_result_of_cv_is_the_mean_of_its_folds(table):
    X, y = table()
    options = {"objective": "binary", "verbose": -1, "early_stopping_round": 2, "eta": 0.9}
    data = lightgbm.Dataset(X, labels(y, 2))
    folds = lightgbm.cv(options | CATEGORIES, data, 40, nfold=3, return_cvbooster=True)["cvbooster"]
    assert_exact(folds, lambda rows: np.mean(folds.predict(rows, raw_score=True), axis=0), X)
    e = wb.explain(folds, X[:5], X[5:20], output="probability")
    np.testing.assert_allclose(e.predictions, np.mean(folds.predict(X[:5]), axis=0))
