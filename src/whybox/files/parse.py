"""Cells of text as numbers, booleans and dates. A cell that could mean two things is refused."""

import re
import unicodedata
from collections.abc import Callable
from itertools import product

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from whybox.core.errors import InputError
from whybox.files.notation import Notation

MISSING: tuple[str, ...] = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "None")
MISSING += ("NULL", "null", "\\N")  # as databases write it
BOOLEAN, INTEGER, NUMBER, TEXT = pa.bool_(), pa.int64(), pa.float64(), pa.string()
DATE, INSTANT = pa.timestamp("us"), pa.timestamp("us", "UTC")
# The type that holds all the values of another, and more.
WIDER = {INTEGER: NUMBER, DATE: pa.timestamp("ns"), INSTANT: pa.timestamp("ns", "UTC")}

# A column that is mostly like this holds dates or numbers, whether or not they can be read.
LOOKS = {
    DATE: r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?([-/.]\d\d?[-/.]|[ -]\pL{3,9}[ -])\d{2,4}"
    r"|\pL{3,9} \d\d?, \d{4})([ T,]|$)",
    NUMBER: r"^[-+−(]?(\p{Sc}\pZ?-?)?[.,]?\pN[\pN,'’\pZ\p{Co}]*(\.\d{3})*([.,]\pN*)?"
    r"([eE][-+]?\d+)?\pZ?[-%)\p{Sc}]?$",
}
CODE = r"^(0\d+|\d{19,}|0[xX][[:xdigit:]]+)$"  # what a number would not give back, as a zip code
ISO = r"^\d{4}-\d\d-\d\d($|.\d\d[^mM]*$)"
TYPESET = str.maketrans("０１２３４５６７８９．，－＋−", "0123456789.,-+-")
DAYS = {True: ["%d %m %Y"], False: ["%m %d %Y"], None: []}  # by `day_first`
CLEAR_DAYS = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"]
TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]


def without_missing(cells: pa.Array, marks: tuple[str, ...]) -> pa.Array:
    return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(marks)), None, cells)


def without_sentinels(values: pa.Array, notation: Notation) -> pa.Array:
    """A missing mark such as -999 is that number, however it is written."""
    marks = [float(m) for m in notation.missing if re.fullmatch(r"-?\d+(\.\d+)?", m)]
    if not marks or not is_number(values.type):
        return values
    kind = values.type if pa.types.is_floating(values.type) else NUMBER
    found = pc.is_in(values.cast(kind, safe=False), pa.array(marks).cast(kind))
    return pc.if_else(found, None, values)


def trimmed(cells: pa.Array, notation: Notation) -> pa.Array:
    """Cells ready to be parsed: no spaces around them, and null where they are missing."""
    cells = pc.utf8_trim_whitespace(cells)
    missing = pc.is_in(cells, pa.array(MISSING + notation.missing))
    return pc.if_else(missing, None, cells) if missing.true_count else cells


def composed(cells: pa.Array) -> pa.Array:
    """With each accent and its letter as one character."""
    return _beyond_ascii(cells, lambda cell: unicodedata.normalize("NFC", cell))


def as_kind(cells: pa.Array, kind: pa.DataType, notation: Notation) -> pa.Array:
    """Trimmed cells as `kind`. Raises ArrowInvalid if one of them is no such thing."""
    if pa.types.is_temporal(kind):
        return _dates(cells, kind, notation)
    if pa.types.is_integer(kind) and count(cells, "^0[xX]"):
        raise pa.ArrowInvalid("Arrow would read these codes as hexadecimal")
    if kind == BOOLEAN or (notation.decimal != "," and casts(cells[:20], kind)):
        try:
            return without_sentinels(cells.cast(kind), notation)
        except pa.ArrowInvalid:
            if kind == BOOLEAN:
                raise
    return without_sentinels(_plain(cells, notation.decimal).cast(kind), notation)


def kind_of(cells: pa.Array, notation: Notation) -> tuple[pa.DataType, int]:
    """The narrowest type that holds all of these trimmed cells, and how many then are missing."""
    for kind in (INTEGER, NUMBER, BOOLEAN, DATE, INSTANT, WIDER[DATE], WIDER[INSTANT]):
        try:
            # Arrow goes on to the last cell after a failure, so a few cells are tried first.
            as_kind(cells[:20], kind, notation)
            return kind, as_kind(cells, kind, notation).null_count
        except pa.ArrowInvalid:
            continue
    return TEXT, 0


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def count(cells: pa.Array, pattern: str) -> int:
    return pc.match_substring_regex(cells, pattern).true_count


def grouped(decimal: str) -> str:
    """The pattern of the digits before a decimal mark, in thousands."""
    lakhs = r"|[1-9]\d?(,\d\d)+,\d{3}" * (decimal == ".")  # as in India
    return rf"([1-9]\d?\d?({_thousands(decimal)}\d{{3}})+{lakhs})"


def without_currency(cells: pa.Array) -> pa.Array:
    if not count(cells, r"\p{Sc}"):
        return cells
    return pc.replace_substring_regex(cells, r"^([-+−(]?)\p{Sc}\pZ?(.)|(\d)\pZ?\p{Sc}$", r"\1\2\3")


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


def casts(cells: pa.Array, kind: pa.DataType) -> bool:
    try:
        cells.cast(kind)
    except pa.ArrowInvalid:
        return False
    return True


def _beyond_ascii(cells: pa.Array, change: Callable[[str], str]) -> pa.Array:
    odd = pc.invert(pc.string_is_ascii(cells)).fill_null(False)
    if not odd.true_count:
        return cells
    coded = cells.filter(odd).dictionary_encode()
    changed = pa.array(map(change, coded.dictionary.to_pylist()), cells.type)
    return pc.replace_with_mask(cells, odd, changed.take(coded.indices))


def _thousands(decimal: str) -> str:
    return rf"[{',' if decimal == '.' else '.'}'’\pZ]"


def _plain(cells: pa.Array, decimal: str | None) -> pa.Array:
    """Numbers as a program writes them, from how people and accounts do."""
    cells = _beyond_ascii(cells, lambda cell: cell.translate(TYPESET))
    cells = without_currency(cells)
    if count(cells, "[-)]$"):
        cells = pc.replace_substring_regex(cells, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")
    if decimal is None:
        return cells
    if count(cells, mark := _thousands(decimal)):
        right = pc.match_substring_regex(cells, rf"^[-+]?{grouped(decimal)}([{decimal}]\d*)?$")
        cells = pc.if_else(right, pc.replace_substring_regex(cells, mark, ""), cells)
        if count(cells, mark):
            raise pa.ArrowInvalid("Digits are not grouped in thousands")
    return pc.replace_substring(cells, decimal, ".")


def _dates(cells: pa.Array, kind: pa.DataType, notation: Notation) -> pa.Array:
    """Dates in the stated format, in ISO 8601, or in a form that the file leaves in no doubt."""
    if notation.date_format:
        stated = _formatted(cells, notation.date_format)
    else:
        if pc.ends_with(cells, " UTC").true_count:
            cells = pc.replace_substring(cells, " UTC", "Z")
        # Only a date that Arrow cannot read is cut into its three parts.
        pattern = r"^(\w{1,9})[-/. ]+(\w{1,9})[-/., ]+(\d{1,4})(?:,?( )|$)"
        odd = pc.invert(pc.match_substring_regex(cells, ISO))
        if not odd.true_count:
            return cells.cast(kind)
        parts = pc.replace_substring_regex(pc.if_else(odd, cells, None), pattern, r"\1 \2 \3\4")
        if count(parts, r"^(\d{4} \d\d? \d\d?|\w+ \w+ \d{4})( |$)") < odd.true_count:
            raise pa.ArrowInvalid("These are no dates")
        stated = pa.nulls(len(cells), DATE)
        for time, day in product(TIMES, DAYS[notation.day_first] + CLEAR_DAYS):
            if len(left := pc.if_else(stated.is_null(), parts, None)) == left.null_count:
                break
            stated = pc.coalesce(stated, _formatted(left, day + time))
    others = pc.if_else(stated.is_null(), cells, None)
    return pc.coalesce(stated.cast(kind), others.cast(kind))


def _formatted(cells: pa.Array, form: str) -> pa.Array:
    """Null where a cell has another form. Arrow's own strptime takes 24 for a year."""
    coded = pc.if_else(pc.match_substring_regex(cells, r"\d"), cells, None).dictionary_encode()
    try:
        dates = pd.to_datetime(coded.dictionary.to_pylist(), format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"--date-format {form!r} is unknown. Give one like %d/%m/%Y.") from error
    return pa.array(dates).cast(DATE, safe=False).take(coded.indices)
