"""MASHAP's speed against the lime package, and its error against the model's own values."""

import time

import numpy as np
import pandas as pd
from lime.lime_tabular import LimeTabularExplainer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import whybox as wb
from benchmarks.harness import Result, best_time, dataset

# The default recipe was chosen on adult, credit_g, breast_cancer and spambase.
DATASETS = ["bank_marketing", "default_of_credit_card_clients", "elevators", "kr_vs_kp", "kc1"]
ROWS, LIME_ROWS = 100_000, 30


def speed():
    X, y = make_classification(ROWS, 30, n_informative=15, random_state=0)
    model = XGBClassifier(n_estimators=100, max_depth=6).fit(X[:20_000], y[:20_000])
    lime = LimeTabularExplainer(X[:20_000], random_state=0)
    start = time.perf_counter()
    for row in X[:LIME_ROWS]:
        lime.explain_instance(row, model.predict_proba)
    peer = (time.perf_counter() - start) / LIME_ROWS
    scores = model.predict(X, output_margin=True)
    wb.explain(model, X[:5000], method="mashap")  # compiles
    cases = {
        "from a log": lambda: wb.explain(None, X, predictions=scores),
        "from the model": lambda: wb.explain(model, X, method="mashap"),
    }
    rows = []
    for name, work in cases.items():
        seconds = best_time(work, 20, 2)
        rows.append(
            {
                "MASHAP": name,
                "seconds": seconds,
                "µs a row": 1e6 * seconds / ROWS,
                "lime, µs a row": 1e6 * peer,
                "times faster": peer * ROWS / seconds,
            }
        )
    text = (
        f"{ROWS:,} rows of 30 features and a 100-tree XGBoost model, with fitting and checks "
        f"counted. The lime package runs with its defaults on {LIME_ROWS} rows, without set-up."
    )
    return Result("MASHAP against the lime package", text, rows)


def error(values, truth):
    return np.linalg.norm(values - truth) / np.linalg.norm(truth) if len(truth) else np.nan


def accuracy():
    rows = []
    for slug in DATASETS:
        X, y = dataset(slug)
        X = X.sample(min(len(X), 10_000), random_state=0)
        y = pd.factorize(y[X.index], sort=True)[0]
        X = X.apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy(float)
        models = {
            "booster": XGBClassifier(n_estimators=80, max_depth=5, learning_rate=0.15),
            "forest": RandomForestClassifier(30, max_depth=8, random_state=0),
        }
        for name, model in models.items():
            truth = wb.explain(model.fit(X, y), X, X)
            found = {
                "log": wb.explain(None, X, predictions=truth.predictions),
                "model": wb.explain(model, X, method="mashap"),
            }
            for source, e in found.items():
                rows.append({"dataset": slug, "model": name, "from": source, **figures(e, truth)})
    text = (
        "Up to 10,000 rows of datasets that the recipe was not tuned on. Error is ‖φ̂ − φ‖ / ‖φ‖ "
        "against the model's exact values from the tree kernels. `reported` is the spot check's "
        "`measured_error`. The last two columns are the median error of a row."
    )
    return Result("MASHAP's error, and what its flags mean", text, rows)


def figures(e, truth):
    each = pd.Series(np.linalg.norm(e.values - truth.values, axis=1))
    each /= np.linalg.norm(truth.values, axis=1)
    return {
        "held-out R²": e.diagnostics["held_out_r2"],
        "error": error(e.values, truth.values),
        "reported": e.diagnostics.get("measured_error"),
        "flagged": f"{1 - e.reliable.mean():.0%}",
        "reliable rows": each[e.reliable].median(),
        "flagged rows": each[~e.reliable].median(),
    }


def run():
    return [speed(), accuracy()]
