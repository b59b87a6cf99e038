"""Which features and pairs matter, over all rows or by segment."""

from typing import Any

import numpy as np
import pandas as pd

from whybox.core.errors import InputError, listed
from whybox.report.rows import column_of, mean_sizes
from whybox.results.explanation import Explanation, aligned


def importance(e: Explanation, by: Any, intervals: bool) -> Any:
    """`Explanation.importance` describes the result."""
    sizes = pd.DataFrame(mean_sizes(e.values), columns=e.feature_names, copy=False)
    order = sizes.mean().sort_values(ascending=False, kind="stable")
    if by is None and not intervals:
        return order
    keys = np.zeros(len(e)) if by is None else pd.Index(_segments(e, by))
    segments = sizes.groupby(keys, dropna=False, observed=True)
    means = segments.mean()[order.index]
    if not intervals:
        return means.T
    from scipy.stats import t

    rows = segments.size()
    margins = segments.sem()[order.index].mul(t.ppf(0.975, rows - 1), axis=0)
    tables = {"importance": means, "low": (means - margins).clip(0), "high": means + margins}
    index = pd.MultiIndex.from_product([means.index, order.index], names=["segment", "feature"])
    found = pd.DataFrame({name: table.to_numpy().ravel() for name, table in tables.items()}, index)
    found["rows"] = rows.to_numpy().repeat(len(order))
    return found.droplevel(0) if by is None else found


def strongest_interactions(e: Explanation, k: int) -> pd.DataFrame:
    """`Explanation.strongest_interactions` describes the result."""
    if e.interactions is None:
        raise InputError("These values have no interactions. Explain with interactions=True.")
    if not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"k={k!r} cannot be used. Give a count of pairs, from 1.")
    names = np.array(e.feature_names, object)
    first, second = np.triu_indices(len(names), 1)
    # A pair's joint effect lies half on each side of the diagonal.
    halves = (e.interactions[:, place, place + 1 :] for place in range(len(names)))
    sizes = np.concatenate([2 * mean_sizes(half).mean(axis=0) for half in halves])
    pairs = pd.MultiIndex.from_arrays([names[first], names[second]], names=["first", "second"])
    return pd.Series(sizes, pairs, name="strength").nlargest(k).to_frame()


def _segments(e: Explanation, by: Any) -> Any:
    """Each row's segment, in the order of the rows."""
    if np.ndim(by) == 0:
        if str(by) not in (names := list(map(str, e.data.columns))):
            raise InputError(f"by={by!r} is no column. Give labels, or one of {listed(names)}.")
        return column_of(e, str(by)).array
    if isinstance(by, pd.Series):
        return aligned(by, e.index).array
    if np.shape(by) != (len(e),):
        raise InputError(f"by has the shape {np.shape(by)}. Give one label for each row.")
    return pd.Series(by).array
