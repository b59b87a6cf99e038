"""The models, the peers and the timing that the two tree benchmarks share."""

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
from woodelf.core.trees.decision_trees_ensemble import DecisionTreesEnsemble
from woodelf.core.trees.parse_models import load_decision_tree_ensemble_model

import whybox as wb
from benchmarks.harness import best_time

GAMES = ("path-dependent", "interventional")
FEATURES, BACKGROUND = 30, 100
SECONDS = 0.4  # for the repeats of one timing


@cache
def table(rows, seed=1):
    """Values that float32 holds exactly, so that every library routes them alike."""
    return np.random.default_rng(seed).standard_normal((rows, FEATURES), np.float32).astype(float)


def fitted(estimator, rows):
    X, rng = table(rows, seed=0), np.random.default_rng(0)
    pairs = (X[:, 10:20] * X[:, 20:]).sum(axis=1) / 2 + X[:, :3].prod(axis=1)
    noisy = X @ rng.normal(size=FEATURES) + rng.normal(size=rows)
    return estimator.fit(X, np.sin(X[:, :10]).sum(axis=1) + pairs + 0.3 * noisy)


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

    def explainer(self):
        return wb.Explainer(self.model, self.background, interactions=self.interactions, n_jobs=1)

    def whybox(self, X):
        explanation = self.explainer()(X)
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
        order = {"index": "SII", "max_order": 2} if self.interactions else {}
        shapiq.TreeExplainer(
            self.model,
            mode=self.game.replace("-", ""),
            reference_dataset=self.background,
            backend="shapiq",  # by default it hands large jobs to Woodelf, which is timed apart
            **order,
        ).explain_X(X)

    def row_by_row_peers(self):
        peers = {"shapiq": self.shapiq}
        if self.background is None or not self.interactions:  # shap lacks that combination
            peers["shap"] = self.shap
        if self.background is None and isinstance(self.model, xgboost.XGBModel):
            peers["XGBoost"] = self.xgboost
        if self.background is None and isinstance(self.model, lightgbm.LGBMModel):
            peers["LightGBM"] = self.lightgbm
        return peers


@dataclass(frozen=True)
class Curve:
    """Seconds by rows. Between or past the sizes timed, it follows the line through two of them."""

    seconds: dict[int, float]
    is_scaled: bool = False

    def at(self, rows):
        sizes = sorted(self.seconds)
        place = np.clip(np.searchsorted(sizes, rows), 1, len(sizes) - 1)
        low, high = sizes[place - 1], sizes[place]
        slope = max(0.0, self.seconds[high] - self.seconds[low]) / (high - low)
        return self.seconds.get(rows, self.seconds[low] + slope * (rows - low))

    def text(self, rows):
        mark = "~" if self.is_scaled or rows not in self.seconds else ""
        return mark + seconds_text(self.at(rows))


def seconds_text(seconds):
    return f"{seconds:,.0f}" if seconds >= 100 else f"{seconds:.3g}"


def curve(explain, sizes):
    explain(table(1))  # imports and compiled kernels
    return Curve({rows: best_time(partial(explain, table(rows)), SECONDS) for rows in sizes})


def peer_curve(explain, probe):
    """Goes on past `probe` rows until the set-up, and its noise, is a small part of the time."""
    seconds = curve(explain, (1, probe)).seconds
    while seconds[probe] < 5 * seconds[1]:
        probe *= 3
        seconds[probe] = best_time(partial(explain, table(probe)), SECONDS)
    return Curve(seconds)


def peer_curves(case, probe, woodelf_plan):
    """Row-by-row peers that give arrays must agree with whybox."""
    curves, ours = {}, case.whybox(table(1))
    with warnings.catch_warnings(action="ignore"):
        for name, explain in case.row_by_row_peers().items():
            theirs = explain(table(1))
            if theirs is not None:
                np.testing.assert_allclose(theirs, ours, atol=1e-4, err_msg=name)
            curves[name] = peer_curve(explain, probe)
        if woodelf_plan:
            curves["Woodelf"] = woodelf_curve(case, *woodelf_plan)
    return curves


def woodelf_curve(case, n_trees, sizes):
    """Time a few trees, and scale by the count of leaves all but what a call pays only once.

    Woodelf takes one tree at a time, and builds its tables once for all rows.
    """
    names = [f"f{column}" for column in range(FEATURES)]
    start = time.perf_counter()
    trees = load_decision_tree_ensemble_model(case.model, names).trees
    once = time.perf_counter() - start
    leaves = np.array([len(tree.get_all_leaves()) for tree in trees])
    typical = np.argsort(np.abs(leaves - leaves.mean()))[:n_trees]
    background = None if case.background is None else pd.DataFrame(case.background, columns=names)

    def timed(chosen, rows):
        explainer = WoodelfExplainer(DecisionTreesEnsemble([trees[i] for i in chosen]), background)
        explain = explainer.shap_interaction_values if case.interactions else explainer.shap_values
        X = pd.DataFrame(table(rows), columns=names)
        return best_time(partial(explain, X, verbose=False), SECONDS)

    seconds = {rows: timed(typical, rows) for rows in (1, *sizes)}
    shared = np.clip(2 * seconds[1] - timed([*typical, *typical], 1), 0, min(seconds.values()))
    scale = leaves.sum() / leaves[typical].sum()
    scaled = {rows: once + shared + scale * (each - shared) for rows, each in seconds.items()}
    return Curve(scaled, is_scaled=True)


def table_row(case, rows, ours, peers):
    fastest = min(peer.at(rows) for peer in peers.values())
    return {
        "model": case.name,
        "game": case.game,
        "rows": rows,
        "speed-up": float(fastest / ours.at(rows)),
        "whybox": ours.text(rows),
        **{name: peer.text(rows) for name, peer in peers.items()},
    }


def summary(rows):
    ratios = [row["speed-up"] for row in rows]
    return f"at least {min(ratios):.1f}×, with a geometric mean of {geometric_mean(ratios):.1f}×"
