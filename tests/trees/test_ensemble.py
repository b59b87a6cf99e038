from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.trees.reference import ensemble_of, expectation, random_ensemble, random_rows
from whybox import InputError, UnsupportedModelError
from whybox.trees.game import TreeGame

LEAF = {"value": 1.0}
TREE = {"feature": 0, "categories": [1, 4], "left": LEAF, "right": LEAF}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("seed", range(5))
def test_predict_follows_the_definition(seed, dtype):
    rng = np.random.default_rng(seed)
    trees = random_ensemble(rng, 7, [0, 1, 4, 4, 30], width=2, outputs=3)
    matrix = np.asfortranarray(random_rows(rng, 150, 7), dtype)
    assert_allclose(trees.predict(matrix), expectation(trees, matrix.astype(float)), 0, 1e-13)


def test_predict_refuses_another_width():
    with pytest.raises(InputError, match="take 2 columns"):
        ensemble_of([TREE], 2).predict(np.zeros((1, 1)))


@pytest.mark.parametrize(
    ("field", "damaged", "fault"),
    [
        ("cover", [1.0, 1.0], "differ in length"),
        ("left", [3, -1, -1], "points to no node"),
        ("right", [-1, -1, -1], "points to no node"),
        ("left", [0, -1, -1], "reached twice"),
        ("left", [1, -1, -1], "reached twice"),
        ("feature", [2, 0, 0], "unknown feature"),
        ("first_output", [1], "unknown output"),
        ("category_start", [0, 3, 3, 3], "no categories"),
        ("categories", [4, 1], "out of order"),
        ("threshold", [0.5, 0, 0], "both categories and a threshold"),
        ("cover", [1, np.nan, 1], "training weight"),
        ("value", [[0], [np.inf], [0]], "not finite"),
    ],
)
def test_damage_is_named(field, damaged, fault):
    with pytest.raises(UnsupportedModelError, match=fault):
        replace(ensemble_of([TREE], 2), **{field: np.array(damaged)})


def test_random_damage_is_refused_or_leaves_trees_that_add_up():
    rng = np.random.default_rng(0)
    whole, matrix = random_ensemble(rng, 6, [2, 5, 12], outputs=2), random_rows(rng, 5, 6)
    fields = ["roots", "first_output", "left", "right", "feature", "category_start", "categories"]
    sound = 0
    for field in rng.choice(fields, 600):
        array = getattr(whole, field).copy()
        array[rng.integers(len(array))] = rng.choice([-(2**31), -2, -1, 0, 1, 2, 9, 2**31 - 1])
        try:
            trees = replace(whole, **{field: array})
        except UnsupportedModelError:
            continue
        sound += 1
        for background in (None, matrix):
            game = TreeGame(trees, np.arange(6), 6, background)
            values = game.values(matrix, np.tile([0, 1], (5, 1)))
            assert_allclose(
                game.base_values + values.sum(1), expectation(trees, matrix), atol=1e-12
            )
    assert 100 < sound < 500
