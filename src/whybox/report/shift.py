"""A shift in words, as a plot and as a page."""

from functools import partial
from os import PathLike
from typing import TYPE_CHECKING

import pandas as pd

from whybox.core.errors import InputError
from whybox.core.version import VERSION
from whybox.monitoring.result import Shift
from whybox.report.text import number, shorten, shorten_apart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHOWN = 15


def finding(shift: Shift) -> list[str]:
    """Three sentences: what moved, how surely, and through which features."""
    low, high = (number(end, "+") for end in shift.gap_interval)
    old, new = (number(mean, beside=abs(shift.gap)) for mean in (shift.before, shift.after))
    chance = ", so it may be chance" * (shift.gap_interval[0] <= 0 <= shift.gap_interval[1])
    clear = _ranked(shift).query("clear").index
    names = ", ".join(shorten_apart(clear[:3], 40)) + f" and {len(clear) - 3} more" * (
        len(clear) > 3
    )
    return [
        f"The mean {shift.output} went from {old} ({shift.rows[0]:,} rows) to {new} "
        f"({shift.rows[1]:,} rows).",
        f"The gap is {number(shift.gap, '+')}, with a 95% interval of {low} to {high}{chance}.",
        f"Clear effects: {names}. About 1 in 20 unchanged features also looks clear."
        if names
        else "No feature's effect is clearly more than chance.",
    ]


def table(shift: Shift, top: int | None = None) -> pd.DataFrame:
    """The largest effects first, as text."""
    ranked = _ranked(shift)
    lines = ranked[["effect", "low", "high"]].map(partial(number, sign="+"))
    lines["clear"] = ranked["clear"].map({True: "yes", False: ""})
    lines["its values"] = [shorten(text, 60) for text in shift.changes[ranked.index]]
    return lines.set_axis(pd.Index(shorten_apart(ranked.index, 40), name="feature"))[:top]


def printed(shift: Shift) -> str:
    lines = table(shift, SHOWN).rename_axis(None).to_string()
    more = len(shift.effects) - SHOWN
    return "\n".join([*finding(shift), lines, *[f"and {more} more features"] * (more > 0)])


def plot(shift: Shift, top: int, ax: "Axes | None") -> "Axes":
    from whybox.report import canvas

    if top < 1:
        raise InputError(f"top={top!r} cannot be used. Give a count of features from 1.")
    ranked = _ranked(shift)
    shown, rest = ranked[:top], ranked[top:]
    names = canvas.labels(shown.index) + [f"{len(rest)} other features"] * bool(len(rest))
    ax, places = canvas.axes(ax, canvas.height_for(len(names))), range(len(shown))
    colours = (shown["effect"] > 0).map({True: canvas.RAISES, False: canvas.LOWERS})
    ax.barh(places, shown["effect"], 0.7, color=colours.where(shown["clear"], canvas.NEUTRAL))
    ax.hlines(places, shown["low"], shown["high"], canvas.INK, linewidth=1)
    if len(rest):
        ax.barh(len(shown), rest["effect"].sum(), 0.7, color=canvas.NEUTRAL)
    ax.axvline(0, color=canvas.INK, linewidth=0.8)
    canvas.name_lines(ax, names)
    title = "Lines are 95% intervals. A grey effect may be chance."
    canvas.describe(ax, f"effect on the mean {shift.output}", title=title)
    return ax


def write(shift: Shift, path: str | PathLike[str]) -> None:
    from whybox.report.canvas import height_for
    from whybox.report.html import picture, write_page

    drawn = picture(partial(plot, shift, SHOWN), height_for(min(len(shift.effects), SHOWN + 1)))
    contents = {"finding": finding(shift), "lines": table(shift), "picture": drawn}
    write_page("shift.html", contents | {"shift": shift, "version": VERSION}, path)


def _ranked(shift: Shift) -> pd.DataFrame:
    ranked = shift.effects.assign(clear=shift.clear)
    return ranked.sort_values("effect", key=abs, ascending=False, kind="stable")
