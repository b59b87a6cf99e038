"""The three kinds of verdict: on values, on a ranking, and on lists of reasons."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.errors import UnsupportedModelError
from whybox.evaluation import verdict as words
from whybox.evaluation.bias import Z
from whybox.evaluation.checks import rank_accuracy
from whybox.evaluation.faults import Faults, blocks, find_faults, spaced
from whybox.evaluation.given import Given
from whybox.evaluation.hearing import Hearing
from whybox.evaluation.statistics import mean_interval
from whybox.evaluation.top_reasons import HARMS, NONE, TOP, top_of, wrong_ranks
from whybox.evaluation.truths import Game, Side, Truth
from whybox.evaluation.verdict import FAIL, FAULT_COLUMNS, PASS, Verdict, grade

PILOT_ROWS = 32  # on which games are tried
RANKED_ROWS = 200  # likewise for reasons, which tell games apart less well
SUMMARISED_ROWS = 20_000
COARSE = 0.01  # rounding that costs this much is told
TOLERANCES = (None, 0.02, 0.01)  # of a sampled truth, for as long as the verdict is open
NEAR_TIES = {True: 1e-4, None: 0.02, False: 0.15}  # of a row's largest effect, by `Claim.exact`


def judge_values(h: Hearing, given: Given) -> Verdict:
    pilot, sampled = h.pilot(PILOT_ROWS), given.values[h.at(h.sample)]
    game, side = h.match(pilot, partial(_distance, given.values[h.at(pilot)]), sampled)
    places, sums = h.rows_to_check(game, side, h.truths.of(game, side, pilot), given.values)
    given, e = given[h.at(places)], h.explanation
    stand_in = e is not None and e.record.declaration.stand_in and not h.claim.exact
    for tolerance in TOLERANCES:
        truth = h.truths.of(replace(game, tolerance=tolerance), side, places)
        faults = find_faults(given, truth, h.inputs(places), h.claim.exact, stand_in)
        is_open = faults.unsettled or faults.error[1] < 1 - PASS < faults.error[2]
        if faults.found or not is_open or truth.errors is None or game.against == "own":
            break
    h.require_background(faults.exact_share < 0.5)
    remark = _approximation(h, game, side, pilot)
    if stand_in:
        remark += " They come from a stand-in for the model, so bias is not ruled out."
        if 0 < (graded := given.reliable.sum()) < len(places):
            remark += f" Only the {graded:,} rows that it calls reliable were graded."
    elif faults.found and (left := _with_rounded_splits(h, game, side, places, given, faults)):
        faults = left
        remark += " Some rows differ because the splits were rounded to single precision."
    found = _of_values(h, given, truth, faults, places, None if stand_in else sums)
    truths, nearest = h.references(game, side, truth.values[places.searchsorted(h.sample)])
    evidence = found.evidence + remark
    return replace(found, evidence=evidence, values=sampled, truths=truths, truth=nearest)


def _distance(values: Floats, truth: Floats) -> float:
    """From 0 to 1. Each cell has one vote, so that faults in some do not hide what the rest are."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    sizes = np.abs(values) + np.abs(truth)
    # A wrong sign counts little, or reversed values would be far from their own source.
    gaps = 0.9 * np.abs(np.abs(values) - np.abs(truth)) + 0.1 * np.abs(values - truth)
    return float(np.mean(gaps / (sizes + sizes.mean() / 10 + 1e-300)))


def _with_rounded_splits(
    h: Hearing, game: Game, side: Side, places: Ints, given: Given, faults: Faults
) -> Faults | None:
    """The faults that are left if the trees' splits were rounded. None if they were not."""
    if h.claim.exact or game.against not in ("background", "shap's sample"):
        return None
    rows, rounded = np.flatnonzero(faults.rows | faults.differ), replace(game, rounded=True)
    rows = rows[spaced(len(rows), PILOT_ROWS)]
    try:
        truths = [h.truths.of(each, side, places[rows]).values for each in (game, rounded)]
    except UnsupportedModelError:
        return None
    before, after = np.median(np.abs(given.values[rows] - truths).max(axis=2), axis=1)
    if not after < before / 2:
        return None
    left = find_faults(given, h.truths.of(rounded, side, places), h.inputs(places), h.claim.exact)
    return replace(faults, rows=left.rows, features=left.features)


def judge_ranking(h: Hearing, given: Given) -> Verdict:
    values = given.values[h.at(h.sample)]

    def distance(truth: Floats) -> float:
        return (1 - np.nan_to_num(mean_interval(rank_accuracy(values, truth)).mean)) / 4

    game, side = h.match(h.sample, distance)
    truth = h.truths.of(game, side, h.sample)
    score, low, high, rows, _ = mean_interval(rank_accuracy(values, truth.values))
    truths, nearest = h.references(game, side, truth.values)
    score, low, high = (score, low, min(high, 1)) if rows else (1, 1, 1)  # nothing to rank
    reason = f"it ranks features unlike the truth (correlation {score:.2f})" * (score < PASS)
    evidence = (
        f"The mean rank correlation is {score:.2f} on {len(values):,} rows; signs and sizes are "
        "not judged." + " More rows could change the verdict." * (low < PASS <= high)
    )
    if broken := (~np.isfinite(given.values)).any(axis=1).sum():
        reason = f"values are missing or infinite in {broken:,} of {len(given.values):,} rows"
        score = low = high = 0
    return Verdict(
        grade(score, high),
        *(score, low, high),
        reason,
        f"a ranking of the features, set against {truth.words}",
        evidence,
        checked=len(values),
        values=values,
        truths=truths,
        truth=nearest,
    )


def judge_reasons(h: Hearing, named: Ints, given: Given | None = None) -> Verdict:
    """`given` holds the reasons' values, if they have any; those are checked too."""
    pilot, near = h.pilot(RANKED_ROWS), NEAR_TIES[h.claim.exact]
    directions = [h.claim.adverse] if h.claim.adverse else list(HARMS)

    def wrong(places: Ints, true: Floats, errors: Floats | None, direction: str) -> Bools:
        own, found = named[h.at(places)], np.empty((len(true), named.shape[1]), bool)
        for part in blocks(true.shape):
            allowance = near * np.abs(true[part]).max(axis=1, keepdims=True)
            allowance += 0 if errors is None else 6 * errors[part].max(axis=1, keepdims=True)
            found[part] = wrong_ranks(own[part], HARMS[direction](true[part]), allowance)
        return found

    def tried(some: Ints) -> tuple[Ints, Truth, str, Bools]:
        """All rows, against the truth and the direction that `some` match best."""
        game, side = h.match(
            some, lambda true: min(wrong(some, true, None, d).mean() for d in directions)
        )
        first = h.truths.of(game, side, some)
        direction = min(directions, key=lambda d: wrong(some, first.values, None, d).mean())
        places, _ = h.rows_to_check(game, side, first)
        truth = h.truths.of(game, side, places)
        return places, truth, direction, wrong(places, truth.values, truth.errors, direction)

    places, truth, direction, ranks = tried(pilot)
    rows = np.flatnonzero(ranks.any(axis=1))
    if len(rows) and not np.isin(places[rows], pilot).any():
        # Two games may give the same reasons in all the pilot's rows. These tell them apart.
        places, truth, direction, ranks = tried(np.union1d(pilot, places[rows[:PILOT_ROWS]]))
        rows = np.flatnonzero(ranks.any(axis=1))
    h.require_background(len(rows) > len(places) / 10)
    how = {"higher": "raise it most", "lower": "lower it most", "either": "move it most"}[direction]
    claim = f"reasons ({named.shape[1]} a row) by {truth.words}: the features that {how}"
    if given is not None and not len(rows):
        given = given[h.at(places)]
        listed = (named[h.at(places), :, None] == np.arange(truth.values.shape[1])).any(axis=1)
        given = replace(given, values=np.where(listed, given.values, truth.values))
        faults = find_faults(given, truth, h.inputs(places), h.claim.exact)
        return replace(_of_values(h, given, truth, faults, places, None), claim=claim)
    # A fault is told as the reason that belongs at the first wrong rank, or else the one given.
    rank = ranks[rows].argmax(axis=1)
    due = top_of(HARMS[direction](truth.values[rows]), named.shape[1])
    due = due[np.arange(len(rows)), rank.clip(max=due.shape[1] - 1)]
    features = np.where(due == NONE, named[h.at(places)][rows, rank], due).clip(0)
    table = _fault_table(h, places[rows], features, np.nan, truth.values[rows, features])
    reason, score = words.rows_at_fault(table, len(places), "about"), float(not len(rows))
    evidence = f" Effects within {100 * near:g}% of a row's largest count as tied."
    found = Verdict(grade(score, score), score, score, score, reason, claim, evidence)
    return _covering(h, found, places, table, other_reasons=len(table))


def _of_values(
    h: Hearing, given: Given, truth: Truth, faults: Faults, places: Ints, sums: Bools | None
) -> Verdict:
    values, true, names = given.values, truth.values, h.scored.players.names
    rows, (error, least, most) = np.flatnonzero(faults.rows), faults.error
    worst = np.empty(len(rows), np.intp)
    for part in blocks((len(rows), len(names))):
        worst[part] = np.abs(values[rows[part]] - true[rows[part]]).argmax(axis=1)  # or a NaN
    table = _fault_table(h, places[rows], worst, values[rows, worst], true[rows, worst])
    symptoms = {names[j] if j >= 0 else None: how for j, how in faults.features.items()}
    clauses = [words.rows_at_fault(table, len(places), "" if symptoms else "in")]
    clauses = [*filter(None, clauses), *words.features_at_fault(symptoms)]
    if missing := (~np.isfinite(table["value"])).sum():
        clauses.append(f"values are missing or infinite in {missing:,} of them")
    if sums is not None and len(more := np.setdiff1d(np.flatnonzero(sums), places)):
        clauses.append(f"{len(more):,} more rows do not add up to their prediction")
        table = pd.concat([table, pd.DataFrame({"row": h.scored.sample.labels_at(more)})])
    if sum("zero" in how for how in symptoms.values()) > len(names) / 2:
        clauses.append("if it lists only the top reasons, claim 'reasons'")
    score, low, high = np.clip([1 - error, 1 - most, 1 - least], 0, 0 if clauses else 1).tolist()
    if not clauses and score < PASS:
        clauses = [f"its values are {error:.0%} off the truth"]
    elif not clauses and faults.unsettled:
        clauses, score, low = ["it may be biased, but the truth is too noisy to tell"], FAIL, 0
    evidence = f" The error is {error:.1%} ({least:.1%} to {most:.1%}) of the true values' size."
    if not clauses and not faults.differ.any():
        coarse = f", which puts them {error:.0%} off" * (error >= COARSE)
        evidence = f" The values are exact, up to rounding{coarse}."
    elif not clauses and len(places) <= Z**2:  # no lean of fewer errors is significant
        evidence += " On so few rows, a bias can pass for noise."
    some = spaced(len(true), SUMMARISED_ROWS)
    features = pd.DataFrame({"feature": names, "true_size": np.abs(true[some]).mean(axis=0)})
    features["error"] = pd.DataFrame(np.abs(values[some] - true[some])).mean()
    features["fault"] = [symptoms.get(name, "") for name in names]
    found = Verdict(grade(score, high), score, low, high, "; ".join(clauses), truth.words, evidence)
    others = _other_reasons(h, values, truth, faults)
    return _covering(h, found, places, table, error=error, other_reasons=others, features=features)


def _covering(
    h: Hearing, found: Verdict, places: Ints, table: pd.DataFrame, **more: Any
) -> Verdict:
    """With the rows at fault, and what the rows that were checked can and cannot show."""
    checked, drawn, missed = len(places), len(h.sample), 0.0
    told = f"Every row was checked ({checked:,})."
    if checked < h.total:
        # The largest share of bad rows that the random ones miss once in twenty times.
        missed = min(1 - 0.05 ** (1 / drawn), 1 - drawn / h.total)
        told = f"{checked:,} of {h.total:,} rows were checked"
        told += ", with the highest and lowest scores among them" * (checked > drawn)
        told += f"; faults in up to {missed:.1%} of the rows could have been missed."
    counts: dict[str, Any] = {"checked": checked, "could_miss": missed, "at_fault": len(table)}
    return replace(found, evidence=told + found.evidence, faults=table, **counts, **more)


def _fault_table(
    h: Hearing, places: Ints, features: Ints, *numbers: Floats | float
) -> pd.DataFrame:
    columns = (
        h.scored.sample.labels_at(places),
        pd.Index(h.scored.players.names)[features],
        *numbers,
    )
    return pd.DataFrame(dict(zip(FAULT_COLUMNS, columns, strict=True)))


def _other_reasons(h: Hearing, values: Floats, truth: Truth, faults: Faults) -> int:
    """How many rows would be given other top reasons than the true ones, or in another order."""
    harm, differ, count = HARMS[h.claim.adverse or "higher"], np.flatnonzero(faults.differ), 0
    for part in blocks((len(differ), values.shape[1])):
        rows = differ[part]
        noise = 0 if truth.errors is None else 2 * truth.errors[rows].max(axis=1, keepdims=True)
        named = top_of(harm(values[rows]), TOP, faults.slack)
        count += wrong_ranks(named, harm(truth.values[rows]), 2 * faults.slack + noise).any(1).sum()
    return int(count)


def _approximation(h: Hearing, game: Game, side: Side, pilot: Ints) -> str:
    """How far one of shap's shortcuts lies from the Shapley values that it stands for."""
    if game.rule != "rescaled" and game.against != "shap's sample":
        return ""
    whole = replace(game, rule="shapley", against="background")
    short, true = (h.truths.of(each, side, pilot).values for each in (game, whole))
    share = np.linalg.norm(short - true) / np.linalg.norm(true)
    return f" This is an approximation: on {len(pilot)} rows it is {share:.0%} off the true values."
