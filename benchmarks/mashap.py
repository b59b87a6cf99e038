"""MASHAP's speed against the lime package, with its error against the model's own values."""

import time
import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from lime.lime_tabular import LimeTabularExplainer
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import whybox as wb
from benchmarks import sweep
from benchmarks.harness import Result
from benchmarks.log_cases import Design, Layers

ROWS, FEW_ROWS, TRAINING_ROWS, JUDGED_ROWS = 100_000, 1_000, 10_000, 200


def timed(work, *arguments, **options):
    """The result and its CPU time, which on one thread is all the time."""
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def figures(e, seconds, truth):
    error = np.linalg.norm(e.values[: len(truth)] - truth) / np.linalg.norm(truth)
    return {
        "seconds": seconds,
        "error": round(error, 2),
        "measured_error": e.diagnostics.get("measured_error"),
        "reliable": f"{e.reliable.mean():.0%}",
    }


def by_lime(model, X):
    lime = LimeTabularExplainer(X, random_state=0)
    return [lime.explain_instance(row, model.predict_proba) for row in X]


def speed():
    X, y = make_classification(ROWS, 19, n_informative=10, n_redundant=0, random_state=0)
    X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)  # as Design would
    with warnings.catch_warnings(action="ignore"):  # it stops before it converges
        model = MLPClassifier((32, 16), max_iter=30, random_state=0)
        model.fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
    layers = Layers(Design(pd.DataFrame(X)), model.coefs_, model.intercepts_, probability=True)
    _, peer = timed(by_lime, model, X[:FEW_ROWS])
    options = {"method": "mashap", "output": "probability", "n_jobs": 1}
    wb.explain(model, X[:500], X[:500], **options)  # compiles
    wb.explain(None, X[:500], predictions=model.predict_proba(X[:500]), **options)
    rows = []
    for some in (X[:FEW_ROWS], X):
        truth = layers.truth(pd.DataFrame(some), JUDGED_ROWS)
        runs = {
            "a log": timed(
                wb.explain, None, some, predictions=layers(pd.DataFrame(some)), **options
            ),
            "the model": timed(wb.explain, model, some, some, **options),
        }
        for source, (e, seconds) in runs.items():
            ratio = peer / FEW_ROWS * len(some) / seconds
            about = {"rows": len(some), "from": source, "times faster, a row": ratio}
            rows.append(about | figures(e, seconds, truth))
    text = (
        "The probability of a network on 19 columns, on one thread. MASHAP's times are whole runs, "
        "with its fit and checks, against all the rows as background. The lime package, with its "
        f"defaults, took {peer:.0f} s for a whole run on {FEW_ROWS:,} rows. It was not run on "
        f"{ROWS:,}, so that ratio compares the times of a row. The error is ‖φ̂ − φ‖ / ‖φ‖ on "
        f"{JUDGED_ROWS} rows, against 5,000 sampled orders each."
    )
    return Result("MASHAP against the lime package", text, rows)


def hard_fits():
    ten = sweep.encoded(LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1))
    shapes = {
        "24 columns, 18 of them text; ten classes; LightGBM": (sweep.table(ROWS, 6, 18, 10), ten),
        "500 columns; XGBoost": (sweep.table(20_000, 500, 0, 2), XGBClassifier(n_jobs=1)),
    }
    rows = []
    for name, ((X, y), model) in shapes.items():
        model.fit(X[: sweep.TRAIN], y[: sweep.TRAIN])
        background = X[-sweep.BACKGROUND :]
        truth = wb.explain(model, X[:1000], background, n_jobs=1).values
        e, seconds = timed(wb.explain, model, X[:10_000], background, method="mashap", n_jobs=1)
        rows.append({"input": name} | figures(e, seconds, truth))
    text = (
        f"Whole runs on 10,000 rows, with the model and {sweep.BACKGROUND} background rows, on one "
        "thread. The error is on 1,000 rows, against the exact values of the model's trees."
    )
    return Result("Many classes and many columns", text, rows)


def run():
    with threadpool_limits(1):
        return [speed(), hard_fits()]


def headline(results):
    few, many = (row for row in results[0].rows if row["from"] == "the model")
    return [
        (
            f"MASHAP on a network, {FEW_ROWS:,} rows",
            "The lime package",
            f"{few['times faster, a row']:.0f}× faster, at an error of {few['error']:.0%}; "
            f"{ROWS:,} rows take {many['seconds']:.1f} s, at {many['error']:.0%}",
        )
    ]
