"""An explanation as one Parquet file. docs/file-format.md describes it."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from whybox.core.errors import InputError, WhyboxError, listed
from whybox.core.files import atomic
from whybox.results.explanation import Explanation
from whybox.results.record import Record

FORMAT = 1
KEY = b"whybox"
PREFIX = "whybox:"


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
    with atomic(path) as draft, ExitStack() as stack:
        writer = _Writer(draft, stack)
        yield writer.write
        writer.finish()


def load(path: str | PathLike[str]) -> Explanation:
    """Read a file written by `Explanation.save` or by `whybox explain`."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            about = _about(path, file.metadata.metadata or {})
            return _explanation(file.read(), about)
    except (WhyboxError, FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:  # damage shows in many ways, and all have one remedy
        raise InputError(
            f"{path} is damaged or is not Parquet ({type(error).__name__}). "
            "Restore it from a copy, or explain the rows again."
        ) from error


@dataclass
class _Writer:
    path: PathLike[str]
    stack: ExitStack
    file: pq.ParquetWriter | None = None
    about: dict[str, Any] | None = None

    def write(self, e: Explanation, extra: Mapping[str, Any] | None = None) -> None:
        table = pa.Table.from_pandas(to_columns(e).assign(**extra or {}), preserve_index=True)
        if self.file is None or self.about is None:
            self.file = self.stack.enter_context(_open(self.path, table.schema))
            self.about = _describe(e)
        else:  # every part counts the set-up, which was done once
            self.about["model_rows"] += e.model_rows - e.record.setup_model_rows
        self.file.write_table(table.cast(self.file.schema))

    def finish(self) -> None:
        if self.file is None:
            raise InputError("There are no rows to save. Give at least one.")
        self.file.add_key_value_metadata({KEY: json.dumps(self.about, default=str)})


def _open(path: PathLike[str], schema: pa.Schema) -> pq.ParquetWriter:
    for place, each in enumerate(schema):
        if pa.types.is_dictionary(each.type):  # a later part may have more levels
            roomy = pa.dictionary(pa.int32(), each.type.value_type, each.type.ordered)
            schema = schema.set(place, each.with_type(roomy))
    # pandas writes names for these Arrow types that it cannot read back.
    hints = schema.pandas_metadata
    for hint in hints["columns"]:
        if hint["numpy_type"].startswith(("large_list", "decimal")):
            hint["numpy_type"] = "object"
    schema = schema.with_metadata({"pandas": json.dumps(hints)})
    # Floats rarely repeat or compress, and trying costs more than the rest of the write.
    others = [each.name for each in schema if not pa.types.is_floating(each.type)]
    return pq.ParquetWriter(
        path, schema, use_dictionary=others, write_statistics=False, write_page_checksum=True
    )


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


def _about(path: str | PathLike[str], metadata: dict[bytes, bytes]) -> dict[str, Any]:
    if KEY not in metadata:
        raise InputError(f"{path} holds no explanation. Load a file that whybox saved.")
    about = json.loads(metadata[KEY])
    if about["format"] != FORMAT:
        raise InputError(f"{path} has format {about['format']}, not {FORMAT}. Upgrade whybox.")
    return about


def _explanation(table: pa.Table, about: dict[str, Any]) -> Explanation:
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
    # JSON has no tuples, which are the labels of columns with several levels.
    labels = [tuple(label) if isinstance(label, list) else label for label in about["data_columns"]]
    held = [f"{PREFIX}data:{label}" for label in labels]
    hints = table.schema.pandas_metadata
    data = table.select(held + hints["index_columns"]).to_pandas()
    for hint in hints["columns"]:  # Parquet keeps only text as categories
        if hint["pandas_type"] == "categorical" and hint["name"] in held:
            data[hint["name"]] = data[hint["name"]].astype("category")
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
        data=data.set_axis(pd.Index(labels), axis=1),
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
