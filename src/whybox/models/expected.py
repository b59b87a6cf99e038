"""What a fitted model tells of the columns that it was trained on."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from whybox.core.errors import InputError
from whybox.models.adapter import input_names
from whybox.models.libraries import hook
from whybox.models.wrappers import members, owner, unwrap

Kind = Literal["category", "levels", "unrecorded levels", "number", "text", "unknown", "unused"]
# Where several parts of a model take one column, the first of these kinds holds.
KINDS = get_args(Kind)


@dataclass(frozen=True)
class Expected:
    """Plain values from a known set are "levels"; a "category" has pandas' dtype as well."""

    kind: Kind = "unknown"
    levels: tuple[Any, ...] = ()
    sentinels: tuple[float, ...] = ()  # numbers that may have meant "missing" in training


@dataclass(frozen=True)
class Glimpse:
    """What is known of the rows, for a model that leaves something open."""

    declared: Collection[str] = ()  # the columns that the user calls categories
    cells: Callable[[], Mapping[str, Collection[str]]] = dict  # some of each column's, as text


UNKNOWN, NUMBER, TEXT, UNUSED = Expected(), Expected("number"), Expected("text"), Expected("unused")
ByColumn = dict[str, Expected]


def expected_by(model: Any, columns: Sequence[str], glimpse: Glimpse) -> ByColumn:
    """`columns` are those that the model takes, in its order. Any left out are unknown."""
    steps, final = unwrap(owner(model))
    if steps:
        first, *rest = (*steps, final)
        # An imputer that drops no column takes what the next step does.
        while type(first).__name__ == "SimpleImputer" and rest and width_of(first):
            if len(first.get_feature_names_out()) != len(columns):
                return {}
            first, *rest = rest
        return expected_by(first, columns, glimpse)
    if parts := members(final):
        each = [expected_by(part, columns, glimpse) for part in parts]
        return {name: strictest([found.get(name, UNKNOWN) for found in each]) for name in columns}
    if width_of(final) != len(columns):  # a function, or not fitted
        return {}
    return hook(final, "expected")(final, columns, glimpse)


def strictest(found: Sequence[Expected]) -> Expected:
    return min(found, key=lambda each: KINDS.index(each.kind), default=UNUSED)


def width_of(model: Any) -> int | None:
    """How many columns a model takes, if it says."""
    steps, final = unwrap(owner(model))
    first = next(iter(steps), final)
    return hook(first, "width")(first) or next(map(width_of, members(first)), None)


def example_rows(model: Any) -> pd.DataFrame | np.ndarray | None:
    """Two rows in the form on which the model was trained, or None if it does not say enough."""
    names, width = input_names(model), width_of(model)
    columns = [str(name) for name in names or range(width or 0)]
    try:
        found = expected_by(model, columns, Glimpse())
    except InputError:
        return None
    kinds = {found.get(name, UNKNOWN).kind for name in columns}
    if not kinds or kinds & {"unknown", "unrecorded levels"}:
        return None
    if names is None:
        return np.zeros((2, len(columns))) if kinds == {"number"} else None
    return pd.DataFrame({name: _example(found[name]) for name in columns})


def _example(expected: Expected) -> Any:
    if expected.kind == "category":
        return pd.Categorical(expected.levels[:1] * 2 or [None] * 2, expected.levels)
    return list(expected.levels[:1] or ["" if expected.kind == "text" else 0.0]) * 2
