"""Splits the change in a model's mean output among the features."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from whybox.core.arrays import Floats
from whybox.core.errors import InputError, UnsupportedModelError
from whybox.core.inputs import as_rows
from whybox.core.players import Groups
from whybox.explaining.engines import engine_of
from whybox.explaining.explainer import Explainer, explain
from whybox.explaining.forms import some_of
from whybox.methods.registry import MethodName
from whybox.monitoring.pairs import Pairs
from whybox.monitoring.result import Shift
from whybox.results.explanation import Explanation

EXACT: tuple[MethodName, ...] = ("tree", "additive")
ROUNDING, SINGLE_PRECISION = 1e-12, 1e-5  # of the outputs' size


def shift(
    model: Any,
    before: Any,
    after: Any,
    *,
    output: str = "auto",
    target: Any = None,
    groups: Groups | None = None,
    categorical: Sequence[Hashable] = (),
    feature_names: Sequence[Hashable] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Shift:
    """Say why the model's mean output differs between two tables: months, segments or groups.

    A feature's effect is the mean of its Shapley values over `after`, with `before` as the
    background. The 95% intervals take both tables for independent samples, and include the
    method's own error. `Explainer` describes the options. A multiclass model needs a `target`.

    Returns:
        The effects, which add up to the change.

    Examples:
        >>> import pandas as pd, whybox as wb
        >>> may = pd.DataFrame({"age": [20, 30, 40], "debt": [0, 2, 4]})
        >>> june = may.assign(debt=may.debt + 1)
        >>> found = wb.shift(lambda rows: rows.age - 5 * rows.debt, may, june)
        >>> found.gap, found.to_frame().effect.round(6).abs().to_dict()
        (-5.0, {'age': 0.0, 'debt': 5.0})
    """
    if model is None:
        raise InputError("A shift needs the model, since it scores mixes of the two tables' rows.")
    for name, table in (("before", before), ("after", after)):
        if engine_of(table) is not None:
            raise InputError(f"{name} is a lazy table. Give its rows, or a sample, in memory.")
        if as_rows(table).shape[0] < 2:
            raise InputError(f"{name} has fewer than two rows, which give no interval. Give more.")
    options: dict[str, Any] = {"output": output, "target": target, "groups": groups}
    options |= {"categorical": categorical, "feature_names": feature_names, "n_jobs": n_jobs}
    few = some_of(as_rows(before), 2)
    outputs = Explainer(model, method=Pairs(), **options).fit(after, None, few).runner.outputs
    if outputs.wants_all(target) or (target is None and outputs.width > 1):
        raise InputError("A shift is of one output. Name the class or output with target=.")

    def both_ways(method: MethodName | Pairs) -> Shift:
        forth = explain(model, after, before, method=method, seed=seed, **options)
        # Another seed, or two tables of one size would meet in the same games twice.
        back = explain(model, before, after, method=method, seed=seed + 1, **options)
        return _combined(forth, back)

    for method in EXACT:
        with suppress(UnsupportedModelError):
            return both_ways(method)
    return both_ways(Pairs())


def _combined(forth: Explanation, back: Explanation) -> Shift:
    """`forth` explains the later rows against the earlier ones, and `back` the reverse.

    The effects are a two-sample U-statistic, so each table's part in their variance is the
    variance of its own rows' values, over their number.
    """
    names = forth.feature_names
    before, after = float(back.predictions.mean()), float(forth.predictions.mean())
    size = max(np.abs(e.predictions).max() for e in (forth, back))
    apart = abs(forth.base_values[0] - before) + abs(back.base_values[0] - after)
    if sorted(names) != sorted(back.feature_names) or apart > SINGLE_PRECISION * size:
        raise InputError(
            "The model reads the two tables differently. Give both the same columns, in the same "
            "order and with the same types."
        )
    order = pd.Index(back.feature_names).get_indexer(names)
    assert forth.std_errors is not None and back.std_errors is not None
    ways = (forth.values, forth.std_errors), (-back.values[:, order], back.std_errors[:, order])
    effects, parts = np.mean([values.mean(axis=0) for values, _ in ways], axis=0), []
    for values, std_errors in ways:
        # The rows' spread holds the method's noise in full. The mean of both ways has a quarter.
        noise = np.mean(std_errors**2, axis=0)
        parts.append((np.maximum(values.var(axis=0, ddof=1) - noise, 0) + noise / 4) / len(values))
    sizes = len(forth), len(back)
    reach = _reach(parts, sizes)
    reach = np.where(effects != 0, np.maximum(reach, ROUNDING * size), reach)
    whole = float(_reach([e.predictions.var(ddof=1) / len(e) for e in (forth, back)], sizes))
    table = {"effect": effects, "low": effects - reach, "high": effects + reach}
    earlier, later = (e.data.rename(columns=str) for e in (back, forth))
    changes = {name: _change(earlier[name], later[name]) for name in names if name in later}
    return Shift(
        effects=pd.DataFrame(table, pd.Index(names, name="feature")),
        before=before,
        after=after,
        gap_interval=(after - before - whole, after - before + whole),
        rows=(len(back), len(forth)),
        changes=pd.Series(changes, names, object).fillna(""),
        output=forth.describe_output(),
        method=forth.record.declaration.title,
        model_rows=forth.model_rows + back.model_rows,
    )


def _reach(parts: list[Floats], sizes: tuple[int, int]) -> Floats:
    """Half of Welch's 95% interval, from each table's part in the variance."""
    variance = parts[0] + parts[1]
    shares = [part / np.where(variance > 0, variance, 1) for part in parts]
    inverse = sum(share**2 / (size - 1) for share, size in zip(shares, sizes, strict=True))
    return stdtrit(1 / np.maximum(inverse, 1e-12), 0.975) * np.sqrt(variance)


def _change(before: pd.Series, after: pd.Series) -> str:
    """A number's mean, or the level whose share moved most, and any change in missing values."""
    both, words = (before.dropna(), after.dropna()), []
    if all(len(each) and each.dtype.kind in "fiub" for each in both):
        old, new = (each.astype(float).mean() for each in both)
        words.append(
            f"mean {old:,.6g} to {new:,.6g}" if abs(old) > 100 else f"mean {old:.3g} to {new:.3g}"
        )
    elif all(map(len, both)):
        shares = pd.concat([each.astype(str).value_counts(True) for each in both], axis=1).fillna(0)
        level = shares.diff(axis=1).iloc[:, 1].abs().idxmax()
        words.append("{}: {:.1%} to {:.1%}".format(level, *shares.loc[level]))
    if any(gaps := [each.isna().mean() for each in (before, after)]):
        words.append("missing {:.1%} to {:.1%}".format(*gaps))
    return "; ".join(words)
