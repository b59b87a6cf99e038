"""Plots of an explanation. Each draws on the axes given, or on a new figure, and returns them."""

from numbers import Integral
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap

from whybox.core.arrays import Floats
from whybox.core.errors import InputError, listed
from whybox.report import canvas
from whybox.report.adverse import towards
from whybox.report.canvas import INK, LOWERS, NEUTRAL, RAISES
from whybox.report.rows import Z95, as_numbers, columns_of, one_class, residuals, shown_values
from whybox.report.text import as_text, number, shorten, shorten_apart
from whybox.results.explanation import Explanation

KINDS = ("auto", "waterfall", "bar", "beeswarm", "dependence", "interactions")
MOST_POINTS = 3000  # rows in a scatter; more only overprint
MOST_LEVELS = 15
SHADES = [LOWERS, "#c9a9d1", RAISES]
LOW_TO_HIGH = LinearSegmentedColormap.from_list("whybox", SHADES).with_extremes(bad=NEUTRAL)


def plot(
    e: Explanation,
    kind: str,
    row: int | None,
    feature: str | None,
    target: Any,
    adverse: Any,
    max_features: int,
    ax: Axes | None,
) -> Axes:
    """`Explanation.plot` describes the arguments."""
    if kind not in KINDS:
        raise InputError(f"kind={kind!r} is unknown. Choose among {listed(KINDS)}.")
    if not isinstance(max_features, Integral) or max_features < 1:
        raise InputError(f"max_features={max_features!r} cannot be used. Give a count from 1.")
    if len(e) == 0:
        raise InputError("There are no rows to plot. Select at least one.")
    if kind == "auto" and feature is not None:
        kind = "dependence"
    elif kind == "auto":
        kind = "waterfall" if row is not None or len(e) == 1 else "beeswarm"
    if (row is not None and kind != "waterfall") or (feature is not None and kind != "dependence"):
        raise InputError("row is for a 'waterfall', and feature for 'dependence'. Leave it out.")
    e, sign = (e, 1) if adverse is None else towards(e, adverse)
    if kind == "waterfall":
        if not isinstance(row := row or 0, Integral) or not -len(e) <= row < len(e):
            raise InputError(f"row={row!r} cannot be used. Give a position from 0 to {len(e) - 1}.")
        return waterfall(one_class(e[row], target), max_features, sign, ax)
    if kind in ("bar", "interactions"):
        return bar(e if target is None else one_class(e, target), kind, max_features, ax)
    if kind == "beeswarm":
        return beeswarm(one_class(e, target), max_features, ax)
    return dependence(one_class(e, target), feature, ax)


def waterfall(e: Explanation, most: int, sign: int, ax: Axes | None) -> Axes:
    """One row's way from base value to prediction. Values that do not add up all start at 0."""
    effects, chained, columns = e.values[0], e.record.declaration.adds_up, columns_of(e)
    top, rest = np.split(np.argsort(-np.abs(effects), kind="stable"), [most])
    names = canvas.labels(e.feature_names[place] for place in top)
    labels = list(map(_factor, names, (shown_values(columns[place])[0] for place in top)))
    extras = {}
    if len(rest) and chained:
        extras[f"{len(rest):,} more"] = effects[rest].sum()
    if e.record.declaration.stand_in:
        extras["not explained"] = residuals(e)[0]
    values = np.append(effects[top], list(extras.values()))
    margins = np.zeros(len(values))
    if e.std_errors is not None:
        margins[: len(top)] = Z95 * e.std_errors[0, top]
    ends = e.base_values[0] + values.cumsum() if chained else values
    lines = np.arange(len(values))

    ax = canvas.axes(ax, canvas.height_for(len(values) + 1))
    ax.use_sticky_edges = False
    colours = np.where(lines >= len(labels), NEUTRAL, np.where(sign * values > 0, RAISES, LOWERS))
    ax.barh(lines, values, 0.65, ends - values, color=colours)
    if (some := margins > 0).any():
        ax.errorbar(ends[some], lines[some], xerr=margins[some], fmt="none", color=INK, capsize=3)
    for line, value in enumerate(values):
        text = number(value, "+") + f" ± {number(margins[line], digits=2)}" * bool(margins[line])
        ax.text(1.02, line, text, va="center", transform=ax.get_yaxis_transform())
    ax.axvline(e.base_values[0] if chained else 0, color=NEUTRAL, linewidth=1, zorder=0)
    if chained:
        ax.vlines(ends[:-1], lines[:-1], lines[1:], NEUTRAL, linewidth=0.8, zorder=0)
        ax.axvline(e.predictions[0], color=INK, linewidth=1, linestyle="--", zorder=0)
    ax.locator_params(axis="x", nbins=5)
    ax.ticklabel_format(axis="x", useOffset=False)
    canvas.name_lines(ax, [*labels, *extras])
    canvas.describe(ax, _output(e) if chained else _effect(e), title=_row_title(e))
    return ax


def bar(e: Explanation, kind: str, most: int, ax: Axes | None) -> Axes:
    """The mean size of each feature's effect, or of each pair's joint effect."""
    if kind == "bar":
        sizes = e.importance()[:most]
        names = canvas.labels(sizes.index)
    else:
        sizes = e.strongest_interactions(most)["strength"]
        short = dict(zip(e.feature_names, shorten_apart(e.feature_names, 24), strict=True))
        names = [f"{short[first]} × {short[second]}" for first, second in sizes.index]
    ax = canvas.axes(ax, canvas.height_for(len(sizes)))
    bars = ax.barh(range(len(sizes)), sizes, 0.65, color=LOWERS)
    ax.bar_label(bars, [number(value) for value in sizes], padding=3)
    ax.margins(x=0.12)
    canvas.name_lines(ax, names)
    canvas.describe(ax, f"mean size of {'joint ' * (kind != 'bar')}{_effect(e)}")
    return ax


def beeswarm(e: Explanation, most: int, ax: Axes | None) -> Axes:
    """A point for each row and feature, coloured by the rank of the row's own value."""
    names = e.importance().index[:most]
    some, title = _thinned(e)
    columns = columns_of(some)
    ax = canvas.axes(ax, canvas.height_for(len(names) + 1))
    for line, place in enumerate(map(e.feature_names.index, names)):
        values = some.values[:, place]
        numbers, ordered = as_numbers(columns[place])
        ranks = pd.Series(numbers if ordered else numbers * np.nan).rank()
        colours = LOW_TO_HIGH(((ranks - ranks.min()) / (ranks.max() - ranks.min())).to_numpy())
        ax.scatter(values, line + _swarm(values), 9, colours, linewidths=0)
    ax.axvline(0, color=NEUTRAL, linewidth=1, zorder=0)
    key = ax.figure.colorbar(ScalarMappable(cmap=LOW_TO_HIGH), ax=ax, aspect=40)
    key.set_ticks([0, 1], labels=["low", "high"])
    key.set_label("the row's value (grey: no order)", labelpad=-12)
    canvas.name_lines(ax, canvas.labels(names))
    canvas.describe(ax, _effect(e), title=title)
    return ax


def dependence(e: Explanation, feature: str | None, ax: Axes | None) -> Axes:
    """A feature's effect against its own value. By default, of the most important feature."""
    name = e.importance().index[0] if feature is None else str(feature)
    if name not in e.feature_names:
        raise InputError(f"feature={name!r} is unknown. Choose among {listed(e.feature_names)}.")
    place = e.feature_names.index(name)
    e, title = _thinned(e)
    column, *others = columns_of(e)[place]
    if others:
        raise InputError(f"{name!r} is a group, with no one value to plot. Choose a single column.")
    ax = canvas.axes(ax)
    values, missing = e.values[:, place], column.isna().to_numpy()
    xs, ordered = as_numbers([column])
    if column.dtype.kind == "M":
        xs = pd.to_datetime(column, utc=True).to_numpy("M8[us]")
        ax.tick_params(axis="x", labelrotation=30)
    if ordered and column.dtype.kind != "b":
        _mark_missing(ax, values[missing])
    else:
        xs = _spread_levels(ax, column)
    if e.std_errors is not None and (margins := Z95 * e.std_errors[:, place]).any():
        ax.errorbar(xs, values, margins, fmt="none", color=LOWERS, alpha=0.15, linewidth=1)
    ax.scatter(xs, values, 12, LOWERS, alpha=0.6, linewidths=0)
    ax.axhline(0, color=NEUTRAL, linewidth=1, zorder=0)
    canvas.describe(ax, shorten(name, 70), _effect(e), title)
    return ax


def _factor(name: str, value: str | None) -> str:
    if value is None:
        return name
    gap = " " if len(name + value) <= canvas.LABEL_LENGTH - 3 else "\n"
    return f"{name}{gap}= {shorten(value, 30)}"


def _row_title(e: Explanation) -> str:
    size = np.abs(e.values).max()
    title = f"Row {shorten(e.index[0], 24)}: score {number(e.predictions[0], beside=size)}"
    if e.record.declaration.adds_up:
        title += f", from a baseline of {number(e.base_values[0], beside=size)}"
    else:
        title += "\nThese effects need not add up to the score"
    doubt = fill(f"Not reliable: {e.doubts[0]}", 60, max_lines=4)
    return f"{title}\n{doubt}" if e.doubts[0] else title


def _output(e: Explanation) -> str:
    return e.describe_output().replace(", with", ",\nwith")


def _effect(e: Explanation) -> str:
    return f"effect on the {_output(e)}"


def _thinned(e: Explanation) -> tuple[Explanation, str]:
    if len(e) <= MOST_POINTS:
        return e, ""
    rows = np.random.default_rng(0).choice(len(e), MOST_POINTS, replace=False)
    return e[rows], f"{MOST_POINTS:,} of {len(e):,} rows, drawn at random"


def _swarm(values: Floats) -> Floats:
    """Offsets that pile points with like values up, on both sides of their line."""
    bins = ((values - values.min()) / (np.ptp(values) or 1) * 60).astype(int)
    shuffled = pd.Series(bins).sample(frac=1, random_state=0)
    layers = shuffled.groupby(shuffled).cumcount().sort_index().to_numpy()
    offsets = (layers + 1) // 2 * np.where(layers % 2, 1, -1)
    return 0.4 * offsets / max(np.abs(offsets).max(), 4)


def _mark_missing(ax: Axes, values: Floats) -> None:
    if len(values):
        edge = np.full(len(values), 0.015)
        (marks,) = ax.plot(edge, values, "x", color=RAISES, transform=ax.get_yaxis_transform())
        canvas.legend(ax, {"missing": marks})


def _spread_levels(ax: Axes, column: pd.Series) -> Floats:
    """Give each of the commonest levels a place on the x axis, and scatter rows around it."""
    texts = as_text(column).to_pandas()
    levels = texts.value_counts().index
    names = shorten_apart(levels[:MOST_LEVELS], 20)
    names += ["(others)"] * (len(levels) > MOST_LEVELS)
    ax.set_xticks(range(len(names)), names, rotation=30, ha="right", rotation_mode="anchor")
    canvas.plain(*ax.get_xticklabels())
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(texts))
    return np.minimum(levels.get_indexer(texts), MOST_LEVELS) + jitter
