import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression

import whybox as wb


def curved(X):
    return 2 * X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * (X[:, 3] > 0) + np.tanh(X[:, :5].sum(1))


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def error(found, truth):
    return np.linalg.norm(found - truth, axis=1) / np.linalg.norm(truth, axis=1)


def sent_to_model(X, **options):
    """The samples, as the model gets them."""
    seen = []

    def model(rows):
        seen.append(rows)
        return np.zeros(len(rows))

    wb.Explainer(model, X, **{"method": wb.Lime(2000), **options})
    return max(seen, key=len)


def package_values(model, X, rows, seed, method):
    tabular = pytest.importorskip("lime.lime_tabular")
    explainer = tabular.LimeTabularExplainer(
        X,
        mode="regression",
        random_state=seed,
        discretize_continuous=method.discretize,
        feature_selection="auto" if method.top_k else "none",
    )
    values = np.zeros(rows.shape)
    for i, row in enumerate(rows):
        found = explainer.explain_instance(row, model, num_features=method.top_k or 10)
        for feature, value in found.local_exp[1]:
            values[i, feature] = value
    return values


@pytest.mark.parametrize("discretize", [True, False])
def test_differs_from_the_package_no_more_than_its_runs_do(discretize):
    X = normal(500, 8) ** 3 / 3
    rows, method = X[:12], wb.Lime(5000, discretize=discretize)
    first, second = (package_values(curved, X, rows, seed, method) for seed in (0, 1))
    ours = np.vstack(
        [wb.explain(curved, rows[[i]], X, method=method, seed=i).values for i in range(12)]
    )
    assert error(ours, first).mean() <= error(second, first).mean()


@pytest.mark.parametrize("top_k", [2, 7])
def test_top_k_keeps_the_features_that_the_package_keeps(top_k):
    # The first column is seldom 1: it has the largest coefficient, but explains the least.
    X = (np.random.default_rng(0).random((2000, 9)) < [0.004, *[0.3] * 8]).astype(float)
    method = wb.Lime(top_k=top_k)

    def model(X):
        return X @ [12, 9, 8, 7, 6, 5, 4, 1, 0]

    theirs = package_values(model, X, X[:3], 0, method)
    ours = wb.explain(model, X[:3], X, method=method).values
    np.testing.assert_array_equal(ours != 0, theirs != 0)
    assert ours[:, 0].all() == (top_k == 7)


class TestAgainstTheExactLimit:
    """With few categories, the limit is a weighted regression over every possible sample."""

    rng = np.random.default_rng(0)
    table = rng.normal(size=(4, 4, 4, 4))
    X = rng.choice(4, (400, 4), p=[0.5, 0.3, 0.15, 0.05])
    rows = X[:25]

    def model(self, X):
        return self.table[tuple(X.T)] + X[:, 0]

    def explain(self, n_samples, seed=0):
        method = wb.Lime(n_samples)
        return wb.explain(
            self.model, self.rows, self.X, method=method, categorical=range(4), seed=seed
        )

    @pytest.fixture
    def limit(self):
        """(rows, 6): four coefficients, the intercept and R²."""
        cells = np.array(list(product(range(4), repeat=4)))
        chances = np.prod([(cells[:, [j]] == self.X[:, j]).mean(1) for j in range(4)], axis=0)
        found = []
        for row in self.rows:
            z = cells == row
            problem = z, self.model(cells), chances * np.exp(-(~z).sum(1) / (1.125 * 4))
            fit = LinearRegression().fit(*problem)
            found.append([*fit.coef_, fit.intercept_, fit.score(*problem)])
        return np.array(found)

    def test_many_samples_reach_it(self, limit):
        e = self.explain(400_000)
        found = np.column_stack([e.values, e.base_values, e.row_diagnostics["local_r2"]])
        np.testing.assert_allclose(found, limit, atol=0.02)

    def test_intervals_cover_it(self, limit):
        runs = [self.explain(3000, seed) for seed in range(80)]
        covered = [np.abs(e.values - limit[:, :4]) <= 1.96 * e.std_errors for e in runs]
        assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize(
    ("columns", "n_samples", "discretize"), [(8, 2000, True), (8, 2000, False), (150, 1500, True)]
)
def test_intervals_cover_a_long_run(columns, n_samples, discretize):
    X = normal(300, columns)

    def run(n_samples, seed):
        method = wb.Lime(n_samples, discretize=discretize)
        return wb.explain(lambda X: curved(X) + X.sum(1) / 99, X[:10], X, method=method, seed=seed)

    truth = run(100_000, 99).values
    runs = [run(n_samples, seed) for seed in range(400 // columns + 2)]
    assert 0.92 <= np.mean([abs(e.values - truth) <= 1.96 * e.std_errors for e in runs]) <= 0.98


def test_flagged_rows_have_the_larger_errors():
    X = normal(300, 12)

    def model(X):
        return np.maximum(X[:, :3], 0).prod(axis=1) + X[:, 3] ** 3

    truth = wb.explain(model, X, X, method=wb.Lime(200_000), seed=1)
    e = wb.explain(model, X, X, method=wb.Lime(4000))
    errors = error(e.values, truth.values)
    assert 0.1 < e.reliable.mean() < 0.9
    assert errors[~e.reliable].mean() > 1.5 * errors[e.reliable].mean()
    assert "sampling error" in e.doubts[~e.reliable][0]
    assert truth.reliable.sum() > e.reliable.sum()


@pytest.mark.parametrize("discretize", [True, False])
def test_a_row_does_not_depend_on_its_batch_order_or_threads(discretize):
    X = normal(200, 6)
    method = wb.Lime(discretize=discretize)
    whole = wb.Explainer(curved, X, method=method, n_jobs=3)(X)
    alone = pickle.loads(pickle.dumps(wb.Explainer(curved, X, method=method, n_jobs=1)))
    for rows in ([7], [150, 3, 3], slice(None, None, -1)):
        part = alone(X[rows])
        for name in ("values", "std_errors", "base_values"):
            np.testing.assert_array_equal(getattr(part, name), getattr(whole, name)[rows])


def test_model_calls_do_not_grow_with_the_rows():
    X = normal(1000, 5)
    assert wb.explain(curved, X, X, method=wb.Lime(5000)).model_rows < 5000 + 1000 + 100


def test_every_feature_has_a_value_unless_asked():
    X = normal(200, 20)
    assert wb.explain(lambda X: X.sum(1), X, X, method="lime").values.all()


def test_missing_is_a_bin_of_its_own():
    X = normal(400, 2)
    X[::5, 0] = np.nan
    e = wb.explain(lambda X: 3.0 * np.isnan(X[:, 0]), X[:2], X, method="lime")
    np.testing.assert_allclose(e.values, [[3, 0], [-3 * 0.2 / 0.8, 0]], atol=1e-6)


@pytest.mark.parametrize("dtype", [float, np.uint8])
def test_only_values_in_range_reach_the_model(dtype):
    X = np.column_stack([np.arange(300) % 3 + 1, np.full(300, 7), np.arange(300) % 50])
    sent = sent_to_model(X.astype(dtype))
    assert [set(sent[:, 0]), set(sent[:, 1])] == [{1, 2, 3}, {7}]
    assert 0 <= sent[:, 2].min() < sent[:, 2].max() <= 49


@pytest.mark.parametrize("discretize", [True, False])
def test_a_constant_gets_zero(discretize):
    X = np.column_stack([normal(100, 1), np.full(100, 7), np.full(100, np.nan)])
    e = wb.explain(lambda X: X[:, 0] * X[:, 1], X, X, method=wb.Lime(discretize=discretize))
    assert not e.values[:, 1:].any() and not e.std_errors[:, 1:].any()
    assert e.reliable.all()


def test_a_constant_model_gets_zeros():
    e = wb.explain(lambda X: np.full(len(X), 0.1), normal(20, 3), normal(20, 3), method="lime")
    assert not e.values.any() and e.reliable.all()
    np.testing.assert_array_equal(e.base_values, 0.1)


def test_a_flag_that_is_mostly_set_is_not_lost():
    X = np.column_stack([np.arange(100) >= 10, normal(100, 1)])
    e = wb.explain(lambda X: 2 * X[:, 0], X[[0, 50]], X, method="lime")
    np.testing.assert_allclose(e.values[:, 0], [-2, 2])


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1.7e9), (1e100, 0)])
def test_units_change_nothing(scale, shift):
    X = normal(200, 5)
    plain = wb.explain(curved, X, X, method="lime").values
    moved = wb.explain(
        lambda X: curved((X - shift) / scale) * scale + shift,
        *[X * scale + shift] * 2,
        method="lime",
    )
    np.testing.assert_allclose(moved.values / scale, plain, atol=1e-3)


@pytest.mark.parametrize("discretize", [True, False])
def test_the_model_gets_the_callers_types(discretize):
    n = np.arange(60)
    X = pd.DataFrame(
        {
            "text": np.array(["a", "b", None], object)[n % 3],
            "level": pd.Categorical(n % 4),
            "flag": n % 2 == 0,
            "count": pd.array([None, *n[1:]], "Int64"),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(n, "D"),
            "id": 2**60 + n,
            "ratio": np.where(n % 7 == 0, np.inf, n / 7),
        }
    )
    sent = sent_to_model(X, method=wb.Lime(2000, discretize=discretize))
    assert sent.dtypes.equals(X.dtypes)
    for name in X.columns.drop("ratio"):
        assert set(sent[name].dropna()) <= set(X[name].dropna())
        assert sent[name].nunique() > 1
    assert np.isinf(sent["ratio"]).any() and sent["ratio"].notna().all()


def test_a_value_that_the_background_lacks_is_flagged():
    background = pd.DataFrame({"x": normal(50, 1)[:, 0], "city": ["a", "b"] * 25})
    rows = pd.DataFrame({"x": [1, 1, np.nan], "city": ["a", "z", "a"]})
    e = wb.explain(lambda X: X.x.fillna(0) + (X.city == "a"), rows, background, method="lime")
    expected = [f"No sample shares its value of {c}. Widen the background." for c in ("city", "x")]
    assert list(e.doubts) == ["", *expected]
    assert e.values[1, 1] == e.values[2, 0] == 0


def test_dummies_in_a_group_act_as_their_category():
    levels = np.arange(400) % 8
    X = np.column_stack([np.eye(8)[levels], normal(400, 1)])
    groups = {"level": range(8)}
    assert (sent_to_model(X, groups=groups)[:, :8].sum(axis=1) == 1).all()
    e = wb.explain(lambda X: X[:, :8] @ np.arange(8.0), X[:8], X, method="lime", groups=groups)
    np.testing.assert_allclose(e.values[:, 0], (np.arange(8) - 3.5) * 8 / 7)


def test_a_wide_group_sums_its_columns():
    X = normal(200, 6)
    apart = wb.explain(curved, X, X, method="lime").values
    together = wb.explain(curved, X, X, method="lime", groups={"g": range(5)}).values
    np.testing.assert_allclose(together, np.column_stack([apart[:, :5].sum(1), apart[:, 5]]))


def test_undiscretised_values_are_slopes_even_far_away():
    X = normal(200, 3) * [1, 10, 100]
    rows = np.array([[0, 0, 0], [1e4, 0, 0], [0, 1e300, 0]])
    e = wb.explain(lambda X: X @ [1, 2, 3], rows, X, method=wb.Lime(discretize=False))
    np.testing.assert_allclose(e.values, np.tile([1, 2, 3] * X.std(0), (3, 1)), rtol=1e-6)
    assert list(e.reliable) == [True, False, False]


def test_each_class_has_its_own_fit():
    X, y = load_iris(return_X_y=True)
    model = LogisticRegression(max_iter=500).fit(X, y)
    every = wb.explain(model, X, X, method=wb.Lime(2000), target="all")
    second = wb.explain(lambda X: model.decision_function(X)[:, 1], X, X, method=wb.Lime(2000))
    np.testing.assert_allclose(every.values[..., 1], second.values, atol=1e-6)
    predicted = wb.explain(model, X, X, method=wb.Lime(2000))
    np.testing.assert_array_equal(predicted.values, every.values[range(150), :, model.predict(X)])


def test_five_hundred_columns():
    X = normal(200, 500)
    e = wb.explain(lambda X: X[:, 0] + X[:, 499], X[:5], X, method=wb.Lime(5000))
    assert set(e.importance().index[:2]) == {"x0", "x499"}
    assert e.std_errors[:, [0, 499]].all() and not e.values[:, 1:499].any()


@pytest.mark.parametrize("options", [{"n_samples": 3}, {"n_samples": 1e3}, {"top_k": 0}])
def test_bad_settings_are_refused(options):
    with pytest.raises(wb.InputError, match=next(iter(options))):
        wb.Lime(**options)


def test_limits_are_refused():
    with pytest.raises(wb.InputError, match="Give a background"):
        wb.explain(curved, normal(1, 5), normal(1, 5), method="lime")
    with pytest.raises(wb.InputError, match="too many"):
        wb.explain(curved, normal(9, 5), normal(9, 5), method=wb.Lime(10**9))


@pytest.mark.parametrize("discretize", [True, False])
@pytest.mark.parametrize("least", [0, 2])
def test_whole_weights_equal_repeated_rows(discretize, least):
    X = normal(90, 7)
    X[:, 4:] = X[:, 4:] > 0.5
    counts = np.random.default_rng(0).integers(least, 6, len(X))
    options = {"method": wb.Lime(3000, discretize=discretize), "groups": {"g": [5, 6]}}
    weighted = wb.explain(curved, X, X, background_weights=counts, categorical=[4], **options)
    repeated = wb.explain(curved, X, X.repeat(counts, axis=0), categorical=[4], **options)
    np.testing.assert_allclose(weighted.values, repeated.values, atol=1e-4)


@pytest.mark.parametrize("discretize", [True, False])
def test_whole_numbers_are_the_same_as_integers_or_floats(discretize):
    X = np.rint(3 * normal(200, 5))
    method = wb.Lime(2000, discretize=discretize)
    floats, integers = (wb.explain(curved, t, t, method=method) for t in (X, X.astype(int)))
    np.testing.assert_allclose(floats.values, integers.values, atol=1e-9)


@pytest.mark.parametrize("discretize", [True, False])
def test_a_column_that_the_model_never_reads_gets_exactly_zero(discretize):
    X = normal(300, 8)
    e = wb.explain(curved, X[:20], X, method=wb.Lime(2000, discretize=discretize))
    assert not e.values[:, 5:].any() and not e.std_errors[:, 5:].any()
    assert e.std_errors[:, :3].all()


def test_a_rule_that_no_plain_sample_meets_is_found():
    rng = np.random.default_rng(0)
    X = (rng.random((5000, 6)) < [0.02, 0.02, 0.02, 0.5, 0.5, 0.5]).astype(int)
    e = wb.explain(lambda X: X[:, 3] + 1000 * X[:, :3].prod(axis=1), [[0] * 6], X, method="lime")
    odds = X.mean(axis=0)[:3] * np.exp(-1 / (1.125 * 6))
    met = odds / (odds + 1 - X.mean(axis=0)[:3])
    np.testing.assert_allclose(e.values[0], [*(-1000 * met.prod() / met), -1, 0, 0], rtol=0.1)


def test_settling_ranks_gives_more_samples_to_the_rows_that_need_them():
    X = normal(200, 5)
    plain, settled = (wb.explain(curved, X, X, method=wb.Lime(1000, settle=k)) for k in (None, 2))
    truth = wb.explain(curved, X, X, method=wb.Lime(200_000), seed=1).values
    assert 0 < (settled.values == plain.values).all(axis=1).mean() < 1
    assert settled.reliable.mean() > 0.5 and "reorder" in settled.doubts[~settled.reliable][0]
    leaders = [np.argsort(-np.abs(v[settled.reliable]))[:, :2] for v in (settled.values, truth)]
    np.testing.assert_array_equal(*leaders)
