"""The contents of an explanation's page."""

from typing import Any

import numpy as np
import pandas as pd
from jinja2.utils import htmlsafe_json_dumps

from whybox.core.arrays import Floats
from whybox.report import wording
from whybox.report.digest import Digest
from whybox.report.rows import (
    Steps,
    as_numbers,
    columns_of,
    shorten,
    shown_values,
)
from whybox.results.explanation import Explanation

STEPS = 10  # features in a row's waterfall
LISTED_FEATURES = 15
MOST_FEATURES = 300  # with those behind a click
MOST_DOUBTS = 20
MOST_ROW_BYTES = 1_500_000
TEXT_LENGTHS = (80, 30, 9)  # tried in turn, until the rows fit
TREND = 0.7  # the rank correlation from which an effect counts as following its feature's value
FEWEST_TREND_ROWS = 20


def summary(digest: Digest) -> dict[str, Any]:
    importance = digest.importance()
    return {
        "finding": wording.finding(digest),
        "output": wording.output(digest),
        "meaning": wording.meaning(digest),
        "facts": wording.facts(digest),
        "importance": list(importance[:MOST_FEATURES].items()),
        "largest": importance.iloc[0] or 1,
        "total": importance.sum() or 1,
        "features": len(importance),
        "listed": LISTED_FEATURES,
    }


def contents(digest: Digest) -> dict[str, Any]:
    e = digest.sample
    doubts = digest.doubts.most_common(MOST_DOUBTS)
    has_trends = (
        len(digest.targets) <= 1 and not digest.all_classes and not e.record.declaration.slopes
    )
    return summary(digest) | {
        "trends": _trends(e, digest.importance().index[:LISTED_FEATURES]) if has_trends else {},
        "selection": wording.selection(digest),
        "flagged": digest.flagged,
        "flagged_shown": int((~e.reliable).sum()),
        "doubts": doubts,
        "other_doubts": digest.flagged - sum(rows for _, rows in doubts),
        "has_margins": bool(digest.sampling_error),
        "rows": _rows_json(e),
    }


def _trends(e: Explanation, names: pd.Index) -> dict[str, str]:
    """For the features whose effect follows their value in these rows, which way."""
    columns, trends = columns_of(e), {}
    for name in names:
        place = e.feature_names.index(name)
        numbers, ordered = as_numbers(columns[place])
        pairs = pd.DataFrame({"value": numbers, "effect": e.values[:, place]})
        correlation = pairs.corr("spearman", FEWEST_TREND_ROWS).iloc[0, 1]
        if ordered and abs(correlation) >= TREND:
            trends[name] = f"higher values tend to {'raise' if correlation > 0 else 'lower'} it"
    return trends


def _rows_json(e: Explanation) -> str:
    for length in TEXT_LENGTHS:
        text = htmlsafe_json_dumps(_rows(e, length), ensure_ascii=False, separators=(",", ":"))
        if len(text.encode(errors="replace")) <= MOST_ROW_BYTES:
            break
    return text


def _rows(e: Explanation, length: int) -> dict[str, Any]:
    """What rows.js reads: a list for each field, with an item for each row."""

    def short(texts: Any) -> list[str | None]:
        return [None if text is None else shorten(text, length) for text in texts]

    steps = Steps.of(e, STEPS)
    used, features = np.unique(steps.features, return_inverse=True)
    doubts, reasons = pd.factorize(e.doubts)
    shown = np.array(short(shown_values(e, steps.features).to_pylist()), object)
    return {
        "addsUp": e.record.declaration.adds_up,
        "isLogOdds": e.output == "log_odds" and not e.record.against,
        "others": steps.others,
        "names": short(e.feature_names[place] for place in used),
        "reasons": [shorten(reason, 3 * length) for reason in reasons],
        "labels": short(map(str, e.index)),
        "classes": None if e.targets is None else short(e.targets),
        "doubts": doubts.tolist(),
        # In full, since a base value can dwarf what is added to it.
        "scores": e.predictions.tolist(),
        "baselines": e.base_values.tolist(),
        "features": features.reshape(steps.features.shape).tolist(),
        "shown": shown.reshape(steps.features.shape).tolist(),
        "effects": [_rounded(row, 5) for row in steps.values],
        "margins": [_rounded(row, 2) for row in steps.margins],
        "rest": _rounded(steps.rest, 5),
        "residuals": None if steps.residuals is None else _rounded(steps.residuals, 5),
    }


def _rounded(numbers: Floats, digits: int) -> list[float]:
    return [float(f"{each:.{digits}g}") for each in numbers]
