"""MASHAP (Messalas, Aridas and Kanellopoulos, 2020): the Shapley values of a tree surrogate."""

from collections.abc import Hashable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, ClassVar

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import InputError, listed
from whybox.core.log import Log
from whybox.core.table import Table, positions
from whybox.methods.mashap.committee import STAGE_ROWS, Committee
from whybox.methods.mashap.confusion import Confusion
from whybox.methods.mashap.gauge import Consensus, Extent, Gauge
from whybox.methods.mashap.leaks import leaks
from whybox.methods.mashap.spot_check import measured_error
from whybox.methods.mashap.surrogate import SurrogateGame, Trainer, mixed_rows
from whybox.methods.protocol import Attribution, Batch, Problem
from whybox.models.adapter import Model
from whybox.results.record import Declaration

FEWEST_ROWS = 10
CHECKED_ROWS = 2_000  # for the figures that describe the whole fit
UNCHECKED = "A single stand-in cannot be checked. Give folds=2 or more."


@dataclass(frozen=True)
class Mashap:
    """Fit surrogates to a model's scores, and explain them exactly.

    The values are the surrogates', so they add up to the prediction less the row's `residual`.

    Args:
        surrogate: "lightgbm", an unfitted tree regressor, or "paper": the paper's XGBoost forest,
            fitted to the rows as they are and explained by the path-dependent game.
        n_samples: With a model, how many mixed rows it scores for the surrogates to learn from.
        folds: How many surrogates, each with its own share of the rows held out. From 2 to 5 by
            default. With 1, nothing is held out and no row counts as reliable.
        spot_checks: With a model, on how many rows to measure the error against the model.
        tolerance: The estimated relative error above which a row is not reliable.
        keep: Columns of a log that the model does read, though they look like its score.
    """

    name: ClassVar[str] = "mashap"
    declaration: ClassVar[Declaration] = Declaration(
        "Shapley values of a stand-in model (MASHAP)",
        "An effect is the feature's share of the way from the baseline to the stand-in's score. "
        "What is left to the real score is shown as not explained.",
        "shapley",
        adds_up=True,
        stand_in=True,
        takes_weights=True,
        translucency="needs only predictions",
        portability="any model, or its log",
        expressive_power="Shapley values of a surrogate",
    )
    surrogate: Any = "lightgbm"
    n_samples: int = 40_000
    folds: int | None = None
    spot_checks: int = 64
    tolerance: float = 0.3
    keep: Sequence[Hashable] = ()

    def __post_init__(self) -> None:
        named = self.surrogate in ("lightgbm", "paper")
        if not named and not hasattr(self.surrogate, "get_params"):
            raise InputError(
                f"surrogate={self.surrogate!r} is unknown. "
                "Choose 'lightgbm' or 'paper', or give an unfitted tree regressor."
            )
        least = {"n_samples": 100, "folds": 1, "spot_checks": 0, "tolerance": 0}
        for option, bound in least.items():
            if (value := getattr(self, option)) is not None and not value >= bound:
                raise InputError(f"{option}={value!r} is too small. Give at least {bound}.")

    def fit(self, problem: Problem) -> "FittedMashap":
        log = problem.source
        if self.surrogate == "paper" and problem.weights is not None:
            raise InputError("surrogate='paper' uses no background, nor its weights. Leave it out.")
        _check_enough(problem.background if isinstance(log, Model) else log.rows)
        if isinstance(log, Model):
            log = self.ask(problem, None)
        elif self.folds != 1:
            self._refuse_leaks(log, problem.seed)
        fitted = FittedMashap.of(self, problem, self.committee(problem, log, self.folds))
        return replace(fitted, problem=replace(problem, first_rows=None))  # they may be many

    def committee(self, problem: Problem, log: Log, folds: int | None) -> Committee:
        template = None if self.surrogate == "lightgbm" else self.surrogate
        if paper := template == "paper":
            template = _papers_forest(problem.n_jobs if folds == 1 else 1)
        trainer = Trainer(template, problem.seed, problem.n_jobs)
        return Committee.fit(trainer, log, folds, isinstance(problem.source, Log), not paper)

    def ask(self, problem: Problem, rows: Table | None) -> Log:
        """The model's scores around `rows`, or around the background."""
        background = problem.background
        if self.surrogate == "paper":
            rows = rows or background
            return Log(rows, problem.score(rows.matrix))
        # On rows that it has learnt from, a surrogate's error would look smaller than it is.
        learnt = _shuffled(problem, background)[self.spot_count(problem) :]
        if problem.weights is not None:  # none is left out, as one may be most of the background
            rng = np.random.default_rng(problem.seed)
            learnt = rng.choice(len(background), self.n_samples, p=problem.weights)
        fills = background.matrix[learnt]
        around = fills if rows is None else rows.matrix
        matrix = mixed_rows(around, fills, problem.players, self.n_samples, problem.seed)
        return Log(Table(background.schema, matrix), problem.score(matrix))

    def spot_count(self, problem: Problem) -> int:
        return min(self.spot_checks, len(problem.background) // FEWEST_ROWS)

    def _refuse_leaks(self, log: Log, seed: int) -> None:
        labels = log.rows.schema.labels
        kept = positions(self.keep, labels, "keep")
        if found := [labels[column] for column in leaks(log, seed) if column not in kept]:
            raise InputError(
                f"The log's {listed(found)} looks like the prediction in another form, and would "
                "take the credit for it. Drop what the model does not read, or else give "
                f"method=Mashap(keep={[*(labels[column] for column in kept), *found]})."
            )


@dataclass(frozen=True, eq=False)
class FittedMashap:
    settings: Mashap
    problem: Problem
    committee: Committee
    members: list[SurrogateGame]
    whole: SurrogateGame | None  # the paper's one surrogate, which the members only check
    gauge: Gauge | None = None
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    exact: ClassVar[bool] = False
    batch_rows: ClassVar[int] = 2**16

    @classmethod
    def of(cls, settings: Mashap, problem: Problem, committee: Committee) -> "FittedMashap":
        paper, whole = settings.surrogate == "paper", None
        background = None if paper else problem.background.matrix
        against = problem.players, background, problem.n_jobs, problem.weights
        members = [each.game(*against) for each in committee.members]
        if paper and len(members) > 1:
            whole = settings.committee(problem, committee.log, 1).members[0].game(*against)
        fitted = cls(settings, problem, committee, members, whole)
        return fitted._checked() if len(members) > 1 else fitted

    def predict(self, rows: Table) -> Floats:
        """The surrogate's scores, for rows that come without logged ones."""
        speakers = [self.whole] if self.whole else self.members
        return np.mean([each.predict(rows.matrix) for each in speakers], axis=0)

    def explain(self, batch: Batch) -> Attribution:
        found = self._estimate(batch.rows.matrix, batch.scores, batch.targets)
        misses = batch.predictions - found.base_values - found.values.sum(axis=1)
        residual = np.take_along_axis(misses, np.abs(misses).argmax(axis=1)[:, None], 1)[:, 0]
        doubts, figures = np.full(len(misses), UNCHECKED, object), dict[str, Floats]()
        if self.gauge:
            doubts, figures = self.gauge.read(batch.rows, found, self.settings.tolerance)
        figures["residual"] = residual
        return Attribution(found.values, found.base_values, None, doubts, figures)

    def update(self, rows: Table, scores: Floats | None, refit: bool) -> tuple["FittedMashap", int]:
        """Learn from more rows. Also returns how many rows the model scored for it."""
        old = self.problem
        problem = replace(old, background=Table(rows.schema, old.background.matrix))
        if isinstance(old.source, Log):
            assert scores is not None
            new = Log(rows, scores)
            problem = replace(problem, source=(everything := old.source + new))
            if not old.has_background:
                if old.weights is not None:
                    raise InputError(
                        "The new rows would join a weighted background, and have no weights. "
                        "Make a new Explainer on the whole log."
                    )
                problem = replace(problem, background=everything.rows)
        else:
            new = self.settings.ask(problem, rows)
            everything = self.committee.log + new
        if refit:
            committee = self.settings.committee(problem, everything, self.settings.folds)
        else:
            _check_enough(new.rows)
            committee = self.committee.continued(new)
        fitted = self.of(self.settings, problem, committee)
        return fitted, 0 if scores is not None else problem.score.rows

    def _estimate(self, matrix: Floats, scores: Floats, targets: Ints | None = None) -> Consensus:
        """With no `targets`, of each row's highest output."""
        targets = scores.argmax(axis=1)[:, None] if targets is None else targets
        values = np.stack([each.values(matrix, targets) for each in self.members])
        bases = np.stack([each.base_values[targets] for each in self.members])
        guesses = self.committee.held_out(matrix, bases + values.sum(axis=2))
        if self.whole:
            mean, base = self.whole.values(matrix, targets), self.whole.base_values[targets]
        else:
            mean, base = values.mean(axis=0), bases.mean(axis=0)
        values -= mean
        variance = np.einsum("mrpt,mrpt->r", values, values) / max(len(values) - 1, 1)
        miss = np.linalg.norm(np.take_along_axis(scores, targets, axis=1) - guesses, axis=1)
        return Consensus(mean, base, np.sqrt(variance), miss)

    def _checked(self) -> "FittedMashap":
        """This fit with its figures, measured on real rows that the members did not train on."""
        problem, committee = self.problem, self.committee
        learnt = committee.log[_shuffled(problem, committee.log.rows)[:STAGE_ROWS]]
        extent, confusion, stray = Extent.of(committee.log.rows), None, ""
        if committee.logged:
            real = learnt[: max(CHECKED_ROWS // learnt.scores.shape[1], 400)]
            targets = np.indices(real.scores.shape)[1]
        else:
            rows = problem.background[_shuffled(problem, problem.background)[:CHECKED_ROWS]]
            real, targets = Log(rows, problem.score(rows.matrix)), None
        found = self._estimate(real.rows.matrix, real.scores, targets)
        noise = float(np.mean(found.miss**2))
        disagreement = _ratio(found.disagreement, found.values)
        figures = {"held_out_r2": committee.held_out_r2(self.members), "disagreement": disagreement}
        if committee.logged:
            terms = committee.terms
            owners = problem.players.of_column[terms.columns]
            confusion = Confusion.of(terms.design(learnt.rows.matrix), owners, found.values, noise)
            if problem.has_background:
                stray = extent.doubt_on(problem.background, problem.weights)
        elif self.settings.spot_checks and not self.whole:
            figures["measured_error"] = self._spot_check()
        miss = (noise / found.values.shape[2]) ** 0.5
        gauge = Gauge(disagreement, miss, confusion, extent, stray, problem.players.names)
        return replace(self, gauge=gauge, diagnostics=figures)

    def _spot_check(self) -> float:
        """The error on rows to explain, or else on background rows that were not learnt."""
        problem, background = self.problem, self.problem.background
        if problem.first_rows is None:
            rows = background[_shuffled(problem, background)[: self.settings.spot_count(problem)]]
        else:
            frame = background.schema.align(problem.first_rows)
            some = _shuffled(problem, frame)[: self.settings.spot_checks]
            rows = background.schema.encode(frame.iloc[some])
            problem.score.schema = rows.schema  # they may hold new levels
        scores = problem.score(rows.matrix)
        found, outputs = self._estimate(rows.matrix, scores), scores.argmax(axis=1)

        def missed(mixed: Floats) -> Floats:
            targets = outputs.repeat(len(mixed) // len(outputs))
            left = problem.score(mixed)[np.arange(len(mixed)), targets]
            for k, each in product(np.unique(outputs), self.members):
                left[targets == k] -= each.output(mixed[targets == k], k) / len(self.members)
            return left

        return measured_error(problem, rows.matrix, found.values[..., 0], missed)


def _papers_forest(n_jobs: int) -> Any:
    try:
        from xgboost import XGBRegressor
    except ImportError:
        raise InputError("surrogate='paper' needs XGBoost. Install xgboost.") from None
    # XGBoost's random forest is one boosting round of parallel trees, with these settings.
    return XGBRegressor(
        n_estimators=1,
        num_parallel_tree=150,
        max_depth=7,
        learning_rate=1.0,
        subsample=0.8,
        colsample_bynode=0.8,
        reg_lambda=1e-5,
        n_jobs=n_jobs,
    )


def _check_enough(rows: Table) -> None:
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            f"A surrogate cannot learn from {len(rows)} rows. Give at least {FEWEST_ROWS}."
        )


def _shuffled(problem: Problem, rows: Sized) -> Ints:
    return np.random.default_rng(problem.seed).permutation(len(rows))


def _ratio(part: Floats, whole: Floats) -> float:
    return float(np.linalg.norm(part.ravel()) / (np.linalg.norm(whole.ravel()) or np.inf))
