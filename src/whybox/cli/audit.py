"""`whybox audit`."""

from typing import Annotated

from typer import Exit

from whybox.cli.inputs import Inputs
from whybox.cli.options import Groups, option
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
    groups: Groups = None,
    trial: Trial,
    inputs: Inputs,
) -> None:
    """Check explainers or a file of attributions against the truth, row by row.

    whybox audit rows.csv --model model.json --background train.csv --attributions vendor.csv
    """
    from whybox.cli.judge import run_audit

    raise Exit(run_audit(model or (), target, claims or (), groups or (), trial, inputs))
