"""Seeded draws of models and tables, and of damage to their dumps."""

import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble

from tests.models.libraries.checks import FLOAT32, FLOAT64, assert_exact, categorical, labels
from whybox.core.errors import UnsupportedModelError
from whybox.core.players import Players
from whybox.core.table import Table
from whybox.models.adapter import Model
from whybox.models.reading import read
from whybox.trees.game import TreeGame

QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def random_table(rng, has_categories):
    rows = rng.integers(30, 150)

    def gaps():
        return rng.random(rows) < rng.choice([0, 0.3])

    draws = [
        lambda: pd.Series(rng.normal(size=rows) * 10.0 ** rng.integers(-9, 9)).mask(gaps()),
        lambda: pd.Series(rng.normal(size=rows).round(1), dtype=np.float32).mask(gaps()),
        lambda: pd.Series(rng.integers(-2, 3, rows)),
        lambda: pd.Series(1_700_000_000 + rng.integers(0, 7200, rows)),
        lambda: pd.Series(rng.random(rows) < 0.3),
        lambda: pd.Series(rng.random(rows) * (rng.random(rows) < 0.2)),
        lambda: pd.Series(np.full(rows, 7.0)),
    ]
    draws += (
        3
        * has_categories
        * [
            lambda: pd.Series(rng.choice(list("abcdef"), rows), dtype="category").mask(gaps()),
        ]
    )
    picks = [0, *rng.integers(len(draws), size=rng.integers(1, 5))]
    X = pd.DataFrame({f"c{j}": draws[pick]() for j, pick in enumerate(rng.permutation(picks))})
    codes = np.column_stack([pd.factorize(X[name], sort=True)[0] for name in X])
    return X, np.sin(codes @ rng.random(X.shape[1])) + rng.normal(size=rows) / 9


def random_model(rng, library, classes):
    """An unfitted model, and how to get the score that whybox explains."""
    kind = "Classifier" if classes else "Regressor"
    trees, depth = int(rng.integers(1, 6)), int(rng.integers(1, 7))
    if library == "xgboost":
        make = getattr(pytest.importorskip("xgboost"), f"XGB{kind}")
        model = make(n_estimators=trees, max_depth=depth, enable_categorical=True, n_jobs=1)
        model.set_params(max_cat_to_onehot=rng.choice([1, 9]), gamma=rng.choice([0, 0.5]))
        return model, lambda X: model.predict(X, output_margin=True)
    if library == "lightgbm":
        model = getattr(lightgbm, f"LGBM{kind}")(n_estimators=trees, max_depth=depth, verbose=-1)
        model.set_params(min_child_samples=2, min_data_per_group=2, cat_smooth=1, n_jobs=1)
        model.set_params(zero_as_missing=rng.random() < 0.3)
        return model, lambda X: model.predict(X, raw_score=True)
    if library == "catboost":
        make = getattr(pytest.importorskip("catboost"), f"CatBoost{kind}")
        policy = str(rng.choice(["SymmetricTree", "Depthwise", "Lossguide"]))
        model = make(iterations=trees, depth=depth, grow_policy=policy, **QUIET)
        return model, lambda X: model.predict(X, prediction_type="RawFormulaVal")
    if library == "histogram":
        make = getattr(ensemble, f"HistGradientBoosting{kind}")
        model = make(max_iter=trees, max_depth=depth, min_samples_leaf=2)
        return model, model.decision_function if classes else model.predict
    make = getattr(ensemble, rng.choice(["RandomForest", "ExtraTrees"]) + kind)
    model = make(trees, max_depth=depth, random_state=0)
    columns = 1 if classes == 2 else slice(None)
    return model, (lambda X: model.predict_proba(X)[:, columns]) if classes else model.predict


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "histogram", "forest"])
@pytest.mark.parametrize("seed", range(8))
def test_random_models_equal_enumeration(library, seed):
    rng = np.random.default_rng([seed, *library.encode()])
    X, y = random_table(rng, has_categories=library not in ("catboost", "forest"))
    classes = rng.choice([0, 2, 3])
    model, predict = random_model(rng, library, classes)
    model.fit(X, labels(y, classes) if classes else y)
    assert_exact(model, predict, X, FLOAT32 if library == "xgboost" else FLOAT64)


def damaged_bytes(rng, dump):
    dump, at = bytearray(dump), rng.integers(len(dump))
    if rng.random() < 0.1:
        return dump[:at]
    dump[at : at + rng.choice([0, 1, 1, 1, 1, 9])] = [rng.choice([0, 1, 2, 127, 128, 255])]
    return dump


def damaged_text(rng, dump):
    """One number changed or lost, or the end cut off."""
    numbers = list(re.finditer(r"(?<![\w.])-?\d[\d.e-]*", dump.partition("end of trees")[0]))
    start, end = numbers[rng.integers(len(numbers))].span()
    if rng.random() < 0.05:
        return dump[:start]
    words = [
        "",
        "0",
        "1",
        "-1",
        "3",
        "-7",
        "64",
        "0.5",
        "2147483647",
        "99999999999",
        "1e999",
        "NaN",
    ]
    return dump[:start] + rng.choice(words) + dump[end:]


def assert_survives(model, X, damage, trials=300):
    """Each damaged dump is refused in one line, or still holds trees that the kernels can walk."""
    table = Table.of(X)
    adapted = Model.of(model, table)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(trials):
        damage(rng)
        try:
            reading = read(adapted, table, Players.of(table)).trees
        except UnsupportedModelError as error:
            assert "\n" not in str(error)
            refused += 1
            continue
        matrix = reading.encode(X[:3])
        game = TreeGame(reading.ensemble, reading.player, X.shape[1], None, 1)
        values = game.values(matrix, np.zeros((3, 1), int))
        total = game.base_values[0] + values.sum(axis=1)
        nodes = reading.ensemble
        peaks = np.maximum.reduceat(np.abs(nodes.value).max(axis=1) * (nodes.left < 0), nodes.roots)
        scale = np.abs(nodes.base).max() + peaks.sum()
        np.testing.assert_allclose(total, nodes.predict(matrix), atol=1e-9 * scale)
    assert 0 < refused < trials


def test_damaged_xgboost_dumps():
    X, y = categorical(missing=0.1)
    model, _ = random_model(np.random.default_rng(0), "xgboost", 0)
    booster = model.fit(X, y).get_booster()
    dump = booster.save_raw("ubj")

    def damage(rng):
        booster.save_raw = lambda _: damaged_bytes(rng, dump)

    assert_survives(model, X, damage)


def test_damaged_lightgbm_dumps():
    X, y = categorical(missing=0.1)
    model, _ = random_model(np.random.default_rng(0), "lightgbm", 0)
    booster = model.fit(X, y).booster_
    dump = booster.model_to_string()

    def damage(rng):
        booster.model_to_string = lambda **_: damaged_text(rng, dump)

    assert_survives(model, X, damage)


@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise"])
def test_damaged_catboost_dumps(policy):
    X, y = categorical()
    make = pytest.importorskip("catboost").CatBoostRegressor
    model = make(4, depth=2, grow_policy=policy, cat_features=["town", "shop"], **QUIET).fit(X, y)
    dump = model._serialize_model()
    start = dump.rindex(b"flat_params") + 1000  # most of the rest is the text of its settings

    def damage(rng):
        model._serialize_model = lambda: dump[:start] + damaged_bytes(rng, bytearray(dump[start:]))

    assert_survives(model, X, damage, trials=150)


def test_damaged_scikit_learn_nodes():
    X, y = categorical(missing=0.1)
    model, _ = random_model(np.random.default_rng(0), "histogram", 0)
    tree = model.fit(X, y)._predictors[0][0]
    nodes = tree.nodes

    def damage(rng):
        tree.nodes = nodes.copy()
        tree.nodes.view(np.uint8)[rng.integers(nodes.nbytes)] = rng.choice([0, 1, 2, 127, 255])

    assert_survives(model, X, damage)
