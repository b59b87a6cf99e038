"""The true attributions of an audited model, in each game that values may claim."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.utils import shuffle

from whybox.core.arrays import Floats, Ints
from whybox.core.containers import take
from whybox.core.errors import UnsupportedModelError
from whybox.core.outputs import runner_up
from whybox.evaluation.scored_rows import ScoredRows, describe, of_classes
from whybox.evaluation.shortcuts import RoundedSplits, rescaled
from whybox.evaluation.sources import attributions
from whybox.explaining.explainer import Explainer
from whybox.methods.additive import GroundTruth
from whybox.methods.registry import settings_class
from whybox.models.adapter import Model, Scorer
from whybox.results.explanation import Explanation
from whybox.results.joining import joined

SHAP_ROWS = 100  # shap keeps this many rows of a background, unless it is told otherwise
MOST_MODEL_ROWS = 20_000_000  # to spend on exact values for every row of a file
TITLES = {
    "shapley": "Shapley values",
    "rescaled": "shap's rescaled approximation to the Shapley values",
    "terms": "the model's own terms",
    "effects": "one-feature effects",
}
AGAINST = {
    "background": ", against {}",
    "path": ", in the path-dependent game",
    "rows": ", against the rows themselves",
    "shap's sample": f", against the {SHAP_ROWS} rows that shap keeps of the background",
}


@dataclass(frozen=True)
class Game:
    rule: str  # among TITLES; or with `against="own"`, the name of the caller's truth
    against: Literal["background", "path", "rows", "shap's sample", "nothing", "own"]
    output: str = "auto"
    summed: bool = False  # a group's value is the sum of its columns', not its own as a player
    rounded: bool = False  # whether the trees' splits are in single precision
    tolerance: float | None = None  # asks a sampled truth for more than its usual precision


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
    affordable: bool = False  # whether it can be had, exactly, for the whole table


@dataclass(frozen=True, eq=False)
class Truths:
    scored: ScoredRows
    own: Mapping[str, Any]
    cache: dict[Hashable, Any]  # shared by a model's explainers

    def of(self, game: Game, side: Side, places: Ints) -> Truth:
        """For the rows of X at `places`."""
        if game.against == "own":  # only ever asked for the sample
            given = attributions(game.rule, self.own[game.rule], self.scored)
            return Truth(given.values, given.errors, f"the truth {game.rule!r}")
        e, players = self._explained(game, places), self.scored.players
        scores = e.predictions.reshape(len(e), -1)

        def picked(array: Floats, sign: int) -> Floats:
            array = side.of(array.reshape(*array.shape[:2], -1), scores, sign)
            return array @ np.eye(len(players))[players.of_column] if game.summed else array

        errors = e.std_errors
        errors = None if e.record.exact or errors is None or not errors.any() else picked(errors, 1)
        calls = (e.model_rows - e.record.setup_model_rows) / len(e)
        cheap = calls * len(self.scored.sample.frame) <= MOST_MODEL_ROWS
        chosen = side.classes(scores[:10_000])[0]
        output = describe(self.model(game.output).outputs, chosen, side.has_rivals)
        against = AGAINST.get(game.against, "").format(e.record.compared_with)
        return Truth(
            picked(e.values, -1),
            errors,
            f"{TITLES[game.rule]} of the {output}{against}{', summed by group' * game.summed}",
            e.base_values[:1].ravel() if e.record.declaration.adds_up else None,
            errors is None and (cheap or (e.record.exact and game.rule != "effects")),
        )

    def model(self, output: str) -> Model:
        if output not in self.cache:
            self.cache[output] = Model.of(self.scored.estimator, self.scored.table, output)
        return self.cache[output]

    def scores(self, output: str, rows: Any) -> Floats:
        table = self.scored.schema.encode(rows)
        return Scorer(self.model(output), table.schema)(table.matrix)

    def _explained(self, game: Game, places: Ints) -> Explanation:
        """Rows may be costly, so each is explained once."""
        key = game, repr(self.scored.options.groups), "rows"
        known, e = self.cache.get(key, (places[:0], None))
        if len(places) > 50 * len(known):  # joining would cost more than it saves
            known, e = places, self._explain(game, places)
        elif len(new := places[~np.isin(places, known)]):
            known, more = np.r_[known, new], self._explain(game, new)
            more = replace(more, model_rows=more.model_rows - more.record.setup_model_rows)
            e = joined([e, more], pd.DataFrame(index=known))
        self.cache[key] = known, e
        if np.array_equal(known, places):
            return e
        calls = e.record.setup_model_rows
        calls += (e.model_rows - calls) * len(places) // len(known)
        return replace(e[pd.Index(known).get_indexer(places)], model_rows=calls)

    def _explain(self, game: Game, places: Ints) -> Explanation:
        rows = self.scored.rows_at(places)
        if game.rule != "rescaled":
            return self._explainer(game)(rows)
        game = replace(game, rule="shapley", output="auto")
        if not self._explainer(game).runner.record.exact:
            raise UnsupportedModelError("Only exact values on log-odds can be rescaled.")
        e, (background, weights) = self._explainer(game)(rows), self._background(game)
        others = self.scores("auto", background)[:, 0]
        shares = np.ones(len(others)) if weights is None else weights
        values = rescaled(
            e.predictions, others, shares, lambda w: self._fitted(game, background, w)(rows).values
        )
        return replace(e, values=values, base_values=0 * e.base_values)

    def _explainer(self, game: Game) -> Explainer:
        key = game, repr(self.scored.options.groups)
        if key not in self.cache:
            self.cache[key] = self._fitted(game, *self._background(game))
        return self.cache[key]

    def _fitted(self, game: Game, background: Any, weights: Floats | None) -> Explainer:
        scored, options = self.scored, self.scored.options
        by_rule = {"terms": GroundTruth(centred=False), "effects": "lpi"}
        method: Any = by_rule.get(game.rule, "tree" if game.against == "path" else "auto")
        if game.rounded:
            method = RoundedSplits()
        elif game.tolerance is not None:
            sampler = self._explainer(replace(game, tolerance=None)).runner.record.method
            method = settings_class(sampler)(tolerance=game.tolerance)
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
        return explainer.fit(scored.rows, None, background, weights)

    def _background(self, game: Game) -> tuple[Any, Floats | None]:
        scored, rows = self.scored, self.scored.background
        if game.against == "shap's sample":
            rows = take(rows, shuffle(np.arange(rows.shape[0]), random_state=0)[:SHAP_ROWS])
        elif game.against != "background":
            return scored.rows if game.against == "rows" else None, None
        return rows, scored.options.weights
