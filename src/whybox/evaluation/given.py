"""What an explainer gave, with its rows and features matched to the table's."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.containers import has_names, library_of, to_pandas
from whybox.core.errors import InputError, listed
from whybox.evaluation.scored_rows import ScoredRows, of_classes
from whybox.results.explanation import Explanation

PLACEHOLDER = re.compile(r"(x|Feature )?\d+")  # what libraries call columns that have no names


@dataclass(frozen=True, eq=False)
class Given:
    values: Floats  # (rows, features), or with a last axis for the classes
    errors: Floats | None  # like `values`: the explainer's own standard errors
    reliable: Bools  # (rows,): false where the explainer itself has doubts
    explanation: Explanation | None = None  # as it came, for what it declares

    def __getitem__(self, key: Any) -> "Given":
        """Index the rows, and with a tuple the features and classes too."""
        rows = key[0] if isinstance(key, tuple) else key
        errors = None if self.errors is None else self.errors[key]
        return Given(self.values[key], errors, self.reliable[rows], self.explanation)

    def of_classes(self, scored: ScoredRows) -> "Given":
        """Without the axis of classes: the values of the function that is judged."""
        if self.values.ndim == 2:
            return self
        errors = self.errors
        if errors is not None:
            errors = of_classes(errors, scored.chosen, scored.rivals, sign=1)
        return replace(self, values=scored.of_classes(self.values), errors=errors)


def read_rows(name: str, found: Any, scored: ScoredRows) -> Given:
    """What an explainer returned for the judged rows."""
    given, columns, _ = _unpack(name, found, scored)
    if len(given.values) != len(scored.table):
        raise InputError(
            f"{name!r} gave {len(given.values):,} rows of attributions for {len(scored.table):,} "
            "rows. Have it return an array of shape (rows, features)."
        )
    return _aligned(name, given, columns or list(scored.players.names), scored).of_classes(scored)


def read_file(name: str, source: Any, scored: ScoredRows, places: Ints) -> Given:
    """Values computed beforehand, for the rows of X at `places`. Any axis of classes stays."""
    given, columns, index = _unpack(name, source, scored)
    names = list(scored.players.names)
    if scored.schema.named:  # bare values follow the columns of X, not those of the model
        player = dict(zip(scored.schema.names, scored.players.of_column, strict=True))
        labels = map(str, scored.sample.frame.columns)
        own = list(dict.fromkeys(names[player[n]] if n in player else n for n in labels))
        names = own if given.values.shape[1] == len(own) else [n for n in own if n in names]
    rows = row_places(name, len(given.values), index, scored, places)
    return _aligned(name, given[rows], columns or names, scored)


def row_places(
    name: str, rows: int, index: pd.Index | None, scored: ScoredRows, places: Ints
) -> Ints | slice:
    """Where the rows of X at `places` stand in a file: by label if both sides have labels."""
    ours = scored.sample.frame.index
    if index is not None and scored.sample.container.library == "pandas" and _relabels(index, ours):
        found = index.get_indexer(ours) if index.is_unique else None
        if found is not None and (found >= 0).all():
            return found[places]
        if not ours.equals(pd.RangeIndex(len(ours))) or _same_ids(index, ours):
            fault, labels = ("more than one", index[index.duplicated()].unique())
            if found is not None:
                fault, labels = "no", ours[found < 0]
            raise InputError(
                f"{name!r} has {fault} row labelled {listed(labels, 3)}. "
                "Give one row for each row of X, or a plain array in their order."
            )
    if rows != len(ours):
        raise InputError(
            f"{name!r} has {rows:,} rows of attributions, but X has {len(ours):,}. "
            "Give one for each row of X."
        )
    return slice(None) if len(places) == rows else places  # a slice copies nothing


def _relabels(index: pd.Index, ours: pd.Index) -> bool:
    """Whether a file's labels say more than its order does. Mere row numbers do not."""
    numbers = index.equals(pd.RangeIndex(len(index))) and not _same_ids(index, ours)
    return not numbers and not index.equals(ours)


def _same_ids(index: pd.Index, ours: pd.Index) -> bool:
    return index.name is not None and index.name == ours.name


def _unpack(
    name: str, found: Any, scored: ScoredRows
) -> tuple[Given, list[str] | None, pd.Index | None]:
    """The values, with the names of their features and their rows where they have any."""
    if isinstance(found, Explanation):
        errors = None if found.record.exact else found.std_errors
        return Given(found.values, errors, found.reliable, found), found.feature_names, found.index
    columns = index = None
    if "shap" in library_of(found):
        found, columns = found.values, found.feature_names
    elif has_names(found):
        found = to_pandas(found).rename(columns=str)
        if set(scored.players.names) < set(found.columns):  # ids, a base value and the like
            found = found[list(scored.players.names)]
        columns, index = found.columns, found.index
    try:
        if isinstance(found, pd.DataFrame):
            found = found.to_numpy(np.float64, na_value=np.nan)
        values: Floats = np.asarray(found, np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim not in (2, 3):
        raise InputError(
            f"{name!r} gave a {type(found).__name__} that is not a table of numbers. "
            "Give attributions of shape (rows, features)."
        )
    columns = None if columns is None else [str(column) for column in columns]
    unnamed = columns and all(map(PLACEHOLDER.fullmatch, columns))
    if not columns or (unnamed and not set(scored.players.names) <= set(columns)):
        columns, values = None, _from_layout(values, isinstance(found, list), scored)
    return Given(values, None, np.ones(len(values), bool)), columns, index


def _from_layout(values: Floats, is_list: bool, scored: ScoredRows) -> Floats:
    """Early shap gives a list by class. The boosters put classes second, and base values last."""
    features, classes = len(scored.players), len(scored.model.outputs.labels)
    if is_list and values.ndim == 3 and values.shape[::2] == (classes, features):
        return np.moveaxis(values, 0, 2)
    if values.shape[1:] in [(classes * (features + 1),), (classes, features + 1)] and classes > 2:
        values = values.reshape(len(values), classes, -1).swapaxes(1, 2)
    has_base = values.shape[1] == features + 1 and np.allclose(values[:, -1], values[:1, -1])
    return values[:, :-1] if has_base else values


def _aligned(name: str, given: Given, columns: list[str], scored: ScoredRows) -> Given:
    names, shape = list(scored.players.names), given.values.shape
    if len(shape) == 3 and shape[2] not in (1, len(scored.model.outputs.labels)):
        raise InputError(
            f"{name!r} gave shape {shape}, which does not fit the model's classes. "
            "Give (rows, features) or (rows, features, classes)."
        )
    if len(columns) == shape[1] and columns != names:
        if set(names) <= set(columns):
            return given[:, [columns.index(each) for each in names]]
        if scored.schema.named and not all(map(PLACEHOLDER.fullmatch, columns)):
            raise InputError(
                f"{name!r} lacks the feature {listed(n for n in names if n not in columns)}; it "
                f"has {listed(columns)}. Give a value for each column of X, or claim groups."
            )
    if shape[1] != len(names):
        raise InputError(
            f"{name!r} has {shape[1]} attributions a row for {len(names)} features. "
            "Give one for each column of X, with one-hot columns summed."
        )
    return given
