"""What holds for every method and container: we explain the caller's prediction, or refuse."""

import itertools
import pickle
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shap
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from scipy.special import softmax
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import DMatrix, XGBRegressor, train

import whybox as wb

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 3)) + np.array([0, 5, 20]), columns=list("abc"))
X["n"] = RNG.integers(0, 4, 200)
Y = 3 * X.a + X.b * X.n + X.c
LINEAR = LinearRegression().fit(X, Y)
TREE = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, Y)
CASES = {
    "additive": (LINEAR, "additive"),
    "tree": (TREE, "tree"),
    "kernel": (TREE, wb.KernelShap(budget=800)),
    "lime": (TREE, wb.Lime(n_samples=300)),
    "lpi": (TREE, "lpi"),
    "mashap": (TREE, wb.Mashap(n_samples=300, spot_checks=0)),
}
SAME_ROWS = {
    "copy": pd.DataFrame.copy,
    "reordered": lambda rows: rows[["n", "c", "a", "b"]],
    "with an id": lambda rows: rows.assign(id="x"),
    "floats": lambda rows: rows.astype(float),
    "nullable": lambda rows: rows.astype({"a": "Float64", "n": "Int64"}),
    "array": pd.DataFrame.to_numpy,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "records": lambda rows: rows.to_dict("records"),
    "columns": lambda rows: rows.to_dict("list"),
    "lists": lambda rows: rows.to_numpy().tolist(),
}
each_case = pytest.mark.parametrize("case", CASES)


def both_ways(model, rows, background, **options):
    yield lambda: wb.explain(model, rows, background, **options)
    yield lambda: wb.Explainer(model, background, **options)(rows)


def assert_same(found, expected):
    np.testing.assert_allclose(found.to_frame()[list(X)], expected.to_frame(), atol=1e-9)
    np.testing.assert_allclose(found.base_values, expected.base_values)
    np.testing.assert_array_equal(found.reliable, expected.reliable)


@each_case
def test_copying_reordering_or_converting_an_argument_changes_nothing(case):
    model, method = CASES[case]
    explainer = wb.Explainer(model, X, method=method)
    expected = explainer(X[:6])
    np.testing.assert_allclose(expected.predictions, model.predict(X[:6]))
    for convert in SAME_ROWS.values():
        for found in (
            explainer(convert(X[:6])),
            wb.explain(model, convert(X[:6]), X, method=method),
            wb.explain(model, X[:6], convert(X), method=method),
        ):
            assert_same(found, expected)
            np.testing.assert_allclose(found.predictions, expected.predictions)
    for one in (X.iloc[0].to_dict(), X.iloc[0], X.to_numpy()[0], X.to_numpy()[0].tolist()):
        assert_same(explainer(one), expected[:1])


@each_case
def test_the_rows_themselves_and_a_copy_are_the_same_background(case):
    model, method = CASES[case]
    rows = X[:30]
    one, other = (wb.explain(model, rows, each, method=method) for each in (rows, rows.copy()))
    assert_same(one, other)
    assert one.model_rows == other.model_rows


@pytest.mark.parametrize("case", [case for case in CASES if case != "tree"] + ["auto"])
def test_the_background_is_never_implied(case):
    model, method = CASES.get(case, (LINEAR.predict, "auto"))
    for call in (*both_ways(model, X, None, method=method), lambda: wb.Explainer(LINEAR).fit(X)):
        with pytest.raises(wb.InputError, match="background=X"):
            call()


def test_groups_are_not_found_from_the_first_batch():
    with pytest.raises(wb.InputError, match="looks at the background"):
        wb.explain(DecisionTreeRegressor().fit(X, Y), X, groups="auto")


def test_the_result_says_what_the_rows_were_compared_with():
    assert "a background of 200 rows" in repr(wb.explain(TREE, X[:2], X))
    assert "the training data" in repr(wb.explain(TREE, X[:2]))
    assert "the log's 200 rows" in repr(wb.explain(None, X, predictions=Y))


def test_a_second_fit_is_refused():
    with pytest.raises(wb.InputError, match="set up already"):
        wb.Explainer(LINEAR, X).fit(X[:50])


def test_update_grows_only_a_log_that_is_its_own_background():
    own = wb.Explainer(None, X[:100], predictions=Y[:100]).update(X[100:], Y[100:])
    assert own(X[:1]).record.background_rows == 200
    log = X[:100]
    for background in (log, log.copy()):
        fixed = wb.Explainer(None, background).fit(log, Y[:100]).update(X[100:], Y[100:])
        assert fixed(X[:1]).record.background_rows == 100


LEVELS = X.assign(k=pd.Categorical(RNG.choice(["lo", "mid", "hi"], 200), ["lo", "mid", "hi"], True))
NO_LOW = LEVELS[LEVELS.k != "lo"].assign(k=lambda rows: rows.k.cat.remove_unused_categories())
TIMES = pd.DataFrame({"t": pd.date_range("2024", periods=48, freq="h", tz="UTC"), "a": 0.0})
TOKYO = TIMES.assign(t=TIMES.t.dt.tz_convert("Asia/Tokyo"))
UNNAMED = LinearRegression().fit(X.to_numpy(), Y)
DENSE = RNG.integers(1, 4, (100, 3)) * (RNG.random((100, 3)) < 0.5) * 1.0
SPARSE = sparse.csr_matrix(DENSE)
FROM_SPARSE = XGBRegressor(n_estimators=5).fit(SPARSE, DENSE @ [1, 2, 3])
# A model, rows, a background in another form, and the same background in the rows' form.
FORMS = {
    "column order": (UNNAMED, X[:3], X[["n", "c", "b", "a"]], X),
    "function's column order": (lambda d: d.iloc[:, 0], X[:3], X[["n", "c", "b", "a"]], X),
    "array": (lambda d: d.std(axis=1), X[:3].to_numpy(), X, X.to_numpy()),
    "level order": (
        lambda d: d.k.cat.codes * 10.0,
        LEVELS[:5],
        LEVELS.assign(k=LEVELS.k.cat.reorder_categories(["hi", "lo", "mid"])),
        LEVELS,
    ),
    "fewer levels": (
        lambda d: (d.k >= "mid") * 10.0 + d.a,
        LEVELS[LEVELS.k == "lo"][:2],
        NO_LOW,
        LEVELS[LEVELS.k != "lo"],
    ),
    "time zone": (lambda d: d.t.dt.hour * 1.0, TOKYO[:2], TIMES[:10], TOKYO[:10]),
    "sparse rows": (FROM_SPARSE, SPARSE[:4], DENSE, SPARSE),
    "dense rows": (FROM_SPARSE, DENSE[:4], SPARSE, DENSE),
}


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("form", FORMS)
def test_the_background_takes_the_form_of_the_rows(form):
    model, rows, background, converted = FORMS[form]
    expected = wb.explain(model, rows, converted)
    for call in both_ways(model, rows, background):
        e = call()
        np.testing.assert_allclose(e.predictions, getattr(model, "predict", model)(rows), rtol=1e-5)
        np.testing.assert_allclose(e.values, expected.values, atol=1e-9)


HALVES = X.assign(n=X.n + 0.5)
STORED_ZEROS = sparse.csr_matrix((np.zeros(3), [0, 1, 2], [0, 3]), (1, 3))
BOTH_GAPS = pl.DataFrame({"a": [1.0, None, np.nan, 2.0]})
IRRECONCILABLE = {
    "a column that it sums": (lambda d: d.sum(axis=1), X[:2], X[["a", "b"]]),
    "a column that it names": (lambda d: d["c"], X[:2], X[["a", "b"]]),
    "codes of fewer levels": (lambda d: d.k.cat.codes, NO_LOW[:5], LEVELS),
    "integers as text": (lambda d: d.n.astype(str).str.len(), X[:2], HALVES),
    "stored zeros": (FROM_SPARSE.predict, STORED_ZEROS, SPARSE),
    "two kinds of gap": (lambda d: d["a"].is_null(), BOTH_GAPS, BOTH_GAPS),
}


@pytest.mark.parametrize("form", IRRECONCILABLE)
def test_what_cannot_be_reconciled_is_refused(form):
    for call in both_ways(*IRRECONCILABLE[form]):
        with pytest.raises(wb.WhyboxError, match=r"lacks|differently|KeyError: 'c'"):
            call()


def test_rows_with_only_their_own_levels_suit_a_booster():
    levels = LEVELS.astype({"k": object}).astype({"k": "category"})
    model = LGBMRegressor(n_estimators=5, verbose=-1).fit(levels, Y * (levels.k == "mid"))
    rows = levels[levels.k == "mid"][:3]
    expected = wb.explain(model, rows, levels)
    for each in (rows.astype({"k": object}).astype({"k": "category"}), rows.astype({"k": object})):
        for call in both_ways(model, each, levels):
            np.testing.assert_allclose(call().values, expected.values)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (lambda d: d.a + RNG.normal(size=len(d)) / 100, "other scores each time"),
        (lambda d: d.a - d.a.mean(), "other rows in the batch"),
        (lambda d: d.a + np.random.default_rng(0).normal(size=len(d)), "other rows in the batch"),
    ],
)
def test_a_model_that_is_no_function_of_a_row_is_refused(model, words):
    with pytest.raises(wb.ModelError, match=words):
        wb.explain(model, X[:3], X)


@pytest.mark.parametrize(
    ("make", "method"),
    [
        (Ridge, "auto"),
        (Ridge, "kernel"),
        (lambda: LGBMRegressor(n_estimators=5, verbose=-1), "tree"),
        (lambda: make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=3)), "tree"),
        (lambda: GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=2), "lime"),
    ],
)
def test_a_model_refitted_after_set_up_is_refused(make, method):
    model = make().fit(X, Y)
    explainer = wb.Explainer(model, X, method=method)
    explainer(X[:1])
    model.fit(X * 2, 50 - Y)
    for rows in (X[:1], X.iloc[0].to_dict(), X.to_numpy()):
        with pytest.raises(wb.ModelError, match="has changed"):
            explainer(rows)


def test_a_booster_trained_further_is_refused():
    data = DMatrix(X, Y)
    booster = train({}, data, 3)
    explainer = wb.Explainer(booster)
    explainer(X[:1])
    booster.update(data, 3)
    with pytest.raises(wb.ModelError, match="has changed"):
        explainer(X[:1])


@pytest.mark.parametrize("case", ["additive", "tree", "lpi"])
def test_whole_weights_are_repeated_rows(case):
    model, method = CASES[case]
    weights = RNG.integers(0, 4, 40)
    e = wb.explain(model, X[:5], X[:40], background_weights=weights, method=method)
    assert_same(
        e, wb.explain(model, X[:5], X[:40].iloc[np.repeat(range(40), weights)], method=method)
    )
    assert "weighted" in e.record.compared_with


@pytest.mark.parametrize("weights", [[1, 2], [1, -1, 1], [0, 0, 0], [1, np.nan, 1], list("abc")])
def test_bad_weights_are_refused(weights):
    with pytest.raises(wb.InputError, match="background_weights"):
        wb.explain(LINEAR, X, X[:3], background_weights=weights)


def test_the_centres_of_shap_kmeans_bring_their_weights():
    centres = shap.kmeans(X, 5)
    e = wb.explain(LINEAR, X[:2], centres)
    np.testing.assert_allclose(e.values, (X[:2] - centres.weights @ centres.data) * LINEAR.coef_)


def test_a_series_in_another_order_is_matched_by_its_labels():
    rows = X.set_axis(X.index + 7)
    e, scores = wb.explain(LINEAR, rows, rows), Y.set_axis(rows.index)
    np.testing.assert_array_equal(e[(rows.a > 0)[::-1]].index, rows.index[rows.a > 0])
    np.testing.assert_array_equal(wb.explain(None, rows, predictions=scores[::-1]).predictions, Y)
    with pytest.raises(wb.InputError, match="row numbers"):
        wb.explain(None, X[::-1], predictions=Y)


def test_an_endpoint_gets_batches_of_the_size_that_it_allows():
    sizes = []
    e = wb.explain(lambda d: sizes.append(len(d)) or d.a * d.b, X[:9], X[:20], batch_size=5)
    assert (max(sizes), sum(sizes)) == (5, e.model_rows)


def test_sparse_rows_can_be_named_and_stay_sparse():
    rows = sparse.random(50, 400, 0.02, "csr", random_state=0)
    model, names = Ridge().fit(rows, np.arange(50)), [f"word {j}" for j in range(400)]
    e = wb.explain(model, rows, rows, feature_names=names)
    assert e.feature_names == list(e.data) == names
    np.testing.assert_allclose(e.values, (rows.toarray() - rows.toarray().mean(0)) * model.coef_)


def test_a_result_that_cannot_fit_is_refused():
    rows = sparse.eye(10**8, 20_000, format="csr")
    model = Ridge().fit(rows[:20], np.arange(20))
    with pytest.raises(wb.InputError, match="in chunks"):
        wb.explain(model, rows, rows[:20])


def test_a_request_gets_the_answer_that_it_has_in_a_table():
    table = LEVELS.assign(a=X.a.where(X.n > 0), k=LEVELS.k.where(X.b > 4), on=X.a > 1)
    model = LGBMClassifier(n_estimators=9, verbose=-1).fit(table, np.digitize(Y, [22, 30]))
    for background in (None, table[:50]):
        explainer = pickle.loads(pickle.dumps(wb.Explainer(model, background)))
        whole = wb.explain(model, pd.concat([table, table]), background)
        for place, record in enumerate(table[:40].to_dict("records")):
            e = explainer({name: None if v != v else v for name, v in record.items()})
            np.testing.assert_allclose(e.values[0], whole.values[place], atol=1e-12)
            assert e.targets[0] == whole.targets[place]
        odd = table[:1].assign(n=[1.5], k=pd.Categorical(["new"], ordered=True))
        found = explainer(odd.iloc[0].to_dict())
        np.testing.assert_allclose(found.predictions, model.predict(odd, raw_score=True).max())


def test_requests_with_new_text_or_other_number_types_get_the_models_own_score():
    table = X.assign(text=np.array(["p", "q", "r"])[np.arange(len(X)) % 3])
    encoder = OneHotEncoder(handle_unknown="ignore")
    steps = make_column_transformer((encoder, ["text"]), remainder="passthrough")
    model = make_pipeline(steps, DecisionTreeRegressor(random_state=0))
    model.fit(table, Y + 9 * (table.text == "q") - 9 * (table.text == "r"))
    background, rows = table[table.text == "p"].astype({"n": float}), table[:6]
    rows = rows.assign(text=["q", "r", "new", "r", "p", "q"])
    explainer = wb.Explainer(model, background)
    whole = wb.explain(model, pd.concat([rows] * 50), background)
    for request in (rows, rows.to_dict("records")):
        assert explainer.runner.serve(request) is not None
        np.testing.assert_allclose(explainer(request).predictions, model.predict(rows))
        np.testing.assert_allclose(explainer(request).values, whole.values[:6], atol=1e-12)
        assert explainer(request).data.text.tolist() == rows.text.tolist()


def down(model, calls):
    """The model, but that those of its calls fail, counting from 0."""
    count = itertools.count()

    def score(rows):
        if next(count) in calls:
            raise ConnectionError
        return model(rows)

    return score


@pytest.mark.parametrize("length", [1, 2])
def test_an_outage_never_changes_the_answer_or_lifts_a_refusal(length):
    for start in range(12):
        calls = range(start, start + length)
        with suppress(wb.ModelError):
            e = wb.explain(down(lambda d: d.iloc[:, 0], calls), X[:3], X[["n", "c", "b", "a"]][:9])
            np.testing.assert_allclose(e.predictions, X.a[:3])
        for form in ("integers as text", "a column that it sums"):
            model, rows, background = IRRECONCILABLE[form]
            with pytest.raises(wb.WhyboxError):
                wb.explain(down(model, calls), rows, background[:9])


def test_records_are_never_matched_by_the_order_of_their_keys():
    model, names = DecisionTreeRegressor(random_state=0).fit(X.to_numpy(), Y), list(X)
    record = X[names[::-1]].iloc[0].to_dict()
    for background in (None, X.to_numpy()):
        for call in both_ways(model, record, background):
            with pytest.raises(wb.InputError, match="feature_names"):
                call()
        for call in both_ways(model, record, background, feature_names=names):
            np.testing.assert_allclose(call().predictions, Y[:1])


def test_a_misspelt_key_is_refused_also_among_other_records():
    records = X[:2].to_dict("records")
    records[0]["id"] = "only here"
    assert len(wb.explain(TREE, records)) == 2
    records[1]["A"] = records[1].pop("a")
    for call in both_ways(TREE, records, None):
        with pytest.raises(wb.InputError, match="lacks the column 'a'"):
            call()


def test_a_gap_in_the_first_request_does_not_settle_its_columns_kind():
    table = X[["a"]].assign(job=np.array(["p", "qq"])[np.arange(len(X)) % 2])
    lengths = FunctionTransformer(
        lambda d: d.iloc[:, 0].astype(object).map(str).str.len().to_frame()
    )
    steps = make_column_transformer((lengths, ["job"]), remainder="passthrough")
    model = make_pipeline(steps, DecisionTreeRegressor(random_state=0)).fit(table, Y)
    explainer = wb.Explainer(model)
    explainer({"a": 0.5, "job": None})
    for request in (table.iloc[1].to_dict(), table[1:2]):
        np.testing.assert_allclose(explainer(request).predictions, Y[1:2])


def test_text_in_place_of_a_number_is_refused_by_its_column():
    for background in (None, X):
        with pytest.raises(wb.InputError, match="Column 'b'"):
            wb.Explainer(TREE, background)({"a": 1, "b": "five", "c": 1, "n": 1})


def test_a_logs_classes_and_weights_are_matched_by_name():
    rows = X.set_axis(X.index + 7)
    chances = pd.DataFrame(softmax(rows[["a", "b", "n"]], axis=1), rows.index, list("xyz"))
    explainer = wb.Explainer(None, rows, predictions=chances, target="x")
    np.testing.assert_allclose(explainer(rows, chances[list("zxy")]).predictions, chances.x)
    one, other = (
        wb.explain(None, rows, predictions=rows.a, background_weights=weights)
        for weights in (rows.n, rows.n[::-1])
    )
    np.testing.assert_array_equal(one.values, other.values)


def test_ids_may_be_floats():
    rows = X.set_axis(X.c + 100)
    e = wb.explain(lambda d: d.a, rows[["b", "a"]].iloc[:3], rows[["a"]])
    np.testing.assert_allclose(e.values[:, 0], X.a[:3] - X.a.mean())
