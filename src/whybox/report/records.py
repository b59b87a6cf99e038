"""An explanation as lists and dictionaries that JSON can hold."""

from math import isfinite
from typing import Any

from whybox.core.errors import InputError
from whybox.report.reasons import Reasons
from whybox.results.explanation import Explanation
from whybox.results.rows import held_table


def to_records(e: Explanation, reasons: int | None, options: Any) -> list[dict[str, Any]]:
    """`Explanation.to_records` describes the result."""
    if reasons is None and options:
        raise InputError(f"{next(iter(options))} goes with reasons. Pass reasons=4, for example.")
    rows, names = len(e), e.feature_names
    targets = [None] * rows if e.targets is None else [_plain(t) for t in e.targets.tolist()]
    errors = None if e.std_errors is None or e.record.exact else e.std_errors.tolist()
    values, bases, predictions = e.values.tolist(), e.base_values.tolist(), e.predictions.tolist()
    records = []
    for row, label in enumerate(e.index.tolist() if held_table(e) is None else range(rows)):
        record = {
            "id": _plain(label),
            "output": e.output,
            "target": targets if e.values.ndim == 3 else targets[row],
            "prediction": predictions[row],
            "base_value": bases[row],
            "values": dict(zip(names, values[row], strict=True)),
            "reliable": not e.doubts[row],
            "doubt": e.doubts[row] or None,
        }
        if errors is not None:
            record["std_errors"] = dict(zip(names, _plain(errors[row]), strict=True))
        if e.interactions is not None:
            record["interactions"] = e.interactions[row].tolist()
        records.append(record)
    if reasons is not None:
        for record, more in zip(records, Reasons(e, reasons, **options).lists(), strict=True):
            record |= more
    return records


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if isfinite(value) else None
    return [_plain(each) for each in value] if isinstance(value, tuple | list) else str(value)
