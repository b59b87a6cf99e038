"""Explanations on Dask."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import dask
import numpy as np
import pandas as pd

from whybox.core.errors import InputError
from whybox.explaining.engines.parts import SAMPLE_ROWS, PartExplainer, SetUp, with_plain_text
from whybox.results.parquet import ABOUT
from whybox.results.storage import describe


def explain(frame: Any, set_up: SetUp) -> Any:
    """A lazy frame with the ids and the columns of a saved explanation."""
    if not hasattr(frame, "columns"):
        raise InputError("Of Dask's collections whybox takes a DataFrame. Convert this to one.")
    sample = _head(frame)
    parts = set_up(with_plain_text(sample)).for_workers()
    about = describe(parts.explanation(sample.iloc[:1]), parts.ids)
    meta = _partition(sample.iloc[:1], parts, about, None).iloc[:0]
    # Delayed, so that the graph holds one copy of the model and not one for each partition.
    shared = dask.delayed(parts, traverse=False)
    return frame.map_partitions(_partition, shared, about, meta, meta=meta)


def on_cluster(work: Callable[[Any], Any], tasks: Iterable[Any], client: Any) -> Iterator[Any]:
    """`work(task)` for each task, in order, with few of them in flight."""
    # A task, unlike scattered data, is run again if the worker that holds it dies.
    shared = client.submit(_held, _Opaque(work), pure=False)
    pending: deque[Any] = deque()
    for task in tasks:
        pending.append(client.submit(_apply, shared, _Opaque(task), pure=False))
        if len(pending) > 2 * sum(client.nthreads().values()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class _Opaque:
    """Dask looks into tuples and dataclasses for tasks of its own."""

    def __init__(self, held: Any) -> None:
        self.held = held


def _held(work: _Opaque) -> _Opaque:
    return work


def _apply(work: _Opaque, task: _Opaque) -> Any:
    return work.held(task.held)


def _head(frame: Any) -> pd.DataFrame:
    for partition in frame.partitions:
        if len(head := partition.map_partitions(pd.DataFrame.head, SAMPLE_ROWS).compute()):
            break
    return head


def _partition(
    rows: pd.DataFrame, parts: PartExplainer, about: str, meta: pd.DataFrame | None
) -> pd.DataFrame:
    if meta is not None and not len(rows):
        return meta
    # Dask writes no metadata of ours. As a category it takes a byte a row, and outlasts a filter.
    labels = pd.Categorical.from_codes(np.zeros(len(rows), np.int8), pd.Index([about], object))
    return parts.columns(rows).assign(**{ABOUT: labels})
