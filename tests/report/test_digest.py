import pickle

import numpy as np
import pandas as pd
import pytest

from tests.report.cases import explanation, three_classes
from whybox.report import digest as digests
from whybox.report import wording
from whybox.report.curves import curve
from whybox.report.digest import Digest
from whybox.report.text import shorten_apart


@pytest.fixture
def e(monkeypatch):
    monkeypatch.setattr(digests, "MOST_ROWS", 1000)
    monkeypatch.setattr(digests, "DRAWN_ROWS", 500)
    values = np.random.default_rng(0).normal(size=(5000, 4)) * [1, 4, 2, 3]
    doubts = np.where(np.arange(5000) % 10, "", "why").astype(object)
    return explanation(values, doubts=doubts, std_errors=np.abs(values) / 10)


@pytest.mark.parametrize("chunk", [333, 1000, 2500])
@pytest.mark.parametrize("rows", [None, [3, 4999]])
@pytest.mark.parametrize("apart", [False, True])
def test_chunks_change_nothing(e, chunk, rows, apart):
    whole, parts = Digest.of(e, rows), Digest(rows)
    for start in range(0, len(e), chunk):
        if apart:
            own = Digest(rows, start)
            own.add(e[start : start + chunk])
            parts.merge(pickle.loads(pickle.dumps(own)))
        else:
            parts.add(e[start : start + chunk])
    pd.testing.assert_series_equal(parts.importance(), e.importance())
    pd.testing.assert_frame_equal(parts.shown().data, whole.shown().data)
    pd.testing.assert_frame_equal(parts.typical.data, whole.typical.data)
    np.testing.assert_array_equal(parts.sample.values, e.values[parts.sample.index])
    assert (parts.rows, parts.flagged, parts.doubts) == (5000, 500, {"why": 500})
    assert parts.sampling_error == pytest.approx(0.1)


def test_the_rows_kept_are_those_that_it_names(e):
    digest = Digest.of(e)
    kept, order = set(digest.sample.index), np.argsort(e.predictions)
    assert 700 < len(kept) <= 1000
    assert kept >= {*order[:100], *order[-100:], *range(0, 3000, 10)}
    assert f"{5000 - len(kept):,} of the 5,000 rows" in wording.selection(digest, len(kept))
    digest = Digest.of(e[:600])
    digest.add(e[600:1000])
    np.testing.assert_array_equal(digest.shown().values, e.values[:1000])


def test_of_all_classes_each_row_keeps_its_own():
    e = three_classes()
    sample, best = Digest.of(e).sample, e.predictions.argmax(axis=1)
    np.testing.assert_array_equal(sample.values, e.values[range(30), :, best])
    np.testing.assert_array_equal(sample.targets, e.targets[best])


def test_the_finding(e):
    assert wording.finding(Digest.of(e)) == [
        "These predictions depend most on x1, x3 and x2.",
        "They carry 90% of the effect of all 4 features.",
        "The effects are estimates, with a sampling error of 10% of their size.",
        "For 500 of 5,000 rows, the effects are not reliable.",
    ]
    assert (
        wording.headline(Digest.of(explanation([[0, 1]]))) == "This prediction depends most on x1."
    )
    assert wording.headline(Digest.of(explanation([[0, 0]]))).startswith("No feature")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"method": "tree"}, ["are exact", "effects add up to the score"]),
        ({"method": "lpi"}, ["need not add up"]),
        ({"method": "lime", "std_errors": np.ones((1, 2))}, ["estimates", "do not add up"]),
        ({"method": "mashap", "std_errors": None}, ["cannot be measured", "not explained"]),
        ({"method": "mashap", "diagnostics": {"measured_error": 0.25}}, ["off by 25%"]),
        ({"method": "mashap", "diagnostics": {"held_out_r2": 0.77}}, ["not seen, it captures 77%"]),
    ],
)
def test_the_wording_fits_the_method(fields, words):
    digest = Digest.of(explanation([[1, 2]], **fields))
    text = wording.accuracy(digest) + digest.sample.record.declaration.meaning
    assert all(each in text for each in words)
    assert ("add up to the score" in text) == (fields["method"] == "tree")


def test_only_real_effects_of_reliable_rows_lead():
    def headline(values, doubts=("", "", ""), **fields):
        e = explanation(values, doubts=np.array(doubts, object), **fields)
        return wording.headline(Digest.of(e))

    values = [[9, 0], [9, 0], [0, 1]]
    assert "no feature can be named" in headline(values, ["why"] * 3)
    assert headline(values, ["why", "why", ""]).endswith("reliable explanation depends most on x1.")
    assert headline([[1e-15, 0]] * 3).startswith("No feature")
    assert headline([[1e-15, 0]] * 3, predictions=np.full(3, 1e-15)).endswith("on x0.")
    assert headline([[5, 0.1]] * 3, std_errors=np.full((3, 2), 0.2)).endswith("on x0.")


def test_long_names_stay_distinct():
    names = [f"{'a' * 70}_{part}_{'z' * 70}" for part in ("min", "max", "x" * 60 + "1", "x" * 61)]
    short = shorten_apart([*names, "b"], 36)
    assert len(set(short)) == 5 and max(map(len, short)) <= 36
    assert "_min_" in short[0] and "_max_" in short[1] and short[4] == "b"


def test_a_curve_shows_a_cliff_a_u_and_missing_values():
    x = pd.Series([*np.linspace(-1, 1, 4000), np.nan])
    found = curve(x, np.nan_to_num(x**2, nan=-3))
    means = [point.mean for point in found["points"]]
    assert means[0] > 0.9 < means[-1] and means[20] < 0.01 and found["missing"][0].mean == -3
    rare = pd.Series([0] * 9800 + list(range(1, 201)))
    means = [point.mean for point in curve(rare, (rare > 150).to_numpy(float))["points"]]
    assert means[0] == 0 and means[-5:] == [1] * 5
    ticks = curve(pd.Series(range(30)), np.arange(30.0) // 19)["ticks"]
    assert list(ticks.values()) == ["0", "19", "29"]
    levels = curve(pd.Series(["a", "b", "a", None]), np.array([1.0, 5, 3, 7]))
    assert [(point.label, point.mean) for point in levels["points"]] == [("b", 5), ("a", 2)]
