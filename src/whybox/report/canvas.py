"""What all plots share: axes, colours, and names that stay text in any script."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.text import Text

from whybox.report.text import shorten_apart

RAISES, LOWERS, NEUTRAL, INK = "#c2410c", "#1d6fb8", "#8b929c", "#1f2933"
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
WIDTH = 8.0  # inches
LABEL_LENGTH = 36


def axes(ax: Axes | None, height: float = 4.5) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(WIDTH, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def height_for(lines: float) -> float:
    return min(1.4 + 0.36 * lines, 60)


def labels(names: Iterable[object]) -> list[str]:
    return shorten_apart(names, LABEL_LENGTH)


def name_lines(ax: Axes, labels: list[str]) -> None:
    """Name the lines 0, 1, 2... from the top down."""
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    plain(*ax.get_yticklabels())


def describe(ax: Axes, x: str, y: str = "", title: str = "") -> None:
    plain(ax.set_xlabel(x), ax.set_ylabel(y), ax.set_title(title, loc="left", fontsize="medium"))


def legend(ax: Axes, handles: dict[str, Any]) -> None:
    blanks = [""] * len(handles)
    box = ax.legend(
        handles.values(), blanks, frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )
    # Named afterwards, since a legend drops a label that starts with an underscore.
    for text, name in zip(box.get_texts(), labels(handles), strict=True):
        text.set_text(name)
    plain(*box.get_texts())


def plain(*texts: Text) -> None:
    """Keep `$` from starting a formula, and add fonts for letters that the default one lacks."""
    default = font_manager.findfont(font_manager.FontProperties())
    for text in texts:
        lacking = sorted(set(map(ord, text.get_text())) - {ord("\n")} - _letters(default))
        extra = filter(None, dict.fromkeys(map(_family_with, lacking)))
        text.set(parse_math=False, usetex=False, family=[*mpl.rcParams["font.family"], *extra])


@cache
def _letters(path: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(path).get_charmap())


@cache
def _family_with(letter: int) -> str | None:
    upright = [
        font
        for font in font_manager.fontManager.ttflist
        if (font.style, font.weight) == ("normal", 400) and "Last Resort" not in font.name
    ]
    upright.sort(key=lambda font: ("Sans" not in font.name, font.name))
    return next((font.name for font in upright if letter in _letters(font.fname)), None)
