import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whybox as wb

X, Y = load_diabetes(return_X_y=True, as_frame=True)
MODEL = LinearRegression().fit(X, Y)
TRUTH = (X - X.mean()) * MODEL.coef_


@pytest.fixture(scope="module")
def found():
    rng = np.random.default_rng(0)

    def noisy(model, rows):
        return rows * model.coef_ + rng.normal(0, 8, rows.shape)

    explainers = {"exact": "additive", "same": TRUTH, "noisy": noisy, "flipped": -TRUTH}
    return wb.compare(MODEL, X, explainers, background=X, y=Y, n_rows=60, draws=20)


def test_verdicts_follow_faithfulness(found):
    verdicts = found.verdicts
    assert (
        verdicts["score"]["exact"] > verdicts["score"]["noisy"] > 0.5 > verdicts["score"]["flipped"]
    )
    assert verdicts["verdict"][["exact", "flipped"]].tolist() == [
        "beats chance",
        "does not beat chance",
    ]
    assert found.failing(0.5) == ["flipped"]
    assert found.finding.count("exact and same rank features most faithfully") == 1
    assert set(found.ranking().ranks.index[:2]) == {"exact", "same"}


def test_tests_are_paired_and_equal_explanations_tie(found):
    tests = found.tests.set_index(["first", "second", "metric"]).sort_index()
    assert (tests.loc["exact", "same"]["winner"] == "").all()
    a, b = (found.scores.query("explainer == @n")["preservation"] for n in ("exact", "noisy"))
    line = tests.loc["exact", "noisy", "preservation"]
    assert line["p_value"] == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert line["difference"] == pytest.approx(b.mean() - a.mean())
    assert line["winner"] == "exact"


def test_identity_runtime_agreement_and_properties(found):
    assert found.verdicts["identity"].fillna(-1).tolist() == [1, -1, 0, -1]
    assert (found.verdicts["seconds"] > 0).tolist() == [True, False, True, False]
    agreement = found.agreement.set_index(["first", "second", "measure"])["mean"]
    assert agreement["exact", "flipped", "spearman_abs"] == pytest.approx(1)
    assert agreement["exact", "flipped", "cosine"] == pytest.approx(-1)
    assert found.properties["portability"][:2].tolist() == ["additive models", "not declared"]
    assert "keep_positive" in repr(found)


def test_a_function_is_handed_each_rows_class():
    rows, y = load_iris(return_X_y=True)
    model = LogisticRegression(max_iter=500).fit(rows, y)

    def called(model, rows, background):
        return wb.explain(lambda table: model(table), rows, background, method="lpi")

    every = wb.explain(model, rows, rows, target="all").values
    explainers = {"called": called, "method": "additive", "every": every}
    found = wb.compare(model, rows, explainers, background=rows, y=y, n_rows=20, hidings=["mask"])
    assert found.agreement["mean"].to_numpy() == pytest.approx(1)
    assert found.output == "margin of each row's predicted class"


def test_text_columns_labels_and_the_negative_class():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 4)), columns=list("abcd"))
    frame["job"] = rng.choice(["cook", "pilot", None], 80)
    y = np.where(frame.iloc[:, :4].sum(axis=1) + (frame["job"] == "cook") > 0, "yes", "no")
    encode = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    model = make_pipeline(encode, LogisticRegression()).fit(frame, y)
    explainers = {"no": "additive", "yes": wb.explain(model, frame, frame)}
    found = wb.compare(
        model, frame, explainers, background=frame, y=y, target="no", n_rows=30, draws=5
    )
    assert found.failing() == ["yes"]
    assert found.summary["undefined"].sum() == 0
    assert any("yes explains the log-odds of class yes" in note for note in found.notes)
    with pytest.raises(wb.InputError, match="the model's classes are 'no', 'yes'"):
        wb.compare(model, frame, explainers, background=frame, y=np.arange(80))


def test_missing_attributions_are_counted_and_lose():
    holes = TRUTH.mask(X["sex"] > 0, axis=0)
    found = wb.compare(MODEL, X, {"holes": holes}, background=X, metrics=["deletion"], n_rows=None)
    assert found.summary["undefined"].tolist() == [(X["sex"] > 0).sum(), 0]
    assert not found.passed
    with pytest.raises(wb.InputError, match="from -1 to 1"):
        found.failing(70)


def test_no_word_reads_as_a_sign_off(found, tmp_path):
    found.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8").partition("<main>")[2]
    assert "pass" not in repr(found) and "passes" not in page and "Signature" not in page


def test_stability_is_the_local_lipschitz_estimate():
    def scaled(factor):
        return lambda model, rows, background: factor * rows / background.std(ddof=0)

    explainers = {"none": scaled(0), "one": scaled(1), "three": scaled(3)}
    found = wb.compare(MODEL, X, explainers, background=X, metrics=["deletion"], n_rows=12)
    assert found.verdicts["lipschitz"].tolist() == pytest.approx([0, 1, 3])


def test_weights_count_as_repeated_rows():
    counts, background = np.arange(20) % 4, X[:20].astype({"sex": "category"})
    rows = X[20:30].astype({"sex": "category"})
    weighted, repeated = (
        wb.compare(lambda r: MODEL.predict(r.astype(float)) ** 2, rows, {"a": TRUTH[20:30]}, **each)
        for each in (
            {"background": background, "background_weights": counts},
            {"background": background.loc[background.index.repeat(counts)]},
        )
    )
    pd.testing.assert_frame_equal(weighted.scores, repeated.scores, rtol=1e-7)


def test_the_background_is_never_implied():
    with pytest.raises(wb.InputError, match="background=X"):
        wb.compare(MODEL, X, {"right": TRUTH})
