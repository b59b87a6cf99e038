from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import whybox as wb
from tests.models.libraries.checks import (
    FLOAT32,
    assert_black_box,
    assert_exact,
    assert_refused,
    categorical,
    labels,
    numeric,
)

xgboost = pytest.importorskip("xgboost")
VERSION = tuple(int(part) for part in xgboost.__version__.split(".")[:2])
SMALL = {"n_estimators": 6, "max_depth": 4, "n_jobs": 1}
pytestmark = pytest.mark.filterwarnings("ignore:.*booster=dart")


def regressor(**options):
    return xgboost.XGBRegressor(**SMALL | options)


def margin(model):
    return partial(model.predict, output_margin=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"booster": "dart", "rate_drop": 0.5},
        {"num_parallel_tree": 3, "subsample": 0.7},
        {"tree_method": "exact", "gamma": 3, "max_depth": 6},  # pruning leaves dead nodes behind
        {"grow_policy": "lossguide", "max_leaves": 9, "max_depth": 0},
        {"objective": "reg:absoluteerror"},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.3},
        {"gamma": 1e9},  # no split at all
    ],
    ids=str,
)
def test_regressors(options):
    X, y = numeric(missing=0.1)
    model = regressor(**options).fit(X, y)
    assert_exact(model, model.predict, X, FLOAT32)


def test_random_forest_mode():
    X, y = numeric()
    model = xgboost.XGBRFClassifier(**SMALL).fit(X, labels(y, 3))
    assert_exact(model, margin(model), X, FLOAT32)


@pytest.mark.parametrize(
    ("objective", "classes"),
    [
        ("binary:logistic", 2),
        ("binary:logitraw", 2),
        ("binary:hinge", 2),
        ("multi:softprob", 3),
        ("multi:softmax", 3),
    ],
)
def test_classifiers_with_uneven_intercepts(objective, classes):
    X, y = numeric()
    model = xgboost.XGBClassifier(objective=objective, **SMALL)
    model.fit(X, labels(y, classes + 2).clip(max=classes - 1))
    assert_exact(model, margin(model), X, FLOAT32)
    assert_exact(model.get_booster(), margin(model), X, FLOAT32)
    assert_refused(model, X, "do not add up to its probability", output="probability")


def test_two_classes_under_a_multiclass_objective():
    X, y = numeric()
    data = xgboost.DMatrix(X, labels(y, 2))
    booster = xgboost.train({"objective": "multi:softprob", "num_class": 2}, data, 4)
    margins = partial(booster.inplace_predict, predict_type="margin")
    assert_exact(booster, lambda rows: margins(rows) @ [-1, 1], X, FLOAT32)


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_several_targets_have_a_vector_intercept(strategy):
    X, y = numeric()
    model = regressor(multi_strategy=strategy).fit(X, np.column_stack([y, 10 - y, X[:, 0]]))
    if b"sum_hessian" in model.get_booster().save_raw():
        assert_exact(model, model.predict, X, FLOAT32)
    else:
        assert_refused(model, X, "without their training weights")


@pytest.mark.parametrize("objective", ["count:poisson", "reg:tweedie", "reg:gamma", "survival:cox"])
def test_log_links(objective):
    X, y = numeric()
    model = regressor(objective=objective).fit(X, np.abs(y) + 0.1)
    e = assert_exact(model, lambda rows: np.log(model.predict(rows)), X, FLOAT32)
    assert e.output == "log"
    assert_refused(model, X, "do not add up to its prediction", output="prediction")


@pytest.mark.parametrize("code", [-999, 0, 0.1])
def test_a_code_for_missing(code):
    X, y = numeric(missing=0.2)
    X[:200] = np.nan_to_num(X[:200], nan=code)
    model = regressor(missing=code).fit(X, y)
    assert_exact(model, model.predict, X, FLOAT32)


def test_early_stopping_holds_for_the_estimator_but_not_its_booster():
    X, y = numeric()
    model = regressor(n_estimators=50, learning_rate=1, early_stopping_rounds=3)
    model.fit(X[:120], y[:120], eval_set=[(X[120:], y[120:])], verbose=False)
    booster = model.get_booster()
    assert model.best_iteration + 1 < booster.num_boosted_rounds()
    assert_exact(model, model.predict, X, FLOAT32)
    assert_exact(booster, booster.inplace_predict, X, FLOAT32)


@pytest.mark.parametrize("one_hot", [1, 100])
def test_categories_and_covers(one_hot):
    X, y = categorical(missing=0.1)
    model = regressor(enable_categorical=True, max_cat_to_onehot=one_hot).fit(X, y)
    e = assert_exact(model, model.predict, X, FLOAT32)
    rows = xgboost.DMatrix(X, enable_categorical=True)
    theirs = model.get_booster().predict(rows, pred_contribs=True)
    np.testing.assert_allclose(e.values, theirs[:, :-1], atol=1e-5)


def test_levels_in_another_order():
    X, y = categorical()
    model = regressor(enable_categorical=True).fit(X, y)
    for name in ("town", "shop"):
        X[name] = X[name].cat.reorder_categories(X[name].cat.categories.tolist()[::-1])
    assert_exact(model, model.predict, X, FLOAT32)


def test_levels_beyond_ascii():
    X, y = categorical()
    X["town"] = X["town"].cat.rename_categories(["Tromsø", "Zürich", "Rīga", "Lima", "Київ"])
    model = regressor(enable_categorical=True).fit(X, y)
    assert_exact(model, model.predict, X, FLOAT32)


def test_an_unseen_level_is_treated_as_the_model_treats_it():
    X, y = categorical()
    model = regressor(enable_categorical=True).fit(X, y)
    X["town"] = X["town"].cat.add_categories("Rome")
    X.loc[[0, 7], "town"] = "Rome"
    if VERSION < (3, 1):
        assert_exact(model, model.predict, X, FLOAT32)
    else:
        with pytest.raises(wb.ModelError, match="Rome"):
            wb.explain(model, X)


def test_codes_in_an_array():
    X, y = categorical()
    X = X.assign(town=X["town"].cat.codes, shop=X["shop"].astype(int)).to_numpy(float, copy=True)
    model = regressor(enable_categorical=True, feature_types=list("qcqc")).fit(X, y)
    X[:10, 1] = [-0.5, 1.7, -3, np.nan, 99, 1e12, 2.2, 0.9, -1, 3]
    assert_exact(model, model.predict, X, FLOAT32)


def test_what_a_sparse_matrix_leaves_out_is_missing():
    X, y = numeric()
    X[np.abs(X) < 0.5] = 0
    model = regressor().fit(sparse.csr_matrix(X), y)
    e = wb.explain(model, sparse.csr_matrix(X))
    np.testing.assert_array_equal(e.values, wb.explain(model, np.where(X, X, np.nan)).values)


def test_nullable_boolean_and_polars_columns():
    polars = pytest.importorskip("polars")
    X, y = numeric(missing=0.1)
    frame = pd.DataFrame({"a": X[:, 0], "trees": X[:, 1] > 0, "left_children": X[:, 2] * 10})
    frame["left_children"] = frame["left_children"].round().astype("Int64")
    model = regressor().fit(frame, y)
    model.get_booster().set_attr(trees="left_children")
    e = assert_exact(model, model.predict, frame, FLOAT32)
    if VERSION >= (3, 0):
        np.testing.assert_array_equal(wb.explain(model, polars.from_pandas(frame)).values, e.values)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "uint16", "int32", "uint32"])
def test_levels_at_the_top_of_their_type(dtype):
    if VERSION in ((3, 1), (3, 2)) and dtype in ("uint16", "uint32"):
        pytest.skip("XGBoost 3.1 and 3.2 cannot fit on these.")
    X, y = categorical()
    levels = np.iinfo(dtype).max - np.arange(5, dtype=dtype)
    X["town"] = X["town"].cat.rename_categories(levels)
    model = regressor(enable_categorical=True).fit(X, y)
    assert_exact(model, model.predict, X, FLOAT32)


@pytest.mark.skipif(VERSION < (3, 2), reason="Older versions refuse such a label.")
def test_a_label_that_never_occurs():
    X, y = numeric()
    model = xgboost.XGBClassifier(**SMALL).fit(X, np.column_stack([labels(y, 2), 0 * y]))
    assert_exact(model, margin(model), X, FLOAT32)


def test_several_quantiles_are_exact_unless_the_library_sorts_them():
    X, y = numeric()
    model = regressor(objective="reg:quantileerror", quantile_alpha=[0.4, 0.6]).fit(X, y)
    if VERSION < (3, 3):
        assert_exact(model, model.predict, X, FLOAT32)
    else:
        assert_refused(model, X, "do not add up to its prediction")


def test_a_linear_booster_is_refused():
    X, y = numeric()
    assert_refused(xgboost.XGBRegressor(booster="gblinear").fit(X, y), X, "is linear")


def test_a_subclass_with_its_own_predict_is_a_black_box():
    class Capped(xgboost.XGBRegressor):
        def predict(self, X):
            return super().predict(X).clip(max=3)

    X, y = numeric()
    model = Capped(**SMALL).fit(X, y)
    assert_black_box(model, model.predict, X, "Capped has a predict of its own")
