"""What an audit concludes about one explainer on one model, in figures and in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats
from whybox.core.errors import listed

PASS, FAIL = 0.7, 0.5  # the thresholds of Rahnama et al.
FAULT_COLUMNS = ["row", "feature", "value", "truth"]


@dataclass(frozen=True, eq=False)
class Verdict:
    verdict: str  # "pass", "warn", "fail", or "error" if the explainer raised one
    score: float = np.nan
    low: float = np.nan  # the score's 95% interval
    high: float = np.nan
    reason: str = ""  # why it did not pass
    claim: str = ""  # what the values were held to, in words
    evidence: str = ""  # what was checked, and how precise it was, in words
    error: float = np.nan  # ‖values − truth‖ / ‖truth‖
    checked: int = 0  # rows
    at_fault: int = 0  # rows
    other_reasons: float = np.nan  # rows whose top reasons are not the true ones
    could_miss: float = np.nan  # the share of bad rows that a sample could have passed over
    faults: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=FAULT_COLUMNS))
    features: pd.DataFrame | None = None
    values: Floats | None = None  # on the sample, as are the truths
    truths: dict[str, Floats] = field(default_factory=dict)  # by name; the last is the main one
    truth: str = ""  # the one of them that the values are nearest to

    def line(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in COLUMNS}


COLUMNS = [each.name for each in fields(Verdict)][:-5]


def grade(score: float, high: float) -> str:
    """Too few rows are no reason to fail: for that, the whole interval must be low."""
    return (
        "pass" if score >= PASS else "fail" if (high if high == high else score) < FAIL else "warn"
    )


def could_miss(drawn: int, total: int) -> float:
    """The largest share of bad rows that `drawn` random ones miss once in twenty times."""
    return 0.0 if drawn >= total else min(1 - 0.05 ** (1 / drawn), 1 - drawn / total)


def coverage(checked: int, drawn: int, total: int) -> str:
    if checked == total:
        return f"Every row was checked ({total:,})."
    extremes = ", with the highest and lowest scores among them" * (checked > drawn)
    return (
        f"{checked:,} of {total:,} rows were checked{extremes}; faults in up to "
        f"{could_miss(drawn, total):.1%} of the rows could have been missed."
    )


def rows_at_fault(labels: Sequence[Any], checked: int) -> str:
    first = listed([getattr(label, "item", lambda label=label: label)() for label in labels[:3]])
    verb, such = ("is", "") if len(labels) == 1 else ("are", "such as ")
    return f"{len(labels):,} of {checked:,} rows {verb} wrong ({such}{first})"


def features_at_fault(symptoms: dict[str, str]) -> list[str]:
    """A clause for each symptom, from the first few."""
    names: dict[str, list[str]] = {}
    for name, symptom in symptoms.items():
        names.setdefault(symptom, []).append(name)
    told, rest = list(names.items())[:3], list(names.values())[3:]
    told += [("off too", [name for each in rest for name in each])] * bool(rest)
    return [f"{listed(each, 4)} {'is' if len(each) == 1 else 'are'} {how}" for how, each in told]
