"""What `audit` and `compare` return."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats
from whybox.core.errors import InputError, listed
from whybox.evaluation.removal import METRICS, oriented
from whybox.evaluation.statistics import Ranking, friedman
from whybox.evaluation.verdict import PASS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LOWER_IS_BETTER = ("euclidean", "relative_error", "preservation")
BEATS, UNCLEAR, NO_BETTER = "beats chance", "barely beats chance", "does not beat chance"
VERBS = {"pass": "passes", "warn": "is doubtful", "fail": "fails", "error": "could not be judged"}


def check_threshold(fail_under: float) -> None:
    if not -1 <= fail_under <= 1:
        raise InputError(f"No score can be held to {fail_under}. Give a number from -1 to 1.")


def check_measures(measures: Mapping[str, Any] | None, lower: Sequence[str]) -> dict[str, bool]:
    """The caller's measures, and for each whether higher is better."""
    names, lower = list(measures or {}), [lower] if isinstance(lower, str) else lower
    if unknown := [name for name in lower if name not in names]:
        raise InputError(f"lower_is_better names {listed(unknown)}. Give it in measures too.")
    if taken := [n for n in names if n in ("model", "explainer", "truth", "row", *METRICS)]:
        raise InputError(f"{listed(taken)} is the name of another column. Rename the measure.")
    return {name: name not in lower for name in names}


def scores_of(name: str, measure: Callable[..., Any], *arguments: Any) -> Floats:
    """What a measure gives. Its last argument has a row for each row."""
    scores = np.asarray(measure(*arguments), np.float64)
    if scores.shape != arguments[-1].shape[:1]:
        raise InputError(f"The measure {name!r} gave shape {scores.shape}. Give one score a row.")
    return scores


@dataclass(frozen=True, eq=False, repr=False)
class Judgement(ABC):
    scores: pd.DataFrame  # for each row of the sample; baselines included
    summary: pd.DataFrame  # their means, 95% intervals, and counts of undefined scores
    verdicts: pd.DataFrame  # by explainer: score, verdict, reason and more
    rows: Any  # the sample
    notes: tuple[str, ...]
    measures: Mapping[str, bool]  # the caller's own, and whether higher is better
    keys: ClassVar[list[str]]  # the columns of `scores` that set one table of rows apart

    @property
    def passed(self) -> bool:
        """Whether every explainer scored at least 0.7."""
        return not self.failing()

    def failing(self, fail_under: float = PASS) -> list[str]:
        """The explainers that raised an error, or did not reach a score of `fail_under`."""
        check_threshold(fail_under)
        # Rounded, so that an exact explainer reaches 1.
        reached = self.verdicts["score"].round(6) >= fail_under
        return list(self.verdicts.index[~reached | (self.verdicts.get("at_fault", 0) > 0)])

    @property
    def finding(self) -> str:
        """The verdicts in plain words."""
        return " ".join(f"{name} {verb}{rest}" for name, verb, rest in self.sentences())

    def save(self, path: str | PathLike[str]) -> None:
        """Write one zip file of Parquet tables, which `whybox.load` reads. Models are left out."""
        from whybox.evaluation.storage import save_judgement

        save_judgement(self, path)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        from whybox.report.evaluation_page import contents
        from whybox.report.html import write_page

        write_page("evaluation.html", contents(self), path)

    def _repr_html_(self) -> str:
        from whybox.report.html import render

        return render("evaluation_cell.html", {"result": self})

    def __repr__(self) -> str:
        tables = [
            f"{title}\n{table.to_string(float_format='{:.3f}'.format, na_rep='-')}"
            for title, table in self.tables().items()
        ]
        sentences = "\n".join(f"{name} {verb}{rest}" for name, verb, rest in self.sentences())
        return "\n\n".join([self.headline, sentences, *tables, "\n".join(self.notes)]).strip()

    @property
    @abstractmethod
    def headline(self) -> str:
        """The result in one sentence."""

    @abstractmethod
    def sentences(self) -> list[tuple[str, str, str]]:
        """For each explainer: its name, its verdict as a verb, and the rest of the finding."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """The main figures, laid out for reading, by title."""

    @abstractmethod
    def ranking(self) -> Ranking:
        """Which explainers and baselines differ significantly in rank."""

    def higher_is_better(self, measure: str) -> bool:
        known = self.scores.columns.drop([*self.keys, "explainer", "row"])
        if measure not in known:
            raise InputError(f"The measure {measure!r} is unknown. Choose {listed(known, 30)}.")
        return self.measures.get(measure, measure not in LOWER_IS_BETTER)

    def _ranking(self, scores: pd.DataFrame, measure: str) -> Ranking:
        sign, keys = 1 if self.higher_is_better(measure) else -1, self.keys[:1]
        place = scores.groupby([*keys, "explainer"]).cumcount()
        by_explainer = scores.set_index([*keys, place, "explainer"])[measure].unstack()
        return friedman(sign * by_explainer.dropna(axis=1, how="all"))

    def _own_tables(self, column: str) -> dict[str, pd.DataFrame]:
        return {
            f"{name} ({'higher' if higher else 'lower'} is better)": _spread(
                self.summary[self.summary[column] == name], self.keys or [column]
            )
            for name, higher in self.measures.items()
        }


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Judgement):
    """Explainers against known truths. An explainer's verdict is its lowest on any model."""

    checks: pd.DataFrame  # the verdicts by model and explainer, with four summaries
    faults: pd.DataFrame  # every row at fault, with its worst feature
    features: pd.DataFrame  # each feature's mean true size, mean error and fault
    models: Mapping[str, Any]  # fitted; None once saved and loaded
    background: Any
    keys: ClassVar[list[str]] = ["model", "truth"]

    @property
    def headline(self) -> str:
        total, failing = len(self.verdicts), len(self.failing())
        if total == 1:
            return f"The explainer {'does not pass' if failing else 'passes'} the audit."
        if failing:
            return f"{failing} of {total} explainers {'does' if failing == 1 else 'do'} not pass."
        return f"{'Both' if total == 2 else f'All {total}'} explainers pass the audit."

    def sentences(self) -> list[tuple[str, str, str]]:
        found = []
        for name, line in self.verdicts.iterrows():
            rest = f": {line['reason']}." if line["reason"] else "."
            rest += f" Judged as {line['claim']}. {line['evidence']}" if line["claim"] else ""
            if line["other_reasons"] > 0:
                rest += f" Rows that would get other top reasons: {line['other_reasons']:,.0f}."
            found.append((str(name), VERBS[line["verdict"]], rest))
        return found

    def tables(self) -> dict[str, pd.DataFrame]:
        figures = ["verdict", "score", "low", "high", "checked", "at_fault"]
        tables = {"Verdicts": self.checks.set_index(["model", "explainer"])[figures]}
        if len(accuracy := self.summary[self.summary["measure"] == "spearman_abs"]):
            tables["Rank correlation of sizes with each truth"] = _spread(accuracy, self.keys)
        return tables | self._own_tables("measure")

    def ranking(self, measure: str = "spearman_abs") -> Ranking:
        """Friedman and Nemenyi over rows and models, on a measure against the last truth."""
        scores = self.scores
        last = scores.groupby(["model", "explainer"])["truth"].transform("last")
        return self._ranking(scores[scores["truth"] == last], measure)

    def plot(
        self, kind: str = "box", *, measure: str = "spearman_abs", ax: "Axes | None" = None
    ) -> "Axes":
        """Draw each row's score as a "box" plot, or the critical difference of "ranks"."""
        from whybox.report.evaluation_plots import plot_audit

        return plot_audit(self, kind, measure, ax)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Judgement):
    """Explainers side by side. A score is the share of cases won against a random order.

    That ranks them, and `passed` is a gate for beating chance. Only `audit` can sign values off.
    """

    curves: pd.DataFrame  # explainer, metric, fraction, value
    tests: pd.DataFrame  # paired t-tests, for each metric and pair of explainers
    agreement: pd.DataFrame  # the similarity of each pair of explainers
    properties: pd.DataFrame  # by explainer: declared, not measured
    output: str  # the function explained, in words
    keys: ClassVar[list[str]] = []

    @property
    def headline(self) -> str:
        losses = self.verdicts["losses"].dropna()
        if len(losses) == 1:
            return f"{losses.index[0]} {self.verdicts['verdict'][losses.index[0]]}."
        leaders = losses.index[losses == losses.min()]
        if len(leaders) == len(losses):
            return "No explainer is significantly more faithful overall."
        ranks, loses = ("ranks", "it loses") if len(leaders) == 1 else ("rank", "they lose")
        lead = f"{' and '.join(leaders)} {ranks} features most faithfully"
        return f"{lead}: {loses} the fewest tests against the others."

    @property
    def finding(self) -> str:
        """Who leads, and how each does against chance, in plain words."""
        return f"{self.headline} {super().finding}"

    def sentences(self) -> list[tuple[str, str, str]]:
        wins = ": it wins {:.0%} of the cases against a random order."
        return [
            (str(name), VERBS["error"], f": {line['reason']}.")
            if line["verdict"] == "error"
            else (str(name), line["verdict"], wins.format(line["score"]))
            for name, line in self.verdicts.iterrows()
        ]

    def tables(self) -> dict[str, pd.DataFrame]:
        main = self.summary[self.summary["metric"].isin(METRICS)]
        tables = {
            "Explainers": self.verdicts.drop(columns=["verdict", "reason"]),
            "Faithfulness (higher is better, except preservation)": _spread(main, ["metric"]),
        }
        if len(self.agreement):
            tables["Agreement"] = _spread(self.agreement, ["first", "second"], "measure")
        return tables | self._own_tables("metric")

    def ranking(self, measure: str | None = None) -> Ranking:
        """Friedman and Nemenyi over rows: on one measure, or on the mean rank across them all."""
        if measure is not None:
            return self._ranking(self.scores, measure)
        metrics = [name for name in (*METRICS, *self.measures) if name in self.scores]
        place = self.scores.groupby("explainer").cumcount()
        scores = oriented(self.scores.set_index([place, "explainer"])[metrics], self.measures)
        merit = scores.fillna(-np.inf).groupby(level=0).rank().mean(axis=1)
        return friedman(merit.unstack())

    def plot(
        self, kind: str = "curves", *, measure: str | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw removal "curves", a "box" plot of a `measure`, or a diagram of "ranks"."""
        from whybox.report.evaluation_plots import plot_comparison

        return plot_comparison(self, kind, measure, ax)


def _spread(summary: pd.DataFrame, index: list[str], columns: str = "explainer") -> pd.DataFrame:
    table = summary.pivot_table("mean", index, columns, sort=False)
    return table.reindex(columns=summary[columns].unique()).rename_axis(columns=None)
