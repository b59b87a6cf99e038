"""An explanation as one Parquet file. docs/file-format.md describes it."""

import json
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from whybox.core.errors import InputError, listed
from whybox.core.files import GrowingParquet, atomic
from whybox.results.explanation import Explanation
from whybox.results.parquet import ABOUT, FORMAT, KEY, PREFIX, parts_of, readable
from whybox.results.record import Record

CHUNK_CELLS = 2**22


def to_columns(e: Explanation) -> pd.DataFrame:
    """Everything that varies by row, under the file's column names."""
    if reserved := [name for name in e.feature_names if name.startswith(PREFIX)]:
        raise InputError(
            f"Names that start with {PREFIX!r} are reserved. Rename {listed(reserved)}."
        )
    columns: dict[str, Any] = _by_feature("", e.values, e.feature_names)
    columns[f"{PREFIX}base_value"] = _cells(e.base_values)
    columns[f"{PREFIX}prediction"] = _cells(e.predictions)
    if e.targets is not None and e.values.ndim == 2:
        columns[f"{PREFIX}target"] = e.targets
    columns[f"{PREFIX}reliable"] = e.reliable
    columns[f"{PREFIX}doubt"] = pd.array(e.doubts, dtype="string[pyarrow]")
    if e.std_errors is not None and not e.record.exact:
        columns |= _by_feature(f"{PREFIX}std_error:", e.std_errors, e.feature_names)
    if e.interactions is not None:
        columns |= _by_feature(f"{PREFIX}interactions:", e.interactions, e.feature_names)
    columns |= {f"{PREFIX}diagnostic:{name}": array for name, array in e.row_diagnostics.items()}
    columns |= {f"{PREFIX}data:{name}": _storable(values) for name, values in e.data.items()}
    return pd.DataFrame(columns, index=e.index, copy=False)


@contextmanager
def saving(path: str | PathLike[str]) -> Iterator[Callable[..., None]]:
    """Give `write(explanation, extra)`, which appends one `Explainer`'s results to a file.

    `extra` holds further columns, which `load` passes over. The file appears only at the end.
    """
    about: dict[str, Any] = {}

    def write(e: Explanation, extra: Mapping[str, Any] | None = None) -> None:
        parts.append(pa.Table.from_pandas(to_columns(e).assign(**extra or {}), preserve_index=True))
        if about:  # every part counts the set-up, which was done once
            about["model_rows"] += e.model_rows - e.record.setup_model_rows
        else:
            about.update(_describe(e))

    with atomic(path) as draft, closing(GrowingParquet(draft, _open)) as parts:
        yield write
        if parts.file is None:
            raise InputError("There are no rows to save. Give at least one.")
        parts.file.add_key_value_metadata({KEY: json.dumps(about, default=str)})


def load(path: str | PathLike[str]) -> Explanation:
    """Read what `Explanation.save` or `whybox explain` wrote, or a folder that a cluster wrote.

    Returns:
        The whole explanation. `whybox.scan` reads one that is larger than memory.
        A file from `Audit.save` or `Comparison.save` gives that result instead.

    Examples:
        >>> import pandas as pd, whybox as wb
        >>> X = pd.DataFrame({"age": [20, 40]})
        >>> wb.explain(lambda rows: 2 * rows.age, X, X).save("why.parquet")
        >>> wb.load("why.parquet").values.tolist()
        [[-20.0], [20.0]]
    """
    with suppress(OSError), Path(path).open("rb") as head:
        if head.read(2) == b"PK":  # a zip file
            from whybox.evaluation.storage import load_judgement

            return load_judgement(path)
    tables, model_rows = [], 0
    with readable(path):
        for file, about in parts_of(path):
            tables.append(file.read(_wanted(file)))
            model_rows += about["model_rows"] - about["settings"]["setup_model_rows"]
        e = _explanation(pa.concat_tables(tables, promote_options="permissive"), about, 0)
    return replace(e, model_rows=model_rows + e.record.setup_model_rows)


def saved_chunks(path: str | PathLike[str]) -> Iterator[Explanation]:
    """The same rows as `load` gives, a bounded number at a time."""
    start = 0
    with readable(path):
        for file, about in parts_of(path):
            lists = len(about["all_targets"] or [0])
            if any(name.startswith(f"{PREFIX}interactions:") for name in file.schema_arrow.names):
                lists *= len(about["feature_names"])
            rows = max(1, CHUNK_CELLS // (lists * len(about["feature_names"])))
            for batch in file.iter_batches(rows, columns=_wanted(file)):
                yield _explanation(pa.Table.from_batches([batch]), about, start)
                start += len(batch)
                about = about | {"model_rows": about["settings"]["setup_model_rows"]}


def describe(e: Explanation, ids: Sequence[Hashable]) -> str:
    """The metadata for a cluster's files, whose columns `ids` name the rows."""
    more = {"model_rows": e.record.setup_model_rows, "id_columns": [str(name) for name in ids]}
    return json.dumps(_describe(e) | more, default=str)


def _wanted(file: pq.ParquetFile) -> list[str]:
    return [name for name in file.schema_arrow.names if name != ABOUT]


def _open(path: PathLike[str], schema: pa.Schema) -> pq.ParquetWriter:
    for place, each in enumerate(schema):
        if pa.types.is_dictionary(each.type):  # a later part may have more levels
            roomy = pa.dictionary(pa.int32(), each.type.value_type, each.type.ordered)
            schema = schema.set(place, each.with_type(roomy))
    schema = schema.with_metadata({"pandas": json.dumps(_hints(schema))})
    # Floats rarely repeat or compress, and trying costs more than the rest of the write.
    others = [each.name for each in schema if not pa.types.is_floating(each.type)]
    return pq.ParquetWriter(
        path, schema, use_dictionary=others, write_statistics=False, write_page_checksum=True
    )


def _hints(schema: pa.Schema) -> dict[str, Any]:
    """What pandas noted of a table's types. Spark notes nothing."""
    hints = schema.pandas_metadata or {"index_columns": [], "columns": []}
    for hint in hints["columns"]:  # pandas writes names for these that it cannot read back
        if hint["numpy_type"].startswith(("large_list", "decimal")):
            hint["numpy_type"] = "object"
    return hints


def _describe(e: Explanation) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "feature_names": e.feature_names,
        "method": e.method,
        "output": e.output,
        "all_targets": e.targets.tolist() if e.values.ndim == 3 and e.targets is not None else None,
        "exact": e.record.exact,
        "data_columns": e.data.columns.tolist(),
        "model_rows": int(e.model_rows),
        "settings": e.settings,
        "diagnostics": {name: float(value) for name, value in e.diagnostics.items()},
    }


def _explanation(table: pa.Table, about: dict[str, Any], start: int) -> Explanation:
    names, classes = about["feature_names"], about["all_targets"]
    last = () if classes is None else (len(classes),)

    def column(name: str, shape: tuple[int, ...] = last) -> np.ndarray:
        cells = table[name].combine_chunks()
        return (cells.flatten() if shape else cells).to_numpy(False).reshape(len(table), *shape)

    def by_feature(prefix: str, shape: tuple[int, ...] = last) -> Any:
        if prefix and prefix + names[0] not in table.column_names:
            return None
        return np.stack([column(prefix + name, shape) for name in names], axis=1)

    values = by_feature("")
    targets = None if classes is None else np.array(classes)
    if f"{PREFIX}target" in table.column_names:
        targets = column(f"{PREFIX}target")
    extra = f"{PREFIX}diagnostic:"
    return Explanation(
        values=values,
        base_values=column(f"{PREFIX}base_value"),
        predictions=column(f"{PREFIX}prediction"),
        std_errors=np.zeros(values.shape) if about["exact"] else by_feature(f"{PREFIX}std_error:"),
        doubts=column(f"{PREFIX}doubt", ()),
        feature_names=names,
        data=_rows(table, about, start),
        output=about["output"],
        targets=targets,
        model_rows=about["model_rows"],
        record=_record(about),
        diagnostics=about["diagnostics"],
        row_diagnostics={
            name.removeprefix(extra): column(name, ())
            for name in table.column_names
            if name.startswith(extra)
        },
        interactions=by_feature(f"{PREFIX}interactions:", (len(names), *last)),
    )


def _rows(table: pa.Table, about: dict[str, Any], start: int) -> pd.DataFrame:
    """The rows that were explained, under their ids, or else under numbers from `start`."""
    # JSON has no tuples, which are the labels of columns with several levels.
    labels = [tuple(label) if isinstance(label, list) else label for label in about["data_columns"]]
    held = [f"{PREFIX}data:{label}" for label in labels]
    hints = _hints(table.schema)
    if table.schema.pandas_metadata:
        table = table.replace_schema_metadata({"pandas": json.dumps(hints)})
    index = [name for name in hints["index_columns"] if isinstance(name, str)]
    ids = [name for name in about.get("id_columns", ()) if name in table.column_names]
    ids = [name for name in ids if not pa.types.is_nested(table[name].type)]  # no index holds them
    data = table.select(held + index + ids).to_pandas()
    for hint in hints["columns"]:  # Parquet keeps only text as categories
        if hint["pandas_type"] == "categorical" and hint["name"] in held:
            data[hint["name"]] = data[hint["name"]].astype("category")
    if data.index.name == "__null_dask_index__":
        data.index.name = None
    if ids:
        data = data.set_index(ids, append=data.index.name is not None)
    elif not index:
        data.index = pd.RangeIndex(start, start + len(data))
    return data.set_axis(pd.Index(labels), axis=1)


def _record(about: dict[str, Any]) -> Record:
    saved = about["settings"]
    if "declaration" not in saved:
        from whybox.methods.registry import declaration_of

        saved["declaration"] = asdict(declaration_of(about["method"], saved["options"]))
    return Record.from_dict(saved)


def _by_feature(prefix: str, array: np.ndarray, names: list[str]) -> dict[str, Any]:
    by_feature = np.ascontiguousarray(np.moveaxis(array, 1, 0))
    return {prefix + name: _cells(cells) for name, cells in zip(names, by_feature, strict=True)}


def _cells(array: np.ndarray) -> Any:
    """One cell a row: a number, or a list where there are further axes."""
    if array.ndim == 1:
        return array
    width = array[0].size
    offsets = np.arange(len(array) + 1) * width
    lists = pa.LargeListArray.from_arrays(offsets, array.ravel())
    return pd.arrays.ArrowExtensionArray(lists)


def _storable(values: pd.Series) -> Any:
    """Parquet has one type a column, and no categories of intervals: such columns become text."""
    if values.dtype == object and _needs_text(values):
        values = values.astype("string")
    if isinstance(values.dtype, pd.CategoricalDtype) and _needs_text(values.cat.categories):
        return values.array.rename_categories(str)
    if isinstance(values.dtype, pd.SparseDtype):
        return values.to_numpy()
    return values.array


def _needs_text(values: pd.Series | pd.Index) -> bool:
    return pd.api.types.infer_dtype(values) in ("mixed", "mixed-integer", "interval", "period")
