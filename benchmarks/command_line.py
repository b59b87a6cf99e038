"""`whybox explain` as a user runs it: a new process, from files to a file."""

import subprocess
import sys
import tempfile
from contextlib import chdir

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from lightgbm import LGBMClassifier, LGBMRegressor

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


def run(rows=1_000_000):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return [adult(), streaming(rows)]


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
        "adult.csv --model model.txt --reasons 4 --report out.html -o out.csv",
        "log.parquet --predictions score -o out.parquet",
    ]
    return Result(
        "The command on adult",
        f"All {len(X):,} rows, and LightGBM with 100 trees of depth 6. Each time is one run of a "
        "new process, with start-up, reading and writing, and with the kernels compiled before.",
        [{"whybox explain": f"`{line}`", **shown(*command(line))} for line in lines],
    )


def streaming(rows):
    values = np.random.default_rng(0).normal(size=(rows, 30)).astype(np.float32)
    X = pd.DataFrame(values, columns=[f"x{j}" for j in range(30)])
    y = np.sin(values).sum(axis=1) + values[:, 0] * values[:, 1]
    model = LGBMRegressor(**TREES).fit(X[:20_000], y[:20_000]).booster_
    model.save_model("model.txt")
    table = pa.Table.from_pandas(X)
    for copies in (1, 10):
        repeated = pa.concat_tables([table] * copies)
        pq.write_table(repeated, f"{copies}.parquet", use_dictionary=False)
    call = best_time(lambda: wb.explain(model, X))
    script = measured("-c", SCRIPT)
    small, large = (command(f"{n}.parquet --model model.txt -o out.parquet") for n in (1, 10))
    runs = [
        ("`wb.explain` alone, on rows in memory", rows, (call, None)),
        ("A script: `read_parquet`, `wb.explain`, `save`", rows, script),
        ("The command", rows, small),
        ("The command", 10 * rows, large),
    ]
    return Result(
        "The command on more rows than it holds",
        "30 columns of Parquet, and LightGBM with 100 trees of depth 6; one run each. Ten times "
        f"the rows take {large[0] / small[0]:.1f}× the time. The command takes "
        f"{small[0] / call:.2f}× the time of the call alone, and {small[0] / script[0]:.2f}× that "
        "of the script.",
        [{"run": name, "rows": f"{count:,}", **shown(*cost)} for name, count, cost in runs],
    )


def command(line):
    return measured("-m", "whybox", "explain", *line.split())


def measured(*arguments):
    """The seconds and the peak bytes of a Python process."""
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, *arguments], text=True)
    return tuple(map(float, printed.split()))


def shown(seconds, peak):
    return {"seconds": f"{seconds:.1f}", "peak memory, MB": f"{peak / 1e6:,.0f}" if peak else ""}
