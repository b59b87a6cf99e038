"""The papers' datasets: from the caller's folder, from scikit-learn, or from OpenML."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn import datasets as sklearn_datasets

from whybox.core.errors import InputError, listed

MANIFEST = files("whybox.studies") / "manifest.toml"
READERS = {".parquet": pd.read_parquet, ".csv": pd.read_csv}


class Unavailable(Exception):
    """A dataset cannot be had. The message says what to do."""


@dataclass(frozen=True)
class Entry:
    """One dataset of manifest.toml, which describes the fields."""

    name: str
    target: str
    rows: int
    features: int
    source: str = ""
    note: str = ""
    regression: bool = False
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    bundled: str | None = None
    openml: Mapping[str, Any] = field(default_factory=dict)
    confirmed: bool = False
    offset: float = 0

    @property
    def advice(self) -> str:
        return (
            f"Put {self.name}.parquet or {self.name}.csv in the data folder, with the target "
            f"{self.target!r} and {self.features} features. Source: {self.source}. {self.note}"
        ).strip()


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    entry: Entry
    frame: pd.DataFrame  # as found: with the target, and any columns to drop
    origin: str

    @classmethod
    def made(cls, name: str, frame: pd.DataFrame, regression: bool) -> "Dataset":
        """From a frame that ends with its target. Columns of dtype category are categorical."""
        categorical = tuple(frame.select_dtypes("category"))
        rows, columns = frame.shape
        target = frame.columns[-1]
        entry = Entry(name, target, rows, columns - 1, "", "", regression, (), categorical)
        return cls(entry, frame, "built in")

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def features(self) -> pd.DataFrame:
        return self.frame.drop(columns=[self.entry.target, *self.entry.drop], errors="ignore")

    @cached_property
    def fingerprint(self) -> str:
        cells = pd.util.hash_pandas_object(self.frame, index=False).to_numpy().tobytes()
        return sha256(cells + repr((self.entry, self.frame.dtypes.to_dict())).encode()).hexdigest()

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}, {self.fingerprint})"


def manifest(study: str) -> dict[str, Entry]:
    entries = tomllib.loads(MANIFEST.read_text("utf-8"))[study]
    return {name: Entry(name, **fields) for name, fields in entries.items()}


def printed(study: str, number: int) -> pd.DataFrame:
    """One of the tables that a paper prints."""
    with (files(f"whybox.studies.{study}") / "paper" / f"table{number}.csv").open() as file:
        return pd.read_csv(file)


def load(entry: Entry, folder: Path | None, download: bool) -> Dataset:
    """Raises `Unavailable` if there is no source, and `InputError` for a file that is wrong."""
    paths = [folder / f"{entry.name}{suffix}" for suffix in READERS] if folder else []
    if path := next((path for path in paths if path.is_file()), None):
        return _from_file(entry, path)
    if entry.bundled:
        frame = getattr(sklearn_datasets, entry.bundled)(as_frame=True).frame
        return Dataset(entry, frame, "scikit-learn")
    if entry.openml and download:
        return _from_openml(entry)
    raise Unavailable(entry.advice)


def _from_file(entry: Entry, path: Path) -> Dataset:
    try:
        dataset = Dataset(entry, READERS[path.suffix](path), path.name)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read ({type(error).__name__}). {entry.advice}"
        ) from error
    if absent := [name for name in (entry.target, *entry.categorical) if name not in dataset.frame]:
        raise InputError(f"{path} lacks the column {listed(absent)}. {entry.advice}")
    if (count := dataset.features.shape[1]) != entry.features:
        raise InputError(f"{path} has {count} features. {entry.advice}")
    return dataset


def _from_openml(entry: Entry) -> Dataset:
    try:
        # One retry, so that a machine with no network does not wait long for each dataset.
        found = sklearn_datasets.fetch_openml(**entry.openml, as_frame=True, n_retries=1)
    except (OSError, ValueError) as error:
        raise Unavailable(f"OpenML failed ({type(error).__name__}). {entry.advice}") from error
    origin = f"OpenML {found.details['id']}" + ("" if entry.confirmed else " (id unconfirmed)")
    # OpenML holds some numeric targets as classes.
    target = found.target.astype(float) + entry.offset if entry.regression else found.target
    dataset = Dataset(entry, found.data.assign(**{entry.target: target}), origin)
    if (shape := dataset.features.shape) != (entry.rows, entry.features):
        raise Unavailable(f"{origin} has the shape {shape}, unlike the paper's. {entry.advice}")
    return dataset
