import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression

import whybox as wb
from tests.report.cases import awkward, explanation, three_classes
from whybox.report import reasons


def features(frame):
    return [list(row.dropna()) for _, row in frame.filter(like="feature_").iterrows()]


def unsure(frame):
    return frame.filter(like="unsure_").to_numpy().tolist()


@pytest.mark.parametrize(("adverse", "sign"), [("higher", 1), ("lower", -1)])
def test_adverse_factors_in_order_and_never_padded(adverse, sign, monkeypatch):
    monkeypatch.setattr(reasons, "BLOCK_CELLS", 50)
    values = np.random.default_rng(0).normal(size=(100, 5)) * [1, 1, 1, 1, 0]
    found = explanation(values).reasons(3, adverse=adverse)
    expected = [[f"x{j}" for j in np.argsort(-row) if row[j] > 0][:3] for row in sign * values]
    assert features(found) == expected
    assert {len(each) for each in expected} == {0, 1, 2, 3}
    assert (found["reason_3"].isna() == found["feature_3"].isna()).all()


def test_the_text_states_value_direction_class_and_reference():
    data = pd.DataFrame({"debt": [np.float32(0.1), np.nan], "job": ["none", "cook"]}, index=[7, 9])
    e = explanation(
        [[-1.234, -0.05], [-2, 3]], data, output="log_odds", targets=np.array(["good"] * 2)
    )
    found = e.reasons(4, adverse="lower", reference="approved applicants")
    tail = "lowers the log-odds of class good by {} against approved applicants"
    assert found.loc[7, "reason_1"] == "debt = 0.1 " + tail.format(1.2)
    assert found.loc[7, "reason_2"] == "job = none " + tail.format(0.05)
    assert found.loc[9, "reason_1"] == "debt = missing " + tail.format(2)
    assert found["reason_4"].isna().all()


@pytest.mark.parametrize("value", [2**60 + 1, 1700007200.0, 1.5e-9, True, "=1+1"])
def test_a_rows_value_is_not_rounded_away(value):
    e = explanation([[1]], pd.DataFrame({"x": [value]}))
    shown = e.reasons(1)["reason_1"][0].split()[2]
    assert shown == str(value) or float(shown) == value


def test_noise_and_rounding_are_no_reasons():
    assert features(explanation([[1, 1e-15, 0]]).reasons()) == [["x0"]]
    noisy = explanation([[1, 0.15, 0.1]], std_errors=np.array([[0.1, 0.1, 0.01]]))
    assert features(noisy.reasons()) == [["x0", "x2"]]


def test_unsure_ranks():
    values, errors = [[3, 2, 1.9, 1]], np.full((1, 4), 0.1)
    assert unsure(explanation(values).reasons()) == [[False] * 4]
    assert unsure(explanation(values, std_errors=errors).reasons()) == [[False, True, True, False]]
    assert unsure(explanation(values, std_errors=errors).reasons(2)) == [[False, True]]
    assert unsure(explanation([[2, 2, 1]]).reasons()) == [[True, True, False, False]]
    assert unsure(explanation(values, std_errors=None).reasons(1)) == [[True]]
    assert unsure(explanation(values, doubts=np.array(["why"], object)).reasons(1)) == [[True]]


def test_every_kind_of_column():
    e = awkward()
    found = e.reasons(6)
    assert found.index.equals(e.index)
    assert found.filter(like="reason_").stack().str.contains("возраст = 11 raises").any()


def test_groups_and_a_saved_file(tmp_path):
    X, y = load_breast_cancer(return_X_y=True)
    X = X[:, :8]
    model = LogisticRegression(max_iter=2000).fit(X, y)
    e = wb.explain(model, X, X[y == 1], groups={"pair": [0, 1], "wide": range(2, 8)})
    e.save(tmp_path / "e.parquet")
    found = e.reasons(2, adverse="lower")
    pd.testing.assert_frame_equal(
        wb.load(tmp_path / "e.parquet").reasons(2, adverse="lower"), found
    )
    texts = found.filter(like="reason_").stack()
    assert texts.str.match(r"pair = \([\d.]+, [\d.]+\) lowers").any()
    assert texts.str.startswith("wide lowers").any()


def test_refusals():
    e = explanation([[1]], background_rows=None, method="tree")
    assert e.reasons()["reason_1"][0].endswith("against the training data")
    slopes = explanation([[1]], method=wb.Lime(discretize=False))
    for call, words in [
        (lambda: e.reasons(reference="approved"), "without a background"),
        (lambda: e.reasons(0), "k=0"),
        (lambda: e.reasons(adverse="bad"), "'higher' or 'lower'"),
        (three_classes().reasons, "one class"),
        (slopes.reasons, "discretize=True"),
    ]:
        with pytest.raises(wb.InputError, match=words):
            call()
