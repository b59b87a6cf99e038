"""CSV and its kin: lines of cells with a separator between them."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from json import detect_encoding
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from whybox.core.errors import InputError
from whybox.files.formats.grid import HEAD_ROWS, TextTable, as_batch
from whybox.files.notation import Notation

TEXT = (".csv", ".tsv", ".txt")
SEPARATORS = "\t;|,"  # a tie goes to the first: text and numbers hold commas, but seldom tabs
BLOCK = 2**20  # characters
MOST_CELL_CHARACTERS = 2**24
UNIT = "\x1f"  # stands in for a separator of several characters


def open_csv(path: Path, notation: Notation, names: Sequence[str] = ()) -> TextTable:
    csv.field_size_limit(MOST_CELL_CHARACTERS)
    with _opened(path, notation) as file:
        head = list(islice(file, 3 * HEAD_ROWS))
    separator = (notation.separator or "").replace("\\t", "\t") or _separator(path, head)
    # A model whose columns' names start with a space was trained on cells that do.
    spaced = _is_spaced(head, separator) and not any(name.startswith(" ") for name in names)
    notation = replace(notation, separator=separator)
    return TextTable(path, notation, partial(_batches, path, notation, spaced), names)


@contextmanager
def _opened(path: Path, notation: Notation) -> Iterator[IO[str]]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as start:
            encoding = notation.encoding or detect_encoding(start.read(4))
        with opener(path, "rt", encoding=encoding, newline="") as file:
            yield file
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Name its encoding, as in --encoding cp1252 for a "
            "file from Windows, or save it as UTF-8."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Fetch it again.") from error


def _separator(path: Path, head: list[str]) -> str:
    """The one that cuts the most lines into one number of cells."""
    if path.name.lower().removesuffix(".gz").endswith(".tsv"):
        return "\t"
    if head and (stated := re.fullmatch(r'\W{0,2}sep=([^\w"])"?\W*', head[0])):
        return stated[1]

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in csv.reader(head, delimiter=separator) if len(row) > 1)
        return max(widths.values(), default=0)

    best = max(SEPARATORS, key=agreement)
    return best if agreement(best) else ","


def _is_spaced(head: list[str], separator: str) -> bool:
    """Whether a space follows every separator, or comes between one and a quote: `a, "b, c"`."""
    text, mark = re.sub(r'"([^"]|"")*"', '"x"', "".join(head)), re.escape(separator)
    is_usual = f"{separator} " in text and not re.search(rf"{mark}\S", text)
    return is_usual or bool(re.search(f'{mark} +"', text))


def _batches(path: Path, notation: Notation, spaced: bool) -> Iterator[pa.RecordBatch]:
    """Python's reader says what the file means. Arrow's, ten times as fast, takes plain blocks."""
    separator = notation.separator or ","
    with _opened(path, notation) as file:
        lines, done = list(islice(file, 3 * HEAD_ROWS)), 0
        lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
        width = 0
        while lines:
            batch = _plain(lines, separator, width, spaced) if width else None
            count = len(lines)
            if batch is None:
                rows, count = _records(path, lines, file, separator, spaced, done)
                batch, width = as_batch(rows), Counter(map(len, rows)).most_common(1)[0][0]
            yield batch
            lines, done = file.readlines(BLOCK + 2048 * width), done + count


def _plain(lines: list[str], separator: str, width: int, spaced: bool) -> pa.RecordBatch | None:
    """The cells, if each line has `width` of them and quotes only around whole ones."""
    text = "".join(lines)
    if len(separator.encode()) > 1 or text.startswith("\ufeff") or min(map(len, lines)) <= 2:
        return None
    mark = f"\\x{ord(separator):02x}"
    cell = rf'("([^"\r\n]|"")*"|[^"{mark}\r\n]*)'
    whole = rf"^({cell}[{mark}\r\n])*{cell}$"
    if '"' in text and (spaced or not pc.match_substring_regex(text, whole).as_py()):
        return None
    names, block = list(map(str, range(width))), text.encode()
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(block),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    columns = (column.combine_chunks() for column in table.columns)
    return pa.record_batch([pc.utf8_ltrim(c, " ") if spaced else c for c in columns], names)


def _records(
    path: Path, lines: list[str], rest: Iterable[str], separator: str, spaced: bool, done: int
) -> tuple[list[list[str]], int]:
    """The rows that start in `lines`, and their count of lines. The last may go on in `rest`."""
    given: Iterable[str] = chain(lines, rest)
    if len(separator) > 1:
        given = (line.replace(separator, UNIT) for line in given)
    mark = UNIT if len(separator) > 1 else separator
    reader = csv.reader(given, delimiter=mark, strict=True, skipinitialspace=spaced)
    rows: list[list[str]] = []
    while (start := reader.line_num) < len(lines):
        try:
            row = next(reader)
            if (more := reader.line_num - start - 1) and _swallows_rows(row, more, mark):
                raise csv.Error
        except csv.Error:
            raise InputError(
                f"Line {done + start + 1:,} of {path} has an open quote, or one inside a quoted "
                'cell. Close it, or write a quote inside a cell as "".'
            ) from None
        rows.append(row if mark == separator else [c.replace(UNIT, separator) for c in row])
    return rows, reader.line_num


def _swallows_rows(row: list[str], breaks: int, separator: str) -> bool:
    """Two stray quotes in one column make one valid cell of all the rows between them."""
    hidden = breaks * (len(row) - 1)
    return hidden > 3 and any(cell.count(separator) == hidden for cell in row)
