"""Every feature on shapes of input that no other benchmark uses, and that nothing was tuned on."""

import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import DMatrix, XGBClassifier

import whybox as wb
from benchmarks.harness import Result, best_time
from whybox.evaluation import removal

TRAIN, BACKGROUND, PEER_ROWS = 4_000, 300, 2_000
timed = partial(best_time, seconds=0.3, most=3)


@dataclass(frozen=True)
class Shape:
    name: str
    X: pd.DataFrame
    y: np.ndarray
    model: Any

    @property
    def background(self):
        return self.X[-BACKGROUND:]


def table(rows, numbers, texts, classes):
    """Skewed numbers, text of 3 to 40 levels, and classes that depend on pairs of columns."""
    rng = np.random.default_rng(rows + numbers)
    X = pd.DataFrame(rng.gamma(2.0, size=(rows, numbers))).add_prefix("n")
    signals = [X[name].to_numpy() - 2 for name in X.columns[:20]]
    for place in range(texts):
        codes = rng.zipf(1.5, rows) % rng.integers(3, 40)
        X[f"t{place}"] = np.array([f"level {code}" for code in range(40)])[codes]
        signals.append(rng.normal(size=40)[codes])
    signal = np.column_stack(signals)
    mixed = signal + 0.5 * signal * np.roll(signal, 1, axis=1)
    margins = mixed @ rng.normal(size=(signal.shape[1], classes))
    return X, (margins - margins.mean(axis=0) + rng.gumbel(size=margins.shape)).argmax(axis=1)


def encoded(model):
    text = make_column_selector(dtype_exclude="number")
    steps = (OneHotEncoder(handle_unknown="ignore"), text)
    return make_pipeline(make_column_transformer(steps, remainder=StandardScaler()), model)


def shapes():
    lightgbm = LGBMClassifier(n_jobs=1, verbose=-1)
    xgboost = XGBClassifier(n_jobs=1, enable_categorical=True)
    ten = clone(lightgbm).set_params(n_estimators=10)  # 100 trees, like the others
    plans = [
        ("5 numbers, LightGBM", table(1_000_000, 5, 0, 2), lightgbm, False),
        ("500 numbers, XGBoost", table(20_000, 500, 0, 2), xgboost, False),
        ("6 + 18 categories, XGBoost", table(100_000, 6, 18, 2), xgboost, True),
        ("6 + 18 texts, one-hot, ten classes", table(100_000, 6, 18, 10), encoded(ten), False),
    ]
    for name, (X, y), model, categories in plans:
        if categories:
            X = X.astype({name: "category" for name in X if name.startswith("t")})
        yield Shape(name, X, y, clone(model).fit(X[:TRAIN], y[:TRAIN]))


def own_contributions(model, X):
    if isinstance(model, Pipeline):  # of the dummies, which is not the same quantity
        return own_contributions(model[-1], model[:-1].transform(X))
    if isinstance(model, XGBClassifier):
        rows = DMatrix(X, enable_categorical=True, nthread=1)
        return model.get_booster().predict(rows, pred_contribs=True)
    return model.predict(X, pred_contrib=True)


def read_models(shape):
    X, model, background = shape.X, shape.model, shape.background
    linear = encoded(LogisticRegression(max_iter=300)).fit(X[:TRAIN], shape.y[:TRAIN])
    explain = partial(wb.explain, model, n_jobs=1)
    compared = partial(explain, background=background)
    weighted = partial(compared, background_weights=np.arange(BACKGROUND))
    served, own = wb.Explainer(model, n_jobs=1), partial(own_contributions, model)
    served(X[:1])
    jobs = [
        ("tree, warm", 1, served, own),
        ("tree", 1, explain, own),
        ("tree", PEER_ROWS, explain, own),
        ("tree", len(X), explain, None),
        ("tree, weighted background", len(X), weighted, None),
        ("probability", 200, partial(compared, output="probability"), None),
        ("logistic pipeline", len(X), partial(wb.explain, linear, background=background), None),
    ]
    for job, rows, work, peer in jobs:
        some, scorer = X[:rows], linear if job == "logistic pipeline" else model
        seconds = timed(partial(work, some))
        yield {
            "input": shape.name,
            "job": job,
            "rows": rows,
            "seconds": seconds,
            "predict alone": timed(partial(scorer.predict_proba, some)),
            "speed-up on the booster's own": peer and timed(partial(peer, some)) / seconds,
        }


class Clocked:
    """A model as a function that adds up the time spent inside it."""

    def __init__(self, model):
        self.model, self.seconds = model, 0.0

    def __call__(self, rows):
        start = time.perf_counter()
        scores = self.model.predict_proba(rows)
        self.seconds += time.perf_counter() - start
        return scores


def black_box(shape):
    X, background = shape.X, shape.background
    wide = X.shape[1] > 100
    options = {"background": background, "n_jobs": 1}
    values = wb.explain(shape.model, X[:20]).values
    jobs = {
        "kernel": (2 if wide else 20, partial(wb.explain, method="kernel", **options)),
        "lpi": (2 if wide else 200, partial(wb.explain, method="lpi", **options)),
        "lime": (100, partial(wb.explain, method="lime", **options)),
        "removal metrics": (
            20,
            partial(removal.removal_scores, values=values, background=background),
        ),
        "mashap": (10_000, partial(wb.explain, method="mashap", **options)),
    }
    for job, (rows, work) in jobs.items():
        model = Clocked(shape.model)
        seconds = best_time(partial(work, model, X[:rows]), most=1)
        share = f"{1 - model.seconds / seconds:.0%}"
        yield {
            "input": shape.name,
            "job": job,
            "rows": rows,
            "seconds": seconds,
            "outside the model": share,
        }


def results(shape, folder):
    X, model, target = shape.X[:100_000], shape.model, 1
    e = wb.explain(model, X, target=target, n_jobs=1)
    before, after = X[: len(X) // 2], X[len(X) // 2 :]
    wording = {"*": "Your {feature} is {value}"}
    jobs = {
        "explain": partial(wb.explain, model, X, target=target, n_jobs=1),
        "save": partial(e.save, folder / "e.parquet"),
        "load": partial(wb.load, folder / "e.parquet"),
        "report": partial(e.report, folder / "e.html"),
        "reasons": partial(e.reasons, 4, adverse="higher", wording=wording),
        "audit": partial(wb.audit, X, explainers={"file": e.to_frame()}, models=model, n_jobs=1),
        "shift": partial(wb.shift, model, before, after, target=target, n_jobs=1),
    }
    row = {"input": shape.name, "rows": len(e)} | {job: timed(work) for job, work in jobs.items()}
    joblib.dump(model, folder / "model.joblib")
    for name, rows in {"rows": X, "before": before, "after": after}.items():
        rows.to_parquet(folder / f"{name}.parquet")
    for words in (
        "explain rows.parquet --class 1 -o why.parquet",
        "audit rows.parquet --attributions why.parquet",
        "shift before.parquet after.parquet --class 1",
    ):
        line = [sys.executable, "-m", "whybox", *words.split(), "--model", "model.joblib"]
        line += ["--allow-pickle", "--jobs", "1"]
        work = partial(subprocess.run, line, check=True, capture_output=True, cwd=folder)
        row[f"whybox {words.split()[0]}"] = timed(work)
    return row


def warm_up():
    """Import and compile everything once."""
    X, y = table(3_000, 9, 1, 2)
    shape = Shape("", X, y, encoded(LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)).fit(X, y))
    list(read_models(shape)), list(black_box(shape))


def run():
    exacts, boxes, outputs = [], [], []
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        warm_up()
        for shape in shapes():
            exacts += read_models(shape)
            boxes += black_box(shape)
            outputs.append(results(shape, Path(folder)))
    about = (
        "Synthetic pandas frames, models of 100 trees, one thread, and a background of "
        f"{BACKGROUND} rows. Set-up is counted, except where the explainer is warm."
    )
    boxed = "The same models, as functions that give probabilities, with each method's defaults."
    saved = "Seconds, for the tree method. The commands include Python's start."
    return [
        Result("Models that are read", about, exacts),
        Result("Black-box methods: whybox's share of the time", boxed, boxes),
        Result("From values to decisions", saved, outputs),
    ]
