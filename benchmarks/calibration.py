"""Tries to break the flag of the sampled methods, with rare rules and heavy tails."""

from itertools import product

import numpy as np
import pandas as pd

import whybox as wb
from benchmarks.black_box_cases import errors
from benchmarks.calibration_cases import DEVELOPED, REPORTED, SIZES, Case, case
from benchmarks.harness import Result

# Each method's true values, and its default tolerance.
METHODS = {"kernel": (Case.shapley, 0.04), "lime": (Case.lime, 0.2)}
FAR = 2.5  # tolerances


def trial(method, model, seed=0):
    """One line for each explained row."""
    true_values, tolerance = METHODS[method]
    truth = true_values(model)
    e = wb.explain(model, model.rows, model.background, method=method, seed=seed)
    rounding = 1e-6 * np.abs(truth).max(axis=1, keepdims=True)
    covered = np.abs(e.values - truth) <= 1.96 * e.std_errors + rounding
    return pd.DataFrame(
        {
            "reliable": e.reliable,
            "far": errors(e.values, truth) > FAR * tolerance,
            "rule": covered[:, model.ruled].mean(axis=1),
            "others": pd.DataFrame(covered).drop(columns=model.ruled + model.unused).mean(axis=1),
            "zero": ~e.values[:, model.unused].any(axis=1),
            "cost": e.model_rows / len(truth),
        }
    )


def summary(rows):
    return {
        "rows": len(rows),
        "% reliable": 100 * rows.reliable.mean(),
        "% of those far off": 100 * rows.far[rows.reliable].mean(),
        "% covered, rule": 100 * rows.rule.mean(),
        "% covered, others": 100 * rows.others.mean(),
        "% unused at 0": 100 * rows.zero.mean(),
        "model rows": round(rows.cost.mean()),
    }


def lines(method, families, datasets, seeds=(0,)):
    for family in families:
        settings = enumerate(product(seeds, datasets, SIZES))
        trials = [
            trial(method, case(family, data, size, 100 * seed + place), place)
            for place, (seed, data, size) in settings
        ]
        yield {"family": family} | summary(pd.concat(trials))


def run():
    about = (
        "Each family is a kind of rule that 0.05% to 2% of the background meets, and that moves "
        "the output by 5 to 1,000 times a smooth column's effect, or a product of raw columns. It "
        "is added to two or eight smooth columns; the rest of the 14 are unused. Each runs on "
        f"{', '.join(REPORTED[1])}, with backgrounds of {', '.join(f'{n:,}' for n in SIZES)} rows "
        "(or as many as a dataset has), under default settings. Half of the explained rows meet "
        "part of the rule. The truth is a closed form. A row is far off when its error, "
        f"‖φ̂ − φ‖ / ‖φ‖, is over {FAR} times the tolerance. Covered is the share of values within "
        "1.96 standard errors of the truth, for the rule's columns and for the other used ones. "
        "Model rows are for one row, with a sixth of the set-up. The methods were developed on "
        f"other families ({', '.join(DEVELOPED[0])}) and tables ({', '.join(DEVELOPED[1])})."
    )
    return [
        Result("KernelShap on rare events", about, list(lines("kernel", *REPORTED))),
        Result(
            "Lime on rare events",
            "The same cases. Lime's truth is its limit with infinitely many samples.",
            list(lines("lime", *REPORTED, seeds=(0, 1))),
        ),
    ]
