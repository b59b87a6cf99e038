"""MASHAP (Messalas, Aridas and Kanellopoulos, 2020): the Shapley values of a tree surrogate."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import InputError
from whybox.core.log import Log
from whybox.core.table import Table
from whybox.methods.mashap.committee import Committee, FoldFinder
from whybox.methods.mashap.surrogate import PLAIN, RIVALS, SurrogateGame, Trainer, mixed_rows
from whybox.methods.protocol import Attribution, Batch, Problem
from whybox.models.adapter import Model
from whybox.results.record import Declaration

FEWEST_ROWS = 10
CHECKED_ROWS = 2_000  # for the figures that describe the whole fit
FIDELITY_ROWS = 5_000
MISSES = "the surrogate misses this row's prediction"
DISAGREE = "the surrogate's values are uncertain for this row"
UNCHECKED = "a single surrogate cannot be checked"


@dataclass(frozen=True)
class Mashap:
    """Fit tree surrogates to a model's scores, and explain them exactly.

    The values are the surrogates', so they add up to the prediction less the row's `residual`.

    Args:
        surrogate: "lightgbm", an unfitted tree regressor, or "paper": the paper's XGBoost forest,
            fitted to the rows as they are and explained by the path-dependent game.
        n_samples: With a model, how many mixed rows it scores for the surrogates to learn from.
        folds: How many surrogates, each with its own share of the rows held out. From 2 to 5 by
            default. With 1, nothing is held out and no row counts as reliable.
        spot_checks: With a model, how many rows KernelSHAP also explains, to measure the error.
        tolerance: The estimated relative error above which a row is not reliable.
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

    def __post_init__(self) -> None:
        if self.surrogate not in ("lightgbm", "paper") and not hasattr(
            self.surrogate, "get_params"
        ):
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
        committee = Committee.fit(self.trainer(problem), log, self.folds, log is problem.source)
        fitted = FittedMashap.of(self, problem, committee)
        return replace(fitted, problem=replace(problem, first_rows=None))  # they may be many

    def ask(self, problem: Problem, rows: Table | None) -> Log:
        """The model's scores around `rows`, or around the background."""
        background = problem.background
        if self.surrogate == "paper":
            rows = rows or background
            return Log(rows, problem.score(rows.matrix))
        # On rows that it has learnt from, a surrogate's error would look smaller than it is.
        learnt = _shuffled(problem, background)[self.spot_count(problem) :]
        if problem.weights is not None:
            shares = problem.weights[learnt] / problem.weights[learnt].sum()
            learnt = np.random.default_rng(problem.seed).choice(learnt, self.n_samples, p=shares)
        fills = background.matrix[learnt]
        around = fills if rows is None else rows.matrix
        matrix = mixed_rows(around, fills, problem.players, self.n_samples, problem.seed)
        return Log(Table(background.schema, matrix), problem.score(matrix))

    def spot_count(self, problem: Problem) -> int:
        return min(self.spot_checks, len(problem.background) // FEWEST_ROWS)

    def trainer(self, problem: Problem) -> Trainer:
        template = None if self.surrogate == "lightgbm" else self.surrogate
        if template == "paper":
            template = _papers_forest(problem.n_jobs if self.folds == 1 else 1)
        styles = RIVALS if isinstance(problem.source, Log) else PLAIN
        return Trainer(template, problem.seed, problem.n_jobs, styles)


@dataclass(frozen=True, eq=False)
class FittedMashap:
    settings: Mashap
    problem: Problem
    committee: Committee
    members: tuple[SurrogateGame, ...]
    whole: SurrogateGame | None  # the paper's one surrogate, which the members only check
    finder: FoldFinder
    diagnostics: Mapping[str, float]
    typical_size: float = 0.0
    exact: ClassVar[bool] = False
    batch_rows: ClassVar[int] = 2**16

    @classmethod
    def of(cls, settings: Mashap, problem: Problem, committee: Committee) -> "FittedMashap":
        paper = settings.surrogate == "paper"
        background = None if paper else problem.background.matrix
        players, n_jobs = problem.players, problem.n_jobs
        members = tuple(
            each.game(players, background, n_jobs, problem.weights) for each in committee.members
        )
        whole = None
        if paper and len(members) > 1:
            (single,) = Committee.fit(settings.trainer(problem), committee.log, 1).members
            whole = single.game(players, background, n_jobs)
        fitted = cls(settings, problem, committee, members, whole, committee.fold_finder(), {})
        return fitted._checked() if len(members) > 1 else fitted

    def predict(self, rows: Table) -> Floats:
        """The surrogate's scores, for rows that come without logged ones."""
        speakers = [self.whole] if self.whole else self.members
        return np.mean([each.predict(rows.matrix) for each in speakers], axis=0)

    def explain(self, batch: Batch) -> Attribution:
        found = self._estimate(batch)
        residual = batch.predictions - found.base_values - found.values.sum(axis=1)
        figures = {"residual": _largest(residual)}
        doubts = np.full(len(batch.rows), UNCHECKED, object)
        if len(self.members) > 1:
            # A row near the base value has values near zero, where any error would look large.
            size = np.maximum(_norms(found.values), max(self.typical_size / 2, 1e-300))
            figures["disagreement"] = found.disagreement / size
            figures["estimated_error"] = np.hypot(found.disagreement, found.miss) / size
            cause = np.where(found.miss > found.disagreement, 1, 2)
            flagged = figures["estimated_error"] > self.settings.tolerance
            doubts = np.array(["", MISSES, DISAGREE], object)[cause * flagged]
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
        trainer = self.settings.trainer(problem)
        if refit:
            committee = Committee.fit(
                trainer, everything, self.settings.folds, self.committee.logged
            )
        else:
            _check_enough(new.rows)
            committee = self.committee.continued(trainer, new)
        fitted = self.of(self.settings, problem, committee)
        return fitted, 0 if scores is not None else problem.score.rows

    def _estimate(self, batch: Batch) -> "_Estimate":
        matrix, columns = batch.rows.matrix, batch.targets
        values = np.stack([each.values(matrix, columns) for each in self.members])
        bases = np.stack([each.base_values[columns] for each in self.members])
        guesses = self.finder.held_out(matrix, bases + values.sum(axis=2))
        if self.whole:
            mean, base = self.whole.values(matrix, columns), self.whole.base_values[columns]
        else:
            mean, base = values.mean(axis=0), bases.mean(axis=0)
        values -= mean
        variance = np.einsum("mrpt,mrpt->r", values, values) / max(len(values) - 1, 1)
        return _Estimate(mean, base, np.sqrt(variance), _norms(batch.predictions - guesses))

    def _checked(self) -> "FittedMashap":
        """This fit with its figures, measured on real rows that the members did not train on."""
        problem, log = self.problem, self.problem.source
        rows = log.rows if isinstance(log, Log) else problem.background
        some = _shuffled(problem, rows)[:CHECKED_ROWS]
        scores = log.scores[some] if isinstance(log, Log) else problem.score(rows.matrix[some])
        found = self._estimate(_batch(problem, rows[some], scores))
        figures = {
            "held_out_r2": self._held_out_r2(),
            "disagreement": _ratio(_total(found.disagreement), _total(found.values)),
        }
        if isinstance(log, Model) and self.settings.spot_checks:
            figures["measured_error"] = self._spot_check()
        return replace(
            self,
            diagnostics=figures,
            typical_size=float(np.median(_norms(found.values))),
        )

    def _spot_check(self) -> float:
        """The error against KernelSHAP, on rows to explain or else on unlearnt background rows."""
        from whybox.methods.kernel.method import KernelShap

        problem, background = self.problem, self.problem.background
        if problem.first_rows is None:
            rows = background[_shuffled(problem, background)[: self.settings.spot_count(problem)]]
        else:
            frame = background.schema.align(problem.first_rows)
            some = _shuffled(problem, frame)[: self.settings.spot_checks]
            rows = background.schema.encode(frame.iloc[some])
            problem.score.schema = rows.schema  # they may hold new levels
        batch = _batch(problem, rows, problem.score(rows.matrix))
        budget = max(4_000, 30 * len(problem.players))
        truth = KernelShap(budget=budget).fit(problem).explain(batch)
        # The reference's own noise adds to the distance, in squares.
        noise = 0.0 if truth.std_errors is None else _total(truth.std_errors)
        squares = _total(self._estimate(batch).values - truth.values) ** 2 - noise**2
        return _ratio(max(squares, 0) ** 0.5, _total(truth.values))

    def _held_out_r2(self) -> float:
        log = self.committee.log
        some = _shuffled(self.problem, log.rows)[:FIDELITY_ROWS]
        matrix, scores, folds = log.rows.matrix[some], log.scores[some], self.committee.folds[some]
        guesses = np.empty_like(scores)
        for fold, member in enumerate(self.members):
            guesses[folds == fold] = member.predict(matrix[folds == fold])
        return 1 - _ratio(_total(scores - guesses), _total(scores - scores.mean(0))) ** 2


@dataclass(frozen=True, eq=False)
class _Estimate:
    values: Floats
    base_values: Floats
    disagreement: Floats  # (rows,): the norm of the members' standard deviation
    miss: Floats  # (rows,): the size of the held-out residual


def _batch(problem: Problem, rows: Table, scores: Floats) -> Batch:
    columns: Ints = scores.argmax(axis=1)[:, None]
    scorer = problem.score if isinstance(problem.source, Model) else None
    return Batch(rows, scores, columns, None, scorer)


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


def _norms(array: Floats) -> Floats:
    return np.linalg.norm(array.reshape(len(array), -1), axis=1)


def _total(array: Floats) -> float:
    return float(np.linalg.norm(array.ravel()))


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _largest(by_target: Floats) -> Floats:
    return np.take_along_axis(by_target, np.abs(by_target).argmax(axis=1)[:, None], 1)[:, 0]
