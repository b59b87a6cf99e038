import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import whybox as wb
from whybox.core.table import Table

BIG = 2**62


def mixed_frame():
    return pd.DataFrame(
        {
            "float": [1e-9, np.nan, 2e-9],
            "single": np.array([0.1, 0.2, 0.3], np.float32),
            "int": [3, 1, 2],
            "big": [BIG + 1, -BIG - 1, BIG + 2],
            "unsigned": np.array([2**64 - 1, 2**64 - 2, 0], np.uint64),
            "nullable": pd.array([BIG + 1, None, 5], "Int64"),
            "bool": [True, False, True],
            "maybe": pd.array([True, None, False], "boolean"),
            "text": ["b", None, "a"],
            "object": pd.Series(["b", None, "a"], dtype=object),
            "category": pd.Categorical(["z", None, "y"], ["z", "x", "y"], ordered=True),
            "codes": pd.Categorical([10, 5, 10]),
            "time": pd.to_datetime([1_700_000_000_000_000_001, None, 1_700_000_000_000_000_002]),
            "zoned": pd.date_range("2020-01-01", periods=3, tz="Europe/Paris"),
            "span": pd.to_timedelta([1, 2, 3], unit="h"),
            "date": [dt.date(2020, 1, 2), dt.date(1960, 1, 1), dt.date(2021, 5, 5)],
            "decimal": [Decimal("0.1"), Decimal("0.3"), Decimal("0.2")],
        }
    )


def test_pandas_comes_back_unchanged():
    frame = mixed_frame()
    pd.testing.assert_frame_equal(Table.of(frame).native(), frame, check_exact=True)


def test_sparse_columns_come_back_unchanged():
    frame = pd.DataFrame({"a": [0.0, 1.5], "b": [0, 2]}).apply(pd.arrays.SparseArray, fill_value=0)
    pd.testing.assert_frame_equal(Table.of(frame).native(), frame)


def test_later_rows_leave_earlier_codes_valid():
    frame = mixed_frame()
    first = Table.of(frame.iloc[[2]])
    later = first.schema.encode(frame.iloc[:2, ::-1])
    both = later.schema.decode(np.vstack([later.matrix, first.matrix]))
    pd.testing.assert_frame_equal(both, frame, check_exact=True)


def test_polars_comes_back_unchanged():
    frame = pl.DataFrame(
        {
            "null": [1.0, None],
            "nan": [1.0, np.nan],
            "int": [BIG + 1, None],
            "small": pl.Series([1, 2], dtype=pl.UInt8),
            "text": ["a", None],
            "enum": pl.Series(["b", "a"], dtype=pl.Enum(["c", "b", "a"])),
            "category": pl.Series(["b", None], dtype=pl.Categorical),
            "bool": [True, None],
            "date": [dt.date(2020, 1, 1), None],
            "time": [dt.datetime(2020, 1, 1, 5), dt.datetime(2020, 1, 1, 7)],
        }
    )
    assert_frame_equal(Table.of(frame).native(), frame, check_exact=True)


def test_arrow_comes_back_unchanged():
    table = pa.table({"a": [1, None], "b": ["x", None], "c": [0.5, None], "d": [True, False]})
    assert Table.of(table).native().equals(table)


@pytest.mark.parametrize(
    "array",
    [
        np.array([[0.1, 2]], np.float32),
        np.array([[BIG + 1, 2], [BIG + 2, 3]]),
        np.array([["a", 1.5], ["b", 2.5]], object),
    ],
)
def test_arrays_come_back_unchanged(array):
    back = Table.of(array).native()
    assert back.dtype == array.dtype
    np.testing.assert_array_equal(back, array)


@pytest.mark.parametrize("seed", range(5))
def test_crowded_huge_integers_stay_apart(seed):
    rng = np.random.default_rng(seed)
    parts = [BIG * rng.choice([-1, 1], (200, 1)) + rng.integers(0, 3000, (200, 1)) for _ in "abc"]
    tables = [Table.of(parts[0])]
    for part in parts[1:]:
        tables.append(tables[-1].schema.encode(part))
    for table, part in zip(tables, parts, strict=True):
        np.testing.assert_array_equal(tables[-1].schema.decode(table.matrix), part)


def test_an_integer_column_widens_for_fractions_and_gaps():
    schema = Table.of(pd.DataFrame({"a": [1, 2]})).schema
    rows = pd.DataFrame({"a": [1.5, np.nan]})
    pd.testing.assert_frame_equal(schema.encode(rows).native(), rows)


def test_declared_categories_keep_their_dtype():
    frame = pd.DataFrame({"zip": [900, 100, 900], "age": [1.0, 2.0, 3.0]})
    table = Table.of(frame, categorical=["zip"])
    assert table.schema.is_category.tolist() == [True, False]
    pd.testing.assert_frame_equal(table.native(), frame)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (pd.DataFrame({"a": [1.0]}), "lacks the column 'b'"),
        (
            pd.DataFrame([[1.0, "x", "y"]], columns=["a", "b", "b"]),
            "more than one column named 'b'",
        ),
        (pd.DataFrame({"a": ["one"], "b": ["x"]}), "'a' holds 'one'"),
        (pd.DataFrame({"a": [1.0], "b": [7]}), "'b' holds 7"),
        (pd.DataFrame({"a": [], "b": []}), "empty"),
        (np.ones((1, 3)), "3 columns where 2"),
        (np.ones(2), "For one row"),
    ],
)
def test_wrong_tables_are_refused_by_name(rows, words):
    schema = Table.of(pd.DataFrame({"a": [1.0], "b": ["x"]})).schema
    with pytest.raises(wb.InputError, match=words):
        schema.encode(rows)


@pytest.mark.parametrize("dtype", ["datetime64[s]", "timestamp[s][pyarrow]", "date32[pyarrow]"])
def test_times_finer_than_the_background_are_not_rounded(dtype):
    background = Table.of(pd.DataFrame({"t": pd.date_range("2020", periods=3)}).astype(dtype))
    rows = pd.DataFrame({"t": pd.date_range("2020", periods=3, freq="250ms")})
    table = background.schema.encode(rows)
    assert table.native()["t"].tolist() == rows["t"].tolist()
    assert table.schema.decode(background.matrix)["t"].dt.day.tolist() == [1, 2, 3]


def test_times_with_and_without_a_zone_are_refused_by_name():
    naive = pd.DataFrame({"t": pd.date_range("2020", periods=3)})
    with pytest.raises(wb.InputError, match="Column 't'"):
        Table.of(naive).schema.encode(naive.assign(t=naive["t"].dt.tz_localize("UTC")))


def test_integers_among_objects_stay_integers():
    array = np.array([["a", 1, 1.0, BIG + 1], ["b", 2, 2.5, 3]], object)
    table = Table.of(array)
    assert repr(table.native()) == repr(array)
    array[0, 1] = 1.5
    assert table.schema.encode(array).native()[0, 1] == 1.5


def test_none_and_nan_stay_apart():
    frame = pd.DataFrame({"s": ["a", None, np.nan]}, dtype=object)
    assert repr(Table.of(frame).native()) == repr(frame)
    background = Table.of(frame[:2])
    rows = background.schema.encode(frame[2:])
    assert repr(rows.schema.decode(np.r_[background.matrix, rows.matrix])) == repr(frame)
    assert background.schema.encode(pl.DataFrame({"s": ["a", None]})).native()["s"][1] is None
