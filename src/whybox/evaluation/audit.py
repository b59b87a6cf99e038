"""Explainers against a known truth: Algorithm 1 of Rahnama et al., and a tier of tree models."""

import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats
from whybox.core.errors import InputError, UnsupportedModelError, listed
from whybox.evaluation.checks import lowest, run_checks, weakness
from whybox.evaluation.models import fit_models, named_models, needs_fitting, plain
from whybox.evaluation.results import BASELINES, PASS, Audit, grade
from whybox.evaluation.similarity import MEASURES, Measure, cosine
from whybox.evaluation.sources import Sources, attributions, is_precomputed, named
from whybox.evaluation.statistics import summarise
from whybox.evaluation.subject import Options, Sample, Subject
from whybox.evaluation.truths import Truths, without_rounding

DEFAULT_METHODS = ("kernel", "lime", "lpi")


def audit(
    X: Any,
    y: Any = None,
    explainers: Sources | None = None,
    *,
    models: Any = None,
    background: Any = None,
    categorical: Sequence[Hashable] = (),
    n_rows: int | None = 100,
    truths: Mapping[str, Any] | None = None,
    measures: Mapping[str, Measure] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Audit:
    """Run explainers on models whose true attributions are known, and give a verdict on each.

    Args:
        X: A table; it may hold text, dates and missing values.
        y: The labels to fit models on. Not needed if all `models` are fitted.
        explainers: By name, any of: a method or its settings; a function of
            `(model, X, background)` or `(model, X)`, in which `model(rows)` is the function to
            explain and `model` is otherwise the estimator; or, with a single model, attributions
            for all rows of `X` (an array, a frame, or a whybox or shap Explanation).
            By default "kernel", "lime" and "lpi".
        models: "linear", "logistic", "naive_bayes", "trees", or an additive or tree estimator; a
            list of these; or a mapping from names. By default all the named ones that suit `y`.
            Where any needs fitting, a quarter of the rows is held out to be explained.
        background: The rows that the truth is centred on, and that explainers are given.
            By default the audited rows; `X` if all models are fitted.
        categorical: Columns of numbers that have no order.
        n_rows: How many rows to audit, drawn at random. None for all.
        truths: By name, your own truths, in any form that an explainer may take.
        measures: By name, more functions from (values, truth) to a score for each row.
        seed: Fixes every random choice.
        n_jobs: Threads for whybox's own methods.
    """
    explainers = named(DEFAULT_METHODS if explainers is None else explainers, BASELINES)
    models = named_models(models)
    if len(models) != 1 and (given := [n for n, e in explainers.items() if is_precomputed(e)]):
        raise InputError(
            f"The attributions {listed(given)} explain one model. Give that model as models=, "
            "or give the explainer as a function."
        )
    sample = Sample.draw(X, n_rows, seed)
    if not models or any(map(needs_fitting, models.values())):
        if all(isinstance(model, str) for model in models.values()):
            sample, background = plain(sample, background, categorical)
            categorical = ()
        models, sample = fit_models(models, sample, y, seed)
        X = sample.rows()
    background = X if background is None else background
    options = Options(categorical=categorical, seed=seed, n_jobs=n_jobs)
    record = Record({**MEASURES, **(measures or {})})
    for name, model in models.items():
        subject = Subject.of(model, sample, background, options).against_runner_up()
        record.add(name, subject, explainers, Truths.of(name, subject, truths))
    scores, checks = record.tables(list(explainers))
    return Audit(
        scores=scores,
        summary=summarise(scores, ["model", "explainer", "truth"], "measure"),
        verdicts=_verdicts(checks).loc[list(explainers)],
        rows=sample.rows(),
        notes=tuple(record.notes),
        checks=checks.drop(columns="reason"),
        models=models,
        background=background,
    )


@dataclass
class Record:
    """Gathers the lines of an audit's tables, a model at a time."""

    measures: Mapping[str, Measure]
    scores: list[pd.DataFrame] = field(default_factory=list)
    checks: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    refusals: dict[str, UnsupportedModelError] = field(default_factory=dict)

    def add(
        self, model: str, subject: Subject, explainers: Mapping[str, Any], truths: Truths
    ) -> None:
        rows = len(subject.table)
        self.notes.append(f"{model}: the {subject.describe()}, on {rows:,} rows.")
        if not truths.main.any():
            self.notes.append(f"{model} uses no feature, so no explainer is judged on it.")
            return
        found = {}
        for name, values, seconds in self._run(model, subject, explainers):
            found[name] = values
            line = {"model": model, "explainer": name, **_against_nearest(values, truths)}
            self.checks.append({**line, "seconds": seconds})
        for name, values in (found | truths.baselines(subject)).items():
            for kind, truth in truths.by_name.items():
                keys = {"model": model, "explainer": name, "truth": kind}
                scores = {key: measure(values, truth) for key, measure in self.measures.items()}
                self.scores.append(pd.DataFrame({**keys, "row": subject.sample.index, **scores}))

    def tables(self, explainers: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The scores and the checks. No explainer may go unjudged."""
        judged = {line["explainer"] for line in self.checks}
        for name in (name for name in explainers if name not in judged):
            raise self.refusals.get(name) or InputError(
                "No model's output varies between these rows and the background, so there is "
                "nothing to explain. Give more rows, or columns that vary."
            )
        return pd.concat(self.scores, ignore_index=True), pd.DataFrame(self.checks)

    def _run(
        self, model: str, subject: Subject, explainers: Mapping[str, Any]
    ) -> Iterator[tuple[str, Floats, float]]:
        for name, source in explainers.items():
            start = time.perf_counter()
            try:
                values, _ = attributions(name, source, subject)
            except UnsupportedModelError as refusal:
                self.refusals[name] = refusal
                self.notes.append(f"{name} was not judged on {model}: {refusal}")
                continue
            seconds = np.nan if is_precomputed(source) else time.perf_counter() - start
            yield name, without_rounding(values), seconds


def _against_nearest(values: Floats, truths: Truths) -> dict[str, Any]:
    """Centred and uncentred terms are both right, so the one that an explainer aims at counts."""
    known = truths.by_name
    checks = {kind: run_checks(values, truth, truths.idle) for kind, truth in known.items()}
    passing = [kind for kind in checks if lowest(checks[kind]) >= PASS]
    # By absolute cosine, so that a wrong sign or scale does not hide where the values come from.
    kind = max(reversed(passing or known), key=lambda k: np.nansum(abs(cosine(values, known[k]))))
    score = lowest(checks[kind])
    reason = "" if passing else weakness(checks[kind], values, known[kind])
    verdict = {"score": score, "verdict": grade(score), "reason": reason}
    return {"truth": kind, **checks[kind], **verdict}


def _verdicts(checks: pd.DataFrame) -> pd.DataFrame:
    worst = checks.sort_values("score", kind="stable").drop_duplicates("explainer")
    worst = worst.set_index("explainer")
    reasons = ("on " + worst["model"] + ", " + worst["reason"]).where(worst["reason"] != "", "")
    return worst[["score", "verdict"]].assign(reason=reasons)
