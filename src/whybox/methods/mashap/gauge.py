"""Which rows to doubt, and why. The weights come from benchmarks/log_flags.py."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.errors import listed
from whybox.core.table import Table
from whybox.methods.mashap.confusion import Confusion

# Of the squares of: a row's disagreement, that of all rows, its miss, and that of all rows.
WITH_LOG, WITH_MODEL = (2.5, 3.0, 0.02, 0.06), (6.0, 2.0, 0.1, 0.15)
SURPRISE = 0.7  # of the part of a miss that is unusual
MARGIN = 0.1  # of a column's range: how far beyond it the surrogate is trusted
STRAY_BACKGROUND = 0.05

DISAGREE, MISS = "The stand-in models disagree on this row.", "The stand-in misses this prediction."
CONFUSED = "The log cannot tell {} apart. Give the model, or join them: groups='auto' joins some."
OUTSIDE = "{!r} is outside what the stand-in learnt from. Teach it such rows with Explainer.update."
STRAY = "The background's {!r} is outside the log. Add rows like it to the log."


class Consensus(NamedTuple):
    values: Floats  # (rows, players, targets)
    base_values: Floats
    disagreement: Floats  # (rows,): the norm of the members' standard deviation
    miss: Floats  # (rows,): the size of the held-out residual


@dataclass(frozen=True, eq=False)
class Extent:
    """Where the rows lie that a surrogate learnt from."""

    low: Floats
    high: Floats
    gaps: Bools
    levels: dict[int, Floats]

    @classmethod
    def of(cls, rows: Table) -> "Extent":
        matrix, categories = rows.matrix, np.flatnonzero(rows.schema.is_category).tolist()
        known = np.isfinite(matrix)
        low = matrix.min(axis=0, where=known, initial=np.inf)
        high = matrix.max(axis=0, where=known, initial=-np.inf)
        return cls(
            low,
            high,
            known.sum(axis=0) < len(known),
            {j: np.unique(matrix[:, j]) for j in categories},
        )

    def beyond(self, matrix: Floats) -> tuple[Floats, Ints]:
        """By how many ranges each row lies outside, up to 1, and in which column."""
        with np.errstate(all="ignore"):
            far = np.maximum(self.low - matrix, matrix - self.high) / np.abs(self.high - self.low)
        for column, levels in self.levels.items():
            far[:, column] = ~np.isin(matrix[:, column], levels)
        far = np.where(np.isfinite(matrix), np.fmax(far, np.isinf(self.low)), ~self.gaps)
        return far.max(axis=1).clip(0, 1), far.argmax(axis=1)

    def doubt_on(self, background: Table, weights: Floats | None) -> str:
        far, columns = self.beyond(background.matrix)
        if np.average(far > MARGIN, weights=weights) <= STRAY_BACKGROUND:
            return ""
        name = background.schema.names[np.bincount(columns[far > MARGIN]).argmax()]
        return STRAY.format(name)


@dataclass(frozen=True, eq=False)
class Gauge:
    disagreement: float  # of all rows, over the size of their values
    miss: float  # the root mean square
    confusion: Confusion | None  # None with a model, whose mixed rows part all columns
    extent: Extent
    stray: str  # the doubt on all rows, if the background lies beyond it
    names: tuple[str, ...]  # of the players

    def read(self, rows: Table, found: Consensus, tolerance: float) -> tuple[np.ndarray, dict]:
        """The doubts, and the figures behind them."""
        squares = np.einsum("rpt,rpt->rp", found.values, found.values)
        size = np.sqrt(squares.sum(axis=1)) + 1e-150
        spread, miss = found.disagreement / size, found.miss / size
        usual = self.miss * found.values.shape[2] ** 0.5 / size
        weights = WITH_LOG if self.confusion else WITH_MODEL
        unsure = weights[0] * spread**2 + weights[1] * self.disagreement**2
        missed = weights[2] * miss**2 + weights[3] * usual**2
        missed += SURPRISE * (miss - usual).clip(0) ** 2
        remedy = "Give the model, or a longer log." if self.confusion else "Use method='kernel'."
        causes = [f"{DISAGREE} {remedy}", f"{MISS} {remedy}"]
        cause, figures = 1 * (missed > unsure), {"disagreement": spread, "miss": miss}
        if self.confusion:
            loose = squares * self.confusion.loose
            figures["confusion"] = np.sqrt(loose.sum(axis=1)) / size
            unsure += figures["confusion"] ** 2
            named = (figures["confusion"] > tolerance / 2) & (missed < unsure)
            players, cause[named] = np.unique(loose[named].argmax(axis=1), return_inverse=True)
            cause[named] += len(causes)
            for player in players:
                alike = sorted([player, *self.confusion.mimics[player]])
                causes.append(CONFUSED.format(listed(self.names[each] for each in alike)))
        error = figures["estimated_error"] = np.sqrt(unsure + missed)
        doubts = np.where(error > tolerance, np.array(causes, object)[cause], "")
        figures["outside"], columns = self.extent.beyond(rows.matrix)
        if self.stray:
            doubts[:] = self.stray
        for column in np.unique(columns[outside := figures["outside"] > MARGIN]):
            doubts[outside & (columns == column)] = OUTSIDE.format(rows.schema.names[column])
        return doubts, figures
