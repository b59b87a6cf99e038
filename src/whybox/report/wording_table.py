"""A user's own codes and sentences for reasons."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path
from string import Formatter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whybox.core.arrays import Ints
from whybox.core.errors import InputError, cause_of, listed
from whybox.report.rows import MOST_SHOWN_MEMBERS
from whybox.results.explanation import Explanation

HEADINGS = ("feature", "code", "text")


class Line(NamedTuple):
    names: tuple[str, ...]  # features or patterns
    code: str | None
    text: str
    missing: str = ""  # the text for a row that lacks the value


class Quote(NamedTuple):
    """A gap in a sentence, which each row fills."""

    what: str  # "cell", "effect" or "class"
    column: str = ""
    spec: str = ""


Sentence = list[str | Quote]


@dataclass(frozen=True, eq=False)
class WordingTable:
    """A code, a sentence and a family for each feature of an explanation."""

    codes: list[str | None]
    sentences: list[Sentence]
    if_missing: list[Sentence]  # empty where the usual sentence serves
    families: Ints  # (features,): numbered from 0

    @staticmethod
    def of(wording: Any, e: Explanation) -> "WordingTable":
        """Parsing is remembered, since a service asks with the same table for every row."""
        if isinstance(wording, str | PathLike):
            path = Path(wording)
            if not path.is_file():
                raise InputError(f"The wording file {path} does not exist. Check its name.")
            status = path.stat()
            lines = _read(path, status.st_ino, status.st_mtime_ns, status.st_size)
        elif isinstance(wording, pd.DataFrame):
            lines = _lines([wording.columns, *wording.astype("string").fillna("").to_numpy()])
        elif isinstance(wording, Mapping):
            items = tuple(wording.items())
            try:
                lines = _entries(items)
            except TypeError:  # lists, as JSON gives them, cannot be remembered
                lines = _entries.__wrapped__(items)
        else:
            raise InputError("wording cannot be used. Give a dict, a frame or a CSV file's path.")
        groups = tuple((name, tuple(members)) for name, members in e.record.groups.items())
        return _table(lines, tuple(e.feature_names), groups)


def own_value(columns: Sequence[str], spec: str = "") -> Sentence:
    """Quotes a feature's column, or a group's in brackets. Empty for a wide group."""
    if len(columns) == 1:
        return [Quote("cell", columns[0], spec)]
    if len(columns) > MOST_SHOWN_MEMBERS:
        return []
    parts: Any = [part for column in columns for part in (", ", Quote("cell", column, spec))]
    return ["(", *parts[1:], ")"]


@lru_cache(16)
def _entries(items: tuple[tuple[Any, Any], ...]) -> tuple[Line, ...]:
    lines = []
    for key, entry in items:
        match (None, entry) if isinstance(entry, str) else entry:
            case [code, *texts] if len(texts) in (1, 2) and all(isinstance(t, str) for t in texts):
                names = tuple(map(str, key if isinstance(key, tuple) else [key]))
                lines.append(Line(names, None if code is None else str(code), *texts))
            case _:
                raise InputError(f"The wording of {key!r} cannot be used. Give (code, sentence).")
    return tuple(lines)


@lru_cache(16)
def _read(path: Path, *_version: int) -> tuple[Line, ...]:
    try:
        text = path.read_text("utf-8-sig").splitlines(keepends=True) or [""]
        return _lines(csv.reader(text, delimiter=max(",;\t", key=text[0].count), strict=True))
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(
            f"The wording file {path} cannot be read ({cause_of(error)}). Save it as CSV in UTF-8."
        ) from None


def _lines(table: Iterable[Sequence[Any]]) -> tuple[Line, ...]:
    header, *rows = [[str(cell).strip() for cell in row] for row in table] or [[]]
    header = [name.lower() for name in header]
    if not {"feature", "text"} <= set(header):
        raise InputError(f"The wording has the columns {header}. Name them {listed(HEADINGS)}.")
    lines = []
    for row in filter(any, rows):
        if any(row[len(header) :]):
            raise InputError(f"The wording of {row[0]!r} has extra cells. Put its text in quotes.")
        cells = dict(zip(header, row, strict=False))
        feature, code, text, missing = (cells.get(name, "") for name in (*HEADINGS, "missing"))
        lines.append(Line((feature,), code or None, text, missing))
    return tuple(lines)


@lru_cache(16)
def _table(lines: tuple[Line, ...], features: tuple[str, ...], groups: Any) -> WordingTable:
    members = {name: (name,) for name in features} | dict(groups)
    columns = {column for name in features for column in members[name]}
    named: dict[str, Line] = {}
    for name, line in ((name, each) for each in lines for name in each.names):
        if named.setdefault(name, line) != line:
            raise InputError(f"The wording has two lines for {name!r}. Keep one.")
    patterns = sorted((name for name in named if "*" in name), key=lambda name: -len(name))
    found = {name: named.get(name) or named.get(_match(name, patterns)) for name in features}
    chosen = {name: line for name, line in found.items() if line and line.text.strip()}
    if unworded := [name for name in features if name not in chosen]:
        raise InputError(
            f"The wording has no sentence for {listed(unworded)}. Add them, or a line for '*'."
        )
    keys = [code or ((name,) if at == ("*",) else at) for name, (at, code, *_) in chosen.items()]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return WordingTable(
        [line.code for line in chosen.values()],
        [_sentence(line.text, name, members[name], columns) for name, line in chosen.items()],
        [_sentence(line.missing, name, members[name], columns) for name, line in chosen.items()],
        np.array([numbers[key] for key in keys]),
    )


def _match(name: str, patterns: list[str]) -> str:
    fits = (p for p in patterns if re.fullmatch(re.escape(p).replace(r"\*", ".*"), name, re.S))
    return next(fits, "*")


def _sentence(text: str, feature: str, own: Sequence[str], columns: set[str]) -> Sentence:
    try:
        pieces = list(Formatter().parse(text))
    except ValueError:
        raise InputError(f"The wording {text!r} has a lone brace. Double or close it.") from None
    parts: Sentence = []
    for words, field, given, _ in pieces:
        spec = given or ""
        special: dict[str, Sentence] = {
            "value": own_value(own, spec),
            "feature": [feature],
            "effect": [Quote("effect", spec=spec)],
        }
        parts.append(words)
        if field is None:
            continue
        if field in special and field in columns and (field, *own) != ("value", "value"):
            raise InputError(
                f"{{{field}}} in {text!r} could mean the column of that name. Write "
                f"{{column.{field}}} for the column, or else {{reason.{field}}}."
            )
        if quoted := special.get(field.removeprefix("reason.")):
            parts += quoted
        elif (column := field.removeprefix("column.")) in columns:
            parts.append(Quote("cell", column, spec))
        else:
            raise InputError(
                f"{{{field}}} in the sentence for {feature!r} quotes nothing. Name a column, or "
                "write {feature}, {effect} or, except for a wide group, {value}."
            )
    return parts
