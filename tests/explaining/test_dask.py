import os

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from lightgbm import LGBMRegressor

import whybox as wb
from whybox.results.storage import to_columns

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=210), "b": pd.Categorical(RNG.choice(list("uvw"), 210))})
Y = X.a * (X.b == "u")
MODEL = LGBMRegressor(n_estimators=5, verbose=-1).fit(X, Y)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("partitions", [1, 7])
@pytest.mark.parametrize("method", ["tree", wb.Lime(n_samples=200)])
def test_a_cluster_gives_the_local_values(client, method, partitions):
    explainer = wb.Explainer(MODEL, X, method=method)
    lazy = explainer(dd.from_pandas(X, npartitions=partitions))
    assert isinstance(lazy, dd.DataFrame)
    pd.testing.assert_frame_equal(lazy.compute(), to_columns(explainer(X)), atol=1e-12)


def test_a_killed_worker_changes_nothing(client, tmp_path):
    marker = tmp_path / "killed"

    def model(rows):
        if rows["a"].iloc[0] == X.a[90] and not marker.exists():
            marker.touch()
            os._exit(1)
        return rows["a"] * (rows["b"] == "u")

    explainer = wb.Explainer(model, X[:20], method="lpi")
    found = explainer(dd.from_pandas(X, npartitions=7)).compute()
    assert marker.exists()
    pd.testing.assert_frame_equal(found[["a", "b"]], explainer(X).to_frame())


def test_a_log_with_empty_partitions(client):
    log = X.assign(score=Y)
    explainer = wb.Explainer(None, log, predictions="score")
    lazy = dd.from_pandas(log, npartitions=7).map_partitions(lambda part: part[part.index > 70])
    found = explainer(lazy, "score").compute()
    pd.testing.assert_frame_equal(found, to_columns(explainer(log[71:], "score")))


def test_only_trees_can_do_without_a_background(client):
    lazy = dd.from_pandas(X, npartitions=2)
    found = wb.explain(MODEL, lazy).compute()
    np.testing.assert_allclose(found[["a", "b"]], wb.explain(MODEL, X).values)
    with pytest.raises(wb.InputError, match="cannot be its own background"):
        wb.explain(MODEL, lazy, method="lpi")
