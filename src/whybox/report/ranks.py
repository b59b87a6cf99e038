"""Which features moved each row furthest towards the adverse outcome. Arrays only."""

from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.report.rows import ROUNDING, Z95

BLOCK_CELLS = 2**16


class Ranks(NamedTuple):
    """Each is (rows, ranks), but the last."""

    features: Ints  # of a family, its most adverse member
    effects: Floats  # towards the adverse outcome; of a family, the sum
    holds: Bools  # whether there is a reason at this rank
    unsure: Bools  # whether another's effect cannot be told from this one
    review: Bools  # (rows, forbidden): whether that feature is among the reasons, or could be


def rank(
    harms: Floats,
    errors: Floats | None,
    k: int,
    floor: float,
    families: Ints | None,
    forbidden: list[int],
) -> Ranks:
    """`harms` and their standard `errors` are (rows, features)."""
    block = 1 + BLOCK_CELLS // harms.shape[1]
    if len(harms) > block:
        cuts = list(range(block, len(harms), block))
        blocks = zip_longest(
            np.split(harms, cuts), [] if errors is None else np.split(errors, cuts)
        )
        parts = [rank(own, error, k, floor, families, forbidden) for own, error in blocks]
        return Ranks(*map(np.concatenate, zip(*parts, strict=True)))
    rounding = ROUNDING * np.maximum.reduce(np.abs(harms), axis=1, keepdims=True)
    totals, margins = harms, None if errors is None else Z95 * errors
    spreads = margins
    if families is not None:
        totals = _summed(harms, families)
        spreads = None if margins is None else np.sqrt(_summed(margins**2, families))
    # Sampling noise gives a value to features that do nothing. Those must not pad the list.
    counts = totals > (rounding if spreads is None else rounding + spreads)
    if floor:
        counts &= totals >= floor
    rows = np.arange(len(harms))[:, None]
    top = (-totals * counts).argsort(axis=1, kind="stable")[:, :k]
    effects, holds = totals[rows, top], counts[rows, top]
    reach = rounding[:, None]
    if spreads is not None:
        reach = reach + np.sqrt(spreads[:, None] ** 2 + spreads[rows, top, None] ** 2)
    unsure = np.add.reduce(np.abs(totals[:, None] - effects[..., None]) <= reach, axis=2) > 1
    review = holds[:, :0]
    if forbidden:
        own, slack = harms[:, forbidden], 0 if margins is None else margins[:, forbidden]
        last = np.where(holds[:, -1:] & (top.shape[1] == k), effects[:, -1:], 0)
        if spreads is not None:
            slack = np.hypot(slack, spreads[rows, top[:, -1:]])
        # A family must hide it neither by listing a sibling, nor by cancelling it.
        family = np.array(forbidden) if families is None else families[forbidden]
        is_listed = ((top[..., None] == family) & holds[..., None]).any(axis=1)
        could_be = (own + slack + rounding >= last) & (own + slack >= floor)
        review = (own > rounding) & (is_listed | could_be)
    if families is not None:
        top = np.where(families == top[..., None], harms[:, None], -np.inf).argmax(axis=2)
    return Ranks(top, effects, holds, unsure, review)


def _summed(values: Floats, families: Ints) -> Floats:
    """(rows, families). A matrix product could round differently in another batch."""
    order, sizes = families.argsort(kind="stable"), np.bincount(families)
    return np.add.reduceat(values[:, order], sizes.cumsum() - sizes, axis=1)
