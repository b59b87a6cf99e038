"""The true attributions of an audited model, in each game that values may claim."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from scipy.linalg import qr
from sklearn.utils import shuffle

from whybox.core.arrays import Floats, Ints
from whybox.core.containers import take
from whybox.core.errors import UnsupportedModelError
from whybox.core.outputs import runner_up
from whybox.core.scale import Scale
from whybox.evaluation.scored_rows import ScoredRows, describe, of_classes, rows_in_words
from whybox.evaluation.sources import attributions
from whybox.explaining.explainer import Explainer
from whybox.methods.additive import GroundTruth
from whybox.methods.registry import settings_class
from whybox.models.adapter import Model, Scorer
from whybox.results.explanation import Explanation

SHAP_ROWS = 100  # shap keeps this many rows of a background, unless it is told otherwise
MOST_MODEL_ROWS = 20_000_000  # to spend on exact values for every row of a file
TITLES = {
    "shapley": "Shapley values",
    "rescaled": "shap's rescaled approximation to the Shapley values",
    "terms": "the model's own terms",
    "effects": "one-feature effects",
}


@dataclass(frozen=True)
class Game:
    rule: str  # among TITLES; or with `against="own"`, the name of the caller's truth
    against: Literal["background", "path", "shap's sample", "rows", "nothing", "own"]
    output: str = "auto"
    summed: bool = False  # a group's value is the sum of its columns', not its own as a player


@dataclass(frozen=True)
class Side:
    """Which class is explained: one by its position, or else each row's predicted class."""

    target: int | None = None
    has_rivals: bool = False

    def classes(self, scores: Floats) -> tuple[Ints, Ints | None]:
        chosen = scores.argmax(axis=1) if self.target is None else np.full(len(scores), self.target)
        return chosen, runner_up(scores, chosen) if self.has_rivals else None

    def of(self, by_class: Floats, scores: Floats, sign: int = -1) -> Floats:
        """(rows, ..., outputs) effects to (rows, ...). `sign` is 1 for their errors."""
        if scores.shape[1] == 1:  # a binary model's other class mirrors its positive one
            return sign * by_class[..., 0] if self.target == 0 else by_class[..., 0]
        return of_classes(by_class, *self.classes(scores), sign)


@dataclass(frozen=True, eq=False)
class Truth:
    values: Floats  # (rows, features)
    errors: Floats | None  # standard errors; None if exact
    words: str
    base: Floats | None = None  # (outputs,), where the values add up
    affordable: bool = True  # whether it can be had, exactly, for the whole table


@dataclass(frozen=True, eq=False)
class Truths:
    scored: ScoredRows
    own: Mapping[str, Any]
    cache: dict[Hashable, Any] = field(default_factory=dict)  # shared by a model's explainers

    def of(self, game: Game, side: Side, places: Ints, tolerance: float | None = None) -> Truth:
        """For the rows of X at `places`. `tolerance` asks a sampled truth for more precision."""
        if game.against == "own":
            return self._own(game.rule, places)
        e, values = self._explained(game, places, tolerance)
        scores = e.predictions.reshape(len(e), -1)

        def picked(array: Floats, sign: int) -> Floats:
            array = side.of(array.reshape(*array.shape[:2], -1), scores, sign)
            players = self.scored.players
            return array @ np.eye(len(players))[players.of_column] if game.summed else array

        errors = e.std_errors
        errors = None if e.record.exact or errors is None or not errors.any() else errors
        calls = (e.model_rows - e.record.setup_model_rows) / len(e)
        cheap = calls * len(self.scored.sample.frame) <= MOST_MODEL_ROWS
        return Truth(
            picked(values, -1),
            None if errors is None else picked(errors, 1),
            self._words(game, side, scores),
            e.base_values[:1].ravel() if game.rule == "shapley" else None,
            errors is None and (cheap or (e.record.exact and game.rule != "effects")),
        )

    def model(self, output: str) -> Model:
        if ("model", output) not in self.cache:
            self.cache["model", output] = Model.of(self.scored.estimator, self.scored.table, output)
        return self.cache["model", output]

    def scores(self, output: str, rows: Any) -> Floats:
        table = self.scored.schema.encode(rows)
        return Scorer(self.model(output), table.schema)(table.matrix)

    def _own(self, name: str, places: Ints) -> Truth:
        scored = self.scored
        if len(places) != len(scored.table):
            sample, options = replace(scored.sample, places=places), scored.options
            scored = ScoredRows.of(scored.estimator, sample, scored.background, options)
        given = attributions(name, self.own[name], scored.against_runner_up())
        errors = given.errors if given.errors is not None and given.errors.any() else None
        return Truth(given.values, errors, f"the truth {name!r}", affordable=False)

    def _explained(
        self, game: Game, places: Ints, tolerance: float | None
    ) -> tuple[Explanation, Floats]:
        key = game, repr(self.scored.options.groups), tolerance, places.tobytes()
        if key not in self.cache:
            rows = self.scored.rows_at(places)
            if game.rule == "rescaled":
                self.cache[key] = self._rescaled(replace(game, output="auto"), rows)
            else:
                e = self._explainer(game, tolerance)(rows)
                self.cache[key] = e, e.values
        return self.cache[key]

    def _explainer(self, game: Game, tolerance: float | None, weights: Any = None) -> Explainer:
        scored, options = self.scored, self.scored.options
        key = game, repr(options.groups), tolerance
        if weights is None and key in self.cache:
            return self.cache[key]
        by_rule = {"terms": GroundTruth(centred=False), "effects": "lpi"}
        method: Any = by_rule.get(game.rule, "tree" if game.against == "path" else "auto")
        if tolerance is not None:
            sampler = settings_class(self._explainer(game, None).runner.record.method)
            method = sampler(tolerance=tolerance)
        explainer = Explainer(
            scored.estimator,
            method=method,
            output=game.output,
            target=None if scored.scores.shape[1] == 1 else "all",
            groups=None if game.summed else options.groups,
            categorical=options.categorical,
            seed=options.seed + 1,  # or an audited method would share the truth's errors
            n_jobs=options.n_jobs,
        )
        if weights is None:
            explainer.fit(scored.rows, None, *self._background(game))
            return self.cache.setdefault(key, explainer)
        return explainer.fit(scored.rows, None, self._background(game)[0], weights)

    def _background(self, game: Game) -> tuple[Any, Floats | None]:
        scored = self.scored
        if game.against == "shap's sample":
            places = np.arange(scored.background.shape[0])
            return take(scored.background, shuffle(places, random_state=0)[:SHAP_ROWS]), None
        if game.against == "background":
            return scored.background, scored.options.weights
        return scored.rows if game.against == "rows" else None, None

    def _rescaled(self, game: Game, rows: Any) -> tuple[Explanation, Floats]:
        """shap's values on probability: those on log-odds against each background row b, times
        the slope Δ probability / Δ log-odds between the row and b, averaged over b.

        The slopes are smooth, so a few rows' slopes span all. Each of those is one weighted game.
        """
        plain = replace(game, rule="shapley")
        if not self._explainer(plain, None).runner.record.exact:
            raise UnsupportedModelError("Only exact values on log-odds can be rescaled.")
        e, (background, weights) = self._explainer(plain, None)(rows), self._background(game)
        margins = self.scores("auto", background)[:, 0]
        shares = np.ones(len(margins)) if weights is None else weights
        ends = e.predictions.min(), e.predictions.max()
        nodes = _slopes(np.linspace(*ends, 100), margins)
        _, triangle, order = qr(nodes.T, mode="economic", pivoting=True)
        basis = nodes[order[: np.sum(abs(triangle.diagonal()) > 1e-7 * abs(triangle[0, 0]))]]
        inverse, step = np.linalg.pinv(basis), max(1, 2**20 // len(margins))
        blocks = np.split(e.predictions, range(step, len(e), step))
        mixes = np.concatenate([_slopes(block, margins) @ inverse for block in blocks])
        values = np.zeros(e.values.shape)
        for slopes, mix in zip(basis, mixes.T, strict=True):
            part = self._explainer(plain, None, slopes * shares)(rows).values
            values += part * (mix * np.average(slopes, weights=shares))[:, None]
        return e, values

    def _words(self, game: Game, side: Side, scores: Floats) -> str:
        outputs = self.model(game.output).outputs
        output = describe(outputs, side.classes(scores[:10_000])[0], side.has_rivals)
        against = {
            "path": ", in the path-dependent game",
            "rows": f", against the {rows_in_words(len(self.scored.table))} themselves",
            "shap's sample": f", against the {SHAP_ROWS} rows that shap keeps of the background",
            "nothing": "",
        }.get(game.against)
        against = f", against {self.scored.compared_with()}" if against is None else against
        return f"{TITLES[game.rule]} of the {output}{against}{', summed by group' * game.summed}"


def _slopes(margins: Floats, others: Floats) -> Floats:
    """(margins, others): of the chords of the logistic curve."""
    gaps = np.subtract.outer(margins, others)
    ours, theirs = Scale.LOG_ODDS.inverse(margins)[:, None], Scale.LOG_ODDS.inverse(others)
    near = np.abs(gaps) < 1e-6
    return np.where(near, ours * (1 - ours), (ours - theirs) / np.where(near, 1, gaps))
