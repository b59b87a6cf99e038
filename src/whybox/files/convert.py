"""One column of a file as the model takes it, with the same dtype in every chunk."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from whybox.files import parse
from whybox.files.notation import Notation


@dataclass(frozen=True)
class Typed:
    """Values of one Arrow type, parsed first if they come as text."""

    kind: pa.DataType
    dtype: Any = None  # a pandas extension dtype to give them, or float
    tidy: bool = False  # no model depends on the spelling, so spaces and accents are evened out
    respelt: Mapping[str, str] = field(default_factory=dict)

    def read(self, values: pa.Array, notation: Notation, is_text: bool) -> Any:
        values = self.to_arrow(values, notation, is_text)
        if hasattr(self.dtype, "__from_arrow__"):
            return self.dtype.__from_arrow__(values)
        if self.dtype is float:  # true and false as 1 and 0, where some are missing
            values = values.cast(parse.NUMBER)
        if pa.types.is_floating(values.type):
            return values.to_numpy(zero_copy_only=False)
        return values.to_pandas().array

    def to_arrow(self, values: pa.Array, notation: Notation, is_text: bool) -> pa.Array:
        if holds_text(values.type) and not holds_text(self.kind):
            text = parse.trimmed(values.cast(parse.TEXT), notation)
            return parse.as_kind(text, self.kind, notation)
        if is_text:
            values = parse.without_missing(values, ("", *notation.missing))
            if self.tidy:
                values = parse.composed(pc.utf8_trim_whitespace(values))
            if self.respelt:
                places = pc.index_in(values, pa.array(list(self.respelt)))
                values = pc.coalesce(pa.array(list(self.respelt.values())).take(places), values)
        if pa.types.is_decimal(values.type) and self.kind == parse.NUMBER:
            values = values.cast(parse.TEXT).cast(self.kind)  # a direct cast can miss by a bit
        values = parse.without_sentinels(values, notation)
        return values.cast(self.kind, safe=not pa.types.is_floating(self.kind))


@dataclass(frozen=True)
class KnownValues:
    """Values from a set that is known in full: each spelling in the files has its meaning."""

    spellings: pa.Array  # null among them, if any value is
    meanings: Any  # a pandas array, one for each spelling
    kind = parse.TEXT

    def read(self, values: pa.Array, notation: Notation, is_text: bool) -> Any:
        places = pc.index_in(values.cast(parse.TEXT), self.spellings)
        return self.meanings.take(places.to_numpy())


Reader = Typed | KnownValues


def holds_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


class LevelFinder:
    """Finds the level of a model's that a cell stands for."""

    def __init__(self, levels: Sequence[Any]) -> None:
        self.present = [level for level in levels if not pd.isna(level)]
        self.missing = None if any(level is None for level in levels) else float("nan")
        self.are_text = any(isinstance(level, str) for level in self.present)
        self.exact = {str(level): level for level in self.present}
        self._alike: dict[object, list[Any]] = {}
        for level in self.present:
            self._alike.setdefault(_gist(str(level)), []).append(level)

    def like(self, cell: str) -> Any:
        """The one level that differs from `cell` only in spaces, case or zeros, or else None."""
        alike = self._alike.get(_gist(cell), [])
        return alike[0] if len(alike) == 1 else None


def folded(text: str) -> str:
    """Without what typists vary: case, full-width letters, spaces and a closing full stop."""
    return unicodedata.normalize("NFKC", text).strip().casefold().removesuffix(".")


def _gist(text: str) -> object:
    text = folded(text)
    try:
        number = Decimal({"true": "1", "false": "0"}.get(text, text))
    except InvalidOperation:
        return text
    return number if number.is_finite() else text
