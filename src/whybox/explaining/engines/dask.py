"""Explanations on Dask. The explainer is set up once, here, and workers only apply it."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import dask
import pandas as pd

from whybox.core.errors import InputError
from whybox.results.explanation import Explanation
from whybox.results.storage import to_columns

if TYPE_CHECKING:
    from whybox.explaining.explainer import Explainer
    from whybox.explaining.runner import Runner


def first_row(frame: Any) -> pd.DataFrame:
    for partition in frame.partitions:
        if len(head := partition.map_partitions(pd.DataFrame.head, 1).compute()):
            return head
    raise InputError("The data is empty. Give at least one row.")


def explain_lazily(runner: "Runner", frame: Any, predictions: Any) -> Any:
    """A lazy frame with the columns of a saved explanation."""
    if not isinstance(predictions, str | None):
        raise InputError("With Dask, predictions must name a column. Assign them to the frame.")
    meta = to_columns(runner.explain(first_row(frame), predictions)).iloc[:0]
    # Delayed, so that the graph holds one copy of the model and not one for each partition.
    shared = dask.delayed(runner, traverse=False)
    return frame.map_partitions(_partition, shared, predictions, meta, meta=meta)


def explain_chunks(
    explainer: "Explainer", chunks: Iterable[tuple[Any, Any]], client: Any
) -> Iterator[Explanation]:
    """Explain (rows, predictions) pairs on a cluster, in order, with few of them in flight."""
    runner = None
    pending: deque[Any] = deque()
    for rows, predictions in chunks:
        if runner is None:
            # A task, unlike scattered data, is run again if the worker that holds it dies.
            runner = client.submit(_held, explainer.runner, pure=False)
        pending.append(client.submit(_chunk, runner, rows, predictions, pure=False))
        if len(pending) > 2 * sum(client.nthreads().values()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _held(runner: "Runner") -> "Runner":
    return runner


def _chunk(runner: "Runner", rows: Any, predictions: Any) -> Explanation:
    return runner.explain(rows, predictions)


def _partition(
    rows: pd.DataFrame, runner: "Runner", predictions: str | None, meta: pd.DataFrame
) -> pd.DataFrame:
    return to_columns(runner.explain(rows, predictions)) if len(rows) else meta
