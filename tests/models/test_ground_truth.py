from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn import linear_model as lm
from sklearn import naive_bayes as nb
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import whybox as wb

RNG = np.random.default_rng(0)
X = RNG.integers(0, 5, (150, 4)).astype(float)
AMOUNT = np.exp(X @ [0.3, -0.2, 0.1, 0] + 0.2 * X[:, 0] * (X[:, 1] > 2) + RNG.normal(0, 0.3, 150))
TWO = np.median(AMOUNT) < AMOUNT
THREE = np.array(["low", "mid", "top"])[np.digitize(AMOUNT, np.quantile(AMOUNT, [0.3, 0.7]))]


def enumerated(score, row, background):
    """Shapley values from their definition, for a function of arrays."""
    p = len(row)

    def worth(members):
        return score(np.where(np.isin(np.arange(p), members), row, background)).mean(0)

    return np.array(
        [
            sum(
                (worth([*others, j]) - worth(others)) / (p * comb(p - 1, size))
                for size in range(p)
                for others in combinations(set(range(p)) - {j}, size)
            )
            for j in range(p)
        ]
    )


def own_score(model):
    final = model[-1] if hasattr(model, "steps") else model
    if hasattr(final, "predict_joint_log_proba"):
        joint = model.predict_joint_log_proba
        if len(final.classes_) > 2:
            return lambda rows: joint(rows) - joint(rows).mean(axis=1, keepdims=True)
        return lambda rows: np.diff(joint(rows))[:, 0]
    if isinstance(final, lm.PoissonRegressor | lm.GammaRegressor):
        return lambda rows: np.log(model.predict(rows))
    return getattr(model, "decision_function", None) or model.predict


REGRESSORS = [
    lm.LinearRegression(),
    lm.Ridge(fit_intercept=False),
    lm.Lasso(0.1),
    lm.HuberRegressor(),
    lm.BayesianRidge(),
    lm.SGDRegressor(random_state=0),
    lm.PoissonRegressor(),
    lm.GammaRegressor(),
    lm.RANSACRegressor(random_state=0),
    PLSRegression(),
    make_pipeline(pre.SplineTransformer(), lm.Ridge()),
    make_pipeline(pre.SplineTransformer(sparse_output=True), lm.Ridge()),
    make_pipeline(pre.KBinsDiscretizer(3, strategy="uniform"), lm.Ridge()),
    make_pipeline(pre.PolynomialFeatures(1), lm.Ridge(fit_intercept=False)),
    HistGradientBoostingRegressor(max_depth=1, max_iter=15),
    HistGradientBoostingRegressor(interaction_cst="no_interactions", max_iter=5),
]
CLASSIFIERS = [
    lm.LogisticRegression(),
    lm.RidgeClassifier(),
    LinearSVC(),
    LinearDiscriminantAnalysis(),
    OneVsRestClassifier(lm.LogisticRegression()),
    nb.GaussianNB(),
    nb.BernoulliNB(binarize=2),
    nb.CategoricalNB(),
    nb.MultinomialNB(),
    nb.ComplementNB(),
    make_pipeline(pre.OneHotEncoder(), lm.LogisticRegression()),
    GradientBoostingClassifier(max_depth=1, n_estimators=10),
]


@pytest.mark.parametrize(
    ("model", "y"),
    [(m, AMOUNT) for m in REGRESSORS] + [(m, y) for m in CLASSIFIERS for y in (TWO, THREE)],
    ids=lambda thing: type(thing).__name__,
)
def test_closed_form_equals_enumeration(model, y):
    score = own_score(model.fit(X, y))
    target = "all" if y is THREE else None
    e = wb.explain(model, X[:5], X[100:], method="additive", target=target)
    np.testing.assert_allclose(e.values[0], enumerated(score, X[0], X[100:]), atol=1e-6)
    np.testing.assert_allclose(e.base_values[0], score(X[100:]).mean(0), atol=1e-6)
    truth = wb.ground_truth(model, X[:5], target=target)
    np.testing.assert_allclose(truth.base_values + truth.values.sum(1), score(X[:5]), atol=1e-6)
    np.testing.assert_allclose(np.diff(truth.values, axis=0), np.diff(e.values, axis=0), atol=1e-9)


def test_logistic_example_of_the_paper():
    model = lm.LogisticRegression().fit([[0, 0], [1, 1]], [0, 1])
    model.coef_, model.intercept_ = np.array([[0.422, 0.422]]), np.array([0.69])
    truth = wb.ground_truth(model, [[1.0, 0.0]])
    np.testing.assert_allclose(truth.values, [[0.422, 0]])
    assert (truth.base_values[0], truth.output) == (0.69, "log_odds")


def test_naive_bayes_example_of_the_paper():
    rows = np.array([[-1, -1], [-2, -1], [-3, -2], [1, 1], [2, 1], [3, 2]])
    model = nb.GaussianNB().fit(rows, [0, 0, 0, 1, 1, 1])
    np.testing.assert_allclose(wb.ground_truth(model, rows[[1]], target=0).values, 12, rtol=1e-6)


def test_gaussian_terms_are_log_density_ratios():
    model = nb.GaussianNB().fit(X, TWO)
    low, high = (norm.logpdf(X, model.theta_[c], np.sqrt(model.var_[c])) for c in (0, 1))
    np.testing.assert_allclose(wb.ground_truth(model, X).values, high - low, atol=1e-12)


@pytest.mark.parametrize("model", [lm.LogisticRegression(), nb.GaussianNB()])
@pytest.mark.parametrize("background", [None, X[50:]])
def test_multiclass_is_the_log_odds_against_the_runner_up(model, background):
    logs = model.fit(X, THREE).predict_log_proba(X)
    truth = wb.ground_truth(model, X, background)
    lead = np.diff(np.sort(logs)[:, -2:])[:, 0]
    np.testing.assert_allclose(truth.base_values + truth.values.sum(1), lead, atol=1e-9)
    np.testing.assert_allclose(truth.predictions, lead, atol=1e-9)
    assert (truth.targets == model.predict(X)).all()
    assert (truth.row_diagnostics["runner_up"] == logs.argsort()[:, -2]).all()
    chosen = wb.ground_truth(model, X, background, target="low")
    np.testing.assert_allclose(chosen.predictions, logs[:, 0] - logs[:, 1:].max(1), atol=1e-9)


@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_one_hot_terms_are_summed_into_their_column(sparse_threshold):
    frame = pd.DataFrame({"unused": X[:, 3], "size": X[:, 0], "kind": THREE[::-1]})
    frame.loc[::7, "size"] = np.nan
    prepare = make_column_transformer(
        (pre.OneHotEncoder(), ["kind"]),
        (make_pipeline(SimpleImputer(), pre.StandardScaler()), ["size"]),
        sparse_threshold=sparse_threshold,
    )
    model = make_pipeline(prepare, lm.LogisticRegression()).fit(frame, TWO)
    inputs = prepare.transform(frame)
    terms = (inputs.toarray() if sparse_threshold else inputs) * model[-1].coef_
    expected = {"unused": 0.0, "size": terms[:, 3], "kind": terms[:, :3].sum(1)}
    found = wb.ground_truth(model, frame[["kind", "size", "unused"]]).to_frame()
    pd.testing.assert_frame_equal(found, pd.DataFrame(expected)[found.columns])


def test_interactions_within_a_group_are_one_term():
    model = HistGradientBoostingRegressor(interaction_cst=[[0, 1], [2], [3]], max_iter=10)
    model.fit(X, AMOUNT)
    truth = wb.ground_truth(model, X[:3], X, groups={"pair": [0, 1]})
    by_column = enumerated(model.predict, X[0], X)
    np.testing.assert_allclose(truth.values[0], [by_column[:2].sum(), *by_column[2:]], atol=1e-9)


class Floored(lm.Ridge):
    def predict(self, rows):
        return super().predict(rows).clip(1)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (KNeighborsRegressor(), AMOUNT),
        (Floored(), AMOUNT),
        (make_pipeline(pre.PolynomialFeatures(2), lm.Ridge()), AMOUNT),
        (make_pipeline(pre.Normalizer(), lm.Ridge()), AMOUNT),
        (make_pipeline(PCA(2), pre.SplineTransformer(), lm.Ridge()), AMOUNT),
        (HistGradientBoostingRegressor(max_depth=2, max_iter=10), AMOUNT),
        (SVC(), TWO),
        (SVC(kernel="linear"), THREE),
    ],
    ids=lambda thing: type(thing).__name__,
)
def test_other_models_are_refused(model, y):
    with pytest.raises(wb.UnsupportedModelError, match=r"cannot be read|black box"):
        wb.ground_truth(model.fit(X, y), X)


def test_auto_takes_the_closed_form_only_on_the_additive_scale():
    model = lm.LogisticRegression().fit(X, TWO)
    assert wb.explain(model, X[:2], X[:20]).method == "additive"
    assert wb.explain(model, X[:2], X[:20], output="probability").method == "inside"


def test_every_background_row_counts_across_batches():
    rows = np.random.default_rng(1).normal(size=(6000, 200))
    model = lm.Ridge().fit(rows[:300], rows[:300, 0])
    e = wb.ground_truth(model, rows, rows[1:])
    np.testing.assert_allclose(e.values, (rows - rows[1:].mean(0)) * model.coef_, atol=1e-12)
