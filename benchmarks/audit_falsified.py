"""The weakest falsification of each kind that an audit catches."""

import numpy as np
import pandas as pd

import whybox as wb
from benchmarks.audit_cases import DATASETS, falsified, fitted, table
from benchmarks.harness import Result

ROWS = {"linear": 10_000, "LightGBM": 10_000, "network": 200}
BACKGROUND = 50


def run():
    verdicts = pd.concat([trial(name, kind) for name in DATASETS for kind in ROWS])
    lines = [
        {"falsification": how}
        | {kind: _weakest(own) for kind, own in cases.groupby("model", sort=False)}
        for how, cases in verdicts[verdicts["strength"] > 0].groupby("how", sort=False)
    ]
    honest = verdicts[verdicts["strength"] == 0]
    text = (
        f"Right values were falsified and audited as bare arrays, on {', '.join(DATASETS)}, with "
        f"{BACKGROUND} background rows. A file has 10,000 rows (repeated where the dataset is "
        "smaller), or 200 for the network, whose truth and values are both sampled. The first "
        "six kinds change a share of the rows, from 10% down to one row. Others change values by "
        "100%, 30%, 10%, 3% or 1%. A star marks those that keep each row's sum, which are the "
        "hardest to find. A cell gives the weakest strength from which every stronger one got the "
        "verdict `fail`: on all six datasets, and in brackets on at least three. "
        f"Unchanged, {(honest['verdict'] == 'pass').sum()} of the {len(honest)} files passed."
    )
    return [Result("Falsified values", text, lines)]


def trial(name, kind):
    X, y = table(name)
    model, other = (
        fitted(kind, X[-3000:], y[-3000:]),
        fitted(kind, X[-4500:-1500], y[-4500:-1500], 3),
    )
    rows, background = np.resize(X, (ROWS[kind], X.shape[1])), X[-BACKGROUND:]
    values, others = (wb.explain(m, rows, background, seed=7).values for m in (model, other))
    files = {("", 0): values} | falsified(values, rows, others)
    named = {str(key): each for key, each in files.items()}
    verdicts = wb.audit(rows, explainers=named, models=model, background=background).verdicts
    cases = pd.DataFrame(list(files), columns=["how", "strength"])
    return cases.assign(model=kind, dataset=name, verdict=verdicts["verdict"].to_numpy())


def _weakest(cases):
    caught = cases.pivot(index="strength", columns="dataset", values="verdict")[::-1] == "fail"
    counts = caught.cummin().sum(axis=1)
    everywhere, mostly = (
        f"{100 * counts.index[counts >= least].min():g}%" if counts.max() >= least else "none"
        for least in (len(DATASETS), len(DATASETS) / 2)
    )
    return everywhere if everywhere == mostly else f"{everywhere} ({mostly})"
