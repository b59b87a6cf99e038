"""What each library's parser returns, and helpers for runs of nodes."""

from dataclasses import dataclass, field

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.errors import UnsupportedModelError
from whybox.models.readers.encoding import Encoder

FLOAT64_TOLERANCE = 1e-9
FLOAT32_TOLERANCE = 1e-5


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
    scales: tuple[str, ...]  # the outputs that are the sum of the trees
    tolerance: float = FLOAT64_TOLERANCE


def refusal(
    cause: str, remedy: str = "Use method='kernel', which only calls it"
) -> UnsupportedModelError:
    return UnsupportedModelError(f"{cause}, so exact tree values are not possible. {remedy}.")


def booster_scales(linked: bool) -> tuple[str, ...]:
    """The names of a booster's raw score. Without a link it is also the prediction."""
    return ("margin", "log_odds", "log") + (() if linked else ("prediction",))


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
