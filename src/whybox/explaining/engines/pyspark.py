"""Explanations on Spark, through Arrow batches."""

import pickle
from collections.abc import Iterator
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type
from pyspark.sql.types import StructField, StructType

from whybox.core.containers import in_chunks
from whybox.core.errors import InputError
from whybox.explaining.engines.parts import SAMPLE_ROWS, PartExplainer, SetUp, with_plain_text
from whybox.results.parquet import KEY, PREFIX
from whybox.results.storage import describe, to_columns

DATA = f"{PREFIX}data:"


def explain(frame: Any, set_up: SetUp) -> Any:
    """A lazy frame with the ids and the columns of a saved explanation."""
    if not hasattr(frame, "mapInArrow"):
        raise InputError("Of Spark's tables whybox takes a DataFrame. Call to_spark() or toDF().")
    session = frame.sparkSession
    sample = with_plain_text(frame.limit(SAMPLE_ROWS).toPandas())
    parts = set_up(sample).for_workers()
    first = parts.explanation(sample[:1])
    fields = [frame.schema[name] for name in parts.ids]
    for made in pa.Schema.from_pandas(to_columns(first), preserve_index=False):
        source = made.name.removeprefix(DATA)
        passed = made.name.startswith(DATA)
        kind = frame.schema[source].dataType if passed else _spark_type(made.type)
        fields.append(StructField(made.name, kind))
    # Spark writes a field's metadata into each Parquet file, which is where `load` finds it.
    schema = StructType(fields)
    schema[f"{PREFIX}prediction"].metadata = {KEY.decode(): describe(first, parts.ids)}
    zone, pickled = session.conf.get("spark.sql.session.timeZone"), cloudpickle.dumps(parts)
    remote = ".connect." in type(session).__module__  # it ships a large closure once by itself
    shared = SimpleNamespace(value=pickled) if remote else session.sparkContext.broadcast(pickled)
    return frame.mapInArrow(lambda batches: _batches(batches, shared.value, schema, zone), schema)


def _spark_type(kind: pa.DataType) -> Any:
    if pa.types.is_large_list(kind):
        kind = pa.list_(kind.value_type)
    return from_arrow_type(pa.string() if pa.types.is_large_string(kind) else kind)


@lru_cache(maxsize=1)
def _unpickled(pickled: bytes) -> PartExplainer:
    """Once in each worker, which Spark keeps from task to task."""
    return pickle.loads(pickled)


def _batches(
    batches: Iterator[pa.RecordBatch], pickled: bytes, schema: StructType, zone: str
) -> Iterator[pa.RecordBatch]:
    parts = _unpickled(pickled)
    for table in map(pa.Table.from_batches, in_chunks(batches, parts.runner.chunk_rows)):
        made = to_columns(parts.explanation(_as_pandas(table, zone)))
        arrays = [
            table[field.name.removeprefix(DATA)]
            if field.name.startswith(DATA) or field.name in parts.ids
            else pa.array(made[field.name]).cast(to_arrow_type(field.dataType))
            for field in schema
        ]
        yield from pa.table(arrays, schema.names).to_batches()


def _as_pandas(table: pa.Table, zone: str) -> pd.DataFrame:
    """As `toPandas` gives them, but that a gap in text takes the background's mark."""
    text = pd.StringDtype("pyarrow")
    rows = table.to_pandas(types_mapper={pa.string(): text, pa.large_string(): text}.get)
    for label, values in rows.select_dtypes("datetimetz").items():
        rows[label] = values.dt.tz_convert(zone).dt.tz_localize(None)
    return rows
