"""Tables I and II, the runtime curve, and each method's error."""

from itertools import product

import pandas as pd

from whybox.evaluation.statistics import ALPHA, paired_t_test
from whybox.methods.registry import declaration_of
from whybox.studies.datasets import printed
from whybox.studies.design import Section
from whybox.studies.figures import Panels, lines

PAPER_SPEED_UP = 495
KEYS = ["dataset", "model", "explainer"]


def _wide(results: pd.DataFrame, kind: str) -> pd.DataFrame:
    """A line for each dataset, model and explainer; a column for each measure of one kind."""
    own = results[results["kind"] == kind]
    return own.pivot_table("value", KEYS, "measure", sort=False).rename_axis(columns=None)


def _recipes(results: pd.DataFrame) -> list[str]:
    return [name for name in results["explainer"].unique() if name.startswith("mashap")]


def table1(results: pd.DataFrame) -> Section:
    facts = _wide(results, "fact").droplevel("explainer")
    shapes = facts[["rows", "features"]].groupby("dataset", sort=False).first()
    ours = shapes.join(facts["accuracy"].unstack(sort=False))
    paper = printed("mashap", 1).set_index("dataset").reindex(ours.index)
    text = "Rows and features after cleaning, and each model's test accuracy."
    return Section(
        text, pd.concat({"paper": paper, "ours": ours}, axis=1), {"table1": ours.reset_index()}
    )


def runtime(results: pd.DataFrame) -> Section:
    seconds = _wide(results, "seconds").rename(columns=int).rename_axis(columns="rows")
    mean = seconds.groupby("explainer", sort=False).mean()
    limes = [name for name in ("lime_package", "lime") if name in mean.index]
    ratios = {
        f"{lime} / {recipe}": seconds.xs(lime, level="explainer").sum()
        / seconds.xs(recipe, level="explainer").sum()
        for lime, recipe in product(limes, _recipes(results))
    }
    speed_up = pd.DataFrame(ratios).T.rename_axis("ratio")
    long = seconds.stack().rename("seconds").reset_index()
    curve = long.groupby(["model", "explainer", "rows"], sort=False)["seconds"].mean().reset_index()
    text = (
        f"The paper finds MASHAP {PAPER_SPEED_UP} times faster than the lime package on 100 rows. "
        "These are CPU seconds on one thread by number of rows, set-up included, as means over "
        "datasets and models; then their ratios."
    )
    return Section(
        text,
        pd.concat({"seconds": mean, "times slower": speed_up}),
        {"runtime": long, "speed_up": speed_up.reset_index()},
        {"runtime": lines(Panels(curve, "model"), "rows", "seconds", ["explainer"], log=True)},
    )


def consistency(results: pd.DataFrame) -> Section:
    scores = _wide(results, "consistency")
    text = (
        "The 18 metrics, as means over datasets and models. Higher is better. The signed ones are "
        "areas under the mean probability, and the absolute ones under the ROC AUC."
    )
    shown = scores.groupby("explainer", sort=False).mean().T
    return Section(text, shown, {"consistency": scores.reset_index()})


def table2(results: pd.DataFrame) -> Section:
    scores, found = _wide(results, "consistency"), []
    blocks = {"paper": printed("mashap", 2).set_index("metric")}
    for metric, recipe in product(blocks["paper"].index, _recipes(results)):
        own = scores.filter(like=metric)
        ours, lime = (own.xs(name, level="explainer").stack() for name in (recipe, "lime"))
        difference, p_value, pairs = paired_t_test(*ours.align(lime))
        winner = "mashap" if difference > 0 else "lime" if difference < 0 else ""
        found.append((metric, recipe, winner, difference, p_value, p_value < ALPHA, pairs))
    columns = ["metric", "recipe", "winner", "difference", "p_value", "significant", "pairs"]
    table = pd.DataFrame(found, columns=columns)
    for recipe, part in table.groupby("recipe", sort=False):
        blocks[recipe] = part.set_index("metric")[["winner", "difference", "p_value"]]
    text = (
        f"MASHAP less LIME, with a paired t-test on {table['pairs'].max()} pairs of dataset, model "
        "and way of hiding. As in the paper the pairs count as independent, which they are not, so "
        "the p-values are too small."
    )
    return Section(text, pd.concat(blocks, axis=1), {"table2": table})


def error(results: pd.DataFrame) -> Section:
    errors = _wide(results, "error")
    noise = _wide(results, "fact")["reference_error"].groupby("model", sort=False).median()
    medians = errors.groupby(["model", "explainer"], sort=False).median()
    shown = medians[["relative_error", "spearman_abs"]].unstack(sort=False)
    shown["reference", "own error"] = noise
    grid = Panels(errors.reset_index(), "model")
    for ax, part in grid:
        ax.plot(part["spearman_abs"], part["explainer"], "o", alpha=0.4)
        ax.set(xlabel="Spearman's correlation of sizes", xlim=(-0.5, 1.05))
    text = (
        "Not in the paper: the distance to the Shapley values of the model's own probability, as "
        "medians over datasets. The reference is exact for the tree and the forest, and estimated "
        "for the others. LIME does not aim at Shapley values, so only its ranking is comparable."
    )
    return Section(text, shown, {"error": errors.reset_index()}, {"error": grid.figure})


def properties(results: pd.DataFrame) -> Section:
    identity = _wide(results, "identity")["identity"].groupby("explainer", sort=False).mean()
    table = pd.DataFrame(
        [declaration_of(name.partition("_")[0], {}).properties for name in identity.index],
        identity.index,
    )
    # Given the model, our default asks it for scores on mixed rows.
    table.loc["mashap_default", "translucency"] = declaration_of("lime", {}).translucency
    table = table.assign(identity=identity)
    text = (
        "The paper finds the methods alike in all but translucency. Identity is measured: the "
        "share of rows that get the same values when they are given again, in another batch."
    )
    return Section(text, table, {"properties": table.reset_index()})
