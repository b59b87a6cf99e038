"""What a log can and cannot tell. The truth is a closed form, or the tree kernels' own."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy.special import expit

import whybox as wb
from benchmarks import log_cases, log_flags

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(1200, 4)), columns=["income", "debt", "age", "noise"])
WEIGHTS = np.array([3, 2, 1, 0])
SCORES = X.to_numpy() @ WEIGHTS
CURVED = SCORES + X.income * X.debt


def correlated(strength, rows=1200):
    """Two blocks of three columns that follow each other, and two columns on their own."""
    rng = np.random.default_rng(1)
    shared = rng.normal(size=(rows, 4))[:, [0, 0, 0, 1, 1, 1, 2, 3]]
    cells = strength**0.5 * shared + (1 - strength) ** 0.5 * rng.normal(size=shared.shape)
    return pd.DataFrame(cells, columns=["a1", "a2", "a3", "b1", "b2", "b3", "c", "d"])


def outcome(rows):
    return (rows.a1 - 0.7 * rows.b2 + np.sin(2 * rows.c) + 0.5 * rows.d * rows.a1).to_numpy()


def error(values, truth):
    return np.linalg.norm(values - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize("strength", [0, 0.99])
@pytest.mark.parametrize("family", ["linear", "booster", "forest", "network"])
def test_few_reliable_rows_are_wrong(family, strength):
    rows = correlated(strength)
    model = log_cases.fitted(family, rows, outcome(rows), binary=False, other=False)
    found = log_flags.judged(log_cases.Case(rows, model, model.truth(rows, 60)), "log")
    assert found["wrong"] <= 0.1 * found["reliable"]
    assert found["reliable"] > 30 or (strength and family != "linear")


def test_with_a_model_correlated_columns_are_told_apart():
    rows = correlated(0.99)
    model = log_cases.fitted("booster", rows, outcome(rows), binary=False, other=False)
    found = log_flags.judged(log_cases.Case(rows, model, model.truth(rows, 100)), "model")
    assert found["reliable"] > 70
    assert found["wrong"] <= 2


def test_a_linear_models_log_is_exact_with_levels_and_gaps():
    rows, rng = correlated(0.99), np.random.default_rng(2)
    codes, gaps = rng.zipf(1.3, len(rows)) % 150, rng.random(len(rows)) < 0.1
    terms = (rows * np.linspace(-2, 2, 8)).assign(town=rng.normal(size=150)[codes])
    terms.loc[gaps, "c"] = 0.4
    rows = rows.assign(c=rows.c.mask(gaps), town=codes.astype(str))
    e = wb.explain(None, rows, predictions=terms.sum(axis=1))
    assert error(e.values, terms - terms.mean()) < 1e-3
    assert e.reliable.all()


@pytest.mark.parametrize("weights", [None, np.exp(X.debt[:300])])
def test_a_logistic_models_probabilities_are_explained_as_by_enumeration(weights):
    def chance(rows):
        return expit(rows.to_numpy() @ WEIGHTS - 1)

    rows, masks = X[:300], (np.arange(16)[:, None] >> np.arange(4)) & 1
    e = wb.explain(None, rows, predictions=chance(rows).round(5), background_weights=weights)
    truth = np.zeros((20, 4))
    for place, row in enumerate(rows[:20].to_numpy()):
        worths = [np.average(chance(rows * (1 - m) + row * m), weights=weights) for m in masks]
        for coalition, player in zip(*np.nonzero(masks == 0), strict=True):
            gain = worths[coalition + 2**player] - worths[coalition]
            truth[place, player] += gain / [4, 12, 12, 4][masks[coalition].sum()]
    assert error(e.values[:20], truth) < 0.01


def test_a_copied_column_is_named_and_a_group_mends_it():
    rows = X.assign(income_k=X.income / 1000)
    e = wb.explain(None, rows, predictions=SCORES)
    truth = np.c_[(X - X.mean()) * WEIGHTS, 0 * SCORES]
    wrong = np.linalg.norm(e.values - truth, axis=1) > 0.31 * np.linalg.norm(truth, axis=1)
    assert wrong.mean() > 0.5
    assert not e.reliable[wrong].any()
    assert all("'income', 'income_k' apart" in doubt for doubt in e.doubts[wrong])
    assert (e.row_diagnostics["estimated_error"][wrong] > 0.3).all()
    grouped = wb.explain(None, rows, predictions=SCORES, groups="auto")
    assert grouped.feature_names == ["income + income_k", "debt", "age", "noise"]
    assert error(grouped.values, truth[:, :4]) < 1e-3
    assert grouped.reliable.all()


def test_groups_make_a_boosters_log_reliable():
    rows = correlated(0.98, 2500)
    model = LGBMRegressor(verbose=-1).fit(rows, outcome(rows))
    alone = wb.explain(None, rows, predictions=model.predict(rows))
    assert alone.reliable.mean() < 0.2
    assert pd.Series(alone.doubts).str.contains("cannot tell '[ab]1', ").mean() > 0.6
    e = wb.explain(None, rows, predictions=model.predict(rows), groups="auto")
    truth = wb.explain(model, rows, rows, groups="auto")
    assert e.feature_names == truth.feature_names == ["a1 + a2 + a3", "b1 + b2 + b3", "c", "d"]
    assert error(e.values, truth.values) < 0.1
    assert e.reliable.mean() > 0.8


def test_automatic_groups_find_dummies_bands_and_recodings():
    kind = pd.Series(RNG.choice(list("pqrst"), len(X)))
    rows = X.join(pd.get_dummies(kind, dtype=float)).assign(
        band=pd.qcut(X.age, 5, labels=list("caebd")),
        name=X.index.astype(str),
        constant=1.0,
        town=(towns := RNG.integers(30, size=len(X))).astype(str),
        region=(towns % 4).astype(str),
    )
    e = wb.explain(lambda rows: rows.debt, rows[:1], rows, groups="auto", method="lpi")
    assert sorted(e.settings["groups"].values()) == [
        ["age", "band"],
        list("pqrst"),
        ["town", "region"],
    ]


@pytest.mark.parametrize("scores", [SCORES, CURVED], ids=["linear", "curved"])
@pytest.mark.parametrize(
    "form",
    [
        lambda s: 1 - expit(s),
        lambda s: s.argsort().argsort(),
        lambda s: pd.qcut(s, 4, labels=list("dbca")),
        lambda s: np.where(s > 4, "accept", "decline"),
        lambda s: s + 0.3 * np.random.default_rng(1).normal(size=len(s)),
    ],
    ids=["opposite", "rank", "band", "decision", "outcome"],
)
def test_the_score_in_another_form_is_refused_by_name(form, scores):
    with pytest.raises(wb.InputError, match=r"log's 'leak' looks.*Mashap\(keep=\['leak'\]\)"):
        wb.explain(None, X.assign(leak=form(np.asarray(scores))), predictions=scores)


def test_a_score_beside_logged_labels_is_refused_unless_it_is_kept():
    rows, labels = X.assign(p=expit(SCORES), q=expit(-SCORES)), SCORES > 1
    with pytest.raises(wb.InputError, match="'p', 'q'"):
        wb.explain(None, rows, predictions=labels)
    e = wb.explain(None, rows, predictions=labels, method=wb.Mashap(keep=["p", "q"]))
    assert e.reliable.mean() < 0.05


DUMMIES = X.join(pd.get_dummies(RNG.choice(list("pqr"), len(X)), dtype=float))


@pytest.mark.parametrize(
    ("rows", "scores"),
    [
        (X, np.exp(X.income)),
        (X.assign(wealth=X.income + 0.3 * X.noise), 10 * X.income + X.debt),
        (DUMMIES, 50 * DUMMIES.p + X.debt),
    ],
    ids=["alone", "correlated", "dummy"],
)
def test_a_feature_that_rules_the_score_is_no_leak(rows, scores):
    assert wb.explain(None, rows, predictions=scores).importance().index[0] in ("income", "p")


@pytest.mark.parametrize("cells", [{"income": 10.0}, {"debt": np.nan}, {"kind": "new"}])
def test_rows_outside_the_log_are_flagged(cells):
    rows = X.assign(kind="usual")
    explainer = wb.Explainer(None, rows, predictions=SCORES)
    assert explainer(rows[:50]).reliable.all()
    e = explainer(rows[:50].assign(**cells))
    assert all(doubt.startswith(f"{next(iter(cells))!r} is outside") for doubt in e.doubts)
    assert (e.row_diagnostics["outside"] > 0.1).all()


def test_a_background_outside_the_log_flags_every_row():
    e = wb.explain(None, X, X.assign(age=X.age + 9), predictions=SCORES)
    assert all("background's 'age' is outside" in doubt for doubt in e.doubts)


def test_a_rare_rule_is_flagged_where_it_holds():
    rule = ((X.age > 1.7) & (X.noise > 1.5)).to_numpy()
    e = wb.explain(None, X, predictions=SCORES - 8 * rule)
    assert 0 < rule.sum() < 8
    assert not e.reliable[rule].any()
    assert e.reliable.mean() > 0.8


@pytest.mark.parametrize("top", [2, 19, 40])
def test_whole_numbers_must_be_called_scores_or_labels(top):
    grades = pd.qcut(SCORES, top + 1, labels=False)
    with pytest.raises(wb.InputError, match=r"scores or labels.*'prediction'.*'probability'"):
        wb.explain(None, X, predictions=grades)
    scores = wb.explain(None, X[:100], predictions=grades[:100], output="prediction")
    np.testing.assert_array_equal(scores.predictions, grades[:100])
    labels = wb.explain(None, X[:100], predictions=grades[:100] % 3, output="probability")
    np.testing.assert_array_equal(labels.targets, grades[:100] % 3)
