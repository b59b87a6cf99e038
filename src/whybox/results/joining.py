"""The explanations of consecutive batches as one."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import zeros_view
from whybox.core.table import Table
from whybox.results.explanation import Explanation


def joined(parts: Iterable[Explanation], data: pd.DataFrame | Table) -> Explanation:
    """`parts` of one set-up, which cover the rows of `data` in order. Their `model_rows` add up.

    Each part is copied to its place as it comes, so that the whole is never held twice.
    """
    arrays: dict[str, Any] = {}
    figures: dict[str, Any] = {}
    start = model_rows = 0
    for part in parts:
        if len(part) == len(data):
            last, arrays, model_rows = part, {}, part.model_rows
            figures = dict(part.row_diagnostics)
            continue
        by_row = part.arrays_by_row()
        if part.record.exact and by_row.pop("std_errors", None) is not None:
            arrays["std_errors"] = zeros_view((len(data), *part.values.shape[1:]))
        for whole, pieces in ((arrays, by_row), (figures, part.row_diagnostics)):
            for name, piece in pieces.items():
                if name not in whole:
                    whole[name] = np.empty((len(data), *piece.shape[1:]), piece.dtype)
                whole[name][start : start + len(part)] = piece
        last, start, model_rows = part, start + len(part), model_rows + part.model_rows
    return replace(last, data=data, row_diagnostics=figures, model_rows=model_rows, **arrays)
