"""The contents of an explanation's page."""

from typing import Any

from whybox.report import packing, wording
from whybox.report.adverse import DIRECTIONS, towards
from whybox.report.curves import curve
from whybox.report.digest import Digest
from whybox.report.rows import columns_of
from whybox.report.text import shorten, shorten_apart

MOST_FEATURES = 300  # with those behind a click
MOST_CURVES = 60
NAME_LENGTH = 120


def summary(digest: Digest) -> dict[str, Any]:
    """What the page and a notebook's cell both show."""
    features, importance = digest.sample.feature_names, digest.importance()
    importance = importance.where(importance > digest.rounding, 0)
    return {
        "finding": wording.finding(digest),
        "output": wording.output(digest),
        "facts": wording.facts(digest),
        "names": dict(zip(features, shorten_apart(features, NAME_LENGTH), strict=True)),
        "importance": list(importance[:MOST_FEATURES].items()),
        "is_ranked": not digest.leaders().empty,
        "largest": importance.iloc[0] or 1,
        "total": importance.sum() or 1,
    }


def contents(digest: Digest, adverse: Any, source: object) -> dict[str, Any]:
    page, e = summary(digest), digest.shown()
    record, sign = e.record, 1 if adverse is None else towards(digest.sample, adverse)[1]
    is_class = adverse not in DIRECTIONS or adverse in (record.classes or ())
    outcome = f"class {adverse}" if is_class else f"a {adverse} score"
    columns = {str(label): place for place, label in enumerate(e.data.columns)}
    return page | {
        "digest": digest,
        "shown": e,
        "source": shorten(source or "", 300),
        "baseline": wording.baseline(digest),
        "adverse": None if adverse is None else outcome,
        "curves": _curves(digest),
        "selection": wording.selection(digest, len(e)),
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
            "hasSides": adverse is not None,
            "blockRows": packing.block_rows(e),
        },
        "directory": packing.directory(e),
        "blocks": packing.blocks(e, digest.rounding, bool(digest.sampling_error)),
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
