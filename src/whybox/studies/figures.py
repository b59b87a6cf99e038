"""Grids of small plots, made without pyplot so that no window or global state is involved."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from whybox.report.canvas import axes


class Panels:
    """One plot for each value of the column `across`, in one row for each value of `down`."""

    def __init__(self, table: pd.DataFrame, across: str, down: str | None = None) -> None:
        self.table, self.keys = table, [across] if down is None else [down, across]
        self.columns = list(table[across].unique())
        self.rows = [None] if down is None else list(table[down].unique())
        size = (3.8 * len(self.columns), 3.0 * len(self.rows))
        self.figure = Figure(figsize=size, layout="constrained")

    def __iter__(self) -> Iterator[tuple[Axes, pd.DataFrame]]:
        shape = self.figure.add_gridspec(len(self.rows), len(self.columns))
        for key, part in self.table.groupby(self.keys, sort=False):
            row = self.rows.index(key[0]) if len(key) == 2 else 0
            ax = axes(self.figure.add_subplot(shape[row, self.columns.index(key[-1])]))
            ax.set_title(", ".join(words(each) for each in key), fontsize=10)
            yield ax, part


def lines(grid: Panels, x: str, y: str, by: Sequence[str], log: bool = False) -> Figure:
    """In each plot, one line for each value of the columns `by`."""
    for ax, part in grid:
        for key, line in part.groupby(list(by), sort=False):
            ax.plot(line[x], line[y], marker=".", label=", ".join(map(words, key)))
        if log:
            ax.set(xscale="log", yscale="log")
        ax.set(xlabel=words(x), ylabel=words(y))
        ax.legend(fontsize=7, frameon=False)
    return grid.figure


def words(name: Any) -> str:
    return str(name).replace("_", " ")
