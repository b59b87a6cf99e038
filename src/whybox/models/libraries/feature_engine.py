"""Feature-engine."""

from collections.abc import Sequence
from typing import Any

BY_COLUMN = (
    "discretisation encoding imputation outliers preprocessing scaling selection transformation"
)
ALSO_BY_COLUMN = ("CyclicalFeatures", "DatetimeFeatures")


def combined(step: Any) -> Sequence[Any] | None:
    kind = type(step)
    if kind.__name__ == "RandomSampleImputer":  # other columns may seed its draws
        return None
    if kind.__module__.split(".")[-2:][0] in BY_COLUMN.split() or kind.__name__ in ALSO_BY_COLUMN:
        return ()
    if kind.__name__ in ("MathFeatures", "RelativeFeatures", "DatetimeSubtraction"):
        return [*step.variables_, *getattr(step, "reference_", getattr(step, "reference", ()))]
    return None
