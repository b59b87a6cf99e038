"""The one flat form of a tree ensemble that readers write and kernels walk."""

from dataclasses import dataclass

from whybox.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Ensemble:
    """A sum of binary trees: `base` plus the value of the leaf that a row reaches in each.

    Node arrays run over all trees. At a split a row goes left when its value is
    - NaN, and `missing_left` holds;
    - at most `threshold`, in a numeric split;
    - one of the node's `categories`, in a category split, which has a NaN `threshold`.

    Whatever else a library does (a cast to float32, `<` for `<=`, a code for "missing") its reader
    folds into the thresholds or into the matrix that it encodes.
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
