"""Exact Shapley values of trees against the peers, and the first call ever."""

import os
import subprocess
import sys
import tempfile

from threadpoolctl import threadpool_limits

from benchmarks.harness import Result
from benchmarks.tree_cases import (
    BACKGROUND,
    FEATURES,
    GAMES,
    METHOD,
    Case,
    compared,
    forest,
    lightgbm_model,
    summary,
    table,
    timed,
    xgboost_model,
)

MANY, DEEP_ROWS, MILLION = 10_000, 100_000, 1_000_000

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
    with threadpool_limits(1):
        plans = [
            ("LightGBM, 100 default trees", lightgbm_model(100), MILLION),
            ("XGBoost, 100 trees of depth 6", xgboost_model(100, 6), MILLION),
            ("XGBoost, 20 trees of depth 10", xgboost_model(20, 10), DEEP_ROWS),
            ("forest, 5 unpruned trees", forest(5), DEEP_ROWS),
        ]
        cases = [(Case(name, model, game), rows) for name, model, rows in plans for game in GAMES]
        many = [compared(case, MANY, case.peers()) for case, _ in cases]
        most = [
            compared(case, rows, rivals(case, row))
            for (case, rows), row in zip(cases, many, strict=True)
        ]
        for (case, rows), row in zip(cases, most, strict=True):
            row["the model's predict"] = timed(case.model.predict, table(rows))[0]
    first = (
        f"{METHOD} The data has {FEATURES} normal columns, and the background {BACKGROUND} rows, "
        "which is shap's default. The boosters are fitted on 10,000 rows, and the forest on 2,000. "
        f"Against the fastest peer, whybox is {summary(many)}."
    )
    second = (
        "The same, at the largest size that keeps this benchmark short. The peers are the fastest "
        "one at 10,000 rows, and Woodelf, the only one whose time for a row falls as rows are "
        f"added. Against the faster of them, whybox is {summary(most)}."
    )
    return [
        Result("Trees: 10,000 rows", first, many),
        Result("Trees: up to a million rows", second, most),
        first_call(),
    ]


def rivals(case, row):
    """Woodelf, and the peer that was fastest in this row of the first table."""
    peers = case.peers()
    fastest = min((name for name in peers if isinstance(row[name], float)), key=row.get)
    return {name: peers[name] for name in ("Woodelf", fastest)}


def headline(results):
    jobs = "Exact tree values, 10,000 rows", "Exact tree values, 100,000 to a million rows"
    peers = ["The fastest of shap, shapiq, Woodelf and the booster"] * 2
    figures = [summary(result.rows) for result in results[:2]]
    return [
        (job, peer, "A" + text[1:]) for job, peer, text in zip(jobs, peers, figures, strict=True)
    ]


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
