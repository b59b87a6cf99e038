import pickle
import tracemalloc

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import whybox as wb
from tests.models.libraries.checks import (
    BACKGROUND,
    FLOAT32,
    FLOAT64,
    ROWS,
    assert_black_box,
    assert_exact,
    categorical,
    numeric,
)
from tests.oracles import enumerate_shapley


def forest():
    return RandomForestRegressor(3, max_depth=6, random_state=0)


def booster(library):
    if library == "xgboost":
        return pytest.importorskip("xgboost").XGBRegressor(n_estimators=5, n_jobs=1)
    if library == "catboost":
        quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
        return pytest.importorskip("catboost").CatBoostRegressor(iterations=5, depth=4, **quiet)
    return lightgbm.LGBMRegressor(n_estimators=5, min_child_samples=3, verbose=-1, n_jobs=1)


def one_hot(sparse):
    return make_column_transformer(
        (OneHotEncoder(sparse_output=sparse, handle_unknown="ignore"), ["shop", "town"]),
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["size", "age"]),
        sparse_threshold=1,
    )


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("library", ["sklearn", "lightgbm", "xgboost", "catboost"])
@pytest.mark.parametrize("output", ["sparse", "default", "pandas"])
def test_a_column_gets_the_value_of_its_group(library, output):
    X, y = categorical(missing=0.1)
    steps = one_hot(output == "sparse").set_output(transform=None if output == "sparse" else output)
    model = make_pipeline(steps, forest() if library == "sklearn" else booster(library)).fit(X, y)
    e = assert_exact(model, model.predict, X, FLOAT32 if library == "xgboost" else FLOAT64)
    assert list(e.feature_names) == list(X)


def test_that_value_is_not_the_sum_over_the_dummies():
    X, y = categorical()
    X = X[["town", "age", "size"]]
    steps = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(steps, forest()).fit(X, y)
    dummies = steps.transform(X)
    summed = wb.explain(model[-1], dummies[:40], dummies[40:60]).values[:, :5].sum(axis=1)
    assert np.abs(wb.explain(model, X[:40], X[40:60]).values[:, 0] - summed).max() > 1e-3


def test_a_model_that_reorders_what_the_steps_reordered():
    X, y = categorical(missing=0.1)
    steps = make_column_transformer((StandardScaler(), ["size", "age"]), remainder=OrdinalEncoder())
    final = HistGradientBoostingRegressor(max_iter=4, categorical_features=[2, 3])
    model = make_pipeline(steps, final).fit(X, y)
    assert_exact(model, model.predict, X)


@pytest.mark.parametrize("before", [[], ["passthrough"]])
def test_columns_in_another_order(before):
    X, y = categorical()
    model = make_pipeline(*before, one_hot(False), forest()).fit(X, y)
    X = X[["shop", "age", "town", "size"]]
    expected, _ = enumerate_shapley(model.predict, X[ROWS], X[BACKGROUND])
    e = wb.explain(model, X[ROWS], X[BACKGROUND], method="tree")
    np.testing.assert_allclose(e.values, expected, atol=1e-9)


def test_a_search_is_read_and_its_explainer_pickles():
    X, y = categorical()
    pipeline = make_pipeline(one_hot(True), forest())
    model = GridSearchCV(pipeline, {"randomforestregressor__max_depth": [4]}, cv=2).fit(X, y)
    e = assert_exact(model, model.predict, X)
    copied = pickle.loads(pickle.dumps(wb.Explainer(model).fit(X)))
    np.testing.assert_array_equal(copied(X).values, e.values)


def test_a_step_that_mixes_columns_makes_a_black_box():
    X, y = numeric()
    model = make_pipeline(PCA(2), forest()).fit(X, y)
    assert_black_box(model, model.predict, X, "step PCA")


def test_a_wide_sparse_encoding_is_never_made_dense():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"user": np.arange(6_000), "shop": rng.integers(9, size=6_000)})
    model = make_pipeline(OneHotEncoder(), forest()).fit(X, X["shop"] + rng.normal(size=len(X)))
    wb.explain(model, X[:500])  # compile first
    tracemalloc.start()
    e = wb.explain(model, X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(X) ** 2 * 8 / 10
    np.testing.assert_allclose(e.base_values + e.values.sum(axis=1), model.predict(X), atol=1e-9)
