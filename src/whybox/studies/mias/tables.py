"""Tables 1 to 13, each beside the paper's, and the tables that set the protocols apart."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from whybox.evaluation.statistics import friedman, mean_interval
from whybox.report.evaluation_plots import critical_difference
from whybox.studies.datasets import printed
from whybox.studies.design import Section
from whybox.studies.figures import Panels
from whybox.studies.mias.explainers import OURS
from whybox.studies.mias.protocol import BOTH, LADDER, RUNGS

SIMILARITIES = ["spearman", "cosine", "euclidean"]
ACCURACY = "Spearman's correlation of sizes with MIAS, as a mean over the rows where it is defined."
AREA = "The area under the mean absolute change in the output, over 5% to 50% of the features."


def means(results: pd.DataFrame, keys: Sequence[str], score: str = "spearman") -> pd.DataFrame:
    """A column for each explainer: its mean over a dataset's rows, then over the rest."""
    own = results[results["explainer"].isin(OURS)]
    by_dataset = list(dict.fromkeys([*keys, "dataset", "model", "explainer"]))
    first = own.groupby(by_dataset, sort=False)[score].mean()
    second = first.groupby([*keys, "explainer"], sort=False).mean()
    wide = second.unstack("explainer").reindex(second.index.droplevel("explainer").unique())
    return wide[[name for name in OURS if name in wide]].rename_axis(columns=None).reset_index()


def both(results: pd.DataFrame) -> pd.DataFrame:
    return results[results["protocol"].isin(BOTH)]


def beside(number: int, ours: pd.DataFrame, text: str) -> Section:
    """`ours` has its keys, then "protocol", then its figures."""
    keys = list(ours.columns[: ours.columns.get_loc("protocol")])
    paper = printed("mias", number).set_index(keys)
    found = {
        name: ours[ours["protocol"] == name].drop(columns="protocol").set_index(keys)
        for name in ("published", "aligned")
    }
    shown = pd.concat({"paper": paper.reindex(found["aligned"].index), **found}, axis=1)
    if keys[0] == "dataset" and number > 2:
        shown = _with_summary(shown, keys[1:])
    return Section(text, shown, {f"table{number}": ours})


def _with_summary(shown: pd.DataFrame, groups: list[str]) -> pd.DataFrame:
    def summarised(part: pd.DataFrame) -> pd.DataFrame:
        summary = pd.DataFrame({"mean": part.mean(), "standard deviation": part.std(ddof=0)})
        return pd.concat([part, summary.T])

    if not groups:
        return summarised(shown)
    parts = shown.groupby(groups[0], sort=False)
    return pd.concat({name: summarised(part.droplevel(groups)) for name, part in parts})


def _performance(results: pd.DataFrame, keys: list[str], across: str) -> pd.DataFrame:
    table = both(results).pivot_table("performance", keys, across, sort=False)
    return table.rename_axis(columns=None).reset_index()


def table1(results: pd.DataFrame) -> Section:
    ours = _performance(results, ["dataset", "protocol", "numerical", "categorical"], "model")
    text = (
        "Test accuracy. The authors' scripts leave the target among the features of attrition, "
        "donor, loan and thera, and the published protocol does so too."
    )
    return beside(1, ours, text)


def table2(results: pd.DataFrame) -> Section:
    ours = _performance(results, ["dataset", "protocol", "numerical"], "model")
    text = "Test error. The paper prints nine of its errors on other datasets' rows."
    return beside(2, ours.rename(columns={"linear": "mse"}), text)


def table3(results: pd.DataFrame) -> Section:
    return beside(3, means(both(results), ["dataset", "protocol"]), ACCURACY)


def table4(results: pd.DataFrame) -> Section:
    return beside(4, means(both(results), ["dataset", "model", "protocol"]), ACCURACY)


def _by_measure(results: pd.DataFrame, keys: list[str], measures: list[str]) -> pd.DataFrame:
    long = both(results).melt(["dataset", "model", "scaler", "protocol", "explainer"], measures)
    return means(
        long.rename(columns={"variable": "measure"}), [*keys, "measure", "protocol"], "value"
    )


def similarities(number: int, results: pd.DataFrame) -> Section:
    keys = {5: [], 6: ["model"], 8: ["model", "scaler"]}[number]
    text = (
        "Means over datasets. The Euclidean similarity is 1 / (1 + d) in the authors' scripts. "
        "The aligned protocol has the text's 1 / (ε + d), which rows with a small d dominate."
    )
    ours = _by_measure(results, keys, SIMILARITIES)
    return beside(number, ours.sort_values(keys, kind="stable"), text)


def table7(results: pd.DataFrame) -> Section:
    ours = _performance(results, ["dataset", "model", "protocol"], "scaler")
    return beside(7, ours, "Test accuracy under each scaler.")


def table9(results: pd.DataFrame) -> Section:
    return beside(9, _by_measure(results, ["dataset"], ["preservation", "deletion"]), AREA)


def areas(number: int, results: pd.DataFrame) -> Section:
    metric = {10: "deletion", 11: "preservation"}[number]
    text = f"{AREA} For a probability it cannot exceed 45, so the paper's scale must be another."
    return beside(number, means(both(results), ["dataset", "model", "protocol"], metric), text)


def table12(results: pd.DataFrame) -> Section:
    keys = ["factor", "model", "trial", "protocol"]
    ours = results.rename(columns={"experiment": "factor"})
    ours = ours.drop_duplicates(["factor", "model", "dataset", "protocol"])
    ours = ours.assign(trial=ours.groupby(["factor", "model", "protocol"]).cumcount() + 1)
    text = (
        "Test accuracy, or mean squared error for the linear model. The paper's numerical row for "
        "that model repeats the logistic one, and its regression generator is not stated."
    )
    return beside(12, ours.sort_values(keys)[[*keys, "performance"]], text)


def table13(results: pd.DataFrame) -> Section:
    keys = ["model", "protocol"]
    by_dataset = means(both(results), [*keys, "dataset"]).dropna()
    by_dataset = by_dataset[by_dataset.duplicated(keys, keep=False)]
    if by_dataset.empty:
        return Section("Not run: Friedman's test needs two datasets of one kind.")
    grid, lines = Panels(by_dataset, *keys), []
    for ax, part in grid:
        found = friedman(part[list(OURS)])
        critical_difference(found, ax)
        ranks = {f"{name}_rank": found.ranks[name] for name in OURS}
        test = {name: getattr(found, name) for name in ("statistic", "p_value")}
        gap = {"critical_difference": found.critical_difference}
        lines.append({**part[keys].iloc[0], **test, **ranks, **gap})
    text = "Friedman's test over datasets. A bar joins explainers that Nemenyi's cannot tell apart."
    return replace(beside(13, pd.DataFrame(lines), text), figures={"nemenyi": grid.figure})


def ladder(results: pd.DataFrame) -> Section:
    steps = {"aligned": "Aligned", **dict(zip(RUNGS, LADDER.values(), strict=True))}
    rungs = results[results["protocol"].isin(steps)]
    has_categories = rungs.groupby("dataset")["categorical"].transform("max") > 0
    rungs = rungs.assign(columns=has_categories.map({False: "numbers only", True: "categories"}))
    overall = means(rungs, ["protocol", "model"])
    by_kind = means(rungs, ["protocol", "model", "columns"])
    shown = overall.pivot_table(list(OURS), "protocol", "model", sort=False).swaplevel(axis=1)
    grid = Panels(by_kind, "model", "columns")
    for ax, part in grid:
        part.plot(x="protocol", ax=ax, marker=".", xticks=range(len(part)), rot=90, xlabel="")
        ax.set(ylabel="accuracy", ylim=(min(0, ax.get_ylim()[0]), 1.05))
    grid.figure.set_figheight(4 * len(grid.rows))
    text = (
        "The means of Tables 3 and 4. Each line adds one of the scripts' choices to the line "
        "above, so a step's size depends on the order. The last line is the published protocol."
    )
    tables = {"ladder": means(rungs, ["dataset", "model", "protocol"]), "ladder_means": overall}
    shown = shown[list(overall["model"].unique())].rename(steps)
    return Section(text, shown, tables, {"ladder": grid.figure})


def truths(results: pd.DataFrame) -> Section:
    """What the paper lacks: the centred truth, two baselines, and the count of undefined scores."""
    keys = ["model", "protocol", "explainer"]
    own = both(results).assign(undefined=lambda table: table["spearman"].isna())
    by_dataset = own.groupby([*keys, "dataset"], sort=False).agg(
        mias=("spearman", "mean"), centred=("centred", "mean"), undefined=("undefined", "sum")
    )
    shown = by_dataset.groupby(keys, sort=False).agg(
        {"mias": "mean", "centred": "mean", "undefined": "sum"}
    )
    text = (
        "Accuracy against MIAS, and against the centred terms that SHAP and LPI aim at. A score is "
        "undefined, and in no mean, on a row where all sizes are equal."
    )
    tables = {"truths": shown.reset_index(), "truths_by_dataset": by_dataset.reset_index()}
    return Section(text, shown, tables)


def peers(results: pd.DataFrame) -> Section:
    keys = ["dataset", "model", "protocol"]
    lines = []
    for key, part in results.groupby(keys, sort=False):
        scores = part.pivot(index="row", columns="explainer", values="spearman")
        for first in ("shap", "lime", "lime_with_package_noise", "lime_package_again"):
            package = scores[first[:4] + "_package"]
            gap = mean_interval(scores[first] - package)
            lines.append((*key, first, scores[first].mean(), package.mean(), *gap[:3]))
    columns = [*keys, "explainer", "accuracy", "package", "difference", "low", "high"]
    table = pd.DataFrame(lines, columns=columns)
    text = (
        "Our explainers beside the lime and shap packages, with a 95% interval over rows for the "
        "difference. Noise lowers accuracy and our LIME has less, so it is also shown with the "
        "package's noise added, as measured between two seeds. Where a quartile holds a single "
        "value, as in pima_indians and titanic, the package gives the model 0 in its place."
    )
    return Section(text, table.set_index([*keys, "explainer"]), {"peers": table})
