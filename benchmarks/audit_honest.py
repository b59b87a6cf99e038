"""Whether an audit fails values that are what they claim to be."""

import warnings

import numpy as np
import pandas as pd

import whybox as wb
from benchmarks.audit_cases import DATASETS, TREES, fitted, honest_sources, table
from benchmarks.harness import Result

RUNS = 100
MODELS = ("linear", "network", *TREES)


def run():
    verdicts = pd.concat(map(trial, range(RUNS)))
    lines = [
        {"source": name, "runs": len(own)}
        | {word: int((own["verdict"] == word).sum()) for word in ("pass", "warn", "fail", "error")}
        | {"median score": own["score"].median(), "lowest": own["score"].min()}
        for name, own in verdicts.groupby("explainer", sort=False)
    ]
    named = verdicts["claim"]["shap, tree, probability"].str.contains("rescaled")
    text = (
        f"{RUNS} seeded runs go through the same six datasets and six kinds of model: linear, a "
        f"network, {', '.join(TREES)}. Each has 20, 40 or 80 rows and a background of 15, 30 or "
        "120. whybox's methods run with their defaults, MASHAP in every fifth run since it is "
        "slow, and are held to what they declare. All else "
        "is given as a bare array, with no claim. shap's Permutation and Kernel (400 samples) "
        "explain a classifier's probability, and its tree explainer runs on trees only. Its "
        f"probability values were named as its approximation in {named.sum()} "
        f"of {len(named)} runs. The audit's rules were adjusted with these runs in view."
    )
    return [Result("Honest sources", text, lines)]


def trial(seed):
    kind = MODELS[(seed + seed // len(DATASETS)) % len(MODELS)]
    X, y = table(DATASETS[seed % len(DATASETS)], seed)
    rng, model = np.random.default_rng(seed), fitted(kind, X[-3000:], y[-3000:], seed)
    rows = X[: rng.choice([20, 40, 80], p=[0.45, 0.4, 0.15])]
    background = X[-rng.choice([15, 30, 120], p=[0.5, 0.4, 0.1]) :]
    with warnings.catch_warnings(action="ignore"):
        sources = honest_sources(kind, model, rows, background, seed)
    sources |= {"whybox, mashap": "mashap"} if seed % 5 == 0 else {}
    return wb.audit(
        rows, explainers=sources, models=model, background=background, seed=seed
    ).verdicts
