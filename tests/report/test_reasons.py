import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression

import whybox as wb
from tests.report.cases import awkward, explanation, three_classes
from whybox.report import ranks
from whybox.report.text import as_text, cell_text


def features(frame):
    return [list(row.dropna()) for _, row in frame.filter(like="feature_").iterrows()]


def unsure(frame):
    return frame.filter(like="unsure_").to_numpy().tolist()


@pytest.mark.parametrize(("adverse", "sign"), [("higher", 1), ("lower", -1)])
def test_adverse_factors_in_order_and_never_padded(adverse, sign, monkeypatch):
    monkeypatch.setattr(ranks, "BLOCK_CELLS", 50)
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
    shown = e.reasons(1, adverse="higher")["reason_1"][0].split()[2]
    assert shown == str(value) or float(shown) == value


def test_noise_and_rounding_are_no_reasons():
    assert features(explanation([[1, 1e-15, 0]]).reasons(adverse="higher")) == [["x0"]]
    noisy = explanation([[1, 0.15, 0.1]], std_errors=np.array([[0.1, 0.1, 0.01]]))
    assert features(noisy.reasons(adverse="higher")) == [["x0", "x2"]]


def test_unsure_ranks():
    values, errors = [[3, 2, 1.9, 1]], np.full((1, 4), 0.1)
    assert unsure(explanation(values).reasons(adverse="higher")) == [[False] * 4]
    assert unsure(explanation(values, std_errors=errors).reasons(adverse="higher")) == [
        [False, True, True, False]
    ]
    assert unsure(explanation(values, std_errors=errors).reasons(2, adverse="higher")) == [
        [False, True]
    ]
    assert unsure(explanation([[2, 2, 1]]).reasons(adverse="higher")) == [
        [True, True, False, False]
    ]
    assert unsure(explanation(values, std_errors=None).reasons(1, adverse="higher")) == [[True]]
    assert unsure(
        explanation(values, doubts=np.array(["why"], object)).reasons(1, adverse="higher")
    ) == [[True]]


def test_every_kind_of_column():
    e = awkward()
    found = e.reasons(6, adverse="higher")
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
    assert e.reasons(adverse="higher")["reason_1"][0].endswith("against the training data")
    slopes = explanation([[1]], method=wb.Lime(discretize=False))
    for call, words in [
        (lambda: e.reasons(adverse="lower", reference="approved"), "without a background"),
        (lambda: e.reasons(0, adverse="higher"), "k=0"),
        (lambda: e.reasons(adverse="bad"), "'higher' or 'lower'"),
        (lambda: three_classes().reasons(adverse="lower"), "one class"),
        (e.reasons, "which outcome is adverse"),
        (lambda: e.reasons(adverse="lower", points=20), "output='log_odds'"),
        (lambda: e.reasons(adverse="lower", floor=-1), "floor=-1"),
        (lambda: e.reasons(adverse="lower", forbidden=["sex"]), "no feature"),
        (lambda: e.to_records(adverse="lower"), "reasons=4"),
        (lambda: slopes.reasons(adverse="lower"), "discretize=True"),
    ]:
        with pytest.raises(wb.InputError, match=words):
            call()


@pytest.mark.parametrize("labels", [("bad", "good"), (1, 0), (True, False), (1.0, 0.0)])
@pytest.mark.parametrize("target", [None, 0, 1, "all"])
def test_the_adverse_class_gives_the_same_reasons_whichever_was_explained(labels, target):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["debt", "pay"])
    model = LogisticRegression().fit(X, np.where(X.debt > X.pay, *labels))
    rows = pd.DataFrame({"debt": [2.0, -1], "pay": [1.0, -2]})
    e = wb.explain(model, rows, X, target=labels[target] if target in (0, 1) else target)
    for adverse in (labels[0], str(labels[0]), *[1] * (labels[0] == 1)):
        assert features(e.reasons(adverse=adverse)) == [["debt"], ["pay"]]
    with pytest.raises(wb.InputError, match="or a class"):
        e.reasons(adverse="Bad")


def test_a_class_that_the_values_do_not_speak_of_is_refused():
    X = np.random.default_rng(0).normal(size=(90, 3))
    model = LogisticRegression().fit(X, X.argmax(axis=1))
    for e in (wb.explain(model, X[model.predict(X) == 2], X), wb.explain(model, X, X, target=1)):
        with pytest.raises(wb.InputError, match="target=2"):
            e.reasons(adverse=2)
    model.fit(X, np.where(X[:, 0] > 0, "higher", "lower"))
    with pytest.raises(wb.InputError, match="both a class and a direction"):
        wb.explain(model, X, X).reasons(adverse="lower")


def test_points_floor_and_long_form():
    e = explanation(np.log([[4, 2, 1.01], [1, 1, 1], [0.5, 1, 8]]), output="log_odds")
    found = e.reasons(adverse="higher", points=20, floor=1, long=True)
    assert list(found.index) == [0, 0, 2] and list(found["rank"]) == [1, 2, 1]
    np.testing.assert_allclose(found["effect"], [40, 20, 60])
    assert found["reason"].iloc[0].endswith("costs 40 points against the background")
    assert e[:0].reasons(adverse="higher").empty and e[1].reasons(adverse="lower", long=True).empty


def loans(values):
    data = {"late_1": 2, "late_2": 3, "income": 12500.0, "age": 19}
    return explanation(values, pd.DataFrame(data, index=range(len(values))))


WORDING = {
    "late_*": ("07", "Paid {value} months late, at age {age}"),
    "income": ("12", "Income of €{value:,} is low; {{it}} costs {effect:.1f}"),
    "*": "Other: {feature}",
}


def test_a_family_is_listed_once_with_its_sum():
    found = loans([[2, 3, 4, 1], [5, -6, 0, 0]]).reasons(
        adverse="higher", wording=WORDING, long=True
    )
    assert found["reason"].tolist() == [
        "Paid 3 months late, at age 19",
        "Income of €12,500 is low; {it} costs 4.0",
        "Other: age",
    ]
    assert found["code"].tolist() == ["07", "12", pd.NA] and found["effect"].tolist() == [5, 4, 1]


@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8"), (";", "utf-8-sig")])
def test_a_wording_file_equals_the_dict(separator, encoding, tmp_path):
    lines = [(k, *(("", v) if isinstance(v, str) else v)) for k, v in WORDING.items()]
    table, path = pd.DataFrame(lines, columns=["Feature", "Code", "Text"]), tmp_path / "w.csv"
    table.to_csv(path, sep=separator, encoding=encoding, index=False, lineterminator="\r\n")
    e = loans([[2, 3, 4, 1]])
    expected = e.reasons(adverse="higher", wording=WORDING)
    for wording in (path, table, json.loads(json.dumps(WORDING))):
        pd.testing.assert_frame_equal(e.reasons(adverse="higher", wording=wording), expected)
    path.write_text("feature,text\n*,Changed")
    assert e.reasons(adverse="higher", wording=path)["reason_1"][0] == "Changed"


@pytest.mark.parametrize(
    ("wording", "words"),
    [
        ({"late_*": "Late"}, "no sentence for 'income', 'age'"),
        ({"*": "{incme}"}, "quotes nothing"),
        ({"*": "{value.__class__}"}, "quotes nothing"),
        ({"*": "a { b"}, "lone brace"),
        ({"*": "{value:%Y}"}, "does not fit"),
        ({"*": 3}, "Give .code, sentence"),
        (b"feature,code,text\n*,1,Late, again", "in quotes"),
        (b'feature,code,text\n*,1,"Late\nage,2,Young', "cannot be read"),
        (b"feature,code,text\n*,1,\x80", "UTF-8"),
        (b"feature,code,text\nage,1,A\nage,2,B", "two lines"),
        (b"", "Name them"),
    ],
)
def test_a_faulty_wording_is_refused(wording, words, tmp_path):
    if isinstance(wording, bytes):
        (tmp_path / "w.csv").write_bytes(wording)
        wording = tmp_path / "w.csv"
    with pytest.raises(wb.InputError, match=words):
        loans([[1, 2, 3, 4]]).reasons(adverse="higher", wording=wording)


def test_forbidden_features_are_marked_and_never_replaced():
    e = loans([[1, 0, 2, 3], [3, 0, 2, 1], [3, 0, 2, 2], [1, 0, 0, -1]])
    found = e.reasons(2, adverse="higher", forbidden="age")
    assert found["review"].tolist() == [True, False, True, False]
    pd.testing.assert_frame_equal(found.iloc[:, :-2], e.reasons(2, adverse="higher"))
    # Behind a larger sibling, cancelled by one, and in a family that is not listed.
    e = loans([[5, 1, 3, 2], [-5, 4, 0, 0], [0, 1, 3, 2]])
    found = e.reasons(2, adverse="higher", wording=WORDING, forbidden=["late_2"], long=True)
    assert found["review_for"].dropna().to_dict() == {0: "late_2", 1: "late_2"}


@pytest.mark.parametrize("worded", [False, True])
def test_records_say_what_the_frame_says(worded):
    e = awkward(200, targets=np.full(200, 1.0))
    options = {"adverse": "lower", "forbidden": ["level"], "floor": 0.3}
    if worded:
        options["wording"] = {
            "*": "{value} {effect} {_day:%d %B}",
            ("level", "_day"): (1, "{value}"),
        }
    records = json.loads(json.dumps(e.to_records(3, **options), allow_nan=False))
    assert [list(each["values"].values()) for each in records] == e.values.tolist()
    lines = [{**line, "review": each["review"]} for each in records for line in each["reasons"]]
    frame = e.reasons(3, long=True, **options).dropna(subset="reason")
    assert lines == frame[list(lines[0])].to_dict("records")
    assert e[7].to_records(3, **options) == records[7:8]
    assert len(json.loads(json.dumps(three_classes().to_records()))[0]["values"]["a"]) == 3


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (",", ["12,500", "1,234.57"]),
        (",.1f", ["12,500.0", "1,234.6"]),
        (".3", ["1.25e+04", "1.23e+03"]),
    ],
)
def test_formats(spec, expected):
    values, expected = pd.Series([12500.0, 1234.56789, np.nan]), [*expected, "missing"]
    assert as_text(values, spec).to_pylist() == [cell_text(x, spec) for x in values] == expected


@pytest.mark.parametrize("digits", [2, 6])
@pytest.mark.parametrize("dtype", ["float64", "float32", "Float64"])
def test_a_column_is_spelt_as_its_cells_are(digits, dtype):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=5000).round(7) * 10.0 ** rng.integers(-8, 18, 5000)
    edges = [0, -0.0, np.nan, np.inf, 0.125, 999999.5, 1e-4, 0.99999999, 1e9 - 0.1, 1000]
    values = pd.Series([*numbers, *edges], dtype=dtype)
    expected = [cell_text(each, digits=digits) for each in values.array]
    assert as_text(values, digits=digits).to_pylist() == expected


def test_a_missing_value_can_have_a_sentence_of_its_own(tmp_path):
    e = explanation([[1], [1]], pd.DataFrame({"income": [900.0, np.nan]}))
    (tmp_path / "w.csv").write_text("feature,text,missing\nincome,Only {value},No {feature} given")
    for wording in (tmp_path / "w.csv", {"*": (1, "Only {value}", "No {feature} given")}):
        expected, options = (
            ["Only 900", "No income given"],
            {"adverse": "higher", "wording": wording},
        )
        assert e.reasons(**options)["reason_1"].tolist() == expected
        assert [row["reasons"][0]["reason"] for row in e.to_records(1, **options)] == expected
