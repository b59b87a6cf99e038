"""What the algorithms share: the trees that they are given, and the form of their results."""

from threading import Event
from typing import NamedTuple, Protocol

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.trees.compiled import kernel
from whybox.trees.flat import FlatTrees
from whybox.trees.layout import Nodes


class Grove(NamedTuple):
    """Some trees of an ensemble, as the kernels take them."""

    nodes: Nodes  # of the whole ensemble
    categories: Ints
    roots: Ints
    depth: int
    slots: int  # the most distinct players on a path

    @classmethod
    def of(cls, trees: FlatTrees, nodes: Nodes, roots: Ints) -> "Grove":
        depth, slots = (int(nodes[field].max(initial=0)) for field in ("level", "slots"))
        return cls(nodes, np.array(trees.categories, np.int32), roots, depth, slots)


@kernel
def is_symmetric(grove: Grove) -> bool:
    """Whether each tree has one split a level. Its first nodes are then one from each level."""
    nodes, categories = grove.nodes, grove.categories
    for root in grove.roots:
        for at in range(root, nodes[root].end):
            own, first = nodes[at], nodes[root + nodes[at].level]
            count = own.end_category - own.first_category
            is_same = own.threshold == first.threshold
            if count == first.end_category - first.first_category == 1:
                is_same = categories[own.first_category] == categories[first.first_category]
            is_same &= (own.feature == first.feature) & (own.missing_left == first.missing_left)
            if not is_same or own.level != first.level or own.player != first.player:
                return False
    return True


class BackgroundPart(NamedTuple):
    """All of a background, or a part."""

    columns: Floats  # (features, rows)
    weights: Floats  # (rows,): ones unless the caller gave some, so that their sums are exact
    whole: float  # the weight of all the parts


class Sums(NamedTuple):
    """One output of a block of rows, which is the last axis of both arrays."""

    columns: Floats  # (features, rows)
    leaf_values: Floats  # (nodes,)
    totals: Floats  # (terms, rows): each player's Shapley value, then any pair's interaction
    output: int = 0


class Algorithm(Protocol):
    def add(self, sums: Sums, pairs: Ints | None, stop: Event | None) -> None:
        """Add a grove's share to the totals. `pairs` is (players, players): each pair's term."""
