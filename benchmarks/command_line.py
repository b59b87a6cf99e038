"""`whybox explain` as a user runs it: a new process, from files to a file."""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import LocalCluster
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from xgboost import XGBRegressor

import whybox as wb
from benchmarks.harness import Result, best_time, dataset

# A child's peak memory starts from its parent's, so a small process stands in between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024))
"""
SCRIPT = """
import lightgbm, pandas, whybox
model = lightgbm.Booster(model_file="model.txt")
whybox.explain(model, pandas.read_parquet("1.parquet")).save("out.parquet")
"""
TREES = {"n_estimators": 100, "max_depth": 6, "num_leaves": 64, "verbose": -1}


def run(rows=400_000):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        # As after an ordinary install, which compiles the libraries' bytecode.
        bytecode = {"PYTHONPYCACHEPREFIX": f"{folder}/bytecode", "PYTHONDONTWRITEBYTECODE": ""}
        with patch.dict(os.environ, bytecode):
            return [start_up(), adult(), streaming(rows)]


def start_up():
    X, y = made_up(1000)
    X.to_csv("rows.csv", index=False)
    LGBMRegressor(**TREES).fit(X, y).booster_.save_model("model.txt")
    XGBRegressor().fit(X, y).save_model("model.json")
    joblib.dump(RandomForestRegressor(max_depth=6, random_state=0).fit(X, y), "forest.joblib")
    joblib.dump(Ridge().fit(X, y), "ridge.joblib")
    models = {
        "lightgbm": "model.txt",
        "xgboost": "model.json",
        "sklearn.ensemble": "forest.joblib --allow-pickle",
        "sklearn.linear_model": "ridge.joblib --allow-pickle --background rows.csv",
    }
    rows = []
    for library, model in models.items():
        line = f"rows.csv -o out.parquet --model {model}"
        times = [(measured("-c", f"import pandas, {library}"), command(line)) for _ in range(3)]
        bare, ours = (min(side)[0] for side in zip(*times, strict=True))
        figures = {"importing it and pandas, s": bare, "the command, s": ours, "ratio": ours / bare}
        rows.append({"library": library, **figures})
    return Result(
        "Start-up",
        "`whybox explain` on a CSV of 1,000 rows and 30 columns, against a process that only "
        "imports pandas and the model's library. The best of three runs of each; the first run "
        "after an install also compiles the kernels.",
        rows,
    )


def adult():
    X, y = dataset("adult")
    model = LGBMClassifier(**TREES).fit(X, y)
    model.booster_.save_model("model.txt")
    X.assign(income=y).to_parquet("adult.parquet")
    X.assign(income=y).to_csv("adult.csv", index=False)
    X.assign(score=model.predict_proba(X)[:, 1]).to_parquet("log.parquet")
    for background in (None, X[:1000]):  # compile the kernels
        wb.explain(model, X[:1000], background)
    lines = [
        "adult.parquet --model model.txt -o out.parquet",
        "adult.parquet --model model.txt --background adult.parquet -o out.parquet",
        "adult.csv --model model.txt --reasons 4 --adverse higher --report out.html -o out.csv",
        "log.parquet --predictions score -o out.parquet",
    ]
    return Result(
        "The command on adult",
        f"All {len(X):,} rows, and LightGBM with 100 trees of depth 6. Each time is one run of a "
        "new process, with start-up, reading and writing, and with the kernels compiled before.",
        [{"whybox explain": f"`{line}`", **shown(*command(line))} for line in lines],
    )


def streaming(rows):
    X, y = made_up(rows)
    model = LGBMRegressor(**TREES).fit(X[:20_000], y[:20_000]).booster_
    model.save_model("model.txt")
    table = pa.Table.from_pandas(X)
    pq.write_table(table[:1000], "rows.parquet")
    for copies in (1, 5):
        repeated = pa.concat_tables([table] * copies)
        pq.write_table(repeated, f"{copies}.parquet", use_dictionary=False)
    call = best_time(lambda: wb.explain(model, X))
    script = measured("-c", SCRIPT)
    small, large = (command(f"{n}.parquet --model model.txt -o out.parquet") for n in (1, 5))
    with LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        shared = f"--model model.txt -o out --scheduler {cluster.scheduler_address}"
        command(f"rows.parquet {shared}")  # the workers import their libraries
        spread = command(f"5.parquet {shared}")
    runs = [
        ("`wb.explain` alone, on rows in memory", rows, (call, None)),
        ("A script: `read_parquet`, `wb.explain`, `save`", rows, script),
        ("The command", rows, small),
        ("The command", 5 * rows, large),
        ("With `--scheduler` and two local workers; the client's memory", 5 * rows, spread),
    ]
    return Result(
        "The command on more rows than it holds",
        "30 columns of Parquet, and LightGBM with 100 trees of depth 6; one run each. Five times "
        f"the rows take {large[0] / small[0]:.1f}× the time. The command takes "
        f"{small[0] / call:.2f}× the time of the call alone, and {small[0] / script[0]:.2f}× that "
        f"of the script. The cluster takes {spread[0] / large[0]:.2f}× the time of the command.",
        [{"run": name, "rows": f"{count:,}", **shown(*cost)} for name, count, cost in runs],
    )


def made_up(rows):
    values = np.random.default_rng(0).normal(size=(rows, 30)).astype(np.float32)
    X = pd.DataFrame(values, columns=[f"x{j}" for j in range(30)])
    return X, np.sin(values).sum(axis=1) + values[:, 0] * values[:, 1]


def command(line):
    return measured("-m", "whybox", "explain", *line.split())


def measured(*arguments):
    """The seconds and the peak bytes of a Python process."""
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, *arguments], text=True)
    return tuple(map(float, printed.split()))


def shown(seconds, peak):
    return {"seconds": f"{seconds:.1f}", "peak memory, MB": f"{peak / 1e6:,.0f}" if peak else ""}
