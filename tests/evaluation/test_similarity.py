import numpy as np
import pytest
from scipy import stats
from scipy.spatial import distance

from whybox import InputError
from whybox.evaluation import similarity
from whybox.evaluation.similarity import MEASURES

TRUTH = [0.32, 0.2, 0.42]


@pytest.mark.parametrize(
    ("values", "expected"),
    [([0.21, 0.1, 0.32], [0.179, 1, 0.992]), ([0.21, 0.3, 0.12], [0.335, -1, 0.816])],
)
def test_worked_example_of_the_paper(values, expected):
    found = [MEASURES[name](values, TRUTH)[0] for name in ("euclidean", "spearman", "cosine")]
    assert found == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize("features", [7, 30, 300])
def test_equal_to_scipy_with_ties(features, monkeypatch):
    monkeypatch.setattr(similarity, "BLOCK_CELLS", 100)
    a, b = np.random.default_rng(features).normal(size=(2, 25, features)).round(1)
    references = {
        "spearman": lambda u, v: stats.spearmanr(u, v).statistic,
        "spearman_abs": lambda u, v: stats.spearmanr(abs(u), abs(v)).statistic,
        "cosine": lambda u, v: 1 - distance.cosine(u, v),
        "euclidean": distance.euclidean,
        "relative_error": lambda u, v: distance.euclidean(u, v) / np.linalg.norm(v),
    }
    for name, reference in references.items():
        assert MEASURES[name](a, b) == pytest.approx(list(map(reference, a, b))), name


def test_top_k_is_the_overlap_of_sets():
    a, b = np.random.default_rng(0).normal(size=(2, 40, 12))
    tops = [[set(np.argsort(-abs(row))[:5]) for row in each] for each in (a, b)]
    expected = [len(u & v) / 5 for u, v in zip(*tops, strict=True)]
    assert similarity.top_k(a, b, k=5) == pytest.approx(expected)


def test_top_k_shares_places_among_ties():
    assert similarity.top_k([[5, 0, 0, 0, 0]], [[5, 4, 3, 2, 1]]) == pytest.approx(2 / 3)
    assert similarity.top_k([[0, 0, 0, 0, 5]], [[1, 2, 3, 4, 5]]) == pytest.approx(2 / 3)
    assert similarity.top_k([[5, 0, 0, 0]], [[5, 0, 0, 0]]) == pytest.approx(1)


@pytest.mark.parametrize("name", MEASURES)
def test_perfect_beats_random_beats_reversed(name):
    truth, noise = np.random.default_rng(0).normal(size=(2, 200, 10))
    backwards = 1 / truth if name in ("spearman_abs", "top_k") else -truth
    sign = -1 if name in ("euclidean", "relative_error") else 1
    best, middle, worst = (
        sign * MEASURES[name](v, truth).mean() for v in (truth, noise, backwards)
    )
    assert best > middle > worst


@pytest.mark.parametrize("name", MEASURES)
def test_rows_that_are_not_finite_are_undefined(name):
    values = [[1, 2, np.nan, 4], [1, np.inf, 3, 4], [1, 2, 3, 4]]
    assert np.isnan(MEASURES[name](values, [[4, 0, 1, 2]] * 3)).tolist() == [True, True, False]


def test_constant_rows_are_undefined():
    assert np.isnan(similarity.spearman([2, 2, 2], TRUTH))
    assert np.isnan(similarity.spearman_abs([2, -2, 2], TRUTH))
    assert np.isnan(similarity.top_k([0, 0, 0], TRUTH))
    assert np.isnan(similarity.cosine([0, 0, 0], TRUTH))
    assert np.isnan(similarity.relative_error(TRUTH, [0, 0, 0]))


def test_shapes_must_agree():
    with pytest.raises(InputError, match="shapes"):
        similarity.cosine(np.ones((3, 4)), np.ones((1, 4)))
