"""A quick slice of benchmarks/calibration.py."""

import pandas as pd
import pytest

from benchmarks.calibration import summary, trial
from benchmarks.calibration_cases import FAMILIES, case


@pytest.mark.parametrize("method", ["kernel", "lime"])
def test_reliable_rows_are_right_on_rare_rules_and_heavy_tails(method):
    tables = [("normal", 100), ("lognormal", 2000), ("student", 5000), ("correlated", 1000)]
    trials = [
        trial(method, case(family, *tables[seed % 4], seed), seed)
        for seed, family in enumerate(FAMILIES)
    ]
    found = summary(pd.concat(trials))
    assert found["% reliable"] >= 80 and found["% of those far off"] == 0
    assert found["% covered, rule"] >= 90 and found["% covered, others"] >= 90
    assert found["% unused at 0"] == 100
