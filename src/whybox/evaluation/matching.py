"""Which game, scale and class some values match best, among those that their claim leaves open."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import InputError, UnsupportedModelError, WhyboxError
from whybox.core.scale import Scale
from whybox.evaluation.claims import Claim
from whybox.evaluation.scored_rows import ScoredRows
from whybox.evaluation.truths import SHAP_ROWS, Game, Side, Truths
from whybox.explaining.prepare import NoBackgroundError

MATCH = 1e-3  # a distance at which the search ends
BETTER = 0.9  # a less usual match must be nearer by this factor
NO_MATCH = 0.5  # values this far from everything are held to the most usual reading
NO_BACKGROUND = (
    "{!r} cannot be judged without the rows that it was compared with. Pass them as background=; "
    "background=X says that the rows were compared with each other."
)


def best_match(
    name: str,
    truths: Truths,
    games: list[Game],
    sides: list[Side],
    places: Ints,
    distance: Callable[[Floats], float],
) -> tuple[Game, Side]:
    """Both lists have the most usual first. A game that the model does not have is passed over."""
    found: list[tuple[float, Game, Side]] = []
    refusal = None
    for game in games:
        try:
            handicap = 2 if game.rule == "rescaled" else 1  # noise may resemble that by chance
            found += [
                (handicap * distance(truths.of(game, s, places).values), game, s) for s in sides
            ]
        except (UnsupportedModelError, NoBackgroundError) as error:
            refusal = refusal or error
        if any(each[0] <= MATCH for each in found):
            break
    if not found:
        lacking = truths.scored.background is None or refusal is None
        raise (
            NoBackgroundError(NO_BACKGROUND.format(name))
            if lacking
            else InputError(f"The claim of {name!r} does not fit this model. {refusal}")
        )
    best = found[0]
    for each in found:
        best = each if each[0] < min(BETTER * best[0], NO_MATCH) else best
    return best[1:]


def distance_of(values: Floats) -> Callable[[Floats], float]:
    """From 0 to 1. Each cell has one vote, so that faults in some do not hide what the rest are."""
    values = np.nan_to_num(values, posinf=0, neginf=0)

    def distance(truth: Floats) -> float:
        sizes = np.abs(values) + np.abs(truth)
        sizes += sizes.mean() / 10 + 1e-300
        # A wrong sign counts little, or reversed values would be far from their own source.
        gaps = 0.9 * np.abs(np.abs(values) - np.abs(truth)) + 0.1 * np.abs(values - truth)
        return float(np.mean(gaps / sizes))

    return distance


def games_of(claim: Claim, truths: Truths, outputs: list[str], own_rows: bool) -> list[Game]:
    """`own_rows`: whether the explainer may have taken the rows for its background."""
    if truths.own:
        return [Game(name, "own") for name in reversed(list(truths.own))]
    games = [game for output in outputs for game in _games(claim, truths, output, own_rows)]
    if claim.groups:
        games = [Game(g.rule, g.against, g.output, s) for g in games for s in (False, True)]
    return games


def _games(claim: Claim, truths: Truths, output: str, own_rows: bool) -> Iterator[Game]:
    scored, kind = truths.scored, claim.kind
    has_rows = scored.background is not None and claim.game != "path"
    if kind == "effects" and has_rows:
        yield Game(kind, "background", output)
    if kind not in ("terms", "effects"):
        if has_rows:
            yield Game("shapley", "background", output)
        if claim.game != "background" and not (kind == "ranking" and has_rows):
            yield Game("shapley", "path", output)
    if output == "auto" and (kind in ("terms", "ranking") or not (kind == "shapley" or claim.game)):
        yield Game("terms", "nothing")
    if has_rows and kind in (None, "shapley", "reasons") and not claim.exact:
        many = scored.background.shape[0] > SHAP_ROWS and scored.options.weights is None
        own = truths.model("auto").outputs
        if output == Scale.PROBABILITY and own.binary and own.scale == Scale.LOG_ODDS:
            yield Game("rescaled", "background", output)
            yield from [Game("rescaled", "shap's sample", output)] * many
        yield from [Game("shapley", "shap's sample", output)] * many
    if own_rows and has_rows and kind in (None, "shapley", "effects"):
        yield Game(kind or "shapley", "rows", output)


def outputs_of(truths: Truths) -> dict[str, str]:
    """For each scale that the model has, its own first, how to ask for it."""
    found: dict[str, str] = {}
    for output in ("auto", Scale.PROBABILITY, Scale.LOG_ODDS, Scale.PREDICTION):
        with suppress(WhyboxError):
            model = truths.model(output)
            # A function's scores, named otherwise, are no other scale.
            if output == "auto" or model.outputs.clipped or model.call is not model.final:
                found.setdefault(model.output, output)
    return found


def sides_of(scored: ScoredRows) -> list[Side]:
    """The class that is judged by default, then the others that a file may be about."""
    outputs = scored.model.outputs
    if outputs.binary:
        return [Side(int(scored.chosen[0])), Side(1 - int(scored.chosen[0]))]
    if outputs.width == 1:
        return [Side()]
    usual = [Side(None, True), Side()] if scored.rivals is not None else []
    return usual + [Side(int(k)) for k in dict.fromkeys([scored.chosen[0], *range(outputs.width)])]


def output_by_sums(truths: Truths, sides: list[Side], places: Ints, values: Floats) -> str:
    """The scale that the values' sums follow. This spares sampling a truth on every scale."""
    rows, outputs = truths.scored.rows_at(places), list(outputs_of(truths).values())
    spreads = dict.fromkeys(outputs, np.inf) | {"auto": NO_MATCH}
    sums = np.nan_to_num(values, posinf=0, neginf=0).sum(axis=1)
    scores = {output: truths.scores(output, rows) for output in outputs}
    for output, side in product(outputs, sides):
        own = side.of(scores[output], scores[output])
        # Each class has its own base value.
        classes = np.column_stack([c for c in side.classes(scores[output]) if c is not None])
        usual = np.unique(classes, axis=0, return_inverse=True)[1].ravel()
        same = usual == np.bincount(usual).argmax()
        spread = _spread((sums - own)[same]) / max(_spread(own[same]), _spread(sums[same]), 1e-300)
        spreads[output] = min(spreads[output], spread * (1 if output == "auto" else 2))
    return min(outputs, key=spreads.__getitem__)


def _spread(numbers: Floats) -> float:
    return float(np.median(np.abs(numbers - np.median(numbers))))
