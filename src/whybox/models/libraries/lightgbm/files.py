"""LightGBM's model files, and what a model says of its columns."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from whybox.core.errors import InputError
from whybox.models.expected import NUMBER, ByColumn, Expected, Glimpse
from whybox.models.libraries.lightgbm.objectives import booster_of
from whybox.models.libraries.lightgbm.trees import check_dump

# The levels come last. Before version 3 of the format, a file may have neither part.
WHOLE = re.compile(r"\n(end of parameters|pandas_categorical:.*)\s*\Z|\Atree\nversion=v2")


def load(path: Path, start: bytes) -> Any:
    if re.match(rb'\{\s*"name":\s*"tree"', start):
        raise InputError(
            f"{path} is from LightGBM's dump_model, which cannot be loaded. Use save_model."
        )
    if not start.startswith(b"tree"):
        return None
    return _booster(path.read_text(encoding="utf-8"))


def _booster(text: str) -> Any:
    if not WHOLE.search(text) or "\nend of trees\n" not in text:
        raise ValueError("The file is cut short")
    check_dump(text)
    import lightgbm

    # Given the trees' sizes, LightGBM parses in threads, where damage aborts the whole process.
    with _native_errors_hidden():
        return lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text, count=1))


@contextmanager
def _native_errors_hidden() -> Iterator[None]:
    """LightGBM prints each error to the process's own stderr before it raises it."""
    kept = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def header_of(booster: Any) -> dict[str, str]:
    header = booster.model_to_string(num_iteration=1).partition("\n\n")[0]
    return dict(line.partition("=")[::2] for line in header.split("\n"))


def width(model: Any) -> int | None:
    booster = getattr(model, "_Booster", model)
    return None if booster is None else booster.num_feature()


def expected(model: Any, columns: Sequence[str], glimpse: Glimpse) -> ByColumn:
    """The model lists the levels of pandas' categories in order, but not their columns."""
    booster = booster_of(model)
    found = dict.fromkeys(columns, NUMBER)
    if not (lists := booster.pandas_categorical):
        return found
    cells, ranges = glimpse.cells(), header_of(booster)["feature_infos"].split(" ")
    gists = [{_gist(level) for level in levels} for levels in lists]
    # For each count of lists placed so far: the best score, and up to two ways to reach it.
    best: list[tuple[float, list[tuple[str, ...]]]] = [(0, [()]), *[(-np.inf, [])] * len(lists)]
    for name, trained in zip(columns, ranges, strict=True):
        seen = {_gist(cell) for cell in cells.get(name, ())}
        for at in reversed(range(len(lists))):
            fit = _fit(lists[at], trained) + 100 * (name in glimpse.declared)
            score = best[at][0] + fit + round(8 * _share(seen, gists[at]))
            ways = [(*way, name) for way in best[at][1]]
            if score >= best[at + 1][0] and score > -np.inf:
                rivals = best[at + 1][1] if score == best[at + 1][0] else []
                best[at + 1] = score, (ways + rivals)[:2]
    if len(best[-1][1]) != 1:
        raise InputError(
            f"The model was trained on {len(lists)} category columns, and does not say which. "
            "Name each with --categorical."
        )
    chosen = zip(best[-1][1][0], lists, strict=True)
    return found | {name: Expected("category", tuple(levels)) for name, levels in chosen}


def _fit(levels: list[Any], trained: str) -> float:
    """How well a column's trained values, "[low:high]", "code:code..." or "none", suit codes."""
    if trained == "none":
        return 0
    values = [float(value) for value in trained.strip("[]").split(":")]
    if not all(value.is_integer() and -1 <= value < len(levels) for value in values):
        return -np.inf
    if trained.startswith("["):  # an ordered category is a number
        return 2 * (values == [0, len(levels) - 1])
    # Plain integers can be categories too. The model alone then cannot tell them from levels.
    return 2 + (levels == list(range(len(levels))) or any(isinstance(x, str) for x in levels))


def _share(seen: Collection[Any], levels: set[Any]) -> float:
    """Of a column's cells, how many are among the levels. Text can only be a level, new or not."""
    if any(isinstance(cell, str) for cell in seen):
        return 0.5 * any(isinstance(x, str) for x in levels) + len(levels & {*seen}) / len(seen)
    return len(levels & {*seen}) / len(seen) if seen else 1


def _gist(value: Any) -> Any:
    text = str(value).strip().casefold()
    with suppress(ValueError):
        return float({"true": "1", "false": "0"}.get(text, text))
    return text
