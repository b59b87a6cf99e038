"""A file's decimal mark and order of dates. One cell that shows them settles them for all."""

from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from whybox.core.errors import InputError
from whybox.files import parse
from whybox.files.formats.grid import TextTable
from whybox.files.notation import Notation

NUMBERS = {
    mark: rf"^[-+−(]?(\d*|{parse.grouped(mark)})([{mark}]\d*)?([eE][-+]?\d+)?[-)]?$"
    for mark in ".,"
}
EITHER_MARK = r"^[-+−(]?[1-9]\d?\d?[.,]\d{3}[-)]?$"
EITHER_COMMA = EITHER_MARK.replace("[.,]", ",")
EITHER_ORDER = r"^\d\d?[-/.]\d\d?[-/.]\d{4}\b"
NO_MONTH = r"(1[3-9]|[23]\d)"
ORDERS = {
    True: rf"^{NO_MONTH}[-/.]\d\d?[-/.]\d{{4}}\b",
    False: rf"^\d\d?[-/.]{NO_MONTH}[-/.]\d{{4}}\b",
}

Signs = dict[object, str]  # for each mark or order, and for what is in doubt, a cell in words


def settled(table: TextTable, parsed: Collection[str]) -> tuple[Notation, list[str]]:
    """The table's notation, with any notes. Other columns count only where `parsed` do not say."""
    given = table.notation
    own: Signs = {}
    others: Signs = {}
    unseen = set(parsed)
    for part in table.as_written():
        for name, values in zip(part.column_names, part.columns, strict=True):
            cells = parse.trimmed(values.combine_chunks(), given).drop_null()
            signs = own if name in parsed else others
            for sign, cell in _signs(cells).items():
                signs.setdefault(sign, f"{cell!r} in column {name!r}")
            if len(cells):
                unseen.discard(name)
        has_mark = given.decimal or own.keys() & NUMBERS
        has_order = given.date_format or own.keys() & ORDERS or EITHER_ORDER not in own
        if has_mark and has_order and not unseen:
            break
    decimal = given.decimal or _decimal(table, own, others)
    orders = own.keys() & ORDERS or others.keys() & ORDERS
    if len(orders) > 1 and EITHER_ORDER in own and not given.date_format:
        first, second = ((others | own)[order] for order in ORDERS)
        raise InputError(
            f"{table.path} has both {first} and {second}, so its dates have no one order. "
            "Mend it, or pass --date-format."
        )
    day_first = bool(*orders) if len(orders) == 1 else None
    notes = []
    if decimal == "," and EITHER_MARK in own and not given.decimal:
        notes.append(f"{table.path.name} has decimal commas, as {(others | own)[',']} shows.")
    return replace(given, decimal=decimal, day_first=day_first), notes


def _signs(cells: pa.Array) -> Signs:
    signs: Signs = {}
    marked = cells.filter(pc.match_substring_regex(cells, r"\d[-/.,]\d|^\W?[.,]\d"))
    marked = parse.without_currency(marked)
    if len(marked) == 0:
        return signs

    def note(sign: object, found: pa.Array) -> None:
        if found.true_count:
            signs[sign] = marked[found.index(True).as_py()].as_py()

    point, comma = (pc.match_substring_regex(marked, pattern) for pattern in NUMBERS.values())
    numbers = pc.or_(point, comma).true_count
    if numbers and 2 * parse.count(cells, parse.LOOKS[parse.NUMBER]) > len(cells):
        note(".", pc.and_not(point, comma))
        note(",", pc.and_not(comma, point))
        for pattern in (EITHER_MARK, EITHER_COMMA):
            note(pattern, pc.match_substring_regex(marked, pattern))
    if numbers < len(marked):
        for sign, pattern in (*ORDERS.items(), (EITHER_ORDER, EITHER_ORDER)):
            note(sign, pc.match_substring_regex(marked, pattern))
    return signs


def _decimal(table: TextTable, own: Signs, others: Signs) -> str:
    shown = own.keys() & NUMBERS
    if len(shown) > 1:
        raise InputError(
            f"{table.path} has both {own['.']} and {own[',']}, so it has no one decimal mark. "
            "Mend it, or name a column of labels with --categorical, or pass --decimal."
        )
    if shown or EITHER_MARK not in own:
        return "," if "," in shown else "."
    shown = others.keys() & NUMBERS
    # Between commas, a point is a decimal point, and "1,2" in another column may be a list.
    if table.notation.separator == "," and "," not in shown and EITHER_COMMA not in own:
        return "."
    if len(shown) == 1 and (table.notation.separator != "," or "." in shown):
        return str(*shown)
    cell = own.get(EITHER_COMMA, own[EITHER_MARK])
    raise InputError(
        f"{table.path} has {cell}, and no cell shows whether that mark groups "
        "thousands. Name the decimal mark: --decimal . or --decimal ,"
    )
