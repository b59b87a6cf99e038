"""A run that stops goes on from where it was, here or on a cluster."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import joblib
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import whybox as wb
from whybox.files.resume import kept_beside
from whybox.files.rows import FileRows

# The file "stop" says what to do on meeting row 200. "seen" lists the rows that were met.
SCORING = """
import os, pathlib, numpy as np
def score(X):
    with open("seen", "a") as seen:
        print(*np.unique(X["row"]), file=seen)
    if (X["row"] == 200).any() and os.path.exists("stop"):
        exec(pathlib.Path("stop").read_text())
    scale = 2 if os.path.exists("retrained") else 1
    return scale * (X["age"] * (X["plan"] == 7) + (X["city"] == "NA")).to_numpy(float)
"""
LINE = (
    "explain rows.parquet --model scoring:score --background few.parquet --method lpi "
    "--reasons 2 --adverse higher --report out.html -o"
)


@pytest.fixture
def rows(loans):
    X = loans[0].assign(row=range(240)).set_axis([f"k{row}" for row in range(240)])
    X.rename_axis("key").to_parquet("rows.parquet", row_group_size=100)
    X[:5].to_parquet("few.parquet")
    Path("scoring.py").write_text(SCORING)
    return X


def stopped(whybox, line):
    Path("stop").write_text("1 / 0")
    assert "run again to go on" in whybox.error(line)
    for name in ("stop", "seen"):
        Path(name).unlink()


def hidden():
    return [path.name for path in Path().glob(".*")]


@pytest.mark.parametrize(
    ("out", "read"), [("out.parquet", pd.read_parquet), ("out.csv", pd.read_csv)]
)
def test_a_model_that_fails_once_loses_no_finished_chunk(whybox, rows, out, read):
    whybox(f"{LINE} whole.{out}")
    page = Path("out.html").read_bytes()
    stopped(whybox, f"{LINE} {out}")
    assert "after row 64" in whybox(f"{LINE} {out}")
    assert not {*Path("seen").read_text().split()} & {*map(str, range(10, 64))}
    assert_frame_equal(read(out), read(f"whole.{out}"), check_exact=True)
    assert Path("out.html").read_bytes().split(b"<script")[1:] == page.split(b"<script")[1:]
    assert not hidden()


@pytest.mark.parametrize("change", ["data", "background", "option", "code", "model", "damage"])
def test_a_change_starts_afresh(whybox, rows, change):
    line = f"{LINE} out.parquet"
    stopped(whybox, line)
    if change == "data":
        rows.assign(age=rows["age"].where(rows["row"] != 30, 0)).to_parquet("rows.parquet")
    elif change == "background":
        rows[4::-1].to_parquet("few.parquet")
    elif change == "option":
        line += " --seed 1"
    elif change == "code":
        Path("scoring.py").write_text(SCORING + "# mended\n")
    elif change == "model":
        Path("retrained").touch()
    else:
        next(Path().glob(".*/part.*")).write_text("cut short")
    assert "Went on" not in whybox(line)
    assert len(wb.load("out.parquet")) == 240 and not hidden()


@pytest.mark.skipif(os.name != "posix", reason="signals")
def test_a_killed_run_goes_on_and_leaves_no_litter(whybox, rows):
    Path("stop").write_text(
        "import glob, time\n"
        "while not glob.glob('.out*/part.*'): time.sleep(0.01)\n"
        "os.kill(os.getpid(), 9)"
    )
    command = [sys.executable, "-m", "whybox", *LINE.split(), "out.csv"]
    assert subprocess.run(command, timeout=60).returncode == -9
    assert len(hidden()) == 2 and not Path("out.csv").exists()
    Path("stop").unlink()
    assert "after row 64" in whybox(f"{LINE} out.csv")
    assert pd.read_csv("out.csv")["key"].tolist() == rows.index.tolist() and not hidden()


@pytest.fixture(scope="module")
def scheduler():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        1, threads_per_worker=2, host="127.0.0.1", scheduler_port=0, dashboard_address=None
    ) as cluster:
        yield f"--scheduler {cluster.scheduler_address}"


def test_workers_read_and_write_parquet(whybox, files, rows, scheduler, monkeypatch):
    line = "explain rows.parquet --model model.txt --id key --reasons 2 --adverse lower -o"
    alone = whybox(f"{line} whole.parquet")
    made, make = [], FileRows._frame
    monkeypatch.setattr(FileRows, "_frame", lambda *given: made.append(given[2]) or make(*given))
    for _ in range(2):  # the second run replaces the folder of the first
        printed = whybox(f"{line} out.parquet {scheduler}")
    assert set(made) == {0} and len([*Path("out.parquet").iterdir()]) > 4 and not hidden()
    assert printed.splitlines()[1:-1] == alone.splitlines()[1:-1]
    assert_frame_equal(pd.read_parquet("out.parquet"), pd.read_parquet("whole.parquet"))
    assert_frame_equal(wb.load("out.parquet").to_frame(), wb.load("whole.parquet").to_frame())
    Path("out.parquet/notes.txt").touch()
    assert "is a folder" in whybox.error(f"{line} out.parquet {scheduler}")


def test_text_passes_through_the_client(whybox, files, loans, booster, scheduler):
    expected = wb.explain(booster, loans[0]).to_frame()
    for out, read in (("out.csv", pd.read_csv), ("out", pd.read_parquet)):
        whybox(f"explain rows.csv --model model.txt --id key -o {out} {scheduler}")
        assert_allclose(read(out)[expected.columns], expected, atol=1e-12)


def test_a_cluster_goes_on_after_a_failure(whybox, rows, scheduler):
    import cloudpickle

    stop = Path("stop").absolute()

    def score(X):
        assert not (stop.exists() and (X["row"] == 200).any())
        return X["age"] * X["row"]

    Path("model.pkl").write_bytes(cloudpickle.dumps(score))
    line = f"{LINE} out {scheduler}".replace("scoring:score", "model.pkl --allow-pickle")
    stop.touch()
    assert "The model raised AssertionError" in whybox.error(line)
    stop.unlink()
    assert "Went on" in whybox(line)
    expected = wb.explain(joblib.load("model.pkl"), rows, rows[:5], method="lpi")
    assert_allclose(wb.load("out").values, expected.values)


def test_ctrl_c_says_where_the_rows_are_kept_and_only_the_owner_can_read_them(whybox, rows):
    Path("stop").write_text("raise KeyboardInterrupt")
    Path(".out.csv.20240131.bak").touch()
    ended = whybox.run(f"{LINE} out.csv")
    assert ended.status == 130 and "kept in .out.csv.parts" in ended.out
    assert sorted(hidden()) == [".out.csv.20240131.bak", ".out.csv.parts"]
    assert os.name != "posix" or Path(".out.csv.parts").stat().st_mode & 0o077 == 0


@pytest.mark.skipif(os.name != "posix", reason="modes")
def test_a_private_output_stays_private_on_a_cluster(whybox, files, rows, scheduler):
    Path("out.parquet").touch(0o600)
    whybox(f"explain rows.parquet --model model.txt -o out.parquet {scheduler}")
    assert Path("out.parquet").is_dir() and Path("out.parquet").stat().st_mode & 0o077 == 0


def test_two_runs_to_one_output_never_mix_their_chunks(loans, booster):
    e, outputs = wb.explain(booster, loans[0][:2]), [Path("out.csv")]
    with ExitStack() as later:
        with (
            pytest.raises(wb.InputError, match="Another run"),
            kept_beside(outputs, 1, False) as one,
        ):
            other = later.enter_context(kept_beside(outputs, 2, False))
            one.save(0, e)
        other.save(0, e)


def test_an_index_with_no_name_still_names_the_rows_of_a_csv(whybox, files, rows):
    rows.to_parquet("rows.parquet")
    whybox("explain rows.parquet --model model.txt -o out.csv")
    assert pd.read_csv("out.csv")["whybox:row"].tolist() == rows.index.tolist()
