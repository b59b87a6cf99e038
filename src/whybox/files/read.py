"""The rows of the data and of the background, as frames with one set of columns and types."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from whybox.core.errors import InputError, listed
from whybox.files import parse
from whybox.files.convert import Reader
from whybox.files.dialect import settled
from whybox.files.formats import Source, open_source
from whybox.files.formats.grid import TextTable
from whybox.files.infer import Survey
from whybox.files.names import find_column, listed_in
from whybox.files.notation import Notation
from whybox.files.rows import FileRows, chunk_rows
from whybox.models.adapter import input_names
from whybox.models.expected import UNKNOWN, Expected, Glimpse, expected_by, width_of

Columns = dict[str, str | None]  # a file's own name for each column of the frames, if it has it


@dataclass(frozen=True)
class Roles:
    """The columns that the user has named, by what they are for."""

    ids: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    outcomes: Sequence[str] = ()  # logged predictions, or true labels
    weights: str | None = None  # of the background's rows


@dataclass(frozen=True)
class InputTables:
    data: FileRows
    background: FileRows | None
    features: list[str]
    outcomes: list[str]
    categorical: list[str]
    notes: list[str]
    weights: str | None

    @property
    def logged(self) -> str | list[str] | None:
        """The column of a log's predictions, or one for each class."""
        return self.outcomes[0] if len(self.outcomes) == 1 else self.outcomes or None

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
    taken = None if (given := input_names(model)) is None else list(map(str, given))
    hints = [*(taken or ()), *roles.ids, *roles.outcomes, *roles.drop, *roles.categorical]
    source = open_source(data, notation, hints)
    named = partial(_named, source)
    ids = named(roles.ids, "--id") or source.index
    outcomes = named(roles.outcomes, "The command")
    unwanted = [*ids, *outcomes, *source.index, *named(roles.drop, "--drop")]
    spare = [find_column(source.schema.names, roles.weights)] if roles.weights else []
    features = (
        _features(source, taken, unwanted)
        if taken
        else _all_but(source, model, [*unwanted, *spare])
    )
    declared = named(roles.categorical, "--categorical")
    categorical = [name for name, own in features.items() if own in declared]
    glimpse = Glimpse(categorical, partial(_first_cells, source, features))
    expected = {} if model is None else expected_by(model, list(features), glimpse)
    needed = [name for name in features if expected.get(name, UNKNOWN).kind != "unused"]
    _require(source, features, needed, "The model")
    columns = features | {name: name for name in (*outcomes, *ids)}
    files = [(source, columns)]
    if background is not None:
        other = open_source(background, notation, list(features))
        names = other.schema.names
        found = {name: find_column(names, name) for name in (*features, *outcomes)}
        _require(other, found, needed, "The background")
        files.insert(0, (other, {n: own for n, own in found.items() if own or n in features}))
    weights = None
    if roles.weights:
        weights = _weights(*files[0], roles.weights)
        expected = {weights: Expected("number")} | expected
    surveys = {
        name: Survey(name, expected.get(name, UNKNOWN), own in ids, own in declared, model is None)
        for name, own in (files[0][1] | columns).items()
    }
    notes = [note for file in files for note in _settle_dialect(*file, surveys)]
    readers = _settle(files, surveys)
    notes += [note for file, _ in files for note in file.notes]
    notes += [note for survey in surveys.values() for note in survey.notes]
    used = {*unwanted, *spare, *features.values()}
    if left := [name for name in source.schema.names if name not in used]:
        notes.insert(0, f"Left out {listed(left)}, which the model does not take.")
    reference = None if background is None else FileRows(*files[0], readers, ())
    rows = FileRows(source, columns, readers, ids)
    notes = list(dict.fromkeys(notes))  # DATA may be its own background
    return InputTables(rows, reference, list(features), outcomes, categorical, notes, weights)


def _require(source: Source, found: Columns, needed: Sequence[str], asker: str) -> None:
    if absent := [name for name in needed if found[name] is None]:
        raise InputError(
            f"{asker} needs the column {listed(absent)}, but {source.path} has "
            f"{listed(source.schema.names, 12)}. Add it, or correct the name."
        )


def _named(source: Source, given: Sequence[str], option: str) -> list[str]:
    """The file's own names for the columns that an option gives."""
    names = source.schema.names
    found = {name: find_column(names, name) for name in listed_in(given, names)}
    _require(source, found, list(found), option)
    return list(dict.fromkeys(filter(None, found.values())))


def _all_but(source: Source, model: Any, unwanted: Sequence[str | None]) -> Columns:
    kept = [name for name in source.schema.names if name not in unwanted]
    width = width_of(model)
    if not kept or width not in (None, len(kept)):
        raise InputError(
            f"{source.path} has {len(kept)} feature columns ({listed(kept)}), where "
            f"{width or 'some'} are needed. Name with --drop or --id only those that are not "
            "features, and keep the others in the order of training."
        )
    return {name: name for name in kept}


def _features(source: Source, taken: Sequence[str], unwanted: Sequence[str]) -> Columns:
    """In the model's order."""
    names = source.schema.names
    owns = [find_column(names, name) for name in taken]
    if clash := [name for name in owns if name in unwanted]:
        raise InputError(f"The model takes {listed(clash)}. Do not give it another role.")
    # A model may take both "age" and "Age", and the file must not give it one for the other.
    shared = {own for own, count in Counter(owns).items() if count > 1}
    owns = [None if own in shared and own != n else own for n, own in zip(taken, owns, strict=True)]
    # LightGBM records spaces as underscores; the file's spelling is then the true one.
    return {
        own if own and own.replace(" ", "_") == name else name: own
        for name, own in zip(taken, owns, strict=True)
    }


def _weights(source: Source, columns: Columns, wanted: str) -> str:
    """The weights' name in the frames, which joins `columns` unless it is a feature's."""
    own, *more = _named(source, [wanted], "--background-weights")
    if more:
        raise InputError(f"--background-weights names {wanted!r}. Give one column.")
    name = next((name for name in columns if columns[name] == own), own)
    columns[name] = own
    return name


def _first_cells(source: Source, features: Columns) -> dict[str, list[str]]:
    """Each feature's distinct cells in the first rows, as text."""
    present = {name: own for name, own in features.items() if own}
    head = max(islice(source.tables(list(present.values()), 1000), 2), key=len, default=None)
    columns = (values.combine_chunks().cast(parse.TEXT) for values in head.columns) if head else ()
    cells = (parse.trimmed(values, source.notation).drop_null().unique() for values in columns)
    return {name: each.to_pylist() for name, each in zip(present, cells, strict=False)}


def _settle_dialect(source: Source, columns: Columns, surveys: Mapping[str, Survey]) -> list[str]:
    if not isinstance(source, TextTable):
        return []
    parsed = {own for name, own in columns.items() if own and surveys[name].is_parsed}
    source.notation, notes = settled(source, parsed)
    return notes


def _settle(
    files: Sequence[tuple[Source, Columns]], surveys: Mapping[str, Survey]
) -> dict[str, Reader]:
    present = [(file, {n: own for n, own in columns.items() if own}) for file, columns in files]
    for source, columns in present:
        for name, own in columns.items():
            surveys[name].meet(source, own)
    for source, columns in present:
        _survey(source, {own: surveys[name] for name, own in columns.items()})
    readers = {name: survey.reader() for name, survey in surveys.items()}
    for source, columns in present:  # a bad cell is reported now, not after hours of work
        doubtful = {n: own for n, own in columns.items() if surveys[n].may_fail(readers[n])}
        for _ in FileRows(source, doubtful, readers, ()).chunks() if doubtful else ():
            pass
    return readers


def _survey(source: Source, surveys: Mapping[str, Survey]) -> None:
    needed = [own for own, each in surveys.items() if each.needs(source, own)]
    for table in source.tables(needed, chunk_rows(len(surveys))) if needed else ():
        for own in needed:
            surveys[own].add(table[own].combine_chunks(), source)
    if source.rows == 0:
        raise InputError(f"{source.path} has no rows. Give at least one.")
