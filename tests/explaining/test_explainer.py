import dataclasses
import functools
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import Booster, LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

import whybox as wb

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(300, 4)), columns=["a", "b b", "c", "d"])
Y = np.where(X.a * X.c + X.d > 0, "yes", "no")
BOOSTER = LGBMClassifier(n_estimators=10, verbose=-1).fit(X, Y)
METHODS = [
    "tree",
    wb.KernelShap(budget=600),
    wb.Lime(n_samples=500),
    "lpi",
    wb.Mashap(n_samples=500, spot_checks=2),
]
each_method = pytest.mark.parametrize("method", METHODS, ids=lambda m: getattr(m, "name", m))


@each_method
def test_a_row_gets_one_answer_whatever_its_batch_order_or_threads(method):
    explainer = wb.Explainer(BOOSTER, X, method=method, n_jobs=1)
    whole = explainer(X[:12])
    copy = pickle.loads(pickle.dumps(explainer))
    with ThreadPoolExecutor(3) as pool:
        parts = list(pool.map(copy, [X[:1], X[1:5], X[5:12]]))
    np.testing.assert_allclose(np.vstack([e.values for e in parts]), whole.values, atol=1e-10)
    backwards = wb.explain(BOOSTER, X[11::-1], X, method=method, n_jobs=2)
    np.testing.assert_allclose(backwards.values[::-1], whole.values, atol=1e-10)
    np.testing.assert_array_equal(backwards.reliable[::-1], whole.reliable)


@each_method
def test_the_negative_class_mirrors_the_positive(method):
    both = wb.explain(BOOSTER, X[:5], X, method=method, target="all")
    no = wb.explain(BOOSTER, X[:5], X, method=method, target="no")
    assert both.targets.tolist() == ["no", "yes"]
    np.testing.assert_allclose(both.predictions[:, 1], BOOSTER.predict(X[:5], raw_score=True))
    np.testing.assert_allclose(no.values, -both.values[..., 1])
    np.testing.assert_allclose(no.base_values, both.base_values[:, 0])


@each_method
def test_model_rows_counts_what_the_model_scored(method, monkeypatch):
    model, counts = LGBMRegressor(n_estimators=3, verbose=-1).fit(X, X.a * X.c), []
    predict = Booster.predict

    @functools.wraps(predict)
    def counted(self, rows, *arguments, **options):
        if self is model.booster_:
            counts.append(len(rows))
        return predict(self, rows, *arguments, **options)

    monkeypatch.setattr(Booster, "predict", counted)
    e = wb.explain(model, X[:3], X, method=method)
    assert (e.method, e.model_rows) == (getattr(method, "name", method), sum(counts))


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.to_numpy])
def test_the_model_gets_the_callers_container(convert):
    kinds = set()

    def model(rows):
        kinds.add(type(rows))
        matrix = np.asarray(rows)
        return matrix[:, 0] * matrix[:, 1]

    expected = wb.explain(model, X[:4], X[:20]).values
    kinds.clear()
    np.testing.assert_allclose(wb.explain(model, convert(X[:4]), convert(X[:20])).values, expected)
    assert kinds == {type(convert(X))}


@pytest.mark.parametrize("method", ["kernel", wb.Lime(n_samples=200), "lpi", METHODS[-1]])
def test_the_model_gets_the_callers_dtypes_and_exact_values(method):
    frame = pd.DataFrame(
        {
            "text": ["u", "v", None] * 4,
            "category": pd.Categorical(["p", "q"] * 6, ["q", "p"]),
            "flag": [True, False, False] * 4,
            "count": pd.array([1, None, 3, 4] * 3, "Int64"),
            "when": pd.date_range("2024-01-01", periods=12, freq="h"),
            "id": 2**60 + np.arange(12),
        }
    )

    def model(rows):
        pd.testing.assert_series_equal(rows.dtypes, frame.dtypes)
        assert rows["id"].isin(frame["id"]).all()
        return (rows["id"] % 2).astype(float)

    e = wb.explain(model, frame[:4], frame, method=method)
    np.testing.assert_array_equal(e.predictions, [0, 1, 0, 1])


def test_columns_are_matched_by_name_and_returned_in_the_callers_order():
    shuffled = X[["d", "a", "c", "b b"]].assign(label=Y)
    e = wb.explain(BOOSTER, shuffled[:9], X[["c", "b b", "a", "d"]], interactions=True)
    plain = wb.explain(BOOSTER, X[:9], X, interactions=True)
    assert e.feature_names == list(e.data.columns) == ["d", "a", "c", "b b"]
    pd.testing.assert_frame_equal(e.to_frame()[X.columns], plain.to_frame())
    np.testing.assert_allclose(e.interactions[:, 1, 2], plain.interactions[:, 0, 2])


def test_an_unnamed_background_takes_the_names_of_the_rows():
    e = wb.explain(lambda rows: rows["c"], X[:3], X.to_numpy())
    np.testing.assert_allclose(e.values[:, 2], X.c[:3] - X.c.mean())


@pytest.mark.parametrize(
    ("model", "output", "method", "scale"),
    [
        (LogisticRegression(), "auto", "additive", "log_odds"),
        (LogisticRegression(), "probability", "inside", "probability"),
        (RandomForestClassifier(3), "auto", "tree", "probability"),
        (LGBMClassifier(n_estimators=3, verbose=-1), "auto", "tree", "log_odds"),
        (LGBMClassifier(n_estimators=3, verbose=-1), "probability", "inside", "probability"),
        (make_pipeline(PCA(), RandomForestClassifier(3)), "auto", "kernel", "probability"),
        (CalibratedClassifierCV(LogisticRegression(), cv=2), "auto", "inside", "probability"),
    ],
)
def test_auto_picks_the_exact_method_where_there_is_one(model, output, method, scale):
    e = wb.explain(model.fit(X, Y), X[:3], X[:30], output=output)
    assert (e.method, e.output, e.values.shape) == (method, scale, (3, 4))
    assert e.targets.tolist() == ["yes"] * 3
    np.testing.assert_allclose(e.base_values + e.values.sum(axis=1), e.predictions, atol=1e-9)


def test_a_multiclass_row_is_explained_for_its_predicted_class():
    labels = np.array(["x", "y", "z"])[X.to_numpy()[:, :3].argmax(axis=1)]
    forest = RandomForestClassifier(5, random_state=0).fit(X, labels)
    e, every = wb.explain(forest, X), wb.explain(forest, X, target="all")
    np.testing.assert_array_equal(e.targets, forest.predict(X))
    chosen = np.searchsorted(every.targets, e.targets)
    np.testing.assert_allclose(e.values, every.values[np.arange(len(X)), :, chosen], atol=1e-12)


def test_a_group_is_one_feature():
    model = LinearRegression().fit(X, X.sum(axis=1))
    e = wb.explain(model, X, X, groups={"ends": ["d", "a"]})
    assert e.feature_names == ["ends", "b b", "c"]
    np.testing.assert_allclose(e.values[:, 0], X.a + X.d - (X.a + X.d).mean(), atol=1e-9)


def test_an_explanation_is_frozen():
    e = wb.explain(BOOSTER, X[:2])
    with pytest.raises(dataclasses.FrozenInstanceError):
        e.method = "other"
    with pytest.raises(ValueError, match="read-only"):
        e.values[0, 0] = 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "shap"}, "method='shap' is unknown"),
        ({"method": wb.Lime}, "is unknown"),
        ({"output": "logit"}, "output='logit' is unknown"),
        ({"target": "maybe"}, "'no', 'yes'"),
        ({"groups": {"g": ["e"]}}, "Group 'g' names 'e'"),
        ({"groups": {"g": ["a"], "h": ["a"]}}, "two groups"),
        ({"groups": {"c": ["a", "d"]}}, "name of another column"),
        ({"categorical": ["e"]}, "categorical names 'e'"),
        ({"predictions": Y}, "Both a model and predictions"),
        ({"method": "lime", "interactions": True}, "Only the tree method"),
        ({"n_jobs": 0}, "n_jobs=0"),
        ({"seed": -1}, "seed=-1"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(wb.InputError, match=words):
        wb.explain(BOOSTER, X, **options)


def test_a_service_needs_no_library_of_the_command_or_the_plots():
    service = """
import sys
sys.modules.update(dict.fromkeys(["duckdb", "jinja2", "matplotlib", "openpyxl", "rich", "typer"]))
import numpy as np, whybox as wb
from sklearn.tree import DecisionTreeRegressor
model = DecisionTreeRegressor().fit(np.eye(3), [1, 2, 3])
assert wb.Explainer(model, np.eye(3))([0, 0, 1]).to_records(reasons=2, adverse="higher")
"""
    assert subprocess.run([sys.executable, "-c", service]).returncode == 0


def test_import_loads_no_heavy_library():
    check = "import sys, whybox; assert not {'numpy', 'pandas', 'numba'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize("method", METHODS[1:], ids=lambda method: getattr(method, "name", method))
def test_refilling_an_array_changes_no_explainer_or_explanation(method):
    rows = np.ascontiguousarray(X.to_numpy(copy=True))
    explainer = wb.Explainer(lambda rows: rows[:, 0] * rows[:, 1], rows, method=method)
    e = explainer(rows[:3])
    rows[:] = 0
    np.testing.assert_array_equal(e.data, X[:3])
    np.testing.assert_array_equal(explainer(X[:3].to_numpy()).values, e.values)


def test_a_target_for_each_row_is_refused():
    with pytest.raises(wb.InputError, match="one class"):
        wb.explain(BOOSTER, X, target=Y)


def test_threads_that_send_other_forms_and_new_levels_get_their_own_answers():
    table = X.assign(k=pd.Categorical(np.array(list("pqrs"))[np.arange(len(X)) % 4]))
    model = LGBMRegressor(n_estimators=10, verbose=-1).fit(table, X.a + table.k.cat.codes)
    forms = [
        lambda rows: rows,
        lambda rows: rows.to_dict("records"),
        lambda rows: rows.assign(k=rows.k.cat.remove_unused_categories()),
        lambda rows: rows.assign(k=rows.k.cat.reorder_categories(list("srqp"))),
    ]
    requests = [forms[j % 4](table[j : j + 1 + j % 3]) for j in range(48)]
    for background in (None, table[table.k == "p"]):
        whole = wb.explain(model, table, background).values
        with ThreadPoolExecutor(6) as pool:
            for j, e in enumerate(pool.map(wb.Explainer(model, background), requests)):
                np.testing.assert_allclose(e.values, whole[j : j + len(e)], atol=1e-12)
