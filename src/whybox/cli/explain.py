"""`whybox explain`."""

import sys
import time
from inspect import getmodule
from pathlib import Path
from typing import Annotated

from whybox.cli import options as o
from whybox.cli.inputs import Inputs
from whybox.cli.options import option
from whybox.cli.reasons import ReasonOptions
from whybox.cli.settings import MethodOptions, groups_of
from whybox.core.errors import InputError


def explain(
    data: o.Data,
    *,
    model: Annotated[str | None, option("--model", "FILE", o.MODEL_FILES)] = None,
    predictions: Annotated[
        list[str] | None,
        option("--predictions", "COLUMN", "With no model: the logged scores or labels."),
    ] = None,
    background: o.Background = None,
    weights: o.Weights = None,
    out: Annotated[
        Path | None, option("--out -o", "FILE", "A .parquet, .csv, .tsv or .xlsx to write.")
    ] = None,
    report: o.Report = None,
    report_rows: Annotated[
        o.Texts, option("--report-row", "ID", "A row for the page to hold, in place of all.")
    ] = None,
    reasons: ReasonOptions,
    output: o.Output = "auto",
    target: Annotated[str | None, option("--target --class", "CLASS", f"{o.CLASS} Or all.")] = None,
    groups: o.Groups = None,
    inputs: Inputs,
    method: MethodOptions,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    batch_size: o.BatchSize = None,
    scheduler: Annotated[
        str | None, option("--scheduler", "ADDRESS", "Run on this Dask cluster.")
    ] = None,
) -> None:
    """Explain every row of a file, from a model or from a column of its predictions.

    whybox explain rows.csv --model model.json -o why.parquet

    whybox explain log.csv --predictions score -o why.csv --report why.html
    """
    start = time.perf_counter()
    from whybox.cli import terminal
    from whybox.cli.summary import show_digest
    from whybox.explaining.progress import reporting
    from whybox.files.cluster import connected
    from whybox.files.explain import Delivery, FileRun
    from whybox.files.resume import stamps
    from whybox.files.set_up import set_up
    from whybox.files.write import check_outputs, check_size

    if (model is None) == (not predictions):
        raise InputError("Give either --model FILE or --predictions COLUMN.")
    if weights and model and not background:
        raise InputError(
            "--background-weights names a column of the background. Give --background."
        )
    if report_rows and not report:
        raise InputError("--report-row chooses the rows of a page. Name one with --report.")
    reasons.check(out, report)
    given = [data, background, model, reasons.wording]
    check_outputs(out, report, given, folder_allowed=scheduler is not None)
    check_outputs(reasons.long, None, given)
    with connected(scheduler) as client:
        with terminal.working("Reading"):
            loaded = None if model is None else inputs.model(model)
            methods = method.methods(has_model=model is not None)
            tables = inputs.open(data, background, loaded, predictions or (), weights)
        if out:
            check_size(out, len(tables.data), len(tables.features))
        choices = {"output": output, "target": target, "n_jobs": jobs, "batch_size": batch_size}
        with terminal.working("Setting up"):
            explainer, first = set_up(loaded, tables, methods, groups_of(groups), seed, choices)
        arguments = reasons.arguments(tables.features)
        delivery = Delivery(out, reasons.long, report, report_rows, reasons.adverse, arguments)
        code = getattr(getmodule(loaded), "__file__", None)
        versions = stamps([Path(path).absolute() for path in (model, code) if path])
        with reporting(sys.stderr.isatty(), len(tables.data), first.record) as advance:
            run = FileRun(explainer, first, tables, delivery, client, advance or (lambda _: None))
            try:
                digest = run.finish((model, versions, predictions, weights, inputs, output))
            except (KeyboardInterrupt, SystemExit) as stop:  # these end with no message
                terminal.say_notes(getattr(stop, "__notes__", ()))
                raise
    show_digest(digest, time.perf_counter() - start)
    terminal.say_notes(tables.notes + digest.sample.record.notes)
    if not terminal.say_written(out, reasons.long, report):
        terminal.say("Pass -o FILE to keep the values.")
