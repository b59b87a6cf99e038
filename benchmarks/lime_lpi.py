"""LIME against the lime package, and LPI against a plain loop."""

from functools import cache, partial
from itertools import permutations

import numpy as np
from lightgbm import LGBMClassifier
from lime.lime_tabular import LimeTabularExplainer
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import whybox as wb
from benchmarks.harness import Result, best_time, dataset

MODELS = {
    "kNN": lambda: make_pipeline(StandardScaler(), KNeighborsClassifier(15)),
    "MLP": lambda: make_pipeline(StandardScaler(), MLPClassifier(max_iter=60, random_state=0)),
    "SVM": lambda: make_pipeline(StandardScaler(), SVC()),
    "forest": lambda: RandomForestClassifier(random_state=0),
    "boosted": lambda: LGBMClassifier(verbose=-1, n_jobs=1),
}
CASES = [
    ("pima_indians", "SVM"),
    ("compas_two_years", "kNN"),
    ("adult", "boosted"),
    ("credit_g", "forest"),
    ("twonorm", "MLP"),
    ("default_of_credit_card_clients", "forest"),
    ("spambase", "boosted"),
    ("jasmine", "MLP"),
]
SAMPLES, SEEDS, LONG_RUN = 5000, 8, 200_000
PACKAGE_ROWS, PACKAGE_RUNS = 8, 4
RACE_ROWS, LPI_ROWS = 150, 10


@cache
def case(slug, kind):
    """Up to 1,000 rows with categories as codes, those columns, the model and its function."""
    X, y = dataset(slug)
    X = X.sample(min(len(X), 1000), random_state=0)
    coded = {name: X[name].cat.codes for name in X.select_dtypes("category")}
    matrix = X.assign(**coded).to_numpy(float)
    model = MODELS[kind]().fit(matrix, y[X.index])

    def function(rows):
        return model.decision_function(rows) if kind == "SVM" else model.predict_proba(rows)[:, 1]

    return matrix, [X.columns.get_loc(name) for name in coded], model, function


def tiled(X, rows):
    return np.resize(X, (rows, X.shape[1]))


def errors(found, truth):
    return np.linalg.norm(found - truth, axis=-1) / np.linalg.norm(truth, axis=-1)


def lime_results(slug, kind):
    X, categorical, _, function = case(slug, kind)
    label = {"Data": slug, "Features": X.shape[1], "Model": kind}

    def ours(rows, seed=0, samples=SAMPLES):
        method = wb.Lime(samples)
        return wb.explain(
            function, rows, X, method=method, categorical=categorical, seed=seed, n_jobs=1
        )

    def package(rows, seed=0):
        explainer = LimeTabularExplainer(
            X,
            "regression",
            categorical_features=categorical,
            feature_selection="none",
            random_state=seed,
        )
        found = [sorted(explainer.explain_instance(row, function).local_exp[1]) for row in rows]
        return np.array(found)[..., 1]

    rows, theirs = X[:PACKAGE_ROWS], []
    many = best_time(lambda: theirs.append(package(X[:RACE_ROWS])[:PACKAGE_ROWS]), most=1)
    one_row = best_time(lambda: package(X[:1]), 0.5)
    runs = [ours(X[:100], seed) for seed in range(SEEDS)]
    speed = {
        "lime, 1 row (ms)": one_row * 1e3,
        "Faster, 1 row": one_row / best_time(lambda: ours(X[:1]), 0.5),
        "Model's share of lime": best_time(partial(function, tiled(X, SAMPLES)), 0.2) / one_row,
        f"lime, {RACE_ROWS} rows (s)": many,
        f"Faster, {RACE_ROWS} rows": many / best_time(lambda: ours(X[:RACE_ROWS]), 0.5),
        "whybox, 10,000 rows (s)": best_time(lambda: ours(tiled(X, 10_000)), most=1),
    }

    limit = ours(X[:100], SEEDS, LONG_RUN).values
    values = np.array([e.values for e in runs])
    std_errors = np.array([e.std_errors for e in runs])
    reliable = np.array([e.reliable for e in runs])
    gaps = errors(values, limit)
    theirs += [package(rows, seed) for seed in range(1, PACKAGE_RUNS)]
    accuracy = {
        "lime vs lime": np.mean([errors(*pair) for pair in permutations(theirs, 2)]),
        "whybox vs lime": errors(values[:, None, :PACKAGE_ROWS], np.array(theirs)).mean(),
        "Coverage": (np.abs(values - limit) <= 1.96 * std_errors)[std_errors > 0].mean(),
        "Flagged": 1 - reliable.mean(),
        "Error, reliable": gaps[reliable].mean() if reliable.any() else None,
        "Error, flagged": None if reliable.all() else gaps[~reliable].mean(),
    }
    return label | speed, label | accuracy


def plain_lpi(function, rows, background):
    values = np.empty(rows.shape)
    for i, (row, score) in enumerate(zip(rows, function(rows), strict=True)):
        for j in range(len(row)):
            redrawn = np.tile(row, (len(background), 1))
            redrawn[:, j] = background[:, j]
            values[i, j] = score - function(redrawn).mean()
    return values


def lpi_result(slug, kind, size):
    X, _, model, function = case(slug, kind)
    background, output = X[:size], "auto" if kind == "SVM" else "probability"

    def ours():
        return wb.explain(model, X[:LPI_ROWS], background, method="lpi", output=output, n_jobs=1)

    found = ours()
    gap = np.abs(found.values[:2] - plain_lpi(function, X[:2], background)).max()
    loop = best_time(lambda: plain_lpi(function, X[:LPI_ROWS], background), 0.3)
    return {
        "Data": slug,
        "Model": kind,
        "Background": len(background),
        "Largest difference": gap,
        "Loop (s)": loop,
        "Faster": loop / best_time(ours, 0.3),
        "Fewer model rows": X[:LPI_ROWS].size * len(background) / found.model_rows,
    }


def headline(results):
    ratios = [row[f"Faster, {RACE_ROWS} rows"] for row in results[0].rows]
    found = f"{min(ratios):.0f}× to {max(ratios):.0f}× faster"
    return [(f"LIME, {RACE_ROWS} rows", "The lime package", found)]


def run():
    with threadpool_limits(1):
        speed, accuracy = zip(*(lime_results(*each) for each in CASES), strict=True)
        lpi = [lpi_result(*each, size) for each in CASES for size in (100, 1000)]
    return [
        Result(
            "LIME: speed",
            f"`Lime(n_samples={SAMPLES})` and the lime package on one thread, with set-up, no "
            "feature selection, and up to 1,000 rows as the training data and background. Every "
            f"time is of a whole run. Both must score {SAMPLES:,} "
            "samples, so on one row nothing can be faster than 1 / the model's share.",
            list(speed),
        ),
        Result(
            "LIME: agreement and error bars",
            f"Mean ‖a − b‖ / ‖b‖. The first two columns are on {PACKAGE_ROWS} rows and "
            f"{PACKAGE_RUNS} runs of lime. The rest are "
            f"on 100 rows and {SEEDS} seeds, against a run of {LONG_RUN:,} samples: the coverage "
            "of 95% intervals, the share of rows flagged, and the error of each kind of row.",
            list(accuracy),
        ),
        Result(
            "LPI",
            f"{LPI_ROWS} rows on one thread, against a NumPy loop with one model call for each "
            "row and feature.",
            lpi,
        ),
    ]
