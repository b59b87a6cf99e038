from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import whybox as wb
from tests.report.cases import explanation, three_classes

X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))


def test_importance_by_segment():
    data = pd.DataFrame({"a": [1, 2, 3], "b": ["u", None, "u"]}, index=[5, 6, 7])
    e = explanation([[1, -4], [-2, 8], [3, 0]], data)
    assert e.importance("b").to_numpy().tolist() == [[2, 8], [2, 2]]
    expected = {"x": {"b": 6, "a": 1.5}, "y": {"b": 0, "a": 3}}
    assert e.importance(["x", "x", "y"]).to_dict() == expected
    assert e.importance(pd.Series(["y", "x", "x"], [7, 6, 5])).to_dict() == expected
    assert e.importance("b", intervals=True)["rows"].tolist() == [2, 2, 1, 1]
    assert three_classes().importance(np.arange(30) % 2).shape == (2, 2)
    for by in ("c", [1, 2], pd.Series([1, 2, 3])):
        with pytest.raises(wb.InputError):
            e.importance(by)


def test_intervals_hold_the_true_importance():
    e = explanation(np.random.default_rng(0).normal(size=(50_000, 2)))
    found = e.importance(np.arange(50_000) // 50, intervals=True)
    truth = np.sqrt(2 / np.pi)
    assert 0.93 < ((found["low"] < truth) & (truth < found["high"])).mean() < 0.97
    assert list(e.importance(intervals=True).index) == list(e.importance().index)


def test_a_planted_interaction_is_the_strongest():
    rows = pd.DataFrame(np.indices((2, 2, 2)).reshape(3, -1).T * 2.0 - 1, columns=list("abc"))
    model = DecisionTreeRegressor().fit(rows, 3 * rows.a * rows.c + 5 * rows.b)
    e = wb.explain(model, rows, rows, interactions=True)
    found = e.strongest_interactions(2)["strength"]
    assert found.index[0] == ("a", "c") and found.tolist() == pytest.approx([3, 0])
    assert e.plot("interactions").get_yticklabels()[0].get_text() == "a × c"
    with pytest.raises(wb.InputError, match="interactions=True"):
        three_classes().plot("interactions")


def test_a_difference_explains_the_difference_of_the_models(tmp_path):
    def new(rows):
        return rows.a * rows.b + rows.c

    def old(rows):
        return np.sin(rows.b) * rows.a

    found = wb.explain(old, X[["b", "a"]], X[["b", "a"]]).minus(wb.explain(new, X, X))
    expected = wb.explain(lambda rows: old(rows) - new(rows), X, X)
    np.testing.assert_allclose(found.to_frame()[list("abc")], expected.values, atol=1e-9)
    np.testing.assert_allclose(found.predictions, expected.predictions)
    assert found.reliable.all()
    found.report(tmp_path / "report.html")
    found.save(tmp_path / "e.parquet")
    np.testing.assert_array_equal(wb.load(tmp_path / "e.parquet").values, found.values)


def test_a_difference_within_the_noise_is_flagged():
    a = explanation([[5, 1], [5, 1]], std_errors=np.full((2, 2), 0.05))
    b = replace(a, values=np.array([[5.1, 1], [1, 1]]))
    assert a.minus(b).reliable.tolist() == [False, True]
    assert not a.minus(replace(b, std_errors=None)).reliable.any()


def test_what_does_not_compare_is_refused():
    model = LogisticRegression().fit(X, X.a > 0)
    e = wb.explain(model, X, X)
    for other, words in [
        (wb.explain(model, X, X, output="probability"), "same output="),
        (wb.explain(model, X, X, target=False), "different classes"),
        (wb.explain(model, X, X[:9]), "same background"),
        (wb.explain(model, X, X, method="lpi"), "kind of method"),
        (wb.explain(model, X, X, groups={"ab": ["a", "b"]}), "same groups"),
        (wb.explain(model, X + 1, X), "column 'a'"),
        (e[::-1], "different rows"),
    ]:
        with pytest.raises(wb.InputError, match=words):
            e.minus(other)


@pytest.mark.parametrize("dtype", [bool, "boolean", object])
def test_a_pandas_mask_goes_by_its_index(dtype):
    e = explanation([[1], [2], [3]], pd.DataFrame({"x": [1, 2, 3]}, index=["a", "b", "c"]))
    mask = pd.Series({"z": True, "c": True, "b": False, "a": False}, dtype=dtype)
    assert e[mask].values.tolist() == [[3]] and list(e[mask].index) == ["c"]
    assert e[[]].to_frame().empty and [len(row) for row in e] == [1, 1, 1]
    for rows, words in [(mask.reset_index(drop=True), "to_numpy"), ("a", "isin"), ((0, 1), "isin")]:
        with pytest.raises(wb.InputError, match=words):
            e[rows]
