"""OptBinning."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class CardBins:
    """The step from a scorecard's columns to its estimator's."""

    card: Any
    columnwise = True

    def transform(self, rows: Any) -> Any:
        card = self.card
        return card._transform(rows, None, card._metric_special, card._metric_missing)


def inner(model: Any) -> list[Any] | None:
    return [CardBins(model), model.estimator_] if type(model).__name__ == "Scorecard" else None


def combined(step: Any) -> tuple[()] | None:
    return () if type(step).__name__ == "BinningProcess" else None
