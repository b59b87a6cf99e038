"""Faithfulness: hide features in the order that an explanation gives, and watch the model.

Deletion and preservation follow Rahnama et al.; keep and remove follow Lundberg et al.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.integrate import trapezoid

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.errors import InputError, listed
from whybox.core.masking import masked_rows
from whybox.evaluation.accuracy import accuracy_of
from whybox.evaluation.hiding import DRAWS, HIDINGS, drawn, filler
from whybox.evaluation.scored_rows import DrawnRows, Options, ScoredRows
from whybox.evaluation.sources import attributions
from whybox.explaining.prepare import NoBackgroundError, weighed
from whybox.models.adapter import Scorer

BLOCK_CELLS = 2**17  # attributions judged at a time; each becomes 86 cells of masks
PERCENTS = np.arange(5, 55, 5)
TENTHS = np.arange(11) / 10


@dataclass(frozen=True)
class Metric:
    keeps: bool  # whether the top features are the ones that stay, or the ones hidden
    sign: int  # order by this sign times the attribution, and take only that sign; 0: by size
    reads: str  # "change" in the output, the "output", or "accuracy"

    @property
    def fractions(self) -> Floats:
        return PERCENTS / 100 if self.reads == "change" else TENTHS

    def keep(self, values: Floats) -> Bools:
        """(rows, steps, features). Of tied features, the earlier column goes first."""
        features = values.shape[1]
        counts = np.rint(self.fractions * features)
        merit = values * self.sign if self.sign else np.abs(values)
        ranks = np.argsort(-merit, axis=1, kind="stable").argsort(axis=1)
        if self.sign:
            ranks[merit <= 0] = features
        return (ranks[:, None] < counts[:, None]) == self.keeps

    def area(self, curves: Floats) -> Floats:
        """Over percent for a change; else over fractions, and signed so that higher is better."""
        if self.reads == "change":
            return np.asarray(trapezoid(curves, PERCENTS))
        direction = (self.sign or 1) * (1 if self.keeps else -1)
        return direction * np.asarray(trapezoid(curves, TENTHS))


DEFINITIONS = {
    "deletion": Metric(False, 0, "change"),
    "preservation": Metric(True, 0, "change"),
    "keep_positive": Metric(True, 1, "output"),
    "keep_negative": Metric(True, -1, "output"),
    "keep_absolute": Metric(True, 0, "accuracy"),
    "remove_positive": Metric(False, 1, "output"),
    "remove_negative": Metric(False, -1, "output"),
    "remove_absolute": Metric(False, 0, "accuracy"),
}
METRICS = tuple(DEFINITIONS)


@dataclass(frozen=True, eq=False)
class Removal:
    scores: pd.DataFrame  # each row's area for each metric; a metric's value is its column's mean
    curves: pd.DataFrame  # metric, fraction, value


def oriented(scores: pd.DataFrame, own: Mapping[str, bool] | None = None) -> pd.DataFrame:
    """Columns of scores, with higher better in all. `own` says if that holds of other measures."""
    higher = {"preservation": False, **(own or {})}
    return scores * np.array([1 if higher.get(name, True) else -1 for name in scores.columns])


class Remover:
    """Scores any number of explanations of the same rows."""

    def __init__(
        self, scored: ScoredRows, y: Any, metrics: Sequence[str], hidings: Sequence[str], draws: int
    ) -> None:
        if not isinstance(draws, int | np.integer) or draws < 1:
            raise InputError(f"draws={draws!r} cannot be used. Give a count of background rows.")
        if scored.background is None:
            raise NoBackgroundError(
                "A hidden feature takes its values from a background, and none was given. Pass "
                "background= such rows as the training data; background=X uses the rows themselves."
            )
        background, weights = weighed(scored.reference, scored.options.weights)
        weights = np.ones(len(background)) if weights is None else weights
        places, self.shares = drawn(weights, draws, scored.options.seed)
        self.scored = scored
        self.metrics = {name: DEFINITIONS[name] for name in _among(metrics, METRICS, "metrics")}
        self.hidings = _among(hidings, HIDINGS, "hidings")
        self.accuracy = accuracy_of(scored, y)
        self.score = Scorer(scored.model, scored.reference.schema)
        used = {hiding for name in self.metrics for hiding in self._hidings_of(name)}
        self.fillers = {hiding: filler(hiding, background, weights, places) for hiding in used}

    def __call__(self, values: Floats) -> Removal:
        """A row with a missing or infinite attribution has no scores."""
        rows = np.flatnonzero(np.isfinite(values).all(axis=1))
        outputs = self._outputs(values, rows)
        curves: dict[str, tuple[Metric, Floats]] = {}
        for name, metric in self.metrics.items():
            by_hiding = {
                f"{name}_{hiding}": self._read(metric, outputs[name, hiding], rows)
                for hiding in self._hidings_of(name)
            }
            curves[name] = metric, np.mean(list(by_hiding.values()), axis=0)
            if metric.reads != "change":
                curves |= {part: (metric, curve) for part, curve in by_hiding.items()}
        scores = {name: metric.area(curve) for name, (metric, curve) in curves.items()}
        points = [
            (name, fraction, value)
            for name, (metric, curve) in curves.items()
            for fraction, value in zip(metric.fractions, pd.DataFrame(curve).mean(), strict=True)
        ]
        return Removal(
            pd.DataFrame(scores, self.scored.sample.index),
            pd.DataFrame(points, columns=["metric", "fraction", "value"]),
        )

    def _hidings_of(self, name: str) -> Sequence[str]:
        return ["mask"] if self.metrics[name].reads == "change" else self.hidings

    def _read(self, metric: Metric, outputs: Floats, rows: Ints) -> Floats:
        """(rows, steps, outputs) to each row's curve."""
        scored = self.scored
        if metric.reads == "accuracy":
            curves = np.full(outputs.shape[:2], np.nan)
            if len(rows):
                curves[rows] = self.accuracy(outputs[rows], rows)
            return curves
        curves = scored.explained(outputs)
        if metric.reads == "change":
            return np.abs(curves - scored.explained(scored.scores)[:, None])
        return curves

    def _outputs(self, values: Floats, rows: Ints) -> dict[tuple[str, str], Floats]:
        """For each metric and hiding, the model's (all rows, steps, outputs) scores."""
        width = self.scored.scores.shape[1]
        outputs = {
            (name, hiding): np.full((len(values), len(metric.fractions), width), np.nan)
            for name, metric in self.metrics.items()
            for hiding in self._hidings_of(name)
        }
        step = max(1, BLOCK_CELLS // values.shape[1])
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            keeps = {name: metric.keep(values[part]) for name, metric in self.metrics.items()}
            for hiding in self.fillers:
                names = [name for name in keeps if (name, hiding) in outputs]
                keep = np.concatenate([keeps[name] for name in names], axis=1)
                ends = np.cumsum([keeps[name].shape[1] for name in names])
                pieces = np.split(self._hidden(hiding, part, keep), ends[:-1], axis=1)
                for name, piece in zip(names, pieces, strict=True):
                    outputs[name, hiding][part] = piece
        return outputs

    def _hidden(self, hiding: str, rows: Ints, keep: Bools) -> Floats:
        """Scores under (rows, masks, features) masks. Metrics share many, which are scored once."""
        masks = keep.reshape(-1, keep.shape[2])
        # With nothing kept all rows are alike, and with everything kept the score is known.
        owners = np.where(masks.any(axis=1), np.repeat(rows, keep.shape[1]), rows[0])
        keys = np.hstack([owners[:, None].view(np.uint8), np.packbits(masks, axis=1)])
        _, first, again = np.unique(
            keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True
        )
        owners, masks = owners[first], masks[first]
        scores = self.scored.scores[owners]
        unknown = np.flatnonzero(~masks.all(axis=1))
        shares = self.shares / self.shares.sum() if hiding == "resample" else np.ones(1)
        step = max(1, self.score.batch_rows // len(shares))
        for start in range(0, len(unknown), step):
            part = unknown[start : start + step]
            own, kept = self.scored.table.matrix[owners[part]], masks[part]
            mixed = masked_rows(own[:, None], self.fillers[hiding](own, kept), kept[:, None])
            scores[part] = shares @ self.score(mixed).reshape(len(part), len(shares), -1)
        return scores[again].reshape(*keep.shape[:2], -1)


def removal_scores(
    model: Any,
    X: Any,
    values: Any,
    background: Any = None,
    *,
    y: Any = None,
    output: str = "auto",
    target: Any = None,
    categorical: Sequence[Hashable] = (),
    metrics: Sequence[str] = METRICS,
    hidings: Sequence[str] = HIDINGS,
    draws: int = DRAWS,
    seed: int = 0,
) -> Removal:
    """Deletion, preservation, and the keep and remove metrics of `values` on all rows of `X`.

    `whybox.compare` describes the arguments. Higher is better, except for preservation.
    """
    sample = DrawnRows.draw(X, None, seed)
    options = Options(output, target, categorical, seed)
    scored = ScoredRows.of(model, sample, background, options)
    return Remover(scored, y, metrics, hidings, draws)(
        attributions("values", values, scored).values
    )


def _among(chosen: Sequence[str], known: Sequence[str], option: str) -> list[str]:
    chosen = [chosen] if isinstance(chosen, str) else list(chosen)
    if not chosen or not set(chosen) <= set(known):
        raise InputError(f"{option}={chosen!r} cannot be used. Choose among {listed(known)}.")
    return list(dict.fromkeys(chosen))
