"""One explainer on one model: find what its values are, and hold them to it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.errors import UnsupportedModelError
from whybox.evaluation import matching
from whybox.evaluation.claims import Claim
from whybox.evaluation.faults import spaced, sums_off
from whybox.evaluation.scored_rows import ScoredRows
from whybox.evaluation.truths import Game, Side, Truth, Truths
from whybox.explaining.prepare import NoBackgroundError
from whybox.results.explanation import Explanation

SUSPECTS = 10  # rows with a wrong sum that join the sample


@dataclass(frozen=True, eq=False)
class Hearing:
    name: str
    claim: Claim
    truths: Truths
    is_file: bool  # then it has all rows of X; a method or a function has only the sample
    own_rows: bool = False  # whether it may have taken the rows for its background
    explanation: Explanation | None = None

    @property
    def scored(self) -> ScoredRows:
        return self.truths.scored

    @property
    def total(self) -> int:
        return len(self.scored.sample.frame)

    @property
    def sample(self) -> Ints:
        return self.scored.sample.places

    def at(self, places: Ints) -> Ints | slice:
        """Where rows of X stand among the explainer's."""
        if self.is_file:
            return slice(None) if len(places) == self.total else places
        return self.sample.searchsorted(places)

    def about(self, target: Any) -> "Hearing":
        """The same, on one class."""
        scored = self.scored
        chosen = np.full(len(scored.chosen), scored.model.outputs.position(target))
        truths = replace(self.truths, scored=replace(scored, chosen=chosen, rivals=None))
        return replace(self, claim=replace(self.claim, target=target), truths=truths)

    def pilot(self, most: int) -> Ints:
        return self.sample if self.truths.own else self.sample[spaced(len(self.sample), most)]

    @cached_property
    def sides(self) -> list[Side]:
        """A function is told which class to explain. A file may be about any, unless it says."""
        sides, e = matching.sides_of(self.scored), self.explanation
        if not self.is_file or self.claim.target is not None or self.truths.own:
            return sides[:1]
        if e is not None and e.targets is not None and not e.record.against:
            labels = [str(label) for label in self.scored.model.outputs.labels]
            if (e.targets == e.targets[0]).all() and str(e.targets[0]) in labels:
                return [Side(labels.index(str(e.targets[0])))]
        return sides

    def outputs(self, values: Floats | None = None) -> list[str]:
        """The scales to try: the one that is claimed, or else the one that the sums follow."""
        if self.truths.own:
            return []
        known, e = matching.outputs_of(self.truths), self.explanation
        if self.claim.output is not None:
            return [known.get(self.scored.model.output, self.claim.output)]
        if self.is_file and e is not None and e.record.model and e.output in known:
            return [known[e.output]]
        if self.claim.kind in ("ranking", "terms") or len(known) == 1:
            return ["auto"]
        if values is None:
            return list(known.values())
        return [matching.output_by_sums(self.truths, self.sides, self.sample, values)]

    def require_background(self, mismatched: bool) -> None:
        """Values against some background differ nearly everywhere from truths that need none."""
        claimed = self.claim.game or self.claim.kind == "terms" or self.truths.own
        if mismatched and self.scored.background is None and not claimed:
            raise NoBackgroundError(matching.NO_BACKGROUND.format(self.name))

    def match(
        self, outputs: list[str], places: Ints, distance: Callable[[Floats], float]
    ) -> tuple[Game, Side]:
        games = matching.games_of(self.claim, self.truths, outputs, self.own_rows)
        return matching.best_match(self.name, self.truths, games, self.sides, places, distance)

    def rows_to_check(
        self, game: Game, side: Side, pilot: Truth, values: Floats | None = None
    ) -> tuple[Ints, Bools | None]:
        """The rows of X to compare with the truth, and which of all rows have a wrong sum."""
        if not self.is_file or game.against == "own":
            return self.sample, None
        everywhere = np.arange(self.total)
        if pilot.affordable or len(self.sample) == self.total:
            return everywhere, None
        scores = self.truths.scores(game.output, self.scored.rows_at(everywhere))
        own = side.of(scores - (0 if pilot.base is None else pilot.base), scores)
        order, tenth = np.argsort(own), -(-len(self.sample) // 10)
        more, wrong = [order[:tenth], order[-tenth:]], None
        if values is not None and pilot.base is not None:
            wrong = sums_off(
                values.sum(axis=1) - own, np.abs(pilot.values).sum(axis=1).mean() / 100
            )
            more.append(np.flatnonzero(wrong)[:SUSPECTS])
        return np.unique(np.concatenate([self.sample, *more])), wrong

    def inputs(self, places: Ints) -> Callable[[Any], Floats]:
        """For any of the rows at `places`, each feature's value, or its first column's."""
        scored = self.scored
        firsts = np.unique(scored.players.of_column, return_index=True)[1]
        return lambda some: scored.schema.encode(scored.rows_at(places[some])).matrix[:, firsts]

    def references(self, game: Game, side: Side, matched: Floats) -> tuple[dict[str, Floats], str]:
        """The truths of `Audit.scores` on the sample, and the name of the one that was matched."""
        if game.against == "own":
            games = {name: Game(name, "own") for name in self.truths.own}
        else:
            against = "path" if self.scored.background is None else "background"
            usual = Game("shapley", against, game.output)  # type: ignore[arg-type]
            games = {"mias": replace(game, rule="terms", against="nothing"), "centred": usual}
            games |= {"centred": game} if game.rule in ("shapley", "rescaled") else {}
        found = {}
        for name, each in games.items():
            with suppress(UnsupportedModelError, NoBackgroundError):
                found[name] = (
                    matched if each == game else self.truths.of(each, side, self.sample).values
                )
        return found, next((name for name in found if games[name] == game), list(found)[-1])
