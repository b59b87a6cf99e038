"""An audit's tables, filled by hearing each explainer on each model."""

import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.containers import has_names, to_pandas
from whybox.core.errors import InputError, UnsupportedModelError, WhyboxError, listed
from whybox.evaluation.checks import baselines, run_checks, without_rounding
from whybox.evaluation.claims import Claim
from whybox.evaluation.given import Given, read_file
from whybox.evaluation.hearing import Hearing
from whybox.evaluation.judging import judge_ranking, judge_reasons, judge_values
from whybox.evaluation.results import scores_of
from whybox.evaluation.scored_rows import DrawnRows, Options, ScoredRows
from whybox.evaluation.similarity import Measure
from whybox.evaluation.sources import attributions, is_fatal, is_precomputed
from whybox.evaluation.top_reasons import read_reasons, top_of
from whybox.evaluation.truths import Truths
from whybox.evaluation.verdict import COLUMNS, Verdict
from whybox.results.explanation import Explanation


@dataclass(frozen=True, eq=False)
class Bench:
    """One model and its rows, on which each explainer is heard in turn."""

    model: Any
    sample: DrawnRows
    background: Any
    options: Options
    own_truths: Mapping[str, Any]
    own_rows: bool
    cache: dict[Hashable, Any] = field(default_factory=dict)

    def hearing(self, name: str, source: Any, claim: Claim) -> Hearing:
        claim = claim.completed(source if isinstance(source, Explanation) else None)
        output, is_file = claim.output or "auto", is_precomputed(source)
        options = replace(self.options, output=output, target=claim.target, groups=claim.groups)
        scored = ScoredRows.of(self.model, self.sample, self.background, options, is_file)
        truths = Truths(scored.against_runner_up(), self.own_truths, self.cache)
        return Hearing(name, claim, truths, is_file, self.own_rows)


def _judge(h: Hearing, source: Any) -> tuple[Verdict, float]:
    """Also the seconds that the explainer took."""
    if not h.is_file:
        start = time.perf_counter()
        given = attributions(h.name, source, h.scored)
        seconds = time.perf_counter() - start
        return _judge_given(h, given), seconds
    if (reasons := read_reasons(h.name, source, h.scored, h.claim.kind == "reasons")) is not None:
        named, read = reasons
        found = judge_reasons(replace(h, claim=replace(h.claim, kind="reasons")), named)
    else:
        found = _judge_file(h, read_file(h.name, source, h.scored, np.arange(h.total)))
        read = list(h.scored.players.names)
    # A verdict on some columns must not be taken for one on the whole file.
    labels = list(map(str, to_pandas(source).columns)) if has_names(source) else []
    if set(read) < set(labels):
        left = listed(label for label in labels if label not in read)
        found = replace(found, evidence=f"{found.evidence} Columns that were not judged: {left}.")
    return found, np.nan


def _judge_file(h: Hearing, given: Given) -> Verdict:
    if given.values.ndim == 2 or given.values.shape[2] == 1:
        return _judge_given(h, given[:, :, 0] if given.values.ndim == 3 else given)
    outputs = h.scored.model.outputs
    targets = outputs.labels[::-1] if h.claim.target is None else [h.claim.target]
    by_class = [_judge_given(_about(h, t), given[:, :, outputs.position(t)]) for t in targets]
    return min(by_class, key=lambda each: round(each.score, 6))


def _about(h: Hearing, target: Any) -> Hearing:
    chosen = np.full(len(h.sample), h.scored.model.outputs.position(target))
    truths = replace(h.truths, scored=replace(h.scored, chosen=chosen, rivals=None))
    return replace(h, claim=replace(h.claim, target=target), truths=truths)


def _judge_given(h: Hearing, given: Given) -> Verdict:
    h = replace(h, claim=h.claim.completed(given.explanation), explanation=given.explanation)
    if h.claim.kind == "reasons":  # values for the reasons, and zeros or blanks elsewhere
        values = np.nan_to_num(given.values)
        least = 1e-4 * float(np.median(np.abs(values).max(axis=1)))
        most = int((np.abs(values) > least).sum(axis=1).max())
        reasons = top_of(np.abs(values), max(most, 1), least)
        return judge_reasons(h, reasons, replace(given, values=values))
    return (judge_ranking if h.claim.kind == "ranking" else judge_values)(h, given)


@dataclass
class Ledger:
    """Gathers the lines of an audit's tables, a model at a time."""

    measures: Mapping[str, Measure]
    lines: list[dict[str, Any]] = field(default_factory=list)
    scores: list[pd.DataFrame] = field(default_factory=list)
    faults: list[pd.DataFrame] = field(default_factory=list)
    features: list[pd.DataFrame] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: dict[str, WhyboxError] = field(default_factory=dict)

    def add(
        self, model: str, bench: Bench, explainers: Mapping[str, Any], claims: Mapping[str, Claim]
    ) -> None:
        first = None
        for name, source in explainers.items():
            keys, h = {"model": model, "explainer": name}, bench.hearing(name, source, claims[name])
            try:
                found, seconds = _judge(h, source)
            except WhyboxError as error:
                if is_fatal(error, source):
                    raise
                self.errors[name] = error
                if isinstance(error, UnsupportedModelError):
                    self.notes.append(f"{name} was not judged on {model}: {error}")
                else:
                    self._failed(model, name)
                continue
            if not h.is_file and found.truths and not any(map(np.any, found.truths.values())):
                self.notes.append(f"{model} uses no feature, so {name} is not judged on it.")
                continue
            line = keys | found.line() | {"truth": found.truth, "seconds": seconds}
            self.faults.append(found.faults.assign(**keys))
            self.features += [] if found.features is None else [found.features.assign(**keys)]
            if found.values is not None:
                line |= run_checks(without_rounding(found.values), found.truths[found.truth])
                self._score(keys, found.values, found, bench.sample)
                first = first or (found, h)
            self.lines.append(line)
        if first is not None:
            found, h = first
            main = list(found.truths.values())[-1]
            for name, values in baselines(
                main, h.inputs(h.sample)(slice(None)), bench.options.seed
            ).items():
                self._score({"model": model, "explainer": name}, values, found, bench.sample)

    def checks(self, explainers: list[str]) -> pd.DataFrame:
        """No explainer may go unjudged, and if all raised errors there is nothing to report."""
        if self.errors and all(line["verdict"] == "error" for line in self.lines):
            raise next(iter(self.errors.values()))
        for name in sorted(set(explainers) - {line["explainer"] for line in self.lines}):
            if name not in self.errors:
                raise InputError(
                    "No model's output varies between these rows and the background, so there is "
                    "nothing to explain. Give more rows, or columns that vary."
                )
            self._failed("", name)
        checks = ["model", "explainer", "truth", "ranking", "direction", "scale", "coverage"]
        return pd.DataFrame(self.lines, columns=[*checks, *COLUMNS, "seconds"])

    def _failed(self, model: str, name: str) -> None:
        found = Verdict("error", reason=str(self.errors[name]).rstrip("."))
        self.lines.append({"model": model, "explainer": name} | found.line())

    def _score(self, keys: dict[str, str], values: Any, found: Verdict, sample: DrawnRows) -> None:
        rows = sample.labels_at(sample.places)
        for kind, truth in found.truths.items():
            both = without_rounding(values), without_rounding(truth)
            scores = {name: scores_of(name, each, *both) for name, each in self.measures.items()}
            self.scores.append(pd.DataFrame({**keys, "truth": kind, "row": rows, **scores}))


def joined(tables: list[pd.DataFrame], first: list[str]) -> pd.DataFrame:
    table = pd.concat([*filter(len, tables)] or [pd.DataFrame(columns=first)], ignore_index=True)
    return table[[*first, *table.columns.drop(first)]]


def lowest_verdicts(checks: pd.DataFrame) -> pd.DataFrame:
    """Each explainer's lowest, on any model."""
    worst = checks.sort_values("score", kind="stable", na_position="first")
    worst = worst.drop_duplicates("explainer").set_index("explainer")
    if checks["model"].nunique() > 1:
        told = (worst["reason"] != "") & (worst["model"] != "")
        worst.loc[told, "reason"] = "on " + worst["model"] + ", " + worst["reason"]
    return worst[["score", "verdict", *COLUMNS[2:], "model"]]
