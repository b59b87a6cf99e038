"""The three additive models, fitted as a protocol says."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler

from whybox.core.arrays import Floats
from whybox.core.errors import ModelError
from whybox.explaining.ground_truth import ground_truth
from whybox.studies.datasets import Dataset
from whybox.studies.mias.cleaning import Coded, coded
from whybox.studies.mias.protocol import Quirk

SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler, "robust": RobustScaler}
STRENGTHS = (0.25, 1, 2, 4)  # the values of C that the search tries
SEARCH_ROWS = 4000
VARIANTS = 20
CORRELATED = 0.75


@dataclass(frozen=True)
class Case:
    dataset: Dataset
    model: str  # "linear", "logistic" or "naive_bayes"
    scaler: str | None = "standard"
    rows: int = 100
    samples: int = 5000
    split: tuple[float, int] = (0.25, 0)  # the test share, and the seed
    variant: int | None = None  # one of `VARIANTS` hyperparameter settings


@dataclass(frozen=True, eq=False)
class Fit:
    case: Case
    data: Coded
    pipeline: Pipeline  # takes scaled numbers and codes
    margin: "Tabulated"
    train: Floats
    rows: Floats  # to explain
    raw_rows: Floats  # the same, unscaled
    performance: float  # on the whole test set: accuracy, or mean squared error

    @classmethod
    def of(cls, case: Case, quirks: Quirk) -> "Fit":
        data = coded(case.dataset, Quirk.TABLES in quirks)
        share, seed = case.split
        train, test, y, y_test = train_test_split(
            data.X, data.y, test_size=share, random_state=seed
        )
        raw_rows = test[: case.rows].copy()
        if case.scaler:
            numbers = np.setdiff1d(np.arange(train.shape[1]), data.categorical)
            scaler = SCALERS[case.scaler]().fit(train[:, numbers])
            for part in (train, test):
                part[:, numbers] = scaler.transform(part[:, numbers])
        encoder = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), data.categorical),
            remainder="passthrough",
            sparse_threshold=0.3 if case.model == "logistic" else 0,
        )
        inputs = encoder.fit_transform(train)
        pipeline = make_pipeline(encoder, _estimator(case, quirks, inputs, y).fit(inputs, y))
        metric = mean_squared_error if case.model == "linear" else accuracy_score
        performance = metric(y_test, pipeline.predict(test))
        rows = test[: case.rows]
        margin = Tabulated.of(pipeline, data, rows)
        return cls(case, data, pipeline, margin, train, rows, raw_rows, performance)

    def response(self, rows: Floats) -> Floats:
        """The prediction, or the probability of class 1."""
        return self.margin(rows) if self.case.model == "linear" else expit(self.margin(rows))

    @cached_property
    def centred(self) -> Floats:
        return ground_truth(self.pipeline, self.rows, self.train).values

    @cached_property
    def facts(self) -> dict[str, Any]:
        numbers = np.delete(self.train, self.data.categorical, axis=1)
        correlations = np.atleast_2d(np.corrcoef(numbers[:, np.ptp(numbers, axis=0) > 0].T))
        return {
            "numerical": numbers.shape[1],
            "categorical": len(self.data.categorical),
            "correlated": int((np.triu(np.abs(correlations), 1) > CORRELATED).sum()),
            "performance": self.performance,
        }


@dataclass(frozen=True, eq=False)
class Tabulated:
    """A pipeline's margin, as a quadratic in each number and a table for each category.

    Explainers call it in the pipeline's place, which spares one-hot encoding millions of rows.
    """

    base: float
    slopes: Floats  # (columns,)
    curvatures: Floats | None
    tables: dict[int, Floats]

    @classmethod
    def of(cls, pipeline: Pipeline, data: Coded, check: Floats) -> "Tabulated":
        is_number = ~np.isin(np.arange(data.X.shape[1]), data.categorical)
        steps = np.arange(-1, data.X[:, data.categorical].max(initial=1) + 1)
        truth = ground_truth(pipeline, np.tile(steps[:, None], len(is_number)))
        below, zero, above = truth.values[:3] * is_number
        margin = cls(
            truth.base_values[0] + zero.sum(),
            (above - below) / 2,
            (above + below) / 2 - zero if isinstance(pipeline[-1], GaussianNB) else None,
            {place: truth.values[1:, place].copy() for place in data.categorical},
        )
        own = ground_truth(pipeline, check)
        if (np.abs(margin(check) - own.predictions) > 1e-6 * (1 + np.abs(own.values).max())).any():
            raise ModelError("The tabulated model differs from the fitted one. Check the data.")
        return margin

    def __call__(self, rows: Floats) -> Floats:
        total = rows @ self.slopes + self.base
        if self.curvatures is not None:
            total += np.square(rows) @ self.curvatures
        for place, table in self.tables.items():
            total += table[rows[:, place].astype(np.intp)]
        return total


def _estimator(case: Case, quirks: Quirk, inputs: Any, y: Floats) -> Any:
    if case.variant is not None:
        return _variants(case.model)[case.variant]
    if case.model != "logistic":
        return LinearRegression() if case.model == "linear" else GaussianNB()
    if Quirk.DEFAULT_LOGISTIC in quirks:
        return LogisticRegression(max_iter=10_000)
    train, held, y_train, y_held = train_test_split(
        inputs[:SEARCH_ROWS], y[:SEARCH_ROWS], random_state=0
    )
    candidates = [_penalised(l1, strength) for l1, strength in product((False, True), STRENGTHS)]
    return max(candidates, key=lambda model: model.fit(train, y_train).score(held, y_held))


def _penalised(l1: bool, strength: float) -> LogisticRegression:
    model = LogisticRegression(max_iter=200, random_state=0)
    if hasattr(model, "alpha"):  # from scikit-learn 1.10
        return model.set_params(alpha=1 / strength, l1_ratio=float(l1))
    model.set_params(C=strength, solver="liblinear")
    if model.l1_ratio is None:  # before 1.8
        return model.set_params(penalty="l1" if l1 else "l2")
    return model.set_params(l1_ratio=float(l1))


def _variants(model: str) -> list[Any]:
    if model == "linear":
        return [Ridge(alpha) for alpha in np.geomspace(0.01, 1000, VARIANTS)]
    half = VARIANTS // 2
    if model == "logistic":
        return [_penalised(l1, c) for c, l1 in product(np.geomspace(0.1, 4, half), (False, True))]
    grid = product(np.geomspace(1e-3, 1, half), (None, [0.3, 0.7]))
    return [GaussianNB(var_smoothing=smoothing, priors=priors) for smoothing, priors in grid]
