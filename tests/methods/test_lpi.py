import tracemalloc

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whybox as wb
from whybox.methods import lpi


def plain_lpi(model, rows, background, features):
    values = np.empty((len(rows), len(features)))
    for i in range(len(rows)):
        for j, columns in enumerate(features):
            redrawn = rows.iloc[[i] * len(background)].reset_index(drop=True)
            redrawn[columns] = background[columns].reset_index(drop=True)
            values[i, j] = np.asarray(model(rows.iloc[[i]]))[0] - np.mean(model(redrawn))
    return values


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": rng.normal(size=60),
            "count": rng.integers(4, size=60),
            "city": rng.choice(["a", "b", "c"], 60),
            "gappy": rng.choice([1, 2, np.nan], 60),
            "unused": rng.normal(size=60),
        }
    )


def model(X):
    return np.sin(X["size"] * X["count"]) * (X["city"] == "a") + X["gappy"].fillna(5) * X["size"]


@pytest.mark.parametrize("block_cells", [lpi.BLOCK_CELLS, 100])
def test_equals_the_definition(X, block_cells, monkeypatch):
    monkeypatch.setattr(lpi, "BLOCK_CELLS", block_cells)
    e = wb.explain(model, X[:6], X[4:], method="lpi")
    expected = plain_lpi(model, X[:6], X[4:], [[name] for name in X])
    np.testing.assert_allclose(e.values, expected, atol=1e-12)
    np.testing.assert_allclose(e.base_values, model(X[4:]).mean())
    assert not e.values[:, -1].any() and not e.std_errors.any() and e.reliable.all()


def test_a_group_is_redrawn_from_one_row(X):
    features = [["size"], ["count", "gappy"], ["city"], ["unused"]]
    e = wb.explain(model, X[:4], X, method="lpi", groups={"both": features[1]})
    np.testing.assert_allclose(e.values, plain_lpi(model, X[:4], X, features), atol=1e-12)


def test_each_distinct_value_is_scored_once(X):
    one, two = (wb.explain(model, X[:n], X, method="lpi").model_rows for n in (2, 3))
    assert two - one == 1 + X.nunique(dropna=False).sum()


@pytest.mark.parametrize("kind", ["lightgbm", "histogram", "pipeline"])
def test_trees_are_scored_once_between_two_splits(X, kind):
    X = X.assign(city=X["city"].astype("category"), constant=1.0)
    encoder = make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough")
    trees = {
        "lightgbm": LGBMRegressor(n_estimators=5, min_child_samples=4, verbose=-1, n_jobs=1),
        "histogram": HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=4),
        "pipeline": make_pipeline(encoder, RandomForestRegressor(3, max_depth=4, random_state=0)),
    }[kind].fit(X, model(X) + 3 * (X["city"] == "b"))
    read, called = (wb.explain(m, X, X, method="lpi") for m in (trees, lambda X: trees.predict(X)))
    np.testing.assert_allclose(read.values, called.values, atol=1e-12)
    assert read.model_rows < called.model_rows / 2


def test_a_row_does_not_depend_on_its_batch(X):
    explainer = wb.Explainer(model, X, method="lpi")
    np.testing.assert_array_equal(explainer(X.iloc[[9, 2]]).values, explainer(X).values[[9, 2]])


def test_a_linear_model_gets_its_centred_terms_for_each_class():
    X, y = load_iris(return_X_y=True)
    linear = LogisticRegression(max_iter=500).fit(X, y)
    terms = (X - X.mean(0))[..., None] * linear.coef_.T
    every = wb.explain(linear, X, X, method="lpi", target="all")
    np.testing.assert_allclose(every.values, terms, atol=1e-10)
    predicted = wb.explain(linear, X, X, method="lpi")
    np.testing.assert_allclose(predicted.values, terms[range(150), :, linear.predict(X)], atol=1e-9)


def test_memory_is_bounded():
    X = np.random.default_rng(0).normal(size=(4000, 100))  # 320 MB of masked rows for each row
    tracemalloc.start()
    e = wb.explain(lambda X: X[:, 0], X[:2], X, method="lpi")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6
    np.testing.assert_allclose(e.values[:, 0], X[:2, 0] - X[:, 0].mean())


def test_whole_weights_equal_repeated_rows(X):
    counts = np.arange(len(X)) % 4
    weighted = wb.explain(model, X[:5], X, background_weights=counts, method="lpi")
    repeated = X.loc[X.index.repeat(counts)]
    expected = plain_lpi(model, X[:5], repeated, [[name] for name in X])
    np.testing.assert_allclose(weighted.values, expected, atol=1e-12)
    np.testing.assert_allclose(weighted.base_values, model(repeated).mean())
