"""`whybox audit`."""

from typing import Annotated

from typer import Exit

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
    trial: Trial,
    inputs: Inputs,
) -> None:
    """Check explainers against the truth, on models whose true attributions are known.

    whybox audit rows.csv --target outcome --report audit.html
    """
    from whybox.cli.judge import run_audit

    raise Exit(run_audit(model or (), target, trial, inputs))
