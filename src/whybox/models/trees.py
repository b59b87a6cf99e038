"""The trees of a model, as one ensemble over derived columns."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.columns import Ordered
from whybox.core.table import Table
from whybox.models.encoding import CellEncoder, Encoder, Recoder
from whybox.models.sources import Sources, sole, stacked
from whybox.models.wrappers import transformed
from whybox.trees.ensemble import Ensemble


@dataclass(frozen=True, eq=False)
class Block:
    """A run of the ensemble's features, and how they are derived."""

    encoder: Encoder
    used: Ints  # those of the encoder's columns that some split uses, ascending
    steps: tuple[Any, ...] = ()  # the pipeline of a wrapper's member
    _last: list[Any] = field(default_factory=lambda: [(None, None, None)], init=False)

    def encode(self, inputs: Any) -> Floats:
        return self.encoder.encode(transformed(self.steps, inputs), self.used)

    def encode_table(self, table: Table) -> Floats | None:
        own, library = table.schema.columns, table.schema.container.library
        if self.steps or library == "scipy" or not isinstance(self.encoder, CellEncoder):
            return None
        seen, types, recoder = self._last[0]
        if seen != (own, library):
            before, types = types, [library, *((type(each), each.dtype) for each in own)]
            # Dates, decimals and huge integers are held as keys, not as themselves.
            if any(isinstance(each, Ordered) or getattr(each, "wide", None) for each in own):
                return None
            if types != before:
                recoder = Recoder(self.encoder, self.used, table.schema)
            self._last[0] = (own, library), types, recoder
        return recoder(table)


@dataclass(frozen=True, eq=False)
class Trees:
    """Margins that are `ensemble.predict(encode(inputs))`.

    The features are only those columns that some split uses, so that a wide sparse matrix is never
    made dense.
    """

    ensemble: Ensemble
    sources: Sources  # (features, players)
    blocks: tuple[Block, ...]
    input_width: int  # the most columns that a row has on its way: for sizing batches
    # Like `sources`: who shares a feature's value without a background, by the library's rule.
    credited: Sources | None = None

    @cached_property
    def player(self) -> Ints:
        """(features,): each one's player, or -1 where it has several."""
        return sole(self.sources)

    def encode(self, inputs: Any) -> Floats:
        """`model.transform`'s rows as a new C-contiguous float64 (rows, features) matrix."""
        parts = [block.encode(inputs) for block in self.blocks]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def encode_table(self, table: Table) -> Floats | None:
        """`encode(table.native())` without making those rows, or None if they are needed."""
        parts = [part for block in self.blocks if (part := block.encode_table(table)) is not None]
        if len(parts) < len(self.blocks):
            return None
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def after(self, steps: tuple[Any, ...], sources: Sources) -> "Trees":
        blocks = tuple(replace(block, steps=(*steps, *block.steps)) for block in self.blocks)
        is_kept = self.credited is not None and (sole(sources) >= 0).all()
        credited = self.credited @ sources if is_kept else None
        return replace(self, sources=self.sources @ sources, blocks=blocks, credited=credited)

    def mapped(self, matrix: Floats, shift: Floats | float = 0.0) -> "Trees":
        """The trees of `margins @ matrix + shift`, with leaves no wider than they must be."""
        trees, count = self.ensemble, matrix.shape[1]
        starts, kind = np.unique(trees.first_output, return_inverse=True)
        rows = matrix[starts[:, None] + np.arange(trees.value.shape[1])]  # (kinds, width, count)
        reached = rows.any(axis=1)
        reached[~reached.any(axis=1), 0] = True
        first = reached.argmax(axis=1)
        width = (count - reached[:, ::-1].argmax(axis=1) - first).max()
        first = first.clip(max=count - width)
        bands = np.take_along_axis(rows, first[:, None, None] + np.arange(width), axis=2)
        of_node = kind.repeat(np.diff(trees.roots, append=len(trees.left)))
        value = np.zeros((len(of_node), width))
        for column, band in zip(trees.value.T, bands.swapaxes(0, 1), strict=True):
            value += column[:, None] * band[of_node]
        first_output, base = first[kind].astype(np.int32), trees.base @ matrix + shift
        ensemble = replace(trees, first_output=first_output, value=value, base=base)
        return replace(self, ensemble=ensemble)


def joined(parts: Sequence[Trees], offsets: Sequence[int], margins: int) -> Trees:
    """One ensemble, in which each part adds to the margins from its offset on."""
    blocks, features, examples = _shared_columns(parts)
    sources, credited = stacked([part.sources for part in parts])[examples], None
    if all(part.credited is not None or (part.player >= 0).all() for part in parts):
        credits = [part.sources if part.credited is None else part.credited for part in parts]
        credited = stacked(credits)[examples]
    each = [part.ensemble for part in parts]
    width = max(trees.value.shape[1] for trees in each)
    nodes = np.cumsum([0, *(len(trees.left) for trees in each)])
    base, value, first_output = np.zeros(margins), np.zeros((nodes[-1], width)), []
    for trees, offset, start in zip(each, offsets, nodes, strict=False):
        base[offset : offset + len(trees.base)] = trees.base
        first_output.append((trees.first_output + offset).clip(max=margins - width))
        sizes = np.diff(trees.roots, append=len(trees.left))
        skipped = (trees.first_output + offset - first_output[-1]).repeat(sizes)[:, None]
        columns = skipped + np.arange(trees.value.shape[1])
        np.put_along_axis(value[start : start + len(trees.left)], columns, trees.value, axis=1)

    def chained(name: str) -> Any:
        return np.concatenate([getattr(trees, name) for trees in each])

    def links(name: str) -> Any:
        local = chained(name)
        shift = nodes[:-1].repeat([len(getattr(trees, name)) for trees in each])
        return np.where(local < 0, -1, local + shift).astype(np.int32)

    counts = np.concatenate([[0], *(np.diff(trees.category_start) for trees in each)])
    feature = [places[trees.feature] for places, trees in zip(features, each, strict=True)]
    ensemble = Ensemble(
        **{name: links(name) for name in ("roots", "left", "right")},
        **{name: chained(name) for name in ("threshold", "missing_left", "categories", "cover")},
        first_output=np.concatenate(first_output).astype(np.int32),
        feature=np.concatenate(feature).astype(np.int32),
        category_start=counts.cumsum().astype(np.int32),
        value=value,
        base=base,
        n_features=sources.shape[0],
    )
    input_width = max(sources.shape[0], *(part.input_width for part in parts))
    return Trees(ensemble, sources, blocks, input_width, credited)


def _shared_columns(parts: Sequence[Trees]) -> tuple[tuple[Block, ...], list[Ints], Ints]:
    """Members that derive their columns alike, as folds do, share them. Also each part's places,
    and for each shared column one of the parts' columns that it stands for."""
    alike: dict[Any, Block] = {}
    labels = []
    for block in (block for part in parts for block in part.blocks):
        key = (*map(id, block.steps), pickle.dumps(block.encoder))
        alike[key] = replace(block, used=np.union1d(block.used, alike.get(key, block).used))
        labels.append(list(alike).index(key) << 32 | block.used.astype(np.int64))
    _, examples, places = np.unique(np.concatenate(labels), return_index=True, return_inverse=True)
    ends = np.cumsum([part.ensemble.n_features for part in parts])
    return tuple(alike.values()), np.split(places, ends[:-1]), examples
