"""What every engine does with one part of a table. The set-up is made once, before any part."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.containers import first_row, to_pandas
from whybox.core.errors import InputError
from whybox.explaining.runner import Runner
from whybox.results.explanation import Explanation
from whybox.results.storage import to_columns

SAMPLE_ROWS = 1000


@dataclass(frozen=True, eq=False)
class PartExplainer:
    runner: Runner
    predictions: str | None
    ids: list[Hashable]  # the columns that the model does not take: they come through

    @classmethod
    def of(cls, runner: Runner, sample: Any, predictions: str | None) -> "PartExplainer":
        frame = to_pandas(first_row(sample))
        taken = {*runner.schema.align(frame).columns, predictions}
        by_name = taken - {predictions} <= set(frame.columns)
        return cls(runner, predictions, [c for c in frame.columns if by_name and c not in taken])

    def for_workers(self) -> "PartExplainer":
        """An engine runs a part on each core, so each part keeps to one thread."""
        return replace(self, runner=replace(self.runner, n_jobs=1))

    def explanation(self, rows: Any, as_given: bool = False) -> Explanation:
        return self.runner.explain(rows, self.predictions, as_given=as_given)

    def columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The ids, then the columns of a saved explanation."""
        return pd.concat([rows[self.ids], to_columns(self.explanation(rows))], axis=1)


SetUp = Callable[[Any], PartExplainer]


def with_plain_text(sample: pd.DataFrame) -> pd.DataFrame:
    """Text as pandas reads it by default: an engine's mark for a gap would be a new level."""
    if not len(sample):
        raise InputError("The data is empty. Give at least one row.")
    plain = sample.copy(deep=False)
    for label, values in sample.items():
        if isinstance(values.dtype, pd.StringDtype) or pd.api.types.infer_dtype(values) == "string":
            cells = values.to_numpy(object, na_value=np.nan)
            plain[label] = pd.Series(cells, sample.index, pd.Series([""]).dtype)
    return plain
