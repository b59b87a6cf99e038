"""One column's values as float64 and back, without loss.

Learning from new values only adds to what a column knows, so earlier codes stay valid.
"""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import InputError

WIDE = 2.0**53  # from here on, float64 cannot tell neighbouring integers apart
FEW = 64  # up to here, looking values up one by one beats the fixed cost of factorising
NUMERIC = {"integer", "floating", "mixed-integer-float"}
WHOLE = {"integer", "empty"}
ORDERED = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "decimal"}


@dataclass(frozen=True, eq=False)
class Categories:
    """Unordered values, held as their position in `levels`."""

    label: Hashable
    dtype: Any
    levels: tuple[Any, ...]
    missing: Any = np.nan  # or what the caller uses for it. None is a level: see `_with_none`
    is_category = True

    def encode(self, values: pd.Series) -> tuple["Categories", Floats]:
        if len(values) <= FEW and None not in (known := [*map(self.codes.get, values.tolist())]):
            return self, np.array(known, np.float64)
        if isinstance(values.dtype, pd.CategoricalDtype):
            codes, seen = values.array.codes, values.dtype.categories.tolist()
        else:
            codes, uniques = pd.factorize(_bare(values), sort=True)
            seen = uniques.tolist()
        if types.is_object_dtype(self.dtype) and codes.min() < 0:
            codes, seen = self._with_none(values, codes, seen)
        column = self
        if new := tuple(level for level in seen if level not in self.codes):
            ours, theirs = ([v for v in part if v is not None] for part in (self.levels, new))
            if ours and theirs and _is_text(theirs) != _is_text(ours):
                raise _mismatch(self.label, theirs[0], repr(ours[0]))
            column = replace(column, levels=self.levels + new)
        if values.dtype == object and codes.min() < 0:
            column = replace(column, missing=values.iloc[codes.argmin()])
        if self._is_whole and (codes.min() < 0 or values.dtype.kind == "f"):
            column = replace(column, dtype=np.dtype(np.float64))
        return column, np.array([*map(column.codes.__getitem__, seen), np.nan])[codes]

    def decode(self, numbers: Floats) -> Any:
        return self._values.take(np.fmin(numbers, len(self.levels)).astype(np.intp))

    def _with_none(self, values: pd.Series, codes: Ints, seen: list[Any]) -> tuple[Ints, list[Any]]:
        """Encoders and imputers tell None from NaN, and a column of objects may hold both."""
        nones = codes < 0
        if values.dtype == object:
            nones[nones] = [value is None for value in values[nones]]
        else:  # other dtypes have one kind of gap, which stands for the background's
            nones &= None in self.codes
        return (
            (np.where(nones, np.intp(len(seen)), codes), [*seen, None])
            if nones.any()
            else (codes, seen)
        )

    @property
    def _is_whole(self) -> bool:
        return isinstance(self.dtype, np.dtype) and self.dtype.kind in "biu"

    @cached_property
    def codes(self) -> dict[Any, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _values(self) -> Any:
        """The levels in the column's dtype, then a missing value if that dtype has one."""
        dtype = self.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            if len(dtype.categories) < len(self.levels):
                dtype = pd.CategoricalDtype(list(self.levels), dtype.ordered)
            return pd.Categorical.from_codes([*range(len(self.levels)), -1], dtype=dtype)
        if not isinstance(dtype, np.dtype):
            return pd.array([*self.levels, None], dtype=dtype)
        if self._is_whole:
            return np.array(self.levels, dtype)
        return np.array([*self.levels, self.missing], dtype)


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
        levels = self.levels
        if seen.dtype != self.dtype:
            levels, seen = self._in_one_dtype(seen)
        new = seen[levels.get_indexer(seen) < 0]
        keys = np.append(self.keys, _free_keys(_sizes(new), self.keys))
        order = np.argsort(keys)
        column = Ordered(self.label, levels.dtype, levels.append(new)[order], keys[order])
        return column, np.append(column.keys[column.levels.get_indexer(seen)], np.nan)[codes]

    def decode(self, numbers: Floats) -> Any:
        """A number that is no key, such as a draw of LIME's, gives the next value seen."""
        places = np.minimum(np.searchsorted(self.keys, numbers), len(self.keys) - 1)
        return self.levels.array.take(np.where(np.isnan(numbers), -1, places), allow_fill=True)

    def _in_one_dtype(self, seen: pd.Index) -> tuple[pd.Index, pd.Index]:
        """The levels and `seen` in the column's dtype, or in theirs if it would round them."""
        if len(seen) == 0:
            return self.levels, self.levels[:0]
        for dtype in (self.dtype, seen.dtype):
            with suppress(TypeError, ValueError):
                levels, cast = self.levels.astype(dtype), seen.astype(dtype)
                back = levels.astype(self.dtype), cast.astype(seen.dtype)
                if back[0].equals(self.levels) and back[1].equals(seen):
                    return levels, cast
        raise _mismatch(self.label, seen[0], self.dtype)


@dataclass(frozen=True, eq=False)
class Numbers:
    """Floats, integers and booleans, held as themselves."""

    label: Hashable
    dtype: Any
    wide: Ordered | None = None  # the integers from 2**53 on
    whole: bool = False  # an object column that has held only integers

    @property
    def storage(self) -> np.dtype:
        """The NumPy type of the values, also under a nullable dtype."""
        return _storage(self.dtype)

    @property
    def is_category(self) -> bool:
        return self.storage.kind == "b"

    def encode(self, values: pd.Series) -> tuple["Numbers", Floats]:
        if self.whole and types.infer_dtype(values.dropna().astype(object)) not in WHOLE:
            return replace(self, whole=False).encode(values)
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
        with np.errstate(invalid="ignore"):  # missing and huge integers are set below
            values = (numbers if kind in "fO" else np.rint(numbers)).astype(self.storage)
        if self.whole:
            exact = np.abs(numbers) < WIDE
            values[exact] = np.rint(numbers[exact]).astype(np.int64)
        if self.wide is not None:
            huge = np.abs(numbers) >= WIDE
            values[huge] = self.wide.decode(numbers[huge])
        if isinstance(self.dtype, np.dtype):
            return values
        typed = pd.array(values, dtype=self.dtype)
        if not isinstance(self.dtype, pd.SparseDtype):
            typed[np.isnan(numbers)] = pd.NA
        return typed

    def _as_numbers(self, values: pd.Series) -> pd.Series:
        values = values.astype(object)
        present = values.dropna()
        if types.infer_dtype(present) not in NUMERIC | {"boolean", "decimal", "empty"}:
            raise _mismatch(self.label, present.iloc[0], "a number")
        return pd.to_numeric(values.where(values.notna(), np.nan))

    def _widened(self, values: pd.Series) -> "Numbers":
        """This column with a dtype that also holds `values`."""
        common = np.result_type(self.storage, _storage(values.dtype))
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
        return Categories(label, dtype, tuple(dtype.categories.tolist()))
    held = types.infer_dtype(values)
    if held == "complex" or (held != "string" and not all(map(types.is_scalar, values.iloc[:1]))):
        raise InputError(
            f"Column {label!r} holds values such as {values.iloc[0]!r}. "
            "Give a number, text, a date or a boolean in each cell."
        )
    if not categorical and held in ORDERED:
        return Ordered.empty(label, dtype)
    if not categorical and (held in NUMERIC or types.is_numeric_dtype(dtype)):
        return Numbers(label, dtype, whole=types.is_object_dtype(dtype))
    return Categories(label, dtype, ())


def _storage(dtype: Any) -> np.dtype:
    return (
        dtype.subtype if isinstance(dtype, pd.SparseDtype) else getattr(dtype, "numpy_dtype", dtype)
    )


def _bare(values: pd.Series) -> Any:
    """The array under a Series: most of the cost of a short column is in the wrapping."""
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array


def _is_text(levels: list[Any]) -> bool:
    return any(isinstance(level, str) for level in levels)


def _mismatch(label: Hashable, found: object, expected: object) -> InputError:
    return InputError(
        f"Column {label!r} holds {found!r} where the background has {expected!s}. "
        "Give the column the same type in both."
    )


def _sizes(values: pd.Index) -> Floats:
    held = types.infer_dtype(values)
    if held.startswith("date"):
        return pd.to_datetime(values.to_numpy(), utc=True).as_unit("us").asi8.astype(np.float64)
    if held.startswith("timedelta"):
        return pd.to_timedelta(values.to_numpy()).as_unit("us").asi8.astype(np.float64)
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
