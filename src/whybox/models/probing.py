"""Finding out by trial which inputs the outputs of a pipeline step come from.

Trials cannot show that a step never mixes columns, since it may do so in rare rows. So they either
check a declaration, or find the columns without which a step can be run for good.
"""

import warnings
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Bools
from whybox.core.containers import has_names
from whybox.core.table import Table, positions
from whybox.models.form import refusal
from whybox.models.sources import Sources

MOST_PROBED = 2_000
MOST_MIXED = 8  # past this, sampling inside a model is no faster than calling it


def probed(step: Any, rows: Any, combined: Sequence[Hashable]) -> Sources:
    """The sources of a step that is said to work column by column, but for the `combined` ones.

    One call takes copies of the rows, each with half of the columns shuffled. An output must
    follow one column through all of them.
    """
    table = Table.of(rows)
    count, width = len(table), len(table.schema.columns)
    if width > MOST_PROBED:
        raise refusal(f"A declared pipeline step is checked on at most {MOST_PROBED:,} columns")
    unit, together = np.arange(width), positions(combined, table.schema.labels, "The step")
    unit[together] = min(together, default=0)
    bits = unit >> np.arange(width.bit_length())[:, None] & 1 > 0
    masks = np.vstack([np.zeros(width, bool), bits, ~bits])
    cycle, order = np.random.default_rng(0).permutation(count), np.arange(count)
    order[cycle] = np.roll(cycle, 1)
    mixed = np.where(masks[:, None], table.matrix[order], table.matrix).reshape(-1, width)
    given = step.transform(table.schema.decode(mixed))
    outputs = Table.of(given)
    copies = outputs.matrix.reshape(len(masks), count, -1)

    def differ(expected: Any) -> Bools:  # (outputs, masks)
        return ((copies != expected) & ~(np.isnan(copies) & np.isnan(expected))).any(axis=1).T

    fits = ~(differ(copies[0]) @ ~masks | differ(copies[0][order]) @ masks)
    if not fits.any(axis=1).all():
        raise refusal(
            f"The pipeline step {type(step).__name__} is declared to work column by column, but "
            f"its output {outputs.schema.names[fits.any(axis=1).argmin()]!r} mixes columns",
            "Make that output in a step of its own, without the declaration",
            depth=3,
        )
    # An output that never moved, such as a rare dummy, fits every column. Its name may tell, if
    # names tell the truth about the others. Arrays have only their places for names.
    still, named = fits.all(axis=1), _namesakes(outputs.schema.names, table.schema.names)
    told = named.any(axis=1)
    trusted = has_names(given) or (len(fits) == width and still.mean() <= 0.5)
    if trusted and (named & fits).any(axis=1)[told].all():
        named[:, together] = named[:, together].any(axis=1, keepdims=True)
        fits[still & told] = named[still & told]
    return Sources(fits)


def _namesakes(outputs: list[str], inputs: list[str]) -> Bools:
    """(outputs, inputs): the input of the same name, or else those that begin it, as in job_3."""
    ours, theirs = np.array(outputs)[:, None], np.array(inputs)
    same = ours == theirs
    begins = np.char.startswith(ours, np.char.add(theirs, "_"))
    return np.where(same.any(axis=1, keepdims=True), same, begins)


@dataclass(frozen=True, eq=False)
class Narrowed:
    """A step that is shown only the columns that it needs, so that it cannot use others unseen."""

    step: Any
    needed: list[Hashable]
    kept: list[Hashable]  # those of them that it hands on unchanged
    outputs: list[Hashable]
    sources: Sources

    def transform(self, rows: pd.DataFrame) -> pd.DataFrame:
        with suppress(AttributeError, KeyError):
            made = self.step.transform(rows[self.needed].copy())
            if made[self.kept].equals(rows[self.kept]):
                return pd.concat([made, rows.drop(columns=self.needed)], axis=1)[self.outputs]
        name = type(self.step).__name__
        raise refusal(f"The pipeline step {name} mixes other columns in rare rows than in most")


class Sealed:
    """A cell that can be handed on, but not computed with or compared."""

    def __eq__(self, other: object) -> bool:
        raise RuntimeError  # pandas takes a TypeError for "not equal"

    def __hash__(self) -> int:
        raise RuntimeError


def narrowed(step: Any, rows: Any) -> Narrowed | None:
    """For a step that picks a few columns of a frame by name, and hands on or drops the rest."""
    if not isinstance(rows, pd.DataFrame):
        return None
    # The step is the caller's code, and may fail in any way on what it is given here.
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        whole, needed = step.transform(rows.copy()), []
        for name in rows:
            if not _gives(step, rows.drop(columns=name), whole.drop(columns=name, errors="ignore")):
                needed.append(name)
            if len(needed) > MOST_MIXED:
                return None
        others = [name for name in rows if name not in needed]
        handed = [name for name in whole if name in others]
        # Fillers show up a step that looks at whatever columns there are, as a count of gaps does.
        for filler in (Sealed(), np.nan, 0.0, 1e30, -1e30):
            filled = rows.copy()
            filled[others] = filler
            made = step.transform(filled)
            is_kept = (
                cell is filler or repr(cell) == repr(filler) for cell in made[handed].iloc[0]
            )
            if not (all(is_kept) and made.drop(columns=handed).equals(whole.drop(columns=handed))):
                return None
        kept = _kept(step, rows[needed])
        reads = rows.columns.isin(needed)
        sources = [rows.columns == name if name in handed + kept else reads for name in whole]
        narrow = Narrowed(step, needed, kept, list(whole), Sources(np.array(sources)))
        return narrow if _gives(narrow, rows, whole) else None
    return None


def _kept(step: Any, rows: pd.DataFrame) -> list[Hashable]:
    """The columns that a step leaves alone, also when one of them has an extreme value."""
    extremes = (rows.assign(**{name: size}) for name in rows for size in (0, 10**18, -(10**18)))
    with suppress(Exception):
        made = step.transform((tried := pd.concat([rows, *extremes], ignore_index=True)).copy())
        return [name for name in rows if name in made and made[name].equals(tried[name])]
    return []


def _gives(step: Any, rows: pd.DataFrame, expected: pd.DataFrame) -> bool:
    with suppress(Exception):
        return step.transform(rows.copy()).equals(expected)
    return False
