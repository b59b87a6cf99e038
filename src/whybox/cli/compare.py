"""`whybox compare`."""

from typing import Annotated

from typer import Exit

from whybox.cli import options as o
from whybox.cli.inputs import Inputs
from whybox.cli.options import option
from whybox.cli.trial import Trial


def compare(
    *,
    model: Annotated[str, option("--model", "FILE", o.MODEL_FILES)],
    target: Annotated[
        str | None, option("--target", "COLUMN", "The true outcomes, if they are known.")
    ] = None,
    output: o.Output = "auto",
    label: Annotated[str | None, option("--class", "CLASS", o.CLASS)] = None,
    trial: Trial,
    inputs: Inputs,
) -> None:
    """Compare explainers on your own model, where no truth is known.

    whybox compare rows.csv --model model.json --method lime --attributions theirs.csv
    """
    from whybox.cli.judge import run_compare

    raise Exit(run_compare(model, target, trial, inputs, output, label))
