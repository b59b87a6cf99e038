"""Which coalitions a design holds. Each stands for a pair: itself and its complement."""

from math import comb

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.compiled import compiled

SWEEPS = 2
RIDGE = 0.05
BALANCED = 8  # with this many pairs for each player, a random draw is as good as a tuned one


def all_pairs(players: int) -> int:
    """How many pairs there are, besides the empty and the full coalition."""
    return 2 ** (players - 1) - 1


def every_coalition(players: int) -> Bools:
    """(pairs, players): one coalition of every pair."""
    numbers = np.arange(1, all_pairs(players) + 1, dtype="<u4").view(np.uint8).reshape(-1, 4)
    return np.unpackbits(numbers, axis=1, count=players, bitorder="little").view(np.bool_)


def size_shares(players: int) -> Ints:
    """How many coalition sizes each class 1, 2... of pairs covers: s and players − s."""
    return np.where(2 * np.arange(1, players // 2 + 1) == players, 1, 2)


def choose_coalitions(players: int, pairs: int) -> Bools:
    """(pairs, players): distinct pairs, equally many of each size, close to orthogonal."""
    rng = np.random.default_rng([players, pairs])
    codes = rng.integers(-(2**40), 2**40, players)
    codes[0] -= codes.sum()  # so that a coalition's sum of codes is minus its complement's
    coalitions = np.arange(players) < _sizes(players, pairs)[:, None]
    repeats = np.arange(pairs)
    while len(repeats):
        coalitions[repeats] = rng.permuted(coalitions[repeats], axis=1)
        keys = np.abs(coalitions @ codes)
        repeats = np.delete(np.arange(pairs), np.unique(keys, return_index=True)[1])
    if pairs < BALANCED * players:
        rows = coalitions - coalitions.mean(axis=1, keepdims=True)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        inverse = np.linalg.inv(rows.T @ rows + RIDGE * np.eye(players))
        _spread(coalitions, inverse, codes, keys)
    return coalitions


def _sizes(players: int, pairs: int) -> Ints:
    """Deal the pairs to the sizes in turn, passing over a size that has run out."""
    turns = [
        (np.arange(min(pairs, comb(players, size) * share // 2)) + 0.5) / share
        for size, share in enumerate(size_shares(players).tolist(), 1)
    ]
    sizes = np.repeat(np.arange(1, len(turns) + 1), [len(each) for each in turns])
    return np.sort(sizes[np.argsort(np.concatenate(turns), kind="stable")[:pairs]])


@compiled()
def _spread(coalitions: Bools, inverse: Floats, codes: Ints, keys: Ints) -> None:
    """Swap members while that raises the determinant of the Gram matrix (a D-optimal design).

    `inverse` is that matrix's inverse. `keys` tell the pairs apart, to keep them distinct.
    """
    for turn in range(SWEEPS * len(coalitions)):
        k = turn % len(coalitions)
        members = coalitions[k]
        _update(inverse, members, -1.0)
        slope = _times(inverse, members)
        key = 0
        for j in range(len(members)):
            key += codes[j] * members[j]
        for _ in range(len(members)):
            leaves, joins = _best_swap(inverse, members, slope)
            key += codes[joins] - codes[leaves]
            if joins < 0 or abs(key) in keys:
                break
            members[leaves], members[joins], keys[k] = False, True, abs(key)
            for j in range(len(members)):
                slope[j] += inverse[joins, j] - inverse[leaves, j]
        _update(inverse, members, 1.0)


@compiled()
def _best_swap(inverse: Floats, members: Bools, slope: Floats) -> tuple[int, int]:
    """The member that adds least, and the outsider that would add more in its place, or -1."""
    leaves, change = 0, -np.inf
    for j in range(len(members)):
        if members[j] and inverse[j, j] - 2 * slope[j] > change:
            leaves, change = j, inverse[j, j] - 2 * slope[j]
    joins, best = -1, 1e-9
    for j in range(len(members)):
        gain = change + inverse[j, j] + 2 * (slope[j] - inverse[leaves, j])
        if not members[j] and gain > best:
            joins, best = j, gain
    return leaves, joins


@compiled()
def _times(matrix: Floats, members: Bools) -> Floats:
    """A symmetric matrix times the centred indicator of `members`."""
    share = members.sum() / len(members)
    product = np.zeros(len(members))
    for i in range(len(members)):
        factor = members[i] - share
        for j in range(len(members)):
            product[j] += factor * matrix[i, j]
    return product


@compiled()
def _update(inverse: Floats, members: Bools, sign: float) -> None:
    """Add a coalition to the Gram matrix, or take it out, by the Sherman-Morrison formula."""
    share = members.sum() / len(members)
    product = _times(inverse, members)
    divisor = sign * len(members) * share * (1 - share)
    for i in range(len(members)):
        divisor += (members[i] - share) * product[i]
    for i in range(len(members)):
        factor = product[i] / divisor
        for j in range(len(members)):
            inverse[i, j] -= factor * product[j]
