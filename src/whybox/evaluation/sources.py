"""Attributions from any kind of explainer: a method, a function, or values computed before."""

import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats, Ints
from whybox.core.containers import has_names, library_of, to_pandas
from whybox.core.errors import InputError, ModelError, WhyboxError, listed
from whybox.evaluation.judged_model import JudgedModel, judged_model
from whybox.evaluation.subject import Subject
from whybox.explaining.explainer import Explainer, explain
from whybox.methods.protocol import Method
from whybox.methods.registry import method_of
from whybox.results.explanation import Explanation

Sources = Mapping[str, Any] | Sequence[Any]
PLACEHOLDER = re.compile(r"(x|Feature )?\d+")  # what libraries call columns that have no names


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


def attributions(name: str, source: Any, subject: Subject) -> tuple[Floats, Explanation | None]:
    """(rows, features) in the model's column order, and the whybox explanation if there is one."""
    if is_precomputed(source):
        values = _precomputed(name, source, subject)
    elif _is_method(source):
        source = _run_method(source, subject)
        values = read_values(name, source, subject)
    else:
        values = _run_function(name, source, subject)
    return values, source if isinstance(source, Explanation) else None


def read_values(name: str, found: Any, subject: Subject) -> Floats:
    """What an explainer returned for the subject's rows."""
    values, columns, _ = _unpack(name, found)
    if len(values) != len(subject.table):
        raise InputError(
            f"{name!r} gave {len(values):,} rows of attributions for {len(subject.table):,} rows. "
            "Have it return an array of shape (rows, features)."
        )
    return _aligned(name, values, columns or subject.schema.names, subject)


def _is_method(source: Any) -> bool:
    return isinstance(source, str | Method) and not isinstance(source, type)


def _run_method(method: Any, subject: Subject) -> Explanation:
    options = subject.options
    return explain(
        subject.estimator,
        subject.rows,
        subject.background,
        method=method,
        output=options.output,
        # Every method is linear in the model, so one run on all classes serves every pair.
        target=options.target if subject.rivals is None else "all",
        categorical=options.categorical,
        seed=options.seed,
        n_jobs=options.n_jobs,
    )


def _run_function(name: str, function: Any, subject: Subject) -> Floats:
    """One call for each function that is explained: a class, or a pair of classes."""
    takes_background = _takes_background(name, function)
    rivals = 0 if subject.rivals is None else subject.rivals
    keys = subject.chosen * subject.scores.shape[1] + rivals
    values = np.empty(subject.table.matrix.shape)
    for key in np.unique(keys):
        places = np.flatnonzero(keys == key)
        part = subject.take(places)
        model = judged_model(part)
        if takes_background:
            found = _call(name, function, model, part.rows, subject.background)
            values[places] = read_values(name, found, part)
        else:  # the rows are all that it has for a background, so it gets them all
            found = _call(name, function, model, subject.rows)
            values[places] = read_values(name, found, subject)[places]
    return values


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


def _call(name: str, function: Any, model: JudgedModel, *tables: Any) -> Any:
    # Copies, so that one explainer cannot change what the next one sees.
    copies = [t.copy() if isinstance(t, np.ndarray | pd.DataFrame) else t for t in tables]
    try:
        return function(model, *copies)
    except (WhyboxError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise ModelError(
            f"{name!r} raised {type(error).__name__}: {cause}. Have it explain model(X), "
            "or judge it on a model that it supports."
        ) from error


def _precomputed(name: str, source: Any, subject: Subject) -> Floats:
    values, columns, index = _unpack(name, source)
    of_one_class = isinstance(source, Explanation) and "runner_up" not in source.row_diagnostics
    if subject.rivals is not None and of_one_class and values.ndim == 2:
        raise InputError(
            f"{name!r} explains one class, but the audit judges the predicted class against the "
            "runner-up. Explain with target='all'."
        )
    names = subject.schema.names
    if subject.schema.named:  # bare values follow the columns of X, not those of the model
        given = [str(label) for label in subject.sample.frame.columns]
        names = given if values.shape[1] == len(given) else [n for n in given if n in names]
    places = _row_places(name, len(values), index, subject)
    return _aligned(name, values[places], columns or names, subject)


def _row_places(name: str, rows: int, index: pd.Index | None, subject: Subject) -> Ints:
    """By label where both sides have labels, else by position."""
    sample = subject.sample
    labelled = index is not None and not index.equals(pd.RangeIndex(rows))
    if index is not None and labelled and index.is_unique and sample.container.library == "pandas":
        places = index.get_indexer(sample.index)
        if (places >= 0).all():
            return places
        if not sample.frame.index.equals(pd.RangeIndex(len(sample.frame))):
            raise InputError(
                f"{name!r} has no row labelled {listed(sample.index[places < 0], 3)}. "
                "Give attributions for the rows of X, or a plain array in their order."
            )
    if rows != len(sample.frame):
        raise InputError(
            f"{name!r} has {rows:,} rows of attributions, but X has {len(sample.frame):,}. "
            "Give one for each row of X."
        )
    return sample.places


def _unpack(name: str, found: Any) -> tuple[Floats, list[str] | None, pd.Index | None]:
    """The values, with the names of their features and their rows where they have any."""
    columns = index = None
    if isinstance(found, Explanation):
        found, columns, index = found.values, found.feature_names, found.index
    elif "shap" in library_of(found):
        found, columns = found.values, found.feature_names
    elif has_names(found):
        found = to_pandas(found)
        columns, index = found.columns, found.index
    try:
        values = np.asarray(found, np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim not in (2, 3):
        raise InputError(
            f"{name!r} gave a {type(found).__name__} that is not a table of numbers. "
            "Give attributions of shape (rows, features)."
        )
    return values, None if columns is None else [str(column) for column in columns], index


def _aligned(name: str, values: Floats, columns: list[str], subject: Subject) -> Floats:
    names = subject.schema.names
    if values.ndim == 3:
        if values.shape[2] not in (1, len(subject.model.outputs.labels)):
            raise InputError(
                f"{name!r} gave shape {values.shape}, which does not fit the model's classes. "
                "Give (rows, features) or (rows, features, classes)."
            )
        values = subject.of_classes(values)
    if len(columns) == values.shape[1]:
        if set(names) <= set(columns):
            return values[:, [columns.index(each) for each in names]]
        if subject.schema.named and not all(map(PLACEHOLDER.fullmatch, columns)):
            raise InputError(
                f"{name!r} lacks the feature {listed(n for n in names if n not in columns)}; "
                f"it has {listed(columns)}. Give one attribution for each column of X."
            )
    if values.shape[1] != len(names):
        raise InputError(
            f"{name!r} has {values.shape[1]} attributions a row for {len(names)} features. "
            "Give one for each column of X, with one-hot columns summed."
        )
    return values
