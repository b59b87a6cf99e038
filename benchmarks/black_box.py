"""KernelShap against other black-box estimators; its defaults, its intervals and its flag."""

import time
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

import whybox as wb
from benchmarks.black_box_cases import CASES, LONG_RUN, TUNED_ON, case, errors
from benchmarks.black_box_peers import PEERS
from benchmarks.harness import Result

BACKGROUND_ROWS = 100
RACE_ROWS = 4
TREE_ROWS, OTHER_ROWS = 40, 8  # against the whole background, where a long run is dear
BUDGETS = [int(budget) for budget in 375 * 2.0 ** np.arange(0, 12, 0.5)]
SMALL_BUDGET = 10_000


class Run(NamedTuple):
    """Means over the explained rows."""

    error: float
    rows: float
    seconds: float


def measure(model, explain, truth):
    rows, start = model.rows, time.perf_counter()
    values = explain()
    seconds = time.perf_counter() - start
    return Run(errors(values, truth).mean(), (model.rows - rows) / len(truth), seconds / len(truth))


def kernel_values(score, X, background, budget, seed):
    return wb.explain(score, X, background, method=wb.KernelShap(budget), seed=seed).values


def own_curve(model, X, background, truth, least_error):
    """Runs at rising budgets until one beats `least_error`. The second seed is the one timed."""
    curve = []
    for budget in (budget for budget in BUDGETS if budget >= 10 * X.shape[1]):
        explain = partial(kernel_values, model.score, X, background, budget)
        runs = [measure(model, partial(explain, seed), truth) for seed in (0, 1)]
        curve.append(runs[1]._replace(error=np.mean([run.error for run in runs])))
        if curve[-1].error < least_error:
            break
    return curve


def at_error(curve, error):
    """The first run from which on all are as accurate: a lucky run earns nothing."""
    worst = np.maximum.accumulate([run.error for run in curve[::-1]])[::-1]
    return next(run for run, reached in zip(curve, worst, strict=True) if reached <= error)


def race(model):
    features = model.test.shape[1]
    X = model.test[: 4 * RACE_ROWS if features <= 8 else RACE_ROWS]
    background = model.train[:BACKGROUND_ROWS]
    truth = model.truth(X, background).values
    counts = (32, 128) if features <= 8 else (256, 1024) if features < 100 else (512, 1024)
    runs = {
        count: {
            name: measure(model, partial(peer, model.score, X, background, count), truth)
            for name, peer in PEERS.items()
        }
        for count in counts
    }
    least_error = min(run.error for by_peer in runs.values() for run in by_peer.values())
    curve = own_curve(model, X, background, truth, least_error)
    for count, peers in runs.items():
        own = {name: at_error(curve, run.error) for name, run in peers.items()}
        by_rows = min(peers, key=lambda name: peers[name].rows / own[name].rows)
        by_time = min(peers, key=lambda name: peers[name].seconds / own[name].seconds)
        yield model.label | {
            "coalitions": count,
            "best in rows": by_rows,
            "its error": peers[by_rows].error,
            "its rows": round(peers[by_rows].rows),
            "whybox rows": round(own[by_rows].rows),
            "× fewer rows": peers[by_rows].rows / own[by_rows].rows,
            "best in time": by_time,
            "its ms": 1000 * peers[by_time].seconds,
            "whybox ms": 1000 * own[by_time].seconds,
            "× less time": peers[by_time].seconds / own[by_time].seconds,
        }


def equal_error(models):
    first = models[0]
    for peer in PEERS.values():  # compiling is not timed
        peer(first.score, first.test[:1], first.train[:10], 4 * first.test.shape[1])
    rows = [row for model in models for row in race(model)]
    fewer, faster = ([row[name] for row in rows] for name in ("× fewer rows", "× less time"))
    text = (
        f"Every estimator has the same {BACKGROUND_ROWS}-row background. Each peer "
        f"({', '.join(PEERS)}; shap's Kernel with `l1_reg=False`) runs at two counts of "
        "coalitions. whybox runs at budgets that rise by √2, and its cost, set-up included, is "
        "that of the first run that is at least as accurate. Each line shows the peer that comes "
        "closest. Costs are for one "
        "explained row, and leave out compiling and the coalition designs, which a process builds "
        f"once. To keep the run short the models are small and only {RACE_ROWS} rows are "
        f"explained ({4 * RACE_ROWS} with 8 features), so single lines are noisy. "
        "Error is ‖φ̂ − φ‖ / ‖φ‖. The truth is exact for "
        f"trees, and otherwise a run of {LONG_RUN:,} model rows with another seed. The method was "
        f"tuned on other datasets ({', '.join(TUNED_ON)}), though its stopping rule, its "
        "standard errors for sparse features, the least data for a surrogate and the share of a "
        "small budget that goes to rare rows and unread columns were each "
        "revised after a run on these.\n\n"
        f"Geometric means: **{gmean(fewer):.1f}× fewer model rows** (least {min(fewer):.1f}×) and "
        f"**{gmean(faster):.1f}× less time** (least {min(faster):.1f}×)."
    )
    return Result("KernelShap against other estimators, at equal error", text, rows)


def covered(found, truth):
    """For each sampled value, whether its 95% interval holds the truth, given a long run's own."""
    reach = 1.96 * np.hypot(found.std_errors, truth.std_errors)
    return (np.abs(found.values - truth.values) <= reach)[found.std_errors > 0]


def trial(model):
    """One line of the defaults' table, and each row's error and flag at a small budget."""
    X = model.test[: TREE_ROWS if model.has_trees else OTHER_ROWS]
    truth = model.truth(X, model.train)
    explainer = wb.Explainer(model.score, model.train, method="kernel")
    explainer(X[:2])  # builds most of the designs
    inside, start = model.seconds, time.perf_counter()
    found = explainer(X)
    seconds, inside = time.perf_counter() - start, model.seconds - inside
    cheap = wb.explain(model.score, X, model.train, method=wb.KernelShap(SMALL_BUDGET))
    setup = found.settings["setup_model_rows"]
    line = model.label | {
        "background": len(model.train),
        "error": errors(found.values, truth.values).mean(),
        "model rows": round((found.model_rows - setup) / len(X)),
        "set-up rows": setup,
        "ms": 1000 * seconds / len(X),
        "% outside the model": 100 * (1 - inside / seconds),
        "% reliable": 100 * found.reliable.mean(),
        "% covered": 100 * covered(found, truth).mean(),
        f"% covered at {SMALL_BUDGET:,}": 100 * covered(cheap, truth).mean(),
    }
    return line, errors(cheap.values, truth.values), cheap.reliable


def defaults(models):
    rows, cheap_errors, reliable = zip(*map(trial, models), strict=True)
    cheap_errors, reliable = np.concatenate(cheap_errors), np.concatenate(reliable)
    error, cost, cover = (
        np.mean([row[name] for row in rows]) for name in ("error", "model rows", "% covered")
    )
    text = (
        f"`KernelShap()` against all the training rows, on {TREE_ROWS} rows for trees and "
        f"{OTHER_ROWS} for other models. Model rows and time are for one explained row, after the "
        "set-up. Covered is the share of sampled values within 1.96 standard errors of the truth, "
        f"with the defaults and with `budget={SMALL_BUDGET}`.\n\n"
        f"Means: **error {error:.3f}** on **{cost:,.0f} model rows**; **{cover:.1f}% covered**."
    )
    flags = [
        {
            "rows": name,
            "count": int(chosen.sum()),
            "mean error": cheap_errors[chosen].mean(),
            "% with error above .05": 100 * np.mean(cheap_errors[chosen] > 0.05),
        }
        for name, chosen in (("reliable", reliable), ("flagged", ~reliable))
    ]
    about_flags = f"All the rows above, at `budget={SMALL_BUDGET}`, where many miss the tolerance."
    return [
        Result("KernelShap's defaults, against the whole background", text, list(rows)),
        Result("KernelShap's flag", about_flags, flags),
    ]


def headline(results):
    fewer = gmean([row["× fewer rows"] for row in results[0].rows])
    faster = gmean([row["× less time"] for row in results[0].rows])
    peers = "The best of shap, shapiq and lightshap, at equal error"
    found = f"{fewer:.1f}× fewer model rows, {faster:.1f}× less time"
    return [("Shapley values of a black box", peers, found)]


def run(cases=CASES):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # short training runs, and peers stopped early
        models = [case(data, kind) for data, kind in cases]
        return [equal_error(models), *defaults(models)]
