"""What callers pass as rows or as a background, as a table in memory."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from whybox.core.arrays import Floats
from whybox.core.containers import (
    as_array,
    has_names,
    in_row_order,
    is_sparse,
    kinds_of,
    library_of,
    with_signed_codes,
)
from whybox.core.errors import InputError


def has_form(data: object) -> bool:
    """Whether this is a table that a model could be called with as it is."""
    if isinstance(data, np.ndarray):
        return data.ndim == 2
    return has_names(data) or is_sparse(data)


def is_lazy(data: object) -> bool:
    """Whether this is a table whose rows are yet to be read, in one process."""
    kinds = kinds_of(data)
    if has_form(data) or kinds & {"Series", "ChunkedArray"}:
        return False
    is_dataset = "pyarrow" in library_of(data) and kinds & {"Dataset", "Scanner"}
    return bool(is_dataset) or "LazyFrame" in kinds or hasattr(data, "__arrow_c_stream__")


def arrow_batches(data: Any) -> pa.RecordBatchReader:
    if "Dataset" in kinds_of(data):  # by default it reads far ahead
        data = data.scanner(batch_readahead=1, fragment_readahead=1)
    return (
        data.to_reader() if "Scanner" in kinds_of(data) else pa.RecordBatchReader.from_stream(data)
    )


def as_rows(data: Any) -> Any:
    """A frame, an array or a sparse matrix. Those are returned as they are."""
    if has_form(data):
        return data
    if isinstance(data, pd.Series):
        by_position = isinstance(data.index, pd.RangeIndex)
        row = _from_records([data.to_dict()]).set_axis([data.name or 0])
        return row.to_numpy() if by_position else row
    if records := records_in(data):
        return _from_records(records)
    if isinstance(data, Mapping):
        return pd.DataFrame(data)
    if (fetched := _fetched(data)) is not None:
        return fetched
    if (array := as_array(data)).ndim not in (1, 2):
        raise InputError(
            f"Expected rows and columns, got {type(data).__name__} of shape {array.shape}. Give a "
            "pandas, Polars or Arrow table, an array, a list of records, or one row."
        )
    return np.atleast_2d(array) if len(array) else array.reshape(0, 0)


def records_in(data: Any) -> Sequence[Mapping[Any, Any]]:
    """Its rows, if `data` is a record or a list of them. A dict of columns is neither."""
    if isinstance(data, Mapping):
        return [] if all(np.ndim(cells) == 1 for cells in data.values()) else [data]
    return data if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping) else []


def as_background(data: Any, weights: Any, log: Any = None) -> tuple[Any, Floats | None]:
    """The background and its weights, both safe from later changes by the caller.

    With no background, the weights are those of the `log`.
    """
    if "DenseData" in kinds_of(data):  # what shap.kmeans returns: centres, with their shares
        numbered = list(data.group_names) == [str(j) for j in range(len(data.group_names))]
        centres = data.data if numbered else pd.DataFrame(data.data, columns=data.group_names)
        data, weights = centres, data.weights if weights is None else weights
    table = None if data is None else as_rows(data)
    if weights is not None:
        weights = in_row_order(weights, log if table is None else table, "background_weights")
        try:
            weights = np.array(weights, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError("background_weights must be numbers, one for each row.") from error
    frozen = isinstance(table, pa.Table | pa.RecordBatch)
    return table if frozen else copy.deepcopy(table), weights


def _from_records(records: Any) -> pd.DataFrame:
    """None stands for a missing value, as null does in JSON."""
    cells = [{name: np.nan if v is None else v for name, v in row.items()} for row in records]
    return pd.DataFrame(cells)


def _fetched(data: Any) -> Any:
    """The rows of a lazy table, by name; None for anything else."""
    libraries = library_of(data)
    if "dask" in libraries:
        return data.compute()
    if "pyspark" in libraries and "DataFrame" in kinds_of(data):
        return data.toPandas()
    if "polars" in libraries and "LazyFrame" in kinds_of(data):
        return data.collect()
    if kinds_of(data) & {"DMatrix", "Pool"} or "lightgbm" in libraries:
        raise InputError(
            f"A {type(data).__name__} no longer holds the rows as they were. "
            "Pass the frame or array that it was made from."
        )
    return with_signed_codes(arrow_batches(data).read_all()).to_pandas() if is_lazy(data) else None
