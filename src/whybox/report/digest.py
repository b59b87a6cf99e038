"""What a summary or a page needs of any number of rows, in bounded memory."""

from collections import Counter
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Ints
from whybox.core.errors import InputError
from whybox.report.rows import one_class
from whybox.results.explanation import Explanation

MOST_ROWS = 1000
# Past that many: the highest and the lowest predictions, the first flagged rows, and a draw.
EXTREME_ROWS, FLAGGED_ROWS, DRAWN_ROWS = 100, 300, 500


class Digest:
    """Totals over the explanations of one `Explainer`, and a selection of their rows.

    The result does not depend on how the rows are cut into chunks.
    """

    def __init__(self) -> None:
        self.rows = 0
        self.doubts: Counter[str] = Counter()
        self.targets: set[Any] = set()  # the classes explained
        self.all_classes = False
        self._sums: dict[str, Any] = Counter()
        self._sample: Explanation | None = None
        self._positions: Ints = np.empty(0, np.intp)  # of the sample among all rows

    @classmethod
    def of(cls, e: Explanation) -> "Digest":
        digest = cls()
        digest.add(e)
        return digest

    def add(self, e: Explanation) -> None:
        if len(e) == 0:
            return
        self.all_classes = e.values.ndim == 3
        self._sums["importance"] += e.importance()[e.feature_names].to_numpy() * len(e)
        self._sums["values"] += np.linalg.norm(e.values) ** 2
        if e.std_errors is not None:
            self._sums["errors"] += np.linalg.norm(e.std_errors) ** 2
        self._sums["model_rows"] += e.model_rows - e.record.setup_model_rows
        for name, figures in e.row_diagnostics.items():
            self._sums[f"size of {name}"] += np.abs(figures).sum()
        self.doubts.update(e.doubts[~e.reliable])
        self._keep(one_class(e))
        self.rows += len(e)

    @property
    def sample(self) -> Explanation:
        """At most 1,000 rows, in their own order. Of all classes, each keeps its predicted one."""
        if self._sample is None:
            raise InputError("There are no rows to report on. Explain at least one.")
        return self._sample

    @property
    def flagged(self) -> int:
        return self.doubts.total()

    @property
    def model_rows(self) -> int:
        return self._sums["model_rows"] + self.sample.record.setup_model_rows

    @property
    def sampling_error(self) -> float | None:
        """‖standard errors‖ / ‖values‖ over all rows. None where it cannot be known."""
        if self.sample.std_errors is None:
            return None
        return float(np.sqrt(self._sums["errors"] / (self._sums["values"] or 1)))

    def importance(self) -> pd.Series:
        """Each feature's mean absolute value, largest first."""
        names = self.sample.feature_names
        means = pd.Series(self._sums["importance"] / self.rows, names)
        return means.sort_values(ascending=False, kind="stable")

    def mean_size(self, diagnostic: str) -> float:
        """The mean absolute value of one of the `row_diagnostics`."""
        return self._sums[f"size of {diagnostic}"] / self.rows

    def _keep(self, e: Explanation) -> None:
        if e.targets is not None:
            self.targets.update(pd.unique(e.targets))
        positions = self.rows + np.arange(len(e))
        chosen = _selection(e, positions)
        e, positions = e[chosen], np.append(self._positions, positions[chosen])
        if self._sample is not None:
            e = _stacked(self._sample, e)
        chosen = _selection(e, positions)
        self._sample, self._positions = e[chosen], positions[chosen]


def _selection(e: Explanation, positions: Ints) -> Ints:
    if positions[-1] < MOST_ROWS:
        return np.arange(len(e))
    predictions = pd.Series(e.predictions)
    lots = pd.Series(pd.util.hash_array(positions))
    parts = [
        predictions.nlargest(EXTREME_ROWS).index,
        predictions.nsmallest(EXTREME_ROWS).index,
        np.flatnonzero(~e.reliable)[:FLAGGED_ROWS],
        lots.nsmallest(DRAWN_ROWS).index,
    ]
    return np.unique(np.concatenate(parts))


def _stacked(first: Explanation, second: Explanation) -> Explanation:
    arrays: dict[str, Any] = {
        each.name: np.concatenate([array, getattr(second, each.name)])
        for each in fields(first)
        if isinstance(array := getattr(first, each.name), np.ndarray)
    }
    extras = {
        name: np.append(array, second.row_diagnostics[name])
        for name, array in first.row_diagnostics.items()
    }
    data = pd.concat([first.data, second.data])
    return replace(first, data=data, row_diagnostics=extras, **arrays)
