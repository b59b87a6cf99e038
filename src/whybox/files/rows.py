"""One file's rows, as frames with the same columns and types in every chunk."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa

from whybox.core.containers import in_chunks
from whybox.core.errors import InputError
from whybox.files import parse
from whybox.files.convert import Reader
from whybox.files.formats import Source

CHUNK_CELLS = 2**22
MOST_HELD_CELLS = 32_000_000


def chunk_rows(width: int) -> int:
    return max(1, CHUNK_CELLS // width)


@dataclass(frozen=True)
class FileRows:
    """One file's rows."""

    source: Source
    columns: Mapping[str, str | None]  # the file's name for each; None if no model reads it
    readers: Mapping[str, Reader]
    ids: Sequence[str]

    def __len__(self) -> int:
        return self.source.rows

    @property
    def most_held(self) -> int:
        return MOST_HELD_CELLS // len(self.columns)

    def chunks(self, size: int | None = None, start: int = 0) -> Iterator[pd.DataFrame]:
        """Frames of `size` rows from `start` on, indexed by the ids, or else by position."""
        size = size or chunk_rows(len(self.columns))
        held = [own for own in self.columns.values() if own is not None]
        for parts in in_chunks(self.source.tables(held, size, start), size):
            frames = []
            for _, alike in groupby(parts, lambda part: part.schema):  # a folder's files may differ
                frames.append(self._frame(pa.concat_tables(alike), start))
                start += len(frames[-1])
            yield frames[0] if len(frames) == 1 else pd.concat(frames)

    def whole(self) -> pd.DataFrame:
        if len(self) > self.most_held:
            raise InputError(
                f"{self.source.path} has {len(self):,} rows, and at most {self.most_held:,} of "
                "this width are held in memory. Give a sample of it."
            )
        return pd.concat(self.chunks())

    def sample(self, seed: int) -> pd.DataFrame:
        """All the rows if they can be held, and else as many as can, from across the file."""
        if len(self) <= self.most_held:
            return self.whole()
        random = np.random.default_rng(seed)
        parts, wanted, left = [], self.most_held, len(self)
        for chunk in self.chunks():
            left -= len(chunk)
            count = random.hypergeometric(len(chunk), left, wanted) if wanted else 0
            wanted -= count
            parts.append(chunk.iloc[np.sort(random.choice(len(chunk), count, replace=False))])
        return pd.concat(parts)

    def _frame(self, table: pa.Table, start: int) -> pd.DataFrame:
        index = pd.RangeIndex(start, start + len(table))
        series = {name: self._read(name, table, index) for name in self.columns}
        frame = pd.DataFrame(series, copy=False)
        if not self.ids:
            return frame
        unnamed = [None if name.startswith("__index_level_") else name for name in self.ids]
        return frame.set_index(list(self.ids)).rename_axis(unnamed)

    def _read(self, name: str, table: pa.Table, index: pd.RangeIndex) -> pd.Series:
        if self.columns[name] is None:
            return pd.Series(np.nan, index)
        reader, values = self.readers[name], table[self.columns[name]].combine_chunks()
        read = partial(reader.read, notation=self.source.notation, is_text=self.source.is_text)
        try:
            array = read(values)
        except pa.ArrowInvalid as error:
            place = parse.first_failure(values, read)
            units = " If that row holds units, delete it." if index[place] == 0 else ""
            raise InputError(
                f"Row {index[place] + 1:,} of {self.source.path} has {values[place].as_py()!r} in "
                f"column {name!r}, {_remedy(reader.kind, str(values[place]))}.{units}"
            ) from error
        except pa.ArrowNotImplementedError as error:
            raise InputError(
                f"Column {name!r} is {values.type} in {self.source.path}, and {reader.kind} in "
                "the other file. Give it one type in both."
            ) from error
        return pd.Series(
            array, index, dtype=object if array.dtype == "object" else None, copy=False
        )


def _remedy(kind: pa.DataType, cell: str) -> str:
    if cell.rstrip().endswith("%"):
        return "and a model may take 5% as 5 or as 0.05. Write the numbers that it takes"
    if pa.types.is_temporal(kind) and re.fullmatch(r"\d{5}([.,]\d+)?", cell.strip()):
        return "which may be a spreadsheet's count of days. Format the whole column as dates"
    if pa.types.is_temporal(kind):
        return (
            "which is no date, or leaves its order of day, month and year in doubt. Mend it, or "
            "pass --date-format (such as '%d/%m/%Y') or --categorical (for a column of labels)"
        )
    if kind == parse.BOOLEAN:
        return "which is neither true nor false. Mend it, or name it with --missing"
    return (
        "which is not a number as the rest of the file writes them. Mend it, or pass --missing "
        "(for no value), --categorical (for a column of labels) or --decimal"
    )
