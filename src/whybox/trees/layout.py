"""An ensemble's nodes in preorder, with what the kernels need to know of each node's path.

In preorder a split's left child is the next node, and a subtree is a range. The distinct players on
a path are numbered from the root down: these numbers are *slots*.
"""

from typing import Any, TypeAlias

import numpy as np

from whybox.core.arrays import Ints
from whybox.trees.compiled import kernel, routine
from whybox.trees.flat import FlatTrees

Nodes: TypeAlias = Any  # an array of records, whose fields numba reads as attributes

NODE = np.dtype(
    [
        ("source", "i4"),  # the node's index in the Ensemble
        ("parent", "i4"),  # a root is its own parent
        ("end", "i4"),  # one past the subtree; so a split's right child is its left child's `end`
        ("level", "i4"),
        ("lefts", "i4"),  # left turns on the way here
        ("slots", "i4"),  # distinct players on the way here
        ("rank", "i4"),  # splits before this node
        # The split.
        ("feature", "i4"),
        ("player", "i4"),  # -1 at a leaf
        ("slot", "i4"),
        ("earlier", "i4"),  # where the path last left a split on this player, or else the root
        ("first_category", "i4"),
        ("end_category", "i4"),
        ("missing_left", "?"),
        ("threshold", "f8"),
        # The edge into the node.
        ("share", "f8"),  # of the parent's cover
        ("reach", "f8"),  # the product of the shares, on the path, of the parent's player
        ("weight", "f8"),  # the product of all the shares on the path
    ],
    align=True,
)


def lay_out(trees: FlatTrees, players: Ints) -> tuple[Nodes, Ints]:
    """The nodes that a root leads to, and the position of each tree's root among them."""
    ints = (trees.left, trees.right, trees.feature, trees.category_start, trees.roots, players)
    left, right, feature, starts, sources, players = (np.array(a, np.int32) for a in ints)
    nodes, roots = np.zeros(len(left), NODE), np.empty_like(sources)
    nodes = nodes[: _order(left, right, sources, nodes, roots)]
    tests = (np.array(trees.threshold, float), np.array(trees.missing_left, bool), starts)
    _describe(feature, players, tests, np.array(trees.cover, float), nodes)
    return nodes, roots


@kernel
def _order(left: Ints, right: Ints, sources: Ints, nodes: Nodes, roots: Ints) -> int:
    """Fill in each node's source, parent and end. Returns the count of nodes."""
    count = 0
    for tree in range(len(sources)):
        roots[tree] = root = at = count
        nodes[root].source, nodes[root].parent = sources[tree], root
        count += 1
        while nodes[root].end == 0:
            node = nodes[at]
            if left[node.source] >= 0 and (count == at + 1 or nodes[at + 1].end == count):
                nodes[count].source = left[node.source] if count == at + 1 else right[node.source]
                nodes[count].parent = at
                at = count
                count += 1
            else:
                node.end = count
                at = node.parent
    return count


@kernel
def _describe(
    feature: Ints, players: Ints, tests: tuple[np.ndarray, ...], cover: np.ndarray, nodes: Nodes
) -> None:
    threshold, missing_left, starts = tests
    rank = 0
    for at in range(len(nodes)):
        node = nodes[at]
        node.rank, node.player = rank, -1
        if node.parent == at:
            node.share = node.reach = node.weight = 1.0
        if node.end > at + 1:
            rank += 1
            node.feature = feature[node.source]
            node.player = players[node.feature]
            node.threshold, node.missing_left = threshold[node.source], missing_left[node.source]
            node.first_category, node.end_category = starts[node.source], starts[node.source + 1]
            _describe_edges(nodes, at, cover)


@routine
def _describe_edges(nodes: Nodes, at: int, cover: np.ndarray) -> None:
    split, earlier = nodes[at], at
    while nodes[earlier].level > 0 and nodes[nodes[earlier].parent].player != split.player:
        earlier = nodes[earlier].parent
    is_new = nodes[earlier].level == 0
    split.earlier = earlier
    split.slot = split.slots if is_new else nodes[nodes[earlier].parent].slot

    right = nodes[at + 1].end
    total = cover[nodes[at + 1].source] + cover[nodes[right].source]
    for side in range(2):
        child = nodes[right if side else at + 1]
        child.level = split.level + 1
        child.lefts = split.lefts + 1 - side
        child.slots = split.slots + is_new
        child.share = cover[child.source] / total if total > 0 else 0.5
        child.reach = nodes[earlier].reach * child.share
        child.weight = split.weight * child.share
