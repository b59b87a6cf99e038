import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import r2_score
from xgboost import DMatrix

import whybox as wb

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(3000, 3)), columns=list("abc"))
X["kind"] = RNG.choice(["u", "v", "w"], len(X))


def model(rows):
    return 2 * rows["a"] + rows["b"] * (rows["kind"] == "u")


SCORES = model(X)
TRUTH = wb.explain(model, X[:40], X, method=wb.KernelShap(budget=50_000)).values


def error(values):
    return np.linalg.norm(values[:40] - TRUTH) / np.linalg.norm(TRUTH)


@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (0, 1e-9), (1e9, 1)])
def test_a_log_gives_the_models_shapley_values(shift, unit):
    e = wb.explain(None, X, predictions=shift + unit * SCORES)
    assert (e.method, e.model_rows, e.std_errors) == ("mashap", 0, None)
    assert error(e.values / unit) < 0.1
    assert "measured_error" not in e.diagnostics
    explained = e.base_values + e.values.sum(axis=1) + e.row_diagnostics["residual"]
    np.testing.assert_allclose(explained, shift + unit * SCORES)


def test_with_a_model_the_reported_error_is_near_the_true_one():
    e = wb.explain(model, X[:40], X, method=wb.Mashap(n_samples=500, spot_checks=60))
    assert e.diagnostics["measured_error"] == pytest.approx(error(e.values), rel=0.15)


def test_the_reported_error_is_for_new_rows_also_with_a_small_background():
    e = wb.explain(model, X[:200], X[-40:], method=wb.Mashap(n_samples=4000, spot_checks=200))
    truth = wb.explain(model, X[:200], X[-40:]).values
    true_error = np.linalg.norm(e.values - truth) / np.linalg.norm(truth)
    assert e.diagnostics["measured_error"] == pytest.approx(true_error, rel=0.05)


def test_the_fidelity_shown_is_the_held_out_one():
    noise = np.random.default_rng(1).normal(size=len(X))
    memoriser = wb.Mashap(ExtraTreesRegressor(5))
    e = wb.explain(None, X, predictions=noise, method=memoriser)
    assert r2_score(noise, e.base_values + e.values.sum(axis=1)) > 0.8
    assert e.diagnostics["held_out_r2"] < 0.05
    assert e.reliable.mean() < 0.05


def test_rows_that_the_surrogate_cannot_learn_are_flagged():
    erratic = X.c > 2
    e = wb.explain(
        None, X, predictions=SCORES + erratic * np.random.default_rng(2).normal(0, 5, len(X))
    )
    assert e.reliable[erratic].mean() < 0.3
    assert e.reliable[~erratic].mean() > 0.4  # the noise also spoils some of these
    assert all(e.doubts[~e.reliable])


def test_labels():
    labels = np.where(X.a > 1, "high", np.where(X.a < -1, "low", "middle"))
    e = wb.explain(None, X, predictions=labels)
    np.testing.assert_array_equal(e.targets, labels)
    assert e.importance().index[0] == "a"
    binary = wb.explain(None, X, predictions=X.a > 0, target=False)
    assert np.corrcoef(binary.values[:, 0], X.a < 0)[0, 1] > 0.95
    total = binary.base_values + binary.values.sum(axis=1) + binary.row_diagnostics["residual"]
    np.testing.assert_allclose(total, X.a <= 0, atol=1e-12)


def test_class_probabilities_keep_their_names():
    chance = 1 / (1 + np.exp(-X.a))
    e = wb.explain(
        None, X, predictions=pd.DataFrame({"stay": 1 - chance, "go": chance}), output="log_odds"
    )
    assert e.targets[0] == "go"
    np.testing.assert_allclose(e.predictions, X.a)


def test_a_log_against_another_background():
    reference = X[X.a > 1]
    e = wb.explain(None, X, reference, predictions=SCORES)
    assert e.base_values[0] == pytest.approx(model(reference).mean(), rel=0.02)


def test_the_papers_recipe_is_xgboosts_own_explanation_of_its_forest():
    numbers = X[list("abc")].to_numpy()
    explainer = wb.Explainer(
        None, numbers, predictions=X.a > X.b, method=wb.Mashap("paper", folds=1)
    )
    surrogate = explainer.runner.fitted.committee.members[0]
    booster = surrogate.models[0].get_booster()
    assert len(booster.get_dump()) == 150
    expected = booster.predict(DMatrix(numbers[:20]), pred_contribs=True)[:, :-1] * surrogate.scale
    e = explainer(numbers[:20])
    np.testing.assert_allclose(e.values, expected, atol=1e-5)
    assert not e.reliable.any()


@pytest.mark.parametrize("refit", [False, True])
def test_an_update_learns_the_new_rows_and_leaves_the_old_explainer(refit):
    old, new = X[X.a < 0], X[X.a >= 0].replace({"kind": {"w": "new"}})
    explainer = wb.Explainer(None, old, predictions=model(old))
    updated = explainer.update(new, model(new), refit=refit)
    for each, good in ((explainer, False), (updated, True)):
        assert (r2_score(model(new), each(new).predictions) > 0.9) == good


def test_a_refit_equals_a_fit_on_all_rows():
    first = wb.Explainer(None, X[:500], predictions=SCORES[:500])
    refitted = first.update(X[500:900], SCORES[500:900], refit=True)
    fresh = wb.Explainer(None, X[:900], predictions=SCORES[:900])
    np.testing.assert_array_equal(refitted(X[:50]).values, fresh(X[:50]).values)


def test_unseen_levels_do_not_depend_on_the_batch():
    explainer = wb.Explainer(None, X, predictions=SCORES)
    rows = X[:2].assign(kind=["p", "q"])
    np.testing.assert_array_equal(explainer(rows).values[1:], explainer(rows[1:]).values)


@pytest.mark.parametrize(
    ("rows", "predictions", "words"),
    [
        (X, SCORES[:5], "5 predictions for 3,000 rows"),
        (X, SCORES.where(X.a < 3), "predictions are missing"),
        (X, SCORES.astype(str), "different labels"),
        (X, None, "neither a model nor predictions"),
        (X, "score", "predictions names 'score'"),
        (X[:3], SCORES[:3], "at least 10"),
    ],
)
def test_bad_logs_are_refused(rows, predictions, words):
    with pytest.raises(wb.InputError, match=words):
        wb.explain(None, rows, predictions=predictions)


def test_copies_of_a_logged_row_are_held_out_together():
    rng = np.random.default_rng(0)
    rows, noise = np.tile(rng.normal(size=(60, 4)), (5, 1)), np.tile(rng.normal(size=60), 5)
    e = wb.explain(None, rows, predictions=noise)
    assert e.diagnostics["held_out_r2"] < 0.3
    assert e.reliable.mean() < 0.1


def test_a_log_that_fills_its_grid_is_learnt_whole():
    rows = np.random.default_rng(0).integers(25, size=(1500, 1))
    e = wb.explain(None, rows, predictions=rows[:, 0] % 2 / 2)
    assert e.diagnostics["held_out_r2"] > 0.9


@pytest.mark.parametrize("logged", [False, True])
def test_weights_move_the_comparison_to_the_rows_that_count(logged):
    weights, method = np.exp(X.a + X.b), wb.Mashap(n_samples=8000, spot_checks=0)
    source = {"model": None, "predictions": SCORES} if logged else {"model": model}
    explainer = wb.Explainer(**source, background=X, background_weights=weights, method=method)
    e = explainer(X[:200])
    assert e.base_values[0] == pytest.approx(np.average(SCORES, weights=weights), abs=0.05)
    assert np.abs(e.values[:, 0] - 2 * (X.a[:200] - np.average(X.a, weights=weights))).mean() < 0.1


@pytest.mark.parametrize("refit", [False, True])
def test_an_update_with_a_model_learns_far_rows_and_keeps_the_background(refit):
    background, far = X[:500], X[500:800].assign(b=X.b + 8)
    explainer = wb.Explainer(model, background, method=wb.Mashap(n_samples=4000, spot_checks=0))
    before, after = explainer(far), explainer.update(far, refit=refit)(far)
    truth = wb.explain(model, far[:40], background, method=wb.KernelShap(budget=10_000)).values
    errors = [
        np.linalg.norm(e.values[:40] - truth) / np.linalg.norm(truth) for e in (before, after)
    ]
    assert errors[1] < 0.1 < errors[0]
    assert after.settings["background_rows"] == 500
    assert after.base_values[0] == pytest.approx(model(background).mean(), abs=0.05)


def test_an_update_of_a_log_adds_its_rows_to_the_background():
    old, new = X[X.a < 0], X[X.a >= 0]
    e = wb.Explainer(None, old, predictions=model(old)).update(new, model(new))(X[:5])
    assert e.settings["background_rows"] == len(X)
    assert e.base_values[0] == pytest.approx(SCORES.mean(), abs=0.05)
