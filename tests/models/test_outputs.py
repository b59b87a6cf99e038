"""What a model's outputs mean."""

import copy

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.cluster import Birch, KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.mixture import GaussianMixture
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import whybox as wb
from tests.models.credit import BAD, GRADE, LABELS, X, assert_shapley, chance

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
NUMBERS = np.unique(GRADE, return_inverse=True)[1]


def label_scores(model):
    def scores(rows):
        given = getattr(model, "decision_function", getattr(model, "predict_proba", None))(rows)
        return np.array(given)[:, :, 1].T if isinstance(given, list) else given

    return scores


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (MLPClassifier((4,), max_iter=20, random_state=0), "kernel"),
        (RidgeClassifier(), "additive"),
        (RandomForestClassifier(3, max_depth=3, random_state=0), "tree"),
        (KNeighborsClassifier(), "kernel"),
        (ClassifierChain(LogisticRegression()), "kernel"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_of_two_labels_is_an_output(model, method):
    e = assert_shapley(model.fit(X, LABELS), label_scores(model), method)
    assert e.record.classes is None
    first = wb.explain(model, X[:5], X[5:14], target=0)
    np.testing.assert_allclose(first.values, e.values[..., 0], atol=1e-9)
    assert wb.explain(model, X[:5], X[5:14]).values.shape == (5, 4, 2)


def test_two_scores_of_a_function_are_not_taken_for_opposites():
    e = wb.explain(lambda rows: rows[["debt", "age"]], X[:5], X[:20])
    with pytest.raises(wb.InputError, match="'higher' or 'lower'"):
        e.reasons(1, adverse=0)


def test_labels_through_a_models_own_method():
    model = MLPClassifier((4,), max_iter=20, random_state=0).fit(X, LABELS)
    e = assert_shapley(model.predict_proba, model.predict_proba, "kernel", scale="probability")
    assert e.record.classes is None


@pytest.mark.parametrize(
    "model", [RandomForestClassifier(3), MultiOutputClassifier(LogisticRegression())]
)
def test_several_targets_of_many_classes_are_refused(model):
    with pytest.raises(wb.InputError, match="several targets"):
        wb.explain(model.fit(X, np.column_stack([BAD, NUMBERS])), X[:5], X)


@pytest.mark.parametrize("model", [KMeans(3, random_state=0), Birch(n_clusters=3)])
def test_clusters_are_classes(model):
    model.fit(X)
    for given in (model, model.predict):
        assert_shapley(given, lambda rows: np.eye(3)[model.predict(rows)], "kernel")
    assert wb.explain(model, X[:9], X[:9]).targets.tolist() == model.predict(X[:9]).tolist()


def test_renumbering_clusters_changes_nothing():
    one = KMeans(4, random_state=0).fit(X)
    two = copy.deepcopy(one)
    two.cluster_centers_ = one.cluster_centers_[::-1].copy()
    np.testing.assert_allclose(*(wb.explain(each, X[:5], X[:20]).values for each in (one, two)))


def test_a_mixture_explains_each_rows_own_component():
    model = GaussianMixture(3, random_state=0).fit(X)
    e = wb.explain(model, X[:9], X[:9])
    np.testing.assert_allclose(e.predictions, model.predict_proba(X[:9]).max(axis=1))


def test_a_classifiers_predict_gives_votes():
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, NUMBERS)
    assert_shapley(model.predict, lambda rows: np.eye(3)[model.predict(rows)], "kernel")


def test_a_subclass_is_explained_on_what_it_returns():
    class Floored(LGBMClassifier):
        def predict_proba(self, rows, **options):
            return super().predict_proba(rows, **options).clip(0.3, 0.7)

    model = Floored(n_estimators=9, verbose=-1).fit(X, BAD)
    e = assert_shapley(model, chance(model), "kernel", scale="probability")
    assert "predict_proba of its own" in e.record.notes[0]


class Served:
    def __init__(self, function):
        self.function = function

    def predict(self, rows):
        return self.function(rows)


@pytest.mark.parametrize("dtype", [int, float])
def test_whole_numbers_of_unknown_meaning_are_refused(dtype):
    model = Served(lambda rows: rows.term.astype(dtype))
    for given in (model, model.predict):
        with pytest.raises(wb.InputError, match="output='prediction'"):
            wb.explain(given, X[:5], X)
    assert_shapley(model, model.predict, "kernel", output="prediction")


def test_a_third_class_that_turns_up_late_is_refused():
    model = Served(lambda rows: (rows.age > 0) * 1 + (rows.age > 5))
    explainer = wb.Explainer(model, X[:20])
    np.testing.assert_array_equal(explainer(X[:5]).predictions, X.age[:5] > 0)
    with pytest.raises(wb.InputError, match="such as 2"):
        explainer(X[:5].assign(age=6.0))


def test_naive_bayes_gives_nothing_to_a_column_that_favours_no_class():
    rows = X.assign(junk=np.tile(np.random.default_rng(0).lognormal(size=80), 3))
    model = GaussianNB().fit(rows, np.arange(len(rows)) // 80)
    e = wb.explain(model, rows, rows, target="all")
    np.testing.assert_allclose(e.values[:, -1], 0, atol=1e-9)
    powers = np.exp(e.base_values + e.values.sum(axis=1))
    np.testing.assert_allclose(powers / powers.sum(1)[:, None], model.predict_proba(rows))
