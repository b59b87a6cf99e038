"""Figures 4 to 12: how accuracy moves with the data, the model and the sample size."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from whybox.evaluation.statistics import pearson
from whybox.studies.design import Section
from whybox.studies.figures import Panels, lines, words
from whybox.studies.mias.explainers import OURS
from whybox.studies.mias.tables import both, means

WIDEST = 10
CORRELATION = "Pearson's correlation of each explainer's mean accuracy with it."


def factor(name: str, text: str, results: pd.DataFrame) -> Section:
    """Accuracy against one factor, with a point for each synthetic trial or real dataset."""
    column = "performance" if name == "generalisation" else name
    results = both(results).assign(
        data=lambda table: np.where(table["experiment"] == name, "synthetic", "real"),
        variant=lambda table: pd.to_numeric(table["variant"]).fillna(0),
    )
    keys = ["data", "model", "protocol"]
    points = means(results, [*keys, "dataset", "variant", column])
    found = [
        (*key, explainer, *pearson(part[column], part[explainer]))
        for key, part in points.groupby(keys, sort=False)
        for explainer in OURS
    ]
    tests = pd.DataFrame(found, columns=[*keys, "explainer", "r", "p_value", "points"])
    shown = tests.set_index([*keys, "explainer"])[["r", "p_value"]].unstack().swaplevel(axis=1)
    figures = {f"{name}_{data}": _scatter(part, column) for data, part in points.groupby("data")}
    tables = {name: points, f"{name}_correlations": tests}
    return Section(f"{text} {CORRELATION}", shown[list(OURS)], tables, figures)


def _scatter(points: pd.DataFrame, column: str) -> Figure:
    grid = Panels(points, "model", "protocol")
    for ax, part in grid:
        for explainer, marker in zip(OURS, "o+x", strict=True):
            ax.plot(part[column], part[explainer], marker, markersize=5, label=explainer)
        ax.set(xlabel=words(column), ylabel="accuracy")
        ax.legend(fontsize=7, frameon=False)
    grid.figure.suptitle(f"{points['data'].iloc[0].capitalize()} data")
    return grid.figure


def sample_size(results: pd.DataFrame) -> Section:
    keys = ["dataset", "model", "protocol", "samples"]
    table = means(results, keys)
    long = table.melt(keys, var_name="explainer", value_name="accuracy")
    figure = lines(
        Panels(long, "model", "protocol"), "samples", "accuracy", ["dataset", "explainer"]
    )
    shown = table.set_index(keys).unstack("samples")
    text = (
        "The paper finds that accuracy rises up to 5,000 samples, then falls on donor and loan. "
        "Our LIME and SHAP spend samples otherwise than the packages, so the curves may differ."
    )
    return Section(text, shown, {"sample_size": table}, {"sample_size": figure})


def variance(results: pd.DataFrame) -> Section:
    own = both(results)[lambda table: table["explainer"].isin(OURS)].dropna(subset="spearman")
    keys = ["dataset", "model", "protocol", "explainer"]
    table = own.groupby(keys, sort=False)["spearman"].agg(["mean", "std", "min", "median", "max"])
    grid = Panels(own, "protocol", "model")
    grid.figure.set_size_inches(12, 4 * len(grid.rows))
    for ax, part in grid:
        spreads = part.groupby(["dataset", "explainer"])["spearman"].std().groupby("dataset").mean()
        widest = spreads.nlargest(WIDEST).index
        for place, explainer in enumerate(OURS):
            scores = part[part["explainer"] == explainer]
            ax.boxplot(
                [scores["spearman"][scores["dataset"] == name] for name in widest],
                positions=np.arange(len(widest)) + (place - 1) / 4,
                widths=0.2,
                patch_artist=True,
                boxprops={"facecolor": f"C{place}"},
                medianprops={"color": "black"},
                flierprops={"markersize": 2},
                label=explainer,
            )
        ax.set_xticks(range(len(widest)), widest, rotation=40, ha="right")
        ax.set(ylabel="accuracy", ylim=(-1.05, 1.05))
        ax.legend(fontsize=7, frameon=False)
    text = f"The accuracy of single rows, on up to {WIDEST} datasets where it varies most."
    return Section(text, None, {"variance": table.reset_index()}, {"variance": grid.figure})
