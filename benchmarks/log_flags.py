"""Tries to break MASHAP's flag: of the rows that it calls reliable, how many are not?"""

import numpy as np
import pandas as pd

import whybox as wb
from benchmarks import log_cases
from benchmarks.harness import Result

HALVES = {"development": log_cases.DEVELOPMENT, "held out": log_cases.HELD_OUT}


def judged(case, source):
    """Counts of rows, and the error of all rows together."""
    rows = case.X[: len(case.truth)]
    if source == "log":
        scores = np.asarray(case.model(case.X))
        e = wb.Explainer(None, case.X, predictions=scores, n_jobs=1)(rows, scores[: len(rows)])
    else:
        e = wb.Explainer(case.model, case.X, method=wb.Mashap(spot_checks=0), n_jobs=1)(rows)
    misses, sizes = (np.linalg.norm(each, axis=1) for each in (e.values - case.truth, case.truth))
    right = misses <= wb.Mashap.tolerance * sizes
    return {
        "rows": len(e),
        "right": right.sum(),
        "reliable": e.reliable.sum(),
        "wrong": (e.reliable & ~right).sum(),
        "error": np.linalg.norm(misses) / np.linalg.norm(sizes),
    }


def cases():
    for half, slugs in HALVES.items():
        for slug in slugs:
            for rows in [log_cases.LOG_ROWS, log_cases.LONG_ROWS][: 1 + (slug in log_cases.LONG)]:
                for family in log_cases.FAMILIES:
                    if case := log_cases.case(slug, family, rows):
                        about = {"half": half, "dataset": f"{slug}, {len(case.X):,}"}
                        yield case, about | {"model": family}


def summary(found):
    parts = [
        (half, family, part)
        for half, whole in found.groupby("half")
        for family, part in [*whole.groupby("model", sort=False), ("all", whole)]
    ]
    return [
        {
            "half": half,
            "model": family,
            "cases": len(part),
            "median error": round(part.error.median(), 3),
            "largest error": round(part.error.max(), 3),
            "rows right": f"{part.right.sum() / part.rows.sum():.0%}",
            "rows reliable": f"{part.reliable.sum() / part.rows.sum():.0%}",
            "reliable but wrong": f"{part.wrong.sum() / max(part.reliable.sum(), 1):.1%}",
            "in the worst case": f"{(part.wrong / part.reliable.clip(1)).max():.1%}",
        }
        for half, family, part in parts
    ]


def each_case(found):
    cells = found.assign(
        cell=[f"{row.error:.2f}; {row.wrong} of {row.reliable}" for row in found.itertuples()]
    )
    table = cells.pivot(index="dataset", columns="model", values="cell")[log_cases.FAMILIES]
    return table.rename_axis("dataset, rows").reset_index().to_dict("records")


def run():
    found = pd.DataFrame(
        about | {"source": source} | judged(case, source)
        for case, about in cases()
        for source in ("log", "model")
        if source == "log" or (len(case.X) <= log_cases.LOG_ROWS and "linear" not in about["model"])
    )
    logs, models = found[found.source == "log"], found[found.source == "model"]
    method = (
        f"In each case, {log_cases.JUDGED_ROWS} rows are compared with the model's own values: "
        "exact for trees and linear models, and from at least 5,000 sampled orders for the others. "
        "A row is right if ‖φ̂ − φ‖ / ‖φ‖ is at most 0.3. The flag's weights were chosen on the "
        "development half, with LightGBM, random forests and ReLU networks. The other half has "
        "other datasets, and XGBoost, extra trees and tanh networks. With those weights, two of "
        "its 80 logs had over 10% of their reliable rows wrong (24% and 14%). The weights for logs "
        "were then raised, so that half is no longer an independent test of them."
    )
    cells = "A cell has the error of all rows, and how many of the reliable rows are wrong."
    return [
        Result("The flag, from a log", method, summary(logs)),
        Result("Each held-out log", cells, each_case(logs[logs.half == "held out"])),
        Result(
            "The flag, with the model",
            "The same cases, less the linear models and long logs.",
            summary(models),
        ),
    ]
