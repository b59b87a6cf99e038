"""Set-up: from a model or a log, a background and the caller's options to a `Runner`."""

import inspect
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.containers import in_row_order
from whybox.core.errors import InputError, ModelError, UnsupportedModelError
from whybox.core.log import Log, log_outputs, log_scores, split_log
from whybox.core.players import Groups, Players
from whybox.core.scale import CLIP
from whybox.core.table import Table
from whybox.explaining.forms import background_like, same_form, shared_columns, some_of
from whybox.explaining.runner import Runner
from whybox.explaining.witness import Witness
from whybox.methods import registry
from whybox.methods.protocol import Fitted, Method, Noting, Problem
from whybox.models.adapter import Model, input_names
from whybox.results.record import Record


@dataclass(frozen=True, eq=False)
class Choices:
    """The options of an `Explainer`. `method` is None for "auto"."""

    method: Method | None
    output: str
    target: Any
    groups: Groups | None
    categorical: Sequence[Hashable]
    feature_names: Sequence[Hashable] | None
    seed: int
    n_jobs: int
    batch_size: int | None


class NoBackgroundError(InputError):
    """The method compares rows with a background, and none was given."""


def prepare(
    choices: Choices,
    *,
    model: Any = None,
    log: Any = None,
    predictions: Any = None,
    background: Any = None,
    weights: Floats | None = None,
    rows: Any = None,
) -> Runner:
    """Do all that is common to the rows, and make every random choice.

    Args:
        model: Or else `log`, a table, with its `predictions`.
        weights: Of the background's rows; for a log with no background, of the log's.
        rows: Some that are about to be explained. The model is called in their form.
    """
    source: Model | Log
    witness, labels = None, False
    if model is None:
        log, predictions = split_log(log, predictions)
        table = Table.of(log, choices.feature_names, choices.categorical).copy()
        predictions = in_row_order(predictions, log, "predictions")
        outputs, labels = log_outputs(predictions, choices.output)
        source = Log(table, log_scores(predictions, len(table), outputs, labels))
        if background is not None:
            table = table.schema.encode(background, "The background").copy()
    else:
        if choices.method is not None and background is None:
            _refuse_if_needed(choices.method)  # before the model is troubled
        if choices.groups == "auto" and background is None:
            raise NoBackgroundError(
                "groups='auto' looks at the background. Give one, or name the groups."
            )
        source, table = _adapt(choices, model, background, rows)
        witness = Witness(model, source, table)
        source, outputs = replace(source, probed=source.probed + witness.cost), source.outputs
    if choices.target is not None and not outputs.wants_all(choices.target):
        outputs.position(choices.target)  # refuse an unknown class before any long work
    table, weights = weighed(table, weights)
    players = Players.of(table, choices.groups)
    given, seed, n_jobs = background is not None, choices.seed, choices.n_jobs
    problem = Problem(source, outputs, table, given, players, seed, n_jobs, weights, rows)
    method, fitted, notes = _fit(choices.method, problem)
    record = _record(choices, problem, method, fitted, notes)
    if witness is not None:  # its last look at the model is part of each call, not of the set-up
        record = replace(record, setup_model_rows=record.setup_model_rows - len(witness))
    return Runner(
        witness, labels, outputs, table.schema, players, choices.target, fitted, record, n_jobs
    )


def _adapt(choices: Choices, model: Any, background: Any, rows: Any) -> tuple[Model, Table]:
    """The model, and the background in the form in which it will be called."""
    own, categorical = input_names(model), choices.categorical
    names = own or choices.feature_names
    if own and choices.feature_names and own != list(choices.feature_names):
        raise InputError("The model has names for its columns already. Leave out feature_names.")

    def adapted(table: Table, spent: int = 0) -> tuple[Model, Table]:
        adapter = Model.of(model, table, choices.output, choices.batch_size)
        return replace(adapter, probed=adapter.probed + spent), table.copy()

    def tried(some: Any) -> int:
        """The model rows spent to see that the caller gets a prediction for `some`, or else 0."""
        try:
            return Model.of(
                model, Table.of(some_of(some, 2), own), choices.output, choices.batch_size
            ).probed
        except (InputError, ModelError):
            return 0

    def like_rows() -> tuple[Model, Table] | None:
        if rows is None or same_form(rows, background):
            return None
        shared = rows if own else shared_columns(rows, background)
        for some in (shared, rows)[: 1 + (shared is not rows)]:
            if spent := tried(some):
                return adapted(background_like(some, background, names, categorical), spent)
        return None

    if background is None:
        return adapted(Table.of(some_of(rows), names, categorical))
    if found := like_rows():
        return found
    as_it_is = adapted(Table.of(background, names, categorical, "The background"))
    # The model answers now, so a second failure is due to the rows' form, and not to an outage.
    return like_rows() or as_it_is


def weighed(table: Table, weights: Floats | None) -> tuple[Table, Floats | None]:
    """The rows that count, and their shares."""
    if weights is None:
        return table, None
    if weights.shape != (len(table),):
        raise InputError(
            f"background_weights has shape {weights.shape} for {len(table):,} rows. Give one a row."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise InputError("background_weights must be finite, not negative, and not all zero.")
    shares = weights / weights.max()
    table, shares = table[shares > 0], shares[shares > 0]
    return table, None if shares.min() == 1 else shares / shares.sum()


def _fit(chosen: Method | None, problem: Problem) -> tuple[Method, Fitted, list[str]]:
    """The chosen method, or else the first that can read the model, and why the others cannot."""
    if chosen is not None:
        return chosen, _fit_one(chosen, problem), []
    has_model = isinstance(problem.source, Model)
    *exact, last = registry.AUTO_FOR_MODELS if has_model else registry.AUTO_FOR_LOGS
    refusals: list[UnsupportedModelError] = []
    for name in exact:
        method = registry.settings_class(name)()
        try:
            return method, _fit_one(method, problem), []
        except UnsupportedModelError as refusal:
            refusals.append(refusal)
        except NoBackgroundError as error:
            # The caller may have counted on trees that need none.
            causes = [str(refusal) for refusal in refusals if refusal.depth]
            raise NoBackgroundError(" ".join([str(error), *causes])) from None
    method = registry.settings_class(last)()
    # The refusal that got furthest says most.
    notes = [str(max(refusals, key=lambda each: each.depth))] if refusals else []
    return method, _fit_one(method, problem), notes


def _fit_one(method: Method, problem: Problem) -> Fitted:
    if not problem.has_background and isinstance(problem.source, Model):
        _refuse_if_needed(method)
    if problem.weights is not None and not method.declaration.takes_weights:
        raise InputError(
            f"The method {method.name!r} takes no background_weights. Resample the background."
        )
    return method.fit(problem)


def _refuse_if_needed(method: Method) -> None:
    if method.declaration.needs_background:
        raise NoBackgroundError(
            "These values say how a row differs from a background, and none was given. Pass "
            "background= the rows to compare with, such as the training data; background=X "
            "compares the rows with each other."
        )


def _record(
    choices: Choices, problem: Problem, method: Method, fitted: Fitted, notes: list[str]
) -> Record:
    model = problem.source if isinstance(problem.source, Model) else None
    compared = problem.has_background or model is None
    return Record(
        method=method.name,
        declaration=method.declaration,
        options=registry.options_of(method),
        model=None if model is None else _name(model.final),
        target=None if choices.target is None else str(choices.target),
        classes=[str(label) for label in problem.outputs.exclusive] or None,
        groups=problem.players.groups(problem.background.schema.names),
        categorical=[str(name) for name in choices.categorical],
        background_rows=len(problem.background) if compared else None,
        background_weighted=problem.weights is not None,
        background_is_log=model is None and not problem.has_background,
        seed=problem.seed,
        exact=fitted.exact,
        probability_clip=CLIP if problem.outputs.clipped else None,
        setup_model_rows=0 if model is None else model.probed + problem.score.rows,
        notes=notes + (fitted.notes if isinstance(fitted, Noting) else []),
    )


def _name(model: Any) -> str:
    """Its class, or the name of its function or file."""
    if isinstance(model, str | PurePath):
        return PurePath(model).name
    if inspect.ismethod(model):
        return f"{type(model.__self__).__name__}.{model.__name__}"
    return model.__name__ if inspect.isfunction(model) else type(model).__name__
