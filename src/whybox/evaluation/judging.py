"""The three kinds of verdict: on values, on a ranking, and on lists of reasons."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.errors import UnsupportedModelError
from whybox.evaluation import matching
from whybox.evaluation import verdict as words
from whybox.evaluation.checks import rank_accuracy
from whybox.evaluation.faults import Faults, blocks, find_faults, spaced
from whybox.evaluation.given import Given
from whybox.evaluation.hearing import Hearing
from whybox.evaluation.statistics import mean_interval
from whybox.evaluation.top_reasons import HARMS, NONE, TOP, top_of, wrong_ranks
from whybox.evaluation.truths import Game, Side, Truth
from whybox.evaluation.verdict import FAIL, PASS, Verdict, grade

PILOT_ROWS = 32  # on which games are tried
RANKED_ROWS = 200  # likewise for reasons, which tell games apart less well
SUMMARISED_ROWS = 20_000
TOLERANCES = (None, 0.02, 0.01)  # of a sampled truth, for as long as the verdict is open
NEAR_TIES = {True: 1e-4, None: 0.02, False: 0.15}  # of a row's largest effect, by `Claim.exact`


def judge_values(h: Hearing, given: Given) -> Verdict:
    pilot, sampled = h.pilot(PILOT_ROWS), given.values[h.at(h.sample)]
    distance = matching.distance_of(given.values[h.at(pilot)])
    game, side = h.match(h.outputs(sampled), pilot, distance)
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
    elif faults.found and (left := _with_rounded_splits(h, game, side, places, given, faults)):
        faults = left
        remark += " Some rows differ because the splits were rounded to single precision."
    found = _of_values(h, given, truth, faults, places, None if stand_in else sums)
    truths, nearest = h.references(game, side, truth.values[places.searchsorted(h.sample)])
    evidence = found.evidence + remark
    return replace(found, evidence=evidence, values=sampled, truths=truths, truth=nearest)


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

    game, side = h.match(h.outputs(), h.sample, distance)
    truth = h.truths.of(game, side, h.sample)
    score, low, high, rows, _ = mean_interval(rank_accuracy(values, truth.values))
    truths, nearest = h.references(game, side, truth.values)
    score, low, high = (score, low, min(high, 1)) if rows else (1, 1, 1)  # nothing to rank
    return Verdict(
        grade(score, high),
        *(score, low, high),
        "" if score >= PASS else f"it ranks features unlike the truth (correlation {score:.2f})",
        f"a ranking of the features, set against {truth.words}",
        f"The mean rank correlation is {score:.2f} on {len(values):,} rows; signs and sizes are "
        "not judged." + " More rows could change the verdict." * (low < PASS <= high),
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

    game, side = h.match(
        h.outputs(), pilot, lambda true: min(wrong(pilot, true, None, d).mean() for d in directions)
    )
    first = h.truths.of(game, side, pilot)
    direction = min(directions, key=lambda d: wrong(pilot, first.values, None, d).mean())
    places, _ = h.rows_to_check(game, side, first)
    truth = h.truths.of(game, side, places)
    ranks = wrong(places, truth.values, truth.errors, direction)
    rows = ranks.sum(axis=1) > 0
    h.require_background(rows.mean() > 0.1)
    how = {"higher": "raise it most", "lower": "lower it most", "either": "move it most"}[direction]
    claim = f"reasons ({named.shape[1]} a row) by {truth.words}: the features that {how}"
    if given is not None and not rows.any():
        given = given[h.at(places)]
        listed = (named[h.at(places), :, None] == np.arange(truth.values.shape[1])).any(axis=1)
        given = replace(given, values=np.where(listed, given.values, truth.values))
        faults = find_faults(given, truth, h.inputs(places), h.claim.exact)
        return replace(_of_values(h, given, truth, faults, places, None), claim=claim)
    # The fault is told as the reason that belongs at the first wrong rank.
    harms, rank = HARMS[direction](truth.values[rows]), ranks[rows].argmax(axis=1)[:, None]
    due = np.take_along_axis(top_of(harms, named.shape[1]), rank.clip(max=harms.shape[1] - 1), 1)
    feature = np.where(due == NONE, np.take_along_axis(named[h.at(places)][rows], rank, 1), due)[
        :, 0
    ]
    table = _fault_table(h, places[rows], feature.clip(0), None, truth.values[rows])
    reason = ""
    if rows.any():
        reason = words.rows_at_fault(table["row"].to_numpy(), len(rows))
        reason += f", most often about {table['feature'].mode()[0]!r}"
    score = float(not rows.any())
    evidence = f" Effects within {near:.2%} of a row's largest count as tied.".replace(".00%", "%")
    found = Verdict(grade(score, score), score, score, score, reason, claim, evidence, faults=table)
    return replace(_covering(h, found, places), at_fault=len(table), other_reasons=len(table))


def _of_values(
    h: Hearing, given: Given, truth: Truth, faults: Faults, places: Ints, sums: Bools | None
) -> Verdict:
    values, true, names = given.values, truth.values, h.scored.players.names
    rows, (error, least, most) = np.flatnonzero(faults.rows), faults.error
    worst = np.nan_to_num(np.abs(values[rows] - true[rows]), nan=np.inf).argmax(axis=1)
    table = _fault_table(h, places[rows], worst, values[rows], true[rows])
    symptoms = {names[j]: how for j, how in faults.features.items() if j >= 0}
    clauses = words.features_at_fault(symptoms)
    clauses += [f"their sum is {faults.features[-1]}"] if -1 in faults.features else []
    if len(rows):
        clauses.insert(0, words.rows_at_fault(table["row"].to_numpy(), len(places)))
        clauses[0] += f", most often in {table['feature'].mode()[0]!r}" * (not symptoms)
    if missing := int((~np.isfinite(values[rows])).any(axis=1).sum()):
        clauses.append(f"values are missing or infinite in {missing:,} of them")
    if sums is not None and len(more := np.setdiff1d(np.flatnonzero(sums), places)):
        clauses.append(f"{len(more):,} more rows do not add up to their prediction")
        table = pd.concat([table, pd.DataFrame({"row": h.scored.sample.labels_at(more)})])
    if sum("zero" in how for how in symptoms.values()) > len(names) / 2:
        clauses.append("if it lists only the top reasons, claim 'reasons'")
    score, low, high = (0, 0, 0) if clauses else np.clip([1 - error, 1 - most, 1 - least], 0, 1)
    if not clauses and score < PASS:
        clauses = [f"its values are {error:.0%} off the truth"]
    elif not clauses and faults.unsettled:
        clauses, score, low = ["it may be biased, but the truth is too noisy to tell"], FAIL, 0
    precision = f"The error is {error:.1%} ({least:.1%} to {most:.1%}) of the true values' size"
    precision += "." if clauses else ", with no sign of bias."
    some = spaced(len(true), SUMMARISED_ROWS)
    features = pd.DataFrame(
        {
            "feature": names,
            "true_size": np.abs(true[some]).mean(axis=0),
            "error": pd.DataFrame(np.abs(values[some] - true[some])).mean().to_numpy(),
            "fault": [symptoms.get(name, "") for name in names],
        }
    )
    found = Verdict(
        grade(score, high),
        *(float(score), float(low), float(high)),
        "; ".join(clauses),
        truth.words,
        f" {precision}" if faults.differ.any() else " The values are exact, up to rounding.",
        error=error,
        at_fault=len(table),
        other_reasons=_other_reasons(h, values, truth, faults),
        faults=table,
        features=features,
    )
    return _covering(h, found, places)


def _covering(h: Hearing, found: Verdict, places: Ints) -> Verdict:
    """With what the rows that were checked can and cannot show."""
    checked, drawn = len(places), len(h.sample)
    return replace(
        found,
        evidence=words.coverage(checked, drawn, h.total) + found.evidence,
        checked=checked,
        could_miss=0.0 if checked == h.total else words.could_miss(drawn, h.total),
    )


def _fault_table(
    h: Hearing, places: Ints, features: Ints, values: Floats | None, truth: Floats
) -> pd.DataFrame:
    rows = np.arange(len(places))
    return pd.DataFrame(
        {
            "row": h.scored.sample.labels_at(places),
            "feature": np.array(h.scored.players.names, object)[features],
            "value": np.nan if values is None else values[rows, features],
            "truth": truth[rows, features],
        }
    )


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
