"""Dask, Spark and streams give what one local call gives."""

import os
import shutil
import sys

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whybox as wb
from whybox.explaining import runner
from whybox.results import storage

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "a": RNG.normal(size=210),
        "b": pd.Categorical(RNG.choice(list("uvw"), 210), list("wuv")),
        "text": pd.Series(RNG.choice(np.array(["p", "q", np.nan], object), 210).tolist()),
    }
)
ROWS = X.assign(id=[f"c{i:03}" for i in range(210)])
Y = X.a * (X.b == "u") + X.text.isna()
BOOSTER = LGBMRegressor(n_estimators=5, verbose=-1).fit(X[["a", "b"]], Y)
ENCODER = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), ["b", "text"]), remainder="passthrough"
)
PIPELINE = make_pipeline(ENCODER, RandomForestClassifier(3, random_state=0)).fit(X, Y.round() % 3)
EXPLAINERS = {
    "booster": lambda: wb.Explainer(BOOSTER, X),
    "pipeline": lambda: wb.Explainer(PIPELINE),
    "all classes": lambda: wb.Explainer(PIPELINE, X[:20], target="all"),
    "lime": lambda: wb.Explainer(PIPELINE, X, method=wb.Lime(n_samples=200)),
}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def spark():
    if not os.environ.get("CI"):
        pytest.importorskip("pyspark")
        if not shutil.which("java"):
            pytest.skip("Spark needs Java")
    from pyspark.sql import SparkSession

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    builder = SparkSession.builder.master("local[1,3]").config("spark.ui.enabled", "false")
    session = builder.config("spark.driver.host", "127.0.0.1").getOrCreate()
    yield session
    session.stop()


@pytest.fixture(params=["dask", "spark"])
def written(request, tmp_path):
    """Explain rows on an engine, have its workers write a folder, and give that."""
    engine = request.getfixturevalue("client" if request.param == "dask" else "spark")

    def write(explainer, rows, partitions, *more):
        if request.param == "dask":
            explainer(dd.from_pandas(rows, npartitions=partitions), *more).to_parquet(
                tmp_path / "o"
            )
        else:
            rows.to_parquet(tmp_path / "rows.parquet")
            frame = engine.read.parquet(str(tmp_path / "rows.parquet")).repartition(partitions)
            explainer(frame, *more).write.parquet(str(tmp_path / "o"))
        return tmp_path / "o"

    return write


def assert_equal(found, local):
    assert sorted(found.index.get_level_values("id")) == ROWS.id.tolist()
    found = found[np.argsort(found.index.get_level_values("id"))]
    for name in ("values", "base_values", "predictions", "std_errors"):
        np.testing.assert_allclose(getattr(found, name), getattr(local, name), atol=1e-12)
    np.testing.assert_array_equal(found.targets, local.targets)
    np.testing.assert_array_equal(found.doubts, local.doubts)
    np.testing.assert_array_equal(found.data["a"], local.data["a"])
    assert found.record.compared_with == local.record.compared_with


@pytest.mark.parametrize(
    ("name", "partitions"), [("booster", 1), *((name, 7) for name in EXPLAINERS)]
)
def test_a_cluster_gives_the_local_values_under_the_ids(written, name, partitions):
    folder = written(EXPLAINERS[name](), ROWS, partitions)
    assert_equal(wb.load(folder), EXPLAINERS[name]()(X))


def test_a_lost_worker_changes_nothing(written, tmp_path):
    marker, fatal, home = tmp_path / "killed", X.a[90], os.getpid()

    def model(rows):
        if os.getpid() != home and (rows["a"] == fatal).any() and not marker.exists():
            marker.touch()
            os._exit(1)
        return rows["a"] * (rows["b"] == "u")

    explainer = wb.Explainer(model, X[:20], method="lpi")
    folder = written(explainer, ROWS, 7)
    assert marker.exists()
    assert_equal(wb.load(folder), explainer(X))


def test_a_cluster_implies_no_background(written):
    with pytest.raises(wb.InputError, match="background="):
        written(wb.Explainer(BOOSTER, method="lpi"), ROWS, 2)
    with pytest.raises(wb.InputError, match="log that fits in memory"):
        written(wb.Explainer(None), ROWS.assign(score=Y), 2, "score")


def test_a_log_with_empty_partitions_keeps_the_index(client, tmp_path):
    log = X.assign(score=Y).set_index(pd.Index(ROWS.index + 5, name="customer"))
    explainer = wb.Explainer(None, log, predictions="score")
    lazy = dd.from_pandas(log, npartitions=7).map_partitions(lambda part: part[part.index > 75])
    explainer(lazy, "score").to_parquet(tmp_path)
    expected = explainer(log[71:], "score").to_frame()
    pd.testing.assert_frame_equal(wb.load(tmp_path).to_frame(), expected)


def test_workers_read_and_write_for_a_stream(client, tmp_path):
    explainer, rows = EXPLAINERS["booster"](), X
    counts = explainer.stream(
        range(0, 210, 15),
        client=client,
        read=lambda start: rows[start : start + 15],
        then=lambda start, e: e.save(tmp_path / f"part-{start}.parquet") or len(e),
    )
    assert sum(counts) == 210
    pd.testing.assert_frame_equal(wb.load(tmp_path).to_frame(), explainer(X).to_frame())
    wb.explain(BOOSTER, X).save(tmp_path / "part-999.parquet")
    with pytest.raises(wb.InputError, match="different runs"):
        wb.load(tmp_path)


LAZY = {
    "polars": lambda: pl.from_pandas(ROWS.astype({"b": object})).lazy(),
    "duckdb": lambda: duckdb.from_df(ROWS),
    "dataset": lambda: ds.dataset(pa.Table.from_pandas(ROWS)),
    "stream": lambda: pa.Table.from_pandas(ROWS).to_reader(17),
}


@pytest.mark.parametrize("kind", LAZY)
def test_a_lazy_table_is_explained_in_chunks(kind, monkeypatch, tmp_path):
    monkeypatch.setattr(runner, "CHUNK_CELLS", 100)
    monkeypatch.setattr(storage, "CHUNK_CELLS", 150)
    local, path = wb.explain(BOOSTER, X, X), tmp_path / "e.parquet"
    stream = wb.explain(BOOSTER, LAZY[kind](), X)
    stream.save(path)
    assert_equal(wb.load(path), local)
    if kind == "stream":
        with pytest.raises(wb.InputError, match="only once"):
            stream.collect()
    else:
        assert max(map(len, stream)) == 50
    saved = wb.scan(path)
    assert 1 < max(map(len, saved)) <= 75
    assert_equal(saved.collect(), local)
    pd.testing.assert_series_equal(saved.importance(), local.importance())
    reasons = pd.concat(saved.reasons(1, adverse="lower"))
    assert reasons.reason_1.tolist() == local.reasons(1, adverse="lower").reason_1.tolist()


@pytest.mark.parametrize("kind", [*LAZY, "dask"])
def test_a_lazy_background_is_matched_by_name(kind):
    backwards = dd.from_pandas(ROWS[ROWS.columns[::-1]], npartitions=2)
    found = wb.explain(BOOSTER, X[:9], backwards if kind == "dask" else LAZY[kind]())
    np.testing.assert_allclose(found.values, wb.explain(BOOSTER, X[:9], X).values)


def test_an_unused_column_of_lists_is_no_id(tmp_path):
    table = pa.Table.from_pandas(ROWS).append_column("tags", pa.array([["x", "y"]] * len(ROWS)))
    explainer = wb.Explainer(BOOSTER, X)
    for lazy in (table.to_reader(), pl.from_arrow(table).lazy()):
        assert_equal(explainer(lazy).collect(), explainer(X))
    rows = ROWS.assign(tags=pd.arrays.ArrowExtensionArray(table["tags"]))
    made = explainer(dd.from_pandas(rows, npartitions=2)).compute(scheduler="sync")
    pq.write_table(pa.Table.from_pandas(made).replace_schema_metadata(), tmp_path / "part.parquet")
    assert_equal(wb.load(tmp_path), explainer(X))
