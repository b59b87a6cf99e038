"""What CSV files and workbooks share: a grid of text, with a header somewhere near its top."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whybox.core.arrays import Bools
from whybox.core.errors import InputError, listed
from whybox.files.names import gist
from whybox.files.notation import Notation

HEAD_ROWS = 30  # the header is looked for among these
NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?")
FIGURES = re.compile(r"[\W_]*\d[\d\W_T]*")  # a number, a date or a time
TOTAL = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)
MARKUP = re.compile(r"# |```|\x1a")  # a comment, a code fence, or the end of a DOS file

# An empty cell is "", and one past the end of its row is null.
Batches = Callable[[], Iterator[pa.RecordBatch]]


class TextTable:
    """The table in a grid. `rows` and `notes` are known once it has been read through."""

    is_text = True

    def __init__(
        self, path: Path, notation: Notation, batches: Batches, names: Sequence[str]
    ) -> None:
        self.path, self.notation, self._batches = path, notation, batches
        self.files = [path.absolute()]
        head = next(batches(), pa.record_batch([]))[: 2 * HEAD_ROWS]
        columns = (column.to_pylist() for column in head.columns)
        top = [[cell for cell in row if cell is not None] for row in zip(*columns, strict=True)]
        self._above = header_row(path, top, names)
        self._names = [cell.strip() for cell in top[self._above]]
        _check_header(path, self._names, self._above)
        self._named = max(place for place, name in enumerate(self._names) if name) + 1
        # Some programs end every row but the header with a separator.
        usual = min((len(row) for row in top[self._above + 1 :] if any(row)), default=0)
        self._longest = max(len(self._names), usual)
        self.schema = pa.schema([(n, pa.string()) for n in dict.fromkeys(self._names) if n])
        self.index: list[str] = []
        self.dtypes: dict[str, Any] = {}
        self.complete: set[str] = set()
        self.rows = 0
        self.notes: list[str] = []

    def tables(self, columns: Sequence[str], size: int, start: int = 0) -> Iterator[pa.Table]:
        counts = Counter(self._names)
        if twice := [name for name in columns if counts[name] > 1]:
            raise InputError(
                f"{self.path} has more than one column named {listed(twice)}. Keep one."
            )
        for table in self.as_written():
            for at in range(start, len(table), size):
                yield table.select(list(columns)).slice(at, size)
            start = max(0, start - len(table))

    def as_written(self) -> Iterator[pa.Table]:
        """All the named columns, in parts of the format's choosing."""
        places = {name: place for place, name in enumerate(self._names) if name}
        to_skip, rows, blank, last, gap = self._above + 1, 0, 0, None, False
        for batch in self._batches():
            batch, to_skip = batch[to_skip:], max(0, to_skip - len(batch))
            idle = self._hold_no_case(batch, gap)
            filled, gap = batch.filter(~idle) if idle.any() else batch, any(idle[-1:])
            blank += len(batch) - len(filled)
            if len(filled):
                self._check_widths(filled, rows)
                rows, last = rows + len(filled), filled[-1:]
                yield pa.table({name: filled.column(place) for name, place in places.items()})
        if last is not None:
            _check_last_row(self.path, [column[0].as_py() for column in last.columns])
        self.rows = rows
        skipped = {"above the header": self._above, "with no data in them": blank}
        self.notes = [
            f"Skipped {count:,} of the rows of {self.path.name}, {which}."
            for which, count in skipped.items()
            if count
        ]
        if not self._names[0]:
            self.notes.append(f"Left out the first column of {self.path.name}, which has no name.")

    def _hold_no_case(self, batch: pa.RecordBatch, after_gap: bool) -> Bools:
        """Blank rows, the header again, and notes: a cell of words alone, after a blank row."""
        first = min(next(j for j, name in enumerate(self._names) if name), batch.num_columns - 1)
        cells, lone = batch.column(first), np.ones(len(batch), bool)
        for place, column in enumerate(batch.columns):
            if place != first and not (lone := lone & ~_is_filled(column)).any():
                break
        idle = lone & ~_is_filled(cells)
        if self._named > first + 1:
            for row in np.flatnonzero(lone & ~idle):
                text, is_apart = cells[row].as_py().strip(), idle[row - 1] if row else after_gap
                idle[row] = bool(MARKUP.match(text)) or (is_apart and " " in text)
            for row in np.flatnonzero(pc.equal(cells, self._names[first]).fill_null(False)):
                again = [(column[row].as_py() or "").strip() for column in batch.columns]
                idle[row] = again[: self._named] == self._names[: self._named]
        return idle

    def _check_widths(self, batch: pa.RecordBatch, before: int) -> None:
        def refuse(wrong: Any, fault: str) -> None:
            if (wrong := np.asarray(wrong)).any():
                raise InputError(f"Row {before + wrong.argmax() + 1:,} of {self.path} {fault}.")

        quote = "put quotes around cells that hold the separator"
        width = batch.num_columns
        short = width < self._named or batch.column(self._named - 1).is_null()
        refuse(short, "has fewer cells than the header. Mend or delete it")
        for place in range(1, width):  # pandas writes its index first, with no name
            if place >= self._named or not self._names[place]:
                unnamed = f"has a value in column {place + 1}, which has no name"
                refuse(_is_filled(batch.column(place)), f"{unnamed}. Name the column, or {quote}")
        if width > self._longest:
            long = batch.column(self._longest).is_valid()
            refuse(long, f"has more cells than the others. Mend it, or {quote}")


def as_batch(rows: Sequence[Sequence[str]], filler: str | None = None) -> pa.RecordBatch:
    columns = list(zip_longest(*rows, fillvalue=filler)) or [(filler,) * len(rows)]
    return pa.record_batch(
        {str(j): pa.array(cells, pa.string()) for j, cells in enumerate(columns)}
    )


def header_row(path: Path, top: Sequence[Sequence[str]], names: Sequence[str]) -> int:
    """The row with the most of `names`, or else the first that looks like a header."""
    # An index column may have no name.
    widths = [any(row) + sum(bool(cell.strip()) for cell in row[1:]) for row in top]
    if not any(cell.strip() for row in top for cell in row):
        raise InputError(f"{path} is empty. Give a file with a header and at least one row.")
    full = [place for place, width in enumerate(widths) if 2 * width > max(widths)]
    wanted = set(map(gist, names))
    matches = [len(wanted & set(map(gist, top[place]))) if wanted else 0 for place in full]
    figures = [any(FIGURES.fullmatch(cell) for cell in top[place]) for place in full]
    # Notes can be half as wide as the table. Its header is then the last row of words before
    # figures, and is wider than the notes, or else they hold a figure.
    order = range(len(full))
    looks = (
        k
        for k in order[1:-1]
        if not figures[k]
        and (figures[k + 1] or all(figures[j] and widths[full[j]] < max(widths) for j in range(k)))
        and all(widths[full[j]] < widths[full[k]] + figures[j] for j in range(k))
        and widths[full[k]] == max(widths)
        and not _recurs(top, full[k])
    )
    likely = next(looks, 0)
    return full[max(order, key=lambda k: (matches[k], k == likely))]


def _recurs(top: Sequence[Sequence[str]], place: int) -> bool:
    """Whether a row has a cell twice, or one that its column has again, as no header does."""
    cells = [cell for cell in top[place] if cell]
    others = (row for other, row in enumerate(top) if other != place)
    return len(set(cells)) < len(cells) or any(
        a and a == b for row in others for a, b in zip(top[place], row, strict=False)
    )


def _check_header(path: Path, names: list[str], rows_above: int) -> None:
    numbers = [float(name.replace(",", ".")) for name in names if NUMBER.fullmatch(name)]
    in_order = all(a < b for a, b in pairwise(numbers))  # as years or column numbers are
    if not any(names) or (numbers and (rows_above or not in_order)):
        raise InputError(
            f"{path} starts with {listed(names, 4)}, which is no header. "
            "Put the columns' names in its first row, or pass --separator."
        )


def _check_last_row(path: Path, cells: list[str | None]) -> None:
    first = next(cell for cell in cells if cell and cell.strip())
    if TOTAL.fullmatch(first):
        raise InputError(f"The last row of {path} is a {first!r} row, not a case. Delete it.")


def _is_filled(column: pa.Array) -> Bools:
    return np.asarray(pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False))
