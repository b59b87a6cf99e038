"""Plots of audits and comparisons."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from whybox.core.errors import InputError, listed
from whybox.evaluation.checks import BASELINES
from whybox.evaluation.results import Audit, Comparison, Judgement
from whybox.evaluation.statistics import ALPHA, Ranking
from whybox.report import canvas
from whybox.report.canvas import INK, NEUTRAL, RAISES, SERIES
from whybox.report.text import shorten

TRUTHS = {"mias": "the model's own terms", "centred": "centred truth"}
CURVES = {
    "deletion": "Deletion: higher is better",
    "preservation": "Preservation: lower is better",
}


def plot_audit(audit: Audit, kind: str, measure: str, ax: Axes | None) -> Axes:
    if kind == "ranks":
        return critical_difference(audit.ranking(measure), ax)
    if kind != "box":
        raise InputError(f"kind={kind!r} is unknown. Choose 'box' or 'ranks'.")
    return boxes(audit, measure, ax)


def plot_comparison(found: Comparison, kind: str, measure: str | None, ax: Axes | None) -> Axes:
    """`kind` is "ranks", "box", a metric, or "curves" for the first metric."""
    metrics = list(found.curves["metric"].unique())
    if kind == "ranks":
        return critical_difference(found.ranking(measure), ax)
    if kind == "box":
        return boxes(found, measure or metrics[0], ax)
    metric = (measure or metrics[0]) if kind == "curves" else kind
    if metric not in metrics:
        raise InputError(f"{metric!r} is unknown. Choose 'ranks', 'box', {listed(metrics, 30)}.")
    return removal_curves(found.curves, metric, ax)


def boxes(result: Judgement, measure: str, ax: Axes | None = None) -> Axes:
    """Each row's score by explainer, and in an audit by model and truth too."""
    better = "higher" if result.higher_is_better(measure) else "lower"
    scores = result.scores if result.keys else result.scores.assign(truth="")
    cases = scores.groupby([*result.keys[:1], "explainer"], sort=False)
    truths = list(scores["truth"].unique())
    colours = dict(zip(truths, cycle(SERIES)))
    ax = canvas.axes(ax, canvas.height_for(len(cases) * max(1, len(truths) * 0.6)))
    height, labels = 0.8 / len(truths), []
    for line, (names, case) in enumerate(cases):
        labels.append(": ".join(shorten(name, 24) for name in names))
        for truth, found in case.groupby("truth")[measure]:
            place = line - 0.4 + height * (truths.index(truth) + 0.5)
            ax.boxplot(
                found.dropna().to_numpy(),
                positions=[place],
                widths=height * 0.8,
                orientation="horizontal",
                patch_artist=True,
                manage_ticks=False,
                showcaps=False,
                boxprops={"facecolor": colours[truth], "linewidth": 0, "alpha": 0.5},
                medianprops={"color": colours[truth], "linewidth": 2.5},
                whiskerprops={"color": colours[truth]},
                flierprops={"markersize": 2, "markeredgecolor": colours[truth]},
            )
    canvas.name_lines(ax, labels)
    if result.keys:
        canvas.legend(ax, {TRUTHS.get(name, name): Patch(color=colours[name]) for name in truths})
    if measure == "spearman_abs":
        ax.set(xlim=(-1.05, 1.05), xticks=np.linspace(-1, 1, 5))
        canvas.describe(ax, "rank correlation with the truth (1 is perfect)")
    else:
        canvas.describe(ax, f"{measure} ({better} is better)")
    return ax


def removal_curves(curves: pd.DataFrame, metric: str, ax: Axes | None = None) -> Axes:
    ax = canvas.axes(ax)
    styles = zip(cycle(SERIES), cycle("osD^v"))
    lines = {}
    for name, curve in curves[curves["metric"] == metric].groupby("explainer", sort=False):
        (colour, marker), dashes = (
            ((NEUTRAL, ""), "--") if name in BASELINES else (next(styles), "-")
        )
        (lines[name],) = ax.plot(
            curve["fraction"], curve["value"], dashes, color=colour, marker=marker, markersize=4
        )
    keeps = metric.startswith(("keep", "preservation"))
    reads = "accuracy" if "absolute" in metric else "mean score"
    better = "higher" if keeps != ("negative" in metric) else "lower"
    ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
    canvas.legend(ax, lines)
    canvas.describe(
        ax,
        f"top features {'kept' if keeps else 'hidden'}",
        "mean change in the score" if metric in CURVES else reads,
        CURVES.get(metric, f"{metric.replace('_', ' ').capitalize()}: {better} is better"),
    )
    return ax


def critical_difference(ranking: Ranking, ax: Axes | None = None) -> Axes:
    """Demšar's diagram: mean ranks on one axis, with a bar over methods that do not differ."""
    ranks, count = ranking.ranks, len(ranking.ranks)
    cliques = _cliques(ranking)
    left = (count + 1) // 2
    first_line = 1 + 0.5 * len(cliques)
    ax = canvas.axes(ax, canvas.height_for(first_line + left + 1))
    for place, (name, rank) in enumerate(ranks.items()):
        on_left = place < left
        edge, line = (1, place) if on_left else (count, count - 1 - place)
        depth = first_line + line
        ax.plot([rank, rank, edge], [0, depth, depth], color=INK, linewidth=1, clip_on=False)
        text = ax.annotate(
            f"{shorten(name, 24)} ({rank:.2f})",
            (edge, depth),
            (-6 if on_left else 6, 0),
            textcoords="offset points",
            ha="right" if on_left else "left",
            va="center",
        )
        canvas.plain(text)
    for level, ends in enumerate(cliques):
        ax.plot(ends, [0.5 + 0.5 * level] * 2, color=RAISES, linewidth=4, clip_on=False)
    ax.set(
        xlim=(1, count), ylim=(first_line + left - 0.5, 0), yticks=[], xticks=range(1, count + 1)
    )
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    ax.xaxis.tick_top()
    canvas.describe(
        ax,
        "A bar joins methods that do not differ significantly\n"
        f"(critical difference {ranking.critical_difference:.2f}, "
        f"Friedman's p = {ranking.p_value:.2g})",
        title="Mean rank (1 is best)",
    )
    return ax


def _cliques(ranking: Ranking) -> list[tuple[float, float]]:
    """The first and last rank of each longest run within the critical difference."""
    ranks = ranking.ranks.to_numpy()
    # Nemenyi's test applies only once Friedman's has found a difference.
    reach = ranking.critical_difference if ranking.p_value < ALPHA else np.inf
    lasts = ranks.searchsorted(ranks + reach, "right") - 1
    return [
        (ranks[first], ranks[last])
        for first, last in enumerate(lasts)
        if last > first and (first == 0 or last > lasts[first - 1])
    ]
