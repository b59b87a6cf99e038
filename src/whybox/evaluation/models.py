"""The models of an audit: chosen, and fitted where the caller has not done so."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.utils.validation import check_is_fitted

from whybox.core.containers import Container
from whybox.core.errors import InputError, ModelError, cause_of, listed
from whybox.core.log import MOST_CLASSES, MOST_INTEGER_CLASSES
from whybox.core.table import Table
from whybox.evaluation.scored_rows import DrawnRows

REGRESSORS = ("linear", "trees")
CLASSIFIERS = ("logistic", "naive_bayes", "trees")
HELD_OUT = 0.25
LEAST_ROWS = 8
MOST_TRAINING_ROWS = 50_000  # the models need to be realistic, not the best that there are
BACKGROUND_ROWS = 100  # as many as other libraries take whole
MOST_LEVELS = 50  # rarer levels share one one-hot column


def named_models(models: Any) -> dict[str, Any]:
    """Each model by its name. Empty where the labels are to decide."""
    if models is None:
        return {}
    if not isinstance(models, Mapping):
        models = models if isinstance(models, list | tuple) else [models]
        names = [m if isinstance(m, str) else type(m).__name__ for m in models]
        names = [f"{n} {k + 1}" if names.count(n) > 1 else n for k, n in enumerate(names)]
        models = dict(zip(names, models, strict=True))
    known = dict.fromkeys(REGRESSORS + CLASSIFIERS)
    if unknown := [m for m in models.values() if isinstance(m, str) and m not in known]:
        raise InputError(
            f"The model {listed(unknown)} is unknown. Choose among {listed(known)}, "
            "or give an estimator."
        )
    return {str(name): model for name, model in models.items()}


def needs_fitting(model: Any) -> bool:
    if isinstance(model, BaseEstimator):
        try:
            check_is_fitted(model)
        except NotFittedError:
            return True
    return isinstance(model, str)


def plain(
    sample: DrawnRows, background: Any, categorical: Sequence[Hashable]
) -> tuple[DrawnRows, Any]:
    """Both tables as floats and pandas categories of codes, which the named models are fitted on.

    Explainers that take only numbers can then be audited on any table.
    """
    table = Table.of(sample.container.wrap(sample.frame), categorical=categorical)
    frame = _plain(table).set_axis(sample.frame.index)
    bare = not table.schema.named and not table.schema.is_category.any()
    container = Container("numpy" if bare else "pandas")
    if background is not None:
        background = container.wrap(_plain(table.schema.encode(background, "The background")))
    return DrawnRows(frame, container, sample.places), background


def fit_models(
    models: dict[str, Any], sample: DrawnRows, y: Any, seed: int
) -> tuple[dict[str, Any], DrawnRows, Any]:
    """Fit on three quarters of the labelled rows, and judge the sample's size of the rest.

    The third result is some training rows, to serve as a background.
    """
    if y is None:
        raise InputError("There are models to fit but no y. Give y, or models that are fitted.")
    labels = sample.labels(y)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(labels.notna()))
    if len(order) < LEAST_ROWS:
        raise InputError(f"Only {len(order)} rows have a label. Give at least {LEAST_ROWS}.")
    held, training = np.split(order, [round(len(order) * HELD_OUT)])
    training = training[:MOST_TRAINING_ROWS]
    rows, labels = sample.rows(training), labels.iloc[training].infer_objects()
    if labels.nunique() < 2:
        raise InputError(f"y is {labels.iloc[0]} on every training row. Give a target that varies.")
    classifies = _classifies(labels, [m for m in models.values() if isinstance(m, str)])
    models = models or {name: name for name in (CLASSIFIERS if classifies else REGRESSORS)}
    fitted = dict(models)
    for name, model in models.items():
        if isinstance(model, str):
            fitted[name] = _fit(name, _pipeline(model, rows, classifies, seed), rows, labels)
        elif needs_fitting(model):
            fitted[name] = _fit(name, clone(model), rows, labels)
    judged = replace(sample, places=np.sort(held[: len(sample.places)]))
    return fitted, judged, sample.rows(np.sort(training[:BACKGROUND_ROWS]))


def _plain(table: Table) -> pd.DataFrame:
    frame = pd.DataFrame(table.matrix, columns=table.schema.names)
    for place in np.flatnonzero(table.schema.is_category):
        codes = np.nan_to_num(table.matrix[:, place], nan=-1).astype(np.int64)
        frame.isetitem(place, pd.Categorical(codes))
    return frame


def _classifies(labels: pd.Series, names: list[str]) -> bool:
    numbers = pd.api.types.is_numeric_dtype(labels)
    if "linear" in names and numbers:
        return False
    if numbers and not {"logistic", "naive_bayes"} & set(names):
        return bool(labels.nunique() <= MOST_INTEGER_CLASSES and (labels % 1 == 0).all())
    if labels.nunique() > MOST_CLASSES:
        raise InputError(
            f"y has {labels.nunique():,} different labels, such as {labels.iloc[0]!r}. "
            f"Give at most {MOST_CLASSES} classes, or numbers for a regression."
        )
    return True


def _pipeline(name: str, rows: Any, classifies: bool, seed: int) -> Pipeline:
    if name == "trees":
        booster = HistGradientBoostingClassifier if classifies else HistGradientBoostingRegressor
        leaf = int(np.clip(len(rows) // 20, 1, 20))
        final = booster(
            max_iter=30, max_depth=3, min_samples_leaf=leaf, early_stopping=False, random_state=seed
        )
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-2)
    else:
        final = {
            # A light ridge, since least squares has no one solution on one-hot columns.
            "linear": Ridge(alpha=1e-3),
            "logistic": LogisticRegression(max_iter=1000),
            "naive_bayes": GaussianNB(),
        }[name]
        encoder = OneHotEncoder(
            handle_unknown="infrequent_if_exist", max_categories=MOST_LEVELS, sparse_output=False
        )
    numbers = [SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler()]
    categories = [] if isinstance(rows, np.ndarray) else list(rows.select_dtypes("category"))
    if not categories:
        return make_pipeline(*numbers, final)
    columns = make_column_transformer(
        (make_pipeline(*numbers), [label for label in rows if label not in categories]),
        (encoder, categories),
    )
    return make_pipeline(columns, final)


def _fit(name: str, model: Any, rows: Any, labels: pd.Series) -> Any:
    try:
        return model.fit(rows, labels.to_numpy())
    except (TypeError, ValueError) as error:
        raise ModelError(
            f"The model {name!r} could not be fitted: {cause_of(error)}. "
            "Mend the data, or choose models that suit it."
        ) from error
