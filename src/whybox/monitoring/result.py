"""The result of `shift`."""

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Shift:
    """The change in a model's mean output between two tables, split among the features."""

    effects: pd.DataFrame  # by feature: effect, low, high
    before: float  # the mean output
    after: float
    gap_interval: tuple[float, float]
    rows: tuple[int, int]  # before and after
    changes: pd.Series  # by feature: how its own values moved, in words
    output: str  # the scale and class, in words
    method: str  # how the values were found, in words
    model_rows: int

    @property
    def gap(self) -> float:
        """The mean output after, less that before. The effects add up to it."""
        return self.after - self.before

    @property
    def clear(self) -> pd.Series:
        """For each feature, whether its interval excludes 0."""
        return ((self.effects["low"] > 0) | (self.effects["high"] < 0)).rename("clear")

    def to_frame(self) -> pd.DataFrame:
        """Each feature's effect, and the low and high ends of its 95% interval."""
        return self.effects.copy()

    def plot(self, top: int = 15, ax: "Axes | None" = None) -> "Axes":
        """Draw the `top` largest effects with their intervals, and return the axes."""
        from whybox.report.shift import plot

        return plot(self, top, ax)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        from whybox.report.shift import write

        write(self, path)

    def __repr__(self) -> str:
        from whybox.report.shift import printed

        return printed(self)
