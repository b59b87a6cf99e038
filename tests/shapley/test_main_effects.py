import numpy as np
import pytest

from whybox.shapley.background import Background
from whybox.shapley.main_effects import MainEffects, interaction_share


def background_of(score, matrix, of_column=None):
    of_column = np.arange(matrix.shape[1]) if of_column is None else np.array(of_column)
    return Background(matrix, score(matrix), np.full(len(matrix), 1 / len(matrix)), of_column)


def test_interactions_are_told_from_none():
    matrix = np.random.default_rng(0).normal(size=(500, 4))

    def share(score):
        return interaction_share(score, background_of(score, matrix), 0)

    assert share(lambda rows: np.sin(rows).sum(axis=1, keepdims=True)) < 1e-20
    assert share(lambda rows: rows[:, :1] * rows[:, 1:2]) > 0.1


def test_steps_categories_groups_and_missing_values_are_found_within_the_rows_allowed():
    rng = np.random.default_rng(0)
    matrix = np.column_stack([rng.lognormal(size=(2000, 2)), rng.integers(3, size=(2000, 3))])
    matrix[::7, 1], matrix[::11, 1], matrix[::5, 4] = np.nan, -np.inf, np.nan

    def terms(rows):
        line = np.nan_to_num(rows[:, 1], nan=5, neginf=-3)
        return np.column_stack(
            [rows[:, 0] > 1.3, line, rows[:, 2] == 1, rows[:, 3] * np.isnan(rows[:, 4])]
        )

    counts = []

    def score(rows):
        counts.append(len(rows))
        return terms(rows).sum(axis=1, keepdims=True)

    background = background_of(score, matrix, [0, 1, 2, 3, 3])
    effects = MainEffects.fit(score, background, np.arange(5) == 2, knots=40)
    assert sum(counts[1:]) <= 4 * 40
    centred = terms(matrix) - terms(matrix).mean(axis=0)
    np.testing.assert_allclose(effects.at(np.arange(2000))[..., 0], centred, atol=1e-9)


@pytest.mark.parametrize("knots", [2, 3, 8])
def test_effects_average_zero_however_few_the_knots(knots):
    rng = np.random.default_rng(0)
    matrix = np.column_stack([rng.normal(size=300), rng.integers(50, size=300), np.ones(300)])
    matrix[::3, 0], matrix[::4, 2], matrix[1::4, 2] = np.nan, 1e308, -1e308

    def score(rows):
        return np.nansum(np.tanh(rows), axis=1, keepdims=True)

    effects = MainEffects.fit(score, background_of(score, matrix), np.arange(3) == 1, knots)
    np.testing.assert_allclose(effects.at(np.arange(300)).mean(axis=0), 0, atol=1e-9)
