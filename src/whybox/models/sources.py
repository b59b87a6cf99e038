"""Which inputs each derived column depends on."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse

from whybox.core.arrays import Ints

# (derived, inputs) of booleans: `outer @ inner` chains two of them.
Sources: TypeAlias = sparse.csr_array


def one_each(inputs: Ints, width: int) -> Sources:
    """Derived columns that each depend on one of `width` inputs."""
    count = len(inputs)
    return Sources((np.ones(count, bool), inputs, np.arange(count + 1)), shape=(count, width))


def identity(width: int) -> Sources:
    return one_each(np.arange(width), width)


def from_lists(inputs: Sequence[Iterable[int]], width: int) -> Sources:
    """Derived columns that each depend on the inputs listed for it."""
    lists = [sorted(set(each)) for each in inputs]
    flat = np.array([place for each in lists for place in each], np.intp)
    starts = np.cumsum([0, *map(len, lists)])
    return Sources((np.ones(len(flat), bool), flat, starts), shape=(len(lists), width))


def as_lists(sources: Sources) -> list[tuple[int, ...]]:
    flat, starts = sources.indices.tolist(), sources.indptr.tolist()
    return [tuple(sorted(flat[starts[j] : starts[j + 1]])) for j in range(sources.shape[0])]


def sole(sources: Sources) -> Ints:
    """Each derived column's one input: -1 where it has several, and 0 for a constant."""
    counts = np.diff(sources.indptr)
    first = np.append(sources.indices, 0)[sources.indptr[:-1]].astype(np.intp)
    return np.where(counts > 1, -1, first * counts)


def stacked(parts: Sequence[Sources]) -> Sources:
    return parts[0] if len(parts) == 1 else Sources(sparse.vstack(parts, format="csr"))
