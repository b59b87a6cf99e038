import numpy as np
import pytest

from whybox.shapley.ranks import rank_excess


@pytest.mark.parametrize(
    ("values", "error", "ranks", "settled"),
    [
        ([9, 5, 4.9, -1], 0.1, 1, True),
        ([9, 5, 4.9, -1], 0.1, 2, False),
        ([9, 5, -1, -1.1], 0.1, 1, False),  # the lowest
        ([9, 5, -1, -8.9], 0.1, 1, False),  # the largest in size
        ([9, 5, 2, 1.9], 0.1, 1, True),  # nothing lowers the score
        ([9, 9, 2, -1], 0.1, 1, False),
        ([9, 9, 2, -1], 0.01, 1, True),  # a tie
        ([0, 0, 0, 0], 0, 9, True),
    ],
)
def test_ranks_are_settled_when_no_error_could_swap_them(values, error, ranks, settled):
    values = np.array([values, values], float)[..., None]
    assert list(rank_excess(values, np.full_like(values, error), ranks) <= 1) == [settled] * 2
