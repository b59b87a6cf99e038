"""Draws and scores the samples that all rows share."""

from typing import NamedTuple

import numpy as np

from whybox.core.arrays import Bools, Floats
from whybox.methods.lime.rare import find_boxes, scouts
from whybox.methods.lime.terms import Term
from whybox.shapley.background import Score
from whybox.shapley.idle import IdleTrial, slack_of

SCOUTS = 20  # one sample in this many
SMALLEST = 1e-12  # quantile


class Drawn(NamedTuple):
    keys: Floats  # (terms, samples)
    scores: Floats  # (samples, outputs)
    weights: Floats  # (samples,): below 1 where more were drawn than LIME would draw
    idle: Bools  # (terms,): no sample's score depends on it


def draw(terms: list[Term], score: Score, count: int, seed: int) -> Drawn:
    """Draw as LIME does, then up to as many again where the output is rare and large."""
    rng, plain = np.random.default_rng(seed), count - count // SCOUTS
    quantiles = np.hstack([rng.random((len(terms), plain)), scouts(rng, len(terms), count - plain)])
    keys, rows = _at(terms, quantiles)
    scores = score(rows)
    middle, slack = np.median(scores[:plain], axis=0), slack_of(scores)
    spread = np.maximum(scores[:plain].std(axis=0), slack + 1e-12 * np.ptp(scores, axis=0) + 1e-300)

    def oddness(found: Floats) -> Floats:
        return np.max(np.abs(found - middle) / spread, axis=1)

    boxes = find_boxes(lambda at: oddness(score(_at(terms, at)[1])), quantiles, oddness(scores))
    of_column = np.empty(rows.shape[1], np.intp)
    for place, term in enumerate(terms):
        of_column[term.columns] = place
    trial = IdleTrial(score, of_column, slack, np.ones(len(terms), bool), left=2**62)
    trial.shuffle(rows, scores)

    # Scouts only show the way: their chances are too uneven for them to count.
    parts = [(quantiles[:, :plain], keys[:, :plain], scores[:plain])]
    each = max(count // max(len(boxes), 4), 1)
    for box in boxes:
        keys, rows = _at(terms, quantiles := box.draw(rng, len(terms), each))
        parts.append((quantiles, keys, scores := score(rows)))
        trial.idle = trial.idle & ~np.isin(range(len(terms)), list(box.cells))
        trial.shuffle(rows, scores)
    weights = [
        1 / sum((box.holds(at) * each / (plain * box.chance) for box in boxes), np.ones(len(found)))
        for at, _, found in parts
    ]
    keys, scores = np.hstack([part[1] for part in parts]), np.vstack([part[2] for part in parts])
    return Drawn(keys, scores, np.concatenate(weights), trial.idle)


def _at(terms: list[Term], quantiles: Floats) -> tuple[Floats, Floats]:
    """The keys, (terms, samples), and the rows, (samples, columns)."""
    keys = np.empty(quantiles.shape, np.float32)
    columns = np.empty((sum(len(term.columns) for term in terms), quantiles.shape[1]))
    for place, term in enumerate(terms):
        keys[place], columns[term.columns] = term.at(quantiles[place].clip(SMALLEST, 1 - SMALLEST))
    return keys, columns.T
