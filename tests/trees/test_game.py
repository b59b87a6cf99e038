import pickle
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.oracles import coalitions
from tests.trees.reference import ensemble_of, random_ensemble, random_rows, shapley, worths
from whybox import InputError
from whybox.trees import game as planning
from whybox.trees import keys, routing, twigs, walk
from whybox.trees.game import TreeGame

both_games = pytest.mark.parametrize("interventional", [False, True])


def all_outputs(trees, matrix):
    return np.tile(np.arange(len(trees.base)), (len(matrix), 1))


def assert_equals_enumeration(trees, players, matrix, background, checked=2):
    n_players = players.max() + 1
    game = TreeGame(trees, players, n_players, background)
    values = game.values(matrix, all_outputs(trees, matrix))
    same, interactions = game.with_interactions(matrix, all_outputs(trees, matrix))
    assert_array_equal(same, values)
    for row in range(checked):
        worth = worths(trees, matrix[row], coalitions(n_players)[:, players], background)
        true_values, true_interactions = shapley(worth)
        assert_allclose(game.base_values, worth[0], rtol=0, atol=1e-11)
        assert_allclose(values[row], true_values, rtol=0, atol=1e-11)
        assert_allclose(interactions[row], true_interactions, rtol=0, atol=1e-11)


@both_games
@pytest.mark.parametrize("seed", range(24))
def test_random_ensembles_equal_enumeration(seed, interventional):
    rng = np.random.default_rng(seed)
    n_features, outputs = rng.integers(1, 12), rng.integers(1, 4)
    width = rng.choice([1, outputs])
    trees = random_ensemble(rng, n_features, [0, 1, 3, 6, 25], width, outputs)
    players = rng.integers(7, size=n_features) if seed % 3 == 0 else rng.permutation(n_features)
    background = random_rows(rng, rng.choice([1, 12]), n_features) if interventional else None
    matrix = random_rows(rng, rng.choice([2, 300]), n_features)
    assert_equals_enumeration(trees, players, matrix, background)


@pytest.mark.parametrize(
    ("limit", "interventional"),
    [("GROVE_NODES", False), ("MOST_SLOTS", True), ("MOST_KEYS", True), ("KEPT_KEYS", True)],
)
@pytest.mark.parametrize("seed", range(5))
def test_the_algorithms_for_large_trees_equal_enumeration(monkeypatch, limit, interventional, seed):
    monkeypatch.setattr(planning, limit, int(not interventional))
    monkeypatch.setattr(planning, "GROVE_KEYS", 50)
    rng = np.random.default_rng(seed)
    trees = random_ensemble(rng, 9, [1, 2, 5, 14])
    background = random_rows(rng, 9, 9) if interventional else None
    assert_equals_enumeration(trees, rng.integers(7, size=9), random_rows(rng, 2, 9), background)


def conjunction(depth):
    """1 if all features are positive, by a chain of splits with even covers."""
    tree = {"value": 1.0}
    for feature in range(depth):
        tree = {"feature": feature, "threshold": 0.0, "left": {"value": 0.0}, "right": tree}
    return ensemble_of([tree], depth)


@both_games
@pytest.mark.parametrize("depth", [18, 19, 62, 63, 150])
def test_a_long_conjunction_is_shared_equally(depth, interventional):
    ones = np.ones((1, depth))
    game = TreeGame(conjunction(depth), np.arange(depth), depth, -ones if interventional else None)
    absent = 0.0 if interventional else 0.5
    first = np.zeros((1, 1), int)
    assert_allclose(game.values(ones, first), (1 - absent**depth) / depth, rtol=1e-11)
    half = (1 - absent) * (1 - absent ** (depth - 1)) / (depth - 1) / 2
    assert_allclose(game.with_interactions(ones, first)[1][0, 0, 1:], half, rtol=1e-11)


@both_games
def test_a_row_has_the_same_bits_in_any_batch(interventional):
    rng = np.random.default_rng(0)
    trees = random_ensemble(rng, 16, [2, 4, 6, 9, 14, 30], outputs=2)
    matrix, columns = random_rows(rng, 5000, 16), rng.integers(2, size=(5000, 1))
    background = random_rows(rng, 400, 16) if interventional else None
    game = TreeGame(trees, np.arange(16), 16, background)
    threaded = pickle.loads(pickle.dumps(TreeGame(trees, np.arange(16), 16, background, n_jobs=3)))
    for solve in (TreeGame.values, lambda *call: TreeGame.with_interactions(*call)[1]):
        whole = solve(game, matrix, columns)
        for rows in ([7], [9, 9, 4], slice(100, 231), rng.permutation(5000)):
            assert_array_equal(solve(threaded, matrix[rows], columns[rows]), whole[rows])


@both_games
def test_callers_can_share_a_game_between_threads(interventional):
    rng = np.random.default_rng(1)
    trees, matrix = random_ensemble(rng, 12, [5, 20] * 4), random_rows(rng, 2000, 12)
    game = TreeGame(trees, np.arange(12), 12, matrix[:50] if interventional else None)
    columns = all_outputs(trees, matrix)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(game.values, [matrix] * 4, [columns] * 4))
    for values in results:
        assert_array_equal(values, game.values(matrix, columns))


def test_a_large_background_is_the_mean_of_its_parts():
    rng = np.random.default_rng(2)
    trees = random_ensemble(rng, 20, [3, 6, 12, 40])
    matrix, background = random_rows(rng, 40, 20), random_rows(rng, 6000, 20)

    def values(rows):
        return TreeGame(trees, np.arange(20), 20, rows).values(matrix, all_outputs(trees, matrix))

    parts = [values(part) for part in np.split(background, 60)]
    assert_allclose(values(background), np.mean(parts, axis=0), rtol=0, atol=1e-12)


def test_each_row_gets_the_outputs_that_it_asks_for():
    rng = np.random.default_rng(3)
    trees, matrix = random_ensemble(rng, 5, [3] * 9, outputs=3), random_rows(rng, 30, 5)
    game, columns = TreeGame(trees, np.arange(5), 5), rng.integers(3, size=(30, 2))
    every = game.values(matrix, all_outputs(trees, matrix))
    assert_array_equal(game.values(matrix, columns), np.take_along_axis(every, columns[:, None], 2))


@both_games
@pytest.mark.parametrize("leaves", [[], [{"value": 2.0}]])
def test_trees_with_no_split_are_all_base_value(leaves, interventional):
    matrix = np.zeros((3, 2), np.float32)
    game = TreeGame(ensemble_of(leaves, 2), np.arange(2), 2, matrix if interventional else None)
    assert game.base_values == [0.25 + 2 * len(leaves)]
    assert_array_equal(game.values(matrix, np.zeros((3, 1), int)), np.zeros((3, 2, 1)))
    assert game.values(matrix[:0], np.zeros((0, 1), int)).shape == (0, 2, 1)


def test_arrays_that_do_not_fit_the_trees_are_refused():
    trees, players = conjunction(3), np.arange(3)
    with pytest.raises(InputError, match="needs a player"):
        TreeGame(trees, players, 2)
    with pytest.raises(InputError, match="no rows"):
        TreeGame(trees, players, 3, np.zeros((0, 3)))
    with pytest.raises(InputError, match="take 3 columns"):
        TreeGame(trees, players, 3).values(np.zeros((1, 2)), np.zeros((1, 1), int))


@pytest.mark.parametrize("limit", ["BLOCK_ROWS", "MOST_SLOTS", "MOST_KEYS", "KEPT_KEYS"])
def test_a_weighted_background_is_the_weighted_mean_of_its_rows(monkeypatch, limit):
    rng = np.random.default_rng(4)
    trees = random_ensemble(rng, 9, [1, 4, 7, 14], outputs=2)
    matrix, background, weights = random_rows(rng, 60, 9), random_rows(rng, 9, 9), rng.random(9)

    def solved(rows, weights=None):
        game = TreeGame(trees, np.arange(9), 9, rows, weights=weights)
        return game.base_values, *game.with_interactions(matrix, all_outputs(trees, matrix))

    alone = zip(*(solved(row[None]) for row in background), strict=True)
    monkeypatch.setattr(planning, limit, 1)
    for ours, each in zip(solved(background, weights), alone, strict=True):
        assert_allclose(ours, np.average(each, axis=0, weights=weights), rtol=0, atol=1e-12)


@both_games
def test_a_stop_is_heard_between_short_calls(monkeypatch, interventional):
    """Each kernel can go on where it left off, so its calls may be of any length."""
    rng = np.random.default_rng(5)
    trees, matrix = random_ensemble(rng, 12, [5, 20] * 2), random_rows(rng, 200, 12)
    background, columns = matrix[:50] if interventional else None, all_outputs(trees, matrix)
    whole = TreeGame(trees, np.arange(12), 12, background).values(matrix, columns)
    for module in (keys, routing, twigs, walk):
        monkeypatch.setattr(module, "STEP", 1)
    game, looks = TreeGame(trees, np.arange(12), 12, background), count()
    stop = SimpleNamespace(is_set=lambda: next(looks) == 5)
    with pytest.raises(CancelledError):
        game.values(matrix, columns, stop)
    assert_array_equal(game.values(matrix, columns), whole)
