"""Shapley values by their definition, through a model's own `predict`."""

from math import comb

import numpy as np
import pandas as pd


def coalitions(players):
    """(2**players, players) masks. Coalition `s` holds player `j` if bit `j` of `s` is set."""
    return (np.arange(2**players)[:, None] >> np.arange(players) & 1).astype(bool)


def shapley_values(worths):
    """(2**players, ...) worths, ordered as `coalitions`, to (players, ...) values."""
    players = len(worths).bit_length() - 1
    masks = coalitions(players)
    weights = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
    values = []
    for player in range(players):
        without = np.flatnonzero(~masks[:, player])
        gains = worths[without | 1 << player] - worths[without]
        values.append(np.tensordot(weights[masks[without].sum(axis=1)], gains, 1))
    return np.array(values)


def mixed_rows(X, background, keep):
    """For each mask in `keep`, each row and each background row: the row where the mask holds."""
    rows = np.arange(len(X))[:, None, None]
    others = len(X) + np.arange(len(background))[:, None]
    picks = np.where(keep[:, None, None, :], rows, others).reshape(-1, keep.shape[1])
    if isinstance(X, pd.DataFrame):
        both = pd.concat([X, background])
        columns = [both[name].iloc[picks[:, j]].reset_index(drop=True) for j, name in enumerate(X)]
        return pd.concat(columns, axis=1)
    return np.take_along_axis(np.concatenate([X, background]), picks, axis=0)


def enumerate_shapley(predict, X, background, players=None):
    """Interventional values (rows, players[, outputs]) and the base value ([outputs]).

    `X` and `background` are arrays, or pandas frames with the same dtypes. `players` gives each
    column's player, where some columns move together.
    """
    players = np.arange(X.shape[1]) if players is None else np.asarray(players)
    keep = coalitions(players.max() + 1)[:, players]
    scores = np.asarray(predict(mixed_rows(X, background, keep)), np.float64)
    worths = scores.reshape(len(keep), len(X), len(background), *scores.shape[1:]).mean(axis=2)
    return shapley_values(worths).swapaxes(0, 1), worths[0, 0]
