"""`whybox explain` gives the library's values, and leaves whole files or none."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass, fields
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl import load_workbook
from sklearn.datasets import load_iris

import whybox as wb
from whybox.cli.remedies import in_options
from whybox.cli.settings import settings_of
from whybox.files import rows, write
from whybox.methods.registry import METHODS, settings_class

TREES = "explain rows.csv --model model.txt"
FUNCTION = "explain rows.csv --model scoring:score --background rows.csv"

pytestmark = pytest.mark.usefixtures("small_chunks")


@pytest.fixture
def numbers():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=["a", "b", "c"])
    X.to_csv("rows.csv", index=False)
    return X


def scoring(body):
    source = f"import os, numpy as np\ndef score(X):\n    {body}\n"
    Path("scoring.py").write_text(source)
    exec(source, found := {})
    return found["score"]


def assert_same(expected):
    found = wb.load("out.parquet")
    assert (found.method, found.feature_names) == (expected.method, expected.feature_names)
    assert_allclose(found.values, expected.values, atol=1e-9)
    assert_array_equal(found.doubts, expected.doubts)


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ("", "auto"),
        ("--budget 200", wb.KernelShap(200)),
        ("--tolerance 0.2", wb.KernelShap(tolerance=0.2)),
        ("--n-samples 300", wb.Lime(300)),
    ],
)
def test_chunks_share_the_whole_file_as_background(whybox, numbers, options, method):
    score = scoring("return X['a'] * X['b'] * X['c'] + X['a']")
    whybox(f"{FUNCTION} -o out.parquet --seed 3 {options}")
    assert_same(wb.explain(score, numbers, numbers, method=method, seed=3))


def test_a_log_is_learnt_whole(whybox, numbers):
    scores = numbers["a"] * 2 + numbers["b"]
    numbers.assign(score=scores, key=range(300)).to_csv("rows.csv", index=False)
    printed = whybox("explain rows.csv --predictions score --id key --folds 2 -o out.parquet")
    assert_same(wb.explain(None, numbers, predictions=scores, method=wb.Mashap(folds=2)))
    assert "cannot be measured" in printed and "Reliable: " in printed


def test_a_logs_doubts_name_the_options_that_settle_them(whybox, numbers):
    grades = (3 * numbers["a"] + numbers["b"]).clip(-9, 9).round().astype(int) + 10
    numbers.assign(grade=grades, twin=numbers["c"] * 2).to_csv("rows.csv", index=False)
    line = "explain rows.csv --predictions grade -o out.parquet"
    assert "--output 'prediction'" in whybox.error(line)
    whybox(f"{line} --output prediction --groups auto")
    assert list(wb.load("out.parquet").record.groups.values()) == [["c", "twin"]]
    numbers.assign(grade=grades / 20, rest=1 - grades / 20).to_csv("rows.csv", index=False)
    assert "--keep 'rest'" in whybox.error(line)
    whybox(f"{line} --keep rest")


def test_a_background_with_predictions_is_the_log_to_learn_from(whybox, numbers):
    log = numbers.assign(score=numbers["a"] * 2)
    log[:200].to_parquet("earlier.parquet")
    log[200:].to_csv("rows.csv", index=False)
    whybox("explain rows.csv --predictions score --background earlier.parquet -o out.parquet")
    assert_same(wb.Explainer(None, log[:200], predictions="score")(log[200:], "score"))


def test_a_sampled_background_is_announced(whybox, numbers, monkeypatch):
    monkeypatch.setattr(rows, "MOST_HELD_CELLS", 90)
    scoring("return X['a']")
    assert "30 rows, drawn at random from all 300" in whybox(FUNCTION)
    numbers.to_parquet("other.parquet")
    assert "at most 30" in whybox.error(f"{FUNCTION} --background other.parquet")


def test_weights_count_as_repeated_rows(whybox, files, loans, booster):
    X, counts = loans[0], np.arange(30) % 4
    X[:30].assign(Share=counts).to_csv("background.csv", index=False)
    printed = whybox(
        f"{TREES} --background background.csv --background-weights share -o out.parquet"
    )
    assert_same(wb.explain(booster, X, X.iloc[np.repeat(np.arange(30), counts)]))
    assert "weighted background" in printed
    whybox(f"{TREES} --background background.csv --background-weights age -o out.parquet")
    assert_same(wb.explain(booster, X, X[:30], background_weights=X["age"][:30]))


def test_the_model_gets_no_more_than_a_batch(whybox, numbers):
    numbers[:20].to_csv("rows.csv", index=False)
    scoring("assert len(X) <= 50; return X['a']")
    whybox(f"{FUNCTION} --batch-size 50")


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Pass method=Mashap(folds=2).", "Pass --folds 2."),
        ("Use method='kernel', or groups=.", "Use --method 'kernel', or --groups."),
        ("Explain with discretize=True.", "Explain with no --no-discretize."),
        ("Give drop=['a b', 'c'] or n_jobs=2", "Give --drop 'a b' --drop 'c' or --jobs 2"),
        ("It has 'a seed=3' and refit=True", "It has 'a seed=3' and refit=True"),
    ],
)
def test_remedies_name_options(whybox, message, shown):
    whybox("explain --help")
    assert in_options(message) == shown


def test_a_registered_method_brings_its_options(whybox, numbers, monkeypatch):
    @dataclass(frozen=True)
    class Scaled(wb.Lpi):
        """Args:
        stretch: How far to stretch.
        """

        name: ClassVar[str] = "scaled"
        stretch: float = 1.0

    monkeypatch.setitem(METHODS, "scaled", Scaled)
    assert "[scaled] How far to stretch." in " ".join(whybox("explain --help").split())
    scoring("return X['a']")
    whybox(f"{FUNCTION} --stretch 2.5 -o out.parquet")
    assert wb.load("out.parquet").record.options == {"stretch": 2.5}


@pytest.mark.parametrize("name", METHODS)
def test_options_read_from_source_are_the_settings_fields(name):
    found = settings_of(METHODS[name])
    assert [each.name for each in found] == [each.name for each in fields(settings_class(name))]
    assert all(each.help != "See its manual." for each in found)


def test_background_groups_and_class(whybox, files, loans, booster):
    X = loans[0]
    X[:50].to_parquet("background.parquet")
    options = "--background background.parquet --groups place=zip_code,city --target 0"
    whybox(f"{TREES} {options} -o out.parquet")
    groups = {"place": ["zip code", "city"]}
    assert_same(wb.explain(booster, X, X[:50], groups=groups, target=0))


@pytest.mark.parametrize("suffix", ["parquet", "csv", "tsv", "xlsx"])
def test_every_format_has_ids_values_and_reasons(whybox, files, loans, booster, suffix):
    whybox(f"{TREES} --id key --reasons 2 --adverse lower -o out.{suffix} --report out.html")
    readers = {"parquet": pd.read_parquet, "csv": pd.read_csv, "tsv": pd.read_table}
    found = readers.get(suffix, pd.read_excel)(f"out.{suffix}").reset_index()
    expected = wb.explain(booster, loans[0])
    assert found["key"].tolist() == [f"k{row}" for row in range(240)]
    assert_allclose(found[expected.feature_names], expected.values, atol=1e-12)
    reasons = expected.reasons(2, adverse="lower")["feature_2"]
    assert found["whybox:feature_2"].fillna("").tolist() == reasons.fillna("").tolist()
    assert "rows.csv" in Path("out.html").read_text(encoding="utf-8")


def test_classes_and_pairs_get_a_column_each(whybox):
    from lightgbm import LGBMClassifier

    X, y = load_iris(return_X_y=True)
    X = pd.DataFrame(X, columns=list("abcd"))
    model = LGBMClassifier(n_estimators=3, verbose=-1).fit(X, y).booster_
    model.save_model("model.txt")
    X.to_csv("rows.csv", index=False)
    whybox(f"{TREES} --target all --interactions -o out.csv")
    found, expected = pd.read_csv("out.csv"), wb.explain(model, X, target="all", interactions=True)
    assert_allclose(found["c:1"], expected.values[:, 2, 1], atol=1e-12)
    pair = expected.interactions[:, 2, 3, 1]
    assert pair.any()
    assert_allclose(found["whybox:interactions:c:d:1"], pair, atol=1e-12)


def test_reasons_take_every_option_of_the_library(whybox, files, loans, booster):
    Path("words.csv").write_text("feature,code,text\nage,01,Aged {value}\n*,,{feature}\n")
    options = "--wording words.csv --points 20 --floor 3 --forbidden Zip_Code,city"
    expected = wb.explain(booster, loans[0]).reasons(
        2,
        adverse=1,
        wording="words.csv",
        points=20,
        floor=3,
        forbidden=["zip code", "city"],
        long=True,
    )
    for name, read in (("long.csv", pd.read_csv), ("long.parquet", pd.read_parquet)):
        whybox(f"{TREES} --id key --reasons 2 --adverse 1 {options} --long {name}")
        found = read(name)
        assert found["key"].tolist() == [f"k{row}" for row in expected.index]
        assert found["reason"].fillna("").tolist() == expected["reason"].fillna("").tolist()
        assert found["review"].tolist() == expected["review"].tolist()
        assert_allclose(found["effect"], expected["effect"])


def test_the_report_holds_the_rows_that_are_named(whybox, files):
    line = f"{TREES} --id key --report out.html --adverse 1 --report-row k7 --report-row"
    whybox(line, "k200")
    assert "238 of the 240 rows are left out" in Path("out.html").read_text(encoding="utf-8")
    assert "No row has the id 'k999'" in whybox.error(line, "k999")


@pytest.mark.parametrize("out", ["out.parquet", "out.csv"])
def test_columns_that_start_empty_or_small(whybox, out):
    def late(value, kind):
        return pa.array([None] * 100 + [value] * 20, kind)

    table = {
        "a": np.arange(120.0),
        "key": late("k", pa.string()),
        "word": late("x", pa.string()),
        "day": late(date(2024, 1, 31), pa.date32()),
        "flag": late(True, pa.bool_()),
        "sum": pa.array([Decimal("1.50")] * 119 + [Decimal("12345.25")], pa.decimal128(9, 2)),
    }
    pq.write_table(pa.table(table), "rows.parquet")
    scoring("return X['a']")
    line = "explain rows.parquet --model scoring:score --background rows.parquet --method lpi"
    whybox(f"{line} --id key --reasons 1 --adverse higher --long long.parquet -o {out}")
    assert pd.read_parquet("long.parquet")["key"].iloc[-1] == "k"
    if out == "out.parquet":
        last = wb.load(out).data.iloc[-1]
        assert (last["word"], last["flag"], last["sum"]) == ("x", True, Decimal("12345.25"))
        assert pd.Timestamp(last["day"]) == pd.Timestamp("2024-01-31")


def test_users_text_stays_text(whybox):
    scoring("return X.iloc[:, 1] + X.iloc[:, 0]")
    Path("rows.csv").write_text("key,=1+1,[bold]\x1b[31mx\n=2+2,1,2\n-5,3,4\n@\x07,5,6\n")
    printed = whybox(f"{FUNCTION} --id key -o out.csv")
    assert "[bold]\\x1b[31mx" in printed and "\x1b" not in printed
    found = pd.read_csv("out.csv")
    assert found.columns[1] == "'=1+1" and found["key"].tolist() == ["'=2+2", "-5", "'@\x07"]
    whybox(f"{FUNCTION} --id key -o out.xlsx")
    sheet = load_workbook("out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in (sheet["B1"], sheet["A2"])] == [
        ("=1+1", "s"),
        ("=2+2", "s"),
    ]
    assert "\x1b" not in whybox.error(FUNCTION, "--background", "no\x1b[2J\nfile.csv")


@pytest.mark.parametrize("suffix", ["parquet", "csv", "xlsx"])
def test_a_model_that_raises_halfway_leaves_the_earlier_output(whybox, numbers, suffix):
    scoring(f"assert {float(numbers['a'].iloc[-1])} not in X['a'].values; return X['a']")
    numbers[:5].to_csv("few.csv", index=False)
    Path(f"out.{suffix}").write_text("earlier")
    error = whybox.error(f"{FUNCTION} --background few.csv -o out.{suffix} --report out.html")
    assert "The model raised AssertionError" in error
    assert_untouched(f"out.{suffix}")


def assert_untouched(name):
    assert Path(name).read_text() == "earlier"
    assert {path.name for path in Path().glob("*out*")} - {f".{name}.parts"} == {name}


def in_a_process(numbers, action):
    """Run `action` inside the model, once the output's draft exists."""
    scoring(f"any('.tmp' in name for name in os.listdir()) and {action}; return X['a']")
    Path("out.parquet").write_text("earlier")
    line = f"{FUNCTION} --method lpi -o out.parquet".split()
    return subprocess.run([sys.executable, "-m", "whybox", *line], capture_output=True, text=True)


@pytest.mark.skipif(os.name != "posix", reason="signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_kill_leaves_the_earlier_output(numbers, name):
    number = getattr(signal, name).value
    ended = in_a_process(numbers, f"os.kill(os.getpid(), {number})")
    assert ended.stderr == "" and Path("out.parquet").read_text() == "earlier"
    assert ended.returncode == (-number if name == "SIGKILL" else 128 + number)
    if name == "SIGTERM":
        assert_untouched("out.parquet")


@pytest.mark.parametrize("suffix", ["parquet", "csv", "xlsx"])
def test_a_full_disk_leaves_the_earlier_output(whybox, files, suffix):
    resource = pytest.importorskip("resource")
    # Once in full, so that no bytecode or kernel cache is written, and cut short, under the limit.
    whybox(f"{TREES} -o out.{suffix}")
    Path(f"out.{suffix}").write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        error = whybox.error(f"{TREES} -o out.{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "free space" in error
    assert_untouched(f"out.{suffix}")


def test_an_output_may_not_be_an_input(whybox, files, loans):
    before = Path("rows.csv").read_bytes()
    Path("link.csv").symlink_to("rows.csv")
    Path("parts").mkdir()
    loans[0].to_parquet("parts/0.parquet")
    for line in (
        f"{TREES} -o ./rows.csv",
        f"{TREES} -o link.csv",
        f"{TREES} --background parts/0.parquet -o parts/0.parquet",
        "explain parts --model model.txt -o parts/1.parquet",
    ):
        assert "would change the input" in whybox.error(line)
    assert Path("rows.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("body", "message"),
    [("return X['a'] * np.nan", "NaN"), ("return np.zeros(2)", "shape"), ("1 / 0", "ZeroDiv")],
)
def test_bad_models(whybox, numbers, body, message):
    scoring(body)
    assert message in whybox.error(FUNCTION)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("explain rows.csv", "either --model"),
        (f"{TREES} --predictions late", "either --model"),
        ("explain none.csv --model model.txt", "none.csv does not exist"),
        ("explain rows.csv --predictions score", "column 'score'"),
        (f"{TREES} -o out.json", "End it in"),
        (f"{TREES} -o none/out.csv", "missing or read-only"),
        (f"{TREES} --method lime --budget 5", "lime does not take --budget"),
        (f"{TREES} --background rows.csv --budget 2", "--budget 2 is too small"),
        (f"{TREES} --output odds", "--output 'odds' is unknown"),
        (f"{TREES} --groups age", "size=width,height"),
        (f"{TREES} --reasons 2", "with -o"),
        (f"{TREES} --reasons 2 -o out.csv", "Pass --adverse"),
        (f"{TREES} --reasons 2 --adverse bad -o out.csv", "--adverse 'bad' is unknown"),
        (f"{TREES} --points 20", "Pass --reasons K"),
        (f"{TREES} --method lime", "Pass --background FILE"),
        (f"{TREES} --seed x", "--seed"),
        (f"{TREES} --colour", "--colour"),
    ],
)
def test_mistakes_get_one_line(whybox, files, line, message):
    assert message in whybox.error(line)


def test_too_many_rows_for_a_sheet(whybox, files, monkeypatch):
    monkeypatch.setattr(write, "SHEET_ROWS", 100)
    assert "A sheet holds 100 rows" in whybox.error(f"{TREES} -o out.xlsx")
