"""Running an explainer for a comparison: its values, its time, and how steady it is."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.evaluation.scored_rows import ScoredRows
from whybox.evaluation.sources import attributions, is_precomputed
from whybox.results.explanation import Explanation
from whybox.results.record import PROPERTIES

REPEATED_ROWS = 10  # explained again, as they are and slightly changed
NEIGHBOURS = 4  # for each of those
RADIUS = 0.1  # how far a neighbour's numbers lie, in standard deviations of the background
ROUNDING = 1e-9  # a smaller relative difference is no difference


@dataclass(frozen=True, eq=False)
class Run:
    values: Floats
    explanation: Explanation | None
    seconds: float = np.nan  # set-up included
    identity: float = np.nan  # the share of rows that get the same values whenever they are given
    lipschitz: float = np.nan

    @classmethod
    def of(cls, name: str, source: Any, scored: ScoredRows) -> "Run":
        if is_precomputed(source):
            given = attributions(name, source, scored)
            return cls(given.values, given.explanation)
        # Repeating comes first, so that imports and compilation are not timed.
        count = min(REPEATED_ROWS, len(scored.table))
        repeated, steps = _with_neighbours(scored, count)
        again = attributions(name, source, repeated).values.reshape(2 + NEIGHBOURS, count, -1)
        start = time.perf_counter()
        given = attributions(name, source, scored)
        seconds, values = time.perf_counter() - start, given.values
        gaps = np.abs(again[:2, ::-1] - values[:count]).max(axis=(0, 2))
        same = gaps <= ROUNDING * np.abs(values[:count]).max(axis=1)
        return cls(values, given.explanation, seconds, same.mean(), _lipschitz(again, steps))

    def properties(self) -> dict[str, str]:
        if self.explanation is None:
            return dict.fromkeys(PROPERTIES, "not declared")
        return self.explanation.record.declaration.properties


def _with_neighbours(scored: ScoredRows, count: int) -> tuple[ScoredRows, Floats]:
    """The first rows twice and then their neighbours, and how far each neighbour is."""
    repeated = scored.take(np.tile(np.arange(count)[::-1], 2 + NEIGHBOURS))
    schema, rows = scored.schema, repeated.table.matrix
    known = np.ma.masked_invalid(scored.reference.matrix)
    spread = np.where(schema.is_category, 0, known.std(axis=0).filled(0))
    moves = np.random.default_rng([scored.options.seed, 2]).uniform(-RADIUS, RADIUS, rows.shape)
    moves[: 2 * count] = 0
    # A model may fail on values that the column never takes, such as a negative count.
    least, most = (
        np.fmin(known.min(0).filled(np.nan), rows),
        np.fmax(known.max(0).filled(np.nan), rows),
    )
    moved = schema.decode((rows + moves * spread).clip(least, most))
    table = schema.encode(moved)  # whole numbers have been rounded
    with np.errstate(invalid="ignore", divide="ignore"):
        steps = np.nan_to_num((table.matrix - rows) / spread, posinf=0, neginf=0)
    steps = np.linalg.norm(steps, axis=1).reshape(-1, count)[2:]
    return replace(repeated, rows=moved, table=table), steps


def _lipschitz(values: Floats, steps: Floats) -> float:
    """The local Lipschitz estimate of Alvarez-Melis and Jaakkola (2018), as a mean over rows:
    the largest ‖φ(x′) − φ(x)‖ / ‖x′ − x‖ among a row's neighbours x′."""
    changes = np.linalg.norm(values[2:] - values[0], axis=2)
    ratios = np.fmax.reduce(changes / np.where(steps > 0, steps, np.nan))
    return float(np.nanmean(ratios)) if np.isfinite(ratios).any() else np.nan
