"""The surrogate's error against the model's own Shapley values, from a few walks a row."""

from collections.abc import Callable

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.masking import masked_rows
from whybox.methods.protocol import Problem

MODEL_ROWS, STEPS = 500, 32  # for each row, and the most of a walk
LEADING = 24  # of more than STEPS players, these walk alone and the others in parties


def measured_error(
    problem: Problem, rows: Floats, values: Floats, missed: Callable[[Floats], Floats]
) -> float:
    """‖φ̂ − φ‖ / ‖φ‖ for the (rows, players) `values`.

    `missed` gives the model less the surrogate, for as many mixed rows of each row in turn. A walk
    turns a background row into the row, a player at a time, and its steps in `missed` have the
    mean φ − φ̂. The product of two walks' steps has the square of that as its mean, however noisy.
    """
    rng, ranks = np.random.default_rng(problem.seed), np.argsort(np.argsort(-(values**2).sum(0)))
    party = np.where(ranks < STEPS, ranks, LEADING + ranks % (STEPS - LEADING))
    steps = party.max() + 1
    walks = MODEL_ROWS // (steps + 1)
    values = values @ np.eye(steps)[party]
    turns = rng.random((len(rows), walks, steps)).argsort(axis=2)
    fills = rng.choice(len(problem.background), (len(rows), walks, 1), p=problem.weights)
    keep = (
        turns.take(party[problem.players.of_column], axis=2)[:, :, None]
        < np.arange(steps + 1)[:, None]
    )
    mixed = masked_rows(rows[:, None, None], problem.background.matrix[fills], keep)
    gains = np.diff(missed(mixed).reshape(len(rows), walks, -1), axis=2)
    errors = np.take_along_axis(gains, turns, axis=2)
    squares = max(np.sum(errors.sum(axis=1) ** 2) - np.sum(errors**2), 0) / walks / (walks - 1)
    size = np.sum(values**2) + 2 * np.sum(values * errors.mean(axis=1)) + squares
    return float(np.sqrt(squares / size)) if size > 0 else 0.0
