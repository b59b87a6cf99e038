"""What `audit` and `compare` return."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from whybox.core.errors import InputError
from whybox.evaluation.removal import METRICS, oriented
from whybox.evaluation.statistics import Ranking, friedman

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PASS, FAIL = 0.7, 0.5  # the thresholds of Rahnama et al.
BASELINES = RANDOM, GLOBAL_WEIGHTS = ("random", "global weights")


def check_threshold(fail_under: float) -> None:
    if not -1 <= fail_under <= 1:
        raise InputError(f"No score can be held to {fail_under}. Give a number from -1 to 1.")


def grade(score: float) -> str:
    return "pass" if score >= PASS else "warn" if score >= FAIL else "fail"


@dataclass(frozen=True, eq=False, repr=False)
class Judgement(ABC):
    scores: pd.DataFrame  # for each row judged; baselines included
    summary: pd.DataFrame  # their means, 95% intervals, and counts of undefined scores
    verdicts: pd.DataFrame  # by explainer: score, verdict ("pass", "warn" or "fail"), reason
    rows: Any  # the rows judged
    notes: tuple[str, ...]

    @property
    def passed(self) -> bool:
        """Whether every explainer scored at least 0.7."""
        return not self.failing()

    def failing(self, fail_under: float = PASS) -> list[str]:
        """The explainers that did not reach a score of `fail_under`."""
        check_threshold(fail_under)
        # Rounded, so that an exact explainer reaches 1.
        return list(self.verdicts.index[~(self.verdicts["score"].round(9) >= fail_under)])

    @property
    def finding(self) -> str:
        """The verdicts in plain words."""
        words = {"pass": "passes", "warn": "is doubtful", "fail": "fails"}
        return " ".join(
            f"{name} {words[line['verdict']]} with a score of {line['score']:.2f}"
            + (f": {line['reason']}." if line["reason"] else ".")
            for name, line in self.verdicts.iterrows()
        )

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        from whybox.report.html import write_report

        write_report(self, path)

    def _repr_html_(self) -> str:
        from whybox.report.html import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        tables = [
            f"{title}\n{table.to_string(float_format='{:.3f}'.format, na_rep='-')}"
            for title, table in self.tables().items()
        ]
        return "\n\n".join([self.finding, *tables, "\n".join(self.notes)]).strip()

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """The main figures, laid out for reading, by title."""

    @abstractmethod
    def ranking(self) -> Ranking:
        """Which explainers and baselines differ significantly in rank."""


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Judgement):
    """Explainers against known truths. An explainer's score is its lowest check on any model."""

    checks: pd.DataFrame  # by model and explainer, against the truth that it is nearer to
    models: Mapping[str, Any]  # fitted
    background: Any

    def tables(self) -> dict[str, pd.DataFrame]:
        accuracy = self.summary[self.summary["measure"] == "spearman_abs"]
        return {
            "Checks (1 is perfect)": self.checks.set_index(["model", "explainer"]),
            "Rank correlation with each truth": _spread(accuracy, ["model", "truth"]),
        }

    def ranking(self) -> Ranking:
        """Friedman and Nemenyi over rows and models, on rank correlation with the last truth."""
        scores = self.scores
        scores = scores[scores["truth"] == scores.groupby("model")["truth"].transform("last")]
        place = scores.groupby(["model", "explainer"]).cumcount()
        by_explainer = scores.set_index(["model", place, "explainer"])["spearman_abs"].unstack()
        return friedman(by_explainer.dropna(axis=1, how="all"))

    def plot(self, kind: str = "box", *, ax: "Axes | None" = None) -> "Axes":
        """Draw each row's accuracy as a "box" plot, or the critical difference of "ranks"."""
        from whybox.report.evaluation_plots import plot_audit

        return plot_audit(self, kind, ax=ax)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Judgement):
    """Explainers side by side. A score is the share of cases won against a random order."""

    curves: pd.DataFrame  # explainer, metric, fraction, value
    tests: pd.DataFrame  # paired t-tests, for each metric and pair of explainers
    agreement: pd.DataFrame  # the similarity of each pair of explainers
    properties: pd.DataFrame  # by explainer: declared, not measured
    output: str  # the function explained, in words

    @property
    def finding(self) -> str:
        """The verdicts, and who leads, in plain words."""
        if len(self.verdicts) == 1:
            return super().finding
        losses = self.verdicts["losses"]
        leaders = losses.index[losses == losses.min()]
        if len(leaders) == len(losses):
            return f"No explainer is significantly more faithful overall. {super().finding}"
        names = ", ".join(leaders)
        return f"Most faithful, with the fewest significant losses: {names}. {super().finding}"

    def tables(self) -> dict[str, pd.DataFrame]:
        main = self.summary[self.summary["metric"].isin(METRICS)]
        tables = {
            "Explainers": self.verdicts.drop(columns="reason"),
            "Faithfulness (higher is better, except preservation)": _spread(main, ["metric"]),
        }
        if len(self.agreement):
            tables["Agreement"] = _spread(self.agreement, ["first", "second"], "measure")
        return tables

    def ranking(self) -> Ranking:
        """Friedman and Nemenyi over rows, on each explainer's mean rank across the metrics."""
        metrics = [name for name in METRICS if name in self.scores]
        place = self.scores.groupby("explainer").cumcount()
        scores = oriented(self.scores.set_index([place, "explainer"])[metrics])
        merit = scores.fillna(-np.inf).groupby(level=0).rank().mean(axis=1)
        return friedman(merit.unstack())

    def plot(self, kind: str = "curves", *, ax: "Axes | None" = None) -> "Axes":
        """Draw removal "curves", or the critical difference of "ranks"."""
        from whybox.report.evaluation_plots import plot_comparison

        return plot_comparison(self, kind, ax=ax)


def _spread(summary: pd.DataFrame, index: list[str], columns: str = "explainer") -> pd.DataFrame:
    table = summary.pivot_table("mean", index, columns, sort=False)
    return table.reindex(columns=summary[columns].unique()).rename_axis(columns=None)
