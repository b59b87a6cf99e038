"""A model as it was read, which scores rows in its place and is checked against it."""

import warnings
from contextlib import suppress
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.columns import Categories, Numbers
from whybox.core.errors import ModelError
from whybox.core.table import SparseTable, Table
from whybox.methods.protocol import Problem, Unscored
from whybox.models.adapter import Scorer
from whybox.models.form import Form, refusal
from whybox.trees.cells import LEVELS, Cells

FIRST_ROWS = 256  # of the background, and of the first batch
KIND_ROWS = 8  # for each kind of cell in each column; a smaller batch needs one
SAMPLE_STEP = 127
BATCH_CELLS = 2**23


class Rows(NamedTuple):
    """A table as the model's parts see it. A part that the model lacks has no columns."""

    table: Table
    matrix: Floats  # (rows, features) of the trees
    terms: Floats  # (rows, terms, margins)
    margins: Any  # (rows, margins), if scored


class Replica:
    """Asks the model about the first rows, each new kind of cell, and a running sample.

    Threads may race on the counts: some rows are then checked that need not be.
    """

    def __init__(self, form: Form, problem: Problem) -> None:
        self.form, self.model, self.fault = form, problem.model, ""
        columns = problem.background.schema.columns
        self.width = max(len(columns), form.trees.input_width if form.trees else 0)
        levels = [len(each.levels) if isinstance(each, Categories) else 0 for each in columns]
        self.given = Cells(np.array(levels))
        trees = form.trees.ensemble if form.trees else None
        self.encoded = Cells(np.zeros(trees.n_features if trees else 0, int), trees)
        self.scale = 0.0  # no partial sum of the trees is larger
        if trees:
            leaves = np.abs(trees.value).max(axis=1) * (trees.left < 0)
            self.scale = np.abs(trees.base).max() + np.maximum.reduceat(leaves, trees.roots).sum()
        self.margins = form.n_margins
        self.seen, self.first_rows = 0, 0
        self._probe(problem)
        self.first_rows = FIRST_ROWS

    def encode(self, table: Table, scored: bool = False) -> Rows:
        trees, terms, count = self.form.trees, self.form.terms, len(table)
        matrix = inputs = None
        if trees and not self.model.steps:
            matrix = trees.encode_table(table)
        if matrix is None or terms:
            inputs = self.model.transform(table.native())
        if matrix is None:
            matrix = trees.encode(inputs) if trees else np.empty((count, 0))
        own = terms.encode(inputs) if terms else np.empty((count, 0, self.margins))
        margins = trees.ensemble.predict(matrix) if trees and scored else 0.0
        if terms and scored:
            margins = margins + own.sum(axis=1) + terms.base
        return Rows(table, matrix, own, margins)

    def background(self, problem: Problem) -> Rows:
        """In batches, since a pipeline may make the rows far wider than the trees need them."""
        table, step = problem.background, max(1, BATCH_CELLS // self.width)
        parts = [
            self._checked(table[start : start + step], problem.score)[0][1:]
            for start in range(0, len(table), step)
        ]
        self.first_rows = FIRST_ROWS
        return Rows(table, *map(np.concatenate, zip(*parts, strict=True)))

    def score(self, batch: Unscored) -> tuple[Rows, Floats, Ints]:
        """The rows, their (rows, targets) predictions, and the targets."""
        rows, scores = self._checked(batch.rows, batch.scorer)
        if self.form.check_rows:
            self.form.check_rows(batch.rows)
        targets = batch.targets
        if targets is None:
            targets, best = scores.argmax(axis=1)[:, None], np.sort(scores)[:, -2:]
            tied = np.flatnonzero(best[:, -1] - best[:, 0] <= self.form.tolerance * abs(best[:, 0]))
            if len(tied):  # the model's own rounding decides what it predicts
                targets[tied, 0] = _ask(batch.scorer, batch.rows[tied]).argmax(axis=1)
        if scores.shape[1] > 1 or targets.shape[1] > 1:
            scores = np.take_along_axis(scores, targets, axis=1)
        return rows, scores, targets

    def _checked(self, table: Table, scorer: Scorer, every: bool = False) -> tuple[Rows, Floats]:
        try:
            rows, form = self.encode(table, scored=True), self.form
        except Exception:  # a pipeline's steps may raise anything
            _ask(scorer, table)  # the model refuses such cells too, and says why
            raise
        scores = form.scores(rows.margins)

        chosen, wanted = np.zeros(len(table), bool), KIND_ROWS if len(table) >= KIND_ROWS else 1
        if every or not isfinite(scores.sum()):
            chosen[:] = True
        if wanted > 1:
            chosen[: self.first_rows], self.first_rows = True, 0
        chosen[(-self.seen - 1) % SAMPLE_STEP :: SAMPLE_STEP] = True
        self.seen += len(chosen)
        encoded, given = self.encoded.choose(rows.matrix, wanted, chosen), self.given.counts
        if not isinstance(table, SparseTable):
            given = self.given.choose(table.matrix, wanted, chosen)
        if np.count_nonzero(chosen):
            self._compare(rows, chosen, _ask(scorer, table[chosen]))
            self.encoded.counts, self.given.counts = encoded, given
        if self.fault:  # for good: a second try might not meet the row that showed it
            raise refusal(self.fault, depth=1)
        return rows, scores

    def _compare(self, rows: Rows, chosen: Bools, theirs: Floats) -> None:
        """Allow the gap that the model's rounding of its margins could make."""
        form, margins = self.form, rows.margins[chosen]
        sizes = self.scale + np.abs(margins) + np.abs(rows.terms[chosen]).sum(axis=1)
        ours = form.scores(margins)
        allowed = form.tolerance * (np.abs(ours) + (form.link is not None))
        for shift in np.eye(self.margins)[:, None] * (form.tolerance * sizes):
            allowed += np.maximum(*(abs(form.scores(margins + s) - ours) for s in (shift, -shift)))
        if not (np.abs(ours - theirs) <= allowed).all():
            self.fault = (
                f"The parts read from this {type(self.model.final).__name__} differ from its own "
                f"scores by {np.abs(ours - theirs).max():.3g}"
            )

    def _probe(self, problem: Problem) -> None:
        """Check now, on rows made for it, the kinds of cell that requests will bring."""
        table, trees = problem.background, self.form.trees
        if not problem.has_background:
            self._checked(table[:FIRST_ROWS], problem.score, every=True)
        if trees is None or self.model.steps or isinstance(table, SparseTable):
            return
        rng, nodes = np.random.default_rng(0), trees.ensemble
        full = table.matrix[rng.integers(len(table), size=LEVELS)]
        splits = rng.permutation(np.flatnonzero(nodes.left >= 0)[:: len(nodes.left) // 4096 + 1])
        players, holed = trees.player[nodes.feature[splits]], np.zeros(full.shape, bool)
        for place, column in enumerate(table.schema.columns):
            if isinstance(column, Categories) and column.levels:
                full[:, place] = np.arange(LEVELS) % len(column.levels)
                holed[:, place] = isinstance(column.dtype, pd.CategoricalDtype)
            elif isinstance(column, Numbers) and column.dtype in ("f4", "f8", "i4", "i8"):
                own = nodes.threshold[splits[players == problem.players.of_column[place]]]
                full[:, place] = rng.permutation(_around(own, column.dtype))
                holed[:, place] = column.dtype.kind == "f"
        gaps = np.where(holed & (rng.random(full.shape) < 0.3), np.nan, full)[: LEVELS // 2]
        for matrix in (full, gaps):
            # A model may refuse such cells, as it then will in a request.
            with suppress(ModelError), warnings.catch_warnings(action="ignore"):
                self._checked(Table(table.schema, matrix), problem.score, every=True)


def _around(thresholds: Floats, dtype: Any) -> Floats:
    """`LEVELS` numbers of a type: some usual ones, then those on and beside thresholds."""
    sizes = np.abs(thresholds)
    at = thresholds[(sizes > 1e-30) & (sizes < (2**31 - 1 if dtype.kind == "i" else 1e30))]
    single = at.astype(np.float32)
    beside = [at + 1] if dtype.kind == "i" else [np.nextafter(x, np.inf) for x in (at, single)]
    return np.resize(np.append([0, -1, 1], np.transpose([at, *beside])), LEVELS).astype(dtype)


def _ask(scorer: Scorer, table: Table) -> Floats:
    if not isinstance(table, SparseTable):
        return scorer(table.matrix)
    scorer.rows += len(table)
    return scorer.model.score_inputs(scorer.model.transform(table.native()))
