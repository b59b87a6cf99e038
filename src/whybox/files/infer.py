"""A first pass over a column, through all its files, that settles how to read it."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from whybox.core.errors import InputError, listed
from whybox.files import parse
from whybox.files.convert import KnownValues, LevelFinder, Reader, Typed, folded, holds_text
from whybox.files.formats import Source
from whybox.files.notation import Notation
from whybox.files.parse import BOOLEAN, DATE, INTEGER, NUMBER, TEXT, WIDER, is_number
from whybox.models.expected import UNKNOWN, Expected

MOST_LEVELS = 1_000_000
MOST_WORDS = 100_000  # text of more kinds is no set of levels


@dataclass
class Survey:
    name: str
    expected: Expected = UNKNOWN
    is_id: bool = False
    declared: bool = False  # named by --categorical
    tidy: bool = False

    stored: pa.DataType | None = None  # its type in Parquet
    dtype: Any = None  # and in pandas, as Parquet records it
    verbatim: list[Source] = field(default_factory=list)  # files that store it as text
    has_missing: bool = False
    has_codes: bool = False
    kinds: set[pa.DataType] = field(default_factory=set)  # of each chunk of text
    filled: int = 0
    currencies: set[str] = field(default_factory=set)
    looks: Counter[pa.DataType] = field(default_factory=Counter)
    spellings: dict[str | None, Source] = field(default_factory=dict)  # and a file that has each
    orders: dict[Source, dict[str, None]] = field(default_factory=dict)  # of each file's levels
    words: Counter[str] = field(default_factory=Counter)  # counted only if `tidy`
    notes: list[str] = field(default_factory=list)

    def meet(self, source: Source, column: str) -> None:
        """Learn what a file says of the column before any of it is read. DATA comes last."""
        if not source.is_text and holds_text(source.schema.field(column).type):
            self.verbatim.append(source)
        if source.is_text or (kind := source.schema.field(column).type) == pa.null():
            return
        if kind == self.stored:
            return
        both = (kind, kind if self.stored is None else self.stored)
        is_decimal = pa.types.is_decimal(kind) and self.expected.kind == "number"
        if all(map(_is_quantity, both)) and (is_decimal or self.stored is not None):
            self.stored, self.dtype = NUMBER, None
        elif len(set(map(_clock, both))) > 1 and not any(map(holds_text, both)):
            raise InputError(
                f"Column {self.name!r} is {kind} in {source.path}, and {self.stored} in the "
                "background. Give it one type in both."
            )
        elif (
            self.stored is None or all(map(_clock, both)) or all(map(pa.types.is_dictionary, both))
        ):
            self.stored, self.dtype = kind, source.dtypes.get(column)  # DATA's zone, DATA's order

    def needs(self, source: Source, column: str) -> bool:
        """Whether its cells must be seen. Most of Parquet's need not be."""
        kind = source.schema.field(column).type
        if source.is_text or self._is_finite_set or self.expected.sentinels:
            return True
        if holds_text(kind):
            return self.expected.kind == "number"
        is_whole = column in source.complete and not source.notation.missing
        return not (is_whole or pa.types.is_floating(kind) or pa.types.is_temporal(kind))

    def add(self, values: pa.Array, source: Source) -> None:
        if self._is_finite_set:
            self._add_spellings(values, source)
        if source.is_text or (holds_text(values.type) and self.expected.kind == "number"):
            notation = Notation(missing=source.notation.missing) if self.is_id else source.notation
            values = parse.trimmed(values.cast(TEXT), notation)
            self._add_text(values.drop_null(), notation)
        self.has_missing |= parse.without_sentinels(values, source.notation).null_count > 0
        if self.expected.sentinels and "" not in source.notation.missing:
            with suppress(pa.ArrowInvalid):  # reported later, with its row
                self._refuse_sentinels(Typed(NUMBER).to_arrow(values, source.notation, False))

    def reader(self) -> Reader:
        if self.expected.levels:
            return self._model_levels()
        if self.expected.kind == "unrecorded levels" and not self._is_stored_category:
            raise InputError(
                f"The model takes {self.name!r} as a category, but its file lacks the levels. "
                "Give a Parquet --background that has them, or train with the newest XGBoost."
            )
        return self._own_levels() if self._is_finite_set else self._typed()

    def may_fail(self, reader: Reader) -> bool:
        """Whether some text was seen that `reader` may not be able to parse."""
        fitting = {reader.kind, *(kind for kind in WIDER if WIDER[kind] == reader.kind)}
        return not holds_text(reader.kind) and not self.kinds <= fitting

    @property
    def is_parsed(self) -> bool:
        """Whether its text may stand for numbers or dates."""
        if self.expected.levels:
            return not LevelFinder(self.expected.levels).are_text
        return self.expected.kind in ("number", "unknown") and not (self.is_id or self.declared)

    @property
    def _is_stored_category(self) -> bool:
        return self.stored is not None and pa.types.is_dictionary(self.stored)

    @property
    def _is_finite_set(self) -> bool:
        if self.is_id or self.expected.kind in ("number", "text", "unused"):
            return False
        return bool(self.expected.levels) or self.declared or self._is_stored_category

    def _refuse_sentinels(self, numbers: pa.Array) -> None:
        for code in self.expected.sentinels:
            if pc.equal(numbers, float(code)).true_count:
                raise InputError(
                    f"Column {self.name!r} holds {code:g}, far from all that the model learnt, and "
                    f"its file does not say whether that meant no value. Pass --missing {code:g} "
                    "if it did, or --missing '' if it is a number."
                )

    def _add_spellings(self, values: pa.Array, source: Source) -> None:
        unused = values.dictionary if pa.types.is_dictionary(values.type) else values[:0]
        self.orders.setdefault(source, {}).update(dict.fromkeys(unused.cast(TEXT).to_pylist()))
        for found in (unused.cast(TEXT), values.unique().cast(TEXT)):
            self.spellings |= dict.fromkeys(found.to_pylist(), source)
        if len(self.spellings) > MOST_LEVELS:
            raise InputError(
                f"The category column {self.name!r} has over {MOST_LEVELS:,} levels. "
                "Leave it out with --drop, or merge its rare levels."
            )

    def _add_text(self, filled: pa.Array, notation: Notation) -> None:
        if len(filled) == 0:
            return
        # Most cells of most files, which would otherwise take longer to survey than to explain.
        is_plain = NUMBER in self.kinds and notation.decimal != "," and parse.casts(filled, NUMBER)
        kind, sentinels = (NUMBER, 0) if is_plain else parse.kind_of(filled, notation)
        if self.is_id and kind == INTEGER and parse.count(filled, r"^-?\d+$") < len(filled):
            kind = TEXT
        if is_number(kind) and not is_plain and parse.count(filled, r"\p{Sc}"):
            signs = pc.replace_substring_regex(filled, r"\P{Sc}", "")
            self.currencies |= {*signs.unique().to_pylist()} - {""}
        is_narrow = self.stored is not None and (
            pa.types.is_integer(self.stored) or self.stored == BOOLEAN
        )
        if is_narrow and is_number(kind) and not parse.casts(filled, self.stored):
            self.stored, self.dtype = kind, None  # the other file's type cannot hold these
        self.has_missing |= sentinels > 0
        self.kinds.add(kind)
        self.filled += len(filled)
        if self.expected.kind == "unknown" and not self.has_codes:
            self.has_codes = parse.count(filled, parse.CODE) > 0
        if kind != TEXT:
            self.looks[DATE if _clock(kind) else NUMBER if kind == INTEGER else kind] += len(filled)
        elif self.expected.kind == "unknown":
            self.looks.update({k: parse.count(filled, look) for k, look in parse.LOOKS.items()})
        if kind == TEXT and self.tidy and not self.is_id and len(self.words) < MOST_WORDS:
            words, counts = parse.composed(filled).value_counts().flatten()
            self.words.update(dict(zip(words.to_pylist(), counts.to_pylist(), strict=True)))

    def _respelt(self) -> dict[str, str]:
        """Each level that is written in several ways takes the commonest of them."""
        usual: dict[str, str] = {}
        words = sorted(self.words, key=lambda word: (-self.words[word], word))
        found = {word: usual.setdefault(folded(word), word) for word in words}
        found = {word: level for word, level in found.items() if word != level}
        self._note_spellings(found, " With --categorical they stay apart.")
        return found

    def _note_spellings(self, meanings: Mapping[Any, Any], advice: str = "") -> None:
        changes = [f"{a!r} as {b!r}" for a, b in meanings.items() if isinstance(b, str) and a != b]
        if changes:
            self.notes.append(f"In {self.name!r}, read {', '.join(changes[:3])}.{advice}")

    def _typed(self) -> Typed:
        kind, dtype = self._kind(), self.dtype
        if is_number(kind) and len(self.currencies) > 1:
            raise InputError(
                f"Column {self.name!r} has amounts in {listed(sorted(self.currencies))}. "
                "Convert them to the currency that the model takes."
            )
        if kind != self.stored or (NUMBER in self.kinds and pa.types.is_integer(kind)):
            kind, dtype = NUMBER if kind == self.stored else kind, None
        if self.has_missing and not hasattr(dtype, "__from_arrow__"):
            if kind == BOOLEAN:
                dtype = float if self.expected.kind == "number" else pd.BooleanDtype()
            elif pa.types.is_integer(kind):
                kind, dtype = (kind, pd.Int64Dtype()) if self.is_id else (NUMBER, None)
        return Typed(kind, dtype, self.tidy, self._respelt() if holds_text(kind) else {})

    def _kind(self) -> pa.DataType:
        stored = self.stored
        if stored is not None and not (holds_text(stored) and self.expected.kind == "number"):
            return stored.value_type if self._is_stored_category else stored
        if self.expected.kind == "number":
            return next(iter(self.kinds)) if self.kinds in ({BOOLEAN}, {INTEGER}) else NUMBER
        if self.expected.kind in ("text", "unused") or self.has_codes:
            return TEXT
        if self.declared and self.currencies:
            return TEXT
        if self.is_id:
            return INTEGER if self.kinds == {INTEGER} else TEXT
        widest = {kind for kind in self.kinds if WIDER.get(kind) not in self.kinds} or {NUMBER}
        if len(widest) == 1 and TEXT not in widest:
            return widest.pop()
        # A few bad cells must not turn a column of numbers into categories in silence.
        if self.declared or 2 * (self.looks[DATE] + self.looks[NUMBER]) <= self.filled:
            return TEXT
        return DATE if self.looks[DATE] >= self.looks[NUMBER] else NUMBER

    def _put_in_order(self) -> None:
        """The levels take DATA's order, where the background's would change what its rows mean."""
        *earlier, own = self.orders.values()
        if [cell for order in earlier for cell in order if cell in own] == list(own):
            return
        others = sorted(self.spellings.keys() - {*own, *parse.MISSING, None}, key=str)
        if others and getattr(self.stored, "ordered", False):
            raise InputError(
                f"The background's {self.name!r} has the level {listed(others)}, which has no "
                "place in the order of the rows' levels. Give the column the same type in both."
            )
        self.spellings = {cell: self.spellings[cell] for cell in own} | self.spellings

    def _own_levels(self) -> KnownValues:
        if self.expected.kind != "unrecorded levels":  # there the background stands for the model
            self._put_in_order()
        typed = Typed(self._kind(), tidy=self.tidy)
        is_text = self.stored is None or bool(self.kinds)
        spellings = pa.array(list(self.spellings), TEXT)
        runs = groupby(self.spellings, lambda cell: self.spellings[cell].notation)
        parts = (typed.to_arrow(pa.array(list(run), TEXT), how, is_text) for how, run in runs)
        values = pa.concat_arrays(list(parts))
        levels = values.drop_null().unique()
        levels = levels if self._is_stored_category else levels.sort()
        dtype = pd.CategoricalDtype(levels.to_pandas(), getattr(self.stored, "ordered", False))
        codes = pc.index_in(values, levels).fill_null(-1)
        return KnownValues(spellings, pd.Categorical.from_codes(codes.to_numpy(), dtype=dtype))

    def _model_levels(self) -> KnownValues:
        levels = LevelFinder(self.expected.levels)
        meanings = {cell: self._meaning(cell, levels) for cell in self.spellings}
        known = set(levels.present)
        unseen = [m for m in dict.fromkeys(meanings.values()) if m not in known and not pd.isna(m)]
        if unseen:
            self.notes.append(f"The model was not trained on {self.name!r} = {listed(unseen, 4)}.")
        self._note_spellings(meanings)
        values = pd.Series(list(meanings.values()), dtype=None if levels.missing else object)
        if self.expected.kind == "category":
            values = values.astype(pd.CategoricalDtype(levels.present + unseen))
        return KnownValues(pa.array(list(meanings), TEXT), values.array)

    def _meaning(self, cell: str | None, levels: LevelFinder) -> Any:
        if cell is None:
            return levels.missing
        source = self.spellings[cell]
        if not levels.are_text:
            with suppress(pa.ArrowInvalid):  # 1.000 may be a thousand
                text = parse.trimmed(pa.array([cell]), source.notation)
                kind = INTEGER if parse.count(text, r"^-?\d+$") else NUMBER
                if (number := parse.as_kind(text, kind, source.notation)[0].as_py()) is None:
                    return levels.missing
                level = levels.like(str(number))
                return number if level is None else level
        if cell in levels.exact or (source in self.verbatim and levels.are_text):
            return levels.exact.get(cell, cell)
        if cell.strip() in parse.MISSING + source.notation.missing:
            return levels.missing
        if (level := levels.like(cell)) is not None:
            return level
        if levels.are_text:
            return cell
        raise InputError(
            f"Column {self.name!r} holds {cell!r}, but the model was trained on "
            f"{listed(map(str, levels.present), 4)}. Mend it, or name it with --missing."
        )


def _is_quantity(kind: pa.DataType) -> bool:
    return is_number(kind) or pa.types.is_decimal(kind) or kind == BOOLEAN


def _clock(kind: pa.DataType) -> str:
    """Arrow casts among these, and to and from numbers, with no regard for what they mean."""
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "instant" if getattr(kind, "tz", None) else "date"
    return "time" if pa.types.is_temporal(kind) else ""
