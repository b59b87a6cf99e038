"""Explainers side by side on a real model, where no truth is known."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from whybox.core.arrays import Floats
from whybox.core.errors import WhyboxError
from whybox.core.inputs import as_background
from whybox.evaluation.checks import RANDOM
from whybox.evaluation.hiding import DRAWS, HIDINGS
from whybox.evaluation.judged_model import judged_model
from whybox.evaluation.removal import METRICS, Remover, oriented
from whybox.evaluation.results import (
    BEATS,
    NO_BETTER,
    UNCLEAR,
    Comparison,
    check_measures,
    scores_of,
)
from whybox.evaluation.runs import ROUNDING, Run
from whybox.evaluation.scored_rows import DrawnRows, Options, ScoredRows
from whybox.evaluation.similarity import MEASURES
from whybox.evaluation.sources import Sources, by_function, is_fatal, named
from whybox.evaluation.statistics import ALPHA, Interval, mean_interval, paired_t_test, summarise
from whybox.evaluation.verdict import FAIL, PASS
from whybox.results.explanation import Explanation

AGREEMENT = ("spearman_abs", "spearman", "cosine", "top_k")


def compare(
    model: Any,
    X: Any,
    explainers: Sources,
    *,
    background: Any = None,
    background_weights: Any = None,
    y: Any = None,
    output: str = "auto",
    target: Any = None,
    categorical: Sequence[Hashable] = (),
    n_rows: int | None = 100,
    metrics: Sequence[str] = METRICS,
    hidings: Sequence[str] = HIDINGS,
    draws: int = DRAWS,
    measures: Mapping[str, Callable[[Any, Any, Floats], Any]] | None = None,
    lower_is_better: Sequence[str] = (),
    seed: int = 0,
    n_jobs: int | None = None,
) -> Comparison:
    """Rank explainers by faithfulness, and measure their agreement, stability and runtime.

    This signs nothing off: wrong values can beat chance too. For that, use `audit`.

    Args:
        model: A fitted estimator, pipeline or booster, or a function from a table to scores.
        X: The rows to explain.
        explainers: By name: methods, functions or attributions, as in `audit`.
        background: The rows that stand in for hidden features, and that explainers are given.
            It is required; `background=X` uses the rows themselves.
        background_weights: How much each row of the background counts.
        y: The true labels of `X`, for the "absolute" metrics. Without them, those measure R²
            against the model's own output.
        output: The scale, as in `explain`.
        target: The class, as in `explain`.
        categorical: Columns of numbers that have no order.
        n_rows: How many rows to judge, drawn at random. None for all.
        metrics: Among "deletion", "preservation", and "keep_" or "remove_" with "positive",
            "negative" or "absolute".
        hidings: How the keep and remove metrics hide features: "mask", "resample", "impute".
        draws: How many background rows "resample" averages over.
        measures: By name, more functions from `(model, X, values)` to a score for each row.
        lower_is_better: Those of `measures` for which that holds.
        seed: Fixes every random choice.
        n_jobs: Threads for whybox's own methods.

    Returns:
        Each explainer's scores, and tests of which differences are real.

    Examples:
        >>> import numpy as np, whybox as wb
        >>> X, weights = np.random.default_rng(0).normal(size=(30, 4)), np.array([4, 3, 2, 1])
        >>> files = {"right": X * weights, "flipped": -X * weights}
        >>> wb.compare(lambda x: x @ weights, X, files, background=X).headline
        'right ranks features most faithfully: it loses the fewest tests against the others.'
    """
    explainers = named(explainers, [RANDOM])
    own = check_measures(measures, lower_is_better)
    sample = DrawnRows.draw(X, n_rows, seed)
    background, weights = as_background(background, background_weights)
    options = Options(output, target, categorical, seed, n_jobs, weights=weights)
    scored = ScoredRows.of(model, sample, background, options)
    remove = Remover(scored, y, metrics, hidings, draws)
    runs, errors = _runs(explainers, scored)
    values = {name: run.values for name, run in runs.items()}
    noise = np.random.default_rng([seed, 1]).normal(size=scored.table.matrix.shape)
    removals, tables = {}, {}
    for name, each in (values | {RANDOM: noise}).items():
        removals[name] = remove(each)
        more = {key: _measured(key, fn, each, scored) for key, fn in (measures or {}).items()}
        tables[name] = removals[name].scores.reset_index(drop=True).assign(**more)
    merits = {name: oriented(table, own) for name, table in tables.items()}
    scores = _stacked(tables)
    scores.insert(1, "row", np.tile(sample.labels_at(sample.places), len(tables)))
    tests = _tests(merits)
    lines = {name: _verdict(name, runs[name], merits, tests, own) for name in runs}
    lines |= {n: {"verdict": "error", "reason": str(e).rstrip(".")} for n, e in errors.items()}
    return Comparison(
        scores=scores,
        summary=summarise(scores, ["explainer"], "metric"),
        verdicts=_by_explainer(lines).loc[list(explainers)],
        rows=sample.rows(),
        notes=_notes(scored, runs, y),
        measures=own,
        curves=_stacked({name: removal.curves for name, removal in removals.items()}),
        tests=tests,
        agreement=_agreement(values),
        properties=_by_explainer({name: run.properties() for name, run in runs.items()}),
        output=scored.describe(),
    )


def _runs(
    explainers: Mapping[str, Any], scored: ScoredRows
) -> tuple[dict[str, Run], dict[str, WhyboxError]]:
    runs, errors = {}, {}
    for name, source in explainers.items():
        try:
            runs[name] = Run.of(name, source, scored)
        except WhyboxError as error:
            if is_fatal(error, source):
                raise
            errors[name] = error
    if not runs:
        raise next(iter(errors.values()))
    return runs, errors


def _measured(name: str, measure: Callable[..., Any], values: Floats, scored: ScoredRows) -> Floats:
    scores = np.empty(len(values))
    for places, part in by_function(scored):
        scores[places] = scores_of(name, measure, judged_model(part), part.rows, values[places])
    return scores


def _stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["explainer", None]).reset_index(0).reset_index(drop=True)


def _by_explainer(lines: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(lines, orient="index").rename_axis("explainer")


def _lead(first: pd.DataFrame, second: pd.DataFrame) -> Floats:
    """(rows, metrics): by how much `first` is better."""
    lead = first.to_numpy() - second.to_numpy()
    return np.where(np.abs(lead) <= ROUNDING * first.abs().mean().to_numpy(), 0, lead)


def _tests(merits: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Paired t-tests over rows, with Benjamini and Hochberg's correction across them all."""
    lines = []
    for first, second in combinations(merits, 2):
        leads = _lead(merits[first], merits[second])
        for metric, lead in zip(merits[first].columns, leads.T, strict=True):
            difference, p_value, _ = paired_t_test(lead, np.zeros(len(lead)))
            lines.append((metric, first, second, difference, p_value))
    tests = pd.DataFrame(lines, columns=["metric", "first", "second", "difference", "p_value"])
    # Tests against the baseline are nearly all significant, and would loosen the others.
    families = tests["p_value"].fillna(1).groupby(tests["second"] == RANDOM)
    tests["p_adjusted"] = families.transform(false_discovery_control)
    better = tests["first"].where(tests["difference"] > 0, tests["second"])
    return tests.assign(winner=better.where(tests["p_adjusted"] < ALPHA, ""))


def _verdict(
    name: str,
    run: Run,
    merits: Mapping[str, pd.DataFrame],
    tests: pd.DataFrame,
    own: Mapping[str, bool],
) -> dict[str, Any]:
    main = [metric for metric in METRICS if metric in merits[name]]
    # One row's share of an accuracy is mostly the luck of its label.
    by_row = [metric for metric in main if not metric.endswith("absolute")] or main
    leads = _lead(merits[name][by_row], merits[RANDOM][by_row])
    score = (leads > 0).sum() / max(1, int(np.count_nonzero(leads)))  # an undefined row is lost
    decided = tests[tests["metric"].isin([*main, *own]) & (tests["second"] != RANDOM)]
    winners = decided["winner"][(decided["first"] == name) | (decided["second"] == name)]
    reason = f"it beats a random order in only {score:.0%} of the cases that differ; chance is 50%"
    return {
        "score": score,
        "verdict": BEATS if score >= PASS else UNCLEAR if score > FAIL else NO_BETTER,
        "reason": "" if score >= PASS else reason,
        "wins": (winners == name).sum(),
        "losses": (~winners.isin([name, ""])).sum(),
        "identity": run.identity,
        "lipschitz": run.lipschitz,
        "seconds": run.seconds,
    }


def _agreement(values: Mapping[str, Floats]) -> pd.DataFrame:
    lines = [
        (first, second, name, *mean_interval(MEASURES[name](values[first], values[second])))
        for first, second in combinations(values, 2)
        for name in AGREEMENT
    ]
    return pd.DataFrame(lines, columns=["first", "second", "measure", *Interval._fields])


def _explains(given: Explanation, scored: ScoredRows) -> bool:
    """Whether an explanation is on the judged scale, and has the judged classes."""
    classes = {scored.model.outputs.labels[place] for place in scored.chosen}
    same_classes = given.targets is None or classes <= set(given.targets.tolist())
    return given.output == scored.model.output and same_classes


def _notes(scored: ScoredRows, runs: Mapping[str, Run], y: Any) -> tuple[str, ...]:
    notes = [
        f"Judged on the {scored.describe()}, on {len(scored.table):,} rows, which were compared "
        f"with {scored.compared_with()}.",
        "A comparison ranks explainers, and does not show that any is right: an audit does that.",
    ]
    if y is None:
        notes.append("With no labels, the absolute metrics are R² against the model's own output.")
    for name, run in runs.items():
        given = run.explanation
        if given is not None and not _explains(given, scored):
            notes.append(f"{name} explains the {given.describe_output()} instead.")
        if undefined := (~np.isfinite(run.values)).any(axis=1).sum():
            notes.append(f"{name} has missing values in {undefined:,} rows, which count as lost.")
    return tuple(notes)
