"""Which input column each output of a scikit-learn pipeline comes from.

When every output is a function of one input, mixing two rows before the steps equals mixing them
after. The outputs of one column can then play as one group, and the result is exact.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from whybox.core.arrays import Ints
from whybox.core.errors import UnsupportedModelError
from whybox.models.sources import Sources


def column_sources(steps: Sequence[Any], names: Sequence[str]) -> Ints:
    """For each column that the fitted `steps` output, its one source's position in `names`.

    `names` are the table's columns in the order in which the steps were fitted on them.
    """
    return _through(steps, np.arange(len(names)))


def through(steps: Sequence[Any], sources: Sources, inputs: Any) -> Sources:
    """The sources of what the fitted `steps` output, given those of their `inputs`."""
    return sources[_through(steps, np.arange(sources.shape[0]))]


def first_step(steps: Sequence[Any]) -> Any:
    """The first step that was fitted on the table itself, and so knows its columns; or None."""
    for step in steps:
        parts = getattr(step, "steps", None) or getattr(step, "transformer_list", None)
        if parts and _kind(step) in ("Pipeline", "FeatureUnion"):
            step = first_step([part for _, part in parts])
        if not _is_placeholder(step):
            return step
    return None


def _through(steps: Sequence[Any], sources: Ints) -> Ints:
    for step in steps:
        if _is_placeholder(step):
            continue
        rule = RULES.get(_kind(step))
        if rule is None:
            raise _refusal(step, "is not known to work column by column")
        if getattr(step, "n_features_in_", len(sources)) != len(sources):
            raise _refusal(step, f"takes {step.n_features_in_} columns but gets {len(sources)}")
        sources = rule(step, sources)
    return sources


def _is_placeholder(step: Any) -> bool:
    return step is None or isinstance(step, str)


def _kind(step: Any) -> str | None:
    """The scikit-learn class whose way of transforming `step` has, unless it has its own."""
    for cls in type(step).__mro__:
        if not cls.__module__.startswith("sklearn."):
            # scikit-learn itself gives each subclass a `set_transform_request`.
            if any("transform" in name and "request" not in name for name in vars(cls)):
                return None
        elif cls.__name__ in RULES:
            return cls.__name__
    return None


def _refusal(step: Any, reason: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"The pipeline step {type(step).__name__} {reason}, so the model cannot be read exactly. "
        "Use method='kernel', which only calls it."
    )


def _same(step: Any, sources: Ints) -> Ints:
    return sources


def _imputer(step: Any, sources: Ints) -> Ints:
    # A column that was empty in training has NaN for its statistic, and is dropped.
    kept = step.keep_empty_features | (step.statistics_ == step.statistics_)
    flagged = step.indicator_.features_ if step.add_indicator else []
    return np.concatenate([sources[kept], sources[flagged]])


def _bins(step: Any, sources: Ints) -> Ints:
    return sources if step.encode == "ordinal" else sources.repeat(step.n_bins_)


def _polynomial(step: Any, sources: Ints) -> Ints:
    if (np.count_nonzero(step.powers_, axis=1) > 1).any():
        raise _refusal(step, "multiplies columns")
    return sources[step.powers_.argmax(axis=1)]


def _function(step: Any, sources: Ints) -> Ints:
    func = step.func
    by_cell = isinstance(func, np.ufunc) and (func.nin, func.nout, func.signature) == (1, 1, None)
    if func is not None and not by_cell:
        raise _refusal(step, "calls a function that may mix columns")
    return sources


def _column_transformer(step: Any, sources: Ints) -> Ints:
    parts = [sources[:0]]
    for name, part, _ in step.transformers_:
        outputs = step.output_indices_[name]
        if outputs.stop > outputs.start:
            parts.append(_through([part], sources[step._transformer_to_input_indices[name]]))
            if len(parts[-1]) != outputs.stop - outputs.start:
                raise _refusal(part, "gives an unexpected number of columns")
    return np.concatenate(parts)


def _union(step: Any, sources: Ints) -> Ints:
    parts = [_through([part], sources) for _, part in step.transformer_list if part != "drop"]
    return np.concatenate([sources[:0], *parts])


# By class name, so that finding a rule imports nothing. Each maps input sources to output sources.
RULES: dict[str | None, Callable[[Any, Ints], Ints]] = {
    "Binarizer": _same,
    "MaxAbsScaler": _same,
    "MinMaxScaler": _same,
    "OrdinalEncoder": _same,
    "PowerTransformer": _same,
    "QuantileTransformer": _same,
    "RobustScaler": _same,
    "StandardScaler": _same,
    "SimpleImputer": _imputer,
    "MissingIndicator": lambda step, sources: sources[step.features_],
    "SelectorMixin": lambda step, sources: sources[step.get_support()],
    "OneHotEncoder": lambda step, sources: sources.repeat(step._n_features_outs),
    "TargetEncoder": lambda step, sources: sources.repeat(len(step.encodings_) // len(sources)),
    "SplineTransformer": lambda step, sources: sources.repeat(step.n_features_out_ // len(sources)),
    "CountVectorizer": lambda step, sources: sources.repeat(len(step.vocabulary_)),
    "KBinsDiscretizer": _bins,
    "PolynomialFeatures": _polynomial,
    "FunctionTransformer": _function,
    "ColumnTransformer": _column_transformer,
    "FeatureUnion": _union,
    "Pipeline": lambda step, sources: _through([part for _, part in step.steps], sources),
    "FrozenEstimator": lambda step, sources: _through([step.estimator], sources),
}
