"""Lists of each row's top reasons: reading them, and checking them against the true effects."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.containers import has_names, to_pandas
from whybox.core.errors import InputError, listed
from whybox.evaluation.given import row_places
from whybox.evaluation.scored_rows import ScoredRows

TOP = 4  # reasons a row, as on a notice of adverse action
NONE, UNKNOWN = -1, -2
HARMS: dict[str, Callable[[Floats], Floats]] = {
    "higher": np.positive,
    "lower": np.negative,
    "either": np.abs,
}


def read_reasons(name: str, source: Any, scored: ScoredRows, claimed: bool) -> Ints | None:
    """(rows of X, ranks): the features that a table names. None if it holds values instead."""
    if not has_names(source) and not (isinstance(source, np.ndarray) and source.ndim == 2):
        return None
    frame, names = to_pandas(source), pd.Index(scored.players.names)
    numbers = all(map(pd.api.types.is_numeric_dtype, frame.dtypes))
    if set(names) <= set(map(str, frame.columns)) or (
        numbers and not (claimed and frame.shape[1] < len(names))
    ):
        return None
    ranks = []
    for _, cells in frame.items():
        codes, levels = pd.factorize(cells)
        # Whole numbers with gaps are read as floats.
        texts = pd.Index(
            [f"{v:.0f}" if isinstance(v, float) and v % 1 == 0 else str(v).strip() for v in levels],
            object,
        )
        features = names.get_indexer(texts)
        features = np.where(features >= 0, features, np.where(texts == "", NONE, UNKNOWN))
        rank = np.append(features, NONE)[codes]
        if (rank >= 0).sum() > (rank == UNKNOWN).sum():  # else ids, sentences and the like
            ranks.append(rank)
    if not ranks:
        if not claimed:
            return None
        raise InputError(
            f"No column of {name!r} holds reasons among {listed(names)}. Give a column of feature "
            "names for each rank, or claim groups that map each code to its columns."
        )
    everywhere = np.arange(len(scored.sample.frame))
    return np.column_stack(ranks)[row_places(name, len(frame), frame.index, scored, everywhere)]


def top_of(harms: Floats, k: int, least: float = 0.0) -> Ints:
    """(rows, k): the features with the most harm, as long as they have more than `least`."""
    order = np.argsort(-harms, axis=1, kind="stable")[:, :k]
    return np.where(np.take_along_axis(harms, order, axis=1) > least, order, NONE)


def wrong_ranks(named: Ints, harms: Floats, allowance: Floats | float) -> Bools:
    """(rows, ranks): where the reason named does less harm than the one that belongs there."""
    width = max(named.shape[1], harms.shape[1])
    due = -np.sort(-np.pad(harms, ((0, 0), (0, width - harms.shape[1]))), axis=1)
    due = due[:, : named.shape[1]].clip(0)
    done = np.where(named >= 0, np.take_along_axis(harms, named.clip(0), axis=1), 0)
    twice = np.tril(named[:, :, None] == named[:, None], -1).any(axis=2) & (named >= 0)
    return (done < due - allowance) | twice | (named == UNKNOWN)
