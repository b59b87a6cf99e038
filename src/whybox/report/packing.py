"""A page's rows, as store.js reads them: compressed blocks that are opened when they are needed."""

import json
import zlib
from base64 import b64encode
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from whybox.core.arrays import Floats
from whybox.report.rows import ROUNDING, Z95, residuals, row_ids
from whybox.report.text import TEXT, as_text, joined
from whybox.results.explanation import Explanation

BLOCK_CELLS = 60_000
MOST_LETTERS = 500  # of one cell
CELL, PART = "\x1f", "\x1e"  # between a row's cells, and between them and its numbers


def block_rows(e: Explanation) -> int:
    return 1 + BLOCK_CELLS // e.data.shape[1]


def directory(e: Explanation) -> str:
    """What is needed of every row at once, to find, sort and filter."""
    doubts, reasons = pd.factorize(e.doubts)
    classes, labels = pd.factorize(np.array([]) if e.targets is None else e.targets)
    lists = {
        "ids": row_ids(e.index),
        "scores": e.predictions.tolist(),
        "doubts": doubts.tolist(),
        "reasons": reasons.tolist(),
        "classes": classes.tolist(),
        "labels": list(map(str, labels)),
    }
    return _packed(json.dumps(lists, separators=(",", ":")).encode())


def blocks(e: Explanation, least: float, has_margins: bool) -> Iterator[str]:
    """A line a row: its cells, baseline, residual, diagnostics, effects and their margins."""
    if len(e) == 0:
        return
    columns = [_cells(values) for _, values in e.data.items()]
    cells = pc.binary_join_element_wise(*columns, pa.scalar(CELL, TEXT))
    figures, size = [residuals(e), *e.row_diagnostics.values()], block_rows(e)
    for start in range(0, len(e), size):
        rows = slice(start, start + size)
        sizes = np.abs(e.values[rows])
        counts = sizes > np.maximum(least, ROUNDING * sizes.max(axis=1, keepdims=True))
        numbers = [*(each[rows] for each in figures), e.values[rows] * counts]
        if has_margins and e.std_errors is not None:
            numbers.append(Z95 * e.std_errors[rows])
        baselines = pa.array(e.base_values[rows]).cast(TEXT)  # whole: it can dwarf the effects
        lines = joined(cells[rows], PART, baselines, " ", _numbers(np.column_stack(numbers)))
        yield _packed("\n".join(lines.to_pylist()).encode())


def _cells(values: pd.Series) -> pa.Array:
    text = as_text(values)
    if values.dtype.kind in "fiub":
        return text
    long = pc.greater(pc.utf8_length(text), MOST_LETTERS)
    text = pc.if_else(long, joined(pc.utf8_slice_codeunits(text, 0, MOST_LETTERS), "…"), text)
    return pc.replace_substring_regex(text, r"[\x00-\x1f]", " ")


def _numbers(table: Floats) -> pa.Array:
    """Each row's numbers between spaces, with the three significant figures that a page shows."""
    with np.errstate(all="ignore"):
        scales = 10 ** (2 - np.floor(np.log10(np.abs(table)))).clip(0, 300)
        text = pa.array((np.round(table * scales) / scales).ravel()).cast(TEXT)
    lists = pa.LargeListArray.from_arrays(np.arange(len(table) + 1) * table.shape[1], text)
    return pc.binary_join(lists, pa.scalar(" ", TEXT))


def _packed(text: bytes) -> str:
    return b64encode(zlib.compress(text, 1)).decode()
