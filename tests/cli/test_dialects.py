"""A random table, in a random dialect, is read as it was or refused by its cause."""

import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from pandas.testing import assert_frame_equal

from whybox import InputError
from whybox.files.formats import delimited
from whybox.files.notation import Notation
from whybox.files.read import Roles, open_tables

WORDS = ["Oslo", "Zürich", "a, b", "c; d", 'the "e"', "two\nlines", "l’€", "f|g", "#1", "Côte"]
DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]


def random_table(random):
    rows = random.choice([2, 5, 40, 200])
    days = random.integers(0, random.choice([12, 700]), rows)
    makers = {
        "count": lambda: random.integers(-20, 999, rows),
        "large": lambda: random.integers(1000, random.choice([10**5, 10**8]), rows),
        "rate": lambda: (
            random.uniform(*random.choice([(1, 900), (0, 1)]), rows).round(3) // 0.002 * 0.002
            + 0.001
        ).round(3),
        "amount": lambda: np.append(random.normal(0, 9000, rows - 1).round() + 0.25, np.nan),
        "word": lambda: random.choice(WORDS, rows),
        "code": lambda: ["00501", *random.choice(["02134", "10001"], rows - 1)],
        "flag": lambda: random.random(rows) < 0.5,
        "day": lambda: (pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")).as_unit("us"),
    }
    names = random.choice(list(makers), random.integers(2, 7), replace=False)
    return pd.DataFrame({"key": [f"k{i}" for i in range(rows)]} | {n: makers[n]() for n in names})


def spelt(table, pick, separator):
    decimal = pick(".", ",")
    # Between commas, 7.804 alone is taken at its word.
    point = [] if separator == "," else ["."]
    thousands = pick("", "", "\xa0", "'", *([","] if decimal == "." else point))
    negative, day = pick("-{}", "-{}", "({})", "{}-"), pick(*DAYS)
    money = pick("{}", "{}", "${}", "{} €")
    missing, case = pick("", "NA", "null"), pick(str.upper, str.lower)

    def cell(value):
        if isinstance(value, str):
            return value
        if isinstance(value, bool):
            return case(str(value))
        if isinstance(value, pd.Timestamp):
            return value.strftime(day)
        if pd.isna(value):
            return missing
        digits = f"{abs(value):,}".translate({ord(","): thousands, ord("."): decimal})
        return negative.format(digits) if value < 0 else money.format(digits)

    return [list(table), *([cell(v) for v in row] for row in table.astype(object).to_numpy())]


def written(table, random):
    """The file, and the encoding if it must be named."""

    def pick(*choices):
        return choices[random.integers(len(choices))]

    separator = pick(",", ";", "\t", "|", "xlsx")
    lines = spelt(table, pick, separator)
    lines.insert(random.integers(1, len(lines) + 1), [])
    lines = pick([], [["Report"], []], [["Exported", "2024-01-31 10:00"]]) + lines
    lines += pick([], [], [[], ["Source: a bank", *[""] * pick(0, table.shape[1] - 1)]])
    if separator == "xlsx":
        book = Workbook()
        for line in lines:
            book.active.append(line)
        book.save("rows.xlsx")
        return Path("rows.xlsx"), None
    text, ends = io.StringIO(), pick(["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"])
    quoting, tail = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), pick([], [], [""])
    for line in lines:
        csv.writer(text, delimiter=separator, quoting=quoting).writerow(line and line + tail)
        text.seek(text.tell() - 2)
        text.write(pick(*ends))
        text.truncate()
    encoding = pick("utf-8", "utf-8-sig", "utf-16", "cp1252")
    path, content = Path(pick("rows.csv", "rows.txt.gz")), text.getvalue().encode(encoding)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path, encoding if encoding == "cp1252" else None


@pytest.mark.parametrize("seed", range(4))
def test_any_dialect_gives_the_table_or_a_named_refusal(seed, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", -4000)  # the smallest blocks
    random, refused = np.random.default_rng(seed), 0
    for _ in range(50):
        table = random_table(random)
        path, encoding = written(table, random)
        try:
            found = open_tables(path, None, Notation(encoding=encoding), Roles(), None).data.whole()
        except InputError as error:
            refused += 1
            if "--date-format" in str(error):
                assert table["day"].dt.day.max() <= 12, error
            else:
                assert "groups thousands" in str(error) and "amount" not in table, error
        else:
            assert_frame_equal(found, table, check_exact=True)
    assert refused < 20
