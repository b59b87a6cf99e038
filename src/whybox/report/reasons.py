"""Reason codes: the features that moved each row towards the bad outcome, in words."""

from numbers import Integral

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.errors import InputError
from whybox.report.rows import TEXT, Z95, are_slopes, joined, shown_values, significant
from whybox.results.explanation import Explanation

DIRECTIONS = {"higher": (1, " raises the "), "lower": (-1, " lowers the ")}
BLOCK_CELLS = 2**18
ROUNDING = 1e-9  # a smaller share of a row's largest value is no effect
MOST_REASONS = 1000


def reasons(e: Explanation, k: int, adverse: str, reference: str | None) -> pd.DataFrame:
    """`Explanation.reasons` describes the arguments and the result."""
    _check(e, k, adverse)
    sign, verb = DIRECTIONS[adverse]
    against = f" against {_reference(e, reference)}"
    features, holds, unsure = _ranked(e, k, sign)
    names, output = pa.array(e.feature_names, TEXT), _output(e)
    columns = {}
    for rank in range(k):
        name = text = pa.nulls(len(e), TEXT)
        if holds[:, rank].any():
            chosen = features[:, [rank]]
            name = names.take(pa.array(chosen[:, 0], mask=~holds[:, rank]))
            factor = pc.coalesce(joined(name, " = ", shown_values(e, chosen)), name)
            size = significant(np.abs(np.take_along_axis(e.values, chosen, axis=1)[:, 0]), 2)
            text = joined(factor, verb, output, " by ", size, against)
        columns[f"reason_{rank + 1}"] = pd.array(text, dtype="string[pyarrow]")
        columns[f"feature_{rank + 1}"] = pd.array(name, dtype="string[pyarrow]")
        columns[f"unsure_{rank + 1}"] = unsure[:, rank] & holds[:, rank]
    return pd.DataFrame(columns, index=e.index, copy=False)


def _check(e: Explanation, k: int, adverse: str) -> None:
    if not isinstance(k, Integral) or not 1 <= k <= MOST_REASONS:
        raise InputError(f"k={k!r} cannot be used. Ask for 1 to {MOST_REASONS:,} reasons.")
    if adverse not in DIRECTIONS:
        raise InputError(f"adverse={adverse!r} is unknown. Choose 'higher' or 'lower'.")
    if e.values.ndim == 3:
        raise InputError("Reasons are for one outcome, not for all. Explain one class, by target=.")
    if are_slopes(e):
        raise InputError("Slopes do not say what a row's values did. Explain with discretize=True.")


def _reference(e: Explanation, name: str | None) -> str:
    if e.record.background_rows is not None:
        return e.record.declaration.against.format(name or "the background")
    if name is not None:
        raise InputError(
            f"These values were computed without a background, so they are not against {name!r}. "
            "Explain with that group's rows as the background."
        )
    return e.record.compared_with


def _output(e: Explanation) -> pa.Array | str:
    scale = e.output.replace("_", "-")
    if e.targets is None:
        return scale
    codes, labels = pd.factorize(e.targets)
    return pa.array([f"{scale} of class {label}" for label in labels], TEXT).take(codes)


def _ranked(e: Explanation, k: int, sign: int) -> tuple[Ints, Bools, Bools]:
    """Each (rows, k): the feature at each rank, whether it is a reason, and if it is unsure."""
    features = np.zeros((len(e), k), np.int16 if len(e.feature_names) < 2**15 else np.intp)
    holds, unsure = np.zeros((2, len(e), k), bool)
    ranks, block = min(k, len(e.feature_names)), 1 + BLOCK_CELLS // len(e.feature_names)
    for start in range(0, len(e), block):
        part = slice(start, start + block)
        errors = None if e.std_errors is None else e.std_errors[part]
        found = _rank_block(sign * e.values[part], errors, ranks)
        features[part, :ranks], holds[part, :ranks], unsure[part, :ranks] = found
    return features, holds, unsure | ~e.reliable[:, None] | (e.std_errors is None)


def _rank_block(harms: Floats, errors: Floats | None, k: int) -> tuple[Ints, Bools, Bools]:
    rounding = ROUNDING * np.abs(harms).max(axis=1, keepdims=True)
    variances = (Z95 * errors) ** 2 if errors is not None and errors.any() else None
    # Sampling noise gives a value to features that do nothing. Those must not pad the list.
    floor = rounding if variances is None else rounding + np.sqrt(variances)
    left = np.where(harms > floor, harms, 0)
    rows = np.arange(len(harms))
    features = np.empty((len(harms), k), np.intp)
    holds, unsure = np.empty((2, len(harms), k), bool)
    for rank in range(k):
        best = features[:, rank] = left.argmax(axis=1)
        holds[:, rank] = left[rows, best] > 0
        left[rows, best] = 0
        reach = rounding
        if variances is not None:
            reach = rounding + np.sqrt(variances + variances[rows, best, None])
        unsure[:, rank] = (np.abs(harms - harms[rows, best, None]) <= reach).sum(axis=1) > 1
    return features, holds, unsure
