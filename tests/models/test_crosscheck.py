"""Set-ups whose every prediction is right though a column could be credited to another feature."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import whybox as wb
from tests.models.credit import AMOUNT, BAD, X, assert_shapley
from tests.models.test_steps import FOREST, Own, fitted

FINALS = pytest.mark.parametrize("final", [FOREST, Ridge()], ids=["forest", "ridge"])
MANY = pd.concat([X] * 5, ignore_index=True)


def capped(rows):
    return rows.assign(debt=rows.debt.where(rows.age < 5, 50))


def coded(rows):
    return rows.assign(debt=rows.debt.where(rows.term != 2.5, 50))


def filled(rows):
    return rows.assign(debt=rows.debt.fillna(rows.income))


def with_one(column, value):
    return MANY.assign(**{column: MANY[column].mask(MANY.index == 701, value)})


@FINALS
@pytest.mark.parametrize(
    ("function", "rows"),
    [
        (capped, with_one("age", 9)),
        (coded, with_one("term", 2.5)),
        (filled, with_one("debt", None)),
    ],
    ids=["extreme", "level", "gap"],
)
def test_a_declaration_that_is_false_in_one_row(function, rows, final):
    model = fitted(Own(function), final=final)
    explainer = pickle.loads(pickle.dumps(wb.Explainer(model, X)))
    assert explainer(MANY).record.exact
    for some in (rows, rows[701:702]):
        with pytest.raises(wb.UnsupportedModelError, match="mixes columns in rare rows"):
            explainer(some)
    e = wb.explain(model, X[:1], rows)
    assert e.method == "kernel"
    assert "rare rows" in e.record.notes[0]


def test_a_declaration_is_checked_wherever_the_step_is():
    branches = make_column_transformer((Own(capped), ["debt", "age"]), remainder="passthrough")
    model = VotingRegressor([("a", make_pipeline(branches, FOREST)), ("b", Ridge())])
    with pytest.raises(wb.UnsupportedModelError, match="rare rows"):
        wb.explain(model.fit(X, AMOUNT), with_one("age", 9), X)


@FINALS
def test_branches_take_their_columns_by_name(final):
    branches = make_column_transformer((StandardScaler(), ["age", "debt"]), remainder="passthrough")
    model = make_pipeline(Own(np.arcsinh), branches, final).fit(X, AMOUNT)
    assert_shapley(model, model.predict, "tree additive", X.iloc[:, ::-1])


def test_an_estimator_that_reorders_its_columns_is_not_read():
    glassbox = pytest.importorskip("interpret.glassbox")
    quick = {"outer_bags": 1, "max_rounds": 10, "smoothing_rounds": 0, "n_jobs": 1}
    model = fitted(
        Own(np.arcsinh), final=glassbox.ExplainableBoostingRegressor(**quick, interactions=0)
    )
    e = assert_shapley(model, model.predict, "kernel", X.iloc[:, ::-1])
    assert "order in which it was fitted" in e.record.notes[0]


def in_place(rows):
    rows["income"] = np.sqrt(rows["income"])
    return rows


def writing(final, y=AMOUNT):
    return make_pipeline(FunctionTransformer(in_place), final).fit(X.copy(), y)


def test_a_step_that_writes_to_its_input():
    model = writing(Ridge())
    assert_shapley(model, lambda rows: model.predict(rows.copy()), "additive")

    folds = [model, writing(FOREST)]
    assert_shapley(folds, lambda rows: sum(each.predict(rows.copy()) for each in folds) / 2, "tree")

    scaled = TransformedTargetRegressor(model, transformer=StandardScaler()).fit(X.copy(), AMOUNT)
    assert_shapley(scaled, lambda rows: scaled.predict(rows.copy()), "additive")

    cut = FixedThresholdClassifier(writing(LogisticRegression(), BAD))
    margin = cut.estimator.decision_function
    assert_shapley(cut, lambda rows: margin(rows.copy()), "additive", scale="log_odds")


def test_a_step_may_refuse_rows_that_were_made_up_to_probe_it():
    def monthly(rows):
        return rows.assign(rate=[12 / term for term in rows.term.tolist()])

    model = fitted(monthly)
    assert_shapley(model, model.predict, "tree")


def test_a_background_row_that_the_model_cannot_score_is_refused():
    with pytest.raises(wb.ModelError, match="NaN"):
        wb.Explainer(Ridge().fit(X, AMOUNT), with_one("debt", None))


@pytest.mark.parametrize("output", ["auto", "probability"])
def test_a_level_that_a_formula_never_saw_is_refused(output):
    formula = pytest.importorskip("statsmodels.formula.api")
    fit = formula.logit("bad ~ debt + C(term)", X.assign(bad=BAD)).fit(disp=0)
    for rows, background in [(X, with_one("term", 2.5)), (with_one("term", 2.5), X)]:
        with pytest.raises(wb.ModelError):
            wb.explain(fit, rows, background, output=output)
