import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import ExtraTreeRegressor

import whybox as wb
from tests.oracles import coalitions
from tests.trees.reference import shapley
from whybox.methods import replica


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 5)), columns=list("abcde"))
    return X, X.a * X.b * X.c + np.abs(X.d)


@pytest.fixture(scope="module")
def booster(data):
    return LGBMRegressor(n_estimators=10, verbose=-1, n_jobs=1).fit(*data)


def test_a_booster_agrees_with_its_own_contributions(data):
    X, y = data
    model = LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(
        X, pd.qcut(y, 3, labels=False)
    )
    own = model.predict(X, pred_contrib=True).reshape(len(X), 3, 6).transpose(0, 2, 1)
    every, predicted = wb.explain(model, X, target="all"), wb.explain(model, X)
    assert every.method == "tree"
    assert_allclose(every.values, own[:, :-1], rtol=0, atol=1e-12)
    assert_allclose(every.base_values, own[:, -1], rtol=0, atol=1e-12)
    assert_array_equal(predicted.values, every.values[np.arange(len(X)), :, model.predict(X)])


def test_groups_and_interactions_equal_enumeration_through_the_model(data, booster):
    X, background = data[0][:1], data[0][100:400]
    e = wb.explain(booster, X, background, groups={"bd": ["b", "d"]}, interactions=True)
    mixed = np.where(coalitions(4)[:, None, [0, 1, 2, 1, 3]], X, background).reshape(-1, 5)
    scores = booster.predict(pd.DataFrame(mixed, columns=X.columns))
    values, interactions = shapley(scores.reshape(16, -1).mean(axis=1, keepdims=True))
    assert_allclose(e.values[0], values[:, 0], rtol=0, atol=1e-12)
    assert_allclose(e.interactions[0], interactions[..., 0], rtol=0, atol=1e-12)


def test_a_forest_has_the_interactions_that_shap_finds(data):
    shap = pytest.importorskip("shap")
    X, y = data
    forest = RandomForestRegressor(3, random_state=0).fit(X, y)
    theirs = shap.TreeExplainer(forest).shap_interaction_values(X[:5])
    assert_allclose(wb.explain(forest, X[:5], interactions=True).interactions, theirs, atol=1e-12)


@pytest.mark.parametrize("interventional", [False, True])
def test_a_tree_over_a_hundred_deep_adds_up(interventional):
    rng = np.random.default_rng(0)
    X = np.vstack([np.eye(150), rng.random((50, 150)) < 0.01])
    tree = ExtraTreeRegressor(random_state=0).fit(X, rng.normal(size=200))
    assert tree.get_depth() > 100
    e = wb.explain(tree, X, X[::9] if interventional else None)
    assert_allclose(e.base_values + e.values.sum(axis=1), tree.predict(X), rtol=0, atol=1e-11)


def test_a_pickled_explainer_gives_the_same_bits_in_small_batches(data, booster, monkeypatch):
    X = data[0]
    whole = wb.explain(booster, X, X[:90], n_jobs=2)
    monkeypatch.setattr(replica, "BATCH_CELLS", 5 * 37)
    explainer = pickle.loads(pickle.dumps(wb.Explainer(booster, X[:90], n_jobs=1)))
    assert_array_equal(explainer(X).values, whole.values)


def test_interactions_of_too_many_features_are_refused():
    X = np.eye(4, 2001)
    with pytest.raises(wb.InputError, match="limited to 2,000 features"):
        wb.explain(ExtraTreeRegressor().fit(X, range(4)), X, interactions=True)
