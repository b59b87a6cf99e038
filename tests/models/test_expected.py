"""What a model says of its columns, and of its own training."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whybox as wb
from tests.models.libraries.checks import categorical, numeric
from whybox.models.expected import Glimpse, example_rows, expected_by
from whybox.models.stamps import stamper

SMALL = {"n_estimators": 3, "verbose": -1}


def test_example_rows_have_the_categories_of_training():
    X, y = categorical()
    model = lightgbm.LGBMRegressor(min_data_per_group=2, **SMALL).fit(X, y)
    for each in (model, model.booster_, VotingRegressor([("a", model)]).fit(X, y)):
        assert example_rows(each).dtypes.equals(X.dtypes)
    assert example_rows(model.fit(*numeric())).shape == (2, 4)
    assert example_rows(len) is None


def kinds(model, X, declared=()):
    cells = {name: X[name].dropna().astype(str).unique().tolist() for name in X}
    return expected_by(model, list(X), Glimpse(declared, lambda: cells))


def test_members_that_take_different_columns_are_all_heard():
    X, y = categorical()
    steps = [
        make_column_transformer(("passthrough", ["age"]), (OneHotEncoder(), [name]))
        for name in ("town", "shop")
    ]
    voting = VotingRegressor(
        [(str(k), make_pipeline(step, Ridge())) for k, step in enumerate(steps)]
    )
    found = kinds(voting.fit(X, y), X)
    assert [found[name].kind for name in X] == ["unknown", "levels", "unused", "levels"]


@pytest.mark.parametrize("seed", range(25))
def test_lightgbm_levels_go_to_their_own_columns_or_are_refused(seed):
    """Its file lists levels without their columns, and plain integers can look just like them."""
    rng, columns, categories = np.random.default_rng(seed), {}, []
    for name in "abcd":
        size, kind = rng.integers(2, 5), rng.integers(5)
        codes = rng.integers(size, size=200)
        levels = [list("wxyz"), [3, 1, 0, 2], [0, 1, 2, 3], [10, 20, 30, 40]][rng.integers(4)][
            :size
        ]
        columns[name] = codes if kind < 2 else pd.Categorical.from_codes(codes, levels, kind == 2)
        categories += [name] * (kind in (1, 3))
    X = pd.DataFrame(columns)
    model = lightgbm.LGBMRegressor(min_data_per_group=2, **SMALL)
    model.fit(X, rng.normal(size=200), categorical_feature=categories or "auto")
    typed = {name: tuple(X[name].cat.categories) for name in X.select_dtypes("category")}
    for declared in (list(typed), ()):
        try:
            found = kinds(model.booster_, X, declared)
        except wb.InputError:
            assert not declared
        else:
            types = {name: pd.CategoricalDtype(e.levels) for name, e in found.items() if e.levels}
            rows = pd.DataFrame({name: X[name].tolist() for name in X}).astype(types)
            np.testing.assert_array_equal(model.predict(rows), model.predict(X))


def test_a_far_code_may_have_meant_missing_in_an_xgboost_file():
    xgboost = pytest.importorskip("xgboost")
    X, y = numeric(missing=0.2)
    X = pd.DataFrame(np.nan_to_num(X, nan=-999), columns=list("abcd"))
    model = xgboost.XGBRegressor(n_estimators=20, missing=-999).fit(X, y)
    assert -999 in kinds(model.get_booster(), X)["a"].sentinels
    assert not kinds(model, X)["a"].sentinels  # the estimator remembers
    wide = xgboost.XGBRegressor(n_estimators=20).fit(1000 * numeric()[0], y)
    assert -999 not in kinds(wide.get_booster(), X)["a"].sentinels


def test_the_stamp_changes_with_further_training():
    X, y = numeric()
    data = lightgbm.Dataset(X, y)
    booster = lightgbm.train({"verbose": -1}, data, 2, keep_training_booster=True)
    stamp = stamper(booster)
    before = stamp()
    assert stamp() == before
    booster.update()
    assert stamp() != before


def test_the_stamp_reaches_into_wrappers():
    xgboost = pytest.importorskip("xgboost")
    X, y = numeric()
    voting = VotingRegressor([("a", xgboost.XGBRegressor(n_estimators=2))])
    stamp = stamper(make_pipeline(voting).fit(X, y))
    before = stamp()
    voting.estimators_[0].get_booster().update(xgboost.DMatrix(X, y), 2)
    assert stamp() != before
    assert pickle.loads(pickle.dumps(stamp))()
