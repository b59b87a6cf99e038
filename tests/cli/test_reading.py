"""Files as people save them become the frames that they mean, or are refused by name."""

import gzip
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from pandas.testing import assert_frame_equal, assert_series_equal

from whybox import InputError, load
from whybox.files import infer
from whybox.files.formats import delimited, workbook
from whybox.files.notation import Notation
from whybox.files.read import Roles, open_tables

TIDY = (
    "zip,n,size,ok,day,city\n02134,3,1234.5,true,2024-01-31,Zürich\n10001,4,,false,2023-12-01,NA\n"
)
FRAME = pd.DataFrame(
    {
        "zip": ["02134", "10001"],
        "n": [3, 4],
        "size": [1234.5, np.nan],
        "ok": [True, False],
        "day": pd.to_datetime(["2024-01-31", "2023-12-01"]).as_unit("us"),
        "city": ["Zürich", "NA"],
    }
)
HEADER, FIRST, SECOND = TIDY.splitlines(keepends=True)


def opened(path, background=None, notation=None, **roles):
    background = background and Path(background)
    return open_tables(Path(path), background, notation or Notation(), Roles(**roles), None)


def read(text, name="rows.csv", **notation):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return opened(name, notation=Notation(**notation)).data.whole()


@pytest.mark.parametrize(
    "text",
    [
        TIDY,
        "\ufeff" + TIDY.replace("\n", "\r\n"),
        TIDY.replace(",", ";"),
        TIDY.replace(",", "\t"),
        TIDY.replace(",", ", "),
        TIDY.replace("\n", ",\n"),
        TIDY.replace("ü", "u\u0308").replace("true", "TRUE").replace(",,", ",n/a,"),
        "Report,,,,,\n,,,,,\n" + TIDY + ",,,,,\n\n",
        "# Exported today\n" + TIDY,
        "sep=;\n" + TIDY.replace(",", ";"),
        HEADER + FIRST + "   \n" + SECOND,
        f",{HEADER}0,{FIRST}1,{SECOND}",
    ],
)
def test_untidy_files_give_the_same_frame(text):
    assert_frame_equal(read(text), FRAME)


def test_stated_notations():
    german = TIDY.replace(",", ";").replace("1234.5", "1.234,5").replace(";;", ";?;")
    german = german.replace("2024-01-31", "31.01.2024").replace("2023-12-01", "01.12.2023")
    notation = {"decimal": ",", "date_format": "%d.%m.%Y", "missing": ("?",)}
    assert_frame_equal(read(german.encode("latin-1"), encoding="latin-1", **notation), FRAME)
    assert_frame_equal(read(TIDY.replace("1234.5", '"1,234.5"'), decimal="."), FRAME)
    assert_frame_equal(read(TIDY.encode("utf-16"), encoding="utf-16"), FRAME)
    assert_frame_equal(read(gzip.compress(TIDY.encode()), "rows.csv.gz"), FRAME)


def test_a_name_with_brackets_is_no_pattern():
    Path("rows1.csv").write_text("other\n1\n")
    assert_frame_equal(read(TIDY, "rows[1].csv"), FRAME)


def test_hashes_and_apostrophes_are_text():
    assert read("a,b\n#1,'x\ny,z'\n").to_numpy().tolist() == [["#1", "'x"], ["y", "z'"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "has no rows"),
        ("5.1,3.5,1.4\n4.9,3.0,1.4\n", "no header"),
        ("a,a\n1,2\n", "more than one column named 'a'"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Row 2 .* fewer cells"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Row 2 .* column 3, which has no name"),
        ("a,b\n" + "1,2\n" * 30_000 + "1,2,3\n", "Row 30,001 .* column 3"),
        ('a,b\n"x,2\n3,4\n', "open quote"),
        ("a,b\nx,2\ny,4\nTotal,6\n", "'Total' row"),
        ("a,b\n1,2\n#DIV/0!,4\n3,6\n", "Row 2 .* '#DIV/0!' in column 'a'.* --missing"),
        ('a,b\n"1,234",2\n', "'1,234' .* --decimal"),
        ("a,b\n01/02/2024,2\n", "'01/02/2024' .* --date-format"),
        ("a,b\né,2\n".encode("latin-1"), "--encoding"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_what_is_unclear_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_point_is_not_a_decimal_comma():
    with pytest.raises(InputError, match=r"'1\.5'"):
        read("a;b\n1.5;2\n", decimal=",")


def test_types_come_from_the_whole_file(small_chunks):
    late = {"n": "", "x": "0.5", "zip": "007", "ok": "", "kind": "new"}
    lines = [",".join(late), *["1,2,3,true,old"] * 5000, ",".join(late.values())]
    Path("rows.csv").write_text("\n".join(lines))
    chunks = list(opened("rows.csv", categorical=["kind"]).data.chunks())
    assert len(chunks) > 2 and all(chunk.dtypes.equals(chunks[0].dtypes) for chunk in chunks)
    whole = pd.concat(chunks)
    assert whole.index.equals(pd.RangeIndex(5001))
    assert whole.iloc[0].tolist() == [1.0, 2.0, "3", True, "old"]
    assert whole["zip"].iloc[-1] == "007" and list(whole["kind"].cat.categories) == ["new", "old"]


def test_ids_keep_their_spelling():
    Path("rows.csv").write_text("a,b,x\n1.10,9007199254740993,1\n1.1,2,2\n")
    index = opened("rows.csv", ids=["A,b"]).data.whole().index
    assert index.tolist() == [("1.10", 9007199254740993), ("1.1", 2)]


def test_a_csv_takes_the_types_of_a_parquet_background(loans):
    X = loans[0].drop(columns="plan").astype({"age": "Int16", "income": "float32"})
    X.to_parquet("background.parquet")
    X[-50:].to_csv("rows.csv", index=False)
    found = opened("rows.csv", "background.parquet")
    assert_frame_equal(found.data.whole(), X[-50:].reset_index(drop=True))
    assert_frame_equal(found.background.whole(), X)


def test_parquet_is_read_as_pandas_reads_it(loans, small_chunks):
    X = loans[0].assign(day=pd.Timestamp("2024-01-01", tz="UTC"), big=2**60 + 1)
    X = X.assign(some=X["age"].astype("Int64").where(X.index < 230)).set_axis(X.index * 3 + 1)
    X.to_parquet("rows.parquet", index=True, row_group_size=100)
    whole = opened("rows.parquet").data.whole()
    assert_frame_equal(whole, pd.read_parquet("rows.parquet"))


def test_a_folder_is_read_in_order_with_its_partitions():
    for part, year in ((2, 2023), (10, 2023), (1, 2024)):
        Path(f"rows/year={year}").mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"part": [part]}).to_parquet(f"rows/year={year}/part.{part}.parquet")
    Path("rows/_SUCCESS").touch()
    assert opened("rows").data.whole().to_numpy().tolist() == [[2, 2023], [10, 2023], [1, 2024]]
    pd.DataFrame({"other": [0]}).to_parquet("rows/year=2024/part.2.parquet")
    with pytest.raises(InputError, match="lacks the column"):
        opened("rows")


def test_workbooks():
    book = Workbook()
    book.active.append(["Report"])
    book.active.append(list(FRAME))
    book.active.append(["02134", 3, 1234.5, True, datetime(2024, 1, 31), "Zürich"])
    book.active.append(["10001", 4.0, None, False, datetime(2023, 12, 1), "NA"])
    book.create_sheet("Notes", 0).append(["Read me"])
    book.save("rows.xlsx")
    assert_frame_equal(opened("rows.xlsx").data.whole(), FRAME)
    book["Notes"].append(["a", "b"])
    book.save("rows.xlsx")
    with pytest.raises(InputError, match="--sheet"):
        opened("rows.xlsx")
    assert_frame_equal(opened("rows.xlsx", notation=Notation(sheet="Sheet")).data.whole(), FRAME)


@pytest.mark.parametrize("name", ["rows.xlsx", "rows.parquet", "rows.json"])
def test_other_content_is_refused(name):
    with pytest.raises(InputError, match=r"damaged|unknown"):
        read(TIDY, name)


def test_a_sample_comes_from_the_whole_file(small_chunks, monkeypatch):
    monkeypatch.setattr("whybox.files.rows.MOST_HELD_CELLS", 1000)
    pd.DataFrame({"x": np.arange(10_000.0)}).to_parquet("rows.parquet")
    rows = opened("rows.parquet").data
    sample = rows.sample(seed=0)
    assert len(sample) == sample["x"].nunique() == 1000 and sample.equals(rows.sample(seed=0))
    assert np.histogram(sample["x"], 5, (0, 10_000))[0].min() > 150
    with pytest.raises(InputError, match="at most 1,000"):
        rows.whole()


def test_limits(monkeypatch):
    monkeypatch.setattr(infer, "MOST_LEVELS", 1)
    monkeypatch.setattr(workbook, "MOST_WORKBOOK_CELLS", 10)
    FRAME.to_excel("rows.xlsx", index=False)
    FRAME.to_parquet("rows.parquet")
    with pytest.raises(InputError, match="over 10 cells"):
        opened("rows.xlsx")
    with pytest.raises(InputError, match="over 1 levels"):
        opened("rows.parquet", categorical=["city"])


def test_a_wide_file_fits_the_readers_memory():
    names = [f"x{j}" for j in range(6000)]
    Path("rows.csv").write_text(f"{','.join(names)}\n{'1,' * 5999}1\n")
    assert len(next(delimited.open_csv(Path("rows.csv"), Notation()).tables(names, 10))) == 1


def with_background(data, background):
    """One column of each of two Parquet files, as it is read."""
    for name, values in (("rows", data), ("background", background)):
        pd.DataFrame({"x": values}).to_parquet(f"{name}.parquet")
    found = opened("rows.parquet", "background.parquet")
    return found.data.whole()["x"], found.background.whole()["x"]


NOON = pd.Series(pd.to_datetime(["2024-01-31 12:00"]).as_unit("us"))
LEVELS = ["lo", "mid", "hi"]


@pytest.mark.parametrize(
    ("data", "background"),
    [
        (NOON.dt.tz_localize("Asia/Tokyo"), NOON.dt.tz_localize("UTC")),
        (NOON, NOON.dt.date),
        ([0.0, 2.0], [True, False]),
        ([0.126], [Decimal("0.12")]),
        (pd.Categorical(LEVELS, LEVELS, True), pd.Categorical(LEVELS[1:], LEVELS[1:], True)),
        (pd.Categorical(LEVELS, LEVELS), pd.Categorical(LEVELS)),
    ],
)
def test_the_rows_are_not_changed_to_fit_the_background(data, background):
    rows, reference = with_background(data, background)
    assert_series_equal(rows, pd.Series(data, name="x"))
    assert reference.dtype == rows.dtype


@pytest.mark.parametrize(
    ("data", "background"),
    [
        ([45322], NOON),
        (NOON, [45322]),
        (NOON, NOON.dt.tz_localize("UTC")),
        (pd.Categorical(["mid"], LEVELS[1:], True), pd.Categorical(["lo"], LEVELS[::2], True)),
    ],
)
def test_types_that_cannot_be_reconciled_are_refused(data, background):
    with pytest.raises(InputError, match="type in both"):
        with_background(data, background)


def test_a_spreadsheets_count_of_days_among_dates_is_refused():
    with pytest.raises(InputError, match=r"'45322' .* count of days"):
        read("day,x\n2024-01-30,1\n45322,2\n")


@pytest.mark.parametrize(
    ("mark", "words"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("_temporary/0", "not finished"),
    ],
)
def test_a_folder_whose_files_are_not_its_table_is_refused(mark, words):
    Path("rows", mark).parent.mkdir(parents=True)
    Path("rows", mark).touch()
    FRAME.to_parquet("rows/part.parquet")
    for reader in (opened, load):
        with pytest.raises(InputError, match=words):
            reader("rows")


def test_a_csv_may_hold_numbers_that_the_backgrounds_type_cannot():
    pd.DataFrame({"n": np.int8([1]), "ok": [True]}).to_parquet("background.parquet")
    Path("rows.csv").write_text("n,ok\n300,1.0\n2,\n")
    found = opened("rows.csv", "background.parquet")
    assert_frame_equal(found.data.whole(), pd.DataFrame({"n": [300, 2], "ok": [1, np.nan]}))
    assert_frame_equal(found.background.whole(), pd.DataFrame({"n": [1], "ok": [1.0]}))
