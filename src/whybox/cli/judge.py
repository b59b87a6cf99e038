"""The work of `whybox audit` and `whybox compare`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from whybox.cli import terminal
from whybox.cli.inputs import Inputs
from whybox.cli.summary import show_judgement
from whybox.cli.trial import Trial
from whybox.core.errors import InputError, listed
from whybox.evaluation.audit import DEFAULT_METHODS, audit
from whybox.evaluation.claims import Claim
from whybox.evaluation.compare import compare
from whybox.evaluation.results import Judgement, check_threshold
from whybox.evaluation.storage import plain_labels
from whybox.files.formats import open_source
from whybox.files.formats.parquet import PARQUET
from whybox.files.read import InputTables, Roles, find_column, open_tables
from whybox.files.write import check_outputs, write_table
from whybox.models.files import REFERENCE
from whybox.results.storage import load


def run_audit(
    names: Sequence[str],
    target: str | None,
    kinds: Sequence[str],
    shared: Claim,
    trial: Trial,
    inputs: Inputs,
) -> int:
    _check(trial, names)
    recipes = {name: name for name in names if _is_recipe(name)}
    files = [name for name in names if name not in recipes]
    if files and len(names) > 1:
        raise InputError("A model file is audited alone. Give one --model.")
    if trial.attributions and not files:
        raise InputError("Attributions explain one model. Give its file as --model.")
    if not files and not target:
        raise InputError("The audit fits models to a column. Name it with --target.")
    with terminal.working("Auditing"):
        model = inputs.model(files[0]) if files else None
        tables = _open(trial, inputs, model, target)
        models = {Path(files[0]).stem: model} if files else recipes or None
        claims = _claims(kinds, shared, [*_methods(trial), *trial.files()])
        result = audit(**_arguments(trial, tables, inputs, claims), models=models, claims=claims)
    return _conclude(result, trial, tables)


def run_compare(
    file: str, target: str | None, trial: Trial, inputs: Inputs, scale: str, label: str | None
) -> int:
    _check(trial, [file])
    with terminal.working("Comparing"):
        model = inputs.model(file)
        tables = _open(trial, inputs, model, target)
        result = compare(model, **_arguments(trial, tables, inputs, {}), output=scale, target=label)
    return _conclude(result, trial, tables)


def _is_recipe(model: str) -> bool:
    """Whether this names a model for the audit to fit, and not a file or a function."""
    return model.isidentifier() and not Path(model).is_file()


def _check(trial: Trial, models: Sequence[str]) -> None:
    if trial.fail_under is not None:
        check_threshold(trial.fail_under)
    files = trial.files().values()
    check_outputs(trial.out, trial.report, [trial.data, trial.background, *models, *files])


def _open(trial: Trial, inputs: Inputs, model: Any, target: str | None) -> InputTables:
    if trial.weights and not trial.background:
        raise InputError(
            "--background-weights names a column of the background. Give --background."
        )
    outcomes = [target] if target else ()
    return inputs.open(trial.data, trial.background, model, outcomes, trial.weights)


def _claims(given: Sequence[str], shared: Claim, names: list[str]) -> dict[str, Claim]:
    """A kind without a name is for all the explainers that have none of their own."""
    kinds: dict[str, Any] = {each.rpartition("=")[0]: each.rpartition("=")[2] for each in given}
    kinds = dict.fromkeys(names, kinds.pop("", None)) | kinds
    return {name: replace(shared, kind=kind) for name, kind in kinds.items()}


def _methods(trial: Trial) -> Sequence[str]:
    return trial.methods or (() if trial.attributions else DEFAULT_METHODS)


def _arguments(
    trial: Trial, tables: InputTables, inputs: Inputs, claims: Mapping[str, Claim]
) -> dict[str, Any]:
    """What `audit` and `compare` both take."""
    if len(tables.outcomes) > 1:
        raise InputError(f"--target names {listed(tables.outcomes)}. Give one column.")
    data, (background, weights) = tables.data, tables.reference(trial.seed)
    frame = data.whole() if trial.attributions else data.sample(trial.seed)
    if len(frame) < len(data):
        tables.notes.append(f"Used {len(frame):,} rows, drawn at random from all {len(data):,}.")
    explainers = {m: inputs.model(m) if REFERENCE.fullmatch(m) else m for m in _methods(trial)}
    for name, path in trial.files().items():
        explainers[name] = _attributions(path, tables, inputs, claims.get(name, Claim()))
    return {
        "X": frame[tables.features],
        "y": frame[tables.outcomes[0]] if tables.outcomes else None,
        "explainers": explainers,
        "background": None if background is None else background[tables.features],
        "background_weights": None if weights is None else weights.to_numpy(),
        "categorical": tables.categorical,
        "n_rows": trial.rows,
        "seed": trial.seed,
        "n_jobs": trial.n_jobs,
    }


def _attributions(path: Path, tables: InputTables, inputs: Inputs, claim: Claim) -> Any:
    """A saved explanation, or else a table with a column for each feature, or for each reason."""
    of_reasons, groups = claim.kind == "reasons", claim.groups or ()
    if not of_reasons and path.is_file() and path.suffix.lower() in PARQUET:
        with suppress(InputError):
            return load(path)
    names = open_source(path, inputs.notation).schema.names
    ids = [own for name in tables.data.ids if (own := find_column(names, name))]
    features = {
        own: name for name in (*tables.features, *groups) if (own := find_column(names, name))
    }
    others = [n for n in names if n not in (*features, *ids) and features and not of_reasons]
    if others:
        tables.notes.append(f"Columns of {path} that were not judged: {listed(others)}.")
    table = open_tables(path, None, inputs.notation, Roles(ids, others), None).data.whole()
    return table.rename(columns=features)


def _conclude(result: Judgement, trial: Trial, tables: InputTables) -> int:
    """The exit status."""
    if trial.report:
        result.report(trial.report)
    if trial.out:
        write_table(plain_labels(result.scores), trial.out)
    show_judgement(result)
    terminal.say_notes(tables.notes)
    terminal.say_written(trial.out, trial.report)
    if trial.fail_under is not None and (failing := result.failing(trial.fail_under)):
        terminal.say(f"Under {trial.fail_under:g}: {listed(failing)}.", "bold red")
        return 1
    return 0
