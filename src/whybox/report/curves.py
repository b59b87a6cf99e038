"""How a feature's effect changes with its value, in a few points or levels."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats
from whybox.report.text import MISSING, cell_text, shorten_apart

POINTS = 40
MOST_LEVELS = 10
LETTERS_A_TICK = 18  # a label of this many would need the whole axis beside it
FEWEST_POINTS = 7  # fewer distinct numbers read better as levels


class Point(NamedTuple):
    label: str
    rows: int
    mean: float
    low: float  # nine rows in ten lie from here to `high`
    high: float


def curve(values: pd.Series, effects: Floats) -> dict[str, Any]:
    """What the `curve` macro draws."""
    values = values.infer_objects()
    is_number = values.dtype.kind in "fiumM"
    is_ordered = is_number or getattr(values.dtype, "ordered", False)
    codes, seen = pd.factorize(values, sort=is_ordered)
    known, counts = codes >= 0, np.bincount(codes[codes >= 0], minlength=len(seen))
    is_line = is_number and len(seen) >= FEWEST_POINTS
    if is_line:
        bins = np.arange(len(seen))
        if len(seen) > POINTS:
            # By rank, which suits any tail. A very common value must not crowd out the others.
            room = np.sqrt(counts).cumsum()
            bins = np.unique(np.ceil(POINTS * room / room[-1]), return_inverse=True)[1]
        firsts = np.flatnonzero(np.diff(bins, prepend=-1))
        spans = zip(firsts, [*(firsts[1:] - 1), len(seen) - 1], strict=True)
        labels = [" to ".join(dict.fromkeys(cell_text(seen[at]) for at in span)) for span in spans]
    else:
        common = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
        bins = np.full(len(seen), len(common))
        bins[common] = np.arange(len(common))
        labels = shorten_apart((cell_text(seen[at]) for at in common), 60)
        labels += [f"({len(seen) - len(common):,} more)"] * (len(seen) > len(common))
    places, found = bins[codes[known]], effects[known]
    points = [_point(label, found[places == place]) for place, label in enumerate(labels)]
    if not is_ordered:
        points[:MOST_LEVELS] = sorted(points[:MOST_LEVELS], key=lambda point: -point.mean)
    missing = [] if known.all() else [_point(f"({MISSING})", effects[~known])]
    reach = [0, *(at for point in points + missing for at in point[2:])]
    return {
        "is_line": is_line,
        "points": points,
        "ticks": _ticks(points, seen[[*firsts[:-1], -1]]) if is_line else {},
        "missing": missing,
        "low": min(reach),
        "high": max(reach),
    }


def _ticks(points: list[Point], values: pd.Index) -> dict[int, str]:
    """The values at both ends and, where it has room, at the steepest step."""
    texts = [cell_text(value, digits=3) for value in values]
    texts = [text[:10] for text in texts] if values.dtype.kind == "M" else texts
    last, steps = len(points) - 1, np.abs(np.diff([point.mean for point in points]))
    room = last * max(map(len, texts)) / LETTERS_A_TICK
    inner = [at for at in (steps.argmax() + 1, last // 2) if room <= at <= last - room]
    return {int(at): texts[at] for at in (0, *inner[:1], last)}


def _point(label: str, effects: Floats) -> Point:
    return Point(label, len(effects), effects.mean(), *np.quantile(effects, [0.05, 0.95]))
