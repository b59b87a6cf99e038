"""The models that the black-box benchmark explains, and their true Shapley values."""

import time
from dataclasses import dataclass
from functools import cache

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from xgboost import XGBClassifier

import whybox as wb
from benchmarks.harness import dataset

TUNED_ON = ("wine_white", "adult", "breast_cancer", "ionosphere", "spambase", "nomao")
CASES = (
    ("pima_indians", "MLP"),
    ("pima_indians", "forest"),
    ("heart_disease", "SVM"),
    ("heart_disease", "kNN"),
    ("credit_g", "boosted"),
    ("credit_g", "MLP"),
    ("default_of_credit_card_clients", "boosted"),
    ("default_of_credit_card_clients", "forest"),
    ("spectf", "SVM"),
    ("jasmine", "boosted"),
    ("jasmine", "MLP"),
)
HELD_OUT = 40
MOST_TRAINING_ROWS = 3000
LONG_RUN = 600_000


@dataclass(eq=False)
class Case:
    """A model as a plain function, which counts its rows and its time."""

    data: str
    kind: str
    model: object
    train: np.ndarray
    test: np.ndarray
    rows: int = 0
    seconds: float = 0.0

    @property
    def has_trees(self):
        return self.kind in ("boosted", "forest")

    @property
    def label(self):
        return {"data": self.data, "features": self.train.shape[1], "model": self.kind}

    def score(self, matrix):
        start = time.perf_counter()
        if self.kind == "boosted":
            scores = self.model.get_booster().inplace_predict(matrix, predict_type="margin")
        elif self.kind == "SVM":
            scores = self.model.decision_function(matrix)
        else:
            scores = self.model.predict_proba(matrix)[:, 1]
        self.rows += len(matrix)
        self.seconds += time.perf_counter() - start
        return scores.astype(float)

    def truth(self, X, background):
        if self.has_trees:
            return wb.explain(self.model, X, background, method="tree")
        method = wb.KernelShap(budget=LONG_RUN)
        return wb.explain(self.score, X, background, method=method, seed=12345)


@cache
def case(data, kind):
    frame, y = dataset(data)
    frame = frame.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    X = frame.astype(float).fillna(frame.median()).to_numpy()
    X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    y = (y == y.mode()[0]).to_numpy()
    order = np.random.default_rng(0).permutation(len(X))
    test, train = order[:HELD_OUT], order[HELD_OUT:][:MOST_TRAINING_ROWS]
    model = {
        "boosted": XGBClassifier(n_estimators=100, max_depth=6, learning_rate=0.1),
        "forest": RandomForestClassifier(20, max_depth=10, random_state=0),
        "MLP": MLPClassifier((32, 16), max_iter=60, random_state=0),
        "kNN": KNeighborsClassifier(15, algorithm="brute"),
        "SVM": SVC(),
    }[kind]
    # These two take time in proportion to their training rows.
    fitted_on = train[:100] if kind in ("kNN", "SVM") else train
    return Case(data, kind, model.fit(X[fitted_on], y[fitted_on]), X[train], X[test])


def errors(values, truth):
    """‖values − truth‖ / ‖truth‖ for each row."""
    return np.linalg.norm(values - truth, axis=1) / np.linalg.norm(truth, axis=1)
