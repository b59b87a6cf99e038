import numpy as np
import pandas as pd
import pytest
from scipy.integrate import trapezoid
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score

from whybox import InputError
from whybox.core.table import Table
from whybox.evaluation import removal
from whybox.evaluation.accuracy import auc_shares
from whybox.evaluation.hiding import HIDINGS, RIDGE, filler
from whybox.evaluation.removal import METRICS, oriented, removal_scores

RNG = np.random.default_rng(0)
DATA = RNG.normal(size=(72, 7)) @ (np.eye(7) + 0.3 * RNG.normal(size=(7, 7)))
X, BACKGROUND = DATA[:12], DATA[12:]
VALUES = RNG.normal(size=X.shape).round(1)


def model(rows):
    return rows[:, 0] * rows[:, 1] * rows[:, 2] + np.sin(rows[:, 3]) + rows[:, 4:].sum(axis=1)


def hidden_output(row, hidden, hiding):
    seen = [j for j in range(7) if j not in hidden]
    mean = BACKGROUND.mean(axis=0)
    fills = BACKGROUND.copy() if hiding == "resample" else mean[None].copy()
    if hiding == "impute":
        cov = np.cov(BACKGROUND.T, bias=True)
        cov += RIDGE * np.diag(np.diag(cov))
        fills += cov[:, seen] @ np.linalg.solve(cov[np.ix_(seen, seen)], (row - mean)[seen])
        fills = fills.clip(BACKGROUND.min(axis=0), BACKGROUND.max(axis=0))
    fills[:, seen] = row[seen]
    return model(fills).mean()


def plain_curve(row, values, action, kind, hiding, counts):
    merit = {"positive": values, "negative": -values, "absolute": abs(values)}[kind]
    order = [
        j for j in sorted(range(7), key=lambda j: -merit[j]) if kind == "absolute" or merit[j] > 0
    ]
    tops = [order[:count] for count in counts]
    hidden = tops if action == "remove" else [[j for j in range(7) if j not in t] for t in tops]
    return [hidden_output(row, each, hiding) for each in hidden]


def plain_curves(*definition):
    return np.array([plain_curve(*pair, *definition) for pair in zip(X, VALUES, strict=True)])


@pytest.mark.parametrize("labels", ["numbers", "classes", None])
def test_the_18_metrics_equal_a_plain_loop(labels, monkeypatch):
    monkeypatch.setattr(removal, "BLOCK_CELLS", 35)
    y = {"numbers": model(X) + X[:, 0], "classes": X[:, 4] > 0, None: None}[labels]
    accuracy = roc_auc_score if labels == "classes" else r2_score
    found = removal_scores(model, X, VALUES, BACKGROUND, y=y)
    fractions = np.arange(11) / 10
    signs = {"keep_negative": -1, "remove_positive": -1, "remove_absolute": -1}
    for name in METRICS[2:] if labels is None else ("keep_absolute", "remove_absolute"):
        areas = []
        for hiding in HIDINGS:
            outputs = plain_curves(*name.split("_"), hiding, [round(f * 7) for f in fractions])
            curve = outputs.mean(axis=0)
            if name.endswith("absolute"):
                truth = model(X) if y is None else y
                curve = [accuracy(truth, step.round(12)) for step in outputs.T]
            areas.append(signs.get(name, 1) * trapezoid(curve, fractions))
            metric = f"{name}_{hiding}"
            assert found.curves.query("metric == @metric")["value"].tolist() == pytest.approx(curve)
            assert found.scores[metric].mean() == pytest.approx(areas[-1])
        assert found.scores[name].mean() == pytest.approx(np.mean(areas))


@pytest.mark.parametrize(("name", "action"), [("deletion", "remove"), ("preservation", "keep")])
def test_deletion_and_preservation_equal_a_plain_loop(name, action):
    percents = range(5, 55, 5)
    outputs = plain_curves(action, "absolute", "mask", [round(7 * p / 100) for p in percents])
    expected = trapezoid(abs(outputs - model(X)[:, None]), percents)
    found = removal_scores(model, X, VALUES, BACKGROUND, metrics=[name]).scores
    assert found[name].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("classifies", [False, True])
def test_perfect_beats_random_beats_reversed(classifies):
    rng = np.random.default_rng(1)
    rows, noise = rng.normal(size=(2, 150, 10))
    weights = rng.normal(size=10)
    y = rows @ weights > 0 if classifies else rows @ weights
    truth = (rows - rows.mean(axis=0)) * weights
    best, middle, worst = (
        oriented(removal_scores(lambda r: r @ weights, rows, v, rows, y=y, draws=20).scores).mean()
        for v in (truth, noise, -1 / truth)
    )
    assert len(best) == 2 + 6 + 18
    assert (best > middle).all()
    assert (middle > worst).all()


def test_shares_of_auc_have_the_variance_of_a_bootstrap():
    rng = np.random.default_rng(0)
    positive = rng.random(200) < 0.3
    scores = rng.normal(positive)
    again = [roc_auc_score(positive[r], scores[r]) for r in rng.integers(200, size=(200, 200))]
    shares = auc_shares(scores[:, None], positive)
    assert shares.std() / 200**0.5 == pytest.approx(np.std(again), rel=0.15)


def test_multiclass_uses_each_rows_class_and_mean_auc():
    rows, y = load_iris(return_X_y=True)
    fitted = LogisticRegression(max_iter=500).fit(rows, y)
    curves = removal_scores(
        fitted, rows, rows, rows, y=y, output="probability", hidings=["mask"]
    ).curves
    whole = curves.query("fraction == 0").set_index("metric")["value"]
    probabilities = fitted.predict_proba(rows)
    assert whole["remove_positive"] == pytest.approx(probabilities.max(axis=1).mean())
    expected = roc_auc_score(y, probabilities, multi_class="ovr")
    assert whole["remove_absolute"] == pytest.approx(expected)


def test_categories_get_their_mode_or_their_likeliest_level():
    size = np.r_[np.full(20, 1.0), np.full(30, 5.0), np.full(20, 9.0), np.nan]
    kind = ["a"] * 20 + ["b"] * 30 + ["c"] * 20 + [None]
    table = Table.of(pd.DataFrame({"size": size, "kind": kind, "empty": np.nan}))
    rows = table.matrix[[0, 60, 70]]

    def fills(hiding, keep):
        found = filler(hiding, table, np.ones(len(table)), np.arange(1))(
            rows, np.tile(keep, (3, 1))
        )
        return table.schema.frame(found.reshape(-1, 3))

    assert fills("mask", [False] * 3).iloc[0, :2].tolist() == [5, "b"]
    assert fills("impute", [True, False, True])["kind"].tolist() == ["a", "c", "b"]
    assert fills("impute", [False, True, True])["size"].tolist() == pytest.approx([1, 9, 5], 0.01)


def test_rows_with_missing_attributions_have_no_scores():
    values = VALUES.copy()
    values[3, 0] = np.nan
    scores = removal_scores(model, X, values, BACKGROUND).scores
    assert scores.isna().sum(axis=1).tolist() == [0, 0, 0, 26] + [0] * 8
    assert removal_scores(model, X, values * np.nan, X).scores.isna().all(axis=None)


@pytest.mark.parametrize(
    "options",
    [{"metrics": ["keep"]}, {"hidings": []}, {"draws": 0}, {"y": [1, 2]}, {"output": "odds"}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        removal_scores(model, X, VALUES, X, **options)
