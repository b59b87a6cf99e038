"""Reason codes: the features that moved each row towards the adverse outcome, in words."""

from collections.abc import Callable, Iterable
from math import inf, log
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import InputError, listed
from whybox.core.scale import Scale
from whybox.report.adverse import towards
from whybox.report.ranks import rank
from whybox.report.rows import cells_of, column_of
from whybox.report.text import TEXT, as_text, cell_text, joined
from whybox.report.wording_table import Quote, Sentence, WordingTable, own_value
from whybox.results.explanation import Explanation

MOST_REASONS = 1000
EFFECT_DIGITS = 2  # significant, where a sentence gives no format
EFFECT, CLASS = Quote("effect"), Quote("class")
STRING = "string[pyarrow]"


class Reasons:
    """Ranked once, and then spelt out as a frame or as plain lists.

    `Explanation.reasons` describes the arguments.
    """

    def __init__(
        self,
        e: Explanation,
        k: int,
        adverse: Any = None,
        reference: str | None = None,
        wording: Any = None,
        points: float | None = None,
        floor: float = 0.0,
        forbidden: Iterable[str] = (),
    ) -> None:
        _check(e, k, points, floor)
        e, sign = towards(e, adverse)
        self.e, self.k, self.forbidden = e, k, _places(e, forbidden)
        self.table = None if wording is None else WordingTable.of(wording, e)
        self.ending = _ending(e, sign, points is not None, reference)
        unit = 1 if points is None else points / log(2)
        errors = e.std_errors
        errors = None if errors is None or e.record.exact or not errors.any() else unit * errors
        families = None if self.table is None else self.table.families
        self.ranks = rank(sign * unit * e.values, errors, k, floor, families, self.forbidden)
        self._readers: dict[str, Callable[[int], Any]] = {}

    def lists(self) -> list[dict[str, Any]]:
        """For each row, what JSON can hold. It needs no frame, so one row is quick."""
        e, found = self.e, []
        for row, line in enumerate(zip(*(each.tolist() for each in self.ranks), strict=True)):
            doubted, reasons = e.std_errors is None or bool(e.doubts[row]), []
            label = "" if e.targets is None else cell_text(e.targets.item(row))
            for feature, effect, holds, unsure in zip(*line[:4], strict=True):
                if holds:
                    reason = {
                        "reason": self._spelt(feature, row, effect, label),
                        "feature": e.feature_names[feature],
                        "effect": effect,
                        "unsure": unsure or doubted,
                    }
                    if self.table:
                        reason["code"] = self.table.codes[feature]
                    reasons.append(reason)
            entry: dict[str, Any] = {"reasons": reasons}
            if self.forbidden:
                entry |= {"review": any(line[4]), "review_for": self._under_review(line[4])}
            found.append(entry)
        return found

    def frame(self, long: bool) -> pd.DataFrame:
        e, ranks = self.e, self.ranks
        rows, places = np.nonzero(ranks.holds)
        # Spelt feature by feature, so `lines` leads from a row and a rank to its place among them.
        small = ranks.features[rows, places].astype(np.min_scalar_type(len(e.feature_names)))
        order = small.argsort(kind="stable")
        rows, places = rows[order], places[order]
        features, effects = ranks.features[rows, places], ranks.effects[rows, places]
        lines = np.full((len(e), self.k), -1)
        lines[rows, places] = np.arange(len(rows))
        texts = [pa.array([], TEXT)]
        for feature in pd.unique(features):
            part = slice(*features.searchsorted([feature, feature + 1]))
            texts.append(self._all_spelt(feature, rows[part], effects[part]))
        spelt, names = pd.array(pa.concat_arrays(texts), STRING), pd.array(e.feature_names, STRING)
        unsure = ranks.unsure[rows, places] | ~e.reliable[rows] | (e.std_errors is None)

        def taken(at: Ints, suffix: str = "") -> dict[str, Any]:
            """A line of -1 takes the gap that is put at the end."""
            chosen = np.append(features, -1)[at]
            fields = {
                "reason": spelt.take(at, allow_fill=True),
                "feature": names.take(chosen, allow_fill=True),
                "effect": np.append(effects, np.nan)[at],
                "unsure": np.append(unsure, False)[at],
            }
            if self.table:
                fields["code"] = pd.array(self.table.codes, STRING).take(chosen, allow_fill=True)
            return {name + suffix: values for name, values in fields.items()}

        review = ranks.review.sum(axis=1) > 0
        if long:
            shown = lines >= 0
            shown[:, 0] |= review
            rows, places = np.nonzero(shown)
            columns = {"rank": places + 1, **taken(lines[rows, places])}
        else:
            rows, columns = np.arange(len(e)), {}
            for place in range(self.k):
                columns |= taken(lines[:, place], f"_{place + 1}")
        if self.forbidden:
            whose = np.full(len(e), None)
            whose[review] = [self._under_review(line) for line in ranks.review[review].tolist()]
            columns |= {"review": review[rows], "review_for": pd.array(whose[rows], STRING)}
        return pd.DataFrame(columns, index=e.index[rows] if long else e.index, copy=False)

    def _columns(self, feature: int) -> list[str]:
        name = self.e.feature_names[feature]
        return self.e.record.groups.get(name) or [name]

    def _sentences(self, feature: int) -> tuple[Sentence, Sentence]:
        """The usual one, and any for rows that lack the feature's value."""
        if self.table:
            return self.table.sentences[feature], self.table.if_missing[feature]
        name, value = self.e.feature_names[feature], own_value(self._columns(feature))
        return [f"{name} = " if value else name, *value, *self.ending], []

    def _spelt(self, feature: int, row: int, effect: float, label: str) -> str:
        text, (sentence, other) = "", self._sentences(feature)
        if other and all(pd.isna(self._cell(name, row)) for name in self._columns(feature)):
            sentence = other
        for part in sentence:
            if isinstance(part, str):
                text += part
            elif part.what == "effect":
                text += cell_text(effect, part.spec, EFFECT_DIGITS)
            elif part.what == "cell":
                text += cell_text(self._cell(part.column, row), part.spec)
            else:
                text += label
        return text

    def _cell(self, column: str, row: int) -> Any:
        if column not in self._readers:
            self._readers[column] = cells_of(self.e, column)
        return self._readers[column](row)

    def _all_spelt(self, feature: int, rows: Ints, effects: Floats) -> pa.Array:
        def filled(part: Quote) -> pa.Array:
            if part.what == "effect":
                return as_text(pd.Series(effects), part.spec, EFFECT_DIGITS)
            whole: Any = column_of(self.e, part.column) if part.what == "cell" else self.e.targets
            return as_text(pd.Series(whole.take(rows)), part.spec)

        def spelt(sentence: Sentence) -> pa.Array:
            parts = (part if isinstance(part, str) else filled(part) for part in sentence)
            return joined(pa.repeat(pa.scalar("", TEXT), len(rows)), *parts)

        sentence, other = self._sentences(feature)
        if not other:
            return spelt(sentence)
        gaps = [column_of(self.e, name).take(rows).isna() for name in self._columns(feature)]
        return pc.if_else(np.all(gaps, axis=0), spelt(other), spelt(sentence))

    def _under_review(self, flags: list[bool]) -> str | None:
        pairs = zip(self.forbidden, flags, strict=True)
        return ", ".join(self.e.feature_names[place] for place, flag in pairs if flag) or None


def _check(e: Explanation, k: int, points: float | None, floor: float) -> None:
    if not isinstance(k, int | Integral) or not 1 <= k <= MOST_REASONS:
        raise InputError(f"k={k!r} cannot be used. Ask for 1 to {MOST_REASONS:,} reasons.")
    if not isinstance(floor, float | Real) or not 0 <= floor < inf:
        raise InputError(f"floor={floor!r} cannot be used. Give the least effect to list, from 0.")
    if points is not None and not (isinstance(points, int | Real) and 0 < points < inf):
        raise InputError(f"points={points!r} cannot be used. Give the points that double the odds.")
    if points is not None and e.output != "log_odds":
        raise InputError(
            f"Points are multiples of log-odds, and these effects are on the {e.output}. Explain "
            "with output='log_odds', or leave points out."
        )


def _places(e: Explanation, forbidden: Iterable[str]) -> list[int]:
    """A column in a group makes the whole group forbidden."""
    places = set()
    for name in map(str, [forbidden] if isinstance(forbidden, str) else forbidden):
        name = next((group for group, own in e.record.groups.items() if name in own), name)
        if name not in e.feature_names:
            known = listed(e.feature_names)
            raise InputError(
                f"forbidden names {name!r}, which is no feature. Choose among {known}."
            )
        places.add(e.feature_names.index(name))
    return sorted(places)


def _ending(e: Explanation, sign: int, in_points: bool, reference: str | None) -> Sentence:
    """Our own sentence, after the feature and its value."""
    record = e.record
    if record.background_rows is None and reference is not None:
        raise InputError(
            f"These values were computed without a background, so they are not against "
            f"{reference!r}. Explain with that group's rows as the background."
        )
    against = record.compared_with
    if record.background_rows is not None:
        against = record.declaration.against.format(reference or "the background")
    if in_points:
        return [" costs ", EFFECT, f" points against {against}"]
    verb = f" {'raises' if sign > 0 else 'lowers'} the {Scale(e.output).words}"
    of_class: Sentence = [] if e.targets is None else [" of class ", CLASS]
    return [verb, *of_class, " by ", EFFECT, f" against {against}"]
