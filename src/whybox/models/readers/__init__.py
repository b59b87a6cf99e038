"""Each library's tree models as one `Ensemble`, read from the library's own dump."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.containers import library_of
from whybox.core.errors import WhyboxError
from whybox.models.adapter import PREDICTORS, Model
from whybox.models.pipeline import column_sources, first_step
from whybox.models.readers import catboost, lightgbm, sklearn, xgboost
from whybox.models.readers.encoding import Encoder
from whybox.models.readers.parsed import Nodes, Parsed, refusal, starts
from whybox.trees.ensemble import Ensemble

__all__ = ["Reading", "read"]

# The boosters come first: their estimators also descend from scikit-learn's.
PARSERS = {
    "xgboost": xgboost.parse,
    "lightgbm": lightgbm.parse,
    "catboost": catboost.parse,
    "sklearn": sklearn.parse,
}
DAMAGE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, struct.error)


@dataclass(frozen=True, eq=False)
class Reading:
    """Trees whose outputs on `encode(inputs)` are the model's scores of `inputs`.

    The ensemble's features are only those inputs that some split uses, so that a wide sparse
    matrix is never made dense.
    """

    ensemble: Ensemble
    sources: Ints  # (features,): the table column that each is a function of
    tolerance: float  # the relative precision of the model's own arithmetic
    input_width: int  # how many columns the pipeline's steps output
    encoder: Encoder
    used: Ints  # (features,): the input column that each is

    def encode(self, inputs: Any) -> Floats:
        """`model.transform`'s rows as a C-contiguous float64 (rows, features) matrix."""
        return self.encoder.encode(inputs, self.used)


def read(model: Model, *, any_scale: bool = False) -> Reading:
    """Read the trees, or raise an `UnsupportedModelError` that says why they cannot be.

    With `any_scale` the scores may be any function of the trees' sum: enough to see what the model
    can tell apart, but not to explain it.
    """
    parse = _parser(model.final)
    with _reading(model.final):
        parsed = parse(model.final)
        if not any_scale:
            _check_scale(model, parsed)
        if model.outputs.binary and len(parsed.base) == 2:
            parsed = _positive_class(parsed, model.output)
        ensemble, used = _ensemble(parsed)
    width = getattr(first_step(model.steps), "n_features_in_", parsed.n_features)
    sources = column_sources(model.steps, [str(column) for column in range(width)])
    if (parsed.n_features, len(parsed.base)) != (len(sources), model.outputs.width):
        raise refusal("The trees do not match the model's columns and outputs")
    return Reading(ensemble, sources[used], parsed.tolerance, len(sources), parsed.encoder, used)


def _parser(final: Any) -> Callable[[Any], Parsed]:
    name = type(final).__name__
    libraries = library_of(final)
    library = next((library for library in PARSERS if library in libraries), None)
    if library is None:
        raise refusal(f"{name} is not a tree model that whybox knows")
    for method in PREDICTORS:
        module = getattr(getattr(final, method, None), "__module__", None) or library
        if module.partition(".")[0] != library:
            raise refusal(f"{name} has a {method} of its own")
    return PARSERS[library]


@contextmanager
def _reading(final: Any) -> Iterator[None]:
    try:
        yield
    except WhyboxError:
        raise
    except DAMAGE as error:
        name = type(final).__name__
        raise refusal(f"The dump of this {name} is damaged or in an unknown format") from error


def _check_scale(model: Model, parsed: Parsed) -> None:
    if model.outputs.clipped or model.output not in parsed.scales:
        raise refusal(
            f"The trees of this {type(model.final).__name__} do not add up to its {model.output}",
            "Use method='kernel', or the model's own scale if you chose another output",
        )


def _positive_class(parsed: Parsed, scale: str) -> Parsed:
    """One output for a binary model that scores both classes. Margins count by their difference."""
    nodes, weights = parsed.nodes, np.array([0 if scale == "probability" else -1, 1])
    if nodes.value.shape[1] == 2:
        value = nodes.value @ weights[:, None]
    else:
        value = nodes.value * weights[parsed.first_output].repeat(nodes.sizes)[:, None]
    first_output, base = np.zeros_like(parsed.first_output), parsed.base @ weights[:, None]
    return replace(parsed, nodes=replace(nodes, value=value), first_output=first_output, base=base)


def _ensemble(parsed: Parsed) -> tuple[Ensemble, Ints]:
    """The trees over only the features that they use, and those features."""
    nodes = parsed.nodes
    is_split = nodes.left >= 0
    if is_split.any() and not nodes.cover.any():
        raise refusal("The trees were saved without their training weights")
    feature = nodes.feature * is_split  # leaves name feature 0, so at least one is used
    if not 0 <= feature.min() <= feature.max() < parsed.n_features:
        raise ValueError("A split uses an unknown feature.")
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
