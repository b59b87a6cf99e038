"""Running batches on threads, within the machine's memory."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import TypeVar

from whybox.core.errors import InputError

Result = TypeVar("Result")


def in_order(
    work: Callable[[slice, Event], Result], parts: Sequence[slice], threads: int
) -> Iterator[Result]:
    """`work(part, stop)` for each part, with few results waiting. `stop` tells it to give up."""
    stop = Event()
    if threads == 1 or len(parts) == 1:
        yield from (work(part, stop) for part in parts)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for part in parts:
            pending.append(pool.submit(work, part, stop))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        stop.set()
        pool.shutdown(wait=False, cancel_futures=True)


def check_room(rows: int, cells_a_row: int) -> None:
    """Refuse a result that cannot fit, before any work is done on it."""
    if not hasattr(os, "sysconf"):  # Windows refuses the allocation itself
        return
    needed, memory = (
        8 * rows * cells_a_row,
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
    )
    if needed > 0.6 * memory:
        raise InputError(
            f"The values of {rows:,} rows would take {needed / 2**30:,.0f} GB, and this machine "
            f"has {memory / 2**30:,.0f} GB. Explain them in chunks, with Explainer.stream, or join "
            "columns with groups=."
        )
