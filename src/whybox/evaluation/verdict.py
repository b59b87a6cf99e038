"""What an audit concludes about one explainer on one model, in figures and in words."""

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
    return "pass" if score >= PASS else "fail" if np.fmax(score, high) < FAIL else "warn"


def rows_at_fault(faults: pd.DataFrame, checked: int, preposition: str) -> str:
    """With a `preposition`, the feature that is most often at fault is named too."""
    if not len(faults):
        return ""
    verb, such = ("is", "") if len(faults) == 1 else ("are", "such as ")
    first = listed(faults["row"].head(3).tolist())
    clause = f"{len(faults):,} of {checked:,} rows {verb} wrong ({such}{first})"
    return clause + (preposition and f", most often {preposition} {faults['feature'].mode()[0]!r}")


def features_at_fault(symptoms: dict[str | None, str]) -> list[str]:
    """A clause for each symptom, from the first few. None stands for the features' sum."""
    names: dict[str, list[str]] = {}
    for name, symptom in symptoms.items():
        if name is None:
            return [f"their sum is {symptom}"]
        told = symptom if symptom in names or len(names) < 3 else "off too"
        names.setdefault(told, []).append(name)
    return [f"{listed(n, 4)} {'is' if len(n) == 1 else 'are'} {how}" for how, n in names.items()]
