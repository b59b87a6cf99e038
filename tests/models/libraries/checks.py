"""Tables for the readers' tests, and the comparison with enumeration in both games."""

import numpy as np
import pandas as pd
import pytest

import whybox as wb
from tests.oracles import coalitions, enumerate_shapley, mixed_rows, shapley_values
from tests.trees.reference import expectation
from whybox.core.errors import UnsupportedModelError
from whybox.core.players import Players
from whybox.core.table import Table
from whybox.models.adapter import Model
from whybox.models.reading import read

FLOAT32, FLOAT64 = 1e-5, 1e-9
ROWS, BACKGROUND = slice(0, 6), slice(6, 13)


def numeric(rows=240, missing=0.0, seed=0):
    """Four columns with one decimal place, so that many values sit on thresholds."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4)).round(1)
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + (X[:, 0] > 0) * (X[:, 2] > 0) * X[:, 3] + 3
    gone = rng.random(X.shape) < missing
    X[gone] = np.nan
    return X, y + gone[:, 0]


def categorical(rows=400, missing=0.0, seed=0):
    """Categories of text and of integers between numbers."""
    rng = np.random.default_rng(seed)
    town, shop = rng.integers(5, size=rows), rng.integers(40, size=rows)
    age, size = rng.normal(size=(2, rows)).round(1)
    y = np.sin(2 * town) * (1 + age) + np.cos(shop**2) * (1 + (town == 2)) + size * age + 5
    X = pd.DataFrame(
        {
            "age": age,
            "town": pd.Categorical.from_codes(town, ["Oslo", "Bern", "Riga", "Lima", "Kyiv"]),
            "size": size,
            "shop": pd.Categorical.from_codes(shop, np.arange(40)[::-1] * 3),
        }
    )
    gone = rng.random(X.shape) < missing
    return X.mask(gone), y + gone[:, 1]


def labels(y, classes):
    return np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)


def positive(predict_proba):
    return lambda X: predict_proba(X)[:, 1]


def assert_exact(model, predict, X, tolerance=FLOAT64, background=None):
    """Both games equal enumeration. Returns the path-dependent explanation of the first rows."""
    rows, background = X[ROWS], X[BACKGROUND] if background is None else background
    expected, base = enumerate_shapley(predict, rows, background)
    target = "all" if expected.ndim == 3 else None
    limit = tolerance * np.abs(predict(X)).max()
    e = wb.explain(model, rows, background, target=target)
    assert e.method == "tree"
    np.testing.assert_allclose(e.values, expected, rtol=0, atol=limit)
    np.testing.assert_allclose(e.base_values[0], base, rtol=0, atol=limit)

    e = wb.explain(model, X, target=target)
    expected = _path_dependent(model, rows).reshape(expected.shape)
    np.testing.assert_allclose(e.values[ROWS], expected, rtol=0, atol=limit)
    np.testing.assert_allclose(e.base_values + e.values.sum(1), predict(X), rtol=0, atol=limit)
    return e


def assert_refused(model, X, reason, output="auto"):
    with pytest.raises(UnsupportedModelError, match=reason):
        wb.explain(model, X[ROWS], method="tree", output=output)


def assert_black_box(model, predict, X, reason):
    """The tree method says why it refuses, and "auto" explains the deployed function."""
    assert_refused(model, X, reason)
    e = wb.explain(model, X[ROWS], X[BACKGROUND])
    assert e.method == ("inside" if "add up" in reason else "kernel")
    np.testing.assert_allclose(
        e.values, enumerate_shapley(predict, X[ROWS], X[BACKGROUND])[0], atol=1e-6
    )


def trees_of(model, rows):
    table = Table.of(rows)
    adapted = Model.of(model, table)
    return adapted, read(adapted, table, Players.of(table)).trees


def _path_dependent(model, rows):
    """This game needs covers, which `predict` does not show; tests compare them with peers."""
    adapted, trees = trees_of(model, rows)
    keep = coalitions(rows.shape[1])
    repeated = mixed_rows(rows, rows[:1], np.ones_like(keep))
    known = keep[:, trees.player].repeat(len(rows), axis=0)
    worths = expectation(trees.ensemble, trees.encode(adapted.transform(repeated)), known)
    return shapley_values(worths.reshape(len(keep), len(rows), -1)).swapaxes(0, 1)
