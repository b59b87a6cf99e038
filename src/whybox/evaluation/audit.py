"""Explainers against a known truth, on the caller's model or on models fitted for the purpose."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from whybox.core.errors import InputError, listed
from whybox.core.inputs import as_background
from whybox.evaluation.checks import BASELINES
from whybox.evaluation.claims import Claim, claims_of
from whybox.evaluation.ledger import Bench, Ledger, joined, lowest_verdicts
from whybox.evaluation.models import fit_models, named_models, needs_fitting, plain
from whybox.evaluation.results import Audit, check_measures
from whybox.evaluation.scored_rows import DrawnRows, Options, rows_in_words
from whybox.evaluation.similarity import MEASURES, Measure
from whybox.evaluation.sources import Sources, is_precomputed, named
from whybox.evaluation.statistics import summarise
from whybox.evaluation.verdict import FAULT_COLUMNS

DEFAULT_METHODS = ("kernel", "lime", "lpi")


def audit(
    X: Any,
    y: Any = None,
    explainers: Sources | None = None,
    *,
    models: Any = None,
    background: Any = None,
    background_weights: Any = None,
    claims: Mapping[str, Claim | str] | Claim | str | None = None,
    categorical: Sequence[Hashable] = (),
    n_rows: int | None = 100,
    truths: Mapping[str, Any] | None = None,
    measures: Mapping[str, Measure] | None = None,
    lower_is_better: Sequence[str] = (),
    seed: int = 0,
    n_jobs: int | None = None,
) -> Audit:
    """Hold explainers to what they claim, row by row and feature by feature.

    Args:
        X: A table; it may hold text, dates and missing values.
        y: The labels to fit models on. Not needed if all `models` are fitted.
        explainers: By name, any of: a method or its settings; a function of
            `(model, X, background)` or `(model, X)`, in which `model(rows)` is the function to
            explain and `model` is otherwise the estimator; or, with a single model, attributions
            for all rows of `X` (an array, a frame, or a whybox or shap Explanation), or a table
            that names each row's top reasons. By default "kernel", "lime" and "lpi".
        models: Any model that `explain` takes; "linear", "logistic", "naive_bayes" or "trees"; a
            list of these; or a mapping from names. By default all the named ones that suit `y`.
            Where any needs fitting, a quarter of the rows is held out to be explained.
        background: The rows that the values compare with. Only path-dependent values and a
            model's own terms need none. Where the audit fits a model, 100 training rows.
        background_weights: How much each row of the background counts.
        claims: By name, or one for all: a `Claim`, or just its kind. whybox's methods declare
            their own. Other values must be Shapley values or the model's own terms.
        categorical: Columns of numbers that have no order.
        n_rows: How many rows to draw at random; None for all. Attributions given for all rows
            are checked on all, where the truth is exact.
        truths: By name, your own truths, in any form that an explainer may take.
        measures: By name, more functions from (values, truth) to a score for each row.
        lower_is_better: Those of `measures` for which that holds.
        seed: Fixes every random choice.
        n_jobs: Threads for whybox's own methods.

    Returns:
        Each explainer's verdict, with the rows and features at fault.

    Examples:
        >>> import numpy as np, whybox as wb
        >>> X, weights = np.random.default_rng(0).normal(size=(50, 3)), np.array([3, 2, 1])
        >>> right = (X - X.mean(axis=0)) * weights
        >>> files = {"right": right, "wrong": right * [1, 1, -1]}
        >>> wb.audit(X, explainers=files, models=lambda x: x @ weights, background=X).failing()
        ['wrong']
    """
    explainers = named(DEFAULT_METHODS if explainers is None else explainers, BASELINES)
    claimed = claims_of(claims, list(explainers))
    own_measures = check_measures(measures, lower_is_better)
    given = [name for name, source in explainers.items() if is_precomputed(source)]
    if (
        given
        and isinstance(models, list)
        and len(models) > 1
        and not any(map(needs_fitting, models))
    ):
        models = {"folds": models}  # attributions explain one model, which is their mean
    models = named_models(models)
    if given and len(models) != 1:
        raise InputError(
            f"The attributions {listed(given)} explain one model. Give that model as models=, "
            "or give the explainer as a function."
        )
    background, weights = as_background(background, background_weights)
    if background is None and weights is not None:
        raise InputError("background_weights belong to a background. Give its rows too.")
    sample, own_rows = DrawnRows.draw(X, n_rows, seed), False
    if not models or any(map(needs_fitting, models.values())):
        if all(isinstance(model, str) for model in models.values()):
            sample, background = plain(sample, background, categorical)
            categorical = ()
        models, sample, training = fit_models(models, sample, y, seed)
        own_rows, background = background is None, training if background is None else background
    options = Options(categorical=categorical, seed=seed, n_jobs=n_jobs, weights=weights)
    ledger = Ledger({**MEASURES, **(measures or {})})
    for name, model in models.items():
        bench = Bench(model, sample, background, options, truths or {}, own_rows)
        ledger.add(name, bench, explainers, claimed)
    if background is not None:
        kind = "weighted " * (weights is not None) + "training " * own_rows
        rows = rows_in_words(background.shape[0]).replace(" ", f" {kind}")
        ledger.notes.append(f"The background has {rows}.")
    checks = ledger.checks(list(explainers))
    scores = joined(ledger.scores, ["model", "explainer", "truth", "row", *ledger.measures])
    return Audit(
        scores=scores,
        summary=summarise(scores, ["model", "explainer", "truth"], "measure"),
        verdicts=lowest_verdicts(checks).loc[list(explainers)],
        rows=sample.rows(),
        notes=tuple(ledger.notes),
        measures=own_measures,
        checks=checks,
        faults=joined(ledger.faults, ["model", "explainer", *FAULT_COLUMNS]),
        features=joined(ledger.features, ["model", "explainer", "feature", "fault"]),
        models=models,
        background=background,
    )
