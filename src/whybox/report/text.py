"""Numbers, cells and names as text: one at a time, and whole columns alike."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise, zip_longest
from math import floor, log10
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from whybox.core.errors import InputError, cause_of

TEXT = pa.large_string()
MISSING = "missing"
SHOWN_DIGITS = 6  # of a row's own values
FLOATS = (float, np.floating)
POWERS = np.array([10**power for power in range(20)], float)


def cell_text(value: Any, spec: str = "", digits: int = SHOWN_DIGITS) -> str:
    """A value by a format `spec`. Decimals that it does not set are cut to `digits` figures."""
    if value is None or value is pd.NA or value != value:
        return MISSING
    if isinstance(value, FLOATS):
        value = float(value)
        size = abs(value) or 1
        if 1e-4 <= size < 1e15 and not (spec and _sets_decimals(spec)):
            scale = 10.0 ** max(digits - 1 - floor(log10(size)), 0)
            value = round(value * scale) / scale
            # Whether a column holds floats can depend on its other rows.
            value = int(value) if value.is_integer() else value
        elif not spec:
            return f"{value:.{digits}g}"
    if not spec:
        return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
    try:
        return format(value, spec)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The format {spec!r} does not fit {value!r} ({cause_of(error)}). Change the wording."
        ) from None


def as_text(values: pd.Series, spec: str = "", digits: int = SHOWN_DIGITS) -> pa.Array:
    """`cell_text` of a whole column."""
    if values.dtype.kind != "f" or (spec and not _sets_decimals(spec)):
        codes, seen = pd.factorize(values, use_na_sentinel=False)
        return pa.array([cell_text(each, spec, digits) for each in seen], TEXT).take(codes)
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    if spec:
        cell_text(0.5, spec)  # refuses a faulty format
        return pa.array([format(x, spec) if x == x else MISSING for x in numbers.tolist()], TEXT)
    plain = (np.abs(numbers) >= 1e-4) & (np.abs(numbers) < 1e9)  # Arrow spells these as Python does
    usual = np.where(plain, numbers, 1)
    scales = POWERS[(digits - 1 - np.floor(np.log10(np.abs(usual)))).clip(0).astype(int)]
    text = pa.array(np.round(usual * scales) / scales).cast(TEXT)
    if plain.all():
        return text
    others = as_text(pd.Series(numbers[~plain], dtype=object), digits=digits)
    return pc.replace_with_mask(text, ~plain, others)


def _sets_decimals(spec: str) -> bool:
    return "." in spec or spec.endswith(("f", "e", "%"))


def joined(*parts: pa.Array | str) -> pa.Array:
    """Text end to end, row by row. Null where any part is."""
    texts = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*texts)


def number(value: float, sign: str = "", digits: int = 3, beside: float = 0) -> str:
    """`digits` significant figures of the value, or of a smaller one that it stands `beside`."""
    if 0 < beside < abs(value) < 1e12:
        digits = min(digits + floor(log10(abs(value))) - floor(log10(beside)), 12)
    whole = 10**digits - 0.5 <= abs(value) < 1e12
    return f"{value:{sign},.0f}" if whole else f"{value:{sign},.{digits}g}"


def shorten(text: object, most: int) -> str:
    """One line of at most `most` characters. Long names often differ only at their ends."""
    line = re.sub(r"[\x00-\x1f\x7f]", " ", str(text))
    tail = most // 3
    return line if len(line) <= most else f"{line[: most - tail - 1]}…{line[-tail:]}"


def shorten_apart(texts: Iterable[object], most: int) -> list[str]:
    """`shorten` each. Those that would then read alike keep the part in which they differ."""
    whole = [str(text) for text in texts]
    short, edge = {text: shorten(text, most) for text in whole}, most // 4
    shared: Counter[str] = Counter()  # how far a text runs with its closest twin
    for first, second in pairwise(sorted(short, key=lambda text: (short[text], text))):
        if short[first] == short[second]:
            shared[second] = [a == b for a, b in zip_longest(first, second)].index(False)
            shared[first] = max(shared[first], shared[second])
    for text, letters in shared.items():
        start = max(letters - edge, edge)
        short[text] = shorten(f"{text[:edge]}…{text[start : start + 3 * edge - 2]}…", most)
    apart = [short[text] for text in whole]
    counts = Counter(apart)
    return [text if counts[text] == 1 else f"{text} #{i + 1}" for i, text in enumerate(apart)]
