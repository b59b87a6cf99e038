"""The models, the peers and the timing that the two tree benchmarks share."""

import multiprocessing
import signal
import time
import warnings
from dataclasses import dataclass
from functools import cache, partial
from statistics import geometric_mean
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import shap
import shapiq
import xgboost
from sklearn.ensemble import RandomForestRegressor
from woodelf import WoodelfExplainer

import whybox as wb

GAMES = ("path-dependent", "interventional")
FEATURES, BACKGROUND = 30, 100
NAMES = [f"f{column}" for column in range(FEATURES)]
METHOD = (
    "Seconds of one core for a whole run, with all set-up and checks, and with compiled kernels "
    "cached. Nothing is extrapolated: a peer is stopped once it has taken longer than the fastest "
    "so far, and is then shown as > that time. The peers' values are compared with whybox's."
)


@cache
def table(rows, seed=1):
    """Values that float32 holds exactly, so that every library routes them alike."""
    cells = np.random.default_rng(seed).standard_normal((rows, FEATURES), np.float32)
    return pd.DataFrame(cells.astype(float), columns=NAMES)


def fitted(estimator, rows):
    X, rng = table(rows, seed=0).to_numpy(), np.random.default_rng(0)
    pairs = (X[:, 10:20] * X[:, 20:]).sum(axis=1) / 2 + X[:, :3].prod(axis=1)
    noisy = X @ rng.normal(size=FEATURES) + rng.normal(size=rows)
    return estimator.fit(table(rows, seed=0), np.sin(X[:, :10]).sum(axis=1) + pairs + 0.3 * noisy)


def xgboost_model(trees, depth):
    model = xgboost.XGBRegressor(n_estimators=trees, max_depth=depth, learning_rate=0.1, n_jobs=1)
    return fitted(model, 10_000)


def lightgbm_model(trees):
    return fitted(lightgbm.LGBMRegressor(n_estimators=trees, n_jobs=1, verbose=-1), 10_000)


def forest(trees):
    return fitted(RandomForestRegressor(trees, max_features=0.3, random_state=0), 2_000)


@dataclass(frozen=True)
class Case:
    """Each explainer is a method that does all its own set-up, on one thread."""

    name: str
    model: Any
    game: str
    interactions: bool = False

    @property
    def background(self):
        return table(BACKGROUND, seed=2) if self.game == "interventional" else None

    def whybox(self, X, n_jobs=1):
        options = {"interactions": self.interactions, "n_jobs": n_jobs}
        explanation = wb.explain(self.model, X, self.background, **options)
        return explanation.interactions if self.interactions else explanation.values

    def xgboost(self, X):
        predict = partial(self.model.get_booster().predict, xgboost.DMatrix(X, nthread=1))
        if self.interactions:
            return predict(pred_interactions=True)[:, :-1, :-1]
        return predict(pred_contribs=True)[:, :-1]

    def lightgbm(self, X):
        return self.model.booster_.predict(X, pred_contrib=True, num_threads=1)[:, :-1]

    def shap(self, X):
        explainer = shap.TreeExplainer(self.model, self.background)
        if self.interactions:
            return explainer.shap_interaction_values(X)
        return explainer.shap_values(X, check_additivity=False)

    def shapiq(self, X):
        """Its result is no array, and so is not compared."""
        order = {"index": "SII", "max_order": 2} if self.interactions else {}
        shapiq.TreeExplainer(
            self.model,
            mode=self.game.replace("-", ""),
            reference_dataset=None if self.background is None else self.background.to_numpy(),
            backend="shapiq",  # by default it hands large jobs to Woodelf, which is timed apart
            **order,
        ).explain_X(X.to_numpy())

    def woodelf(self, X):
        explainer = WoodelfExplainer(self.model, self.background)
        explain = explainer.shap_interaction_values if self.interactions else explainer.shap_values
        return explain(X, verbose=False)

    def peers(self):
        """The likely winner comes first, so that the others are stopped early."""
        peers = {"Woodelf": self.woodelf}
        if self.background is None and isinstance(self.model, xgboost.XGBModel):
            peers["XGBoost"] = self.xgboost
        if self.background is None and isinstance(self.model, lightgbm.LGBMModel):
            peers["LightGBM"] = self.lightgbm
        if self.background is None or not self.interactions:  # shap lacks that combination
            peers["shap"] = self.shap
        peers["shapiq"] = self.shapiq
        is_forest = isinstance(self.model, RandomForestRegressor)
        return dict(reversed(peers.items())) if is_forest else peers


def timed(explain, X, limit=0.0):
    """Seconds and the first rows' values, from a copy of this process. None past the limit."""

    def work():
        signal.setitimer(signal.ITIMER_PROF, limit)  # the signal ends the process, even within C
        start = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            values = explain(X)
        seconds = time.process_time() - start
        signal.setitimer(signal.ITIMER_PROF, 0)
        sender.send((seconds, None if values is None else np.array(values[:3])))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        assert process.exitcode == -signal.SIGPROF, "The explainer failed."
        return None, None


def compared(case, rows, peers):
    X, fastest, cells = table(rows), 0.0, {}
    case.whybox(X[:64])  # imports and compiled kernels
    start, values = time.process_time(), case.whybox(X)[:3].copy()
    ours = time.process_time() - start
    for name, explain in peers.items():
        seconds, theirs = timed(explain, X, fastest)
        if theirs is not None:
            np.testing.assert_allclose(theirs, values, atol=1e-4, err_msg=name)
        cells[name] = f"> {fastest:.3g}" if seconds is None else seconds
        fastest = min(fastest or np.inf, seconds or np.inf)
    head = {"model": case.name, "game": case.game, "rows": rows}
    return head | {"speed-up": fastest / ours, "whybox": ours} | cells


def summary(rows):
    ratios = [row["speed-up"] for row in rows]
    return (
        f"at least {min(ratios):.1f}× faster, and {geometric_mean(ratios):.1f}× as a geometric mean"
    )
