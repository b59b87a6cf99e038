"""The numbers that CatBoost's trees compare: the inputs, then the lookups."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.models.encoding import MOST_KNOWN, CellEncoder, Coder
from whybox.models.libraries.catboost.statistics import Lookup


@dataclass(frozen=True, eq=False)
class CatBoostEncoder(CellEncoder):
    n_inputs: int
    categories: list[int]
    lookups: list[Lookup]
    plans: dict[bytes, Any] = field(default_factory=dict)  # for each choice of columns
    hashes: dict[str, int] = field(default_factory=dict)  # of the levels seen so far

    def needs(self, columns: Ints) -> Ints:
        return self._plan(columns)[0]

    def coders(self, table: Any) -> dict[int, Coder]:
        return dict.fromkeys(self.categories, self._hashed)

    def finish(self, matrix: Floats, columns: Ints) -> Floats:
        if columns[-1] < self.n_inputs:
            return matrix
        from whybox.models.libraries.catboost.kernels import look_up  # numba is slow to import

        _, plain, tables = self._plan(columns)
        features = np.empty((len(matrix), len(columns)))
        features[:, : len(plain)] = matrix[:, plain]
        look_up(matrix, *tables, features)
        return features

    def _plan(self, columns: Ints) -> tuple[Ints, Ints, tuple[Any, ...]]:
        """The needed inputs, which of them are features, and the lookups as flat arrays."""
        if (key := columns.tobytes()) not in self.plans:
            plain, derived = np.split(columns, [columns.searchsorted(self.n_inputs)])
            chosen = [self.lookups[j] for j in derived - self.n_inputs]
            if not chosen:
                return plain, plain, ()
            parts, keys, masks, values = zip(*chosen, strict=True)
            counts, sizes = (np.array([*map(len, each)]) for each in (parts, keys))
            plan = [counts.cumsum() - counts, counts, sizes.cumsum() - sizes, sizes, masks]
            flat = np.array([part for each in parts for part in each], np.float64)
            needed = np.union1d(plain, flat[:, 0].astype(int))
            flat[:, 0] = needed.searchsorted(flat[:, 0])
            tables = np.column_stack(plan), flat, np.concatenate(keys), np.concatenate(values)
            self.plans[key] = needed, needed.searchsorted(plain), tables
        return self.plans[key]

    def _hashed(self, values: Any) -> Floats:
        codes, levels = pd.factorize(values)
        names = [_as_text(level) for level in levels.tolist()]
        new = [name for name in names if name not in self.hashes]
        found = _hashes(new) if new else {}
        self.hashes.update(found if len(self.hashes) < MOST_KNOWN else {})
        hashes = [self.hashes.get(name, found.get(name)) for name in names]
        return np.array([*hashes, np.nan])[codes]


def _as_text(level: Any) -> str:
    if isinstance(level, bytes):
        return level.decode()
    if not isinstance(level, str) and level % 1:
        raise ValueError("A level is text or a whole number")
    return level if isinstance(level, str) else str(int(level))


def _hashes(names: list[str]) -> dict[str, int]:
    """CatBoost tells its hashes only in the export of a model with a pool."""
    from catboost import Pool

    pool = Pool([[name] for name in names], cat_features=[0], thread_count=1)
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        _smallest_model().save_model(str(path), format="json", pool=pool)
        listed = json.loads(path.read_bytes())["features_info"]["cat_features_hash"]
    return {entry["value"]: (entry["hash"] + 2**31) % 2**32 - 2**31 for entry in listed}


@cache
def _smallest_model() -> Any:
    from catboost import CatBoost

    options = {"iterations": 1, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
    return CatBoost(options).fit([["a"], ["b"]], [0, 1], cat_features=[0])
