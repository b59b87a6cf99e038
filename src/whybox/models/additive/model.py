"""A whole model, pipeline included, as an intercept plus one term for each player."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.errors import UnsupportedModelError
from whybox.core.masking import masked_rows
from whybox.core.players import Players
from whybox.core.table import Table
from whybox.models.adapter import Model, Scorer
from whybox.models.additive.bayes import read_bayes
from whybox.models.additive.linear import read_linear
from whybox.models.additive.protocol import Owners, Summed, Terms
from whybox.models.additive.stumps import read_stumps
from whybox.models.pipeline import column_sources
from whybox.models.readers import read

BATCH_CELLS = 2**19
PROBE_ROWS = 64
ROUNDING = 1e-5  # of the terms' sizes: many models compute in single precision


@dataclass(frozen=True, eq=False)
class Additive:
    model: Model
    source: Terms
    batch_rows: int

    @classmethod
    def of(cls, score: Scorer, rows: Table, players: Players) -> "Additive":
        """Read the model behind `score`, and confirm the reading on some of `rows`."""
        model, sample = score.model, rows[:: -(-len(rows) // PROBE_ROWS)]
        source = _read(model, rows.schema.names, players)
        inputs = model.transform(sample.native())
        dense_inputs = 0 if hasattr(inputs, "toarray") else inputs.shape[1]
        cells = max(dense_inputs, len(players) * len(source.intercept))
        additive = cls(model, source, max(256, BATCH_CELLS // cells))
        additive._probe(score, sample, players)
        return additive

    @property
    def base(self) -> Floats:
        """(outputs,): the scores when every term is zero."""
        return self._fold(self.source.intercept)

    def terms(self, inputs: Any, scores: Floats) -> Floats:
        """(rows, players, outputs) for transformed rows, checked against the model's `scores`."""
        terms = self.source.by_player(inputs)
        totals = self._fold(np.einsum("rpo->ro", terms) + self.source.intercept)
        gaps = np.abs(totals - scores).max(1)
        suspect = ~(gaps <= ROUNDING * np.abs(scores).max(1))  # few: where large terms cancel
        sizes = np.abs(terms[suspect]).sum((1, 2)) + np.abs(self.source.intercept).sum()
        if not (gaps[suspect] <= ROUNDING * sizes).all():
            raise _refusal(
                self.model, f"its terms miss its {self.model.output} by {gaps.max():.3g}"
            )
        return self._fold(terms)

    def mean_terms(self, rows: Table) -> Floats:
        """(players, outputs)."""
        starts = range(0, len(rows), self.batch_rows)
        totals = [self._unchecked(rows[at : at + self.batch_rows]).sum(0) for at in starts]
        return np.sum(totals, axis=0) / len(rows)

    def _unchecked(self, rows: Table) -> Floats:
        return self._fold(self.source.by_player(self.model.transform(rows.native())))

    def _fold(self, array: Floats) -> Floats:
        """Naive Bayes scores both classes of a binary model: its margin is their difference."""
        return np.diff(array) if self.model.outputs.binary and array.shape[-1] == 2 else array

    def _probe(self, score: Scorer, sample: Table, players: Players) -> None:
        """On rows that mix two others, each term must be that of the row it came from."""
        keep = np.random.default_rng(0).random((len(sample), len(players))) < 0.5
        mixed = masked_rows(sample.matrix, sample.matrix[::-1], keep[:, players.of_column])
        found = self.terms(self.model.transform(sample.schema.decode(mixed)), score(mixed))
        whole = self._unchecked(sample)
        expected = np.where(keep[..., None], whole, whole[::-1])
        if not np.allclose(found, expected, ROUNDING, ROUNDING * np.abs(whole).max()):
            raise _refusal(self.model, "one feature's term changes with other features")


def _read(model: Model, names: list[str], players: Players) -> Terms:
    columns = read_bayes(model.final) or read_linear(model.final)
    if columns is None:
        return _read_trees(model, players)
    outputs = model.outputs
    if outputs.clipped or (outputs.classes and outputs.scale in ("probability", "prediction")):
        raise _refusal(model, f"only its own margin is a sum of terms, not its {model.output}")
    if len(columns.intercept) not in (outputs.width, len(outputs.labels)):
        raise _refusal(model, "its scores come from votes between pairs of classes")
    sources = column_sources(model.steps, names)
    return Summed(columns, Owners(players.of_column[sources], len(players)))


def _read_trees(model: Model, players: Players) -> Terms:
    try:
        reading = read(model)
    except UnsupportedModelError as error:
        raise _refusal(model, "it is no linear model, naive Bayes or readable stumps") from error
    if (stumps := read_stumps(reading, players)) is None:
        raise _refusal(model, "some of its trees split on more than one feature")
    return stumps


def _refusal(model: Model, reason: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"This {type(model.final).__name__} cannot be read as additive: {reason}. "
        "Use whybox.explain with method='auto', which takes any model."
    )
