"""The commands' arguments. Each imports its work only when it runs, so that help is instant."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from whybox.cli import options as o
from whybox.cli.inputs import Inputs, Notation, Outputs
from whybox.cli.options import option
from whybox.core.version import VERSION

app = Typer(
    add_completion=False,
    rich_markup_mode=None,  # Rich's help takes longer to import than all the rest
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"whybox {VERSION}")
        raise Exit


@app.callback()
def whybox(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Explain the predictions of any tabular model, and measure how far to trust each explanation.

    Start with: whybox demo
    """


@app.command()
def explain(
    data: o.Data,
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
    model: Annotated[str | None, option("--model", "FILE", o.MODEL_FILES)] = None,
    predictions: Annotated[
        list[str] | None,
        option("--predictions", "COLUMN", "With no model: the logged scores or labels."),
    ] = None,
    background: o.Background = None,
    output: o.Output = "auto",
    target: Annotated[str | None, option("--target --class", "CLASS", f"{o.CLASS} Or all.")] = None,
    allow_pickle: o.AllowPickle = False,
    trust: o.Trust = None,
    ids: o.Ids = None,
    drop: o.Drop = None,
    categorical: o.Categorical = None,
    groups: Annotated[
        list[str] | None,
        option("--groups --group", "NAME=A,B", "Columns that count as one feature."),
    ] = None,
    method: Annotated[
        str,
        option("--method", "NAME", "auto, additive, tree, kernel, lime, lpi or mashap."),
    ] = "auto",
    interactions: Annotated[
        bool, option("--interactions", None, "tree: also give each pair's effect.")
    ] = False,
    budget: Annotated[
        int | None, option("--budget", "N", "kernel: model rows for each row.")
    ] = None,
    tolerance: Annotated[
        float | None, option("--tolerance", "SHARE", "kernel, mashap: the error allowed.")
    ] = None,
    n_samples: Annotated[
        int | None, option("--n-samples", "N", "lime, mashap: rows sent to the model.")
    ] = None,
    top_k: Annotated[
        int | None, option("--top-k", "K", "lime: features to keep for each row.")
    ] = None,
    no_discretize: Annotated[
        bool, option("--no-discretize", None, "lime: slopes in place of quartiles.")
    ] = False,
    surrogate: Annotated[
        str | None, option("--surrogate", "NAME", "mashap: lightgbm or paper.")
    ] = None,
    folds: Annotated[int | None, option("--folds", "N", "mashap: how many surrogates.")] = None,
    spot_checks: Annotated[
        int | None, option("--spot-checks", "N", "mashap: rows checked against the model.")
    ] = None,
    separator: o.Separator = None,
    encoding: o.Encoding = "utf-8",
    decimal: o.Decimal = None,
    date_format: o.DateFormat = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    scheduler: Annotated[
        str | None, option("--scheduler", "ADDRESS", "Run on this Dask cluster.")
    ] = None,
) -> None:
    """Explain every row of a file, from a model or from a column of its predictions.

    whybox explain rows.csv --model model.json -o why.parquet

    whybox explain log.csv --predictions score -o why.csv --report why.html
    """
    from whybox.cli.explain import Job, Reasons, run
    from whybox.cli.settings import groups_of, method_with

    inputs = Inputs(
        data,
        background,
        Notation(separator, encoding, decimal, date_format, tuple(missing or ()), sheet),
        ids or (),
        drop or (),
        categorical or (),
        predictions or (),
        allow_pickle,
        trust or (),
    )
    settings = {
        "interactions": interactions or None,
        "budget": budget,
        "tolerance": tolerance,
        "n_samples": n_samples,
        "top_k": top_k,
        "discretize": False if no_discretize else None,
        "surrogate": surrogate,
        "folds": folds,
        "spot_checks": spot_checks,
    }
    job = Job(
        model=model,
        method=method_with(method, settings, has_model=model is not None),
        output=output,
        target=target,
        groups=groups_of(groups or ()),
        reasons=Reasons.of(reasons, adverse, reference),
        seed=seed,
        n_jobs=jobs,
        scheduler=scheduler,
    )
    run(job, inputs, Outputs(out, report))


@app.command()
def audit(
    data: o.Data,
    target: Annotated[
        str | None, option("--target", "COLUMN", "The column that the models learn.")
    ] = None,
    model: Annotated[
        list[str] | None,
        option("--model", "NAME", "linear, logistic, naive_bayes, trees, or a model file."),
    ] = None,
    background: o.Background = None,
    allow_pickle: o.AllowPickle = False,
    trust: o.Trust = None,
    method: o.Methods = None,
    attributions: o.Attributions = None,
    rows: o.Rows = 100,
    out: o.Scores = None,
    report: o.Report = None,
    fail_under: o.FailUnder = None,
    ids: o.Ids = None,
    drop: o.Drop = None,
    categorical: o.Categorical = None,
    separator: o.Separator = None,
    encoding: o.Encoding = "utf-8",
    decimal: o.Decimal = None,
    date_format: o.DateFormat = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
) -> None:
    """Check explainers against the truth, on models whose true attributions are known.

    whybox audit rows.csv --target outcome --report audit.html
    """
    from whybox.cli.judge import Trial, run_audit

    inputs = Inputs(
        data,
        background,
        Notation(separator, encoding, decimal, date_format, tuple(missing or ()), sheet),
        ids or (),
        drop or (),
        categorical or (),
        [target] if target else (),
        allow_pickle,
        trust or (),
    )
    trial = Trial(model or (), method or (), attributions or (), rows, seed, jobs, fail_under)
    raise Exit(run_audit(trial, inputs, Outputs(out, report)))


@app.command()
def compare(
    data: o.Data,
    model: Annotated[str, option("--model", "FILE", o.MODEL_FILES)],
    background: o.Background = None,
    target: Annotated[
        str | None, option("--target", "COLUMN", "The true outcomes, if they are known.")
    ] = None,
    output: o.Output = "auto",
    label: Annotated[str | None, option("--class", "CLASS", o.CLASS)] = None,
    allow_pickle: o.AllowPickle = False,
    trust: o.Trust = None,
    method: o.Methods = None,
    attributions: o.Attributions = None,
    rows: o.Rows = 100,
    out: o.Scores = None,
    report: o.Report = None,
    fail_under: o.FailUnder = None,
    ids: o.Ids = None,
    drop: o.Drop = None,
    categorical: o.Categorical = None,
    separator: o.Separator = None,
    encoding: o.Encoding = "utf-8",
    decimal: o.Decimal = None,
    date_format: o.DateFormat = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
) -> None:
    """Compare explainers on your own model, where no truth is known.

    whybox compare rows.csv --model model.json --method lime --attributions theirs.csv
    """
    from whybox.cli.judge import Trial, run_compare

    inputs = Inputs(
        data,
        background,
        Notation(separator, encoding, decimal, date_format, tuple(missing or ()), sheet),
        ids or (),
        drop or (),
        categorical or (),
        [target] if target else (),
        allow_pickle,
        trust or (),
    )
    trial = Trial([model], method or (), attributions or (), rows, seed, jobs, fail_under)
    raise Exit(run_compare(trial, inputs, Outputs(out, report), output, label))


@app.command()
def reproduce(
    study: Annotated[str, Argument(help="mias or mashap.")],
    out: Annotated[Path, option("--out -o", "DIR", "For the tables, figures and page.")],
    data: Annotated[
        Path | None, option("--data", "DIR", "The folder of the paper's datasets.")
    ] = None,
    only: Annotated[
        list[str] | None, option("--only", "PART", "Run one part, such as table3.")
    ] = None,
    quick: Annotated[bool, option("--quick", None, "A small run that needs no download.")] = False,
    dataset: Annotated[
        list[str] | None, option("--dataset", "NAME", "Use only this dataset.")
    ] = None,
    no_download: Annotated[
        bool, option("--no-download", None, "Never ask OpenML for a missing dataset.")
    ] = False,
    jobs: o.Jobs = None,
) -> None:
    """Run a paper's experiments again. A run that was stopped goes on where it was."""
    from whybox import studies
    from whybox.cli.terminal import say

    result = studies.reproduce(
        study, data, out, only, quick, datasets=dataset, download=not no_download, n_jobs=jobs
    )
    for line in str(result).splitlines():
        say(line)


@app.command()
def demo(report: o.Report = None) -> None:
    """See whybox at work, on data that ships with scikit-learn."""
    from whybox.cli.demo import run

    run(report)
