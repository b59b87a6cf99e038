"""One row from a warm explainer, as a service would ask for it."""

import json
import time
import warnings
from functools import partial
from itertools import cycle, islice
from statistics import median

import lightgbm
import numpy as np
import pandas as pd
import shap
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import whybox as wb
from benchmarks.harness import Result

FEATURES, TRAIN, BACKGROUND, REQUESTS, ROUNDS = 30, 10_000, 100, 200, 10
NAMES = [f"f{column}" for column in range(FEATURES)]


def data(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, FEATURES), np.float32).astype(float)
    pairs = (X[:, 10:20] * X[:, 20:]).sum(axis=1) / 2
    return pd.DataFrame(X, columns=NAMES), np.sin(X[:, :10]).sum(axis=1) + pairs > 0


def mixed(X):
    return X.assign(t=np.where(X.f0 > 0, "yes", "no"), k=(3 * X.f1).astype(int))


def boosters():
    for trees in (100, 300, 1000):
        yield f"XGBoost, {trees:,}", xgboost.XGBClassifier(n_estimators=trees, n_jobs=1)
        yield f"LightGBM, {trees:,}", lightgbm.LGBMClassifier(n_estimators=trees, verbose=-1)


def own_contributions(model):
    if isinstance(model, lightgbm.LGBMModel):
        return partial(model.booster_.predict, pred_contrib=True, num_threads=1)
    predict = partial(model.get_booster().predict, pred_contribs=True, validate_features=False)
    return lambda row: predict(xgboost.DMatrix(row, nthread=1))


def milliseconds(jobs):
    """The median of each job's requests. The jobs take turns, so that all meet the same load."""
    times = {name: [] for name in jobs}
    feeds = {name: cycle(requests) for name, (_, requests) in jobs.items()}
    for _ in range(ROUNDS):
        for name, (work, _) in jobs.items():
            for request in islice(feeds[name], REQUESTS // ROUNDS):
                start = time.process_time()
                work(request)
                times[name].append(1000 * (time.process_time() - start))
    return {name: median(each) for name, each in times.items()}


def letter(explainer, record):
    return json.dumps(explainer(record).to_records(4, adverse="higher"))


def shap_of(model, background):
    explainer = shap.TreeExplainer(model, background)
    return partial(explainer.shap_values, check_additivity=False)


def bare(name, model, rows, background):
    explainer, theirs = wb.Explainer(model, background, n_jobs=1), shap_of(model, background)
    arrays, records = list(rows.to_numpy()[:, None]), rows.to_dict("records")
    frames = [rows[at : at + 1] for at in range(len(rows))]
    np.testing.assert_allclose(explainer(records[0]).values, theirs(arrays[0]), atol=1e-4)
    ms = milliseconds(
        {
            "array": (explainer, arrays),
            "dict": (explainer, records),
            "dict to JSON": (partial(letter, explainer), records),
            "frame": (explainer, frames),
            "booster": (own_contributions(model), arrays),
            "shap": (theirs, arrays),
            "shap, frame": (theirs, frames),
        }
    )
    peer = min(ms["booster"], ms["shap"])
    return {
        "model, trees": name,
        "background": "none" if background is None else len(background),
        **ms,
        "speed-up": peer / max(ms["array"], ms["dict"]),
        "as JSON": peer / ms["dict to JSON"],
        "on a frame": ms["shap, frame"] / ms["frame"],
    }


def piped(name, pipeline, rows, background):
    prepare, frames = pipeline[:-1].transform, [rows[at : at + 1] for at in range(len(rows))]
    theirs = shap_of(pipeline[-1], None if background is None else prepare(background))
    ms = milliseconds(
        {
            "whybox": (wb.Explainer(pipeline, background, n_jobs=1), frames),
            "transform, then shap": (lambda row: theirs(prepare(row)), frames),
        }
    )
    return {
        "model, trees": name,
        "background": "none" if background is None else len(background),
        **ms,
        "speed-up": ms["transform, then shap"] / ms["whybox"],
    }


def run():
    (X, y), rows = data(TRAIN, 0), data(REQUESTS, 1)[0]
    bares, pipelines = [], []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name, model in boosters():
            model.fit(X, y)
            bares += [bare(name, model, rows, each) for each in (None, X[:BACKGROUND])]
            if model.n_estimators == 100:
                text = make_column_transformer((OneHotEncoder(), ["t"]), remainder=StandardScaler())
                pipeline, asked = make_pipeline(text, model).fit(mixed(X), y), mixed(rows)
                backgrounds = (None, mixed(X[:BACKGROUND]))
                pipelines += [piped(name, pipeline, asked, each) for each in backgrounds]
    about = (
        f"Milliseconds of processor time, the median of {REQUESTS} rows of {FEATURES} features, on "
        "one thread. The first four columns are whybox; JSON includes four reasons. The booster's "
        "own contributions take no background, and count as a peer in both games. The speed-ups "
        "are against the faster peer: for the slower of array and dict, for JSON, and then against "
        "shap on a frame."
    )
    return [
        Result("One row", about, bares),
        Result(
            "One row through a pipeline", "As a frame, with a scaler and one-hot text.", pipelines
        ),
    ]


def headline(results):
    def span(ratios):
        return f"{min(ratios):.1f}× to {max(ratios):.1f}× faster"

    rows = results[0].rows
    alone = [row["speed-up"] for row in rows if row["background"] == "none"]
    compared = [row["shap"] / row["array"] for row in rows if row["background"] != "none"]
    return [
        ("One row, warm", "The faster of the booster's own contributions and shap", span(alone)),
        ("One row, warm, against a background", "shap", span(compared)),
    ]
