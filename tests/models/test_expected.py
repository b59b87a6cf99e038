"""What a model says of its columns, and of its own training."""

import pickle

import lightgbm
import pytest
from sklearn.ensemble import VotingRegressor
from sklearn.pipeline import make_pipeline

from tests.models.readers.checks import categorical, numeric
from whybox.models.expected import example_rows
from whybox.models.stamps import stamper

SMALL = {"n_estimators": 3, "verbose": -1}


def test_example_rows_have_the_categories_of_training():
    X, y = categorical()
    model = lightgbm.LGBMRegressor(min_data_per_group=2, **SMALL).fit(X, y)
    for each in (model, model.booster_, VotingRegressor([("a", model)]).fit(X, y)):
        assert example_rows(each).dtypes.equals(X.dtypes)
    assert example_rows(model.fit(*numeric())).shape == (2, 4)
    assert example_rows(len) is None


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
