"""An explanation that is larger than memory."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from os import PathLike
from typing import Any

import pandas as pd

from whybox.results.explanation import Explanation
from whybox.results.joining import joined
from whybox.results.storage import saved_chunks, saving


class ExplanationStream:
    """Explanations of consecutive chunks, each made or read when it is needed.

    Iterating gives one `Explanation` a chunk. Each method makes a pass of its own, so `save` a
    stream that is costly to compute and go on from `whybox.scan`.
    """

    def __init__(self, chunks: Callable[[], Iterator[Explanation]]) -> None:
        self._chunks = chunks

    def __iter__(self) -> Iterator[Explanation]:
        return self._chunks()

    def collect(self) -> Explanation:
        """All the rows, in memory."""
        parts = list(self)
        whole = joined(parts, pd.concat([part.data for part in parts]))
        repeated = (len(parts) - 1) * whole.record.setup_model_rows
        return replace(whole, model_rows=whole.model_rows - repeated)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one Parquet file that `whybox.load` and `whybox.scan` read back."""
        with saving(path) as write:
            for part in self:
                write(part)

    def importance(self) -> pd.Series:
        """Each feature's mean absolute value, largest first."""
        total, rows = 0.0, 0
        for part in self:
            total += part.importance()[part.feature_names] * len(part)
            rows += len(part)
        return pd.Series(total / rows).sort_values(ascending=False, kind="stable")

    def reasons(self, k: int = 4, **options: Any) -> Iterator[pd.DataFrame]:
        """One frame a chunk, as `Explanation.reasons` gives it."""
        return (part.reasons(k, **options) for part in self)

    def report(self, path: str | PathLike[str], **options: Any) -> None:
        """Write one self-contained HTML page, as `Explanation.report` does."""
        from whybox.report.html import write_report

        write_report(self, path, **options)

    def __repr__(self) -> str:
        return "ExplanationStream: iterate over it, or call collect, save, importance or report"


def scan(path: str | PathLike[str]) -> ExplanationStream:
    """Open a saved explanation, or a folder that a cluster wrote, without reading it whole.

    Returns:
        Its rows in chunks.

    Examples:
        >>> import pandas as pd, whybox as wb
        >>> X = pd.DataFrame({"age": [20, 40], "debt": [0, 2]})
        >>> wb.explain(lambda rows: rows.age - 5 * rows.debt, X, X).save("why.parquet")
        >>> wb.scan("why.parquet").importance().to_dict()
        {'age': 10.0, 'debt': 5.0}
    """
    next(saved_chunks(path))  # a wrong file is refused now
    return ExplanationStream(lambda: saved_chunks(path))
