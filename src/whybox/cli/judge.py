"""`whybox audit` and `whybox compare`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from whybox.cli import terminal
from whybox.cli.dataset import Dataset, find_column, open_dataset
from whybox.cli.inputs import Inputs, Outputs
from whybox.cli.models import REFERENCE, load_model
from whybox.cli.sources import PARQUET, open_source
from whybox.cli.summary import show_judgement
from whybox.cli.writers import check_outputs, write_table
from whybox.core.errors import InputError, listed
from whybox.evaluation.audit import DEFAULT_METHODS, audit
from whybox.evaluation.compare import compare
from whybox.evaluation.results import Judgement, check_threshold
from whybox.results.storage import load


@dataclass(frozen=True)
class Trial:
    models: Sequence[str]
    methods: Sequence[str]
    attributions: Sequence[str]  # FILE or NAME=FILE
    rows: int
    seed: int
    n_jobs: int | None
    fail_under: float | None

    def __post_init__(self) -> None:
        if self.fail_under is not None:
            check_threshold(self.fail_under)

    def files(self) -> dict[str, Path]:
        files: dict[str, Path] = {}
        for given in self.attributions:
            name, _, file = given.partition("=")
            if not file or Path(given).exists():
                name, file = Path(given).stem, given
            if name in files or name in self.methods:
                raise InputError(f"Two explainers are named {name!r}. Rename one, as NAME=FILE.")
            files[name] = Path(file)
        return files


def run_audit(trial: Trial, inputs: Inputs, outputs: Outputs) -> int:
    _check(trial, inputs, outputs)
    recipes = {name: name for name in trial.models if _is_recipe(name)}
    files = [name for name in trial.models if name not in recipes]
    if files and len(trial.models) > 1:
        raise InputError("A model file is audited alone. Give one --model.")
    if trial.attributions and not files:
        raise InputError("Attributions explain one model. Give its file as --model.")
    if not files and not inputs.outcomes:
        raise InputError("The audit fits models to a column. Name it with --target.")
    with terminal.working("Auditing"):
        model = load_model(files[0], inputs) if files else None
        dataset = open_dataset(inputs, model)
        models = {Path(files[0]).stem: model} if files else recipes or None
        result = audit(**_arguments(trial, dataset, inputs), models=models)
    return _conclude(result, trial, dataset, outputs)


def run_compare(
    trial: Trial, inputs: Inputs, outputs: Outputs, scale: str, label: str | None
) -> int:
    _check(trial, inputs, outputs)
    with terminal.working("Comparing"):
        model = load_model(trial.models[0], inputs)
        dataset = open_dataset(inputs, model)
        result = compare(model, **_arguments(trial, dataset, inputs), output=scale, target=label)
    return _conclude(result, trial, dataset, outputs)


def _is_recipe(model: str) -> bool:
    """Whether this names a model for the audit to fit, and not a file or a function."""
    return model.isidentifier() and not Path(model).is_file()


def _check(trial: Trial, inputs: Inputs, outputs: Outputs) -> None:
    check_outputs(outputs, [inputs.data, inputs.background, *trial.models, *trial.files().values()])


def _arguments(trial: Trial, dataset: Dataset, inputs: Inputs) -> dict[str, Any]:
    """What `audit` and `compare` both take."""
    if len(dataset.outcomes) > 1:
        raise InputError(f"--target names {listed(dataset.outcomes)}. Give one column.")
    data, background = dataset.data, dataset.background
    frame = data.whole() if trial.attributions else data.sample(trial.seed)
    if len(frame) < len(data):
        dataset.notes.append(f"Used {len(frame):,} rows, drawn at random from all {len(data):,}.")
    explainers = {
        name: load_model(name, inputs) if REFERENCE.fullmatch(name) else name
        for name in trial.methods or (() if trial.attributions else DEFAULT_METHODS)
    }
    for name, path in trial.files().items():
        explainers[name] = _attributions(path, dataset, inputs)
    return {
        "X": frame[dataset.features],
        "y": frame[dataset.outcomes[0]] if dataset.outcomes else None,
        "explainers": explainers,
        "background": None if background is None else background.whole()[dataset.features],
        "categorical": dataset.categorical,
        "n_rows": trial.rows,
        "seed": trial.seed,
        "n_jobs": trial.n_jobs,
    }


def _attributions(path: Path, dataset: Dataset, inputs: Inputs) -> Any:
    """A saved explanation, or else any table with a column for each feature."""
    if path.is_file() and path.suffix.lower() in PARQUET:
        with suppress(InputError):
            return load(path)
    names = open_source(path, inputs.notation).schema.names
    ids = [own for name in dataset.data.ids if (own := find_column(names, name))]
    features = {own: name for name in dataset.features if (own := find_column(names, name))}
    others = [name for name in names if name not in (*features, *ids)] if features else []
    table = open_dataset(Inputs(path, None, inputs.notation, ids, others), None).data.whole()
    return table.rename(columns=features)


def _conclude(result: Judgement, trial: Trial, dataset: Dataset, outputs: Outputs) -> int:
    """The exit status."""
    if outputs.report:
        result.report(outputs.report)
    if outputs.table:
        write_table(_with_plain_rows(result.scores), outputs.table)
    show_judgement(result)
    terminal.say_notes(dataset.notes)
    if written := outputs.written():
        terminal.say(written)
    if trial.fail_under is not None and (failing := result.failing(trial.fail_under)):
        terminal.say(f"Under {trial.fail_under:g}: {listed(failing)}.", "bold red")
        return 1
    return 0


def _with_plain_rows(scores: pd.DataFrame) -> pd.DataFrame:
    """Several ids make a row's label a tuple, which no cell can hold."""
    if not isinstance(scores["row"].iloc[0], tuple):
        return scores
    return scores.assign(row=[", ".join(map(str, label)) for label in scores["row"]])
