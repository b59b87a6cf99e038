"""statsmodels and explainable boosting machines."""

import pickle

import numpy as np
import pytest

import whybox as wb
from tests.models.credit import AMOUNT, BAD, GRADE, JOBS, X, assert_shapley, chance
from tests.oracles import enumerate_shapley

pytestmark = pytest.mark.filterwarnings("ignore")
DATA = JOBS.assign(amount=AMOUNT, bad=BAD, n=AMOUNT.round())


@pytest.fixture
def sm():
    return pytest.importorskip("statsmodels.api")


def linear(fit):
    return lambda rows: fit.predict(rows, which="linear")


@pytest.mark.parametrize("stripped", [False, True])
def test_named_columns_are_taken_by_name(sm, stripped):
    fit = sm.OLS(AMOUNT, sm.add_constant(X)).fit()
    rows = sm.add_constant(X).iloc[:, ::-1]
    expected = ((rows - rows.mean()) * fit.params)[rows.columns][:5]
    if stripped:
        fit.remove_data()
    e = wb.explain(fit, rows[:5], rows)
    assert e.method == "additive"
    np.testing.assert_allclose(e.values, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("formula", "method"),
    [
        ("np.log(debt) + C(job, Sum) + bs(income, df=4, lower_bound=0)", "additive"),
        ("debt + I(debt**2) + Q('income') + C(term) - 1", "additive"),
        ("debt * job + income:term", "additive"),
        ("C(term):job + cr(debt, df=3):income:job + debt:np.log(debt)", "additive"),
        ("I(debt / income) + job", "inside additive"),
    ],
)
def test_formulas(sm, formula, method):
    fit = sm.formula.ols(f"amount ~ {formula}", DATA).fit()
    assert_shapley(fit, fit.predict, method, JOBS)


def test_columns_that_a_formula_does_not_use_get_zero(sm):
    fit = sm.formula.logit("bad ~ debt + term", DATA).fit(disp=0)
    for output in ("auto", "probability"):
        assert not wb.explain(fit, JOBS[:5], JOBS, output=output).values[:, [1, 3]].any()


@pytest.mark.parametrize(
    ("kind", "target", "family", "scale"),
    [
        ("logit", "bad", None, "log_odds"),
        ("probit", "bad", None, "margin"),
        ("poisson", "n", None, "log"),
        ("negativebinomial", "n", None, "log"),
        ("glm", "bad", "Binomial", "log_odds"),
        ("glm", "n", "Poisson", "log"),
        ("glm", "amount", "Gaussian", "prediction"),
    ],
)
def test_links(sm, kind, target, family, scale):
    settings = {"family": getattr(sm.families, family)()} if family else {}
    model = getattr(sm.formula, kind)(f"{target} ~ debt + income + term", DATA, **settings)
    fit = model.fit(disp=0)
    assert_shapley(fit, linear(fit), "additive", JOBS, scale)
    assert_shapley(fit, fit.predict, "inside additive", JOBS, output="prediction")


def test_other_links_and_models_are_explained_on_their_predictions(sm):
    rows = sm.add_constant(X.to_numpy())
    gamma = sm.GLM(AMOUNT.to_numpy(), rows, sm.families.Gamma()).fit()
    assert_shapley(gamma, gamma.predict, "inside", rows)
    grades = sm.MNLogit(GRADE, X).fit(disp=0)
    assert_shapley(grades, grades.predict, "kernel", scale="probability")


def ebm(kind, y, rows=JOBS, **settings):
    glassbox = pytest.importorskip("interpret.glassbox")
    quick = {"outer_bags": 1, "max_rounds": 10, "smoothing_rounds": 0, "n_jobs": 1}
    model = getattr(glassbox, f"ExplainableBoosting{kind}")
    return model(**quick, interaction_smoothing_rounds=0, learning_rate=0.2, **settings).fit(
        rows, y
    )


def test_an_ebm_with_pairs_and_a_triple():
    rows = JOBS.assign(debt=JOBS.debt.mask(JOBS.index % 4 == 0))
    model = ebm("Classifier", BAD, rows, interactions=[(0, 1), (1, 3), (0, 2, 3)])
    e = assert_shapley(model, model.decision_function, "additive", rows, "log_odds")
    assert_shapley(model, chance(model), "inside", rows, output="probability")
    served = pickle.loads(pickle.dumps(wb.Explainer(model, rows[5:14])))
    np.testing.assert_allclose(served(rows[:5]).values, e.values)
    with pytest.raises(wb.UnsupportedModelError, match="join several"):
        wb.ground_truth(model, rows)

    weights, groups = np.array([2, 0, 1, 3]), {"both": ["debt", "term"]}
    background = rows.iloc[np.arange(4).repeat(weights)]
    expected, _ = enumerate_shapley(model.decision_function, rows[4:9], background, [0, 1, 0, 2])
    e = wb.explain(model, rows[4:9], rows[:4], background_weights=weights, groups=groups)
    np.testing.assert_allclose(e.values, expected, atol=1e-12)


def test_other_ebms():
    grades = ebm("Classifier", GRADE, X.to_numpy(), interactions=0)
    assert_shapley(grades, grades.decision_function, "additive", X.to_numpy())
    counts = ebm("Regressor", AMOUNT, objective="poisson_deviance", interactions=2)
    assert_shapley(counts, lambda rows: np.log(counts.predict(rows)), "additive", JOBS, "log")
