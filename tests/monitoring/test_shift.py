import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import whybox as wb
from tests.oracles import enumerate_shapley


def curved(X):
    return np.tanh(X[:, 0] + X[:, 1] * X[:, 2]) + X[:, 3] * (X[:, 4] > 0) * np.cos(X[:, 0])


def normal(rows, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, 6))


TRAIN = normal(500, 9)
MODELS = {
    "linear": LinearRegression().fit(TRAIN, curved(TRAIN)),
    "tree": DecisionTreeRegressor(max_depth=6, random_state=0).fit(TRAIN, curved(TRAIN)),
    "function": curved,
}


@pytest.mark.parametrize("kind", MODELS)
def test_effects_add_up_and_equal_enumeration(kind):
    before, after = normal(70), normal(45, 1) + np.array([1, 0, 0.5, 0, 0, 2])
    predict = getattr(MODELS[kind], "predict", curved)
    found = wb.shift(MODELS[kind], before, after)
    frame = found.to_frame()
    assert list(frame) == ["effect", "low", "high"] and list(frame.index[:2]) == ["x0", "x1"]
    np.testing.assert_allclose(
        [frame.effect.sum(), found.gap], predict(after).mean() - predict(before).mean()
    )
    truth = enumerate_shapley(predict, after, before)[0].mean(axis=0)
    slack = 0.15 * (frame.high - frame.low) if kind == "function" else 1e-9
    assert (np.abs(frame.effect - truth) <= slack + 1e-12).all()


def test_a_linear_model_gets_welch_intervals():
    from scipy.stats import ttest_ind

    before, after, model = normal(12), 3 * normal(30, 1), MODELS["linear"]
    expected = ttest_ind(after * model.coef_, before * model.coef_, equal_var=False)
    frame = wb.shift(model, before, after).to_frame()
    np.testing.assert_allclose([frame.low, frame.high], expected.confidence_interval())


@pytest.mark.parametrize("kind", MODELS)
def test_a_planted_change_is_found(kind):
    after = normal(1500, 1)
    after[:, 0] += 0.4
    found = wb.shift(MODELS[kind], normal(1000), after)
    assert found.to_frame().effect.abs().idxmax() == "x0" and found.clear["x0"]


@pytest.mark.parametrize("kind", ["tree", "function"])
def test_with_no_change_intervals_hold_zero(kind):
    runs = [wb.shift(MODELS[kind], normal(150, 2 * i), normal(90, 2 * i + 1)) for i in range(80)]
    assert 0.92 <= 1 - np.mean([found.clear[:5] for found in runs]) <= 0.98


def test_a_column_that_the_model_never_reads_has_no_effect():
    frame = wb.shift(curved, normal(200), normal(200, 1) + 1).to_frame()
    assert not frame.loc["x5"].any() and frame[:5].all(axis=None)


def frames():
    before = pd.DataFrame(normal(300)[:, :3], columns=["a", "b", "<b>$c$"])
    before["job"] = np.resize(["clerk", "cook"], 300)
    after = before.assign(job=np.resize(["clerk", "cook", "pilot", "pilot"], 300))
    after.loc[::10, "a"] = np.nan
    return before, after


def by_name(rows):
    return rows["a"].fillna(3) * rows["b"] ** 2 + rows["<b>$c$"] + 2 * (rows["job"] == "pilot")


def test_groups_new_levels_gaps_and_another_column_order():
    before, after = frames()
    found = wb.shift(by_name, before[before.columns[::-1]], after, groups={"ab": ["a", "b"]})
    assert found.to_frame().effect["job"] == pytest.approx(1)
    assert list(found.to_frame().index) == ["ab", "<b>$c$", "job"]
    assert not found.clear["<b>$c$"]
    assert found.to_frame().effect.sum() == pytest.approx(found.gap)


def test_the_printout_the_plot_and_the_page(tmp_path):
    found = wb.shift(by_name, *frames())
    assert "pilot: 0.0% to 50.0%" in repr(found) and "missing 0.0% to 10.0%" in repr(found)
    ax = found.plot(2, Figure().add_subplot())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["job", "a", "2 other features"]
    found.report(tmp_path / "shift.html")
    page = (tmp_path / "shift.html").read_text("utf-8")
    assert "&lt;b&gt;$c$" in page and "<b>$c$" not in page and "Clear effects: job" in page


def test_one_class_of_several_must_be_named():
    model = LogisticRegression().fit(TRAIN, TRAIN[:, :3].argmax(axis=1))
    before, after = normal(50), normal(60, 1) + np.eye(6)[1]
    for target in (None, "all"):
        with pytest.raises(wb.InputError, match="target="):
            wb.shift(model, before, after, target=target)
    found = wb.shift(model, before, after, target=1, output="probability")
    old, new = (model.predict_proba(rows)[:, 1].mean() for rows in (before, after))
    assert found.to_frame().effect.sum() == pytest.approx(new - old)


def test_what_gives_no_shift_is_refused():
    with pytest.raises(wb.InputError, match="fewer than two"):
        wb.shift(curved, normal(1), normal(9))
    with pytest.raises(wb.InputError, match="needs the model"):
        wb.shift(None, normal(9), normal(9))
    rows = pd.DataFrame(normal(9)).add_prefix("c")
    with pytest.raises(wb.InputError, match="same order"):
        wb.shift(lambda rows: rows.iloc[:, 0], rows, rows[rows.columns[::-1]])


def test_the_command(tmp_path, monkeypatch):
    from typer.testing import CliRunner

    from whybox.cli.app import application

    monkeypatch.chdir(tmp_path)
    for name, rows in zip(("may.csv", "june.csv"), frames(), strict=True):
        rows.to_csv(name, index=False)
    words = f"shift may.csv june.csv --model {__name__}:by_name -o s.csv --report s.html"
    ran = CliRunner().invoke(application(), words.split(), catch_exceptions=False)
    assert "Wrote s.csv and s.html" in ran.output and "pilot" in ran.output
    written = pd.read_csv("s.csv", index_col="feature")
    assert written.effect["job"] == pytest.approx(1) and list(written) == ["effect", "low", "high"]
