"""What a summary or a page needs of any number of rows, in bounded memory."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Ints
from whybox.core.errors import InputError, listed
from whybox.report.rows import ROUNDING, mean_sizes, one_class, row_ids
from whybox.results.explanation import Explanation
from whybox.results.joining import joined

MOST_ROWS, MOST_CELLS = 100_000, 20_000_000  # up to here, a page holds every row
# Past that: the highest and the lowest predictions, the first flagged rows, and a draw.
EXTREME_ROWS, FLAGGED_ROWS, DRAWN_ROWS, DRAWN_CELLS = 100, 300, 5000, 1_000_000
FLOAT_ERROR = 1e-13  # a smaller share of the scores is rounding


class Digest:
    """Totals over the explanations of one `Explainer`, and the rows that its page will hold.

    The result does not depend on how the rows are cut into chunks.

    Args:
        rows: The ids of the rows for the page. By default it holds all of up to 100,000 rows, and
            a selection of more.
        start: The position of its first row, if a `merge` will put other rows before it.

    Examples:
        >>> import whybox as wb
        >>> explainer, digest = wb.Explainer(lambda X: 2 * X[:, 0], [[0.0]]), Digest()
        >>> for chunk in ([[1.0]], [[3.0]]):
        ...     digest.add(explainer(chunk))
        >>> digest.importance().to_dict()
        {'x0': 4.0}
    """

    def __init__(self, rows: Iterable[Any] | None = None, start: int = 0) -> None:
        if isinstance(rows, str) or not isinstance(rows, Iterable | None):
            raise InputError(f"rows={rows!r} cannot be used. Give a list of ids.")
        self.named = None if rows is None else set(row_ids(rows))
        self.start, self.rows = start, 0
        self.doubts: Counter[str] = Counter()
        self.targets: set[Any] = set()  # the classes explained
        self.all_classes = False
        self._sums: dict[str, Any] = Counter()
        self._parts: list[Explanation] = []  # the rows named, or all while they fit
        self._sample: Explanation | None = None
        self._positions: Ints = np.empty(0, np.intp)  # of the sample among all rows

    @classmethod
    def of(cls, e: Explanation, rows: Iterable[Any] | None = None) -> "Digest":
        digest = cls(rows)
        digest.add(e)
        return digest

    def add(self, e: Explanation) -> None:
        if len(e) == 0:
            return
        self.all_classes = e.values.ndim == 3
        sizes = mean_sizes(e.values)
        self._sums["importance"] += sizes.sum(axis=0)
        self._sums["reliable"] += sizes.sum(axis=0, where=e.reliable[:, None])
        self._sums["scores"] += np.abs(e.predictions).mean() * len(e)
        self._sums["values"] += np.linalg.norm(e.values) ** 2
        if e.std_errors is not None and not e.record.exact:
            self._sums["errors"] += np.linalg.norm(e.std_errors) ** 2
            self._sums["noise"] += mean_sizes(e.std_errors).sum(axis=0, where=e.reliable[:, None])
        self._sums["model_rows"] += e.model_rows - e.record.setup_model_rows
        for name, figures in e.row_diagnostics.items():
            self._sums[f"size of {name}"] += np.abs(figures).sum()
        self.doubts.update(e.doubts[~e.reliable])
        e = one_class(replace(e, interactions=None))
        self.targets.update([] if e.targets is None else pd.unique(e.targets))
        parts = [e] if self.named is None else []
        if self.named and (found := pd.Index(row_ids(e.index)).isin(self.named)).any():
            parts = [e[found]]
        positions = self.start + self.rows + np.arange(len(e))
        chosen = _selection(e, positions)
        self._keep(len(e), parts, e[chosen], positions[chosen])

    def merge(self, later: "Digest") -> None:
        """Add the rows of a digest that starts where this one ends."""
        if later.rows:
            self.all_classes = later.all_classes
            self.doubts += later.doubts
            self.targets |= later.targets
            for name, total in later._sums.items():
                self._sums[name] = self._sums[name] + total
            self._keep(later.rows, later._parts, later.sample, later._positions)

    @property
    def sample(self) -> Explanation:
        """A few thousand rows, in their order. Of all classes, each keeps its predicted one."""
        if self._sample is None:
            raise InputError("There are no rows to report on. Explain at least one.")
        return self._sample

    @property
    def typical(self) -> Explanation:
        """All rows if they were kept, or else a fair draw."""
        if self.named is None and self._parts:
            return self.shown()
        return self.sample[np.sort(_drawn(self.sample, self._positions))]

    def shown(self) -> Explanation:
        """The rows for the page."""
        if len(self._parts) > 1:
            self._parts = [_stacked(self._parts)]
        if self.named is None:
            return self._parts[0] if self._parts else self.sample
        e = self._parts[0] if self._parts else self.sample[:0]
        if absent := sorted(self.named - set(row_ids(e.index))):
            raise InputError(f"No row has the id {listed(absent)}. Name rows as the index does.")
        return e

    @property
    def rounding(self) -> float:
        """An effect no larger is an error of floating-point arithmetic."""
        unit = self.sample.output in ("log_odds", "probability")
        return FLOAT_ERROR * max(self._sums["scores"] / self.rows, unit)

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
        means = pd.Series(self._sums["importance"], self.sample.feature_names) / self.rows
        return means.sort_values(ascending=False, kind="stable")

    def leaders(self) -> pd.Series:
        """The summed sizes of the features whose effect on reliable rows is more than noise.

        Where most rows are flagged, only the others count.
        """
        sure, rows = self._sums["reliable"], self.rows - self.flagged
        noise = np.maximum(self.rounding * rows, ROUNDING * sure.max()) + self._sums["noise"]
        sizes = sure if self.is_mostly_flagged else self._sums["importance"]
        found = pd.Series(sizes, self.sample.feature_names)[sure > noise]
        return found.sort_values(ascending=False, kind="stable")

    @property
    def is_mostly_flagged(self) -> bool:
        return self.flagged > self.rows / 2

    def mean_size(self, diagnostic: str) -> float:
        """The mean absolute value of one of the `row_diagnostics`."""
        return self._sums[f"size of {diagnostic}"] / self.rows

    def _keep(self, rows: int, parts: list[Explanation], e: Explanation, positions: Ints) -> None:
        """Of some more `rows`, the `parts` for the page, and a sample `e` at these `positions`."""
        self.rows += rows
        self._parts += parts
        if self.named is None and self.start + self.rows > most_rows(e):
            self._parts.clear()
        positions = np.append(self._positions, positions)
        if self._sample is not None:
            e = _stacked([self._sample, e])
        chosen = _selection(e, positions)
        self._sample, self._positions = e[chosen], positions[chosen]


def most_rows(e: Explanation) -> int:
    """How many rows of this width a page holds in full."""
    return min(MOST_ROWS, MOST_CELLS // e.data.shape[1])


def _selection(e: Explanation, positions: Ints) -> Ints:
    predictions = pd.Series(e.predictions)
    extremes = (pick(EXTREME_ROWS).index for pick in (predictions.nlargest, predictions.nsmallest))
    flagged = np.flatnonzero(~e.reliable)[:FLAGGED_ROWS]
    return np.unique(np.concatenate([*extremes, flagged, _drawn(e, positions)]))


def _drawn(e: Explanation, positions: Ints) -> Ints:
    count = min(DRAWN_ROWS, 1 + DRAWN_CELLS // e.data.shape[1])
    return pd.Series(pd.util.hash_array(positions)).nsmallest(count).index.to_numpy()


def _stacked(parts: list[Explanation]) -> Explanation:
    return joined(parts, pd.concat([part.data for part in parts]))
