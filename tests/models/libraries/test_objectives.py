"""On every scale that a booster offers, its form and its calls give the library's own numbers."""

import lightgbm
import numpy as np
import pytest
from scipy.special import expit, softmax

import whybox as wb
from tests.models.libraries.checks import labels, numeric
from whybox.models.libraries import hook

X, Y = numeric()
TARGETS = {
    "size": np.abs(Y) + 0.1,
    "share": expit(Y - 3),
    "two": labels(Y, 2),
    "three": labels(Y, 3),
    "labels": np.column_stack([labels(Y, 2), X[:, 0] > 0]).astype(int),
    "bounds": np.column_stack([np.abs(Y) + 0.1, np.abs(Y) + 1]),
}


def check(model, response, scales):
    """`scales` are those on offer. The probability, or else the prediction, is `response`."""
    calls = hook(model, "calls")(model, X).by_scale
    assert list(calls) == scales.split()
    for scale, call in calls.items():
        form = hook(model, "read")(model, scale, X)
        ours = form.scores(form.margins(X))
        is_response = scale == ("probability" if "probability" in calls else "prediction")
        for theirs in (call(X), response) if is_response else [call(X)]:
            theirs = np.reshape(theirs, (len(X), -1))[:, -ours.shape[1] :]
            np.testing.assert_allclose(ours, theirs, rtol=2e-5, atol=2e-6)


@pytest.mark.parametrize(
    ("options", "target", "scales"),
    [
        *(({"objective": o}, "size", "prediction") for o in ("l1", "huber", "quantile", "mape")),
        *(({"objective": o}, "size", "log prediction") for o in ("poisson", "gamma", "tweedie")),
        ({"reg_sqrt": True}, "size", "prediction margin"),
        ({"objective": "binary"}, "two", "log_odds probability"),
        ({"objective": "binary", "sigmoid": 0.4}, "two", "margin probability"),
        ({"objective": "cross_entropy"}, "share", "log_odds prediction"),
        ({"objective": "cross_entropy_lambda"}, "share", "prediction margin"),
        ({"objective": "multiclass", "num_class": 3}, "three", "margin probability"),
        ({"objective": "ova", "num_class": 3, "sigmoid": 2}, "three", "margin probability"),
        ({"objective": "lambdarank"}, "three", "prediction"),
    ],
    ids=str,
)
@pytest.mark.parametrize("boosting", ["gbdt", "dart", "rf"])
def test_lightgbm(options, target, scales, boosting):
    options = options | {"boosting": boosting, "subsample": 0.8, "subsample_freq": 1, "verbose": -1}
    model = lightgbm.train(options, lightgbm.Dataset(X, TARGETS[target], group=[60] * 4), 3)
    check(model, model.predict(X), scales)


def test_a_custom_objective_has_no_probability():
    def logistic_loss(y, raw):
        return expit(raw) - y, expit(raw) * expit(-raw)

    model = lightgbm.LGBMClassifier(objective=logistic_loss, n_estimators=3, verbose=-1)
    check(model.fit(X, TARGETS["two"]), None, "margin")
    with pytest.raises(wb.InputError, match="no output='probability'"):
        wb.explain(model, X[:2], X, output="probability")


@pytest.mark.parametrize(
    ("objective", "target", "scales"),
    [
        *(
            (f"reg:{o}error", "size", "prediction")
            for o in ("squared", "squaredlog", "pseudohuber")
        ),
        *((o, "size", "log prediction") for o in ("count:poisson", "reg:gamma", "reg:tweedie")),
        *((o, "size", "log prediction") for o in ("survival:cox", "survival:aft")),
        ("reg:logistic", "share", "log_odds prediction"),
        ("binary:logistic", "two", "log_odds probability"),
        ("binary:logistic", "labels", "log_odds probability"),
        ("binary:logitraw", "two", "log_odds probability prediction"),
        ("binary:hinge", "two", "margin probability"),
        ("multi:softprob", "three", "margin probability"),
        ("multi:softmax", "three", "margin probability"),
        ("rank:ndcg", "three", "prediction"),
    ],
)
def test_xgboost(objective, target, scales):
    xgboost, y = pytest.importorskip("xgboost"), TARGETS[target]
    bounds = {"label_lower_bound": y, "label_upper_bound": y} if "aft" in objective else {}
    data = xgboost.DMatrix(X, y, **bounds)
    options = {"objective": objective, "num_class": 3 * objective.startswith("multi")}
    model = xgboost.train(options, data, 3)
    response = model.predict(data)
    if objective == "binary:logitraw":
        response = expit(response)
    if objective == "multi:softmax":
        response = softmax(model.predict(data, output_margin=True), axis=1)
    check(model, response, scales)


@pytest.mark.parametrize(
    ("loss", "target", "scales"),
    [
        *((loss, "size", "prediction") for loss in ("RMSE", "MultiQuantile:alpha=0.2,0.8")),
        *((loss, "size", "log prediction") for loss in ("Poisson", "Tweedie:variance_power=1.5")),
        ("Cox", "size", "prediction log"),
        ("SurvivalAft", "bounds", "prediction log"),
        ("RMSEWithUncertainty", "size", "margin prediction"),
        ("Logloss", "two", "log_odds probability"),
        ("CrossEntropy", "share", "log_odds probability"),
        ("Focal:focal_alpha=0.3;focal_gamma=2", "two", "log_odds probability"),
        ("MultiLogloss", "labels", "log_odds probability"),
        ("MultiClass", "three", "margin probability"),
        ("MultiClassOneVsAll", "three", "margin probability"),
    ],
)
def test_catboost(loss, target, scales):
    catboost, classifies = pytest.importorskip("catboost"), "probability" in scales
    kind = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
    model = kind(
        3, 0.1, 3, loss_function=loss, verbose=0, allow_writing_files=False, thread_count=1
    )
    model.fit(X, TARGETS[target])
    check(model, (model.predict_proba if classifies else model.predict)(X), scales)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_class_that_training_never_saw(library):
    if library == "lightgbm":
        model = lightgbm.LGBMClassifier(objective="multiclass", num_class=3, verbose=-1)
    else:
        model = pytest.importorskip(library).XGBClassifier(objective="multi:softprob", num_class=3)
    model.set_params(n_estimators=3).fit(X, TARGETS["two"])
    raw = model.predict(X, **{"raw_score" if library == "lightgbm" else "output_margin": True})
    e = wb.explain(model, X, target=1)
    np.testing.assert_allclose(e.base_values + e.values.sum(axis=1), raw[:, 1], atol=1e-5)
    e = wb.explain(model, X[:3], X[:20], target=1, output="probability")
    np.testing.assert_allclose(e.predictions, softmax(raw, axis=1)[:3, 1], atol=1e-6)
