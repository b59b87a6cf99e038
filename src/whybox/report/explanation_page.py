"""The contents of an explanation's page."""

from typing import Any

from whybox.report import packing, wording
from whybox.report.adverse import DIRECTIONS, towards
from whybox.report.curves import curve
from whybox.report.digest import Digest
from whybox.report.rows import columns_of
from whybox.report.text import shorten, shorten_apart

LISTED_FEATURES = 12
MOST_FEATURES = 300  # with those behind a click
MOST_CURVES = 60
MOST_DOUBTS = 20
NAME_LENGTH = 120


def summary(digest: Digest) -> dict[str, Any]:
    e, importance = digest.sample, digest.importance()
    names = dict(zip(e.feature_names, shorten_apart(e.feature_names, NAME_LENGTH), strict=True))
    importance = importance.where(importance > digest.rounding, 0)
    return {
        "finding": wording.finding(digest),
        "output": wording.output(digest),
        "facts": wording.facts(digest),
        "names": names,
        "importance": list(importance[:MOST_FEATURES].items()),
        "is_ranked": not digest.leaders().empty,
        "largest": importance.iloc[0] or 1,
        "total": importance.sum() or 1,
        "features": len(importance),
    }


def contents(digest: Digest, adverse: Any, source: str) -> dict[str, Any]:
    page, e = summary(digest), digest.shown()
    record, doubts = e.record, digest.doubts.most_common(MOST_DOUBTS)
    sign = 1 if adverse is None else towards(digest.sample, adverse)[1]
    key = ["raises the score", "lowers the score"]
    if adverse is not None:
        is_class = adverse not in DIRECTIONS or adverse in (record.classes or ())
        bad = f"class {adverse}" if is_class else f"a {adverse} score"
        key = [f"counts against the case: towards {bad}", "counts for the case"]
    columns = {str(label): place for place, label in enumerate(e.data.columns)}
    has_margins = bool(digest.sampling_error)
    return page | {
        "source": shorten(source, 300),
        "listed": LISTED_FEATURES,
        "meaning": record.declaration.meaning,
        "baseline": wording.baseline(digest),
        "key": key,
        "sign": sign,
        "curves": _curves(digest),
        "curve_rows": len(digest.typical),
        "selection": wording.selection(digest, len(e)),
        "shown": len(e),
        "flagged": digest.flagged,
        "flagged_shown": int((~e.reliable).sum()),
        "doubts": doubts,
        "other_doubts": digest.flagged - sum(rows for _, rows in doubts),
        "has_margins": has_margins,
        "layout": {
            "names": list(page["names"].values()),
            "columns": list(columns),
            "members": [[columns[c] for c in record.groups.get(n, [n])] for n in e.feature_names],
            "figures": list(e.row_diagnostics),
            "tolerance": e.diagnostics.get("tolerance") or record.options.get("tolerance"),
            "addsUp": record.declaration.adds_up,
            "standIn": record.declaration.stand_in,
            "isChance": wording.is_chance(e),
            "typical": float(f"{page['largest']:.3g}"),
            "sign": sign,
            "sides": None if adverse is None else ["against", "for"],
            "blockRows": packing.block_rows(e),
        },
        "directory": packing.directory(e),
        "blocks": packing.blocks(e, digest.rounding, has_margins),
    }


def _curves(digest: Digest) -> dict[str, Any]:
    """None where rows are explained for different classes, whose effects do not compare."""
    if len(digest.targets) > 1 or digest.leaders().empty:
        return {}
    e, importance = digest.typical, digest.importance()
    columns = columns_of(e)
    names = importance.index[importance > digest.rounding][:MOST_CURVES]
    return {
        name: curve(columns[place][0], e.values[:, place])
        for name, place in zip(names, map(e.feature_names.index, names), strict=True)
        if len(columns[place]) == 1
    }
