import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, tree
from sklearn.linear_model import LinearRegression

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

FOREST = {"n_estimators": 3, "max_depth": 6, "random_state": 0}
TREE = {"max_depth": 7, "random_state": 0}
HISTOGRAM = {"max_iter": 5, "max_leaf_nodes": 8, "min_samples_leaf": 4, "random_state": 0}
REGRESSORS = [
    lambda: tree.DecisionTreeRegressor(**TREE),
    lambda: tree.ExtraTreeRegressor(**TREE),
    lambda: ensemble.RandomForestRegressor(**FOREST),
    lambda: ensemble.ExtraTreesRegressor(**FOREST),
]
CLASSIFIERS = [
    lambda: tree.DecisionTreeClassifier(**TREE),
    lambda: ensemble.RandomForestClassifier(class_weight="balanced", **FOREST),
    lambda: ensemble.ExtraTreesClassifier(**FOREST),
]


@pytest.mark.parametrize("make", REGRESSORS)
@pytest.mark.parametrize("missing", [0, 0.1])
def test_forests_on_values_with_one_decimal_place(make, missing):
    model = make().fit(*numeric(missing=missing))
    X, _ = numeric(missing=0.1, seed=1)
    X[::2] += 0.05  # on the thresholds, where the cast to float32 decides
    assert_exact(model, model.predict, X)


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize("classes", [2, 3])
def test_forest_classifiers(make, classes):
    X, y = numeric()
    model = make().fit(X, labels(y, classes))
    predict = positive(model.predict_proba) if classes == 2 else model.predict_proba
    assert assert_exact(model, predict, X).output == "probability"
    assert_refused(model, X, "do not add up to its log_odds", output="log_odds")
    if hasattr(model, "estimators_"):  # a single tree's choice is a tree too
        assert_refused(model, X, "do not add up to its prediction", output="prediction")


def test_several_targets():
    X, y = numeric()
    model = ensemble.RandomForestRegressor(**FOREST).fit(X, np.column_stack([y, X[:, 0]]))
    assert_exact(model, model.predict, X)


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeRegressor(**TREE),
        ensemble.GradientBoostingRegressor(n_estimators=4),
        ensemble.HistGradientBoostingRegressor(**HISTOGRAM),
    ],
    ids=lambda model: type(model).__name__,
)
def test_on_a_full_grid_the_covers_make_both_games_one(model):
    X = np.indices((4, 3, 5, 2)).reshape(4, -1).T.astype(float)
    model.fit(X, np.sin(X @ [1, 2, 3, 4]) + X[:, 0] * X[:, 1])
    expected, _ = enumerate_shapley(model.predict, X[::17], X)
    np.testing.assert_allclose(wb.explain(model, X[::17]).values, expected, atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"init": "zero"}, {"loss": "huber", "subsample": 0.6}])
def test_gradient_boosting(options):
    X, y = numeric()
    model = ensemble.GradientBoostingRegressor(n_estimators=5, **options).fit(X, y)
    assert_exact(model, model.predict, X + 0.05)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (ensemble.GradientBoostingClassifier(n_estimators=4), 2),
        (ensemble.GradientBoostingClassifier(n_estimators=4, loss="exponential"), 2),
        (ensemble.GradientBoostingClassifier(n_estimators=3), 3),
        (ensemble.HistGradientBoostingClassifier(**HISTOGRAM), 2),
        (ensemble.HistGradientBoostingClassifier(**HISTOGRAM), 3),
    ],
)
def test_boosted_classifiers(model, classes):
    X, y = numeric()
    model.fit(X, labels(y, classes + 1).clip(max=classes - 1))
    assert_exact(model, model.decision_function, X)
    assert_refused(model, X, "do not add up to its probability", output="probability")


def test_early_stopping():
    X, y = numeric()
    model = ensemble.GradientBoostingRegressor(learning_rate=1, n_iter_no_change=2, random_state=0)
    assert model.fit(X, y).n_estimators_ < 100
    assert_exact(model, model.predict, X)


def test_histogram_boosting_with_missing_values_and_a_log_link():
    X, y = numeric(missing=0.15)
    model = ensemble.HistGradientBoostingRegressor(loss="poisson", **HISTOGRAM).fit(X, np.abs(y))
    e = assert_exact(model, lambda rows: np.log(model.predict(rows)), X + 0.05)
    assert e.output == "log"
    assert_refused(model, X, "do not add up to its prediction", output="prediction")


@pytest.mark.parametrize(
    "make", [lambda: ensemble.HistGradientBoostingRegressor(**HISTOGRAM), *REGRESSORS]
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # from a forest's fit
@pytest.mark.parametrize("as_text", [False, True])
def test_categories_unseen_and_in_another_order(make, as_text):
    model = make()
    if "categorical_features" not in model.get_params():
        pytest.skip("This scikit-learn has no category splits in plain trees.")
    X, y = categorical(missing=0.1)
    if as_text:
        X["town"] = X["town"].astype(object)
    model.set_params(categorical_features=["town", "shop"]).fit(X, y)
    if not as_text:
        X["town"] = X["town"].cat.set_categories(["Rome", "Riga", "Oslo", "Lima", "Kyiv", "Bern"])
    X.loc[[0, 7], "town"] = "Rome"
    assert_exact(model, model.predict, X)


@pytest.mark.parametrize("gap", [None, np.nan])
def test_text_categories_in_every_container(gap):
    polars = pytest.importorskip("polars")
    X, y = categorical(missing=0.1)
    X = X[["age", "town"]].astype({"town": object})
    X.loc[X["town"].isna(), "town"] = gap
    for table in (X, X.to_numpy(), polars.from_pandas(X)):
        model = ensemble.HistGradientBoostingRegressor(categorical_features=[1], **HISTOGRAM)
        e = wb.explain(model.fit(table, y), table, method="tree")
        np.testing.assert_allclose(e.base_values + e.values.sum(axis=1), model.predict(table))


def test_a_tree_with_no_split():
    X, _ = numeric()
    model = ensemble.RandomForestRegressor(**FOREST).fit(X, np.full(len(X), 7.0))
    e = assert_exact(model, model.predict, X)
    assert not e.values.any()


def test_a_tree_over_a_hundred_deep():
    rng = np.random.default_rng(0)
    X = rng.random((200, 150)) * (rng.random((200, 150)) < 0.03)
    model = tree.ExtraTreeRegressor(max_features=1, random_state=0).fit(X, rng.normal(size=200))
    assert model.get_depth() > 100
    frame, players = pd.DataFrame(X), np.arange(150) % 6
    groups = {f"g{player}": list(np.flatnonzero(players == player)) for player in range(6)}
    expected, _ = enumerate_shapley(model.predict, X[:5], X[5:12], players)
    e = wb.explain(model, frame[:5], frame[5:12], groups=groups)
    np.testing.assert_allclose(e.values, expected, rtol=0, atol=1e-9)
    for e in (wb.explain(model, X), wb.explain(model, X, X[:20])):
        np.testing.assert_allclose(e.base_values + e.values.sum(1), model.predict(X), atol=1e-9)
        assert np.abs(e.values).max() < np.ptp(model.predict(X))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (ensemble.GradientBoostingRegressor(n_estimators=3, init=LinearRegression()), "starts"),
        (ensemble.AdaBoostRegressor(n_estimators=3), "AdaBoostRegressor is not"),
    ],
)
def test_other_ensembles_are_black_boxes(model, reason):
    X, y = numeric()
    assert_black_box(model.fit(X, y), model.predict, X, reason)
