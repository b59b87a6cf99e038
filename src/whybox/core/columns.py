"""One column's values as float64 and back, without loss.

Learning from new values only adds to what a column knows, so earlier codes stay valid.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import InputError

WIDE = 2.0**53  # from here on, float64 cannot tell neighbouring integers apart
NUMERIC = {"integer", "floating", "mixed-integer-float"}
ORDERED = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "decimal"}


@dataclass(frozen=True, eq=False)
class Categories:
    """Unordered values, held as their position in `levels`."""

    label: Hashable
    dtype: Any
    levels: pd.Index
    missing: Any = np.nan  # encoders tell None from NaN, so keep the one that the caller uses
    is_category = True

    def encode(self, values: pd.Series) -> tuple["Categories", Floats]:
        codes, seen = pd.factorize(values, sort=True)
        seen = pd.Index(seen.to_numpy(dtype=object), dtype=object)
        if len(seen) and len(self.levels) and _is_text(seen) != _is_text(self.levels):
            raise _mismatch(self.label, seen[0], self.levels[0])
        levels = self.levels.append(seen[self.levels.get_indexer(seen) < 0])
        missing = self.missing
        if values.dtype == object and (codes < 0).any():
            missing = values.iloc[codes.argmin()]
        grown = len(levels) > len(self.levels) or missing is not self.missing
        column = replace(self, levels=levels, missing=missing) if grown else self
        return column, np.append(levels.get_indexer(seen), np.nan)[codes]

    def decode(self, numbers: Floats) -> Any:
        codes = np.nan_to_num(numbers, nan=-1).astype(np.intp)
        if self.dtype == np.dtype(object):
            return np.append(self.levels.to_numpy(), np.array([self.missing], object))[codes]
        return self._typed_levels.take(codes, allow_fill=True)

    @cached_property
    def _typed_levels(self) -> Any:
        if not isinstance(self.dtype, pd.CategoricalDtype):
            return pd.array(self.levels.to_numpy(), dtype=self.dtype)
        known = self.dtype.categories
        categories = known if len(known) == len(self.levels) else pd.Index(self.levels.tolist())
        return pd.Categorical.from_codes(range(len(categories)), categories, self.dtype.ordered)


@dataclass(frozen=True, eq=False)
class Ordered:
    """Values with an order that float64 may not hold exactly: dates, decimals, huge integers.

    Each value seen has a float key of its own, at or just beside its size.
    """

    label: Hashable
    dtype: Any
    levels: pd.Index
    keys: Floats
    is_category = False

    @classmethod
    def empty(cls, label: Hashable, dtype: Any) -> "Ordered":
        return cls(label, dtype, pd.Index([], dtype=dtype), np.empty(0))

    def encode(self, values: pd.Series) -> tuple["Ordered", Floats]:
        codes, seen = pd.factorize(values, sort=True)
        if len(seen) and types.infer_dtype(seen) not in ORDERED | {"integer"}:
            raise _mismatch(self.label, seen[0], "a date, a duration or a decimal")
        if seen.dtype != self.dtype:
            seen = seen.astype(self.dtype)
        new = seen[self.levels.get_indexer(seen) < 0]
        keys = np.append(self.keys, _free_keys(_sizes(new), self.keys))
        order = np.argsort(keys)
        column = replace(self, levels=self.levels.append(new)[order], keys=keys[order])
        return column, np.append(column.keys[column.levels.get_indexer(seen)], np.nan)[codes]

    def decode(self, numbers: Floats) -> Any:
        """A number that is no key, such as a draw of LIME's, gives the next value seen."""
        places = np.minimum(np.searchsorted(self.keys, numbers), len(self.keys) - 1)
        return self.levels.array.take(np.where(np.isnan(numbers), -1, places), allow_fill=True)


@dataclass(frozen=True, eq=False)
class Numbers:
    """Floats, integers and booleans, held as themselves."""

    label: Hashable
    dtype: Any
    wide: Ordered | None = None  # the integers from 2**53 on

    @property
    def storage(self) -> np.dtype:
        """The NumPy type of the values, also under a nullable dtype."""
        return getattr(self.dtype, "numpy_dtype", self.dtype)

    @property
    def is_category(self) -> bool:
        return self.storage.kind == "b"

    def encode(self, values: pd.Series) -> tuple["Numbers", Floats]:
        if not types.is_numeric_dtype(values.dtype):
            values = self._as_numbers(values)
        numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
        column = self if values.dtype == self.dtype else self._widened(values)
        if not types.is_integer_dtype(values.dtype) or column.storage.kind == "f":
            return column, numbers
        huge = np.abs(numbers) >= WIDE
        if not huge.any():
            return column, numbers
        known = column.wide or Ordered.empty(self.label, column.storage)
        wide, numbers[huge] = known.encode(values[huge].astype(column.storage))
        return replace(column, wide=wide), numbers

    def decode(self, numbers: Floats) -> Any:
        kind = self.storage.kind
        if kind in "fO":
            values = numbers.astype(self.storage)
        else:
            values = np.rint(np.nan_to_num(numbers).clip(-WIDE, WIDE)).astype(self.storage)
        if self.wide is not None:
            huge = np.abs(numbers) >= WIDE
            values[huge] = self.wide.decode(numbers[huge])
        if isinstance(self.dtype, np.dtype):
            return values
        nullable = pd.array(values, dtype=self.dtype)
        nullable[np.isnan(numbers)] = pd.NA
        return nullable

    def _as_numbers(self, values: pd.Series) -> pd.Series:
        values = values.astype(object)
        present = values.dropna()
        if types.infer_dtype(present) not in NUMERIC | {"boolean", "decimal", "empty"}:
            raise _mismatch(self.label, present.iloc[0], "a number")
        return pd.to_numeric(values.where(values.notna(), np.nan))

    def _widened(self, values: pd.Series) -> "Numbers":
        """This column with a dtype that also holds `values`."""
        common = np.result_type(self.storage, getattr(values.dtype, "numpy_dtype", values.dtype))
        if common == self.storage and not isinstance(self.dtype, np.dtype):
            return self
        if common.kind in "biu" and values.hasnans:
            common = np.dtype(np.float64)
        return replace(self, dtype=common)


Column = Categories | Ordered | Numbers


def column_for(label: Hashable, values: pd.Series, categorical: bool) -> Column:
    """A column of the right kind for `values`, that has learnt nothing from them yet."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Categories(label, dtype, dtype.categories.astype(object))
    held = types.infer_dtype(values)
    if held == "complex" or (held != "string" and not all(map(types.is_scalar, values.iloc[:1]))):
        raise InputError(
            f"Column {label!r} holds values such as {values.iloc[0]!r}. "
            "Give a number, text, a date or a boolean in each cell."
        )
    if not categorical and held in ORDERED:
        return Ordered.empty(label, dtype)
    if not categorical and (held in NUMERIC or types.is_numeric_dtype(dtype)):
        return Numbers(label, dtype)
    return Categories(label, dtype, pd.Index([], dtype=object))


def _is_text(levels: pd.Index) -> bool:
    return any(isinstance(level, str) for level in levels)


def _mismatch(label: Hashable, found: object, expected: object) -> InputError:
    return InputError(
        f"Column {label!r} holds {found!r} where the background has {expected!s}. "
        "Give the column the same type in both."
    )


def _sizes(values: pd.Index) -> Floats:
    held = types.infer_dtype(values)
    if held.startswith("date"):
        return pd.to_datetime(values, utc=True).as_unit("us").asi8.astype(np.float64)
    if held.startswith("timedelta"):
        return pd.to_timedelta(values).as_unit("us").asi8.astype(np.float64)
    return values.to_numpy(dtype=np.float64)


def _free_keys(wanted: Floats, taken: Floats) -> Floats:
    """Move each of `wanted` to the nearest float that no other key has, counting in bits."""
    used: Ints = np.sort(taken.view(np.int64))
    order = np.argsort(wanted.view(np.int64), kind="stable")
    bits = wanted.view(np.int64)[order]
    steps = np.arange(len(bits))
    free_rank = np.maximum.accumulate(bits - np.searchsorted(used, bits) - steps) + steps
    keys = np.empty_like(bits)
    keys[order] = free_rank + np.searchsorted(used - np.arange(len(used)), free_rank, "right")
    return keys.view(np.float64)
