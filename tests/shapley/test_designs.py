from itertools import permutations

import numpy as np
import pytest

from tests.oracles import coalitions, shapley_values
from whybox.shapley.coalitions import all_pairs, choose_coalitions, size_shares
from whybox.shapley.designs import LEVELS, Ladder, design


def solve(chosen, worths, seating):
    """Values and estimated squared error for a table of worths, with player j in `seating[j]`."""
    members = chosen.coalitions[:, seating]
    numbers = members @ 2 ** np.arange(len(seating))
    total = worths[-1] - worths[0]
    y = (worths[numbers] - worths[::-1][numbers]) / 2 - total * (members.mean(axis=1) - 0.5)
    found = y @ chosen.weights
    return found[seating] + total / len(seating), np.sum(found[len(seating) :] ** 2)


@pytest.mark.parametrize("players", [1, 2, 3, 7])
def test_enumeration_is_the_shapley_formula(players):
    worths = np.random.default_rng(players).normal(size=2**players)
    values, error = solve(design(players, all_pairs(players)), worths, np.arange(players))
    np.testing.assert_allclose(values, shapley_values(worths), atol=1e-12)
    assert error == 0


@pytest.mark.parametrize(("players", "pairs"), [(5, 6), (5, 9), (6, 8), (6, 15), (7, 9), (7, 36)])
def test_the_mean_over_all_seatings_is_the_shapley_value_of_any_game(players, pairs):
    worths = np.random.default_rng(pairs).normal(size=2**players)
    chosen = design(players, pairs)
    found = [solve(chosen, worths, list(seating))[0] for seating in permutations(range(players))]
    np.testing.assert_allclose(np.mean(found, axis=0), shapley_values(worths), atol=1e-9)
    assert np.std(found, axis=0).min() > 0.01


@pytest.mark.parametrize("pairs", [15, 60, 480])
def test_one_visit_is_exact_without_interactions_above_pairs(pairs):
    rng = np.random.default_rng(0)
    members = coalitions(11)
    worths = np.sum(members @ rng.normal(size=(11, 11)) * members, axis=1)
    values, error = solve(design(11, pairs), worths, rng.permutation(11))
    np.testing.assert_allclose(values, shapley_values(worths), atol=1e-7)
    assert error < 1e-12


@pytest.mark.parametrize("pairs", [15, 60, 240])
@pytest.mark.parametrize("link", [np.tanh, np.sign, lambda sums: (sums / 3) ** 3])
def test_probes_measure_the_error_on_smooth_and_rough_games(pairs, link):
    rng = np.random.default_rng(1)
    actual, estimated = [], []
    for _ in range(10):
        worths = link((coalitions(11) - 0.4) @ rng.normal(size=(11, 3))).sum(axis=1)
        truth = shapley_values(worths)
        for _ in range(20):
            values, error = solve(design(11, pairs), worths, rng.permutation(11))
            actual.append(np.sum((values - truth) ** 2))
            estimated.append(error)
    assert 0.7 < np.sqrt(np.sum(estimated) / np.sum(actual)) < 1.3


@pytest.mark.parametrize(("players", "pairs"), [(5, 6), (8, 84), (12, 17), (40, 59), (40, 470)])
def test_pairs_are_distinct_and_of_every_size(players, pairs):
    members = choose_coalitions(players, pairs)
    assert len(np.unique(members ^ members[:, :1], axis=0)) == pairs
    assert (np.bincount(members.sum(axis=1))[1:] >= size_shares(players)).all()


def test_the_ladder_only_rises_and_never_costs_more_than_it_says():
    ladder = Ladder.of(300, 300)
    assert (np.diff(ladder.costs, axis=0) >= 0).all()
    assert (2 * ladder.pairs <= ladder.costs).all()
    assert (ladder.seats >= np.arange(301)).all()
    assert ladder.pairs[LEVELS - 1, 16] == all_pairs(16)


@pytest.mark.parametrize("allowance", [100, 2000, 7777, 100_000])
def test_levels_nearly_fill_an_allowance(allowance):
    ladder, sizes = Ladder.of(30, 30), np.random.default_rng(0).integers(18, 31, 50)
    levels = ladder.levels(sizes, np.full(len(sizes), -1), allowance)
    cost = ladder.costs[levels, sizes][levels >= 0].sum()
    assert 0.98 * allowance - ladder.costs[0, -1] < cost <= allowance
