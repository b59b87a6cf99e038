"""Attributions from any kind of explainer: a method, a function, or values computed before."""

import copy
import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Ints
from whybox.core.errors import InputError, ModelError, WhyboxError, cause_of, listed
from whybox.evaluation.given import Given, read_file, read_rows
from whybox.evaluation.judged_model import judged_model
from whybox.evaluation.scored_rows import ScoredRows
from whybox.explaining.explainer import Explainer, explain
from whybox.explaining.prepare import NoBackgroundError
from whybox.methods.protocol import Method
from whybox.methods.registry import method_of
from whybox.results.explanation import Explanation

Sources = Mapping[str, Any] | Sequence[Any]


def named(sources: Sources, reserved: Sequence[str]) -> dict[str, Any]:
    """Explainers by name. Methods may come in a list, since they have names of their own."""
    sources = [sources] if _is_method(sources) else sources
    if isinstance(sources, list | tuple) and all(map(_is_method, sources)):
        names = [str(getattr(source, "name", source)) for source in sources]
        if len(set(names)) == len(names):
            sources = dict(zip(names, sources, strict=True))
    if not isinstance(sources, Mapping) or not sources:
        raise InputError("Give each explainer a name, as in explainers={'mine': explain_rows}.")
    if taken := [name for name in sources if name in reserved]:
        raise InputError(f"{listed(taken)} is the name of a baseline. Call yours something else.")
    for source in filter(_is_method, sources.values()):
        method_of(source)  # refuse an unknown name before any long work
    return {str(name): source for name, source in sources.items()}


def is_precomputed(source: Any) -> bool:
    return not _is_method(source) and not callable(source)


def is_fatal(error: WhyboxError, source: Any) -> bool:
    """Whether the caller must mend this first. Other errors are reported, and the rest go on."""
    return is_precomputed(source) or isinstance(error, NoBackgroundError)


def attributions(name: str, source: Any, scored: ScoredRows) -> Given:
    """The (rows, features) values of the judged rows, in the model's column order."""
    if is_precomputed(source):
        return read_file(name, source, scored, scored.sample.places).of_classes(scored)
    if _is_method(source):
        return read_rows(name, _run_method(source, scored), scored)
    return _run_function(name, source, scored)


def by_function(scored: ScoredRows) -> Iterator[tuple[Ints, ScoredRows]]:
    """The rows of each function that is explained: a class, or a pair of classes."""
    keys = scored.chosen * scored.scores.shape[1] + (0 if scored.rivals is None else scored.rivals)
    for key in np.unique(keys):
        places = np.flatnonzero(keys == key)
        yield places, scored.take(places)


def _is_method(source: Any) -> bool:
    return isinstance(source, str | Method) and not isinstance(source, type)


def _run_method(method: Any, scored: ScoredRows) -> Explanation:
    options = scored.options
    return explain(
        scored.estimator,
        scored.rows,
        scored.background,
        background_weights=options.weights,
        method=method,
        output=options.output,
        # Every method is linear in the model, so one run on all classes serves every pair.
        target=options.target if scored.scores.shape[1] == 1 else "all",
        groups=options.groups,
        categorical=options.categorical,
        seed=options.seed,
        n_jobs=options.n_jobs,
    )


def _run_function(name: str, function: Any, scored: ScoredRows) -> Given:
    takes_background = _takes_background(name, function)
    if takes_background and scored.background is None:
        raise NoBackgroundError(
            f"{name!r} takes a background, and none was given. Pass background= the rows to "
            "compare with, such as the training data; background=X compares them with each other."
        )
    shape = len(scored.table), len(scored.players)
    whole = Given(np.empty(shape), np.zeros(shape), np.ones(shape[0], bool))
    assert whole.errors is not None
    for places, part in by_function(scored):
        if takes_background:
            found = read_rows(name, _call(name, function, part, part.rows, part.background), part)
        else:  # the rows are all that it has for a background, so it gets them all
            found = read_rows(name, _call(name, function, part, scored.rows), scored)[places]
        whole.values[places], whole.reliable[places] = found.values, found.reliable
        whole.errors[places] = 0 if found.errors is None else found.errors
    errors = whole.errors if whole.errors.any() else None
    return replace(whole, errors=errors, explanation=found.explanation)


def _takes_background(name: str, function: Any) -> bool:
    """A third parameter with a default is the function's own, unless it is `background`."""
    parameters = inspect.signature(function).parameters.values()
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if any(p.kind == p.VAR_POSITIONAL for p in parameters):
        return True
    needed = sum(p.default is p.empty for p in positional)
    if len(positional) < 2 or needed > 3 or isinstance(function, Explainer):
        raise InputError(
            f"{name!r} cannot be called as an explainer. "
            "Give a function of (model, X, background) or of (model, X), or its attributions."
        )
    return needed == 3 or [p.name for p in positional[2:3]] == ["background"]


def _call(name: str, function: Any, part: ScoredRows, *tables: Any) -> Any:
    # Copies, so that one explainer cannot change what the next one sees.
    copies = [t.copy() if isinstance(t, np.ndarray | pd.DataFrame) else t for t in tables]
    weights = {"background_weights": copy.copy(part.options.weights)}
    takes_weights = weights.keys() <= inspect.signature(function).parameters.keys()
    try:
        return function(judged_model(part), *copies, **(weights if takes_weights else {}))
    except (WhyboxError, MemoryError):
        raise
    except Exception as error:
        raise ModelError(
            f"{name!r} raised {cause_of(error)}. Have it explain model(X), "
            "or judge it on a model that it supports."
        ) from error
