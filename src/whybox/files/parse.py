"""Cells of text as numbers, booleans and dates. A cell that could mean two things is refused."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from whybox.files.notation import Notation

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None")
BOOLEAN, INTEGER, NUMBER, TEXT = pa.bool_(), pa.int64(), pa.float64(), pa.string()
DATE, INSTANT = pa.timestamp("us"), pa.timestamp("us", "UTC")

# A column that is mostly like this holds dates or numbers, whether or not they can be read.
LOOKS = {
    DATE: r"^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[ -]\pL{3,9}[ -]\d{2,4}|\pL{3,9} \d\d?, \d{4})\b",
    NUMBER: r"^[-+−(]?\p{Sc}?\.?\pN[\pN.,'’\pZ]*([eE][-+]?\d+)?[%)\p{Sc}]?$",
}
CODE = r"^(0\d+|\d{19,})$"  # digits that a number would not give back, as in a zip code


def without_missing(cells: pa.Array, marks: tuple[str, ...]) -> pa.Array:
    return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(marks)), None, cells)


def trimmed(cells: pa.Array, notation: Notation) -> pa.Array:
    """Cells ready to be parsed: no spaces around them, and null where they are missing."""
    return without_missing(pc.utf8_trim_whitespace(cells), MISSING + notation.missing)


def as_kind(cells: pa.Array, kind: pa.DataType, notation: Notation) -> pa.Array:
    """Trimmed cells as `kind`. Raises ArrowInvalid if one of them is no such thing."""
    if pa.types.is_temporal(kind):
        return _dates(cells, kind, notation.date_format)
    if kind != BOOLEAN and notation.decimal:
        cells = _ungrouped(cells, notation.decimal)
    return cells.cast(kind)


def kind_of(cells: pa.Array, notation: Notation) -> pa.DataType:
    """The narrowest type that holds all of these trimmed cells."""
    kinds = [INTEGER, NUMBER, BOOLEAN, DATE, INSTANT]
    if count(cells[:100], "^0[xX]"):  # Arrow would read these codes as hexadecimal
        return TEXT
    for kind in kinds:
        # Arrow goes on to the last cell after a failure, so a few cells are tried first.
        if _parses(cells[:20], kind, notation) and _parses(cells, kind, notation):
            return kind
    return TEXT


def count(cells: pa.Array, pattern: str) -> int:
    return pc.match_substring_regex(cells, pattern).true_count


def first_failure(cells: pa.Array, read: Callable[[pa.Array], object]) -> int:
    """The position of the first cell for which `read` raises ArrowInvalid."""
    low, high = 0, len(cells)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            read(cells[low:middle])
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low


def _parses(cells: pa.Array, kind: pa.DataType, notation: Notation) -> bool:
    try:
        as_kind(cells, kind, notation)
    except pa.ArrowInvalid:
        return False
    return True


def _ungrouped(cells: pa.Array, decimal: str) -> pa.Array:
    mark = rf"[{',' if decimal == '.' else '.'}'’\pZ]"
    grouped = pc.match_substring_regex(
        cells, rf"^[-+]?[1-9]\d?\d?({mark}\d{{3}})+([{decimal}]\d*)?$"
    )
    cells = pc.if_else(grouped, pc.replace_substring_regex(cells, mark, ""), cells)
    if count(cells, mark):
        raise pa.ArrowInvalid("Digits are not grouped in thousands")
    return pc.replace_substring(cells, decimal, ".")


def _dates(cells: pa.Array, kind: pa.DataType, date_format: str | None) -> pa.Array:
    """Dates in the stated format, or else in ISO 8601."""
    if date_format is None:
        return cells.cast(kind)
    stated = pc.strptime(cells, date_format, "us", error_is_null=True)
    others = pc.if_else(stated.is_null(), cells, None)
    return pc.coalesce(stated.cast(kind), others.cast(kind))
