"""`whybox explain`."""

import time
from pathlib import Path
from typing import Annotated

from whybox.cli import options as o
from whybox.cli.inputs import Inputs
from whybox.cli.options import option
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
    reasons: Annotated[
        int | None, option("--reasons", "K", "Add each row's top adverse factors in words.")
    ] = None,
    adverse: Annotated[
        str, option("--adverse", "SIDE", "Which output is bad: higher (default) or lower.")
    ] = "higher",
    reference: Annotated[
        str | None, option("--reference", "WORDS", "What the reasons call the background.")
    ] = None,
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
    from whybox.files.explain import Reasons, cluster, deliver, explanations, set_up
    from whybox.files.write import check_outputs, check_size
    from whybox.models.files import load_model

    if (model is None) == (not predictions):
        raise InputError("Give either --model FILE or --predictions COLUMN.")
    if weights and model and not background:
        raise InputError(
            "--background-weights names a column of the background. Give --background."
        )
    wording = Reasons.of(reasons, adverse, reference)
    if wording and not out:
        raise InputError("--reasons adds columns to the output. Name one with -o.")
    check_outputs(out, report, [data, background, model])
    with cluster(scheduler) as client:
        with terminal.working("Reading"):
            loaded = (
                None if model is None else load_model(model, inputs.allow_pickle, inputs.trusted)
            )
            settings = method.method(has_model=model is not None) or "auto"
            tables = inputs.open(data, background, loaded, predictions or (), weights)
        if out:
            check_size(out, len(tables.data), len(tables.features))
        choices = {"method": settings, "output": output, "target": target, "n_jobs": jobs}
        with terminal.working("Setting up"):
            explainer = set_up(
                loaded, tables, groups_of(groups or ()), seed, batch_size=batch_size, **choices
            )
        with terminal.working("Explaining", len(tables.data)) as advance:
            digest = deliver(explanations(explainer, tables, client, advance), wording, out, report)
    show_digest(digest, time.perf_counter() - start)
    terminal.say_notes(tables.notes + digest.sample.record.notes)
    if not terminal.say_written(out, report):
        terminal.say("Pass -o FILE to keep the values.")
