"""Explainers side by side on a real model, where no truth is known."""

import time
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from whybox.core.arrays import Floats
from whybox.evaluation.hiding import DRAWS, HIDINGS
from whybox.evaluation.removal import METRICS, Remover, oriented
from whybox.evaluation.results import PASS, RANDOM, Comparison, grade
from whybox.evaluation.similarity import MEASURES
from whybox.evaluation.sources import Sources, attributions, is_precomputed, named
from whybox.evaluation.statistics import ALPHA, Interval, mean_interval, paired_t_test, summarise
from whybox.evaluation.subject import Options, Sample, Subject
from whybox.results.explanation import Explanation
from whybox.results.record import PROPERTIES

REPEATED_ROWS = 10  # explained again, to measure identity
ROUNDING = 1e-9  # a smaller relative difference is no difference
AGREEMENT = ("spearman_abs", "spearman", "cosine", "top_k")


def compare(
    model: Any,
    X: Any,
    explainers: Sources,
    *,
    background: Any = None,
    y: Any = None,
    output: str = "auto",
    target: Any = None,
    categorical: Sequence[Hashable] = (),
    n_rows: int | None = 100,
    metrics: Sequence[str] = METRICS,
    hidings: Sequence[str] = HIDINGS,
    draws: int = DRAWS,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Comparison:
    """Measure faithfulness, agreement, identity and runtime, and test which differences are real.

    Args:
        model: A fitted estimator, pipeline or booster, or a function from a table to scores.
        X: The rows to explain.
        explainers: By name, any of: a method or its settings; a function of
            `(model, X, background)` or `(model, X)`, in which `model(rows)` is the function to
            explain; or attributions for all rows of `X` (an array, a frame, or a whybox or shap
            Explanation).
        background: The rows that stand in for hidden features, and that explainers are given.
            `X` by default.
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
        seed: Fixes every random choice.
        n_jobs: Threads for whybox's own methods.
    """
    explainers = named(explainers, [RANDOM])
    sample = Sample.draw(X, n_rows, seed)
    options = Options(output, target, categorical, seed, n_jobs)
    subject = Subject.of(model, sample, X if background is None else background, options)
    remove = Remover(subject, y, metrics, hidings, draws)
    runs = {name: Run.of(name, source, subject) for name, source in explainers.items()}
    values = {name: run.values for name, run in runs.items()}
    noise = np.random.default_rng([seed, 1]).normal(size=subject.table.matrix.shape)
    removals = {name: remove(each) for name, each in (values | {RANDOM: noise}).items()}
    merits = {name: oriented(removal.scores) for name, removal in removals.items()}
    scores = _stacked({n: r.scores.reset_index(drop=True) for n, r in removals.items()})
    scores.insert(1, "row", np.tile(sample.index.to_numpy(), len(removals)))
    tests = _tests(merits)
    return Comparison(
        scores=scores,
        summary=summarise(scores, ["explainer"], "metric"),
        verdicts=_by_explainer({name: _verdict(name, runs[name], merits, tests) for name in runs}),
        rows=sample.rows(),
        notes=_notes(subject, runs, y),
        curves=_stacked({name: removal.curves for name, removal in removals.items()}),
        tests=tests,
        agreement=_agreement(values),
        properties=_by_explainer({name: run.properties() for name, run in runs.items()}),
        output=subject.describe(),
    )


@dataclass(frozen=True, eq=False)
class Run:
    values: Floats
    explanation: Explanation | None
    seconds: float = np.nan  # set-up included
    identity: float = np.nan  # the share of rows that get the same values whenever they are given

    @classmethod
    def of(cls, name: str, source: Any, subject: Subject) -> "Run":
        if is_precomputed(source):
            return cls(*attributions(name, source, subject))
        # Repeating comes first, so that imports and compilation are not timed.
        count = min(REPEATED_ROWS, len(subject.table))
        again, _ = attributions(name, source, subject.take(np.tile(np.arange(count)[::-1], 2)))
        start = time.perf_counter()
        values, explanation = attributions(name, source, subject)
        seconds = time.perf_counter() - start
        gaps = np.abs(again.reshape(2, count, -1)[:, ::-1] - values[:count]).max(axis=(0, 2))
        same = gaps <= ROUNDING * np.abs(values[:count]).max(axis=1)
        return cls(values, explanation, seconds, same.mean())

    def properties(self) -> dict[str, str]:
        if self.explanation is None:
            return dict.fromkeys(PROPERTIES, "not declared")
        return self.explanation.record.declaration.properties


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
    name: str, run: Run, merits: Mapping[str, pd.DataFrame], tests: pd.DataFrame
) -> dict[str, Any]:
    main = [metric for metric in METRICS if metric in merits[name]]
    # One row's share of an accuracy is mostly the luck of its label.
    by_row = [metric for metric in main if not metric.endswith("absolute")] or main
    leads = _lead(merits[name][by_row], merits[RANDOM][by_row])
    score = (leads > 0).sum() / max(1, int(np.count_nonzero(leads)))  # an undefined row is lost
    decided = tests[tests["metric"].isin(main) & (tests["second"] != RANDOM)]
    winners = decided["winner"][(decided["first"] == name) | (decided["second"] == name)]
    reason = f"it beats a random order in only {score:.0%} of the cases that differ; chance is 50%"
    return {
        "score": score,
        "verdict": grade(score),
        "reason": "" if score >= PASS else reason,
        "wins": (winners == name).sum(),
        "losses": (~winners.isin([name, ""])).sum(),
        "identity": run.identity,
        "seconds": run.seconds,
    }


def _agreement(values: Mapping[str, Floats]) -> pd.DataFrame:
    lines = [
        (first, second, name, *mean_interval(MEASURES[name](values[first], values[second])))
        for first, second in combinations(values, 2)
        for name in AGREEMENT
    ]
    return pd.DataFrame(lines, columns=["first", "second", "measure", *Interval._fields])


def _explains(given: Explanation, subject: Subject) -> bool:
    """Whether an explanation is on the judged scale, and has the judged classes."""
    classes = {subject.model.outputs.labels[place] for place in subject.chosen}
    same_classes = given.targets is None or classes <= set(given.targets.tolist())
    return given.output == subject.model.output and same_classes


def _notes(subject: Subject, runs: Mapping[str, Run], y: Any) -> tuple[str, ...]:
    notes = [f"Judged on the {subject.describe()}, on {len(subject.table):,} rows."]
    if y is None:
        notes.append("With no labels, the absolute metrics are R² against the model's own output.")
    for name, run in runs.items():
        given = run.explanation
        if given is not None and not _explains(given, subject):
            notes.append(f"{name} explains the {given.describe_output()} instead.")
        if undefined := (~np.isfinite(run.values)).any(axis=1).sum():
            notes.append(f"{name} has missing values in {undefined:,} rows, which count as lost.")
    return tuple(notes)
