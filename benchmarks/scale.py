"""Whole runs that are large for one process: threads, clusters, and wide sparse rows."""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from lightgbm import LGBMClassifier
from scipy import sparse

import whybox as wb
from benchmarks.harness import Result, best_time
from benchmarks.serving import data
from benchmarks.tree_cases import GAMES, Case, lightgbm_model, table

ROWS, PARTS, WORKERS = 5_000_000, 20, 2


def booster(X, y):
    return LGBMClassifier(n_estimators=100, n_jobs=1, verbose=-1).fit(X, y)


def threads():
    rows, X, model = [], table(1_000_000), lightgbm_model(100)
    for case in (Case("", model, game) for game in GAMES):
        one, two = (best_time(partial(case.whybox, X, n_jobs), seconds=5.0) for n_jobs in (1, 2))
        start = time.process_time(), time.thread_time()
        case.whybox(X, 2)
        serial = (time.thread_time() - start[1]) / (time.process_time() - start[0])
        times = {"1 thread": one, "2 threads": two, "speed-up": one / two}
        rows.append({"game": case.game, **times, "serial share": f"{serial:.1%}"})
    text = (
        "Seconds on the clock for a million rows of 100 LightGBM trees. The serial share is the "
        "part of the processor time that the calling thread spends, on set-up and on copying the "
        "rows. The other threads encode, check, explain and assemble."
    )
    return Result("Threads", text, rows)


def locally(explainer, source, target):
    rows = pd.read_parquet(source).set_index("id")
    explainer(rows).save(target)


def on_dask(explainer, source, target):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=WORKERS, **options) as cluster, Client(cluster):
        return best_time(lambda: explainer(dd.read_parquet(source)).to_parquet(target), most=1)


def on_spark(explainer, source, target):
    from pyspark.sql import SparkSession

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    builder = SparkSession.builder.master(f"local[{WORKERS}]").config("spark.ui.enabled", "false")
    with builder.config("spark.driver.memory", "4g").getOrCreate() as spark:
        spark.sparkContext.setLogLevel("ERROR")
        rows = spark.read.parquet(str(source))
        return best_time(lambda: explainer(rows).write.parquet(str(target)), most=1)


def clusters(folder):
    source, size = folder / "rows", ROWS // PARTS
    source.mkdir()
    for part in range(PARTS):
        rows = data(size, part + 1)[0].assign(id=np.arange(size) + part * size)
        rows.to_parquet(source / f"{part:02}.parquet")
    explainer = wb.Explainer(booster(*data(10_000, 0)), n_jobs=WORKERS)
    local = best_time(lambda: locally(explainer, source, folder / "local"), most=1)
    expected = pq.read_table(folder / "local", columns=["id", "f0"]).to_pandas()["f0"]
    yield {"engine": "one process, two threads", "seconds": local, "against local": 1.0}
    for name, engine in {"Dask": on_dask, "Spark": on_spark}.items():
        seconds = engine(explainer, source, folder / name)
        found = pd.read_parquet(folder / name, columns=["id", "f0"]).sort_values("id")
        np.testing.assert_allclose(found["f0"], expected, atol=1e-12)
        yield {"engine": name, "seconds": seconds, "against local": seconds / local}


def sparse_peak():
    rng = np.random.default_rng(0)
    cells = (
        rng.random(500_000),
        (rng.integers(5_000, size=500_000), rng.zipf(1.2, 500_000) % 20_000),
    )
    X = sparse.csr_matrix(cells, (5_000, 20_000))
    explainer = wb.Explainer(booster(X, X[:, :40] @ rng.normal(size=40) > 0), n_jobs=WORKERS)
    explainer(X[:2])
    before, start = _peak(), time.perf_counter()
    size = explainer(X).values.nbytes
    return {
        "seconds": time.perf_counter() - start,
        "result, MB": size / 2**20,
        "added peak, MB": (_peak() - before) / 2**20,
        "whole process, MB": _peak() / 2**20,
    }


def _peak():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def run():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        peak = pool.submit(sparse_peak).result()
    engines = (
        f"{ROWS:,} rows of 100 LightGBM trees: read {PARTS} Parquet files, explain, and write. "
        f"Each engine has {WORKERS} local workers. Starting the cluster is not counted; the "
        "workers' imports are."
    )
    wide = "5,000 rows by 20,000 columns, LightGBM with 100 trees, in a fresh process."
    with tempfile.TemporaryDirectory() as folder:
        return [
            threads(),
            Result("Clusters", engines, list(clusters(Path(folder)))),
            Result("Wide sparse rows", wide, [peak]),
        ]
