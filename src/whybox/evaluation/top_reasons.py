"""Lists of each row's top reasons: reading them, and checking them against the true effects."""

import re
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
NUMBERED = re.compile(r"(\D+)(\d+)(\D*)")
HARMS: dict[str, Callable[[Floats], Floats]] = {
    "higher": np.positive,
    "lower": np.negative,
    "either": np.abs,
}


def read_reasons(
    name: str, source: Any, scored: ScoredRows, claimed: bool
) -> tuple[Ints, list[str]] | None:
    """The features that a table names, as (rows of X, ranks), and the columns that name them.

    None if it holds values instead, or holds both and is not `claimed` to be reasons.
    """
    if not has_names(source) and not (isinstance(source, np.ndarray) and source.ndim == 2):
        return None
    frame, names = to_pandas(source), pd.Index(scored.players.names)
    has_values = set(names) <= set(map(str, frame.columns))
    if has_values and not claimed:
        return None
    others = {*names, *scored.schema.names} if has_names(source) else set()  # values, or data
    columns = {str(label): cells for label, cells in frame.items() if str(label) not in others}
    numbers = all(map(pd.api.types.is_numeric_dtype, columns.values()))
    number_codes = has_names(source) and any(map(str.isdigit, names))
    if numbers and not number_codes and not (claimed and len(columns) < len(names)):
        return None
    named = {label: _features(cells, names) for label, cells in columns.items()}
    if not (ranks := _ranks(named)):
        if has_values or not claimed:
            return None
        raise InputError(
            f"No column of {name!r} holds reasons among {listed(names)}. Give a column of feature "
            "names for each rank, or claim groups that map each code to its columns."
        )
    rows = row_places(name, len(frame), frame.index, scored, np.arange(len(scored.sample.frame)))
    return np.column_stack([named[label] for label in ranks])[rows], ranks


def _features(cells: pd.Series, names: pd.Index) -> Ints:
    codes, levels = pd.factorize(cells)
    # Whole numbers with gaps are read as floats.
    texts = [f"{v:.0f}" if isinstance(v, float) and v % 1 == 0 else str(v).strip() for v in levels]
    features = names.get_indexer(pd.Index(texts, object))
    features[features < 0] = UNKNOWN
    features[[not text for text in texts]] = NONE
    return np.append(features, NONE)[codes]


def _ranks(named: dict[str, Ints]) -> list[str]:
    """The columns that hold reasons, the first rank first. Others hold ids, sentences and so on.

    Columns such as reason_1 and reason_2 count together, so that one full of unknown codes is
    judged too. Of two such series, as of codes and of names, the better known is taken.
    """
    known = {label: int((each >= 0).sum()) for label, each in named.items()}
    found = {label for label, each in named.items() if known[label] > (each == UNKNOWN).sum()}
    series: dict[tuple[str, str], dict[str, int]] = {}
    for label in named:
        if (parts := NUMBERED.fullmatch(label)) and (named[label] != NONE).any():
            series.setdefault((parts[1], parts[3]), {})[label] = int(parts[2])
    candidates = (each for each in series.values() if found & each.keys())
    best = max(candidates, key=lambda each: sum(known[label] for label in each), default={})
    loose = [label for label in named if label in found and not NUMBERED.fullmatch(label)]
    loose = [label for label in loose if not label.endswith("review_for")]  # ours; it is no rank
    return [*loose, *sorted(best, key=best.__getitem__)]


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
