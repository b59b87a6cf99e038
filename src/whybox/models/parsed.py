"""What each library's parser returns, and helpers for runs of nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.models.encoding import Encoder
from whybox.models.form import FLOAT64_TOLERANCE, Form, refusal
from whybox.models.links import Link
from whybox.models.sources import Sources, one_each
from whybox.models.trees import Block, Trees
from whybox.trees.ensemble import Ensemble


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes of all trees, tree after tree, each root first. Fields are as in `Ensemble`."""

    sizes: Ints  # (trees,)
    left: Ints  # counted from the tree's root; negative at a leaf
    right: Ints
    feature: Ints
    threshold: Floats
    missing_left: Bools
    cover: Floats
    value: Floats  # (nodes, width)
    # (2, pairs): a node, and a category that goes left there.
    categories: Ints = field(default_factory=lambda: np.empty((2, 0), np.intp))


@dataclass(frozen=True, eq=False)
class Parsed:
    nodes: Nodes
    first_output: Ints  # (trees,)
    base: Floats  # (outputs,)
    n_features: int
    encoder: Encoder
    links: Mapping[str, Link | None]  # from the sum of the trees to each scale; None if it is that
    tolerance: float = FLOAT64_TOLERANCE
    # (n_features, inputs), where the encoder derives columns of its own; else they are the inputs.
    sources: Sources | None = None
    credited: Sources | None = None  # as in `Trees`

    def form(self, scale: str, name: str) -> Form:
        if scale not in self.links:
            raise refusal(
                f"The trees of this {name} do not add up to its {scale}",
                "Leave output at 'auto' if you chose it",
            )
        ensemble, used = _ensemble(self)
        sources = one_each(used, self.n_features) if self.sources is None else self.sources[used]
        credited = None if self.credited is None else self.credited[used]
        trees = Trees(ensemble, sources, (Block(self.encoder, used),), self.n_features, credited)
        return Form(trees, None, self.links[scale], self.tolerance)


def starts(sizes: Ints) -> Ints:
    """Where each of consecutive runs of these sizes begins."""
    return np.cumsum(sizes) - sizes


def places_within(sizes: Ints) -> Ints:
    """0, 1, 2... within each of consecutive runs of these sizes."""
    return np.arange(sizes.sum()) - starts(sizes).repeat(sizes)


def set_bits(words: Ints) -> Ints:
    """The positions of the ones in a run of 32-bit words, lowest bit first."""
    octets = np.ascontiguousarray(words, "<u4").view(np.uint8)
    return np.flatnonzero(np.unpackbits(octets, bitorder="little"))


def check_links(sizes: Ints, left: Ints, right: Ints, feature: Ints, n_features: int) -> None:
    """For trees from a file, before their library follows a bad index or goes round a cycle."""
    at = np.flatnonzero(left != -1)
    children, roots = np.array([left[at], right[at]]), starts(sizes).repeat(sizes)[at]
    check_indices((children - 1, sizes.repeat(sizes)[at] - 1), (feature[at], n_features))
    if np.bincount((children + roots).ravel()).max(initial=0) > 1:
        raise ValueError("A node is reached twice")


def check_indices(*bounds: tuple[Ints, Ints | int]) -> None:
    """Each pair is of indices, and of the lengths into which they point."""
    if not all(((index >= 0) & (index < stop)).all() for index, stop in bounds):
        raise ValueError("An index points to nothing")


def _ensemble(parsed: Parsed) -> tuple[Ensemble, Ints]:
    """The trees over only the features that they use, and those features."""
    nodes = parsed.nodes
    is_split = nodes.left >= 0
    if is_split.any() and not nodes.cover.any():
        raise refusal("The trees were saved without their training weights")
    feature = nodes.feature * is_split  # leaves name feature 0, so at least one is used
    check_indices((feature, parsed.n_features))
    is_used = np.bincount(feature) > 0
    roots = starts(nodes.sizes).astype(np.int32)
    shift = roots.repeat(nodes.sizes)
    category_start, categories = _category_slices(nodes)
    ensemble = Ensemble(
        roots=roots,
        first_output=parsed.first_output.astype(np.int32),
        left=np.where(is_split, nodes.left.astype(np.int32, copy=False) + shift, -1),
        right=np.where(is_split, nodes.right.astype(np.int32, copy=False) + shift, -1),
        feature=(is_used.cumsum(dtype=np.int32) - 1).take(feature),
        threshold=np.ascontiguousarray(nodes.threshold, np.float64),
        missing_left=nodes.missing_left.astype(bool),
        category_start=category_start,
        categories=categories,
        cover=np.ascontiguousarray(nodes.cover, np.float64),
        value=np.ascontiguousarray(nodes.value, np.float64),
        base=np.array(parsed.base, np.float64),
        n_features=int(is_used.sum()),
    )
    return ensemble, np.flatnonzero(is_used)


def _category_slices(nodes: Nodes) -> tuple[Ints, Ints]:
    owners, codes = nodes.categories
    start = np.zeros(len(nodes.left) + 1, np.int32)
    if len(owners):
        np.cumsum(np.bincount(owners, minlength=len(nodes.left)), out=start[1:])
    pairs = np.sort(owners.astype(np.int64) << 32 | codes, kind="stable")
    return start, pairs.astype(np.int32)
