"""Telling bias from noise: sampling errors have no pattern, so any pattern in them is a fault."""

from dataclasses import dataclass

import numpy as np

from whybox.core.arrays import Floats
from whybox.evaluation.similarity import cosine

Z = 4.5  # standard deviations; an audit makes some hundreds of these tests
SHARE = 0.4  # of a feature's error that must follow the pattern, however many rows there are
LEEWAY = 0.05  # of a feature's size: samplers that share draws among rows have this much bias
NEIGHBOURS = 8
STEADY_ROWS = 8
DROPPED = 0.25  # of the squared error, in features that were given zero


@dataclass(frozen=True, eq=False)
class Misses:
    """The rows in which values differ from the truth."""

    values: Floats  # (rows, features)
    truth: Floats
    errors: Floats  # the standard errors of their difference, as far as they are known
    scale: Floats  # (rows,): how large the row is, from 1 for a typical one
    slack: float  # what rounding can do to one value
    sum_slack: float  # and to a row's sum


def systematic(misses: Misses, inputs: Floats, adds_up: bool) -> tuple[dict[int, str], bool]:
    """The biased features with their symptoms, and whether more precision might find another."""
    biased, suspect = _patterns(misses, inputs, adds_up)
    found = {int(j): _symptom(misses, int(j)) for j in np.flatnonzero(biased)}
    found |= _dropped(misses) | _steady(misses)
    if not found and not adds_up:
        found = _in_the_sum(misses)
    return found, suspect and not found


def _patterns(m: Misses, inputs: Floats, adds_up: bool) -> tuple[np.ndarray, bool]:
    """Errors that lean one way, follow the truth's sign, or are alike where the feature is."""
    misses, truth, errors = (a / m.scale[:, None] for a in (m.values - m.truth, m.truth, m.errors))
    order = np.argsort(m.truth.sum(axis=1))
    tenth = -(-len(order) // 10)
    biased, suspect = np.zeros((2, truth.shape[1]), bool)
    for rows in (np.sort(order), order[:tenth], order[-tenth:]):  # decisions turn on the extremes
        own, true = misses[rows], truth[rows]
        noise, size = np.abs(own).mean(axis=0), np.abs(true).mean(axis=0)
        leeway = np.maximum(LEEWAY * size, 2 * np.median(noise)) if adds_up else 0
        # Values of another size are no noise, though they make every feature look noisy.
        leeway = np.minimum(leeway, np.maximum(LEEWAY * size, LEEWAY * size.mean()))
        limit = np.maximum(np.maximum(SHARE * noise, leeway), m.slack)
        for signs in (1, np.sign(true), _neighbours(own, inputs[rows])):
            lean = _lean(signs * own)
            suspect |= lean > limit
            # The rows may share their draws, so these errors need not average out.
            biased |= lean > limit + 3 * errors[rows].mean(axis=0)
    return biased, bool(suspect.any())


def _lean(terms: Floats) -> Floats:
    """Each column's absolute mean where it is significant, else 0. Heavy tails cannot fool this."""
    total = np.abs(terms.sum(axis=0))
    return np.where(total > Z * np.sqrt((terms**2).sum(axis=0)), total / len(terms), 0)


def _neighbours(misses: Floats, inputs: Floats) -> Floats:
    """The sign of the error in the rows that come just before, in order of the feature's value."""
    order = np.argsort(inputs, axis=0, kind="stable")
    sums = np.cumsum(np.take_along_axis(misses, order, axis=0), axis=0)
    sums = np.pad(sums, ((NEIGHBOURS + 1, 0), (0, 0)))
    signs = np.empty(misses.shape)
    np.put_along_axis(signs, order, np.sign(sums[NEIGHBOURS:-1] - sums[: len(misses)]), axis=0)
    return signs


def _steady(m: Misses) -> dict[int, str]:
    """Features that are off by the same factor or amount in every row, however slightly."""
    misses, slack, found = m.values - m.truth, 4 * (m.slack + m.errors), {}
    clear = (np.abs(misses) > slack) & (np.abs(m.truth) > slack) & (m.values != 0)
    factors = misses / np.where(clear, m.truth, 1)
    alike = clear.sum() >= STEADY_ROWS and _is_steady(factors[clear])  # this needs only one row
    for j, rows in enumerate(clear.T):
        # Rows with equal values may well have equal noise.
        enough = rows.mean() > 0.5 and len(np.unique(m.truth[rows].sum(axis=1))) >= STEADY_ROWS
        if enough and _is_steady(misses[rows, j]):
            found[j] = f"shifted by {np.median(misses[:, j]):.2g}, as by another background"
        elif (enough and _is_steady(factors[rows, j])) or (alike and rows.mean() > 0.5):
            found[j] = _symptom(m, j)
    return found


def _is_steady(numbers: Floats) -> bool:
    middle = np.median(numbers)
    return bool(np.quantile(np.abs(numbers - middle), 0.9) <= 0.05 * abs(middle))


def _dropped(m: Misses) -> dict[int, str]:
    """Features that an explainer leaves out, as one that selects a few does."""
    zeros = (np.abs(m.values) <= m.slack) & (np.abs(m.truth) > 4 * (m.slack + m.errors))
    squares = (m.values - m.truth) ** 2
    shares = (squares * zeros).sum(axis=1) / np.maximum(squares.sum(axis=1), 1e-300)
    if np.median(shares) <= DROPPED:
        return {}
    return dict.fromkeys(np.flatnonzero(zeros.any(axis=0)).tolist(), "given zero despite an effect")


def _in_the_sum(m: Misses) -> dict[int, str]:
    """The truth's sum has no error, so a pattern in the sums shows even where it is sampled."""
    gaps, columns = (m.values - m.truth).sum(axis=1), np.c_[m.truth, m.truth.sum(axis=1)]
    centred = m.truth - m.truth.mean(axis=0)
    signs = np.c_[np.sign(columns - np.median(columns, axis=0)), np.ones(len(gaps))]
    lean = _lean(signs * (gaps / m.scale)[:, None]).max()
    if len(gaps) >= STEADY_ROWS * 2:
        fits = np.nan_to_num(np.abs(cosine(*np.broadcast_arrays(gaps - gaps.mean(), centred.T))))
        if fits.max() > 0.95:
            return {int(fits.argmax()): _symptom(m, int(fits.argmax()))}
    if lean > max(SHARE * np.abs(gaps / m.scale).mean(), m.sum_slack):
        return {-1: "not the prediction less the base value"}
    return {}


def _symptom(m: Misses, feature: int) -> str:
    values, truth = m.values[:, feature], m.truth[:, feature]
    factor = values @ truth / (truth @ truth + 1e-300)
    if np.linalg.norm(values - factor * truth) > np.linalg.norm(values - truth) * 0.6:
        return "off in a pattern that noise does not have"
    if abs(factor + 1) < 0.05:
        return "reversed in sign"
    return (
        f"{factor:.3g} times the true size"
        if abs(factor) > 1e-3
        else "given zero despite an effect"
    )
