import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline

from whybox.core.errors import UnsupportedModelError
from whybox.models.pipeline import first_step, through
from whybox.models.sources import identity, sole

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
ROWS = 90
rng = np.random.default_rng(0)
NUMBERS = pd.DataFrame(rng.exponential(size=(ROWS, 4)), columns=list("abcd"))
GAPS = NUMBERS.mask(rng.random((ROWS, 4)) < [0.2, 1, 0, 0.2])
LEVELS = pd.DataFrame(
    {
        name: rng.geometric(0.4, ROWS).clip(max=top)
        for name, top in zip("pqr", (6, 2, 4), strict=True)
    }
)
MIXED = GAPS.assign(town=rng.choice(["old Oslo", "new Bern", "old Riga"], ROWS), p=LEVELS["p"])
Y = np.arange(ROWS) % 3


def dense(output):
    return np.asarray(output.toarray() if hasattr(output, "toarray") else output, float)


def column_sources(steps, X):
    return sole(through(steps, identity(X.shape[1]), X)[1])


def assert_sources(step, X):
    """Shuffling a column shuffles the outputs said to come from it, and moves no other."""
    sources = column_sources([step.fit(X, Y)], X)
    before = dense(step.transform(X))
    assert len(sources) == before.shape[1]
    order = np.random.default_rng(1).permutation(ROWS)
    for place, name in enumerate(X):
        after = dense(step.transform(X.assign(**{name: X[name].array[order]})))
        np.testing.assert_array_equal(after, np.where(sources == place, before[order], before))


class Named(pre.StandardScaler):
    def describe(self):
        return "a scaler"


class Summing(pre.StandardScaler):
    def transform(self, X):
        return super().transform(X).cumsum(axis=1)


class Unknown(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X


@pytest.mark.parametrize(
    ("step", "X"),
    [
        (pre.StandardScaler(), GAPS),
        (Named(), NUMBERS),
        (pre.MinMaxScaler(), NUMBERS),
        (pre.MaxAbsScaler(), NUMBERS),
        (pre.RobustScaler(), NUMBERS),
        (pre.Binarizer(threshold=1), NUMBERS),
        (pre.PowerTransformer(), NUMBERS),
        (pre.QuantileTransformer(n_quantiles=9), NUMBERS),
        (pre.KBinsDiscretizer([2, 3, 5, 4], strategy="uniform"), NUMBERS),
        (pre.KBinsDiscretizer(encode="ordinal", strategy="uniform"), NUMBERS),
        (pre.KBinsDiscretizer(5, encode="onehot-dense"), LEVELS),
        (pre.SplineTransformer(), NUMBERS),
        (pre.SplineTransformer(include_bias=False, extrapolation="periodic"), NUMBERS),
        (pre.PolynomialFeatures(3), NUMBERS[["a"]]),
        (pre.FunctionTransformer(), NUMBERS),
        (pre.FunctionTransformer(np.log1p), NUMBERS),
        (SimpleImputer(), GAPS),
        (SimpleImputer(add_indicator=True), GAPS),
        (SimpleImputer(keep_empty_features=True, add_indicator=True), GAPS),
        (SimpleImputer(strategy="constant"), GAPS),
        (MissingIndicator(), GAPS),
        (MissingIndicator(features="all"), GAPS),
        (SelectKBest(f_regression, k=2), NUMBERS),
        (pre.OrdinalEncoder(), LEVELS),
        (pre.OneHotEncoder(), LEVELS),
        (pre.OneHotEncoder(drop="if_binary"), LEVELS),
        (pre.OneHotEncoder(drop="first", min_frequency=12), LEVELS),
        (pre.OneHotEncoder(max_categories=1, drop="first"), LEVELS),
        (pre.TargetEncoder(target_type="continuous"), LEVELS),
        (pre.TargetEncoder(target_type="multiclass"), LEVELS),
        (FrozenEstimator(pre.OneHotEncoder().fit(LEVELS)), LEVELS),
    ],
    ids=lambda value: "" if isinstance(value, pd.DataFrame) else type(value).__name__,
)
def test_single_steps(step, X):
    assert_sources(step, X)


@pytest.mark.parametrize("remainder", ["drop", "passthrough", SimpleImputer(add_indicator=True)])
@pytest.mark.parametrize("output", ["sparse", "default", "pandas"])
def test_nested_steps(remainder, output):
    union = FeatureUnion([("a", "passthrough"), ("b", "drop"), ("c", pre.SplineTransformer())])
    columns = make_column_transformer(
        (pre.OneHotEncoder(sparse_output=output == "sparse"), ["p", "town"]),
        (make_pipeline(SimpleImputer(), "passthrough", union), [2, 1, 0]),
        (pre.StandardScaler(), make_column_selector("nothing")),
        ("drop", slice(1, 2)),
        ("passthrough", [False, False, True, False, False, False]),
        remainder=remainder,
        sparse_threshold=1,
    )
    steps = make_pipeline(columns, pre.MaxAbsScaler())
    assert_sources(steps.set_output(transform=output) if output == "pandas" else steps, MIXED)


def test_a_text_column():
    assert_sources(
        make_column_transformer(("passthrough", ["c"]), (TfidfVectorizer(), "town")), MIXED
    )


def test_no_steps():
    assert column_sources([], NUMBERS).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "step",
    [
        PCA(2),
        pre.Normalizer(),
        KNNImputer(),
        pre.FunctionTransformer(np.fliplr),
        Summing(),
        Unknown(),
    ],
    ids=lambda step: type(step).__name__,
)
def test_other_steps_may_mix_all_their_columns(step):
    nested = make_column_transformer((make_pipeline(pre.MinMaxScaler(), step), ["a", "b"]))
    sources = through([nested.fit(NUMBERS)], identity(4), NUMBERS)[1]
    assert sources.toarray().tolist() == [[True, True, False, False]] * 2
    with pytest.raises(UnsupportedModelError, match=f"step {type(step).__name__} may mix 2"):
        column_sources([nested.transformers_[0][1]], NUMBERS[["a", "b"]])


def test_a_step_fitted_on_other_columns_is_refused():
    with pytest.raises(UnsupportedModelError, match="takes 4 columns but gets 2"):
        column_sources([pre.StandardScaler().fit(NUMBERS)], NUMBERS[["a", "b"]])


def test_the_first_step_is_found_behind_placeholders():
    scaler = pre.StandardScaler()
    union = FeatureUnion([("a", "drop"), ("b", Pipeline([("c", None), ("d", scaler)]))])
    assert first_step(["passthrough", union, PCA()]) is scaler
    assert first_step([]) is None
