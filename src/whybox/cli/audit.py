"""`whybox audit`."""

from typing import Annotated, Any

from typer import Exit

from whybox.cli import options as o
from whybox.cli.inputs import Inputs
from whybox.cli.options import option
from whybox.cli.trial import Trial


def audit(
    *,
    target: Annotated[
        str | None, option("--target", "COLUMN", "The column that the models learn.")
    ] = None,
    model: Annotated[
        list[str] | None,
        option("--model", "NAME", "linear, logistic, naive_bayes, trees, or a model file."),
    ] = None,
    claims: Annotated[
        list[str] | None,
        option(
            "--claim",
            "[NAME=]KIND",
            "What the values are: shapley, terms, effects, ranking or reasons.",
        ),
    ] = None,
    groups: o.Groups = None,
    output: o.Output = "auto",
    label: Annotated[str | None, option("--class", "CLASS", "The class that they explain.")] = None,
    adverse: Annotated[
        str | None, option("--adverse", "WAY", "Reasons push the score higher, lower or either.")
    ] = None,
    exact: Annotated[
        bool | None, option("--exact/--sampled", None, "Whether the values may hold noise.")
    ] = None,
    trial: Trial,
    inputs: Inputs,
) -> None:
    """Check explainers or a file of attributions against the truth, row by row.

    whybox audit rows.csv --model model.json --background train.csv --attributions vendor.csv
    """
    from whybox.cli.judge import run_audit
    from whybox.cli.settings import groups_of
    from whybox.evaluation.claims import Claim

    scale = None if output == "auto" else output
    way: Any = adverse  # the claim checks it
    shared = Claim(None, None, scale, label, groups_of(groups or ()) or None, way, exact)
    raise Exit(run_audit(model or (), target, claims or (), shared, trial, inputs))
