"""Columns' names, which match in spite of case, spaces and underscores."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache


def find_column(names: Sequence[str], wanted: str) -> str | None:
    """The name that is `wanted`, or else the only one that is like it."""
    alike = _by_gist(tuple(names)).get(gist(wanted), [])
    return wanted if wanted in alike else alike[0] if len(alike) == 1 else None


def listed_in(given: Sequence[str], names: Sequence[str]) -> list[str]:
    """An option may be repeated, or list its columns with commas."""
    return [n for each in given for n in ([each] if find_column(names, each) else each.split(","))]


def gist(name: str) -> str:
    # The apostrophe is the one that keeps a name such as "=x" from being a formula.
    plain = unicodedata.normalize("NFKC", name).strip().removeprefix("'").casefold()
    return re.sub(r"[\s_]+", "_", plain)


@lru_cache(4)
def _by_gist(names: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(gist(name), []).append(name)
    return found
