"""Faults are planted in what was read of a model. The check on a few rows must catch each."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import whybox as wb
from whybox.methods import replica
from whybox.models.trees import Trees

ROWS, LATE = 20_000, 15_001


def rows_of(count, seed):
    X = pd.DataFrame(np.random.default_rng(seed).uniform(1, 2, (count, 3)), columns=list("abc"))
    return X.assign(k=pd.Categorical.from_codes(np.arange(count) % 3, list("wxyz")))


@pytest.fixture(scope="module")
def model():
    X = rows_of(600, 0)
    y = 3 * X.a + X.b * X.c + (X.k == "w")
    return LGBMRegressor(n_estimators=8, min_data_per_group=5, verbose=-1, n_jobs=1).fit(X, y)


def misencode(monkeypatch, column, is_hit, instead):
    def encode(self, rows, real):
        matrix = real(self, rows)
        if matrix is not None:
            matrix[is_hit(matrix[:, column]), column] = instead
        return matrix

    for name in {"encode", "encode_table"} & set(vars(Trees)):
        real = getattr(Trees, name)
        monkeypatch.setattr(Trees, name, lambda self, rows, real=real: encode(self, rows, real))


def misread(monkeypatch, field):
    faults = {
        "threshold": lambda old: np.nextafter(old, -9),  # as < for <=
        "missing_left": np.logical_not,
        "value": lambda old: old * 1.001,
        "base": lambda old: old + 1e-4,
    }

    def start(self, form, problem, real=replica.Replica.__init__):
        trees = form.trees.ensemble
        trees = replace(trees, **{field: faults[field](getattr(trees, field))})
        real(self, replace(form, trees=replace(form.trees, ensemble=trees)), problem)

    monkeypatch.setattr(replica.Replica, "__init__", start)


def threshold_of(model):
    splits = model.booster_.trees_to_dataframe().query("split_feature == 'a'")
    return splits.threshold.iloc[0]


@pytest.mark.parametrize("batch", [slice(None), slice(LATE, LATE + 1)])
@pytest.mark.parametrize("cell", [np.nan, np.inf, -np.inf, 0.0, -1.0, "threshold", "level"])
def test_a_kind_of_cell_is_checked_when_it_first_comes(model, monkeypatch, cell, batch):
    monkeypatch.setattr(replica.Replica, "_probe", lambda *_: None)
    monkeypatch.setattr(replica, "SAMPLE_STEP", 10**9)
    X = rows_of(ROWS, 1)
    odd = X.copy()
    if cell == "level":
        misencode(monkeypatch, 3, np.isnan, 0)
        odd["k"] = X.k.cat.add_categories("new")
        odd.loc[LATE, "k"] = "new"
    elif cell == "threshold":
        misread(monkeypatch, cell)
        odd.loc[LATE, "a"] = threshold_of(model)
    else:
        misencode(monkeypatch, 0, lambda x: np.isclose(x, cell, 0, 0, True), 1 + (cell != np.inf))
        odd.loc[LATE, "a"] = cell
    explainer = wb.Explainer(model, X[:50], method="tree", n_jobs=2)
    assert explainer(X).model_rows < ROWS / 20
    for rows in (odd[batch], X[:1]):  # and the refusal stands
        with pytest.raises(wb.UnsupportedModelError, match="differ from its own scores"):
            explainer(rows)


def test_the_running_sample_finds_a_fault_in_usual_cells(model, monkeypatch):
    monkeypatch.setattr(replica.Replica, "_probe", lambda *_: None)
    misencode(monkeypatch, 0, lambda x: x > 3, 1)
    X = rows_of(ROWS, 1)
    X.loc[LATE : LATE + replica.SAMPLE_STEP, "a"] = 4.0
    with pytest.raises(wb.UnsupportedModelError, match="differ from its own scores"):
        wb.explain(model, X, method="tree")


@pytest.mark.parametrize("background", [None, rows_of(3, 2)])
@pytest.mark.parametrize("field", ["threshold", "missing_left", "value", "base"])
def test_misread_trees_are_refused_at_set_up(model, monkeypatch, field, background):
    misread(monkeypatch, field)
    with pytest.raises(wb.UnsupportedModelError, match="differ from its own scores"):
        wb.explain(model, rows_of(1, 3), background, method="tree")


def test_unchecked_rows_get_the_predictions_of_a_pipeline():
    X = rows_of(ROWS, 4).drop(columns="k").mask(lambda x: x > 1.99)
    model = make_pipeline(StandardScaler(), LGBMRegressor(n_estimators=8, verbose=-1, n_jobs=1))
    e = wb.explain(model.fit(X[:500], X.sum(axis=1)[:500]), X, n_jobs=2)
    assert e.model_rows < ROWS / 20
    assert_allclose(e.predictions, model.predict(X), rtol=1e-12)
    assert_allclose(e.base_values + e.values.sum(axis=1), e.predictions, rtol=1e-12)
