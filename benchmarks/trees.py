"""Exact Shapley values of trees against the peers, thread scaling, and the first call ever."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from threadpoolctl import threadpool_limits

import whybox as wb
from benchmarks.harness import Result, best_time
from benchmarks.tree_cases import (
    BACKGROUND,
    FEATURES,
    GAMES,
    SECONDS,
    Case,
    curve,
    forest,
    lightgbm_model,
    peer_curves,
    seconds_text,
    summary,
    table,
    table_row,
    xgboost_model,
)

FEW, MANY, MILLION = (1, 100), 10_000, 1_000_000
THREAD_ROWS = 120_000

FIRST_CALL = """
import time, lightgbm, numpy
X = numpy.random.default_rng(0).normal(size=(5000, 30))
model = lightgbm.LGBMRegressor(verbose=-1).fit(X, numpy.abs(X).sum(axis=1))
start = time.perf_counter()
import whybox
whybox.explain(model, X[:100], {background})
print(time.perf_counter() - start)
"""


def run():
    shallow = xgboost_model(100, 6)
    # Each model, the most rows on which whybox is timed, and Woodelf's trees and rows.
    plans = [
        ("XGBoost, depth 6", shallow, MILLION, (3, (100, MANY, 100_000))),
        ("XGBoost, depth 10", xgboost_model(100, 10), 30_000, (1, (100, MANY, 60_000))),
        ("LightGBM, defaults", lightgbm_model(100), 60_000, (3, (100, MANY, 100_000))),
        ("unpruned forest", forest(20), 20_000, (1, (MANY, 40_000, 120_000))),
    ]
    few, many = [], []
    with threadpool_limits(1):
        for name, model, most_rows, woodelf_plan in plans:
            for case in (Case(name, model, game) for game in GAMES):
                ours = curve(case.whybox, (*FEW, MANY, most_rows))
                peers = peer_curves(case, FEW[-1], woodelf_plan)
                few += [table_row(case, rows, ours, peers) | reused(case, rows) for rows in FEW]
                many += [table_row(case, rows, ours, peers) for rows in (MANY, MILLION)]
    return [many_rows(many), few_rows(few), threads(shallow), first_call()]


def reused(case, rows):
    explainer = case.explainer().fit(table(1))
    return {"whybox, reused": seconds_text(best_time(partial(explainer, table(rows)), SECONDS))}


def many_rows(rows):
    text = (
        "Seconds on one thread, with all set-up and the model's own predictions counted, and "
        f"compiled kernels cached. The data has {FEATURES} normal columns, and the background "
        f"{BACKGROUND} rows, which is shap's default. The boosters have 100 trees, fitted on "
        "10,000 rows; the forest has 20, fitted on 2,000. A time marked ~ is extrapolated along a "
        "line from fewer rows: 100 or more for the peers that take one row at a time. Woodelf is "
        "timed on a few typical trees and up to 120,000 rows, and scaled by the count of leaves. "
        "On the forest its cost for a row is still falling there, so that line overstates it. "
        f"The speed-up over the fastest peer is {summary(rows)}."
    )
    return Result("Trees: many rows", text, rows)


def few_rows(rows):
    lost = sum(row["speed-up"] < 1 for row in rows)
    text = (
        f"Seconds, measured in the same way. whybox is slower in {lost} of {len(rows)} cells. It "
        "reads the model's dump, and calls the model to check what it read. The reused column is "
        "a later call of one `Explainer`."
    )
    return Result("Trees: few rows", text, rows)


def threads(model):
    rows = []
    for case in (Case("", model, game) for game in GAMES):
        seconds = {}
        for n_jobs in (1, 2):
            model.set_params(n_jobs=n_jobs)
            work = partial(wb.explain, model, table(THREAD_ROWS), case.background, n_jobs=n_jobs)
            seconds[n_jobs] = best_time(work, seconds=3.0)
        times = {"1 thread": seconds[1], "2 threads": seconds[2]}
        rows.append({"game": case.game, **times, "speed-up": seconds[1] / seconds[2]})
    text = f"Seconds for {THREAD_ROWS:,} rows of the depth 6 model, which gets as many threads."
    return Result("Trees: threads", text, rows)


def first_call():
    rows = []
    for game, background in zip(GAMES, ("None", "X[-100:]"), strict=True):
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", FIRST_CALL.format(background=background)]
            environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
            cold, warm = (float(subprocess.check_output(command, env=environment)) for _ in "12")
        rows.append({"game": game, "first ever": cold, "in a later process": warm})
    text = (
        "Seconds from `import whybox` to the explanation of 100 rows of a LightGBM model. "
        "The first call ever compiles the kernels."
    )
    return Result("Trees: the first call", text, rows)
