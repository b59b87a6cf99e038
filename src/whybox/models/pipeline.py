"""Which inputs each output of a pipeline's steps comes from.

When every output is a function of one input, mixing two rows before the steps equals mixing them
after. The outputs of one column can then play as one group, and the result is exact.

A step has a rule here, or declares how it works and is probed. Any other may mix all its columns.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from whybox.core.arrays import Ints
from whybox.core.containers import has_names, library_of, to_pandas
from whybox.models.form import refusal
from whybox.models.libraries import hook
from whybox.models.probing import MOST_MIXED, narrowed, probed
from whybox.models.sources import Sources, stacked
from whybox.models.wrappers import own_method, transformed

Rows = Callable[[], Any]  # a few of a step's input rows, made only if it must be probed


def through(steps: Sequence[Any], sources: Sources, inputs: Any) -> tuple[tuple[Any, ...], Sources]:
    """The steps to run in place of `steps`, and their outputs' sources, given those of `inputs`."""
    run: tuple[Any, ...] = ()
    for step in steps:
        rows = cache(partial(transformed, run, inputs))
        narrow = None if is_known(step) else narrowed(step, rows())
        if narrow is not None and len(narrow.needed) < len(rows().columns):
            step, sources = narrow, narrow.sources @ sources
        else:
            sources = _step(step, sources, rows)
        run = (*run, step)
    return run, sources


def is_known(step: Any) -> bool:
    """Whether there is a rule for how a step works, or a declaration."""
    return _kind(step) is not None or _combined(step) is not None


def rests_on_declaration(step: Any) -> bool:
    """Whether only the caller's word says that this step, or one within it, works by column."""
    if _kind(step) == "FrozenEstimator":
        return rests_on_declaration(step.estimator)
    if _kind(step) in RULES:
        held = (getattr(step, name, ()) for name in ("steps", "transformer_list", "transformers_"))
        return any(rests_on_declaration(entry[1]) for entries in held for entry in entries)
    return _is_declared(step) and "whybox" not in library_of(step)


def first_step(steps: Sequence[Any]) -> Any:
    """The first step that was fitted on the table itself, and so knows its columns; or None."""
    for step in steps:
        parts = getattr(step, "steps", None) or getattr(step, "transformer_list", None)
        if parts and _kind(step):
            step = first_step([part for _, part in parts])
        if not _is_placeholder(step):
            return step
    return None


def _step(step: Any, sources: Sources, rows: Rows) -> Sources:
    if _is_placeholder(step):
        return sources
    name, width = type(step).__name__, sources.shape[0]
    if getattr(step, "n_features_in_", width) != width:
        raise refusal(f"The step {name} takes {step.n_features_in_} columns but gets {width}")
    if (kind := _kind(step)) in RULES:
        return RULES[kind](step, sources, rows)
    if kind is not None:
        return sources[PLACES[kind](step, np.arange(width))]
    if width > 1 and (combined := _combined(step)) is not None:
        return probed(step, rows(), combined) @ sources
    mixed = sources.sum(axis=0) > 0
    if mixed.sum() > MOST_MIXED or mixed.sum() == len(mixed) > 1:
        raise refusal(
            f"The pipeline step {name} may mix {mixed.sum()} features",
            "If each of its outputs comes from one column, give its class or function the "
            "attribute columnwise = True. If not, hand it only the columns that it combines",
        )
    return Sources(np.tile(mixed, (np.shape(_output(step, rows))[1], 1)))


def _is_placeholder(step: Any) -> bool:
    return step is None or isinstance(step, str)


def _is_declared(step: Any) -> bool:
    return any(getattr(each, "columnwise", 0) is True for each in (step, getattr(step, "func", 0)))


def _combined(step: Any) -> Sequence[Any] | None:
    """The only columns that a step may combine, by its own word or its library's; or None."""
    if _is_declared(step):
        return ()
    return None if own_method(step, ["transform"]) else hook(step, "combined")(step)


def _kind(step: Any) -> str | None:
    """The scikit-learn class with a rule whose way of transforming `step` has, if any."""
    for cls in type(step).__mro__:
        name = cls.__name__
        if not cls.__module__.startswith("sklearn."):
            # scikit-learn itself gives each subclass a `set_transform_request`.
            if any("transform" in method and "request" not in method for method in vars(cls)):
                return None
        elif name in PLACES or name in RULES:
            return name if name != "FunctionTransformer" or _by_cell(step.func) else None
    return None


def _by_cell(func: Any) -> bool:
    is_ufunc = isinstance(func, np.ufunc)
    return func is None or (is_ufunc and (func.nin, func.nout, func.signature) == (1, 1, None))


def _same(step: Any, inputs: Ints) -> Ints:
    return inputs


def _imputer(step: Any, inputs: Ints) -> Ints:
    # A column that was empty in training has NaN for its statistic, and is dropped.
    kept = step.keep_empty_features | (step.statistics_ == step.statistics_)
    flagged = step.indicator_.features_ if step.add_indicator else []
    return np.concatenate([inputs[kept], inputs[flagged]])


def _bins(step: Any, inputs: Ints) -> Ints:
    return inputs if step.encode == "ordinal" else inputs.repeat(step.n_bins_)


def _chain(step: Any, sources: Sources, rows: Rows) -> Sources:
    for _, part in step.steps:
        if not _is_placeholder(part):
            sources, rows = _step(part, sources, rows), cache(partial(_output, part, rows))
    return sources


def _output(step: Any, rows: Rows) -> Any:
    return transformed([step], rows())


def _column_transformer(step: Any, sources: Sources, rows: Rows) -> Sources:
    from sklearn.utils import _safe_indexing

    if hasattr(step, "feature_names_in_") and has_names(rows()):  # it takes them in any order
        sources = sources[to_pandas(rows()).columns.get_indexer(step.feature_names_in_)]
    parts = [sources[:0]]
    for name, part, columns in step.transformers_:
        outputs = step.output_indices_[name]
        if outputs.stop > outputs.start:
            taken = cache(partial(lambda key: _safe_indexing(rows(), key, axis=1), columns))
            parts.append(_step(part, sources[step._transformer_to_input_indices[name]], taken))
            if parts[-1].shape[0] != outputs.stop - outputs.start:
                raise refusal(f"The step {name!r} gives an unexpected number of columns")
    return stacked(parts)


def _union(step: Any, sources: Sources, rows: Rows) -> Sources:
    parts = [_step(part, sources, rows) for _, part in step.transformer_list if part != "drop"]
    return stacked([sources[:0], *parts])


# By class name, so that finding a rule imports nothing. These give each output's one input.
PLACES: dict[str, Callable[[Any, Ints], Ints]] = {
    "Binarizer": _same,
    "FunctionTransformer": _same,
    "MaxAbsScaler": _same,
    "MinMaxScaler": _same,
    "OrdinalEncoder": _same,
    "PowerTransformer": _same,
    "QuantileTransformer": _same,
    "RobustScaler": _same,
    "StandardScaler": _same,
    "SimpleImputer": _imputer,
    "MissingIndicator": lambda step, inputs: inputs[step.features_],
    "SelectorMixin": lambda step, inputs: inputs[step.get_support()],
    "OneHotEncoder": lambda step, inputs: inputs.repeat(step._n_features_outs),
    "TargetEncoder": lambda step, inputs: inputs.repeat(len(step.encodings_) // len(inputs)),
    "SplineTransformer": lambda step, inputs: inputs.repeat(step.n_features_out_ // len(inputs)),
    "CountVectorizer": lambda step, inputs: inputs.repeat(len(step.vocabulary_)),
    "KBinsDiscretizer": _bins,
}
RULES: dict[str, Callable[[Any, Sources, Rows], Sources]] = {
    "PolynomialFeatures": lambda step, sources, _: Sources(step.powers_ > 0) @ sources,
    "ColumnTransformer": _column_transformer,
    "FeatureUnion": _union,
    "Pipeline": _chain,
    "FrozenEstimator": lambda step, sources, rows: _step(step.estimator, sources, rows),
}
