"""The explanations of consecutive batches as one."""

from collections.abc import Iterable
from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import zeros_view
from whybox.core.table import Table
from whybox.results.explanation import Explanation


class Assembly:
    """One explanation of `data`, from parts of one set-up. Their `model_rows` add up.

    The thread that made a part copies it to its place, so that the whole is never held twice and
    no one thread does all the copying.
    """

    def __init__(self, data: pd.DataFrame | Table) -> None:
        self._data, self._lock, self._model_rows = data, Lock(), 0
        self._arrays: dict[str, Any] = {}
        self._figures: dict[str, Any] = {}

    def put(self, start: int, part: Explanation) -> None:
        rows, by_row = len(self._data), part.arrays_by_row()
        with self._lock:
            self._last, self._model_rows = part, self._model_rows + part.model_rows
        if part.record.exact and by_row.pop("std_errors", None) is not None:
            self._arrays["std_errors"] = zeros_view((rows, *part.values.shape[1:]))
        for whole, pieces in ((self._arrays, by_row), (self._figures, part.row_diagnostics)):
            if len(part) == rows:
                whole.update(pieces)
                continue
            for name, piece in pieces.items():
                with self._lock:
                    if name not in whole:
                        whole[name] = np.empty((rows, *piece.shape[1:]), piece.dtype)
                whole[name][start : start + len(part)] = piece

    def whole(self) -> Explanation:
        fields = {"data": self._data, "row_diagnostics": self._figures, **self._arrays}
        return replace(self._last, model_rows=self._model_rows, **fields)


def joined(parts: Iterable[Explanation], data: pd.DataFrame | Table) -> Explanation:
    """`parts` cover the rows of `data` in order."""
    assembly, start = Assembly(data), 0
    for part in parts:
        assembly.put(start, part)
        start += len(part)
    return assembly.whole()
