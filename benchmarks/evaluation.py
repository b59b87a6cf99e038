"""The speed of audits, of the removal metrics, and of ground truth with Spearman."""

import time
from functools import partial
from itertools import product

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.datasets import make_regression
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor

import whybox as wb
from benchmarks.harness import Result, best_time, dataset
from whybox.evaluation.hiding import DRAWS, HIDINGS, RIDGE
from whybox.evaluation.removal import METRICS, TENTHS, removal_scores
from whybox.evaluation.similarity import spearman_abs

FEATURES = 30
LOOP_ROWS = 20


def run():
    return [million_rows(), removal_metrics(), truth_and_similarity(), whole_audit()]


def million_rows(rows=1_000_000):
    X, y = dataset("default_of_credit_card_clients")
    model = LGBMClassifier(num_leaves=15, verbose=-1).fit(X, y)
    table = X.sample(rows, replace=True, random_state=0, ignore_index=True)
    lines = []
    for game, background in {"100 background rows": X[:100], "path-dependent": None}.items():
        explain = partial(wb.explain, model, table, background, n_jobs=1)
        right = explain().to_frame()
        one_row, seconds = right.copy(), best_time(explain, seconds=5)
        one_row.iloc[rows // 2] *= -1
        files = {"right": right, "one row flipped": one_row}
        for name, file in (files | {"SEX reversed": right.assign(SEX=-right["SEX"])}).items():
            options = {"models": model, "background": background, "n_jobs": 1}
            audit = partial(wb.audit, table, explainers={name: file}, **options)
            verdict, audited = audit().verdicts["verdict"][name], best_time(audit, seconds=5)
            line = {"game": game, "file": name, "verdict": verdict, "explain (s)": seconds}
            lines.append(line | {"audit (s)": audited, "ratio": audited / seconds})
    text = (
        f"Attributions for {rows:,} rows drawn from the credit default table (23 features), of a "
        "LightGBM model with 100 trees of 15 leaves. Every row is checked. One thread."
    )
    return Result("A million rows", text, lines)


def removal_metrics(rows=100):
    X, y = make_regression(2000 + rows, FEATURES, n_informative=20, noise=5, random_state=0)
    y /= y.std()
    models = {
        "linear regression": LinearRegression(),
        "LightGBM, 100 trees": LGBMRegressor(n_jobs=1, verbose=-1),
        "network, 100 units": MLPRegressor(early_stopping=True, random_state=0),
    }
    lines = [
        _removal_line(name, model.fit(X[rows:], y[rows:]), X[:rows], X[rows:], y[:rows])
        for name, model in models.items()
    ]
    text = (
        f"The 18 keep and remove metrics on {rows} rows of {FEATURES} features. The loop calls the "
        "model once for each row, metric and fraction, with all resampled rows in that call. "
        f"It is timed on {LOOP_ROWS} rows and scaled up."
    )
    return Result("Removal metrics", text, lines)


def _removal_line(name, model, X, background, y):
    values = wb.explain(model, X, background[:100], method="lime").values
    ours = best_time(lambda: removal_scores(model, X, values, background, y=y, metrics=METRICS[2:]))
    few = X[:LOOP_ROWS], values[:LOOP_ROWS]
    loop = best_time(lambda: _row_by_row(model, *few, background)) * len(X) / LOOP_ROWS
    return {
        "model": name,
        "whybox (s)": round(ours, 2),
        "loop (s)": round(loop, 2),
        "times faster": round(loop / ours, 1),
    }


def _row_by_row(model, X, values, background):
    mean, cov = background.mean(axis=0), np.cov(background.T)
    cov += RIDGE * np.diag(np.diag(cov))
    outputs = []
    for (row, value), metric, hiding in product(zip(X, values, strict=True), METRICS[2:], HIDINGS):
        action, kind = metric.split("_")
        merit = {"positive": value, "negative": -value, "absolute": np.abs(value)}[kind]
        order = np.argsort(-merit)[: (merit > 0).sum()]
        for fraction in TENTHS:
            seen = np.full(FEATURES, action == "remove")
            seen[order[: round(fraction * FEATURES)]] = action == "keep"
            fills = background[:DRAWS] if hiding == "resample" else mean[None]
            if hiding == "impute":
                fills = fills + cov[:, seen] @ np.linalg.solve(
                    cov[seen][:, seen], (row - mean)[seen]
                )
            outputs.append(model.predict(np.where(seen, row, fills)).mean())
    return outputs


def truth_and_similarity(rows=1_000_000):
    rng = np.random.default_rng(0)
    X, values = rng.normal(size=(2, rows, FEATURES))
    model = LinearRegression().fit(X[:1000], X[:1000] @ rng.normal(size=FEATURES))
    spearman_abs(values[:10], wb.ground_truth(model, X[:10]).values)
    start = time.perf_counter()
    truth = wb.ground_truth(model, X).values
    middle = time.perf_counter()
    spearman_abs(values, truth)
    end = time.perf_counter()
    line = {
        "ground truth (s)": round(middle - start, 2),
        "Spearman (s)": round(end - middle, 2),
        "both (s)": round(end - start, 2),
    }
    text = (
        f"MIAS of a linear model on {rows:,} rows of {FEATURES} features, then each row's rank "
        "correlation with an explanation."
    )
    return Result("Ground truth and similarity", text, [line])


def whole_audit():
    X, y = dataset("adult")
    lines = []
    for models in (["logistic", "naive_bayes"], ["logistic", "naive_bayes", "trees"]):
        start = time.perf_counter()
        found = wb.audit(X, y, models=models)
        seconds = round(time.perf_counter() - start, 1)
        scores = found.verdicts["score"].round(2).add_suffix(" score")
        lines.append({"models": ", ".join(models), "seconds": seconds, **scores})
    text = (
        f"`wb.audit` of KernelShap, Lime and Lpi on the raw adult table ({len(X):,} rows), "
        "fitting included, with 100 rows audited."
    )
    return Result("A whole audit", text, lines)
