"""Whether a shift adds up, finds a planted change, and holds zero when nothing changed."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression

import whybox as wb
from benchmarks.black_box_cases import case
from benchmarks.harness import Result

DATASETS = ("wine_white", "default_of_credit_card_clients")
SIZES = (1000, 600)
REPEATS = 24
PLANTED = 0.5  # standard deviations


def models(data):
    boosted, network = case(data, "boosted"), case(data, "MLP")
    linear = LogisticRegression().fit(boosted.train, boosted.score(boosted.train) > 0)
    yield "logistic regression", linear, linear.decision_function
    yield "XGBoost", boosted.model, boosted.score
    yield "network, as a function", network.score, network.score


def trial(model, score, rows):
    rng = np.random.default_rng(0)
    usual = score(rows)
    nudged = [score(rows + PLANTED * step) - usual for step in np.eye(rows.shape[1])]
    planted = np.abs(np.mean(nudged, axis=1)).argmax()
    held, found, misses = [], [], []
    for seed in range(REPEATS):
        before, after = (rows[rng.integers(len(rows), size=size)] for size in SIZES)
        frame = wb.shift(model, before, after, seed=seed).to_frame()
        held.extend(((frame.low <= 0) & (frame.high >= 0))[frame.high > frame.low])
        if seed % 3 == 0:
            after[:, planted] += PLANTED
            moved = wb.shift(model, before, after, seed=seed)
            effects = moved.to_frame().effect
            found.append(effects.abs().argmax() == planted and moved.clear.iloc[planted])
            misses.append(abs(effects.sum() - score(after).mean() + score(before).mean()))
    return {
        "% of intervals that hold 0": 100 * np.mean(held),
        "% of planted changes found": 100 * np.mean(found),
        "largest miss of the gap": max(misses),
    }


def run():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # short training runs
        rows = [
            {"data": data, "model": name} | trial(model, score, case(data, "MLP").train)
            for data in DATASETS
            for name, model, score in models(data)
        ]
    text = (
        f"Two tables of {SIZES[0]:,} and {SIZES[1]:,} rows are drawn from the same data, "
        f"{REPEATS} times, so nothing has changed. Intervals of no width are left out. In a third "
        f"of the draws, the feature whose rise moves the model most is then raised by {PLANTED} "
        "standard deviations. That change is found if the feature has the largest effect and its "
        "interval excludes 0. The miss is between the sum of the effects and the change in the "
        "model's own mean output; XGBoost computes in single precision."
    )
    return [Result("Intervals, and a planted change", text, rows)]
