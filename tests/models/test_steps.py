"""Steps that are declared, probed or narrowed, through to their Shapley values."""

from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures

import whybox as wb
from tests.models.credit import AMOUNT, BAD, JOBS, X, assert_shapley

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
FOREST = RandomForestRegressor(3, max_depth=5, random_state=0)


def made(name, **settings):
    pytest.importorskip(name.partition(".")[0].partition(":")[0])
    return resolve_name(name)(**settings)


def fitted(step, rows=X, final=FOREST, y=AMOUNT):
    step = step if hasattr(step, "fit") else FunctionTransformer(step)
    return make_pipeline(step, clone(final)).fit(rows, y)


@pytest.mark.parametrize(
    ("name", "settings", "rows"),
    [
        ("category_encoders:WOEEncoder", {}, JOBS),
        ("category_encoders:OneHotEncoder", {}, JOBS),
        ("category_encoders:BinaryEncoder", {"cols": ["job", "term"]}, JOBS),
        ("category_encoders:CatBoostEncoder", {"return_df": False}, JOBS),
        ("feature_engine.encoding:OneHotEncoder", {}, JOBS),
        ("feature_engine.encoding:MeanEncoder", {}, JOBS),
        ("feature_engine.outliers:Winsorizer", {"add_indicators": True}, X),
        ("feature_engine.discretisation:EqualFrequencyDiscretiser", {}, X),
        ("feature_engine.selection:DropFeatures", {"features_to_drop": ["job"]}, JOBS),
        ("optbinning:BinningProcess", {"variable_names": list(JOBS)}, JOBS),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_steps_of_other_libraries(name, settings, rows):
    model = fitted(made(name, **settings), rows, y=BAD)
    assert_shapley(model, model.predict, "tree", rows)
    if name != "category_encoders:CatBoostEncoder":  # one row shows nothing, so names must tell
        np.testing.assert_allclose(
            wb.explain(model, rows[:1]).values, wb.explain(model, rows).values[:1], atol=1e-12
        )


def test_a_library_step_that_combines_columns():
    settings = {"variables": ["debt"], "reference": ["income"], "func": ["div"]}
    model = fitted(made("feature_engine.creation:RelativeFeatures", **settings))
    assert_shapley(model, model.predict, "inside")
    assert wb.explain(model, X[:5], X, groups={"load": ["debt", "income"]}).method == "tree"


def test_a_scorecard():
    bins = made("optbinning:BinningProcess", variable_names=list(JOBS))
    card = made("optbinning:Scorecard", binning_process=bins, estimator=LogisticRegression())
    assert_shapley(card.fit(JOBS, BAD), card.decision_function, "additive", JOBS, "log_odds")


def test_resamplers_do_nothing_at_prediction_time():
    steps = [
        ("more", made("imblearn.over_sampling:SMOTE", random_state=0)),
        ("log", FunctionTransformer(np.arcsinh)),
        ("model", LogisticRegression()),
    ]
    model = made("imblearn.pipeline:Pipeline", steps=steps).fit(X, BAD)
    assert_shapley(model, model.decision_function, "additive")


class Own(TransformerMixin, BaseEstimator):
    columnwise = True

    def __init__(self, function):
        self.function = function

    def fit(self, rows, y=None):
        return self

    def transform(self, rows):
        return self.function(rows)


def reordered(rows):
    return np.tanh(np.asarray(rows)[:, [3, 0, 0, 2, 1]])


reordered.columnwise = True


@pytest.mark.parametrize("step", [Own(lambda rows: rows.assign(old=rows.age > 1)), reordered])
def test_a_declared_step(step):
    model = fitted(step)
    assert_shapley(model, model.predict, "tree inside")
    assert wb.explain(model, X[:5], X).method == "tree"


def test_a_false_declaration_is_found_out():
    model = fitted(Own(lambda rows: rows.assign(load=rows.debt / rows.income)))
    assert "'load' mixes columns" in assert_shapley(model, model.predict, "kernel").record.notes[0]


def test_an_output_that_never_moves_in_the_probe_is_not_guessed():
    step = Own(lambda rows: rows.assign(flag=rows.age > X.age[:5].max() - 1e-9))
    model = fitted(step, final=Ridge())
    assert_shapley(model, model.predict, "inside additive")


def load(rows):
    return rows.assign(load=rows.debt / rows.income.clip(lower=1))


@pytest.mark.parametrize("final", [FOREST, Ridge()], ids=["forest", "ridge"])
@pytest.mark.parametrize(
    "step",
    [
        load,
        make_column_transformer(
            (FunctionTransformer(load), ["debt", "income"]), remainder="passthrough"
        ),
        make_column_transformer(
            (PolynomialFeatures(), ["debt", "income"]), remainder="passthrough"
        ),
    ],
    ids=["frame", "branch", "polynomial"],
)
def test_a_ratio_mixes_only_its_own_columns(step, final):
    model = fitted(step, final=final)
    assert_shapley(model, model.predict, "inside additive")
    grouped = wb.explain(model, X[:5], X, groups={"load": ["debt", "income"]})
    assert grouped.method in ("tree", "additive")


def test_an_undeclared_step_that_reads_one_column_is_exact():
    model = fitted(lambda rows: rows.assign(old=rows.age.clip(0, 1)))
    assert_shapley(model, model.predict, "tree")


RARE = pd.concat([X[:1].assign(age=9.0), X[1:]])


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: rows.assign(debt=rows.debt.where(rows.age < 5, 50)),
        lambda rows: rows.assign(odd=(rows > 8.9).sum(axis=1) * (rows == 9).any(axis=1)),
        lambda rows: rows.assign(odd=(rows.select_dtypes("number") > 8.9).sum(axis=1)),
        lambda rows: rows.mask(rows == 9, 0),
        lambda rows: rows.assign(gaps=rows.mask(rows > 8.9).isna().sum(axis=1)),
    ],
)
def test_mixing_that_the_background_does_not_show(function):
    model = fitted(function, RARE, Ridge())
    assert_shapley(model, model.predict, "additive inside kernel", RARE)


def test_a_column_used_in_rare_rows_alone_is_refused():
    def branching(rows):
        return rows.assign(new=rows.apply(lambda row: row.debt if row.age == 9 else 0.0, axis=1))

    model = fitted(branching, RARE, Ridge())
    with pytest.raises(wb.UnsupportedModelError, match=r"rare rows.*method='kernel'"):
        wb.explain(model, RARE[:5], RARE[5:])


def test_the_note_names_a_step_and_what_would_help():
    model = fitted(lambda rows: np.tanh(rows))
    (note,) = assert_shapley(model, model.predict, "kernel").record.notes
    assert "FunctionTransformer may mix 4 features" in note
    assert "columnwise = True" in note
