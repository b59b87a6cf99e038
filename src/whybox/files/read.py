"""The rows of the data and of the background, as frames with one set of columns and types."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from whybox.cli.expected import UNKNOWN, Expected, expected_by, width_of
from whybox.core.errors import InputError, listed
from whybox.files import parse
from whybox.files.convert import Reader, holds_text
from whybox.files.formats import Source, open_source
from whybox.files.infer import Survey
from whybox.files.notation import Notation
from whybox.models.adapter import input_names

CHUNK_CELLS = 2**22
MOST_HELD_CELLS = 32_000_000


@dataclass(frozen=True)
class Roles:
    """The columns that the user has named, by what they are for."""

    ids: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    outcomes: Sequence[str] = ()  # logged predictions, or true labels
    weights: str | None = None  # of the background's rows


@dataclass(frozen=True)
class FileRows:
    """One file's rows."""

    source: Source
    columns: Mapping[str, str]  # the file's name for each column of the frames
    readers: Mapping[str, Reader]
    ids: Sequence[str]

    def __len__(self) -> int:
        return self.source.rows

    @property
    def most_held(self) -> int:
        return MOST_HELD_CELLS // len(self.columns)

    def chunks(self, size: int | None = None) -> Iterator[pd.DataFrame]:
        """Frames indexed by the ids, or else by position from 0."""
        start = 0
        size = size or max(1, CHUNK_CELLS // len(self.columns))
        for table in self.source.tables(list(self.columns.values()), size):
            index = pd.RangeIndex(start, start + len(table))
            series = {name: self._read(name, table, index) for name in self.columns}
            frame = pd.DataFrame(series, copy=False)
            if self.ids:
                unnamed = [None if name.startswith("__index_level_") else name for name in self.ids]
                frame = frame.set_index(list(self.ids)).rename_axis(unnamed)
            start += len(table)
            yield frame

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

    def _read(self, name: str, table: pa.Table, index: pd.RangeIndex) -> pd.Series:
        reader, values = self.readers[name], table[self.columns[name]].combine_chunks()
        read = partial(reader.read, is_text=self.source.is_text)
        try:
            array = read(values)
        except pa.ArrowInvalid as error:
            place = parse.first_failure(values, read)
            raise InputError(
                f"Row {index[place] + 1:,} of {self.source.path} has {values[place].as_py()!r} in "
                f"column {name!r}, {_remedy(reader.kind)}."
            ) from error
        except pa.ArrowNotImplementedError as error:
            raise InputError(
                f"Column {name!r} is {values.type} in {self.source.path}, and {reader.kind} in "
                "the other file. Give it one type in both."
            ) from error
        return pd.Series(
            array, index, dtype=object if array.dtype == "object" else None, copy=False
        )


@dataclass(frozen=True)
class InputTables:
    data: FileRows
    background: FileRows | None
    features: list[str]
    outcomes: list[str]
    categorical: list[str]
    notes: list[str]
    weights: str | None

    def held(self, rows: FileRows, seed: int) -> pd.DataFrame:
        """All of `rows`, or past the limit a sample, which is noted."""
        frame = rows.sample(seed)
        if len(frame) < len(rows):
            self.notes.append(
                f"The set-up used {len(frame):,} rows, drawn at random from all {len(rows):,}."
            )
        return frame

    def reference(self, seed: int) -> tuple[pd.DataFrame | None, pd.Series | None]:
        """The background's rows and their weights. Only DATA itself is ever sampled."""
        if (rows := self.background) is None:
            return None, None
        is_data = rows.source.path.samefile(self.data.source.path)
        frame = self.held(rows, seed) if is_data else rows.whole()
        kept = [name for name in (*self.features, *self.outcomes) if name in frame]
        return frame[kept], frame[self.weights] if self.weights else None


def open_tables(
    data: Path, background: Path | None, notation: Notation, roles: Roles, model: Any
) -> InputTables:
    """Choose the columns, then read the files through once to settle each one's type."""
    source = open_source(data, notation)
    named = partial(_named, source)
    ids = named(roles.ids, "--id") or source.index
    outcomes = named(roles.outcomes, "The command")
    unwanted = [*ids, *outcomes, *source.index, *named(roles.drop, "--drop")]
    spare = [find_column(source.schema.names, roles.weights)] if roles.weights else []
    features = _features(source, model, unwanted, spare)
    declared = named(roles.categorical, "--categorical")
    columns = features | {name: name for name in (*outcomes, *ids)}
    categorical = [name for name, own in features.items() if own in declared]
    wordy = partial(_wordy, source, features, categorical, notation)
    expected = {} if model is None else expected_by(model, list(features), wordy)
    files = [(source, columns)]
    if background is not None:
        files.insert(0, _background(open_source(background, notation), features, outcomes))
    weights = None
    if roles.weights:
        weights = _weights(*files[0], roles.weights)
        expected = {weights: Expected("number")} | expected
    surveys = {
        name: Survey(
            name, notation, expected.get(name, UNKNOWN), own in ids, own in declared, model is None
        )
        for name, own in (files[0][1] | columns).items()
    }
    readers = _settle(files, surveys)
    notes = [note for file, _ in files for note in file.notes]
    notes += [note for survey in surveys.values() for note in survey.notes]
    if left := [n for n in source.schema.names if n not in {*unwanted, *spare, *features.values()}]:
        notes.insert(0, f"Left out {listed(left)}, which the model does not take.")
    reference = None if background is None else FileRows(*files[0], readers, ())
    rows = FileRows(source, columns, readers, ids)
    return InputTables(rows, reference, list(features), outcomes, categorical, notes, weights)


def find_columns(source: Source, wanted: Sequence[str], asker: str) -> list[str]:
    """The file's own names for `wanted`, which may differ in case, spaces and underscores."""
    names = source.schema.names
    found = {name: find_column(names, name) for name in wanted}
    if absent := [name for name, own in found.items() if own is None]:
        raise InputError(
            f"{asker} needs the column {listed(absent)}, but {source.path} has "
            f"{listed(names, 12)}. Add it, or correct the name."
        )
    return [own for own in found.values() if own is not None]


def find_column(names: Sequence[str], wanted: str) -> str | None:
    if wanted in names:
        return wanted
    alike = [name for name in names if _gist(name) == _gist(wanted)]
    return alike[0] if len(alike) == 1 else None


def _named(source: Source, given: Sequence[str], option: str) -> list[str]:
    """An option may be repeated, or list its columns with commas."""
    names = source.schema.names
    parts = ([each] if find_column(names, each) else each.split(",") for each in given)
    return list(dict.fromkeys(find_columns(source, list(chain(*parts)), option)))


def _gist(name: str) -> str:
    # The apostrophe is the one that keeps a name such as "=x" from being a formula.
    plain = unicodedata.normalize("NFKC", name).strip().removeprefix("'").casefold()
    return re.sub(r"[\s_]+", "_", plain)


def _features(
    source: Source, model: Any, unwanted: Sequence[str], spare: Sequence[str | None]
) -> dict[str, str]:
    """The file's name for each feature, in the model's order. Only a model can ask for `spare`."""
    names = input_names(model)
    if names is None:
        kept = [name for name in source.schema.names if name not in (*unwanted, *spare)]
        width = width_of(model)
        if not kept or width not in (None, len(kept)):
            raise InputError(
                f"{source.path} has {len(kept)} feature columns ({listed(kept)}), where "
                f"{width or 'some'} are needed. Name with --drop or --id only those that are not "
                "features, and keep the others in the order of training."
            )
        return {name: name for name in kept}
    taken = list(map(str, names))
    owns = find_columns(source, taken, "The model")
    if clash := [name for name in owns if name in unwanted]:
        raise InputError(f"The model takes {listed(clash)}. Do not give it another role.")
    # LightGBM records spaces as underscores; the file's spelling is then the true one.
    return {
        own if own.replace(" ", "_") == name else name: own
        for name, own in zip(taken, owns, strict=True)
    }


def _background(
    source: Source, features: Mapping[str, str], outcomes: Sequence[str]
) -> tuple[Source, dict[str, str]]:
    names = [*features, *(name for name in outcomes if find_column(source.schema.names, name))]
    return source, dict(zip(names, find_columns(source, names, "The background"), strict=True))


def _weights(source: Source, columns: dict[str, str], wanted: str) -> str:
    """The weights' name in the frames, which joins `columns` unless it is a feature's."""
    [own] = find_columns(source, [wanted], "--background-weights")
    name = next((name for name in columns if columns[name] == own), own)
    columns[name] = own
    return name


def _wordy(
    source: Source, features: Mapping[str, str], declared: Sequence[str], notation: Notation
) -> set[str]:
    """The features that are declared as categories, or hold text in the first rows."""
    found = set(declared)
    head = next(source.tables(list(features.values()), 1000), None)
    for name, values in zip(features, head.columns, strict=True) if head else ():
        if not holds_text(values.type):
            continue
        filled = parse.trimmed(values.combine_chunks().cast(parse.TEXT), notation).drop_null()
        numbers = parse.count(filled, rf"{parse.LOOKS[parse.NUMBER]}|(?i:^(true|false)$)")
        if not source.is_text or 2 * numbers < len(filled):
            found.add(name)
    return found


def _settle(
    files: Sequence[tuple[Source, dict[str, str]]], surveys: Mapping[str, Survey]
) -> dict[str, Reader]:
    for source, columns in files:
        for name, own in columns.items():
            surveys[name].meet(source, own)
    for source, columns in files:
        _survey(source, {own: surveys[name] for name, own in columns.items()})
    readers = {name: survey.reader() for name, survey in surveys.items()}
    for source, columns in files:  # a bad cell is reported now, not after hours of work
        doubtful = {n: own for n, own in columns.items() if surveys[n].may_fail(readers[n])}
        for _ in FileRows(source, doubtful, readers, ()).chunks() if doubtful else ():
            pass
    return readers


def _survey(source: Source, surveys: Mapping[str, Survey]) -> None:
    needed = [own for own, each in surveys.items() if each.needs(source.schema.field(own).type)]
    for table in source.tables(needed, max(1, CHUNK_CELLS // len(surveys))) if needed else ():
        for own in needed:
            surveys[own].add(table[own].combine_chunks(), source.is_text)
    if source.rows == 0:
        raise InputError(f"{source.path} has no rows. Give at least one.")


def _remedy(kind: pa.DataType) -> str:
    if pa.types.is_temporal(kind):
        return (
            "which is not a date such as 2024-01-31. Mend it, or pass --date-format "
            "(such as '%d/%m/%Y') or --categorical (for a column of labels)"
        )
    if kind == parse.BOOLEAN:
        return "which is neither true nor false. Mend it, or name it with --missing"
    return (
        "which is not a plain number. Mend it, or pass --decimal (for 1,5 or 1,234.5), "
        "--missing (for no value) or --categorical (for a column of labels)"
    )
