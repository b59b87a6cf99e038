"""A table's matrix gives the trees the same numbers as its rows do."""

import numpy as np
import pytest

from tests.models.libraries.checks import categorical
from whybox.core.table import Table
from whybox.models.libraries import hook


def fitted(library, X, y):
    module = pytest.importorskip(library)
    if library == "lightgbm":
        return module.LGBMRegressor(n_estimators=5, min_data_per_group=2, verbose=-1).fit(X, y)
    return module.XGBRegressor(n_estimators=5, enable_categorical=True, missing=0.1).fit(X, y)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("form", ["frame", "reordered", "float32", "int64"])
def test_the_matrix_is_encoded_as_the_rows_are(library, form):
    X, y = categorical(missing=0.1)
    if form in ("float32", "int64"):
        X = (X[["age", "size"]].fillna(0).to_numpy() * 1e8 / 3).astype(form)
    trees = hook(model := fitted(library, X, y), "read")(model, "prediction", X).trees
    if form == "reordered":
        X["town"] = X["town"].cat.set_categories(["Rome", *X["town"].cat.categories[::-1]])
        X.loc[0, "town"] = "Rome"
    table = Table.of(X)
    np.testing.assert_array_equal(trees.encode_table(table), trees.encode(X))


@pytest.mark.parametrize(
    ("library", "dtype"),
    [("lightgbm", "category"), ("catboost", "category"), ("catboost", "object")],
)
def test_requests_that_each_bring_their_own_levels(library, dtype):
    X, y = categorical()
    if library == "catboost":
        options = {"cat_features": ["town", "shop"], "verbose": 0, "allow_writing_files": False}
        model = pytest.importorskip(library).CatBoostRegressor(9, depth=3, **options).fit(X, y)
    else:  # fitted on an array, it takes any frame's own codes
        model = fitted(library, X.assign(town=X["town"].cat.codes).to_numpy(float), y)
    trees = hook(model, "read")(model, "prediction", X).trees
    X = X.astype({"town": str, "shop": int})
    schema = Table.of(X[:1].astype({"town": dtype})).schema
    for start in range(0, 40, 2):
        table = schema.encode(X[start : start + 2])
        np.testing.assert_array_equal(trees.encode_table(table), trees.encode(table.native()))
