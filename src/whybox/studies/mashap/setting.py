"""The data, the five models and the rows to explain, as in the authors' scripts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import InputError
from whybox.studies.datasets import Dataset

SEED = 42
FEW_VALUES = 10  # a column with fewer is categorical for LIME

MODELS: dict[str, Callable[[], Any]] = {
    "knn": lambda: KNeighborsClassifier(5),
    "tree": lambda: DecisionTreeClassifier(max_depth=5, random_state=SEED),
    "forest": lambda: RandomForestClassifier(50, max_depth=5, random_state=SEED),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=50, max_depth=5, random_state=SEED),
    "mlp": lambda: MLPClassifier(hidden_layer_sizes=(100, 5), random_state=SEED),
}


@dataclass(frozen=True, eq=False)
class Setting:
    model: Any
    train: Floats
    rows: Floats  # to explain
    labels: Ints  # the true classes of `rows`
    few_valued: list[int]
    categorical: list[int]  # those, and the columns of text
    accuracy: float  # on the whole test set
    dataset_rows: int

    @classmethod
    def of(cls, dataset: Dataset, model: str, rows: int) -> "Setting":
        X, y, is_text = _coded(dataset)
        train, test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=SEED)
        fitted = MODELS[model]().fit(train, y_train)
        predicted = fitted.predict(test)
        chosen = _balanced(predicted, rows)
        few = np.array([len(np.unique(column)) < FEW_VALUES for column in train.T])
        few_valued, categorical = (np.flatnonzero(mask).tolist() for mask in (few, few | is_text))
        accuracy = np.mean(predicted == y_test)
        return cls(
            fitted, train, test[chosen], y_test[chosen], few_valued, categorical, accuracy, len(X)
        )

    def probability(self, rows: Floats) -> Floats:
        return self.model.predict_proba(rows)[:, 1]


def _coded(dataset: Dataset) -> tuple[Floats, Ints, np.ndarray]:
    """Categories become codes, with −1 for missing. Rows that lack a number are dropped."""
    features, target = dataset.features, dataset.frame[dataset.entry.target]
    is_text = ~features.columns.isin(features.select_dtypes(["number", "bool"]))
    columns = [
        values.astype("category").cat.codes if text else values
        for (_, values), text in zip(features.items(), is_text, strict=True)
    ]
    X = np.column_stack([column.astype(float) for column in columns])
    y, classes = pd.factorize(target.astype(object), sort=True)
    if len(classes) != 2:
        raise InputError(f"{target.name!r} has {len(classes)} classes. Give it two.")
    whole = ~np.isnan(X).any(axis=1) & (y >= 0)
    return X[whole], y[whole], is_text


def _balanced(predicted: Ints, rows: int) -> Ints:
    """Half predicted positive, in random order; the first rows if a class has too few."""
    rng = np.random.default_rng(SEED)
    sides = [rng.permutation(np.flatnonzero(predicted == label))[: rows // 2] for label in (0, 1)]
    chosen = np.concatenate(sides)
    return rng.permutation(chosen) if len(chosen) == rows else np.arange(len(predicted))[:rows]
