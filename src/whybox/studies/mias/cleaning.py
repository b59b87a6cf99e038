"""A dataset as numbers: categories as codes in sorted order, with missing as the last."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import InputError
from whybox.studies.datasets import Dataset


@dataclass(frozen=True, eq=False)
class Coded:
    X: Floats
    y: Floats
    names: list[str]
    categorical: list[int]


def coded(dataset: Dataset, as_authors: bool) -> Coded:
    """With `as_authors`, the table that their scripts build, leaks included."""
    entry = dataset.entry
    frame = CLEANING.get(entry.name, pd.DataFrame.copy)(dataset.frame)
    frame = frame.dropna(subset=entry.target)
    if not entry.regression:
        codes, classes = pd.factorize(frame[entry.target], sort=True)
        if len(classes) != 2:
            raise InputError(f"{entry.target!r} has {len(classes)} classes. Give it two.")
        frame = frame.assign(**{entry.target: codes})
    dataset = replace(dataset, frame=frame)
    if as_authors and entry.name in AUTHORS:
        dataset = AUTHORS[entry.name](dataset)
    features, categorical = dataset.features, dataset.entry.categorical
    columns = [(_codes if name in categorical else _numbers)(features[name]) for name in features]
    places = [features.columns.get_loc(name) for name in categorical]
    y = _numbers(dataset.frame[entry.target])
    return Coded(np.column_stack(columns).astype(float), y, list(features), places)


def _codes(values: pd.Series) -> Ints:
    with suppress(ValueError):  # numbers sort as numbers, also where a file holds them as text
        values = values.astype(float)
    return pd.factorize(values, sort=True, use_na_sentinel=False)[0]


def _numbers(values: pd.Series) -> Floats:
    try:
        numbers = values.astype(float)
    except ValueError:
        raise InputError(f"Column {values.name!r} holds text. Give it numbers.") from None
    return numbers.fillna(numbers.mean()).to_numpy()


def _donor(frame: pd.DataFrame) -> pd.DataFrame:
    modes = {name: frame[name].mode()[0] for name in ("INCOME_GROUP", "WEALTH_RATING")}
    filled = frame.fillna({"SES": 2, "URBANICITY": "S", "CLUSTER_CODE": 40, **modes})
    return filled.dropna(subset="MONTHS_SINCE_LAST_PROM_RESP")


CLEANING: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "adult_train": lambda frame: frame.fillna(dict.fromkeys(frame.select_dtypes("string"), "?")),
    "donor": _donor,
    "hattrick": lambda frame: frame[frame["Home midfield"] > 0],
    "iris": lambda frame: frame[frame["target"] < 2],
}


def _with_target(dataset: Dataset) -> Dataset:
    frame, target = dataset.frame.copy(), dataset.entry.target
    frame.insert(frame.columns.get_loc(target), "target again", frame[target])
    return replace(dataset, frame=frame)


def _with_donation(dataset: Dataset) -> Dataset:
    """The size of the donation, which only donors have, and the donor's id."""
    band = pd.cut(dataset.frame["TARGET_D"], [-np.inf, 10, 13, 20, 50, np.inf], right=False)
    frame = dataset.frame.assign(band=(5 - band.cat.codes) % 6)  # none first, then largest first
    entry = dataset.entry
    drop = [name for name in entry.drop if name != "CONTROL_NUMBER"]
    entry = replace(entry, drop=drop, categorical=[*entry.categorical, "band"])
    return replace(dataset, entry=entry, frame=frame)


def _with_dummies(dataset: Dataset) -> Dataset:
    frame = pd.get_dummies(dataset.frame, columns=["Sex", "Embarked"], drop_first=True)
    entry = replace(dataset.entry, categorical=["Embarked_S", "Pclass"])
    return replace(dataset, entry=entry, frame=frame)


def _without_first_row(dataset: Dataset) -> Dataset:
    """Their scripts read it as a header."""
    return replace(dataset, frame=dataset.frame.iloc[1:])


def _with_classes_swapped(dataset: Dataset) -> Dataset:
    target = dataset.entry.target
    return replace(dataset, frame=dataset.frame.assign(**{target: 1 - dataset.frame[target]}))


AUTHORS: dict[str, Callable[[Dataset], Dataset]] = {
    "attrition": _with_target,
    "banknote": _without_first_row,
    "donor": _with_donation,
    "haberman": lambda dataset: _with_classes_swapped(_without_first_row(dataset)),
    "loan": _with_target,
    "spambase": _with_classes_swapped,
    "thera": _with_target,
    "titanic": _with_dummies,
}
