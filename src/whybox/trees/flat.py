"""The one flat form of a tree ensemble that readers write and kernels walk."""

from dataclasses import dataclass

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.errors import InputError, UnsupportedModelError


@dataclass(frozen=True)
class FlatTrees:
    """A sum of binary trees: `base` plus the value of the leaf that a row reaches in each.

    Node arrays run over all trees. At a split a row goes left when its value is
    - NaN, and `missing_left` holds;
    - at most `threshold`, in a numeric split;
    - one of the node's `categories`, in a category split, which has a NaN `threshold`.

    Whatever else a library does (a cast to float32, `<` for `<=`, a code for "missing") its reader
    folds into the thresholds or into the matrix that it encodes.

    The kernels check no index, so the structure is checked here. Leave the arrays unchanged after.
    """

    roots: Ints  # (trees,) int32
    first_output: Ints  # (trees,) int32: a tree adds to `width` outputs, from this one
    left: Ints  # (nodes,) int32, -1 at a leaf
    right: Ints  # (nodes,) int32, -1 at a leaf
    feature: Ints  # (nodes,) int32
    threshold: Floats  # (nodes,) float64
    missing_left: Bools  # (nodes,)
    category_start: Ints  # (nodes + 1,) int32: each node's slice of `categories`
    categories: Ints  # int32 codes, not negative, ascending within a node
    cover: Floats  # (nodes,) float64: the training weight that reached the node; may be 0
    value: Floats  # (nodes, width) float64, read at leaves only
    base: Floats  # (outputs,) float64
    n_features: int

    def __post_init__(self) -> None:
        _check_shapes(self)
        _check_links(self)
        _check_numbers(self)

    def check_matrix(self, matrix: Floats) -> None:
        if matrix.ndim != 2 or matrix.shape[1] != self.n_features:
            raise InputError(
                f"The trees take {self.n_features} columns, not an array of shape {matrix.shape}. "
                "Give the columns that the model was fitted on."
            )


def _check_shapes(trees: FlatTrees) -> None:
    nodes = (trees.left.size,)
    indices = (trees.left, trees.right, trees.feature)
    others = (trees.threshold, trees.missing_left, trees.cover)
    _require(
        all(array.shape == nodes for array in (*indices, *others))
        and trees.value.shape[:-1] == nodes
        and trees.category_start.shape == (nodes[0] + 1,)
        and trees.roots.shape == trees.first_output.shape == (trees.roots.size,)
        and trees.base.ndim == trees.categories.ndim == 1,
        "their arrays differ in length",
    )


def _check_links(trees: FlatTrees) -> None:
    splits = trees.left != -1
    linked = np.concatenate([trees.roots, trees.left[splits], trees.right[splits]])
    _require(_within(linked, len(splits)), "a split points to no node")
    # With one way into each node, and none but the start into a root, no walk can loop.
    _require(np.bincount(linked).max(initial=0) <= 1, "a node is reached twice")
    _require(_within(trees.feature[splits], trees.n_features), "a split uses an unknown feature")
    _require(
        _within(trees.first_output, len(trees.base) - trees.value.shape[1] + 1),
        "a tree adds to an unknown output",
    )
    _require(
        _within(trees.category_start, len(trees.categories) + 1)
        and (np.diff(trees.category_start) >= 0).all(),
        "a split points to no categories",
    )


def _check_numbers(trees: FlatTrees) -> None:
    falls = np.flatnonzero(np.diff(trees.categories) <= 0) + 1
    _require(
        (trees.categories >= 0).all() and np.isin(falls, trees.category_start).all(),
        "a split's categories are negative or out of order",
    )
    _require(
        np.isnan(trees.threshold[np.diff(trees.category_start) > 0]).all(),
        "a split has both categories and a threshold",
    )
    _require(_within(trees.cover, np.inf), "a node's training weight is negative or not finite")
    _require(
        np.isfinite(trees.value[trees.left == -1]).all() and np.isfinite(trees.base).all(),
        "a leaf's value is not finite",
    )


def _within(array: np.ndarray, stop: float) -> bool:
    return array.size == 0 or bool(array.min() >= 0 and array.max() < stop)


def _require(holds: bool | np.bool_, fault: str) -> None:
    if not holds:
        raise UnsupportedModelError(
            f"The model's trees are damaged: {fault}. Save or fit the model again."
        )
