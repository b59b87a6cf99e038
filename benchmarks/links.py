"""A booster's probability, sampled inside its trees: time, error and the cover of its intervals."""

import time
import warnings
from statistics import geometric_mean

import lightgbm
import numpy as np
import shap
from threadpoolctl import threadpool_limits

import whybox as wb
from benchmarks.harness import Result, dataset

DATASETS = (
    "pima_indians",
    "adult",
    "default_of_credit_card_clients",
    "breast_cancer",
    "spambase",
    "jasmine",
)
ROWS, BACKGROUND, TRUE_ORDERS = 100, 3000, 32_768


def timed(work):
    start = time.process_time()
    return work(), 1000 * (time.process_time() - start) / ROWS


def prepared(slug):
    """Levels become their codes, which shap's interventional trees can follow."""
    X, y = dataset(slug)
    X = X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    order = np.random.default_rng(0).permutation(len(X))
    X, y = X.to_numpy(float)[order], (y == y.iloc[0]).to_numpy()[order]
    model = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(X[ROWS:], y[ROWS:])
    return model, X[:ROWS], X[ROWS : ROWS + BACKGROUND]


def measure(slug):
    model, X, background = prepared(slug)

    def explain(method, seed=0):
        options = {"method": method, "output": "probability", "seed": seed, "n_jobs": 1}
        return timed(lambda: wb.explain(model, X, background, **options))

    def error(values):
        return float(np.linalg.norm(values - truth.values) / np.linalg.norm(truth.values))

    truth = explain(wb.InsideShap(orders=TRUE_ORDERS), seed=1)[0]
    (inside, ours), (kernel, slow) = explain("auto"), explain("kernel")
    options = {"model_output": "probability", "feature_perturbation": "interventional"}
    theirs, limit = timed(lambda: shap.TreeExplainer(model, background, **options).shap_values(X))
    orders, (matched, spent) = 512, explain(wb.InsideShap(orders=512))
    while (longer := explain(wb.InsideShap(orders=orders * 3 // 2)))[1] <= limit:
        orders, (matched, spent) = orders * 3 // 2, longer
    margin = 1.96 * np.hypot(inside.std_errors, truth.std_errors)
    is_covered = (np.abs(inside.values - truth.values) <= margin)[margin > 0]
    name = {"dataset": slug, "features": X.shape[1]}
    by_default = {
        "inside, ms": ours,
        "kernel, ms": slow,
        "speed-up": slow / ours,
        "inside, error": error(inside.values),
        "kernel, error": error(kernel.values),
        "reliable": float(inside.reliable.mean()),
        "intervals cover": float(is_covered.mean()),
    }
    beside_shap = {
        "shap, ms": limit,
        "whybox, ms": spent,
        "shap, error": error(theirs),
        "whybox, error": error(matched.values),
        "times less error": error(theirs) / error(matched.values),
    }
    return name | by_default, name | beside_shap


def run():
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        model, X, background = prepared(DATASETS[0])
        for method in ("inside", "kernel"):  # imports and compiled kernels
            wb.explain(model, X[:40], background, method=method, output="probability", n_jobs=1)
        defaults, matched = map(list, zip(*map(measure, DATASETS), strict=True))
    speed_up = geometric_mean(row["speed-up"] for row in defaults)
    first = (
        f"The probability of a default LightGBM classifier, for {ROWS} rows against a background "
        f"of up to {BACKGROUND:,}. Times are milliseconds a row of one core, from whole runs with "
        "their set-up. The error is ‖estimate − truth‖ / ‖truth‖ over all rows. The truth is "
        f"`InsideShap(orders={TRUE_ORDERS})` with another seed; `kernel`, which only calls the "
        "model, is an independent check of it. The last column is the share of 95% intervals that "
        f"hold the truth. The speed-up has a geometric mean of {speed_up:.0f}×."
    )
    second = (
        'The same rows. shap\'s `TreeExplainer` has `model_output="probability"` and its defaults, '
        "so it draws 100 rows of the background and rescales the values of the log-odds. whybox "
        "takes as many orders as fit in shap's time."
    )
    return [
        Result("Links of trees: default settings", first, defaults),
        Result("Links of trees: in shap's time", second, matched),
    ]


def headline(results):
    gains = [row["times less error"] for row in results[1].rows]
    result = f"{min(gains):.0f}× to {max(gains):.0f}× less error in the same time"
    return [(f"A booster's probability, {len(gains)} datasets", "shap", result)]
