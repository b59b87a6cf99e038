"""What each format can hide, and files that a careless reader would misread."""

import gzip
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

from whybox import InputError
from whybox.files.notation import Notation
from whybox.files.read import Roles, open_tables


def opened(path, background=None, roles=None, **notation):
    background = background and Path(background)
    return open_tables(Path(path), background, Notation(**notation), roles or Roles(), None)


def read(text, name="rows.csv", roles=None, **notation):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return opened(name, None, roles, **notation).data.whole().to_dict("list")


def days(*texts):
    return [pd.Timestamp(text) for text in texts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1,25;7.804\n", {"a": [1.25], "b": [7804]}),
        ("a;b\n1.25;7.804\n", {"a": [1.25], "b": [7.804]}),
        ("a;b\n1,25;2,5\n3,5;4,5\n", {"a": [1.25, 3.5], "b": [2.5, 4.5]}),
        ('a,b\n"1,234",0.5\n', {"a": [1234], "b": [0.5]}),
        ("a,b\n7.804,1\n", {"a": [7.804], "b": [1]}),
        ("a\n−1\n(2)\n3-\n４\n", {"a": [-1, -2, -3, 4]}),
        ("a,b\n28/10/2023,01/02/2023\n", {"a": days("2023-10-28"), "b": days("2023-02-01")}),
        ("a\n10/28/2023 3:04 PM\n1/2/2023\n", {"a": days("2023-10-28 15:04", "2023-01-02")}),
        ("a\n2023-10-28T01:02:03.123456789\n", {"a": days("2023-10-28 01:02:03.123456789")}),
        ("a\n" + "1\n" * 500 + "0x1F\n", {"a": ["1"] * 500 + ["0x1F"]}),
        ("a\nOslo\nOSLO\nOslo\nRome\n", {"a": ["Oslo", "Oslo", "Oslo", "Rome"]}),
        ("By,Ann,Sales\na,b,c,d\n1,2,3,4\n", {"a": [1], "b": [2], "c": [3], "d": [4]}),
        ('a, b\n1, "x, y"\n', {"a": [1], "b": ["x, y"]}),
        ("a, b\n" + "1, x y\n" * 200, {"a": [1] * 200, "b": ["x y"] * 200}),
        ("a;b\n-$1.200,50;7 €\n($3);8\n", {"a": [-1200.5, -3], "b": [7, 8]}),
        ('a,b\n"12,34,567",1.5\n', {"a": [1234567], "b": [1.5]}),
        ("a\n2023-10-28 01:02:03 UTC\n", {"a": days("2023-10-28 01:02:03Z")}),
        ("a,b\n1.2.3,10.0.0.1\n", {"a": ["1.2.3"], "b": ["10.0.0.1"]}),
        ("a,b\nx,y\na,b\na,z\n", {"a": ["x", "a"], "b": ["y", "z"]}),
        ("a,b\nx,1\n,\nSource: a bank,\nIn euros,\n", {"a": ["x"], "b": [1]}),
        ("```\na,b\n# first\nx,1\n```\n\x1a", {"a": ["x"], "b": [1]}),
        ('a,b\n12" pipe,2\n', {"a": ['12" pipe'], "b": [2]}),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_what_can_mean_one_thing_needs_no_option(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n7.804;1\n", "'7.804' in column 'a'.* --decimal"),
        ("a;b\n1,5;2.5\n", "'2.5' in column 'b' and '1,5' in column 'a'"),
        ("a;b\n" + "1,5;2\n" * 500 + "1,5;2.5\n", "Row 501 .* '2.5'"),
        ("a,b\n13/01/2024,01/13/2024\n", "no one order"),
        ("a\n28/10/23\n", "--date-format"),
        ("a\n31/02/2023\n", "--date-format"),
        ("a,b,c\n1,2,\n1,5,2,\n", "Row 2 .* more cells"),
        ("a,b\n" + "1,x\n" * 24_999 + '1,"x\n' + "1,x\n" * 5000, "Line 25,001 .* open quote"),
        ("a,b\n" + '1,"x"\n' * 200 + '1,"x\n' + '1,"x"\n' * 9, "Line 202 .* open quote"),
        ('a,b,c\n1,"x,2\n1,y,2\n1,12",2\n', "Line 2 .* open quote"),
        ("a\n$5\n€5\n", "amounts in"),
        ("a\n5%\n", "as 5 or as 0.05"),
        ("a,b\nx,1\nNew York\n", "Row 2 .* fewer cells"),
        ("a,b\nkg,cm\n1,2\n3,4\n", "units"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_what_can_mean_two_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_column_that_is_left_out_still_shows_the_mark():
    assert read("a;b\n1,25;7.804\n", roles=Roles(drop=["a"])) == {"b": [7804]}


def test_each_file_has_its_own_dialect():
    Path("rows.csv").write_text("a;day\n1.234,5;13/01/2024\n")
    Path("other.csv").write_text("a,day\n1.234,01/13/2024\n")
    tables = opened("rows.csv", "other.csv")
    assert tables.data.whole().iloc[0].tolist() == [1234.5, pd.Timestamp("2024-01-13")]
    assert tables.background.whole().iloc[0].tolist() == [1.234, pd.Timestamp("2024-01-13")]


def test_options_that_say_how_a_file_is_written():
    with pytest.raises(InputError, match="'01/02/24'"):
        read("a\n01/02/24\n", date_format="%d/%m/%Y")
    assert read("a\n01/02/24\n", date_format="%d/%m/%y") == {"a": days("2024-02-01")}
    for encoding in ("utf8", "Windows-1252", "utf-16-be", "gb18030"):
        assert read("a\nl’€\n".encode(encoding), encoding=encoding) == {"a": ["l’€"]}
    with pytest.raises(InputError, match="--encoding 'hex' is unknown"):
        read("a\n1\n", encoding="hex")
    assert read('a||b\n"x||y"||2\n', separator="||") == {"a": ["x||y"], "b": [2]}
    assert np.isnan(read("a\n-999.0\n1\n", missing=("-999",))["a"][0])
    pd.DataFrame({"a": [-999, 1]}).to_parquet("rows.parquet")
    assert opened("rows.parquet", missing=("-999",)).data.whole()["a"].isna().tolist() == [1, 0]


def test_named_columns_tell_the_header_from_notes():
    assert read("By,Ann\na,b\nx,y\n", roles=Roles(drop=["b"])) == {"a": ["x"]}


def test_a_repeated_name_matters_only_if_it_is_used():
    assert read("a,b,b\n1,2,3\n", roles=Roles(drop=["b"])) == {"a": [1]}


def test_compressed_files_are_checked():
    packed = gzip.compress(b"a, b\tc\n" + b"1\t2\n" * 9000)
    assert list(read(packed, "rows.tsv.gz")) == ["a, b", "c"]
    for damaged in (packed[:-8] + bytes(4) + packed[-4:], packed[:-20]):
        with pytest.raises(InputError, match="damaged or cut short"):
            read(damaged, "rows.tsv.gz")


def sheet_of(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book, book.active


def test_merged_cells_all_hold_their_value():
    book, sheet = sheet_of(["Report"], ["a", "b", "c"], ["x", 1, 2.5], [None, 3, None])
    for cells in ("A1:C1", "A3:A4", "B4:C4"):
        sheet.merge_cells(cells)
    sheet["XFD1048576"].font = Font(bold=True)
    book.save("rows.xlsx")
    assert opened("rows.xlsx").data.whole().to_numpy().tolist() == [["x", 1, 2.5], ["x", 3, 3]]


def test_numbers_in_a_sheet_say_nothing_of_its_text():
    sheet_of(["a", "b", "c"], [7.804, "1,25", "7.804"])[0].save("rows.xlsx")
    assert opened("rows.xlsx").data.whole().iloc[0].tolist() == [7.804, 1.25, 7804]


@pytest.mark.parametrize("stored", ["", "0", "2"])
def test_a_formula_needs_its_value(stored):
    sheet_of(["a", "b"], [1, "=A2*2"])[0].save("made.xlsx")
    with zipfile.ZipFile("made.xlsx") as made, zipfile.ZipFile("rows.xlsx", "w") as book:
        for name in made.namelist():
            book.writestr(
                name, re.sub(rb"<v ?/>|<v></v>", f"<v>{stored}</v>".encode(), made.read(name))
            )
    assert list(opened("rows.xlsx", roles=Roles(drop=["b"])).data.whole()) == ["a"]
    if stored == "2":
        assert opened("rows.xlsx").data.whole()["b"].tolist() == [2]
    else:
        with pytest.raises(InputError, match=r"Cell B2 .* no stored value"):
            opened("rows.xlsx")


def test_a_folder_is_read_whole():
    for folder in ("rows/k=02134", "elsewhere"):
        Path(folder).mkdir(parents=True)
    pd.DataFrame({"x": [1]}).to_parquet("rows/k=02134/000000_0")
    pd.DataFrame({"x": [2.5]}).to_parquet("elsewhere/a.parquet")
    Path("rows/k=10001").symlink_to("../elsewhere")
    Path("rows/latest").symlink_to("k=02134")
    Path("elsewhere/again").symlink_to("../rows")
    Path("rows/README").write_text("About")
    tables = opened("rows")
    assert tables.data.whole().to_numpy().tolist() == [[1, "02134"], [2.5, "10001"]]
    assert "README" in tables.notes[0]


@pytest.mark.parametrize("index", [pd.RangeIndex(1001, 1021, 2), pd.RangeIndex(10, name="key")])
def test_consecutive_ids_come_through(index):
    frame = pd.DataFrame({"x": np.arange(10.0)}, index)
    frame.to_parquet("rows.parquet", row_group_size=4)
    Path("rows").mkdir()
    frame[:3].to_parquet("rows/1.parquet")
    frame[3:].to_parquet("rows/2.parquet", index=True)
    for path in ("rows.parquet", "rows"):
        rows = opened(path).data
        for start in (0, 2, 4, 9):
            chunks = list(rows.chunks(3, start))
            assert pd.concat(chunks).equals(frame[start:]) and chunks[0].index.name == index.name
            assert all(len(chunk) == 3 for chunk in chunks[:-1])
