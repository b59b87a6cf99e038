import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import whybox as wb

CANCER = load_breast_cancer(return_X_y=True, as_frame=True)
WINE = load_wine(return_X_y=True, as_frame=True)
X, Y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
LINEAR = LinearRegression().fit(X, Y)
CENTRED = (X - X.mean()) * LINEAR.coef_


def exact(model, rows, background):
    """Shapley values of the audited function, from every class's own."""
    values = wb.explain(model.estimator, rows, background, target="all").values
    if values.shape[2] <= 2:
        return values[..., -1]
    rival, own = np.searchsorted(model.estimator.classes_, model.classes_)
    return values[..., own] - values[..., rival]


def occlusion(function, rows, background):
    """Exact on additive functions, with nothing of whybox in it."""
    rows, background = np.asarray(rows), np.asarray(background)
    values = np.empty(rows.shape)
    for j in range(rows.shape[1]):
        mixed = np.repeat(rows, len(background), axis=0)
        mixed[:, j] = np.tile(background[:, j], len(rows))
        values[:, j] = function(rows) - function(mixed).reshape(len(rows), -1).mean(axis=1)
    return values


def ten_largest(values):
    return np.where(abs(values) >= np.sort(abs(values))[:, [-10]], values, 0)


def on_probability(model, rows, background):
    def probability(mixed):
        return model.predict_proba(pd.DataFrame(mixed, columns=rows.columns))[:, 1]

    return occlusion(probability, rows, background)


def mixed_frame(rows=240):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": pd.array(rng.integers(18, 80, rows), "Int64"),
            "pay": rng.lognormal(size=rows),
            "job": pd.array(rng.choice(["clerk", "cook", "pilot"], rows), "string"),
            "town": pd.Categorical(rng.choice(["x", "y"], rows)),
            "owner": rng.random(rows) < 0.4,
            "joined": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
            "never": np.nan,
        },
        index=[f"id{i}" for i in range(rows)],
    )
    score = frame["age"] / 20 + frame["pay"] + frame["owner"] + rng.normal(size=rows)
    for name in ("age", "pay", "job", "town", "joined"):
        frame[name] = frame[name].mask(rng.random(rows) < 0.1)
    return frame, score.astype(float)


@pytest.mark.parametrize("data", [CANCER, WINE], ids=["binary", "multiclass"])
def test_broken_explainers_are_caught_and_a_right_one_passes(data):
    known = {}

    def broken(fault):
        def explainer(model, rows, background):
            key = id(model.estimator), tuple(rows.index)
            if key not in known:
                known[key] = exact(model, rows, background)
            return fault(known[key])

        return explainer

    order = np.random.default_rng(0).permutation(data[0].shape[1])
    faults = {
        "right": lambda values: values,
        "shuffled": lambda values: values[:, order],
        "flipped": lambda values: -values,
        "ten": ten_largest,
        "percent": lambda values: 100 * values,
        "zeros": np.zeros_like,
        "missing": lambda values: values * np.nan,
    }
    explainers = {name: broken(fault) for name, fault in faults.items()}
    explainers["class"] = lambda model, rows, background: wb.explain(
        model.estimator, rows, background, target=0
    )
    found = wb.audit(*data, explainers, n_rows=20)
    verdicts = found.verdicts
    assert list(found.models) == ["logistic", "naive_bayes", "trees"]
    assert verdicts["score"]["right"] == pytest.approx(1)
    assert verdicts["verdict"].tolist() == ["pass"] + ["fail"] * 7
    assert found.failing() == found.failing(1) == list(explainers)[1:]
    assert not found.passed
    for name, words in {"flipped": "reversed", "ten": "zero", "percent": "100 times"}.items():
        assert words in verdicts["reason"][name]
    undefined = found.summary.query("explainer == 'zeros' and measure == 'spearman_abs'")
    assert (undefined["undefined"] == len(found.rows)).all()


@pytest.mark.parametrize("data", [CANCER, WINE], ids=["binary", "multiclass"])
def test_the_model_handed_over_is_the_audited_function(data):
    explainers = {
        "called": occlusion,
        "two arguments": lambda model, rows: occlusion(model, rows, rows),
        "as estimator": lambda model, rows, background: wb.explain(
            pickle.loads(pickle.dumps(model)), rows, background, method="lpi"
        ),
        "method": "lpi",
        "probability": on_probability,
    }
    found = wb.audit(*data, explainers, models=["logistic", "naive_bayes"], n_rows=15)
    errors = found.scores.query("truth == 'centred'").groupby("explainer")["relative_error"].max()
    assert (errors[list(explainers)[:4]] < 1e-8).all()
    assert found.verdicts["verdict"].tolist() == ["pass"] * 4 + ["fail"]


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_a_raw_frame_needs_no_other_argument(task):
    frame, score = mixed_frame()
    y = {
        "regression": score.mask(score > 7),
        "binary": np.where(score > 4, "yes", "no"),
        "multiclass": pd.qcut(score, 3, ["low", "mid", "high"]),
    }[task]
    found = wb.audit(frame, y, n_rows=12)
    assert list(found.verdicts.index) == ["kernel", "lime", "lpi"]
    assert found.verdicts["score"]["kernel"] > 0.95
    assert set(found.scores["row"]) == set(found.rows.index) < set(frame.index)
    assert "kernel passes" in repr(found)


def test_polars_and_numpy_give_the_scores_of_pandas():
    polars = pytest.importorskip("polars")
    first, *others = (
        wb.audit(data, Y, "lime", models="linear", n_rows=10).scores
        for data in (X, polars.from_pandas(X), X.to_numpy())
    )
    for scores in others:
        assert scores["cosine"].to_numpy() == pytest.approx(first["cosine"].to_numpy())


def test_both_truths_are_shown_and_either_passes():
    found = wb.audit(
        X, explainers={"wx": X * LINEAR.coef_, "centred": CENTRED}, models=LINEAR, background=X
    )
    assert found.checks["truth"].tolist() == ["mias", "centred"]
    assert found.passed
    means = found.summary.set_index(["explainer", "truth", "measure"])["mean"]
    assert means["wx", "mias", "euclidean"] == pytest.approx(0, abs=1e-8)
    assert means["wx", "centred", "relative_error"] > 1
    accuracy = means[:, "centred", "spearman_abs"]
    assert accuracy["centred"] > accuracy["global weights"] > 0.5 > abs(accuracy["random"])
    assert found.ranking().ranks.index[[0, -1]].tolist() == ["centred", "random"]


def test_precomputed_values_are_aligned_by_name_and_label():
    shap = pytest.importorskip("shap")
    backwards = X.iloc[:, ::-1]
    explainers = {
        "array in the order of X": CENTRED.to_numpy()[:, ::-1],
        "frame": CENTRED.sample(frac=1, random_state=0).assign(id=1),
        "whybox": wb.explain(LINEAR, X, X),
        "shap": shap.Explanation(CENTRED.to_numpy(), feature_names=list(X)),
    }
    scores = wb.audit(backwards, explainers=explainers, models=LINEAR, background=X).scores
    errors = scores.query("truth == 'centred'").groupby("explainer")["relative_error"].max()
    assert (errors[list(explainers)] < 1e-8).all()


def test_the_class_of_multiclass_values_is_found():
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(*WINE)
    rows = WINE[0]
    every = {
        "all": wb.explain(model, rows, rows, target="all"),
        "own": wb.ground_truth(model, rows),
    }
    assert not wb.audit(rows, explainers=every, models=model, background=rows).failing(1)
    one = {"predicted": wb.explain(model, rows, rows), "first": every["all"].values[..., 0]}
    claims = wb.audit(rows, explainers=one, models=model, background=rows).verdicts
    assert claims["verdict"].tolist() == ["pass", "pass"]
    assert "predicted class, against a" in claims["claim"]["predicted"]
    assert "of class 0" in claims["claim"]["first"]


def test_features_that_a_model_ignores_do_not_fail_an_estimate():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30, 100))
    truth = rows * (np.arange(100) < 4)
    noisy = truth + rng.normal(0, 1e-4, rows.shape)
    found = wb.audit(
        rows,
        explainers={"noisy": noisy},
        models=lambda table: table[:, :4].sum(axis=1),
        truths={"mine": truth},
        measures={"largest gap": lambda values, truth: abs(values - truth).max(axis=1)},
    )
    assert found.verdicts["score"]["noisy"] > 0.99
    scores = found.scores.query("explainer == 'noisy'")
    assert scores["spearman_abs"].mean() < 0.5
    assert scores["largest gap"].to_numpy() == pytest.approx(abs(noisy - truth).max(axis=1))


def test_one_feature_effects_are_held_to_their_own_claim():
    def bare(model, rows, background):
        return wb.explain(model, rows, background, method="lpi").values

    explainers = {"lpi": "lpi", "claimed": bare, "unclaimed": bare}
    found = wb.audit(*CANCER, explainers, models="trees", claims={"claimed": "effects"}, n_rows=30)
    assert found.failing(1) == ["unclaimed"]


def test_a_method_is_judged_only_on_models_that_it_reads():
    models = {"linear": "linear", "forest": RandomForestRegressor(5, max_depth=3, random_state=0)}
    found = wb.audit(X, Y, ["tree", "additive"], models=models, n_rows=10)
    judged = found.checks[["model", "explainer"]].to_numpy().tolist()
    assert judged == [["linear", "additive"], ["forest", "tree"]]
    assert sum("not judged" in note for note in found.notes) == 2
    with pytest.raises(wb.UnsupportedModelError):
        wb.audit(X, Y, ["tree"], models="linear")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"explainers": {"a": CENTRED}, "models": None}, "explain one model"),
        ({"explainers": {"a": CENTRED[:5]}}, "one for each row of X"),
        ({"explainers": {"a": CENTRED.drop(columns="bmi")}}, "lacks the feature 'bmi'"),
        ({"explainers": {"a": np.ones((442, 3))}}, "3 attributions a row for 10"),
        ({"explainers": {"a": None}}, "not a table of numbers"),
        ({"explainers": {"a": lambda rows: rows}}, r"function of \(model, X"),
        ({"explainers": {"a": lambda model, rows: rows[:2]}}, "2 rows of attributions"),
        ({"explainers": {"a": lambda model, rows: 1 / 0}}, "'a' raised ZeroDivisionError"),
        ({"explainers": {"random": "lime"}}, "baseline"),
        ({"explainers": [occlusion]}, "a name"),
        ({"explainers": ["shap"]}, "unknown"),
        ({"models": "svm"}, "unknown"),
        ({"background": None}, "background=X"),
        ({"models": "linear", "y": None}, "no y"),
        ({"models": "linear", "y": Y[:9]}, "one label a row"),
        ({"models": "linear", "y": Y * 0}, "varies"),
        ({"models": "logistic", "y": Y + 0.5}, "different labels"),
        ({"n_rows": 0}, "n_rows"),
    ],
)
def test_bad_input_gets_one_line(options, words):
    with pytest.raises(wb.WhyboxError, match=words) as caught:
        wb.audit(X, **{"y": Y, "models": LINEAR, "background": X, **options})
    assert "\n" not in str(caught.value)
