"""Checks that each derived column of a form follows the players that it is said to depend on.

Scores cannot show this: a form with the wrong sources still predicts every row right.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.players import Players
from whybox.core.table import SparseTable, Table
from whybox.models.adapter import Model
from whybox.models.form import Form, refusal
from whybox.models.pipeline import rests_on_declaration
from whybox.models.probing import MOST_PROBED
from whybox.models.products import Products
from whybox.models.sources import Sources

MIXES = 64
LEAST_VALUES, MOST_VALUES = 3, 32  # tried in each column of a batch
STEP_CELLS = 2**18
ROUNDING = 1e-6  # of a column's size: steps may compute in single precision


def crosschecked(form: Form, model: Model, background: Table, players: Players) -> Form:
    """The form, with a check for later rows if it rests on the caller's word; or a refusal."""
    addends = form.terms.addends if form.terms else ()
    steps = [*model.steps, *(step for addend in addends for step in addend.steps)]
    if form.trees:
        steps += [step for block in form.trees.blocks for step in block.steps]
    if not (steps or any(isinstance(each.columns, Products) for each in addends)):
        return form  # its columns are taken by their places
    sample = background[:: -(-len(background) // MIXES)]
    check = Crosscheck(form, model, players, sample.matrix[::-1].copy())
    swapped = np.random.default_rng(0).random((len(sample), len(players))) < 0.5
    for part in check.parts(len(sample)):
        if check.strays(sample[part], swapped[part]):
            raise refusal(
                f"Some parts of this {type(model.final).__name__} change with other features than "
                "their own",
                "Give the columns in the order in which it was fitted",
                depth=3,
            )
    if not any(map(rests_on_declaration, steps)):
        return form
    check(background)
    return replace(form, check_rows=check)


@dataclass(frozen=True, eq=False)
class Crosscheck:
    form: Form
    model: Model
    players: Players
    others: Floats  # background rows with which to mix

    def __call__(self, rows: Table) -> None:
        """Try some values of each column. Rules for rare rows go by extremes, gaps and levels."""
        width = len(rows.schema.columns)
        if isinstance(rows, SparseTable) or width > MOST_PROBED:
            return
        count = min(max(STEP_CELLS // width**2, LEAST_VALUES), MOST_VALUES)
        picks = [_spread(column, count) for column in rows.matrix.T]
        chosen, player = np.concatenate(picks), self.players.of_column.repeat([*map(len, picks)])
        for part in self.parts(len(chosen)):
            swapped = player[part, None] == np.arange(len(self.players))
            if self.strays(rows[chosen[part]], swapped):
                raise refusal(
                    "A pipeline step that is declared to work column by column mixes columns in "
                    "rare rows",
                    "Make that output in a step of its own, without the declaration",
                    depth=3,
                )

    def parts(self, count: int) -> Iterator[slice]:
        trees = self.form.trees
        width = max(self.others.shape[1] * self.form.n_margins, trees.input_width if trees else 0)
        step = max(1, STEP_CELLS // width)
        return (slice(start, start + step) for start in range(0, count, step))

    def strays(self, rows: Table, swapped: Bools) -> bool:
        """Swap some players of each row with another row's: just their columns must go along."""
        ours, cells = rows.matrix, swapped[:, self.players.of_column]
        theirs = self.others[np.arange(len(ours)) % len(self.others)]
        mixed = [ours, theirs, np.where(cells, theirs, ours), np.where(cells, ours, theirs)]
        inputs = self.model.transform(rows.schema.decode(np.vstack(mixed)))
        parts = (part for part in (self.form.trees, self.form.terms) if part)
        return any(_strays(part.encode(inputs), part.sources, swapped) for part in parts)


def _strays(derived: Floats, sources: Sources, swapped: Bools) -> bool:
    before, after = derived.reshape(2, 2, len(swapped), sources.shape[0], -1)
    slack = ROUNDING * np.abs(np.nan_to_num(before, posinf=0, neginf=0)).max(axis=(0, 1))

    def differs(expected: Floats) -> Bools:  # (rows, derived)
        with np.errstate(invalid="ignore"):  # NumPy 1's isclose takes no array of tolerances
            close = (after == expected) | (np.abs(after - expected) <= slack)
        return ~(close | np.isnan(after) & np.isnan(expected)).all(axis=(0, 3))

    stays, goes = (sources @ swapped.T == 0).T, (sources @ ~swapped.T == 0).T
    return bool((stays & differs(before) | goes & differs(before[::-1])).any())


def _spread(column: Floats, count: int) -> Ints:
    """A row for each of at most `count` distinct values: the least, the greatest, a gap, others."""
    cells = np.where(np.isnan(column), np.inf, column)
    order = cells.argsort()
    firsts = order[np.append(True, cells[order[1:]] != cells[order[:-1]])]
    if len(firsts) <= count:
        return firsts
    return firsts[np.append(np.linspace(0, len(firsts) - 2, count - 1).astype(np.intp), -1)]
