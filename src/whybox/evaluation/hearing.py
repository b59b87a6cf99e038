"""One explainer on one model: which game, scale and class its values match, and on which rows."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy.stats import median_abs_deviation as spread

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.errors import InputError, UnsupportedModelError, WhyboxError
from whybox.core.scale import Scale
from whybox.evaluation.claims import Claim
from whybox.evaluation.faults import spaced, sums_off
from whybox.evaluation.scored_rows import ScoredRows
from whybox.evaluation.truths import SHAP_ROWS, Game, Side, Truth, Truths
from whybox.explaining.prepare import NoBackgroundError
from whybox.results.explanation import Explanation

MATCH = 1e-3  # a distance at which the search ends
BETTER = 0.9  # a less usual match must be nearer by this factor
NO_MATCH = 0.5  # values this far from everything are held to the most usual reading
FEW_SUMS = 3  # so many rows a class do not show which scale their sums follow
SUSPECTS = 10  # rows with a wrong sum that join the sample


@dataclass(frozen=True, eq=False)
class Hearing:
    name: str
    claim: Claim
    truths: Truths
    is_file: bool  # then it has all rows of X; a method or a function has only the sample
    own_rows: bool  # whether it may have taken the rows for its background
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

    def pilot(self, most: int) -> Ints:
        return self.sample if self.truths.own else self.sample[spaced(len(self.sample), most)]

    def match(
        self, places: Ints, distance: Callable[[Floats], float], values: Floats | None = None
    ) -> tuple[Game, Side]:
        """The nearest truth that the claim allows. The sample's `values` give the scale away."""
        found: list[tuple[float, Game, Side]] = []
        refusal = None
        for game in self._games(values):
            handicap = 2 if game.rule == "rescaled" else 1  # noise may resemble that by chance
            try:
                for side in self._sides:
                    truth = self.truths.of(game, side, places)
                    found.append((handicap * distance(truth.values), game, side))
            except (UnsupportedModelError, NoBackgroundError) as error:
                refusal = refusal or error
            # A group's own value may be very near its columns' sum, so both are always tried.
            if (game.summed or not self.claim.groups) and any(each[0] <= MATCH for each in found):
                break
        if not found:
            if self.scored.background is None:
                raise self._no_background()
            raise InputError(f"The claim of {self.name!r} does not fit this model. {refusal or ''}")
        best = found[0]
        for each in found:
            best = each if each[0] < min(BETTER * best[0], NO_MATCH) else best
        return best[1:]

    def require_background(self, mismatched: bool) -> None:
        """Values against some background differ nearly everywhere from truths that need none."""
        claimed = self.claim.game or self.claim.kind == "terms" or self.truths.own
        if mismatched and self.scored.background is None and not claimed:
            raise self._no_background()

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
        if values is not None:
            slack, gaps = np.abs(pilot.values).sum(axis=1).mean() / 100, values.sum(axis=1) - own
            wrong = ~np.isfinite(gaps) if pilot.base is None else sums_off(gaps, slack)
            more.append(np.flatnonzero(wrong)[:SUSPECTS])
        return np.unique(np.concatenate([self.sample, *more])), wrong

    def inputs(self, places: Ints) -> Callable[[Any], Floats]:
        """For any of the rows at `places`, each feature's value, or its first column's."""
        scored = self.scored
        firsts = np.unique(scored.players.of_column, return_index=True)[1]
        return lambda some: scored.schema.encode(scored.rows_at(places[some])).matrix[:, firsts]

    def references(self, game: Game, side: Side, matched: Floats) -> tuple[dict[str, Floats], str]:
        """The truths of `Audit.scores` on the sample, and the name of the one that was matched."""
        games, found = {name: Game(name, "own") for name in self.truths.own}, {}
        if not games:
            centred = replace(game, rule="shapley", against="background")
            games["mias"] = replace(game, rule="terms", against="nothing")
            games["centred"] = game if game.rule in ("shapley", "rescaled") else centred
        for name, each in games.items():
            with suppress(UnsupportedModelError, NoBackgroundError):
                known = each == game
                found[name] = matched if known else self.truths.of(each, side, self.sample).values
        return found, next((name for name in found if games[name] == game), list(found)[-1])

    @cached_property
    def _sides(self) -> list[Side]:
        """A function is told which class to explain. A file may be about any, unless it says."""
        outputs, e = self.scored.model.outputs, self.explanation
        labels, chosen = [str(label) for label in outputs.labels], int(self.scored.chosen[0])
        sides = [] if self.scored.rivals is None else [Side(None, True), Side()]
        sides += [Side(k if len(labels) > 1 else None) for k in [chosen, *range(len(labels))]]
        if not self.is_file or self.claim.target is not None or self.truths.own:
            return sides[:1]
        if e is not None and e.targets is not None and not e.record.against:
            first = e.targets[0]
            if (e.targets == first).all() and str(first) in labels:
                return [Side(labels.index(str(first)))]
        if outputs.binary and self.claim.kind == "reasons" and self.claim.adverse:
            return sides[:1]  # the other class would turn the claimed direction round
        return list(dict.fromkeys(sides))

    def _games(self, values: Floats | None) -> list[Game]:
        """The most usual first."""
        if self.truths.own:
            return [Game(name, "own") for name in reversed(list(self.truths.own))]
        games = [game for output in self._outputs(values) for game in self._games_on(output)]
        ways = (False, True) if self.claim.groups else (False,)
        return [replace(game, summed=summed) for game in games for summed in ways]

    def _games_on(self, output: str) -> Iterator[Game]:
        scored, claim, kind = self.scored, self.claim, self.claim.kind
        has_rows = scored.background is not None and claim.game != "path"
        rule = "effects" if kind == "effects" else "shapley"
        if has_rows and kind != "terms":
            yield Game(rule, "background", output)
        by_path = kind in (None, "shapley", "reasons") or (kind == "ranking" and not has_rows)
        if by_path and claim.game != "background":
            yield Game("shapley", "path", output)
        by_terms = kind in ("terms", "ranking") or (kind in (None, "reasons") and not claim.game)
        if by_terms and output == "auto":
            yield Game("terms", "nothing")
        if has_rows and kind in (None, "shapley", "reasons") and not claim.exact:
            many = scored.background.shape[0] > SHAP_ROWS and scored.options.weights is None
            own = self.truths.model("auto").outputs
            if output == Scale.PROBABILITY and own.binary and own.scale == Scale.LOG_ODDS:
                yield Game("rescaled", "background", output)
                yield from [Game("rescaled", "shap's sample", output)] * many
            yield from [Game("shapley", "shap's sample", output)] * many
        if self.own_rows and has_rows and kind in (None, "shapley", "effects"):
            yield Game(rule, "rows", output)

    def _outputs(self, values: Floats | None) -> list[str]:
        """The scales to try: the one that is claimed, or else the one that the sums follow."""
        known: dict[str, str] = {}  # for each scale that the model has, how to ask for it
        for output in ("auto", Scale.PROBABILITY, Scale.LOG_ODDS, Scale.PREDICTION):
            with suppress(WhyboxError):
                model = self.truths.model(output)
                # A function's scores, named otherwise, are no other scale.
                if output == "auto" or model.outputs.clipped or model.call is not model.final:
                    known.setdefault(model.output, output)
        if self.claim.output is not None:
            return [known.get(self.scored.model.output, self.claim.output)]
        if self.is_file and (e := self.explanation) and e.record.model and e.output in known:
            return [known[e.output]]
        if self.claim.kind in ("ranking", "terms") or len(known) == 1:
            return ["auto"]
        if values is None or len(values) <= FEW_SUMS * self.scored.scores.shape[1]:
            return list(known.values())
        return [self._by_sums(known, values)]

    def _by_sums(self, known: dict[str, str], values: Floats) -> str:
        """This spares sampling a truth on every scale."""
        sums, misfits = np.nan_to_num(values, posinf=0, neginf=0).sum(axis=1), {"auto": NO_MATCH}
        scores = {output: self.truths.scores(output, self.scored.rows) for output in known.values()}
        for output, side in product(scores, self._sides):
            # Each class has its own base value.
            classes = np.column_stack([c for c in side.classes(scores[output]) if c is not None])
            usual = np.unique(classes, axis=0, return_inverse=True)[1].ravel()
            same = usual == np.bincount(usual).argmax()
            own = side.of(scores[output], scores[output])[same]
            misfit = spread(sums[same] - own) / max(spread(own), spread(sums[same]), 1e-300)
            misfits[output] = min(misfits.get(output, 9), misfit * (1 if output == "auto" else 2))
        return min(misfits, key=misfits.__getitem__)

    def _no_background(self) -> NoBackgroundError:
        return NoBackgroundError(
            f"{self.name!r} cannot be judged without the rows that it was compared with. Pass them "
            "as background=; background=X says that the rows were compared with each other."
        )
