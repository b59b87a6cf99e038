import pickle
from functools import partial

import numpy as np
import pytest

import whybox as wb
from tests.models.libraries.checks import (
    assert_black_box,
    assert_exact,
    assert_refused,
    categorical,
    labels,
    numeric,
    positive,
)
from tests.oracles import enumerate_shapley
from whybox.core.table import Table
from whybox.models.libraries.catboost import read

catboost = pytest.importorskip("catboost")
SMALL = {"iterations": 6, "depth": 4, "learning_rate": 0.5, "thread_count": 1}
QUIET = {"verbose": 0, "allow_writing_files": False}
POLICIES = ["SymmetricTree", "Depthwise", "Lossguide"]


def regressor(**options):
    return catboost.CatBoostRegressor(**SMALL | QUIET | options)


def raw(model):
    return partial(model.predict, prediction_type="RawFormulaVal")


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(("missing", "nan_mode"), [(0, "Max"), (0.15, "Min"), (0.15, "Max")])
def test_regressors(policy, missing, nan_mode):
    model = regressor(grow_policy=policy, nan_mode=nan_mode).fit(*numeric(missing=missing))
    assert_exact(model, model.predict, numeric(missing=0.15, seed=1)[0])


def test_covers():
    X, y = numeric()
    model = regressor(depth=2, border_count=1).fit(X, y)
    assert model.get_leaf_weights().all()
    theirs = model.get_feature_importance(catboost.Pool(X), type="ShapValues")
    np.testing.assert_allclose(wb.explain(model, X).values, theirs[:, :-1], atol=1e-9)


def test_values_on_the_borders():
    X, y = numeric()
    model = regressor().fit(X / 7, y)
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.choice(each or [0], 200) for each in model.get_borders().values()])
    assert_exact(model, model.predict, X * (1 + rng.choice([-1e-7, 0, 1e-9, 1e-7], X.shape)))


@pytest.mark.parametrize("policy", POLICIES[:2])
@pytest.mark.parametrize("classes", [2, 3])
def test_classifiers(policy, classes):
    X, y = numeric()
    model = catboost.CatBoostClassifier(grow_policy=policy, **SMALL | QUIET)
    model.fit(X, labels(y, classes))
    assert_exact(model, raw(model), X)
    assert_refused(model, X, "do not add up to its probability", output="probability")


def test_several_targets_with_a_scale_and_bias():
    X, y = numeric()
    model = regressor(loss_function="MultiRMSE").fit(X, np.column_stack([y, X[:, 0]]))
    model.set_scale_and_bias(0.5, [1, -2])
    assert_exact(model, model.predict, X)


def test_two_classes_under_a_multiclass_loss():
    X, y = numeric()
    model = catboost.CatBoostClassifier(loss_function="MultiClass", **SMALL | QUIET)
    model.fit(X, labels(y, 2))
    assert_exact(model, lambda rows: raw(model)(rows) @ [-1, 1], X)


def test_leaves_with_no_cover():
    X, y = numeric(rows=30)
    model = regressor(depth=6).fit(X, y)
    assert not model.get_leaf_weights().all()
    assert_exact(model, model.predict, numeric(seed=1)[0])


def test_early_stopping():
    X, y = numeric()
    model = regressor(iterations=60, learning_rate=1, early_stopping_rounds=2)
    model.fit(X[:120], y[:120], eval_set=(X[120:], y[120:]))
    assert model.tree_count_ < 60
    assert_exact(model, model.predict, X)


@pytest.mark.parametrize("loss", ["Poisson", "Tweedie:variance_power=1.5"])
def test_log_links(loss):
    X, y = numeric()
    model = regressor(loss_function=loss, learning_rate=0.1).fit(X, np.abs(y))
    assert assert_exact(model, lambda rows: np.log(model.predict(rows)), X).output == "log"


@pytest.mark.parametrize("policy", POLICIES[:2])
def test_one_hot_categories(policy):
    X, y = categorical()
    X = X.assign(town=X["town"].astype(object), size=X["size"] > 0, fixed="same")
    names = ["town", "size", "shop", "fixed"]
    model = regressor(cat_features=names, one_hot_max_size=50, grow_policy=policy, iterations=15)
    model.fit(X, y + 3 * X["size"])
    X.loc[[0, 7], "town"] = "Zürich"
    e = assert_exact(model, model.predict, X)
    assert e.values[:, :4].any(axis=0).all()
    copied = pickle.loads(pickle.dumps(wb.Explainer(model).fit(X)))
    np.testing.assert_array_equal(copied(X).values, e.values)


def with_statistics(policy="SymmetricTree", classes=0, **options):
    """A model on categories of text, of integers and of two levels, and rows with new levels."""
    X, y = categorical(rows=1500)
    X = X.assign(town=X["town"].astype(object), shop=X["shop"].astype(int), big=X["size"] > 0)
    X["age"] = X["age"].mask(X.index % 9 == 0)
    y = y + X["big"] * np.sin(X["shop"]) + 2 * X["age"].isna() * (X["town"] == "Riga")
    kind = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
    options = SMALL | QUIET | {"iterations": 30, "max_ctr_complexity": 4} | options
    model = kind(cat_features=["town", "shop", "big"], grow_policy=policy, **options)
    model.fit(X, labels(y, classes) if classes else y)
    X.loc[[0, 7], "town"], X.loc[[1, 8], "shop"] = "Zürich", -4
    return model, X[:300]


KINDS = ["Borders:TargetBorderCount=3", "Buckets:Prior=0.3", "BinarizedTargetMeanValue", "Counter"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"nan_mode": "Max", "classes": 2},
        {"classes": 3},
        {"policy": "Lossguide"},
        *({"simple_ctr": kind, "combinations_ctr": kind} for kind in KINDS),
        {
            "simple_ctr": "Buckets:Prior=0.5",
            "per_feature_ctr": ["1:Borders:TargetBorderCount=2:Prior=1"],
        },
    ],
    ids=str,
)
def test_statistics_of_categories_give_the_models_scores(options):
    model, X = with_statistics(**options)
    form = read(model, "margin", X)
    assert (form.trees.player < 0).any() != ("policy" in options)  # only symmetric trees combine
    scores = raw(model)(X).reshape(len(X), -1)
    np.testing.assert_allclose(form.margins(X), scores, atol=1e-12)
    np.testing.assert_array_equal(form.trees.encode_table(Table.of(X)), form.trees.encode(X))


@pytest.mark.parametrize("policy", POLICIES)
def test_statistics_of_one_column_are_exact(policy):
    model, X = with_statistics(policy, max_ctr_complexity=1)
    assert_exact(model, model.predict, X)


@pytest.mark.parametrize(
    "options",
    [{}, {"classes": 3}, {"depth": 9}, {"one_hot_max_size": 5}],
    ids=str,
)
def test_without_a_background_the_values_are_its_own(options):
    model, X = with_statistics(**options)
    pool = catboost.Pool(X, cat_features=model.get_cat_feature_indices())
    theirs = model.get_feature_importance(pool, type="ShapValues")[..., :-1]
    explainer = wb.Explainer(model, target="all" if theirs.ndim == 3 else None)
    values = explainer(X).values
    np.testing.assert_allclose(values, np.moveaxis(theirs, -1, 1), atol=1e-9)
    np.testing.assert_array_equal(explainer(X[5:6]).values, values[5:6])


@pytest.mark.parametrize("output", ["log_odds", "probability"])
def test_combined_statistics_with_a_background(output):
    model, X = with_statistics(classes=2)
    predict = raw(model) if output == "log_odds" else positive(model.predict_proba)
    e = wb.explain(model, X[:6], X[6:30], output=output)
    np.testing.assert_allclose(e.values, enumerate_shapley(predict, X[:6], X[6:30])[0], atol=1e-9)


def test_declared_classes_that_training_never_saw():
    X, y = numeric()
    model = catboost.CatBoostClassifier(class_names=list("dcba"), **SMALL | QUIET)
    model.fit(X, np.array(list("abd"))[labels(y, 3)])
    assert_exact(model, lambda rows: raw(model)(rows)[:, [0, 2, 3]], X)
    e = wb.explain(model, X[:4], X[4:9], output="probability", target="b")
    np.testing.assert_allclose(e.predictions, model.predict_proba(X[:4])[:, 2])


def test_dropped_features():
    X, y = categorical()
    model = regressor(ignored_features=[0, 1])
    model.fit(X := X.assign(town=0, shop=X["shop"].astype(int)), y).drop_unused_features()
    assert_exact(model, model.predict, X[["size", "shop"]])


def test_a_sum_of_models_that_treat_one_column_in_two_ways():
    X, y = categorical()
    options = {"cat_features": ["town", "shop"], "max_ctr_complexity": 1}
    parts = [regressor(one_hot_max_size=size, **options).fit(X, y) for size in (2, 9)]
    model = catboost.sum_models(parts, [0.3, 2])
    assert_exact(model, model.predict, X)


def test_text_is_refused_by_name():
    X, y = categorical()
    X = X[["age"]].assign(
        note=[f"{town} at {shop}" for town, shop in X[["town", "shop"]].to_numpy()]
    )
    model = catboost.CatBoostClassifier(text_features=["note"], **SMALL | QUIET)
    assert_black_box(model.fit(X, labels(y, 2)), raw(model), X, "from text")
