"""Which way is the bad way."""

from typing import Any

from whybox.core.errors import InputError, listed
from whybox.report.rows import one_class
from whybox.results.explanation import Explanation

DIRECTIONS = {"higher": 1, "lower": -1}


def towards(e: Explanation, adverse: Any) -> tuple[Explanation, int]:
    """The explanation of one outcome, and the sign of effects that lead to the `adverse` one."""
    if adverse is None:
        raise InputError(
            "Reasons need to know which outcome is adverse. Pass adverse='higher' or "
            f"adverse='lower' for the {e.describe_output()}"
            + ("." if not e.record.classes else ", or name the adverse class.")
        )
    if e.record.declaration.slopes:
        raise InputError("Slopes do not say what a row's values did. Explain with discretize=True.")
    # Several yes/no labels are no classes: adverse=0 could mean the first label, or its "no".
    direction, classes = DIRECTIONS.get(str(adverse)), e.record.classes or []
    if e.values.ndim == 3 and (not classes or (direction and adverse not in classes)):
        remedy = "Name the adverse class." if classes else "Explain one, by target=."
        raise InputError(f"Reasons are for one class or output, not for all. {remedy}")
    if direction and adverse not in classes:
        return e, direction
    explained = set() if e.targets is None else set(map(str, set(e.targets.tolist())))
    label = next((each for each in classes if _spelt(each) == _spelt(adverse)), None)
    if label is None:
        others = f", or a class: {listed(classes)}" if classes else ""
        raise InputError(f"adverse={adverse!r} is unknown. Choose 'higher' or 'lower'{others}.")
    if e.values.ndim == 3:
        return one_class(e, label), 1
    is_binary = len(classes) == 2
    each_its_own = len(explained) > 1 or (len(classes) > 2 and e.record.target is None)
    if each_its_own or not (is_binary or explained <= {label}):
        raise InputError(
            f"These values do not say what leads to class {label} in every row. Explain with "
            f"target={adverse!r}."
        )
    sign = 1 if explained <= {label} else -1
    if direction not in (None, sign):
        raise InputError(
            f"adverse={adverse!r} is both a class and a direction, and they disagree. Explain the "
            "other class, by target=."
        )
    return e, sign


def _spelt(label: Any) -> str:
    """1, 1.0 and True name one class."""
    return {"True": "1", "False": "0"}.get(str(label), str(label).removesuffix(".0"))
