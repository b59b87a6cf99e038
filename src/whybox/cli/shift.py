"""`whybox shift`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from whybox.cli import options as o
from whybox.cli.inputs import Inputs
from whybox.cli.options import option
from whybox.cli.settings import groups_of


def shift(
    before: Annotated[Path, Argument(help=f"The rows to start from. {o.FORMATS}")],
    after: Annotated[Path, Argument(help="The rows to compare with them.")],
    *,
    model: Annotated[str, option("--model", "FILE", o.MODEL_FILES)],
    out: Annotated[
        Path | None, option("--out -o", "FILE", "A .parquet, .csv, .tsv or .xlsx to write.")
    ] = None,
    report: o.Report = None,
    output: o.Output = "auto",
    target: Annotated[
        str | None, option("--target --class", "CLASS", "The class, if there are over two.")
    ] = None,
    groups: o.Groups = None,
    inputs: Inputs,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
) -> None:
    """Say why a model's mean output differs between two files.

    whybox shift may.csv june.csv --model model.json --report shift.html
    """
    from whybox.cli import terminal
    from whybox.files.write import check_outputs, write_table
    from whybox.monitoring.shift import shift as find_shift
    from whybox.report.shift import SHOWN, finding, table

    check_outputs(out, report, [before, after, model])
    with terminal.working("Comparing"):
        loaded = inputs.model(model)
        tables = inputs.open(after, before, loaded)
        assert tables.background is not None
        found = find_shift(
            loaded,
            *(rows.whole()[tables.features] for rows in (tables.background, tables.data)),
            output=output,
            target=target,
            groups=groups_of(groups or ()),
            categorical=tables.categorical,
            seed=seed,
            n_jobs=jobs,
        )
    for sentence in finding(found):
        terminal.say(sentence)
    terminal.show_table(table(found, SHOWN).reset_index())
    terminal.say_notes(tables.notes)
    if out:
        write_table(found.to_frame().reset_index(), out)
    if report:
        found.report(report)
    terminal.say_written(out, report)
