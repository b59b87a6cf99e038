import pickle
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor

import whybox as wb
from tests.oracles import enumerate_shapley
from whybox.methods.kernel import controls as kernel_controls


def tangled(rows):
    """Interactions of high order, with the same bits for a row in any batch."""
    rest = np.tanh(rows[:, 5:].cumsum(axis=1)[:, -1])
    return np.sin(rows[:, 0] * rows[:, 1] + rows[:, 2]) + rows[:, 3] * np.abs(rows[:, 4] + rest)


def three_classes(rows):
    odds = np.exp(np.column_stack([tangled(rows), rows[:, 0] * rows[:, 5], rows[:, 2]]))
    return odds / odds.sum(axis=1, keepdims=True)


class Counted:
    def __init__(self, function):
        self.function, self.calls = function, []

    def __call__(self, rows):
        self.calls.append(len(rows))
        return self.function(rows)


def draw(rows, fills, columns, seed=0):
    return np.split(np.random.default_rng(seed).normal(size=(rows + fills, columns)), [rows])


def kernel(model, X, background, budget=None, tolerance=None, **options):
    return wb.explain(model, X, background, method=wb.KernelShap(budget, tolerance), **options)


def errors(found, truth):
    return np.linalg.norm(found.values - truth, axis=1) / np.linalg.norm(truth, axis=1)


def coverage(found, truth):
    return np.mean(np.abs(found.values - truth) <= 1.96 * found.std_errors)


def assert_adds_up(found):
    np.testing.assert_allclose(
        found.values.sum(axis=1) + found.base_values, found.predictions, atol=1e-9
    )


@pytest.fixture(scope="module")
def forest():
    """A black box whose true values against a large background the tree method knows."""
    X, background = draw(60, 2000, 12)
    model = ExtraTreesRegressor(8, max_depth=7, max_features=0.3, random_state=0)
    model.fit(background, tangled(background) + background.sum(axis=1))
    truth = wb.explain(model, X, background, method="tree").values
    return (lambda rows: model.predict(rows)), X, background, truth


@pytest.mark.parametrize("budget", [None, 30 * 2**8 + 200])
def test_enumerates_where_it_fits(budget):
    X, background = draw(4, 30, 8)
    found = kernel(tangled, X, background, budget)
    truth, base = enumerate_shapley(tangled, X, background)
    np.testing.assert_allclose(found.values, truth, atol=1e-12)
    np.testing.assert_allclose(found.base_values, base)
    assert not found.std_errors.any()
    assert found.reliable.all()


def test_features_that_match_the_row_cost_nothing_and_get_zero():
    X, background = draw(2, 20, 40)
    X[:, 7:], background[:, 7:] = 0.25, 0.25
    X[:, -1], background[:, -1] = np.nan, np.nan
    found = kernel(lambda rows: tangled(rows[:, :-1]), X, background)
    assert not found.values[:, 7:].any()
    assert not found.std_errors.any()
    assert found.model_rows < 2 * 20 * 2**7 + 1000


@pytest.mark.parametrize("budget", [300, 6000])
def test_a_constant_gets_zero_when_the_background_is_sampled(budget):
    X, background = draw(3, 1500, 12)
    X[:, 3], background[:, 3] = 7, 7
    found = kernel(tangled, X, background, budget)
    assert not found.values[:, 3].any()
    assert not found.std_errors[:, 3].any()
    np.testing.assert_allclose(found.base_values, tangled(background).mean())
    assert_adds_up(found)


def test_values_are_compared_exactly():
    background = pd.DataFrame({"epoch": [1.7e9], "tiny": [1e-9], "id": [2**60]})
    X = background + pd.Series({"epoch": 7200, "tiny": 1e-9, "id": 0})
    X["id"] = 2**60 + 1

    def model(frame):
        return (frame["epoch"] - 1.7e9) / 3600 + 3e9 * frame["tiny"] + (frame["id"] - 2**60)

    np.testing.assert_allclose(kernel(model, X, background).values, [[2, 3, 1]])


@pytest.mark.parametrize(("fills", "budget"), [(1, 400), (40, 1500), (40, 6000), (300, 1500)])
def test_intervals_cover_enumeration(fills, budget):
    X, background = draw(40, fills, 10)
    X = X[: 4 if fills > 40 else 40]
    truth, _ = enumerate_shapley(tangled, X, background)
    seeds = range(15 if fills > 40 else 2)
    runs = [kernel(tangled, X, background, budget, seed=seed) for seed in seeds]
    assert 0.92 < np.mean([coverage(found, truth) for found in runs]) < 0.98
    assert_adds_up(runs[0])


def test_unbiased_where_games_leave_seats_empty():
    """A product has a closed form: each player gets ∫ (x − b) Π (t x + (1 − t) b) dt."""
    rng = np.random.default_rng(0)
    x, fill = rng.uniform(0.6, 1.5, size=(2, 1, 40))
    fill[:, 33:] = x[:, 33:]
    t, weights = np.polynomial.legendre.leggauss(24)
    path = fill + (t[:, None] + 1) / 2 * (x - fill)
    truth = (x - fill) * (weights / 2 @ (path.prod(axis=1, keepdims=True) / path))
    found = kernel(lambda rows: rows.prod(axis=1), x, fill, 400_000)
    assert errors(found, truth)[0] < 0.005
    assert (np.abs(found.values - truth) <= 4 * found.std_errors).all()


def test_defaults_meet_the_tolerance_against_the_whole_background(forest):
    model, X, background, truth = forest
    found = kernel(model, X, background)
    assert found.reliable.all()
    assert errors(found, truth).mean() < 0.04
    assert 0.92 < coverage(found, truth) < 0.98
    assert found.model_rows < 50_000 * len(X)


def test_a_tighter_tolerance_spends_more_and_errs_less():
    X, background = draw(3, 50, 12)
    truth, _ = enumerate_shapley(tangled, X, background)
    loose, tight = (kernel(tangled, X, background, tolerance=each) for each in (0.1, 0.002))
    assert errors(tight, truth).max() < 0.003
    assert tight.model_rows > 2 * loose.model_rows
    assert tight.reliable.all()
    capped = kernel(tangled, X, background, 12_000, 0.002)
    assert capped.model_rows <= 3 * 12_000
    assert not capped.reliable.any()


def test_flagged_rows_have_the_larger_errors(forest):
    model, X, background, truth = forest
    found = kernel(model, X, background, 5000, 0.08)
    estimated = np.linalg.norm(found.std_errors, axis=1) / np.linalg.norm(found.values, axis=1)
    np.testing.assert_array_equal(found.reliable, estimated <= 0.08)
    assert "tolerance" in found.doubts[~found.reliable][0]
    error = errors(found, truth)
    assert error[~found.reliable].mean() > 1.3 * error[found.reliable].mean()


def test_the_surrogate_lowers_the_error(forest, monkeypatch):
    model, X, background, truth = forest
    helped = errors(kernel(model, X, background, 5000), truth).mean()
    monkeypatch.setattr(kernel_controls, "WORTH_USING", 0)
    assert helped < 0.9 * errors(kernel(model, X, background, 5000), truth).mean()


@pytest.mark.parametrize(
    "terms", [lambda rows: rows * np.arange(1, 21), np.square, lambda rows: 1.0 * (rows > 1.3)]
)
def test_a_small_budget_is_nearly_exact_on_an_additive_model(terms):
    X, background = map(np.exp, draw(5, 5000, 20))
    found = kernel(lambda rows: terms(rows).sum(axis=1), X, background, 5000)
    assert errors(found, terms(X) - terms(background).mean(axis=0)).max() < 1e-3
    assert found.values.all()


@pytest.mark.parametrize("budget", [120, 600, 3000])
def test_a_small_budget_finds_rare_background_rows_or_raises_the_flag(budget):
    X, background = draw(5, 5000, 12)
    X[:, 0], background[:, 0], background[:2, 0] = 0, 0, 1
    X[:, 1], background[:, 1] = 3, 3
    found = kernel(lambda rows: rows[:, 0] * 1000, X, background, budget)
    assert (np.abs(found.values[:, 0] + 0.4) <= 2 * found.std_errors[:, 0] + 1e-9).all()
    np.testing.assert_allclose(found.values[found.reliable, 0], -0.4, rtol=0.1)
    assert not found.values[:, 1].any()
    assert_adds_up(found)


@pytest.mark.parametrize(("fills", "columns"), [(20, 8), (100, 30), (3000, 30)])
@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_a_column_that_the_model_never_reads_gets_exactly_zero(fills, columns, precision):
    X, background = draw(4, fills, columns)
    weights = np.random.default_rng(1).normal(size=(columns, 9)).astype(precision)
    weights[1::3] = 0
    found = kernel(lambda rows: np.tanh(rows.astype(precision) @ weights).sum(1), X, background)
    assert not found.values[:, 1::3].any() and not found.std_errors[:, 1::3].any()
    assert found.values[:, ::3].all() and found.reliable.all()


def test_enumeration_leaves_no_rounding_on_unread_columns():
    X, background = draw(3, 5, 9)
    found = kernel(lambda rows: 0.1 * (rows[:, :6].sum(axis=1) > 6), X + 2, background)
    assert found.values[:, :6].any() and not found.values[:, 6:].any()


def test_one_huge_score_does_not_make_a_small_column_look_unread():
    X, background = draw(2, 300, 14)
    background[0, 0] = 1e14
    found = kernel(lambda rows: rows[:, 0] + rows[:, 1], X, background)
    assert found.values[:, 1].all() and not found.values[:, 2:].any()


def test_trying_unread_columns_leaves_the_budget_to_a_single_background_row():
    x, fill = np.random.default_rng(0).uniform(0.6, 1.5, size=(2, 1, 60))
    found = kernel(lambda rows: rows[:, :30].prod(axis=1), x, fill, tolerance=0.01)
    assert found.reliable.all() and not found.values[:, 30:].any()


def test_a_column_that_only_the_explained_row_brings_into_play_is_not_idle():
    X, background = draw(2, 200, 16)
    X[0, :2] = 9

    def model(rows):
        return rows[:, 3] + 5.0 * ((rows[:, 0] > 8) & (rows[:, 1] > 8) & (rows[:, 2] > 1))

    truth, _ = enumerate_shapley(model, X[:, :4], background[:, :4])
    found = kernel(model, X, background)
    np.testing.assert_allclose(found.values[:, :4], truth, atol=1e-9)
    assert not found.values[:, 4:].any()


@pytest.mark.parametrize("budget", [None, 3000])
def test_whole_weights_equal_repeated_rows_in_any_order(budget):
    X, background = draw(3, 900, 12)
    counts = np.arange(900) % 4
    weighted = kernel(tangled, X, background, budget, background_weights=counts)
    repeated = kernel(tangled, X, background.repeat(counts, axis=0)[::-1], budget)
    np.testing.assert_allclose(weighted.values, repeated.values, atol=1e-9)
    np.testing.assert_allclose(weighted.std_errors, repeated.std_errors, atol=1e-9)


@pytest.mark.parametrize("skew", [0.5, 3])
def test_intervals_hold_for_unequal_weights(skew):
    X, background = draw(60, 3000, 12)
    weights = np.exp(skew * background[:, 0])
    truth, base = np.zeros_like(X), np.average(background, axis=0, weights=weights)
    for j in range(12):  # a ring of products, each with a closed form
        for k in (j - 1, (j + 1) % 12):
            cross = np.average(background[:, j] * background[:, k], weights=weights)
            truth[:, j] += (X[:, j] * (X[:, k] + base[k]) - base[j] * X[:, k] - cross) / 2

    def model(rows):
        return np.sum(rows * np.roll(rows, 1, axis=1), axis=1)

    found = kernel(model, X, background, tolerance=0.06, background_weights=weights)
    assert found.reliable.all() and errors(found, truth).mean() < 0.06
    assert coverage(found, truth) > 0.92
    assert_adds_up(found)


def test_settled_ranks_are_the_true_ones(forest):
    model, X, background, truth = forest
    X, order = X[:20], np.argsort(-truth[:20], axis=1)[:, :3]
    loose, settled = (
        wb.explain(model, X, background, method=wb.KernelShap(tolerance=0.2, settle=ranks))
        for ranks in (None, 3)
    )
    assert settled.reliable.all() and settled.model_rows > loose.model_rows
    chosen = np.take_along_axis(truth[:20], np.argsort(-settled.values, axis=1)[:, :3], 1)
    lost = np.take_along_axis(truth[:20], order, 1) - chosen
    assert (np.abs(lost) <= 0.005 * np.linalg.norm(truth[:20], axis=1, keepdims=True)).all()
    capped = wb.explain(model, X, background, method=wb.KernelShap(3000, 0.5, settle=3))
    assert any("reorder" in doubt for doubt in capped.doubts)


@pytest.mark.parametrize("seed", range(12))
def test_the_budget_is_never_exceeded(seed):
    rng = np.random.default_rng(seed)
    columns, fills = rng.integers(6, 40), rng.choice([1, 7, 100, 1200])
    X, background = (table.round(seed % 2) for table in draw(1, fills, columns, seed))
    budget = int(10 * columns * 2 ** rng.uniform(0, 6))
    model = Counted(tangled if seed % 3 else lambda rows: np.sin(rows).sum(axis=1))
    found = kernel(model, X, background, budget)
    assert found.model_rows == sum(model.calls)
    assert found.model_rows <= budget + (0 if fills + 64 < budget / 20 else fills + 64)
    assert np.isfinite(found.std_errors).all()
    assert_adds_up(found)


@pytest.mark.parametrize(("fills", "columns"), [(1, 6), (50, 6), (50, 30)])
def test_too_small_a_budget_is_refused_with_the_least(fills, columns):
    X, background = draw(2, fills, columns)
    with pytest.raises(wb.InputError, match="too small") as refusal:
        kernel(tangled, X, background, 10)
    least = int(re.search(r"at least (\d+)", str(refusal.value))[1])
    assert_adds_up(kernel(tangled, X, background, least))
    with pytest.raises(wb.InputError, match="too small"):
        kernel(tangled, X, background, least - 1)


@pytest.mark.parametrize(
    "settings",
    [{"budget": 0}, {"budget": 2.5}, {"tolerance": 0}, {"tolerance": float("nan")}, {"settle": 0}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(wb.InputError, match=next(iter(settings))):
        wb.KernelShap(**settings)


def test_too_many_features_are_refused():
    with pytest.raises(wb.InputError, match="up to 1000 features"):
        kernel(tangled, *draw(1, 2, 1001))


@pytest.mark.parametrize("columns", [1, 2])
def test_one_or_two_features_and_a_constant_model(columns):
    X, background = draw(3, 200, columns)
    found = kernel(lambda rows: rows.prod(axis=1), X, background)
    truth, _ = enumerate_shapley(lambda rows: rows.prod(axis=1), X, background)
    np.testing.assert_allclose(found.values, truth, atol=1e-12)
    flat = kernel(lambda rows: np.ones(len(rows)), *draw(2, 3000, 10 * columns))
    assert not flat.values.any()
    assert flat.reliable.all()


@pytest.mark.parametrize("budget", [None, 5000])
def test_groups_and_every_class(budget):
    X, background = draw(6, 1200 if budget else 30, 9)
    groups, players = {"pair": [0, 4], "rest": [6, 7, 8]}, [0, 1, 2, 3, 0, 4, 5, 5, 5]
    truth, _ = enumerate_shapley(three_classes, X, background, players)
    every = kernel(three_classes, X, background, budget, groups=groups, target="all")
    assert (np.abs(every.values - truth) <= 4 * every.std_errors + 1e-12).all()
    assert np.abs(every.values - truth).max() < 0.02
    own = kernel(three_classes, X, background, budget, groups=groups)
    predicted = three_classes(X).argmax(axis=1)
    np.testing.assert_allclose(own.values, every.values[np.arange(6), :, predicted], atol=1e-12)


@pytest.mark.parametrize(("fills", "budget"), [(30, None), (1200, 4000), (1200, None)])
def test_a_row_gets_the_same_answer_in_any_batch(fills, budget):
    X, background = (table.round() for table in draw(5, fills, 20))
    method = wb.KernelShap(budget)
    together = wb.Explainer(tangled, background, method=method, n_jobs=1)(X)
    other = pickle.loads(pickle.dumps(wb.Explainer(tangled, background, method=method, n_jobs=2)))
    for rows in ([3], [4, 0, 0, 2]):
        np.testing.assert_allclose(other(X[rows]).values, together.values[rows], atol=1e-14)
        np.testing.assert_allclose(other(X[rows]).std_errors, together.std_errors[rows])


def test_unseen_categories_and_missing_values_do_not_tie_a_row_to_its_batch():
    frame = pd.DataFrame(draw(0, 1504, 10)[1]).add_prefix("x")
    frame.loc[::9, "x1"] = np.nan
    frame["city"] = ["new", "newer", *np.resize(["a", "b", "c"], 1502)]

    def model(rows):
        return tangled(rows.iloc[:, :10].fillna(2).to_numpy()) * (1 + (rows["city"] == "b"))

    explainer = wb.Explainer(model, frame[4:], method=wb.KernelShap(5000))
    alone, together = explainer(frame[1:2]).values[0], explainer(frame[:4]).values[1]
    np.testing.assert_allclose(alone, together, atol=1e-14)


def test_many_small_games_share_a_model_call():
    model = Counted(lambda rows: rows.prod(axis=1))
    kernel(model, *draw(200, 10, 4))
    assert len(model.calls) <= 12


def test_a_large_wide_background_takes_bounded_memory():
    X, background = draw(2, 20_000, 300)
    model = Counted(lambda rows: rows.sum(axis=1))
    tracemalloc.start()
    found = kernel(model, X, background, 100_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found.values, X - background.mean(axis=0), atol=1e-6)
    assert max(model.calls) * 300 <= 2**22
    assert peak < 10 * background.nbytes


def test_a_small_effect_beside_a_huge_one_is_not_taken_for_none():
    X = np.random.default_rng(0).normal(size=(400, 14))
    weights = np.r_[1e9, np.arange(1, 11), 0, 0, 0]
    e = wb.explain(lambda rows: rows @ weights, X[:3], X, method="kernel")
    np.testing.assert_allclose(e.values, (X[:3] - X.mean(axis=0)) * weights, atol=1e-3)
    assert not e.values[:, -3:].any()
