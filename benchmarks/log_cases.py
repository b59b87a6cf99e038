"""Models of four families on real tables, each with its log and its true Shapley values."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from xgboost import XGBClassifier, XGBRegressor

import whybox as wb
from benchmarks.harness import dataset

# The flag's constants were first chosen on the first half. The second has other models too.
DEVELOPMENT = [
    *("elevators", "kc1", "breast_cancer", "mortgage", "adult", "credit_g", "kin8nm"),
    *("wine_white", "churn", "compas_two_years", "insurance", "hr", "delta_ailerons", "thera"),
]
HELD_OUT = [
    *("default_of_credit_card_clients", "pc1", "treasury", "wizmir", "spambase", "bank_marketing"),
    *("pima_indians", "kr_vs_kp", "bank8fm", "twonorm", "loan", "titanic", "banknote", "wine_red"),
]
# These give a second, long log, on which there are fewer surrogates.
LONG = ["elevators", "adult", "hr", "default_of_credit_card_clients", "bank_marketing", "bank8fm"]
FAMILIES = ["linear", "linear, probability", "booster", "forest", "network"]
LOG_ROWS, LONG_ROWS, TRAINING_ROWS, JUDGED_ROWS = 2_500, 25_000, 4_000, 200


@dataclass(frozen=True)
class Case:
    X: pd.DataFrame
    model: Any  # a function from rows like those of X to scores
    truth: np.ndarray  # of the first rows of X, against all of X


class Design:
    """Standardised numbers and one-hot categories."""

    def __init__(self, X):
        numbers = X.select_dtypes(exclude="category")
        self.mean, self.spread = numbers.mean(), numbers.std().replace(0, 1)
        widths = [len(X[name].cat.categories) if name not in numbers else 1 for name in X]
        self.sources = np.repeat(np.arange(len(widths)), widths)

    def __call__(self, X):
        return np.column_stack(
            [
                ((column - self.mean[name]) / self.spread[name]).fillna(0)
                if name in self.mean
                else pd.get_dummies(column)
                for name, column in X.items()
            ]
        ).astype(float)


@dataclass(frozen=True)
class Layers:
    """A linear model or a network, from its weights."""

    design: Design
    weights: list
    biases: list
    tanh: bool = False
    probability: bool = False

    def __call__(self, X):
        return self.finish(self.design(X) @ self.weights[0])

    def finish(self, first):
        hidden = first + self.biases[0]
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            hidden = (np.tanh(hidden) if self.tanh else np.maximum(hidden, 0)) @ weights + bias
        return expit(hidden[..., 0]) if self.probability else hidden[..., 0]

    def truth(self, X, rows):
        """Each background row is turned into the row in its own order, and in the reverse one."""
        design, sources, width = self.design(X), self.design.sources, X.shape[1]
        parts = [design[:, sources == j] @ self.weights[0][sources == j] for j in range(width)]
        parts = np.stack(parts, axis=1)
        if len(self.weights) == 1 and not self.probability:
            return (parts[:rows] - parts.mean(axis=0))[..., 0]
        pairs = max(len(X), 20_000) // len(X) * len(X) if len(self.weights) == 1 else 2_500
        fills = np.resize(np.arange(len(X)), pairs)
        orders = np.random.default_rng(0).random((len(fills), width)).argsort(axis=1)
        fills, orders = np.tile(fills, 2), np.vstack([orders, orders[:, ::-1]])
        old, start = parts[fills, orders.T], parts.sum(axis=1)[fills]
        values = np.zeros((rows, width))
        for row in range(rows):
            state, last = start.copy(), self.finish(start)
            for columns, leaving in zip(orders.T, old, strict=True):
                state += parts[row, columns] - leaving
                now = self.finish(state)
                values[row] += np.bincount(columns, now - last, width)
                last = now
        return values / len(fills)


def codes(X):
    return X.apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy(float)


@dataclass(frozen=True)
class Trees:
    estimator: Any

    def __call__(self, X):
        model, rows = self.estimator, codes(X)
        if isinstance(model, LGBMClassifier):
            return model.booster_.predict(rows, raw_score=True)
        if isinstance(model, XGBClassifier):
            return model.predict(rows, output_margin=True)
        return model.predict(rows)

    def truth(self, X, rows):
        return wb.explain(self.estimator, codes(X)[:rows], codes(X), n_jobs=1).values


def fitted(family, X, y, binary, other):
    """`other` takes the second kind of each family."""
    if family == "forest":
        kind = ensemble.ExtraTreesRegressor if other else ensemble.RandomForestRegressor
        return Trees(kind(40, max_depth=8, max_features=0.4, random_state=0).fit(codes(X), y))
    if family == "booster" and other:
        kind = XGBClassifier if binary else XGBRegressor
        return Trees(kind(n_estimators=80, max_depth=4, learning_rate=0.15).fit(codes(X), y))
    if family == "booster":
        return Trees((LGBMClassifier if binary else LGBMRegressor)(verbose=-1).fit(codes(X), y))
    design = Design(X)
    if family == "network":
        kind = MLPClassifier if binary else MLPRegressor
        activation = "tanh" if other else "relu"
        net = kind(hidden_layer_sizes=(24, 12), activation=activation, max_iter=60, random_state=0)
        with warnings.catch_warnings(action="ignore"):  # it stops before it converges
            net.set_params(learning_rate_init=0.003).fit(design(X), y)
        return Layers(design, net.coefs_, net.intercepts_, other, binary)
    line = (LogisticRegression(max_iter=500) if binary else Ridge()).fit(design(X), y)
    weights = [line.coef_.reshape(-1, 1)]
    return Layers(design, weights, [line.intercept_], probability=family != "linear")


def case(slug, family, rows=LOG_ROWS):
    """None for the probability of a regression."""
    X, y = dataset(slug)
    X = X.sample(frac=1, random_state=0)
    binary, y = y.nunique() == 2, y[X.index]
    if family == "linear, probability" and not binary:
        return None
    y = pd.factorize(y, sort=True)[0] if binary else ((y - y.mean()) / y.std()).to_numpy()
    model = fitted(family, X[-TRAINING_ROWS:], y[-TRAINING_ROWS:], binary, slug in HELD_OUT)
    log = X[:rows].reset_index(drop=True)
    return Case(log, model, model.truth(log, JUDGED_ROWS))
