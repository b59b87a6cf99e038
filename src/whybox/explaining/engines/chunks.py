"""A Polars LazyFrame, a DuckDB relation, or an Arrow dataset or stream: one chunk at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import pandas as pd
import pyarrow as pa

from whybox.core.containers import in_chunks, library_of, to_pandas, with_signed_codes
from whybox.core.errors import InputError
from whybox.core.inputs import arrow_batches
from whybox.explaining.engines.parts import PartExplainer, SetUp
from whybox.results.explanation import Explanation
from whybox.results.stream import ExplanationStream

READ_CELLS = 2**22


def explain(table: Any, set_up: SetUp) -> ExplanationStream:
    chunks = _chunks(table)
    if (first := next(chunks, None)) is None:
        raise InputError("The data is empty. Give at least one row.")
    parts, opened = set_up(first), [chain([first], chunks)]
    if parts.ids:  # an index cannot hold lists or records
        fields = pa.Schema.from_pandas(to_pandas(first[parts.ids]), preserve_index=False)
        parts = replace(
            parts, ids=[each.name for each in fields if not pa.types.is_nested(each.type)]
        )

    def explanations() -> Iterator[Explanation]:
        if not opened and isinstance(table, pa.RecordBatchReader):
            raise InputError(
                "An Arrow stream can be read only once. Call save(path) first, and go on from "
                "whybox.scan(path)."
            )
        start, size = 0, parts.runner.chunk_rows
        for chunk in opened.pop() if opened else _chunks(table):
            for at in range(0, len(chunk), size):
                yield _labelled(parts, chunk[at : at + size], start + at)
            start += len(chunk)

    return ExplanationStream(explanations)


def _chunks(table: Any) -> Iterator[Any]:
    """Polars frames for a lazy one, since a model may take those; else pandas."""
    if "polars" in library_of(table):
        size = max(1, READ_CELLS // len(table.collect_schema()))
        yield from (chunk for chunk in table.collect_batches(chunk_size=size) if len(chunk))
        return
    reader = arrow_batches(table)
    for batches in in_chunks(reader, max(1, READ_CELLS // len(reader.schema))):
        yield with_signed_codes(pa.Table.from_batches(batches)).to_pandas(ignore_metadata=True)


def _labelled(parts: PartExplainer, rows: Any, start: int) -> Explanation:
    e = parts.explanation(rows, as_given=not isinstance(rows, pd.DataFrame))
    index = pd.RangeIndex(start, start + len(e))
    if parts.ids:
        index = to_pandas(rows[parts.ids]).set_index(parts.ids).index
    return replace(e, data=e.data.set_axis(index))
